//! Traces a library that does not load to the package or the setting that is behind it.

use std::path::{Path, PathBuf};

use super::distribution::Distribution;
use super::files::{self, Forbidden};
use super::installation::Installation;
use super::installer::{UPGRADE, sole_command};
use crate::loader::{FailureKind, Found, LoadFailure, Process, Via};
use crate::model::{Fix, Problem, cause};
use crate::needs::process::load_failures;
use crate::text::ShellCommand;

/// A wheel that provides a shared library.
pub(super) struct LibraryWheel {
    /// What to ask the installer for, such as `nvidia-cudnn-cu13==9.*`.
    pub requirement: String,
    /// The folder to add to `LD_LIBRARY_PATH` afterwards, if the package that needs the library does not look there.
    pub folder_to_add: Option<PathBuf>,
}

/// The fact that one package has written its file over another package's.
pub(super) struct Overwrite {
    /// A clause that names the file and both packages.
    pub description: String,
    /// The fix that puts the first file back.
    pub fix: Fix,
}

/// A package that installed a file at some path. Several may have, each writing over the one before.
struct Writer<'a> {
    package: &'a Distribution,
    /// The file on disk is the one that this package wrote.
    is_on_disk: bool,
}

impl Installation {
    /// Turns a failure of the loader into a problem under `rule`, with what the packages' records add to it.
    /// `wheel_for` finds the wheel that provides the library of a given name.
    pub fn explain(
        &self,
        rule: &str,
        failure: &LoadFailure,
        process: &Process,
        wheel_for: &dyn Fn(&str) -> Option<LibraryWheel>,
    ) -> Problem {
        let good_copy = load_failures::find_good_copy(failure, process, &self.search_path.folders);
        let problem = load_failures::explain_with_copy(rule, failure, process, good_copy.as_ref());
        if failure.is_about_access() {
            return problem;
        }
        match (&failure.kind, failure.found()) {
            // A copy that is already there makes a better fix than another wheel.
            (FailureKind::LibraryMissing { name, .. }, _) => {
                self.explain_missing_library(problem, name, wheel_for(name).filter(|_| good_copy.is_none()))
            }
            (_, Some(found)) => self.explain_wrong_library(problem, failure, found, wheel_for),
            (_, None) => problem,
        }
    }

    /// Adds to `problem` why the library of this name is missing, or else how to install its `wheel`.
    fn explain_missing_library(
        &self,
        mut problem: Problem,
        name: &str,
        wheel: Option<LibraryWheel>,
    ) -> Problem {
        let installers = self.installers_of(files::name_of(name.as_ref()));
        let copies: Vec<(&Distribution, PathBuf)> =
            installers.iter().map(|(package, row)| (*package, package.path_of(row))).collect();
        if let Some(forbidden) = copies.iter().find_map(|(_, path)| Forbidden::on_way_to(&*self.system, path))
        {
            problem.message += &format!("; {forbidden}");
            problem.fix = Some(forbidden.fix());
        } else if let Some((package, _)) = copies.iter().find(|(_, path)| self.system.is_missing(path)) {
            problem.message += &format!("; {} installed it, and it has been deleted since", package.title());
            problem.fix = Some(self.reinstall_with_other_gutted_wheels(package));
        } else if let Some(wheel) = wheel {
            problem.fix = Some(self.install_wheel(&wheel).of_library());
        }
        problem
    }

    /// Returns the fix that puts back a package's files, and the libraries of any of NVIDIA's wheels that are gone too.
    /// Uninstalling the wheels for one version of CUDA deletes the files that several share with those for another.
    fn reinstall_with_other_gutted_wheels(&self, package: &Distribution) -> Fix {
        let has_lost_library = |wheel: &&Distribution| {
            wheel.recorded_files(".so").iter().any(|row| self.system.is_missing(&wheel.path_of(row)))
        };
        let others =
            self.distributions.iter().filter(|other| other.name.starts_with("nvidia-") && *other != package);
        others
            .filter(has_lost_library)
            .fold(self.reinstall(package), |fix, wheel| fix.then(self.reinstall(wheel)))
    }

