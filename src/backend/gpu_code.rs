//! What a backend provides so that a program's compiled code can be judged.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::layout::{Layout, Optional};
use crate::binary::Visitor;
use crate::model::{FactRef, Facts, Problem, Subject};
use crate::system::System;

/// One backend's kind of compiled code.
pub(crate) trait GpuCode: Sync {
    fn scanner(&self, optional: &Optional) -> Box<dyn Scanner>;
    /// The facts that judging it needs, the most telling last.
    fn facts(&self) -> Vec<FactRef>;
    /// Checks one word of `targets`.
    fn check_target(&self, word: &str) -> Result<(), CodeMistake>;
    fn check_toolkit(&self, text: &str) -> Result<(), CodeMistake>;
    /// The build that a profile describes, in words that have been checked.
    fn described(&self, targets: &[&str], toolkit: Option<&str>) -> Arc<dyn Build>;
    /// Targets in several spellings, for help texts. The first two make a sensible list.
    fn example_targets(&self) -> &'static [&'static str];
    /// The facts of a platform with the newest driver, and of a GPU of this target. `None` if it is no GPU's.
    fn gpu_of(&self, _target: &str) -> Option<(Facts, Facts)> {
        None
    }
}

pub(crate) struct CodeMistake {
    pub message: String,
    pub help: &'static str,
}

/// Gathers the code of one backend from the files under a path.
pub(crate) trait Scanner: Visitor {
    /// The names of the files in which it found code.
    fn files(&self) -> Vec<&str>;
    /// If there is no code, the error says what there is instead, if that is worth saying.
    fn finish(self: Box<Self>, layout: Arc<Layout>) -> Result<Arc<dyn Build>, Option<&'static str>>;
}

/// A program's code for one backend.
pub(crate) trait Build: fmt::Debug + Send + Sync {
    /// `name` is what to call the build: a path, or `the build`.
    fn judge(&self, name: &str, device: &Subject<'_>) -> Judgement;
    /// As a profile writes them.
    fn targets(&self) -> Vec<String>;
    fn toolkit(&self) -> Option<String>;
    /// The same as targets and a toolkit, which need no file at hand, if every device would fare the same.
    fn as_described(&self) -> Option<Arc<dyn Build>>;
    /// `unread` is about what could not be read.
    fn inspect(&self, path: String, unread: Option<Problem>) -> Box<dyn Inspection>;

    /// Whether it holds only graphics shaders, which cannot stand in for another backend's kernels.
    fn only_draws(&self) -> bool {
        false
    }

    /// The name of its file that is a copy of the API's runtime, if it has one.
    fn own_runtime(&self) -> Option<&str> {
        None
    }

    /// The same build in a program that brings the runtime which it was built with, if that makes a difference.
    fn with_bundled_runtime(&self) -> Option<Arc<dyn Build>> {
        None
    }

    /// The same build in a process that has this runtime, if that makes a difference.
    fn with_runtime(&self, _: &ProcessLibrary<'_>) -> Option<Arc<dyn Build>> {
        None
    }
}

/// A library that a process loads.
#[derive(Clone, Copy)]
pub(crate) struct ProcessLibrary<'a> {
    pub system: &'a dyn System,
    /// What was asked for.
    pub name: &'a str,
    /// `None` if it is another machine's.
    pub path: Option<&'a Path>,
    /// It lies where the probe looks too.
    pub may_be_probed: bool,
}

/// What `inspect` prints, as text and as JSON.
pub(crate) trait Inspection: fmt::Display + erased_serde::Serialize {}

erased_serde::serialize_trait_object!(Inspection);

/// The build runs on the device unless one of the problems is a failure or unknown.
pub(crate) struct Judgement {
    pub wanted: String,
    pub found: String,
    pub problems: Vec<Problem>,
}
