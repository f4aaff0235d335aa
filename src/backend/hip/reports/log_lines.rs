//! The lines in which llama.cpp, PyTorch, hipcc and amd-smi name a device or a version.

use regex::Captures;

use super::amd_smi_tables::record_versions;
use super::gpu::{Amount, Gpu};
use super::listing::{Listing, Logs, Source};
use crate::model::Value;
use crate::paste::{ReportError, marks, values, within_report_limit};

pub(super) fn read(text: &str, has_ollama: bool) -> Result<Logs, ReportError> {
    // Words stand on both sides of each value, so a line may as well have been wrapped.
    let flat = &text.replace('\n', " ");
    let mut logs = versions(text)?;
    // Ollama starts llama.cpp on some of the GPUs at a time.
    if !has_ollama {
        logs.extend(ggml(text, flat)?);
        logs.extend(used_by_ggml(text, flat)?);
    }
    logs.extend(torch(text, flat)?);
    Ok(logs)
}

/// A device from the groups `name`, `target`, `wave`, `mib` and `pci`, each of which may be missing.
/// `None` if a cut may have joined two devices' lines.
fn device(text: &str, found: &Captures<'_>) -> Option<Gpu> {
    if marks::cut_mark(&found[0]).or_else(|| marks::ellipsis(&found[0])).is_some() {
        return None;
    }
    let group = |name| found.name(name).map_or("", |group| group.as_str());
    let mut gpu = Gpu::new(None);
    // A wrap inside a word would add a space to it.
    let name = found.name("name").map(|name| &text[name.range()]).filter(|name| !name.contains('\n'));
    gpu.set_name(name.unwrap_or_default().trim());
    gpu.set_target(group("target"));
    gpu.set_address(group("pci"));
    gpu.memory = Amount::parse(&format!("{} MiB", group("mib")));
    values::number(group("wave"))
        .into_iter()
        .for_each(|size| gpu.facts.set("wavefront_size", Value::Integer(size)));
    Some(gpu)
}

/// `found 2 ROCm devices:`, then `Device 0: NAME, gfx1100 (0x1100), VMM: no, Wave Size: 32`. Older builds give a
/// compute capability, which does not tell the target, and the first call their devices CUDA's.
fn ggml(text: &str, flat: &str) -> Result<Logs, ReportError> {
    let mut logs = Logs::new();
    if !text.contains("Device ") {
        return Ok(logs);
    }
    let lines = regex!(concat!(
        r"found (?<count>[0-9]+) (?<api>CUDA|ROCm|MUSA) devices(?::| \(Total)",
        r"|Device (?<index>[0-9]+): (?<name>[^,:]*), (?:(?<target>gfx[0-9a-z:+-]+) \(0x[0-9a-f]+\)|compute capability [0-9.]+)",
        r"(?:, VMM: (?:yes|no))?(?:, Wave Size: (?<wave>32|64))?(?:, VRAM: (?<mib>[0-9]+) MiB)?",
    ));
    let is_run_by_ollama = text.contains("source=server.go") || text.contains("source=runner.go");
    let source = if is_run_by_ollama { Source::Log } else { Source::Hip };
    let (mut count, mut is_rocm) = (None, false);
    let mut last = None;
    for found in lines.captures_iter(flat) {
        let at = found.get_match().start();
        if let Some(api) = found.name("api") {
            (count, is_rocm, last) = (values::count(&found["count"]), api.as_str() == "ROCm", None);
            // Even with all its devices cut off, it shows that HIP may see fewer than a tool does.
            if is_rocm {
                logs.push((at, Listing { complete: count == Some(0), ..Listing::new(source) }));
            }
        } else if is_rocm
            || found.name("target").is_some()
            || regex!(r"AMD|Radeon|Instinct").is_match(&found["name"])
        {
            let index = values::count(&found["index"]);
            let is_counted =
                last.is_none() && is_rocm && logs.last().is_some_and(|(_, own)| own.gpus.is_empty());
            if !is_counted && (last.is_none() || last >= index) {
                count = count.filter(|_| last.is_none());
                logs.push((at, Listing::new(if count.is_some() { source } else { Source::Log })));
            }
            last = index;
            let (_, listing) = logs.last_mut().expect("there is one now");
            if let Some(mut gpu) = device(text, &found) {
                gpu.number = index.filter(|_| listing.source == Source::Hip);
                listing.push(gpu)?;
            }
            listing.complete = listing.is_consecutive() && count == Some(listing.gpus.len());
        }
        within_report_limit(logs.len())?;
    }
    Ok(logs)
}

