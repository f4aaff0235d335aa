//! Works out what happens to each module of a build on one target and runtime, and explains those that do not load.

use std::collections::BTreeSet;

use super::module::{Code, Module, Selection, Target, possible_modes};
use super::needs::{Need, RuntimeVersion, dotted, other_major_fix};
use super::rocblas::CatalogCheck;
use super::summary::{FileModules, Loading, RuntimeCopy, Summary, sorted_names};
use crate::backend::hip::facts::KEY;
use crate::backend::hip::patches::Patch;
use crate::backend::hip::target::TargetId;
use crate::backend::hip::{causes, overrides, processors};
use crate::backend::partial::{FileCode, Group, Role, State};
use crate::backend::partial_wording::describe_unloaded_code;
use crate::model::{Fix, Impact, Problem, Step, cause};

/// What happens when the runtime loads one module. The variants are compared by their order, which goes from the
/// farthest from running to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LoadResult<'a> {
    /// The module has no code for the GPU.
    NoCode,
    /// The module has code for the GPU only in the other xnack mode.
    OtherXnack,
    /// The module's file links this major version of the runtime, which is newer than the machine's.
    OtherMajor(u64),
    /// The module has code for the GPU, and the runtime does not meet this need of it.
    RuntimeTooOld(Need),
    /// The module's code was moved out of its file, so its targets are unknown.
    Moved,
    /// The GPU's target is unknown.
    TargetUnknown,
    /// The module loads in one of the chip's modes, and it is unknown which the GPU is in.
    ModeUnknown,
    /// gpugate does not know whether code for this target loads on the GPU.
    RulesUnknown(&'a Target),
    /// The module's file links this major version, which the machine lacks, but another Python package may bring.
    RuntimeElsewhere(u64),
    /// It cannot be told whether the runtime meets this need.
    RuntimeUnknown(Need),
    /// The runtime loads this code.
    Runs(&'a Code),
}

impl LoadResult<'_> {
    fn runs(self) -> bool {
        matches!(self, Self::Runs(_))
    }

    /// Tells whether the module has code for the GPU in its present modes, or may have.
    fn may_have_code(self) -> bool {
        !matches!(self, Self::NoCode | Self::OtherXnack)
    }

    /// Restates the result in the terms that all backends share.
    fn state(self) -> State {
        match self {
            Self::Runs(_) => State::Loads,
            Self::NoCode => State::NoCode,
            Self::OtherXnack => State::Ignored,
            Self::OtherMajor(_) | Self::RuntimeTooOld(_) => State::Refused,
            _ => State::Undecided,
        }
    }
}

/// A module, with what happens when it is loaded.
type JudgedModule<'a> = (LoadResult<'a>, &'a Module);

/// The modules of one file that have the same code, and that load on the GPU.
pub(super) struct LoadedModules<'a> {
    pub file: &'a FileModules,
    pub module: &'a Module,
    pub loading: Loading,
    /// The code that the runtime chooses.
    pub code: &'a Code,
    pub count: usize,
}

/// One build, with all that is known of the GPU and runtime on which it is to run.
#[derive(Clone, Copy)]
pub(super) struct BuildCheck<'a> {
    /// What messages call the build: a path, or `the build`.
    pub name: &'a str,
    pub summary: &'a Summary,
    /// The GPU's target, if it is known.
    pub target: Option<&'a TargetId>,
    /// The version of `runtime_copy` if there is one, and else that of the machine's runtime.
    pub runtime: RuntimeVersion,
    /// The copy of the runtime that the build gets in place of the machine's.
    pub runtime_copy: Option<&'a RuntimeCopy>,
    /// Whether a fix may suggest `HSA_OVERRIDE_GFX_VERSION`.
    pub can_override: bool,
    /// The distribution's patch that the runtime has.
    pub patch: Option<Patch>,
}

/// Tells whether any of the problems is a failure.
pub(super) fn fails(problems: &[Problem]) -> bool {
    problems.iter().any(Problem::is_failure)
}

/// Tells whether none of the problems is a failure or unknown.
pub(super) fn passes(problems: &[Problem]) -> bool {
    problems.iter().all(|problem| problem.impact < Impact::Unknown)
}

