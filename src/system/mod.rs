//! The only way to the files, variables and user of the thing that is judged.
//!
//! Code that reads through a [`System`] works alike on [`ThisMachine`] and inside a [`RootFolder`].

// Each module imports only from those above it.
mod files;

mod interface;

mod adjusted;
mod this_machine;
mod walk;

#[cfg_attr(not(test), allow(dead_code, reason = "no option of the command chooses a root folder"))]
mod root_folder;

pub(crate) use adjusted::Adjustments;
pub(crate) use files::{FileIdentity, FileKind, OpenFile};
pub(crate) use interface::{Processor, System, User, Variables};
#[cfg_attr(not(test), allow(unused_imports, reason = "no option of the command chooses a root folder"))]
pub(crate) use root_folder::RootFolder;
pub(crate) use this_machine::ThisMachine;
pub(crate) use walk::FolderWalk;
