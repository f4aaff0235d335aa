//! Keeps an output from replacing a file that the same command reads.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// `inputs` are files, folders, or `-` for standard input.
pub(super) fn refuse<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    // A new file replaces nothing, and a terminal or a pipe is only written to.
    let Some(real) = output.canonicalize().ok().filter(|real| real.is_file()) else { return Ok(()) };
    for input in inputs {
        let named = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
        let is_read = named.canonicalize().is_ok_and(|input| real.starts_with(input));
        ensure!(!is_read, "{} is an input, and would be overwritten: choose another path", output.display());
    }
    Ok(())
}

/// The same for every spelling of a path, even before its file exists.
pub(super) fn identity(path: &Path) -> PathBuf {
    let folder =
        path.parent().map(|folder| Path::new(".").join(folder)).and_then(|folder| folder.canonicalize().ok());
    let in_folder = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
    path.canonicalize().ok().or(in_folder).unwrap_or_else(|| path.to_owned())
}
