//! Finds what is wrong with the packages that a lock file gives on one platform, whatever the GPU.

use std::collections::BTreeSet;

use super::stacks::{LockedStack, is_unlisted_gpu_package};
use crate::model::{CauseKind, Dependency, Fix, Impact, Problem, Step, cause};
use crate::needs::python::impact_of_cpu_build;
use crate::packages::companions::Pairing;
use crate::packages::{
    Api, Candidate, Disagreement, Listed, Python, Requirement, Slot, Source, Stack, Wheel, WheelPlatform,
    are_twins, cuda_major_in,
};

/// The advice for a package that only its files can be judged by.
const JUDGE_INSTALLED: &str = "Install the lock file, and judge the environment with --python.";

/// Returns the id of a rule about a locked package, such as `lock.torch.build`.
pub(super) fn rule_for(package: &str, check: &str) -> String {
    format!("lock.{package}.{check}")
}

/// Lists the problems of a stack, each with the name of the package that it is about.
pub(super) fn problems_of(locked: &LockedStack<'_>) -> Vec<(String, Problem)> {
    let mut problems = Vec::new();
    for slot in &locked.stack.slots {
        let check = SlotCheck { locked, slot, title: slot.main().title() };
        let found = match check.find_wheel() {
            Ok(wheel) => check.problems_of_wheel(wheel),
            Err(problem) => vec![*problem],
        };
        let with_neighbours = found.into_iter().chain(check.twin_builds()).chain(check.disagreement());
        problems.extend(with_neighbours.map(|problem| (slot.package.name.to_owned(), problem)));
    }
    problems.extend(twin_libraries(locked));
    problems.extend(unlisted_packages(locked));
    problems
}

/// The check of one of the table's packages.
struct SlotCheck<'a> {
    locked: &'a LockedStack<'a>,
    slot: &'a Slot,
    title: String,
}

