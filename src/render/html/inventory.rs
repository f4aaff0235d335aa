//! A fleet's devices, by model and driver.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::backend::{BACKENDS, Backend};
use crate::model::{Device, Platform, Snapshot};
use crate::question::Question;

/// How many kinds of device get a row of their own. Further kinds share one.
const MOST_KINDS: usize = 10_000;

/// One model of device under one driver.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct DeviceKind {
    pub api: &'static str,
    pub model: String,
    pub driver: String,
}

/// How many devices of one kind the fleet has, and where.
#[derive(Default)]
pub(super) struct Stock {
    pub devices: usize,
    /// The positions in the input of the machines that have some.
    pub machines: Vec<usize>,
}

/// Counts the devices of a fleet by kind.
#[derive(Default)]
pub(super) struct FleetInventory {
    kinds: IndexMap<DeviceKind, Stock>,
    /// How many machines have been added, and so the position of the one that is being added.
    machines: usize,
}

impl FleetInventory {
    /// Adds the next machine. If the questions name backends, only those count, since the other backends would list the
    /// same GPUs again.
    pub fn add(&mut self, questions: &[Question], snapshot: &Snapshot) {
        let named =
            || questions.iter().flat_map(Question::requirements).map(|requirement| requirement.backend);
        let counts = |backend: &Backend| named().next().is_none() || named().any(|named| named == backend);
        for backend in BACKENDS.iter().filter(|backend| counts(backend)) {
            for platform in
                snapshot.inventory(backend.key).into_iter().flat_map(|inventory| &inventory.platforms)
            {
                platform.devices.iter().for_each(|device| self.add_device(backend, platform, device));
            }
        }
        self.machines += 1;
    }

    fn add_device(&mut self, backend: &Backend, platform: &Platform, device: &Device) {
        let driver =
            platform.facts.version("driver_version").or_else(|| device.facts.version("driver_version"));
        let mut kind = DeviceKind {
            api: backend.title,
            model: device.facts.text("name").unwrap_or("(unnamed)").to_owned(),
            driver: driver.map_or("driver not stated".to_owned(), |version| format!("driver {version}")),
        };
        if self.kinds.len() >= MOST_KINDS && !self.kinds.contains_key(&kind) {
            (kind.model, kind.driver) = ("(others)".to_owned(), String::new());
        }
        let stock = self.kinds.entry(kind).or_default();
        stock.devices += 1;
        if stock.machines.last() != Some(&self.machines) {
            stock.machines.push(self.machines);
        }
    }

    pub fn largest_first(&self) -> Vec<(&DeviceKind, &Stock)> {
        let mut kinds: Vec<_> = self.kinds.iter().collect();
        kinds.sort_by_key(|(_, stock)| Reverse(stock.devices));
        kinds
    }
}
