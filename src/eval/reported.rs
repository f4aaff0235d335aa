//! What the errors and packages of a pasted report do to a verdict.
//!
//! A driver's error has already failed its backend, so here it only gives a cause. A program's error
//! is a finding, whose weight depends on whether the profile asks about that program.

use super::rule::Judge;
use super::verdict::{Finding, Outcome, Severity, Verdict};
use crate::backend::{self, Backend};
use crate::model::{Cause, Fix, ReportedError, ReportedPackage, Snapshot, Subject, cause};
use crate::paste::{Blame, ErrorLine};
use crate::profile::{Check, PROGRAM_ERROR_RULE, Profile};
use crate::text::capitalised;

/// Something that stops the program of the report.
struct Trouble {
    backend: Option<&'static Backend>,
    /// Its message is a clause.
    cause: Cause,
    evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// The program said that it failed.
    Error,
    /// It follows from the program's build and the machine's facts.
    Inferred,
    /// The same, on some devices only.
    SomeDevices,
}

pub(super) fn findings(judge: &Judge<'_>, snapshot: &Snapshot) -> Vec<Finding> {
    let finding = |outcome, severity, clause: &str| {
        let message = format!("{}{clause}", ReportedError::LEAD);
        judge.apply_flags(Finding {
            severity,
            ..Finding::new(PROGRAM_ERROR_RULE.to_owned(), outcome, message)
        })
    };
    let troubles = troubles(snapshot);
    let unexplained = unexplained(snapshot, &troubles).into_iter().map(|(backend, row, text)| {
        match is_beside_the_point(judge.profile, backend) {
            true => finding(Outcome::Pass, Severity::Note, &row.clause(text)),
            false => Finding {
                fix: row.hint.map(Fix::from),
                ..finding(Outcome::Unknown, Severity::Error, &row.clause(text))
            },
        }
    });
    let known = troubles.into_iter().map(|trouble| {
        let (outcome, severity) = weight(judge.profile, &trouble);
        let Cause { code, message, fix, .. } = trouble.cause;
        let kind = backend::all_causes().find(|kind| kind.code == code);
        let fix = (severity != Severity::Note).then_some(fix);
        Finding { fix, cause: kind, ..finding(outcome, severity, &message) }
    });
    // A later release wrote it, or gpugate could not tell whether the program runs.
    let strange = snapshot
        .errors
        .iter()
        .filter(|error| backend::error_line(&error.kind).is_none() && found_by_doctor(error).is_none());
    let strange = strange.map(|error| match asks_about_another_build(judge.profile) {
        true => finding(Outcome::Pass, Severity::Note, &error.text),
        false => finding(Outcome::Unknown, Severity::Error, &error.text),
    });
    let mut findings = known.chain(unexplained).chain(strange).collect();
    judge.budget.trim(&mut findings);
    findings
}

/// `pick` chooses one, and `--binary`, `--program` and `--python` bring their own.
fn asks_about_another_build(profile: &Profile) -> bool {
    profile.chooses_build || !profile.starts.is_empty() || profile.rules_on_binaries().next().is_some()
}

fn is_beside_the_point(profile: &Profile, backend: Option<&'static Backend>) -> bool {
    asks_about_another_build(profile)
        || backend.is_some_and(|of| profile.requirements.iter().all(|own| of != own.backend))
}

fn weight(profile: &Profile, trouble: &Trouble) -> (Outcome, Severity) {
    let concerned =
        profile.requirements.iter().filter(|own| trouble.backend.is_none_or(|of| of == own.backend));
    let has_build = concerned.flat_map(|own| &own.rules).any(|rule| matches!(rule.check, Check::Loads(_)));
    match (trouble.evidence, has_build) {
        _ if is_beside_the_point(profile, trouble.backend) => (Outcome::Pass, Severity::Note),
        (Evidence::Error | Evidence::Inferred, false) => (Outcome::Fail, Severity::Error),
        (Evidence::SomeDevices, false) => (Outcome::Fail, Severity::Warning),
        // The profile's build may or may not be the one that failed.
        (Evidence::Error, true) => (Outcome::Unknown, Severity::Error),
        (Evidence::Inferred | Evidence::SomeDevices, true) => (Outcome::Pass, Severity::Note),
    }
}

/// A row of the table, with its backend and the words that it matched.
type Matched<'a> = (Option<&'static Backend>, &'static ErrorLine, &'a str);

/// Each backend's first such error, unless it has one with a cause. One failure sets off many others.
fn unexplained<'a>(snapshot: &'a Snapshot, troubles: &[Trouble]) -> Vec<Matched<'a>> {
    let mut firsts: Vec<Matched<'a>> = Vec::new();
    for (backend, row, text) in rows(snapshot).filter(|(_, row, _)| row.blame == Blame::Unexplained) {
        let has_failed = backend.and_then(|own| snapshot.inventory(own.key)?.error.as_ref()).is_some();
        let explains = |known: &Trouble| known.backend == backend && known.evidence == Evidence::Error;
        if !has_failed && !troubles.iter().any(explains) && firsts.iter().all(|first| first.0 != backend) {
            firsts.push((backend, row, text));
        }
    }
    firsts
}

fn rows(snapshot: &Snapshot) -> impl Iterator<Item = Matched<'_>> {
    snapshot.errors.iter().filter_map(|error| {
        let (backend, row) = backend::error_line(&error.kind)?;
        Some((backend, row, error.text.as_str()))
    })
}

