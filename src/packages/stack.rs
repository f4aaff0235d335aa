//! The packages of an environment or a lock file, and which published builds they are.

use std::collections::{HashMap, HashSet};
use std::fmt;

use pep440_rs::Version;

use super::names::{are_twins, cuda_major_in};
use super::platform::{Python, WheelPlatform};
use super::requirement::Requirement;
use super::table::{Api, Index, PACKAGES, Package, PublishedBuild, Wheel, major_of};

/// A package that is installed, or that a lock file would install.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listed {
    /// Its name, normalized.
    pub name: String,
    /// Its version, which is empty if that is not known.
    pub version: String,
    /// What it requires on this platform. Those with a marker apply only with an extra.
    pub requires: Vec<Requirement>,
    pub source: Source,
    /// What its own files say that it is built for, if they were read.
    pub built_for: Option<BuiltFor>,
    /// Whether a requirements file asks for the extras that bring its libraries.
    pub has_extras: bool,
    /// How it depends on the build of torch, if it is not in the table and is known to.
    pub tie_to_torch: Option<TieToTorch>,
}

/// How a package depends on the build of torch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TieToTorch {
    /// It is compiled against one torch, and may not load with another.
    Compiled,
    /// It has a library for each toolkit, and takes the one for torch's, as bitsandbytes does.
    Follows,
}

impl Listed {
    /// Returns what a message calls it, such as `torch 2.16.0`.
    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version).trim_end().to_owned()
    }
}

/// The kind of place that a package comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Source {
    #[default]
    Index,
    Conda,
    /// A repository, an archive or a folder. Nothing from an index may take its place.
    Private,
}

/// The API that a package computes with, and as much of the toolkit's version as is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BuiltFor {
    pub api: Api,
    pub toolkit: String,
}

/// One of the table's packages, as a stack has it.
#[derive(Debug)]
pub(crate) struct Slot {
    pub package: &'static Package,
    /// The names under which it is there, such as `jax-cuda12-plugin`, `jaxlib` and `jax`. The first tells its build.
    pub members: Vec<Listed>,
    /// The published build that it is, if the table has that.
    pub build: Option<&'static PublishedBuild>,
    pub built_for: Option<BuiltFor>,
}

/// The packages of an environment, or those that a lock file gives on one platform.
#[derive(Debug)]
pub(crate) struct Stack {
    pub platform: WheelPlatform,
    /// Its Python, if that is settled.
    pub python: Option<Python>,
    pub slots: Vec<Slot>,
    /// The packages that are in no slot.
    pub others: Vec<Listed>,
}

impl Stack {
    pub fn new(platform: WheelPlatform, python: Option<Python>, listed: Vec<Listed>) -> Self {
        let mut members: HashMap<&str, Vec<Listed>> = HashMap::new();
        let mut others = Vec::new();
        for listed in listed {
            match Package::installed_as(&listed.name) {
                Some(package) => members.entry(package.name).or_default().push(listed),
                None => others.push(listed),
            }
        }
        let slot_of =
            |package: &'static Package| Some(Slot::new(package, members.remove(package.name)?, platform));
        Self { platform, python, slots: PACKAGES.iter().filter_map(slot_of).collect(), others }
    }

    pub fn slot(&self, package: &Package) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.package == package)
    }

    pub fn torch(&self) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.package.is_torch())
    }

    pub fn all(&self) -> impl Iterator<Item = &Listed> {
        self.slots.iter().flat_map(|slot| &slot.members).chain(&self.others)
    }

    /// Lists the wheels of the slots that the table has one for.
    pub fn wheels(&self) -> impl Iterator<Item = &'static Wheel> + Clone {
        self.slots.iter().filter_map(|slot| slot.wheel(self.platform))
    }

    /// Tells whether a package is the [covered twin](Slot::is_covered_twin) of some slot.
    pub fn has_covered_twin(&self, name: &str) -> bool {
        self.slots.iter().any(|slot| slot.is_covered_twin(name))
    }

    pub fn find(&self, name: &str) -> Option<&Listed> {
        self.all().find(|listed| listed.name == name)
    }

    /// Names the packages that are there because some `slots` need them, directly or through others. The members of
    /// slots are not among them.
    pub fn parts_of<'a>(&'a self, slots: impl IntoIterator<Item = &'a Slot>) -> HashSet<&'a str> {
        let others: HashMap<&str, &Listed> =
            self.others.iter().map(|listed| (&*listed.name, listed)).collect();
        let mut pending: Vec<&Requirement> = Vec::new();
        for slot in slots {
            pending.extend(slot.members.iter().flat_map(|member| &member.requires));
            pending.extend(slot.wheel(self.platform).into_iter().flat_map(Wheel::requires));
        }
        let mut parts = HashSet::new();
        while let Some(requirement) = pending.pop() {
            // Nothing records which extras were asked for. Those that bring a vendor's libraries are taken to have been.
            let applies = !requirement.is_for_extra() || is_vendors_library(&requirement.name);
            if let Some(part) = others.get(&*requirement.name).filter(|_| applies)
                && parts.insert(&*part.name)
            {
                pending.extend(&part.requires);
            }
        }
        parts
    }

    /// Finds the slot that a package is judged with: its own, or the first that it is a CUDA library of, as
    /// `libcudf-cu12` is of `cudf`.
    pub fn slot_with(&self, name: &str) -> Option<&Slot> {
        let own = Package::named(name).or_else(|| Package::installed_as(name));
        match own {
            Some(package) => self.slot(package),
            None if is_vendors_library(name) => {
                let mut libraries = self.slots.iter().filter(|slot| !slot.package.is_program);
                libraries.find(|slot| self.parts_of([*slot]).contains(name))
            }
            None => None,
        }
    }
}

