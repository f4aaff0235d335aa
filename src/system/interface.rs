//! The [`System`] trait: a few questions that each system answers itself, and helpers that build on them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Debug;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::files::{
    Contents, FileIdentity, FileKind, FolderEntry, MOST_LINKS, Metadata, MountOptions, OpenFile,
};
use crate::text;

/// Environment variables by name. On Windows the names are in capitals.
pub(crate) type Variables = BTreeMap<String, OsString>;

/// The account that starts programs on a Linux system.
#[derive(Clone, Copy, Debug)]
pub(crate) struct User {
    /// The real user id.
    pub id: u32,
    /// The real group id.
    pub group: u32,
    /// Whether starting a program may raise privileges. The kernel's `no_new_privs` flag forbids that.
    pub may_gain_privileges: bool,
}

/// The processor that programs run on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Processor {
    /// The name of the architecture, as in `std::env::consts::ARCH`.
    pub architecture: &'static str,
    /// The size of a memory page in bytes. Some Arm kernels have pages of 16 or 64 KiB.
    pub page_size: u64,
    /// The highest x86-64 level whose instructions it has, from 1 to 4. Other architectures have no level.
    pub x86_level: Option<u8>,
    pub is_intel: bool,
}

/// A place where programs run: its files, its variables, its user and its processor.
///
/// Every path that goes in or comes out is one that a program on that system would use. A relative path starts at
/// [`System::working_folder`]. A method follows links unless it says otherwise.
pub(crate) trait System: Debug + Send + Sync {
    /// Describes what the path leads to.
    fn metadata(&self, path: &Path) -> io::Result<Metadata>;

    /// Describes what the path names, without following a link in its last part.
    fn link_metadata(&self, path: &Path) -> io::Result<Metadata>;

    /// Returns the target of a link, as it is written in the link.
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;

    /// Returns the absolute path without links, `.` or `..`. The path must lead to something.
    fn canonical_path(&self, path: &Path) -> io::Result<PathBuf>;

    /// Lists a folder, in no particular order.
    fn list_folder(&self, folder: &Path) -> io::Result<Vec<FolderEntry>>;

    /// Opens a path that is known to lead to a regular file. Callers use [`System::open`], which checks that.
    fn contents(&self, file: &Path) -> io::Result<Contents>;

    /// Tells whether the user may run the file. A mount with `noexec` forbids it too.
    fn may_execute(&self, file: &Path) -> bool;

    /// Tells whether the user may make files in the folder. A mount that is read-only forbids it too.
    fn may_write_in(&self, folder: &Path) -> bool;

    /// Returns the variables that a program would be started with.
    fn variables(&self) -> Variables;

    /// Returns the absolute path of the folder that a program would be started in.
    fn working_folder(&self) -> io::Result<PathBuf>;

    /// Returns the account that would start a program. Only Linux systems have one.
    fn user(&self) -> Option<User>;

    /// Names the operating system, as in `std::env::consts::OS`.
    fn os(&self) -> &'static str;

    fn processor(&self) -> Processor;

    /// Tells whether this is the machine that gpugate runs on. Only there may a program be started.
    fn is_this_machine(&self) -> bool {
        false
    }

    /// Returns the path of gpugate's own program, which only this machine has.
    fn gpugate_program(&self) -> Option<PathBuf> {
        None
    }

    /// Fails unless the user may list the folder. An implementation may answer without reading the entries.
    fn check_listing(&self, folder: &Path) -> io::Result<()> {
        self.list_folder(folder).map(drop)
    }

    /// Identifies the file that the path leads to.
    fn file_identity(&self, path: &Path) -> io::Result<FileIdentity> {
        self.canonical_path(path).map(FileIdentity::Path)
    }

    /// Returns the restrictions of the mount that holds the file.
    fn mount_options(&self, _file: &Path) -> MountOptions {
        MountOptions::default()
    }

    /// Returns the file's `security.capability` attribute, which `setcap` writes, if it has one.
    fn capability_attribute(&self, _file: &Path) -> Option<Vec<u8>> {
        None
    }

