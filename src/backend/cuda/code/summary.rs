//! The CUDA code under one path.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::module::{Module, Modules};
use super::target::Target;
use crate::backend::kernel_names::Alike;
use crate::backend::layout::Layout;
use crate::backend::partial::Role;

/// Modules with the same code share a record. PyTorch's libraries need fewer than a hundred.
const MAX_DISTINCT_CODE: usize = 100_000;

#[derive(Debug, Default)]
pub(crate) struct Summary {
    /// The modules that count: those with kernels or variables.
    pub build: Modules,
    pub empty_modules: usize,
    /// How many modules have each target, empty ones included, as `cuobjdump` lists them.
    pub targets: BTreeMap<Target, usize>,
    pub files: Vec<FileModules>,
    pub layout: Arc<Layout>,
    /// A profile lists its targets, and no file was read.
    pub is_described: bool,
    distinct_code: usize,
}

/// A file that holds modules.
#[derive(Debug, Default)]
pub(crate) struct FileModules {
    pub name: String,
    pub role: Role,
    /// Empty ones included.
    pub count: usize,
    /// By their code, and whether they lie among the file's data.
    pub alike: BTreeMap<(Module, bool), Alike>,
}

impl Summary {
    /// Of a build that a profile describes.
    pub fn of(build: Modules) -> Self {
        let alike = |(module, count): (&Module, &usize)| {
            ((module.clone(), false), Alike { count: *count, is_needed: true, kernels: Vec::new() })
        };
        let file = FileModules { alike: build.counts.iter().map(alike).collect(), ..FileModules::default() };
        Self { build, files: vec![file], is_described: true, ..Self::default() }
    }

    pub fn module_count(&self) -> usize {
        self.build.module_count() + self.empty_modules
    }

    pub fn add(&mut self, module: &Module, empty: bool, count: usize) -> Result<()> {
        for target in module.all_code().map(|code| code.target).collect::<BTreeSet<_>>() {
            *self.targets.entry(target).or_default() += count;
        }
        if empty {
            self.empty_modules += count;
            return Ok(());
        }
        if !self.build.counts.contains_key(module) {
            self.distinct_code +=
                module.code.len() + module.linked_from.iter().map(BTreeSet::len).sum::<usize>();
        }
        *self.build.counts.entry(module.clone()).or_default() += count;
        check_variety(self.distinct_code)
    }
}

pub(super) fn check_variety(distinct_code: usize) -> Result<()> {
    ensure!(
        distinct_code <= MAX_DISTINCT_CODE,
        "more than the limit of {MAX_DISTINCT_CODE} different entries"
    );
    Ok(())
}
