//! Reduces a fleet to its kinds of machine, so that its size does not slow the search.

use std::collections::HashSet;

use crate::model::Snapshot;
use crate::packages::Machine;

/// The machines that a recommendation is for, with one of each kind.
#[derive(Default)]
pub(crate) struct Fleet {
    kinds: HashSet<String>,
    /// The first machine of each kind, with its name.
    pub(super) machines: Vec<(String, Snapshot)>,
}

impl Fleet {
    /// Returns the text by which a machine is told from those on which other wheels run.
    pub fn kind_of(snapshot: &Snapshot) -> String {
        Machine::new(snapshot, None).kind
    }

    pub fn add(&mut self, kind: String, name: String, snapshot: Snapshot) {
        if self.kinds.insert(kind) {
            self.machines.push((name, snapshot));
        }
    }
}
