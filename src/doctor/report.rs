//! Writes a checkup as text, as Markdown for a bug report, and as JSON.
//!
//! `load/reports/gpugate_verdicts.rs` reads the text back, and recognises its lines by their labels.

use std::collections::BTreeMap;

use owo_colors::OwoColorize;
use serde_json::json;

use super::checkup::Checkup;
use super::gpus::Gpu;
use crate::backend;
use crate::eval::Outcome;
use crate::model::{Cause, Explanation, Impact, Problem, Reading, ReportedPackage, Snapshot, Value, bytes};
use crate::render::{verdict_word, word_style};
use crate::text::printable;

/// How many characters of a snapshot a bug report has room for. GitHub takes 65,536 in an issue, and the reporter
/// needs some of them.
const ROOM_IN_BUG_REPORT: usize = 48_000;

/// The start of the JSON document, which then has a line for each machine.
pub(crate) const JSON_OPENING: &str = "{\"schema\":1,\"results\":[\n";

/// A line of the text: its label, and what follows the colon.
type Line = (&'static str, String);

/// Writes the report as text for people.
pub(crate) fn text(checkup: &Checkup, colour: bool) -> String {
    opening_text(checkup, colour) + &closing_text(checkup, checkup, colour)
}

/// Writes the text without its verdict. It can be shown while the packages are still being imported.
pub(crate) fn opening_text(checkup: &Checkup, colour: bool) -> String {
    body_lines(checkup).into_iter().map(|line| write_line(line, colour)).collect()
}

/// Writes the rest of a text whose opening was written for the `shown` checkup: the problems that are new in the
/// `complete` one, and the verdict.
pub(crate) fn closing_text(shown: &Checkup, complete: &Checkup, colour: bool) -> String {
    let mut lines = problem_lines(&complete.problems_beyond(shown));
    let settled =
        shown.problems_beyond(complete).into_iter().filter(|problem| problem.impact == Impact::Unknown);
    lines
        .extend(settled.map(|problem| ("note", format!("The import has settled this: {}", problem.message))));
    lines.push((verdict_word(complete.outcome()), complete.summary().to_owned()));
    lines.into_iter().map(|line| write_line(line, colour)).collect()
}

fn body_lines(checkup: &Checkup) -> Vec<Line> {
    let mut lines: Vec<Line> = vec![("Machine", checkup.machine.clone())];
    lines.extend(checkup.system.clone().map(|system| ("OS", system)));
    lines.extend(checkup.gpus.iter().map(|gpu| ("GPU", describe_gpu(gpu))));
    lines.extend(checkup.drivers.iter().map(|(title, state)| ("API", format!("{title}: {state}"))));
    if !checkup.packages.is_empty() {
        lines
            .push(("Packages", checkup.packages.iter().map(describe_package).collect::<Vec<_>>().join(", ")));
    }
    lines.extend(checkup.runnable.iter().map(|(title, versions)| {
        ("Can run", format!("{title} {}", newest_of_each_variant(versions).join(", ")))
    }));
    lines.extend(problem_lines(&checkup.problems));
    lines
}

/// Keeps the newest of the versions that have the same variant, as `2.11-cu126` and `2.14-cu126` do. They are in order.
fn newest_of_each_variant<'a>(versions: &[&'a str]) -> Vec<&'a str> {
    let variant_of = |version: &'a str| version.split_once('-').map(|(_, variant)| variant);
    let is_newest = |(position, version): &(usize, &&'a str)| {
        variant_of(version).is_none()
            || versions[position + 1..].iter().all(|later| variant_of(later) != variant_of(version))
    };
    versions.iter().enumerate().filter(is_newest).map(|(_, version)| *version).collect()
}

/// Words some problems and their fixes, the gravest first.
fn problem_lines(problems: &[Problem]) -> Vec<Line> {
    let mut lines = Vec::new();
    for (label, impact) in
        [("PROBLEM", Impact::Failure), ("UNDECIDED", Impact::Unknown), ("note", Impact::Note)]
    {
        add_causes(&mut lines, label, &causes(problems, impact));
        for Explanation { message, hint, .. } in explanations(problems, impact) {
            lines.push((label, message));
            lines.extend(hint.map(|hint| ("  fix", hint)));
        }
    }
    lines
}

/// The problems of this `impact` that are of a well-known kind.
fn causes(problems: &[Problem], impact: Impact) -> Vec<Cause> {
    problems.iter().filter(|problem| problem.impact == impact).filter_map(Problem::to_cause).collect()
}

/// The problems of this `impact` that are of no well-known kind.
fn explanations(problems: &[Problem], impact: Impact) -> Vec<Explanation> {
    let others = problems.iter().filter(|problem| problem.impact == impact && problem.cause.is_none());
    others.cloned().map(Explanation::of).collect()
}

fn write_line((label, value): Line, colour: bool) -> String {
    let coloured_like = match label {
        "PROBLEM" => "FAILURE",
        "UNDECIDED" => "UNKNOWN",
        other => other,
    };
    format!("{}: {}\n", label.style(word_style(coloured_like, colour)), printable(&value))
}

/// Adds a line for each cause. Neighbouring causes that have the same fix are one problem, so the fix is given once.
fn add_causes(lines: &mut Vec<Line>, label: &'static str, causes: &[Cause]) {
    for alike in causes.chunk_by(|cause, next| cause.hint == next.hint) {
        lines.extend(alike.iter().map(|cause| (label, format!("{} [{}]", cause.message, cause.code))));
        lines.push(("  fix", alike[0].hint.clone()));
    }
}

fn describe_package(package: &ReportedPackage) -> String {
    package.build.as_ref().map_or(package.title(), |build| format!("{} ({build})", package.title()))
}

