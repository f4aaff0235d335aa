//! `--pin`: how the machines' devices are joined.

use crate::backend::Backend;
use crate::eval::joins_all;
use crate::model::{Inventory, Link};
use crate::profile::Interconnect;

#[derive(Clone, Copy)]
pub(super) struct LinkPin {
    /// The strongest link that every pair of every machine has.
    of_all: Option<Interconnect>,
    /// The strongest that any pair has.
    of_some: Option<Interconnect>,
}

impl LinkPin {
    /// `is_all` says that every device of `inventory` counts.
    pub fn of(inventory: &Inventory, is_all: bool) -> Self {
        let of_all = match &inventory.platforms[..] {
            [only] if is_all && only.devices.len() > 1 => {
                [Interconnect::Direct, Interconnect::Peer].into_iter().find(|kind| joins_all(only, *kind))
            }
            _ => None,
        };
        let kind = |link: &Link| match (link.direct, link.peer) {
            (Some(true), _) => Some(Interconnect::Direct),
            (_, Some(true)) => Some(Interconnect::Peer),
            _ => None,
        };
        let links = inventory.platforms.iter().flat_map(|platform| &platform.links);
        Self { of_all, of_some: links.filter_map(kind).max() }
    }

    pub fn join(self, other: Self) -> Self {
        Self { of_all: self.of_all.min(other.of_all), of_some: self.of_some.max(other.of_some) }
    }

    pub fn entries(self, backend: &Backend) -> String {
        let entry = |kind: Option<Interconnect>| {
            Some(format!("interconnect = \"{}\"", kind?.of(backend.links.as_ref()?).word))
        };
        let left_out = entry(self.of_some).filter(|_| self.of_some > self.of_all);
        let left_out =
            left_out.map(|entry| format!("# {entry} is not pinned: not every pair of devices has it."));
        left_out.into_iter().chain(entry(self.of_all)).map(|line| line + "\n").collect()
    }
}
