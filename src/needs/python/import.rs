//! Replays the import of one package on a modelled process. A recipe is a series of calls to the methods here.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checks::Check;
use super::distribution::Distribution;
use super::explain::LibraryWheel;
use super::files::{self, Forbidden};
use super::installation::Installation;
use crate::backend::{Demand, NamedBuild};
use crate::loader::{FileId, Load, LoadFailure, Loaded, Process};
use crate::model::{Fix, Impact, Problem, Version, cause};
use crate::needs::process::load_failures;
use crate::system::System;

/// The result of one step of an import. The error is the problem that ends the import.
pub(super) type ImportResult<T = ()> = Result<T, Box<Problem>>;

/// The GPU API that a package is built for.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Api {
    /// The key of its backend. An API that gpugate has no backend for has a key that matches none.
    pub key: &'static str,
    /// What a message calls it.
    pub title: &'static str,
    /// The vendor whose GPUs it runs on, if it runs on only one vendor's.
    pub vendor: Option<&'static str>,
    /// The advice for a machine whose GPUs are another vendor's.
    pub advice_on_other_vendors_gpu: Option<&'static str>,
    /// The version that the package is built for, such as `13.2` or `13`.
    pub version: Option<String>,
    /// The name of its runtime library, which may need a driver of some age.
    pub runtime: Option<String>,
}

/// Whether a package computes on a GPU.
#[derive(Clone, Debug)]
pub(super) enum GpuUse {
    /// It has no GPU code of its own, or the import did not get far enough to tell.
    Unstated,
    /// It computes on a GPU, through this API.
    Through(Api),
    /// It computes only on the CPU. `reason` continues a sentence that starts with the package's name.
    CpuOnly { reason: String, fix: Fix },
}

impl GpuUse {
    /// Describes a package that is built without GPU support. `fix` installs a build that has it.
    pub fn cpu_only_build(fix: Fix) -> Self {
        Self::CpuOnly { reason: "is a CPU-only build".to_owned(), fix }
    }
}

impl From<Option<Api>> for GpuUse {
    fn from(api: Option<Api>) -> Self {
        api.map_or(Self::Unstated, Self::Through)
    }
}

