//! Vulkan's shared libraries. Programs link only the loader, which finds the drivers.

use crate::backend::libraries::{DriverCopy, Libraries};
use crate::model::{Impact, Problem};
use crate::text::ShellCommand;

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
    // The copy of the loader that a wheel brings.
    toolkit: &["libvulkan-*.so*"],
    runtime: super::ggml::demand,
    is_loader: true,
    functions: super::functions::demand,
    user_runtime: None,
    untried_copy,
    toolkit_folders: &["$VULKAN_SDK/lib"],
    wheel_folders: &[],
};

/// Browsers, wheels, the SDK and conda bring a loader of their own, which reads the system's manifests.
fn untried_copy(copy: &DriverCopy<'_>) -> Option<Problem> {
    let folder = copy.path.parent().unwrap_or(copy.path);
    let is_renamed =
        copy.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libvulkan-"));
    let (impact, which) = match (copy.is_by_variable, copy.is_only_copy) {
        (true, _) => return None,
        (_, true) => {
            (Impact::Unknown, "may find drivers, but the system has no Vulkan loader to probe them with")
        }
        _ if is_renamed => return None,
        _ => (Impact::Warning, "is not the Vulkan loader that was probed and may find other drivers"),
    };
    let hint = if is_renamed || cfg!(windows) {
        copy.is_only_copy.then(|| "Install the system's Vulkan loader (Debian: `libvulkan1`).".to_owned())
    } else {
        Some(format!(
            "To have it probed, run {}.",
            ShellCommand::prepend_to("LD_LIBRARY_PATH", &folder.to_string_lossy())
        ))
    };
    Some(Problem::new(impact, format!("{}, which {which}", copy.sentence)).with_optional_fix(hint))
}
