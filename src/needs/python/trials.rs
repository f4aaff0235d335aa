//! Builds the command that tries a package out: its import, and where possible a first GPU operation.

use super::checks::Check;
use super::choose::{ChosenPackage, Method};
use super::import::Import;
use super::recipes::{speaks_of_missing_gpu, torch};
use crate::model::Fix;
use crate::needs::{Setting, Trial, TrialKind};
use crate::text::{Shell, printable};

/// Returns the trial of a package. There is none if it is not known by which module the package is imported.
pub(super) fn trial_for(chosen: &ChosenPackage, import: &Import<'_>, setting: &Setting<'_>) -> Option<Trial> {
    let operation = match &chosen.method {
        Method::Known(recipe) => Some(recipe.verify_program).filter(|program| !program.is_empty()),
        Method::Generic(_) => None,
    };
    let may_use_gpu = !setting.drivers_elsewhere && !setting.only_imports;
    let (kind, code) = match operation {
        Some(program) if may_use_gpu => (TrialKind::GpuOperation, program.to_owned()),
        _ => (TrialKind::Import, import_statement(chosen, import)?),
    };
    let settled: &[Check] = match (kind, &chosen.method) {
        (TrialKind::GpuOperation, _) => &[Check::Libraries, Check::Driver, Check::Device],
        (_, Method::Generic(_)) => &[Check::Libraries],
        // A recipe also covers the libraries that the first operation opens, which an import does not try.
        (_, Method::Known(_)) => &[],
    };
    let imported_packages =
        [chosen.name.as_str()].into_iter().chain(chosen.extends_torch().then_some(torch::RECIPE.name));
    let rules_of_import = |name| [Check::Packages, Check::Libraries].map(|check| check.rule_for(name));
    Some(Trial {
        rule: import.rule(Check::Verify),
        kind,
        title: printable(&import.title()).into_owned(),
        program: import.installation.interpreter.path.clone(),
        arguments: import.installation.options.arguments_to_run(&code),
        variables: variables_set_for_python(import),
        settles: settled.iter().map(|check| import.rule(*check)).collect(),
        presupposes: imported_packages.flat_map(rules_of_import).collect(),
        may_fail_only_here: if setting.drivers_elsewhere { speaks_of_missing_gpu } else { |_| false },
        fixes_for_errors: import.fixes_for_errors.clone(),
        usual_fix: (kind == TrialKind::Import).then(|| show_traceback(import, &code)),
        is_required: true,
    })
}

/// Returns the statement that imports a package. An extension of torch needs torch's libraries to be loaded first.
fn import_statement(chosen: &ChosenPackage, import: &Import<'_>) -> Option<String> {
    let mut modules = match &chosen.method {
        Method::Known(recipe) => vec![recipe.module],
        Method::Generic(recipe) => recipe.main_modules(import.system()),
    };
    if modules.is_empty() {
        return None;
    }
    if chosen.extends_torch() {
        modules.insert(0, torch::RECIPE.module);
    }
    Some(format!("import {}", modules.join(", ")))
}

/// Lists the variables that the interpreter would get and gpugate does not have, as when pyenv's shim starts it.
fn variables_set_for_python(import: &Import<'_>) -> Vec<(String, String)> {
    let variables = import.installation.environment.variables.iter();
    let changed = variables.filter(|(name, value)| import.system().variable(name).as_ref() != Some(value));
    changed.map(|(name, value)| (name.clone(), value.to_string_lossy().into_owned())).collect()
}

/// Returns the advice for an import that fails with an error which no recipe knows.
fn show_traceback(import: &Import<'_>, statement: &str) -> Fix {
    let python = import.installation.interpreter.path.to_string_lossy();
    let command = Shell::LOCAL.command([&python, "-c", statement]);
    Fix::from(format!("Run {command} to see the whole traceback."))
        .then("The usual reason is a dependency that is missing, or newer than the package expects.")
}
