//! Recognises the HIP runtime's library, which programs and wheels may bring with them, and reads its version.

use std::path::Path;

use anyhow::Result;

use super::needs::RuntimeVersion;
use crate::binary::{Container, ObjectFile, Place, Unread, Visitor, Walk, file_name};
use crate::system::System;

/// Recognises a name or path such as `libamdhip64.so.6` or `amdhip64_6.dll`. Wheels add a hash after a hyphen.
pub(super) fn is_runtime(name: &str) -> bool {
    regex!(r"^(?:libamdhip64(?:-[0-9a-f]+)?\.so(?:\.[0-9].*)?|amdhip64(?:_[0-9]+)?(?:-[0-9a-f]+)?\.dll)$")
        .is_match(&file_name(name).to_ascii_lowercase())
}

/// Reads what a name says of the version: `libamdhip64.so.6.3.42134`, `libamdhip64.so.7` or `amdhip64_6.dll`.
fn version_in_name(name: &str) -> RuntimeVersion {
    let name = file_name(name).to_ascii_lowercase();
    let numbers = regex!(r"(?:\.so\.|^amdhip64_)([0-9]{1,2})(?:\.([0-9]{1,2})(?:\.|$))?").captures(&name);
    let number = |group| numbers.as_ref()?.get(group)?.as_str().parse().ok();
    match (number(1), number(2)) {
        (Some(major), Some(minor)) => RuntimeVersion::exactly((major, minor)),
        (Some(major), None) => RuntimeVersion::of_major(major),
        _ => RuntimeVersion::UNKNOWN,
    }
}

/// Reads the major version from the name of a runtime, if the name has one.
pub(super) fn major_in_name(name: &str) -> Option<u64> {
    let version = version_in_name(name);
    Some(version.least_major()).filter(|major| *major > RuntimeVersion::UNKNOWN.least_major())
}

/// Gives the major version of the runtime among the `libraries` that a file links.
pub(super) fn linked_major(libraries: &[String]) -> Option<u64> {
    major_in_name(libraries.iter().find(|name| is_runtime(name))?)
}

/// Reads a runtime's version from its name, and narrows that by the names inside the file.
///
/// PyTorch's copy has no version in its name. A release that adds functions names a symbol version after itself, such
/// as `hip_6.2`, so the runtime is at least as new as the newest of those.
pub(super) fn version_of_object(library: &ObjectFile<'_>) -> Result<RuntimeVersion> {
    let mut runtime = version_in_name(library.name);
    let Container::Elf(elf) = &library.container else { return Ok(runtime) };
    if runtime.least == runtime.most {
        return Ok(runtime);
    }
    let names = elf.section_data(".dynstr")?;
    for name in names.split(|byte| *byte == 0).filter_map(|name| str::from_utf8(name).ok()) {
        let numbers = name.strip_prefix("hip_").and_then(|rest| rest.split_once('.'));
        if let Some(floor) = numbers.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok())) {
            runtime.least = runtime.least.max(floor);
        } else if name.starts_with("libamdhip64") && is_runtime(name) {
            // The library's own name inside the file, its SONAME, may have a version that the file's name lacks.
            let named = version_in_name(name);
            runtime =
                RuntimeVersion { least: runtime.least.max(named.least), most: runtime.most.min(named.most) };
        }
    }
    // The range must not be empty, even if the names contradict each other.
    Ok(RuntimeVersion { most: runtime.most.max(runtime.least), ..runtime })
}

/// Reads the version of the runtime at `path`. Links are followed, because the real file's name has the
/// fullest version.
pub(super) fn version_of_file(system: &dyn System, path: &Path) -> RuntimeVersion {
    /// A visitor that keeps the version of the one file that it is shown.
    struct Reader(RuntimeVersion);

    impl Visitor for Reader {
        fn object(&mut self, library: &ObjectFile<'_>, _: &mut Unread) -> Result<()> {
            self.0 = version_of_object(library)?;
            Ok(())
        }

        fn end_file(&mut self, _: &str, _: Place) -> Result<()> {
            Ok(())
        }
    }

    let mut reader = Reader(RuntimeVersion::UNKNOWN);
    let read =
        Walk::new([&mut reader as &mut dyn Visitor]).read_path(system, &system.canonical_or_given(path));
    read.map_or(RuntimeVersion::UNKNOWN, |()| reader.0)
}
