//! Judges what the libraries of a process ask of the machine, whether they hold GPU code or not: a runtime of one major
//! version, rocBLAS's files for the GPU, and under WSL an HSA runtime that can reach it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::needs::{RuntimeVersion, other_major_fix};
use super::rocblas::{CatalogCheck, Catalogs};
use super::runtime_library::{is_runtime, major_in_name};
use crate::backend::gpu_code::{Judgement, ProcessLibrary};
use crate::backend::hip::facts::{DEVICE, PLATFORM};
use crate::backend::hip::patches::Patch;
use crate::backend::hip::switches::DXG_DETECTION;
use crate::backend::hip::{causes, overrides};
use crate::backend::libraries::{Demand, ProcessLibraries};
use crate::binary::file_name;
use crate::model::bytes::MIB;
use crate::model::{FactRef, HOST, Impact, Problem, Subject};
use crate::system::{FolderWalk, System};
use crate::text::{Glob, ShellCommand};

/// The variable that tells rocBLAS where its kernels and their catalogs are. Tensile is the tool that generates them.
const TENSILE_VARIABLE: &str = "ROCBLAS_TENSILE_LIBPATH";
/// Where rocBLAS looks for them otherwise, in order, relative to the folder of its library.
const TENSILE_FOLDERS: [&str; 5] =
    ["../../Tensile/library", "library", "../rocblas/library", "../Tensile/library", "rocblas/library"];
/// The most files of such a folder that are looked at. AMD's packages have a few thousand.
const MAX_TENSILE_FILES: usize = 100_000;
/// The largest HSA runtime that is searched for text. A real one measures 3 MiB.
const LARGEST_HSA: u64 = 32 * MIB;

/// Recognises the HSA runtime, which is the library through which HIP reaches the kernel.
fn is_hsa(name: &str) -> bool {
    file_name(name).starts_with("libhsa-runtime64")
}

/// Finds HIP's runtime among the libraries of a process, or else HSA's: a program that uses HSA directly needs no HIP.
pub(in crate::backend::hip) fn find_runtime<'a>(
    libraries: &'a [ProcessLibrary<'a>],
) -> Option<&'a ProcessLibrary<'a>> {
    let hip = libraries.iter().find(|library| is_runtime(library.name));
    hip.or_else(|| libraries.iter().find(|library| is_hsa(library.name)))
}

/// Lists what the libraries of a process ask of a device.
pub(in crate::backend::hip) fn demands_of_process(process: &ProcessLibraries<'_>) -> Vec<Arc<dyn Demand>> {
    let mut demands: Vec<Arc<dyn Demand>> = Vec::new();
    let from_other_machine = process.loaded.iter().filter(|library| library.path.is_none());
    let not_missing = from_other_machine.map(|library| (library.name, false));
    let missing = process.missing.iter().map(|name| (*name, true));
    for (name, is_missing) in not_missing.chain(missing) {
        if is_runtime(name)
            && let Some(major) = major_in_name(name)
        {
            demands.push(Arc::new(MachineRuntime { library: file_name(name).to_owned(), major, is_missing }));
        }
    }
    let rocblas_names = ["librocblas.so*", "librocblas-*.so*", "rocblas.dll"].map(Glob::new);
    for library in &process.loaded {
        let Some(path) = library.path else { continue };
        if rocblas_names.iter().any(|pattern| pattern.matches(file_name(library.name))) {
            demands.push(Arc::new(Rocblas::read(process.system, path, (process.variable)(TENSILE_VARIABLE))));
        } else if is_hsa(library.name)
            && let Some(obstacle) = find_wsl_obstacle(library, path, process)
        {
            demands.push(Arc::new(HsaUnderWsl { path: path.to_owned(), obstacle }));
        }
    }
    demands
}

