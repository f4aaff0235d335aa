//! Gives the findings about the packages of a Python environment or a lock file one fix, which the chooser of builds finds
//! for this machine.

use super::verdict::{Finding, FindingKind, Outcome, Severity, Verdict};
use crate::model::{Fix, Snapshot, Step, cause};
use crate::packages::{Blame, Fault, Machine, Mender, Mending, PACKAGES, Package};
use crate::question::Question;

/// The advice that stands in for another build on a machine whose GPU is not known.
const NO_GPU_TO_CHOOSE_FOR: &str =
    "No driver lists a GPU of NVIDIA or AMD, so no build can be chosen yet. `gpugate doctor` says why.";

pub(super) fn choose_builds(question: &Question, snapshot: &Snapshot, verdict: &mut Verdict) {
    let mut menders = question.needs().flat_map(|needs| &needs.menders).peekable();
    if menders.peek().is_none() {
        return;
    }
    if !verdict.passed() {
        for mender in menders.filter(|mender| mender.is_for(snapshot)) {
            let mut findings = verdict.findings_mut(|backend| backend.outcome != Outcome::Pass);
            findings.retain(|finding| finding.owner.as_ref().is_some_and(|owner| owner.stack == mender.id));
            mend(mender, snapshot, findings);
        }
    }
    for finding in verdict.findings_mut(|_| true) {
        // Other builds could break what works, so a mere warning gets no advice about them.
        let is_error = finding.severity == Severity::Error;
        finding.fix.take_if(|fix| {
            !is_error
                && fix.steps.iter().any(|step| matches!(step, Step::ChooseBuild(_) | Step::ByToolkit(_)))
        });
        if let Some(fix) = &mut finding.fix {
            settle_toolkit(fix, snapshot);
        }
    }
}

/// Takes the fix for this machine, where a package that the table of builds lacks has one for each toolkit.
fn settle_toolkit(fix: &mut Fix, snapshot: &Snapshot) {
    let Some(Step::ByToolkit(options)) = fix.steps.first() else { return };
    let machine = Machine::new(snapshot, None);
    let chosen = match options.iter().find(|(toolkit, _)| machine.runs_toolkit(toolkit)) {
        Some((_, chosen)) => chosen.clone(),
        None if machine.has_gpus() => "gpugate knows no build of it that runs on this machine's GPUs.".into(),
        None => NO_GPU_TO_CHOOSE_FOR.into(),
    };
    fix.steps.splice(..1, chosen.steps);
}

/// Puts the chooser's answer in place of the fixes of those `findings` that it is about.
fn mend(mender: &Mender, snapshot: &Snapshot, mut findings: Vec<&mut Finding>) {
    let blames: Vec<Option<Blame>> = findings.iter().map(|finding| blame(mender, finding)).collect();
    let faults = worst_fault_of_each_package(&blames);
    let Some(&worst) = faults.iter().rev().max_by_key(|(_, fault)| *fault) else { return };
    let mending = mender.mend(snapshot, faults);

    // The root is the first finding about the package that nothing mends, or else about the first with the worst fault.
    let culprit = if let Mending::Impossible { culprit, .. } = *mending { culprit } else { worst };
    let root = blames.iter().position(|blame| *blame == Some(culprit)).expect("a finding has that fault");
    let (root_owner, root_cause) = (findings[root].owner.clone(), findings[root].cause);
    let fix = match &*mending {
        Mending::Needless => return,
        Mending::Premature => return postpone_choices(findings),
        Mending::Change { fix, .. } => fix.clone(),
        Mending::Impossible { fix, .. } => with_advice_on_driver(fix.clone(), findings[root]),
    };
    let mut answered_owners = Vec::new();
    for (finding, blame) in findings.iter_mut().zip(blames) {
        let has_root_cause = finding.cause.is_some() && finding.cause == root_cause;
        let is_answered = match &*mending {
            Mending::Change { packages, parts, .. } => {
                let is_part = finding.owner.as_ref().is_some_and(|owner| parts.contains(&owner.package));
                is_mended_by_change(mender, packages, finding, blame) || (has_root_cause && is_part)
            }
            _ => blame.is_some() || has_root_cause,
        };
        if is_answered && may_need_another_build(finding) {
            finding.fix = Some(fix.clone());
            finding.kind =
                if finding.owner == root_owner { FindingKind::RootOfStack } else { FindingKind::Consequence };
            answered_owners.push(finding.owner.clone());
        }
    }
    // The notes on why those packages need a device add nothing either.
    for note in findings.iter_mut().filter(|finding| finding.severity == Severity::Note) {
        if note.owner != root_owner && answered_owners.contains(&note.owner) {
            note.kind = FindingKind::Consequence;
        }
    }
}

