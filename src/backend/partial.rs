//! Decides how much it matters that only a part of a build's code loads on a device.
//!
//! Code that does not load may be a specialised path for other GPUs, which deserves a note, or a gap that makes the
//! program fail. A backend says what becomes of each module, and the rules here are the same for all backends.

use std::collections::{BTreeMap, BTreeSet};

use super::gpu_code::Layout;
use crate::binary::without_numbers;

/// Code for this many GPU generations is *general*: it is meant to run everywhere. A path for one feature has fewer.
const GENERAL_GENERATIONS: usize = 3;

/// How a file uses its code, for the well-known libraries that a backend lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    /// The backend knows nothing special of the file.
    #[default]
    Unlisted,
    /// The library has kernels for single GPU generations, and calls only those that suit the device.
    PerGeneration,
    /// The library is the GPU vendor's, and ships with other people's code. It calls only the kernels that suit
    /// the device, and falls back on others if the driver refuses some.
    Vendor,
    /// Programs link the library, and call it only where it is supported.
    Auxiliary,
    /// The file is one of a series, each for one GPU, and the series has none for this GPU.
    Series,
}

/// What becomes of a module on the device that is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Loads,
    /// Whether the module loads depends on something that is not known.
    Undecided,
    /// The module's code is all for newer GPUs, or for the features of one architecture.
    Specialised,
    /// The module is one of several that the program picks from by the device, and another of them loads.
    Alternative,
    /// The module has no code for the device, though it has general code for older ones.
    NoCode,
    /// The module has code for the device, which the driver cannot use.
    Refused,
    /// The module has code for the device, which a setting makes the driver ignore.
    Ignored,
}

/// The modules of one file that have code for the same targets.
pub(crate) struct Group<'a, T> {
    /// The number of modules.
    pub count: usize,
    pub state: State,
    /// The number of GPU generations that each module has code for.
    pub generations: usize,
    /// Whether the profile's `optional` names all the modules' kernels.
    pub optional: bool,
    /// The names of some of the modules' kernels, if those were read.
    pub kernels: &'a [String],
    /// What the backend needs in order to explain the state.
    pub detail: T,
}

impl<T> Group<'_, T> {
    /// Tells whether the code was meant to run on this GPU too, and not only on newer ones.
    fn is_general(&self) -> bool {
        self.state != State::Specialised || self.generations >= GENERAL_GENERATIONS
    }
}

/// The GPU code of one file.
pub(crate) struct FileCode<'a, T> {
    /// The file's path within the build.
    pub name: &'a str,
    pub role: Role,
    pub groups: Vec<Group<'a, T>>,
}

/// What part of a build fails to load. The variants ascend in severity, and comparisons rely on that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Extent<'a> {
    /// Code that the program can do without: a specialised path, a variant, an extension for newer GPUs, or what
    /// `optional` names.
    Spare,
    /// Some modules of a file whose other modules load.
    Modules,
    /// A whole file that may be needed.
    File,
    /// A whole package, beside others that load. Holds its name.
    Package(&'a str),
    /// A whole file that is loaded when the program starts. Holds the file that needs it, if that is known.
    Required(Option<&'a str>),
    /// All the code that the build cannot do without.
    Everything,
}

/// The groups of one file that do not load and have the same [`Extent`].
pub(super) struct Shortfall<'a, T> {
    pub extent: Extent<'a>,
    pub file: &'a FileCode<'a, T>,
    pub groups: Vec<&'a Group<'a, T>>,
}

/// What to assume of the modules whose state is [`State::Undecided`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Assumption {
    UndecidedLoads,
    UndecidedFails,
}

/// Finds the code that does not load.
pub(super) fn find_shortfalls<'a, T>(
    layout: &'a Layout,
    files: &'a [FileCode<'a, T>],
    assumption: Assumption,
) -> Vec<Shortfall<'a, T>> {
    let rules = CoverageRules { layout, files, assumption };
    if files.iter().flat_map(|file| &file.groups).all(|group| rules.loads(group)) {
        return Vec::new();
    }
    let overview = rules.overview();
    let mut shortfalls = Vec::new();
    for file in files {
        let whole_file = (rules.loading_modules(file) == 0).then(|| rules.extent_of_file(file, &overview));
        let mut by_extent: BTreeMap<Extent, Vec<_>> = BTreeMap::new();
        for group in file.groups.iter().filter(|group| !rules.loads(group)) {
            let extent = whole_file.unwrap_or_else(|| rules.extent_of_group(file, group));
            by_extent.entry(extent).or_default().push(group);
        }
        shortfalls.extend(by_extent.into_iter().map(|(extent, groups)| Shortfall { extent, file, groups }));
    }
    shortfalls
}

