//! Takes a quick look at a shared library, to find the few that use a GPU among an environment's thousands.

use std::path::Path;

use object::elf::SHT_DYNAMIC;

use crate::binary::{BufferedFile, Elf, ElfHeader, Region};
use crate::system::System;

/// What the headers of a 64-bit ELF library say. It is empty for any other file, and for one that cannot be read.
#[derive(Clone, Default)]
pub(super) struct LibrarySummary {
    /// The names of the libraries that it is linked against.
    pub linked_names: Vec<String>,
    /// It has a section of any vendor's GPU code.
    pub has_gpu_code: bool,
    pub has_nvidia_code: bool,
    pub condition: Condition,
}

/// The state of a library's file, which tells whether an empty summary can be believed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Condition {
    /// It was read, or it is of a kind that is not summarised.
    #[default]
    Sound,
    Missing,
    /// It cannot be opened, or its table of sections is lost. That table lies at the end of the file.
    Unreadable,
}

impl LibrarySummary {
    pub fn read(system: &dyn System, path: &Path) -> Self {
        let condition = match BufferedFile::open(system, path) {
            Ok(file) => match Self::from_sections(file.region()) {
                Some(summary) => return summary,
                None if is_damaged(file.region()) => Condition::Unreadable,
                None => Condition::Sound,
            },
            Err(_) if system.is_missing(path) => Condition::Missing,
            Err(_) => Condition::Unreadable,
        };
        Self { condition, ..Self::default() }
    }

    /// Summarises a file, if it has the sections of a shared library.
    fn from_sections(file: Region) -> Option<Self> {
        let elf = Elf::parse(file).ok().filter(|elf| elf.header().is_64)?;
        if elf.is_stripped_of_sections() || !elf.sections().any(|(_, section)| section.kind == SHT_DYNAMIC) {
            return None;
        }
        let has_section_ending = |ending: &[u8]| elf.sections().any(|(name, _)| name.ends_with(ending));
        Some(Self {
            linked_names: elf.libraries().unwrap_or_default(),
            has_gpu_code: has_section_ending(b"_fatbin"),
            has_nvidia_code: has_section_ending(b"nv_fatbin"),
            condition: Condition::Sound,
        })
    }
}

/// Tells whether a file in which no sections were found is damaged. If not, it is of another kind, such as a linker
/// script or another system's library.
fn is_damaged(file: Region) -> bool {
    const ELF_64_MAGIC: &[u8] = b"\x7fELF\x02";
    let Ok(start) = file.up_to(0, 64) else { return true };
    if start.starts_with(ELF_64_MAGIC) {
        // A tool such as `sstrip` removes the table of sections on purpose, and sets its offset to zero.
        return !ElfHeader::read(file).is_ok_and(|header| header.section_table.offset == 0);
    }
    let ends_within_magic = ELF_64_MAGIC.starts_with(&start);
    ends_within_magic || start.starts_with(&[0; 4]) || start.starts_with(b"version https://git-lfs")
}
