//! Starts a program or a script on the model of the loader, and gathers its [`Needs`].

use std::path::Path;

use anyhow::{Result, bail};

use super::command::first_line_of;
use super::known;
use super::opened::Opened;
use crate::loader::{
    Environment, FailureKind, FileId, Flaw, LoadFailure, Process, file_name, find_refusal_to_run,
};
use crate::model::{Fix, Impact, Problem, cause};
use crate::needs::command_rules::end_of_trail;
use crate::needs::process::gpu::{GpuUser, linked_apis};
use crate::needs::process::load_failures::{self, FILE_RULE, LIBRARIES_RULE, SYMBOLS_RULE, rule_of};
use crate::needs::{HostDemand, Needs, Setting};
use crate::system::System;
use crate::text::ShellCommand;

/// Every rule that a program is checked by. All but the first three are about GPUs.
const RULES: [&str; 8] = [
    FILE_RULE,
    LIBRARIES_RULE,
    SYMBOLS_RULE,
    "program.api",
    "program.driver",
    "program.device",
    "program.runtime",
    "program.build",
];

/// Reads what the program at `path` needs of a machine. `optional_code` has patterns of files or kernels whose GPU code it
/// can do without. The error is for a path that leads to no file.
pub(crate) fn read(path: &Path, optional_code: &[String], setting: &Setting<'_>) -> Result<Needs> {
    let (needs, _process) = read_with_process(path, optional_code, &[], setting)?;
    Ok(needs)
}

/// Reads what a program needs that a command starts with these `arguments`.
pub(crate) fn read_started(path: &Path, arguments: &[String], setting: &Setting<'_>) -> Result<Needs> {
    let (needs, _process) = read_with_process(path, &[], arguments, setting)?;
    Ok(needs)
}

/// Does the same as [`read`], and also returns the process. A script has none, nor has a file that cannot be started.
pub(super) fn read_with_process(
    path: &Path,
    optional_code: &[String],
    arguments: &[String],
    setting: &Setting<'_>,
) -> Result<(Needs, Option<Process>)> {
    let mut needs = Needs { rule_ids: RULES.map(str::to_owned).into(), ..Needs::default() };
    let (environment, name) = (setting.environment()?, file_name(path));
    if let Some(first_line) = first_line_of(&**setting.system, path) {
        needs.problems = judge_script(path, first_line[0].as_ref(), &environment, setting);
        return Ok((needs, None));
    }
    let process = match Process::start(path, &environment) {
        Ok(process) => process,
        Err(failure) => {
            needs.problems.push(explain_unusable_program(path, &failure, setting)?);
            return Ok((needs, None));
        }
    };
    if known::is_idle_with(process.file(FileId::PROGRAM), arguments) {
        needs.problems = explain_load_failures(&process);
        return Ok((needs, Some(process)));
    }
    let files = known::files_that_count(&process);
    let opened = Opened::find(&process, &files, setting);
    let mut likely_backends: Vec<_> = linked_apis(&process, &files).iter().map(|link| link.backend).collect();
    if likely_backends.is_empty() {
        likely_backends = opened.likely_backends();
    }
    (setting.expect)(&likely_backends);
    needs.problems = explain_load_failures(&process);
    let user = GpuUser { rule_prefix: "program", name: &name, optional_code };
    needs.add_gpu_use(&process, &files, &user, setting);
    needs.add_drivers_needed_to_start(&process, &user, setting);
    opened.add_to(&mut needs, &process, &user, setting);
    if setting.drivers_elsewhere {
        needs.host = HostDemand::same_platform_as(&**setting.system, FILE_RULE, &name);
    }
    Ok((needs, Some(process)))
}

/// Explains what went wrong as a process started.
fn explain_load_failures(process: &Process) -> Vec<Problem> {
    load_failures::explain_all(process.problems(), process)
}

