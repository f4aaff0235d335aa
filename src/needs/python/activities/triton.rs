//! What Triton needs to compile and start a kernel.
//!
//! At its first use Triton builds a helper module in C, keeps it in a cache, and loads it from there. It then compiles
//! each kernel itself, with NVIDIA's ptxas as the last step.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::cache_folder::{CacheFolder, Obstacle, home_folder};
use super::host_compiler::{self, HostCompiler};
use super::libcuda::LibcudaSearch;
use super::ptxas::{self, PtxasDemand};
use super::task::Task;
use super::torch_build::{TorchApi, TorchBuild};
use crate::backend::{Backend, cuda, hip};
use crate::model::{Fix, Problem, cause};
use crate::needs::python::installation::Installation;
use crate::needs::{DeviceNeed, Needs, Setting};

const RULE_PREFIX: &str = "python.triton";
const CHECKS: [&str; 6] = ["packages", "compiler", "headers", "driver", "cache", "ptxas"];

const CACHE_VARIABLE: &str = "TRITON_CACHE_DIR";

/// The most entries of a cache that are searched for the helper module.
const MAX_CACHE_ENTRIES: usize = 2000;

/// One use of the installed Triton.
struct Triton<'a> {
    task: &'a Task<'a>,
    /// The package's folder, which ends with `triton`.
    folder: PathBuf,
    /// The backend of the GPUs that it compiles for, if gpugate has one.
    backend: Option<&'static Backend>,
    setting: &'a Setting<'a>,
}

/// Reads what a program needs that has kernels of its own for Triton.
pub(super) fn read_direct_use(
    installation: &Installation,
    reason: &str,
    torch: Option<&TorchBuild>,
    setting: &Setting<'_>,
) -> Needs {
    let task = Task { installation, reason, rule_prefix: RULE_PREFIX };
    let mut needs = task.needs_with_rules(&CHECKS);
    let Some(triton) = Triton::find(&task, torch, setting) else {
        needs.problems.push(describe_missing_package(&task, torch));
        return needs;
    };
    if !triton.only_interprets() {
        let cache = triton.cache();
        needs.problems.extend(triton.check_helper_module(cache.as_slice()));
        needs.problems.extend(cache.and_then(|cache| cache.check(&task)));
        needs.devices.extend(triton.need_for_device(None, false));
    }
    needs
}

/// Reads what a program needs that has `torch.compile` write its kernels.
pub(super) fn read_torch_compile(
    installation: &Installation,
    reason: &str,
    torch: &TorchBuild,
    setting: &Setting<'_>,
) -> Needs {
    let task = Task { installation, reason, rule_prefix: RULE_PREFIX };
    let mut needs = task.needs_with_rules(&CHECKS);
    if torch.api == TorchApi::Other || is_torch_compile_off(&task, torch) {
        return needs;
    }
    match Triton::find(&task, Some(torch), setting) {
        Some(triton) => {
            let (own_cache, inductor_cache) = (triton.cache(), inductor_cache(&task));
            needs.problems.extend(check_caches_of_torch_compile(
                &task,
                own_cache.as_ref(),
                inductor_cache.as_ref(),
            ));
            let inside_inductor =
                inductor_cache.map(|cache| CacheFolder { path: cache.path.join("triton/0"), ..cache });
            let caches: Vec<CacheFolder> = own_cache.into_iter().chain(inside_inductor).collect();
            needs.problems.extend(triton.check_helper_module(&caches));
            needs.devices.extend(triton.need_for_device(ptxas_of_torch(&task, torch).as_deref(), true));
        }
        None => needs.problems.push(describe_missing_package(&task, Some(torch))),
    }
    // With this variable torch runs a function uncompiled if compiling it fails.
    if installation.variable("TORCHDYNAMO_SUPPRESS_ERRORS").is_some() {
        needs.make_optional();
    }
    needs
}

impl<'a> Triton<'a> {
    fn find(task: &'a Task<'a>, torch: Option<&TorchBuild>, setting: &'a Setting<'a>) -> Option<Self> {
        let folder = task.installation.site_of("triton")?.join("triton");
        let has_nvidia_backend = ["backends/nvidia", "third_party/cuda"]
            .iter()
            .any(|backend| task.system().is_folder(&folder.join(backend)));
        let backend = match torch.map(|torch| torch.api) {
            Some(TorchApi::Rocm) => Some(&hip::BACKEND),
            Some(TorchApi::Other) => None,
            Some(TorchApi::Cuda(_)) | None => has_nvidia_backend.then_some(&cuda::BACKEND),
        };
        Some(Self { task, folder, backend, setting })
    }

    /// Tells whether it compiles for NVIDIA's GPUs. For others it needs neither `libcuda` nor a ptxas.
    fn is_for_cuda(&self) -> bool {
        self.backend == Some(&cuda::BACKEND)
    }

