//! Whether a build runs on a device, in words: the reason, and the fix.

use std::collections::BTreeSet;

use super::driver::{InstalledDriver, Need};
use super::jit::Jit;
use super::module::{Module, Route};
use super::release::{self, Toolkit};
use super::summary::{FileModules, Summary};
use super::target::{Form, ORIN_UNIFIED, Target, Variant};
use crate::backend::cuda::capability::{self, Pair, dotted};
use crate::backend::cuda::causes;
use crate::backend::cuda::driver_hints::install_driver;
use crate::backend::cuda::facts::{KEY, PLATFORM};
use crate::backend::gpu_code::Judgement;
use crate::backend::partial::{FileCode, Group, State};
use crate::backend::partial_wording::{self, Reason};
use crate::model::{
    CauseKind, DriverAction, DriverOwner, DriverRelease, DriverStep, FactRef, Fix, Impact, Problem, Step,
    Subject, Value, Version, cause,
};

/// What becomes of one module, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    NoCode,
    DriverTooOld(Need),
    JitForced,
    JitDisabled(Target),
    /// Compiling is disabled, and the driver's cache may hold the result of an earlier run.
    CacheUnknown(Target),
    CapabilityUnknown,
    RulesUnknown(Target),
    DriverUnknown(Need),
    /// The newest toolkit that can have built it has this need, which the driver may not meet.
    ToolkitUnknown(Need),
    Compiles(Target),
    Runs,
}

impl Fate {
    pub fn runs(self) -> bool {
        matches!(self, Self::Runs | Self::Compiles(_))
    }

    fn fails(self) -> bool {
        self.cause().is_some()
    }

    fn cause(self) -> Option<&'static CauseKind> {
        match self {
            Self::NoCode => Some(cause::NO_KERNEL_IMAGE),
            Self::DriverTooOld(Need::Runtime(_) | Need::Zstd | Need::Concat) => Some(causes::DRIVER_TOO_OLD),
            Self::DriverTooOld(_) => Some(causes::PTX_TOO_NEW),
            Self::JitForced => Some(causes::PTX_JIT_FORCED),
            Self::JitDisabled(_) => Some(causes::PTX_JIT_DISABLED),
            _ => None,
        }
    }
}

type Fated<'a> = (Fate, &'a Module);

/// One build on one device.
pub(super) struct BuildCheck<'a> {
    /// What to call the build: a path, or `the build`.
    pub name: &'a str,
    pub summary: &'a Summary,
    pub capability: Option<Pair>,
    pub driver: InstalledDriver<'a>,
    pub jit: Jit,
}

impl<'a> BuildCheck<'a> {
    pub fn new(name: &'a str, summary: &'a Summary, device: &Subject<'a>) -> Self {
        let version = |key| device.platform.and_then(|platform| platform.version(key));
        let windows = match device.host.text("os") {
            Some("windows") => Some(true),
            _ => device.host.flag("wsl"),
        };
        let capability = device.device.and_then(|device| device.version("compute_capability"));
        let driver = InstalledDriver {
            cuda_version: version("cuda_version"),
            version: version("driver_version"),
            at_least: match device.range(FactRef::new(&PLATFORM, "cuda_version")).map(|range| &range.least) {
                Some(Value::Version(least)) => Some(least.major_minor()),
                _ => None,
            },
            windows,
        };
        let jit = device.platform.map(Jit::of).unwrap_or_default();
        Self { name, summary, capability: capability.map(Version::major_minor), driver, jit }
    }

    pub fn judge(&self) -> Judgement {
        let targets: Vec<String> = self.summary.build.targets().iter().map(ToString::to_string).collect();
        let toolkit =
            self.summary.build.toolkits().last().map(|toolkit| format!(", built with CUDA {toolkit}"));
        let show = |pair: Option<_>| pair.map_or("unknown".to_owned(), dotted);
        Judgement {
            wanted: targets.join(" ") + &toolkit.unwrap_or_default(),
            found: format!(
                "compute capability {}, CUDA version {}",
                show(self.capability),
                show(self.driver.cuda())
            ),
            problems: self.remarks(),
        }
    }

