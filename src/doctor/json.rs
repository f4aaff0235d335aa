//! Checkups as one JSON document, with a line for each machine.

use serde_json::{Value, json};

use super::checkup::Checkup;
use crate::eval::Outcome;

pub(crate) fn json_result(checkup: &Checkup) -> String {
    result(checkup).to_string()
}

/// With what only the text report shows.
#[cfg(feature = "_web")]
pub(crate) fn for_page(checkup: &Checkup) -> Value {
    let mut result = result(checkup);
    result["system"] = json!(checkup.system);
    result["certain"] = json!(checkup.problems.certain.len());
    for (position, gpu) in checkup.gpus.iter().enumerate() {
        result["gpus"][position]["details"] = json!(super::text::details(gpu));
    }
    result
}

fn result(checkup: &Checkup) -> Value {
    let problems = &checkup.problems;
    let drivers = checkup.drivers.iter().map(|(api, state)| json!({ "api": api, "state": state }));
    let runnable =
        checkup.runnable.iter().map(|(name, versions)| json!({ "name": name, "versions": versions }));
    json!({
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
    })
}

pub(crate) const JSON_OPENING: &str = "{\"schema\":1,\"results\":[\n";

/// The verdict comes last because the results are written as they come.
pub(crate) fn json_closing(outcome: Outcome) -> String {
    format!("\n],\"verdict\":\"{}\"}}\n", outcome.word())
}
