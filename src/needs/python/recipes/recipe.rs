//! The form in which gpugate keeps what it knows of one package.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::needs::python::distribution::Distribution;
use crate::needs::python::import::{Import, ImportResult};
use crate::needs::python::installation::Installation;
use crate::packages::normalize_name;
use crate::text::Glob;

/// How to recognise a package, how to replay its import, and how to try it on the GPU.
pub(in crate::needs::python) struct Recipe {
    /// The package's name for `--package` and in rule ids.
    pub name: &'static str,
    /// The name that it is imported by.
    pub module: &'static str,
    /// Patterns for the names that it is installed under. Packages of all these names write the same files.
    pub distributions: &'static [&'static str],
    /// Patterns for the names of other packages that are judged as parts of it.
    pub parts: &'static [&'static str],
    /// It is built against torch, and loads into the process that has imported torch.
    pub extends_torch: bool,
    /// Most of its users do not use a GPU with it. Unless one of its parts is installed, it is judged only if it is
    /// named, or if there is no other GPU package.
    pub is_mostly_for_cpus: bool,
    /// The key of the backend that its usual build needs. That driver is started early, while the files are read.
    pub usual_backend: &'static str,
    /// Replays the import, and the loads of the first GPU operation.
    pub replay: fn(&mut Import<'_>) -> ImportResult,
    /// The Python program that `--verify` runs. It does one small thing on the GPU, or raises an exception. If it is
    /// empty, the package is only imported.
    pub verify_program: &'static str,
}

impl Recipe {
    /// The values of the fields that a recipe leaves out.
    pub const DEFAULTS: Self = Self {
        name: "",
        module: "",
        distributions: &[],
        parts: &[],
        extends_torch: false,
        is_mostly_for_cpus: false,
        usual_backend: "cuda",
        replay: |_| Ok(()),
        verify_program: "",
    };

    /// Lists the packages that it is installed as, in the order of its patterns, and each name once.
    pub fn installed_packages<'a>(&self, installation: &'a Installation) -> Vec<&'a Distribution> {
        let mut found: Vec<&Distribution> = Vec::new();
        for pattern in self.distributions.iter().map(|pattern| Glob::new(pattern)) {
            found.extend(installation.distributions.iter().filter(|package| pattern.matches(&package.name)));
        }
        let mut names = BTreeSet::new();
        found.retain(|package| names.insert(&package.name));
        found
    }

    /// Finds the package that an import would get, and the folder that holds its modules.
    pub fn find_imported(&self, installation: &Installation) -> Option<(Distribution, PathBuf)> {
        let installed = self.installed_packages(installation);
        let Some(site) = installation.site_of(self.module) else {
            return installed.first().map(|&package| (package.clone(), package.site.clone()));
        };
        let record_in_site = |package: &&Distribution| {
            installation
                .distributions
                .iter()
                .rfind(|record| record.name == package.name && record.site == site)
        };
        let editable = || installed.iter().copied().find(|package| package.is_editable());
        let package = match installed.iter().find_map(record_in_site).or_else(editable) {
            Some(package) => package.clone(),
            // A lone source file of that name, such as a user's `jax.py`, is not the package.
            None if installed.is_empty() && !installation.system.is_folder(&site.join(self.module)) => {
                return None;
            }
            None => Distribution::unrecorded(&installation.system, self.name, site),
        };
        Some((package, site.to_owned()))
    }

    /// Tells whether this normalized name is the recipe's, its module's, or that of a package or part that it is for.
    pub fn covers(&self, name: &str) -> bool {
        name == self.name
            || name == normalize_name(self.module)
            || self.distributions.iter().chain(self.parts).any(|pattern| Glob::new(pattern).matches(name))
    }

    /// Tells whether someone who has the package in this installation probably means to use a GPU with it.
    pub fn is_likely_meant_for_gpu(&self, installation: &Installation) -> bool {
        !self.is_mostly_for_cpus || self.parts.iter().any(|part| installation.distribution(part).is_some())
    }
}
