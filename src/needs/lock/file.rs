//! What all formats of lock file have in common, and which of a file's packages an installer would take.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use pep440_rs::VersionSpecifiers;

use crate::needs::markers::Markers;
use crate::packages::{Python, Requirement, WheelPlatform, WheelTag, normalize_name};
use crate::text::listed;

/// The contents of a lock file, for all platforms and Pythons.
#[derive(Debug, Default)]
pub(crate) struct LockFile {
    pub entries: Vec<Entry>,
    /// Where an installer starts, if the file is a graph. Otherwise it takes each entry whose marker holds.
    pub roots: Option<Vec<Edge>>,
    /// Whether an installer takes nothing but its entries. With a requirements file it adds what they depend on.
    pub is_complete: bool,
    pub requires_python: Option<VersionSpecifiers>,
    /// The names for which a marker `extra == "NAME"` holds.
    pub marker_extras: Vec<String>,
    /// The addresses of the indexes that apply to every entry.
    pub indexes: Vec<String>,
    /// Whether one of those takes the place of PyPI.
    pub replaces_pypi: bool,
    /// What each extra and group of a graph asks for, under its flag, such as `--extra gpu`.
    pub choices: BTreeMap<String, Vec<Edge>>,
    /// The project's extras and groups, for telling the user which there are.
    pub extras: BTreeSet<String>,
    pub groups: BTreeSet<String>,
}

/// One release of one package.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    /// Its name, normalized.
    pub name: String,
    /// Its version, if the file pins one.
    pub version: Option<String>,
    /// The extras that a requirements file asks of it.
    pub extras: Vec<String>,
    pub marker: Option<String>,
    pub origin: Origin,
    /// The names of its wheels. They are read only for GPU packages, and not every format has them.
    pub wheels: Vec<String>,
    pub dependencies: Vec<Edge>,
    /// The dependencies of each of its extras.
    pub optional: BTreeMap<String, Vec<Edge>>,
    /// The versions that it requires of other packages, in a format that records them.
    pub requires: Vec<Requirement>,
    /// The file and the line that it stands on, such as `uv.lock:120`.
    pub place: String,
}

/// Where a package comes from.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Holds the address of the index or of the wheel, if the file states one.
    Index(Option<String>),
    /// A repository, a folder, or an archive that no index serves.
    Private,
    /// It is a project that only has dependencies, and is not installed itself.
    Virtual,
}

impl Default for Origin {
    fn default() -> Self {
        Self::Index(None)
    }
}

impl Origin {
    /// Classifies the address of a wheel. Those on PyTorch's own index are its published builds.
    pub fn of_wheel_at(address: &str) -> Self {
        let is_published = address.starts_with("https://download") && address.contains(".pytorch.org/whl/");
        if is_published { Self::Index(None) } else { Self::Private }
    }
}

/// A dependency on an entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Edge {
    pub name: String,
    /// The version and the index are stated only if the file has several entries of that name.
    pub version: Option<String>,
    pub index: Option<String>,
    pub marker: Option<String>,
    pub extras: Vec<String>,
}

/// Which of a project's optional dependencies an installer is told to take.
#[derive(Default)]
pub(crate) struct Selection {
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    pub has_all_extras: bool,
    pub has_all_groups: bool,
    /// Whether it leaves out the groups that the project installs by default.
    pub skips_default_groups: bool,
}

impl Selection {
    pub fn has_extra(&self, extra: &str) -> bool {
        self.has_all_extras || self.extras.iter().any(|own| normalize_name(own) == normalize_name(extra))
    }

    /// Tells whether a group is taken. `is_default` says whether the project installs it by default.
    pub fn has_group(&self, group: &str, is_default: bool) -> bool {
        self.has_all_groups
            || (is_default && !self.skips_default_groups)
            || self.groups.iter().any(|own| normalize_name(own) == normalize_name(group))
    }
}

impl Entry {
    /// Tells whether the file lists wheels for it, and none of them for this platform and one of these Pythons.
    pub fn lacks_wheel_for(&self, platform: WheelPlatform, pythons: &[Python]) -> bool {
        let fits = |wheel: &String| {
            let mut tags = wheel.trim_end_matches(".whl").rsplit('-').map(|tags| tags.split('.'));
            let (Some(mut platforms), Some(abis), Some(languages)) = (tags.next(), tags.next(), tags.next())
            else {
                return true;
            };
            let mut pairs = languages.flat_map(|language| abis.clone().map(move |abi| (language, abi)));
            platforms
                .any(|tag| tag == "any" || WheelTag::parse(tag).is_some_and(|tag| tag.platform == platform))
                && pairs.any(|(language, abi)| pythons.iter().any(|python| python.takes(language, abi)))
        };
        !self.wheels.is_empty() && !self.wheels.iter().any(fits)
    }
}

