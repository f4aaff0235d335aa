//! What becomes of each module of a build on one target and runtime, and the remarks that follow.

use std::collections::BTreeSet;

use super::module::{Code, Module, Route, Target, possible_modes};
use super::needs::{Need, Runtime, dotted};
use super::summary::{FileModules, Loading, OwnRuntime, Summary, names};
use super::wording::{other_major_hint, with_override};
use crate::backend::hip::causes;
use crate::backend::hip::facts::KEY;
use crate::backend::hip::patches::Patch;
use crate::backend::hip::target::TargetId;
use crate::backend::partial::{FileCode, Group, Role, State};
use crate::backend::partial_wording::{self, Reason};
use crate::model::{Fix, Impact, Problem, Step, cause};

/// From the farthest from running to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate<'a> {
    NoCode,
    /// It has code for the other xnack mode.
    OtherXnack,
    /// Its file links this major version of the runtime, which is newer than the machine's.
    OtherMajor(u64),
    RuntimeTooOld(Need),
    Moved,
    TargetUnknown,
    ModeUnknown,
    RulesUnknown(&'a Target),
    /// As `OtherMajor`, in a Python package.
    RuntimeElsewhere(u64),
    RuntimeUnknown(Need),
    Runs(&'a Code),
}

impl Fate<'_> {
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

type Fated<'a> = (Fate<'a>, &'a Module);

/// One build on one target.
#[derive(Clone, Copy)]
pub(super) struct BuildCheck<'a> {
    /// What to call the build: a path, or `the build`.
    pub name: &'a str,
    pub summary: &'a Summary,
    pub target: Option<&'a TargetId>,
    /// The machine's, unless there is one of the build's own.
    pub runtime: Runtime,
    pub own_runtime: Option<&'a OwnRuntime>,
    /// Whether a hint may suggest `HSA_OVERRIDE_GFX_VERSION`.
    pub can_override: bool,
    /// The distribution's patch that the runtime has.
    pub patch: Option<Patch>,
}

pub(super) fn fails(remarks: &[Problem]) -> bool {
    remarks.iter().any(|remark| remark.is_failure())
}

pub(super) fn passes(remarks: &[Problem]) -> bool {
    remarks.iter().all(|remark| remark.impact < Impact::Unknown)
}

impl<'a> BuildCheck<'a> {
    /// The remarks on modules that do not load, and on a rocBLAS among the files that lacks the target.
    pub fn shortfalls(&self) -> Vec<Problem> {
        let mut remarks = self.missing_code();
        let chip = self.target.map(|id| id.processor.as_str());
        if !fails(&remarks) && (chip.is_some() || passes(&remarks)) {
            let can_override = self.can_override && chip.is_some_and(|chip| self.would_run_as_stand_in(chip));
            // A folder of catalogs does not show whose rocBLAS reads them.
            let is_patched = if self.patch.is_some() { None } else { Some(false) };
            remarks.extend(self.summary.rocblas.judge(
                self.name,
                "its rocBLAS",
                chip,
                can_override,
                is_patched,
            ));
        }
        remarks
    }

    /// The remarks on modules that do not load.
    pub fn missing_code(&self) -> Vec<Problem> {
        let mut files = Vec::from_iter(self.summary.files.iter().map(|file| self.file_code(file)));
        let loads = |file: &FileCode<Fated>| file.groups.iter().any(|group| group.state == State::Loads);
        let series = || self.summary.files.iter().map(|file| file.series.as_ref());
        let served =
            BTreeSet::from_iter(series().zip(&files).filter(|(_, file)| loads(file)).map(|(own, _)| own));
        for (series, file) in
            series().zip(&mut files).filter(|(series, file)| series.is_some() && !loads(file))
        {
            file.role = if served.contains(&series) { Role::Auxiliary } else { Role::Series };
        }
        partial_wording::remarks(self.name, KEY, &self.summary.layout, &files, |missing| self.reason(missing))
    }

