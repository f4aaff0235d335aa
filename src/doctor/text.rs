//! A checkup for people: as text, and as Markdown for a bug report.
//!
//! `load/reports/own_checkup.rs` knows these lines by their labels.

use owo_colors::OwoColorize;

use super::checkup::Checkup;
use super::gpus::Gpu;
use super::problems::Line;
use crate::backend;
use crate::model::{Cause, ReportedPackage, Snapshot, bytes};
use crate::render::{verdict_word, word_style};
use crate::text::printable;

pub(crate) fn text(checkup: &Checkup, colour: bool) -> String {
    let mut lines: Vec<(&str, String)> = vec![("Machine", checkup.machine.clone())];
    lines.extend(checkup.system.clone().map(|system| ("OS", system)));
    lines.extend(checkup.gpus.iter().map(|gpu| ("GPU", gpu_line(gpu))));
    lines.extend(checkup.drivers.iter().map(|(title, state)| ("API", format!("{title}: {state}"))));
    let package = |own: &ReportedPackage| {
        own.build.as_ref().map_or(own.title(), |build| format!("{} ({build})", own.title()))
    };
    let packages = Vec::from_iter(checkup.packages.iter().map(package));
    lines.extend((!packages.is_empty()).then(|| ("Packages", packages.join(", "))));
    lines.extend(
        checkup.runnable.iter().map(|(title, own)| ("Can run", format!("{title} {}", own.join(", ")))),
    );
    let problems = &checkup.problems;
    add_causes(&mut lines, "PROBLEM", &problems.certain);
    add_causes(&mut lines, "UNDECIDED", &problems.faults);
    for (label, list) in [("UNDECIDED", &problems.doubts), ("note", &problems.notes)] {
        for Line { message, hint } in list {
            lines.push((label, message.clone()));
            lines.extend(hint.clone().map(|hint| ("  fix", hint)));
        }
    }
    lines.push((verdict_word(checkup.outcome()), checkup.summary().to_owned()));
    let line = |(label, value): (&str, String)| {
        let like = match label {
            "PROBLEM" => "FAILURE",
            "UNDECIDED" => "UNKNOWN",
            own => own,
        };
        format!("{}: {}\n", label.style(word_style(like, colour)), printable(&value))
    };
    lines.into_iter().map(line).collect()
}

/// Neighbours with one fix are one problem.
fn add_causes(lines: &mut Vec<(&'static str, String)>, label: &'static str, causes: &[Cause]) {
    for alike in causes.chunk_by(|one, next| one.hint == next.hint) {
        lines.extend(alike.iter().map(|cause| (label, format!("{} [{}]", cause.message, cause.code))));
        lines.push(("  fix", alike[0].hint.clone()));
    }
}

pub(super) fn details(gpu: &Gpu) -> Vec<String> {
    let mut parts = Vec::from_iter(gpu.memory.map(bytes::show));
    parts.extend(gpu.details.iter().cloned());
    parts.extend((gpu.parts > 1).then(|| format!("split into {} devices, as by MIG", gpu.parts)));
    parts.extend(gpu.pci_address.as_ref().map(|address| format!("at {address}")));
    parts.extend(
        gpu.unlisted.as_ref().and_then(|own| Some(format!("kernel driver {}", own.driver.as_ref()?))),
    );
    parts
}

fn gpu_line(gpu: &Gpu) -> String {
    let parts = [vec![gpu.name.clone()], details(gpu)].concat();
    let titles =
        Vec::from_iter(gpu.backends.iter().filter_map(|key| backend::find(key)).map(|own| own.title));
    let reach = if titles.is_empty() { "no API".to_owned() } else { titles.join(", ") };
    format!("{}; reached by {reach}", parts.join(", "))
}

/// Every line in a fence starts with a label or a brace of ours, so no outside text can close one.
pub(crate) fn markdown(checkup: &Checkup, snapshot: &Snapshot) -> String {
    format!(
        "### gpugate doctor\n\n```text\n{}```\n\n<details><summary>Snapshot, for gpugate doctor --from</summary>\n\n\
         ```json\n{}\n```\n\n</details>\n",
        text(checkup, false),
        snapshot.to_json()
    )
}
