//! Finds the CUDA toolkit that torch builds extensions with, and judges whether it is whole and suits the host's gcc.

use std::path::{Path, PathBuf};

use super::host_compiler::{self, HostCompiler};
use super::nvidia_compiler::NvidiaCompiler;
use super::task::Task;
use crate::backend::cuda::capability::{Pair, dotted};
use crate::model::{Fix, Problem, Step, cause};
use crate::text::ShellCommand;

const USUAL_HOME: &str = "/usr/local/cuda";

/// The variables whose words nvcc adds to its own arguments.
const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// An installation of CUDA's compiler and headers.
pub(super) struct Toolkit {
    /// The folder that torch calls `CUDA_HOME`.
    home: PathBuf,
    /// The folders in which its nvcc looks for headers.
    header_folders: Vec<PathBuf>,
    /// Its nvcc, if the release of that can be told.
    pub nvcc: Option<NvidiaCompiler>,
}

impl Toolkit {
    /// Finds the toolkit as torch's `_find_cuda_home` does. `of_torch` is the CUDA version that torch is built for.
    pub fn find(task: &Task<'_>, of_torch: Pair) -> Result<Self, Box<Problem>> {
        let named = ["CUDA_HOME", "CUDA_PATH"]
            .into_iter()
            .find_map(|name| Some((name, task.installation.variable(name)?)));
        let home = match named {
            Some((_, home)) => task.absolute(home),
            None => home_of_nvcc_on_path(task).unwrap_or(USUAL_HOME.into()),
        };
        // `PYTORCH_NVCC` is a command for a shell, such as `ccache nvcc`, so its last word is the compiler.
        let replacement =
            task.installation.variable("PYTORCH_NVCC").and_then(|words| words.split_whitespace().next_back());
        let nvcc = replacement.and_then(|name| task.find_program(name)).unwrap_or(home.join("bin/nvcc"));
        if task.is_program(&nvcc) && (named.is_some() || task.system().exists(&home)) {
            return Ok(Self::at(task, home, &nvcc));
        }
        let lack = match named {
            Some((name, value)) => format!("{name} is {value}, which has no bin/nvcc"),
            None => {
                format!("torch finds no nvcc: CUDA_HOME is not set, and none is on PATH or in {USUAL_HOME}")
            }
        };
        Err(Box::new(task.failure("nvcc", cause::COMPILER_MISSING, &lack, use_toolkit_of(task, of_torch))))
    }

    fn at(task: &Task<'_>, home: PathBuf, nvcc: &Path) -> Self {
        let system = task.system();
        let real_nvcc = system.canonical_or_given(nvcc);
        let mut header_folders = Vec::new();
        for root in [Some(home.as_path()), real_nvcc.ancestors().nth(2)].into_iter().flatten() {
            header_folders.push(root.join("include"));
            // conda keeps them in a folder such as `targets/x86_64-linux`.
            let targets = root.join("targets");
            header_folders
                .extend(system.names_in(&targets).iter().map(|name| targets.join(name).join("include")));
        }
        for variable in ["CUDA_INC_PATH", "CPATH", "CPLUS_INCLUDE_PATH"] {
            header_folders.extend(task.folders_in(variable));
        }
        header_folders.push("/usr/include".into());
        let mut toolkit = Self { home, header_folders, nvcc: NvidiaCompiler::read(system, nvcc) };
        // Debian's nvcc is a script.
        if toolkit.nvcc.is_none() {
            let release = release_in_header(&toolkit.read_header(task, "cuda_runtime_api.h"));
            toolkit.nvcc = release.map(|release| NvidiaCompiler { path: nvcc.to_owned(), release });
        }
        toolkit
    }

    /// Reads the first header of this name. The text is empty if there is none.
    fn read_header(&self, task: &Task<'_>, name: &str) -> String {
        let mut headers = self.header_folders.iter().map(|folder| folder.join(name));
        headers
            .find(|header| task.system().is_file(header))
            .map(|header| task.read_source(&header))
            .unwrap_or_default()
    }

