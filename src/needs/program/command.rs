//! Works out what a system makes of a command: which file it starts, and which interpreter a script names.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::system::System;

/// Finds the file that `run` would start for the first word of a command. Finding none is not an error here, since the
/// attempt to start the command reports that.
pub(crate) fn locate(system: &dyn System, command: &OsStr) -> Option<PathBuf> {
    let is_path = Path::new(command).parent().is_some_and(|folder| !folder.as_os_str().is_empty());
    let folders = if is_path { vec![PathBuf::new()] } else { command_folders(system) };
    let mut with_suffix = command.to_owned();
    if system.os() == "windows" {
        with_suffix.push(".exe");
    }
    let mut candidates = folders.iter().flat_map(|folder| [folder.join(&with_suffix), folder.join(command)]);
    candidates.find(|path| system.is_file(path) && system.may_execute(path))
}

/// Lists the folders in which a command's name is looked up.
fn command_folders(system: &dyn System) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    // On Windows, Rust's `Command` first looks beside the program that calls it.
    if system.os() == "windows" {
        folders.extend(system.gpugate_program().as_deref().and_then(Path::parent).map(Path::to_owned));
    }
    folders.extend(std::env::split_paths(&system.variable("PATH").unwrap_or_else(|| "/bin:/usr/bin".into())));
    folders
}

/// Reads the interpreter and its argument from a script's first line, such as `#!/bin/sh -e`. Any other file gives
/// `None`.
///
/// The line is read as Linux reads it. So a carriage return is a part of the name, and all that follows the name is one
/// argument.
pub(crate) fn first_line_of(system: &dyn System, script: &Path) -> Option<Vec<String>> {
    /// The most bytes that Linux reads of that line, which is its `BINPRM_BUF_SIZE`.
    const LONGEST_LINE: u64 = 256;
    let start = system.read_start(script, LONGEST_LINE).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|byte| b"\n\0".contains(byte)).next()?;
    let line = String::from_utf8_lossy(line);
    let words = line.trim_matches([' ', '\t']).splitn(2, [' ', '\t']);
    Some(words.map(|word| word.trim_start_matches([' ', '\t']).to_owned()).collect())
}