/// Lists the packages that are blamed, in the order of the table.
fn worst_fault_of_each_package(blames: &[Option<Blame>]) -> Vec<Blame> {
    let worst_fault_of = |package: &Package| {
        blames.iter().flatten().filter(|(blamed, _)| *blamed == package).map(|(_, fault)| *fault).max()
    };
    PACKAGES.iter().filter_map(|package| Some((package, worst_fault_of(package)?))).collect()
}

/// Says, in place of each fix that waits for a build, that none can be chosen without a GPU.
fn postpone_choices(findings: Vec<&mut Finding>) {
    for fix in findings.into_iter().filter_map(|finding| finding.fix.as_mut()) {
        if fix.package_to_choose().is_some() {
            *fix = NO_GPU_TO_CHOOSE_FOR.into();
        }
    }
}

/// Whether a finding goes away once the `replaced` packages have other builds.
fn is_mended_by_change(
    mender: &Mender,
    replaced: &[&Package],
    finding: &Finding,
    blame: Option<Blame>,
) -> bool {
    let is_replaced = package_of(mender, finding).is_some_and(|package| replaced.contains(&package));
    let follows_replaced_torch = replaced.iter().any(|package| package.is_torch())
        && finding.owner.as_ref().is_some_and(|owner| mender.follows_torch(&owner.package));
    // An extension that waits for torch has no fix of its own.
    let was_put_to_chooser = blame.is_some_and(|(_, fault)| fault > Fault::Suspect || finding.fix.is_none());
    is_replaced || follows_replaced_torch || was_put_to_chooser
}

/// Finds the package of the table that a finding is about, and what the finding says is wrong with it.
fn blame(mender: &Mender, finding: &Finding) -> Option<Blame> {
    if !may_need_another_build(finding) {
        return None;
    }
    if let Some(package) = finding.fix.as_ref().and_then(Fix::package_to_choose) {
        return Some((Package::named(package)?, Fault::Mismatched));
    }
    let package = package_of(mender, finding)?;
    if finding.fix.as_ref().is_some_and(|fix| fix.installs_library) && mender.has_optional_libraries(package)
    {
        return Some((package, Fault::WithoutLibraries));
    }
    let lacks_code =
        [cause::NO_KERNEL_IMAGE, cause::WRONG_VENDOR].iter().any(|kind| finding.cause == Some(kind))
            || finding.fix.as_ref().is_some_and(Fix::decides_on_driver);
    // A doubt about a part of the code is not worth another release.
    match finding.outcome {
        Outcome::Fail if lacks_code => Some((package, Fault::Unfit)),
        Outcome::Unknown if finding.fix.is_some() => None,
        _ => Some((package, Fault::Suspect)),
    }
}

fn package_of(mender: &Mender, finding: &Finding) -> Option<&'static Package> {
    mender.package_judged_as(&finding.owner.as_ref()?.package)
}

/// Whether a finding is an error, and not one whose fix is the same for every build, as setting a variable is.
fn may_need_another_build(finding: &Finding) -> bool {
    let is_for_any_build = |fix: &Fix| {
        fix.is_for_any_build || fix.steps.iter().any(|step| matches!(step, Step::SetVariable { .. }))
    };
    finding.severity == Severity::Error && !finding.fix.as_ref().is_some_and(is_for_any_build)
}

/// Adds what a finding's own fix says about the driver, since that may be all that can change.
fn with_advice_on_driver(mut fix: Fix, finding: &Finding) -> Fix {
    let steps = finding.fix.iter().flat_map(|own| &own.steps);
    fix.steps.extend(steps.filter(|step| matches!(step, Step::Driver(_) | Step::NoDriverHelps(_))).cloned());
    fix
}
