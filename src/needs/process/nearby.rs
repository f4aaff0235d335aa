//! Lists folders that often hold a library which the loader misses, because it does not search them.
//!
//! A pattern for folders may start with a variable such as `$HOME`, and may have `*` in any later part.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::backend::BACKENDS;
use crate::loader::{Environment, Process};
use crate::system::System;
use crate::text::Glob;

/// Patterns for where people install libraries. The loader searches `/usr/local/lib` only once `ldconfig` has run.
const LIBRARY_FOLDERS: [&str; 4] =
    ["$CONDA_PREFIX/lib", "$CONDA_PREFIX/Library/bin", "/usr/local/lib", "/usr/local/lib64"];

/// Patterns for where Python's wheels are installed.
const PYTHON_SITES: [&str; 5] = [
    "$VIRTUAL_ENV/lib/python3*/site-packages",
    "$VIRTUAL_ENV/Lib/site-packages",
    "$CONDA_PREFIX/lib/python3*/site-packages",
    "$HOME/.local/lib/python3*/site-packages",
    "/usr/local/lib/python3*/*-packages",
];

/// Lists the folders to look in, the nearest first: beside the process's own files, then in wheels, then in toolkits.
/// `known_sites` are `site-packages` folders that the process is known to use.
pub(super) fn list_folders(process: &Process, known_sites: &[PathBuf]) -> Vec<PathBuf> {
    let environment = process.environment();
    let process_folders: Vec<&Path> = process
        .files()
        .iter()
        .filter(|file| !file.via.is_system())
        .filter_map(|file| file.path.parent())
        .filter(|folder| folder.is_absolute())
        .collect();

    let mut folders = Vec::new();
    for folder in &process_folders {
        let parent = folder.parent().unwrap_or(folder);
        folders.extend([folder.to_path_buf(), folder.join("lib"), parent.join("lib"), parent.join("lib64")]);
    }
    if process.ignores_variables()
        && let Some(ignored) = environment.variables.get("LD_LIBRARY_PATH")
    {
        folders.extend(std::env::split_paths(ignored));
    }
    for site in known_sites.iter().chain(&guess_python_sites(environment, &process_folders)) {
        let patterns = BACKENDS.iter().flat_map(|backend| backend.libraries.wheel_folders);
        folders.extend(patterns.flat_map(|pattern| match_under(&*environment.system, site, pattern)));
    }
    let toolkits = BACKENDS.iter().flat_map(|backend| backend.libraries.toolkit_folders);
    folders.extend(toolkits.chain(&LIBRARY_FOLDERS).flat_map(|pattern| expand_pattern(environment, pattern)));

    let mut seen = HashSet::new();
    folders.retain(|folder| seen.insert(folder.clone()));
    folders
}

/// Lists the `site-packages` folders that hold a file of the process, then that of the program's prefix, then the usual
/// ones. The first of `process_folders` holds the program itself.
fn guess_python_sites(environment: &Environment, process_folders: &[&Path]) -> Vec<PathBuf> {
    let enclosing = process_folders
        .iter()
        .filter_map(|folder| folder.ancestors().find(|ancestor| ancestor.ends_with("site-packages")));
    let mut sites: Vec<PathBuf> = enclosing.map(Path::to_owned).collect();
    if let Some(bin) = process_folders.first() {
        sites.extend(match_under(
            &*environment.system,
            bin.parent().unwrap_or(bin),
            "lib/python3*/site-packages",
        ));
    }
    sites.extend(PYTHON_SITES.iter().flat_map(|pattern| expand_pattern(environment, pattern)));
    sites
}

/// Lists the folders that match a pattern which starts with `/` or with a variable.
fn expand_pattern(environment: &Environment, pattern: &str) -> Vec<PathBuf> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let start = match first.strip_prefix('$') {
        Some(name) => environment.variables.get(name).map(Path::new),
        None => Some(Path::new("/")),
    };
    start.map(|start| match_under(&*environment.system, start, rest)).unwrap_or_default()
}

/// Lists the folders under `start` that match a relative pattern. Later names, which are newer versions, come first.
fn match_under(system: &dyn System, start: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![start.to_owned()];
    for part in pattern.split('/') {
        let entries_matching = |folder: &PathBuf| -> Vec<PathBuf> {
            if !part.contains('*') {
                return vec![folder.join(part)];
            }
            let glob = Glob::new(part);
            system
                .names_in(folder)
                .iter()
                .rev()
                .filter(|name| glob.matches(name))
                .map(|name| folder.join(name))
                .collect()
        };
        found = found.iter().flat_map(entries_matching).filter(|path| system.is_folder(path)).collect();
    }
    found
}
