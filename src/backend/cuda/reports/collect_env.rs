//! The GPU lines of PyTorch's and vLLM's `collect_env`. They are `nvidia-smi -L` without its UUIDs.
//!
//! ```text
//! GPU models and configuration:
//! GPU 0: NVIDIA A100-SXM4-40GB
//!   MIG 3g.20gb     Device  0:
//!
//! Nvidia driver version: 580.65.06
//! ```

use super::listing::{Gpu, Instance, Listing, Source};
use super::smi;
use crate::model::Value;
use crate::paste::{Boundary, ReportError, ReportText, Shape, values, within_device_limit};

const DRIVER: &str = "Nvidia driver version";

pub(super) const SHAPE: Shape = Shape {
    boundary: |line| line.contains(DRIVER).then_some(Boundary::End),
    resumes: true,
    ..Shape::of(|line| regex!(r"^(?:GPU [0-9]+: |MIG [0-9]|Nvidia driver version)").is_match(line))
};

/// `None` where nvidia-smi did not run, as under ROCm.
pub(super) fn read(report: ReportText<'_>) -> Result<Option<Listing>, ReportError> {
    let mut listing = Listing::new(Source::Nvml);
    let (gpus, rest) = report.text.split_once(DRIVER).unzip();
    if let Some(number) = regex!(r"^ ?: ([0-9]{3}\.[0-9.]+)[ \n]").captures(rest.unwrap_or_default()) {
        smi::record_key(&mut listing.platform, "driver_version", &number[1]);
    }
    let list = gpus.map_or(report, |text| ReportText { text, open: false });
    let mut is_whole = rest.is_some();
    for (heading, body) in list.sections(regex!(r"GPU ([0-9]{1,5}): ")).1 {
        let mut gpu = Gpu::new(values::count(&heading[1]));
        let instances = regex!(r"MIG ([0-9][a-z0-9.+-]*) Device [0-9]+:");
        let name = instances.split(body.text).next().unwrap_or_default();
        let name = ReportText { text: name, open: body.open && name.len() == body.text.len() }.first_line();
        name.into_iter().for_each(|name| gpu.set_name(name));
        for line in instances.captures_iter(body.text) {
            gpu.instances.push(Instance { profile: Some(line[1].to_owned()), ..Instance::new() });
            gpu.facts.set("mig", Value::Bool(true));
            within_device_limit(gpu.instances.len())?;
        }
        gpu.instances_complete = !gpu.instances.is_empty() && !body.open && !body.has_gap();
        if name.is_some() && listing.gpus.last().is_none_or(|last| last.index < gpu.index) {
            listing.gpus.push(gpu);
        } else {
            is_whole = false;
        }
        within_device_limit(listing.gpus.len())?;
    }
    is_whole &= !listing.gpus.is_empty();
    Ok((!listing.gpus.is_empty() || !listing.platform.is_empty()).then(|| listing.closed(is_whole)))
}
