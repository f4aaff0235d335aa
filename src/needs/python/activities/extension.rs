//! What torch needs to build an extension in C++ or CUDA, following its `utils/cpp_extension.py`.

use std::path::Path;
use std::sync::Arc;

use super::arch_list::ExtensionDemand;
use super::cache_folder::{CacheFolder, home_folder};
use super::host_compiler::{self, HostCompiler};
use super::nvidia_compiler::NvidiaCompiler;
use super::task::Task;
use super::toolkit::{self, Toolkit};
use super::torch_build::{TorchApi, TorchBuild};
use crate::backend::cuda;
use crate::backend::cuda::capability::{Pair, dotted};
use crate::model::{Fix, Impact, Problem, cause};
use crate::needs::python::installation::Installation;
use crate::needs::python::package::Package;
use crate::needs::{DeviceNeed, Needs};
use crate::text::ShellCommand;

const RULE_PREFIX: &str = "python.extension";
const CHECKS: [&str; 7] = ["ninja", "compiler", "headers", "cache", "nvcc", "hipcc", "targets"];

/// What is built, and how.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// C++ sources, which are built and loaded while the program runs.
    Cpp,
    /// CUDA sources, which are built and loaded while the program runs. A ROCm build translates them to HIP.
    Gpu,
    /// CUDA sources, which setuptools builds into a package. It can do without ninja, and loads nothing.
    GpuPackage,
}

/// Reads what building an extension of this `kind` needs.
pub(super) fn read(
    installation: &Installation,
    reason: &str,
    torch: &TorchBuild,
    kind: Kind,
    packages: &[Package],
) -> Needs {
    let task = Task { installation, reason, rule_prefix: RULE_PREFIX };
    let mut needs = task.needs_with_rules(&CHECKS);
    if kind != Kind::GpuPackage {
        needs.problems.extend(check_ninja(&task));
        needs.problems.extend(build_folder(&task).and_then(|folder| folder.check(&task)));
    }
    let source = task.read_source(&torch.folder.join("utils/cpp_extension.py"));
    let compiler = find_cpp_compiler(&task, &source);
    match &compiler {
        Ok(compiler) => needs.problems.extend(compiler.check_headers(&task, "CPLUS_INCLUDE_PATH")),
        Err(problem) => needs.problems.push((**problem).clone()),
    }
    match torch.api {
        TorchApi::Cuda(version) if kind != Kind::Cpp => {
            let build = CudaBuild { task: &task, kind, of_torch: version, source, compiler: compiler.ok() };
            build.add_needs(&mut needs, newest_capability_of_torch(packages));
        }
        TorchApi::Rocm if kind != Kind::Cpp => needs.problems.extend(check_hipcc(&task)),
        _ => {}
    }
    needs
}

/// A build that has sources for nvcc.
struct CudaBuild<'a> {
    task: &'a Task<'a>,
    kind: Kind,
    /// The version of CUDA that torch is built for.
    of_torch: Pair,
    /// The text of `cpp_extension.py`.
    source: String,
    /// The C++ compiler, which also links, if there is one.
    compiler: Option<HostCompiler>,
}

