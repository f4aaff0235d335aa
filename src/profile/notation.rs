//! The two ways in which a message can write a condition.

use crate::model::FactRef;

/// How facts and comparisons are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notation {
    /// As in a profile: `host.memory >= 8 GiB`.
    Profile,
    /// For someone who has never seen a profile: "memory 8 GiB or more".
    Plain,
}

impl Notation {
    /// What a fact is called, where it may belong to the host, the platform or the device.
    pub fn name_of(self, named: FactRef) -> String {
        match self {
            Self::Profile => named.local_path(),
            Self::Plain => named.fact.key.to_owned(),
        }
    }
}