/// When it loads a model, and with `--list-devices`.
fn used_by_ggml(text: &str, flat: &str) -> Result<Logs, ReportError> {
    let mut logs = Logs::new();
    if !text.contains("MiB free") {
        return Ok(logs);
    }
    for lines in [
        regex!(
            r"using device ROCm(?<index>[0-9]+) \((?<name>(?:[^()]|\(TM\))*)\)(?: \((?<pci>[0-9a-f:.]{12})\))? - "
        ),
        regex!(
            r"ROCm(?<index>[0-9]+) ?: (?<name>(?:[^():]|\(TM\))*) \((?<mib>[0-9]+) MiB, [0-9]+ MiB free\)"
        ),
    ] {
        let mut last = None;
        for found in lines.captures_iter(flat) {
            let index = values::count(&found["index"]);
            if std::mem::replace(&mut last, index).is_none_or(|last| Some(last) >= index) {
                logs.push((found.get_match().start(), Listing::new(Source::Log)));
                within_report_limit(logs.len())?;
            }
            if let Some(((_, listing), gpu)) = logs.last_mut().zip(device(text, &found)) {
                listing.push(gpu)?;
            }
        }
    }
    Ok(logs)
}

/// collect_env names the first device alone, and so does one line of `get_device_properties`.
fn torch(text: &str, flat: &str) -> Result<Logs, ReportError> {
    let mut patterns = Vec::new();
    if text.contains("GPU models") {
        patterns.push(regex!(
            r"GPU models and configuration ?:(?<name>[^:]*?)(?: \((?<target>gfx[0-9a-z:+-]+)\)|NoGCNArchName)"
        ));
        // Before release 2.2 it left out the target.
        patterns.push(regex!(r"GPU models and configuration ?: (?<name>(?:AMD|Radeon|Vega|Navi)(?:[^:(]|\(TM\))*) Nvidia driver"));
    }
    if text.contains("gcnArchName=") {
        patterns.push(regex!(
            r"name='(?<name>[^']*)', major=[0-9]+, minor=[0-9]+, gcnArchName='(?<target>[^']*)', total_memory=(?<mib>[0-9]+)MB"
        ));
    }
    let (mut logs, mut places) = (Logs::new(), std::collections::HashSet::new());
    for found in patterns.into_iter().flat_map(|lines| lines.captures_iter(flat)) {
        let at = found.get_match().start();
        let gpu = device(text, &found).filter(|_| places.insert(at));
        logs.extend(gpu.map(|gpu| (at, Listing { gpus: vec![gpu], ..Listing::new(Source::Log) })));
        within_report_limit(logs.len())?;
    }
    Ok(logs)
}

/// Those of collect_env, `hipcc --version`, hipconfig and `amd-smi version`.
fn versions(text: &str) -> Result<Logs, ReportError> {
    let mut logs = Logs::new();
    let lines = regex!(r"HIP (?:runtime )?version ?: +([0-9]+\.[0-9]+\.[0-9]+)[- \n]|AMDSMI Tool: [^\n]*\n");
    for found in lines.captures_iter(text) {
        let mut listing = Listing::new(Source::Log);
        match found.get(1) {
            Some(version) => {
                listing.set_version("runtime_version", version.as_str());
                listing.is_pytorchs = found[0].starts_with("HIP runtime");
            }
            None => record_versions(&mut listing, &found[0]),
        }
        logs.extend((!listing.is_empty()).then_some((found.get_match().start(), listing)));
        within_report_limit(logs.len())?;
    }
    Ok(logs)
}
