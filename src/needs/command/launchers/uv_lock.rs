//! Compares an environment with its project's `uv.lock`, to tell whether `uv run` would leave it as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use crate::needs::command::context::Context;
use crate::needs::python::InstalledVersions;
use crate::needs::python::metadata::{Requirement, normalize_name};

/// Which of a project's optional dependencies uv is told to install.
pub(super) struct Selection {
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    pub has_all_extras: bool,
    pub has_all_groups: bool,
    pub has_default_groups: bool,
    /// Whether uv takes the lock file as it is, even if the project has changed since.
    pub is_frozen: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    project: Project,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    name: String,
    dependencies: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Locked {
    name: String,
    version: Option<String>,
    /// Where it comes from, under a key such as `registry` or `editable`. A `virtual` project is not installed itself.
    source: BTreeMap<String, toml::Value>,
    dependencies: Vec<Dependency>,
    optional_dependencies: BTreeMap<String, Vec<Dependency>>,
    dev_dependencies: BTreeMap<String, Vec<Dependency>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Dependency {
    name: String,
    /// It is stated only if the file has several releases of the package.
    version: Option<String>,
    marker: Option<String>,
    extra: Vec<String>,
}

/// Finds something that uv would do to the environment at `prefix` before it runs a command. It is worded as a verb
/// with its object, such as "install torch 2.10.0".
pub(super) fn first_change(
    context: &Context,
    root: &Path,
    project: &Path,
    prefix: &Path,
    selection: &Selection,
) -> Option<String> {
    let manifest =
        context.read(&project.join("pyproject.toml")).and_then(|text| toml::from_str::<Manifest>(&text).ok());
    let Project { name, dependencies } = manifest.unwrap_or_default().project;
    let Some(installed) = InstalledVersions::of(&context.system, prefix) else {
        return Some(format!("make {} anew", prefix.display()));
    };
    let lock = context
        .read(&root.join("uv.lock"))
        .and_then(|text| toml::from_str::<Lock>(&text).ok())
        .unwrap_or_default();
    let own_name = normalize_name(&name);
    let Some(own) = lock.package.iter().find(|package| package.name == own_name) else {
        return (!dependencies.is_empty())
            .then(|| "resolve the project's dependencies, which no uv.lock has".to_owned());
    };
    let is_locked = |wanted: &Requirement| {
        let is_allowed =
            |package: &Locked| package.version.as_ref().is_none_or(|version| wanted.allows(version));
        wanted.has_marker
            || lock.package.iter().any(|package| package.name == wanted.name && is_allowed(package))
    };
    let mut wanted = dependencies.iter().filter_map(|text| Requirement::parse(text));
    if let Some(new) = wanted.find(|wanted| !selection.is_frozen && !is_locked(wanted)) {
        return Some(format!("add {} to uv.lock", new.text()));
    }
    let is_chosen = |group: &String| {
        selection.has_all_groups
            || selection.groups.contains(group)
            || (selection.has_default_groups && group == "dev")
    };
    let of_groups = own
        .dev_dependencies
        .iter()
        .filter(|(group, _)| is_chosen(group))
        .flat_map(|(_, members)| members.clone());
    let extra = if selection.has_all_extras {
        own.optional_dependencies.keys().cloned().collect()
    } else {
        selection.extras.clone()
    };
    let roots = of_groups.chain([Dependency { name: own_name, extra, ..Dependency::default() }]);
    first_not_installed(&lock, roots.collect(), &installed).map(|package| format!("install {package}"))
}

/// Follows the `pending` dependencies through a lock file, and names the first that is not installed as it is locked.
fn first_not_installed(
    lock: &Lock,
    mut pending: Vec<Dependency>,
    installed: &InstalledVersions,
) -> Option<String> {
    let mut seen = BTreeSet::new();
    while let Some(dependency) = pending.pop() {
        let version = installed.version_of(&dependency.name);
        // Where a marker cannot be worked out, the package is taken to be wanted if it is there.
        let applies = dependency
            .marker
            .as_ref()
            .is_none_or(|marker| installed.meets_marker(marker).unwrap_or(version.is_some()));
        if !applies
            || !seen.insert((dependency.name.clone(), dependency.version.clone(), dependency.extra.clone()))
        {
            continue;
        }
        let is_meant = |package: &&Locked| {
            package.name == dependency.name
                && (dependency.version.is_none() || package.version == dependency.version)
        };
        let Some(package) = lock.package.iter().find(is_meant) else { continue };
        let is_as_locked =
            version.is_some_and(|version| package.version.as_ref().is_none_or(|locked| locked == version));
        if !is_as_locked && !package.source.contains_key("virtual") {
            return Some(
                format!("{} {}", package.name, package.version.as_deref().unwrap_or_default())
                    .trim_end()
                    .to_owned(),
            );
        }
        let of_extras =
            dependency.extra.iter().filter_map(|extra| package.optional_dependencies.get(extra)).flatten();
        pending.extend(package.dependencies.iter().chain(of_extras).cloned());
    }
    None
}
