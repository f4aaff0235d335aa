//! Takes machines one at a time, and then compares each with the others of its group.

use std::collections::HashMap;

use fixedbitset::FixedBitSet;
use indexmap::{IndexMap, IndexSet};

use super::aspect::Aspect;
use super::column::{Column, Entry};
use super::comparison::{Comparison, Minority};
use super::differences::{ComparedMachine, DeviceRef, Difference, Differences, Group, Other, UnknownFacts};
use super::grouping::Grouping;
use super::models::ModelLists;
use crate::backend::{BACKENDS, Backend};
use crate::model::{DeviceLabel, Inventory, Snapshot};

/// The most device labels that are stored. Further devices go by their index alone. Machines of one kind have the same
/// addresses and share their labels, so few fleets reach this.
const MOST_LABELS: usize = 100_000;

/// The machines to be compared. It keeps their values, and not their snapshots.
pub(crate) struct Fleet {
    columns: Vec<Column>,
    model_lists: Vec<(&'static Backend, ModelLists)>,
    /// What sorts the machines into groups for `--by`, or `None` if all are compared together.
    grouping: Option<Grouping>,
    machines: Vec<ComparedMachine>,
    /// The name of each machine that could not be read, and the reason.
    unreadable: Vec<(String, String)>,
    labels: DeviceLabels,
}

/// The default fleet compares all machines together, in every steady aspect.
impl Default for Fleet {
    fn default() -> Self {
        Self::with_aspects(Aspect::all().into_iter().filter(Aspect::is_steady).collect(), None)
    }
}

impl Fleet {
    /// Starts a fleet that is grouped by the fact `by`, and leaves out the facts that match an `ignored` pattern.
    /// The error says which of these names no fact.
    pub fn new(by: Option<&str>, ignored: &[String]) -> Result<Self, String> {
        Ok(Self::with_aspects(Aspect::steady_except(ignored)?, by.map(Aspect::named).transpose()?))
    }

    fn with_aspects(aspects: Vec<Aspect>, by: Option<Aspect>) -> Self {
        Self {
            columns: aspects.into_iter().map(Column::new).collect(),
            model_lists: BACKENDS.iter().map(|backend| (*backend, ModelLists::new())).collect(),
            grouping: by.map(Grouping::new),
            machines: Vec::new(),
            unreadable: Vec::new(),
            labels: DeviceLabels::default(),
        }
    }

    pub fn add_unreadable(&mut self, name: String, reason: String) {
        self.unreadable.push((name, reason));
    }

    pub fn add(&mut self, name: &str, snapshot: &Snapshot) {
        let machine = self.machines.len() as u32;
        self.machines.push(ComparedMachine { name: name.into(), taken_at: snapshot.taken_at });
        for (backend, lists) in &mut self.model_lists {
            lists.add(snapshot.inventory(backend.key));
        }
        // The report names single devices only where those of a machine disagree.
        let mut mixed_backends = Vec::new();
        for column in &mut self.columns {
            if matches!(column.add(snapshot), Entry::Mixed(_)) && column.aspect.is_of_devices() {
                mixed_backends.extend(column.aspect.backend.map(|backend| backend.key));
            }
        }
        for inventory in
            snapshot.backends.iter().filter(|inventory| mixed_backends.contains(&inventory.backend))
        {
            self.labels.add(machine, inventory);
        }
        if let Some(grouping) = &mut self.grouping {
            grouping.add(machine, snapshot);
        }
    }

    /// Compares each machine with the others of its group, in every aspect.
    pub fn compare(mut self) -> Differences {
        let groups = match &mut self.grouping {
            Some(grouping) => grouping.make_groups(),
            None => vec![Group { value: None, machines: (0..self.machines.len() as u32).collect() }],
        };
        let mut findings = Findings::default();
        for mut column in varying_columns(std::mem::take(&mut self.columns)) {
            column.merge_sizes();
            self.compare_column(column, &groups, &mut findings);
        }
        let Findings { mut differences, unknown, .. } = findings;
        differences.sort_by_cached_key(|difference| {
            difference.others.iter().map(|other| other.machines.len()).sum::<usize>()
        });
        let unknown =
            unknown.into_iter().map(|((group, machines), facts)| UnknownFacts { facts, group, machines });
        Differences {
            grouped_by: self.grouping.map(|grouping| grouping.column.aspect.name),
            groups,
            differences,
            unknown: unknown.collect(),
            unreadable: self.unreadable,
            machines: self.machines,
            label_lists: self.labels.lists.into_iter().collect(),
        }
    }

