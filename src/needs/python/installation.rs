//! An interpreter with all that it can import.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::distribution::Distribution;
use super::files;
use super::interpreter::{self, Interpreter};
use super::metadata::Installed;
use super::sites::{Options, SearchPath};
use crate::loader::Environment;
use crate::needs::Setting;

pub(super) struct Installation {
    pub interpreter: Interpreter,
    /// The interpreter is a script that was not run. The environment is the one that its `pyvenv.cfg` describes.
    pub is_script: bool,
    pub environment: Environment,
    pub options: Options,
    pub path: SearchPath,
    /// In the order of the search. One folder can hold the records of two releases.
    pub distributions: Vec<Distribution>,
}

/// The interpreter is a script that may not be run, and nothing else says which environment it belongs to.
#[derive(Debug, thiserror::Error)]
#[error("{} is a script, which gpugate does not run, so what it starts is not known", .0.display())]
pub(super) struct UnknownScript(pub PathBuf);

impl Installation {
    pub fn open(given: Option<&Path>, options: &Options, setting: &Setting<'_>) -> Result<Self> {
        let mut environment = setting.environment()?;
        let mut program = interpreter::locate(given, &environment)?;
        let mut is_script = interpreter::script_head(&program).is_some();
        if is_script && interpreter::may_be_run(&program, setting) {
            program = behind(&program, &mut environment)?;
            is_script = false;
        }
        let interpreter = match Interpreter::at(program.clone(), options.variable(&environment, "PYTHONHOME"))
        {
            Ok(interpreter) if !is_script || interpreter.venv.is_some() => interpreter,
            Err(error) if !is_script => return Err(error),
            _ => return Err(UnknownScript(program).into()),
        };
        let path = SearchPath::of(&interpreter, options, &environment);
        let distributions = path.folders.iter().flat_map(|folder| Distribution::all_in(folder)).collect();
        Ok(Self { interpreter, is_script, environment, options: options.clone(), path, distributions })
    }

    pub fn distribution(&self, name: &str) -> Option<&Distribution> {
        self.distributions.iter().find(|own| own.name == name)
    }

    /// The folder that `import name` would take a regular package or a module from.
    pub fn site_of(&self, name: &str) -> Option<&Path> {
        let has_it = |folder: &&Path| {
            folder.join(name).join("__init__.py").is_file() || folder.join(format!("{name}.py")).is_file()
        };
        let redirected =
            self.path.redirected.iter().filter(|(own, _)| own == name).filter_map(|(_, to)| to.parent());
        self.path.folders.iter().map(PathBuf::as_path).chain(redirected).find(has_it)
    }

    /// The folder or file that keeps this user from importing a package that is there.
    pub fn forbidden_part_of(&self, name: &str) -> Option<PathBuf> {
        self.path.folders.iter().find_map(|folder| files::forbidden_part(&folder.join(name)))
    }

    /// The first folder of the search that holds this path.
    pub fn find(&self, relative: &str) -> Option<PathBuf> {
        self.path.folders.iter().map(|folder| folder.join(relative)).find(|path| path.exists())
    }

    /// Each package that installed a file of this name, whether it is still there or not.
    pub fn owners(&self, file_name: &str) -> Vec<(&Distribution, Installed)> {
        let rows = self
            .distributions
            .iter()
            .flat_map(|own| own.recorded(file_name).into_iter().map(move |row| (own, row)));
        rows.filter(|(_, row)| files::name_of(row.path.as_ref()) == file_name).collect()
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.variables.get(name)?.to_str().filter(|value| !value.is_empty())
    }

    /// The conda environment that the interpreter belongs to.
    pub fn conda_prefix(&self) -> Option<&Path> {
        Some(self.interpreter.base.as_path()).filter(|base| base.join("conda-meta").is_dir())
    }
}

#[cfg(feature = "probe")]
use super::wrapper::ask as behind;

#[cfg(not(feature = "probe"))]
fn behind(script: &Path, _: &mut Environment) -> Result<PathBuf> {
    anyhow::bail!("{} is a script; name the real interpreter", script.display())
}
