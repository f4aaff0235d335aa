//! Finds the interpreter that a path stands for, and works out its version and where its standard library is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::config::Venv;
use super::files::{self, Forbidden};
use crate::model::Version;
use crate::needs::program::command;
use crate::system::System;

/// Where the interpreter lies in an environment's folder on most systems.
const USUAL_PLACE: &str = "bin/python";

/// Every place where the interpreter may lie in an environment's folder, in the order in which they are tried.
const PLACES: [&str; 4] = [USUAL_PLACE, "bin/python3", "Scripts/python.exe", "python.exe"];

/// A Python interpreter, as the files around it describe it.
pub(super) struct Interpreter {
    /// The path that it is started by. Links are kept, because Python finds a virtual environment from the link.
    pub path: PathBuf,
    /// Its major and minor version.
    pub version: (u64, u64),
    /// The name of its folder in `lib`, such as `python3.12`, or `python3.13t` if it is free-threaded.
    pub library_folder: String,
    /// The folder that it is installed under, which is Python's `sys.base_prefix`.
    pub base_prefix: PathBuf,
    pub venv: Option<Venv>,
}

impl Interpreter {
    /// Describes the interpreter at `path`. `python_home` is the value of `PYTHONHOME`.
    pub fn at(system: &dyn System, path: PathBuf, python_home: Option<&Path>) -> Result<Self> {
        let venv = Venv::of_interpreter(system, &path)?;
        let real_path = system.canonical_or_given(&path);
        let venv_home = venv.as_ref().and_then(|venv| venv.config.home.as_deref());
        let mut possible_prefixes: Vec<&Path> = python_home.into_iter().collect();
        possible_prefixes.extend(venv_home.into_iter().flat_map(Path::ancestors));
        possible_prefixes.extend(real_path.ancestors().skip(1));

        let library_folder = find_library_folder(system, &real_path, venv.as_ref(), &possible_prefixes)
            .with_context(|| format!("cannot tell which version of Python {} is", path.display()))?;
        let base_prefix = possible_prefixes
            .into_iter()
            .find(|prefix| has_standard_library(system, prefix, &library_folder))
            .or(real_path.ancestors().nth(2))
            .unwrap_or(&real_path)
            .to_owned();
        let version = version_in(&library_folder).unwrap_or_default();
        Ok(Self { path, version, library_folder, base_prefix, venv })
    }

    /// Returns what the name of an extension module has in it if it is built for this Python, such as `cpython-312-`.
    pub fn extension_tag(&self) -> String {
        self.library_folder.replace("python", "cpython-").replace('.', "") + "-"
    }
}

/// Works out the name of the interpreter's folder in `lib`.
fn find_library_folder(
    system: &dyn System,
    real_path: &Path,
    venv: Option<&Venv>,
    prefixes: &[&Path],
) -> Option<String> {
    // The interpreter's own name is trusted before `pyvenv.cfg`, because upgrading the system can change the Python
    // that a venv links to.
    let name = files::name_of(real_path);
    if version_in(name).is_some() {
        return Some(name.to_owned());
    }
    if let Some(venv) = venv
        && let Some((major, minor)) = venv.config.version
    {
        let is_free_threaded = system.is_folder(&venv.prefix.join(format!("lib/python{major}.{minor}t")));
        return Some(format!("python{major}.{minor}{}", if is_free_threaded { "t" } else { "" }));
    }
    let nearest_prefixes = venv.map(|venv| venv.prefix.as_path()).into_iter().chain(prefixes.iter().copied());
    nearest_prefixes.take(4).find_map(|prefix| only_library_folder(system, prefix))
}

/// Returns `python3.N` if a prefix has files of only that version: a `lib/python3.N`, or on Windows a `python3N.dll`.
fn only_library_folder(system: &dyn System, prefix: &Path) -> Option<String> {
    let lib = prefix.join("lib");
    let mut names = system.names_in(&lib);
    names.retain(|name| version_in(name).is_some() && !system.is_link(&lib.join(name)));
    let from_dll =
        |file: &String| Some(format!("python3.{}", file.strip_prefix("python3")?.strip_suffix(".dll")?));
    names.extend(
        system.names_in(prefix).iter().filter_map(from_dll).filter(|name| version_in(name).is_some()),
    );
    if names.len() == 1 { names.pop() } else { None }
}

fn has_standard_library(system: &dyn System, prefix: &Path, library_folder: &str) -> bool {
    let folders = [format!("lib/{library_folder}"), format!("lib64/{library_folder}"), "Lib".into()];
    folders.iter().any(|folder| system.is_file(&prefix.join(folder).join("os.py")))
}

