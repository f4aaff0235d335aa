//! Recommends the builds of Python packages that run on one machine, or on a whole fleet.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::backend::adapt_fix_to_machine;
use crate::eval::{Outcome, backend_causes};
use crate::model::{Impact, Problem, Snapshot, Status};
use crate::needs::{self, LockTarget, Setting};
use crate::packages::{
    Api, Change, Index, Installer, Machine, Obstacle, PACKAGES, Package, PublishedBuild, Python, Requirement,
    Search, Solution, Stack, WheelPlatform, Wish,
};
use crate::text::{closest, listed};

/// The answer of [`recommend`](crate::recommend).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recommendation {
    /// Pass if there are builds for all the machines, fail if there are none, and unknown if that cannot be told.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// The builds: those of the packages that were asked for, and of the torch that they are compiled against.
    pub builds: Vec<RecommendedBuild>,
    /// What to give an installer, such as `torch==2.14.1+cu126`.
    pub requirements: Vec<String>,
    /// The indexes that the installer needs beside PyPI.
    pub indexes: Vec<String>,
    /// The versions of Python for which all the builds have wheels.
    pub pythons: Vec<String>,
    /// The lines that install them, to be run in order.
    pub commands: Vec<String>,
    /// The machine that is in the way, if there are no builds.
    pub machine: Option<String>,
    /// The codes of the [causes](crate::Cause) that keep the builds from running there, where they are of a known kind.
    pub causes: Vec<&'static str>,
    /// Sentences that say why there are no builds, or what else the user should know about them.
    pub remarks: Vec<String>,
}

/// One build of a [`Recommendation`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecommendedBuild {
    /// The package's name, such as `cupy`.
    pub package: &'static str,
    /// The name that this build is installed under, such as `cupy-cuda12x`.
    pub distribution: &'static str,
    /// Its version, such as `2.14.1+cu126`.
    pub version: &'static str,
    /// Its API and toolkit, such as `CUDA 12.6`.
    pub built_for: String,
    /// The address of its index, unless that is PyPI.
    pub index: Option<&'static str>,
}

impl Recommendation {
    /// Writes it as a requirements file, which pip, uv and `check --lock` read.
    pub fn requirements_file(&self) -> String {
        let indexes = self.indexes.iter().map(|index| format!("--extra-index-url {index}\n"));
        indexes.chain(self.requirements.iter().map(|requirement| format!("{requirement}\n"))).collect()
    }

    /// Makes the answer that has no builds.
    pub(crate) fn none(outcome: Outcome, machine: Option<&str>, remarks: Vec<String>) -> Self {
        let machine = machine.map(str::to_owned);
        let [requirements, indexes, pythons, commands] = Default::default();
        Self {
            outcome,
            builds: Vec::new(),
            requirements,
            indexes,
            pythons,
            commands,
            machine,
            causes: Vec::new(),
            remarks,
        }
    }
}

/// The machines that a recommendation is for, with one of each kind.
#[derive(Default)]
pub(crate) struct Fleet {
    kinds: HashSet<String>,
    machines: Vec<(String, Snapshot)>,
}

impl Fleet {
    /// Returns the text by which a machine is told from those on which other wheels run.
    pub fn kind_of(snapshot: &Snapshot) -> String {
        Machine::new(snapshot, None).kind
    }

    pub fn add(&mut self, kind: String, name: String, snapshot: Snapshot) {
        if self.kinds.insert(kind) {
            self.machines.push((name, snapshot));
        }
    }
}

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
            requirements: change.requirements(),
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

