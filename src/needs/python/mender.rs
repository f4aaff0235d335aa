//! Describes an environment to the chooser of builds.

use std::path::Path;

use anyhow::{Context, Result};

use super::installation::Installation;
use super::listing::list_all;
use super::package::Package;
use super::search_path::SearchOptions;
use crate::needs::Setting;
use crate::packages::{self, Installer, Listed, Mender, Source, Stack};

/// Reads the environment at `path` for `recommend`, which needs only the records of its packages.
pub(crate) fn read_stack(path: &Path, setting: &Setting<'_>) -> Result<(Stack, Installer)> {
    let installation = Installation::open(Some(path), &SearchOptions::default(), setting)?;
    let platform = installation.platform().context("no GPU packages are published for this system")?;
    Ok((
        Stack::new(platform, Some(installation.python()), installation.listed().to_vec()),
        installation.installer(),
    ))
}

/// Describes an installation, with what the files of the `judged` packages have shown.
pub(super) fn mender_of(installation: &Installation, judged: &[Package]) -> Option<Mender> {
    let (platform, python) = (installation.platform()?, installation.python());
    let distributions = installation.distributions.clone();
    // A judged package has no record if it is imported from a folder such as one in `PYTHONPATH`.
    let unrecorded = |package: &Package| Listed {
        name: package.distribution.clone(),
        source: Source::Private,
        built_for: package.build.clone(),
        tie_to_torch: package.tie_to_torch,
        ..Listed::default()
    };
    let observed: Vec<Listed> = judged.iter().map(unrecorded).collect();
    let read_stack = move || {
        let mut listed = list_all(&distributions, Some(platform), python);
        for seen in observed {
            match listed.iter_mut().find(|recorded| recorded.name == seen.name) {
                Some(recorded) => {
                    (recorded.built_for, recorded.tie_to_torch) = (seen.built_for, seen.tie_to_torch)
                }
                None => listed.push(seen),
            }
        }
        Stack::new(platform, Some(python), listed)
    };
    let mut gpu_packages = installation.distributions.iter();
    let site = gpu_packages.find(|package| packages::Package::installed_as(&package.name).is_some());
    let site = site.map(|package| package.site.to_string_lossy().into_owned());
    let id = installation.interpreter.path.to_string_lossy().into();
    Some(Mender::of_environment(id, platform, Box::new(read_stack), installation.installer(), site))
}
