//! The import of one package, acted out on a modelled process. A recipe is a series of these steps.

use std::path::{Path, PathBuf};

use super::distribution::Distribution;
use super::explain::forbidden_hint;
use super::files::{self, SOURCE_BYTES};
use super::installation::Installation;
use super::remedy::Remedy;
use crate::loader::{FileId, Load, Loaded, Problem as LoadProblem, Process, Severity};
use crate::model::{Impact, Problem, Version, cause};
use crate::needs::process::load_failures;

/// The error is the finding that ends the import.
pub(super) type Step<T = ()> = Result<T, Box<Problem>>;

/// The GPU API that a build is for.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Api {
    /// A backend's key, or what it would be.
    pub key: &'static str,
    pub title: &'static str,
    /// Whose GPUs it runs on, if it is one vendor's.
    pub vendor: Option<&'static str>,
    /// The fix where the GPUs are another vendor's.
    pub for_other_vendor: Option<&'static str>,
    pub version: Option<String>,
    /// The name of its runtime library, which may ask for a driver of some age.
    pub runtime: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Purpose {
    /// It has no GPU code of its own, or the import did not get far enough to tell.
    #[default]
    Unstated,
    Gpu(Api),
    /// With the reason, which reads on from the package's name, and the hint.
    Cpu(String, String),
}

#[derive(Clone)]
pub(super) struct Import<'a> {
    pub installation: &'a Installation,
    /// As in rule ids.
    pub name: String,
    pub distribution: Distribution,
    /// The folder that holds its modules.
    pub site: PathBuf,
    /// `None` where the interpreter's loader is not modelled.
    process: Option<Process>,
    /// The positions of the files that it answers for.
    own_files: Vec<usize>,
    pub purpose: Purpose,
    pub findings: Vec<Problem>,
    /// Patterns of loaded files or kernels whose GPU code it can do without.
    pub optional: Vec<String>,
    /// Optional files of which one has to run, as it has no other GPU code.
    pub alternatives: Vec<PathBuf>,
    /// The modules that the import starts from, as paths such as `torch` or `jax_plugins/xla_cuda13`.
    pub roots: Vec<String>,
    /// Other packages that it is certain to import.
    pub dependencies: Vec<Distribution>,
    /// The package to install for a library that is missing.
    pub wheel_for: fn(&Import<'_>, &str) -> Option<String>,
}

impl<'a> Import<'a> {
    pub fn new(
        installation: &'a Installation,
        name: &str,
        distribution: Distribution,
        site: PathBuf,
        process: Option<Process>,
    ) -> Self {
        Self {
            installation,
            name: name.to_owned(),
            distribution,
            site,
            own_files: Vec::new(),
            process,
            purpose: Purpose::Unstated,
            findings: Vec::new(),
            optional: Vec::new(),
            alternatives: Vec::new(),
            roots: Vec::new(),
            dependencies: Vec::new(),
            wheel_for: |_, _| None,
        }
    }

    /// Goes on in the process of another import, which began with this one's. It does not answer for that one's files.
    pub fn after(&mut self, other: &Import<'_>) {
        self.process.clone_from(&other.process);
    }

    pub fn title(&self) -> String {
        self.distribution.title()
    }

    pub fn rule(&self, check: &str) -> String {
        format!("python.{}.{check}", self.name)
    }

    pub fn api(&self) -> Option<&Api> {
        if let Purpose::Gpu(api) = &self.purpose { Some(api) } else { None }
    }

    pub fn process(&self) -> Step<&Process> {
        self.process
            .as_ref()
            .ok_or_else(|| self.unknown("is in an environment whose libraries gpugate cannot follow"))
    }

    /// Those that this import brought in.
    pub fn new_files(&self) -> impl Iterator<Item = &Loaded> {
        self.process.iter().flat_map(|process| self.own_files.iter().map(|at| &process.files()[*at]))
    }

    pub fn is_own(&self, file: FileId) -> bool {
        self.own_files.contains(&file.0)
    }

    pub fn loaded(&self, start_of_name: &str) -> Option<FileId> {
        self.process.as_ref()?.find(|name| name.starts_with(start_of_name))
    }

    pub fn cpu_only(&mut self, remedy: &Remedy) -> Step {
        self.purpose = Purpose::Cpu("is a CPU-only build".to_owned(), remedy.hint());
        Ok(())
    }

    /// `what` reads on from the package's name.
    pub fn unknown(&self, what: &str) -> Box<Problem> {
        let finding =
            Problem::of_rule(self.rule("libraries"), Impact::Unknown, format!("{} {what}", self.title()));
        Box::new(finding.with_fix("Add --verify to import it and see."))
    }