/// The rules that give each piece of a build's unloaded code its [`Extent`].
struct CoverageRules<'a, T> {
    layout: &'a Layout,
    files: &'a [FileCode<'a, T>],
    assumption: Assumption,
}

/// What has to be known of the whole build to judge a file of which nothing loads.
struct Overview<'a> {
    /// For each package that has a file which is not spare, the number of its modules that load.
    loading_by_package: BTreeMap<&'a str, usize>,
    /// Whether none of the code that matters loads.
    nothing_runs: bool,
    /// The [`CoverageRules::variant_key`] of each file of which something loads.
    loading_variants: BTreeSet<(&'a str, String)>,
    /// The files that are linked by a program, or by a file whose GPU code loads.
    required: LinkedFiles<'a>,
    /// The files that are linked by any usable file, even by a library that has no GPU code and may be unused.
    maybe_required: LinkedFiles<'a>,
}

/// Maps the position of a file in the layout to the name of a file that links it, directly or not.
type LinkedFiles<'a> = BTreeMap<usize, &'a str>;

impl<'a, T> CoverageRules<'a, T> {
    fn loads(&self, group: &Group<T>) -> bool {
        group.state == State::Loads
            || (group.state == State::Undecided && self.assumption == Assumption::UndecidedLoads)
    }

    /// Counts the modules of a file that load.
    fn loading_modules(&self, file: &FileCode<T>) -> usize {
        file.groups.iter().filter(|group| self.loads(group)).map(|group| group.count).sum()
    }

    /// Tells whether the program can do without the whole file.
    fn is_spare(&self, file: &FileCode<T>) -> bool {
        file.role == Role::Auxiliary
            || self.layout.optional.names_file(file.name)
            || file.groups.iter().all(|group| group.optional)
    }

    /// Names the package that a file belongs to. The name is empty if there is none.
    fn package_of(&self, file: &FileCode<T>) -> &'a str {
        let files = &self.layout.files;
        files.index(file.name).map_or("", |index| &files.all[index].package)
    }

    /// Returns a value that is the same for the variants of a file, such as `ops_sm80.so` and `ops_sm90.so`.
    fn variant_key(&self, file: &FileCode<T>) -> (&'a str, String) {
        (self.package_of(file), without_numbers(file.name.trim_end_matches(".zst")))
    }

    /// Judges modules that do not load, in a file where others do.
    fn extent_of_group(&self, file: &FileCode<T>, group: &Group<T>) -> Extent<'a> {
        if self.is_spare(file) || group.optional {
            return Extent::Spare;
        }
        // A library that chooses its kernels by the device supports this one if its most general code loads, which
        // is the code for the most GPU generations.
        let most_generations = file.groups.iter().map(|group| group.generations).max();
        let most_general = || file.groups.iter().filter(|group| Some(group.generations) == most_generations);
        let is_supported = most_general().any(|group| self.loads(group));
        let general_modules: usize = most_general().map(|group| group.count).sum();
        let loading_modules = self.loading_modules(file);
        let is_gap = match (file.role, group.state) {
            (_, State::Ignored) => true,
            (Role::Vendor, _) => !is_supported && general_modules > loading_modules,
            (Role::PerGeneration, State::NoCode | State::Specialised) => !is_supported,
            (_, State::Alternative) => false,
            // Code for newer GPUs is a gap only if it is the file's main code. The few modules that do load may then
            // belong to a library that was linked into the file.
            (_, State::Specialised) => group.is_general() && group.count > loading_modules,
            _ => true,
        };
        if is_gap { Extent::Modules } else { Extent::Spare }
    }

    /// Judges a file of which nothing loads.
    fn extent_of_file(&self, file: &FileCode<T>, overview: &Overview<'a>) -> Extent<'a> {
        let index = self.layout.files.index(file.name);
        let package = self.package_of(file);
        // Even if every file is spare, the program needs one of them.
        let has_only_spare_files = overview.loading_by_package.is_empty();
        if self.is_spare(file) && !(overview.nothing_runs && has_only_spare_files) {
            return Extent::Spare;
        }
        if overview.nothing_runs {
            return Extent::Everything;
        }
        if self.layout.loaded_together {
            return Extent::Required(None);
        }
        if let Some(needed_by) = index.and_then(|index| overview.required.get(&index)) {
            return Extent::Required(Some(needed_by));
        }
        if overview.loading_variants.contains(&self.variant_key(file)) {
            return Extent::Spare;
        }
        if overview.loading_by_package.get(package).is_none_or(|modules| *modules == 0) {
            return Extent::Package(package);
        }
        let may_be_loaded = index.is_some_and(|index| {
            overview.maybe_required.contains_key(&index) || self.layout.files.all[index].is_program
        });
        // An extension for newer GPUs is called only on those. One with general code was meant for this GPU too.
        let is_meant_for_device = file.role != Role::Vendor && file.groups.iter().any(Group::is_general);
        if may_be_loaded || file.role == Role::Series || is_meant_for_device {
            Extent::File
        } else {
            Extent::Spare
        }
    }

    fn overview(&self) -> Overview<'a> {
        let loading_by_package = self.count_loading_by_package();
        let loading_files = || self.files.iter().filter(|file| self.loading_modules(file) > 0);
        let nothing_runs = if loading_by_package.is_empty() {
            !self.layout.loaded_together && loading_files().next().is_none()
        } else {
            loading_by_package.values().all(|modules| *modules == 0)
        };
        let links = self.link_graph();
        let has_code_or_is_program = |index| links.has_code(index) || self.layout.files.all[index].is_program;
        let is_any_file = |_| true;
        Overview {
            loading_by_package,
            nothing_runs,
            loading_variants: loading_files().map(|file| self.variant_key(file)).collect(),
            required: links.loaded_with(&has_code_or_is_program),
            maybe_required: links.loaded_with(&is_any_file),
        }
    }

    /// Counts the modules that load in each package, leaving out the spare files.
    fn count_loading_by_package(&self) -> BTreeMap<&'a str, usize> {
        let mut packages: BTreeMap<&str, Vec<&FileCode<T>>> = BTreeMap::new();
        for file in self.files.iter().filter(|file| !self.is_spare(file)) {
            packages.entry(self.package_of(file)).or_default().push(file);
        }
        packages.into_iter().map(|(name, files)| (name, self.count_loading_in_package(&files))).collect()
    }

    /// Counts the modules that load in the files of one package. The vendor's libraries count only if there is
    /// nothing else: that a bundled library loads says nothing of the code that it was bundled with.
    fn count_loading_in_package(&self, files: &[&FileCode<T>]) -> usize {
        let is_all_vendors = files.iter().all(|file| file.role == Role::Vendor);
        let counted = files.iter().filter(|file| is_all_vendors || file.role != Role::Vendor);
        counted.map(|file| self.loading_modules(file)).sum()
    }

    fn link_graph(&self) -> LinkGraph<'a> {
        let mut code = BTreeMap::new();
        for file in self.files {
            if let Some(index) = self.layout.files.index(file.name) {
                let loads_nothing = self.loading_modules(file) == 0;
                code.insert(index, CodeSummary { loads_nothing, is_spare: self.is_spare(file) });
            }
        }
        LinkGraph { layout: self.layout, code }
    }
}

