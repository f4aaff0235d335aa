//! Vulkan's shared libraries. Programs link only the loader, which finds the drivers.

use crate::backend::libraries::{DriverCopy, Libraries};
use crate::model::{Impact, Problem};
use crate::text::ShellCommand;

/// The name of the loader's library on the system that gpugate runs on.
pub(super) const LOADER: &str = if cfg!(windows) {
    "vulkan-1.dll"
} else if cfg!(target_os = "macos") {
    "libvulkan.1.dylib"
} else {
    "libvulkan.so.1"
};

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: LOADER,
    driver: &["libvulkan.so*", "vulkan-1.dll"],
    driver_defines: |symbol| {
        symbol.strip_prefix("vk").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    },
    // A wheel that brings a copy of the loader adds a hash to its name.
    toolkit: &["libvulkan-*.so*"],
    runtime: super::ggml::demand_of_library,
    is_loader: true,
    functions: super::functions::take_demand,
    untried_copy: judge_untried_loader,
    toolkit_folders: &["$VULKAN_SDK/lib"],
    ..Libraries::DEFAULT
};

/// Says what comes of a program getting another loader than the one that was probed. Browsers, wheels, the SDK and
/// conda bring a loader, which reads the system's manifests.
fn judge_untried_loader(copy: &DriverCopy<'_>) -> Option<Problem> {
    // A wheel's copy has a hash in its name, as in `libvulkan-1a2b3c4d.so.1`.
    let is_renamed =
        copy.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libvulkan-"));
    if copy.is_by_variable || (is_renamed && !copy.is_only_copy) {
        return None;
    }
    let (impact, clause) = if copy.is_only_copy {
        (Impact::Unknown, "may find drivers, but the system has no Vulkan loader to probe them with")
    } else {
        (Impact::Warning, "is not the Vulkan loader that was probed and may find other drivers")
    };
    let fix = if is_renamed || copy.system.os() == "windows" {
        copy.is_only_copy.then(|| "Install the system's Vulkan loader (Debian: `libvulkan1`).".to_owned())
    } else {
        let folder = copy.path.parent().unwrap_or(copy.path);
        let command = ShellCommand::prepend_to("LD_LIBRARY_PATH", &folder.to_string_lossy());
        Some(format!("To have it probed, run {command}."))
    };
    Some(Problem::new(impact, format!("{}, which {clause}", copy.sentence)).with_optional_fix(fix))
}
