//! The commands that change the shell itself: its variables, its folder, its options and its active environment.

use std::path::Path;

use super::conditions;
use super::parse::MAX_SCRIPT_BYTES;
use super::state::{Jump, Ran, Status};
use super::utilities::look_up;
use super::words::Expander;
use crate::needs::command::conda;
use crate::needs::command::context::{UNKNOWN, is_among, is_known};
use crate::needs::command::invocation::{known, lost};

/// The builtins that change nothing that bears on a verdict.
const IDLE: &str = ": alias bind complete disown jobs kill shopt trap true ulimit umask unalias wait";

/// The builtins that scripts ask `type` about, and that no program has the name of.
const OFTEN_LOOKED_UP: &str = "cd command declare export getopts local pushd shopt source ulimit";

/// The functions that a site's own profile defines, and that set variables in ways which only running them shows.
const SITE_FUNCTIONS: &str = "deactivate ml module spack workon";

/// What the builtins need of the shell, beyond expanding words.
pub(super) trait Runner: Expander {
    /// Runs code in this shell. `name` is what a message calls it.
    fn run_code(&mut self, code: &str, name: &str) -> Ran;

    /// Adds to the output of the `$(...)` that is being worked out.
    fn print(&mut self, text: &str);
}

/// Runs the builtin of this name, if there is one.
pub(super) fn run(shell: &mut impl Runner, name: &str, arguments: &[String]) -> Option<Ran> {
    let state = shell.state();
    let operands: Vec<&str> =
        arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
    let first = arguments.first().map(String::as_str);
    let status = match (name, first) {
        _ if is_among(name, IDLE) => Status::True,
        ("false", _) => Status::False(None),
        ("test", _) => conditions::test(state, arguments).into(),
        ("[", _) => conditions::test(state, &arguments[..arguments.len().saturating_sub(1)]).into(),
        ("exit", _) => return Some(Err(Jump::Exit(status_of_code(name, first)))),
        ("return", _) => return Some(Err(Jump::Return(status_of_code(name, first)))),
        ("break", _) => return Some(Err(Jump::Break)),
        ("continue", _) => return Some(Err(Jump::Continue)),
        ("cd" | "pushd", _) => {
            return Some(change_folder(shell, operands.first().copied(), first == Some("-")));
        }
        ("popd", _) => return Some(change_folder(shell, None, true)),
        ("set", _) => set(shell, arguments),
        ("shift", _) => {
            let count = first.map_or(1, |count| count.parse().unwrap_or(usize::MAX));
            let can_shift = count < state.arguments.len();
            if can_shift && state.arguments.iter().all(|argument| argument != UNKNOWN) {
                state.arguments.drain(1..=count);
            }
            Some(can_shift).into()
        }
        ("unset", Some("-f")) => {
            state.functions.retain(|name, _| !operands.contains(&name.as_str()));
            Status::True
        }
        ("unset", _) => {
            operands.iter().for_each(|name| state.unset(name));
            Status::True
        }
        ("read" | "getopts" | "mapfile" | "readarray" | "let", _) | ("printf", Some("-v")) => {
            for operand in operands {
                state.set(operand.split('=').next().unwrap_or(operand), UNKNOWN.to_owned());
            }
            Status::Unknown
        }
        ("hash", Some("-r")) => Status::True,
        ("type" | "hash", _) | ("command", Some("-v" | "-V")) => {
            let program = operands.first().copied().unwrap_or_default();
            let is_inherited_function = state.context.get(&format!("BASH_FUNC_{program}%%")).is_some();
            let (status, output) = if state.functions.contains_key(program)
                || is_inherited_function
                || is_among(program, OFTEN_LOOKED_UP)
            {
                (Status::True, program.to_owned())
            } else {
                look_up(&state.context, program)
            };
            if !output.is_empty() {
                shell.print(if name == "command" { &output } else { UNKNOWN });
            }
            status
        }
        ("source", _) if state.is_dash => Status::lacking_in_dash("`source`"),
        ("source" | ".", Some(file)) => return Some(source(shell, file, &arguments[1..])),
        ("eval", _) => return Some(evaluate(shell, &arguments.join(" "))),
        (_, Some("activate")) if conda::MANAGERS.contains(&name) => {
            return Some(activate_conda(shell, name, operands.get(1).unwrap_or(&"base")));
        }
        ("module" | "ml", Some("list" | "avail")) => Status::True,
        _ if is_among(name, SITE_FUNCTIONS)
            || (conda::MANAGERS.contains(&name) && first == Some("deactivate")) =>
        {
            return Some(Err(lost(format!("only running `{name}` shows which variables it sets")).into()));
        }
        _ => return None,
    };
    Some(Ok(status))
}

fn status_of_code(builtin: &str, code: Option<&str>) -> Status {
    match code.map(str::parse::<i32>) {
        Some(Ok(0)) => Status::True,
        Some(Ok(code)) => Status::False((builtin == "exit").then(|| format!("it reaches `exit {code}`"))),
        _ => Status::Presumed,
    }
}