    fn source(&self, module: &str) -> String {
        self.task.read_source(&self.folder.join(module))
    }

    /// Tells whether `TRITON_INTERPRET` has kernels run in Python. Releases with a `knobs.py` take more words for yes.
    fn only_interprets(&self) -> bool {
        let Some(value) = self.task.installation.variable("TRITON_INTERPRET") else { return false };
        let is_other_yes = ["true", "on", "yes", "y"].contains(&value.to_lowercase().as_str());
        value == "1" || (is_other_yes && self.task.system().is_file(&self.folder.join("knobs.py")))
    }

    /// Returns Triton's own cache, unless its place is not known, or the user's own class manages it.
    fn cache(&self) -> Option<CacheFolder> {
        let (task, installation) = (self.task, self.task.installation);
        if installation.variable("TRITON_CACHE_MANAGER").is_some() {
            return None;
        }
        let is_read = |_: &&str| {
            ["knobs.py", "runtime/cache.py"].iter().any(|module| self.source(module).contains("TRITON_HOME"))
        };
        let path = match (
            installation.variable(CACHE_VARIABLE),
            installation.variable("TRITON_HOME").filter(is_read),
        ) {
            (Some(folder), _) => task.absolute(folder),
            (None, Some(home)) => task.absolute(home).join(".triton/cache"),
            (None, None) => home_folder(task)?.join(".triton/cache"),
        };
        Some(CacheFolder { owner: "Triton", path, variable: CACHE_VARIABLE })
    }

    /// Lists what keeps Triton from building its helper module. If one of the `caches` has it, those are warnings.
    fn check_helper_module(&self, caches: &[CacheFolder]) -> Vec<Problem> {
        let compiler = find_c_compiler(self.task);
        let mut problems: Vec<Problem> = match &compiler {
            Ok(compiler) => compiler.check_headers(self.task, "C_INCLUDE_PATH").into_iter().collect(),
            Err(problem) => vec![(**problem).clone()],
        };
        let mut failed_search = None;
        if self.is_for_cuda() {
            let source = self.source("backends/nvidia/driver.py") + &self.source("common/build.py");
            let search = LibcudaSearch { task: self.task, source };
            // Another machine's driver is taken to be installed in the usual way.
            let has_own_driver = !self.setting.drivers_elsewhere;
            failed_search =
                search.check_ldconfig().or_else(|| has_own_driver.then(|| search.check_search())?);
            if has_own_driver && failed_search.is_none() {
                problems.extend(compiler.ok().and_then(|compiler| search.check_link(&compiler)));
            }
        }
        if !problems.is_empty() && caches.iter().any(|cache| self.has_helper_module(&cache.path)) {
            for problem in &mut problems {
                problem.message += "; only what is already in Triton's cache can run";
            }
            problems = problems.into_iter().map(Problem::at_most_warning).collect();
        }
        problems.extend(failed_search);
        problems
    }

    /// Tells whether a cache holds a helper module for this Python. Its entries are folders that are named by a hash.
    fn has_helper_module(&self, cache: &Path) -> bool {
        let system = self.task.system();
        let name = if self.is_for_cuda() { "cuda_utils" } else { "hip_utils" };
        let tag = self.task.installation.interpreter.extension_tag();
        let files =
            [format!("{name}.so"), format!("{name}.{tag}{}-linux-gnu.so", system.processor().architecture)];
        let entries = system.names_in(cache).into_iter().take(MAX_CACHE_ENTRIES);
        let entries: Vec<PathBuf> = entries.map(|entry| cache.join(entry)).collect();
        files.iter().any(|file| self.task.any_has(&entries, file))
    }

    /// Returns the need for a GPU. NVIDIA's has to be one that the ptxas knows, unless the user has named the target.
    fn need_for_device(&self, of_torch: Option<&Path>, is_for_torch_compile: bool) -> Option<DeviceNeed> {
        let backend = self.backend?;
        let need = DeviceNeed::new(RULE_PREFIX, backend, self.task.reason);
        if !self.is_for_cuda() || self.task.installation.variable("TRITON_OVERRIDE_ARCH").is_some() {
            return Some(need);
        }
        let demand = PtxasDemand::read(self.task, &self.folder, of_torch, is_for_torch_compile);
        Some(DeviceNeed { demands: vec![Arc::new(demand)], ..need })
    }
}

