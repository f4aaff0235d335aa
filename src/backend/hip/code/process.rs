//! What the libraries of a process ask of the machine, whether they hold code or not.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::needs::Runtime;
use super::rocblas::Catalogs;
use super::runtime_library::{by_name, is_runtime};
use super::wording::other_major_hint;
use crate::backend::gpu_code::{Judgement, ProcessLibrary};
use crate::backend::hip::facts::{DEVICE, PLATFORM};
use crate::backend::hip::patches::Patch;
use crate::backend::hip::switches::DXG_DETECTION;
use crate::backend::hip::{causes, overrides};
use crate::backend::libraries::{Demand, ProcessLibraries};
use crate::binary::file_name;
use crate::model::bytes::MIB;
use crate::model::{FactRef, HOST, Impact, Problem, Subject};
use crate::text::{Glob, ShellCommand};

const TENSILE_VARIABLE: &str = "ROCBLAS_TENSILE_LIBPATH";
/// Relative to the folder of rocBLAS's library, in the order in which it looks.
const TENSILE_FOLDERS: [&str; 5] =
    ["../../Tensile/library", "library", "../rocblas/library", "../Tensile/library", "rocblas/library"];
/// AMD's packages have a few thousand.
const MAX_TENSILE_FILES: usize = 100_000;
/// It measures 3 MiB.
const LARGEST_HSA: u64 = 32 * MIB;

fn is_hsa(name: &str) -> bool {
    file_name(name).starts_with("libhsa-runtime64")
}

/// A program that uses HSA directly needs no HIP.
pub(in crate::backend::hip) fn find_runtime<'a>(
    libraries: &'a [ProcessLibrary<'a>],
) -> Option<&'a ProcessLibrary<'a>> {
    let named = |is_it: fn(&str) -> bool| libraries.iter().find(|library| is_it(library.name));
    named(is_runtime).or_else(|| named(is_hsa))
}

pub(in crate::backend::hip) fn demands(process: &ProcessLibraries<'_>) -> Vec<Arc<dyn Demand>> {
    let mut demands: Vec<Arc<dyn Demand>> = Vec::new();
    let elsewhere = process.loaded.iter().filter(|own| own.path.is_none()).map(|own| (own.name, false));
    for (name, is_missing) in elsewhere.chain(process.missing.iter().map(|name| (*name, true))) {
        let major = by_name(name).least.0;
        if is_runtime(name) && major > 0 {
            demands.push(Arc::new(MachineRuntime { library: file_name(name).to_owned(), major, is_missing }));
        }
    }
    let rocblas = ["librocblas.so*", "librocblas-*.so*", "rocblas.dll"].map(Glob::new);
    for (library, path) in process.loaded.iter().filter_map(|own| Some((own, own.path?))) {
        if rocblas.iter().any(|pattern| pattern.matches(file_name(library.name))) {
            demands.push(Arc::new(Rocblas::beside(path, (process.variable)(TENSILE_VARIABLE))));
        } else if is_hsa(library.name)
            && let Some(obstacle) = wsl_obstacle(library, path, process)
        {
            demands.push(Arc::new(HsaUnderWsl { path: path.to_owned(), obstacle }));
        }
    }
    demands
}

/// The process takes the runtime from the machine, and either that is another machine or the loader finds none.
#[derive(Debug)]
struct MachineRuntime {
    library: String,
    major: u64,
    is_missing: bool,
}

impl Demand for MachineRuntime {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "runtime_version")]
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let Self { library, major, is_missing } = self;
        let runtime = Runtime::of_machine(device);
        let (least, most) = (runtime.least.0, runtime.most.0);
        let lack = format!("the program needs {library}, and the machine's runtime is {runtime}");
        let hint = Some(other_major_hint(*major));
        let remark = if *major > most || (*major < least && *is_missing) {
            Some(Problem::failure(causes::HIP_VERSION_MISMATCH, lack).with_optional_fix(hint))
        } else if *major < least {
            let message = format!("{lack}; a snapshot does not say whether that older one is there too");
            Some(Problem::new(Impact::Unknown, message).with_optional_fix(hint))
        } else {
            (least != most && !is_missing).then_some(Problem::new(Impact::Unknown, lack))
        };
        Judgement {
            wanted: format!("HIP {major}"),
            found: runtime.to_string(),
            problems: remark.into_iter().collect(),
        }
    }
}

#[derive(Debug)]
struct Rocblas {
    library: PathBuf,
    folder: PathBuf,
    is_by_variable: bool,
    /// It is a distribution's build, which reads the catalog of a related chip.
    is_patched: bool,
    catalogs: Catalogs,
}

