//! Judges whether a build runs on a device, by working out what the driver does with each of its modules.

use super::driver::{InstalledDriver, JitSettings, Need};
use super::load_result::LoadResult;
use super::module::{Module, Selection};
use super::release::Toolkit;
use super::summary::{FileModules, PlacedModule, Summary};
use super::target::{Form, ORIN_UNIFIED, Target};
use super::wording::{self, JudgedModule, STATE_TOOLKIT};
use crate::backend::cuda::capability::{Pair, dotted};
use crate::backend::cuda::facts::{KEY, PLATFORM};
use crate::backend::gpu_code::Judgement;
use crate::backend::partial::{FileCode, Group, State};
use crate::backend::partial_wording::describe_unloaded_code;
use crate::model::{FactRef, Impact, Problem, Subject, Value, Version};

/// One build, with all that is known of the GPU and driver on which it is to run.
pub(super) struct BuildCheck<'a> {
    /// What messages call the build: a path, or `the build`.
    pub name: &'a str,
    pub summary: &'a Summary,
    /// The GPU's compute capability, if it is known.
    pub capability: Option<Pair>,
    pub driver: InstalledDriver<'a>,
    pub jit: JitSettings,
}

impl<'a> BuildCheck<'a> {
    pub fn new(name: &'a str, summary: &'a Summary, device: &Subject<'a>) -> Self {
        let capability = device.device.and_then(|facts| facts.version("compute_capability"));
        Self {
            name,
            summary,
            capability: capability.map(Version::major_minor),
            driver: driver_of(device),
            jit: device.platform.map(JitSettings::of).unwrap_or_default(),
        }
    }

    /// Lists the build's problems, together with what it wants and what the device has.
    pub fn judge(&self) -> Judgement {
        let problems = self.problems();
        // Only a problem shows these words, and a fleet has thousands of devices that pass.
        if problems.is_empty() {
            return Judgement::PASS;
        }
        let targets: Vec<String> = self.summary.build.targets().iter().map(ToString::to_string).collect();
        let toolkit =
            self.summary.build.toolkits().last().map(|toolkit| format!(", built with CUDA {toolkit}"));
        let show = |number: Option<Pair>| number.map_or("unknown".to_owned(), dotted);
        Judgement {
            wanted: targets.join(" ") + &toolkit.unwrap_or_default(),
            found: format!(
                "compute capability {}, CUDA version {}",
                show(self.capability),
                show(self.driver.cuda())
            ),
            problems,
        }
    }

    /// Lists what keeps the build from running, or else what is worth knowing about how it runs.
    pub fn problems(&self) -> Vec<Problem> {
        let with_code = self.summary.files.iter().filter(|file| !file.alike.is_empty());
        let files: Vec<_> = with_code.map(|file| self.judge_file(file)).collect();
        let unloaded = describe_unloaded_code(self.name, KEY, &self.summary.layout, &files, |modules| {
            wording::explain(modules, self.capability, &self.driver)
        });
        let mut problems: Vec<Problem> = unloaded.into_iter().collect();
        if problems.iter().any(Problem::is_failure) {
            return problems;
        }
        if self.summary.is_described && problems.is_empty() && !self.suits_every_toolkit() {
            let message =
                format!("the toolkit version of {} is not known, so the driver may be too old", self.name);
            problems.push(Problem::new(Impact::Warning, message).with_fix(STATE_TOOLKIT));
        }
        problems.extend(self.note_on_ptx(&files));
        problems
    }

    /// Notes that the first start will be slow, if the driver has to compile any of the modules.
    fn note_on_ptx(&self, files: &[FileCode<JudgedModule>]) -> Option<Problem> {
        let (mut newest_target, mut compiled) = (None, 0);
        for group in files.iter().flat_map(|file| &file.groups) {
            if let LoadResult::Compiles(target) = group.detail.result {
                newest_target = newest_target.max(Some(target));
                compiled += group.count;
            }
        }
        let (target, total) = (newest_target?, self.summary.build.module_count());
        let share =
            if compiled == total { String::new() } else { format!(" in {compiled} of {total} modules") };
        let message =
            format!("{} runs through PTX ({target}){share}: the first start will compile it", self.name);
        Some(Problem::new(Impact::Note, message))
    }

