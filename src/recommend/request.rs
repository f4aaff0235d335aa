//! Reads what `recommend` is asked, and answers it with the chooser of builds.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::answer::{Recommendation, RecommendedBuild};
use super::fleet::Fleet;
use super::refusal::refuse;
use crate::eval::Outcome;
use crate::needs::{self, LockTarget, Setting};
use crate::packages::{
    Change, Index, Installer, Machine, PACKAGES, Package, PublishedBuild, Python, Requirement, Search, Slot,
    Solution, Stack, WheelPlatform, Wish,
};
use crate::text::{closest, listed};

/// All that a recommendation goes by, apart from the machines.
pub(crate) struct Request {
    wishes: Vec<Wish>,
    /// The packages that the builds have to agree with. A lock file has a stack for each platform.
    stacks: Vec<Stack>,
    pub python: Option<Python>,
    pub is_only_pypi: bool,
    pub installer: Installer,
}

impl Request {
    /// Reads the names of packages, each perhaps with versions, as in `torch<2.12`, and the environment or the lock file
    /// that their builds have to agree with.
    #[cfg(not(target_family = "wasm"))]
    pub fn read(
        packages: &[impl AsRef<str>],
        environment: Option<&Path>,
        lock: Option<&LockTarget>,
    ) -> Result<Self> {
        ensure!(!packages.is_empty(), "name the packages to recommend builds of");
        let mut wishes: Vec<Wish> = Vec::new();
        for text in packages {
            let wish = parse_wish(text.as_ref())?;
            ensure!(
                wishes.iter().all(|other| other.package != wish.package),
                "{} is named twice",
                wish.package.name
            );
            wishes.push(wish);
        }
        let setting = Setting::on_this_machine();
        let (stacks, installer) = match (environment, lock) {
            (Some(path), _) => needs::python::read_stack(path, &setting)
                .map(|(stack, installer)| (vec![stack], installer))?,
            (None, Some(lock)) => (needs::lock::read_stacks(lock, &setting)?, Installer::ACTIVE),
            (None, None) => (Vec::new(), Installer::ACTIVE),
        };
        Ok(Self { wishes, stacks, python: None, is_only_pypi: false, installer })
    }

    pub fn answer(mut self, fleet: &Fleet) -> Recommendation {
        let assumed = if let [only] = &self.stacks[..] { Some(only.platform) } else { None };
        let machines: Vec<Machine> =
            fleet.machines.iter().map(|(_, snapshot)| Machine::new(snapshot, assumed)).collect();
        let platform = machines.iter().find_map(|machine| machine.platform).unwrap_or(WheelPlatform::Linux);
        let own = self
            .stacks
            .iter()
            .position(|stack| stack.platform == platform)
            .or((!self.stacks.is_empty()).then_some(0));
        let mut stack =
            own.map_or_else(|| Stack::new(platform, None, Vec::new()), |own| self.stacks.swap_remove(own));
        stack.python = self.python.or(stack.python);
        if let Some(wish) =
            self.wishes.iter().find(|wish| !wish.package.builds().iter().any(|build| wish.admits(build)))
        {
            let wanted = wish.requirement.as_ref().map_or(wish.package.name.to_owned(), Requirement::text);
            return Recommendation::none(
                Outcome::Unknown,
                None,
                vec![format!("gpugate's table of builds has no {wanted}.")],
            );
        }
        let wishes = with_implied(&self.wishes, &stack);
        let search = Search {
            stack: &stack,
            machines: &machines,
            faults: &[],
            wishes: &wishes,
            is_only_pypi: self.is_only_pypi,
        };
        if let Some(solution) = search.solve() {
            return self.describe(&search, &solution);
        }
        let wishes = with_dependencies(&wishes, &stack);
        let search = Search { wishes: &wishes, ..search };
        match search.solve() {
            Some(solution) => self.describe(&search, &solution),
            None => refuse(&search, fleet),
        }
    }

