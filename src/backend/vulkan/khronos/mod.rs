//! Khronos's profiles JSON, as a requirement.

mod block;
mod file;
mod judge;

pub(super) use self::block::{TILINGS, members};
use crate::backend::interface::RequirementFiles;

pub(super) const FILES: RequirementFiles = RequirementFiles {
    key: "profile",
    doc: "A Khronos profiles file, relative to this file. Add `#NAME` if it has several profiles.",
    read: file::read,
};
