//! A fleet on one screen: a line for each verdict and reason, with the machines that share it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::sync::Arc;

use owo_colors::OwoColorize;

use super::reasons::{first_hint, in_a_line};
use super::renderer::{Renderer, Setting, Tally, verdict_word, word_style};
use crate::eval::{JudgedMachine, Outcome};
use crate::text::{counted, hostlist, printable};

/// The memory for groups. Once it is spent, machines with a new reason share one.
const GROUP_BUDGET: usize = 48 << 20;
/// About what a group costs besides its text, in the table and the allocator.
const GROUP_OVERHEAD: usize = 200;
const OTHER_REASONS: &str = "too many different reasons to list here; --format csv has each";

pub(super) struct Summary<'a> {
    setting: Setting<'a>,
    names: Vec<Box<str>>,
    /// For each profile.
    groups: Vec<HashMap<(Outcome, Box<str>), Group>>,
    /// Reasons differ by their figures far more often than hints do.
    hints: HashSet<Arc<str>>,
    spent: usize,
}

struct Group {
    /// Positions in `names`, ascending.
    machines: Vec<usize>,
    hint: Option<Arc<str>>,
}

impl<'a> Summary<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        let groups = setting.profiles.iter().map(|_| HashMap::new()).collect();
        Self { setting, names: Vec::new(), groups, hints: HashSet::new(), spent: 0 }
    }

    fn shared(&mut self, hint: &str) -> Arc<str> {
        self.hints.get(hint).cloned().unwrap_or_else(|| {
            let hint: Arc<str> = hint.into();
            self.spent += hint.len() + GROUP_OVERHEAD;
            self.hints.insert(Arc::clone(&hint));
            hint
        })
    }
}

impl Renderer for Summary<'_> {
    fn machine(&mut self, _: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        let position = self.names.len();
        self.names.push(machine.name.as_str().into());
        for (profile, verdict) in machine.verdicts.iter().enumerate() {
            let key = (verdict.outcome, Box::from(in_a_line(verdict).as_str()));
            if let Some(group) = self.groups[profile].get_mut(&key) {
                group.machines.push(position);
            } else if self.spent < GROUP_BUDGET {
                self.spent += key.1.len() + GROUP_OVERHEAD;
                let hint = first_hint(verdict).map(|hint| self.shared(hint));
                self.groups[profile].insert(key, Group { machines: vec![position], hint });
            } else {
                let others = self.groups[profile].entry((verdict.outcome, OTHER_REASONS.into()));
                others.or_insert(Group { machines: Vec::new(), hint: None }).machines.push(position);
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        for (profile, groups) in self.setting.profiles.iter().zip(&self.groups) {
            if self.groups.len() > 1 {
                writeln!(out, "Profile: {}", printable(&profile.name))?;
            }
            let mut groups = Vec::from_iter(groups);
            groups.sort_unstable_by_key(|((outcome, _), Group { machines, .. })| {
                (*outcome == Outcome::Pass, *outcome != Outcome::Fail, Reverse(machines.len()), machines[0])
            });
            for ((outcome, reason), Group { machines, hint }) in groups {
                let word = verdict_word(*outcome);
                let names = hostlist::fold(machines.iter().map(|position| &*self.names[*position]));
                let line = format!("{}, {names}: {reason}", counted(machines.len(), "machine"));
                writeln!(out, "{}: {}", word.style(word_style(word, self.setting.colour)), printable(&line))?;
                if let Some(hint) = hint {
                    writeln!(out, "  hint: {}", printable(hint))?;
                }
            }
        }
        writeln!(out, "{}", tally.sentence())
    }
}