/// Explains why the program's own file cannot be started. The error is for a path that leads to no file.
fn explain_unusable_program(path: &Path, failure: &LoadFailure, setting: &Setting<'_>) -> Result<Problem> {
    let problem = load_failures::explain(rule_of(failure), failure);
    Ok(match &failure.kind {
        FailureKind::ProgramUnusable {
            flaw: flaw @ (Flaw::Absent | Flaw::Unopenable(_) | Flaw::Refused(_)),
        } => {
            let suggestion = if setting.system.is_folder(path) { "; --binary takes a folder" } else { "" };
            bail!("the program {} {flaw}{suggestion}", path.display())
        }
        FailureKind::OtherPlatform { .. } if setting.drivers_elsewhere => {
            Problem { impact: Impact::Unknown, ..problem }
                .with_fix("Judge it on a machine of its own kind, or judge only its GPU code with --binary.")
        }
        // The system may have a handler for such files: Wine, QEMU, or cmd.exe for a batch file.
        FailureKind::OtherPlatform { .. } | FailureKind::ProgramUnusable { flaw: Flaw::Damaged(_) }
            if setting.is_guess && !has_native_header(&**setting.system, path) =>
        {
            end_of_trail(&problem.message)
        }
        _ => problem,
    })
}

/// Tells whether a file starts as the system's own programs do, which is PE's header on Windows and ELF's elsewhere.
fn has_native_header(system: &dyn System, path: &Path) -> bool {
    let magic = if system.os() == "windows" { b"MZ" } else { b"\x7fE" };
    system.read_start(path, 2).is_ok_and(|start| start == magic)
}

/// Lists the problems of a script. It fails if its interpreter does, and otherwise what it goes on to start is not known.
fn judge_script(
    script: &Path,
    interpreter: &Path,
    environment: &Environment,
    setting: &Setting<'_>,
) -> Vec<Problem> {
    if let Some(failure) = find_refusal_to_run(&**setting.system, script) {
        return vec![load_failures::explain(FILE_RULE, &failure)];
    }
    let mut problems = match Process::start(interpreter, environment) {
        // Windows ignores a script's first line.
        _ if environment.windows.is_some() => Vec::new(),
        Ok(process) => explain_load_failures(&process),
        Err(failure) => {
            explain_unusable_interpreter(script, interpreter, &failure, environment).into_iter().collect()
        }
    };
    if !problems.iter().any(Problem::is_failure) {
        problems.push(starts_other_programs(script, setting));
    }
    problems
}

/// Explains why a script's interpreter does not start. Returns `None` if the system may be able to start it anyway.
fn explain_unusable_interpreter(
    script: &Path,
    interpreter: &Path,
    failure: &LoadFailure,
    environment: &Environment,
) -> Option<Problem> {
    let name = file_name(script);
    let (message, fix): (String, Fix) = if interpreter.to_string_lossy().ends_with('\r') {
        let convert = ShellCommand::new(["dos2unix", &environment.absolute(script).to_string_lossy()]);
        (format!("{name} has Windows line ends, so its first line names no interpreter"), convert.into())
    } else if certainly_stops_interpreter(failure) {
        return Some(load_failures::explain(rule_of(failure), failure));
    } else if !environment.system.is_file(interpreter) {
        let message = format!("{name} is a script for `{}`, which does not exist", interpreter.display());
        (message, "Install that interpreter, or correct the script's first line.".into())
    } else {
        return None;
    };
    Some(Problem::diagnosed(cause::PROGRAM_UNUSABLE, message, fix).under_rule(FILE_RULE))
}

/// Tells whether a script's interpreter exists and certainly cannot run. One of a foreign format does not count,
/// since the system may have a handler for it.
fn certainly_stops_interpreter(failure: &LoadFailure) -> bool {
    let is_broken_or_forbidden = match &failure.kind {
        FailureKind::ProgramUnusable { flaw } => {
            matches!(
                flaw,
                Flaw::Forbidden | Flaw::InClosedFolder(_) | Flaw::CutShort { .. } | Flaw::ZeroFilled { .. }
            )
        }
        FailureKind::InterpreterUnusable { .. } => true,
        _ => false,
    };
    is_broken_or_forbidden && failure.impact == Impact::Failure
}

/// Makes the problem that it is not known what a script goes on to start.
fn starts_other_programs(script: &Path, setting: &Setting<'_>) -> Problem {
    let reason = format!("{} is a script", file_name(script));
    if setting.is_guess {
        return end_of_trail(&reason);
    }
    Problem::of_rule(
        FILE_RULE,
        Impact::Unknown,
        format!("{reason}, so --program cannot tell what it will start"),
    )
    .with_fix("Judge it as a command, with `gpugate check -- SCRIPT`.")
}