/// Reads the major and minor version from a name such as `python3.12` or `python3.13t`.
fn version_in(name: &str) -> Option<(u64, u64)> {
    let number = name.strip_prefix("python")?.trim_end_matches('t');
    Version::parse(number).filter(|_| number.contains('.')).map(|version| version.major_minor())
}

/// Tells whether a file is named as an interpreter: `python` and `python3.13t` are, and `python3-config` is not.
pub(crate) fn is_named_python(path: &Path) -> bool {
    let name = files::name_of(path).trim_end_matches(".exe").trim_end_matches('t');
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python"
}

/// Tells whether the path, or the file that it links to, is named as an interpreter.
pub(crate) fn leads_to_python(system: &dyn System, path: &Path) -> bool {
    is_named_python(path) || is_named_python(&system.canonical_or_given(path))
}

/// Tells whether a folder is a virtual environment, or a conda environment that has Python.
pub(super) fn is_environment(system: &dyn System, folder: &Path) -> bool {
    let has = |name: &str| system.has_entry(&folder.join(name));
    has("pyvenv.cfg") || (has("conda-meta") && PLACES.into_iter().any(has))
}

/// Finds the `python3` of `PATH`, or else its `python`. The path is relative if that entry of `PATH` is.
pub(super) fn python_on_path(system: &dyn System) -> Option<PathBuf> {
    ["python3", "python"].iter().find_map(|name| command::locate(system, name.as_ref()))
}

/// Tells whether the default environment is the user's own active one, whose code the user runs anyway.
///
/// It is not if a relative entry of `PATH` leads to it, or if `GPUGATE_PYTHON` names a Python in another folder.
pub(crate) fn is_default_environment_active(system: &dyn System) -> bool {
    let folder_of = |python: &Path| system.canonical_path(python.parent()?).ok();
    let on_path = python_on_path(system).filter(|path| path.is_absolute());
    let Some(active) = on_path.as_deref().and_then(folder_of) else { return false };
    let default = system.working_folder().ok().and_then(|folder| locate(system, None, &folder).ok());
    default.as_deref().and_then(folder_of) == Some(active)
}

/// Returns the absolute path of the interpreter that the user means.
///
/// `given` is an environment's folder or an interpreter. Without it, `GPUGATE_PYTHON` is used, which gpugate's Python
/// package sets to its own interpreter. Without that too, it is the Python of `PATH`.
pub(super) fn locate(system: &dyn System, given: Option<&Path>, working_folder: &Path) -> Result<PathBuf> {
    let from_variable = system.variable("GPUGATE_PYTHON").filter(|path| !path.is_empty()).map(PathBuf::from);
    let Some(given) = given.or(from_variable.as_deref()) else {
        return Ok(working_folder.join(python_on_path(system).context("there is no python3 on PATH")?));
    };
    let path: PathBuf = working_folder.join(given).components().collect();
    if system.is_folder(&path) {
        return locate_in_folder(system, &path, given);
    }
    let is_bare_name = given.components().count() == 1;
    let found = match system.link_metadata(&path) {
        Ok(_) => path,
        Err(error) => match command::locate(system, given.as_os_str()).filter(|_| is_bare_name) {
            Some(on_path) => working_folder.join(on_path),
            None => bail!("cannot read the Python environment {}: {error}", given.display()),
        },
    };
    ensure!(
        leads_to_python(system, &found),
        "{} is neither a Python interpreter nor an environment's folder",
        given.display()
    );
    Ok(found)
}

/// Finds the interpreter of the environment in `folder`. `given` is that folder as the user wrote it, for errors.
fn locate_in_folder(system: &dyn System, folder: &Path, given: &Path) -> Result<PathBuf> {
    let usual = folder.join(USUAL_PLACE);
    // If the interpreter can be seen but not read, that is reported in the verdict. Only a closed folder is an error.
    if !system.has_entry(&usual)
        && let Some(forbidden) = Forbidden::on_way_to(system, &usual)
    {
        bail!("cannot read the Python environment {}: {forbidden}", given.display());
    }
    match PLACES.iter().map(|place| folder.join(place)).find(|path| system.has_entry(path)) {
        Some(interpreter) => Ok(interpreter),
        None if is_environment(system, folder) => Ok(usual),
        None => bail!("{} is not a Python environment: it has no {USUAL_PLACE}", given.display()),
    }
}
