//! What is worth knowing about a device that passes.

use crate::backend::interface::JudgedDevice;
use crate::model::{Impact, Problem};

pub(super) fn caveats(judged: &JudgedDevice<'_>) -> Vec<Problem> {
    let device = judged.device;
    let note =
        |rule, message: &str, hint: &str| vec![Problem::of_rule(rule, Impact::Note, message).with_fix(hint)];
    let is_moltenvk = device.text("driver_id") == Some("moltenvk");
    if is_moltenvk || device.flag("portability_subset") == Some(true) {
        // MoltenVK is the usual driver on a Mac, so programs for a Mac ask for it.
        let is_asked_for = is_moltenvk || (judged.names)("portability_subset");
        vec![Problem::of_rule("vulkan.portability", if is_asked_for { Impact::Note } else { Impact::Unknown }, "it implements only a part of Vulkan, so the loader hides it from programs that do not ask \
                      for such devices").with_fix("The program has to enable VK_KHR_portability_enumeration. If it does, say so in the profile: \
                   `vulkan.device.portability_subset = { one_of = [true, false] }`.")]
    } else if device.version("conformance_version").is_some_and(|version| version.part(0) == 0) {
        note(
            "vulkan.conformance",
            "its driver has passed no conformance test, and some programs refuse it for that",
            "To refuse it too, require `vulkan.device.conformance_version >= 1`.",
        )
    } else {
        Vec::new()
    }
}
