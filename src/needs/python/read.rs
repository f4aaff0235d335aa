//! Combines the survey of an environment into the [`Needs`] that a machine is judged against.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::checks::INTERPRETER_RULE;
use super::interpreter::is_environment;
use super::package::Package;
use super::survey::Survey;
use super::target::PythonTarget;
use crate::model::{Impact, Problem, ReportedPackage};
use crate::needs::command_rules::{TRAIL, end_of_trail};
use crate::needs::{HostDemand, Needs, Setting};
use crate::system::System;
use crate::text::printable;

/// The environment has no package that uses a GPU. Holds the interpreter's path.
#[derive(Debug, thiserror::Error)]
#[error("the environment of {} has no GPU package", .0.display())]
pub(crate) struct NoGpuPackage(PathBuf);

/// Reads what a Python environment needs of a machine.
///
/// For a command's program there is no error: an environment that cannot be read is where the command's trail ends.
pub(crate) fn read(target: &PythonTarget, setting: &Setting<'_>) -> Result<Needs> {
    let is_for_program = target.program.is_some();
    let Survey { interpreter, version, problems, packages, of_program, mender } =
        match Survey::of(target, setting) {
            Err(error) if is_for_program => {
                return Ok(Needs { problems: vec![end_of_trail(&format!("{error:#}"))], ..Needs::default() });
            }
            survey => survey?,
        };
    let prevents_pass = |problem: &Problem| matches!(problem.impact, Impact::Unknown | Impact::Failure);
    let has_answer = !packages.is_empty() || problems.iter().any(prevents_pass);
    ensure!(has_answer || is_for_program, NoGpuPackage(interpreter.clone()));

    let mut needs = Needs { rule_ids: vec![INTERPRETER_RULE.to_owned()], problems, ..Needs::default() };
    let is_windows_python = interpreter.extension().is_some_and(|extension| extension == "exe");
    if setting.drivers_elsewhere && !is_windows_python {
        needs.host =
            HostDemand::same_platform_as(&**setting.system, INTERPRETER_RULE, "the Python environment");
    }
    // What is not known of the interpreter hides what the program imports.
    let is_unknown = |problem: &&mut Problem| is_for_program && problem.impact == Impact::Unknown;
    for problem in needs.problems.iter_mut().filter(is_unknown) {
        problem.rule = Some(TRAIL.to_owned());
    }
    if !packages.is_empty() {
        needs.problems.insert(0, list_packages(&version, &packages));
    }
    needs.packages.push(ReportedPackage::named("Python", Some(&version)));
    let stack: Arc<str> = interpreter.to_string_lossy().into();
    for mut package in packages {
        package.needs.assign_to(&stack, &package.name);
        add_package(&mut needs, package);
    }
    needs.adjustments = of_program.adjustments.clone();
    needs.absorb(of_program);
    needs.assign_to(&stack, "");
    needs.menders.extend(mender.map(Arc::new));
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