    /// Returns the failure of a toolkit that lacks the runtime's headers, or the library that `linker` is told to link.
    pub fn check_runtime(&self, task: &Task<'_>, linker: &HostCompiler) -> Option<Problem> {
        let (system, home) = (task.system(), self.home.display());
        let install =
            "Install the development files of the CUDA runtime there, or set CUDA_HOME to a whole toolkit.";
        if !task.any_has(&self.header_folders, "cuda_runtime.h") {
            let lack = format!("the toolkit in {home} has no cuda_runtime.h");
            return Some(task.failure("nvcc", cause::HEADERS_MISSING, &lack, install));
        }
        let folder = self.home.join(if system.exists(&self.home.join("lib64")) { "lib64" } else { "lib" });
        if linker.links(task, "libcudart.so", std::slice::from_ref(&folder)) {
            return None;
        }
        // NVIDIA's wheels have the library only under the name that it is loaded by.
        let fix: Fix = match system.names_in(&folder).iter().find(|name| name.starts_with("libcudart.so.")) {
            Some(name) => {
                ShellCommand::new(["ln", "-s", name, &folder.join("libcudart.so").to_string_lossy()]).into()
            }
            None => install.into(),
        };
        let lack = format!("torch links libcudart.so, which is not in {}", folder.display());
        Some(linker.doubt_unless_of_system(task.failure("nvcc", cause::LIBRARY_MISSING, &lack, fix)))
    }

    /// Returns the failure of a host compiler that nvcc does not find, or refuses.
    pub fn check_host_compiler(&self, task: &Task<'_>) -> Option<Problem> {
        let (variable, name) = name_of_host_compiler(task);
        let in_folder = || HostCompiler::find(task, &format!("{name}/gcc"));
        let Some(compiler) = HostCompiler::find(task, name).or_else(in_folder) else {
            let install = || host_compiler::install(task, "build-essential", "gcc-c++");
            return Some(match variable {
                Some(variable) => host_compiler::describe_bad_variable(
                    task,
                    variable,
                    name,
                    task.find_program("gcc").is_none().then(install),
                ),
                None => task.failure(
                    "compiler",
                    cause::COMPILER_MISSING,
                    "nvcc needs gcc, which is not on PATH",
                    install(),
                ),
            });
        };
        let (release, path) = (compiler.gcc_release(task)?, compiler.path.display());
        if compiler.lacks_cpp(task) {
            let lack = format!("nvcc compiles C++ with {path}, which is installed without its part for C++");
            let fix = host_compiler::install(task, &format!("g++-{release}"), "gcc-c++");
            return Some(task.failure("compiler", cause::COMPILER_MISSING, &lack, fix));
        }
        let is_allowed = nvcc_flags(task).any(|(_, flag)| flag.ends_with("-allow-unsupported-compiler"));
        let newest = newest_gcc(&self.read_header(task, "crt/host_config.h"))
            .filter(|newest| release > *newest && !is_allowed)?;
        let lack = format!(
            "the nvcc of {} takes gcc up to {newest}, and {path} is gcc {release}",
            self.home.display()
        );
        let fix = match variable {
            Some(variable) if FLAG_VARIABLES.contains(&variable) => {
                format!("Change -ccbin in {variable} to gcc {newest} or older.").into()
            }
            _ => use_gcc_up_to(task, "CC", newest),
        };
        Some(task.failure("compiler", cause::COMPILER_UNSUITABLE, &lack, fix))
    }
}

/// Returns the folder above the `bin` of the nvcc on `PATH`. Like torch, it follows no link.
fn home_of_nvcc_on_path(task: &Task<'_>) -> Option<PathBuf> {
    Some(task.find_program("nvcc")?.ancestors().nth(2)?.to_owned())
}