/// A HIP runtime that the process takes from the machine, where no file of it can be read: either the machine is
/// another one, or the loader finds none.
#[derive(Debug)]
struct MachineRuntime {
    /// The name by which the process asks for it.
    library: String,
    /// The major version in that name.
    major: u64,
    /// Whether the loader finds no file for it.
    is_missing: bool,
}

impl MachineRuntime {
    /// Compares the major version that the process needs with that of the machine's newest `runtime`.
    fn problem_with(&self, runtime: RuntimeVersion) -> Option<Problem> {
        let Self { library, major, is_missing } = self;
        let (least, most) = (runtime.least_major(), runtime.most_major());
        let message = format!("the program needs {library}, and the machine's runtime is {runtime}");
        if *major > most || (*major < least && *is_missing) {
            Some(Problem::diagnosed(causes::HIP_VERSION_MISMATCH, message, other_major_fix(*major)))
        } else if *major < least {
            let message = format!("{message}; a snapshot does not say whether that older one is there too");
            Some(Problem::new(Impact::Unknown, message).with_fix(other_major_fix(*major)))
        } else if least != most && !is_missing {
            // The runtime may have the needed major version, or another.
            Some(Problem::new(Impact::Unknown, message))
        } else {
            None
        }
    }
}

impl Demand for MachineRuntime {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&PLATFORM, "runtime_version")]
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let runtime = RuntimeVersion::of_machine(device);
        Judgement {
            wanted: format!("HIP {}", self.major),
            found: runtime.to_string(),
            problems: self.problem_with(runtime).into_iter().collect(),
        }
    }
}

/// A rocBLAS that the process loads, which needs a catalog of kernels for the GPU's target.
#[derive(Debug)]
struct Rocblas {
    library: PathBuf,
    /// The folder in which it looks for its catalogs.
    folder: PathBuf,
    /// Whether [`TENSILE_VARIABLE`] names that folder.
    is_by_variable: bool,
    /// Whether it is a distribution's build, which reads the catalog of a related chip.
    is_patched: bool,
    catalogs: Catalogs,
}

impl Rocblas {
    /// Lists the catalogs of the rocBLAS at `library`. `named_folder` is the value of [`TENSILE_VARIABLE`].
    fn read(system: &dyn System, library: &Path, named_folder: Option<PathBuf>) -> Self {
        let real = system.canonical_path(library).unwrap_or_default();
        let is_by_variable = named_folder.is_some();
        let folder = named_folder.unwrap_or_else(|| find_tensile_folder(system, library, &real));
        let mut catalogs = Catalogs::default();
        // A catalog may lie in a folder that is named after its target.
        let walk = FolderWalk::new(system, &folder).max_depth(3).follow_links();
        for entry in walk.take(MAX_TENSILE_FILES).flatten() {
            catalogs.add(&entry.path.file_name().unwrap_or_default().to_string_lossy());
        }
        let is_patched = real.to_str().and_then(Patch::of_rocblas).is_some();
        Self { library: library.to_owned(), folder, is_by_variable, is_patched, catalogs }
    }

    /// Describes a folder without any catalog. Unless a variable names the folder, that is no certain failure: rocBLAS
    /// can be built without catalogs, or to look for them in another folder.
    fn problem_of_empty_folder(&self) -> Problem {
        let (library, folder) = (self.library.display(), self.folder.display());
        let message = format!("{library} needs TensileLibrary files, and {folder} has none");
        let fix = format!("Reinstall rocBLAS, or name the folder that has them in {TENSILE_VARIABLE}.");
        if self.is_by_variable {
            Problem::diagnosed(causes::ROCBLAS_TARGET_MISSING, message, fix)
        } else {
            Problem::new(Impact::Unknown, message).with_fix(fix)
        }
    }
}