    pub fn remarks(&self) -> Vec<Problem> {
        let with_code = self.summary.files.iter().filter(|file| !file.alike.is_empty());
        let files = Vec::from_iter(with_code.map(|file| self.file_code(file)));
        let mut remarks = partial_wording::remarks(self.name, KEY, &self.summary.layout, &files, |missing| {
            self.reason(missing)
        });
        if remarks.iter().any(|remark| remark.is_failure()) {
            return remarks;
        }
        let groups = || files.iter().flat_map(|file| &file.groups);
        if self.summary.is_described && remarks.is_empty() && !self.suits_every_toolkit() {
            let message =
                format!("the toolkit version of {} is not known, so the driver may be too old", self.name);
            let hint = "State `targets` and `toolkit` under [cuda.build] to have the driver checked.";
            remarks.push(Problem::new(Impact::Warning, message).with_fix(hint));
        }
        let compiled = groups().filter_map(|group| match group.detail.0 {
            Fate::Compiles(target) => Some((target, group.count)),
            _ => None,
        });
        if let Some((target, _)) = compiled.clone().max() {
            let total = self.summary.build.module_count();
            let share = match compiled.map(|(_, count)| count).sum::<usize>() {
                all if all == total => String::new(),
                some => format!(" in {some} of {total} modules"),
            };
            let message =
                format!("{} runs through PTX ({target}){share}: the first start will compile it", self.name);
            remarks.push(Problem::new(Impact::Note, message));
        }
        remarks
    }

    fn file_code(&self, file: &'a FileModules) -> FileCode<'a, Fated<'a>> {
        // A program that embeds a module for each GPU picks one itself.
        let is_pick = |(module, is_data): &(Module, bool)| {
            *is_data
                && module.code.iter().all(|code| {
                    module.code.first().is_some_and(|first| first.target.number == code.target.number)
                })
        };
        let has_pick = file.alike.keys().any(|key| is_pick(key) && self.fate(&key.0) == Fate::Runs);
        let groups = file.alike.iter().map(|(key @ (module, _), alike)| {
            let fate = self.fate(module);
            let state = match fate {
                Fate::Runs | Fate::Compiles(_) => State::Loads,
                _ if has_pick && is_pick(key) => State::Alternative,
                Fate::NoCode if self.capability.is_some_and(|device| module.is_specialised(device)) => {
                    State::Specialised
                }
                Fate::NoCode => State::NoCode,
                Fate::DriverTooOld(_) | Fate::JitDisabled(_) => State::Refused,
                Fate::JitForced => State::Ignored,
                _ => State::Undecided,
            };
            let (count, generations) = (alike.count, module.generations());
            Group {
                count,
                state,
                generations,
                optional: !alike.is_needed,
                kernels: &alike.kernels,
                detail: (fate, module),
            }
        });
        FileCode { name: &file.name, role: file.role, groups: groups.collect() }
    }

    pub fn fate(&self, module: &Module) -> Fate {
        let usual = self.fate_by_code(module);
        let forced =
            self.capability.filter(|_| self.jit.forced).map(|device| module.without_machine_code(device));
        let fate = forced.map_or(usual, |module| self.fate_by_code(&module));
        match fate {
            Fate::Compiles(target) if self.jit.disabled && self.jit.may_be_cached => {
                Fate::CacheUnknown(target)
            }
            Fate::Compiles(target) if self.jit.disabled => Fate::JitDisabled(target),
            // Unsetting the variable is the fix where it ran without.
            _ if fate.fails() && !usual.fails() => Fate::JitForced,
            _ if fate.fails() => usual,
            _ => fate,
        }
    }

    fn fate_by_code(&self, module: &Module) -> Fate {
        let (otherwise, mut needs) = match self.capability.map(|device| module.route(device)) {
            Some(Route::NoCode) => {
                return self.unpromised_code(module).map_or(Fate::NoCode, Fate::RulesUnknown);
            }
            Some(Route::Undecided(target)) => return Fate::RulesUnknown(target),
            Some(Route::Loads { ptx, needs }) => (ptx.map_or(Fate::Runs, Fate::Compiles), needs),
            None => (Fate::CapabilityUnknown, module.toolkit.map(Need::Runtime).into_iter().collect()),
        };
        if module.toolkit.is_none() && self.summary.is_described {
            needs.extend(module.oldest_toolkit().map(|toolkit| need_of(toolkit, otherwise)));
        }
        let greatest = |met| {
            needs
                .iter()
                .copied()
                .filter(|&need| self.driver.meets(need) == met)
                .max_by_key(|need| need.cuda())
        };
        match (greatest(Some(false)), greatest(None)) {
            (Some(need), _) => Fate::DriverTooOld(need),
            (None, Some(need)) if otherwise.runs() => Fate::DriverUnknown(need),
            _ if otherwise.runs() && module.toolkit.is_none() => {
                self.doubt_of_toolkit(module, otherwise).map_or(otherwise, Fate::ToolkitUnknown)
            }
            _ => otherwise,
        }
    }