/// Names the machine that is in the way, and says why.
fn refuse(search: &Search<'_>, fleet: &Fleet) -> Recommendation {
    let on = |machines| Search { machines, ..*search };
    let is_doubt = matches!(Obstacle::of(search), Obstacle::Doubt(_));
    let is_in_the_way = |machines| {
        on(machines).solve().is_none()
            && (is_doubt || !matches!(Obstacle::of(&on(machines)), Obstacle::Doubt(_)))
    };
    let positions = 0..search.machines.len();
    let alone = positions
        .clone()
        .map(|position| position..position + 1)
        .find(|range| is_in_the_way(&search.machines[range.clone()]));
    let range = alone
        .or_else(|| {
            positions
                .clone()
                .map(|last| 0..last + 1)
                .find(|range| is_in_the_way(&search.machines[range.clone()]))
        })
        .unwrap_or(positions);
    let (name, machine) = (&fleet.machines[range.end - 1].0, &search.machines[range.end - 1]);

    let named = search.wishes.iter().filter_map(|wish| wish.requirement.as_ref());
    let packages = listed(&named.map(Requirement::text).collect::<Vec<_>>(), "and");
    let mut remarks = vec![match (is_doubt, range.len()) {
        (true, _) => format!("It cannot be told which build of {packages} runs on {name}."),
        (false, 1) => format!("No build of {packages} suits {name}."),
        (false, _) => format!(
            "No build of {packages} suits both {name} and the machines before it, though each has builds of its own."
        ),
    }];
    let mut problems = Vec::new();
    match Obstacle::of(&on(&search.machines[range])) {
        _ if !machine.has_gpus() => {
            remarks.push("No driver lists a GPU of NVIDIA or AMD there.".to_owned());
            problems = why_no_gpu(machine.snapshot);
        }
        obstacle @ (Obstacle::Machine | Obstacle::Doubt(_)) => {
            problems.extend(search.wishes.iter().find_map(|wish| problem_of_newest(machine, wish)));
            remarks.extend((problems.is_empty() || is_doubt).then(|| obstacle.to_string()));
        }
        obstacle => remarks.push(obstacle.to_string()),
    }
    remarks.extend(problems.iter().map(|problem| format!("{}.", problem.message.trim_end_matches('.'))));
    remarks.extend(problems.last().and_then(|problem| problem.fix.as_ref()).map(ToString::to_string));
    let causes = problems.iter().filter_map(|problem| Some(problem.cause?.code)).collect();
    Recommendation {
        causes,
        ..Recommendation::none(if is_doubt { Outcome::Unknown } else { Outcome::Fail }, Some(name), remarks)
    }
}

/// Says why the drivers list no GPU. AMD's is left out on a machine that shows no sign of AMD.
fn why_no_gpu(snapshot: &Snapshot) -> Vec<Problem> {
    let has_vendor = |vendor| snapshot.host.has("gpu_vendors", vendor) == Some(true);
    let status_of = |api: Api| Some(snapshot.inventory(api.backend()?.key)?.status);
    let is_for_amd = has_vendor("amd") || status_of(Api::Rocm).is_some_and(|status| status != Status::Absent);
    let apis = [
        (Api::Cuda, has_vendor("nvidia") || !is_for_amd || status_of(Api::Cuda) != Some(Status::Absent)),
        (Api::Rocm, is_for_amd),
    ];
    let backends = apis.into_iter().filter(|(_, is_meant)| *is_meant).filter_map(|(api, _)| api.backend());
    backends.flat_map(|backend| backend_causes(backend, snapshot)).map(|cause| *cause.problem).collect()
}

/// Says why the newest build of a package does not run on a machine, if it does not.
fn problem_of_newest(machine: &Machine<'_>, wish: &Wish) -> Option<Problem> {
    let mut builds =
        wish.package.builds().iter().filter(|build| wish.admits(build) && build.index != Index::CondaForge);
    let (build, wheel, gpu) = builds.find_map(|build| {
        let wheel = build.wheel_for(machine.platform?)?;
        Some((build, wheel, machine.gpus_of(wheel.api).next()?))
    })?;
    let problems = wheel.judge(&format!("The newest, {},", build.title()), gpu).problems;
    let mut problem = problems.into_iter().find(|problem| problem.impact >= Impact::Unknown)?;
    if let Some(fix) = &mut problem.fix {
        adapt_fix_to_machine(machine.snapshot, &[wheel.api.backend()?.key], fix);
    }
    Some(problem)
}
