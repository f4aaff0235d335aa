//! The part of a process that a load changes: its files, and which of them offer their symbols to all.

use std::ops::{Index, IndexMut};

use super::failure::FailureKind;
use super::limits;
use super::loaded::{FileId, Loaded};
use super::place::{Found, Place, Via};

/// The files in a process.
#[derive(Clone)]
pub(super) struct State {
    /// The files in the order in which they were loaded.
    pub files: Vec<Loaded>,
    /// The files whose symbols every later load can use, in the order of the search.
    pub global: Vec<FileId>,
}

impl Index<FileId> for State {
    type Output = Loaded;

    fn index(&self, file: FileId) -> &Loaded {
        &self.files[file.0]
    }
}

impl IndexMut<FileId> for State {
    fn index_mut(&mut self, file: FileId) -> &mut Loaded {
        &mut self.files[file.0]
    }
}

impl State {
    pub fn ids(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.files.len()).map(FileId)
    }

    pub fn find(&self, wanted: impl Fn(&Loaded) -> bool) -> Option<FileId> {
        self.files.iter().position(wanted).map(FileId)
    }

    /// Finds the file that `name` leads to without a search.
    pub fn find_known_as(&self, name: &[u8]) -> Option<FileId> {
        self.find(|file| file.is_known_as(name))
    }

    /// Adds a file, and returns its id and the way that it was found. If the process has the same file under another
    /// path, it adds nothing, and returns that file's id with [`Via::AlreadyLoaded`].
    pub fn add(&mut self, file: Loaded) -> Result<(FileId, Via), FailureKind> {
        if let Some(same) = self.find(|loaded| loaded.is_same_file(&file)) {
            return Ok((same, Via::AlreadyLoaded));
        }
        if self.files.len() == limits::FILES {
            return Err(FailureKind::not_modelled(format!(
                "is in a process of more than {} files",
                limits::FILES
            )));
        }
        let via = file.via.clone();
        self.files.push(file);
        Ok((FileId(self.files.len() - 1), via))
    }

    /// Lists these files and all that they link, breadth first.
    pub fn with_dependencies(&self, roots: &[FileId]) -> Vec<FileId> {
        let mut is_listed = vec![false; self.files.len()];
        let mut is_new = |file: &FileId| {
            let was_listed = is_listed[file.0];
            is_listed[file.0] = true;
            !was_listed
        };
        let mut list: Vec<_> = roots.iter().copied().filter(&mut is_new).collect();
        let mut next = 0;
        while let Some(&file) = list.get(next) {
            list.extend(self[file].dependencies.iter().map(|dependency| dependency.file).filter(&mut is_new));
            next += 1;
        }
        list
    }

    /// Describes a file as the result of a `search` for `name`, for use in a failure.
    pub fn describe(&self, file: FileId, name: String, search: Vec<Place>) -> Box<Found> {
        Box::new(Found { name, path: self[file].path.clone(), via: self[file].via.clone(), search })
    }
}
