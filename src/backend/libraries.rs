//! What a backend says about its shared libraries, so that gpugate can tell whether a program would start.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::gpu_code::{Judgement, ProcessLibrary};
use crate::model::{FactRef, Impact, Platform, Problem, Snapshot, Subject, Version};
use crate::system::System;
use crate::text::Glob;

/// The shared libraries of one backend.
///
/// The lists of names hold patterns of file names, for every operating system at once. Only `*` is special, and
/// case is ignored.
pub(crate) struct Libraries {
    /// The name of the driver's library that the probe loads. Runtimes open it by this name too.
    pub probed: &'static str,
    /// Whether `probed` is only a loader of drivers, so that another copy may find drivers that the probe does not.
    pub is_loader: bool,
    /// All the libraries that come with the driver. Under `--from` they are the other machine's.
    pub driver: &'static [&'static str],
    /// Tells whether one of the driver's libraries could define a symbol.
    pub driver_defines: fn(&str) -> bool,
    /// Removes from the list each function that a snapshot's facts can show the driver to have or lack, and makes
    /// one demand of them. It is used under `--from`, where the driver's files are not at hand.
    pub functions: fn(&mut Vec<DriverFunction>) -> Option<Arc<dyn Demand>>,
    /// The vendor's other libraries that are of no use without a device.
    pub toolkit: &'static [&'static str],
    /// Returns what a library of this name asks of the driver, whether the program has kernels or not.
    pub runtime: fn(&str) -> Option<Arc<dyn Demand>>,
    /// The rules for an API whose probe loads an ordinary library, of which programs may bring a copy. They take
    /// the place of `probed` and `untried_copy` when a program is judged.
    pub user_runtime: Option<UserRuntime>,
    /// Judges a copy of `probed` that a program would load, and that the probe has not tried.
    pub untried_copy: fn(&DriverCopy<'_>) -> Option<Problem>,
    /// The folders in which toolkits keep their libraries. A first part `$NAME` stands for that variable's value.
    pub toolkit_folders: &'static [&'static str],
    /// The folders under `site-packages` in which wheels keep the toolkit's libraries.
    pub wheel_folders: &'static [&'static str],
}

impl Libraries {
    /// The empty lists, with which no library shows that a program uses the API.
    pub const DEFAULT: Self = Self {
        probed: "",
        is_loader: false,
        driver: &[],
        driver_defines: |_| false,
        functions: |_| None,
        toolkit: &[],
        runtime: |_| None,
        user_runtime: None,
        untried_copy: |_| None,
        toolkit_folders: &[],
        wheel_folders: &[],
    };

    /// Tells whether a library of this name comes with the driver.
    pub fn is_driver(&self, name: &str) -> bool {
        matches_any(self.driver, name)
    }

    /// Tells whether a program that links a library of this name uses the API.
    pub fn is_api(&self, name: &str) -> bool {
        self.is_driver(name) || matches_any(self.toolkit, name)
    }
}

fn matches_any(patterns: &[&str], name: &str) -> bool {
    let file_name = name.rsplit('/').next().unwrap_or(name);
    patterns.iter().any(|pattern| Glob::new(pattern).matches(file_name))
}

/// The rules for a runtime that is an ordinary library on top of the kernel's driver, as HIP's is.
pub(crate) struct UserRuntime {
    /// Finds the runtime among the libraries of a process.
    pub find: for<'a> fn(&'a [ProcessLibrary<'a>]) -> Option<&'a ProcessLibrary<'a>>,
    /// Lists what the libraries of a process ask of a device.
    pub demands: fn(&ProcessLibraries<'_>) -> Vec<Arc<dyn Demand>>,
    /// Lists the GPUs that the kernel shows, for a machine on which the probe found no runtime. A program's runtime
    /// can list no others, but may list fewer, so they can make a verdict fail and never make it pass.
    pub possible_devices: fn(&Snapshot) -> Option<Platform>,
}

/// The libraries that one process loads, and those that it fails to find.
pub(crate) struct ProcessLibraries<'a> {
    /// The system that the process would run on.
    pub system: &'a dyn System,
    pub loaded: Vec<ProcessLibrary<'a>>,
    /// The names that the loader finds no file for.
    pub missing: Vec<&'a str>,
    /// Returns the path that a variable of the process holds.
    pub variable: &'a dyn Fn(&str) -> Option<PathBuf>,
}

/// A file that a program gets in place of the driver's library that was probed.
pub(crate) struct DriverCopy<'a> {
    /// The system that has the file.
    pub system: &'a dyn System,
    pub path: &'a Path,
    /// The start of a message, such as `app gets /opt/lib/libx.so (found through the RPATH of app)`.
    pub sentence: &'a str,
    /// Tells whether the file imports the named symbol from another library.
    pub imports: &'a dyn Fn(&str) -> bool,
    /// Whether the file is found through a variable such as `LD_LIBRARY_PATH`. The probe would follow that variable
    /// too, so this happens only under `--from`, and the variable may not be set on the other machine.
    pub is_by_variable: bool,
    /// Whether the probe can load no copy of the library at all.
    pub is_only_copy: bool,
}

/// A function that a file imports from the driver, where that driver is on another machine.
#[derive(Debug)]
pub(crate) struct DriverFunction {
    /// The name of the file that uses the function.
    pub file: String,
    pub symbol: String,
    /// Whether the function is looked up at its first call, so that the file loads without it.
    pub is_lazy: bool,
    /// Whether the file is opened after the start, as a plug-in is, so that the program may never call the function.
    pub is_opened_later: bool,
}

impl DriverFunction {
    /// Softens a problem which says that the function is missing, if the file loads without the function.
    pub fn when_missing(&self, problem: Problem) -> Problem {
        if !self.is_lazy || problem.impact == Impact::Note {
            return problem;
        }
        let impact = if self.is_opened_later { Impact::Warning } else { Impact::Unknown };
        Problem::new(impact, problem.message + "; it starts, and fails when it calls it")
            .with_optional_fix(problem.fix)
    }
}

/// Maps each function of a library to the major and minor number of the release that added it.
pub(super) type FunctionTable = HashMap<&'static str, (u64, u64)>;

/// Reads a text in which the number of each release is followed by its new functions:
///
/// ```text
/// # A line of comment.
/// 1.1 vkBindBufferMemory2 vkTrimCommandPool
/// 1.2 vkResetQueryPool
/// ```
pub(super) fn parse_function_table(text: &'static str) -> FunctionTable {
    let mut table = FunctionTable::new();
    let mut release = (0, 0);
    for word in text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace) {
        if let Some(version) = Version::parse(word) {
            release = version.major_minor();
        } else {
            table.insert(word, release);
        }
    }
    table
}

/// Something that a program asks of a device and its driver, apart from loading compiled code.
pub(crate) trait Demand: fmt::Debug + Send + Sync {
    /// Lists the facts that are needed to judge the demand, with the most important last, as in `GpuCode::facts`.
    ///
    /// The probe that runs while files are being read asks for the facts of the backend's `GpuCode`. Any other fact
    /// costs a second probe.
    fn facts(&self) -> Vec<FactRef>;

    fn judge(&self, device: &Subject<'_>) -> Judgement;

    /// Returns the file that the demand was read from, if a profile named one, and the text that followed its path.
    fn source(&self) -> Option<(&Path, String)> {
        None
    }
}
