//! Holds all that is known of one build's CUDA code, whether it was found under a path or described by a profile.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::module::{Module, Modules};
use super::target::Target;
use crate::backend::gpu_code::Layout;
use crate::backend::kernel_names::AlikeModules;
use crate::backend::partial::Role;

/// The most code objects that the distinct modules of a build may have in all. Modules with the same code share a
/// record, so PyTorch's libraries need fewer than a hundred.
const MAX_DISTINCT_CODE: usize = 100_000;

/// The CUDA code of one build.
#[derive(Debug, Default)]
pub(crate) struct Summary {
    /// The modules that are judged, which are those with kernels or variables.
    pub build: Modules,
    /// How many modules have neither kernels nor variables.
    pub empty_modules: usize,
    /// How many modules have each target, empty ones included, as `cuobjdump` lists them.
    pub targets: BTreeMap<Target, usize>,
    pub files: Vec<FileModules>,
    /// How the files belong together, and what the build can do without.
    pub layout: Arc<Layout>,
    /// Whether a profile lists the targets, so that no file was read.
    pub is_described: bool,
    /// The count that [`MAX_DISTINCT_CODE`] limits.
    distinct_code: usize,
}

/// A file that holds modules.
#[derive(Debug, Default)]
pub(crate) struct FileModules {
    /// The file's path within the build.
    pub name: String,
    pub role: Role,
    /// How many modules it holds, empty ones included.
    pub count: usize,
    /// Its modules that are not empty, in groups that have the same code and place.
    pub alike: BTreeMap<PlacedModule, AlikeModules>,
}

/// A module, with its place in a file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PlacedModule {
    pub module: Module,
    /// Whether it lies among the file's data, so that the program loads it and the CUDA runtime does not.
    pub is_data: bool,
}

impl Summary {
    /// Makes the summary of a build that a profile describes, as one file without a name.
    pub fn described(build: Modules) -> Self {
        let mut file = FileModules::default();
        for (module, &count) in &build.counts {
            let placed = PlacedModule { module: module.clone(), is_data: false };
            file.alike.insert(placed, AlikeModules { count, is_needed: true, kernels: Vec::new() });
        }
        Self { build, files: vec![file], is_described: true, ..Self::default() }
    }

    /// Counts all modules, empty ones included.
    pub fn module_count(&self) -> usize {
        self.build.module_count() + self.empty_modules
    }

    /// Records `count` modules with the same code.
    pub fn add(&mut self, module: &Module, is_empty: bool, count: usize) -> Result<()> {
        for target in module.all_code().map(|code| code.target).collect::<BTreeSet<_>>() {
            *self.targets.entry(target).or_default() += count;
        }
        if is_empty {
            self.empty_modules += count;
            return Ok(());
        }
        if !self.build.counts.contains_key(module) {
            self.distinct_code +=
                module.code.len() + module.linked_from.iter().map(BTreeSet::len).sum::<usize>();
        }
        *self.build.counts.entry(module.clone()).or_default() += count;
        check_distinct_code(self.distinct_code)
    }
}

/// Refuses a count of code objects past the limit, which only a damaged or hostile file reaches.
pub(super) fn check_distinct_code(distinct_code: usize) -> Result<()> {
    ensure!(
        distinct_code <= MAX_DISTINCT_CODE,
        "more than the limit of {MAX_DISTINCT_CODE} different entries"
    );
    Ok(())
}
