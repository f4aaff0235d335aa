//! Compares an environment with its project's `uv.lock`, to tell whether `uv run` would leave it as it is.

use std::path::Path;

use crate::needs::command::context::Context;
use crate::needs::lock::{self, Origin, Selection};
use crate::needs::python::InstalledVersions;
use crate::packages::Requirement;

/// Finds something that uv would do to the environment at `prefix` before it runs a command. It is worded as a verb
/// with its object, such as "install torch 2.10.0". With `is_frozen`, uv takes the lock file as it is, even if the project
/// has changed since.
pub(super) fn first_change(
    context: &Context,
    root: &Path,
    project: &Path,
    prefix: &Path,
    selection: &Selection,
    is_frozen: bool,
) -> Option<String> {
    let manifest: toml::Table =
        context.read(&project.join("pyproject.toml")).and_then(|text| text.parse().ok()).unwrap_or_default();
    let stated = manifest.get("project").and_then(|project| project.get("dependencies")?.as_array());
    let dependencies: Vec<Requirement> =
        stated.into_iter().flatten().filter_map(|text| Requirement::parse(text.as_str()?)).collect();
    let Some(installed) = InstalledVersions::of(&context.system, prefix) else {
        return Some(format!("make {} anew", prefix.display()));
    };
    let lock = context
        .read(&root.join("uv.lock"))
        .and_then(|text| lock::uv::parse("uv.lock", &text, selection, &manifest).ok());
    let Some(lock) = lock.filter(|lock| !lock.entries.is_empty()) else {
        return (!dependencies.is_empty())
            .then(|| "resolve the project's dependencies, which no uv.lock has".to_owned());
    };
    let is_locked = |wanted: &Requirement| {
        let mut named = lock.entries.iter().filter(|entry| entry.name == wanted.name);
        wanted.marker.is_some()
            || named.any(|entry| entry.version.as_ref().is_none_or(|version| wanted.allows(version)))
    };
    if let Some(new) = dependencies.iter().find(|wanted| !is_frozen && !is_locked(wanted)) {
        return Some(format!("add {} to uv.lock", new.text()));
    }
    let Ok(selected) = lock.select(&installed.markers()?.with_extras(&lock.marker_extras)) else {
        return Some("refuse uv.lock, which is damaged".to_owned());
    };
    let missing = selected.into_iter().filter(|entry| entry.origin != Origin::Virtual).find(|entry| {
        let version = installed.version_of(&entry.name);
        version.is_none_or(|version| entry.version.as_ref().is_some_and(|locked| locked != version))
    })?;
    Some(
        format!("install {} {}", missing.name, missing.version.as_deref().unwrap_or_default())
            .trim_end()
            .to_owned(),
    )
}