/// Lists the words that variables add to nvcc's arguments, each with its variable.
fn nvcc_flags<'a>(task: &'a Task<'_>) -> impl Iterator<Item = (&'static str, &'a str)> {
    let words_of = |name| task.installation.variable(name).unwrap_or_default().split_whitespace();
    FLAG_VARIABLES.into_iter().flat_map(move |name| words_of(name).map(move |word| (name, word)))
}

/// Names the compiler that nvcc starts, with the variable that chooses it. The last `-ccbin` counts, and torch passes
/// `CC` as one between those of the two [`FLAG_VARIABLES`].
fn name_of_host_compiler<'a>(task: &'a Task<'_>) -> (Option<&'static str>, &'a str) {
    let in_flags = |variable: &'static str| {
        let options = regex!(r"(?:-ccbin|--compiler-bindir)[= ]+([^ ]+)")
            .captures_iter(task.installation.variable(variable)?);
        Some((Some(variable), options.last()?.get(1)?.as_str()))
    };
    let whole =
        |variable| Some((Some(variable), task.installation.variable(variable)?.split_whitespace().next()?));
    let [prepended, appended] = FLAG_VARIABLES;
    in_flags(appended)
        .or(whole("CC"))
        .or(in_flags(prepended))
        .or(whole("NVCC_CCBIN"))
        .unwrap_or((None, "gcc"))
}

/// Reads the release from `cuda_runtime_api.h`, in which 12.8 is `#define CUDART_VERSION 12080`.
fn release_in_header(header: &str) -> Option<Pair> {
    let number: u64 = regex!(r"#define +CUDART_VERSION +([0-9]+)").captures(header)?[1].parse().ok()?;
    Some((number / 1000, number % 1000 / 10))
}

/// Reads the newest gcc that nvcc accepts from the error in `crt/host_config.h`.
fn newest_gcc(header: &str) -> Option<u64> {
    regex!(r"gcc versions later than ([0-9]+)").captures(header)?[1].parse().ok()
}

/// Returns the fix that sets `variable`, which is `CC` or `CXX`, to a GCC with C++ whose release is at most `newest`.
pub(super) fn use_gcc_up_to(task: &Task<'_>, variable: &'static str, newest: u64) -> Fix {
    /// How many releases below the newest are looked for. The headers of torch need a recent compiler.
    const RELEASES_TRIED: usize = 4;
    let program = if variable == "CC" { "gcc" } else { "g++" };
    let mut installed = (0..=newest)
        .rev()
        .take(RELEASES_TRIED)
        .filter_map(|release| HostCompiler::find(task, &format!("{program}-{release}")));
    match installed.find(|compiler| !compiler.lacks_cpp(task)) {
        Some(compiler) => Fix::set_variable(variable, compiler.path.to_string_lossy()),
        None => format!("Install gcc and g++ {newest}, and set {variable} to that {program}.").into(),
    }
}

/// Returns the fix that leads torch to a toolkit of the same major version as its own CUDA.
pub(super) fn use_toolkit_of(task: &Task<'_>, of_torch: Pair) -> Fix {
    let (system, local) = (task.system(), Path::new("/usr/local"));
    let names = system.names_in(local).into_iter().filter(|name| name.starts_with("cuda"));
    let mut homes = home_of_nvcc_on_path(task).into_iter().chain(names.map(|name| local.join(name)));
    let suits = |home: &PathBuf| {
        NvidiaCompiler::read(system, &home.join("bin/nvcc")).is_some_and(|nvcc| nvcc.release.0 == of_torch.0)
    };
    match homes.find(suits) {
        Some(home) => Fix::set_variable("CUDA_HOME", home.to_string_lossy()),
        None => {
            let advice =
                format!("Install the CUDA Toolkit {}, and set CUDA_HOME to its folder.", dotted(of_torch));
            Step::Advice(advice.into()).into()
        }
    }
}