/// Finds the compiler as Triton does: `CC` as one word, or else `gcc`, or else `clang`. It never tries `cc`.
fn find_c_compiler(task: &Task<'_>) -> Result<HostCompiler, Box<Problem>> {
    let usual = || ["gcc", "clang"].into_iter().find_map(|name| HostCompiler::find(task, name));
    let provide_one = || match ["cc", "/usr/bin/gcc"].into_iter().find_map(|name| task.find_program(name)) {
        Some(other) => Fix::set_variable("CC", other.to_string_lossy()),
        None => host_compiler::install(task, "build-essential", "gcc"),
    };
    match task.variable_even_if_empty("CC") {
        Some(name) => HostCompiler::find(task, name).ok_or_else(|| {
            Box::new(host_compiler::describe_bad_variable(
                task,
                "CC",
                name,
                usual().is_none().then(provide_one),
            ))
        }),
        None => usual().ok_or_else(|| {
            let lack = "Triton needs a C compiler, and neither gcc nor clang is on PATH";
            Box::new(task.failure("compiler", cause::COMPILER_MISSING, lack, provide_one()))
        }),
    }
}

/// Returns the failure of an environment without Triton. Each release of torch requires one release of it.
fn describe_missing_package(task: &Task<'_>, torch: Option<&TorchBuild>) -> Problem {
    let installation = task.installation;
    let requirements =
        installation.distribution("torch").map(|torch| torch.requirements()).unwrap_or_default();
    let required = requirements.iter().find(|requirement| requirement.name == "triton");
    let fix = match required {
        _ if torch.is_some_and(|torch| torch.api == TorchApi::Rocm) => {
            "Install Triton's ROCm build from the index that torch came from.".into()
        }
        Some(requirement) => installation.install(&requirement.text()),
        None => installation.install("triton"),
    };
    task.failure("packages", cause::PACKAGE_MISSING, "Triton is not installed", fix)
}

/// Tells whether a variable makes `torch.compile` do nothing. Older releases take any text in the second for yes.
fn is_torch_compile_off(task: &Task<'_>, torch: &TorchBuild) -> bool {
    let takes_any_text = || {
        task.read_source(&torch.folder.join("_dynamo/config.py"))
            .contains("\"TORCH_COMPILE_DISABLE\", False)")
    };
    task.installation.variable("TORCHDYNAMO_DISABLE") == Some("1")
        || task
            .installation
            .variable("TORCH_COMPILE_DISABLE")
            .is_some_and(|value| value == "1" || takes_any_text())
}

/// Returns the ptxas that some builds of torch bring, and that `torch.compile` sets `TRITON_PTXAS_PATH` to.
fn ptxas_of_torch(task: &Task<'_>, torch: &TorchBuild) -> Option<PathBuf> {
    let is_unset = task.variable_even_if_empty(ptxas::FIRST_VARIABLE).is_none();
    Some(torch.folder.join("bin/ptxas")).filter(|path| is_unset && task.is_program(path))
}

/// Returns the cache of Inductor, the compiler behind `torch.compile`. By default it is a folder for the user among the
/// temporary files, which Python puts in the first of several folders that it may write in.
fn inductor_cache(task: &Task<'_>) -> Option<CacheFolder> {
    const VARIABLE: &str = "TORCHINDUCTOR_CACHE_DIR";
    let variable = |name| task.installation.variable(name);
    let by_default = || {
        let named = ["TMPDIR", "TEMP", "TMP"].into_iter().filter_map(variable);
        let mut folders =
            named.chain(["/tmp", "/var/tmp", "/usr/tmp", ""]).map(|folder| task.absolute(folder));
        let temporary = folders.find(|folder| task.system().may_write_in(folder))?;
        let is_root = task.system().user().is_some_and(|user| user.id == 0);
        let user = ["LOGNAME", "USER", "LNAME", "USERNAME"]
            .into_iter()
            .find_map(variable)
            .or(is_root.then_some("root"))?;
        Some(temporary.join(format!("torchinductor_{user}")))
    };
    let path = variable(VARIABLE).map(|folder| task.absolute(folder)).or_else(by_default)?;
    Some(CacheFolder { owner: "Inductor", path, variable: VARIABLE })
}

/// Lists the problems of the two caches that `torch.compile` writes to.
///
/// Unless the user has placed Triton's cache, torch moves it into Inductor's, at a moment that differs between releases.
/// So it is then uncertain whether a library is loaded from Inductor's. Triton's own is used before that moment, for the
/// helper module that it compiles first.
fn check_caches_of_torch_compile(
    task: &Task<'_>,
    of_triton: Option<&CacheFolder>,
    of_inductor: Option<&CacheFolder>,
) -> Vec<Problem> {
    let is_placed = task.installation.variable(CACHE_VARIABLE).is_some();
    let in_triton = of_triton.and_then(|cache| cache.check(task));
    let in_inductor = of_inductor.and_then(|cache| match cache.obstacle(task)? {
        Obstacle::NoExec(_) if is_placed => None,
        Obstacle::NoExec(_) => cache.check(task).map(Problem::at_most_warning),
        Obstacle::NotAFolder(_) | Obstacle::Unwritable(_) => cache.check(task),
    });
    in_inductor.into_iter().chain(in_triton).collect()
}
