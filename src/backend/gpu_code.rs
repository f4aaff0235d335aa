//! What a backend provides so that the GPU code in a program can be found and judged.
//!
//! A backend's [`GpuCode`] makes a [`Build`] in one of two ways: from files, through a [`Scanner`], or from the
//! targets that a profile lists. The build then gives a [`Judgement`] for each device.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::binary::{Files, Visitor, file_name};
use crate::model::{FactRef, Facts, Problem, Subject};
use crate::system::System;
use crate::text::Glob;

/// One backend's kind of compiled code.
pub(crate) trait GpuCode: Sync {
    /// Makes a scanner that looks for this kind of code in files.
    fn scanner(&self, optional: &Optional) -> Box<dyn Scanner>;

    /// Lists the facts that are needed to judge a build. Put the most important last: if several are unknown, the
    /// user is told how to learn the last of them.
    fn facts(&self) -> Vec<FactRef>;

    /// Checks one word of a profile's `targets`.
    fn check_target(&self, word: &str) -> Result<(), CodeMistake>;

    /// Checks a profile's `toolkit`.
    fn check_toolkit(&self, _text: &str) -> Result<(), CodeMistake> {
        Err(CodeMistake { message: "this code needs no toolkit".to_owned(), help: "leave it out" })
    }

    /// Makes the build that a profile describes. The words have passed the two checks above.
    fn described(&self, targets: &[&str], toolkit: Option<&str>) -> Arc<dyn Build>;

    /// Lists targets in several spellings, for help texts. The first two make a sensible list.
    fn example_targets(&self) -> &'static [&'static str];

    /// Makes up the facts of a platform with the newest driver, and of a GPU of this target. Gives `None` for a
    /// target that is no GPU's.
    fn made_up_gpu_for(&self, _target: &str) -> Option<(Facts, Facts)> {
        None
    }
}

/// A mistake in a profile's description of a build.
pub(crate) struct CodeMistake {
    pub message: String,
    /// What to write instead.
    pub help: &'static str,
}

/// A visitor that gathers one backend's code from the files under a path.
pub(crate) trait Scanner: Visitor {
    /// Names the files in which it found code, so that the links between them can be followed. A scanner of code
    /// that no file links, such as shaders, names none.
    fn files(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Makes a build of what it found. If it found no code, the error may hold a clause that says what there is
    /// instead, such as "only modules without kernels".
    fn finish(self: Box<Self>, layout: Arc<Layout>) -> Result<Arc<dyn Build>, Option<&'static str>>;
}

/// What is known of a build beyond its code: how its files belong together, and what it can do without.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub files: Files,
    pub optional: Optional,
    /// Whether one process is known to load every file, so that none is a variant or an extension.
    pub loaded_together: bool,
}

/// The patterns of a profile's `optional`, which name the files and kernels that a program can do without.
#[derive(Clone, Debug, Default)]
pub(crate) struct Optional(Vec<Glob>);

impl Optional {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|pattern| Glob::new(pattern)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Tells whether any of the patterns matches `text`.
    pub fn names(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text))
    }

    /// Tells whether a pattern matches a file's path within the build, or its name alone.
    pub fn names_file(&self, path: &str) -> bool {
        self.names(path) || self.names(file_name(path))
    }
}

/// A program's code for one backend.
pub(crate) trait Build: fmt::Debug + Send + Sync {
    /// Finds out whether the code runs on a device. Messages call the build `name`: a path, or "the build".
    fn judge(&self, name: &str, device: &Subject<'_>) -> Judgement;

    /// Lists the build's targets, spelt as in a profile.
    fn targets(&self) -> Vec<String>;

    /// Returns the version of the toolkit that made the build, if that is known.
    fn toolkit(&self) -> Option<String> {
        None
    }

    /// Reduces the build to its targets and toolkit, which a profile can state with no file at hand. Gives `None`
    /// if some device would then get another verdict.
    fn as_described(&self) -> Option<Arc<dyn Build>>;

    /// Describes the build for the `inspect` command. `unread` is about the files that could not be read.
    fn inspect(&self, path: String, unread: Option<Problem>) -> Box<dyn Inspection>;

    /// Tells whether the build holds only graphics shaders, which cannot stand in for another backend's kernels.
    fn only_draws(&self) -> bool {
        false
    }

    /// Names the build's file that is a copy of the API's runtime, if it has one.
    fn bundled_runtime_file(&self) -> Option<&str> {
        None
    }

    /// Returns the build as it is in a program that brings the runtime which it was built with. Gives `None` if
    /// that makes no difference.
    fn assuming_bundled_runtime(&self) -> Option<Arc<dyn Build>> {
        None
    }

    /// Returns the build as it is in a process that has loaded `runtime`. Gives `None` if that makes no difference.
    fn with_runtime(&self, _runtime: &ProcessLibrary<'_>) -> Option<Arc<dyn Build>> {
        None
    }
}

/// A library that a process loads.
#[derive(Clone, Copy)]
pub(crate) struct ProcessLibrary<'a> {
    /// The system that has the library's file.
    pub system: &'a dyn System,
    /// The name by which the library was asked for.
    pub name: &'a str,
    /// The library's file. A library that another machine's driver provides has none here.
    pub path: Option<&'a Path>,
    /// Whether the probe may have loaded this very file, because it lies where any program would find it.
    pub may_be_the_probed_copy: bool,
}

/// What the `inspect` command prints of a build, as text and as JSON.
pub(crate) trait Inspection: fmt::Display + erased_serde::Serialize {}

erased_serde::serialize_trait_object!(Inspection);

/// The result of judging a build or a demand on one device. It passes unless a problem is a failure or unknown.
pub(crate) struct Judgement {
    /// What was needed, as a report shows it.
    pub wanted: String,
    /// What the device has, as a report shows it.
    pub found: String,
    pub problems: Vec<Problem>,
}

impl Judgement {
    /// The judgement that has nothing to say.
    pub const PASS: Self = Self { wanted: String::new(), found: String::new(), problems: Vec::new() };
}

/// A build tool, in whose spelling the `arch` command prints the targets of GPUs.
#[cfg(feature = "cli")]
#[derive(Clone, Copy)]
pub(crate) enum Tool {
    /// No tool: the targets are spelt as their vendor does.
    Plain,
    Kokkos,
    Cmake,
    /// The backend's compiler, such as nvcc.
    Compiler,
    Torch,
}

/// Why `arch` has no value for a [`Tool`]. Each variant holds the message.
#[cfg(feature = "cli")]
pub(crate) enum Refusal {
    /// The tool has no spelling for a target.
    Unsupported(String),
    /// The tool takes one target, and the GPUs have several.
    Mixed(String),
    /// The target of a GPU is not known.
    Unknown(String),
}
