//! An environment's survey as one start. Under `--auto` nobody has said which package the command uses.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::any_of::AnyOf;
use super::interpreter::is_environment;
use super::survey::{INTERPRETER, Package, Survey};
use super::target::PythonTarget;
use crate::model::{Impact, Problem, ReportedPackage};
use crate::needs::{DeviceNeed, HostDemand, Needs, Setting};
use crate::text::printable;

/// With the interpreter's path.
#[derive(Debug, thiserror::Error)]
#[error("the environment of {} has no GPU package", .0.display())]
pub(crate) struct NoGpuPackage(PathBuf);

pub(crate) fn read(target: &PythonTarget, setting: &Setting<'_>) -> Result<Needs> {
    let mut survey = match Survey::of(target, setting) {
        Err(error) if setting.is_guess => {
            let message = format!("the command's Python packages are not judged: {error:#}");
            let findings = vec![Problem::of_rule(INTERPRETER, Impact::Warning, printable(&message))];
            return Ok(Needs { problems: findings, ..Needs::default() });
        }
        survey => survey?,
    };
    let has_answer =
        !survey.packages.is_empty() || survey.findings.iter().any(|own| own.impact > Impact::Warning);
    ensure!(has_answer || setting.is_guess, NoGpuPackage(survey.interpreter));
    let findings = std::mem::take(&mut survey.findings);
    let mut start = Needs { rule_ids: vec![INTERPRETER.to_owned()], problems: findings, ..Needs::default() };
    if setting.drivers_elsewhere && survey.interpreter.extension().is_none_or(|own| own != "exe") {
        start.host = HostDemand::of_this_system(INTERPRETER, "the Python environment");
    }
    if setting.is_guess {
        let may_start = |finding: Problem| {
            if finding.impact == Impact::Failure { finding } else { finding.at_most_warning() }
        };
        start.problems = start.problems.into_iter().map(may_start).collect();
        start.devices.extend(excuse_all_but_one(&mut survey.packages));
    }
    let described =
        |own: &Package| own.built_for.as_ref().map_or(own.title(), |api| format!("{} ({api})", own.title()));
    if !survey.packages.is_empty() {
        let message = format!(
            "Python {} has {}; only --verify runs their Python code",
            survey.version,
            Vec::from_iter(survey.packages.iter().map(described)).join(", ")
        );
        start.problems.insert(0, Problem::of_rule(INTERPRETER, Impact::Note, printable(&message)));
    }
    start.packages.push(ReportedPackage::named("Python", Some(&survey.version)));
    for Package { start: own, name, version, built_for, .. } in survey.packages {
        let version = Some(version).filter(|version| !version.is_empty());
        start.packages.push(ReportedPackage {
            name,
            version,
            build: built_for,
            ..ReportedPackage::default()
        });
        start.rule_ids.extend(own.rule_ids);
        start.problems.extend(own.problems);
        start.devices.extend(own.devices);
        start.other_builds.extend(own.other_builds);
        start.trials.extend(own.trials);
    }
    Ok(start)
}

/// What to tell someone who gives an environment's folder to `--binary`.
pub(crate) fn pointer(_system: &dyn crate::system::System, path: &Path) -> Option<Problem> {
    let is_site = path.ends_with("site-packages") || path.ends_with("dist-packages");
    let message =
        "this is a Python environment: --binary judges only GPU code, and --python whether its packages load";
    (is_site || is_environment(path)).then(|| Problem::of_rule(INTERPRETER, Impact::Note, message))
}

/// Beside a package that works, a broken one only warns. If several may work, the result is the need
/// that one of them does.
fn excuse_all_but_one(packages: &mut [Package]) -> Option<DeviceNeed> {
    let worst = |package: &Package| {
        package.start.problems.iter().map(|finding| finding.impact).max().max(Some(Impact::Warning))
    };
    let is_candidate = |package: &Package| package.uses_gpu && !package.extends_torch;
    let best = packages
        .iter()
        .filter(|own| is_candidate(own))
        .filter_map(worst)
        .min()
        .filter(|best| *best < Impact::Failure)?;
    let works = |package: &Package| is_candidate(package) && worst(package) == Some(best);
    let working =
        Vec::from_iter(packages.iter().filter(|own| works(own)).flat_map(|own| own.start.devices.clone()));
    let is_alone = packages.iter().filter(|own| works(own)).count() == 1;
    for package in packages.iter_mut().filter(|own| !(works(own) && (is_alone || best == Impact::Unknown))) {
        let start = &mut package.start;
        start.problems =
            std::mem::take(&mut start.problems).into_iter().map(Problem::at_most_warning).collect();
        start.devices.iter_mut().for_each(|need| need.is_required = false);
        start.trials.iter_mut().for_each(|trial| trial.is_required = false);
    }
    let backend = working
        .first()
        .filter(|first| !is_alone && working.iter().all(|own| own.backend == first.backend))?
        .backend;
    let need = DeviceNeed::new(
        "python",
        backend,
        format!("the environment's GPU packages are all for {}", backend.title),
    );
    Some(DeviceNeed { demands: vec![Arc::new(AnyOf(working))], ..need })
}