impl Rocblas {
    fn beside(library: &Path, chosen: Option<PathBuf>) -> Self {
        let real = library.canonicalize().unwrap_or_default();
        let bases = Vec::from_iter([library, &real].into_iter().filter_map(Path::parent));
        let usual = bases.iter().flat_map(|base| TENSILE_FOLDERS.map(|folder| base.join(folder)));
        // Debian's is `rocblas/VERSION/library`.
        let mut candidates = usual.chain(bases.iter().map(|base| base.join("rocblas")));
        let folder = chosen.clone().or_else(|| candidates.find(|folder| folder.is_dir()));
        let folder = folder.unwrap_or_else(|| library.with_file_name("rocblas/library"));
        let mut catalogs = Catalogs::default();
        // A catalog may lie in a folder that is named after its target.
        for entry in WalkDir::new(&folder)
            .max_depth(3)
            .follow_links(true)
            .into_iter()
            .take(MAX_TENSILE_FILES)
            .flatten()
        {
            catalogs.add(&entry.file_name().to_string_lossy());
        }
        let is_patched = real.to_str().and_then(Patch::of_rocblas).is_some();
        Self { library: library.to_owned(), folder, is_by_variable: chosen.is_some(), is_patched, catalogs }
    }
}

impl Demand for Rocblas {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&DEVICE, "target")]
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let (library, folder) = (self.library.display().to_string(), self.folder.display().to_string());
        let chip = device.device.and_then(|facts| facts.text("target"));
        let can_override = overrides::may_suggest(device);
        let mut remark =
            self.catalogs.judge(file_name(&library), &folder, chip, can_override, Some(self.is_patched));
        if self.catalogs.targets().is_empty() {
            // It can be built without them, or with another folder in mind.
            let message = format!("{library} needs TensileLibrary files, and {folder} has none");
            let hint = format!("Reinstall rocBLAS, or name the folder that has them in {TENSILE_VARIABLE}.");
            remark = Some(if self.is_by_variable {
                Problem::diagnosed(causes::ROCBLAS_TARGET_MISSING, message, hint)
            } else {
                Problem::new(Impact::Unknown, message).with_fix(hint)
            });
        }
        for remark in remark.iter_mut().filter(|_| self.is_by_variable) {
            remark.message += &format!("; {TENSILE_VARIABLE} names that folder");
        }
        Judgement {
            wanted: Vec::from_iter(self.catalogs.targets()).join(" "),
            found: format!("target {}", chip.unwrap_or("unknown")),
            problems: remark.into_iter().collect(),
        }
    }
}

/// Why an HSA runtime may find no GPU under WSL.
#[derive(Clone, Copy, Debug)]
enum WslObstacle {
    /// It reaches GPUs only through `/dev/kfd`, which WSL lacks.
    NeedsKfd,
    /// It may look for WSL's GPUs only under a variable, which the process lacks.
    NeedsVariable,
}

/// The runtime for WSL opens DXCore, and later ones for both systems open librocdxg.
fn wsl_obstacle(
    hsa: &ProcessLibrary<'_>,
    path: &Path,
    process: &ProcessLibraries<'_>,
) -> Option<WslObstacle> {
    let is_small = fs::metadata(path).is_ok_and(|file| file.len() <= LARGEST_HSA);
    let bytes = is_small.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    let has = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    if has("/dev/kfd") && !["dxcore", "rocdxg", "/dev/dxg"].into_iter().any(has) {
        return Some(WslObstacle::NeedsKfd);
    }
    // The probe itself shows whether the machine's copy finds a GPU.
    let is_enabled = (process.variable)(DXG_DETECTION.variable).is_some_and(|value| value == Path::new("1"));
    (!hsa.may_be_probed && !is_enabled && has(DXG_DETECTION.variable)).then_some(WslObstacle::NeedsVariable)
}

/// An HSA runtime that asks nothing of a machine, unless that is WSL.
#[derive(Debug)]
struct HsaUnderWsl {
    path: PathBuf,
    obstacle: WslObstacle,
}

impl Demand for HsaUnderWsl {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&HOST, "wsl")]
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let (path, is_wsl) = (self.path.display(), device.host.flag("wsl") == Some(true));
        let remark = is_wsl.then(|| match self.obstacle {
            WslObstacle::NeedsKfd => Problem::failure(
                causes::WSL_RUNTIME,
                format!("the program gets {path}, which needs /dev/kfd, and WSL has none"),
            )
            .with_fix(format!("Install ROCm for WSL, and replace {path} with its `libhsa-runtime64.so.1`.")),
            WslObstacle::NeedsVariable => Problem::new(
                Impact::Unknown,
                format!(
                    "the program gets {path}, and before ROCm 7.13 that finds WSL's GPUs only if {} is 1",
                    DXG_DETECTION.variable
                ),
            )
            .with_cause(causes::WSL_RUNTIME)
            .with_fix(format!(
                "Install AMD's librocdxg, and run {}.",
                ShellCommand::export(DXG_DETECTION.variable, "1")
            )),
        });
        let found = if is_wsl { "WSL" } else { "Linux" }.to_owned();
        Judgement {
            wanted: "a system with /dev/kfd".to_owned(),
            found,
            problems: remark.into_iter().collect(),
        }
    }
}
