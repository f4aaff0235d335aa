//! What an environment's packages need, as `inspect` shows it.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::files;
use super::interpreter::{is_environment, is_named_python};
use super::survey::{self, Survey};
use super::target::PythonTarget;
use crate::model::{Impact, Problem};
use crate::needs::Setting;
use crate::text::printable;

#[derive(Serialize)]
pub(crate) struct EnvironmentNeeds {
    interpreter: String,
    python: String,
    problems: Vec<ShownProblem>,
    packages: Vec<Package>,
}

#[derive(Serialize)]
struct Package {
    name: String,
    version: String,
    built_for: Option<String>,
    targets: Vec<String>,
    /// In the order of loading.
    libraries: Vec<String>,
    problems: Vec<ShownProblem>,
}

#[derive(Serialize)]
struct ShownProblem {
    rule: String,
    message: String,
    hint: Option<String>,
}

fn problems(findings: Vec<Problem>) -> Vec<ShownProblem> {
    let amiss = findings.into_iter().filter(|own| own.impact > Impact::Note);
    amiss
        .map(|own| ShownProblem {
            rule: own.rule.unwrap_or_default(),
            message: own.message,
            hint: own.fix.map(|fix| fix.to_string()),
        })
        .collect()
}

impl EnvironmentNeeds {
    /// `None` for anything but an environment's folder or an interpreter.
    pub fn of(_system: &std::sync::Arc<dyn crate::system::System>, path: &Path) -> Result<Option<Self>> {
        let is_interpreter = is_named_python(path) && path.is_file();
        if !is_interpreter && !is_environment(path) {
            return Ok(None);
        }
        let target = PythonTarget { environment: Some(path.to_owned()), ..PythonTarget::default() };
        let survey = Survey::of(&target, &Setting { drivers_elsewhere: true, ..Setting::on_this_machine() })?;
        let package = |own: survey::Package| Package {
            name: own.name,
            version: own.version,
            built_for: own.built_for,
            targets: own
                .start
                .devices
                .iter()
                .flat_map(|need| &need.builds)
                .flat_map(|named| named.build.targets())
                .collect(),
            libraries: own.libraries.iter().map(|path| files::real(path).display().to_string()).collect(),
            problems: problems(own.start.problems),
        };
        Ok(Some(Self {
            interpreter: survey.interpreter.display().to_string(),
            python: survey.version,
            problems: problems(survey.findings),
            packages: survey.packages.into_iter().map(package).collect(),
        }))
    }
}

impl fmt::Display for EnvironmentNeeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let told = |problems: &[ShownProblem], indent: &str| {
            let lines = |own: &ShownProblem| {
                [
                    Some(format!("problem: {}", own.message)),
                    own.hint.as_ref().map(|hint| format!("hint: {hint}")),
                ]
            };
            Vec::from_iter(problems.iter().flat_map(lines).flatten().map(|line| format!("{indent}{line}")))
        };
        let none = if self.packages.is_empty() { " no GPU package" } else { "" };
        let mut lines = vec![format!("{} (Python {}) has{none}", self.interpreter, self.python)];
        for Package { name, version, built_for, targets, libraries, problems } in &self.packages {
            let api = built_for.as_ref().map(|api| format!(", for {api}")).unwrap_or_default();
            lines.push(format!("  package: {name} {version}{api}"));
            lines.extend((!targets.is_empty()).then(|| format!("    code: {}", targets.join(" "))));
            lines.extend(libraries.iter().map(|path| format!("    library: {path}")));
            lines.extend(told(problems, "    "));
        }
        lines.extend(told(&self.problems, "  "));
        lines.iter().try_for_each(|line| writeln!(f, "{}", printable(line)))
    }
}