/// The import of one package, and what has been learned from it so far.
#[derive(Clone)]
pub(super) struct Import<'a> {
    pub installation: &'a Installation,
    /// The package's name in rule ids.
    pub name: String,
    pub distribution: Distribution,
    /// The user has named the package, so it is not one that merely happens to be installed.
    pub is_named: bool,
    /// The folder that holds the package's modules. The relative paths that methods take start here.
    pub site: PathBuf,
    /// The interpreter's process. There is none where the interpreter's loader is not modelled.
    process: Option<Process>,
    /// The interpreter's process on Windows, until a recipe that knows its package's DLLs takes it up.
    windows_process: Option<Process>,
    /// The files that this import has brought into the process.
    new_files: Vec<FileId>,
    pub gpu_use: GpuUse,
    /// The problems that have not ended the import.
    pub problems: Vec<Problem>,
    /// What it asks of a device, beyond what its GPU code does.
    pub demands: Vec<Arc<dyn Demand>>,
    /// Patterns of the loaded files, or of kernels, whose GPU code the package can do without.
    pub optional_code: Vec<String>,
    /// Files with optional code of which at least one has to run, because the package has no other GPU code.
    pub alternative_files: Vec<PathBuf>,
    /// The package is made to work without all of those files, so it is only a warning if none runs.
    pub are_alternatives_optional: bool,
    /// The build that the package says it has, if that stands for reading the GPU code of its files.
    pub stated_build: Option<NamedBuild>,
    /// The modules that the import starts from, as paths such as `torch` or `jax_plugins/xla_cuda13`.
    pub root_modules: Vec<String>,
    /// Other packages that it is certain to import.
    pub dependencies: Vec<Distribution>,
    /// The fixes for errors that only a real import shows, each after a text that its error contains.
    pub fixes_for_errors: Vec<(&'static str, Fix)>,
    /// Returns the requirement to install for a library that is missing, given that library's name.
    pub wheel_for: fn(&Import<'_>, &str) -> Option<String>,
}

// What is known of the import.
impl<'a> Import<'a> {
    pub fn new(
        installation: &'a Installation,
        name: &str,
        distribution: Distribution,
        site: PathBuf,
        process: Option<Process>,
    ) -> Self {
        let is_on_windows = installation.environment.windows.is_some();
        let (process, windows_process) = if is_on_windows { (None, process) } else { (process, None) };
        Self {
            installation,
            name: name.to_owned(),
            distribution,
            is_named: false,
            site,
            process,
            windows_process,
            new_files: Vec::new(),
            gpu_use: GpuUse::Unstated,
            problems: Vec::new(),
            demands: Vec::new(),
            optional_code: Vec::new(),
            alternative_files: Vec::new(),
            are_alternatives_optional: false,
            stated_build: None,
            root_modules: Vec::new(),
            dependencies: Vec::new(),
            fixes_for_errors: Vec::new(),
            wheel_for: |_, _| None,
        }
    }

    pub fn system(&self) -> &'a dyn System {
        &*self.installation.system
    }

    /// Returns what a message calls the package, such as `torch 2.16.0`.
    pub fn title(&self) -> String {
        self.distribution.title()
    }

    /// Returns the id of the package's rule for one check.
    pub fn rule(&self, check: Check) -> String {
        check.rule_for(&self.name)
    }

    /// Returns the API through which the package uses a GPU, if it is known to use one.
    pub fn api(&self) -> Option<&Api> {
        if let GpuUse::Through(api) = &self.gpu_use { Some(api) } else { None }
    }

    /// Returns the process, or ends the import as unknown if there is no model of it.
    pub fn process(&self) -> ImportResult<&Process> {
        self.process
            .as_ref()
            .ok_or_else(|| self.unknown("is in an environment whose libraries gpugate cannot follow"))
    }

    /// Ends the import as unknown if there is no model of the process.
    pub fn require_process(&self) -> ImportResult {
        self.process()?;
        Ok(())
    }

    /// Lists the files that this import has brought into the process.
    pub fn new_files(&self) -> impl Iterator<Item = &Loaded> {
        self.process.iter().flat_map(|process| self.new_files.iter().map(|file| process.file(*file)))
    }

    /// Tells whether it was this import that brought a file into the process.
    pub fn is_new_file(&self, file: FileId) -> bool {
        self.new_files.contains(&file)
    }

    /// Finds a file in the process by the start of its name.
    pub fn find_loaded(&self, start_of_name: &str) -> Option<FileId> {
        self.process.as_ref()?.find(|name| name.starts_with(start_of_name))
    }
}