    fn describe(&self, search: &Search<'_>, solution: &Solution) -> Recommendation {
        let change = Change::new(search, &solution.builds);
        let describe_build = |build: &&'static PublishedBuild| RecommendedBuild {
            package: build.package.name,
            distribution: build.distribution,
            version: build.version,
            built_for: build
                .wheel_for(search.platforms()[0])
                .map(|wheel| wheel.api_in_words())
                .unwrap_or_default(),
            index: build.index.address(),
        };
        let mut remarks = Vec::new();
        if search.stack.python.is_none() {
            remarks
                .push(format!("These builds are for Python {}.", Python::range_in_words(&solution.pythons)));
        }
        if !solution.serves_every_gpu {
            remarks
                .push("No builds run on every GPU, so these serve only some GPUs of a machine.".to_owned());
        }
        let libraries: Vec<String> = change.libraries_to_put_on_path().map(str::to_owned).collect();
        if !libraries.is_empty() {
            remarks.push(format!("Put the libraries of {} on the library path.", listed(&libraries, "and")));
        }
        Recommendation {
            builds: solution.builds.iter().map(describe_build).collect(),
            requirements: change.requirements_for(&self.installer),
            indexes: change.indexes().into_iter().map(str::to_owned).collect(),
            pythons: solution.pythons.iter().map(Python::to_string).collect(),
            commands: change
                .commands(&self.installer)
                .into_iter()
                .map(|command| command.into_line())
                .collect::<Option<_>>()
                .unwrap_or_default(),
            ..Recommendation::none(Outcome::Pass, None, remarks)
        }
    }
}

fn parse_wish(text: &str) -> Result<Wish> {
    let mut requirement = Requirement::parse(text)
        .filter(|requirement| {
            !requirement.name.is_empty() && requirement.marker.is_none() && !text.contains('@')
        })
        .with_context(|| format!("`{text}` is not the name of a package, with or without versions"))?;
    let Some(package) =
        Package::named(&requirement.name).or_else(|| Package::installed_as(&requirement.name))
    else {
        let names: Vec<String> = PACKAGES.iter().map(|package| package.name.to_owned()).collect();
        let guess = closest(&requirement.name, names.iter().map(String::as_str))
            .map(|name| format!("; did you mean `{name}`?"));
        bail!(
            "gpugate knows the builds of {}, and not of `{}`{}",
            listed(&names, "and"),
            requirement.name,
            guess.unwrap_or_default()
        );
    };
    // Someone who names a build for CPUs wants the one for GPUs that takes its place.
    if !package.has_gpu_distribution(&requirement.name) {
        requirement.name = package.name.to_owned();
    }
    Ok(Wish { package, requirement: Some(requirement) })
}

/// Adds torch and those of its extensions that a wished package brings, unless the stack has them. An installer that is
/// left to choose those might take them from another index.
fn with_implied(wishes: &[Wish], stack: &Stack) -> Vec<Wish> {
    let mut all = wishes.to_vec();
    for wish in wishes.iter().filter(|wish| wish.package.extends_torch) {
        let newest =
            wish.package.builds().iter().find(|build| build.index == Index::PyPi && wish.admits(build));
        let required = newest
            .into_iter()
            .flat_map(|build| &build.wheels)
            .flat_map(|wheel| wheel.requires())
            .map(|wanted| &*wanted.name);
        for package in ["torch"].into_iter().chain(required).filter_map(Package::named) {
            let is_new = stack.slot(package).is_none() && all.iter().all(|known| known.package != package);
            if is_new && (package.is_torch() || package.extends_torch) {
                all.push(Wish { package, requirement: None });
            }
        }
    }
    all
}

/// Adds the packages of the stack that a wished one depends on, as cuDF does on RMM and CuPy. They may have to move with it.
fn with_dependencies(wishes: &[Wish], stack: &Stack) -> Vec<Wish> {
    let mut all = wishes.to_vec();
    let mut pending: Vec<&Slot> = wishes.iter().filter_map(|wish| stack.slot(wish.package)).collect();
    while let Some(slot) = pending.pop() {
        let required =
            slot.requires(stack.platform).iter().filter_map(|wanted| Package::installed_as(&wanted.name));
        // torch is there in its own right, and so it stays unless it is named.
        for dependency in
            required.filter(|package| !package.is_torch()).filter_map(|package| stack.slot(package))
        {
            if all.iter().all(|known| known.package != dependency.package) {
                all.push(Wish { package: dependency.package, requirement: None });
                pending.push(dependency);
            }
        }
    }
    all
}
