//! A fleet's devices, by model and driver.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::backend::BACKENDS;
use crate::model::Snapshot;
use crate::question::Question;

/// Past this, further kinds share a row.
const MOST_KINDS: usize = 10_000;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Kind {
    pub api: &'static str,
    pub model: String,
    pub driver: String,
}

#[derive(Default)]
pub(super) struct Stock {
    pub devices: usize,
    /// Positions in the input.
    pub machines: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Inventory {
    kinds: IndexMap<Kind, Stock>,
    machines: usize,
}

impl Inventory {
    /// Only of the backends that the profiles name, if they name any: others list the same GPUs again.
    pub fn add(&mut self, profiles: &[Question], snapshot: &Snapshot) {
        let named =
            || profiles.iter().flat_map(|profile| &profile.checklist.requirements).map(|own| own.backend);
        for backend in BACKENDS.iter().filter(|own| named().next().is_none() || named().any(|it| it == **own))
        {
            for platform in snapshot.inventory(backend.key).into_iter().flat_map(|own| &own.platforms) {
                for device in &platform.devices {
                    let driver = [&platform.facts, &device.facts]
                        .into_iter()
                        .find_map(|own| own.version("driver_version"));
                    let mut kind = Kind {
                        api: backend.title,
                        model: device.facts.text("name").unwrap_or("(unnamed)").to_owned(),
                        driver: driver
                            .map_or("driver not stated".to_owned(), |version| format!("driver {version}")),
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
            }
        }
        self.machines += 1;
    }

    pub fn largest_first(&self) -> Vec<(&Kind, &Stock)> {
        let mut kinds = Vec::from_iter(&self.kinds);
        kinds.sort_by_key(|(_, stock)| Reverse(stock.devices));
        kinds
    }
}
