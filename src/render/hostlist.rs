//! The machines that did not pass, as one list for `scontrol` or `srun --exclude`.

use std::collections::HashSet;
use std::io::{self, Write};

use super::renderer::{Renderer, Tally};
use crate::eval::{JudgedMachine, Outcome};
use crate::text::hostlist;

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
        match hostlist::fold_for_slurm(self.0.iter().map(String::as_str)) {
            list if list.is_empty() => Ok(()),
            list => writeln!(out, "{list}"),
        }
    }
}

/// A name such as `n[1-9]` or `ALL` must not stand for other machines, nor `-a` for an option.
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
