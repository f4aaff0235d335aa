//! Finds the builds that run on some machines, and that agree with each other and with the rest of a stack.
//!
//! This file lists each package's options, with the best first. `combination` then takes one from each list.

use std::cmp::Reverse;

use super::candidate::Candidate;
use super::combination::{Choice, Solution, combine};
use super::machine::{Gpus, Machine};
use super::neighbours::Neighbours;
use super::platform::{Python, WheelPlatform};
use super::requirement::Requirement;
use super::stack::{Slot, Source, Stack};
use super::table::{Api, Index, PACKAGES, Package, PublishedBuild, Wheel, major_of};

/// What is wrong with a package of a stack, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Fault {
    /// It fails, perhaps for a reason that has nothing to do with its build. It stays if the table says that it runs.
    Suspect,
    /// It lacks one of NVIDIA's wheels, or has the wrong one. It is installed again with them, if the other packages allow that.
    WithoutLibraries,
    /// It is missing, is only for CPUs, or does not fit its own parts or its torch. The same build may serve again.
    Mismatched,
    /// Its code does not run on the machine, so it takes another build.
    Unfit,
}

/// A package of the table, and what is wrong with it.
pub(crate) type Blame = (&'static Package, Fault);

/// A package of which the newest suitable build is wanted.
#[derive(Clone, Debug)]
pub(crate) struct Wish {
    pub package: &'static Package,
    /// The name, extras and versions that the user has typed, if the package is not just implied by another.
    pub requirement: Option<Requirement>,
}

/// The limits that a search may lift, in order to learn which of them is in the way.
#[derive(Clone, Copy, Default)]
pub(super) struct Leeway {
    /// A build counts as running where that cannot be told.
    pub doubts: bool,
    /// The same, but only for an installed build that lacks libraries.
    pub doubts_of_installed: bool,
    /// Every package may change, whatever other packages require of it.
    pub pins: bool,
    pub python: bool,
    pub glibc: bool,
    /// A build may come from any index.
    pub indexes: bool,
}

/// One question to the chooser. A fix has `faults`, and changes as little as it can. A recommendation has `wishes`, and
/// changes nothing else.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub stack: &'a Stack,
    pub machines: &'a [Machine<'a>],
    pub faults: &'a [Blame],
    pub wishes: &'a [Wish],
    pub is_only_pypi: bool,
}

impl<'a> Search<'a> {
    /// Finds builds that are sure to run. Failing that, a build that lacks libraries gets them, even if its code is in doubt.
    pub fn solve(&self) -> Option<Solution> {
        let lacks_libraries = self.faults.iter().any(|(_, fault)| *fault == Fault::WithoutLibraries);
        let with_doubts =
            lacks_libraries.then_some(Leeway { doubts_of_installed: true, ..Leeway::default() });
        self.solve_with(Leeway::default()).or_else(|| self.solve_with(with_doubts?))
    }

    /// Looks first for builds that serve every GPU. A recommendation of several packages is cautious at first.
    pub(super) fn solve_with(&self, leeway: Leeway) -> Option<Solution> {
        let neighbours = self.neighbours();
        let lists: Vec<Vec<Choice>> =
            self.packages().into_iter().map(|package| self.choices(package, &neighbours, leeway)).collect();
        let cautions: &[bool] = if self.wishes.len() > 1 { &[true, false] } else { &[false] };
        [true, false].into_iter().find_map(|serves_every_gpu| {
            cautions.iter().find_map(|&is_cautious| combine(&lists, serves_every_gpu, is_cautious))
        })
    }

