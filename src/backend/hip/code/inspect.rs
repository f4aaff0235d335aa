//! Builds what `gpugate inspect` says of a build's HIP code, as data for JSON and as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::build_check::{BuildCheck, fails, passes};
use super::module::{Format, Target, possible_modes};
use super::needs::{RuntimeVersion, dotted};
use super::summary::{Summary, sorted_names};
use crate::backend::gpu_code::Inspection;
use crate::backend::hip::facts::KEY;
use crate::backend::hip::processors::{PROCESSORS, Processor};
use crate::backend::hip::target::TargetId;
use crate::backend::inspection::{File, TargetCount, write_gpus};
use crate::model::{Impact, Problem};
use crate::text::{counted, printable};

/// The most files that the text names. A folder of rocBLAS has thousands; the JSON lists them all.
const FILES_SHOWN: usize = 60;

/// The report on one path. The names of its fields are keys of the JSON output.
#[derive(Serialize)]
pub(super) struct HipInspection {
    path: String,
    backend: &'static str,
    modules: usize,
    files: Vec<File>,
    targets: Vec<TargetCount>,
    code_object_versions: BTreeSet<u8>,
    /// The oldest release of HIP that reads all of the code.
    runtime: Option<String>,
    /// The targets that a rocBLAS among the files has kernels for.
    rocblas_targets: Vec<String>,
    /// The GPUs on which `check` would pass.
    runs_on: Vec<Coverage>,
    /// The GPUs on which `check` could not tell.
    may_run_on: Vec<Coverage>,
    warnings: Vec<String>,
}

/// How much of a build loads on one processor, given the newest runtime.
#[derive(Serialize)]
struct Coverage {
    /// The processor, with the modes that it has to be in.
    target: String,
    architecture: &'static str,
    /// How many modules load.
    modules: usize,
    /// How many of those have to be compiled from SPIR-V.
    through_spirv: usize,
    /// Whether `check` would pass. If not, it could not tell.
    #[serde(skip)]
    is_certain: bool,
}

impl Inspection for HipInspection {}

impl HipInspection {
    /// Makes the report. `unread` is the problem with what could not be read under `path`.
    pub fn new(path: String, summary: &Summary, unread: Option<Problem>) -> Self {
        let is_all_read = unread.as_ref().is_none_or(|problem| problem.impact != Impact::Unknown);
        let (runs_on, may_run_on) = PROCESSORS
            .iter()
            .flat_map(|chip| Coverage::of_chip(summary, chip))
            .partition(|coverage| coverage.is_certain && is_all_read);
        let files_without_code = summary.files.iter().filter(|file| file.has_moved_code());
        let warnings =
            files_without_code.map(|file| format!("the GPU code of {} was moved out of the file", file.name));
        Self {
            path,
            backend: KEY,
            modules: summary.modules().map(|(_, count)| count).sum(),
            files: summary
                .files
                .iter()
                .map(|file| File { name: file.name.clone(), modules: file.count_modules() })
                .collect(),
            targets: count_modules_by_target(summary),
            code_object_versions: code_object_versions(summary),
            runtime: summary.oldest_runtime().map(dotted),
            rocblas_targets: summary.rocblas.targets().into_iter().map(str::to_owned).collect(),
            runs_on,
            may_run_on,
            warnings: warnings.chain(unread.map(|problem| problem.message)).collect(),
        }
    }

    fn write_gpus(&self, f: &mut fmt::Formatter<'_>, gpus: &[Coverage]) -> fmt::Result {
        write_gpus(f, gpus.iter().map(|gpu| (gpu.architecture, gpu.describe(self.modules))))
    }
}

fn count_modules_by_target(summary: &Summary) -> Vec<TargetCount> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for (module, count) in summary.modules() {
        for name in sorted_names(module.targets()) {
            *counts.entry(name).or_default() += count;
        }
    }
    counts.into_iter().map(|(target, modules)| TargetCount { target, modules }).collect()
}

