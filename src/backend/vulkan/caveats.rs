//! What is worth knowing about a device that passes.

use crate::backend::interface::{Bearing, Caveat, JudgedDevice};

pub(super) fn caveats(judged: &JudgedDevice<'_>) -> Vec<Caveat> {
    let device = judged.device;
    let note = |key, message: &str, hint: &str| {
        vec![Caveat { key, bearing: Bearing::Note, message: message.to_owned(), hint: hint.to_owned() }]
    };
    if device.flag("portability_subset") == Some(true) || device.text("driver_id") == Some("moltenvk") {
        note(
            "portability",
            "it implements only a part of Vulkan, so the loader hides it from programs that do not ask for such devices",
            "The program has to enable VK_KHR_portability_enumeration.",
        )
    } else if device.version("conformance_version").is_some_and(|version| version.part(0) == 0) {
        note(
            "conformance",
            "its driver has passed no conformance test, and some programs refuse it for that",
            "To refuse it too, require `vulkan.device.conformance_version >= 1`.",
        )
    } else {
        Vec::new()
    }
}
