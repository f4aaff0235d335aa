//! Opens a lock file, tells its format from its contents, and finds the Python that its project uses.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::file::{LockFile, Selection};
use super::{poetry, pylock, requirements, uv};
use crate::needs::lock_target::LockTarget;
use crate::packages::Python;
use crate::system::System;
use crate::text::{open_input, read_text};

/// The most bytes that a lock file may have, together with the files that it includes.
const MOST_BYTES: u64 = 32 << 20;

/// The most entries that it may have.
const MOST_ENTRIES: usize = 20_000;

/// The most bytes that are read of the small files beside it.
const MOST_BYTES_BESIDE: u64 = 1 << 20;

/// Reads a lock file, and finds the Python that it is installed for, if anything says so.
pub(super) fn open(system: &dyn System, target: &LockTarget) -> Result<(LockFile, Option<Python>)> {
    let bytes_left = Cell::new(MOST_BYTES);
    let read_file = |path: &Path| {
        read_within(system, path, &bytes_left).with_context(|| format!("cannot read {}", path.display()))
    };
    let path = &target.path;
    ensure!(!system.is_folder(path), "{} is a folder; name the lock file in it", path.display());
    let text = read_file(path)?;
    ensure!(!text.trim().is_empty(), "{} is empty", path.display());
    let beside = |name: &str| {
        system.read_text(&path.with_file_name(name), MOST_BYTES_BESIDE).ok().filter(|_| system.is_file(path))
    };
    let manifest = beside("pyproject.toml").and_then(|text| text.parse().ok()).unwrap_or_default();
    let selection =
        Selection { extras: target.extras.clone(), groups: target.groups.clone(), ..Selection::default() };
    let lock = parse_text(path, &text, &selection, &manifest, &read_file)?;
    lock.check_selection(&selection).with_context(|| path.display().to_string())?;
    ensure!(
        lock.entries.len() <= MOST_ENTRIES,
        "{} has more than {MOST_ENTRIES} packages, which is the limit",
        path.display()
    );

    let of_project = || beside(".python-version")?.lines().find_map(|line| line.trim().parse().ok());
    let of_environment = || python_after(&["version_info = ", "version = "], &beside(".venv/pyvenv.cfg")?);
    let comments: String =
        text.lines().take_while(|line| line.starts_with('#')).collect::<Vec<_>>().join("\n");
    let of_comments =
        || python_after(&["pip-compile with Python ", "--python-version ", "--python-version="], &comments);
    Ok((lock, target.python.or_else(of_comments).or_else(of_project).or_else(of_environment)))
}

/// Reads a lock file's `text`, in whichever format that is.
fn parse_text(
    path: &Path,
    text: &str,
    selection: &Selection,
    manifest: &toml::Table,
    read_file: &dyn Fn(&Path) -> Result<String>,
) -> Result<LockFile> {
    let name = &path.display().to_string();
    let first = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
        .unwrap_or_default();
    let has = |words: &str| text.contains(words);
    if first.starts_with("version = ") {
        uv::parse(name, text, selection, manifest)
    } else if has("[[packages]]") || first.starts_with("lock-version") || has("\ncreated-by = ") {
        pylock::parse(name, text, selection)
    } else if has("[[package]]") && !has("lock_version") {
        poetry::parse(name, text, selection, manifest)
    } else if first.starts_with(['[', '{']) || first.starts_with("version:") || first.starts_with("name:") {
        bail!(
            "{name} is none of uv.lock, pylock.toml, poetry.lock and a requirements file. Most tools can export \
             their pins as the last of these"
        )
    } else {
        requirements::parse(path, text, read_file)
    }
}

/// Reads a file, a pipe or standard input, and takes its size from `bytes_left`.
fn read_within(system: &dyn System, path: &Path, bytes_left: &Cell<u64>) -> Result<String> {
    let is_stream = system.is_this_machine() && !system.is_file(path);
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") if is_stream => Box::new(io::stdin()),
        _ if is_stream => Box::new(open_input(path)?),
        _ => Box::new(system.open_within(path, MOST_BYTES)?),
    };
    let mut limited = source.take(bytes_left.get() + 1);
    let text = read_text(&mut limited)?;
    ensure!(limited.limit() > 0, "it passes the limit of {} MiB", MOST_BYTES >> 20);
    bytes_left.set(limited.limit() - 1);
    Ok(text)
}

/// Reads the version of Python that follows one of some `leads` in a text.
fn python_after(leads: &[&str], text: &str) -> Option<Python> {
    leads.iter().find_map(|lead| text.split_once(lead)?.1.split_whitespace().next()?.parse().ok())
}