    pub fn mismatch(&self, message: String, remedy: &Remedy) -> Box<Problem> {
        let finding = Problem::of_rule(self.rule("packages"), Impact::Failure, message);
        Box::new(finding.with_cause(cause::PACKAGE_MISMATCH).with_fix(remedy.hint()))
    }

    pub fn conflict(&self, message: String, remedy: &Remedy) -> Box<Problem> {
        Box::new(self.mismatch(message, remedy).with_cause(cause::PACKAGE_CONFLICT))
    }

    /// For a step that the package can do without.
    pub fn warn(&mut self, finding: Problem) {
        if self.findings.iter().all(|own| own.message != finding.message) {
            self.findings.push(finding.at_most_warning());
        }
    }

    /// For a step whose failure stops most programs, though not all. --verify does not settle it.
    pub fn doubt(&mut self, finding: Problem, consequence: &str) {
        let message = format!("{}; {consequence}", finding.message);
        self.findings.push(Problem {
            rule: Some(self.rule("packages")),
            impact: Impact::Unknown,
            message,
            ..finding
        });
    }

    fn forbidden(&self, part: &Path) -> Box<Problem> {
        let message =
            format!("{} cannot be imported, since {}", self.title(), files::forbidden_sentence(part));
        Box::new(
            Problem::of_rule(self.rule("packages"), Impact::Failure, message).with_fix(forbidden_hint(part)),
        )
    }

    /// Each is a module that the import needs, and the package that has it.
    pub fn needs_modules(&mut self, modules: &[(&str, &str)]) -> Step {
        let installation = self.installation;
        // A release that does not ask for it does without it.
        let stated = self.distribution.requirements();
        for (module, name) in
            modules.iter().filter(|(_, name)| stated.iter().any(|wanted| wanted.name == *name))
        {
            let package = installation.distribution(name);
            if let Some(site) = installation.site_of(module) {
                self.roots.push((*module).to_owned());
                self.dependencies.extend(package.filter(|package| package.site == site).cloned());
            } else if let Some(part) = installation.forbidden_part_of(module) {
                return Err(self.forbidden(&part));
            } else if !package.is_some_and(Distribution::is_editable) {
                let (state, remedy) = match package {
                    Some(package) => ("whose files have been deleted", installation.reinstall(package)),
                    None => ("which is not installed", installation.install(&[name])),
                };
                let message = format!("{} imports {name}, {state}", self.title());
                return Err(Box::new(self.mismatch(message, &remedy).with_cause(cause::PACKAGE_MISSING)));
            }
        }
        Ok(())
    }

    /// Wheels before the release `since` are built for NumPy 1, and most state no upper limit. conda rebuilt its own.
    pub fn fits_numpy_2(&self, since: &[u64]) -> Step {
        let version = |package: &Distribution| Version::find_in(&package.version);
        let is_old = version(&self.distribution).is_some_and(|own| own < Version::new(since));
        let is_new = |numpy: &&Distribution| version(numpy).is_some_and(|own| own.part(0) >= 2);
        match self.installation.distribution("numpy").filter(is_new) {
            Some(numpy) if is_old && !self.distribution.is_from_conda() => {
                let message =
                    format!("{} is built for NumPy 1, and cannot use {}", self.title(), numpy.title());
                Err(self.mismatch(message, &self.installation.install(&["numpy<2"])))
            }
            _ => Ok(()),
        }
    }

    /// A file that the recipe expects is gone, or else the recipe does not fit this release.
    pub fn absent(&self, relative: &str) -> Box<Problem> {
        let path = self.site.join(relative);
        if let Some(part) = path.ancestors().take(2).find_map(files::forbidden_part) {
            return self.forbidden(&part);
        }
        let installation = self.installation;
        let packages = installation.distributions.iter().filter(|own| own.site == self.site);
        let mut packages = Vec::from_iter(packages);
        packages.sort_by_key(|own| **own != self.distribution);
        let is_gone = |package: &&Distribution| {
            package
                .recorded(relative)
                .iter()
                .any(|row| row.path.starts_with(relative) && files::is_gone(&self.site.join(&row.path)))
        };
        match packages.into_iter().find(is_gone) {
            Some(owner) => {
                let message = format!(
                    "{} installed {}, which has been deleted since",
                    owner.title(),
                    relative.trim_end_matches('.')
                );
                let finding = Problem::of_rule(self.rule("packages"), Impact::Failure, message);
                Box::new(
                    finding.with_cause(cause::PACKAGE_MISSING).with_fix(installation.reinstall(owner).hint()),
                )
            }
            None if self.distribution.is_editable() => self.unknown(
                "is an editable install, and only running its import hook would show where its files are",
            ),
            None => self.unknown(&format!(
                "has no {}, so gpugate's recipe does not fit this release",
                relative.trim_end_matches('.')
            )),
        }
    }

