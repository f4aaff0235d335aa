//! An interpreter together with all that it can import.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::distribution::Distribution;
use super::files::{self, Forbidden};
use super::interpreter::{self, Interpreter};
use super::metadata::RecordRow;
use super::script::{self, ScriptNotRun};
use super::search_path::{SearchOptions, SearchPath};
use crate::loader::Environment;
use crate::needs::Setting;
use crate::packages::Listed;
use crate::system::System;

/// An interpreter, the way in which it would be started, and the packages that it would then find.
pub(super) struct Installation {
    /// The system that holds its files.
    pub system: Arc<dyn System>,
    pub interpreter: Interpreter,
    /// The interpreter is a script that was not run. The packages are those that its `pyvenv.cfg` leads to.
    pub is_script: bool,
    /// What the loader would start the interpreter with, including any variables that a script has set for it.
    pub environment: Environment,
    pub options: SearchOptions,
    pub search_path: SearchPath,
    /// The installed packages, in the order of the search. One folder can hold the records of two releases.
    pub distributions: Vec<Distribution>,
    /// Whether it is read for a command. That happens before every launch, often on a network's disk, so the checks that
    /// would open thousands of files make do with a few.
    pub is_for_command: bool,
    /// The installed packages with all that they require, once that has been read.
    pub listed: OnceLock<Vec<Listed>>,
}

impl Installation {
    /// Reads the installation that `given` names, or else the default one. The error is a [`ScriptNotRun`] if the
    /// interpreter is a script that may not be run, and no `pyvenv.cfg` says which environment it belongs to.
    pub fn open(given: Option<&Path>, options: &SearchOptions, setting: &Setting<'_>) -> Result<Self> {
        let system = &**setting.system;
        let mut environment = setting.environment()?;
        let mut path = interpreter::locate(system, given, &environment.working_folder)?;
        let mut is_script = script::read_script_start(system, &path).is_some();
        if is_script && script::may_run(&path, setting) {
            let started = script::run(&path, &environment)?;
            path = started.interpreter;
            environment.variables = started.variables;
            is_script = false;
        }
        let interpreter = Interpreter::at(system, path.clone(), options.variable(&environment, "PYTHONHOME"));
        if is_script && !interpreter.as_ref().is_ok_and(|interpreter| interpreter.venv.is_some()) {
            return Err(ScriptNotRun(path).into());
        }
        let interpreter = interpreter?;
        let search_path = SearchPath::of(system, &interpreter, options, &environment);
        let distributions = search_path
            .folders
            .iter()
            .flat_map(|folder| Distribution::all_in(setting.system, folder))
            .collect();
        let (system, options) = (setting.system.clone(), options.clone());
        Ok(Self {
            system,
            interpreter,
            is_script,
            environment,
            options,
            search_path,
            distributions,
            is_for_command: false,
            listed: OnceLock::new(),
        })
    }

    /// Finds the first installed package with this normalized name.
    pub fn distribution(&self, name: &str) -> Option<&Distribution> {
        self.distributions.iter().find(|package| package.name == name)
    }

    /// Finds the folder that `import module` would take a regular package or a source file from.
    pub fn site_of(&self, module: &str) -> Option<&Path> {
        let has_module = |folder: &&Path| {
            self.system.is_file(&folder.join(module).join("__init__.py"))
                || self.system.is_file(&folder.join(format!("{module}.py")))
        };
        let editable = self.search_path.editable_packages.iter().filter(|(name, _)| name == module);
        let editable_parents = editable.filter_map(|(_, folder)| folder.parent());
        self.search_path.folders.iter().map(PathBuf::as_path).chain(editable_parents).find(has_module)
    }

    /// Finds the folder or file that keeps the user from importing a module that is there.
    pub fn forbidden_part_of(&self, module: &str) -> Option<Forbidden> {
        self.search_path
            .folders
            .iter()
            .find_map(|folder| Forbidden::on_way_to(&*self.system, &folder.join(module)))
    }

    /// Looks for a relative path under each folder of the search path, and returns the first that exists.
    pub fn find_in_sites(&self, relative: &str) -> Option<PathBuf> {
        self.search_path
            .folders
            .iter()
            .map(|folder| folder.join(relative))
            .find(|path| self.system.exists(path))
    }

    /// Lists each package that installed a file of this name, with its row for that file. The file may be gone.
    pub fn installers_of(&self, file_name: &str) -> Vec<(&Distribution, RecordRow)> {
        self.distributions
            .iter()
            .flat_map(|package| package.recorded_files(file_name).into_iter().map(move |row| (package, row)))
            .filter(|(_, row)| files::name_of(row.path.as_ref()) == file_name)
            .collect()
    }

    /// Returns the value that a variable has for the interpreter, unless it is empty or not UTF-8.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.text_of(name)
    }

    /// Returns the folder of the conda environment that the interpreter belongs to, if it belongs to one.
    pub fn conda_prefix(&self) -> Option<&Path> {
        let prefix = &self.interpreter.base_prefix;
        self.system.is_folder(&prefix.join("conda-meta")).then_some(prefix)
    }
}
