//! Reads ELF and PE files, and opens the archives, wheels and folders that hold them. It knows no vendor's code, and
//! nothing is run or loaded.
//!
//! All reading goes through [`Region`], which trusts no size or offset. There are two views of a file on top of it.
//! [`MappedFile`] reads by address, as a dynamic loader does. [`ObjectFile`] reads by section, and a [`Walk`] shows
//! each one under a path to [`Visitor`]s.

// Each group imports only from those above it.
pub(crate) mod region;

mod inflate;
mod mapped;
mod search;

pub(crate) mod compressed;
mod elf_headers;
mod pe_headers;

mod archives;
mod elf;
mod pe;

mod object_file;

mod files;

mod walk;

mod folder;

pub(crate) use elf::Elf;
pub(crate) use elf_headers::{DynamicSection, ElfHeader, Linkage, ProgramHeader};
pub(crate) use files::{Files, file_name, without_numbers};
pub(crate) use mapped::{MappedFile, Segment, string_at};
pub(crate) use object_file::{
    BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, Container, ObjectFile, Place, extension, unpacked_extension,
};
pub(crate) use pe_headers::{Directories, Directory, ImportTable, PeHeader, read_import_tables};
pub(crate) use region::{BufferedFile, CHUNK, ReadError, Region};
pub(crate) use search::{visit_padded_records, visit_signed_records};
pub(crate) use walk::{Unread, Visitor, Walk};