// Problems, and the ways to report them.
impl Import<'_> {
    /// Makes a problem under one of the package's rules.
    pub fn problem(&self, check: Check, impact: Impact, message: String) -> Problem {
        Problem::of_rule(self.rule(check), impact, message)
    }

    /// Makes the problem that gpugate cannot follow the import. `reason` continues a sentence that starts with the
    /// package's name.
    pub fn unknown(&self, reason: &str) -> Box<Problem> {
        let problem = self.problem(Check::Libraries, Impact::Unknown, format!("{} {reason}", self.title()));
        Box::new(problem.with_fix("Add --verify to import it and see."))
    }

    /// Makes the failure that the package does not fit another package, the interpreter or a setting.
    pub fn mismatch(&self, message: String, fix: Fix) -> Box<Problem> {
        Box::new(
            self.problem(Check::Packages, Impact::Failure, message)
                .with_cause(cause::PACKAGE_MISMATCH)
                .with_fix(fix),
        )
    }

    /// Makes the failure that two packages are installed which get in each other's way.
    pub fn conflict(&self, message: String, fix: Fix) -> Box<Problem> {
        Box::new(self.mismatch(message, fix).with_cause(cause::PACKAGE_CONFLICT))
    }

    /// Makes the failure that a package, or a file of one, is not there.
    pub fn missing(&self, message: String, fix: Fix) -> Box<Problem> {
        Box::new(self.mismatch(message, fix).with_cause(cause::PACKAGE_MISSING))
    }

    fn forbidden(&self, forbidden: &Forbidden) -> Box<Problem> {
        let message = format!("{} cannot be imported, since {forbidden}", self.title());
        Box::new(self.problem(Check::Packages, Impact::Failure, message).with_fix(forbidden.fix()))
    }

    /// Records, as a warning, the problem of a step that the package can do without.
    pub fn warn(&mut self, problem: Problem) {
        let warning = problem.at_most_warning();
        if !self.problems.contains(&warning) {
            self.problems.push(warning);
        }
    }

    /// Records, as unknown, a problem that stops most programs, though not all. `consequence` says which ones.
    /// It goes under the rule for packages, so that it stays unknown even if `--verify` passes.
    pub fn doubt(&mut self, problem: Problem, consequence: &str) {
        let message = format!("{}; {consequence}", problem.message);
        self.problems.push(
            Problem { impact: Impact::Unknown, message, ..problem }.under_rule(self.rule(Check::Packages)),
        );
    }

    /// Explains why a file that the recipe expects is not there. Either it is out of the user's reach, or it has been
    /// deleted, or the recipe does not fit this release. `path_start` is the start of the file's relative path.
    pub fn explain_absent_file(&self, path_start: &str) -> Box<Problem> {
        let path = self.site.join(path_start);
        // Check both the file and its folder.
        if let Some(forbidden) =
            path.ancestors().take(2).find_map(|path| Forbidden::on_way_to(self.system(), path))
        {
            return self.forbidden(&forbidden);
        }
        let shown_path = path_start.trim_end_matches('.');
        if let Some(owner) = self.owner_of_deleted_file(path_start) {
            let message = format!("{} installed {shown_path}, which has been deleted since", owner.title());
            self.missing(message, self.installation.reinstall(owner))
        } else if self.distribution.is_editable() {
            self.unknown(
                "is an editable install, and only running its import hook would show where its files are",
            )
        } else {
            self.unknown(&format!("has no {shown_path}, so gpugate's recipe does not fit this release"))
        }
    }

    /// Finds a package that has lost a file whose path starts with `path_start`. The imported one is tried first.
    fn owner_of_deleted_file(&self, path_start: &str) -> Option<&Distribution> {
        let mut packages: Vec<&Distribution> =
            self.installation.distributions.iter().filter(|package| package.site == self.site).collect();
        // `false` sorts first, so this moves the imported package to the front.
        packages.sort_by_key(|package| **package != self.distribution);
        packages.into_iter().find(|package| {
            let rows = package.recorded_files(path_start);
            rows.iter().any(|row| {
                row.path.starts_with(path_start) && self.system().is_missing(&package.path_of(row))
            })
        })
    }

    /// Turns a failure of the loader into a problem of this package.
    pub fn explain(&self, failure: &LoadFailure) -> Box<Problem> {
        self.explain_with_wheels(failure, &|library| {
            Some(LibraryWheel { requirement: (self.wheel_for)(self, library)?, folder_to_add: None })
        })
    }

    /// Does the same as [`Self::explain`], with another way to find the wheel that provides a library.
    pub fn explain_with_wheels(
        &self,
        failure: &LoadFailure,
        wheel_for: &dyn Fn(&str) -> Option<LibraryWheel>,
    ) -> Box<Problem> {
        let rule = self.rule(Check::Libraries);
        let Some(process) = &self.process else { return Box::new(load_failures::explain(&rule, failure)) };
        // The interpreter opens libraries on the package's behalf, so the message names the package instead.
        if failure.file == process.file(FileId::PROGRAM).path {
            let failure = LoadFailure { file: self.title().into(), ..failure.clone() };
            return Box::new(self.installation.explain(&rule, &failure, process, wheel_for));
        }
        let problem = self.installation.explain(&rule, failure, process, wheel_for);
        Box::new(Problem { message: format!("{}: {}", self.title(), problem.message), ..problem })
    }
}

