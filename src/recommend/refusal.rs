//! Explains why there is no build to recommend.

use std::ops::Range;

use super::answer::Recommendation;
use super::fleet::Fleet;
use crate::backend::adapt_fix_to_machine;
use crate::eval::{Outcome, backend_causes};
use crate::model::{Impact, Problem, Snapshot, Status};
use crate::packages::{Api, Index, Machine, Obstacle, Requirement, Search, Wish};
use crate::text::listed;

/// How many machines a sentence names beside the one in the way.
const MOST_NAMED: usize = 3;

/// Names the machine that is in the way, and says why.
pub(super) fn refuse(search: &Search<'_>, fleet: &Fleet) -> Recommendation {
    let is_doubt = matches!(Obstacle::of(search), Obstacle::Doubt(_));
    let range = machines_in_the_way(search, is_doubt);
    let (name, machine) = (&fleet.machines[range.end - 1].0, &search.machines[range.end - 1]);

    let named = search.wishes.iter().filter_map(|wish| wish.requirement.as_ref());
    let packages = listed(&named.map(Requirement::text).collect::<Vec<_>>(), "and");
    let mut remarks = vec![match (is_doubt, range.len()) {
        (true, _) => format!("It cannot be told which build of {packages} runs on {name}."),
        (false, 1) => format!("No build of {packages} suits {name}."),
        (false, count) => {
            let mut earlier: Vec<String> =
                fleet.machines[..count - 1].iter().take(MOST_NAMED).map(|(name, _)| name.clone()).collect();
            earlier.extend((count - 1 > MOST_NAMED).then(|| "others".to_owned()));
            format!(
                "No build of {packages} suits {name} together with {}, though each has builds of its own.",
                listed(&earlier, "and")
            )
        }
    }];
    let mut problems = Vec::new();
    let search = Search { machines: &search.machines[range], ..*search };
    match Obstacle::of(&search) {
        _ if !machine.has_gpus() => {
            remarks.push("No driver lists a GPU of NVIDIA or AMD there.".to_owned());
            problems = why_no_gpu(machine.snapshot);
        }
        obstacle @ (Obstacle::Machine | Obstacle::Doubt(_)) => {
            // A package that has no build even by itself is named before one whose newest build merely does not run.
            let has_build =
                |wish: &&Wish| Search { wishes: std::slice::from_ref(*wish), ..search }.solve().is_some();
            let (possible, impossible): (Vec<&Wish>, Vec<&Wish>) = search.wishes.iter().partition(has_build);
            if impossible.is_empty() {
                remarks.push(
                    "Each has builds that run there, but none that can be installed together.".to_owned(),
                );
            }
            remarks.extend(impossible.first().and_then(|wish| start_of_table(wish)));
            problems.extend(
                impossible.into_iter().chain(possible).find_map(|wish| problem_of_newest(machine, wish)),
            );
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

/// Finds the first machine that has no build by itself, or else the fewest first machines that have none in common. Unless
/// the whole answer `is_doubt`, a machine of which too little is known is not blamed.
fn machines_in_the_way(search: &Search<'_>, is_doubt: bool) -> Range<usize> {
    let is_in_the_way = |range: &Range<usize>| {
        let part = Search { machines: &search.machines[range.clone()], ..*search };
        part.solve().is_none() && (is_doubt || !matches!(Obstacle::of(&part), Obstacle::Doubt(_)))
    };
    let all = 0..search.machines.len();
    let single = all.clone().map(|position| position..position + 1);
    let growing = all.clone().map(|last| 0..last + 1);
    single.chain(growing).find(is_in_the_way).unwrap_or(all)
}

/// Says how far back the table goes, since an older release may run. A wish with versions has its own limits.
fn start_of_table(wish: &Wish) -> Option<String> {
    let oldest = wish.package.builds().last().filter(|oldest| wish.admits(oldest))?;
    Some(format!("Releases before {} {} are not in gpugate's table.", wish.package.name, oldest.release))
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
    let problems = wheel.judge(&build.title(), gpu).problems;
    let mut problem = problems.into_iter().find(|problem| problem.impact >= Impact::Unknown)?;
    problem.message = format!("As for the newest build, {}", problem.message);
    if let Some(fix) = &mut problem.fix {
        adapt_fix_to_machine(machine.snapshot, &[wheel.api.backend()?.key], fix);
    }
    Some(problem)
}