    fn install_wheel(&self, wheel: &LibraryWheel) -> Fix {
        let install = self.install(&wheel.requirement);
        match (sole_command(&install), &wheel.folder_to_add) {
            (Some(_), Some(folder)) => {
                install.then(ShellCommand::prepend_to("LD_LIBRARY_PATH", &folder.to_string_lossy()))
            }
            _ => install,
        }
    }

    /// Adds to `problem` where a library comes from that the loader has `found`, and that is damaged or does not fit.
    fn explain_wrong_library(
        &self,
        mut problem: Problem,
        failure: &LoadFailure,
        found: &Found,
        wheel_for: &dyn Fn(&str) -> Option<LibraryWheel>,
    ) -> Problem {
        let is_from_conda = self.is_conda_cxx_library(found);
        if found.via == Via::LibraryPath && !is_from_conda {
            return problem
                .with_cause(cause::LIBRARY_SHADOWED)
                .with_fix(self.remove_from_library_path(&found.path));
        }
        if let Some(overwrite) = self.find_overwrite(&found.path) {
            problem.message = format!("{}; {}", failure.sentence(), overwrite.description);
            return problem.with_cause(cause::PACKAGE_CONFLICT).with_fix(overwrite.fix);
        }
        if is_from_conda {
            return problem.with_optional_fix(self.conda_install(&[], &["libstdcxx-ng>=14"]));
        }
        let Some(owner) = self.owner_of(&found.path) else { return problem };
        problem.message += &format!("; that file is from {}", owner.title());
        let is_damaged = matches!(failure.kind, FailureKind::LibraryUnusable { .. });
        problem.with_fix(match wheel_for(&found.name) {
            Some(wheel) if !is_damaged => self.install_with(&[UPGRADE], &wheel.requirement),
            _ => self.restore_required_version(owner).unwrap_or_else(|| self.reinstall(owner)),
        })
    }

    /// Tells whether a library is conda's `libstdc++`, which conda's Python puts before the system's.
    fn is_conda_cxx_library(&self, found: &Found) -> bool {
        let real = |path: &Path| self.system.canonical_or_given(path);
        found.name.starts_with("libstdc++")
            && self.conda_prefix().is_some_and(|prefix| real(&found.path).starts_with(real(prefix)))
    }

    /// Returns the fix that takes a library's folder out of `LD_LIBRARY_PATH`.
    pub fn remove_from_library_path(&self, library: &Path) -> Fix {
        let folder = self.system.canonical_or_given(library.parent().unwrap_or(library));
        let is_kept =
            |entry: &&str| self.system.canonical_or_given(&self.environment.absolute(entry)) != folder;
        let kept: Vec<&str> =
            self.variable("LD_LIBRARY_PATH").unwrap_or_default().split(':').filter(is_kept).collect();
        match kept.join(":").as_str() {
            "" => Fix::unset_variable("LD_LIBRARY_PATH"),
            value => Fix::set_variable("LD_LIBRARY_PATH", value),
        }
    }

    /// Lists the packages that installed a file at this path.
    fn writers_of(&self, file: &Path) -> Vec<Writer<'_>> {
        let real_file = self.system.canonical_or_given(file);
        self.installers_of(files::name_of(file))
            .into_iter()
            .filter(|(package, row)| self.system.canonical_or_given(&package.path_of(row)) == real_file)
            .map(|(package, row)| Writer { package, is_on_disk: package.wrote(&row) })
            .collect()
    }

    /// Finds the package that a file belongs to. Of several that installed it, that is the one whose version is on disk.
    pub fn owner_of(&self, file: &Path) -> Option<&Distribution> {
        let writers = self.writers_of(file);
        let owner = writers.iter().rfind(|writer| writer.is_on_disk).or(writers.last())?;
        Some(owner.package)
    }

    /// Finds out whether one package has written this file over that of another.
    pub fn find_overwrite(&self, file: &Path) -> Option<Overwrite> {
        let writers = self.writers_of(file);
        let overwriter = writers.iter().find(|writer| writer.is_on_disk)?.package;
        let overwritten = writers.iter().rfind(|writer| !writer.is_on_disk)?.package;
        Some(Overwrite {
            description: format!(
                "{} overwrote the {} of {}",
                overwriter.title(),
                files::name_of(file),
                overwritten.title()
            ),
            fix: self.replace(&[overwriter, overwritten], &overwritten.pinned()),
        })
    }
}
