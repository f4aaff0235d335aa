//! Combines the survey of an environment into the [`Needs`] that a machine is judged against.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::checks::INTERPRETER_RULE;
use super::interpreter::is_environment;
use super::package::{AnyOf, Package};
use super::survey::Survey;
use super::target::PythonTarget;
use crate::model::{Impact, Problem, ReportedPackage};
use crate::needs::{DeviceNeed, HostDemand, Needs, Setting};
use crate::system::System;
use crate::text::printable;

/// The environment has no package that uses a GPU. Holds the interpreter's path.
#[derive(Debug, thiserror::Error)]
#[error("the environment of {} has no GPU package", .0.display())]
pub(crate) struct NoGpuPackage(PathBuf);

/// Reads what a Python environment needs of a machine.
///
/// Under `--auto` the environment is only a guess, and nobody has said which of its packages the command uses. There is
/// then no error, and only what is certain to stop the command fails.
pub(crate) fn read(target: &PythonTarget, setting: &Setting<'_>) -> Result<Needs> {
    let Survey { interpreter, version, problems, mut packages, of_activities } =
        match Survey::of(target, setting) {
            Err(error) if setting.is_guess => {
                let message = format!("the command's Python packages are not judged: {error:#}");
                let problems = vec![Problem::of_rule(INTERPRETER_RULE, Impact::Warning, printable(&message))];
                return Ok(Needs { problems, ..Needs::default() });
            }
            survey => survey?,
        };
    let prevents_pass = |problem: &Problem| matches!(problem.impact, Impact::Unknown | Impact::Failure);
    let has_answer = !packages.is_empty() || problems.iter().any(prevents_pass);
    ensure!(has_answer || setting.is_guess, NoGpuPackage(interpreter));

    let mut needs = Needs { rule_ids: vec![INTERPRETER_RULE.to_owned()], problems, ..Needs::default() };
    let is_windows_python = interpreter.extension().is_some_and(|extension| extension == "exe");
    if setting.drivers_elsewhere && !is_windows_python {
        needs.host =
            HostDemand::same_platform_as(&**setting.system, INTERPRETER_RULE, "the Python environment");
    }
    if setting.is_guess {
        for problem in needs.problems.iter_mut().filter(|problem| problem.impact == Impact::Unknown) {
            problem.impact = Impact::Warning;
        }
        needs.devices.extend(require_only_one_package(&mut packages));
    }
    if !packages.is_empty() {
        needs.problems.insert(0, list_packages(&version, &packages));
    }
    needs.packages.push(ReportedPackage::named("Python", Some(&version)));
    for package in packages {
        add_package(&mut needs, package);
    }
    needs.absorb(of_activities);
    Ok(needs)
}

/// Returns the note that points to `--python`, for someone who has given an environment's folder to `--binary`.
pub(crate) fn suggest_python_flag(system: &dyn System, path: &Path) -> Option<Problem> {
    let is_site = path.ends_with("site-packages") || path.ends_with("dist-packages");
    let message =
        "this is a Python environment: --binary judges only GPU code, and --python whether its packages load";
    (is_site || is_environment(system, path))
        .then(|| Problem::of_rule(INTERPRETER_RULE, Impact::Note, message))
}

/// Returns the note that says which packages were judged.
fn list_packages(python_version: &str, packages: &[Package]) -> Problem {
    let describe = |Package { name, version, built_for, .. }: &Package| {
        let title = format!("{name} {version}").trim_end().to_owned();
        built_for.as_ref().map_or(title.clone(), |api| format!("{title} ({api})"))
    };
    let titles: Vec<String> = packages.iter().map(describe).collect();
    let message =
        format!("Python {python_version} has {}; only --verify runs their Python code", titles.join(", "));
    Problem::of_rule(INTERPRETER_RULE, Impact::Note, printable(&message))
}

fn add_package(needs: &mut Needs, package: Package) {
    needs.packages.push(ReportedPackage {
        name: package.name,
        version: Some(package.version).filter(|version| !version.is_empty()),
        build: package.built_for,
        ..ReportedPackage::default()
    });
    needs.absorb(package.needs);
}

/// Makes it enough that one package works, for a command that may use any of them.
///
/// The best packages are those that use a GPU by themselves and have the mildest problems.
///
/// - If even they fail, nothing changes. Otherwise the problems of all the other packages become warnings.
/// - A single best package stays required. So do several whose problems are unknown, since none is known to work.
/// - Of several that load, none is required by itself.
///
/// Where several are best and all have one backend, this returns the need for a device that suits one of them. A need
/// is about one backend, so it returns none for packages of different backends.
fn require_only_one_package(packages: &mut [Package]) -> Option<DeviceNeed> {
    let best_impact = packages
        .iter()
        .filter_map(worst_impact_if_standalone)
        .min()
        .filter(|impact| *impact < Impact::Failure)?;
    let is_best = |package: &Package| worst_impact_if_standalone(package) == Some(best_impact);
    let best: Vec<&Package> = packages.iter().filter(|package| is_best(package)).collect();
    let are_several_best = best.len() > 1;
    let alternatives: Vec<DeviceNeed> =
        best.iter().flat_map(|package| package.needs.devices.clone()).collect();

    let best_stay_required = !are_several_best || best_impact == Impact::Unknown;
    for package in packages {
        if !(best_stay_required && is_best(package)) {
            downgrade_to_warnings(&mut package.needs);
        }
    }
    let backend = alternatives.first()?.backend;
    if !are_several_best || alternatives.iter().any(|need| need.backend != backend) {
        return None;
    }
    let need = DeviceNeed::new(
        "python",
        backend,
        format!("the environment's GPU packages are all for {}", backend.title),
    );
    Some(DeviceNeed { demands: vec![Arc::new(AnyOf(alternatives))], ..need })
}

/// Returns the impact of a package's worst problem, and at least [`Impact::Warning`], so that warnings do not rank
/// it below a package that has none. Returns `None` for a package that does not use a GPU by itself, since that
/// cannot be the one that the command relies on.
fn worst_impact_if_standalone(package: &Package) -> Option<Impact> {
    let impacts = package.needs.problems.iter().map(|problem| problem.impact);
    (package.uses_gpu && !package.extends_torch).then(|| impacts.fold(Impact::Warning, Impact::max))
}

/// Makes everything that a package lacks a warning at most.
fn downgrade_to_warnings(needs: &mut Needs) {
    needs.problems = needs.problems.drain(..).map(Problem::at_most_warning).collect();
    for need in &mut needs.devices {
        need.is_required = false;
    }
    for trial in &mut needs.trials {
        trial.is_required = false;
    }
}
