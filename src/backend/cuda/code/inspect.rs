//! What `inspect` says of a binary, as data for JSON and as text.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::driver::{InstalledDriver, Need};
use super::jit::Jit;
use super::judge::{BuildCheck, Fate};
use super::module::{Module, Modules};
use super::release;
use super::summary::Summary;
use super::target::Form;
use crate::backend::cuda::capability::{CAPABILITIES, Capability, dotted};
use crate::backend::gpu_code::Inspection;
use crate::backend::inspection::{File, TargetCount, write_gpus};
use crate::model::{Impact, Problem, Version};
use crate::text::{counted, printable};

#[derive(Serialize)]
pub(crate) struct CudaInspection {
    path: String,
    modules: usize,
    empty_modules: usize,
    files: Vec<File>,
    targets: Vec<TargetCount>,
    toolkits: Vec<String>,
    /// For the machine code, or for the PTX if there is nothing else.
    driver: Option<LowestDriver>,
    ptx_driver: Option<LowestDriver>,
    /// Where `check` would pass, and where it could not tell.
    runs_on: Vec<Coverage>,
    may_run_on: Vec<Coverage>,
    warnings: Vec<String>,
}

#[derive(Serialize, PartialEq)]
struct LowestDriver {
    cuda_version: String,
    linux: Option<&'static str>,
    windows: Option<&'static str>,
}

/// The modules that load on one compute capability, given its newest driver.
#[derive(Serialize)]
struct Coverage {
    compute_capability: String,
    architecture: &'static str,
    modules: usize,
    through_ptx: usize,
}

impl Inspection for CudaInspection {}

impl CudaInspection {
    pub fn new(path: String, summary: &Summary, unread: Option<Problem>) -> Self {
        let build = &summary.build;
        let ptx_driver = LowestDriver::of(build, Form::Ptx);
        let has_machine_code = build.targets().iter().any(|target| target.form == Form::Machine);
        let unknown_toolkit = "the toolkit version cannot be told, so neither can the driver needed";
        let is_whole = unread.as_ref().is_none_or(|remark| remark.impact != Impact::Unknown);
        let (mut runs_on, mut may_run_on) = (Vec::new(), Vec::new());
        for (coverage, passes) in CAPABILITIES.iter().filter_map(|row| Coverage::of(summary, row)) {
            if passes && is_whole { &mut runs_on } else { &mut may_run_on }.push(coverage);
        }
        Self {
            path,
            modules: summary.module_count(),
            empty_modules: summary.empty_modules,
            files: summary
                .files
                .iter()
                .map(|file| File { name: file.name.clone(), modules: file.count })
                .collect(),
            targets: (summary.targets.iter())
                .map(|(target, modules)| TargetCount { target: target.to_string(), modules: *modules })
                .collect(),
            toolkits: build.toolkits().iter().map(ToString::to_string).collect(),
            driver: LowestDriver::of(build, if has_machine_code { Form::Machine } else { Form::Ptx }),
            ptx_driver,
            runs_on,
            may_run_on,
            warnings: (build.lacks_toolkit().then(|| unknown_toolkit.to_owned()).into_iter())
                .chain(unread.map(|remark| remark.message))
                .collect(),
        }
    }

    fn write_gpus(&self, f: &mut fmt::Formatter<'_>, all: &[Coverage]) -> fmt::Result {
        write_gpus(
            f,
            all.iter().map(|gpu| (gpu.architecture, gpu.describe(self.modules - self.empty_modules))),
        )
    }
}

impl LowestDriver {
    fn of(build: &Modules, form: Form) -> Option<Self> {
        let needs_of = |module: &Module| -> BTreeSet<Need> {
            module
                .all_code()
                .filter(|code| code.target.form == form)
                .flat_map(|code| module.needs(code))
                .collect()
        };
        let need = build.counts.keys().flat_map(needs_of).max_by_key(|need| (need.cuda(), *need))?;
        let drivers = need.drivers();
        Some(Self {
            cuda_version: dotted(need.cuda()),
            linux: drivers.map(|drivers| drivers.linux),
            windows: drivers.map(|drivers| drivers.windows),
        })
    }
}

impl Coverage {
    /// `None` where `check` would fail, and otherwise with whether it would pass.
    fn of(summary: &Summary, gpu: &Capability) -> Option<(Self, bool)> {
        let (major, minor) = release::last_cuda(gpu.architecture).unwrap_or(release::newest());
        let cuda_version = Version::new(&[major, minor]);
        let driver = InstalledDriver { cuda_version: Some(&cuda_version), ..InstalledDriver::default() };
        let check =
            BuildCheck { name: "", summary, capability: Some(gpu.number), driver, jit: Jit::default() };
        let impacts = Vec::from_iter(check.remarks().into_iter().map(|remark| remark.impact));
        if impacts.iter().any(|impact| *impact == Impact::Failure) {
            return None;
        }
        let (mut modules, mut through_ptx) = (0, 0);
        for (module, count) in &summary.build.counts {
            let fate = check.fate(module);
            modules += if fate.runs() { *count } else { 0 };
            through_ptx += if matches!(fate, Fate::Compiles(_)) { *count } else { 0 };
        }
        let compute_capability = dotted(gpu.number);
        let coverage = Self { compute_capability, architecture: gpu.architecture, modules, through_ptx };
        Some((coverage, !impacts.contains(&Impact::Unknown)))
    }

    fn describe(&self, total: usize) -> String {
        let share =
            (1..total).contains(&self.modules).then(|| format!("{} of {total} modules", self.modules));
        let remarks: Vec<String> =
            share.into_iter().chain((self.through_ptx > 0).then(|| "PTX".into())).collect();
        if remarks.is_empty() {
            self.compute_capability.clone()
        } else {
            format!("{} ({})", self.compute_capability, remarks.join(", "))
        }
    }
}

impl fmt::Display for LowestDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cuda = &self.cuda_version;
        match self.linux.zip(self.windows) {
            Some((linux, windows)) if linux == windows => write!(f, "{linux} or later (CUDA {cuda})"),
            Some((linux, windows)) => write!(f, "{linux} or later, on Windows {windows} (CUDA {cuda})"),
            None => write!(f, "one for CUDA {cuda} or later"),
        }
    }
}

impl fmt::Display for CudaInspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", printable(&self.path))?;
        let empty = match self.empty_modules {
            0 => String::new(),
            count => format!(" ({count} empty)"),
        };
        writeln!(f, "  code: {}{empty}", counted(self.modules, "module"))?;
        for file in self.files.iter().filter(|file| !self.path.ends_with(&file.name)) {
            writeln!(f, "    {file}")?;
        }
        writeln!(f, "  targets:")?;
        self.targets.iter().try_for_each(|target| writeln!(f, "    {target}"))?;
        if !self.toolkits.is_empty() {
            writeln!(f, "  toolkit: CUDA {}", self.toolkits.join(", "))?;
        }
        if let Some(driver) = &self.driver {
            writeln!(f, "  driver: {driver}")?;
        }
        if let Some(driver) = self.ptx_driver.as_ref().filter(|_| self.ptx_driver != self.driver) {
            writeln!(f, "  driver for PTX: {driver}")?;
        }
        writeln!(f, "  runs on:{}", if self.runs_on.is_empty() { " no known GPU, as it is" } else { "" })?;
        self.write_gpus(f, &self.runs_on)?;
        if !self.may_run_on.is_empty() {
            writeln!(f, "  may run on (`check` says why it cannot tell):")?;
            self.write_gpus(f, &self.may_run_on)?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  WARNING: {}", printable(warning)))
    }
}
