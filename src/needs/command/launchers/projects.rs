//! The launchers that run a command inside an environment which they manage: conda and pyenv, and what
//! the others of that kind share.

use std::path::Path;

use toml::Value;

use super::launcher::{Launch, Next};
use crate::needs::command::conda;
use crate::needs::command::invocation::{Followed, known, lost, stopped};

/// Returns the value at a path of keys.
pub(super) fn lookup<'a>(table: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(table, |table, key| table.get(key))
}

/// Returns the shell's code for running in a conda environment: `lines` follow its activation.
pub(super) fn code_to_run_in(prefix: &Path, lines: &str) -> String {
    format!("conda activate {}\n{lines}", quoted(&prefix.to_string_lossy()))
}

pub(super) fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub(super) fn conda_run(mut launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, program } = &mut launch;
    let manager = invocation.name().to_owned();
    let context = &mut invocation.context;
    context.set("CONDA_EXE", program.to_string_lossy());
    if let Some(root) = options.value("-r") {
        context.set("MAMBA_ROOT_PREFIX", root);
    }
    let by_path = options.value("-p").map(|prefix| context.absolute(prefix).to_string_lossy().into_owned());
    let name = by_path
        .or(options.value("-n").map(str::to_owned))
        .or(context.get("CONDA_PREFIX"))
        .unwrap_or("base".into());
    let prefix = conda::find_environment(context, &manager, known(&name, "which environment it runs in")?);
    let prefix = prefix.ok_or_else(|| match options.value("-p") {
        Some(_) => stopped(&format!("{name} is not a conda environment")),
        None => lost(format!("gpugate does not find the conda environment {name}")),
    })?;
    if let Some(folder) = options.value("--cwd") {
        context.folder = context.absolute(folder);
    }
    for (name, value) in options.values("-e").filter_map(|setting| setting.split_once('=')) {
        context.set(name, value);
    }
    launch.start_code(code_to_run_in(&prefix, "exec \"$@\""))
}

/// Follows `pyenv exec`, which is what each of pyenv's shims runs.
pub(super) fn pyenv_exec(mut launch: Launch<'_>) -> Followed<Next> {
    let context = &mut launch.invocation.context;
    let root = context.path_in_or_at_home("PYENV_ROOT", ".pyenv").unwrap_or_default();
    let file = context
        .nearest_folder_with(".python-version")
        .map_or(root.join("version"), |folder| folder.join(".python-version"));
    let versions = context.get("PYENV_VERSION").or_else(|| context.read(&file)).unwrap_or_default();
    let program = launch.options.rest.first().cloned().unwrap_or_default();
    let folders =
        versions.split([':', '\n', '\r', ' ']).map(|version| root.join("versions").join(version).join("bin"));
    let folder = folders.into_iter().find(|folder| context.system.is_file(&folder.join(&program)));
    context.prepend_to_path(
        &folder.ok_or_else(|| lost(format!("only running pyenv shows which {program} it takes")))?,
    );
    launch.start_rest(0)
}
