//! The machines of a fleet, grouped by profile, verdict and reason.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::phrase::Phrase;
use super::reasons::{blamed_devices, first_hint, has_warnings, line_of};
use super::which::Culprits;
use crate::eval::{JudgedMachine, Outcome};
use crate::text::hostlist;

/// The memory for groups, in bytes. Once it is spent, machines with a new reason share one.
const BUDGET: usize = 48 << 20;
/// About what a group or a hint costs besides its text, in the table and the allocator.
const OVERHEAD: usize = 200 + 2 * size_of::<Group>();
/// The reason of the group that takes the machines for which there is no memory left.
const OTHER_REASONS: &str = "too many different reasons to list here; --format csv has each";

/// The groups of a fleet, built up machine by machine.
#[derive(Default)]
pub(super) struct Groups {
    /// The machines' names, in the order of the input.
    names: Vec<Box<str>>,
    groups: Vec<Group>,
    /// Each group's position in `groups`, by its question, its outcome and its reason's pattern.
    positions: HashMap<(usize, Outcome, Box<str>), usize>,
    /// The hints, which groups share: reasons differ far more often than hints do.
    hints: HashSet<Arc<str>>,
    /// How much of the budget has been used.
    spent: usize,
}

/// The machines that have the same outcome with one question, for the same reason.
pub(super) struct Group {
    /// The position of the question.
    pub question: usize,
    pub outcome: Outcome,
    /// Whether they pass without a warning.
    pub is_clean: bool,
    pub reason: Phrase,
    pub hint: Option<Arc<str>>,
    /// The machines' positions in the input, ascending.
    pub machines: Vec<usize>,
    culprits: Culprits,
}

impl Groups {
    pub fn add(&mut self, machine: &JudgedMachine) {
        let position = self.names.len();
        self.names.push(machine.name.as_str().into());
        for (question, verdict) in machine.verdicts.iter().enumerate() {
            let (outcome, mut reason) = (verdict.outcome, line_of(verdict));
            let is_clean = verdict.passed() && !has_warnings(verdict);
            let mut key = (question, outcome, Box::from(reason.pattern()));
            let is_spent = self.spent >= BUDGET;
            if is_spent && !self.positions.contains_key(&key) {
                reason = Phrase::plain(OTHER_REASONS);
                key = (question, outcome, OTHER_REASONS.into());
            }
            let next = self.groups.len();
            let index = *self.positions.entry(key).or_insert(next);
            let is_new = index == next;
            if is_new {
                // The reason's pattern is stored twice: in the group, and in its key.
                self.spent += 2 * reason.size() + OVERHEAD;
                let hint = first_hint(verdict).filter(|_| !is_spent).map(|hint| self.shared(hint));
                self.groups.push(Group {
                    question,
                    outcome,
                    is_clean: is_clean && !is_spent,
                    reason,
                    hint,
                    machines: Vec::new(),
                    culprits: Culprits::default(),
                });
            } else {
                self.groups[index].reason.merge(reason);
            }
            let group = &mut self.groups[index];
            group.machines.push(position);
            let blamed = if is_clean || is_spent { Vec::new() } else { blamed_devices(verdict) };
            self.spent += group.culprits.add(position, &machine.snapshot, &blamed);
        }
    }

    /// Returns the one stored copy of `hint`.
    fn shared(&mut self, hint: &str) -> Arc<str> {
        self.hints.get(hint).cloned().unwrap_or_else(|| {
            let hint: Arc<str> = hint.into();
            self.spent += hint.len() + OVERHEAD;
            self.hints.insert(Arc::clone(&hint));
            hint
        })
    }

    /// The groups that fail, then those that are unknown, then those that pass. Within each, the largest is first.
    pub fn worst_first(&self) -> Vec<&Group> {
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        let rank = |outcome| match outcome {
            Outcome::Fail => 0,
            Outcome::Unknown | Outcome::Skipped => 1,
            Outcome::Pass => 2,
        };
        groups.sort_by_key(|group| (rank(group.outcome), Reverse(group.machines.len())));
        groups
    }

    /// The names of the `machines` at these positions, folded as in `n[1-4]`.
    pub fn hostlist(&self, machines: &[usize]) -> String {
        hostlist::fold(machines.iter().map(|position| &*self.names[*position]))
    }

    /// Which devices are to blame, a line for each machine.
    pub fn devices(&self, group: &Group) -> Vec<String> {
        group.culprits.lines(&self.names)
    }
}