fn change_folder(shell: &mut impl Runner, target: Option<&str>, goes_back: bool) -> Ran {
    let state = shell.state();
    let target = target.map(str::to_owned).or_else(|| state.get(if goes_back { "OLDPWD" } else { "HOME" }));
    let folder = state.context.absolute(target.as_deref().unwrap_or(UNKNOWN));
    let may_be_there = state.may_have_changed_files() || !is_known(&folder.to_string_lossy());
    if !may_be_there && !state.context.system.is_folder(&folder) {
        return Ok(Status::False(Some(format!(
            "it changes to the folder {}, which does not exist",
            folder.display()
        ))));
    }
    let previous = std::mem::replace(&mut state.context.folder, folder);
    state.set_array("OLDPWD", vec![previous.to_string_lossy().into_owned()]);
    Ok(Status::True)
}

/// Runs `set`, with words such as `-euo pipefail` or `-- a b`.
fn set(shell: &mut impl Runner, arguments: &[String]) -> Status {
    let state = shell.state();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let Some(letters) = word.strip_prefix(['-', '+']).filter(|_| word != "--") else {
            let new_arguments = [word].into_iter().filter(|word| *word != "--").chain(words);
            state.arguments.splice(1.., new_arguments.cloned());
            break;
        };
        let long_name = letters.ends_with('o').then(|| words.next()).flatten().map(String::as_str);
        if letters.contains('e') || long_name == Some("errexit") {
            state.exits_on_failure = word.starts_with('-');
        }
        if letters.contains('u') || long_name == Some("nounset") {
            state.refuses_unset = word.starts_with('-');
        }
        if letters.contains('a') || long_name == Some("allexport") {
            state.exports_all = word.starts_with('-');
        }
    }
    Status::True
}

fn evaluate(shell: &mut impl Runner, code: &str) -> Ran {
    shell.run_code(known(code, "what `eval` runs")?, "the code that `eval` runs")
}

/// Runs `source`. A virtual environment's `activate` is read like any other script, since users add to it.
fn source(shell: &mut impl Runner, file: &str, arguments: &[String]) -> Ran {
    let state = shell.state();
    let context = &mut state.context;
    let on_path = || {
        let folders = context.get("PATH").filter(|_| !file.contains('/'))?;
        std::env::split_paths(&folders)
            .map(|folder| folder.join(file))
            .find(|path| context.system.is_file(path))
    };
    let path = on_path().unwrap_or(context.folder.join(file));
    known(&path.to_string_lossy(), "which file `source` reads")?;
    if !context.system.is_file(&path) {
        let reason = format!("it reads {}, which does not exist", path.display());
        return match (state.may_have_changed_files(), state.is_dash) {
            (true, _) => Err(lost(format!("{reason} yet")).into()),
            (false, true) => Err(Jump::Exit(Status::False(Some(reason)))),
            (false, false) => Ok(Status::False(Some(reason))),
        };
    }
    // conda's own scripts only define the function that runs `conda activate`.
    let mut ancestors = path.ancestors().skip(2).take(2);
    if let Some(root) =
        ancestors.find(|folder| context.system.is_folder(&folder.join("conda-meta"))).map(Path::to_owned)
        && ["bin/activate", "profile.d/conda.sh", "profile.d/mamba.sh"].iter().any(|end| path.ends_with(end))
    {
        context.set("CONDA_EXE", root.join("bin/conda").to_string_lossy());
        context.prepend_to_path(&root.join("condabin"));
        let name = arguments.first().map_or("base", String::as_str);
        return if path.ends_with("activate") {
            activate_conda(shell, "conda", name)
        } else {
            Ok(Status::True)
        };
    }
    let outer_arguments =
        (!arguments.is_empty()).then(|| state.arguments.splice(1.., arguments.to_vec()).collect());
    let outcome = run_file(shell, &path);
    if let Some(outer) = outer_arguments {
        shell.state().arguments.splice::<_, Vec<String>>(1.., outer);
    }
    outcome
}

/// Runs a file in this shell.
fn run_file(shell: &mut impl Runner, path: &Path) -> Ran {
    let state = shell.state();
    let name = path.to_string_lossy();
    let bytes = state.context.system.read_start(path, MAX_SCRIPT_BYTES as u64 + 1);
    let bytes = bytes.map_err(|error| lost(format!("{name} cannot be read: {error}")))?;
    let outer_file = state.elements("BASH_SOURCE");
    state.set_array("BASH_SOURCE", vec![name.to_string()]);
    let outcome = shell.run_code(&String::from_utf8_lossy(&bytes), &name);
    shell.state().set_array("BASH_SOURCE", outer_file);
    match outcome {
        Err(Jump::Return(status)) => Ok(status),
        outcome => outcome,
    }
}

fn activate_conda(shell: &mut impl Runner, manager: &str, name: &str) -> Ran {
    let context = &mut shell.state().context;
    let found = conda::find_environment(context, manager, known(name, "which environment is activated")?);
    let prefix = found.ok_or_else(|| lost(format!("gpugate does not find the conda environment {name}")))?;
    for script in conda::activate(context, &prefix) {
        let before = shell.state().clone();
        let outcome = run_file(shell, &script);
        // Many packages bring such a script, and few of those bear on a launch.
        let text = before.context.read(&script).unwrap_or_default();
        let is_followed = outcome.is_ok() && shell.state().context.first_unknown().is_none();
        if !is_followed
            && ["LD_LIBRARY_PATH", "PYTHONPATH", "_VISIBLE_DEVICES"].iter().all(|name| !text.contains(name))
        {
            *shell.state() = before;
        } else {
            outcome?;
        }
    }
    Ok(Status::True)
}
