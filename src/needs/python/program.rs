//! Decides, from all that a program reaches, which packages are judged and how much each of them counts.

use super::activities::Activity;
use super::choose::{Choice, ChosenPackage};
use super::installation::Installation;
use super::outline::Certainty;
use super::package::Package;
use super::reach::{self, Reach, Reached};
use super::recipes::{is_framework, torch};
use super::target::{PythonProgram, RankKind};
use crate::model::{Impact, Problem, cause};
use crate::needs::command_rules::end_of_trail;
use crate::needs::{DeviceNeed, Needs, Setting};

/// The options with which vLLM and SGLang spread a model over several GPUs. Their values multiply.
const PARALLEL_OPTIONS: [[&str; 4]; 2] = [
    ["--tensor-parallel-size", "-tp", "--tp", "--tp-size"],
    ["--pipeline-parallel-size", "-pp", "--pp", "--pp-size"],
];

/// A program that has been followed.
pub(super) struct FollowedProgram {
    pub reach: Reach,
    /// The number of GPUs that it needs if that is more than one, with the reason as a clause.
    gpus: Option<(usize, String)>,
}

impl FollowedProgram {
    /// Follows a program, and gives the installation the variables that the program sets for itself.
    pub fn new(program: &PythonProgram, installation: &mut Installation, setting: &Setting<'_>) -> Self {
        installation.is_for_command = true;
        let mut reach = reach::follow(program, installation, setting);
        let variables = reach.variables.iter().map(|(name, value)| (name.clone(), value.into()));
        installation.environment.variables.extend(variables);
        let working_together = gpus_of_ranks(program, &reach).or_else(|| gpus_of_server(program, &reach));
        if let Some((_, reason)) = &working_together {
            reach.expect(Activity::SpansGpus, Certainty::Certain, reason.clone());
        }
        let named = reach.gpus_named.clone().filter(|_| !reach.adapts_to_gpu_count);
        Self { gpus: working_together.max(named), reach }
    }

    /// Chooses the GPU packages that the program reaches, beside those that the user has `named`.
    pub fn choose(&mut self, installation: &Installation, named: &[String]) -> Choice {
        let mut choice = Choice::of_named(installation, named);
        let is_certain = |reached: &Reached| reached.certainty == Certainty::Certain;
        self.reach.named = choice.packages.iter().map(|package| package.name.clone()).collect();
        let known = self.reach.known.iter().map(|(name, reached)| (*name, is_certain(reached)));
        let others = self.reach.others.values().map(|(package, _)| package);
        let is_on_cpu = |name: &str| !self.reach.speaks_of_gpu && reach::ON_CPU_UNLESS_TOLD.contains(&name);
        choice.add_reached(
            installation,
            known.collect(),
            others.filter(|package| !is_on_cpu(&package.name)).collect(),
        );
        // torch is as certain as the most certain of its extensions.
        for extension in choice.packages.iter().filter(|package| ChosenPackage::extends_torch(package)) {
            if let Some(reached) = self.reach.of_package(&extension.name) {
                self.reach.add_known(torch::RECIPE.name, reached);
            }
        }
        choice
    }

    /// Lowers the problems of the packages that the program may do without, and returns what it needs beyond them.
    pub fn weigh(self, packages: &mut Vec<Package>) -> Needs {
        let reach = &self.reach;
        let gpu_users: Vec<String> = packages
            .iter()
            .filter(|package| package.uses_gpu && reach.is_certain(&package.name))
            .map(|package| package.name.clone())
            .collect();
        packages.retain(|package| !is_cpu_build_on_purpose(package, reach, &gpu_users));
        for package in packages.iter_mut() {
            if !reach.is_certain(&package.name) {
                package.needs.make_optional();
                continue;
            }
            for problem in package.needs.problems.iter_mut().filter(|problem| is_about_cpu_build(problem)) {
                problem.impact = Impact::Failure;
            }
        }
        let mut needs = Needs { problems: reach.failure.iter().cloned().collect(), ..Needs::default() };
        let first_device =
            packages.iter().flat_map(|package| &package.needs.devices).find(|need| need.is_required);
        if let Some(((count, reason), need)) = self.gpus.zip(first_device) {
            needs.devices.push(DeviceNeed { count, ..DeviceNeed::new("command", need.backend, reason) });
        }
        // Nearly every large program runs some code that it chooses as it goes. That matters if it is all there is.
        let hidden_code = reach.hidden_code.as_ref().filter(|_| gpu_users.is_empty());
        needs.problems.extend(reach.end.as_ref().or(hidden_code).map(|reason| end_of_trail(reason)));
        Needs { adjustments: reach.adjustments(), ..needs }
    }
}

fn is_about_cpu_build(problem: &Problem) -> bool {
    problem.is_caused_by(cause::CPU_ONLY_BUILD)
}

/// Tells whether a package is a sound build for CPUs that the program has no reason to want on a GPU.
///
/// A framework is that only beside another on the GPU, as torch is where it loads the data for JAX. Any other package
/// is that unless the program itself imports it, and nothing else that uses a GPU.
fn is_cpu_build_on_purpose(package: &Package, reach: &Reach, gpu_users: &[String]) -> bool {
    let problems = || package.needs.problems.iter().filter(|problem| problem.impact > Impact::Note);
    if problems().next().is_none()
        || !problems().all(is_about_cpu_build)
        || reach.named.contains(&package.name)
    {
        return false;
    }
    let is_direct = reach.of_package(&package.name).is_some_and(|reached| reached.is_direct);
    match (reach.is_certain(&package.name), is_framework(&package.name)) {
        (false, _) => !is_direct || !gpu_users.is_empty(),
        (true, true) => gpu_users.iter().any(|name| is_framework(name)),
        (true, false) => !package.extends_torch && (!is_direct || !gpu_users.is_empty()),
    }
}

fn gpus_of_ranks(program: &PythonProgram, reach: &Reach) -> Option<(usize, String)> {
    let ranks = program.ranks.as_ref().filter(|ranks| ranks.count > 1)?;
    let reason = format!("{} starts {} ranks that each take a GPU", ranks.launcher, ranks.count);
    (ranks.kind == RankKind::TorchWithOwnGpu || reach.takes_gpu_by_rank).then_some((ranks.count, reason))
}

/// Reads how many GPUs a model server is told to take, unless it is told of other machines too.
fn gpus_of_server(program: &PythonProgram, reach: &Reach) -> Option<(usize, String)> {
    let server = reach::SERVERS.into_iter().find(|name| reach.is_certain(name))?;
    let words: Vec<String> = program
        .arguments
        .iter()
        .flat_map(|word| word.split('='))
        .map(|word| word.replace('_', "-"))
        .collect();
    let size_by = |names: &[&str; 4]| {
        let given = words.windows(2).rfind(|pair| names.contains(&pair[0].as_str()));
        given.and_then(|pair| pair[1].parse::<u16>().ok()).map_or(1, usize::from)
    };
    let count: usize = PARALLEL_OPTIONS.iter().map(size_by).product();
    let spans_machines = words.iter().any(|word| word == "--nnodes" || word == "ray");
    (count > 1 && !spans_machines).then(|| (count, format!("{server} is told to take {count} GPUs")))
}
