//! Works out the packages that a lock file gives on each platform and under each Python.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::file::{Entry, LockFile, Origin};
use crate::needs::markers::Markers;
use crate::packages::{
    Index, Listed, Package, Python, Requirement, Source, Stack, TieToTorch, Wheel, WheelPlatform,
    cuda_major_in,
};
use crate::text::Glob;

/// The releases of Python 3 that a lock file is judged for if nothing says which one is used.
const PYTHON_MINORS: std::ops::RangeInclusive<u64> = 8..=15;

/// The label for a release that comes from a page of all its variants, so that nothing says which one is taken.
const ALL_VARIANTS: &str = "any";

/// A row of `data/unlisted_packages.toml`.
struct UnlistedPackage {
    name: &'static str,
    extends_torch: bool,
    until: Option<&'static str>,
}

static UNLISTED: &[UnlistedPackage] = crate::data::rows!("unlisted_packages", UnlistedPackage);

/// What a lock file gives on one platform, under the Pythons for which its GPU packages are the same.
pub(super) struct LockedStack<'a> {
    pub stack: Stack,
    pub pythons: Vec<Python>,
    /// The entries of the packages that bear on a GPU.
    pub entries: Vec<&'a Entry>,
    /// Whether an installer takes these packages and no others.
    pub is_complete: bool,
}

impl LockedStack<'_> {
    pub fn entries_named(&self, name: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().copied().filter(move |entry| entry.name == name)
    }
}

/// Tells whether a package is known to have GPU code, though the table of builds lacks it.
pub(super) fn is_unlisted_gpu_package(listed: &Listed) -> bool {
    find_unlisted(&listed.name, &listed.version).is_some()
}

/// Finds the row of a package with GPU code. An empty `version` stands for any release.
fn find_unlisted(name: &str, version: &str) -> Option<&'static UnlistedPackage> {
    let is_named = |row: &&UnlistedPackage| {
        name.starts_with(row.name.trim_end_matches('*')) && Glob::new(row.name).matches(name)
    };
    let has_code = |row: &&UnlistedPackage| {
        let parse = |text: &str| text.parse::<pep440_rs::Version>().ok();
        row.until.and_then(parse).is_none_or(|until| parse(version).is_none_or(|release| release < until))
    };
    UNLISTED.iter().find(is_named).filter(has_code)
}

fn bears_on_gpu(name: &str) -> bool {
    Package::installed_as(name).is_some()
        || cuda_major_in(name).is_some()
        || find_unlisted(name, "").is_some()
}

/// Lists the stacks of each platform, with that of the newest Python first.
pub(super) fn stacks_of(lock: &LockFile, python: Option<Python>) -> Result<Vec<Vec<LockedStack<'_>>>> {
    let is_allowed = |python: &Python| {
        let late_patch = pep440_rs::Version::new([3, python.minor, 99]);
        let pins_patch = |range: &pep440_rs::VersionSpecifiers| {
            range.iter().any(|bound| {
                bound.version().release().starts_with(&[3, python.minor]) && bound.contains(bound.version())
            })
        };
        lock.requires_python.as_ref().is_none_or(|range| range.contains(&late_patch) || pins_patch(range))
    };
    let all = PYTHON_MINORS.rev().map(|minor| Python { minor, is_free_threaded: false });
    let pythons: Vec<Python> =
        python.map_or_else(|| all.collect(), |python| vec![python]).into_iter().filter(is_allowed).collect();
    let range = lock.requires_python.as_ref().map(ToString::to_string).unwrap_or_default();
    ensure!(
        !pythons.is_empty(),
        "the lock file is for Python {range}, and not {}",
        python.map_or("a known one".to_owned(), |python| python.to_string())
    );

    let markers = Markers::new(WheelPlatform::Linux, pythons[0]).with_extras(&lock.marker_extras);
    let is_relevant: Vec<bool> = lock.entries.iter().map(|entry| bears_on_gpu(&entry.name)).collect();
    let position_of =
        |entry: &Entry| lock.entries.element_offset(entry).expect("it is one of the file's entries");
    let mut all_stacks = Vec::new();
    for platform in WheelPlatform::ALL {
        // The packages, and the Pythons that give them, by the positions of those that bear on a GPU.
        let mut distinct: IndexMap<Vec<usize>, (Vec<&Entry>, Vec<Python>)> = IndexMap::new();
        for &python in &pythons {
            let selected = lock.select(&markers.moved_to(platform, python))?;
            let mut relevant: Vec<usize> = selected
                .iter()
                .map(|entry| position_of(entry))
                .filter(|position| is_relevant[*position])
                .collect();
            relevant.sort_unstable();
            distinct.entry(relevant).or_insert((selected, Vec::new())).1.push(python);
        }
        let to_stack =
            |(relevant, (selected, pythons)): (Vec<usize>, (Vec<&Entry>, Vec<Python>))| LockedStack {
                stack: Stack::new(platform, python, list(lock, &selected, platform)),
                pythons,
                entries: relevant.into_iter().map(|position| &lock.entries[position]).collect(),
                is_complete: lock.is_complete,
            };
        all_stacks.push(keep_installable(distinct.into_iter().map(to_stack).collect()));
    }
    Ok(all_stacks)
}

