//! From a path to the interpreter that it means, and the installation behind that.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::config::VenvConfig;
use super::files::{self, SOURCE_BYTES};
use crate::loader::Environment;
use crate::model::Version;
use crate::needs::Setting;
use crate::needs::program::command;

const PLACES: [&str; 4] = ["bin/python", "bin/python3", "Scripts/python.exe", "python.exe"];

pub(super) struct Interpreter {
    /// As it is started: a virtual environment is known by the link, not by what that leads to.
    pub path: PathBuf,
    pub version: (u64, u64),
    /// `python3.12`, or `python3.13t` if it is free-threaded.
    pub library_folder: String,
    /// `sys.base_prefix`.
    pub base: PathBuf,
    pub venv: Option<(PathBuf, VenvConfig)>,
}

/// `python`, `python3.12` or `python3.13t`, but not `python3-config`.
pub(super) fn is_named_python(path: &Path) -> bool {
    let name = files::name_of(path).trim_end_matches(".exe").trim_end_matches('t');
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python"
}

pub(super) fn is_environment(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).symlink_metadata().is_ok();
    has("pyvenv.cfg") || (has("conda-meta") && PLACES.into_iter().any(has))
}

/// `given` is an environment's folder or an interpreter. Without one it is `GPUGATE_PYTHON`, which the
/// Python package sets to its own interpreter, or else the `python3` of `PATH`.
pub(super) fn locate(given: Option<&Path>, environment: &Environment) -> Result<PathBuf> {
    let on_path =
        |name| Some(environment.working_folder.join(command::locate(&crate::system::ThisMachine, name)?));
    let chosen = std::env::var_os("GPUGATE_PYTHON").filter(|path| !path.is_empty()).map(PathBuf::from);
    let Some(given) = given.or(chosen.as_deref()) else {
        let found = python_on_path().map(|path| environment.working_folder.join(path));
        return found.context("there is no python3 on PATH");
    };
    let path: PathBuf = environment.working_folder.join(given).components().collect();
    if path.is_dir() {
        if let Some(part) = files::forbidden_part(&path.join(PLACES[0])).filter(|part| part.is_dir()) {
            bail!(
                "cannot read the Python environment {}: {}",
                given.display(),
                files::forbidden_sentence(&part)
            );
        }
        let found = PLACES.iter().map(|own| path.join(own)).find(|own| own.symlink_metadata().is_ok());
        return found.or_else(|| is_environment(&path).then(|| path.join(PLACES[0]))).with_context(|| {
            format!("{} is not a Python environment: it has no {}", given.display(), PLACES[0])
        });
    }
    let is_bare = given.components().count() == 1;
    let found = match path.symlink_metadata() {
        Ok(_) => path,
        Err(error) => on_path(given.as_os_str())
            .filter(|_| is_bare)
            .with_context(|| format!("cannot read the Python environment {}: {error}", given.display()))?,
    };
    ensure!(
        is_named_python(&found) || is_named_python(&files::real(&found)),
        "{} is neither a Python interpreter nor an environment's folder",
        given.display()
    );
    Ok(found)
}

fn python_on_path() -> Option<PathBuf> {
    ["python3", "python"].iter().find_map(|name| command::locate(&crate::system::ThisMachine, name.as_ref()))
}

/// Whether a script that stands in for Python may be run, to learn what it starts. It has to be one that the user
/// runs anyway. A relative entry of `PATH`, such as `.`, leads to whatever the working folder holds, so it does not count.
pub(super) fn may_be_run(script: &Path, setting: &Setting<'_>) -> bool {
    // A link to the user's script does not count either: a script may act on the name that it is started by.
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    let users = python_on_path().filter(|path| path.is_absolute());
    let mut trusted = users.as_deref().into_iter().chain(setting.launched_python).filter_map(place);
    setting.is_verifying || trusted.any(|path| Some(path) == place(script))
}

