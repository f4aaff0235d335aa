//! `--binary`: the GPU code in a file or folder, as a requirement.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::resolved::Profile;
use super::rule::{Check, Rule};
use crate::backend::{BACKENDS, NamedBuild, read_builds};
use crate::needs::python;
use crate::system::ThisMachine;

pub(crate) struct Binary {
    /// One for each backend that it holds code for.
    pub builds: Vec<NamedBuild>,
    /// For a Python package, of which `--python` would tell more.
    pointer: Option<Rule>,
}

impl Binary {
    pub fn read(path: &Path) -> Result<Self> {
        let pointer = python::pointer(&ThisMachine, path);
        let builds = read_builds(&ThisMachine, path, BACKENDS).map_err(|error| match &pointer {
            Some(pointer) => anyhow!("{error:#}; {}", pointer.message),
            None => error,
        })?;
        Ok(Self { builds, pointer: pointer.map(Rule::on_finding) })
    }
}

impl Profile {
    /// The rules whose GPU code was read from a file, rather than listed in a profile.
    pub(crate) fn rules_on_binaries(&self) -> impl Iterator<Item = &Rule> {
        let rules = self.requirements.iter().flat_map(|requirement| &requirement.rules);
        rules.filter(|rule| matches!(&rule.check, Check::Loads(build) if build.path.is_some()))
    }

    pub(crate) fn add_binary(&mut self, binary: &Binary) {
        self.host_rules.extend(binary.pointer.clone());
        self.add_builds(&binary.builds);
    }
}
