//! Reads `uv.lock`, which is a graph that starts at the project's own package.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::file::{Edge, Entry, LockFile, Origin, Selection, file_name_in, parse_pythons};
use super::toml_text::TomlText;
use crate::packages::normalize_name;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Lock {
    version: u32,
    requires_python: Option<String>,
    /// The sets of extras and groups of which at most one may be installed.
    #[serde(default)]
    conflicts: Vec<Vec<Conflicting>>,
    #[serde(default)]
    manifest: Manifest,
    #[serde(default)]
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Conflicting {
    package: String,
    extra: Option<String>,
    group: Option<String>,
}

/// What a workspace or a script asks for outside any package.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    members: Vec<String>,
    requirements: Vec<Dependency>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Locked {
    name: Spanned<String>,
    version: Option<String>,
    source: Source,
    #[serde(default)]
    dependencies: Vec<Dependency>,
    #[serde(default)]
    optional_dependencies: BTreeMap<String, Vec<Dependency>>,
    #[serde(default, alias = "dependency-groups")]
    dev_dependencies: BTreeMap<String, Vec<Dependency>>,
    #[serde(default)]
    wheels: Vec<WheelFile>,
}

#[derive(Default, Deserialize)]
struct Source {
    registry: Option<String>,
    url: Option<String>,
    editable: Option<String>,
    r#virtual: Option<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    version: Option<String>,
    source: Option<Source>,
    marker: Option<String>,
    #[serde(default, alias = "extras")]
    extra: Vec<String>,
}

#[derive(Deserialize)]
struct WheelFile {
    #[serde(alias = "path", alias = "filename")]
    url: String,
}

/// Reads the file called `name`. `manifest` is the `pyproject.toml` of the project that is installed, if it is at hand.
pub(crate) fn parse(
    name: &str,
    text: &str,
    selection: &Selection,
    manifest: &toml::Table,
) -> Result<LockFile> {
    let text = TomlText::new(name, text);
    let lock: Lock = text.parse()?;
    ensure!(lock.version == 1, "{name}: it is of version {}, and gpugate reads version 1", lock.version);
    let mut file = LockFile {
        is_complete: true,
        requires_python: parse_pythons(lock.requires_python.as_deref()),
        ..LockFile::default()
    };
    let mut roots: Vec<Edge> = lock.manifest.requirements.iter().map(Dependency::to_edge).collect();
    for project in projects(&lock, manifest) {
        file.extras.extend(project.optional_dependencies.keys().cloned());
        file.groups.extend(project.dev_dependencies.keys().cloned());
        let extras: Vec<String> = project
            .optional_dependencies
            .keys()
            .filter(|extra| selection.has_extra(extra))
            .cloned()
            .collect();
        let groups = project
            .dev_dependencies
            .iter()
            .filter(|(group, _)| selection.has_group(group, is_default_group(group, manifest)));
        for (flag, lists) in
            [("--extra", &project.optional_dependencies), ("--group", &project.dev_dependencies)]
        {
            file.choices.extend(lists.iter().map(|(name, members)| {
                (format!("{flag} {name}"), members.iter().map(Dependency::to_edge).collect())
            }));
        }
        let name = project.name.get_ref();
        file.marker_extras.extend(extras.iter().map(|extra| marker_name("extra", name, extra)));
        for (group, members) in groups {
            file.marker_extras.push(marker_name("group", name, group));
            roots.extend(members.iter().map(Dependency::to_edge));
        }
        roots.push(Edge { name: name.clone(), extras, ..Edge::default() });
    }
    ensure!(
        !roots.is_empty() || lock.package.is_empty(),
        "{name}: it has no package for the project itself, so it may be cut short"
    );
    for set in &lock.conflicts {
        let mut chosen = set.iter().filter_map(|item| item.name_if_among(&file.marker_extras));
        if let (Some(first), Some(second)) = (chosen.next(), chosen.next()) {
            bail!("{name}: `{first}` and `{second}` cannot be installed together");
        }
    }
    file.roots = Some(roots);
    file.entries = lock.package.iter().map(|locked| locked.to_entry(&text)).collect();
    Ok(file)
}

/// Finds the packages that `uv sync` starts at: the project that the manifest names, else the one in the file's own
/// folder, else all members of the workspace.
fn projects<'a>(lock: &'a Lock, manifest: &toml::Table) -> Vec<&'a Locked> {
    let own_name =
        manifest.get("project").and_then(|project| project.get("name")?.as_str()).map(normalize_name);
    let find = |is_meant: &dyn Fn(&Locked) -> bool| {
        let local = lock.package.iter().filter(|locked| locked.source.folder().is_some());
        Some(local.filter(|locked| is_meant(locked)).collect::<Vec<_>>()).filter(|found| !found.is_empty())
    };
    find(&|locked| own_name.as_ref() == Some(locked.name.get_ref()))
        .or_else(|| find(&|locked| locked.source.folder() == Some(".")))
        .or_else(|| find(&|locked| lock.manifest.members.contains(locked.name.get_ref())))
        .unwrap_or_default()
}

/// Tells whether a group is among the project's `default-groups`, which are a list or the word `all`.
fn is_default_group(group: &str, manifest: &toml::Table) -> bool {
    match manifest.get("tool").and_then(|tool| tool.get("uv")?.get("default-groups")) {
        None => group == "dev",
        Some(toml::Value::Array(groups)) => {
            groups.iter().filter_map(toml::Value::as_str).any(|own| normalize_name(own) == group)
        }
        Some(_) => true,
    }
}

/// Gives the name by which markers know a conflicting extra or group, such as `extra-4-demo-cu126`.
fn marker_name(kind: &str, package: &str, name: &str) -> String {
    format!("{kind}-{}-{package}-{name}", package.len())
}

impl Conflicting {
    fn name_if_among(&self, marker_extras: &[String]) -> Option<&String> {
        let (kind, name) = self
            .extra
            .as_ref()
            .map(|extra| ("extra", extra))
            .or(self.group.as_ref().map(|group| ("group", group)))?;
        marker_extras.contains(&marker_name(kind, &self.package, name)).then_some(name)
    }
}

impl Source {
    fn folder(&self) -> Option<&str> {
        self.editable.as_deref().or(self.r#virtual.as_deref())
    }
}

impl Locked {
    fn to_entry(&self, text: &TomlText<'_>) -> Entry {
        let edges = |dependencies: &Vec<Dependency>| dependencies.iter().map(Dependency::to_edge).collect();
        let origin = match &self.source {
            Source { registry: Some(index), .. } => Origin::Index(Some(index.clone())),
            Source { url: Some(address), .. } => Origin::of_wheel_at(address),
            Source { r#virtual: Some(_), .. } => Origin::Virtual,
            _ => Origin::Private,
        };
        Entry {
            name: normalize_name(self.name.get_ref()),
            version: self.version.clone(),
            origin,
            wheels: self.wheels.iter().map(|wheel| file_name_in(&wheel.url)).collect(),
            dependencies: edges(&self.dependencies),
            optional: self
                .optional_dependencies
                .iter()
                .map(|(extra, members)| (extra.clone(), edges(members)))
                .collect(),
            place: text.place_of(self.name.span().start),
            ..Entry::default()
        }
    }
}

impl Dependency {
    fn to_edge(&self) -> Edge {
        Edge {
            name: self.name.clone(),
            version: self.version.clone(),
            index: self.source.as_ref().and_then(|source| source.registry.clone()),
            marker: self.marker.clone(),
            extras: self.extra.clone(),
        }
    }
}
