//! Asks a script that stands in for Python, such as pyenv's shim, what it really starts.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::loader::Environment;
use crate::worker::os;

const DEADLINE: Duration = Duration::from_secs(10);
/// With `-I -S` Python runs no `.pth` file and finds no package. The empty field ends the answer.
const QUESTION: &str = "import os,sys
fields = ['\\0' + sys.executable] + [k + '=' + v for k, v in os.environ.items()]
sys.stdout.buffer.write(os.fsencode('\\0'.join(fields)) + b'\\0\\0')";

/// The real interpreter. `environment` gets the variables that the script sets.
pub(super) fn ask(script: &Path, environment: &mut Environment) -> Result<PathBuf> {
    let (reader, writer) = std::io::pipe()?;
    let mut command = Command::new(script);
    command.args(["-I", "-S", "-c", QUESTION]).stdin(Stdio::null()).stdout(writer).stderr(Stdio::null());
    let child = os::spawn(command).with_context(|| format!("cannot start {}", script.display()))?;
    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || {
        // What comes before the first NUL is the script's own chatter.
        let fields = BufReader::new(reader.take(16 << 20)).split(0).skip(1).map_while(Result::ok);
        let fields = fields.take_while(|field| !field.is_empty());
        sender.send(Vec::from_iter(fields.map(|field| String::from_utf8_lossy(&field).into_owned())))
    });
    let fields = answer.recv_timeout(DEADLINE).unwrap_or_default();
    child.kill().exit();
    let (executable, variables) = fields.split_first().with_context(|| {
        let (script, limit) = (script.display(), DEADLINE.as_secs());
        format!("{script} is a script, and did not start Python within {limit} s; name the real interpreter")
    })?;
    let pairs = variables.iter().filter_map(|field| field.split_once('='));
    environment.variables = pairs.map(|(name, value)| (name.to_owned(), value.into())).collect();
    Ok(executable.into())
}
