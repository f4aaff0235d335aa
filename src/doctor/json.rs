//! Checkups as one JSON document, with a line for each machine.

use serde_json::json;

use super::checkup::Checkup;
use crate::eval::Outcome;

pub(crate) fn json_result(checkup: &Checkup) -> String {
    let problems = &checkup.problems;
    let drivers = checkup.drivers.iter().map(|(api, state)| json!({ "api": api, "state": state }));
    let runnable =
        checkup.runnable.iter().map(|(name, versions)| json!({ "name": name, "versions": versions }));
    let result = json!({
        "machine": checkup.machine,
        "verdict": checkup.outcome(),
        "summary": checkup.summary(),
        "causes": Vec::from_iter(problems.certain.iter().chain(&problems.faults)),
        "gpus": checkup.gpus,
        "drivers": Vec::from_iter(drivers),
        "packages": checkup.packages,
        "can_run": Vec::from_iter(runnable),
        "undecided": problems.doubts,
        "notes": problems.notes,
    });
    result.to_string()
}

pub(crate) const JSON_OPENING: &str = "{\"schema\":1,\"results\":[\n";

/// The verdict comes last because the results are written as they come.
pub(crate) fn json_closing(outcome: Outcome) -> String {
    format!("\n],\"verdict\":\"{}\"}}\n", outcome.word())
}
