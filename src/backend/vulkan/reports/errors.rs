//! Vulkan's rows of the table of errors. `lines.rs` has vulkaninfo's own, which carry a call and a code.

use regex::Regex;

use crate::backend::vulkan::causes;
use crate::model::cause;
use crate::paste::Blame::{Driver, Program};
use crate::paste::ErrorLine;

#[rustfmt::skip]
pub(super) const ERRORS: &[ErrorLine] = &[
    ErrorLine {
        kind: "vulkan-no-loader", blame: Driver, cause: Some(cause::NO_DRIVER),
        pattern: || regex!(r"libvulkan\.so\.1: cannot open shared object file"),
        example: "libvulkan.so.1: cannot open shared object file",
        meaning: "the Vulkan loader is not installed",
        hint: Some("Install the loader (Debian: `libvulkan1`; Fedora: `vulkan-loader`) and the GPU's Vulkan driver."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "vulkan-no-driver", blame: Driver, cause: Some(causes::DRIVER_MISSING),
        pattern: || regex!(r"vk::createInstance(?:Unique)?: ErrorIncompatibleDriver"),
        example: "vk::createInstance: ErrorIncompatibleDriver",
        meaning: "the Vulkan loader found no driver",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "vulkan-too-old", blame: Program, cause: Some(causes::UNSUPPORTED), excuse: Some(uses_another_api),
        pattern: || regex!(r"ggml_vulkan: Error: Vulkan 1\.[0-9] required|does not support 16-bit storage|vk::PhysicalDevice::createDevice: Error(?:Feature|Extension)NotPresent"),
        example: "ggml_vulkan: Error: Vulkan 1.2 required.",
        meaning: "Vulkan lacks a version or feature that the program needs",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "vulkan-unused", blame: Program, cause: Some(cause::GPU_UNUSED), excuse: Some(uses_another_api),
        pattern: || regex!(r"ggml_vulkan: (?:Error: )?No devices found"),
        example: "ggml_vulkan: No devices found.",
        meaning: "the program found no Vulkan device that it can use",
        ..ErrorLine::PLAIN
    },
];

/// A build of ggml with several backends tries each, and logs those that find nothing.
fn uses_another_api() -> &'static Regex {
    regex!(r"ggml_cuda_init: found [1-9]|library=(?:CUDA|cuda|ROCm|rocm|Metal|metal)")
}