impl LockFile {
    /// Refuses an extra or a group that the file does not have.
    pub fn check_selection(&self, selection: &Selection) -> Result<()> {
        for (kind, asked, known) in
            [("extra", &selection.extras, &self.extras), ("group", &selection.groups, &self.groups)]
        {
            if let Some(unknown) = asked.iter().find(|name| !known.contains(&normalize_name(name))) {
                ensure!(!known.is_empty(), "it has no {kind}s, so none is called `{unknown}`");
                let known: Vec<String> = known.iter().cloned().collect();
                bail!("it has no {kind} `{unknown}`, only {}", listed(&known, "and"));
            }
        }
        Ok(())
    }

    /// Lists the flags that bring a package for which `is_meant` holds on some platform, or all if the file is no graph.
    pub fn flags_that_bring(&self, is_meant: fn(&str) -> bool) -> Vec<String> {
        if self.choices.is_empty() {
            let extras = self.extras.iter().map(|extra| format!("--extra {extra}"));
            return extras.chain(self.groups.iter().map(|group| format!("--group {group}"))).collect();
        }
        let brings = |edges: &[Edge]| {
            self.walk(edges, &|_, _| Ok(true))
                .is_ok_and(|entries| entries.iter().any(|entry| is_meant(&entry.name)))
        };
        self.choices.iter().filter(|(_, edges)| brings(edges)).map(|(flag, _)| flag.clone()).collect()
    }

    /// Lists the entries that an installer would take where `markers` apply.
    pub fn select(&self, markers: &Markers) -> Result<Vec<&Entry>> {
        let holds = |marker: &Option<String>, place: &str| match marker {
            None => Ok(true),
            Some(marker) => markers
                .holds(marker)
                .with_context(|| format!("{place}: this marker cannot be read: {marker:.200}")),
        };
        if let Some(roots) = &self.roots {
            return self.walk(roots, &holds);
        }
        let mut selected = Vec::new();
        for entry in &self.entries {
            if holds(&entry.marker, &entry.place)? {
                selected.push(entry);
            }
        }
        Ok(selected)
    }

    /// Lists the entries that some `roots` lead to. `holds` decides on the marker of an edge, given its place.
    fn walk(
        &self,
        roots: &[Edge],
        holds: &dyn Fn(&Option<String>, &str) -> Result<bool>,
    ) -> Result<Vec<&Entry>> {
        let mut selected = Vec::new();
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::default();
        for (position, entry) in self.entries.iter().enumerate() {
            by_name.entry(&entry.name).or_default().push(position);
        }
        let mut pending: Vec<(&Edge, &str)> = roots.iter().map(|edge| (edge, "the project")).collect();
        let mut seen: HashSet<(usize, Option<&str>)> = HashSet::default();
        while let Some((edge, place)) = pending.pop() {
            if !holds(&edge.marker, place)? {
                continue;
            }
            let mut named = by_name.get(&*edge.name).into_iter().flatten().copied();
            let position =
                named.find(|position| edge.leads_to(&self.entries[*position])).with_context(|| {
                    format!(
                        "{place}: it depends on {}, which the file lacks, so the file may be cut short",
                        edge.name
                    )
                })?;
            let entry = &self.entries[position];
            if seen.insert((position, None)) {
                selected.push(entry);
                pending.extend(entry.dependencies.iter().map(|edge| (edge, &*entry.place)));
            }
            for extra in edge.extras.iter().filter(|extra| seen.insert((position, Some(extra)))) {
                pending.extend(
                    entry.optional.get(extra).into_iter().flatten().map(|edge| (edge, &*entry.place)),
                );
            }
        }
        Ok(selected)
    }
}

impl Edge {
    fn leads_to(&self, entry: &Entry) -> bool {
        (self.version.is_none() || self.version == entry.version)
            && (self.index.is_none() || matches!(&entry.origin, Origin::Index(index) if *index == self.index))
    }
}

/// Returns the name of the file at an address or a path, such as `torch-2.7.1+cu126-cp311-cp311-win_amd64.whl`.
pub(super) fn file_name_in(address: &str) -> String {
    let path = address.split(['#', '?']).next().unwrap_or_default();
    path.rsplit(['/', '\\']).next().unwrap_or_default().replace("%2B", "+").replace("%2b", "+")
}

/// Reads the Pythons that a file is for. Poetry's own spellings, such as `^3.10`, give `None`.
pub(super) fn parse_pythons(text: Option<&str>) -> Option<VersionSpecifiers> {
    text.filter(|text| Requirement::is_safe_to_parse(text))?.parse().ok()
}