    /// Machine code that an Orin has been seen to run under a driver for CUDA 13.2, though an older toolkit
    /// made it. Under older drivers it gives error 209.
    fn unpromised_code(&self, module: &Module) -> Option<Target> {
        let device = self.capability.filter(|_| self.driver.cuda() >= Some(ORIN_UNIFIED))?;
        let mut targets = module.code.iter().map(|code| code.target);
        targets.rfind(|target| {
            target.loads_on(device, Some(ORIN_UNIFIED)) == Some(true) && target.form == Form::Machine
        })
    }

    /// For a module whose toolkit is not known: the need of the newest that can have built it, unless the
    /// driver meets that. A profile that leaves the toolkit out is doubted only if a failure is likely:
    /// the driver is too old for the last two major releases, or has to compile PTX and is too old for the last.
    fn doubt_of_toolkit(&self, module: &Module, fate: Fate) -> Option<Need> {
        let newest = module.newest_toolkit();
        let need = Need::Runtime(newest);
        let majors_behind = self.driver.cuda().map(|(major, _)| newest.major.saturating_sub(major));
        let is_tolerated =
            self.summary.is_described && fate == Fate::Runs && majors_behind.is_some_and(|majors| majors < 2);
        (self.driver.meets(need) != Some(true) && !is_tolerated).then_some(need)
    }

    /// Whether the driver runs the build whichever toolkit made it.
    fn suits_every_toolkit(&self) -> bool {
        let suits = |module: &Module| {
            self.driver.meets(need_of(module.newest_toolkit(), self.fate(module))) == Some(true)
        };
        self.summary.build.counts.keys().filter(|module| module.toolkit.is_none()).all(suits)
    }

    /// The reason and the fix, for modules that do not run.
    fn reason(&self, missing: &[&Fated]) -> Reason {
        // The best of them is the nearest to running; of those that want a newer driver, the most
        // demanding names one that serves them all.
        let nearest = missing.iter().map(|(fate, _)| *fate).max_by_key(|&fate| match fate {
            Fate::DriverTooOld(need) => (false, need.cuda(), fate),
            Fate::JitForced | Fate::JitDisabled(_) => (false, (u64::MAX, 0), fate),
            _ => (!fate.fails(), (0, 0), fate),
        });
        let fate = nearest.unwrap_or(Fate::NoCode);
        let (text, hint) = match fate {
            Fate::Runs | Fate::Compiles(_) | Fate::NoCode => {
                let code = missing.iter().flat_map(|(_, module)| module.all_code());
                let targets: BTreeSet<Target> = code.map(|code| code.target).collect();
                let names = Vec::from_iter(targets.iter().map(Target::to_string)).join(" ");
                let device = self.capability.map(dotted).unwrap_or_default();
                let hint = self.capability.map(|device| rebuild_hint(device, &targets));
                (format!("it has no code for compute capability {device}, only {names}"), hint)
            }
            Fate::JitForced => (
                "CUDA_FORCE_PTX_JIT or CUDA_FORCE_JIT is set, and it has no PTX that this GPU and driver can use".into(),
                Some(causes::PTX_JIT_FORCED.usual_fix()),
            ),
            Fate::JitDisabled(target) => (
                format!("CUDA_DISABLE_PTX_JIT or CUDA_DISABLE_JIT is set, and its PTX ({target}) has to be compiled"),
                Some(causes::PTX_JIT_DISABLED.usual_fix()),
            ),
            Fate::CacheUnknown(target) => (
                format!("CUDA_DISABLE_PTX_JIT or CUDA_DISABLE_JIT is set, so its PTX ({target}) loads only if the driver has cached it"),
                Some(causes::PTX_JIT_DISABLED.usual_fix()),
            ),
            Fate::ToolkitUnknown(need) => (
                format!("its toolkit's version is not known, and {}; {}", self.demand(need), self.installed()),
                Some("State `targets` and `toolkit` under [cuda.build] to have the driver checked.".into()),
            ),
            Fate::DriverTooOld(need) => {
                (format!("{}; {}", self.demand(need), self.installed()), Some(self.driver_hint(need)))
            }
            Fate::DriverUnknown(need) => (format!("{}; {}", self.demand(need), self.installed()), None),
            Fate::CapabilityUnknown => ("the compute capability is unknown".into(), None),
            Fate::RulesUnknown(target) if target.form == Form::Lto => (
                format!("{target} is input for the linker, not code for a GPU"),
                Some("Check the linked program instead.".into()),
            ),
            Fate::RulesUnknown(target) => {
                (format!("gpugate does not know whether {target} loads on this GPU"), None)
            }
        };
        Reason { cause: fate.cause(), text, hint }
    }

