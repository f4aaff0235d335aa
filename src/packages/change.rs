//! Works out what to uninstall and what to install, so that an environment gets the builds that a search has found.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::companions::{Pairing, is_companion};
use super::cudnn;
use super::installer::{Conda, Installer};
use super::names::{are_twins, cuda_major_in, is_nvidias_wheel};
use super::requirement::Requirement;
use super::search::Search;
use super::stack::{Listed, Slot, Source};
use super::table::{Api, Index, PublishedBuild, Wheel, major_of};
use crate::text::ShellCommand;

/// New builds for the stack of a search.
pub(crate) struct Change<'a> {
    search: &'a Search<'a>,
    /// Each build with its wheel for the stack's platform.
    builds: Vec<(&'static PublishedBuild, &'static Wheel)>,
}

impl<'a> Change<'a> {
    pub fn new(search: &'a Search<'a>, builds: &[&'static PublishedBuild]) -> Self {
        let with_wheel =
            |build: &&'static PublishedBuild| Some((*build, build.wheel_for(search.stack.platform)?));
        Self { search, builds: builds.iter().filter_map(with_wheel).collect() }
    }

    /// Lists the commands that make the change, in the order in which they have to be run.
    pub fn commands(&self, installer: &Installer) -> Vec<ShellCommand> {
        let mut commands = Vec::new();
        let removed = self.to_uninstall();
        if !removed.is_empty() {
            commands.push(installer.uninstall(&removed));
        }
        commands.extend(installer.conda.iter().flat_map(|conda| self.conda_commands(conda)));
        let requirements = self.requirements_for(installer);
        if !requirements.is_empty() {
            let requirements: Vec<&str> = requirements.iter().map(String::as_str).collect();
            commands.push(installer.install_from(&self.indexes(), &requirements));
        }
        commands
    }

    /// Lists the addresses of the indexes that it needs beside PyPI.
    pub fn indexes(&self) -> Vec<&'static str> {
        let mut indexes: Vec<&str> =
            self.builds.iter().filter_map(|(build, _)| build.index.address()).collect();
        indexes.sort_unstable();
        indexes.dedup();
        indexes
    }

    /// Lists what an installer is given. In an environment that includes the packages which stay and pin libraries that the
    /// change touches, since an installer keeps or restores only the pins of the packages that it is given.
    pub fn requirements_for(&self, installer: &Installer) -> Vec<String> {
        let mut requirements = self.requirements();
        let mut wanted =
            self.builds.iter().flat_map(|(_, wheel)| wheel.requires()).map(|wanted| &*wanted.name);
        let touches_libraries =
            wanted.any(is_nvidias_wheel) || self.to_uninstall().into_iter().any(is_nvidias_wheel);
        if installer.python.is_some() && touches_libraries {
            let pins = self
                .holders_of_libraries()
                .into_iter()
                .map(|holder| format!("{}=={}", holder.name, holder.version));
            requirements.extend(pins.filter(|pin| Requirement::for_installer(pin).is_some()));
        }
        requirements
    }

