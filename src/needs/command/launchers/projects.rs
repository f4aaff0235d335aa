//! The launchers that run a command inside an environment which they manage: conda, Poetry, Pixi and pyenv.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use sha2::{Digest, Sha256};
use toml::Value;

use super::launcher::{Launch, Next};
use crate::needs::command::conda;
use crate::needs::command::context::{Context, UNKNOWN};
use crate::needs::command::invocation::{Followed, known, lost, stopped};
use crate::needs::python::metadata::normalize_name;

/// Returns the value at a path of keys.
pub(super) fn lookup<'a>(table: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(table, |table, key| table.get(key))
}

/// Returns the shell's code for running its arguments in a conda environment, after some more `lines`.
fn code_to_run_in(prefix: &Path, lines: &str) -> String {
    format!("conda activate {}\n{lines}", quoted(&prefix.to_string_lossy()))
}

fn quoted(word: &str) -> String {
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

pub(super) fn poetry_run(mut launch: Launch<'_>) -> Followed<Next> {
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
    let in_home =
        |variable, usual| context.path_in(variable).or_else(|| Some(context.path_in("HOME")?.join(usual)));
    let of_user = context
        .path_in("POETRY_CONFIG_DIR")
        .or_else(|| Some(in_home("XDG_CONFIG_HOME", ".config")?.join("pypoetry")));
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
        .or_else(|| Some(in_home("XDG_CACHE_HOME", ".cache")?.join("pypoetry")));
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

pub(super) fn pixi_run(mut launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, .. } = &mut launch;
    let context = &mut invocation.context;
    let given = options.value("--manifest-path").map(|path| context.absolute(path));
    let start = given.map(|path| if context.system.is_file(&path) { path.with_file_name("") } else { path });
    let read_manifest = |folder: &Path| {
        let in_pyproject =
            || lookup(&context.read_toml(&folder.join("pyproject.toml"))?, &["tool", "pixi"]).cloned();
        Some((folder.to_owned(), context.read_toml(&folder.join("pixi.toml")).or_else(in_pyproject)?))
    };
    let found = start.as_ref().unwrap_or(&context.folder).ancestors().find_map(read_manifest);
    let (root, manifest) = found.ok_or_else(|| lost("gpugate does not find the workspace of pixi"))?;
    let prefix = root.join(".pixi/envs").join(options.value("-e").unwrap_or("default"));

    let installed = context.system.names_in(&prefix.join("conda-meta"));
    let is_installed =
        |name: &String| installed.iter().any(|record| record.rsplitn(3, '-').nth(2) == Some(name));
    let dependencies = manifest.get("dependencies").and_then(Value::as_table);
    let installs = options.first_of(&["--no-install", "--as-is"]).is_none();
    if !context.system.is_folder(&prefix.join("conda-meta"))
        || (installs && !dependencies.is_none_or(|names| names.keys().all(is_installed)))
    {
        return Err(lost(format!("pixi would first install packages into {}", prefix.display())));
    }
    context.set("PIXI_PROJECT_ROOT", root.to_string_lossy());
    let scripts =
        lookup(&manifest, &["activation", "scripts"]).and_then(Value::as_array).into_iter().flatten();
    let source =
        |script: &Value| Some(format!(". {}\n", quoted(&root.join(script.as_str()?).to_string_lossy())));
    let mut lines: String = scripts.filter_map(source).collect();
    lines += &exports(lookup(&manifest, &["activation", "env"]));

    let name = options.rest.first().cloned().unwrap_or_default();
    let Some(task) = lookup(&manifest, &["tasks", &name]) else {
        if manifest.to_string().contains(&format!(" {name} = "))
            && context.locate(&name).is_none()
            && !context.system.exists(&prefix.join("bin").join(&name))
        {
            return Err(lost(format!("the task {name} belongs to a feature or a platform of the workspace")));
        }
        // A command that is one word is a line for Pixi's shell.
        let line =
            if options.rest.len() == 1 { name.replace(UNKNOWN, "$RANDOM") } else { "exec \"$@\"".to_owned() };
        return launch.start_code(code_to_run_in(&prefix, &(lines + &line)));
    };
    let line = match task.get("cmd").unwrap_or(task) {
        _ if task.get("depends-on").or(task.get("args")).is_some() => None,
        Value::Array(words) => {
            words.iter().map(Value::as_str).collect::<Option<Vec<_>>>().map(|words| words.join(" "))
        }
        line => line.as_str().map(str::to_owned),
    };
    let line =
        line.ok_or_else(|| lost(format!("pixi's task {name} has arguments or other tasks of its own")))?;
    context.folder = root.join(task.get("cwd").and_then(Value::as_str).unwrap_or_default());
    options.rest.remove(0);
    launch.start_code(code_to_run_in(
        &prefix,
        &format!("{lines}{}{} \"$@\"", exports(task.get("env")), line.trim_end()),
    ))
}

/// Writes a table of Pixi's variables as lines for a shell. Pixi has a shell expand their values too.
fn exports(variables: Option<&Value>) -> String {
    let export = |(name, value): (&String, &Value)| Some(format!("export {name}=\"{}\"\n", value.as_str()?));
    variables.and_then(Value::as_table).into_iter().flatten().filter_map(export).collect()
}

/// Follows `pyenv exec`, which is what each of pyenv's shims runs.
pub(super) fn pyenv_exec(mut launch: Launch<'_>) -> Followed<Next> {
    let context = &mut launch.invocation.context;
    let root = context
        .path_in("PYENV_ROOT")
        .or_else(|| Some(context.path_in("HOME")?.join(".pyenv")))
        .unwrap_or_default();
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
