//! Takes machines one at a time, and then compares each with the others of its group.

use std::cmp::Reverse;
use std::collections::HashMap;

use fixedbitset::FixedBitSet;
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;

use super::aspect::Aspect;
use super::codes::Code;
use super::column::{Column, Entry, UNKNOWN};
use super::differences::{Difference, Differences, Group, Other, Unknown};
use super::odd::{Odd, Survey};
use super::roster::Rosters;
use crate::backend::{BACKENDS, Backend};
use crate::model::{DeviceLabel, Inventory, Snapshot};

/// Like nodes have the same addresses, so few lists of labels differ. Past this many labels, devices go by index.
const MOST_LABELS: usize = 100_000;

pub(crate) struct Fleet {
    columns: Vec<Column>,
    rosters: Vec<(&'static Backend, Rosters)>,
    by: Option<Column>,
    /// With `by`, each machine's group; `None` if it has lost the GPUs that would tell.
    kinds: Vec<Option<Code>>,
    machines: Vec<(Box<str>, Option<Timestamp>)>,
    unreadable: Vec<(String, String)>,
    /// For a machine and a backend whose devices disagree, a position in `label_lists`.
    labels: HashMap<(u32, &'static str), usize>,
    label_lists: IndexSet<Vec<DeviceLabel>>,
    label_count: usize,
}

/// All machines together, in every aspect.
impl Default for Fleet {
    fn default() -> Self {
        Self::of(Aspect::all().into_iter().filter(Aspect::is_steady).collect(), None)
    }
}

impl Fleet {
    /// The error is that `by`, or a pattern of `ignored`, names no fact.
    pub fn new(by: Option<&str>, ignored: &[String]) -> Result<Self, String> {
        Ok(Self::of(Aspect::compared(ignored)?, by.map(Aspect::named).transpose()?))
    }

    fn of(aspects: Vec<Aspect>, by: Option<Aspect>) -> Self {
        Self {
            columns: aspects.into_iter().map(Column::new).collect(),
            rosters: BACKENDS.iter().map(|backend| (*backend, Rosters::new())).collect(),
            by: by.map(Column::new),
            kinds: Vec::new(),
            machines: Vec::new(),
            unreadable: Vec::new(),
            labels: HashMap::new(),
            label_lists: IndexSet::new(),
            label_count: 0,
        }
    }

    pub fn add_unreadable(&mut self, name: String, why: String) {
        self.unreadable.push((name, why));
    }

    pub fn add(&mut self, name: &str, snapshot: &Snapshot) {
        let machine = self.machines.len() as u32;
        self.rosters.iter_mut().for_each(|(backend, rosters)| rosters.add(snapshot.inventory(backend.key)));
        self.machines.push((name.into(), snapshot.taken_at));
        let mut mixed = Vec::new();
        for column in &mut self.columns {
            if matches!(column.add(snapshot), Entry::Each(_)) && column.aspect.is_of_devices() {
                mixed.extend(column.aspect.backend.map(|backend| backend.key));
            }
        }
        for inventory in snapshot.backends.iter().filter(|own| mixed.contains(&own.backend)) {
            self.add_labels(machine, inventory);
        }
        if let Some(by) = &mut self.by {
            let entry = by.add(snapshot);
            let is_lost = *entry == Entry::NotApplicable;
            let of_most = if let Entry::Each(each) = entry { commonest(each) } else { None };
            let is_lost = is_lost && by.aspect.backend.is_some_and(|own| own.has_lost_its_gpus(snapshot));
            self.kinds.push((!is_lost).then(|| of_most.unwrap_or(by.code_of(machine))));
        }
    }

    fn add_labels(&mut self, machine: u32, inventory: &Inventory) {
        let devices = inventory.platforms.iter().flat_map(|platform| platform.devices.iter().enumerate());
        let mut list =
            Vec::from_iter(devices.map(|(index, own)| DeviceLabel::new(index, &own.facts).short()));
        if !self.label_lists.contains(&list) {
            self.label_count += list.len();
            if self.label_count > MOST_LABELS {
                list = list.iter().map(|label| DeviceLabel::of_index(label.index)).collect();
            }
        }
        self.labels.insert((machine, inventory.backend), self.label_lists.insert_full(list).0);
    }

    /// The largest first. It takes the machines that have lost their GPUs, which alone would differ from nothing.
    fn groups(&self) -> Vec<Group> {
        let all = 0..self.machines.len() as u32;
        let Some(by) = &self.by else { return vec![Group { value: None, machines: all.collect() }] };
        let mut kinds: IndexMap<Option<Code>, Vec<u32>> = IndexMap::new();
        for (machine, kind) in all.zip(&self.kinds) {
            kinds.entry(kind.map(|code| by.merged(code))).or_default().push(machine);
        }
        kinds.sort_by_cached_key(|kind, machines| (kind.is_none(), Reverse(machines.len())));
        // A machine that is left with its display card still belongs with those that have one.
        let of_group = |(kind, machines): (&Option<Code>, &Vec<u32>)| {
            let (kind, size) = (*kind, machines.len());
            companions(by, machines).map(move |value| (Some(value), kind, size))
        };
        for (value, kind, size) in Vec::from_iter(kinds.iter().flat_map(of_group)) {
            if kinds.get(&value).is_some_and(|own| own.len() <= size) && value != kind {
                let strays = std::mem::take(&mut kinds[&value]);
                kinds[&kind].extend(strays);
            }
        }
        kinds.retain(|_, machines| !machines.is_empty());
        kinds.values_mut().for_each(|machines| machines.sort_unstable());
        if kinds.len() > 1
            && let Some(lost) = kinds.shift_remove(&None)
        {
            kinds[0].extend(lost);
            kinds[0].sort_unstable();
        }
        let group = |(kind, machines): (Option<Code>, _)| Group {
            value: Some(by.show(kind.unwrap_or(UNKNOWN))),
            machines,
        };
        kinds.into_iter().map(group).collect()
    }

    pub fn compare(mut self) -> Differences {
        self.columns.iter_mut().chain(&mut self.by).for_each(Column::merge_sizes);
        let groups = self.groups();
        let mut columns = std::mem::take(&mut self.columns);
        columns.retain(|column| !column.is_constant());
        let follows = |own: &Column| columns.iter().any(|cause| own.aspect.follows_from(&cause.aspect));
        let following = Vec::from_iter(columns.iter().map(follows));
        let mut columns = Vec::from_iter(following.into_iter().zip(columns));
        columns.sort_by_key(|(follows, _)| *follows);

        let (mut differences, mut causes) = (Vec::new(), Vec::<(Aspect, FixedBitSet)>::new());
        let mut unknown: IndexMap<(usize, Vec<u32>), Vec<String>> = IndexMap::new();
        for (_, column) in columns {
            let [mut explained, mut differing] =
                [(); 2].map(|()| FixedBitSet::with_capacity(self.machines.len()));
            let own_causes = causes.iter().filter(|(cause, _)| column.aspect.follows_from(cause));
            own_causes.for_each(|(_, machines)| explained.union_with(machines));
            let rosters = self.rosters.iter().find(|(own, _)| Some(*own) == column.aspect.backend);
            let rosters = rosters.map(|(_, rosters)| rosters);
            for (group, Group { machines, .. }) in
                groups.iter().enumerate().filter(|(_, own)| own.machines.len() > 1)
            {
                let Some(survey) = Survey::of(&column, rosters, machines, |own| explained[own as usize])
                else {
                    continue;
                };
                let fact = column.aspect.name.clone();
                if !survey.unknown.is_empty() {
                    unknown.entry((group, survey.unknown)).or_default().push(fact.clone());
                }
                let other = |(value, odd)| self.other(&column.aspect, value, odd);
                let mut others = Vec::from_iter(survey.others.into_iter().map(other));
                others.sort_by_key(|other| other.machines.len());
                differing.extend(others.iter().flat_map(|other| &other.machines).map(|own| *own as usize));
                differences.extend((!others.is_empty()).then_some(Difference {
                    fact,
                    group,
                    usual: survey.usual,
                    only_on: survey.only_on,
                    others,
                }));
            }
            causes.push((column.aspect, differing));
        }
        differences
            .sort_by_cached_key(|own| own.others.iter().map(|other| other.machines.len()).sum::<usize>());
        let unknown =
            unknown.into_iter().map(|((group, machines), facts)| Unknown { facts, group, machines });
        Differences {
            by: self.by.map(|by| by.aspect.name),
            groups,
            differences,
            unknown: unknown.collect(),
            unreadable: self.unreadable,
            machines: self.machines,
            label_lists: self.label_lists.into_iter().collect(),
        }
    }

    fn other(&self, aspect: &Aspect, value: String, odd: Odd) -> Other {
        let placed = |(machine, position): (u32, u32)| {
            Some((machine, *self.labels.get(&(machine, aspect.backend?.key))? as u32, position))
        };
        let devices = odd.devices.into_iter().filter_map(placed).collect();
        Other { value, change: odd.change, machines: odd.machines, devices }
    }
}

/// The values that most of `machines` have on some of their devices, and not on all.
fn companions(by: &Column, machines: &[u32]) -> impl Iterator<Item = Code> + use<> {
    let mut counts: IndexMap<Code, usize> = IndexMap::new();
    for machine in machines {
        if let Entry::Each(each) = by.entry(by.code_of(*machine)) {
            let values: IndexSet<Code> = each.iter().map(|code| by.merged(*code)).collect();
            values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
        }
    }
    // One machine with an odd card shows nothing.
    let least = (machines.len() / 2 + 1).max(2);
    counts
        .into_iter()
        .filter(move |(value, count)| *count >= least && *value != UNKNOWN)
        .map(|(value, _)| value)
}

/// So that one odd GPU does not take its machine out of its group.
fn commonest(each: &[Code]) -> Option<Code> {
    let mut counts: IndexMap<Code, usize> = IndexMap::new();
    each.iter().filter(|code| **code != UNKNOWN).for_each(|code| *counts.entry(*code).or_default() += 1);
    counts.into_iter().min_by_key(|(code, count)| (Reverse(*count), *code)).map(|(code, _)| code)
}