/// With a clause as its message.
fn cause_of(row: &ErrorLine, text: &str, snapshot: &Snapshot) -> Option<Cause> {
    let own = |kind: &crate::model::CauseKind| {
        Cause::new(kind, row.clause(text), row.hint.map_or_else(kind.fix, Fix::from))
    };
    (row.refine)(snapshot).or(row.cause.map(own))
}

fn troubles(snapshot: &Snapshot) -> Vec<Trouble> {
    let mut troubles: Vec<Trouble> =
        snapshot.packages.iter().filter_map(|own| unfit(own, snapshot)).collect();
    troubles.extend(snapshot.errors.iter().filter_map(found_by_doctor));
    let is_programs = |row: &ErrorLine| matches!(row.blame, Blame::Program | Blame::Unexplained);
    let mut errors: Vec<_> = rows(snapshot).filter(|(_, row, _)| is_programs(row)).collect();
    errors.sort_by_key(|(_, row, _)| row.is_vague());
    for (backend, row, text) in errors {
        let failure = backend.and_then(|own| snapshot.inventory(own.key)?.error.as_ref());
        if failure.is_some_and(|failure| row.is_vague() || (row.code.is_some() && failure.code == row.code)) {
            continue;
        }
        let Some(cause) = cause_of(row, text, snapshot) else { continue };
        // The first account of a trouble is the most exact one.
        let explains = |known: &&mut Trouble| {
            known.cause.code == cause.code || (row.is_vague() && known.evidence != Evidence::SomeDevices)
        };
        match troubles.iter_mut().filter(|known| known.backend == backend).find(explains) {
            Some(known) => known.evidence = Evidence::Error,
            None => troubles.push(Trouble { backend, cause, evidence: Evidence::Error }),
        }
    }
    troubles
}

fn found_by_doctor(error: &ReportedError) -> Option<Trouble> {
    let kind = backend::all_causes().find(|kind| Some(kind.code) == error.cause.as_deref())?;
    let cause =
        Cause::new(kind, error.text.trim_end_matches('.'), error.fix.clone().unwrap_or_else(kind.fix));
    Some(Trouble { backend: None, cause, evidence: Evidence::Error })
}

fn unfit(package: &ReportedPackage, snapshot: &Snapshot) -> Option<Trouble> {
    let backend = backend::find(package.backend.as_deref()?)?;
    let mut obstacles = Vec::new();
    for platform in &snapshot.inventory(backend.key)?.platforms {
        let subject = Subject { platform: Some(&platform.facts), ..Subject::host(&snapshot.host) };
        let devices =
            platform.devices.iter().map(|device| Subject { device: Some(&device.facts), ..subject });
        let subjects = devices.chain(platform.devices.is_empty().then_some(subject));
        obstacles.extend(subjects.map(|subject| (backend.reports.program.obstacle)(package, &subject)));
    }
    let evidence =
        if obstacles.iter().all(Option::is_some) { Evidence::Inferred } else { Evidence::SomeDevices };
    Some(Trouble { backend: Some(backend), cause: obstacles.into_iter().flatten().next()?, evidence })
}

/// Adds the causes that the report states, and takes out the guesses that they outrank.
pub(super) fn revise_causes(snapshot: &Snapshot, verdict: &mut Verdict) {
    if verdict.passed() || (snapshot.errors.is_empty() && snapshot.packages.is_empty()) {
        return;
    }
    let sentence = |clause: &str| capitalised(clause) + ".";
    let causes = &mut verdict.causes;
    causes.retain(|cause| !cause.message.starts_with(ReportedError::LEAD));
    let is_diagnosed = !causes.is_empty();
    for (backend, row, text) in rows(snapshot).filter(|(_, row, _)| row.blame != Blame::Program) {
        let is_unmet = |backend: &Backend| {
            verdict.backends.iter().any(|own| own.name == backend.key && own.outcome != Outcome::Pass)
        };
        let is_guess = |cause: &Cause| row.outranks.contains(&cause.code);
        let is_wanted = row.blame == Blame::Driver
            && backend.is_some_and(is_unmet)
            && !(row.code.is_some() && is_diagnosed);
        if let Some(cause) = cause_of(row, text, snapshot)
            && (is_wanted || causes.iter().any(is_guess))
            && causes.iter().all(|known| known.code != cause.code)
        {
            causes.push(Cause { message: sentence(&cause.message), ..cause });
        }
    }
    for (_, row, _) in rows(snapshot) {
        if causes.iter().any(|known| row.cause.is_some_and(|kind| kind.code == known.code)) {
            causes.retain(|cause| !row.outranks.contains(&cause.code));
        }
    }
    let bears =
        |finding: &&Finding| finding.rule == PROGRAM_ERROR_RULE && finding.severity == Severity::Error;
    for finding in verdict.findings.iter().filter(bears) {
        if let Some(kind) = finding.cause.filter(|kind| causes.iter().all(|known| known.code != kind.code)) {
            let clause = finding.message.trim_start_matches(ReportedError::LEAD);
            causes.push(Cause::new(kind, sentence(clause), finding.fix.clone().unwrap_or_else(kind.fix)));
        }
    }
    let is_vague = |known: &Cause| [cause::GPU_UNUSED.code, cause::DRIVER_FAILED.code].contains(&known.code);
    if !causes.iter().all(is_vague) {
        causes.retain(|known| !is_vague(known));
    }
}
