//! Writes what was found in a Python environment into a snapshot, which then explains itself anywhere.

use std::sync::Arc;

use crate::eval::{Finding, Outcome, Severity, evaluate};
use crate::model::{ReportedError, Snapshot, Status, cause};
use crate::needs::{Needs, Target};
use crate::profile::{NamedTarget, Profile};
use crate::question::{Options, Question, ReadTarget};
use crate::render::in_a_line;

/// Of each kind. A broken environment's first problems cause the rest.
const MOST_FINDINGS: usize = 50;

pub(crate) enum Environment {
    /// The environment was read. Holds the question of whether it works.
    Read(Box<Question>),
    /// With a remark to that effect.
    WithoutGpuPackages(String),
    /// With the reason.
    Unreadable(String),
}

impl Environment {
    pub fn of(target: Target, needs: Needs) -> Self {
        let read = ReadTarget { named: NamedTarget { target, place: None }, needs: Arc::new(needs) };
        Self::Read(Box::new(Question::new(Profile::empty("python"), vec![read], Options::default())))
    }

    pub fn record_in(&self, snapshot: &mut Snapshot) {
        match self {
            Self::Read(question) => {
                snapshot.packages = question.needs().flat_map(|needs| needs.packages.clone()).collect();
                snapshot.errors.retain(|error| error.kind != ReportedError::FOUND);
                record(question, snapshot);
            }
            Self::WithoutGpuPackages(remark) => snapshot.remarks.push(remark.as_str().into()),
            Self::Unreadable(reason) => {
                snapshot.errors.push(ReportedError::found_by_gpugate(reason, None, None))
            }
        }
    }
}

fn record(question: &Question, snapshot: &mut Snapshot) {
    let verdict = evaluate(question, snapshot);
    let mut findings = Vec::from_iter(&verdict.findings);
    let mut errors = Vec::new();
    for backend in verdict.backends.iter().filter(|backend| backend.outcome != Outcome::Pass) {
        let devices = Vec::from_iter(backend.platforms.iter().flat_map(|platform| &platform.devices));
        // The others are about the machine, whatever the program.
        findings.extend(devices.iter().flat_map(|own| &own.findings).filter(|own| own.rule_index.is_some()));
        let need = question
            .needs()
            .flat_map(|needs| &needs.devices)
            .find(|need| need.backend.key == backend.name && need.is_required);
        if let Some(need) = need.filter(|_| devices.is_empty() && backend.outcome == Outcome::Fail) {
            let text = format!("{}, and no GPU is reached by {}", need.reason, need.backend.title);
            let hint =
                "Install that API's driver or, for another vendor's GPU, a build that was made for it.";
            errors.push(ReportedError::found_by_gpugate(
                &text,
                Some(cause::GPU_UNUSED.code),
                Some(hint.into()),
            ));
        }
    }
    let mut remarks = Vec::new();
    for finding @ Finding { message, hint, fix, .. } in findings {
        match finding.severity {
            Severity::Note => {}
            Severity::Error => {
                let cause = finding.fails().then(|| finding.cause.unwrap_or(cause::PROGRAM_UNUSABLE).code);
                errors.push(ReportedError::found_by_gpugate(message, cause, fix.clone()));
            }
            _ => remarks.push(hint.as_ref().map_or(message.clone(), |hint| format!("{message}. {hint}"))),
        }
    }
    // A driver that crashed is said once, as the machine's.
    let is_machines = |key| snapshot.inventory(key).is_some_and(|own| own.status != Status::Ok);
    if errors.is_empty() && !verdict.passed() && !verdict.backends.iter().any(|own| is_machines(own.name)) {
        errors.push(ReportedError::found_by_gpugate(&in_a_line(&verdict), None, None));
    }
    errors.dedup();
    snapshot.errors.extend(errors.into_iter().take(MOST_FINDINGS));
    snapshot.remarks.extend(remarks.into_iter().take(MOST_FINDINGS).map(Into::into));
}
