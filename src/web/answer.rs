//! Reports and a profile to all that the page shows.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::BUILTINS;
use super::chosen::{self, Choice};
use crate::backend::BACKENDS;
use crate::doctor::{self, Checkup, Exam};
use crate::eval::{FindingKind, JudgedMachine, Unavailable, evaluate};
use crate::load::{Machine, read_bytes};
use crate::model::Anonymizer;
use crate::question::Question;
use crate::render::{Format, Tally};
use crate::text::thousands;

/// The page shows one at a time, from a list.
const MOST_MACHINES: usize = 1000;

static EXAM: LazyLock<Exam> = LazyLock::new(|| Exam::new().expect("the tests run `doctor`"));

#[derive(Deserialize)]
pub(super) struct Request {
    /// Each with its length.
    files: Vec<(String, usize)>,
    profile: Option<Choice>,
    /// The position of the one to show. By default it is the first that decides the verdict of them all.
    machine: Option<usize>,
}

pub(super) fn answer(request: &Request, bytes: &[u8]) -> Value {
    let opened = request.profile.as_ref().map(Choice::open);
    let profile = opened.as_ref().and_then(|opened| opened.as_ref().ok());
    let machines = (!request.files.is_empty()).then(|| read(&request.files, bytes));
    let judged = machines.as_ref().and_then(|machines| machines.as_ref().ok());
    json!({
        "profile": opened.as_ref().map(chosen::describe),
        "unreadable": machines.as_ref().and_then(|machines| machines.as_ref().err()),
        "result": judged.map(|machines| result(machines, profile, request.machine)),
    })
}

/// As for `--from`, an unreadable input among others is a machine of which nothing is known.
fn read(files: &[(String, usize)], mut bytes: &[u8]) -> Result<Vec<Machine>, String> {
    let mut machines = Vec::new();
    for (name, length) in files {
        let own = bytes.split_off(..*length).expect("the page sends each file whole");
        read_bytes(name, own, |machine| match &machine.unreadable {
            Some(unreadable) if unreadable.over_limit => Err(unreadable.message.clone()),
            _ if machines.len() == MOST_MACHINES => Err(format!(
                "it holds more than the page's limit of {} machines; use `gpugate check --format html`",
                thousands(MOST_MACHINES)
            )),
            _ => {
                machines.push(machine);
                Ok(())
            }
        })?;
    }
    if machines.iter().any(|machine| machine.unreadable.is_none()) {
        return Ok(machines);
    }
    let first = machines.into_iter().find_map(|machine| machine.unreadable);
    Err(first.map_or("the input holds no machine".to_owned(), |first| first.message))
}

fn judge(machine: &Machine, profile: &Question) -> JudgedMachine {
    let (name, profiles) = (machine.name.clone(), std::slice::from_ref(profile));
    match &machine.unreadable {
        Some(why) => {
            JudgedMachine::unavailable(name, None, Unavailable::unreadable(why.message.clone()), profiles)
        }
        None => JudgedMachine::new(name, machine.snapshot.clone(), profiles),
    }
}

fn checkup(machine: &Machine) -> Checkup {
    Checkup::of(&EXAM, machine.name.clone(), &machine.snapshot)
}

/// The verdicts are those of `check` if there is a profile, and else those of `doctor`.
fn result(machines: &[Machine], profile: Option<&Question>, wanted: Option<usize>) -> Value {
    let outcome =
        |machine| profile.map_or_else(|| checkup(machine).outcome(), |own| judge(machine, own).outcome());
    let outcomes = Vec::from_iter(machines.iter().map(outcome));
    let mut tally = Tally::default();
    outcomes.iter().for_each(|outcome| tally.add(*outcome));
    let deciding = || outcomes.iter().position(|outcome| *outcome == tally.outcome());
    let shown = wanted.filter(|at| *at < machines.len()).or_else(deciding).unwrap_or(0);
    let machine = &machines[shown];

    let check = profile.map(|profile| {
        let judged = judge(machine, profile);
        json!({ "verdict": judged.verdicts[0], "brief": brief(profile, &judged) })
    });
    let listed =
        machines.iter().zip(&outcomes).map(|(own, outcome)| json!({ "name": own.name, "verdict": outcome }));
    let of_all = (machines.len() > 1).then(|| format!("**{}.** This is one of them.\n\n", tally.sentence()));
    let (programs, has_program_error) = programs(machine);
    json!({
        "verdict": tally.outcome(),
        "tally": tally.sentence(),
        "machines": Vec::from_iter(listed),
        "shown": shown,
        "checkup": doctor::for_page(&checkup(machine)),
        "check": check,
        "programs": programs,
        "has_program_error": has_program_error,
        "markdown": of_all.unwrap_or_default() + &markdown(machine, profile),
    })
}

/// The labels and texts of the brief report, without its last line.
fn brief(profile: &Question, judged: &JudgedMachine) -> Vec<(String, String)> {
    let report = Format::Brief.of_machine(std::slice::from_ref(profile), judged);
    let lines = report.lines().filter_map(|line| line.split_once(": "));
    let mut lines = Vec::from_iter(lines.map(|(label, text)| (label.to_owned(), text.to_owned())));
    lines.pop();
    lines
}

/// Each built-in's verdict, and whether those leave aside an error of the program in the report.
fn programs(machine: &Machine) -> (Vec<Value>, bool) {
    let (mut programs, mut has_program_error) = (Vec::new(), false);
    let mut judged = JudgedMachine::new(machine.name.clone(), machine.snapshot.clone(), &[]);
    for profile in BUILTINS.iter().filter(|_| machine.unreadable.is_none()) {
        let verdict = evaluate(profile, &machine.snapshot);
        has_program_error |=
            verdict.findings.iter().any(|finding| matches!(finding.kind, FindingKind::Reported { .. }));
        let outcome = verdict.outcome;
        judged.verdicts = vec![verdict];
        programs
            .push(json!({ "name": profile.name(), "verdict": outcome, "brief": brief(profile, &judged) }));
    }
    (programs, has_program_error)
}

/// For a bug report, so anonymized like that of `doctor`, which it ends with.
fn markdown(machine: &Machine, profile: Option<&Question>) -> String {
    const STAND_IN: &str = "anonymous-1";
    let mut anonymizer = Anonymizer::new(BACKENDS.iter().map(|backend| backend.public_words));
    let (mut snapshot, mut unreadable) = (machine.snapshot.clone(), machine.unreadable.clone());
    snapshot.anonymize(&mut anonymizer, &machine.name, STAND_IN);
    if let Some(unreadable) = &mut unreadable {
        unreadable.message = snapshot.remarks_in_a_line();
    }
    let mut anonymous = Machine { name: STAND_IN.to_owned(), snapshot, unreadable };
    let check =
        profile.map(|own| Format::Markdown.of_machine(std::slice::from_ref(own), &judge(&anonymous, own)));
    // Under the usual heading, `--from` would take the section for a machine whose facts are lost.
    let check = check.map(|text| text.replacen(&format!(" on {STAND_IN}\n"), "\n", 1));
    doctor::shorten(&mut anonymous.snapshot);
    check.unwrap_or_default() + &doctor::markdown(&checkup(&anonymous), &anonymous.snapshot)
}
