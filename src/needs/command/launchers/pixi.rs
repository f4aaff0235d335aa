//! Follows `pixi run` into a workspace's environment, and into its tasks.

use std::path::{Path, PathBuf};

use toml::Value;

use super::launcher::{Launch, Next};
use super::pixi_lock;
use super::projects::{code_to_run_in, lookup, quoted};
use crate::needs::command::context::{Context, UNKNOWN};
use crate::needs::command::invocation::{Followed, lost};

pub(super) fn run(mut launch: Launch<'_>) -> Followed<Next> {
    let Launch { invocation, options, .. } = &mut launch;
    let context = &mut invocation.context;
    let start = context.absolute(options.value("--manifest-path").unwrap_or("."));
    let (root, manifest) =
        find_workspace(context, &start).ok_or_else(|| lost("gpugate does not find the workspace of pixi"))?;
    let environment = options.value("-e").unwrap_or("default");
    let prefix = root.join(".pixi/envs").join(environment);
    if options.first_of(&["--no-install", "--as-is"]).is_none()
        && let Some(lacking) = pixi_lock::first_lacking(context, &root, &manifest, environment, &prefix)
    {
        return Err(lost(format!("pixi would first install {lacking} into {}", prefix.display())));
    }
    context.set("PIXI_PROJECT_ROOT", root.to_string_lossy());

    let name = options.rest.first().cloned().unwrap_or_default();
    let line = match lookup(&manifest, &["tasks", &name]) {
        Some(task) => {
            context.folder = root.join(task.get("cwd").and_then(Value::as_str).unwrap_or_default());
            options.rest.remove(0);
            code_of_task(task)
                .ok_or_else(|| lost(format!("pixi's task {name} has arguments or other tasks of its own")))?
        }
        None if has_task_within(&manifest, &name) => {
            return Err(lost(format!("the task {name} belongs to a feature or a platform of the workspace")));
        }
        // A command that is one word is a line for Pixi's shell.
        None if options.rest.len() == 1 => name.replace(UNKNOWN, "$RANDOM"),
        None => "exec \"$@\"".to_owned(),
    };
    launch.start_code(code_to_run_in(&prefix, &(code_of_activation(&root, &manifest) + &line)))
}

/// Finds the nearest workspace at or above `start`, and returns its folder and its settings.
fn find_workspace(context: &Context, start: &Path) -> Option<(PathBuf, Value)> {
    start.ancestors().find_map(|folder| {
        let in_pyproject =
            || lookup(&context.read_toml(&folder.join("pyproject.toml"))?, &["tool", "pixi"]).cloned();
        Some((folder.to_owned(), context.read_toml(&folder.join("pixi.toml")).or_else(in_pyproject)?))
    })
}

/// Tells whether a table of `tasks` at any depth has this one.
fn has_task_within(settings: &Value, name: &str) -> bool {
    let mut tables = settings.as_table().into_iter().flat_map(toml::Table::values);
    lookup(settings, &["tasks", name]).is_some() || tables.any(|table| has_task_within(table, name))
}

fn code_of_activation(root: &Path, manifest: &Value) -> String {
    let scripts =
        lookup(manifest, &["activation", "scripts"]).and_then(Value::as_array).into_iter().flatten();
    let source =
        |script: &Value| Some(format!(". {}\n", quoted(&root.join(script.as_str()?).to_string_lossy())));
    scripts.filter_map(source).collect::<String>() + &exports(lookup(manifest, &["activation", "env"]))
}

/// Writes a task as code for a shell, unless it has arguments of its own or depends on other tasks.
fn code_of_task(task: &Value) -> Option<String> {
    let line = match task.get("cmd").unwrap_or(task) {
        _ if task.get("depends-on").or(task.get("args")).is_some() => return None,
        Value::Array(words) => words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(" "),
        line => line.as_str()?.to_owned(),
    };
    Some(format!("{}{} \"$@\"", exports(task.get("env")), line.trim_end()))
}

/// Writes a table of Pixi's variables as lines for a shell. Pixi has a shell expand their values too.
fn exports(variables: Option<&Value>) -> String {
    let export = |(name, value): (&String, &Value)| Some(format!("export {name}=\"{}\"\n", value.as_str()?));
    variables.and_then(Value::as_table).into_iter().flatten().filter_map(export).collect()
}
