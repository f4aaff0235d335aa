//! Compares an environment with its workspace's `pixi.lock`, to tell whether `pixi run` would leave it as it is.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::needs::command::context::Context;
use crate::needs::python::InstalledVersions;
use crate::packages::normalize_name;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    environments: BTreeMap<String, Environment>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Environment {
    /// The packages for each platform, such as `linux-64`.
    packages: BTreeMap<String, Vec<Locked>>,
}

/// A package, by the address of its file.
#[derive(Deserialize)]
struct Locked {
    conda: Option<String>,
    pypi: Option<String>,
}

/// Names something that the environment at `prefix` lacks, of all that the manifest and the lock file in `root` ask for.
pub(super) fn first_lacking(
    context: &Context,
    root: &Path,
    manifest: &toml::Value,
    environment: &str,
    prefix: &Path,
) -> Option<String> {
    let folder = prefix.join("conda-meta");
    if !context.system.is_folder(&folder) {
        return Some("packages".to_owned());
    }
    // A record is named as `NAME-VERSION-BUILD.json`.
    let records = context.system.names_in(&folder);
    let has_record = |name: &str| records.iter().any(|record| record.rsplitn(3, '-').nth(2) == Some(name));
    let wanted = manifest.get("dependencies").and_then(toml::Value::as_table);
    if let Some(name) = wanted.into_iter().flat_map(toml::Table::keys).find(|name| !has_record(name)) {
        return Some(name.clone());
    }
    let Some(platforms) = locked_packages(&context.read(&root.join("pixi.lock"))?, environment) else {
        return Some("packages that gpugate cannot read from pixi.lock".to_owned());
    };
    let has_wheels = platforms.values().flatten().any(|package| package.pypi.is_some());
    let python = has_wheels.then(|| InstalledVersions::of(&context.system, prefix)).flatten();
    // The environment is for one of the platforms, and that is the one from which it differs least.
    let lacking_of_each = platforms.values().map(|packages| {
        packages.iter().filter_map(|package| package.name_if_lacking(&records, python.as_ref())).collect()
    });
    lacking_of_each.min_by_key(Vec::len)?.into_iter().next()
}

/// Reads which packages a lock file gives to one environment, for each platform.
fn locked_packages(text: &str, environment: &str) -> Option<BTreeMap<String, Vec<Locked>>> {
    // Nearly all of the file is the list that follows, with each package's details.
    let head = text.split_once("\npackages:").map_or(text, |(head, _)| head);
    let mut lock: Lock = serde_saphyr::from_str(head).ok()?;
    Some(lock.environments.remove(environment)?.packages)
}

impl Locked {
    /// Names the package if it is not installed as it is locked. One that is built from source is taken to be installed.
    fn name_if_lacking(&self, records: &[String], python: Option<&InstalledVersions>) -> Option<String> {
        let file = self.conda.as_ref().or(self.pypi.as_ref())?.rsplit('/').next()?.replace("%2B", "+");
        if let Some(build) = file.strip_suffix(".conda").or(file.strip_suffix(".tar.bz2")) {
            return (!records.contains(&format!("{build}.json"))).then(|| build.to_owned());
        }
        let mut parts = file.strip_suffix(".whl")?.split('-');
        let (name, version) = (normalize_name(parts.next()?), parts.next()?);
        let installed = python.and_then(|python| python.version_of(&name));
        (installed != Some(version)).then(|| format!("{name} {version}"))
    }
}
