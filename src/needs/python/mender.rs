//! Describes an environment to the chooser of builds.

use std::path::Path;

use anyhow::{Context, Result};

use super::installation::Installation;
use super::package::Package;
use super::search_path::SearchOptions;
use crate::needs::Setting;
use crate::packages::{self, Installer, Listed, Mender, Source, Stack};

/// Reads the environment at `path` for `recommend`, which needs only the records of its packages.
pub(crate) fn read_stack(path: &Path, setting: &Setting<'_>) -> Result<(Stack, Installer)> {
    let installation = Installation::open(Some(path), &SearchOptions::default(), setting)?;
    let mender = mender_of(&installation, &[]).context("no GPU packages are published for this system")?;
    Ok((mender.stack, installation.installer()))
}

/// Describes an installation, with what the files of the `judged` packages have shown.
pub(super) fn mender_of(installation: &Installation, judged: &[Package]) -> Option<Mender> {
    let mut listed = installation.listed().to_vec();
    for package in judged {
        let position =
            listed.iter().position(|listed| listed.name == package.distribution).unwrap_or_else(|| {
                // It is imported from a folder that has no record of it.
                listed.push(Listed {
                    name: package.distribution.clone(),
                    source: Source::Private,
                    ..Listed::default()
                });
                listed.len() - 1
            });
        listed[position].built_for.clone_from(&package.build);
        listed[position].is_compiled_against_torch = package.is_compiled_against_torch;
    }
    let stack = Stack::new(installation.platform()?, Some(installation.python()), listed);
    let mut gpu_packages = installation.distributions.iter();
    let site = gpu_packages.find(|package| packages::Package::installed_as(&package.name).is_some());
    let site = site.map(|package| package.site.to_string_lossy().into_owned());
    let id = installation.interpreter.path.to_string_lossy().into();
    Some(Mender::of_environment(id, stack, installation.installer(), site))
}