    /// Judges each module of a file, in the terms that all backends share.
    fn judge_file(&self, file: &'a FileModules) -> FileCode<'a, JudgedModule<'a>> {
        let has_alternative_that_runs = file
            .alike
            .keys()
            .any(|placed| is_alternative(placed) && self.load(&placed.module) == LoadResult::Runs);
        let groups = file.alike.iter().map(|(placed, alike)| {
            let (module, result) = (&placed.module, self.load(&placed.module));
            let state = match result {
                LoadResult::Runs | LoadResult::Compiles(_) => State::Loads,
                _ if has_alternative_that_runs && is_alternative(placed) => State::Alternative,
                LoadResult::NoCode if self.capability.is_some_and(|device| module.is_specialised(device)) => {
                    State::Specialised
                }
                LoadResult::NoCode => State::NoCode,
                LoadResult::DriverTooOld(_) | LoadResult::JitDisabled(_) => State::Refused,
                LoadResult::JitForced => State::Ignored,
                _ => State::Undecided,
            };
            Group {
                count: alike.count,
                state,
                generations: module.count_generations(),
                optional: !alike.is_needed,
                kernels: &alike.kernels,
                detail: JudgedModule { module, result },
            }
        });
        FileCode { name: &file.name, role: file.role, groups: groups.collect() }
    }

    /// Works out what happens when the driver loads a module, under the JIT variables that are set.
    pub fn load(&self, module: &Module) -> LoadResult {
        let usual = self.load_without_variables(module);
        let result = match self.capability {
            Some(device) if self.jit.is_forced => {
                self.load_without_variables(&module.without_machine_code(device))
            }
            _ => usual,
        };
        match result {
            LoadResult::Compiles(target) if self.jit.is_disabled && self.jit.may_be_cached => {
                LoadResult::CacheUnknown(target)
            }
            LoadResult::Compiles(target) if self.jit.is_disabled => LoadResult::JitDisabled(target),
            // Unsetting the variable is the fix only if the module loads without it.
            _ if result.fails() && !usual.fails() => LoadResult::JitForced,
            _ if result.fails() => usual,
            _ => result,
        }
    }

    /// Works out what happens when the driver loads a module, as if no JIT variable were set.
    fn load_without_variables(&self, module: &Module) -> LoadResult {
        let (if_needs_are_met, mut needs) = match self.capability.map(|device| module.select_code(device)) {
            Some(Selection::NoCode) => {
                return self
                    .code_that_orin_may_run(module)
                    .map_or(LoadResult::NoCode, LoadResult::RulesUnknown);
            }
            Some(Selection::Undecided(target)) => return LoadResult::RulesUnknown(target),
            Some(Selection::Loads { ptx, needs }) => {
                (ptx.map_or(LoadResult::Runs, LoadResult::Compiles), needs)
            }
            None => (LoadResult::CapabilityUnknown, module.toolkit.map(Need::Runtime).into_iter().collect()),
        };
        // A profile that states no toolkit still implies one: at least the first that knows all its targets.
        if module.toolkit.is_none() && self.summary.is_described {
            needs.extend(module.oldest_toolkit().map(|toolkit| need_of_toolkit(toolkit, if_needs_are_met)));
        }
        if let Some(unmet) = self.greatest_unmet_need(&needs) {
            LoadResult::DriverTooOld(unmet)
        } else if !if_needs_are_met.runs() {
            if_needs_are_met
        } else if let Some(doubtful) = self.greatest_doubtful_need(&needs) {
            LoadResult::DriverUnknown(doubtful)
        } else if module.toolkit.is_none()
            && let Some(need) = self.need_of_unknown_toolkit(module, if_needs_are_met)
        {
            LoadResult::ToolkitUnknown(need)
        } else {
            if_needs_are_met
        }
    }