fn code_object_versions(summary: &Summary) -> BTreeSet<u8> {
    let formats = summary.modules().flat_map(|(module, _)| &module.code).map(|code| code.format);
    formats
        .filter_map(|format| if let Format::CodeObject(version) = format { Some(version) } else { None })
        .collect()
}

impl Coverage {
    /// Lists the targets of a chip on which `check` passes, and states as few modes in them as possible: plain
    /// `gfx90a` if the build runs in every mode, or else `gfx90a:xnack-`, for example.
    ///
    /// If there is no such target, the list has the plain chip as uncertain. It is empty if `check` would fail.
    fn of_chip(summary: &Summary, chip: &Processor) -> Vec<Self> {
        let any_mode = TargetId::in_any_mode(chip.name);
        let Some(in_any_mode) = Self::of(summary, chip, &any_mode) else { return Vec::new() };
        if in_any_mode.is_certain {
            return vec![in_any_mode];
        }
        let stating_both: BTreeSet<TargetId> = possible_modes(&any_mode).into_iter().collect();
        let stating_only_xnack =
            stating_both.iter().map(|id| TargetId { sramecc: None, ..id.clone() }).collect();
        let stating_only_sramecc =
            stating_both.iter().map(|id| TargetId { xnack: None, ..id.clone() }).collect();
        for targets in [stating_only_xnack, stating_only_sramecc, stating_both] {
            let judged = targets.iter().filter_map(|target| Self::of(summary, chip, target));
            let passing: Vec<Self> = judged.filter(|coverage| coverage.is_certain).collect();
            if !passing.is_empty() {
                return passing;
            }
        }
        vec![in_any_mode]
    }

    /// Judges the build on a chip in the modes of `target`. Gives `None` where `check` would fail.
    fn of(summary: &Summary, chip: &Processor, target: &TargetId) -> Option<Self> {
        let check = BuildCheck {
            name: "",
            summary,
            target: Some(target),
            runtime: RuntimeVersion::NEWEST,
            runtime_copy: None,
            can_override: false,
            patch: None,
        };
        let problems = check.problems();
        if fails(&problems) {
            return None;
        }
        let (mut modules, mut through_spirv) = (0, 0);
        for loaded in check.loaded_modules() {
            modules += loaded.count;
            if loaded.code.target == Target::Spirv {
                through_spirv += loaded.count;
            }
        }
        let (target, is_certain) = (target.to_string(), passes(&problems));
        Some(Self { target, architecture: chip.architecture, modules, through_spirv, is_certain })
    }

    /// Writes `gfx1100`, or `gfx1100 (3 of 4 modules, SPIR-V)` where there is more to say.
    fn describe(&self, total: usize) -> String {
        let mut details = Vec::new();
        if self.modules < total {
            details.push(format!("{} of {total} modules", self.modules));
        }
        if self.through_spirv > 0 {
            details.push("SPIR-V".to_owned());
        }
        if details.is_empty() {
            self.target.clone()
        } else {
            format!("{} ({})", self.target, details.join(", "))
        }
    }
}

impl fmt::Display for HipInspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", printable(&self.path))?;
        writeln!(f, "  code: {} for HIP", counted(self.modules, "module"))?;
        // If the path is that of a single file, the first line has named it already.
        for file in self.files.iter().take(FILES_SHOWN).filter(|file| !self.path.ends_with(&file.name)) {
            writeln!(f, "    {file}")?;
        }
        if self.files.len() > FILES_SHOWN {
            writeln!(f, "    and {} more", self.files.len() - FILES_SHOWN)?;
        }
        writeln!(f, "  targets:{}", if self.targets.is_empty() { " unknown" } else { "" })?;
        self.targets.iter().try_for_each(|target| writeln!(f, "    {target}"))?;
        let versions = self.code_object_versions.iter().map(u8::to_string).collect::<Vec<_>>().join(", ");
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