    /// The newest major version of the runtime that a file whose code loads is linked with.
    pub fn linked_major(&self) -> Option<u64> {
        self.loading().filter_map(|(file, ..)| file.links).max()
    }

    /// Each module that loads, with its file, the code that is chosen, and how many are alike.
    pub fn loading(&self) -> impl Iterator<Item = (&'a FileModules, &'a (Module, Loading), &'a Code, usize)> {
        let all = self.summary.files.iter().flat_map(|file| file.alike.iter().map(move |own| (file, own)));
        all.filter_map(|(file, (key, alike))| match self.fate(file, &key.0) {
            Fate::Runs(code) => Some((file, key, code, alike.count)),
            _ => None,
        })
    }

    fn file_code(&self, file: &'a FileModules) -> FileCode<'a, Fated<'a>> {
        // A program that embeds a module for each GPU picks one itself.
        let is_pick =
            |(module, loading): &(Module, Loading)| *loading == Loading::Embedded && module.processors() == 1;
        let has_pick =
            file.alike.keys().any(|key| is_pick(key) && matches!(self.fate(file, &key.0), Fate::Runs(_)));
        let groups = file.alike.iter().map(|(key @ (module, _), alike)| {
            let fate = self.fate(file, module);
            let is_alternative = has_pick && is_pick(key) && fate.state() != State::Loads;
            Group {
                count: alike.count,
                state: if is_alternative { State::Alternative } else { fate.state() },
                generations: module.processors(),
                optional: !alike.is_needed,
                kernels: &alike.kernels,
                detail: (fate, module),
            }
        });
        FileCode { name: &file.name, role: file.role, groups: groups.collect() }
    }

