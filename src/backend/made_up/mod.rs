//! A backend that exists only in the unit tests, to show that one folder and one line of the list are enough.
//! Its tests take it through every stage.
//!
//! Its tool prints `abacus-info`, then a line `Frame: NAME, Rods: N, Memory: N MiB` for each device.
//! Besides facts it has three optional parts: a reader for that report, a diagnosis, and compiled code.

mod code;
mod facts;
mod reports;
mod tests;

use self::facts::{DEVICE, KEY, NO_FRAME, PLATFORM, TOO_FEW_RODS};
use super::interface::{Backend, InitRules, Outline};
#[cfg(feature = "probe")]
use super::probe::{Probe, Request, SoFar};
#[cfg(feature = "probe")]
use crate::model::{Inventory, Status};
use crate::model::{Problem, Symptoms};

pub(super) static BACKEND: Backend = Backend {
    only_platform: Some("Abacus"),
    listed_by: "abacus-info",
    reports: reports::REPORTS,
    causes: &[NO_FRAME, TOO_FEW_RODS],
    diagnose,
    code: Some(&code::Rods(None)),
    init: InitRules { usable: r#"rods = ">= 1""#, device: &["memory"], ..InitRules::DEFAULT },
    outline: Outline { gpu: &[("rods", "{} rods")], ..Outline::DEFAULT },
    ..Backend::new(
        KEY,
        "Abacus",
        &PLATFORM,
        &DEVICE,
        #[cfg(feature = "probe")]
        &NoDriver,
    )
};

fn diagnose(machine: &Symptoms<'_>) -> Vec<Problem> {
    if machine.has_devices() { Vec::new() } else { vec![Problem::failure(NO_FRAME, "The desk is empty.")] }
}

/// The probe, which finds no abacus on any machine.
#[cfg(feature = "probe")]
struct NoDriver;

#[cfg(feature = "probe")]
impl Probe for NoDriver {
    fn inventory(&self, _: &Request, _: SoFar<'_, Inventory>) -> Inventory {
        Inventory::new(KEY, Status::Absent)
    }
}
