//! A quick look at a shared library, to find the few that use a GPU among an environment's thousands.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, ReadCache};

use super::files;
use crate::loader::limits;

/// Empty for a file that cannot be read: loading it will say why.
#[derive(Clone, Default)]
pub(super) struct Peek {
    pub needed: Vec<String>,
    pub has_gpu_code: bool,
    pub has_nvidia_code: bool,
    pub condition: Condition,
}

/// Whether an empty [`Peek`] means that the file has nothing to show.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Condition {
    /// It was read, or it is of another kind than the libraries that this looks into.
    #[default]
    Sound,
    Gone,
    /// It cannot be opened, or its table of sections is lost. That table lies at the end of the file.
    Unreadable,
}

/// The condition of a file whose sections were not found.
fn condition_of(path: &Path) -> Condition {
    if files::is_gone(path) {
        return Condition::Gone;
    }
    let mut start = Vec::new();
    let file = path.is_file().then(|| File::open(path).ok()).flatten();
    if file.is_none_or(|file| file.take(64).read_to_end(&mut start).is_err()) {
        return Condition::Unreadable;
    }
    let is_damaged = match FileHeader64::<Endianness>::parse(start.as_slice()) {
        // A tool such as `sstrip` removes the table, and says so here.
        Ok(header) => header.endian().is_ok_and(|endian| header.e_shoff(endian) != 0),
        // A linker script or another system's library is none of these.
        Err(_) => {
            start.starts_with(b"\x7fELF\x02")
                || b"\x7fELF".starts_with(&start)
                || start.starts_with(&[0; 4])
                || start.starts_with(b"version https://git-lfs")
        }
    };
    if is_damaged { Condition::Unreadable } else { Condition::Sound }
}

pub(super) fn peek(path: &Path) -> Peek {
    let read = || {
        let data = &ReadCache::new(path.is_file().then(|| File::open(path).ok()).flatten()?);
        let header = FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let (entries, link) = sections.dynamic(endian, data).ok()??;
        let strings = sections.strings(endian, data, link).ok()?;
        let needed = entries.iter().filter(|entry| entry.tag(endian) == DT_NEEDED).take(limits::FILES);
        let needed = needed
            .filter_map(|entry| Some(String::from_utf8_lossy(entry.string(endian, strings).ok()?).into()));
        let names =
            sections.section(object::SectionIndex(header.shstrndx(endian, data).ok()? as usize)).ok()?;
        let names = object::read::elf::SectionHeader::data(names, endian, data).ok()?;
        Some(Peek {
            needed: needed.collect(),
            has_gpu_code: memchr::memmem::find(names, b"_fatbin\0").is_some(),
            has_nvidia_code: memchr::memmem::find(names, b"nv_fatbin\0").is_some(),
            condition: Condition::Sound,
        })
    };
    read().unwrap_or_else(|| Peek { condition: condition_of(path), ..Peek::default() })
}
