//! The versions of an environment's packages and of its Python, for comparing it with a lock file.

use std::path::Path;
use std::sync::Arc;

use super::installation::Installation;
use super::search_path::SearchOptions;
use crate::needs::Setting;
use crate::needs::markers::Markers;
use crate::system::System;

pub(crate) struct InstalledVersions(Installation);

impl InstalledVersions {
    /// Reads the environment in the folder `prefix`, unless it is broken.
    pub fn of(system: &Arc<dyn System>, prefix: &Path) -> Option<Self> {
        let installation =
            Installation::open(Some(prefix), &SearchOptions::default(), &Setting::on(system)).ok()?;
        system.exists(&installation.interpreter.path).then_some(Self(installation))
    }

    /// Returns the version of the package with this normalized name.
    pub fn version_of(&self, name: &str) -> Option<&str> {
        Some(&self.0.distribution(name)?.version)
    }

    /// Returns the evaluator of markers for its Python and its system, unless no GPU packages are published for those.
    pub fn markers(&self) -> Option<Markers> {
        Some(Markers::new(self.0.platform()?, self.0.python()))
    }
}
