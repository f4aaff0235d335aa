//! Makes a device's facts from the runtime's answers and the kernel's.

use super::api::RuntimeApi;
use super::properties::Properties;
use crate::backend::hip::evidence::KfdGpu;
use crate::backend::hip::facts::DEVICE;
use crate::backend::hip::processors;
use crate::backend::hip::target::TargetId;
use crate::model::{Facts, Reading, Value};

/// Makes the facts that the runtime gives of the device at this position.
pub(super) fn read_facts(api: &RuntimeApi, device: i32, properties: &Properties) -> Facts {
    let mut facts = Facts::new(&DEVICE);
    let target = properties.target_id().and_then(TargetId::parse);
    if let Some(target) = &target {
        target.describe(&mut facts);
    }
    let per_multiprocessor = target.and_then(|target| compute_units_per_multiprocessor(&target.processor));
    let compute_units = properties
        .multiprocessors()
        .zip(per_multiprocessor)
        .map(|(multiprocessors, units)| multiprocessors * units);
    for (key, value) in [
        ("name", properties.name().map(Value::text)),
        ("pci_address", properties.pci_address().map(Value::verbatim)),
        ("memory", properties.total_memory().map(Value::Size)),
        ("compute_units", compute_units.map(Value::Integer)),
        ("wavefront_size", properties.warp_size().map(Value::Integer)),
        ("integrated", properties.claims_integrated().then_some(Value::Bool(true))),
    ] {
        if let Some(value) = value {
            facts.set(key, value);
        }
    }
    if let Some(uuid) = api.uuid(device).and_then(parse_uuid) {
        facts.set("uuid", uuid);
    }
    facts
}

/// Tells how many compute units HIP counts as one multiprocessor. A variable can turn its pairing off.
fn compute_units_per_multiprocessor(target: &str) -> Option<u64> {
    let is_on = |value: String| value == "true" || value.parse::<i64>().is_ok_and(|number| number != 0);
    let counts_pairs =
        processors::pairs_compute_units(target)? && std::env::var("GPU_ENABLE_WGP_MODE").map_or(true, is_on);
    Some(if counts_pairs { 2 } else { 1 })
}

/// Reads the bytes of a UUID. On Linux they are 16 digits, or `XX` for a chip that has none. On Windows they are not
/// text, so the UUID stays unknown.
fn parse_uuid(bytes: [u8; 16]) -> Option<Reading> {
    match str::from_utf8(&bytes).ok()? {
        digits if digits.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Some(Value::verbatim(format!("GPU-{digits}")).into())
        }
        other => other.starts_with("XX").then_some(Reading::Absent),
    }
}

/// Sets the facts about the chip itself: `hardware_target` and `integrated`.
///
/// `under_override` is the kernel's list of GPUs, if a variable may have changed the target. Otherwise the runtime's
/// target is taken as the chip, since for older chips its table is better than the kernel's.
pub(super) fn add_chip_facts(facts: &mut Facts, under_override: Option<&[KfdGpu]>) {
    let chip = match under_override {
        None => facts.text("target").map(str::to_owned),
        Some(gpus) => target_by_kernel(facts.text("pci_address"), gpus),
    };
    let Some(chip) = chip else { return };
    // HIP 5 calls no GPU integrated, and later releases not every one that is.
    let is_integrated = processors::find(&chip).is_some_and(|chip| chip.is_integrated);
    facts.set_if_unknown("integrated", Value::Bool(is_integrated));
    facts.set("hardware_target", Value::verbatim(chip));
}

/// Gives the kernel's target for the GPU at `address`. If no GPU has that address, it gives the target that all of the
/// kernel's GPUs share, if they do.
fn target_by_kernel(address: Option<&str>, gpus: &[KfdGpu]) -> Option<String> {
    let at_address = gpus.iter().find(|gpu| address.is_some() && gpu.pci_address.as_deref() == address);
    let shown = || gpus.iter().filter(|gpu| !gpu.is_withheld);
    let first_of_identical = shown().next().filter(|first| shown().all(|gpu| gpu.target == first.target));
    at_address.or(first_of_identical)?.target.clone()
}
