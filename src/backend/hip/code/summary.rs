//! Holds all that is known of one build's HIP code, whether it was found under a path or described by a profile.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::module::{Code, Format, Module, Target};
use super::needs::{Need, Release, RuntimeVersion};
use super::rocblas::Catalogs;
use crate::backend::gpu_code::Layout;
use crate::backend::hip::patches::Patch;
use crate::backend::kernel_names::AlikeModules;
use crate::backend::partial::Role;

/// From this release on, AMD's compiler writes version 6 of code objects.
const WRITES_VERSION_6: Release = (6, 4);

/// The fewest files that make a series. Fewer may be a fast path for a generation or two.
const SHORTEST_SERIES: usize = 3;

/// The HIP code of one build.
#[derive(Debug, Default)]
pub(super) struct Summary {
    pub files: Vec<FileModules>,
    /// How the files belong together, and what the build can do without.
    pub layout: Arc<Layout>,
    /// The catalogs of rocBLAS among the files.
    pub rocblas: Catalogs,
    /// The newest copy of the runtime among the files.
    pub bundled_runtime: Option<RuntimeCopy>,
    /// Whether the build is a Python package, whose runtime may come with another package.
    pub is_python: bool,
}

/// A copy of the runtime that is loaded in place of the machine's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RuntimeCopy {
    pub version: RuntimeVersion,
    /// What messages call it, which is usually its path.
    pub path: String,
    /// Whether it may be the very one whose version the probe gives.
    pub may_be_the_probed_copy: bool,
    pub patch: Option<Patch>,
}

/// A file that holds modules.
#[derive(Debug, Default)]
pub(super) struct FileModules {
    /// The file's path within the build.
    pub name: String,
    pub role: Role,
    /// The major version of the runtime that it links.
    pub linked_major: Option<u64>,
    /// Its name without the target, if it is one of a series of files that are each for one GPU.
    pub series: Option<String>,
    /// Its modules, in groups that have the same code and are loaded in the same way.
    pub module_groups: BTreeMap<(Module, Loading), AlikeModules>,
}

/// How a module reaches the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loading {
    /// Its file registers it, and the runtime loads it for every visible GPU.
    Registered,
    /// It lies among a file's data, and the program loads it for one GPU.
    Embedded,
    /// It is a whole file, and the program loads it for one GPU.
    Standalone,
}

impl FileModules {
    pub fn count_modules(&self) -> usize {
        self.module_groups.values().map(|group| group.count).sum()
    }

    /// Tells whether the code of some module was moved out of the file.
    pub fn has_moved_code(&self) -> bool {
        self.module_groups.keys().any(|(module, _)| module.code.is_empty())
    }

    /// Returns the name without the target, if the name has one and the file is not one of AMD's libraries.
    fn name_without_target(&self) -> Option<String> {
        let target = regex!(r"gfx[0-9][0-9a-f]*(?:(?:-[0-9])?-generic)?(?:[-:_](?:xnack|sramecc)[-+]?)*");
        let has_target = self.role == Role::Unlisted && target.is_match(&self.name);
        has_target.then(|| target.replace_all(&self.name, "").into_owned())
    }
}

impl Summary {
    /// Makes the summary of a build that a profile describes, as one module in one file without a name.
    pub fn described(targets: impl IntoIterator<Item = Target>, toolkit: Option<Release>) -> Self {
        let writes_version_6 = toolkit.is_some_and(|release| release >= WRITES_VERSION_6);
        let format = if writes_version_6 { Format::CodeObject(6) } else { Format::Unstated };
        let module = Module::of(targets.into_iter().map(|target| Code { target, format }));
        let group = AlikeModules { count: 1, is_needed: true, kernels: Vec::new() };
        let file = FileModules {
            linked_major: toolkit.map(|release| RuntimeVersion::of_release(release).least_major()),
            module_groups: [((module, Loading::Registered), group)].into(),
            ..FileModules::default()
        };
        Self { files: vec![file], ..Self::default() }
    }