    /// Compares one aspect within each group, and adds the result to `findings`.
    fn compare_column(&self, column: Column, groups: &[Group], findings: &mut Findings) {
        let aspect = &column.aspect;
        let mut explained = FixedBitSet::with_capacity(self.machines.len());
        for (_, machines) in
            findings.differing_machines.iter().filter(|(cause, _)| aspect.follows_from(cause))
        {
            explained.union_with(machines);
        }
        let is_explained = |machine: u32| explained[machine as usize];
        let model_lists = self.model_lists.iter().find(|(backend, _)| Some(*backend) == aspect.backend);
        let model_lists = model_lists.map(|(_, lists)| lists);

        let mut differing = FixedBitSet::with_capacity(self.machines.len());
        for (group, Group { machines, .. }) in
            groups.iter().enumerate().filter(|(_, group)| group.machines.len() > 1)
        {
            let Some(comparison) = Comparison::of(&column, model_lists, machines, is_explained) else {
                continue;
            };
            let Comparison { usual, only_on, others, unknown } = comparison;
            if !unknown.is_empty() {
                findings.unknown.entry((group, unknown)).or_default().push(aspect.name.clone());
            }
            let mut others: Vec<Other> = others
                .into_iter()
                .map(|(value, minority)| self.other_value(aspect, value, minority))
                .collect();
            others.sort_by_key(|other| other.machines.len());
            differing
                .extend(others.iter().flat_map(|other| &other.machines).map(|machine| *machine as usize));
            if !others.is_empty() {
                findings.differences.push(Difference {
                    fact: aspect.name.clone(),
                    group,
                    usual,
                    only_on,
                    others,
                });
            }
        }
        findings.differing_machines.push((column.aspect, differing));
    }

    /// Makes the report's entry for a `minority`, whose devices it ties to their labels.
    fn other_value(&self, aspect: &Aspect, value: String, minority: Minority) -> Other {
        let locate = |(machine, position): (u32, u32)| {
            let label_list = *self.labels.list_positions.get(&(machine, aspect.backend?.key))? as u32;
            Some(DeviceRef { machine, label_list, position })
        };
        let devices = minority.devices.into_iter().filter_map(locate).collect();
        Other { value, change: minority.change, machines: minority.machines, devices }
    }
}

/// What the columns that have been compared so far have shown.
#[derive(Default)]
struct Findings {
    differences: Vec<Difference>,
    /// For a group's position and some of its machines, the facts that just those machines leave unknown.
    unknown: IndexMap<(usize, Vec<u32>), Vec<String>>,
    /// Each aspect with the machines that differ in it, which explains their differences in what follows from it.
    differing_machines: Vec<(Aspect, FixedBitSet)>,
}

/// Drops the columns in which all agree. Those that may follow from another come last, after what explains them.
fn varying_columns(mut columns: Vec<Column>) -> impl Iterator<Item = Column> {
    columns.retain(|column| !column.is_constant());
    let has_cause = |column: &Column| columns.iter().any(|cause| column.aspect.follows_from(&cause.aspect));
    let have_causes: Vec<bool> = columns.iter().map(has_cause).collect();
    let (mut independent, mut dependent) = (Vec::new(), Vec::new());
    for (column, has_cause) in columns.into_iter().zip(have_causes) {
        if has_cause { dependent.push(column) } else { independent.push(column) }
    }
    independent.into_iter().chain(dependent)
}

/// The labels of the devices that the report may have to name.
#[derive(Default)]
struct DeviceLabels {
    /// The distinct lists of the labels of one backend's devices in one machine.
    lists: IndexSet<Vec<DeviceLabel>>,
    /// For a machine and a backend's key, a position in `lists`.
    list_positions: HashMap<(u32, &'static str), usize>,
    /// How many labels count towards [`MOST_LABELS`].
    count: usize,
}

impl DeviceLabels {
    fn add(&mut self, machine: u32, inventory: &Inventory) {
        let devices = inventory.platforms.iter().flat_map(|platform| platform.devices.iter().enumerate());
        let mut list: Vec<_> =
            devices.map(|(index, device)| DeviceLabel::new(index, &device.facts).short()).collect();
        if !self.lists.contains(&list) {
            self.count += list.len();
            if self.count > MOST_LABELS {
                list = list.iter().map(|label| DeviceLabel::of_index(label.index)).collect();
            }
        }
        let (position, _) = self.lists.insert_full(list);
        self.list_positions.insert((machine, inventory.backend), position);
    }
}
