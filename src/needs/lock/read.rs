//! Combines the stacks of a lock file into the [`Needs`] that a machine is judged against.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::code::{Case, LockedCode, only_under};
use super::file::LockFile;
use super::libraries;
use super::open::open;
use super::problems::{problems_of, rule_for};
use super::stacks::{LockedStack, stacks_of};
use crate::model::{Dependency, Impact, Owner, Problem};
use crate::needs::lock_target::LockTarget;
use crate::needs::{Alternatives, DeviceNeed, Needs, Setting};
use crate::packages::{Api, Mender, PACKAGES, Package, Python, Slot, Stack, WheelPlatform};
use crate::text::{listed, printable};

/// The id of the rule for what concerns the file as a whole.
const FILE_RULE: &str = "lock.platform";

/// What is checked about each package. Each has a rule of its own, such as `lock.torch.build`.
const CHECKS: [&str; 5] = ["build", "packages", "libraries", "python", "glibc"];

/// Reads what the packages of a lock file need of a machine. It is an error if none of them uses a GPU.
pub(crate) fn read(target: &LockTarget, setting: &Setting<'_>) -> Result<Needs> {
    let (lock, python) = open(&**setting.system, target)?;
    let id: Arc<str> = target.path.to_string_lossy().into();
    let platforms = stacks_of(&lock, python)?;
    let mut needs = Needs { rule_ids: vec![FILE_RULE.to_owned()], ..Needs::default() };
    for package in PACKAGES {
        add_devices(&mut needs, &id, package, &platforms);
    }
    (setting.expect)(&needs.devices.iter().map(|need| need.backend).collect::<Vec<_>>());

    let by_platform: Vec<_> = platforms.iter().map(|stacks| problems_on_platform(stacks)).collect();
    if needs.devices.is_empty() && by_platform.iter().all(Vec::is_empty) {
        bail!("{id} has no GPU package{}", advice_on_missing_packages(&lock));
    }
    let mut names = BTreeSet::new();
    for (mut stacks, problems) in platforms.into_iter().zip(by_platform) {
        let newest = stacks.swap_remove(0);
        let platform = newest.stack.platform;
        let overview = describe(&id, &newest, !stacks.is_empty(), problems.is_empty());
        names.extend(newest.stack.slots.iter().map(|slot| slot.package.name.to_owned()));
        for (package, mut problem) in [(String::new(), overview)].into_iter().chain(problems) {
            problem.message = printable(&problem.message).into_owned();
            problem.depends_on.get_or_insert(Dependency::Platform {
                os: platform.os(),
                arch: platform.arch(),
                glibc: None,
            });
            names.extend(Some(package.clone()).filter(|name| !name.is_empty()));
            needs.problems.push(Problem {
                owner: Some(Arc::new(Owner { stack: Arc::clone(&id), package })),
                ..problem
            });
        }
        needs.menders.push(Arc::new(Mender::of_lock(Arc::clone(&id), newest.stack)));
    }
    needs.rule_ids.extend(names.iter().flat_map(|name| CHECKS.map(|check| rule_for(name, check))));
    needs.problems.extend(problems_of_other_platforms());
    Ok(needs)
}

/// Reads the packages of a lock file for `recommend`, with one stack for each platform.
pub(crate) fn read_stacks(target: &LockTarget, setting: &Setting<'_>) -> Result<Vec<Stack>> {
    let (lock, python) = open(&**setting.system, target)?;
    Ok(stacks_of(&lock, python)?.into_iter().map(|mut stacks| stacks.swap_remove(0).stack).collect())
}