impl CudaBuild<'_> {
    fn add_needs(&self, needs: &mut Needs, newest_of_torch: Option<Pair>) {
        let task = self.task;
        let toolkit = match Toolkit::find(task, self.of_torch) {
            Ok(toolkit) => toolkit,
            Err(problem) => return needs.problems.push(*problem),
        };
        if let Some(compiler) = &self.compiler {
            needs.problems.extend(toolkit.check_runtime(task, compiler));
            let refusal = toolkit.check_host_compiler(task);
            needs
                .problems
                .extend(refusal.or_else(|| self.check_torchs_limit_on_gcc(toolkit.nvcc.as_ref()?, compiler)));
        }
        let Some(nvcc) = &toolkit.nvcc else {
            let lack = "neither nvcc's file nor the toolkit's headers say which release it is";
            let problem =
                task.failure("nvcc", cause::COMPILER_UNSUITABLE, lack, "Set CUDA_HOME to a whole toolkit.");
            return needs.problems.push(Problem { impact: Impact::Unknown, ..problem });
        };
        needs.problems.extend(self.check_major_version(nvcc));
        match ExtensionDemand::read(task, &self.source, nvcc, newest_of_torch) {
            // A package may well be built for other GPUs than this machine's.
            Ok(_)
                if self.kind == Kind::GpuPackage
                    && task.installation.variable("TORCH_CUDA_ARCH_LIST").is_some() => {}
            Ok(demand) => {
                let need = DeviceNeed::new(RULE_PREFIX, &cuda::BACKEND, task.reason);
                needs.devices.push(DeviceNeed { demands: vec![Arc::new(demand)], ..need });
            }
            Err(problem) => needs.problems.push(*problem),
        }
    }

    /// Compares nvcc's major version with that of torch's CUDA. Only a build by setuptools refuses another. `load`
    /// compares nothing, and its extension then needs a second CUDA runtime in the process.
    fn check_major_version(&self, nvcc: &NvidiaCompiler) -> Option<Problem> {
        if nvcc.release.0 == self.of_torch.0 {
            return None;
        }
        let difference = format!(
            "torch is built for CUDA {}, and would compile with {}",
            dotted(self.of_torch),
            nvcc.title()
        );
        let fix = toolkit::use_toolkit_of(self.task, self.of_torch);
        let problem = |lack: &str| self.task.failure("nvcc", cause::COMPILER_UNSUITABLE, lack, fix.clone());
        Some(match self.kind {
            Kind::GpuPackage => problem(&format!("{difference}, which it refuses")),
            _ => problem(&format!("{difference}, so the extension may not load")).at_most_warning(),
        })
    }

    /// Applies torch's own table of the gcc that each CUDA takes, which only a build by setuptools consults. Its rows
    /// read `'12.4': ((6, 0, 0), (14, 0))`, where the second version is the first that is refused.
    fn check_torchs_limit_on_gcc(&self, nvcc: &NvidiaCompiler, compiler: &HostCompiler) -> Option<Problem> {
        let task = self.task;
        let skips_check = task.installation.variable("TORCH_DONT_CHECK_COMPILER_ABI");
        if self.kind != Kind::GpuPackage
            || skips_check.is_some_and(|value| ["ON", "1", "YES", "TRUE", "Y"].contains(&value))
        {
            return None;
        }
        let (table, _) = self.source.split_once("CUDA_GCC_VERSIONS")?.1.split_once('}')?;
        let cuda_version = dotted(nvcc.release);
        let mut rows = regex!(r#"['"]([0-9.]+)['"]: .*\(([0-9]+), 0\)\)"#).captures_iter(table);
        let first_refused: u64 = rows.find(|row| row[1] == cuda_version)?[2].parse().ok()?;
        let release = compiler.gcc_release(task).filter(|release| *release >= first_refused)?;
        let newest = first_refused.checked_sub(1)?;
        let path = compiler.path.display();
        let lack =
            format!("torch takes gcc up to {newest} with CUDA {cuda_version}, and {path} is gcc {release}");
        Some(task.failure(
            "compiler",
            cause::COMPILER_UNSUITABLE,
            &lack,
            toolkit::use_gcc_up_to(task, "CXX", newest),
        ))
    }
}

/// Returns the failure of a `PATH` without ninja. torch does not look in the environment's own `bin`.
fn check_ninja(task: &Task<'_>) -> Option<Problem> {
    if task.find_program("ninja").is_some() {
        return None;
    }
    let own_programs = task.installation.interpreter.path.parent()?;
    let put_on_path = Fix::from(ShellCommand::prepend_to("PATH", &own_programs.to_string_lossy()));
    let fix = if task.is_program(&own_programs.join("ninja")) {
        put_on_path
    } else if task.folders_in("PATH").iter().any(|folder| folder == own_programs) {
        task.installation.install("ninja")
    } else {
        task.installation.install("ninja").then(put_on_path)
    };
    Some(task.failure("ninja", cause::COMPILER_MISSING, "torch builds with ninja, which is not on PATH", fix))
}