    fn fate(&self, file: &FileModules, module: &'a Module) -> Fate<'a> {
        let by_code = match self.target {
            _ if module.code.is_empty() => Fate::Moved,
            None => Fate::TargetUnknown,
            Some(target) => {
                let mut fates =
                    Vec::from_iter(possible_modes(target).iter().map(|mode| self.fate_in(module, mode)));
                fates.sort();
                match fates[..] {
                    [worst, .., best] if worst.state() != State::Loads && best.state() == State::Loads => {
                        Fate::ModeUnknown
                    }
                    [.., best] => best,
                    [] => Fate::ModeUnknown,
                }
            }
        };
        let is_the_machines = self.own_runtime.is_none() && !self.summary.layout.loaded_together;
        match file.links.filter(|major| is_the_machines && *major > self.runtime.most.0) {
            Some(major) if by_code > Fate::OtherXnack => {
                if self.summary.is_python {
                    Fate::RuntimeElsewhere(major)
                } else {
                    Fate::OtherMajor(major)
                }
            }
            _ => by_code,
        }
    }

    fn fate_in(&self, module: &'a Module, mode: &TargetId) -> Fate<'a> {
        let code = match module.route(mode, self.patch) {
            Route::Loads(code) => code,
            Route::Undecided(target) => return Fate::RulesUnknown(target),
            Route::NoCode => {
                let other = TargetId { xnack: mode.xnack.map(|is_on| !is_on), ..mode.clone() };
                return if matches!(module.route(&other, self.patch), Route::Loads(_)) {
                    Fate::OtherXnack
                } else {
                    Fate::NoCode
                };
            }
        };
        let greatest = |met| Need::of(module, code).filter(|need| self.runtime.meets(*need) == met).max();
        greatest(Some(false))
            .map(Fate::RuntimeTooOld)
            .or(greatest(None).map(Fate::RuntimeUnknown))
            .unwrap_or(Fate::Runs(code))
    }

    /// Whether all of it would run if the chip posed as the one that is known to stand in for it.
    fn would_run_as_stand_in(&self, chip: &str) -> bool {
        let Some(other) = crate::backend::hip::processors::stand_in(chip) else { return false };
        let xnack = self.target.and_then(|id| id.xnack);
        let target = TargetId { processor: other.to_owned(), sramecc: None, xnack };
        !fails(&BuildCheck { target: Some(&target), can_override: false, ..*self }.shortfalls())
    }

    /// The reason and the fix, for modules that do not run.
    fn reason(&self, missing: &[&Fated]) -> Reason {
        let fate = missing.iter().map(|(fate, _)| *fate).max().unwrap_or(Fate::NoCode);
        let device = self.target.map(TargetId::to_string).unwrap_or_default();
        let chip = self.target.map_or("", |id| &id.processor);
        let targets = BTreeSet::from_iter(missing.iter().flat_map(|(_, module)| module.targets()));
        let lack =
            || format!("it has no code for {device}, only {}", names(targets.iter().copied()).join(" "));
        let runtime = self.runtime_in_words();
        let (cause, text, hint) = match fate {
            Fate::NoCode | Fate::Runs(_) => {
                let rebuild = Step::RebuildFor { target: chip.to_owned(), detail: format!(" (`--offload-arch={chip}`)") };
 let hint = Fix::no_driver_helps().then(rebuild);
                let has_its_code = |other: &str| targets.iter().filter_map(|own| own.id()).any(|id| id.processor == other);
                let would_run = |other: &str| self.can_override && has_its_code(other) && self.would_run_as_stand_in(chip);
                (Some(cause::NO_KERNEL_IMAGE), lack(), Some(with_override(hint, chip, would_run)))
            }
            Fate::OtherXnack => {
                let setting = match self.target.and_then(|id| id.xnack) {
                    Some(true) => "Set `HSA_XNACK=0`",
                    _ => "Set `HSA_XNACK=1`, which takes a kernel and a GPU that can retry page faults",
                };
                let hint = format!("{setting}. Or use a build for plain {chip}, which runs in either mode.");
                (Some(causes::XNACK_MISMATCH), lack(), Some(hint.into()))
            }
            Fate::OtherMajor(major) | Fate::RuntimeElsewhere(major) => (
                matches!(fate, Fate::OtherMajor(_)).then_some(causes::HIP_VERSION_MISMATCH),
                format!("it is built for HIP {major}, and {runtime}"),
                Some(format!(
                    "{} If a runtime comes with it from elsewhere, judge it with --program or --python.",
                    other_major_hint(major)
                ).into()),
            ),
            Fate::RuntimeTooOld(need) | Fate::RuntimeUnknown(need) => {
                let is_certain = matches!(fate, Fate::RuntimeTooOld(_));
                let (text, hint) = match need.since().map(dotted) {
                    Some(since) => (
                        match is_certain {
                            true => format!("it takes HIP {since} or later to read {}, and {runtime}", need.subject()),
                            false => format!("only HIP {since} or later is known to read {}, and {runtime}", need.subject()),
                        },
                        (is_certain || self.runtime.least == self.runtime.most)
                            .then(|| format!("Use ROCm {since} or later, or {}.", need.avoided_by())),
                    ),
                    None => (
                        format!("no release of HIP is known to read {}", need.subject()),
                        Some(format!("If it does not load, {}.", need.avoided_by())),
                    ),
                };
                (is_certain.then_some(causes::CODE_OBJECT_TOO_NEW), text, hint.map(Fix::from))
            }
            Fate::Moved => (
                None,
                "its GPU code was moved out of the file, as into the `.kpack` archives of AMD's packages".into(),
                Some("See that the package with the code for this GPU's target is installed, then waive this rule.".into()),
            ),
            Fate::TargetUnknown => (None, "the GPU's target is unknown".into(), None),
            Fate::ModeUnknown => (
                None,
                format!("its code is for one xnack or sramecc mode, and that of this {chip} is unknown"),
                Some("`rocminfo` shows the modes in the ISA's name, and `gpugate snapshot` records them.".into()),
            ),
            Fate::RulesUnknown(target) => (None, format!("gpugate does not know whether {target} loads on {chip}"), None),
        };
        Reason { cause, text, hint }
    }

    pub fn runtime_in_words(&self) -> String {
        match self.own_runtime {
            Some(own) => format!("the runtime that it gets, {}, is {}", own.path, self.runtime),
            None => format!("the machine's runtime is {}", self.runtime),
        }
    }
}
