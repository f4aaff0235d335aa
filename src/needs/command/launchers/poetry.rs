//! Follows `poetry run` into the environment that Poetry keeps for a project.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use sha2::{Digest, Sha256};
use toml::Value;

use super::launcher::{Launch, Next};
use super::projects::lookup;
use crate::needs::command::context::Context;
use crate::needs::command::invocation::{Followed, lost, stopped};
use crate::packages::normalize_name;

pub(super) fn run(mut launch: Launch<'_>) -> Followed<Next> {
    let context = &mut launch.invocation.context;
    if let Some(folder) = launch.options.value("-C") {
        context.folder = context.absolute(folder);
    }
    let mut from_project = context.clone();
    from_project.folder = context.absolute(launch.options.value("-P").unwrap_or("."));
    let project = from_project.nearest_folder_with("pyproject.toml");
    let project =
        project.ok_or_else(|| stopped("poetry finds no pyproject.toml in this folder or above it"))?;
    if let Some(prefix) = environment_of_poetry(context, &project)? {
        context.activate(&prefix, "VIRTUAL_ENV");
    }
    launch.start_rest(0)
}

/// Finds the environment that Poetry keeps for a project. It is `None` if Poetry is set to keep none.
fn environment_of_poetry(context: &Context, project: &Path) -> Followed<Option<PathBuf>> {
    let of_user = context
        .path_in("POETRY_CONFIG_DIR")
        .or_else(|| Some(context.path_in_or_at_home("XDG_CONFIG_HOME", ".config")?.join("pypoetry")));
    let files =
        [project.join("poetry.toml")].into_iter().chain(of_user.map(|folder| folder.join("config.toml")));
    let tables: Vec<Value> = files.filter_map(|file| context.read_toml(&file)).collect();
    let setting = |keys: &[&str]| {
        let in_files = || tables.iter().find_map(|table| lookup(table, keys));
        let text_of = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        context
            .get(&format!("POETRY_{}", keys.join("_").replace('-', "_").to_uppercase()))
            .or_else(|| in_files().map(text_of))
    };
    let is_off = |key| setting(&["virtualenvs", key]).is_some_and(|value| value == "false" || value == "0");

    let cache = setting(&["cache-dir"])
        .map(PathBuf::from)
        .or_else(|| Some(context.path_in_or_at_home("XDG_CACHE_HOME", ".cache")?.join("pypoetry")));
    let folder = setting(&["virtualenvs", "path"])
        .map(PathBuf::from)
        .unwrap_or(cache.unwrap_or_default().join("virtualenvs"));
    let stem = name_of_poetry_environment(context, project).unwrap_or_default();
    // `poetry env use` records its choice here, and that choice comes before an environment that is active.
    let choices = context.read_toml(&folder.join("envs.toml"));
    let chosen = choices.as_ref().and_then(|choices| lookup(choices, &[&stem, "minor"])?.as_str());
    let of_conda = context
        .path_in("CONDA_PREFIX")
        .filter(|_| context.get("CONDA_DEFAULT_ENV").as_deref() != Some("base"));
    if let Some(active) = context.path_in("VIRTUAL_ENV").or(of_conda).filter(|_| chosen.is_none()) {
        return Ok(Some(active));
    }
    if context.system.is_folder(&project.join(".venv")) && !is_off("in-project") {
        return Ok(Some(project.join(".venv")));
    }
    let start = format!("{stem}-py{}", chosen.unwrap_or_default());
    let names: Vec<String> =
        context.system.names_in(&folder).into_iter().filter(|name| name.starts_with(&start)).collect();
    match &names[..] {
        _ if is_off("create") => Ok(None),
        [only] => Ok(Some(folder.join(only))),
        [] => Err(lost("poetry would first make an environment for the project")),
        _ => Err(lost("only running poetry shows which of the project's environments it takes")),
    }
}

/// Returns the name of a project's environments without the version of Python: the project's own name, and a hash of
/// its path.
fn name_of_poetry_environment(context: &Context, project: &Path) -> Option<String> {
    let manifest = context.read_toml(&project.join("pyproject.toml"))?;
    let name = lookup(&manifest, &["project", "name"]).or(lookup(&manifest, &["tool", "poetry", "name"]));
    let name = normalize_name(name.and_then(Value::as_str).unwrap_or("non-package-mode"));
    let hash = URL_SAFE.encode(Sha256::digest(context.system.canonical_or_given(project).to_str()?));
    Some(format!("{}-{}", name.chars().take(42).collect::<String>(), &hash[..8]))
}
