//! What a system says about a file, and a file that it has opened.

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use rawzip::ReaderAt;

/// Linux gives up on a path after following this many links.
pub(super) const MOST_LINKS: usize = 40;

/// What a path names.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum FileKind {
    /// A regular file.
    File,
    Folder,
    /// A symbolic link.
    Link,
    /// A device, a named pipe or a socket.
    Special,
}

/// The kind, size and ownership of a file, folder or link.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Metadata {
    pub kind: FileKind,
    /// The size in bytes.
    pub len: u64,
    /// The Unix permissions, with the setuid and setgid bits. Other systems give zero.
    pub mode: u32,
    /// The id of the user who owns it. Systems other than Unix give zero.
    pub owner: u32,
    /// The id of the group that owns it. Systems other than Unix give zero.
    pub group: u32,
}

impl Metadata {
    pub fn is_file(&self) -> bool {
        self.kind == FileKind::File
    }

    pub fn is_folder(&self) -> bool {
        self.kind == FileKind::Folder
    }
}

/// One name in a folder.
#[derive(Clone, Debug)]
pub(crate) struct FolderEntry {
    pub name: OsString,
    /// The kind of the entry itself: a link is not followed.
    pub kind: FileKind,
}

/// A value that is the same for all paths to one file, and differs between the files of one system.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum FileIdentity {
    /// The numbers that the system gives the file, such as its device and inode.
    #[cfg_attr(not(unix), allow(dead_code, reason = "only Unix gives the numbers"))]
    Numbers(u64, u64),
    /// The canonical path, on a system that does not number its files. Hard links then count as separate files.
    Path(PathBuf),
}

/// The options of a mount that restrict the programs and libraries on it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MountOptions {
    /// The kernel refuses to map the files as code, whatever their permissions are.
    pub noexec: bool,
    /// The kernel ignores the files' setuid bits, setgid bits and capabilities.
    pub nosuid: bool,
}

/// The bytes of a file, which can be read at any offset and from any thread.
pub(crate) type Contents = Box<dyn ReaderAt + Send + Sync>;

/// A regular file that is open for reading, either in order or at any offset.
pub(crate) struct OpenFile {
    contents: Contents,
    /// The size in bytes when the file was opened. Files in `/proc` claim to be empty, and can still be read.
    pub len: u64,
    /// The offset at which the next [`Read::read`] starts.
    position: u64,
}

impl OpenFile {
    pub(super) fn new(contents: Contents, len: u64) -> Self {
        Self { contents, len, position: 0 }
    }
}

impl ReaderAt for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.contents.read_at(buffer, offset)
    }
}

impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.contents.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for OpenFile {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.len.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
