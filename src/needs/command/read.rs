//! Gathers the [`Needs`] of all the programs that a command starts.

use anyhow::Result;

use super::context::{Context, UNKNOWN};
use super::invocation::{Invocation, Weight};
use super::trail::{Program, Trail};
use crate::model::{Impact, Problem, cause};
use crate::needs::command_rules::{FILE, IMPORTS, TRAIL, end_of_trail};
use crate::needs::program::command::locate;
use crate::needs::python::PythonTarget;
use crate::needs::{CommandTarget, Needs, Setting, program, python};
use crate::system::Adjustments;

/// Reads what a command needs of a machine. Whatever keeps it from starting is among the problems of the result.
pub(crate) fn read(target: &CommandTarget, setting: &Setting<'_>) -> Result<Needs> {
    let mut needs = Needs { rule_ids: [FILE, IMPORTS, TRAIL].map(str::to_owned).into(), ..Needs::default() };
    // `run` reports a command that it cannot start as a shell does, with an exit code of its own.
    let is_found = || target.words.first().is_some_and(|word| locate(&**setting.system, word).is_some());
    if setting.is_launching && target.folder.is_none() && !is_found() {
        return Ok(needs);
    }
    let Trail { programs, mut problems, .. } = Trail::of(&first_invocation(target, setting));
    for (program, invocation) in programs {
        // How far a Python program gets before it prints its help cannot be told.
        let asks_python_for_help =
            matches!(program, Program::Python(_)) && invocation.words.iter().any(|word| word == "--help");
        let mut found = read_program(program, &invocation, &target.packages, setting)?;
        if invocation.weight <= Weight::Possible || asks_python_for_help {
            found.make_optional();
        }
        // As with a guarded import, a package that the script can do without may well be absent.
        if invocation.weight == Weight::Optional {
            found.problems.retain(|problem| !problem.is_caused_by(cause::PACKAGE_MISSING));
        }
        if invocation.may_have_new_files {
            found.problems.iter_mut().for_each(allow_for_new_files);
        }
        // The drivers are asked once, so they can show only one program's view of the devices.
        if found.sees_other_devices_than(&needs) {
            problems.insert(0, end_of_trail("its programs are started with different variables for the GPU"));
            break;
        }
        if needs.devices.is_empty() && (!found.devices.is_empty() || !found.trials.is_empty()) {
            needs.adjustments = found.adjustments.clone();
        }
        found.problems.retain(|problem| !needs.problems.contains(problem));
        needs.absorb(found);
    }
    needs.problems.extend(problems);
    keep_first_end_of_trail(&mut needs.problems, setting);
    Ok(needs)
}

pub(super) fn first_invocation(target: &CommandTarget, setting: &Setting<'_>) -> Invocation {
    let mut context = Context::new(setting.system);
    if let Some(folder) = &target.folder {
        context.folder = context.absolute(folder);
    }
    let words = target.words.iter().map(|word| word.to_str().unwrap_or(UNKNOWN).to_owned()).collect();
    Invocation {
        words,
        caller: "the command".to_owned(),
        context,
        weight: Weight::Decisive,
        input: None,
        ranks: None,
        may_have_new_files: false,
        may_have_new_data: false,
    }
}

/// Reads one program, as it is started. The `adjustments` of the result are all that the command and the program make.
fn read_program(
    program: Program,
    invocation: &Invocation,
    packages: &[String],
    setting: &Setting<'_>,
) -> Result<Needs> {
    let adjustments = invocation.context.adjustments();
    (setting.expect_adjustments)(&adjustments);
    let setting = Setting {
        system: &adjustments.applied_to(setting.system),
        is_guess: true,
        expect_adjustments: &|later: &Adjustments| (setting.expect_adjustments)(&adjustments.then(later)),
        // A helper that uses no GPU must not keep a later program from waking its driver.
        expect: &|backends| {
            if !backends.is_empty() {
                (setting.expect)(backends)
            }
        },
        ..*setting
    };
    let mut needs = match program {
        Program::File(path) => program::read_started(&path, &invocation.words[1..], &setting)?,
        Program::Python(target) => {
            let launched_python = target.environment.as_deref().filter(|_| setting.is_launching);
            let with_packages = PythonTarget { packages: packages.to_vec(), ..target.clone() };
            python::read(&with_packages, &Setting { launched_python, ..setting })?
        }
    };
    needs.adjustments = adjustments.then(&needs.adjustments);
    Ok(needs)
}

/// Turns the failure that a file is missing into the end of the trail, for a program that runs after others.
fn allow_for_new_files(problem: &mut Problem) {
    if problem.is_failure() && problem.rule.as_deref() == Some(FILE) {
        *problem = end_of_trail(&format!("{} yet", problem.message));
    }
}

/// Leaves one problem of those that say where the trail ends. `run` starts the command all the same, with a warning.
fn keep_first_end_of_trail(problems: &mut Vec<Problem>, setting: &Setting<'_>) {
    let ends: Vec<Problem> =
        problems.extract_if(.., |problem| problem.rule.as_deref() == Some(TRAIL)).collect();
    let impact = if setting.is_launching { Impact::Warning } else { Impact::Unknown };
    problems.extend(ends.into_iter().take(1).map(|end| Problem { impact, ..end }));
}