/// Finds the folder of catalogs near a rocBLAS `library`, or near its `real` path without links. If there is none, it
/// gives the folder that AMD's packages use.
fn find_tensile_folder(system: &dyn System, library: &Path, real: &Path) -> PathBuf {
    let bases = [library, real].into_iter().filter_map(Path::parent);
    let usual = bases.clone().flat_map(|base| TENSILE_FOLDERS.map(|folder| base.join(folder)));
    // Debian's is `rocblas/VERSION/library`.
    let mut candidates = usual.chain(bases.map(|base| base.join("rocblas")));
    candidates
        .find(|folder| system.is_folder(folder))
        .unwrap_or_else(|| library.with_file_name("rocblas/library"))
}

impl Demand for Rocblas {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&DEVICE, "target")]
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let chip = device.device.and_then(|facts| facts.text("target"));
        let targets: Vec<&str> = self.catalogs.targets().into_iter().collect();
        let mut problem = if targets.is_empty() {
            Some(self.problem_of_empty_folder())
        } else {
            self.catalogs.judge(&CatalogCheck {
                name: file_name(&self.library.to_string_lossy()),
                holder: &self.folder.to_string_lossy(),
                chip,
                can_override: overrides::may_suggest(device),
                is_patched: Some(self.is_patched),
            })
        };
        if self.is_by_variable
            && let Some(problem) = &mut problem
        {
            problem.message += &format!("; {TENSILE_VARIABLE} names that folder");
        }
        Judgement {
            wanted: targets.join(" "),
            found: format!("target {}", chip.unwrap_or("unknown")),
            problems: problem.into_iter().collect(),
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

/// Tells from the text in an HSA runtime's file why it may find no GPU under WSL. The build for WSL opens DXCore, and
/// later builds, which serve both Linux and WSL, open librocdxg.
fn find_wsl_obstacle(
    hsa: &ProcessLibrary<'_>,
    path: &Path,
    process: &ProcessLibraries<'_>,
) -> Option<WslObstacle> {
    let bytes = process.system.read(path, LARGEST_HSA).unwrap_or_default();
    let mentions = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    if mentions("/dev/kfd") && !["dxcore", "rocdxg", "/dev/dxg"].into_iter().any(mentions) {
        return Some(WslObstacle::NeedsKfd);
    }
    let is_enabled = (process.variable)(DXG_DETECTION.variable).is_some_and(|value| value == Path::new("1"));
    // A copy that the probe may have loaded is not judged here, since the probe shows whether it finds a GPU.
    let lacks_variable = !hsa.may_be_the_probed_copy && !is_enabled && mentions(DXG_DETECTION.variable);
    lacks_variable.then_some(WslObstacle::NeedsVariable)
}

/// An HSA runtime that asks nothing of a machine, unless that is WSL.
#[derive(Debug)]
struct HsaUnderWsl {
    path: PathBuf,
    obstacle: WslObstacle,
}

impl HsaUnderWsl {
    fn problem_under_wsl(&self) -> Problem {
        let (path, variable) = (self.path.display(), DXG_DETECTION.variable);
        match self.obstacle {
            WslObstacle::NeedsKfd => Problem::diagnosed(
                causes::WSL_RUNTIME,
                format!("the program gets {path}, which needs /dev/kfd, and WSL has none"),
                format!("Install ROCm for WSL, and replace {path} with its `libhsa-runtime64.so.1`."),
            ),
            WslObstacle::NeedsVariable => {
                let message = format!(
                    "the program gets {path}, and before ROCm 7.13 that finds WSL's GPUs only if {variable} is 1"
                );
                let fix =
                    format!("Install AMD's librocdxg, and run {}.", ShellCommand::export(variable, "1"));
                Problem::new(Impact::Unknown, message).with_cause(causes::WSL_RUNTIME).with_fix(fix)
            }
        }
    }
}

impl Demand for HsaUnderWsl {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&HOST, "wsl")]
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let is_wsl = device.host.flag("wsl") == Some(true);
        Judgement {
            wanted: "a system with /dev/kfd".to_owned(),
            found: if is_wsl { "WSL" } else { "Linux" }.to_owned(),
            problems: if is_wsl { vec![self.problem_under_wsl()] } else { Vec::new() },
        }
    }
}