    /// Restates the build as a profile can describe it, by targets and a toolkit alone. Gives `None` if that could
    /// change a verdict: where modules differ, or where the files ask more of the runtime than the toolkit implies.
    pub fn as_described(&self) -> Option<Self> {
        if self.bundled_runtime.is_some() || self.is_python || !self.rocblas.targets().is_empty() {
            return None;
        }
        let described = Self::described(self.targets().into_iter().cloned(), self.toolkit());
        let (described_module, _) = described.modules().next()?;
        let needs = greatest_needs(described_module);
        let linked_major = described.files.first()?.linked_major;
        let is_like_described = |(module, loading): &(Module, Loading)| {
            *loading == Loading::Registered && greatest_needs(module) == needs
        };
        let is_uniform = self.files.iter().all(|file| {
            file.linked_major == linked_major && file.module_groups.keys().all(is_like_described)
        });
        let can_be_written =
            !needs.is_empty() && needs.iter().all(|(target, _)| !matches!(target, Target::Other(_)));
        (is_uniform && can_be_written).then_some(described)
    }

    /// Marks the files that form a series. Blender, for example, has `kernel_gfx1030.fatbin`, `kernel_gfx1100.fatbin`
    /// and so on, and needs only the GPU's.
    pub fn mark_files_made_for_one_gpu_each(&mut self) {
        let mut lengths: BTreeMap<String, usize> = BTreeMap::new();
        for series in self.files.iter().filter_map(FileModules::name_without_target) {
            *lengths.entry(series).or_default() += 1;
        }
        for file in &mut self.files {
            file.series = file.name_without_target().filter(|series| lengths[series] >= SHORTEST_SERIES);
        }
    }

    /// Lists each file's distinct modules, with how many of each the file has.
    pub fn modules(&self) -> impl Iterator<Item = (&Module, usize)> {
        self.files
            .iter()
            .flat_map(|file| &file.module_groups)
            .map(|((module, _), group)| (module, group.count))
    }

    pub fn targets(&self) -> BTreeSet<&Target> {
        self.modules().flat_map(|(module, _)| module.targets()).collect()
    }

    /// Gives the oldest release of HIP that reads all of the code, if anything sets a floor.
    pub fn oldest_runtime(&self) -> Option<Release> {
        let mut floors: Vec<Release> =
            self.files.iter().filter_map(|file| Some((file.linked_major?, 0))).collect();
        for (module, _) in self.modules() {
            let needs = module.code.iter().flat_map(|code| Need::of(module, code));
            floors.extend(needs.filter(|need| *need != Need::Bitcode).filter_map(Need::since));
        }
        floors.into_iter().max()
    }

    /// Gives the oldest release that can have built it, as far as that bears on a verdict.
    pub fn toolkit(&self) -> Option<Release> {
        let major = self.files.iter().filter_map(|file| file.linked_major).min()?;
        let mut formats = self.modules().flat_map(|(module, _)| &module.code).map(|code| code.format);
        let has_version_6 = formats.any(|format| format == Format::CodeObject(6));
        let (major_of_version_6, _) = WRITES_VERSION_6;
        Some(if has_version_6 && major == major_of_version_6 { WRITES_VERSION_6 } else { (major, 0) })
    }
}

/// Pairs each target of a module with the most that its code asks of the runtime. Version 5 is left out, since every
/// runtime in use reads it.
fn greatest_needs(module: &Module) -> BTreeSet<(Target, Option<Need>)> {
    let greatest = |code| Need::of(module, code).filter(|need| *need != Need::Version5).max();
    module.code.iter().map(|code| (code.target.clone(), greatest(code))).collect()
}

/// Lists the names of targets in alphabetical order, each once.
pub(super) fn sorted_names<'a>(targets: impl IntoIterator<Item = &'a Target>) -> Vec<String> {
    let names: BTreeSet<String> = targets.into_iter().map(Target::to_string).collect();
    names.into_iter().collect()
}
