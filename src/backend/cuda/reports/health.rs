//! Parses the values about a GPU's health, which all of nvidia-smi's forms write alike.

use crate::backend::cuda::facts::{DEVICE, SLOWDOWN_BITS};
use crate::backend::cuda::health::keep_worst;
use crate::model::{Facts, Value};

/// Parses the action that a GPU needs, such as `Drain and Reset`. An action that is not listed here must still
/// count, so only a text that is no answer gives `None`. Older drivers answer two questions with yes or no
/// instead: whether a reset is required, and whether one is advised.
pub(super) fn recovery_action(text: &str) -> Option<&'static str> {
    const STARTS: [(&str, &str); 9] = [
        ("none", "none"),
        ("yes", "reset"),
        ("reset", "reset"),
        ("reboot", "reboot"),
        ("drain p2p", "drain_p2p"),
        ("drain and reset", "drain_and_reset"),
        ("recover imex", "recover_imex_domain"),
        ("bus reset", "bus_reset"),
        ("system reboot", "system_reboot"),
    ];
    let text = text.to_ascii_lowercase().replace('_', " ");
    let listed = STARTS.iter().find(|(start, _)| text.starts_with(start)).map(|(_, action)| *action);
    if listed.is_some() {
        listed
    } else if text.split(' ').next() == Some("no") {
        Some("none")
    } else if regex!(r"^(?:[a-z0-9]+ ){0,3}(?:reset|reboot|drain|recover|restart|power)").is_match(&text) {
        Some("other")
    } else {
        None
    }
}

/// Parses `Active` or `Not Active`. The counters of time spent slowed down have the same labels, and give `None`.
pub(super) fn slowdown(text: &str) -> Option<bool> {
    if text.starts_with("Active") {
        Some(true)
    } else if text.starts_with("Not Active") {
        Some(false)
    } else {
        None
    }
}

/// Parses a version such as `96.00.99.00.0D`, which Windows writes in lower case.
pub(super) fn vbios_version(text: &str) -> Option<String> {
    let version = regex!(r"^((?:[0-9A-Fa-f]{2}\.){4}[0-9A-Fa-f]{2})(?: |$)").captures(text)?;
    Some(version[1].to_ascii_uppercase())
}

/// Records `GPU requires reset` and `GPU is lost`, which nvidia-smi may print in place of any value. `text` is a
/// value, or lines with labels; a sentence below the report that quotes the error does not count.
pub(super) fn record_reset_request(gpu: &mut Facts, text: &str) {
    for error in regex!(r"(?:^| : )\[?GPU (?:(requires reset)|is lost)").captures_iter(text) {
        let action = if error.get(1).is_some() { "reset" } else { "reboot" };
        keep_worst(gpu, DEVICE.row("recovery_action"), Value::text(action).into());
    }
}

/// Records what any CSV cell may show: a request for a reset, or the bit mask of the reasons for a slowdown.
pub(super) fn record_cell(gpu: &mut Facts, column: &str, cell: &str) {
    record_reset_request(gpu, cell);
    let is_mask = matches!(column, "clocks_event_reasons.active" | "clocks_throttle_reasons.active");
    if is_mask
        && let Some(digits) = cell.strip_prefix("0x").filter(|digits| digits.len() == 16)
        && let Ok(mask) = u64::from_str_radix(digits, 16)
    {
        for (key, bit) in SLOWDOWN_BITS.iter() {
            gpu.set_if_unknown(key, Value::Bool(mask & bit != 0));
        }
    }
}
