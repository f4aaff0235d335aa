//! The result of comparing machines. A machine is a `u32` here: its position among those that could be read.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::eval::Outcome;
use crate::model::DeviceLabel;

/// How the machines of a fleet differ.
pub(crate) struct Differences {
    /// The name of the fact that groups the machines, if `--by` gave one.
    pub(super) grouped_by: Option<String>,
    pub(super) groups: Vec<Group>,
    /// The facts in which machines differ, starting with the one in which the fewest do.
    pub differences: Vec<Difference>,
    pub(super) unknown: Vec<UnknownFacts>,
    /// The name of each machine that could not be read, and the reason.
    pub(super) unreadable: Vec<(String, String)>,
    pub(super) machines: Vec<ComparedMachine>,
    /// The distinct lists of a machine's device labels, to which a [`DeviceRef`] points.
    pub(super) label_lists: Vec<Vec<DeviceLabel>>,
}

/// What is kept of a snapshot to name it in the report.
pub(super) struct ComparedMachine {
    pub name: Box<str>,
    pub taken_at: Option<Timestamp>,
}

/// Machines that are compared with each other.
pub(super) struct Group {
    /// Their value of the fact that groups them. It is `None` if all machines are compared together.
    pub value: Option<String>,
    pub machines: Vec<u32>,
}

/// A fact in which the machines of one group do not all agree.
pub(crate) struct Difference {
    pub fact: String,
    /// The group's position in [`Differences::groups`].
    pub(super) group: usize,
    /// The commonest value, as the report shows it.
    pub usual: String,
    /// The machine that has the usual value, if just one does.
    pub(super) only_on: Option<u32>,
    /// The other values, the rarest first.
    pub others: Vec<Other>,
}

/// A value other than the usual one, and the machines that have it.
pub(crate) struct Other {
    pub(super) value: String,
    /// For a value that is a set, the words that it lacks and adds, as in `without avx512f`.
    pub(super) change: Option<String>,
    pub machines: Vec<u32>,
    /// The devices that have the value, in the machines where only some do.
    pub(super) devices: Vec<DeviceRef>,
}

/// One device of one machine.
pub(super) struct DeviceRef {
    pub machine: u32,
    /// The position of the machine's labels in [`Differences::label_lists`].
    pub label_list: u32,
    /// The position of the device's label in that list.
    pub position: u32,
}

/// Facts that these machines do not state, or not for every device, while others of their group do.
pub(super) struct UnknownFacts {
    pub facts: Vec<String>,
    /// The group's position in [`Differences::groups`].
    pub group: usize,
    pub machines: Vec<u32>,
}

impl Other {
    /// The value as people are shown it. For a set that is its change, since nobody can spot one word among scores.
    pub fn shown(&self) -> &str {
        self.change.as_ref().unwrap_or(&self.value)
    }
}

impl Differences {
    /// Gives the outcome: a failure if machines differ, or else unknown if one could not be read.
    pub fn outcome(&self) -> Outcome {
        match (&self.differences[..], &self.unreadable[..]) {
            ([], []) => Outcome::Pass,
            ([], _) => Outcome::Unknown,
            _ => Outcome::Fail,
        }
    }

    pub fn name(&self, machine: u32) -> &str {
        &self.machines[machine as usize].name
    }

    /// Makes a distinct name for each snapshot whose machine has several: `NAME@DATE`, or else `NAME#2`.
    pub(super) fn distinct_names(&self) -> HashMap<u32, String> {
        let mut by_name: Vec<u32> = (0..self.machines.len() as u32).collect();
        by_name.sort_by_key(|machine| self.name(*machine));
        let date = |machine: &u32| self.machines[*machine as usize].taken_at;
        let mut names = HashMap::default();
        let runs = by_name.chunk_by(|first, second| self.name(*first) == self.name(*second));
        for namesakes in runs.filter(|run| run.len() > 1) {
            let dates: HashSet<Timestamp> = namesakes.iter().filter_map(date).collect();
            let are_dates_distinct = dates.len() == namesakes.len();
            for (machine, number) in namesakes.iter().zip(1..) {
                let name = match date(machine) {
                    Some(date) if are_dates_distinct => format!("{}@{date}", self.name(*machine)),
                    _ => format!("{}#{number}", self.name(*machine)),
                };
                names.insert(*machine, name);
            }
        }
        names
    }

    /// The devices that have the value `other`, each with its machine, where only some of a machine's do.
    pub fn devices<'a>(&'a self, other: &'a Other) -> impl Iterator<Item = (u32, &'a DeviceLabel)> + Clone {
        other.devices.iter().map(|device| {
            (device.machine, &self.label_lists[device.label_list as usize][device.position as usize])
        })
    }
}