fn describe_gpu(gpu: &Gpu) -> String {
    let parts = [vec![gpu.name.clone()], details_of(gpu)].concat();
    let titles: Vec<&str> = gpu.backends.iter().filter_map(|key| Some(backend::find(key)?.title)).collect();
    let reached_by = if titles.is_empty() { "no API".to_owned() } else { titles.join(", ") };
    format!("{}; reached by {reached_by}", parts.join(", "))
}

/// What is said of a GPU after its name.
fn details_of(gpu: &Gpu) -> Vec<String> {
    let mut parts: Vec<String> = gpu.memory.map(bytes::show).into_iter().collect();
    parts.extend(gpu.details.iter().cloned());
    parts.extend((gpu.parts > 1).then(|| format!("split into {} devices, as by MIG", gpu.parts)));
    parts.extend(gpu.pci_address.as_ref().map(|address| format!("at {address}")));
    parts.extend(
        gpu.unlisted.as_ref().and_then(|on_bus| Some(format!("kernel driver {}", on_bus.driver.as_ref()?))),
    );
    parts
}

/// Writes the text and the snapshot as Markdown, for a bug report. Every line in a code fence starts with one of our
/// labels or a brace, so text from the machine cannot close the fence.
pub(crate) fn markdown(checkup: &Checkup, snapshot: &Snapshot) -> String {
    format!(
        "### gpugate doctor\n\n```text\n{}```\n\n<details><summary>Snapshot, for gpugate doctor --from</summary>\n\n\
         ```json\n{}\n```\n\n</details>\n",
        text(checkup, false),
        snapshot.to_json()
    )
}

/// Makes a snapshot fit a bug report by leaving out its longest lists, which are then unknown. One that would not fit
/// even so stays whole, to be attached as a file.
pub(crate) fn shorten_for_bug_report(snapshot: &mut Snapshot) {
    let mut lists = lists_by_length(snapshot);
    let (mut length, mut left_out) = (snapshot.to_json().len(), Vec::new());
    while length > ROOM_IN_BUG_REPORT {
        let Some(longest) = lists.pop() else { return };
        length = length.saturating_sub(longest.length);
        left_out.push(longest);
    }
    if left_out.is_empty() {
        return;
    }
    for inventory in &mut snapshot.backends {
        for list in left_out.iter().filter(|list| list.backend == inventory.backend) {
            for device in inventory.platforms.iter_mut().flat_map(|platform| &mut platform.devices) {
                device.facts.remove(list.key);
            }
        }
    }
    let names: Vec<String> =
        left_out.iter().map(|WordList { backend, key, .. }| format!("{backend}.device.{key}")).collect();
    let remark = format!("For its length, this leaves out {}; `gpugate snapshot` has all.", names.join(", "));
    snapshot.remarks.push(remark.into());
}

/// A fact of one backend's devices that is a set of words.
struct WordList {
    backend: &'static str,
    key: &'static str,
    /// Its length in JSON, summed over all the devices.
    length: usize,
}

/// Finds the snapshot's lists of words, with the longest last.
fn lists_by_length(snapshot: &Snapshot) -> Vec<WordList> {
    const QUOTES_AND_COMMA: usize = 3;
    let mut lengths = BTreeMap::new();
    for inventory in &snapshot.backends {
        for (fact, reading) in inventory.devices().flat_map(|device| device.facts.iter()) {
            if let Reading::Known(Value::Set(words)) = reading {
                let length: usize = words.iter().map(|word| word.len() + QUOTES_AND_COMMA).sum();
                *lengths.entry((inventory.backend, fact.key)).or_default() += length;
            }
        }
    }
    let mut lists: Vec<_> =
        lengths.into_iter().map(|((backend, key), length)| WordList { backend, key, length }).collect();
    lists.sort_by_key(|list| list.length);
    lists
}

/// One machine's entry in the JSON document.
pub(crate) fn json_result(checkup: &Checkup) -> serde_json::Value {
    let drivers = checkup.drivers.iter().map(|(api, state)| json!({ "api": api, "state": state }));
    let runnable =
        checkup.runnable.iter().map(|(name, versions)| json!({ "name": name, "versions": versions }));
    let with_cause =
        [causes(&checkup.problems, Impact::Failure), causes(&checkup.problems, Impact::Unknown)].concat();
    json!({
        "machine": checkup.machine,
        "verdict": checkup.outcome(),
        "summary": checkup.summary(),
        "causes": with_cause,
        "gpus": checkup.gpus,
        "drivers": drivers.collect::<Vec<_>>(),
        "packages": checkup.packages,
        "can_run": runnable.collect::<Vec<_>>(),
        "undecided": explanations(&checkup.problems, Impact::Unknown),
        "notes": explanations(&checkup.problems, Impact::Note),
    })
}

/// The end of the JSON document. The verdict comes last because the results are written as they come.
pub(crate) fn json_closing(outcome: Outcome) -> String {
    format!("\n],\"verdict\":\"{}\"}}\n", outcome.word())
}

/// Gives the JSON entry for the web page, which adds the details that otherwise only the text shows.
#[cfg(feature = "_web")]
pub(crate) fn for_page(checkup: &Checkup) -> serde_json::Value {
    let mut result = json_result(checkup);
    result["system"] = json!(checkup.system);
    // `causes` starts with the failures, and this is how many of them there are.
    result["certain"] = json!(causes(&checkup.problems, Impact::Failure).len());
    for (position, gpu) in checkup.gpus.iter().enumerate() {
        result["gpus"][position]["details"] = json!(details_of(gpu));
    }
    result
}
