//! This machine, as the command line's options ask for it.

use super::args::{Global, LiveArgs};
use super::output;
use crate::eval::JudgedMachine;
use crate::session::{Prober, Session};
use crate::worker::own_program;

fn announcer(global: &Global) -> fn(&str) {
    if global.quiet { |_| {} } else { output::tell }
}

pub(super) fn prober(global: &Global) -> Prober {
    Prober::new(own_program(), global.timeout, announcer(global))
}

pub(super) fn judge(session: &mut Session<'_>, args: &LiveArgs, global: &Global) -> JudgedMachine {
    session.judge_within(args.wait.unwrap_or_default(), announcer(global))
}