/// The start of a file that begins with `#!`.
pub(super) fn script_head(path: &Path) -> Option<String> {
    let mut head = Vec::new();
    path.is_file().then(|| File::open(path).ok()).flatten()?.take(4096).read_to_end(&mut head).ok()?;
    Some(String::from_utf8_lossy(head.strip_prefix(b"#!")?).into_owned())
}

impl Interpreter {
    /// `home` is `PYTHONHOME`.
    pub fn at(path: PathBuf, home: Option<&Path>) -> Result<Self> {
        let mut venv = None;
        for folder in path.ancestors().skip(1).take(2) {
            let file = folder.join("pyvenv.cfg");
            if venv.is_none() && file.symlink_metadata().is_ok() {
                let bytes = files::bytes(&file, SOURCE_BYTES)
                    .with_context(|| format!("cannot read {}", file.display()))?;
                // Python takes no other encoding, and does not even start.
                let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
                let text =
                    text.with_context(|| format!("{} is damaged: it is not UTF-8 text", file.display()))?;
                venv = Some((path.ancestors().nth(2).unwrap_or(folder).to_owned(), VenvConfig::parse(&text)));
            }
        }
        let real = files::real(&path);
        let config = venv.as_ref().map(|(_, config)| config);
        let made_by = config.and_then(|config| config.home.as_deref());
        let mut prefixes: Vec<&Path> = home.into_iter().collect();
        prefixes.extend(made_by.into_iter().flat_map(Path::ancestors).chain(real.ancestors().skip(1)));

        // The interpreter's own name comes first: an upgrade of the system changes it under a venv.
        let name = files::name_of(&real);
        let of_config = config.and_then(|config| config.version).map(|(major, minor)| {
            let plain = format!("python{major}.{minor}");
            let is_free = venv.iter().any(|(root, _)| root.join(format!("lib/{plain}t")).is_dir());
            if is_free { plain + "t" } else { plain }
        });
        let of_layout = || {
            let roots = venv.iter().map(|(root, _)| root.as_path()).chain(prefixes.iter().copied());
            roots.take(4).find_map(only_version)
        };
        let Some(library_folder) = version_of(name).map(|_| name.to_owned()).or(of_config).or_else(of_layout)
        else {
            bail!("cannot tell which version of Python {} is", path.display())
        };
        let has_library = |prefix: &&&Path| {
            let landmarks =
                [format!("lib/{library_folder}"), format!("lib64/{library_folder}"), "Lib".into()];
            landmarks.iter().any(|folder| prefix.join(folder).join("os.py").is_file())
        };
        let base = prefixes
            .iter()
            .find(has_library)
            .copied()
            .or(real.ancestors().nth(2))
            .unwrap_or(&real)
            .to_owned();
        Ok(Self {
            version: version_of(&library_folder).unwrap_or_default(),
            path,
            library_folder,
            base,
            venv,
        })
    }

    /// What an extension module built for it has in its name: `cpython-312`.
    pub fn tag(&self) -> String {
        self.library_folder.replace("python", "cpython-").replace('.', "")
    }
}

fn version_of(name: &str) -> Option<(u64, u64)> {
    let number = name.strip_prefix("python")?.trim_end_matches('t');
    Version::parse(number).filter(|_| number.contains('.')).map(|version| version.major_minor())
}

/// The one `lib/python3.N` under a prefix, or on Windows the version of its `python3N.dll`.
fn only_version(prefix: &Path) -> Option<String> {
    let is_own = |name: &String| version_of(name).is_some() && !prefix.join("lib").join(name).is_symlink();
    let of_dll =
        |name: String| Some(format!("python3.{}", name.strip_prefix("python3")?.strip_suffix(".dll")?));
    let dlls =
        files::names_in(prefix).into_iter().filter_map(of_dll).filter(|name| version_of(name).is_some());
    let found: Vec<String> =
        files::names_in(&prefix.join("lib")).into_iter().filter(is_own).chain(dlls).collect();
    <[String; 1]>::try_from(found).ok().map(|[only]| only)
}
