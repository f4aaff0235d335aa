//! The HIP runtime's own library, which programs and wheels may bring with them.

use std::path::Path;

use anyhow::Result;

use super::needs::Runtime;
use crate::binary::{Container, ObjectFile, Place, Unread, Visitor, Walk, file_name, walk_path};

/// Wheels add a hash after a hyphen.
pub(super) fn is_runtime(name: &str) -> bool {
    regex!(r"^(?:libamdhip64(?:-[0-9a-f]+)?\.so(?:\.[0-9].*)?|amdhip64(?:_[0-9]+)?(?:-[0-9a-f]+)?\.dll)$")
        .is_match(&file_name(name).to_ascii_lowercase())
}

/// What the name says: `libamdhip64.so.6.3.42134`, `libamdhip64.so.7` or `amdhip64_6.dll`.
pub(super) fn by_name(name: &str) -> Runtime {
    let name = file_name(name).to_ascii_lowercase();
    let numbers = regex!(r"(?:\.so\.|^amdhip64_)([0-9]{1,2})(?:\.([0-9]{1,2})(?:\.|$))?").captures(&name);
    let number = |at| numbers.as_ref()?.get(at)?.as_str().parse().ok();
    match (number(1), number(2)) {
        (Some(major), Some(minor)) => Runtime::exactly((major, minor)),
        (Some(major), None) => Runtime::of_major(major),
        _ => Runtime::UNKNOWN,
    }
}

/// The major version of the runtime that a file links.
pub(super) fn linked_major(libraries: &[String]) -> Option<u64> {
    let runtime = libraries.iter().find(|name| is_runtime(name))?;
    Some(by_name(runtime).least.0).filter(|major| *major > 0)
}

/// PyTorch's copy has no version in its name. A release that adds functions names a symbol version after
/// itself, such as `hip_6.2`, so the last of those is a floor.
pub(super) fn version(library: &ObjectFile<'_>) -> Result<Runtime> {
    let mut runtime = by_name(library.name);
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
            let named = by_name(name);
            runtime = Runtime { least: runtime.least.max(named.least), most: runtime.most.min(named.most) };
        }
    }
    Ok(Runtime { most: runtime.most.max(runtime.least), ..runtime })
}

/// Of a library on disk, whose links lead to its most exact name.
pub(super) fn version_at(path: &Path) -> Runtime {
    struct Reader(Runtime);

    impl Visitor for Reader {
        fn object(&mut self, library: &ObjectFile<'_>, _: &mut Unread) -> Result<()> {
            version(library).map(|runtime| self.0 = runtime)
        }

        fn end_file(&mut self, _: &str, _: Place) -> Result<()> {
            Ok(())
        }
    }

    let (real, mut reader) =
        (path.canonicalize().unwrap_or_else(|_| path.to_owned()), Reader(Runtime::UNKNOWN));
    let read = walk_path(&real, &mut Walk::new([&mut reader as &mut dyn Visitor]));
    read.map_or(Runtime::UNKNOWN, |()| reader.0)
}