impl<'a> BuildCheck<'a> {
    /// Lists the problems with modules that do not load, and with a rocBLAS among the files that lacks the target.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = self.problems_of_modules();
        let chip = self.target.map(|id| id.processor.as_str());
        // If the chip is unknown, the rocBLAS check can only say so, which adds nothing to another unknown.
        if !fails(&problems) && (chip.is_some() || passes(&problems)) {
            problems.extend(self.summary.rocblas.judge(&CatalogCheck {
                name: self.name,
                holder: "its rocBLAS",
                chip,
                can_override: self.can_override
                    && chip.is_some_and(|chip| self.would_run_under_override(chip)),
                // Beside a patched runtime rocBLAS may be patched too, but its catalogs do not show whether it is.
                is_patched: if self.patch.is_some() { None } else { Some(false) },
            }));
        }
        problems
    }

    /// Lists the problems with modules that do not load.
    pub fn problems_of_modules(&self) -> Vec<Problem> {
        let mut files: Vec<_> = self.summary.files.iter().map(|file| self.judge_file(file)).collect();
        self.set_roles_in_series(&mut files);
        let problem = describe_unloaded_code(self.name, KEY, &self.summary.layout, &files, |modules| {
            self.explain(modules)
        });
        problem.into_iter().collect()
    }

    /// Gives a role to each file that belongs to a series and has no module that loads. The program can do without
    /// such a file if another file of its series loads. `files` are in the order of the summary's.
    fn set_roles_in_series(&self, files: &mut [FileCode<JudgedModule>]) {
        let loads =
            |file: &FileCode<JudgedModule>| file.groups.iter().any(|group| group.state == State::Loads);
        let mut series_that_load = BTreeSet::new();
        for (scanned, judged) in self.summary.files.iter().zip(&*files) {
            if let Some(series) = &scanned.series
                && loads(judged)
            {
                series_that_load.insert(series);
            }
        }
        for (scanned, judged) in self.summary.files.iter().zip(files) {
            if let Some(series) = &scanned.series
                && !loads(judged)
            {
                judged.role = if series_that_load.contains(series) { Role::Auxiliary } else { Role::Series };
            }
        }
    }

    /// Gives the newest major version of the runtime that is linked by a file whose code loads.
    pub fn linked_major(&self) -> Option<u64> {
        self.loaded_modules().filter_map(|loaded| loaded.file.linked_major).max()
    }

    /// Lists the modules that load.
    pub fn loaded_modules(&self) -> impl Iterator<Item = LoadedModules<'a>> {
        let groups = self
            .summary
            .files
            .iter()
            .flat_map(|file| file.module_groups.iter().map(move |group| (file, group)));
        groups.filter_map(|(file, ((module, loading), group))| match self.load(file, module) {
            LoadResult::Runs(code) => {
                Some(LoadedModules { file, module, loading: *loading, code, count: group.count })
            }
            _ => None,
        })
    }

    /// Judges each module of a file, in the terms that all backends share.
    fn judge_file(&self, file: &'a FileModules) -> FileCode<'a, JudgedModule<'a>> {
        let has_alternative_that_runs = file
            .module_groups
            .keys()
            .any(|(module, loading)| is_alternative(module, *loading) && self.load(file, module).runs());
        let groups = file.module_groups.iter().map(|((module, loading), group)| {
            let result = self.load(file, module);
            let is_passed_over =
                has_alternative_that_runs && is_alternative(module, *loading) && !result.runs();
            Group {
                count: group.count,
                state: if is_passed_over { State::Alternative } else { result.state() },
                generations: module.count_processors(),
                optional: !group.is_needed,
                kernels: &group.kernels,
                detail: (result, module),
            }
        });
        FileCode { name: &file.name, role: file.role, groups: groups.collect() }
    }

    /// Works out what happens when the runtime loads a module of `file`.
    fn load(&self, file: &FileModules, module: &'a Module) -> LoadResult<'a> {
        let by_code = match self.target {
            _ if module.code.is_empty() => LoadResult::Moved,
            None => LoadResult::TargetUnknown,
            Some(target) => self.load_in_possible_modes(module, target),
        };
        let gets_machines_runtime = self.runtime_copy.is_none() && !self.summary.layout.loaded_together;
        match file.linked_major {
            Some(major)
                if gets_machines_runtime && by_code.may_have_code() && major > self.runtime.most_major() =>
            {
                if self.summary.is_python {
                    LoadResult::RuntimeElsewhere(major)
                } else {
                    LoadResult::OtherMajor(major)
                }
            }
            _ => by_code,
        }
    }

    /// Loads a module in each mode that the GPU may be in. The result is unknown if it loads in only some of them.
    fn load_in_possible_modes(&self, module: &'a Module, target: &TargetId) -> LoadResult<'a> {
        let mut results: Vec<_> =
            possible_modes(target).iter().map(|mode| self.load_in_mode(module, mode)).collect();
        results.sort();
        match results[..] {
            [worst, .., best] if !worst.runs() && best.runs() => LoadResult::ModeUnknown,
            [.., best] => best,
            [] => LoadResult::ModeUnknown,
        }
    }

    /// Loads a module on a `target` that states each mode of its chip.
    fn load_in_mode(&self, module: &'a Module, target: &TargetId) -> LoadResult<'a> {
        let code = match module.select_code(target, self.patch) {
            Selection::Loads(code) => code,
            Selection::Undecided(undecided) => return LoadResult::RulesUnknown(undecided),
            Selection::NoCode => {
                let other_xnack = TargetId { xnack: target.xnack.map(|is_on| !is_on), ..target.clone() };
                return match module.select_code(&other_xnack, self.patch) {
                    Selection::Loads(_) => LoadResult::OtherXnack,
                    _ => LoadResult::NoCode,
                };
            }
        };
        let greatest_need_where = |is_met: Option<bool>| {
            Need::of(module, code).filter(|need| self.runtime.meets(*need) == is_met).max()
        };
        if let Some(unmet) = greatest_need_where(Some(false)) {
            LoadResult::RuntimeTooOld(unmet)
        } else if let Some(uncertain) = greatest_need_where(None) {
            LoadResult::RuntimeUnknown(uncertain)
        } else {
            LoadResult::Runs(code)
        }
    }

    /// Tells whether the whole build would run if the chip posed as the one whose code it is known to run.
    fn would_run_under_override(&self, chip: &str) -> bool {
        let Some(stand_in) = processors::runs_code_of(chip) else { return false };
        let target =
            TargetId { xnack: self.target.and_then(|id| id.xnack), ..TargetId::in_any_mode(stand_in) };
        !fails(&BuildCheck { target: Some(&target), can_override: false, ..*self }.problems())
    }

    /// Gives one problem for all the modules that are not known to run: that of the one which is nearest to running.
    fn explain(&self, modules: &[&JudgedModule]) -> Problem {
        let targets: BTreeSet<&Target> = modules.iter().flat_map(|(_, module)| module.targets()).collect();
        let chip = self.chip();
        match modules.iter().map(|(result, _)| *result).max().unwrap_or(LoadResult::NoCode) {
            LoadResult::NoCode | LoadResult::Runs(_) => {
                Problem::diagnosed(cause::NO_KERNEL_IMAGE, self.describe_lack(&targets), self.rebuild_fix(&targets))
            }
            LoadResult::OtherXnack => {
                Problem::diagnosed(causes::XNACK_MISMATCH, self.describe_lack(&targets), self.xnack_fix())
            }
            LoadResult::OtherMajor(major) => {
                self.explain_other_major(major, Impact::Failure).with_cause(causes::HIP_VERSION_MISMATCH)
            }
            LoadResult::RuntimeElsewhere(major) => self.explain_other_major(major, Impact::Unknown),
            LoadResult::RuntimeTooOld(need) => self.explain_need(need, Impact::Failure),
            LoadResult::RuntimeUnknown(need) => self.explain_need(need, Impact::Unknown),
            LoadResult::Moved => {
                unknown("its GPU code was moved out of the file, as into the `.kpack` archives of AMD's packages")
                    .with_fix(
                        "See that the package with the code for this GPU's target is installed, then waive this rule.",
                    )
            }
            LoadResult::TargetUnknown => unknown("the GPU's target is unknown"),
            LoadResult::ModeUnknown => {
                unknown(&format!("its code is for one xnack or sramecc mode, and that of this {chip} is unknown"))
                    .with_fix("`rocminfo` shows the modes in the ISA's name, and `gpugate snapshot` records them.")
            }
            LoadResult::RulesUnknown(target) => {
                unknown(&format!("gpugate does not know whether {target} loads on {chip}"))
            }
        }
    }

    /// Names the GPU's processor. The name is empty if that is unknown.
    fn chip(&self) -> &str {
        self.target.map_or("", |id| &id.processor)
    }

    /// Says that modules have code only for `targets`, and none for the GPU.
    fn describe_lack(&self, targets: &BTreeSet<&Target>) -> String {
        let device = self.target.map(TargetId::to_string).unwrap_or_default();
        format!("it has no code for {device}, only {}", sorted_names(targets.iter().copied()).join(" "))
    }

    /// Says to use a build for the GPU's processor, or else an override under which one of `targets` would do.
    fn rebuild_fix(&self, targets: &BTreeSet<&Target>) -> Fix {
        let chip = self.chip();
        let rebuild =
            Step::RebuildFor { target: chip.to_owned(), detail: format!(" (`--offload-arch={chip}`)") };
        let would_run = |stand_in: &str| {
            self.can_override
                && targets.iter().filter_map(|target| target.id()).any(|id| id.processor == stand_in)
                && self.would_run_under_override(chip)
        };
        overrides::add_suggestion(Fix::no_driver_helps().then(rebuild), chip, would_run)
    }

    fn xnack_fix(&self) -> String {
        let switch_mode = match self.target.and_then(|id| id.xnack) {
            Some(true) => "Set `HSA_XNACK=0`",
            _ => "Set `HSA_XNACK=1`, which takes a kernel and a GPU that can retry page faults",
        };
        format!("{switch_mode}. Or use a build for plain {}, which runs in either mode.", self.chip())
    }

    fn explain_other_major(&self, major: u64, impact: Impact) -> Problem {
        let message = format!("it is built for HIP {major}, and {}", self.describe_runtime());
        let fix = other_major_fix(major)
            .then("If a runtime comes with it from elsewhere, judge it with --program or --python.");
        Problem::new(impact, message).with_fix(fix)
    }

    /// Explains a need of the code. `impact` is a failure if the runtime does not meet it, and unknown if it may not.
    fn explain_need(&self, need: Need, impact: Impact) -> Problem {
        let (subject, runtime) = (need.subject(), self.describe_runtime());
        let Some(since) = need.since().map(dotted) else {
            return unknown(&format!("no release of HIP is known to read {subject}"))
                .with_fix(format!("If it does not load, {}.", need.avoided_by()));
        };
        let fix = format!("Use ROCm {since} or later, or {}.", need.avoided_by());
        if impact == Impact::Failure {
            let message = format!("it takes HIP {since} or later to read {subject}, and {runtime}");
            Problem::diagnosed(causes::CODE_OBJECT_TOO_NEW, message, fix)
        } else {
            let is_version_known = self.runtime.least == self.runtime.most;
            unknown(&format!("only HIP {since} or later is known to read {subject}, and {runtime}"))
                .with_optional_fix(is_version_known.then_some(fix))
        }
    }

    /// Writes a clause that says which runtime the build gets, such as "the machine's runtime is HIP 6.3".
    pub fn describe_runtime(&self) -> String {
        match self.runtime_copy {
            Some(copy) => format!("the runtime that it gets, {}, is {}", copy.path, self.runtime),
            None => format!("the machine's runtime is {}", self.runtime),
        }
    }
}

/// Tells whether a module lies among a file's data and is for one GPU. A program that embeds such a module for each
/// GPU picks one itself.
fn is_alternative(module: &Module, loading: Loading) -> bool {
    loading == Loading::Embedded && module.count_processors() == 1
}

fn unknown(message: &str) -> Problem {
    Problem::new(Impact::Unknown, message)
}
