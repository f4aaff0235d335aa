//! Sets up the probing of this machine, as `--timeout`, `--quiet` and `--wait` ask.

use std::time::{Duration, Instant};

use super::args::{Global, LiveArgs};
use super::output;
use crate::eval::JudgedMachine;
use crate::session::{Prober, Session};
use crate::worker::running_program;

/// The function that tells the user of waits and warnings, unless `--quiet` is given.
pub(super) fn announcer(global: &Global) -> fn(&str) {
    if global.quiet { |_| {} } else { output::tell }
}

pub(super) fn prober(global: &Global) -> Prober {
    Prober::new(running_program(), global.timeout, announcer(global))
}

/// The time that `--wait` allows. It is shared by the wait for a program's files and the wait for the drivers.
pub(super) struct Patience {
    end: Instant,
    announce: fn(&str),
}

impl Patience {
    pub fn new(args: &LiveArgs, global: &Global) -> Self {
        Self { end: Instant::now() + args.wait.unwrap_or_default(), announce: announcer(global) }
    }

    fn left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }

    /// Waits for as long as `obstacle` returns a reason to wait, or until the time is over. Without `--wait` it is
    /// never called.
    pub fn wait_while(&self, obstacle: impl Fn() -> Option<String>) {
        const PAUSE: Duration = Duration::from_millis(500);
        let mut shown = String::new();
        while !self.left().is_zero()
            && let Some(reason) = obstacle()
        {
            if reason != shown {
                (self.announce)(&format!("waiting ({:.0} s left): {reason}", self.left().as_secs_f64()));
                shown = reason;
            }
            std::thread::sleep(PAUSE.min(self.left()));
        }
    }

    /// Judges this machine again and again, until it passes or the time is over.
    pub fn judge(&self, session: &mut Session<'_>) -> JudgedMachine {
        session.judge_within(self.left(), self.announce)
    }
}