impl SlotCheck<'_> {
    fn doubt(&self, check: &str, message: String, fix: &str) -> Problem {
        Problem::of_rule(rule_for(self.slot.package.name, check), Impact::Unknown, message).with_fix(fix)
    }

    /// Makes a failure that other builds can mend.
    fn failure(&self, check: &str, cause: &'static CauseKind, message: String) -> Problem {
        let name = self.slot.package.name;
        Problem::diagnosed(cause, message, Fix::from(Step::ChooseBuild(name)))
            .under_rule(rule_for(name, check))
    }

    /// Finds the wheel that would be installed. The error says why there is none for a GPU, or why that cannot be told.
    fn find_wheel(&self) -> Result<&'static Wheel, Box<Problem>> {
        let (main, title, platform) = (self.slot.main(), &self.title, self.locked.stack.platform);
        let entries: Vec<_> = self.locked.entries_named(&main.name).collect();
        let place = entries.first().map(|entry| format!(" ({})", entry.place)).unwrap_or_default();
        let versions: BTreeSet<&str> =
            entries.iter().filter_map(|entry| entry.version.as_deref()?.split('+').next()).collect();
        let builds = self.slot.package.builds();
        let problem = if main.source == Source::Private {
            self.doubt(
                "build",
                format!("{title}{place} does not come from an index, so its build is not known"),
                JUDGE_INSTALLED,
            )
        } else if self.slot.api() == Some(Api::Cpu) {
            self.describe_cpu_build()
        } else if main.version.is_empty() {
            let fix = "Pin it. `uv pip compile` and `pip freeze` write files that pin every package.";
            self.doubt("build", format!("{title}{place} is not pinned to one release"), fix)
        } else if versions.len() > 1 {
            self.doubt(
                "build",
                format!("{}{place} is pinned to several releases", main.name),
                "Keep one of them.",
            )
        } else if entries.iter().any(|entry| entry.lacks_wheel_for(platform, &self.locked.pythons)) {
            self.describe_missing_wheel(&place)
        } else if let Some(wheel) = self.slot.wheel(platform) {
            return Ok(wheel);
        } else if self.slot.build.is_some() {
            self.failure("build", cause::PACKAGE_MISSING, format!("{title} has no wheel for {platform}"))
        } else if let Some(newest) =
            builds.first().filter(|newest| self.slot.release().as_ref() > Some(&newest.release))
        {
            let message =
                format!("{title} is newer than gpugate's table of builds, which ends at {}", newest.release);
            self.doubt(
                "build",
                message,
                "Update gpugate. Or install the lock file, and judge the environment with --python.",
            )
        } else {
            self.doubt("build", format!("{title} is not in gpugate's table of builds"), JUDGE_INSTALLED)
        };
        Err(Box::new(problem))
    }

    /// Describes a package of which the file lists only wheels for other platforms or Pythons. Its entry is at `place`.
    fn describe_missing_wheel(&self, place: &str) -> Problem {
        let (platform, pythons) = (self.locked.stack.platform, &self.locked.pythons);
        let setting = match self.locked.stack.python {
            Some(python) => format!("{platform} with Python {python}"),
            None => platform.to_string(),
        };
        let message = format!("the file has no wheel of {}{place} for {setting}", self.title);
        let problem = self.failure("build", cause::PACKAGE_MISSING, message);
        let mut published = self.slot.wheel(platform).into_iter().flat_map(Wheel::pythons);
        if published.any(|python| pythons.contains(&python)) {
            let fix = Fix::from(format!("That wheel is published, so make the file again for {setting}."));
            return problem.with_fix(fix.for_any_build());
        }
        problem
    }

    fn describe_cpu_build(&self) -> Problem {
        let (package, stack) = (self.slot.package, &self.locked.stack);
        let on_gpu = stack.slots.iter().filter(|slot| slot.api() != Some(Api::Cpu));
        let gpu_users: Vec<String> = on_gpu.map(|slot| slot.package.name.to_owned()).collect();
        let place = if stack.platform == WheelPlatform::Linux {
            String::new()
        } else {
            format!(" for {}", stack.platform)
        };
        let problem = self.failure(
            "build",
            cause::CPU_ONLY_BUILD,
            format!("{}{place} is a CPU-only build", self.title),
        );
        Problem { impact: impact_of_cpu_build(package.name, package.extends_torch, &gpu_users), ..problem }
    }

    fn problems_of_wheel(&self, wheel: &'static Wheel) -> Vec<Problem> {
        let (title, stack) = (&self.title, &self.locked.stack);
        let mut problems = Vec::new();
        let pythons: Vec<Python> = wheel.pythons().collect();
        if !self.locked.pythons.iter().any(|python| pythons.contains(python)) {
            let [wanted, published] =
                [&self.locked.pythons, &pythons].map(|list| Python::range_in_words(list));
            problems.push(self.failure(
                "python",
                cause::PACKAGE_MISSING,
                format!("{title} has no wheel for Python {wanted}, only for {published}"),
            ));
        }
        if let Some((major, minor)) = wheel.tag.glibc {
            let message = format!("{title} needs glibc {major}.{minor} or later, which the machine lacks");
            let depends_on = Dependency::Platform {
                os: stack.platform.os(),
                arch: stack.platform.arch(),
                glibc: wheel.tag.glibc,
            };
            problems.push(Problem {
                depends_on: Some(depends_on),
                ..self.failure("glibc", cause::PROGRAM_UNUSABLE, message)
            });
        }
        // JAX itself may be newer than its plugin, but its compiled part may not.
        for wanted in
            self.slot.requires(stack.platform).iter().filter(|wanted| wanted.name != self.slot.package.name)
        {
            let parts = self.slot.members.iter().chain(&stack.others);
            let Some(found) =
                parts.filter(|part| part.name == wanted.name).find(|part| !wanted.allows(&part.version))
            else {
                continue;
            };
            let message = format!("{title} requires {}, and the file has {}", wanted.text(), found.title());
            problems.push(if self.is_known_to_fail_with(wheel, found) {
                self.failure("packages", cause::PACKAGE_MISMATCH, message)
            } else {
                // uv and Poetry can be told to overrule a requirement.
                let fix =
                    format!("Lock {}, or judge the installed environment with --python.", wanted.text());
                self.doubt("packages", message, &fix)
            });
        }
        let has_torch_with_them =
            stack.torch().and_then(|torch| torch.wheel(stack.platform)).is_some_and(|torch| {
                wheel.libraries().all(|library| torch.requires().iter().any(|wanted| wanted.name == library))
            });
        if wheel.libraries_to_put_on_path().next().is_some()
            && !has_torch_with_them
            && wheel.libraries().all(|library| stack.find(library).is_some())
        {
            let message =
                format!("{title} finds NVIDIA's wheels only if their folders are on the library path");
            problems.push(Problem::of_rule(
                rule_for(self.slot.package.name, "libraries"),
                Impact::Warning,
                message,
            ));
        }
        problems
    }

    /// Tells whether a package that goes against one of the wheel's requirements is sure to break it. Its own parts do, and so
    /// does whatever the table has to rule out because the wheel's metadata does not.
    fn is_known_to_fail_with(&self, wheel: &Wheel, found: &Listed) -> bool {
        let mut unstated = wheel.install().filter_map(Requirement::parse);
        let is_ruled_out = unstated.any(|bound| bound.name == found.name && !bound.allows(&found.version));
        // An old torch imports under NumPy 2, and fails only when a tensor becomes an array.
        self.slot.package.has_distribution(&found.name) || (is_ruled_out && !self.slot.package.is_torch())
    }

    /// Describes two builds of the package that write the same files. JAX's plugins do not.
    fn twin_builds(&self) -> Option<Problem> {
        let (main, package) = (self.slot.main(), self.slot.package);
        let twin = self
            .slot
            .members
            .iter()
            .find(|other| are_twins(&main.name, &other.name) && !other.name.ends_with("-plugin"))?;
        let message = format!("{} and {} write the same files", self.title, twin.title());
        Some(if package.has_gpu_distribution(&twin.name) {
            self.failure("packages", cause::PACKAGE_CONFLICT, message)
        } else {
            self.doubt(
                "packages",
                format!("{message}, and the one that is installed last wins"),
                &format!("Leave out {}.", twin.name),
            )
        })
    }

    /// Describes the first other package of the table that this one cannot be installed or loaded with.
    fn disagreement(&self) -> Option<Problem> {
        let stack = &self.locked.stack;
        let own = Candidate::staying(self.slot, stack.platform);
        let others = stack
            .slots
            .iter()
            .filter(|other| other.package != self.slot.package && !other.main().version.is_empty());
        others.filter(|_| self.slot.build.is_some() && self.slot.api() != Some(Api::Cpu)).find_map(|other| {
            let (title, other_title) = (&self.title, other.main().title());
            let message = match own.objection_to(&Candidate::staying(other, stack.platform))? {
                Disagreement::Requirement(wanted) => {
                    format!("{title} requires {}, which does not go with {other_title}", wanted.text())
                }
                Disagreement::OtherToolkit => {
                    let [own, others] = [self.slot, other]
                        .map(|slot| slot.built_for.as_ref().map(ToString::to_string).unwrap_or_default());
                    format!("{title} is built for {own}, and {other_title} for {others}")
                }
                Disagreement::Twins => return None,
            };
            Some(self.failure("packages", cause::PACKAGE_MISMATCH, message))
        })
    }
}

