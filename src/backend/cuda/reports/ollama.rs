//! Ollama's server log, from release 0.1.35 on.
//!
//! ```text
//! msg="inference compute" id=GPU-... library=cuda variant=v12 compute=8.6 driver=12.4 name="A10" total="22.1 GiB" available="21.8 GiB"
//! msg="inference compute" id=GPU-... library=CUDA compute=8.6 name=CUDA0 description="A10" driver=12.4 total="22.5 GiB" available="21.8 GiB"
//! msg="NVIDIA driver too old" device="Tesla P40" compute=6.1 driver=535 required_driver="570 or newer"
//! ```

use super::listing::{Gpu, Listing, Source};
use super::logged::{self, Logs};
use super::smi;
use crate::model::{Value, ValueRange, Version};
use crate::paste::{ReportError, marks, values, within_device_limit, within_report_limit};

/// One listing for each start of the server.
pub(super) fn read(text: &str) -> Result<Logs, ReportError> {
    let starts =
        regex!(r#"discovering available GPUs\.{0,3}"?|looking for compatible GPUs|msg="server config""#);
    let mut logs = Logs::new();
    let (mut from, mut has_start) = (0, false);
    for next in starts.find_iter(text).map(Some).chain([None]) {
        let end = next.map_or(text.len(), |next| next.start());
        logs.extend(read_run(&text[from..end], has_start)?.map(|(at, listing)| (from + at, listing)));
        within_report_limit(logs.len())?;
        (from, has_start) = next.map_or((end, false), |next| (next.end(), !next.as_str().contains("config")));
    }
    Ok(logs)
}

/// `has_start` says that `text` begins where the search for GPUs did.
fn read_run(text: &str, has_start: bool) -> Result<Option<(usize, Listing)>, ReportError> {
    let entries = regex!(r#""(?:inference compute|NVIDIA driver too old)" "#);
    let mut listing = Listing::new(Source::Runtime);
    let (mut first, mut end, mut is_whole) = (None, 0, has_start);
    let mut found = entries.find_iter(text).peekable();
    while let Some(entry) = found.next() {
        let rest = &text[entry.end()..found.peek().map_or(text.len(), |next| next.start())];
        let line = rest.split('\n').next().unwrap_or(rest);
        let last = regex!(r#" (?:available|required_driver)="[^"]*""#).find(line);
        let line = last.map_or(line, |last| &line[..last.end()]);
        // Between two devices stand only other entries of the log.
        let between = first.map_or("", |_| &text[end..entry.start()]);
        is_whole &=
            last.is_some() && between.lines().skip(1).all(|line| line.contains("msg=") || line.is_empty());
        (first, end) = (first.or(Some(entry.start())), entry.end() + line.len());
        let Some(gpu) = read_entry(line, &mut listing) else { continue };
        let uuid = gpu.facts.text("uuid");
        if uuid.is_none() || listing.gpus.iter().all(|known| known.facts.text("uuid") != uuid) {
            listing.gpus.push(gpu);
        }
        within_device_limit(listing.gpus.len())?;
    }
    let Some(first) = first.filter(|_| !listing.gpus.is_empty()) else { return Ok(None) };
    // Nothing ends the list, so the two lines after it must not look like a cut either.
    let after: usize = text[end..].split_inclusive('\n').take(3).map(str::len).sum();
    let is_cut = |line: &str| marks::cut_mark(line).is_some() || marks::tells_of_a_cut(line);
    let is_open = text[end..]
        .split_once('\n')
        .is_some_and(|(_, next)| !next.contains("msg=") && next.contains("time="));
    let leaves_out =
        regex!(r"CUDA GPU is too old|filtering device|skipping CUDA device").is_match(&text[..end]);
    let is_whole = is_whole && !is_open && !leaves_out && !text[..end + after].lines().any(is_cut);
    Ok(Some((first, listing.closed(is_whole))))
}

/// `None` for a device of another library.
fn read_entry(line: &str, listing: &mut Listing) -> Option<Gpu> {
    let pairs = regex!(r#"([a-z_]+)=(?:"([^"]*)"|([^ "]*) )"#).captures_iter(line);
    // What follows a cut may be another device's.
    let end = marks::cut_mark(line).map_or(line.len(), |mark| mark.start);
    let pairs: Vec<[&str; 2]> = pairs
        .take_while(|pair| pair.get_match().end() <= end)
        .take(30)
        .map(|pair| pair.extract().1)
        .collect();
    let field = |key| pairs.iter().find(|[own, _]| *own == key).map_or("", |[_, value]| *value);
    let is_refused = !field("device").is_empty();
    if !is_refused && !field("library").eq_ignore_ascii_case("cuda") {
        return None;
    }
    let is_name = |name: &&str| !name.is_empty() && !name.starts_with("CUDA");
    let name = [field("device"), field("description"), field("name")].into_iter().find(is_name);
    let mut gpu =
        logged::device(None, name.unwrap_or(""), Some(field("compute")).filter(|text| text.contains('.')))?;
    if name.is_none() {
        gpu.facts.remove("name");
    }
    smi::record_key(&mut gpu.facts, "uuid", field("id"));
    smi::record_key(&mut gpu.facts, "pci_address", field("pci_id"));
    logged::record_rounded_memory(&mut gpu, field("total"));
    // `driver` is the branch in a refusal, and otherwise the CUDA version.
    if let Some(branch) = values::number(field("driver")).filter(|_| is_refused) {
        let version = |parts: &[u64]| Value::Version(Version::new(parts));
        let range = ValueRange { least: version(&[branch]), most: Some(version(&[branch, 999])) };
        listing.platform.set_range("driver_version", range);
    } else if let Some(cuda) =
        values::version(field("driver")).filter(|cuda| (1..100).contains(&cuda.part(0)))
    {
        listing.platform.set_if_unknown("cuda_version", Value::Version(cuda));
    }
    Some(gpu)
}
