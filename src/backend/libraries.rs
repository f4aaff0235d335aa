//! What a backend says about its shared libraries, so that a program's start can be judged.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::gpu_code::{Judgement, ProcessLibrary};
use crate::model::{FactRef, Impact, Platform, Problem, Snapshot, Subject};
use crate::system::System;
use crate::text::Glob;

/// Names are patterns of file names, for every system at once. Only `*` is special, and case is ignored.
pub(crate) struct Libraries {
    /// The driver's library that the probe loads, and that runtimes open by this name.
    pub probed: &'static str,
    /// It is only a loader of drivers, so another copy may find drivers that the probe does not.
    pub is_loader: bool,
    /// All that come with the driver. Under `--from` they are the other machine's.
    pub driver: &'static [&'static str],
    /// Whether one of those could define a symbol.
    pub driver_defines: fn(&str) -> bool,
    /// Under `--from`: takes out the functions that a snapshot's facts can answer for, as one demand.
    pub functions: fn(&mut Vec<DriverFunction>) -> Option<Arc<dyn Demand>>,
    /// The vendor's other libraries that are of no use without a device. Linking one, or one of the
    /// driver's, is linking the API.
    pub toolkit: &'static [&'static str],
    /// What a library of this name asks of the driver, whether there are kernels or not.
    pub runtime: fn(&str) -> Option<Arc<dyn Demand>>,
    /// If what the probe loads is an ordinary library, which programs may bring. It then takes the place of
    /// `probed` and `untried_copy` in judging a start.
    pub user_runtime: Option<UserRuntime>,
    /// What comes of loading a copy of `probed` that the probe has not tried.
    pub untried_copy: fn(&DriverCopy<'_>) -> Option<Problem>,
    /// Where toolkits keep their libraries. A first part `$NAME` stands for that variable's value.
    pub toolkit_folders: &'static [&'static str],
    /// Where wheels keep them, under `site-packages`.
    pub wheel_folders: &'static [&'static str],
}

impl Libraries {
    pub fn is_driver(&self, name: &str) -> bool {
        matches_any(self.driver, name)
    }

    /// Whether linking a library of this name is linking the API.
    pub fn is_api(&self, name: &str) -> bool {
        self.is_driver(name) || matches_any(self.toolkit, name)
    }
}

fn matches_any(patterns: &[&str], name: &str) -> bool {
    let file_name = name.rsplit('/').next().unwrap_or(name);
    patterns.iter().any(|pattern| Glob::new(pattern).matches(file_name))
}

pub(crate) struct UserRuntime {
    /// The runtime among the libraries of a process.
    pub find: for<'a> fn(&'a [ProcessLibrary<'a>]) -> Option<&'a ProcessLibrary<'a>>,
    pub demands: fn(&ProcessLibraries<'_>) -> Vec<Arc<dyn Demand>>,
    /// On a machine with no runtime: the most that one could list, by what the kernel shows. It can only refute.
    pub at_most: fn(&Snapshot) -> Option<Platform>,
}

pub(crate) struct ProcessLibraries<'a> {
    pub system: &'a dyn System,
    pub loaded: Vec<ProcessLibrary<'a>>,
    /// The names that the loader finds no file for.
    pub missing: Vec<&'a str>,
    /// The path that a variable of the process holds.
    pub variable: &'a dyn Fn(&str) -> Option<PathBuf>,
}

/// A file that a program gets in place of the driver's library.
pub(crate) struct DriverCopy<'a> {
    pub system: &'a dyn System,
    pub path: &'a Path,
    /// Such as `app gets /opt/lib/libx.so (found through the RPATH of app)`.
    pub sentence: &'a str,
    /// Whether the file takes this symbol from another library.
    pub imports: &'a dyn Fn(&str) -> bool,
    /// Only a variable leads to it, and the driver is another machine's, where that may not be set.
    pub is_by_variable: bool,
    /// The probe can load no copy at all.
    pub is_only_copy: bool,
}

/// A function that a file takes from the driver of another machine.
#[derive(Debug)]
pub(crate) struct DriverFunction {
    pub file: String,
    pub symbol: String,
    /// It is looked up at its first call, so the file loads without it.
    pub is_lazy: bool,
    /// The file is opened after the start, as a plug-in is, so less of it is sure to be used.
    pub is_opened_later: bool,
}

impl DriverFunction {
    /// Tempers a remark that the function is missing, if the file starts without it.
    pub fn when_missing(&self, remark: Problem) -> Problem {
        if !self.is_lazy || remark.impact == Impact::Note {
            return remark;
        }
        let impact = if self.is_opened_later { Impact::Warning } else { Impact::Unknown };
        Problem::new(impact, remark.message + "; it starts, and fails when it calls it")
            .with_optional_fix(remark.fix)
    }
}

/// What a program asks of a device and its driver, apart from loading compiled code.
pub(crate) trait Demand: fmt::Debug + Send + Sync {
    /// The facts that judging it needs, the most telling last. The probe that runs while files are
    /// read has those of the backend's `GpuCode`; any other costs a second probe.
    fn facts(&self) -> Vec<FactRef>;
    fn judge(&self, device: &Subject<'_>) -> Judgement;

    /// If a profile named it: the file, and what followed its path.
    fn source(&self) -> Option<(&Path, String)> {
        None
    }
}