/// Returns the folder that `load` builds in.
fn build_folder(task: &Task<'_>) -> Option<CacheFolder> {
    const VARIABLE: &str = "TORCH_EXTENSIONS_DIR";
    let named = |variable| task.installation.variable(variable).map(|folder| task.absolute(folder));
    let caches = || named("XDG_CACHE_HOME").or_else(|| Some(home_folder(task)?.join(".cache")));
    let path = named(VARIABLE).or_else(|| Some(caches()?.join("torch_extensions")))?;
    Some(CacheFolder { owner: "torch", path, variable: VARIABLE })
}

/// Finds the C++ compiler: `CXX`, or else `c++`. Older releases give the variable to a shell, so it may have options.
/// Later ones quote it as one word, which their `source` shows.
fn find_cpp_compiler(task: &Task<'_>, source: &str) -> Result<HostCompiler, Box<Problem>> {
    let usual = HostCompiler::find(task, "c++");
    let provide_one = || match ["g++", "/usr/bin/c++"].into_iter().find_map(|name| task.find_program(name)) {
        Some(other) => Fix::set_variable("CXX", other.to_string_lossy()),
        None => host_compiler::install(task, "build-essential", "gcc-c++"),
    };
    let Some(command) = task.variable_even_if_empty("CXX") else {
        let lack = "torch needs a C++ compiler, and c++ is not on PATH";
        return usual
            .ok_or_else(|| Box::new(task.failure("compiler", cause::COMPILER_MISSING, lack, provide_one())));
    };
    let is_quoted = source.contains("cxx = {_shell_join(");
    let program = if is_quoted { Some(command) } else { command.split_whitespace().next() };
    program.and_then(|name| HostCompiler::find(task, name)).ok_or_else(|| {
        Box::new(host_compiler::describe_bad_variable(
            task,
            "CXX",
            command,
            usual.is_none().then(provide_one),
        ))
    })
}

/// Returns the failure of a ROCm build of torch that finds no hipcc.
fn check_hipcc(task: &Task<'_>) -> Option<Problem> {
    let installation = task.installation;
    let named =
        ["ROCM_HOME", "ROCM_PATH"].into_iter().find_map(|name| Some((name, installation.variable(name)?)));
    let lack = match named {
        Some((_, home)) if task.is_program(&task.absolute(home).join("bin/hipcc")) => return None,
        Some((name, home)) => format!("{name} is {home}, which has no bin/hipcc"),
        None if task.find_program("hipcc").is_some()
            || task.is_program(Path::new("/opt/rocm/bin/hipcc"))
            || installation.find_in_sites("_rocm_sdk_core").is_some() =>
        {
            return None;
        }
        None => "torch finds no hipcc: ROCM_HOME is not set, and none is on PATH or in /opt/rocm".to_owned(),
    };
    let fix = "Install ROCm's development packages, and set ROCM_HOME to their folder.";
    Some(task.failure("hipcc", cause::COMPILER_MISSING, &lack, fix))
}

/// Returns the newest compute capability that torch has machine code for. Targets such as `sm_121a`, which only a few
/// of its kernels have, are not among those that torch itself lists.
fn newest_capability_of_torch(packages: &[Package]) -> Option<Pair> {
    let torch = packages.iter().find(|package| package.name == "torch")?;
    let targets =
        torch.needs.devices.iter().flat_map(|need| &need.builds).flat_map(|named| named.build.targets());
    let digits = targets.filter_map(|target| target.strip_prefix("sm_")?.parse::<u64>().ok()).max()?;
    Some((digits / 10, digits % 10))
}
