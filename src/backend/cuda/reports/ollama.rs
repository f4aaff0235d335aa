//! The CUDA lines of Ollama's server log.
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
use crate::paste::ollama::{Entry, starts};
use crate::paste::{ReportError, values, within_device_limit, within_report_limit};

/// One listing for each start of the server.
pub(super) fn read(text: &str) -> Result<Logs, ReportError> {
    let mut logs = Logs::new();
    for start in starts(text, regex!(r#""(?:inference compute|NVIDIA driver too old)" "#)) {
        let mut listing = Listing::new(Source::Runtime);
        for entry in &start.entries {
            let Some(gpu) = read_entry(entry, &mut listing) else { continue };
            let uuid = gpu.facts.text("uuid");
            if uuid.is_none() || listing.gpus.iter().all(|known| known.facts.text("uuid") != uuid) {
                listing.gpus.push(gpu);
            }
            within_device_limit(listing.gpus.len())?;
        }
        if !listing.gpus.is_empty() {
            let leaves_out =
                regex!(r"CUDA GPU is too old|filtering device|skipping CUDA device").is_match(start.search);
            logs.push((start.at, listing.closed(start.is_whole && !leaves_out)));
        }
        within_report_limit(logs.len())?;
    }
    Ok(logs)
}

/// `None` for a device of another library.
fn read_entry(entry: &Entry<'_>, listing: &mut Listing) -> Option<Gpu> {
    let field = |key| entry.field(key);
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