    /// Picks the most demanding of the needs that the driver certainly does not meet.
    fn greatest_unmet_need(&self, needs: &[Need]) -> Option<Need> {
        let unmet = needs.iter().copied().filter(|&need| self.driver.meets(need) == Some(false));
        unmet.max_by_key(|need| need.cuda())
    }

    /// Picks the most demanding of the needs that the driver may or may not meet.
    fn greatest_doubtful_need(&self, needs: &[Need]) -> Option<Need> {
        let doubtful = needs.iter().copied().filter(|&need| self.driver.meets(need).is_none());
        doubtful.max_by_key(|need| need.cuda())
    }

    /// Finds machine code that an Orin has been seen to run under a driver for CUDA 13.2, though an older toolkit
    /// made it. Under older drivers it gives error 209.
    fn code_that_orin_may_run(&self, module: &Module) -> Option<Target> {
        let device = self.capability.filter(|_| self.driver.cuda() >= Some(ORIN_UNIFIED))?;
        let mut targets = module.code.iter().map(|code| code.target);
        targets.rfind(|target| {
            target.loads_on(device, Some(ORIN_UNIFIED)) == Some(true) && target.form == Form::Machine
        })
    }

    /// Gives the need of the newest toolkit that can have built a module, unless the driver meets it.
    ///
    /// For a profile that leaves the toolkit out, the need is given only if a failure is likely: the driver is too old
    /// for the last two major releases, or it has to compile PTX and is too old for the last one.
    fn need_of_unknown_toolkit(&self, module: &Module, result: LoadResult) -> Option<Need> {
        let newest = module.newest_toolkit();
        let need = Need::Runtime(newest);
        let majors_behind = self.driver.cuda().map(|(major, _)| newest.major.saturating_sub(major));
        let is_tolerated = self.summary.is_described
            && result == LoadResult::Runs
            && majors_behind.is_some_and(|majors| majors < 2);
        (self.driver.meets(need) != Some(true) && !is_tolerated).then_some(need)
    }

    /// Tells whether the driver runs the build whichever toolkit made it.
    fn suits_every_toolkit(&self) -> bool {
        let suits = |module: &Module| {
            self.driver.meets(need_of_toolkit(module.newest_toolkit(), self.load(module))) == Some(true)
        };
        self.summary.build.counts.keys().filter(|module| module.toolkit.is_none()).all(suits)
    }
}

/// Gathers what the facts of a device's platform and host say of its driver.
fn driver_of<'a>(device: &Subject<'a>) -> InstalledDriver<'a> {
    let version = |key| device.platform.and_then(|platform| platform.version(key));
    InstalledDriver {
        cuda_version: version("cuda_version"),
        version: version("driver_version"),
        implied_cuda: match device.range(FactRef::new(&PLATFORM, "cuda_version")).map(|range| &range.least) {
            Some(Value::Version(least)) => Some(least.major_minor()),
            _ => None,
        },
        is_for_windows: match device.host.text("os") {
            Some("windows") => Some(true),
            _ => device.host.flag("wsl"),
        },
    }
}

/// Tells whether a module lies among a file's data and is for one GPU. A program that embeds such a module for each
/// GPU picks one itself.
fn is_alternative(placed: &PlacedModule) -> bool {
    let mut numbers = placed.module.code.iter().map(|code| code.target.number);
    let first = numbers.next();
    placed.is_data && numbers.all(|number| Some(number) == first)
}

/// Gives what a module of this toolkit asks of the driver: to compile its PTX, or else to start its runtime.
fn need_of_toolkit(toolkit: Toolkit, result: LoadResult) -> Need {
    match result {
        LoadResult::Compiles(_) => Need::to_compile_ptx_of(toolkit.lowest()),
        _ => Need::Runtime(toolkit),
    }
}
