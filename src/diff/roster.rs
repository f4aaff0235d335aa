//! Which models of platform and device each machine has, and which of the usual machine's each is compared with.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::aspect::{Aspect, Source};
use super::codes::{Code, Codes};
use crate::model::{Facts, Inventory, Level};

/// Pairing takes the square of the models. Past this many, they differ in their names alone.
const MOST_PAIRED: usize = 16;

/// The names of an owner and of a platform or device, each as a number. 0 is no name.
pub(super) type Model = (u32, u32);

#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct Roster {
    pub lists_every_platform: bool,
    platforms: Box<[u32]>,
    devices: Box<[Model]>,
}

impl Roster {
    /// That of each sample of `aspect`. It is empty where all samples are compared together.
    pub fn models(&self, aspect: &Aspect) -> Vec<Model> {
        let Source::Fact(named) = aspect.source else { return Vec::new() };
        // Models are told by their names, so names are compared among all that share an owner.
        let own = |name: u32| if named.fact.key == "name" { 0 } else { name };
        match named.table.level {
            Level::Device => self.devices.iter().map(|(owner, name)| (*owner, own(*name))).collect(),
            Level::Platform => self.platforms.iter().map(|name| (0, own(*name))).collect(),
            Level::Host => Vec::new(),
        }
    }
}

/// Those of one backend.
pub(super) struct Rosters {
    names: IndexSet<Box<str>, RandomState>,
    distinct: IndexSet<Roster, RandomState>,
    codes: Codes,
}

impl Rosters {
    pub fn new() -> Self {
        Self { names: IndexSet::default(), distinct: IndexSet::default(), codes: Codes::new() }
    }

    /// Records the next machine.
    pub fn add(&mut self, inventory: Option<&Inventory>) {
        let mut number = |facts: &Facts| {
            let Some(name) = facts.text("name") else { return 0 };
            1 + self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0) as u32
        };
        let roster = inventory.map(|own| {
            let platforms = Box::from_iter(own.platforms.iter().map(|platform| number(&platform.facts)));
            let owned = own.platforms.iter().zip(&platforms);
            let devices =
                owned.flat_map(|(own, owner)| own.devices.iter().map(move |device| (*owner, device)));
            let devices = devices.map(|(owner, device)| (owner, number(&device.facts))).collect();
            Roster { lists_every_platform: own.complete, platforms, devices }
        });
        self.codes.push(self.distinct.insert_full(roster.unwrap_or_default()).0 as Code);
    }

    pub fn code_of(&self, machine: u32) -> Code {
        self.codes.of(machine)
    }

    pub fn roster(&self, code: Code) -> &Roster {
        &self.distinct[code as usize]
    }
}

/// How many there are of each model.
pub(super) type Census = BTreeMap<Model, usize>;

pub(super) fn census(models: &[Model]) -> Census {
    let mut census = Census::new();
    models.iter().for_each(|model| *census.entry(*model).or_default() += 1);
    census
}

/// `models`, with the usual machine's in place of those that have replaced them. One that was only added,
/// such as a display card, stays what it is, and so does one that might have replaced either of two.
pub(super) fn paired(mut models: Vec<Model>, usual: &Census) -> Vec<Model> {
    let own = census(&models);
    let short = usual.iter().filter(|(model, count)| own.get(model).is_none_or(|own| own < count));
    let replaced = Vec::from_iter(short.take(MOST_PAIRED + 1));
    if replaced.len() > MOST_PAIRED {
        return models;
    }
    let is_gone = |owner: u32| own.range((owner, 0)..=(owner, u32::MAX)).next().is_none();
    let shortfall = |model: &Model, count: usize| count - own.get(model).unwrap_or(&0);
    for model in models.iter_mut().filter(|model| !usual.contains_key(model)) {
        let possible = replaced.iter().filter(|((owner, _), _)| *owner == model.0 || is_gone(*owner));
        let mut ranked = Vec::from_iter(possible.map(|&(usual @ (owner, name), count)| {
            let misfit = shortfall(usual, *count).abs_diff(own[&*model]);
            ((*owner != model.0, *name != model.1, misfit), *usual)
        }));
        ranked.sort_unstable();
        *model = match ranked[..] {
            [(_, only)] => only,
            // Devices without a name may be of several models.
            [(best, likeliest), (next, _), ..] if best < next && model.1 != 0 => likeliest,
            _ => *model,
        };
    }
    models
}
