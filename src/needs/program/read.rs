//! `--program`: one program's start.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::command::{interpreter_of, is_launcher};
use crate::loader::{
    Environment, Flaw, Kind, Problem as LoadProblem, Process, Severity, file_name, refusal_to_run,
};
use crate::model::{Fix, Impact, Problem, cause};
use crate::needs::Setting;
use crate::needs::process::gpu::{GpuUser, linked_apis};
use crate::needs::process::load_failures;
use crate::needs::{HostDemand, Needs};
use crate::text::ShellCommand;

const PREFIX: &str = "program";
const FILE: &str = "program.file";
const LIBRARIES: &str = "program.libraries";
const SYMBOLS: &str = "program.symbols";
const RULES: [&str; 8] = [
    FILE,
    LIBRARIES,
    SYMBOLS,
    "program.api",
    "program.driver",
    "program.device",
    "program.runtime",
    "program.build",
];

/// The error is for a path that leads to no file.
pub(crate) fn read(path: &Path, optional: &[String], setting: &Setting<'_>) -> Result<Needs> {
    Ok(read_with_process(path, optional, setting)?.0)
}

pub(super) fn read_with_process(
    path: &Path,
    optional: &[String],
    setting: &Setting<'_>,
) -> Result<(Needs, Option<Process>)> {
    let mut start = Needs { rule_ids: RULES.map(str::to_owned).into(), ..Needs::default() };
    let (environment, name) = (setting.environment()?, file_name(path));
    if let Some(interpreter) = interpreter_of(path) {
        start.problems = of_script(path, &interpreter, &environment, setting);
        return Ok((start, None));
    }
    let process = match Process::start(path, &environment) {
        Ok(process) => process,
        Err(problem) => {
            start.problems.push(of_unloadable(path, &problem, setting)?);
            return Ok((start, None));
        }
    };
    (setting.expect)(&Vec::from_iter(linked_apis(&process).into_iter().map(|(backend, ..)| backend)));
    start.problems = of_problems(&process);
    start.add_gpu_use(&process, &GpuUser { prefix: PREFIX, name: &name, optional }, setting);
    if setting.drivers_elsewhere {
        start.host = HostDemand::of_this_system(FILE, &name);
    }
    if setting.is_guess && is_launcher(path) {
        start.problems.push(starts_others(format!("{name} runs other programs"), setting));
    } else if start.devices.is_empty() && start.problems.is_empty() && process.opens_libraries() {
        let message = format!("{name} links no GPU API; libraries that it opens as it runs are not judged");
        start.problems.push(Problem::of_rule(LIBRARIES, Impact::Note, message));
    }
    Ok((start, Some(process)))
}

/// A library that many files miss is named once, for the first.
fn of_problems(process: &Process) -> Vec<Problem> {
    let mut missed = BTreeSet::new();
    let distinct = process.problems().iter().filter(|problem| match &problem.kind {
        Kind::LibraryMissing { name, .. } => missed.insert((name, None)),
        Kind::LibraryUnusable { found, .. } => missed.insert((&found.name, Some(&found.path))),
        _ => true,
    });
    distinct
        .map(|problem| load_failures::explain_in_process(rule_of(problem), problem, process, &[]))
        .collect()
}

fn of_unloadable(path: &Path, problem: &LoadProblem, setting: &Setting<'_>) -> Result<Problem> {
    let finding = load_failures::explain(rule_of(problem), problem);
    Ok(match &problem.kind {
        Kind::ProgramUnusable { flaw: flaw @ (Flaw::Absent | Flaw::Unopenable(_) | Flaw::Refused(_)) } => {
            let instead = if path.is_dir() { "; --binary takes a folder" } else { "" };
            bail!("the program {} {flaw}{instead}", path.display())
        }
        Kind::OtherPlatform { .. } if setting.drivers_elsewhere => {
            Problem { impact: Impact::Unknown, ..finding }
                .with_fix("Judge it on a machine of its own kind, or judge only its GPU code with --binary.")
        }
        // The system may have a handler for such files: Wine, QEMU, or cmd.exe for a batch file.
        Kind::OtherPlatform { .. } | Kind::ProgramUnusable { flaw: Flaw::Damaged(_) }
            if setting.is_guess && !has_native_header(path) =>
        {
            finding.at_most_warning()
        }
        _ => finding,
    })
}

fn has_native_header(path: &Path) -> bool {
    let mut head = [0; 2];
    let read = std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut head));
    read.is_ok() && head == *if cfg!(windows) { b"MZ" } else { b"\x7fE" }
}

/// A script fails if its interpreter does. What it goes on to start is not known.
fn of_script(
    path: &Path,
    interpreter: &Path,
    environment: &Environment,
    setting: &Setting<'_>,
) -> Vec<Problem> {
    let name = file_name(path);
    let fatal = |message: String, hint: Fix| {
        vec![
            Problem::of_rule(FILE, Impact::Failure, message)
                .with_fix(hint)
                .with_cause(cause::PROGRAM_UNUSABLE),
        ]
    };
    if let Some(problem) = refusal_to_run(path) {
        return vec![load_failures::explain(FILE, &problem)];
    }
    let mut findings = match Process::start(interpreter, environment) {
        _ if cfg!(windows) => Vec::new(),
        Ok(process) => of_problems(&process),
        Err(_) if interpreter.to_string_lossy().ends_with('\r') => fatal(
            format!("{name} has Windows line ends, so its first line names no interpreter"),
            ShellCommand::new(["dos2unix", &environment.working_folder.join(path).to_string_lossy()]).into(),
        ),
        Err(problem) if stops_interpreter(&problem) => {
            vec![load_failures::explain(rule_of(&problem), &problem)]
        }
        Err(_) if !interpreter.is_file() => fatal(
            format!("{name} is a script for `{}`, which does not exist", interpreter.display()),
            "Install that interpreter, or correct the script's first line.".into(),
        ),
        Err(_) => Vec::new(),
    };
    if findings.iter().all(|finding| finding.impact != Impact::Failure) {
        findings.push(starts_others(format!("{name} is a script"), setting));
    }
    findings
}

/// Whether a script's interpreter is there and certainly cannot run. One of a foreign format may have a handler.
fn stops_interpreter(problem: &LoadProblem) -> bool {
    let is_own_fault = match &problem.kind {
        Kind::ProgramUnusable { flaw } => matches!(
            flaw,
            Flaw::Forbidden | Flaw::InClosedFolder(_) | Flaw::CutShort { .. } | Flaw::ZeroFilled { .. }
        ),
        Kind::InterpreterUnusable { .. } => true,
        _ => false,
    };
    is_own_fault && problem.severity == Severity::Fatal
}

fn starts_others(reason: String, setting: &Setting<'_>) -> Problem {
    let message = format!("{reason}, so gpugate cannot tell what it will start");
    let impact = if setting.is_guess { Impact::Warning } else { Impact::Unknown };
    Problem::of_rule(FILE, impact, message)
        .with_fix("Name the program that it starts with --program, or its environment with --python.")
}

fn rule_of(problem: &LoadProblem) -> &'static str {
    match problem.kind {
        Kind::VersionMissing { .. } | Kind::SymbolsMissing { .. } => SYMBOLS,
        Kind::ProgramUnusable { .. } | Kind::NotExecutable | Kind::OtherPlatform { .. } => FILE,
        _ => LIBRARIES,
    }
}
