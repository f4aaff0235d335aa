//! The facts of an abacus, the labels that its tool prints them under, and the causes of its failures.

use crate::model::{CauseKind, Cost, Fact, Kind, Level, ReportFormat, Table, Value};

pub(super) const KEY: &str = "abacus";
pub(super) const INFO: ReportFormat = ReportFormat { name: "info", command: "abacus-info" };

pub(super) static PLATFORM: Table = Table {
    scope: "abacus.platform",
    level: Level::Platform,
    facts: &[Fact::new("name", Kind::Text, "Always `Abacus`.", Cost::Derived)],
    derive: |facts| facts.set("name", Value::text("Abacus")),
};

pub(super) static DEVICE: Table = Table {
    scope: "abacus.device",
    level: Level::Device,
    facts: &[
        Fact::new("name", Kind::Text, "The frame's name.", Cost::Cheap).labels(&[(INFO, "Frame")]),
        Fact::new("rods", Kind::Integer, "Rods of beads.", Cost::Cheap).labels(&[(INFO, "Rods")]),
        Fact::new("memory", Kind::Size, "What the beads hold.", Cost::Cheap).labels(&[(INFO, "Memory")]),
    ],
    derive: |_| {},
};

pub(super) const NO_FRAME: &CauseKind = &CauseKind {
    code: "no-frame",
    meaning: "There is no abacus.",
    plain_need: None,
    needs_newer_driver: false,
    fix: || "Fetch one.".into(),
};

pub(super) const TOO_FEW_RODS: &CauseKind = &CauseKind {
    code: "too-few-rods",
    meaning: "The sum does not fit.",
    plain_need: None,
    needs_newer_driver: false,
    fix: || "Use a wider frame.".into(),
};
