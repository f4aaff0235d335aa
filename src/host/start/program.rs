//! `--program`: one program's start.

use std::path::Path;

use anyhow::{Result, bail};

use super::gpu::{GpuUser, file_name, linked_apis};
use super::result::{Start, StartFinding};
use super::setting::StartSetting;
use crate::host::libraries::{Flaw, Kind, Problem, Process};

const PREFIX: &str = "program";
const FILE: &str = "program.file";
const LIBRARIES: &str = "program.libraries";
const SYMBOLS: &str = "program.symbols";
const RULES: [&str; 7] =
    [FILE, LIBRARIES, SYMBOLS, "program.driver", "program.device", "program.runtime", "program.build"];

/// The error is for a path that leads to no file.
pub(crate) fn read(path: &Path, optional: &[String], setting: &StartSetting<'_>) -> Result<Start> {
    let mut start = Start { rules: RULES.map(str::to_owned).into(), ..Start::default() };
    let process = match Process::start(path, &setting.environment()?) {
        Ok(process) => process,
        Err(Problem {
            kind: Kind::ProgramUnusable { flaw: flaw @ (Flaw::Absent | Flaw::Unopenable(_)) },
            ..
        }) => {
            bail!("the program {} {flaw}", path.display())
        }
        Err(problem) => {
            start.findings.push(StartFinding::of_bare_problem(rule_of(&problem), &problem));
            return Ok(start);
        }
    };
    (setting.expect)(&Vec::from_iter(linked_apis(&process).into_iter().map(|(backend, ..)| backend)));
    let finding = |problem| StartFinding::of_problem(rule_of(problem), problem, &process, &[]);
    start.findings.extend(process.problems().iter().map(finding));
    start.add_gpu_use(&process, &GpuUser { prefix: PREFIX, name: &file_name(path), optional }, setting);
    Ok(start)
}

fn rule_of(problem: &Problem) -> &'static str {
    match problem.kind {
        Kind::VersionMissing { .. } | Kind::SymbolsMissing { .. } => SYMBOLS,
        Kind::ProgramUnusable { .. } | Kind::NotExecutable | Kind::OtherPlatform { .. } => FILE,
        _ => LIBRARIES,
    }
}