fn is_vendors_library(name: &str) -> bool {
    name.starts_with("nvidia-") || name.starts_with("cuda-") || cuda_major_in(name).is_some()
}

impl Slot {
    fn new(package: &'static Package, mut members: Vec<Listed>, platform: WheelPlatform) -> Self {
        // Of several builds, the one for the newest CUDA is the one in use.
        members.sort_by_key(|member| {
            let cpu_rank = package.cpu_distributions.iter().position(|name| *name == member.name);
            (cpu_rank, std::cmp::Reverse(cuda_major_in(&member.name)))
        });
        let main = &members[0];
        let observed = members.iter().find_map(|member| member.built_for.clone());
        let release = main.version.parse::<Version>().ok().map(Version::without_local);
        let label = main.version.split_once('+').map(|(_, label)| label);
        let is_this = |build: &&PublishedBuild| {
            let may_be_observed = |wheel: &Wheel| observed.as_ref().is_none_or(|seen| seen.may_be(wheel));
            build.distribution == main.name
                && Some(&build.release) == release.as_ref()
                && build.labelled_version().split_once('+').map(|(_, label)| label) == label
                && (build.index == Index::CondaForge) == (main.source == Source::Conda)
                && build.wheel_for(platform).is_none_or(may_be_observed)
        };
        let alike = package.builds().iter().filter(is_this);
        let build = alike
            .min_by_key(|build| build.wheel_for(platform).is_none())
            .filter(|_| main.source != Source::Private);
        let is_named_for_cpus = main.version.contains("+cpu")
            || (!package.has_gpu_distribution(&main.name)
                && main.source != Source::Conda
                && !main.version.contains('+'));
        let built_for = match build.and_then(|build| build.wheel_for(platform)) {
            Some(wheel) => Some(BuiltFor { api: wheel.api, toolkit: wheel.toolkit().to_owned() }),
            None => {
                observed.or(is_named_for_cpus.then(|| BuiltFor { api: Api::Cpu, toolkit: String::new() }))
            }
        };
        Self { package, members, build, built_for }
    }

    /// Returns the member that tells which build it is.
    pub fn main(&self) -> &Listed {
        &self.members[0]
    }

    /// Tells whether a package is this one's build for CPUs, whose record is there although a build for GPUs has taken its
    /// files. faster-whisper requires `onnxruntime`, and people then install `onnxruntime-gpu` over that.
    pub fn is_covered_twin(&self, name: &str) -> bool {
        self.package.cpu_distributions.contains(&name)
            && self.package.has_gpu_distribution(&self.main().name)
            && are_twins(&self.main().name, name)
            && self.members.iter().any(|member| member.name == name)
    }

    pub fn wheel(&self, platform: WheelPlatform) -> Option<&'static Wheel> {
        self.build?.wheel_for(platform)
    }

    /// Lists what the table says that it requires, as it was asked for.
    pub fn requires(&self, platform: WheelPlatform) -> &'static [Requirement] {
        let has_extras = self.members.iter().any(|member| member.has_extras);
        self.wheel(platform)
            .map_or(&[], |wheel| if has_extras { wheel.requires() } else { wheel.requires_without_extras() })
    }

    pub fn api(&self) -> Option<Api> {
        Some(self.built_for.as_ref()?.api)
    }

    /// Returns the release that its user has asked for. For JAX that is the release of `jax`, whatever the plugin's is.
    pub fn release(&self) -> Option<Version> {
        let named = self
            .members
            .iter()
            .find(|member| member.name == self.package.name && !self.is_covered_twin(&member.name));
        Some(named.unwrap_or(self.main()).version.parse::<Version>().ok()?.without_local())
    }

    /// Returns the index that it came from, as far as that can be told.
    pub fn index(&self) -> Index {
        match self.build {
            Some(build) => build.index,
            None if self.main().source == Source::Conda => Index::CondaForge,
            None => Index::PyPi,
        }
    }
}

impl BuiltFor {
    /// Tells whether a wheel of the table may be the one of which this was seen.
    fn may_be(&self, wheel: &Wheel) -> bool {
        self.api == wheel.api
            && (self.toolkit.is_empty() || major_of(&self.toolkit) == major_of(wheel.toolkit()))
    }
}

impl fmt::Display for BuiltFor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(format!("{} {}", self.api.title(), self.toolkit).trim_end())
    }
}
