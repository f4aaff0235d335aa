//! Whether a build runs on a device, in words: the reason, and the fix.

use super::driver::{InstalledDriver, Need};
use super::module::{Module, Modules, Route};
use super::release;
use super::target::{Form, Target, Variant};
use crate::backend::cuda::capability::{self, Pair, dotted};
use crate::backend::cuda::causes;
use crate::backend::gpu_code::{Judgement, Remark, Weight};
use crate::model::{CauseKind, Subject, Version};

/// What becomes of one module, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    NoCode,
    DriverTooOld(Need),
    CapabilityUnknown,
    RulesUnknown(Target),
    DriverUnknown(Need),
    Compiles(Target),
    Runs,
}

impl Fate {
    fn runs(self) -> bool {
        matches!(self, Self::Runs | Self::Compiles(_))
    }

    fn fails(self) -> bool {
        self.cause().is_some()
    }

    fn cause(self) -> Option<&'static CauseKind> {
        match self {
            Self::NoCode => Some(causes::NO_KERNEL_IMAGE),
            Self::DriverTooOld(Need::Runtime(_) | Need::Zstd) => Some(causes::DRIVER_TOO_OLD),
            Self::DriverTooOld(_) => Some(causes::PTX_TOO_NEW),
            _ => None,
        }
    }
}

/// One build on one device.
pub(crate) struct BuildCheck<'a> {
    /// What to call the build: a path, or `the build`.
    name: &'a str,
    build: &'a Modules,
    capability: Option<Pair>,
    driver: InstalledDriver<'a>,
}

impl<'a> BuildCheck<'a> {
    pub fn new(name: &'a str, build: &'a Modules, device: &Subject<'a>) -> Self {
        let version = |key| device.platform.and_then(|platform| platform.version(key));
        let windows = match device.host.text("os") {
            Some("windows") => Some(true),
            _ => device.host.flag("wsl"),
        };
        let capability = device.device.and_then(|device| device.version("compute_capability"));
        let driver = InstalledDriver {
            cuda_version: version("cuda_version"),
            version: version("driver_version"),
            windows,
        };
        Self { name, build, capability: capability.map(Version::major_minor), driver }
    }

    pub fn judge(&self) -> Judgement {
        let targets: Vec<String> = self.build.targets().iter().map(ToString::to_string).collect();
        let toolkit = self.build.toolkits().last().map(|toolkit| format!(", built with CUDA {toolkit}"));
        let show = |pair: Option<_>| pair.map_or("unknown".to_owned(), dotted);
        Judgement {
            wanted: targets.join(" ") + &toolkit.unwrap_or_default(),
            found: format!(
                "compute capability {}, CUDA version {}",
                show(self.capability),
                show(self.driver.cuda())
            ),
            remarks: self.remarks(),
        }
    }

    fn remarks(&self) -> Vec<Remark> {
        let fates: Vec<(Fate, usize)> =
            self.build.counts.iter().map(|(module, count)| (self.fate(module), *count)).collect();
        let count = |test: fn(Fate) -> bool| -> usize {
            fates.iter().filter(|(fate, _)| test(*fate)).map(|(_, count)| count).sum()
        };
        let (running, total) = (count(Fate::runs), self.build.module_count());
        let mut remarks = Vec::new();
        // The best of the modules that do not run is the nearest to running; of those that want
        // a newer driver, the most demanding names one that serves them all.
        let stopped = fates.iter().map(|(fate, _)| *fate).filter(|fate| !fate.runs());
        let nearest = stopped.max_by_key(|&fate| match fate {
            Fate::DriverTooOld(need) => (false, need.cuda(), fate),
            _ => (!fate.fails(), (0, 0), fate),
        });
        if let Some((fate, (reason, hint))) = nearest.and_then(|fate| Some((fate, self.explain(fate)?))) {
            let name = self.name;
            let (weight, message) = match (running, fate.cause()) {
                (0, Some(cause)) => (Weight::Fail(cause), format!("{name} cannot run: {reason}")),
                (0, None) => (Weight::Unknown, format!("cannot tell whether {name} runs: {reason}")),
                _ => {
                    let counts = format!("only {running} of {total} modules of {name} are known to load");
                    let reason = if fate == Fate::NoCode { self.no_code("the rest have") } else { reason };
                    (Weight::Warning, format!("{counts}: {reason}"))
                }
            };
            remarks.push(Remark { weight, message, hint });
        }
        if running > 0 && self.build.lacks_toolkit() {
            let message =
                format!("the toolkit version of {} is not known, so the driver may be too old", self.name);
            let hint = "State `targets` and `toolkit` under [cuda.build] to have the driver checked.";
            remarks.push(Remark { weight: Weight::Warning, message, hint: Some(hint.into()) });
        }
        let compiled = fates.iter().filter_map(|(fate, _)| match fate {
            Fate::Compiles(target) => Some(target),
            _ => None,
        });
        if let Some(target) = compiled.max() {
            let share = match count(|fate| matches!(fate, Fate::Compiles(_))) {
                all if all == total => String::new(),
                some => format!(" in {some} of {total} modules"),
            };
            let message =
                format!("{} runs through PTX ({target}){share}: the first start will compile it", self.name);
            remarks.push(Remark { weight: Weight::Note, message, hint: None });
        }
        remarks
    }