// Steps that check other packages, or find and read the package's files.
impl Import<'_> {
    /// Fails unless the modules that the package imports are there. Each pair is a module and the package that
    /// provides it, such as `("PIL", "pillow")`. A release that does not require that package is taken not to import
    /// the module.
    pub fn require_modules(&mut self, modules: &[(&str, &str)]) -> ImportResult {
        let installation = self.installation;
        let requirements = self.distribution.requirements();
        let is_required = |name: &str| requirements.iter().any(|requirement| requirement.name == name);
        for &(module, name) in modules.iter().filter(|(_, name)| is_required(name)) {
            let package = installation.distribution(name);
            if let Some(site) = installation.site_of(module) {
                self.root_modules.push(module.to_owned());
                self.dependencies.extend(package.filter(|package| package.site == site).cloned());
            } else if let Some(forbidden) = installation.forbidden_part_of(module) {
                return Err(self.forbidden(&forbidden));
            } else if !package.is_some_and(Distribution::is_editable) {
                let (state, fix) = match package {
                    Some(package) => ("whose files have been deleted", installation.reinstall(package)),
                    None => ("which is not installed", installation.install(name)),
                };
                return Err(self.missing(format!("{} imports {name}, {state}", self.title()), fix));
            }
        }
        Ok(())
    }

    /// Fails if NumPy 2 is installed, and the package is older than `first_release_for_numpy_2`.
    ///
    /// Earlier wheels are built for NumPy 1, and most of them state no upper limit. conda has rebuilt its own.
    pub fn check_numpy_2(&self, first_release_for_numpy_2: &[u64]) -> ImportResult {
        let Some(numpy) = self.installation.distribution("numpy") else { return Ok(()) };
        let is_numpy_2 = Version::find_in(&numpy.version).is_some_and(|version| version.part(0) >= 2);
        let is_for_numpy_1 = Version::find_in(&self.distribution.version)
            .is_some_and(|version| version < Version::new(first_release_for_numpy_2));
        if is_numpy_2 && is_for_numpy_1 && !self.distribution.is_from_conda() {
            let message = format!("{} is built for NumPy 1, and cannot use {}", self.title(), numpy.title());
            return Err(self.mismatch(message, self.installation.install("numpy<2")));
        }
        Ok(())
    }

    /// Records the failure of a step on which the later ones do not depend. Their faults then show too, so that one round
    /// of fixes mends them all.
    pub fn go_on_after(&mut self, step: ImportResult<impl Sized>) {
        self.problems.extend(step.err().map(|problem| *problem));
    }

    /// Tells whether a file that only some builds of the package have is there.
    pub fn has_file(&self, relative: &str) -> bool {
        self.system().exists(&self.site.join(relative))
    }

    /// Returns the absolute path of a file that has to be there.
    pub fn require_file(&self, relative: &str) -> ImportResult<PathBuf> {
        let path = self.site.join(relative);
        if self.system().has_entry(&path) { Ok(path) } else { Err(self.explain_absent_file(relative)) }
    }

    /// Reads a source, or another small text, that has to be there.
    pub fn read_source(&self, relative: &str) -> ImportResult<String> {
        files::read_source(self.system(), &self.require_file(relative)?)
            .map_err(|error| self.unknown(&format!("has a {relative} that cannot be read: {error}")))
    }

    /// Finds the file that Python would take for an extension module such as `torch/_C`. It is an error if the module
    /// has a file only for another Python.
    pub fn find_extension(&self, module: &str) -> ImportResult<Option<PathBuf>> {
        let module_path = self.site.join(module);
        let folder = module_path.parent().unwrap_or(&self.site);
        let stem = format!("{}.", files::name_of(&module_path));
        let names = self.system().names_in(folder);
        let interpreter = &self.installation.interpreter;
        let (extension, any_tag) =
            if self.is_following_windows() { ("pyd", "cp") } else { ("so", "cpython-") };
        let tag = interpreter.extension_tag().replace("cpython-", any_tag);
        let suffixes: Vec<&str> = names
            .iter()
            .filter_map(|name| name.strip_prefix(&stem))
            .filter(|suffix| suffix.ends_with(extension))
            .collect();
        let suffix_starting_with = |start: &str| suffixes.iter().find(|suffix| suffix.starts_with(start));

        // Python tries the three kinds of suffix in this order.
        if let Some(suffix) = [tag.as_str(), "abi3.", extension].into_iter().find_map(suffix_starting_with) {
            return Ok(Some(folder.join(format!("{stem}{suffix}"))));
        }
        let Some(suffix) = suffix_starting_with(any_tag) else { return Ok(None) };
        let (title, python) = (self.title(), &interpreter.library_folder);
        let message = format!(
            "{title} is built for another Python: it has {stem}{suffix}, which {python} does not import"
        );
        Err(self.mismatch(message, self.installation.reinstall(&self.distribution)))
    }

    /// Returns the file of an extension module that has to be there, and that is about to be loaded.
    pub fn require_extension(&self, module: &str) -> ImportResult<PathBuf> {
        self.require_process()?;
        self.find_extension(module)?.ok_or_else(|| self.explain_absent_file(&format!("{module}.")))
    }
}

