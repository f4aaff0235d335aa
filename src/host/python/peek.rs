//! A quick look at a shared library, to find the few that use a GPU among an environment's thousands.

use std::fs::File;
use std::path::Path;

use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, ReadCache};

use crate::host::libraries::limits;

/// Empty for a file that cannot be read: loading it will say why.
#[derive(Clone, Default)]
pub(super) struct Peek {
    pub needed: Vec<String>,
    pub has_gpu_code: bool,
    pub has_nvidia_code: bool,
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
        })
    };
    read().unwrap_or_default()
}
