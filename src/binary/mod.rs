//! Opens programs, libraries, archives, wheels and folders, and shows each object file in them to
//! visitors. It knows no vendor's code, and nothing is run or loaded.

mod archive;
pub(crate) mod compressed;
mod elf;
mod files;
mod folder;
mod inflate;
mod object_file;
mod pe;
pub(crate) mod region;
mod search;
mod walk;
mod wheel;

pub(crate) use elf::Elf;
pub(crate) use files::{Files, file_name, without_numbers};
pub(crate) use folder::walk_path;
pub(crate) use object_file::{
    BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, Container, ObjectFile, Place, extension, unpacked_extension,
};
pub(crate) use region::{CHUNK, Region};
pub(crate) use search::{each_padded, each_signed};
pub(crate) use walk::{Unread, Visitor, Walk};
