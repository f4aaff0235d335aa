//! Reads `pylock.toml`, the format of PEP 751.

use anyhow::{Result, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::file::{Entry, LockFile, Origin, Selection, file_name_in, parse_pythons};
use super::toml_text::TomlText;
use crate::packages::normalize_name;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Lock {
    lock_version: String,
    requires_python: Option<String>,
    #[serde(default)]
    extras: Vec<String>,
    #[serde(default)]
    dependency_groups: Vec<String>,
    #[serde(default)]
    default_groups: Vec<String>,
    packages: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: Spanned<String>,
    version: Option<String>,
    marker: Option<String>,
    index: Option<String>,
    #[serde(default)]
    wheels: Vec<File>,
    archive: Option<File>,
    vcs: Option<toml::Table>,
    directory: Option<toml::Table>,
}

#[derive(Deserialize)]
struct File {
    name: Option<String>,
    url: Option<String>,
    path: Option<String>,
}

pub(super) fn parse(name: &str, text: &str, selection: &Selection) -> Result<LockFile> {
    let text = TomlText::new(name, text);
    let lock: Lock = text.parse()?;
    ensure!(
        lock.lock_version.starts_with("1."),
        "{name}: it is of version {:.20}, and gpugate reads version 1",
        lock.lock_version
    );
    let all_groups = lock.dependency_groups.iter().chain(&lock.default_groups);
    let groups =
        all_groups.clone().filter(|group| selection.has_group(group, lock.default_groups.contains(group)));
    let extras = lock.extras.iter().filter(|extra| selection.has_extra(extra));
    Ok(LockFile {
        entries: lock.packages.iter().map(|locked| locked.to_entry(&text)).collect(),
        is_complete: true,
        requires_python: parse_pythons(lock.requires_python.as_deref()),
        marker_extras: extras.cloned().chain(groups.map(|group| format!("group-{group}"))).collect(),
        extras: lock.extras.iter().map(|extra| normalize_name(extra)).collect(),
        groups: all_groups.map(|group| normalize_name(group)).collect(),
        ..LockFile::default()
    })
}

impl Locked {
    fn to_entry(&self, text: &TomlText<'_>) -> Entry {
        let origin = match &self.archive {
            Some(archive) => Origin::of_wheel_at(archive.url.as_deref().unwrap_or_default()),
            None if self.vcs.is_some() || self.directory.is_some() => Origin::Private,
            None => Origin::Index(self.index.clone()),
        };
        let name_of = |wheel: &File| {
            Some(file_name_in(wheel.name.as_ref().or(wheel.url.as_ref()).or(wheel.path.as_ref())?))
        };
        Entry {
            name: normalize_name(self.name.get_ref()),
            version: self.version.clone(),
            marker: self.marker.as_deref().map(in_terms_of_extra),
            origin,
            wheels: self.wheels.iter().filter_map(name_of).collect(),
            place: text.place_of(self.name.span().start),
            ..Entry::default()
        }
    }
}

/// Rewrites the tests that this format adds to markers, which the parser does not know. `"gpu" in extras` becomes
/// `extra == "gpu"`, and `"dev" not in dependency_groups` becomes `extra != "group-dev"`.
fn in_terms_of_extra(marker: &str) -> String {
    if !marker.contains("extras") && !marker.contains("dependency_groups") {
        return marker.to_owned();
    }
    let test = regex!(r#"(?-u)["']([\w.-]+)["']\s+(not\s+)?in\s+(extras|dependency_groups)"#);
    let rewritten = test.replace_all(marker, |found: &regex::Captures<'_>| {
        let operator = if found.get(2).is_some() { "!=" } else { "==" };
        format!("extra {operator} '{}{}'", if &found[3] == "extras" { "" } else { "group-" }, &found[1])
    });
    rewritten.into_owned()
}