/// Adds the need for a device that runs a package's code. If the file has builds for several APIs, as for CUDA on Windows
/// and ROCm on Linux, a device of any of them may do, and the platform decides which.
fn add_devices(
    needs: &mut Needs,
    id: &Arc<str>,
    package: &'static Package,
    platforms: &[Vec<LockedStack<'_>>],
) {
    let cases =
        || platforms.iter().flatten().filter_map(|locked| case_of(locked, locked.stack.slot(package)?));
    let first_for = |api: Api| Some((api.backend()?, cases().find(|case| case.wheel.api == api)?));
    let used: Vec<_> = Api::FOR_GPUS.into_iter().filter_map(first_for).collect();
    let backends = used.iter().map(|(backend, _)| *backend).collect();
    let alternatives =
        (used.len() > 1).then(|| Arc::new(Alternatives { backends, if_none: Impact::Failure }));
    for (backend, first) in used {
        let (api, prefix) = (first.wheel.api, format!("lock.{}", package.name));
        let mut reason = format!("{} is built for {}", first.title, first.wheel.api_in_words());
        if platforms
            .iter()
            .flatten()
            .any(|locked| locked.stack.slot(package).is_some_and(|slot| slot.api() != Some(api)))
        {
            reason = format!("on {}, {reason}", first.platform);
        }
        needs.devices.push(DeviceNeed {
            demands: vec![Arc::new(LockedCode {
                api,
                backend,
                prefix: prefix.clone(),
                cases: cases().collect(),
            })],
            is_required: alternatives.is_none(),
            alternatives: alternatives.clone(),
            brings_runtime: first.wheel.brings_rocm(),
            owner: Some(Arc::new(Owner { stack: Arc::clone(id), package: package.name.to_owned() })),
            advice_on_other_vendors_gpu: Some("Lock its build for that vendor's GPUs."),
            ..DeviceNeed::new(prefix, backend, reason)
        });
    }
}

/// Describes the wheel for GPUs that a slot has, if it is known to have one.
fn case_of(locked: &LockedStack<'_>, slot: &Slot) -> Option<Case> {
    let platform = locked.stack.platform;
    let wheel = slot.wheel(platform).filter(|wheel| wheel.api != Api::Cpu)?;
    let title = slot.build?.title();
    Some(Case {
        platform,
        pythons: locked.pythons.clone(),
        wheel,
        missing_libraries: libraries::missing(locked, slot, wheel),
        new_cudnn: libraries::new_cudnn(locked, slot, wheel, &title),
        title,
    })
}

/// Lists the problems on one platform. A problem that arises only under some Pythons is a doubt.
fn problems_on_platform(stacks: &[LockedStack<'_>]) -> Vec<(String, Problem)> {
    let mut by_python: Vec<Vec<(String, Problem)>> = stacks.iter().map(problems_of).collect();
    let is_under_all = |problem: &Problem| {
        let is_alike =
            |(_, other): &(String, Problem)| other.rule == problem.rule && other.impact >= problem.impact;
        by_python.iter().all(|problems| problems.iter().any(is_alike))
    };
    let mut doubts = Vec::new();
    for (locked, problems) in stacks.iter().zip(&by_python) {
        let partial = problems.iter().filter(|(_, problem)| !is_under_all(problem));
        doubts.extend(
            partial.map(|(package, problem)| (package.clone(), only_under(&locked.pythons, problem.clone()))),
        );
    }
    let is_certain: Vec<bool> = by_python[0].iter().map(|(_, problem)| is_under_all(problem)).collect();
    let certain = by_python.swap_remove(0).into_iter().zip(is_certain).filter(|(_, is_certain)| *is_certain);
    certain.map(|(problem, _)| problem).chain(doubts).collect()
}

/// Returns the note that says which packages were judged, or the failure that there is none on this platform.
fn describe(name: &str, locked: &LockedStack<'_>, depends_on_python: bool, is_faultless: bool) -> Problem {
    let describe_slot = |slot: &Slot| match &slot.built_for {
        Some(built_for) => format!("{} ({built_for})", slot.main().title()),
        None => slot.main().title(),
    };
    let titles: Vec<String> = locked.stack.slots.iter().map(describe_slot).collect();
    let mut setting = locked.stack.platform.to_string();
    if depends_on_python || locked.stack.python.is_some() {
        setting += &format!(" with Python {}", Python::range_in_words(&locked.pythons));
    }
    match titles[..] {
        [] if is_faultless => {
            Problem::of_rule(FILE_RULE, Impact::Failure, format!("{name} gives no GPU package on {setting}"))
        }
        [] => Problem::of_rule(FILE_RULE, Impact::Note, format!("{name} is judged for {setting}")),
        _ => Problem::of_rule(
            FILE_RULE,
            Impact::Note,
            format!("on {setting}, {name} gives {}", listed(&titles, "and")),
        ),
    }
}

/// Describes the machines that are on none of the platforms, or that do not say which they are on.
fn problems_of_other_platforms() -> [Problem; 2] {
    let platforms = listed(&WheelPlatform::ALL.map(|platform| platform.to_string()), "and");
    let unusual = Problem::of_rule(
        FILE_RULE,
        Impact::Unknown,
        format!("gpugate knows only the builds for {platforms}"),
    );
    let unstated = Problem::of_rule(
        FILE_RULE,
        Impact::Note,
        "the report does not state the system, which is taken to be Linux",
    );
    [
        Problem { depends_on: Some(Dependency::UnusualPlatform), ..unusual },
        Problem { depends_on: Some(Dependency::UnstatedPlatform), ..unstated },
    ]
}

/// Ends the sentence that a file has no GPU package, with what may bring one.
fn advice_on_missing_packages(lock: &LockFile) -> String {
    let choices = lock.flags_that_bring(|name| Package::installed_as(name).is_some());
    if !choices.is_empty() && lock.entries.iter().any(|entry| Package::installed_as(&entry.name).is_some()) {
        format!(" by default; add {}", listed(&choices, "or"))
    } else {
        "; a requirements file has to list what its packages depend on too, as `pip freeze` does".to_owned()
    }
}
