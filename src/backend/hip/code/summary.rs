//! The HIP code under one path.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::module::{Code, Format, Module, Target};
use super::needs::{Release, Runtime};
use super::rocblas::Catalogs;
use crate::backend::kernel_names::Alike;
use crate::backend::layout::Layout;
use crate::backend::partial::Role;

/// From this release on, AMD's compiler writes version 6 of code objects.
const WRITES_VERSION_6: Release = (6, 4);

#[derive(Debug, Default)]
pub(super) struct Summary {
    pub files: Vec<FileModules>,
    pub layout: Arc<Layout>,
    pub rocblas: Catalogs,
    /// The newest copy of the runtime among the files.
    pub own_runtime: Option<OwnRuntime>,
    /// A Python package, whose runtime may come with another package.
    pub is_python: bool,
}

/// A copy of the runtime that is loaded in place of the machine's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OwnRuntime {
    pub version: Runtime,
    pub path: String,
}

/// A file that holds modules.
#[derive(Debug, Default)]
pub(super) struct FileModules {
    pub name: String,
    pub role: Role,
    /// The major version of the runtime that it links.
    pub links: Option<u64>,
    pub alike: BTreeMap<(Module, Loading), Alike>,
}

/// How a module reaches the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loading {
    /// Its file registers it, and the runtime loads it for every visible GPU.
    Registered,
    /// It lies among a file's data, and the program loads it for one GPU.
    Embedded,
    /// The same, as a file of its own.
    Standalone,
}

impl FileModules {
    pub fn count(&self) -> usize {
        self.alike.values().map(|alike| alike.count).sum()
    }
}

impl Summary {
    /// Of a build that a profile describes.
    pub fn described(targets: impl IntoIterator<Item = Target>, toolkit: Option<Release>) -> Self {
        let is_new = toolkit.is_some_and(|release| release >= WRITES_VERSION_6);
        let format = if is_new { Format::CodeObject(6) } else { Format::Unstated };
        let module = Module::of(targets.into_iter().map(|target| Code { target, format }));
        let alike = Alike { count: 1, is_needed: true, kernels: Vec::new() };
        let file = FileModules {
            links: toolkit.map(|(major, _)| major),
            alike: [((module, Loading::Registered), alike)].into(),
            ..FileModules::default()
        };
        Self { files: vec![file], ..Self::default() }
    }

    /// Each with how many there are of it in one file.
    pub fn modules(&self) -> impl Iterator<Item = (&Module, usize)> {
        self.files.iter().flat_map(|file| &file.alike).map(|((module, _), alike)| (module, alike.count))
    }

    pub fn targets(&self) -> BTreeSet<&Target> {
        self.modules().flat_map(|(module, _)| module.targets()).collect()
    }

    /// The oldest release that can have built it, as far as that bears on a verdict.
    pub fn toolkit(&self) -> Option<Release> {
        let major = self.files.iter().filter_map(|file| file.links).min()?;
        let mut formats = self.modules().flat_map(|(module, _)| &module.code).map(|code| code.format);
        let is_new = formats.any(|format| format == Format::CodeObject(6));
        Some(if is_new && major == WRITES_VERSION_6.0 { WRITES_VERSION_6 } else { (major, 0) })
    }
}

/// In the order of their names.
pub(super) fn names<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter(targets.into_iter().map(Target::to_string)))
}