// Steps that load files into the process.
impl Import<'_> {
    /// Declares that the recipe knows how its package loads DLLs, and returns whether this is Windows. For every other
    /// recipe there is no process on Windows, since it would look for the libraries of Linux.
    pub fn follow_windows_loader(&mut self) -> bool {
        self.process = self.process.take().or(self.windows_process.take());
        self.is_following_windows()
    }

    fn is_following_windows(&self) -> bool {
        self.process.as_ref().is_some_and(|process| process.environment().windows.is_some())
    }

    /// Continues in the process that an `earlier` import has left, which must have started from this import's process.
    /// What that import loaded does not count among the new files of this one.
    pub fn continue_after(&mut self, earlier: &Import<'_>) {
        self.process.clone_from(&earlier.process);
    }

    /// Tries a load whose failure the package can catch. The inner error is the worst of the loader's problems, and the
    /// process then stays as it was. A crash of the loader, or a load that cannot be judged, ends the import.
    pub fn try_load(&mut self, load: &Load) -> ImportResult<Result<FileId, LoadFailure>> {
        let mut process = self.process()?.clone();
        let files_before = process.files().len();
        let outcome = process.load(load);
        match (outcome.file, outcome.problems.into_iter().next()) {
            (_, Some(failure)) if failure.impact == Impact::Unknown || failure.crashes_loader() => {
                Err(self.explain(&failure))
            }
            (Some(file), _) => {
                self.new_files.extend((files_before..process.files().len()).map(FileId));
                self.process = Some(process);
                Ok(Ok(file))
            }
            (None, Some(failure)) => Ok(Err(failure)),
            (None, None) => Err(self.unknown("loads a file that gpugate cannot follow")),
        }
    }

    /// Makes a load that has to succeed.
    pub fn load(&mut self, load: &Load) -> ImportResult<FileId> {
        self.try_load(load)?.map_err(|failure| self.explain(&failure))
    }

    /// Loads an extension module such as `torch/_C`, which has to succeed.
    pub fn load_extension(&mut self, module: &str) -> ImportResult<FileId> {
        self.load(&Load::new(self.require_extension(module)?))
    }

    /// Loads a library if it exists, for a package that ignores a failure. Returns whether it is now loaded.
    pub fn preload(&mut self, library: &Path) -> ImportResult<bool> {
        Ok(self.system().exists(library) && self.try_load(&Load::new(library))?.is_ok())
    }
}
