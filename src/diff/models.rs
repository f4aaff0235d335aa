//! Records which models of platform and device each machine has, and decides which are compared with which.
//!
//! A device is compared with the devices of its model in other machines. If a machine has an A100 where the
//! usual machine has an H100, the A100 is taken to have replaced it, and is compared with the H100s.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::aspect::{Aspect, Source};
use super::column::{Code, MachineCodes};
use crate::model::{Facts, Inventory, Level};

/// The most missing models that are paired with their replacements, since the time grows with the square. A machine
/// that lacks more is reported to differ only in the names of its models.
const MOST_PAIRED: usize = 16;

/// The name of a platform or device, as a number that [`ModelLists`] gave it.
type NameId = u32;
/// The [`NameId`] of what states no name.
const NO_NAME: NameId = 0;

/// A model of device or of platform. The default one has no names, and holds what is not told apart by model.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Model {
    /// The name of a device's platform. A platform itself has [`NO_NAME`] here.
    platform: NameId,
    name: NameId,
}

/// The models of one machine's platforms and devices, for one backend and in the inventory's order.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct ModelList {
    /// Whether the inventory is known to lack no platform.
    pub lists_every_platform: bool,
    platforms: Box<[Model]>,
    devices: Box<[Model]>,
}

impl ModelList {
    /// The model of each sample of `aspect`. The list is empty where all samples are compared together.
    pub fn models_for(&self, aspect: &Aspect) -> Vec<Model> {
        let Source::Fact(named) = aspect.source else { return Vec::new() };
        let models = match named.table.level {
            Level::Device => &self.devices,
            Level::Platform => &self.platforms,
            Level::Host => return Vec::new(),
        };
        // Models are told by their names, so the names themselves are compared among all that share a platform.
        if named.fact.key == "name" {
            return models.iter().map(|model| Model { name: NO_NAME, ..*model }).collect();
        }
        models.to_vec()
    }
}

/// The [`ModelList`] of every machine, for one backend. Each distinct list is kept once.
pub(super) struct ModelLists {
    names: IndexSet<Box<str>, RandomState>,
    distinct: IndexSet<ModelList, RandomState>,
    /// For each machine, a position in `distinct`.
    codes: MachineCodes,
}

impl ModelLists {
    pub fn new() -> Self {
        Self { names: IndexSet::default(), distinct: IndexSet::default(), codes: MachineCodes::new() }
    }

    /// Records the next machine, which may have no inventory for this backend.
    pub fn add(&mut self, inventory: Option<&Inventory>) {
        let list = inventory.map(|inventory| self.list_models(inventory)).unwrap_or_default();
        self.codes.push(self.distinct.insert_full(list).0 as Code);
    }

    fn list_models(&mut self, inventory: &Inventory) -> ModelList {
        let platform_model = |facts| Model { platform: NO_NAME, name: self.intern_name(facts) };
        let platforms: Box<[Model]> =
            inventory.platforms.iter().map(|platform| &platform.facts).map(platform_model).collect();
        let mut devices = Vec::new();
        for (platform, model) in inventory.platforms.iter().zip(&platforms) {
            for device in &platform.devices {
                devices.push(Model { platform: model.name, name: self.intern_name(&device.facts) });
            }
        }
        ModelList { lists_every_platform: inventory.complete, platforms, devices: devices.into() }
    }

    /// Numbers the name among `facts`, from 1 and in order of appearance.
    fn intern_name(&mut self, facts: &Facts) -> NameId {
        let Some(name) = facts.text("name") else { return NO_NAME };
        let position = match self.names.get_index_of(name) {
            Some(position) => position,
            None => self.names.insert_full(name.into()).0,
        };
        // The number 0 is `NO_NAME`.
        position as NameId + 1
    }

    pub fn code_of(&self, machine: u32) -> Code {
        self.codes.get(machine)
    }

    pub fn list(&self, code: Code) -> &ModelList {
        &self.distinct[code as usize]
    }
}

/// How many platforms or devices of each model a machine has.
pub(super) type ModelCounts = BTreeMap<Model, usize>;

pub(super) fn count_models(models: &[Model]) -> ModelCounts {
    let mut counts = ModelCounts::new();
    for model in models {
        *counts.entry(*model).or_default() += 1;
    }
    counts
}

/// Replaces each model that the `usual` machine does not have with the usual model that it probably took the place of.
///
/// A model that was only added, such as a display card, stays what it is, and so does one that might
/// have replaced either of two.
pub(super) fn pair_with_usual(mut models: Vec<Model>, usual: &ModelCounts) -> Vec<Model> {
    let present = count_models(&models);
    let shortfall = |(model, count): (&Model, &usize)| {
        let missing = count.saturating_sub(present.get(model).copied().unwrap_or(0));
        (missing > 0).then_some((*model, missing))
    };
    let shortfalls: Vec<_> = usual.iter().filter_map(shortfall).take(MOST_PAIRED + 1).collect();
    if shortfalls.len() > MOST_PAIRED {
        return models;
    }
    for model in models.iter_mut().filter(|model| !usual.contains_key(model)) {
        *model = find_replaced(*model, &present, &shortfalls).unwrap_or(*model);
    }
    models
}

/// Finds the usual model that `newcomer` most likely replaced, unless two are equally likely.
///
/// `present` counts the machine's models. `shortfalls` has the usual models of which it lacks some, and how many.
fn find_replaced(newcomer: Model, present: &ModelCounts, shortfalls: &[(Model, usize)]) -> Option<Model> {
    let is_platform_gone = |platform| {
        let its_models = Model { platform, name: NO_NAME }..=Model { platform, name: NameId::MAX };
        present.range(its_models).next().is_none()
    };
    let mut candidates = Vec::new();
    for &(usual, missing) in shortfalls {
        let has_moved = usual.platform != newcomer.platform;
        if !has_moved || is_platform_gone(usual.platform) {
            // The smallest distance wins. The same platform counts most, then the same name, and then how near the
            // number of newcomers is to the number that is missing.
            let distance = (has_moved, usual.name != newcomer.name, missing.abs_diff(present[&newcomer]));
            candidates.push((distance, usual));
        }
    }
    candidates.sort_unstable();
    match candidates[..] {
        [(_, only)] => Some(only),
        // Devices without a name may be of several models.
        [(best, likeliest), (next, _), ..] if best < next && newcomer.name != NO_NAME => Some(likeliest),
        _ => None,
    }
}
