//! Finds the drivers and implicit layers that Vulkan's loader would load, by the rules of its documentation.
//!
//! Each is registered by a JSON file, its *manifest*. An *implicit* layer is one that every program gets unasked.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::backend::probe::Variables;
use crate::backend::vulkan::evidence::{DRIVER_VARIABLES, Manifest};

/// The most drivers, and the most layers, that are listed. Each may get a child process.
const MOST_LISTED: usize = 32;
/// The most bytes that are read of a manifest.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// An implicit layer.
pub(super) struct Layer {
    pub name: String,
    /// The path of its manifest.
    pub file: String,
    /// The variable and value that turn the layer off.
    pub off_switch: Option<(String, String)>,
}

/// Lists the drivers' manifests. `root` is the folder that holds `etc` and `usr`. Gives `None` on Windows, whose
/// registry lists the drivers, unless a variable names them.
pub(super) fn list_drivers(root: &Path) -> Option<Vec<Manifest>> {
    let files = match DRIVER_VARIABLES.into_iter().find_map(env::var_os) {
        Some(list) => expand_list(&list),
        None if cfg!(windows) => return None,
        None => [files_added_by("VK_ADD_DRIVER_FILES"), find_installed(root, "icd.d")].concat(),
    };
    Some(files.iter().take(MOST_LISTED).map(|file| read_driver(file)).collect())
}

/// Reads a manifest such as `{"ICD": {"library_path": "libvulkan_radeon.so"}}`.
fn read_driver(file: &Path) -> Manifest {
    Manifest {
        file: file.display().to_string(),
        // A file behind a folder that this user may not enter is unreadable, and not missing.
        exists: file.try_exists().unwrap_or(true),
        library: read_json(file).and_then(|json| json["ICD"]["library_path"].as_str().map(str::to_owned)),
    }
}

pub(super) fn list_implicit_layers() -> Vec<Layer> {
    let files = match env::var_os("VK_IMPLICIT_LAYER_PATH") {
        Some(list) => expand_list(&list),
        None => {
            let installed = find_installed(Path::new("/"), "implicit_layer.d");
            [files_added_by("VK_ADD_IMPLICIT_LAYER_PATH"), installed].concat()
        }
    };
    let mut layers = Vec::new();
    for file in files {
        let Some(manifest) = read_json(&file) else { continue };
        // A manifest has either one layer or a list of them.
        let entries = manifest["layers"].as_array().into_iter().flatten().chain([&manifest["layer"]]);
        layers.extend(entries.filter_map(|entry| read_layer(entry, &file)));
    }
    layers.truncate(MOST_LISTED);
    layers
}

/// Reads an entry such as `{"name": "VK_LAYER_MESA_device_select", "disable_environment": {"NODEVICE_SELECT": "1"}}`.
fn read_layer(entry: &Json, file: &Path) -> Option<Layer> {
    let off_switch = entry["disable_environment"]
        .as_object()
        .and_then(|settings| settings.iter().next())
        .filter(|(variable, _)| !variable.is_empty() && !variable.contains(['=', '\0']))
        .map(|(variable, value)| (variable.clone(), value.as_str().unwrap_or("1").to_owned()));
    Some(Layer { name: entry["name"].as_str()?.to_owned(), file: file.display().to_string(), off_switch })
}

/// Returns the variables under which old and new loaders load these drivers and no other.
pub(super) fn load_only<'a>(drivers: impl IntoIterator<Item = &'a Manifest>) -> Variables {
    // The paths are absolute because the command may change its working folder.
    let paths = drivers
        .into_iter()
        .map(|driver| std::path::absolute(&driver.file).unwrap_or_else(|_| driver.file.clone().into()));
    let list = env::join_paths(paths).unwrap_or_default().to_string_lossy().into_owned();
    DRIVER_VARIABLES.map(|name| (name, list.clone())).into()
}

/// Lists the manifests that a variable adds to the installed ones.
fn files_added_by(variable: &str) -> Vec<PathBuf> {
    expand_list(&env::var_os(variable).unwrap_or_default())
}

/// Lists the manifests in the value of a variable, which names files and folders of them.
fn expand_list(list: &OsStr) -> Vec<PathBuf> {
    let paths = env::split_paths(list).filter(|path| !path.as_os_str().is_empty());
    paths.flat_map(|path| if path.is_dir() { list_json_files(&path) } else { vec![path] }).collect()
}

/// Lists the manifests in `vulkan/SUBFOLDER` under each of the loader's standard folders, in the loader's order.
fn find_installed(root: &Path, subfolder: &str) -> Vec<PathBuf> {
    let home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
    let folders = [
        folders_in_variable("XDG_CONFIG_HOME", &[home.join(".config")]),
        folders_in_variable("XDG_CONFIG_DIRS", &[root.join("etc/xdg")]),
        vec![root.join("etc")],
        folders_in_variable("XDG_DATA_HOME", &[home.join(".local/share")]),
        folders_in_variable("XDG_DATA_DIRS", &[root.join("usr/local/share"), root.join("usr/share")]),
    ];
    let mut files = Vec::new();
    for folder in folders.concat() {
        let mut found = list_json_files(&folder.join("vulkan").join(subfolder));
        found.retain(|file| !files.contains(file));
        files.extend(found);
    }
    files
}

/// Returns the folders that a variable lists, or the `usual` ones if it is unset or empty.
fn folders_in_variable(variable: &str, usual: &[PathBuf]) -> Vec<PathBuf> {
    match env::var_os(variable) {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => usual.to_vec(),
    }
}

fn list_json_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect();
    files.sort();
    files
}

fn read_json(path: &Path) -> Option<Json> {
    // Opening a FIFO would wait for ever.
    if !path.is_file() {
        return None;
    }
    let file = File::open(path).ok()?;
    serde_json::from_reader(BufReader::new(file.take(MAX_FILE_BYTES))).ok()
}
