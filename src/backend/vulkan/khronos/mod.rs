//! Requirements that are written as Vulkan profiles, in Khronos's JSON format.
//!
//! A file defines *blocks* of capabilities by name, and profiles that each list blocks and other profiles:
//!
//! ```json
//! {
//!   "capabilities": { "base": { "extensions": { "VK_KHR_swapchain": 1 } } },
//!   "profiles": { "VP_example": { "api-version": "1.3.204", "capabilities": ["base"] } }
//! }
//! ```
//!
//! `file.rs` gathers a profile's blocks, `block.rs` reads the needs in one, `compare.rs` checks one need against a
//! device, and `judge.rs` gives the verdict.

mod block;
mod compare;
mod file;
mod judge;

pub(super) use self::block::{TILINGS, members};
use crate::backend::interface::RequirementFiles;

/// How a gpugate profile names such a file.
pub(super) const FILES: RequirementFiles = RequirementFiles {
    key: "profile",
    doc: "A Khronos profiles file, relative to this file. Add `#NAME` if it has several profiles.",
    read: file::read_profile,
};