    /// Lists the names that Windows's registry has under `KnownDLLs`, in lower case.
    fn known_dlls(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns the value of one of the [`System::variables`].
    fn variable(&self, name: &str) -> Option<OsString> {
        self.variables().remove(name)
    }

    fn exists(&self, path: &Path) -> bool {
        self.metadata(path).is_ok()
    }

    /// Tells whether the path leads to a regular file.
    fn is_file(&self, path: &Path) -> bool {
        self.metadata(path).is_ok_and(|metadata| metadata.is_file())
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.metadata(path).is_ok_and(|metadata| metadata.is_folder())
    }

    /// Tells whether the path names a link, which may be broken.
    fn is_link(&self, path: &Path) -> bool {
        self.link_metadata(path).is_ok_and(|metadata| metadata.kind == FileKind::Link)
    }

    /// Tells whether the path names anything at all. Unlike [`System::exists`], it counts a broken link.
    fn has_entry(&self, path: &Path) -> bool {
        self.link_metadata(path).is_ok()
    }

    /// Tells whether the path certainly leads to nothing. A file in a folder that is closed to the user may exist.
    fn is_missing(&self, path: &Path) -> bool {
        self.metadata(path)
            .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    }

    /// Returns the canonical path, or the path as it is given if it leads to nothing.
    fn canonical_or_given(&self, path: &Path) -> PathBuf {
        self.canonical_path(path).unwrap_or_else(|_| path.to_owned())
    }

    /// Opens a regular file, and refuses anything else: opening a pipe would wait for a writer, and a device may
    /// never end.
    fn open(&self, file: &Path) -> io::Result<OpenFile> {
        let metadata = self.metadata(file)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(OpenFile::new(self.contents(file)?, metadata.len))
    }

    /// Opens a regular file, and refuses one that has more than `limit` bytes.
    fn open_within(&self, file: &Path, limit: u64) -> io::Result<io::Take<OpenFile>> {
        let opened = self.open(file)?;
        if opened.len > limit {
            return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
        }
        Ok(opened.take(limit))
    }

    /// Reads a whole regular file, and refuses one that has more than `limit` bytes.
    fn read(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>> {
        read_rest(self.open_within(file, limit)?)
    }

    /// Reads a regular file of at most `limit` bytes as text.
    fn read_text(&self, file: &Path, limit: u64) -> io::Result<String> {
        // The decoder reads in small pieces, each of which would be a round trip on a network's disk.
        text::read_text(self.read(file, limit)?.as_slice())
    }

    /// Reads the first `len` bytes of a regular file, or all of a shorter one.
    fn read_start(&self, file: &Path, len: u64) -> io::Result<Vec<u8>> {
        read_rest(self.open(file)?.take(len))
    }

    /// Returns the sorted names in a folder. A folder that cannot be listed has none, and names that are not UTF-8
    /// are left out.
    fn names_in(&self, folder: &Path) -> Vec<String> {
        let entries = self.list_folder(folder).unwrap_or_default();
        let mut names: Vec<String> =
            entries.into_iter().filter_map(|entry| entry.name.into_string().ok()).collect();
        names.sort();
        names
    }

    /// Finds the folder on the way to `path` that the user may not enter, if there is one.
    fn closed_folder(&self, path: &Path) -> Option<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            if self.metadata(&path).err()?.kind() != ErrorKind::PermissionDenied {
                return None;
            }
            let last_visible = path.ancestors().find(|ancestor| self.has_entry(ancestor))?;
            if self.is_folder(last_visible) {
                return Some(last_visible.to_owned());
            }
            // It may be a link that leads into the closed folder, so look again from the link's target.
            path = last_visible.parent()?.join(self.read_link(last_visible).ok()?);
        }
        None
    }
}

/// Reads a file to its end or to its limit, whichever comes first.
fn read_rest(mut file: io::Take<OpenFile>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(file.get_ref().len.min(file.limit()) as usize);
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
