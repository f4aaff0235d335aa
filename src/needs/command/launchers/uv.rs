//! Follows `uv run`, which first brings a project's environment into line with its lock file.

use std::path::{Path, PathBuf};

use super::launcher::{Launch, Next};
use super::options::Options;
use super::projects::lookup;
use super::uv_lock::first_change;
use crate::needs::command::context::Context;
use crate::needs::command::invocation::{Followed, lost};
use crate::needs::lock::Selection;

/// The options with which uv runs the command in an environment that it makes for the purpose, or changes the usual one.
const CHANGING: [&str; 9] = [
    "--with",
    "--with-editable",
    "--with-requirements",
    "--isolated",
    "--upgrade",
    "--upgrade-package",
    "--reinstall",
    "--reinstall-package",
    "--exact",
];

pub(super) fn run(mut launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, .. } = &mut launch;
    let context = &mut invocation.context;
    if let Some(option) = options.first_of(&CHANGING) {
        return Err(lost(format!("`uv run {option}` would first change the environment")));
    }
    if let Some(folder) = options.value("--directory") {
        context.folder = context.absolute(folder);
    }
    let first = options.rest.first().cloned().unwrap_or_default();
    let is_script = first.ends_with(".py") || first == "-" || options.has("--script");
    // Such a comment, of PEP 723, lists the script's own dependencies.
    if is_script
        && context.read(first.as_ref()).is_some_and(|code| code.lines().any(|line| line == "# /// script"))
    {
        return Err(lost(format!(
            "uv would first make an environment for the dependencies that {first} lists"
        )));
    }
    let prefix = match find_project(context, options) {
        Some(project) => Some(environment_of_project(context, options, &project)?),
        None => environment_outside_project(context, options)?,
    };
    if let Some(prefix) = prefix {
        context.activate(&prefix, "VIRTUAL_ENV");
    }
    let python = if context.locate("python").is_some() { "python" } else { "python3" };
    let lead: &[&str] = match (options.has("-m"), is_script) {
        (true, _) => &[python, "-m"],
        (false, true) => &[python],
        (false, false) => &[],
    };
    options.rest.splice(..0, lead.iter().map(|word| (*word).to_owned()));
    match options.value("--env-file").map(str::to_owned).or_else(|| context.get("UV_ENV_FILE")) {
        Some(file) if !options.has("--no-env-file") => {
            // The file's lines are assignments, and a variable that is set already keeps its value.
            let text = context.read(file.as_ref()).ok_or_else(|| lost(format!("{file} cannot be read")))?;
            let name_in =
                |line: &str| Some(line.trim_start_matches("export ").split_once('=')?.0.trim().to_owned());
            let new =
                text.lines().filter(|line| name_in(line).is_some_and(|name| context.get(&name).is_none()));
            let assignments = new.collect::<Vec<_>>().join("\n");
            launch.start_code(format!("set -a\n{assignments}\nexec \"$@\""))
        }
        _ => launch.start_rest(0),
    }
}

/// Finds the folder of the project that uv would run in.
fn find_project(context: &Context, options: &Options) -> Option<PathBuf> {
    let mut start = context.clone();
    start.folder = options
        .value("--project")
        .map(|folder| context.absolute(folder))
        .or(context.path_in("UV_PROJECT"))
        .unwrap_or(start.folder);
    let folder = start.nearest_folder_with("pyproject.toml").filter(|_| !options.has("--no-project"))?;
    let manifest = context.read_toml(&folder.join("pyproject.toml"))?;
    let is_managed =
        lookup(&manifest, &["tool", "uv", "managed"]).and_then(toml::Value::as_bool) != Some(false);
    is_managed.then_some(folder)
}

fn environment_of_project(context: &Context, options: &Options, project: &Path) -> Followed<PathBuf> {
    let is_workspace = |folder: &&Path| {
        let manifest = context.read_toml(&folder.join("pyproject.toml"));
        manifest.is_some_and(|manifest| lookup(&manifest, &["tool", "uv", "workspace"]).is_some())
    };
    let root = project.ancestors().find(is_workspace).unwrap_or(project);
    let active = context.path_in("VIRTUAL_ENV").filter(|_| options.has("--active"));
    let prefix = active
        .unwrap_or_else(|| root.join(context.get("UV_PROJECT_ENVIRONMENT").unwrap_or(".venv".to_owned())));
    if !context.system.is_file(&prefix.join("pyvenv.cfg")) {
        return Err(lost(format!("uv would first make the environment {}", prefix.display())));
    }
    let is_on = |option, variable| {
        options.has(option) || context.get(variable).is_some_and(|value| ["1", "true"].contains(&&*value))
    };
    if is_on("--no-sync", "UV_NO_SYNC") {
        return Ok(prefix);
    }
    if let Some(option) = options.first_of(&["--python", "--package", "--all-packages", "--only-group"]) {
        return Err(lost(format!("`uv run {option}` may first change the environment")));
    }
    let selection = Selection {
        extras: options.values("--extra").map(str::to_owned).collect(),
        groups: options.values("--group").map(str::to_owned).collect(),
        has_all_extras: options.has("--all-extras"),
        has_all_groups: options.has("--all-groups"),
        skips_default_groups: is_on("--no-dev", "UV_NO_DEV") || options.has("--no-default-groups"),
    };
    match first_change(context, root, project, &prefix, &selection, is_on("--frozen", "UV_FROZEN")) {
        Some(change) => Err(lost(format!("uv would first {change}; run `uv sync`, or pass --no-sync"))),
        None => Ok(prefix),
    }
}

/// Finds the environment that uv takes where there is no project. Without one, it takes the Python of `PATH`.
fn environment_outside_project(context: &Context, options: &Options) -> Followed<Option<PathBuf>> {
    let Some(request) = options.value("--python").map(str::to_owned).or(context.get("UV_PYTHON")) else {
        let nearest = || Some(context.nearest_folder_with(".venv/pyvenv.cfg")?.join(".venv"));
        return Ok(context.path_in("VIRTUAL_ENV").or_else(nearest));
    };
    let path = context.absolute(&request);
    let is_environment =
        |folder: &&Path| request.contains('/') && context.system.is_file(&folder.join("pyvenv.cfg"));
    let prefix = path.ancestors().take(3).find(is_environment);
    Ok(Some(
        prefix
            .ok_or_else(|| lost(format!("only running uv shows which Python it takes for {request}")))?
            .to_owned(),
    ))
}