    fn fate(&self, module: &Module) -> Fate {
        let (otherwise, needs) = match self.capability.map(|device| module.route(device)) {
            Some(Route::NoCode) => return Fate::NoCode,
            Some(Route::Undecided(target)) => return Fate::RulesUnknown(target),
            Some(Route::Loads { ptx, needs }) => (ptx.map_or(Fate::Runs, Fate::Compiles), needs),
            None => (Fate::CapabilityUnknown, module.toolkit.map(Need::Runtime).into_iter().collect()),
        };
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
            _ => otherwise,
        }
    }

    /// The reason and the fix, for a module that does not run.
    fn explain(&self, fate: Fate) -> Option<(String, Option<String>)> {
        Some(match fate {
            Fate::Runs | Fate::Compiles(_) => return None,
            Fate::NoCode => {
                let targets: Vec<String> = self.build.targets().iter().map(Target::to_string).collect();
                let reason = format!("{}, only {}", self.no_code("it has"), targets.join(" "));
                (reason, self.capability.map(|device| self.rebuild_hint(device)))
            }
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
        })
    }

    fn no_code(&self, subject: &str) -> String {
        let device = self.capability.map(dotted).unwrap_or_default();
        format!("{subject} no code for compute capability {device}")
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

    fn rebuild_hint(&self, device: Pair) -> String {
        let row = capability::numbered(device);
        let target = Target { form: Form::Machine, number: device, variant: Variant::Plain };
        let toolkit = match row.map(|row| (row.first_toolkit, row.last_toolkit)) {
            Some((_, Some(last))) => format!(", which takes CUDA {} or earlier", dotted(last)),
            Some((Some(first), None)) => format!(", which takes CUDA {} or later", dotted(first)),
            _ => String::new(),
        };
        let is_near =
            |own: &Target| own.form == Form::Machine && own.number.0 == device.0 && own.number < device;
        let tegra = if row.is_some_and(|row| row.tegra) && self.build.targets().iter().any(is_near) {
            " Machine code for other GPUs is not supported on Tegra."
        } else {
            ""
        };
        format!("A newer driver would not help. Use a build for {target}{toolkit}.{tegra}")
    }

    fn driver_hint(&self, need: Need) -> String {
        let row = self.capability.and_then(capability::numbered);
        let older_build = match (self.driver.cuda(), need) {
            (_, Need::Zstd) => "a build without zstd compression".into(),
            (Some((major @ 11.., _)), Need::Runtime(_)) if major < need.cuda().0 => {
                format!("a build made with CUDA {major}")
            }
            (Some(cuda), _) => format!("a build made with CUDA {} or earlier", dotted(cuda)),
            (None, _) => "a build made with an older toolkit".into(),
        };
        let last = row.and_then(|row| Some((row.architecture, release::last_cuda(row.architecture)?)));
        match last {
            Some((architecture, last)) if last < need.cuda() => format!(
                "A newer driver would not help: those for {architecture} GPUs end at CUDA {}. Use {older_build}.",
                dotted(last)
            ),
            _ if row.is_some_and(|row| row.tegra) => format!(
                "Tegra's driver comes with JetPack: use a JetPack with CUDA {} or later if this board has one, \
                 or {older_build}.",
                dotted(need.cuda())
            ),
            _ => {
                let wanted = match need.drivers() {
                    Some(drivers) => format!("{} or later", self.driver.pick(drivers)),
                    None => format!("one for CUDA {} or later", dotted(need.cuda())),
                };
                let ceiling = last.and_then(|(architecture, last)| {
                    let branch = release::drivers(last)?.linux.split('.').next()?;
                    Some(format!(" (branch {branch} is the last for {architecture})"))
                });
                let ceiling = ceiling.unwrap_or_default();
                format!("A newer driver would help: install {wanted}{ceiling}. Or use {older_build}.")
            }
        }
    }
}
