//! Builds what `gpugate inspect` says of a build's CUDA code, as data for JSON and as text.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::driver::{InstalledDriver, JitSettings, Need};
use super::judge::BuildCheck;
use super::load_result::LoadResult;
use super::module::{Module, Modules};
use super::release;
use super::summary::Summary;
use super::target::Form;
use crate::backend::cuda::capability::{CAPABILITIES, Capability, dotted};
use crate::backend::gpu_code::Inspection;
use crate::backend::inspection::{File, TargetCount, write_gpus};
use crate::model::{Impact, Problem, Version};
use crate::text::{counted, printable};

/// The report on one path. The names of its fields are keys of the JSON output.
#[derive(Serialize)]
pub(crate) struct CudaInspection {
    path: String,
    /// How many modules there are, empty ones included.
    modules: usize,
    empty_modules: usize,
    files: Vec<File>,
    targets: Vec<TargetCount>,
    toolkits: Vec<String>,
    /// The lowest driver that loads the machine code, or the PTX if there is nothing else.
    driver: Option<LowestDriver>,
    /// The lowest driver that compiles the PTX.
    ptx_driver: Option<LowestDriver>,
    /// The GPUs on which `check` would pass.
    runs_on: Vec<Coverage>,
    /// The GPUs on which `check` could not tell.
    may_run_on: Vec<Coverage>,
    warnings: Vec<String>,
}

/// The oldest driver that will do, by its CUDA version and, where the tables have them, by its numbers.
#[derive(Serialize, PartialEq)]
struct LowestDriver {
    cuda_version: String,
    linux: Option<&'static str>,
    windows: Option<&'static str>,
}

/// How much of a build loads on one compute capability, given its newest driver.
#[derive(Serialize)]
struct Coverage {
    compute_capability: String,
    architecture: &'static str,
    /// How many modules load.
    modules: usize,
    /// How many of those have to be compiled from PTX.
    through_ptx: usize,
    /// Whether `check` would pass. If not, it could not tell.
    #[serde(skip)]
    is_certain: bool,
}

impl Inspection for CudaInspection {}

impl CudaInspection {
    /// Makes the report. `unread` is the problem with what could not be read under `path`.
    pub fn new(path: String, summary: &Summary, unread: Option<Problem>) -> Self {
        let build = &summary.build;
        let has_machine_code = build.targets().iter().any(|target| target.form == Form::Machine);
        let is_all_read = unread.as_ref().is_none_or(|problem| problem.impact != Impact::Unknown);
        let (runs_on, may_run_on) = CAPABILITIES
            .iter()
            .filter_map(|gpu| Coverage::of(summary, gpu))
            .partition(|coverage| coverage.is_certain && is_all_read);
        let mut warnings = Vec::new();
        if build.lacks_toolkit() {
            warnings.push("the toolkit version cannot be told, so neither can the driver needed".to_owned());
        }
        warnings.extend(unread.map(|problem| problem.message));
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
            ptx_driver: LowestDriver::of(build, Form::Ptx),
            runs_on,
            may_run_on,
            warnings,
        }
    }

    fn write_gpus(&self, f: &mut fmt::Formatter<'_>, gpus: &[Coverage]) -> fmt::Result {
        let with_code = self.modules - self.empty_modules;
        write_gpus(f, gpus.iter().map(|gpu| (gpu.architecture, gpu.describe(with_code))))
    }
}

impl LowestDriver {
    /// Finds the lowest driver that loads all of a build's code of one `form`, if that code asks anything of it.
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
    /// Judges the build on a GPU. Gives `None` where `check` would fail.
    fn of(summary: &Summary, gpu: &Capability) -> Option<Self> {
        let (major, minor) = release::last_cuda(gpu.architecture).unwrap_or(release::newest());
        let cuda_version = Version::new(&[major, minor]);
        let driver = InstalledDriver { cuda_version: Some(&cuda_version), ..InstalledDriver::default() };
        let check = BuildCheck {
            name: "",
            summary,
            capability: Some(gpu.number),
            driver,
            jit: JitSettings::default(),
        };
        let gravest = check.problems().iter().map(|problem| problem.impact).max();
        if gravest == Some(Impact::Failure) {
            return None;
        }
        let (mut modules, mut through_ptx) = (0, 0);
        for (module, count) in &summary.build.counts {
            let result = check.load(module);
            if result.runs() {
                modules += count;
            }
            if matches!(result, LoadResult::Compiles(_)) {
                through_ptx += count;
            }
        }
        Some(Self {
            compute_capability: dotted(gpu.number),
            architecture: gpu.architecture,
            modules,
            through_ptx,
            is_certain: gravest != Some(Impact::Unknown),
        })
    }

    /// Writes `8.6`, or `8.6 (3 of 4 modules, PTX)` where there is more to say. `total` counts the modules with code.
    fn describe(&self, total: usize) -> String {
        let mut details = Vec::new();
        if self.modules > 0 && self.modules < total {
            details.push(format!("{} of {total} modules", self.modules));
        }
        if self.through_ptx > 0 {
            details.push("PTX".to_owned());
        }
        if details.is_empty() {
            self.compute_capability.clone()
        } else {
            format!("{} ({})", self.compute_capability, details.join(", "))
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
