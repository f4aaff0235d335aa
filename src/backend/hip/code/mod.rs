//! Finds the HIP code in a program's files, and judges which of it runs on which GPU and runtime.
//!
//! `scan` reads files through `bundle`, `code_object` and `linker_input`, and gives a [`Summary`] of their modules.
//! `judge` works out whether those run on a device. `process` judges what a program's libraries ask of the machine
//! apart from their code.

mod build_check;
mod bundle;
mod code_object;
mod inspect;
mod judge;
mod linker_input;
mod module;
mod needs;
mod other_gpus;
mod process;
mod rocblas;
mod runtime_library;
mod scan;
mod summary;

use std::sync::Arc;

pub(super) use process::{demands_of_process, find_runtime};

use self::inspect::HipInspection;
use self::module::Target;
use self::needs::{Release, RuntimeVersion, dotted};
use self::scan::HipScanner;
use self::summary::{RuntimeCopy, Summary, sorted_names};
use super::facts::{DEVICE, PLATFORM};
use super::patches::Patch;
use super::processors::PROCESSORS;
use super::target::TargetId;
use crate::backend::gpu_code::{
    Build, CodeMistake, GpuCode, Inspection, Judgement, Layout, Optional, ProcessLibrary, Scanner,
};
use crate::model::{FactRef, Facts, Problem, Subject, Value, Version};

/// HIP's kind of compiled code: code objects and SPIR-V, alone or in offload bundles.
pub(super) struct HipCode;

impl GpuCode for HipCode {
    fn scanner(&self, optional: &Optional) -> Box<dyn Scanner> {
        Box::new(HipScanner::new(optional.clone()))
    }

    /// The xnack and sramecc modes and `hardware_target` are needed too, but every probe reads those without being asked.
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "runtime_version"), FactRef::new(&DEVICE, "target")]
    }

    fn check_target(&self, word: &str) -> Result<(), CodeMistake> {
        let help = match (Target::named(word), word) {
            (Target::Machine(id), _) => return check_modes(&id),
            (Target::Spirv, _) => return Ok(()),
            (Target::Other(_), "native" | "all") => {
                "what that stands for depends on where it was built: list the targets, or use `files`"
            }
            (Target::Other(_), _) => {
                "write it as `--offload-arch` takes it: `gfx1100`, `gfx90a:xnack-`, `gfx10-3-generic` or `amdgcnspirv`"
            }
        };
        Err(CodeMistake { message: format!("`{word}` is not a HIP target"), help })
    }

    fn check_toolkit(&self, text: &str) -> Result<(), CodeMistake> {
        parse_toolkit(text).map(drop).ok_or_else(|| CodeMistake {
            message: format!("`{text}` is not a ROCm release"),
            help: "write the major and minor that `hipcc --version` shows, such as `\"6.4\"`",
        })
    }

    fn described(&self, targets: &[&str], toolkit: Option<&str>) -> Arc<dyn Build> {
        HipBuild::of(Summary::described(
            targets.iter().copied().map(Target::named),
            toolkit.and_then(parse_toolkit),
        ))
    }

    fn example_targets(&self) -> &'static [&'static str] {
        &["gfx1100", "gfx90a:xnack-", "gfx10-3-generic", "amdgcnspirv"]
    }

    fn made_up_gpu_for(&self, target: &str) -> Option<(Facts, Facts)> {
        let named = Target::named(target);
        let id = named.id().filter(|_| !named.is_generic() && self.check_target(target).is_ok())?;
        let (mut platform, mut device) = (Facts::new(&PLATFORM), Facts::new(&DEVICE));
        // Later than any release, so that no code object is too new.
        platform.set("runtime_version", Value::Version(Version::new(&[99, 0])));
        id.describe(&mut device);
        Some((platform, device))
    }
}

/// Checks that a target states no mode that its processor lacks. A processor that gpugate does not know may have any.
fn check_modes(id: &TargetId) -> Result<(), CodeMistake> {
    let known =
        PROCESSORS.iter().find(|chip| chip.name == id.processor || chip.generic == Some(&id.processor));
    let Some(chip) = known else { return Ok(()) };
    for (mode, stated, has_mode) in
        [("xnack", id.xnack, chip.has_xnack), ("sramecc", id.sramecc, chip.has_sramecc)]
    {
        if stated.is_some() && !has_mode {
            let message = format!("{} has no {mode} mode", id.processor);
            return Err(CodeMistake { message, help: "leave that part out" });
        }
    }
    Ok(())
}

