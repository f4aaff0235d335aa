//! Writes what was found in a Python environment into a snapshot, so that the snapshot explains itself anywhere.

use std::sync::Arc;

use crate::eval::{BackendVerdict, Finding, FindingKind, Outcome, Severity, evaluate};
use crate::model::{
    DriverAction, DriverOwner, DriverStep, MachineRemark, ReportedError, Snapshot, Status, TrialResult, cause,
};
use crate::needs::{Needs, Target};
use crate::profile::{NamedTarget, Profile};
use crate::question::{Options, Question, ReadTarget};
use crate::render::in_a_line;

/// How many errors, and how many warnings, are recorded. A broken environment's first problems cause the rest.
const MOST_FINDINGS: usize = 50;

/// What came of reading the Python environment that `doctor` looks at.
pub(crate) enum Environment {
    /// It was read. Holds the question of whether it works on a machine.
    Read(Box<Question>),
    /// It has no package that uses a GPU. Holds a remark that says so.
    WithoutGpuPackages(String),
    /// It could not be read. Holds the reason.
    Unreadable(String),
}

impl Environment {
    /// The environment that `target` names, and that was found to have these `needs`.
    pub fn of(target: Target, needs: Needs) -> Self {
        let read = ReadTarget { named: NamedTarget { target, place: None }, needs: Arc::new(needs) };
        Self::Read(Box::new(Question::new(Profile::empty("python"), vec![read], Options::default())))
    }

    /// The question of whether it works, if it was read.
    pub fn question(&self) -> Option<&Question> {
        if let Self::Read(question) = self { Some(question) } else { None }
    }

    /// Says that its packages could be imported, and have not been, if that is so.
    pub fn remark_on_skipped_imports(&self) -> Option<MachineRemark> {
        let remark = "The packages were not imported. To find errors in their Python code, add --verify.";
        self.question()?.trials_worth_running().next().map(|_| remark.into())
    }

    /// Adds the environment's packages and problems to the snapshot of the machine that it is judged on. The
    /// results of any imports have to be in that snapshot already.
    pub fn record_in(&self, snapshot: &mut Snapshot) {
        match self {
            Self::Read(question) => {
                snapshot.packages = question.needs().flat_map(|needs| needs.packages.clone()).collect();
                snapshot.errors.retain(|error| error.kind != ReportedError::FOUND);
                record_verdict(question, snapshot);
                snapshot.remarks.extend(remark_on_imports(question, snapshot));
            }
            Self::WithoutGpuPackages(remark) => snapshot.remarks.push(remark.as_str().into()),
            Self::Unreadable(reason) => {
                snapshot.errors.push(ReportedError::found_by_gpugate(reason, None, None))
            }
        }
    }
}

/// Judges the environment, and stores its failures and doubts as errors, and its warnings as remarks.
fn record_verdict(question: &Question, snapshot: &mut Snapshot) {
    let verdict = evaluate(question, snapshot);
    let is_already_stored = |finding: &&Finding| matches!(finding.kind, FindingKind::Reported { .. });
    let mut findings: Vec<&Finding> =
        verdict.findings.iter().filter(|finding| !is_already_stored(finding)).collect();
    let mut errors = Vec::new();
    for backend in verdict.backends.iter().filter(|backend| backend.outcome != Outcome::Pass) {
        // A finding that names no target is about the machine, and not about this environment.
        findings.extend(backend.device_findings().filter(|finding| finding.target.is_some()));
        errors.extend(lack_of_gpu(question, backend));
    }
    errors.extend(
        findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error && finding.kind != FindingKind::Consequence)
            .map(|finding| as_error(finding)),
    );
    // A verdict that does not pass must leave some error, unless a driver failed. A driver's failure is reported
    // once, as a problem of the machine.
    let has_driver_trouble = |backend: &BackendVerdict| {
        snapshot.inventory(backend.name).is_some_and(|inventory| inventory.status != Status::Ok)
    };
    if errors.is_empty() && !verdict.passed() && !verdict.backends.iter().any(has_driver_trouble) {
        errors.push(ReportedError::found_by_gpugate(&in_a_line(&verdict), None, None));
    }
    errors.dedup();
    snapshot.errors.extend(errors.into_iter().take(MOST_FINDINGS));
    for Finding { message, hint, .. } in
        findings.iter().filter(|finding| finding.severity == Severity::Warning).take(MOST_FINDINGS)
    {
        snapshot
            .remarks
            .push(hint.as_ref().map_or(message.clone(), |hint| format!("{message}. {hint}")).into());
    }
}

/// Names the packages whose import has succeeded, if there are any.
fn remark_on_imports(question: &Question, snapshot: &Snapshot) -> Option<MachineRemark> {
    let imported =
        question.trials().filter(|trial| snapshot.trials.get(&trial.command()) == Some(&TrialResult::Passed));
    let titles: Vec<&str> = imported.map(|trial| trial.title.as_str()).collect();
    (!titles.is_empty()).then(|| format!("Imported without an error: {}", titles.join(", ")).into())
}

/// The error for a backend that the environment needs, and that lists no device.
fn lack_of_gpu(question: &Question, backend: &BackendVerdict) -> Option<ReportedError> {
    if backend.outcome != Outcome::Fail
        || backend.platforms.iter().any(|platform| !platform.devices.is_empty())
    {
        return None;
    }
    let mut needs = question.needs().flat_map(|needs| &needs.devices);
    let need = needs.find(|need| need.backend.key == backend.name && need.is_required)?;
    let text = format!("{}, and no GPU is reached by {}", need.reason, need.backend.title);
    let fix = DriverStep::new(DriverAction::Install, DriverOwner::Backend, "that API's driver")
        .with_ending(" or, for another vendor's GPU, a build that was made for it.");
    Some(ReportedError::found_by_gpugate(&text, Some(cause::GPU_UNUSED.code), Some(fix.into())))
}

/// Turns a finding into a stored error. It gets a cause only if it fails, since an error without one is a doubt.
fn as_error(finding: &Finding) -> ReportedError {
    let cause = finding.fails().then(|| finding.cause.unwrap_or(cause::PROGRAM_UNUSABLE).code);
    ReportedError::found_by_gpugate(&finding.message, cause, finding.fix.clone())
}
