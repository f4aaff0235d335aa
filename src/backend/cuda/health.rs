//! Tells which of a GPU's facts record a fault. `requirements/cuda-healthy.toml` has a rule for each of them.

use crate::model::{Fact, Facts, Reading, Value};

/// The values of `recovery_action`, in the order of `nvmlDeviceGpuRecoveryAction_t`. The last stands for any action
/// that NVIDIA adds later.
pub(super) const RECOVERY_ACTIONS: &[&str] = &[
    "none",
    "reset",
    "reboot",
    "drain_p2p",
    "drain_and_reset",
    "recover_imex_domain",
    "bus_reset",
    "system_reboot",
    "other",
];

/// The keys of the device facts that show a fault when they are true, above zero, or other than `none`.
pub(super) const FAULT_FACTS: &[&str] = &[
    "uncorrected_errors",
    "row_remap_pending",
    "row_remap_failed",
    "page_retirement_pending",
    "channel_repair_pending",
    "tpc_repair_pending",
    "unrepairable_memory",
    "sram_threshold_exceeded",
    "recovery_action",
];

/// Tells whether this reading of a fact shows a fault.
pub(super) fn is_fault(fact: &Fact, reading: &Reading) -> bool {
    let is_set = match reading {
        Reading::Known(Value::Bool(flag)) => *flag,
        Reading::Known(Value::Integer(count)) => *count > 0,
        Reading::Known(Value::Text(action)) => action != "none",
        _ => false,
    };
    is_set && FAULT_FACTS.contains(&fact.key)
}

pub(super) fn has_fault(gpu: &Facts) -> bool {
    gpu.iter().any(|(fact, reading)| is_fault(fact, reading))
}

/// Records a reading if it is the first, or the first to show a fault. Where two lines or samples are about one GPU,
/// a healthy one must not hide a faulty one.
pub(super) fn keep_worst(gpu: &mut Facts, fact: &'static Fact, reading: Reading) {
    if gpu.reading(fact).is_none_or(|known| is_fault(fact, &reading) && !is_fault(fact, known)) {
        gpu.insert(fact, reading);
    }
}
