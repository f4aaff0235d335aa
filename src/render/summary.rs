//! A fleet on one screen: a line for each verdict and reason, with the machines that share it.

use std::io::{self, Write};

use owo_colors::OwoColorize;

use super::groups::Groups;
use super::renderer::{Renderer, Setting, Tally, verdict_word, word_style};
use crate::eval::JudgedMachine;
use crate::text::{counted, printable};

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
        for (position, profile) in self.setting.profiles.iter().enumerate() {
            if self.setting.profiles.len() > 1 {
                writeln!(out, "Profile: {}", printable(profile.name()))?;
            }
            for group in groups.iter().filter(|group| group.profile == position) {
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