/// The files of a build and the links between them. A file is known by its position in the layout.
struct LinkGraph<'a> {
    layout: &'a Layout,
    /// The files that have GPU code.
    code: BTreeMap<usize, CodeSummary>,
}

/// What the [`LinkGraph`] needs to know of a file's GPU code.
struct CodeSummary {
    loads_nothing: bool,
    is_spare: bool,
}

impl<'a> LinkGraph<'a> {
    fn has_code(&self, index: usize) -> bool {
        self.code.contains_key(&index)
    }

    /// Tells whether the file has GPU code, of which none loads.
    fn is_unusable(&self, index: usize) -> bool {
        self.code.get(&index).is_some_and(|code| code.loads_nothing)
    }

    fn is_spare(&self, index: usize) -> bool {
        match self.code.get(&index) {
            Some(code) => code.is_spare,
            None => self.layout.optional.names_file(&self.layout.files.all[index].name),
        }
    }

    /// Finds the files that are linked, directly or not, by the usable files that `is_root` accepts.
    fn loaded_with(&self, is_root: &dyn Fn(usize) -> bool) -> LinkedFiles<'a> {
        let files = &self.layout.files.all;
        let roots = (0..files.len())
            .filter(|&index| is_root(index) && !self.is_unusable(index) && !self.is_spare(index));
        let mut pending: Vec<(usize, &str)> = roots.map(|index| (index, &*files[index].name)).collect();
        let mut reached = LinkedFiles::new();
        while let Some((index, root)) = pending.pop() {
            // A link has several candidates if libraries share a name. The loader may then find one that works, so
            // the link is followed only if none does.
            let certain_links = files[index].links.iter().filter(|candidates| {
                candidates.len() == 1 || candidates.iter().all(|&candidate| self.is_unusable(candidate))
            });
            for &linked in certain_links.flatten() {
                if !self.is_spare(linked) && !reached.contains_key(&linked) {
                    reached.insert(linked, root);
                    pending.push((linked, root));
                }
            }
        }
        reached
    }
}
