//! A device's facts, from the runtime's answers and the kernel's.

use super::api::RuntimeApi;
use super::properties::Properties;
use crate::backend::hip::evidence::KfdGpu;
use crate::backend::hip::facts::DEVICE;
use crate::backend::hip::processors;
use crate::backend::hip::target::TargetId;
use crate::model::{Facts, Reading, Value};

pub(super) fn facts(api: &RuntimeApi, device: i32, properties: &Properties) -> Facts {
    let mut facts = Facts::new(&DEVICE);
    let target = properties.target_id().and_then(TargetId::parse);
    target.iter().for_each(|target| target.describe(&mut facts));
    let per_multiprocessor = target.and_then(|target| units_per_multiprocessor(&target.processor));
    let compute_units =
        properties.multiprocessors().zip(per_multiprocessor).map(|(count, each)| count * each);
    for (key, value) in [
        ("name", properties.name().map(Value::text)),
        ("pci_address", properties.pci_address().map(Value::verbatim)),
        ("memory", properties.total_memory().map(Value::Size)),
        ("compute_units", compute_units.map(Value::Integer)),
        ("wavefront_size", properties.warp_size().map(Value::Integer)),
        ("integrated", properties.claims_integrated().then_some(Value::Bool(true))),
    ] {
        value.into_iter().for_each(|value| facts.set(key, value));
    }
    api.uuid(device).and_then(uuid).into_iter().for_each(|reading| facts.set("uuid", reading));
    facts
}

/// From gfx10 until gfx12.5 HIP counts pairs of compute units, unless a variable says otherwise (clr's `rocsettings.cpp`).
fn units_per_multiprocessor(target: &str) -> Option<u64> {
    let [major, minor, _] = processors::numbers(target)?;
    let is_on = |value: String| value == "true" || value.parse::<i64>().is_ok_and(|number| number != 0);
    let counts_pairs = ((10, 0)..(12, 5)).contains(&(major, minor))
        && std::env::var("GPU_ENABLE_WGP_MODE").map_or(true, is_on);
    Some(if counts_pairs { 2 } else { 1 })
}

/// On Linux it is 16 digits, or `XX` for a chip that has none. On Windows it is no text.
fn uuid(bytes: [u8; 16]) -> Option<Reading> {
    match str::from_utf8(&bytes).ok()? {
        digits if digits.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Some(Value::verbatim(format!("GPU-{digits}")).into())
        }
        other => other.starts_with("XX").then_some(Reading::Absent),
    }
}

/// `under_override` is the kernel's list, if a variable may have changed the target. Otherwise the runtime's
/// word stands, since for older chips its own table is the better one.
pub(super) fn add_chip(facts: &mut Facts, under_override: Option<&[KfdGpu]>) {
    let chip = match under_override {
        None => facts.text("target").map(str::to_owned),
        Some(gpus) => kernels_target(facts.text("pci_address"), gpus),
    };
    let Some(chip) = chip else { return };
    // HIP 5 calls no GPU integrated, and later releases not every one that is.
    let is_integrated = processors::find(&chip).is_some_and(|chip| chip.is_integrated);
    facts.set_if_unknown("integrated", Value::Bool(is_integrated));
    facts.set("hardware_target", Value::verbatim(chip));
}

fn kernels_target(address: Option<&str>, gpus: &[KfdGpu]) -> Option<String> {
    let at_address = gpus.iter().find(|gpu| address.is_some() && gpu.pci_address.as_deref() == address);
    let open = || gpus.iter().filter(|gpu| !gpu.is_withheld);
    let of_all = open().next().filter(|first| open().all(|gpu| gpu.target == first.target));
    at_address.or(of_all)?.target.clone()
}
