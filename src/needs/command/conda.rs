//! Finds a conda environment by its name, and sets the variables that activating it sets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::context::{Context, UNKNOWN};

/// The programs that manage conda environments.
pub(super) const MANAGERS: [&str; 3] = ["conda", "mamba", "micromamba"];

/// Finds the environment that `manager` knows by a name, or that lies at a path.
pub(super) fn find_environment(context: &Context, manager: &str, name: &str) -> Option<PathBuf> {
    let roots = roots(context, manager);
    let candidates: Vec<PathBuf> = if name.contains(['/', '\\']) {
        vec![context.absolute(name)]
    } else if name == "base" {
        roots
    } else {
        let listed =
            ["CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"].iter().filter_map(|variable| context.get(variable));
        let listed: Vec<PathBuf> =
            listed.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>()).collect();
        let of_user = context.path_in("HOME").map(|home| home.join(".conda"));
        // This file lists every environment that the user has made, wherever `.condarc` has put it.
        let made = of_user
            .as_ref()
            .and_then(|folder| context.read(&folder.join("environments.txt")))
            .unwrap_or_default();
        let usual = roots.iter().chain(&of_user).map(|root| root.join("envs"));
        let by_folder = listed.into_iter().chain(usual).map(|folder| folder.join(name));
        by_folder.chain(made.lines().map(PathBuf::from).filter(|prefix| prefix.ends_with(name))).collect()
    };
    candidates.into_iter().find(|prefix| context.system.is_folder(&prefix.join("conda-meta")))
}

/// Lists the folders that may be the base environment, the most likely first.
fn roots(context: &Context, manager: &str) -> Vec<PathBuf> {
    let of_mamba = context.path_in("MAMBA_ROOT_PREFIX").filter(|_| manager != "conda");
    let programs = context.locate(manager).into_iter().chain(context.path_in("CONDA_EXE"));
    let around =
        |program: PathBuf| context.system.canonical_or_given(&program).ancestors().nth(2).map(Path::to_owned);
    let in_home = ["micromamba", ".local/share/mamba"]
        .iter()
        .filter_map(|name| Some(context.path_in("HOME")?.join(name)));
    of_mamba
        .into_iter()
        .chain(programs.filter_map(around))
        .chain(in_home.filter(|_| manager != "conda"))
        .collect()
}

/// Activates the environment at `prefix`, and returns the shell scripts that its packages run at that point.
pub(super) fn activate(context: &mut Context, prefix: &Path) -> Vec<PathBuf> {
    // The programs of the environment that was active leave the path.
    if let Some((active, path)) = context.path_in("CONDA_PREFIX").zip(context.get("PATH")) {
        let others = std::env::split_paths(&path).filter(|folder| *folder != active.join("bin"));
        context.set("PATH", std::env::join_paths(others).unwrap_or_default().to_string_lossy());
    }
    context.activate(prefix, "CONDA_PREFIX");
    // Only an environment in a folder `envs` goes by its own name.
    let name = prefix
        .file_name()
        .filter(|_| prefix.with_file_name("").ends_with("envs"))
        .and_then(|name| name.to_str());
    context.set("CONDA_DEFAULT_ENV", name.unwrap_or(UNKNOWN));
    let files_in = |folder: &str, suffix: &str| -> Vec<PathBuf> {
        let folder = prefix.join(folder);
        let names = context.system.names_in(&folder).into_iter().filter(|name| name.ends_with(suffix));
        names.map(|name| folder.join(name)).collect()
    };
    let scripts = files_in("etc/conda/activate.d", ".sh");
    let read_json = |file: &Path| serde_json::from_str::<serde_json::Value>(&context.read(file)?).ok();
    let of_packages =
        files_in("etc/conda/env_vars.d", ".json").into_iter().filter_map(|file| read_json(&file));
    // `conda env config vars set` writes here.
    let of_user =
        read_json(&prefix.join("conda-meta/state")).and_then(|state| state.get("env_vars").cloned());
    let tables = of_packages.chain(of_user).filter_map(|table| serde_json::from_value(table).ok());
    for (name, value) in tables.collect::<Vec<BTreeMap<String, String>>>().into_iter().flatten() {
        context.set(&name, value);
    }
    scripts
}