    pub fn file(&self, relative: &str) -> Step<PathBuf> {
        Some(self.site.join(relative))
            .filter(|path| path.symlink_metadata().is_ok())
            .ok_or_else(|| self.absent(relative))
    }

    pub fn source(&self, relative: &str) -> Step<String> {
        files::text(&self.file(relative)?, SOURCE_BYTES)
            .map_err(|error| self.unknown(&format!("has a {relative} that cannot be read: {error}")))
    }

    /// The file of an extension module such as `torch/_C`. It is an error if there is one only for another Python.
    pub fn module_file(&self, module: &str) -> Step<Option<PathBuf>> {
        let stem = self.site.join(module);
        let folder = stem.parent().unwrap_or(&self.site);
        let start = format!("{}.", files::name_of(&stem));
        let names = files::names_in(folder);
        let suffixes: Vec<&str> = names
            .iter()
            .filter_map(|name| name.strip_prefix(&start))
            .filter(|own| own.ends_with("so"))
            .collect();
        let interpreter = &self.installation.interpreter;
        let tag = format!("{}-", interpreter.tag());
        let in_order = [tag.as_str(), "abi3.", "so"];
        if let Some(suffix) =
            in_order.iter().find_map(|own| suffixes.iter().find(|suffix| suffix.starts_with(own)))
        {
            return Ok(Some(folder.join(format!("{start}{suffix}"))));
        }
        let Some(other) = suffixes.iter().find(|own| own.starts_with("cpython-")) else { return Ok(None) };
        let (title, own) = (self.title(), &interpreter.library_folder);
        let message = format!(
            "{title} is built for another Python: it has {start}{other}, which {own} does not import"
        );
        Err(self.mismatch(message, &self.installation.reinstall(&self.distribution)))
    }

    pub fn needed_module_file(&self, module: &str) -> Step<PathBuf> {
        self.process()?;
        self.module_file(module)?.ok_or_else(|| self.absent(&format!("{module}.")))
    }

    pub fn module(&mut self, module: &str) -> Step<FileId> {
        self.open(&Load::new(self.needed_module_file(module)?))
    }

    /// The inner error is the worst problem of a load that fails. It leaves the process as it was.
    pub fn attempt(&mut self, load: &Load) -> Step<Result<FileId, LoadProblem>> {
        let mut process = self.process()?.clone();
        let outcome = process.load(load);
        match (outcome.file, outcome.problems.into_iter().next()) {
            (_, Some(problem)) if problem.severity == Severity::Unknown || problem.crashes_loader() => {
                Err(self.explain(&problem))
            }
            (Some(file), _) => {
                self.own_files.extend(self.process()?.files().len()..process.files().len());
                self.process = Some(process);
                Ok(Ok(file))
            }
            (None, problem) => {
                problem.map(Err).ok_or_else(|| self.unknown("loads a file that gpugate cannot follow"))
            }
        }
    }

    /// A load that has to succeed.
    pub fn open(&mut self, load: &Load) -> Step<FileId> {
        self.attempt(load)?.map_err(|problem| self.explain(&problem))
    }

    /// A load whose failure the package swallows.
    pub fn preload(&mut self, path: &Path) -> Step<bool> {
        Ok(path.exists() && self.attempt(&Load::new(path))?.is_ok())
    }

    pub fn explain(&self, problem: &LoadProblem) -> Box<Problem> {
        let rule = self.rule("libraries");
        let Some(process) = &self.process else {
            return Box::new(load_failures::explain(&rule, problem));
        };
        // What the interpreter opens, it opens for the package.
        let is_by_python = problem.file == process.file(FileId::PROGRAM).path;
        let problem = &LoadProblem {
            file: if is_by_python { self.title().into() } else { problem.file.clone() },
            ..problem.clone()
        };
        let mut finding =
            self.installation.explain(&rule, problem, process, &|name| (self.wheel_for)(self, name));
        if !is_by_python {
            finding.message = format!("{}: {}", self.title(), finding.message);
        }
        Box::new(finding)
    }
}
