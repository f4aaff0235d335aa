//! Describes an environment's GPU packages for `inspect`, as text or as JSON.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::interpreter::{is_environment, is_named_python};
use super::package::Package;
use super::survey::Survey;
use super::target::PythonTarget;
use crate::needs::{Setting, ShownProblem};
use crate::system::System;
use crate::text::printable;

/// A Python environment as `inspect` shows it. The names of the fields are keys of its JSON.
#[derive(Serialize)]
pub(crate) struct EnvironmentNeeds {
    interpreter: String,
    /// Python's major and minor version.
    python: String,
    /// The problems that concern no single package of `packages`.
    problems: Vec<ShownProblem>,
    packages: Vec<ShownPackage>,
}

/// A GPU package as `inspect` shows it.
#[derive(Serialize)]
struct ShownPackage {
    name: String,
    version: String,
    /// The title and version of its API, or `CPU`.
    built_for: Option<String>,
    /// The GPU targets that it has code for.
    targets: Vec<String>,
    /// The canonical paths of the libraries that it loads, in the order of loading.
    libraries: Vec<String>,
    problems: Vec<ShownProblem>,
}

impl EnvironmentNeeds {
    /// Describes the environment at `path`, unless that is neither an environment's folder nor an interpreter.
    pub fn of(system: &Arc<dyn System>, path: &Path) -> Result<Option<Self>> {
        let is_interpreter = is_named_python(path) && system.is_file(path);
        if !is_interpreter && !is_environment(&**system, path) {
            return Ok(None);
        }
        let target = PythonTarget { environment: Some(path.to_owned()), ..PythonTarget::default() };
        // `inspect` judges no machine, so a driver that is missing here is no problem.
        let survey = Survey::of(&target, &Setting { drivers_elsewhere: true, ..Setting::on(system) })?;
        Ok(Some(Self {
            interpreter: survey.interpreter.display().to_string(),
            python: survey.version,
            problems: ShownProblem::all_but_notes(survey.problems),
            packages: survey
                .packages
                .into_iter()
                .map(|package| ShownPackage::new(&**system, package))
                .collect(),
        }))
    }
}

impl ShownPackage {
    fn new(system: &dyn System, package: Package) -> Self {
        let builds = package.needs.devices.iter().flat_map(|need| &need.builds);
        Self {
            name: package.name,
            version: package.version,
            built_for: package.built_for,
            targets: builds.flat_map(|named| named.build.targets()).collect(),
            libraries: package
                .libraries
                .iter()
                .map(|path| system.canonical_or_given(path).display().to_string())
                .collect(),
            problems: ShownProblem::all_but_notes(package.needs.problems),
        }
    }
}

impl fmt::Display for EnvironmentNeeds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.packages.is_empty() { " no GPU package" } else { "" };
        let mut lines = vec![format!("{} (Python {}) has{ending}", self.interpreter, self.python)];
        for ShownPackage { name, version, built_for, targets, libraries, problems } in &self.packages {
            let api = built_for.as_ref().map(|api| format!(", for {api}")).unwrap_or_default();
            lines.push(format!("  package: {name} {version}{api}"));
            if !targets.is_empty() {
                lines.push(format!("    code: {}", targets.join(" ")));
            }
            lines.extend(libraries.iter().map(|path| format!("    library: {path}")));
            add_problem_lines(&mut lines, problems, "    ");
        }
        add_problem_lines(&mut lines, &self.problems, "  ");
        lines.iter().try_for_each(|line| writeln!(formatter, "{}", printable(line)))
    }
}

fn add_problem_lines(lines: &mut Vec<String>, problems: &[ShownProblem], indent: &str) {
    for problem in problems {
        lines.push(format!("{indent}problem: {}", problem.message));
        if let Some(hint) = &problem.hint {
            lines.push(format!("{indent}hint: {hint}"));
        }
    }
}