/// Describes one of NVIDIA's wheels that a package needs and that another writes over, as `nvidia-nccl-cu12` does with
/// `nvidia-nccl-cu13`.
fn twin_libraries(locked: &LockedStack<'_>) -> Option<(String, Problem)> {
    let stack = &locked.stack;
    // A short requirements file does not list what its packages always bring.
    let required = stack.wheels().flat_map(|wheel| {
        let always_brings = !wheel.has_optional_libraries();
        wheel
            .requires()
            .iter()
            .map(|wanted| &wanted.name)
            .filter(move |name| always_brings || stack.find(name).is_some())
    });
    let needed: Vec<&String> = required.filter(|name| name.starts_with("nvidia-")).collect();
    let installed = || stack.others.iter().map(|listed| &listed.name).chain(needed.iter().copied());
    let (first, second) = needed.iter().find_map(|name| {
        Some((name, installed().find(|other| other.starts_with("nvidia-") && are_twins(name, other))?))
    })?;
    let message =
        format!("{first} and {second} write the same files, and the one that is installed last wins");
    let problem = Problem::of_rule(rule_for(first, "packages"), Impact::Unknown, message);
    Some((
        (*first).clone(),
        problem.with_fix("Lock builds for one version of CUDA, as `gpugate recommend` names them."),
    ))
}

/// Describes the GPU packages that the table lacks. A program such as vLLM answers for those that it brings, and a library
/// for a version of CUDA is taken to run where the table's builds for that version do.
fn unlisted_packages(locked: &LockedStack<'_>) -> Vec<(String, Problem)> {
    let stack = &locked.stack;
    if stack.slots.iter().any(|slot| slot.package.is_program) {
        return Vec::new();
    }
    let is_judged_with_others = |major: u64| {
        let mut toolkits = stack.slots.iter().filter_map(|slot| slot.built_for.as_ref());
        toolkits.any(|built_for| built_for.toolkit.starts_with(&format!("{major}.")))
    };
    let is_unjudged = |listed: &&Listed| {
        let name = &listed.name;
        let is_for_other_cuda = cuda_major_in(name).is_some_and(|major| !is_judged_with_others(major))
            && !name.starts_with("nvidia-");
        is_unlisted_gpu_package(listed) || is_for_other_cuda
    };
    let describe = |listed: &Listed| Some((listed.name.clone(), problem_of_unlisted(stack, listed)?));
    stack.others.iter().filter(is_unjudged).filter_map(describe).collect()
}

/// Describes a GPU package that the table lacks, unless it is a companion that is known to go with the file's torch.
fn problem_of_unlisted(stack: &Stack, listed: &Listed) -> Option<Problem> {
    let torch = stack.torch().and_then(|torch| torch.build);
    if let Some((torch, pairing)) =
        torch.and_then(|torch| Some((torch, Pairing::on_pypi(listed, torch, stack.platform)?)))
    {
        let message = format!("{} does not import with {}", listed.title(), torch.title());
        let problem =
            Problem::diagnosed(cause::PACKAGE_MISMATCH, message, Fix::from(Step::ChooseBuild("torch")));
        return pairing
            .rules_out(&listed.version)
            .then(|| problem.under_rule(rule_for(&listed.name, "packages")));
    }
    let rule = rule_for(&listed.name, "build");
    let message = format!("{} has GPU code, and is not in gpugate's table of builds", listed.title());
    let fix = format!("{JUDGE_INSTALLED} If the program needs no GPU from it, add --waive {rule}.");
    Some(Problem::of_rule(rule, Impact::Unknown, message).with_fix(fix))
}
