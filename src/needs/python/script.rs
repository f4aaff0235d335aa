//! Deals with a script that stands in for the interpreter, such as pyenv's shim.
//!
//! Only running such a script shows which Python it starts, and which variables it sets.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::interpreter::python_on_path;
use crate::loader::Environment;
use crate::needs::Setting;
use crate::system::{System, ThisMachine, Variables};

/// The interpreter is a script that may not be run. Holds the script's path.
#[derive(Debug, thiserror::Error)]
#[error("{} is a script, which gpugate does not run, so what it starts is not known", .0.display())]
pub(super) struct ScriptNotRun(pub PathBuf);

/// The Python that a script has started.
pub(super) struct StartedPython {
    pub interpreter: PathBuf,
    /// All the variables that it was started with.
    pub variables: Variables,
}

/// Reads the text after the `#!` that a script starts with, up to 4 KiB. Any other file gives `None`.
pub(super) fn read_script_start(system: &dyn System, path: &Path) -> Option<String> {
    let start = system.read_start(path, 4096).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).into_owned())
}

/// Tells whether gpugate may run the script. It has to be on this machine, and unless `--verify` is given it has to be
/// one that the user runs anyway: the Python of `PATH`, or that of the command which `run` is about to start.
pub(super) fn may_run(script: &Path, setting: &Setting<'_>) -> bool {
    let system = &**setting.system;
    if !system.is_this_machine() {
        return false;
    }
    // A relative entry of `PATH`, such as `.`, leads to whatever the working folder holds, so it does not count. Nor
    // does an entry that the command which is judged has added.
    let on_path = python_on_path(&ThisMachine).filter(|path| path.is_absolute());
    let script = canonical_but_for_name(system, script);
    let is_the_script = |path: &Path| script.is_some() && canonical_but_for_name(system, path) == script;
    setting.is_verifying || on_path.as_deref().into_iter().chain(setting.launched_python).any(is_the_script)
}

/// Makes the folders of a path canonical, and keeps its last part. A link to a trusted script thus differs from that
/// script, as it must: a script may act on the name that it is started by.
fn canonical_but_for_name(system: &dyn System, path: &Path) -> Option<PathBuf> {
    let path = system.working_folder().ok()?.join(path);
    Some(system.canonical_path(path.parent()?).ok()?.join(path.file_name()?))
}

/// Runs the script, and has the Python that it starts describe itself. Ask [`may_run`] first.
#[cfg(feature = "probe")]
pub(super) fn run(script: &Path, environment: &Environment) -> Result<StartedPython> {
    use std::process::{Command, Stdio};
    use std::sync::mpsc;
    use std::time::Duration;

    use anyhow::Context;

    const DEADLINE: Duration = Duration::from_secs(10);

    let (reader, writer) = std::io::pipe()?;
    let mut command = Command::new(script);
    // With `-I -S`, Python runs no `.pth` file and finds no package.
    command.args(["-I", "-S", "-c", include_str!("describe_python.py")]);
    command.env_clear().envs(&environment.variables).current_dir(&environment.working_folder);
    command.stdin(Stdio::null()).stdout(writer).stderr(Stdio::null());
    let child =
        crate::worker::os::spawn(command).with_context(|| format!("cannot start {}", script.display()))?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(read_answer(reader)));
    let answer = receiver.recv_timeout(DEADLINE).ok().flatten();
    child.kill().exit();
    answer.with_context(|| {
        let (script, seconds) = (script.display(), DEADLINE.as_secs());
        format!(
            "{script} is a script, and did not start Python within {seconds} s; name the real interpreter"
        )
    })
}

/// Refuses to run the script, since this build starts no processes.
#[cfg(not(feature = "probe"))]
pub(super) fn run(script: &Path, _environment: &Environment) -> Result<StartedPython> {
    anyhow::bail!("{} is a script; name the real interpreter", script.display())
}

/// Parses what `describe_python.py` prints, such as `\0/usr/bin/python3\0HOME=/root\0LANG=C\0\0`.
#[cfg(feature = "probe")]
fn read_answer(output: impl std::io::Read) -> Option<StartedPython> {
    use std::io::{BufRead, BufReader};

    const MAX_BYTES: u64 = 16 << 20;

    // What comes before the first NUL was printed by the script itself.
    let mut fields = BufReader::new(output.take(MAX_BYTES))
        .split(0)
        .skip(1)
        .map_while(Result::ok)
        .take_while(|field| !field.is_empty())
        .map(|field| String::from_utf8_lossy(&field).into_owned());
    let interpreter = fields.next()?.into();
    let parse_variable =
        |field: String| field.split_once('=').map(|(name, value)| (name.to_owned(), value.into()));
    Some(StartedPython { interpreter, variables: fields.filter_map(parse_variable).collect() })
}
