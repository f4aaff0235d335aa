//! Opens programs, libraries, archives, wheels and folders, and shows each object file in them to
//! visitors. It knows no vendor's code, and nothing is run or loaded.

mod archive;
mod elf;
mod files;
mod folder;
mod inflate;
mod object_file;
mod pe;
pub(crate) mod region;
mod walk;
mod wheel;

pub(crate) use elf::Elf;
pub(crate) use files::{Files, file_name, without_numbers};
pub(crate) use folder::walk_path;
pub(crate) use object_file::{Container, ObjectFile, Place, extension};
pub(crate) use region::{CHUNK, Region};
pub(crate) use walk::{Unread, Visitor, Walk};
