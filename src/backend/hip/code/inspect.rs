//! What `inspect` says of HIP code, as data for JSON and as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::fate::{BuildCheck, fails, passes};
use super::module::{Format, Target, possible_modes};
use super::needs::{Runtime, dotted};
use super::summary::{Summary, names};
use crate::backend::gpu_code::Inspection;
use crate::backend::hip::facts::KEY;
use crate::backend::hip::processors::{PROCESSORS, Processor};
use crate::backend::hip::target::TargetId;
use crate::backend::inspection::{File, TargetCount, write_gpus};
use crate::model::{Impact, Problem};
use crate::text::{counted, printable};

/// A folder of rocBLAS has thousands. The JSON lists all.
const FILES_SHOWN: usize = 60;

#[derive(Serialize)]
pub(super) struct HipInspection {
    path: String,
    backend: &'static str,
    modules: usize,
    files: Vec<File>,
    targets: Vec<TargetCount>,
    code_object_versions: BTreeSet<u8>,
    /// The oldest HIP that reads all of it.
    runtime: Option<String>,
    rocblas_targets: Vec<String>,
    /// Where `check` would pass, and where it could not tell.
    runs_on: Vec<Coverage>,
    may_run_on: Vec<Coverage>,
    warnings: Vec<String>,
}

/// The modules that load on one processor, given the newest runtime.
#[derive(Serialize)]
struct Coverage {
    /// With the modes that it has to be in.
    target: String,
    architecture: &'static str,
    modules: usize,
    through_spirv: usize,
}

impl Inspection for HipInspection {}

impl HipInspection {
    pub fn new(path: String, summary: &Summary, unread: Option<Problem>) -> Self {
        let mut targets: BTreeMap<String, usize> = BTreeMap::new();
        for (module, count) in summary.modules() {
            names(module.targets()).into_iter().for_each(|name| *targets.entry(name).or_default() += count);
        }
        let all_code =
            || summary.modules().flat_map(|(module, _)| module.code.iter().map(move |code| (module, code)));
        let version = |format| if let Format::CodeObject(version) = format { Some(version) } else { None };

        let is_whole = unread.as_ref().is_none_or(|remark| remark.impact != Impact::Unknown);
        let (mut runs_on, mut may_run_on) = (Vec::new(), Vec::new());
        for (coverage, passes) in PROCESSORS.iter().flat_map(|chip| Coverage::of(summary, chip)) {
            if passes && is_whole { &mut runs_on } else { &mut may_run_on }.push(coverage);
        }
        let moved =
            summary.files.iter().filter(|file| file.alike.keys().any(|(module, _)| module.code.is_empty()));
        let moved = moved.map(|file| format!("the GPU code of {} was moved out of the file", file.name));
        Self {
            path,
            backend: KEY,
            modules: summary.modules().map(|(_, count)| count).sum(),
            files: summary
                .files
                .iter()
                .map(|file| File { name: file.name.clone(), modules: file.count() })
                .collect(),
            targets: targets.into_iter().map(|(target, modules)| TargetCount { target, modules }).collect(),
            code_object_versions: all_code().filter_map(|(_, code)| version(code.format)).collect(),
            runtime: summary.oldest_runtime().map(dotted),
            rocblas_targets: summary.rocblas.targets().into_iter().map(str::to_owned).collect(),
            runs_on,
            may_run_on,
            warnings: moved.chain(unread.map(|remark| remark.message)).collect(),
        }
    }

    fn write_gpus(&self, f: &mut fmt::Formatter<'_>, all: &[Coverage]) -> fmt::Result {
        write_gpus(f, all.iter().map(|gpu| (gpu.architecture, gpu.describe(self.modules))))
    }
}

impl Coverage {
    /// The widest modes in which `check` passes; or else the chip, with `false`, unless `check` fails on it.
    fn of(summary: &Summary, chip: &Processor) -> Vec<(Self, bool)> {
        let judged = |target: &TargetId| {
            let runtime = Runtime::exactly(Runtime::UNKNOWN.most);
            let check = BuildCheck {
                name: "",
                summary,
                target: Some(target),
                runtime,
                own_runtime: None,
                can_override: false,
                patch: None,
            };
            let (mut modules, mut through_spirv) = (0, 0);
            for (.., code, count) in check.loading() {
                modules += count;
                through_spirv += if code.target == Target::Spirv { count } else { 0 };
            }
            let coverage =
                Self { target: target.to_string(), architecture: chip.architecture, modules, through_spirv };
            (coverage, check.shortfalls())
        };
        let any = TargetId { processor: chip.name.to_owned(), sramecc: None, xnack: None };
        let (coverage, remarks) = judged(&any);
        if fails(&remarks) || passes(&remarks) {
            return Vec::from_iter(passes(&remarks).then_some((coverage, true)));
        }
        let modes = possible_modes(&any);
        let by_xnack = modes.iter().map(|mode| TargetId { sramecc: None, ..mode.clone() }).collect();
        let by_sramecc = modes.iter().map(|mode| TargetId { xnack: None, ..mode.clone() }).collect();
        let passing = |targets: BTreeSet<TargetId>| {
            let all = targets.iter().map(judged).filter(|(_, remarks)| passes(remarks));
            Some(Vec::from_iter(all.map(|(coverage, _)| (coverage, true)))).filter(|all| !all.is_empty())
        };
        [by_xnack, by_sramecc, BTreeSet::from_iter(modes)]
            .into_iter()
            .find_map(passing)
            .unwrap_or(vec![(coverage, false)])
    }

    fn describe(&self, total: usize) -> String {
        let share = (self.modules < total).then(|| format!("{} of {total} modules", self.modules));
        match Vec::from_iter(share.into_iter().chain((self.through_spirv > 0).then(|| "SPIR-V".into())))
            .join(", ")
        {
            remarks if remarks.is_empty() => self.target.clone(),
            remarks => format!("{} ({remarks})", self.target),
        }
    }
}

impl fmt::Display for HipInspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", printable(&self.path))?;
        writeln!(f, "  code: {} for HIP", counted(self.modules, "module"))?;
        for file in self.files.iter().take(FILES_SHOWN).filter(|file| !self.path.ends_with(&file.name)) {
            writeln!(f, "    {file}")?;
        }
        if self.files.len() > FILES_SHOWN {
            writeln!(f, "    and {} more", self.files.len() - FILES_SHOWN)?;
        }
        writeln!(f, "  targets:{}", if self.targets.is_empty() { " unknown" } else { "" })?;
        self.targets.iter().try_for_each(|target| writeln!(f, "    {target}"))?;
        let versions = Vec::from_iter(self.code_object_versions.iter().map(u8::to_string)).join(", ");
        let runtime =
            self.runtime.as_ref().map(|release| format!("HIP {release} or later")).unwrap_or_default();
        let lines = [
            ("code object version", versions),
            ("runtime", runtime),
            ("rocBLAS", self.rocblas_targets.join(" ")),
        ];
        for (label, text) in lines.iter().filter(|(_, text)| !text.is_empty()) {
            writeln!(f, "  {label}: {text}")?;
        }
        writeln!(f, "  runs on:{}", if self.runs_on.is_empty() { " no known GPU for certain" } else { "" })?;
        self.write_gpus(f, &self.runs_on)?;
        if !self.may_run_on.is_empty() && !self.targets.is_empty() {
            writeln!(f, "  may run on (`check` says why it cannot tell):")?;
            self.write_gpus(f, &self.may_run_on)?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  WARNING: {}", printable(warning)))
    }
}
