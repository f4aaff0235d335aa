//! NVIDIA's kernel module, as `/proc` shows it.

use std::fs;
use std::path::Path;

use crate::model::Version;

/// From a line such as `NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 ...`.
pub(super) fn version(root: &Path) -> Option<String> {
    let text = fs::read_to_string(root.join("proc/driver/nvidia/version")).ok()?;
    let mut words = text.lines().next()?.split_whitespace();
    words.find(|word| word.contains('.') && Version::parse(word).is_some()).map(str::to_owned)
}