/// Leaves out the Pythons under which no installer would get far, because a GPU package has no wheel for them or because
/// there is no GPU package. If that is so for all of them, the newest stack stays, so that the verdict can say why.
fn keep_installable(mut stacks: Vec<LockedStack<'_>>) -> Vec<LockedStack<'_>> {
    let installable = |locked: &LockedStack| -> Vec<Python> {
        let wheels = locked.stack.wheels();
        let has_wheels = |python: &&Python| {
            wheels.clone().all(|wheel| wheel.pythons().any(|own| own == **python))
                && !locked
                    .entries
                    .iter()
                    .any(|entry| entry.lacks_wheel_for(locked.stack.platform, &[**python]))
        };
        locked.pythons.iter().filter(has_wheels).filter(|_| !locked.entries.is_empty()).copied().collect()
    };
    if stacks.iter().all(|locked| installable(locked).is_empty()) {
        let newest_with_packages = stacks.iter().position(|locked| !locked.entries.is_empty()).unwrap_or(0);
        return vec![stacks.swap_remove(newest_with_packages)];
    }
    stacks.retain_mut(|locked| {
        locked.pythons = installable(locked);
        !locked.pythons.is_empty()
    });
    stacks
}

/// Turns the selected entries into packages, and adds those that a short requirements file only implies.
fn list(lock: &LockFile, selected: &[&Entry], platform: WheelPlatform) -> Vec<Listed> {
    let mut listed: IndexMap<&str, Listed> = IndexMap::new();
    for entry in selected.iter().filter(|entry| entry.origin != Origin::Virtual) {
        // A requirements file may name a package twice, and pin it once.
        if listed.get(&*entry.name).is_none_or(|known| known.version.is_empty()) {
            listed.insert(&entry.name, to_listed(lock, entry));
        }
    }
    let mut implied = Vec::new();
    for entry in selected.iter().filter(|entry| !entry.extras.is_empty()) {
        implied.extend(brought_by_extras(entry, &listed[&*entry.name].version, platform));
    }
    let mut listed: Vec<Listed> = listed.into_values().collect();
    implied.extend(torch_of_extensions(&listed, platform));
    for package in implied {
        if listed.iter().all(|known| known.name != package.name) {
            listed.push(package);
        }
    }
    listed
}

fn to_listed(lock: &LockFile, entry: &Entry) -> Listed {
    let by_name = |name: &String| Requirement::named(name);
    let package = Package::installed_as(&entry.name);
    let version = entry.version.clone().unwrap_or_default();
    Listed {
        name: entry.name.clone(),
        version: package.and_then(|package| version_on_index(lock, entry, package)).unwrap_or(version),
        requires: entry
            .dependencies
            .iter()
            .map(|edge| &edge.name)
            .filter(|name| bears_on_gpu(name))
            .map(by_name)
            .chain(entry.requires.iter().cloned())
            .collect(),
        has_extras: !entry.extras.is_empty(),
        tie_to_torch: find_unlisted(&entry.name, entry.version.as_deref().unwrap_or_default())
            .filter(|row| row.extends_torch)
            .map(|_| TieToTorch::Compiled),
        source: if entry.origin == Origin::Private { Source::Private } else { Source::Index },
        ..Listed::default()
    }
}

/// Finds the version that an installer takes from PyTorch's index for a pin with no local label. Given that index for
/// CUDA 12.6, `torch==2.7.1` is `2.7.1+cu126`, which counts as later than PyPI's `2.7.1`.
fn version_on_index(lock: &LockFile, entry: &Entry, package: &'static Package) -> Option<String> {
    let is_pytorchs = package.is_torch() || (package.extends_torch && !package.is_program);
    let version = entry.version.as_ref().filter(|version| is_pytorchs && !version.contains('+'))?;
    let own_index = if let Origin::Index(index) = &entry.origin { index.as_ref() } else { None };
    let release: pep440_rs::Version = version.parse().ok()?;
    let of_release = || package.builds().iter().filter(|build| build.release == release);
    let with_label = |index: &String| {
        let label = label_of_index(index)?;
        let is_served = matches!(label, "cpu" | "xpu" | ALL_VARIANTS)
            || of_release().any(|build| build.labelled_version().ends_with(&format!("+{label}")));
        // An index that lacks the release leaves it to PyPI, unless the file leaves PyPI out.
        let has_no_pypi = own_index.is_some() || (lock.replaces_pypi && lock.indexes.len() == 1);
        (is_served || has_no_pypi || of_release().next().is_none()).then(|| format!("{version}+{label}"))
    };
    own_index.into_iter().chain(&lock.indexes).filter_map(with_label).max()
}

/// Reads the variant from the address of one of PyTorch's indexes or of a mirror, such as `cu126` from `…/whl/cu126/`.
fn label_of_index(address: &str) -> Option<&str> {
    let mut parts = address.rsplit('/').filter(|part| !part.is_empty() && *part != "simple");
    let is_page = address.ends_with("torch_stable.html");
    let last = parts.nth(usize::from(is_page))?;
    let is_variant =
        matches!(last, "cpu" | "xpu") || cuda_major_in(last).is_some() || last.starts_with("rocm");
    if is_variant { Some(last) } else { is_page.then_some(ALL_VARIANTS) }
}

/// Lists the plugin and the libraries that a line such as `jax[cuda12]==0.6.2` brings.
fn brought_by_extras(entry: &Entry, version: &str, platform: WheelPlatform) -> Vec<Listed> {
    let Some(package) = Package::installed_as(&entry.name) else { return Vec::new() };
    let is_asked_for = |wheel: &Wheel| {
        wheel.install().next().and_then(Requirement::parse).is_some_and(|wanted| {
            let has_extras =
                !wanted.extras.is_empty() && wanted.extras.iter().all(|extra| entry.extras.contains(extra));
            has_extras && wanted.name == entry.name && !version.is_empty() && wanted.allows(version)
        })
    };
    let named = |name: &str, version: &str| Listed {
        name: name.to_owned(),
        version: version.to_owned(),
        ..Listed::default()
    };
    let mut builds = package.builds().iter().filter(|build| build.index != Index::CondaForge);
    match builds.find(|build| build.wheels.iter().any(is_asked_for)) {
        Some(build) => {
            let libraries = build.wheel_for(platform).into_iter().flat_map(Wheel::libraries);
            [named(build.distribution, build.version)]
                .into_iter()
                .chain(libraries.map(|library| named(library, "")))
                .collect()
        }
        // An extra that the table does not know may bring a build for GPUs, so the package is not taken to be for CPUs.
        None if !package.has_gpu_distribution(&entry.name)
            && entry.extras.iter().any(|extra| extra.contains("cuda") || extra.contains("rocm")) =>
        {
            vec![named(&package.distributions[0].replace('*', ""), version)]
        }
        None => Vec::new(),
    }
}

/// Returns the torch that an extension brings, which is pinned only if the extension pins it.
fn torch_of_extensions(listed: &[Listed], platform: WheelPlatform) -> Option<Listed> {
    let extensions = listed.iter().filter_map(|listed| {
        Some((Package::installed_as(&listed.name).filter(|package| package.extends_torch)?, listed))
    });
    let pinned_by = |(package, listed): (&'static Package, &Listed)| {
        let build = package
            .builds()
            .iter()
            .find(|build| build.version == listed.version && build.index != Index::CondaForge)?;
        let pin = build
            .wheel_for(platform)?
            .requires()
            .iter()
            .find(|wanted| wanted.name == "torch")?
            .pinned_version()?;
        let label = listed.version.find('+').map_or("", |plus| &listed.version[plus..]);
        Some(format!("{}{label}", pin.clone().without_local()))
    };
    let version = extensions.map(|extension| pinned_by(extension).unwrap_or_default()).max()?;
    Some(Listed { name: "torch".to_owned(), version, ..Listed::default() })
}
