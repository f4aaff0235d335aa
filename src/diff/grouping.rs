//! Sorts machines into groups by one fact, for `--by`, so that each is compared only with its own kind.
//!
//! A broken machine must stay with the healthy ones that it should be like: alone, it would differ from nothing.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};

use super::aspect::Aspect;
use super::column::{Code, Column, Entry, UNKNOWN};
use super::differences::Group;
use crate::model::Snapshot;

/// The value that decides a machine's group. It is `None` if the machine has lost the GPUs that would tell.
type GroupKey = Option<Code>;

/// Every machine's value of the fact that groups them.
pub(super) struct Grouping {
    pub column: Column,
    /// The key of each machine.
    keys: Vec<GroupKey>,
}

impl Grouping {
    pub fn new(aspect: Aspect) -> Self {
        Self { column: Column::new(aspect), keys: Vec::new() }
    }

    /// Records the next machine. Its key is the value that most of its devices have, so that one odd GPU does not
    /// move it to another group.
    pub fn add(&mut self, machine: u32, snapshot: &Snapshot) {
        self.column.add(snapshot);
        let code = self.column.code_of(machine);
        let has_lost_its_gpus =
            || self.column.aspect.backend.is_some_and(|backend| backend.has_lost_its_gpus(snapshot));
        let key = match self.column.entry(code) {
            Entry::NotApplicable if has_lost_its_gpus() => None,
            Entry::Mixed(codes) => Some(commonest_known(codes).unwrap_or(code)),
            _ => Some(code),
        };
        self.keys.push(key);
    }

    /// Makes the groups, the largest first. The machines that have lost their GPUs join that largest group.
    pub fn make_groups(&mut self) -> Vec<Group> {
        self.column.merge_sizes();
        let mut groups: IndexMap<GroupKey, Vec<u32>> = IndexMap::new();
        for (key, machine) in self.keys.iter().zip(0..) {
            groups.entry(key.map(|code| self.column.merged(code))).or_default().push(machine);
        }
        groups.sort_by_cached_key(|key, machines| (key.is_none(), Reverse(machines.len())));
        self.merge_groups_of_side_devices(&mut groups);
        if groups.len() > 1
            && let Some(without_gpus) = groups.shift_remove(&None)
        {
            groups[0].extend(without_gpus);
        }
        let make_group = |(key, mut machines): (GroupKey, Vec<u32>)| {
            machines.sort_unstable();
            Group { value: Some(self.column.show(key.unwrap_or(UNKNOWN))), machines }
        };
        groups.into_iter().map(make_group).collect()
    }

    /// Moves the machines that are left with only their display card, or the like, to the group whose machines
    /// have that card beside their GPUs, if that group is no smaller.
    fn merge_groups_of_side_devices(&self, groups: &mut IndexMap<GroupKey, Vec<u32>>) {
        let mut moves = Vec::new();
        for (key, machines) in groups.iter() {
            for value in self.values_of_mixed_devices(machines) {
                let (source, target) = (Some(value), *key);
                moves.push((source, target, machines.len()));
            }
        }
        for (source, target, target_size) in moves {
            if source != target && groups.get(&source).is_some_and(|machines| machines.len() <= target_size) {
                let moved = std::mem::take(&mut groups[&source]);
                groups[&target].extend(moved);
            }
        }
        groups.retain(|_, machines| !machines.is_empty());
    }

    /// The values that most of `machines` have on some of their devices, and not on all.
    fn values_of_mixed_devices(&self, machines: &[u32]) -> impl Iterator<Item = Code> + use<> {
        let mut machine_counts: IndexMap<Code, usize> = IndexMap::new();
        for machine in machines {
            if let Entry::Mixed(codes) = self.column.entry(self.column.code_of(*machine)) {
                let values: IndexSet<Code> = codes.iter().map(|code| self.column.merged(*code)).collect();
                for value in values {
                    *machine_counts.entry(value).or_default() += 1;
                }
            }
        }
        // It takes at least two machines, since one with an odd card shows nothing about its group.
        let majority = (machines.len() / 2 + 1).max(2);
        machine_counts
            .into_iter()
            .filter(move |(value, count)| *count >= majority && *value != UNKNOWN)
            .map(|(value, _)| value)
    }
}

/// The known value that occurs most often. In a tie it is the one that the fleet showed first.
fn commonest_known(codes: &[Code]) -> Option<Code> {
    let mut counts: IndexMap<Code, usize> = IndexMap::new();
    for code in codes.iter().filter(|code| **code != UNKNOWN) {
        *counts.entry(*code).or_default() += 1;
    }
    counts.into_iter().min_by_key(|(code, count)| (Reverse(*count), *code)).map(|(code, _)| code)
}