/// Reads the `toolkit` of a profile, which is a release of ROCm such as `6.4`.
fn parse_toolkit(text: &str) -> Option<Release> {
    let release = Version::parse(text).filter(|_| text.contains('.'))?.major_minor();
    Some(release).filter(|&(major, minor)| (1..100).contains(&major) && minor < 100)
}

impl Scanner for HipScanner {
    fn files(&self) -> Vec<&str> {
        self.summary.files.iter().map(|file| file.name.as_str()).collect()
    }

    fn finish(mut self: Box<Self>, layout: Arc<Layout>) -> Result<Arc<dyn Build>, Option<&'static str>> {
        if self.summary.files.is_empty() && self.summary.rocblas.targets().is_empty() {
            // There is no HIP code, and nothing to say about what there is instead.
            return Err(None);
        }
        self.summary.mark_files_made_for_one_gpu_each();
        Ok(HipBuild::of(Summary { layout, ..self.summary }))
    }
}

/// A build's HIP code, with the runtime that would load it.
#[derive(Debug)]
struct HipBuild {
    summary: Arc<Summary>,
    /// The runtime that the build gets in place of the machine's: one among its files, or one that its process loads.
    runtime_copy: Option<RuntimeCopy>,
}

impl HipBuild {
    fn of(summary: Summary) -> Arc<dyn Build> {
        Arc::new(Self { runtime_copy: summary.bundled_runtime.clone(), summary: Arc::new(summary) })
    }

    fn with_runtime_copy(&self, copy: RuntimeCopy) -> Arc<dyn Build> {
        Arc::new(Self { summary: self.summary.clone(), runtime_copy: Some(copy) })
    }
}

impl Build for HipBuild {
    fn judge(&self, name: &str, device: &Subject<'_>) -> Judgement {
        judge::judge(name, &self.summary, self.runtime_copy.as_ref(), device)
    }

    fn targets(&self) -> Vec<String> {
        sorted_names(self.summary.targets())
    }

    fn toolkit(&self) -> Option<String> {
        self.summary.toolkit().map(dotted)
    }

    fn as_described(&self) -> Option<Arc<dyn Build>> {
        self.summary.as_described().map(Self::of)
    }

    fn inspect(&self, path: String, unread: Option<Problem>) -> Box<dyn Inspection> {
        Box::new(HipInspection::new(path, &self.summary, unread))
    }

    fn bundled_runtime_file(&self) -> Option<&str> {
        self.summary.bundled_runtime.as_ref().map(|copy| copy.path.as_str())
    }

    /// Takes the runtime that a program brings to be AMD's build, and new enough to read the program's code.
    /// Nothing needs to be assumed of a copy that has been found.
    fn assuming_bundled_runtime(&self) -> Option<Arc<dyn Build>> {
        if self.runtime_copy.is_some() {
            return None;
        }
        let least = self.summary.oldest_runtime().unwrap_or(RuntimeVersion::UNKNOWN.least);
        let version = RuntimeVersion { least, ..RuntimeVersion::UNKNOWN };
        let path = "its own copy".to_owned();
        Some(self.with_runtime_copy(RuntimeCopy {
            version,
            path,
            may_be_the_probed_copy: false,
            patch: None,
        }))
    }

    fn with_runtime(&self, library: &ProcessLibrary<'_>) -> Option<Arc<dyn Build>> {
        let path = library.path.filter(|_| runtime_library::is_runtime(library.name))?;
        let version = runtime_library::version_of_file(library.system, path);
        let real = library.system.canonical_path(path).ok();
        Some(self.with_runtime_copy(RuntimeCopy {
            version,
            path: path.display().to_string(),
            may_be_the_probed_copy: library.may_be_the_probed_copy,
            patch: real.and_then(|real| Patch::of_runtime(real.to_str()?, version.least)),
        }))
    }
}
