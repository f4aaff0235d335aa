//! The part of a process that a load changes.

use std::ops::Index;
use std::sync::Arc;

use super::limits;
use super::loaded::{FileId, Loaded};
use super::place::{Found, Place, Via};
use super::problem::Kind;

#[derive(Clone)]
pub(super) struct State {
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

impl State {
    pub fn ids(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.files.len()).map(FileId)
    }

    pub fn find(&self, wanted: impl Fn(&Loaded) -> bool) -> Option<FileId> {
        self.files.iter().position(wanted).map(FileId)
    }

    pub fn named(&self, name: &[u8]) -> Option<FileId> {
        self.find(|file| file.names.iter().any(|own| own == name))
    }

    /// Adds a file, unless it is already there under another path.
    pub fn add(&mut self, file: Loaded) -> Result<(FileId, Via), Kind> {
        let is_same = |own: &Loaded| {
            own.image.as_ref().zip(file.image.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
        };
        if let Some(same) = self.find(is_same) {
            return Ok((same, Via::AlreadyLoaded));
        }
        if self.files.len() == limits::FILES {
            return Err(Kind::not_modelled(format!("is in a process of more than {} files", limits::FILES)));
        }
        let via = file.via.clone();
        self.files.push(file);
        Ok((FileId(self.files.len() - 1), via))
    }

    /// These files and all that they link, breadth first.
    pub fn with_dependencies(&self, roots: &[FileId]) -> Vec<FileId> {
        let mut seen = vec![false; self.files.len()];
        let mut is_new = |file: &FileId| !std::mem::replace(&mut seen[file.0], true);
        let mut list: Vec<_> = roots.iter().copied().filter(&mut is_new).collect();
        let mut next = 0;
        while let Some(&file) = list.get(next) {
            list.extend(self[file].needs.iter().map(|need| need.file).filter(&mut is_new));
            next += 1;
        }
        list
    }

    pub fn found(&self, file: FileId, name: String, search: Vec<Place>) -> Box<Found> {
        Box::new(Found { name, path: self[file].path.clone(), via: self[file].via.clone(), search })
    }
}