    /// Lists the packages that stay and that pin one of NVIDIA's wheels, as torch does.
    fn holders_of_libraries(&self) -> Vec<&'a Listed> {
        let pins_library = |wanted: &Requirement| {
            is_nvidias_wheel(&wanted.name) && !wanted.is_for_extra() && wanted.pinned_version().is_some()
        };
        let mut holders = self.packages_that_stay();
        holders.retain(|listed| {
            listed.source == Source::Index
                && !is_nvidias_wheel(&listed.name)
                && listed.requires.iter().any(pins_library)
        });
        holders
    }

    /// Lists what pip is asked for: the builds, and the bounds that other packages put on what those builds move. An
    /// installer looks only at the packages that it is given, and would otherwise take the newest NumPy.
    pub fn requirements(&self) -> Vec<String> {
        let stack = self.search.stack;
        let wheels =
            self.builds.iter().filter(|(build, _)| build.index != Index::CondaForge).map(|(_, wheel)| wheel);
        let asked: IndexSet<&str> = wheels.clone().flat_map(|wheel| wheel.install()).collect();
        let mut requirements: Vec<String> = asked.into_iter().map(str::to_owned).collect();
        let pins = self.requirements_that_stay();
        let mut seen = HashSet::new();
        for wanted in
            wheels.flat_map(|wheel| wheel.requires()).filter(|wanted| wanted.pinned_version().is_none())
        {
            // It moves too if a GPU package that stays has been at odds with it.
            let staying =
                self.slots_that_stay().flat_map(|slot| &slot.members).flat_map(|member| &member.requires);
            let mut bounds =
                staying.filter(|pin| pin.name == wanted.name && !pin.is_for_extra()).chain([wanted]);
            let installed = stack.others.iter().find(|listed| listed.name == wanted.name);
            let moves = installed.is_some_and(|listed| bounds.any(|pin| !pin.allows(&listed.version)));
            let bounded =
                wanted.narrowed_by(pins.iter().copied().filter(|pin| pin.name == wanted.name)).text();
            if moves
                && bounded != wanted.narrowed_by([]).text()
                && Requirement::for_installer(&bounded).is_some()
                && seen.insert(&wanted.name)
            {
                requirements.push(bounded);
            }
        }
        requirements.extend(self.moving_companions().iter().map(Requirement::text));
        if self.would_bring_too_new_cudnn() {
            requirements.retain(|requirement| !requirement.starts_with(cudnn::WHEEL));
            requirements.push(cudnn::LAST_FOR_OLD_GPUS.to_owned());
        }
        requirements
    }

    /// Lists the releases that the companions of a new torch have to move to.
    fn moving_companions(&self) -> Vec<Requirement> {
        let stack = self.search.stack;
        let move_of = |listed: &Listed| {
            let pairing =
                self.builds.iter().find_map(|(build, _)| Pairing::on_pypi(listed, build, stack.platform))?;
            pairing.rules_out(&listed.version).then(|| pairing.requirement())
        };
        stack.others.iter().filter(|listed| is_companion(&listed.name)).filter_map(move_of).collect()
    }

    /// Tells whether an installer would be free to take the newest cuDNN for a GPU that it has no code for.
    fn would_bring_too_new_cudnn(&self) -> bool {
        let (stack, machines) = (self.search.stack, self.search.machines);
        let new = self.builds.iter().map(|(_, wheel)| *wheel);
        let mut all = new.clone().chain(self.slots_that_stay().filter_map(|slot| slot.wheel(stack.platform)));
        new.flat_map(Wheel::libraries).any(|library| library == cudnn::WHEEL)
            && !all.any(|wheel| wheel.pins(cudnn::WHEEL))
            && self.builds.iter().all(|(build, _)| build.index != Index::CondaForge)
            && machines.iter().flat_map(|machine| machine.gpus_of(Api::Cuda)).any(cudnn::is_before_turing)
    }

    /// Names the wheels of NVIDIA's libraries that are installed for a package which does not look in wheels.
    pub fn libraries_to_put_on_path(&self) -> impl Iterator<Item = &'static str> {
        let from_wheels = self.builds.iter().filter(|(build, _)| build.index != Index::CondaForge);
        from_wheels
            .flat_map(|(_, wheel)| wheel.libraries_to_put_on_path())
            .collect::<IndexSet<_>>()
            .into_iter()
    }

    fn replaces(&self, slot: &Slot) -> bool {
        self.builds.iter().any(|(build, _)| build.package == slot.package)
    }

    fn slots_that_stay(&self) -> impl Iterator<Item = &'a Slot> {
        self.search.stack.slots.iter().filter(|slot| !self.replaces(slot))
    }

    /// Lists the packages that are neither replaced nor parts of a replaced one.
    fn packages_that_stay(&self) -> Vec<&'a Listed> {
        let stack = self.search.stack;
        let loose = stack.parts_of(stack.slots.iter().filter(|slot| self.replaces(slot)));
        let held = stack.parts_of(self.slots_that_stay());
        let others = stack
            .others
            .iter()
            .filter(|listed| !loose.contains(&*listed.name) || held.contains(&*listed.name));
        self.slots_that_stay().flat_map(|slot| &slot.members).chain(others).collect()
    }

    /// Lists what the packages that stay require.
    fn requirements_that_stay(&self) -> Vec<&'a Requirement> {
        let stated = self.packages_that_stay().into_iter().flat_map(|listed| &listed.requires);
        let in_table = self.slots_that_stay().flat_map(|slot| slot.requires(self.search.stack.platform));
        stated.filter(|requirement| !requirement.is_for_extra()).chain(in_table).collect()
    }

    /// Names the wheels that have to go first, because they would conflict or would keep the installer from acting.
    pub fn to_uninstall(&self) -> Vec<&'a str> {
        let stack = self.search.stack;
        let mut incoming: HashSet<&str> = self.builds.iter().map(|(build, _)| build.distribution).collect();
        incoming
            .extend(self.builds.iter().flat_map(|(_, wheel)| wheel.requires()).map(|wanted| &*wanted.name));
        let needed: HashSet<&str> = self.requirements_that_stay().into_iter().map(|pin| &*pin.name).collect();
        let old_parts = stack.parts_of(stack.slots.iter().filter(|slot| self.replaces(slot)));
        let is_obsolete = |listed: &&Listed| {
            let name = &*listed.name;
            let stays_as_twin = needed.contains(name) && stack.has_covered_twin(name);
            let is_replaced =
                !stays_as_twin && self.builds.iter().any(|(build, _)| build.package.has_distribution(name));
            let conflicts = incoming.iter().any(|new| are_twins(new, name))
                || (old_parts.contains(name) && self.is_library_for_other_cuda(name));
            !incoming.contains(name) && (is_replaced || (conflicts && !needed.contains(name)))
        };
        let obsolete: Vec<&str> = stack.all().filter(is_obsolete).map(|listed| &*listed.name).collect();
        let held = self.holders_of_libraries().into_iter().flat_map(|holder| &holder.requires);
        let held: HashSet<&str> = held.filter(|pin| !pin.is_for_extra()).map(|pin| &*pin.name).collect();
        let has_to_go = |listed: &&Listed| {
            // Removing a package deletes the files that it shares with its twin, so that one is installed anew.
            let loses_files = (incoming.contains(&*listed.name) || held.contains(&*listed.name))
                && obsolete.iter().any(|old| are_twins(old, &listed.name));
            obsolete.contains(&&*listed.name) || loses_files || self.would_be_left_in_place(listed)
        };
        let mut names: Vec<&str> = stack
            .all()
            .filter(|listed| listed.source == Source::Index)
            .filter(has_to_go)
            .map(|listed| &*listed.name)
            .collect();
        names.dedup();
        names
    }

    /// Tells whether a package is a library for a version of CUDA that no build is for any more. Such a one has to go even
    /// if it shares no file, since CuPy, JAX and RAPIDS take the newest NVRTC or ptxas that they find among the wheels.
    fn is_library_for_other_cuda(&self, name: &str) -> bool {
        // From CUDA 13 on, the toolkit's own wheels have no suffix.
        let is_from_toolkit = name.starts_with("nvidia-cu") || name.starts_with("nvidia-nv");
        let Some(major) = cuda_major_in(name).or(is_from_toolkit.then_some(13)) else { return false };
        let old = self
            .slots_that_stay()
            .filter_map(|slot| slot.built_for.as_ref())
            .map(|built_for| (built_for.api, &*built_for.toolkit));
        let mut in_use = self.builds.iter().map(|(_, wheel)| (wheel.api, wheel.toolkit())).chain(old);
        !in_use.any(|(api, toolkit)| api == Api::Cuda && major_of(toolkit) == major.to_string())
    }

    /// Tells whether an installer would take an installed package for the new build, though it is another. pip finds
    /// `torch==2.10.0` met by `2.10.0+cpu`, or by a build whose files a twin has overwritten, and conda does not see what pip
    /// has installed.
    fn would_be_left_in_place(&self, listed: &Listed) -> bool {
        self.builds.iter().filter(|(build, _)| build.distribution == listed.name).any(|(build, _)| {
            let is_same_build = self.search.stack.slot(build.package).is_some_and(|slot| {
                slot.build == Some(build)
                    && !slot.members.iter().any(|member| slot.is_covered_twin(&member.name))
            });
            let pin = Requirement::parse(&format!("{}=={}", build.distribution, build.version));
            build.index == Index::CondaForge
                || (!is_same_build && pin.is_some_and(|pin| pin.allows(&listed.version)))
        })
    }

    fn conda_commands(&self, conda: &Conda) -> Vec<ShellCommand> {
        let from_conda = self.builds.iter().filter(|(build, _)| build.index == Index::CondaForge);
        let wheels: Vec<&Wheel> = from_conda.map(|(_, wheel)| *wheel).collect();
        let Some(first) = wheels.first() else { return Vec::new() };
        let asked = wheels.iter().flat_map(|wheel| wheel.install());
        let mut specifications: Vec<&str> = asked.filter(|word| !word.starts_with("cuda-version")).collect();
        // This takes the place of any version of CUDA that was asked for earlier, which conda remembers.
        let cuda_version = format!("cuda-version={}", major_of(first.toolkit()));
        specifications.push(&cuda_version);
        let mut install = conda.install(&specifications);
        // conda takes a build for CUDA only if it sees a driver, and it may be run on a login node.
        let mut gpus = self.search.machines.iter().flat_map(|machine| machine.gpus_of(Api::Cuda));
        let of_driver =
            gpus.next().and_then(|gpu| gpu.platform?.version("cuda_version")).map(ToString::to_string);
        install =
            install.with_setting("CONDA_OVERRIDE_CUDA", of_driver.as_deref().unwrap_or(first.toolkit()));
        let selectors: Vec<&str> = conda.cpu_selectors.iter().map(String::as_str).collect();
        (!selectors.is_empty()).then(|| conda.remove(&selectors)).into_iter().chain([install]).collect()
    }
}