    fn demand(&self, need: Need) -> String {
        let cuda = dotted(need.cuda());
        match need.drivers() {
            Some(drivers) => {
                format!(
                    "{} needs driver {} or later (CUDA {cuda})",
                    need.subject(),
                    self.driver.pick(drivers)
                )
            }
            None => format!("{} needs a driver for CUDA {cuda} or later", need.subject()),
        }
    }

    fn installed(&self) -> String {
        match (self.driver.version, self.driver.cuda_version) {
            (Some(version), Some(cuda)) => format!("the driver is {version} (CUDA {cuda})"),
            (Some(version), None) => format!("the driver is {version}"),
            (None, Some(cuda)) => format!("the driver is one for CUDA {cuda}"),
            (None, None) => "the driver's version is unknown".into(),
        }
    }

    fn driver_hint(&self, need: Need) -> Fix {
        let row = self.capability.and_then(capability::numbered);
        let older_build = match (self.driver.cuda(), need) {
            (_, Need::Concat) => "a build made without `--concat`".into(),
            (_, Need::Zstd) => "a build without zstd compression".into(),
            (Some((major @ 11.., _)), Need::Runtime(_)) if major < need.cuda().0 => {
                format!("a build made with CUDA {major}")
            }
            (Some(cuda), _) => format!("a build made with CUDA {} or earlier", dotted(cuda)),
            (None, _) => "a build made with an older toolkit".into(),
        };
        let last = row.and_then(|row| Some((row.architecture, release::last_cuda(row.architecture)?)));
        let about_driver = match last {
            Some((architecture, last)) if last < need.cuda() => {
                let reason = format!("those for {architecture} GPUs end at CUDA {}", dotted(last));
                Fix::from(Step::NoDriverHelps(format!("A newer driver would not help: {reason}.").into()))
            }
            _ => {
                let mut install = match need.drivers() {
                    Some(drivers) => {
                        install_driver(DriverAction::InstallNewer, "", self.driver.pick(drivers))
                    }
                    None => DriverStep::new(DriverAction::InstallNewer, DriverOwner::Backend, "one for")
                        .at_least(DriverRelease::ForApi { api: "CUDA", version: dotted(need.cuda()) }),
                };
                let ceiling = last.and_then(|(architecture, last)| {
                    let branch = release::drivers(last)?.linux.split('.').next()?;
                    Some(format!(" (branch {branch} is the last for {architecture})"))
                });
                install.release_note.to_mut().extend(ceiling);
                install.into()
            }
        };
        about_driver.then(Step::UseOlderBuild(older_build))
    }
}

/// What a module of this toolkit asks of the driver: to compile its PTX, or else to start its runtime.
fn need_of(toolkit: Toolkit, fate: Fate) -> Need {
    match fate {
        Fate::Compiles(_) => Need::ptx_of(toolkit.lowest()),
        _ => Need::Runtime(toolkit),
    }
}

fn rebuild_hint(device: Pair, targets: &BTreeSet<Target>) -> Fix {
    let row = capability::numbered(device);
    let target = Target { form: Form::Machine, number: device, variant: Variant::Plain };
    let toolkit = match row.map(|row| (row.first_toolkit, row.last_toolkit)) {
        Some((_, Some(last))) => format!(", which takes CUDA {} or earlier", dotted(last)),
        Some((Some(first), None)) => format!(", which takes CUDA {} or later", dotted(first)),
        _ => String::new(),
    };
    let is_near = |own: &Target| own.form == Form::Machine && own.number.0 == device.0 && own.number < device;
    let fix = Fix::no_driver_helps().then(Step::RebuildFor { target: target.to_string(), detail: toolkit });
    if row.is_some_and(|row| row.tegra) && targets.iter().any(is_near) {
        fix.then("Machine code for other GPUs is not supported on Tegra.")
    } else {
        fix
    }
}
