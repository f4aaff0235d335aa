//! Folders that the loader may not search, and that often hold the library that it misses.

use std::path::{Path, PathBuf};

use crate::backend::BACKENDS;
use crate::loader::{Environment, Process};
use crate::text::Glob;

/// `/usr/local/lib` is searched only once `ldconfig` has run.
const USUAL: [&str; 4] =
    ["$CONDA_PREFIX/lib", "$CONDA_PREFIX/Library/bin", "/usr/local/lib", "/usr/local/lib64"];
const SITES: [&str; 5] = [
    "$VIRTUAL_ENV/lib/python3*/site-packages",
    "$VIRTUAL_ENV/Lib/site-packages",
    "$CONDA_PREFIX/lib/python3*/site-packages",
    "$HOME/.local/lib/python3*/site-packages",
    "/usr/local/lib/python3*/*-packages",
];

/// The nearest first: beside the process's own files, then in wheels, then in toolkits.
pub(crate) fn folders(process: &Process, sites: &[PathBuf]) -> Vec<PathBuf> {
    let environment = process.environment();
    let rooted = |pattern: &&str| expand(environment, pattern);
    let own =
        process.files().iter().filter(|file| !file.via.is_system()).filter_map(|file| file.path.parent());
    let own: Vec<&Path> = own.filter(|folder| folder.is_absolute()).collect();
    let beside = own.iter().flat_map(|folder| {
        let above = folder.parent().unwrap_or(folder);
        [folder.to_path_buf(), folder.join("lib"), above.join("lib"), above.join("lib64")]
    });
    let mut folders: Vec<PathBuf> = beside.collect();

    if let Some(ignored) =
        environment.variables.get("LD_LIBRARY_PATH").filter(|_| process.ignores_variables())
    {
        folders.extend(std::env::split_paths(ignored));
    }

    let around = own.iter().flat_map(|folder| folder.ancestors().find(|own| own.ends_with("site-packages")));
    let of_prefix =
        own.iter().take(1).flat_map(|bin| under(bin.parent().unwrap_or(bin), "lib/python3*/site-packages"));
    let known = sites.iter().cloned().chain(around.map(Path::to_owned));
    for site in known.chain(of_prefix).chain(SITES.iter().flat_map(rooted)) {
        let patterns = BACKENDS.iter().flat_map(|backend| backend.libraries.wheel_folders);
        folders.extend(patterns.flat_map(|pattern| under(&site, pattern)));
    }
    let toolkits = BACKENDS.iter().flat_map(|backend| backend.libraries.toolkit_folders);
    folders.extend(toolkits.chain(&USUAL).flat_map(rooted));
    let mut seen = std::collections::HashSet::new();
    folders.retain(|folder| seen.insert(folder.clone()));
    folders
}

fn expand(environment: &Environment, pattern: &str) -> Vec<PathBuf> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    let start = match first.strip_prefix('$') {
        Some(name) => environment.variables.get(name).map(PathBuf::from),
        None => Some(environment.root.clone()),
    };
    start.map(|start| under(&start, rest)).unwrap_or_default()
}

/// The folders that match a relative pattern. Later names, which are newer versions, come first.
fn under(start: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![start.to_owned()];
    for part in pattern.split('/') {
        let inside = |folder: &PathBuf| {
            if !part.contains('*') {
                return vec![folder.join(part)];
            }
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let matching =
                entries.filter(|entry| Glob::new(part).matches(&entry.file_name().to_string_lossy()));
            let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
            paths.sort_by(|a, b| b.cmp(a));
            paths
        };
        found = found.iter().flat_map(inside).filter(|path| path.is_dir()).collect();
    }
    found
}
