//! What `inspect` says of a binary, as data for JSON and as text.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::driver::Need;
use super::module::{Module, Modules, Route};
use super::release;
use super::summary::Summary;
use super::target::Form;
use crate::backend::cuda::capability::{CAPABILITIES, Capability, dotted};
use crate::backend::gpu_code::Inspection;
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
    runs_on: Vec<Coverage>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct File {
    name: String,
    modules: usize,
}

#[derive(Serialize)]
struct TargetCount {
    target: String,
    modules: usize,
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
    pub fn new(path: String, summary: &Summary, unread: Option<String>) -> Self {
        let build = &summary.build;
        let ptx_driver = LowestDriver::of(build, Form::Ptx);
        let has_machine_code = build.targets().iter().any(|target| target.form == Form::Machine);
        let unknown_toolkit = "the toolkit version cannot be told, so neither can the driver needed";
        Self {
            path,
            modules: summary.module_count(),
            empty_modules: summary.empty_modules,
            files: summary
                .files
                .iter()
                .map(|(name, modules)| File { name: name.clone(), modules: *modules })
                .collect(),
            targets: (summary.targets.iter())
                .map(|(target, modules)| TargetCount { target: target.to_string(), modules: *modules })
                .collect(),
            toolkits: build.toolkits().iter().map(ToString::to_string).collect(),
            driver: LowestDriver::of(build, if has_machine_code { Form::Machine } else { Form::Ptx }),
            ptx_driver,
            runs_on: CAPABILITIES.iter().filter_map(|row| Coverage::of(build, row)).collect(),
            warnings: (build.lacks_toolkit().then(|| unknown_toolkit.to_owned()).into_iter())
                .chain(unread)
                .collect(),
        }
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
    fn of(build: &Modules, gpu: &Capability) -> Option<Self> {
        let last_cuda = release::last_cuda(gpu.architecture);
        let (mut modules, mut through_ptx) = (0, 0);
        for (module, count) in &build.counts {
            if let Route::Loads { ptx, needs } = module.route(gpu.number)
                && needs.iter().all(|need| last_cuda.is_none_or(|last| need.cuda() <= last))
            {
                modules += count;
                through_ptx += ptx.map_or(0, |_| *count);
            }
        }
        let compute_capability = dotted(gpu.number);
        (modules > 0).then_some(Self {
            compute_capability,
            architecture: gpu.architecture,
            modules,
            through_ptx,
        })
    }

    fn describe(&self, total: usize) -> String {
        let share = (self.modules < total).then(|| format!("{} of {total} modules", self.modules));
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
            writeln!(f, "    {}: {}", printable(&file.name), counted(file.modules, "module"))?;
        }
        writeln!(f, "  targets:")?;
        for TargetCount { target, modules } in &self.targets {
            writeln!(f, "    {target}: {}", counted(*modules, "module"))?;
        }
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
        let mut listed = BTreeSet::new();
        for architecture in
            self.runs_on.iter().map(|gpu| gpu.architecture).filter(|name| listed.insert(*name))
        {
            let gpus = self.runs_on.iter().filter(|gpu| gpu.architecture == architecture);
            let gpus: Vec<String> = gpus.map(|gpu| gpu.describe(self.modules - self.empty_modules)).collect();
            writeln!(f, "    {architecture}: {}", gpus.join(", "))?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  WARNING: {}", printable(warning)))
    }
}
