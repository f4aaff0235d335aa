//! The result of comparing machines. A machine goes by its position among those that could be read.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::eval::Outcome;
use crate::model::DeviceLabel;

pub(crate) struct Differences {
    /// The fact that groups the machines.
    pub(super) by: Option<String>,
    pub(super) groups: Vec<Group>,
    /// The rarest first.
    pub differences: Vec<Difference>,
    pub(super) unknown: Vec<Unknown>,
    /// Names, each with the reason.
    pub(super) unreadable: Vec<(String, String)>,
    pub(super) machines: Vec<(Box<str>, Option<Timestamp>)>,
    pub(super) label_lists: Vec<Vec<DeviceLabel>>,
}

pub(super) struct Group {
    /// `None` if all machines are compared together.
    pub value: Option<String>,
    pub machines: Vec<u32>,
}

pub(crate) struct Difference {
    pub fact: String,
    pub(super) group: usize,
    pub usual: String,
    /// The machine, if just one has the usual value.
    pub(super) only_on: Option<u32>,
    /// The rarest first.
    pub others: Vec<Other>,
}

pub(crate) struct Other {
    pub(super) value: String,
    /// Of a set: the words that it lacks and adds.
    pub(super) change: Option<String>,
    pub machines: Vec<u32>,
    /// Where only some of a machine's devices have the value: the machine, a list of labels and a position in it.
    pub(super) devices: Vec<(u32, u32, u32)>,
}

/// Facts that these machines do not state, or not for every device, and others do.
pub(super) struct Unknown {
    pub facts: Vec<String>,
    pub group: usize,
    pub machines: Vec<u32>,
}

impl Other {
    /// The value for people, who cannot spot one word among scores.
    pub fn shown(&self) -> &str {
        self.change.as_ref().unwrap_or(&self.value)
    }
}

impl Differences {
    pub fn outcome(&self) -> Outcome {
        match (&self.differences[..], &self.unreadable[..]) {
            ([], []) => Outcome::Pass,
            ([], _) => Outcome::Unknown,
            _ => Outcome::Fail,
        }
    }

    pub fn name(&self, machine: u32) -> &str {
        &self.machines[machine as usize].0
    }

    /// For snapshots that share a machine's name: that name with a date, or else with a number.
    pub(super) fn renamed(&self) -> HashMap<u32, String> {
        let mut order = Vec::from_iter(0..self.machines.len() as u32);
        order.sort_by_key(|machine| self.name(*machine));
        let mut renamed = HashMap::default();
        for same in order.chunk_by(|a, b| self.name(*a) == self.name(*b)).filter(|same| same.len() > 1) {
            let date = |machine: &u32| self.machines[*machine as usize].1;
            let dates = HashSet::from_iter(same.iter().filter_map(date));
            for (machine, number) in same.iter().zip(1..) {
                let name = match date(machine).filter(|_| dates.len() == same.len()) {
                    Some(date) => format!("{}@{date}", self.name(*machine)),
                    None => format!("{}#{number}", self.name(*machine)),
                };
                renamed.insert(*machine, name);
            }
        }
        renamed
    }

    pub fn devices<'a>(&'a self, other: &'a Other) -> impl Iterator<Item = (u32, &'a DeviceLabel)> + Clone {
        let labels = &self.label_lists;
        other
            .devices
            .iter()
            .map(|(machine, list, position)| (*machine, &labels[*list as usize][*position as usize]))
    }
}
