//! Reads `poetry.lock`. From its version 2.1 on, each package has its groups and its marker.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::file::{Edge, Entry, LockFile, Origin, Selection, parse_pythons};
use super::toml_text::TomlText;
use crate::packages::{Package, Requirement, normalize_name};

#[derive(Deserialize)]
struct Lock {
    #[serde(default)]
    package: Vec<Locked>,
    /// The packages that each of the project's extras asks for.
    #[serde(default)]
    extras: BTreeMap<String, Vec<String>>,
    /// It is the last table, so a file that lacks it has been cut short.
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Metadata {
    python_versions: Option<String>,
    #[serde(rename = "content-hash")]
    _content_hash: IgnoredAny,
}

#[derive(Deserialize)]
struct Locked {
    name: Spanned<String>,
    version: String,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    groups: Vec<String>,
    /// One marker, or a table with one for each group.
    markers: Option<toml::Value>,
    source: Option<Source>,
    #[serde(default)]
    files: Vec<File>,
    /// Each is a range of versions, a table that has one, or a list of such tables.
    #[serde(default)]
    dependencies: toml::Table,
}

#[derive(Deserialize)]
struct Source {
    r#type: String,
    url: String,
}

#[derive(Deserialize)]
struct File {
    file: String,
}

/// Reads the file called `name`. `manifest` is the `pyproject.toml` beside it, which says which groups are optional.
pub(super) fn parse(
    name: &str,
    text: &str,
    selection: &Selection,
    manifest: &toml::Table,
) -> Result<LockFile> {
    let text = TomlText::new(name, text);
    let lock: Lock = text.parse()?;
    let is_optional = |group: &str| {
        manifest.get("tool")?.get("poetry")?.get("group")?.get(group)?.get("optional")?.as_bool()
    };
    let is_chosen = |group: &&String| selection.has_group(group, is_optional(group) != Some(true));
    let extras: Vec<String> =
        lock.extras.keys().filter(|extra| selection.has_extra(extra)).cloned().collect();

    let mut entries = Vec::new();
    for locked in &lock.package {
        let groups: Vec<&String> = locked.groups.iter().filter(is_chosen).collect();
        if !groups.is_empty() || locked.groups.is_empty() {
            entries.push(Entry { marker: locked.marker_in(&groups), ..locked.to_entry(&text) });
        }
    }
    // An older file has no groups, and marks only that a package is for some extra. The manifest has the groups.
    let is_older = lock.package.iter().all(|locked| locked.groups.is_empty());
    let declared = declared_groups(manifest);
    let roots = is_older.then(|| {
        let is_asked_for = |name: &&String| {
            let mut chosen = declared.iter().filter(|(group, _)| is_chosen(group));
            declared.is_empty() || chosen.any(|(_, members)| members.contains(&normalize_name(name)))
        };
        let always =
            lock.package.iter().filter(|locked| !locked.optional).map(|locked| locked.name.get_ref());
        let of_extras = extras.iter().flat_map(|extra| &lock.extras[extra]);
        let edge_to = |name: &String| Edge { name: normalize_name(name), ..Edge::default() };
        always.filter(is_asked_for).chain(of_extras).map(edge_to).collect()
    });
    // A package's dependencies include those that no platform of the project needs, and those are not locked.
    let names: HashSet<String> = entries.iter().map(|entry| entry.name.clone()).collect();
    entries.iter_mut().for_each(|entry| entry.dependencies.retain(|edge| names.contains(&edge.name)));
    Ok(LockFile {
        entries,
        roots,
        is_complete: true,
        requires_python: parse_pythons(
            lock.metadata.python_versions.map(|range| range.replace('^', ">=")).as_deref(),
        ),
        marker_extras: extras,
        extras: lock.extras.keys().map(|extra| normalize_name(extra)).collect(),
        groups: lock
            .package
            .iter()
            .flat_map(|locked| &locked.groups)
            .chain(declared.keys())
            .map(|group| normalize_name(group))
            .collect(),
        ..LockFile::default()
    })
}

/// Lists the packages that each group of a manifest's `[tool.poetry]` asks for.
fn declared_groups(manifest: &toml::Table) -> BTreeMap<String, HashSet<String>> {
    let Some(poetry) = manifest.get("tool").and_then(|tool| tool.get("poetry")) else {
        return BTreeMap::new();
    };
    let own = [("main", poetry.get("dependencies")), ("dev", poetry.get("dev-dependencies"))];
    let others = poetry.get("group").and_then(toml::Value::as_table).into_iter().flatten();
    let mut groups: BTreeMap<String, HashSet<String>> = BTreeMap::new();
    for (group, members) in
        own.into_iter().chain(others.map(|(name, group)| (&**name, group.get("dependencies"))))
    {
        if let Some(members) = members.and_then(toml::Value::as_table) {
            groups
                .entry(group.to_owned())
                .or_default()
                .extend(members.keys().map(|name| normalize_name(name)));
        }
    }
    groups
}

impl Locked {
    /// Returns the condition under which one of these `groups` wants the package.
    fn marker_in(&self, groups: &[&String]) -> Option<String> {
        match self.markers.as_ref()? {
            toml::Value::String(marker) => Some(marker.clone()),
            by_group => {
                let marker_of = |group: &&String| Some(format!("({})", by_group.get(group)?.as_str()?));
                Some(groups.iter().map(marker_of).collect::<Option<Vec<_>>>()?.join(" or "))
            }
        }
    }

    fn to_entry(&self, text: &TomlText<'_>) -> Entry {
        let origin = match &self.source {
            None => Origin::Index(None),
            Some(source) if source.r#type == "legacy" => Origin::Index(Some(source.url.clone())),
            Some(source) => Origin::of_wheel_at(&source.url),
        };
        let is_optional =
            |wanted: &toml::Value| wanted.get("optional").and_then(toml::Value::as_bool) == Some(true);
        let dependencies = || self.dependencies.iter().filter(|(_, wanted)| !is_optional(wanted));
        let pin_of = |(name, wanted): (&String, &toml::Value)| {
            Package::installed_as(&normalize_name(name))?;
            let range = wanted.as_str().or_else(|| wanted.get("version")?.as_str())?;
            let operator = if range.starts_with(|first: char| first.is_ascii_digit()) { "==" } else { "" };
            Requirement::parse(&format!("{name}{operator}{range}"))
        };
        Entry {
            name: normalize_name(self.name.get_ref()),
            version: Some(self.version.clone()),
            origin,
            wheels: self
                .files
                .iter()
                .map(|file| file.file.clone())
                .filter(|file| file.ends_with(".whl"))
                .collect(),
            dependencies: dependencies()
                .map(|(name, _)| Edge { name: normalize_name(name), ..Edge::default() })
                .collect(),
            requires: dependencies().filter_map(pin_of).collect(),
            place: text.place_of(self.name.span().start),
            ..Entry::default()
        }
    }
}
