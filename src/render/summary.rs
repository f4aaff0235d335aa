//! The two formats that sum up a fleet: `summary` for people, and `hostlist` for a scheduler.

use std::collections::HashSet;
use std::io::{self, Write};

use owo_colors::OwoColorize;

use super::groups::Groups;
use super::renderer::{Renderer, Setting, Tally, verdict_word, word_style};
use crate::eval::{JudgedMachine, Outcome};
use crate::text::{counted, hostlist, printable};

/// A fleet on one screen: a line for each verdict and reason, with the machines that share it.
pub(super) struct Summary<'a> {
    setting: Setting<'a>,
    groups: Groups,
}

impl<'a> Summary<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, groups: Groups::default() }
    }
}

impl Renderer for Summary<'_> {
    fn machine(&mut self, _: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        self.groups.add(machine);
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        let groups = self.groups.worst_first();
        for (position, question) in self.setting.questions.iter().enumerate() {
            if self.setting.questions.len() > 1 {
                writeln!(out, "Profile: {}", printable(question.name()))?;
            }
            for group in groups.iter().filter(|group| group.question == position) {
                let word = verdict_word(group.outcome);
                let (count, names) =
                    (counted(group.machines.len(), "machine"), self.groups.hostlist(&group.machines));
                let line = format!("{count}, {names}: {}", group.reason.text());
                writeln!(out, "{}: {}", word.style(word_style(word, self.setting.colour)), printable(&line))?;
                for devices in self.groups.devices(group) {
                    writeln!(out, "  on {}", printable(&devices))?;
                }
                if let Some(hint) = &group.hint {
                    writeln!(out, "  hint: {}", printable(hint))?;
                }
            }
        }
        writeln!(out, "{}", tally.sentence())
    }
}

/// The names of the machines that did not pass, as one list for `scontrol` or `srun --exclude`.
#[derive(Default)]
pub(super) struct Hostlist(HashSet<String>);

impl Renderer for Hostlist {
    fn machine(&mut self, _: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        if machine.outcome() != Outcome::Pass {
            self.0.insert(inert(&machine.name));
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, _: Tally) -> io::Result<()> {
        let list = hostlist::fold_for_slurm(self.0.iter().map(String::as_str));
        if list.is_empty() { Ok(()) } else { writeln!(out, "{list}") }
    }
}

/// Percent-escapes a name for the list, so that a name such as `n[1-9]` or `ALL` cannot stand for other machines, and
/// `-a` is not taken for an option.
fn inert(name: &str) -> String {
    let is_keyword = name.eq_ignore_ascii_case("all") || name.starts_with('-');
    let spelt = |(position, byte): (usize, u8)| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'_' | b'.' if position > 0 || !is_keyword => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    name.bytes().enumerate().map(spelt).collect()
}
