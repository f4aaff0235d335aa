//! HIP's compiled code: finding it, and the rules for which of it runs on which GPU and runtime.

mod bundle;
mod code_object;
mod fate;
mod inspect;
mod judge;
mod linker_input;
mod module;
mod needs;
mod other_gpus;
mod process;
mod rocblas;
mod roles;
mod runtime_library;
mod scan;
mod summary;
mod wording;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(super) use process::{demands, find_runtime};

use self::inspect::HipInspection;
use self::module::{Module, Target};
use self::needs::{Need, Release, Runtime, dotted};
use self::scan::HipScanner;
use self::summary::{Loading, OwnRuntime, Summary, names};
use super::facts::{DEVICE, PLATFORM};
use super::patches::Patch;
use super::processors::{self, PROCESSORS};
use crate::backend::gpu_code::{Build, CodeMistake, GpuCode, Inspection, Judgement, ProcessLibrary, Scanner};
use crate::backend::layout::{Layout, Optional};
use crate::model::{FactRef, Facts, Problem, Subject, Value, Version};

pub(super) struct HipCode;

impl GpuCode for HipCode {
    fn scanner(&self, optional: &Optional) -> Box<dyn Scanner> {
        Box::new(HipScanner::new(optional.clone()))
    }

    /// Every probe also reads the modes and `hardware_target`.
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "runtime_version"), FactRef::new(&DEVICE, "target")]
    }

    fn check_target(&self, word: &str) -> Result<(), CodeMistake> {
        let mistake = |message, help| Err(CodeMistake { message, help });
        let id = match Target::named(word) {
            Target::Machine(id) => id,
            Target::Spirv => return Ok(()),
            Target::Other(_) => {
                let help = match word {
                    "native" | "all" => {
                        "what that stands for depends on where it was built: list the targets, or use `files`"
                    }
                    _ => {
                        "write it as `--offload-arch` takes it: `gfx1100`, `gfx90a:xnack-`, `gfx10-3-generic` or `amdgcnspirv`"
                    }
                };
                return mistake(format!("`{word}` is not a HIP target"), help);
            }
        };
        let is_member =
            |chip: &&processors::Processor| chip.name == id.processor || chip.generic == Some(&id.processor);
        let Some(chip) = PROCESSORS.iter().find(is_member) else { return Ok(()) };
        match [("xnack", id.xnack, chip.has_xnack), ("sramecc", id.sramecc, chip.has_sramecc)]
            .into_iter()
            .find(|(_, stated, has_mode)| stated.is_some() && !has_mode)
        {
            Some((mode, ..)) => {
                mistake(format!("{} has no {mode} mode", id.processor), "leave that part out")
            }
            None => Ok(()),
        }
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

    fn gpu_of(&self, target: &str) -> Option<(Facts, Facts)> {
        let named = Target::named(target);
        let id = named.id().filter(|_| !named.is_generic() && self.check_target(target).is_ok())?;
        let (mut platform, mut device) = (Facts::new(&PLATFORM), Facts::new(&DEVICE));
        // Later than any release, so that no code object is too new.
        platform.set("runtime_version", Value::Version(Version::new(&[99, 0])));
        id.describe(&mut device);
        Some((platform, device))
    }
}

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
            return Err(None);
        }
        self.summary.find_series();
        Ok(HipBuild::of(Summary { layout, ..self.summary }))
    }
}

#[derive(Debug)]
struct HipBuild {
    summary: Arc<Summary>,
    own_runtime: Option<OwnRuntime>,
}

impl HipBuild {
    fn of(summary: Summary) -> Arc<dyn Build> {
        Arc::new(Self { own_runtime: summary.own_runtime.clone(), summary: Arc::new(summary) })
    }
}

impl Build for HipBuild {
    fn judge(&self, name: &str, device: &Subject<'_>) -> Judgement {
        judge::judge(name, &self.summary, self.own_runtime.as_ref(), device)
    }

    fn targets(&self) -> Vec<String> {
        names(self.summary.targets())
    }

    fn toolkit(&self) -> Option<String> {
        self.summary.toolkit().map(dotted)
    }

    /// Not where modules differ, or where the files ask more of the runtime than the toolkit says.
    fn as_described(&self) -> Option<Arc<dyn Build>> {
        let own = &*self.summary;
        let described = Summary::described(own.targets().into_iter().cloned(), own.toolkit());
        let asks = |module: &Module| {
            let greatest = |code| Need::of(module, code).filter(|need| *need != Need::Version5).max();
            BTreeSet::from_iter(module.code.iter().map(|code| (code.target.clone(), greatest(code))))
        };
        let (uniform, links) = (asks(described.modules().next()?.0), described.files.first()?.links);
        let is_alike = own.files.iter().all(|file| {
            let is_uniform = |(module, loading): &(Module, Loading)| {
                *loading == Loading::Registered && asks(module) == uniform
            };
            file.links == links && file.alike.keys().all(is_uniform)
        });
        let can_be_written =
            !uniform.is_empty() && uniform.iter().all(|(target, _)| !matches!(target, Target::Other(_)));
        let has_more = own.own_runtime.is_some() || own.is_python || !own.rocblas.targets().is_empty();
        (is_alike && can_be_written && !has_more).then(|| Self::of(described))
    }

    fn inspect(&self, path: String, unread: Option<Problem>) -> Box<dyn Inspection> {
        Box::new(HipInspection::new(path, &self.summary, unread))
    }

    fn own_runtime(&self) -> Option<&str> {
        self.summary.own_runtime.as_ref().map(|own| own.path.as_str())
    }

    /// A program's own runtime reads the program's code, and is AMD's build.
    fn with_bundled_runtime(&self) -> Option<Arc<dyn Build>> {
        if self.own_runtime.is_some() {
            return None;
        }
        let least = self.summary.oldest_runtime().unwrap_or(Runtime::UNKNOWN.least);
        let version = Runtime { least, ..Runtime::UNKNOWN };
        let bundled =
            OwnRuntime { version, path: "its own copy".to_owned(), may_be_probed: false, patch: None };
        Some(Arc::new(Self { summary: self.summary.clone(), own_runtime: Some(bundled) }))
    }

    fn with_runtime(&self, library: &ProcessLibrary<'_>) -> Option<Arc<dyn Build>> {
        let path = library.path.filter(|_| runtime_library::is_runtime(library.name))?;
        let (version, may_be_probed) = (runtime_library::version_at(path), library.may_be_probed);
        let patch =
            path.canonicalize().ok().and_then(|real| Patch::of_runtime(real.to_str()?, version.least));
        let own = OwnRuntime { version, path: path.display().to_string(), may_be_probed, patch };
        Some(Arc::new(Self { summary: self.summary.clone(), own_runtime: Some(own) }))
    }
}