    /// Lists the packages that take part, with those first whose preferences count most.
    fn packages(&self) -> Vec<&'static Package> {
        let mut packages: Vec<&Package> = self.wishes.iter().map(|wish| wish.package).collect();
        for package in PACKAGES {
            if (self.stack.slot(package).is_some() || self.fault_of(package).is_some())
                && !packages.contains(&package)
            {
                packages.push(package);
            }
        }
        packages
    }

    pub(super) fn fault_of(&self, package: &Package) -> Option<Fault> {
        self.faults.iter().filter(|(own, _)| *own == package).map(|(_, fault)| *fault).max()
    }

    fn wish_for(&self, package: &Package) -> Option<&Wish> {
        self.wishes.iter().find(|wish| wish.package == package)
    }

    /// Tells whether a package is one that the question allows to change.
    pub(super) fn may_change(&self, package: &Package) -> bool {
        let is_private = self.stack.slot(package).is_some_and(|slot| slot.main().source == Source::Private);
        self.wish_for(package).is_some() || (self.wishes.is_empty() && !is_private)
    }

    /// Finds the packages that stay anyway. One that is only there for a package that may change may change with it.
    pub(super) fn neighbours(&self) -> Neighbours<'a> {
        let is_loose = |slot: &&Slot| {
            self.may_change(slot.package)
                && (!slot.package.is_program || self.wish_for(slot.package).is_some())
        };
        let loose = self.stack.parts_of(self.stack.slots.iter().filter(is_loose));
        let fault_of_torch = self.stack.torch().and_then(|torch| self.fault_of(torch.package));
        Neighbours::new(self.stack, &loose, fault_of_torch == Some(Fault::Mismatched))
    }

    /// Lists the platforms of the machines, each once.
    pub fn platforms(&self) -> Vec<WheelPlatform> {
        let is_used = |platform: &WheelPlatform| {
            self.machines.iter().any(|machine| machine.platform == Some(*platform))
        };
        WheelPlatform::ALL.into_iter().filter(is_used).collect()
    }

    /// Tells whether any build of a package runs on the machines, whatever is installed beside it.
    pub(super) fn has_build_of(&self, package: &'static Package) -> bool {
        package.builds().iter().any(|build| self.choice_to_install(build, Leeway::default()).is_some())
    }

    /// Lists the options of a package, with the best first.
    fn choices(
        &self,
        package: &'static Package,
        neighbours: &Neighbours<'_>,
        leeway: Leeway,
    ) -> Vec<Choice<'a>> {
        let slot = self.stack.slot(package);
        let mut choices: Vec<Choice> = slot.and_then(|slot| self.choice_to_stay(slot)).into_iter().collect();
        if !self.may_change(package) && !leeway.pins {
            return choices;
        }
        let mut builds: Vec<&PublishedBuild> =
            package.builds().iter().filter(|build| self.admits(build, leeway)).collect();
        if self.wishes.is_empty() {
            builds.sort_by_cached_key(|build| self.distance_from_installed(build));
        } else {
            // A machine with GPUs of both vendors gets the build for CUDA.
            builds.sort_by_key(|build| (api_of(build), Reverse(&build.release), build.index != Index::PyPi));
        }
        let is_allowed = |choice: &Choice| {
            leeway.pins
                || choice.on_platforms.iter().all(|candidate| neighbours.objections_to(candidate).is_empty())
        };
        choices.extend(
            builds.into_iter().filter_map(|build| self.choice_to_install(build, leeway)).filter(is_allowed),
        );
        choices
    }

    /// Ranks a build for a fix, by what it would change. Builds of equal rank stay in the table's order, with the newest first.
    fn distance_from_installed(&self, build: &PublishedBuild) -> impl Ord + use<> {
        let slot = self.stack.slot(build.package);
        // An extension follows torch to its index and its toolkit.
        let leader = self.stack.torch().filter(|_| build.package.extends_torch).or(slot);
        let old = leader.and_then(|slot| slot.built_for.as_ref());
        let keeps_major =
            |wheel: &Wheel| old.is_some_and(|old| major_of(&old.toolkit) == major_of(wheel.toolkit()));
        (
            (old.map(|old| old.api) != api_of(build), api_of(build)),
            (build.index != leader.map_or(Index::PyPi, Slot::index), build.index != Index::PyPi),
            slot.and_then(Slot::release).as_ref() != Some(&build.release),
            !build.wheel_for(self.stack.platform).is_some_and(keeps_major),
        )
    }

    /// Tells whether a build is of a release, a name and an index that the question allows.
    fn admits(&self, build: &'static PublishedBuild, leeway: Leeway) -> bool {
        let (package, slot) = (build.package, self.stack.slot(build.package));
        // A package stays with its installer, and one that is missing follows torch.
        let leader = slot.or(self.stack.torch().filter(|_| package.extends_torch));
        let takes_conda =
            self.wishes.is_empty() && leader.is_some_and(|slot| slot.index() == Index::CondaForge);
        let is_from_right_index = match build.index {
            Index::CondaForge => takes_conda && !leeway.indexes,
            Index::PyPi => !takes_conda || leeway.indexes,
            Index::Other(_) => !(takes_conda || self.is_only_pypi) || leeway.indexes,
        };
        let is_right_release = match (self.wish_for(package), slot) {
            (Some(wish), _) => wish.admits(build),
            (None, Some(slot))
                if self.fault_of(package) == Some(Fault::Unfit) && slot.build == Some(build) =>
            {
                false
            }
            (None, Some(slot)) if package.is_program && !leeway.pins => {
                slot.release().as_ref() == Some(&build.release)
            }
            (None, _) => true,
        };
        is_from_right_index && is_right_release
    }

    fn choice_to_stay(&self, slot: &'a Slot) -> Option<Choice<'a>> {
        let fault = self.fault_of(slot.package);
        let may_stay = match fault {
            _ if self.wish_for(slot.package).is_some() => false,
            None | Some(Fault::Suspect) => true,
            Some(Fault::Mismatched) => self.wants_other_torch(slot),
            Some(Fault::WithoutLibraries | Fault::Unfit) => false,
        };
        // A package with no fault has passed by its own files, or is not in use, so it limits nothing.
        let gpus_on = |machine: &Machine| match slot.wheel(self.stack.platform) {
            Some(wheel) if fault.is_some() && wheel.api != Api::Cpu && machine.has_gpus() => {
                machine.coverage_of(wheel).possible
            }
            _ => Gpus::MAX,
        };
        may_stay.then(|| Choice {
            on_platforms: self
                .platforms()
                .into_iter()
                .map(|platform| Candidate::staying(slot, platform))
                .collect(),
            gpus: self.machines.iter().map(gpus_on).collect(),
            serves_every_gpu: true,
            pythons: None,
            is_mismatched: fault == Some(Fault::Mismatched),
        })
    }

    /// Tells whether an extension would be content with another torch than the stack has.
    fn wants_other_torch(&self, slot: &Slot) -> bool {
        let staying = |slot| Candidate::staying(slot, self.stack.platform);
        slot.package.extends_torch
            && self.stack.torch().is_none_or(|torch| staying(slot).objection_to(&staying(torch)).is_some())
    }

    /// Makes the option of installing a build, if it runs on every machine.
    fn choice_to_install(&self, build: &'static PublishedBuild, leeway: Leeway) -> Option<Choice<'a>> {
        let wheels: Vec<&Wheel> =
            self.platforms().into_iter().map(|platform| build.wheel_for(platform)).collect::<Option<_>>()?;
        let mut pythons: Vec<Python> = wheels.first()?.pythons().collect();
        pythons.retain(|python| {
            let is_wanted = leeway.python || self.stack.python.is_none_or(|own| own == *python);
            is_wanted && wheels.iter().all(|wheel| wheel.pythons().any(|other| other == *python))
        });
        if pythons.is_empty() {
            return None;
        }
        let (mut gpus, mut serves_every_gpu) = (Vec::new(), true);
        for machine in self.machines {
            let wheel = build.wheel_for(machine.platform?)?;
            let served = self.gpus_served(build.package, wheel, machine, leeway);
            if served == 0 {
                return None;
            }
            serves_every_gpu &= machine.all_gpus_of(wheel.api) & !served == 0;
            gpus.push(served);
        }
        let on_platforms = wheels.into_iter().map(|wheel| Candidate::new(build, wheel)).collect();
        Some(Choice { on_platforms, gpus, serves_every_gpu, pythons: Some(pythons), is_mismatched: false })
    }

    /// Finds the GPUs of a machine on which a wheel would run.
    fn gpus_served(&self, package: &Package, wheel: &Wheel, machine: &Machine<'_>, leeway: Leeway) -> Gpus {
        let lacks_glibc =
            wheel.tag.glibc.is_some_and(|oldest| Machine::lacks_glibc(machine.snapshot, oldest));
        if wheel.api == Api::Cpu || (lacks_glibc && !leeway.glibc) {
            return 0;
        }
        if leeway.doubts && machine.may_have_unlisted_gpus(wheel.api) {
            return Gpus::MAX;
        }
        if !machine.has_gpus()
            && self.wishes.is_empty()
            && self.faults.iter().all(|(_, fault)| *fault != Fault::Unfit)
        {
            // With no GPU to go by, as on a login node, a fix keeps to the CUDA or ROCm that the stack is for.
            let leader = self.stack.torch().filter(|_| package.extends_torch).or(self.stack.slot(package));
            let keeps_toolkit = leader.and_then(|slot| slot.built_for.as_ref()).is_some_and(|built_for| {
                built_for.api == wheel.api && major_of(&built_for.toolkit) == major_of(wheel.toolkit())
            });
            return if keeps_toolkit { Gpus::MAX } else { 0 };
        }
        let coverage = machine.coverage_of(wheel);
        let keeps_build = leeway.doubts_of_installed
            && self.fault_of(package) == Some(Fault::WithoutLibraries)
            && self
                .stack
                .slot(package)
                .and_then(|slot| slot.wheel(self.stack.platform))
                .is_some_and(|own| std::ptr::eq(own, wheel));
        if leeway.doubts || keeps_build { coverage.possible } else { coverage.certain }
    }
}

/// Returns the API that a build has for GPUs on any platform.
fn api_of(build: &PublishedBuild) -> Option<Api> {
    build.wheels.iter().map(|wheel| wheel.api).min()
}

impl Wish {
    /// Tells whether a build has the name, the extras and a version that were asked for.
    pub fn admits(&self, build: &PublishedBuild) -> bool {
        let Some(wanted) = &self.requirement else { return true };
        // JAX's extras name its builds, as `cuda12` does.
        let mut extras_for_builds =
            wanted.extras.iter().filter(|extra| extra.ends_with(|last: char| last.is_ascii_digit()));
        wanted.allows(build.version)
            && (wanted.name == self.package.name || wanted.name == build.distribution)
            && extras_for_builds.all(|extra| build.distribution.contains(&**extra))
    }
}
