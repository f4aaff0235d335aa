//! Walks a folder tree through the `System` trait, and not directly through `std::fs`.

use std::io;
use std::path::{Path, PathBuf};

use super::files::{FileIdentity, FileKind};
use super::interface::System;

/// An iterator over a path and all that lies under it. A folder comes before its entries, which come in the order of
/// their names. A link at the starting path is always followed.
pub(crate) struct FolderWalk<'a> {
    system: &'a dyn System,
    /// The starting path, until it has been visited.
    start: Option<PathBuf>,
    max_depth: usize,
    follows_links: bool,
    /// The entries that are listed and not yet visited. The next one is last.
    pending: Vec<WalkEntry>,
    /// The folder that was visited last, if it is still to be listed.
    unlisted: Option<WalkEntry>,
    /// The folders from the starting path down to the latest one. Only a walk that follows links keeps them.
    ancestors: Vec<FileIdentity>,
}

/// A file, folder or link that a [`FolderWalk`] has come to.
#[derive(Clone, Debug)]
pub(crate) struct WalkEntry {
    /// The starting path, joined with the names that lead here.
    pub path: PathBuf,
    pub kind: FileKind,
    /// How many levels below the starting path this entry is. The starting path is at level 0.
    depth: usize,
}

/// A folder that cannot be listed, or a link that cannot be followed. The walk goes on after it.
#[derive(Debug, thiserror::Error)]
#[error("{}: i/o error for operation", path.display())]
pub(crate) struct WalkError {
    pub path: PathBuf,
    #[source]
    pub error: io::Error,
}

impl<'a> FolderWalk<'a> {
    pub fn new(system: &'a dyn System, start: &Path) -> Self {
        Self {
            system,
            start: Some(start.to_owned()),
            max_depth: usize::MAX,
            follows_links: false,
            pending: Vec::new(),
            unlisted: None,
            ancestors: Vec::new(),
        }
    }

    /// Goes down at most this many levels. The entries of the starting folder are at level 1.
    pub fn max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// Treats each link as what it leads to. A link back to a folder above it is an error.
    pub fn follow_links(self) -> Self {
        Self { follows_links: true, ..self }
    }

    /// Adds a folder's entries to those that are pending.
    fn list(&mut self, folder: &WalkEntry) -> io::Result<()> {
        if self.follows_links {
            let identity = self.system.file_identity(&folder.path)?;
            self.ancestors.truncate(folder.depth);
            if self.ancestors.contains(&identity) {
                return Err(io::Error::other("it is a link to a folder above it"));
            }
            self.ancestors.push(identity);
        }
        let mut entries = self.system.list_folder(&folder.path)?;
        entries.sort_unstable_by(|left, right| right.name.cmp(&left.name));
        self.pending.extend(entries.into_iter().map(|entry| WalkEntry {
            path: folder.path.join(entry.name),
            kind: entry.kind,
            depth: folder.depth + 1,
        }));
        Ok(())
    }

    /// Makes an entry for `path` that has the kind of whatever a link there leads to.
    fn follow(&self, path: PathBuf, depth: usize) -> Result<WalkEntry, WalkError> {
        match self.system.metadata(&path) {
            Ok(metadata) => Ok(WalkEntry { path, kind: metadata.kind, depth }),
            Err(error) => Err(WalkError { path, error }),
        }
    }

    fn advance(&mut self) -> Result<Option<WalkEntry>, WalkError> {
        if let Some(folder) = self.unlisted.take() {
            self.list(&folder).map_err(|error| WalkError { path: folder.path, error })?;
        }
        let entry = if let Some(start) = self.start.take() {
            self.follow(start, 0)?
        } else {
            match self.pending.pop() {
                Some(link) if self.follows_links && link.kind == FileKind::Link => {
                    self.follow(link.path, link.depth)?
                }
                Some(entry) => entry,
                None => return Ok(None),
            }
        };
        if entry.kind == FileKind::Folder && entry.depth < self.max_depth {
            self.unlisted = Some(entry.clone());
        }
        Ok(Some(entry))
    }
}

impl Iterator for FolderWalk<'_> {
    type Item = Result<WalkEntry, WalkError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}
