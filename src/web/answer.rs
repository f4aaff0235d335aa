//! Turns the reports and the profile that a visitor gave into all that the page shows.

use std::slice;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::profiles::{self, BUILTINS, ProfileChoice};
use crate::backend::BACKENDS;
use crate::doctor::{self, Checkup, DoctorQuestions};
use crate::eval::{FindingKind, JudgedMachine, Outcome, Unavailable, evaluate};
use crate::load::{Machine, Unreadable, read_bytes};
use crate::model::Anonymizer;
use crate::question::Question;
use crate::render::{BriefReport, Tally, markdown_section};
use crate::text::thousands;

/// How many machines the page takes. It shows one at a time, from a list.
const MOST_MACHINES: usize = 1000;

static DOCTOR: LazyLock<DoctorQuestions> =
    LazyLock::new(|| DoctorQuestions::new().expect("the tests run `doctor`"));

/// What the page asks. The bytes of the files come after it.
#[derive(Deserialize)]
pub(super) struct Request {
    /// The name and the length of each file.
    files: Vec<(String, usize)>,
    profile: Option<ProfileChoice>,
    /// The position of the machine to show. By default it is the first that decides the verdict of them all.
    machine: Option<usize>,
}

/// Answers a `request`, whose files follow one another in `bytes`.
pub(super) fn answer(request: &Request, bytes: &[u8]) -> Value {
    let opened = request.profile.as_ref().map(ProfileChoice::open);
    let question = opened.as_ref().and_then(|opened| opened.as_ref().ok());
    let (result, unreadable) = if request.files.is_empty() {
        (None, None)
    } else {
        match read_machines(&request.files, bytes) {
            Ok(machines) => (Some(result(&machines, question, request.machine)), None),
            Err(unreadable) => (None, Some(unreadable)),
        }
    };
    json!({
        "profile": opened.as_ref().map(profiles::describe),
        "unreadable": unreadable.as_ref().map(|unreadable| &unreadable.message),
        "readable_formats": unreadable.as_ref().and_then(|unreadable| unreadable.readable_formats.as_ref()),
        "result": result,
    })
}

/// Reads the files. As for `--from`, an unreadable one among others is a machine of which nothing is known.
fn read_machines(files: &[(String, usize)], mut bytes: &[u8]) -> Result<Vec<Machine>, Unreadable> {
    let mut machines = Vec::new();
    for (name, length) in files {
        let content = bytes.split_off(..*length).expect("the page sends each file whole");
        read_bytes(name, content, |machine| match &machine.unreadable {
            Some(unreadable) if unreadable.over_limit => Err(unreadable.clone()),
            _ if machines.len() == MOST_MACHINES => Err(Unreadable::new(format!(
                "it holds more than the page's limit of {} machines; use `gpugate check --format html`",
                thousands(MOST_MACHINES)
            ))),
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
    Err(first.unwrap_or_else(|| Unreadable::new("the input holds no machine".to_owned())))
}

fn judge(machine: &Machine, question: &Question) -> JudgedMachine {
    let (name, questions) = (machine.name.clone(), slice::from_ref(question));
    match &machine.unreadable {
        Some(why) => {
            JudgedMachine::unavailable(name, None, Unavailable::unreadable(why.message.clone()), questions)
        }
        None => JudgedMachine::new(name, machine.snapshot.clone(), questions),
    }
}

fn checkup(machine: &Machine) -> Checkup {
    Checkup::of(&DOCTOR, machine.name.clone(), &machine.snapshot)
}

/// The verdict on each machine, and everything about the one that is `wanted`. The verdicts are those of `check` if
/// there is a question, and else those of `doctor`.
fn result(machines: &[Machine], question: Option<&Question>, wanted: Option<usize>) -> Value {
    let outcome_of = |machine| match question {
        Some(question) => judge(machine, question).outcome(),
        None => checkup(machine).outcome(),
    };
    let outcomes: Vec<Outcome> = machines.iter().map(outcome_of).collect();
    let mut tally = Tally::default();
    outcomes.iter().for_each(|outcome| tally.add(*outcome));
    let first_deciding = || outcomes.iter().position(|outcome| *outcome == tally.outcome());
    let shown = wanted.filter(|position| *position < machines.len()).or_else(first_deciding).unwrap_or(0);
    let machine = &machines[shown];

    let check = question.map(|question| {
        let JudgedMachine { snapshot, verdicts, .. } = judge(machine, question);
        json!({ "verdict": verdicts[0], "brief": BriefReport::new(slice::from_ref(question), &snapshot, &verdicts).lines() })
    });
    let listed = machines
        .iter()
        .zip(&outcomes)
        .map(|(machine, outcome)| json!({ "name": machine.name, "verdict": outcome }));
    let heading = (machines.len() > 1).then(|| format!("**{}.** This is one of them.\n\n", tally.sentence()));
    let (programs, has_program_error) = judge_by_builtins(machine);
    json!({
        "verdict": tally.outcome(),
        "tally": tally.sentence(),
        "machines": listed.collect::<Vec<_>>(),
        "shown": shown,
        "checkup": doctor::for_page(&checkup(machine)),
        "check": check,
        "programs": programs,
        "has_program_error": has_program_error,
        "markdown": heading.unwrap_or_default() + &bug_report(machine, question),
    })
}

/// Returns the verdict of each built-in profile, and whether the report shows an error of its own program, which those
/// verdicts only note.
fn judge_by_builtins(machine: &Machine) -> (Vec<Value>, bool) {
    let (mut programs, mut has_program_error) = (Vec::new(), false);
    if machine.unreadable.is_some() {
        return (programs, has_program_error);
    }
    for question in BUILTINS.iter() {
        let verdict = evaluate(question, &machine.snapshot);
        has_program_error |=
            verdict.findings.iter().any(|finding| matches!(finding.kind, FindingKind::Reported { .. }));
        let brief = BriefReport::new(slice::from_ref(question), &machine.snapshot, slice::from_ref(&verdict));
        programs.push(json!({ "name": question.name(), "verdict": verdict.outcome, "brief": brief.lines() }));
    }
    (programs, has_program_error)
}

/// Markdown for a bug report: the verdict on the question if there is one, and then `doctor`'s report.
/// Both are anonymized.
fn bug_report(machine: &Machine, question: Option<&Question>) -> String {
    const STAND_IN: &str = "anonymous-1";
    let mut anonymizer = Anonymizer::new(BACKENDS.iter().map(|backend| backend.public_words));
    let (mut snapshot, mut unreadable) = (machine.snapshot.clone(), machine.unreadable.clone());
    snapshot.anonymize(&mut anonymizer, &machine.name, STAND_IN);
    if let Some(unreadable) = &mut unreadable {
        unreadable.message = snapshot.remarks_in_a_line();
    }
    let mut anonymous = Machine { name: STAND_IN.to_owned(), snapshot, unreadable };
    let check = question.map(|question| {
        let judged = judge(&anonymous, question);
        // The heading leaves out the machine's name, or `--from` would read the section as a machine without facts.
        markdown_section(question.name(), None, &judged.snapshot, &judged.verdicts[0])
    });
    doctor::shorten_for_bug_report(&mut anonymous.snapshot);
    check.unwrap_or_default() + &doctor::markdown(&checkup(&anonymous), &anonymous.snapshot)
}
