//! Gathers the modules of one program, library or object file while it is read, and works out which toolkit built them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::cubin::Cubin;
use super::module::{CodeObject, Module, has_ptx};
use super::release::{self, Toolkit};
use super::runtime::toolkit_of_runtime;
use super::summary::check_distinct_code;
use crate::binary::{Region, Unread};

/// How many cubins are asked for the toolkit's version before giving up.
const MAX_CUBINS_ASKED: usize = 4;
/// The most modules in one object. cuFFT has over 10,000.
const MAX_MODULES: usize = 1_000_000;

/// The part of an object that holds a module, which tells who loads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    /// The CUDA runtime loads the module.
    Loaded,
    /// The module is input for device linking.
    Relocatable,
    /// The module lies among the file's data, for the file's own code to load.
    Data,
}

impl Section {
    /// Recognises a section by its name, of which a PE image keeps only eight characters.
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b".nv_fatbin" | b".nv_fatb" => Some(Self::Loaded),
            b"__nv_relfatbin" | b"__nv_rel" => Some(Self::Relocatable),
            _ => None,
        }
    }
}

/// Where the modules of one section lie, by their code and by whether they are empty.
type ByCode<'a> = BTreeMap<(BTreeSet<CodeObject>, bool), Vec<Source<'a>>>;

/// Where a module's kernels can be read.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// The entries of a module in a fat binary.
    Fatbin(Region<'a>),
    Cubin(Region<'a>),
    Ptx(Region<'a>),
}

/// The modules of one object that have the same code.
pub(super) struct ModuleGroup<'a> {
    pub module: Module,
    /// Whether they have neither kernels nor variables.
    pub is_empty: bool,
    /// Whether they lie in [`Section::Data`].
    pub is_data: bool,
    /// Where each of them lies.
    pub sources: Vec<Source<'a>>,
}

/// The modules that have been found so far in one object.
#[derive(Default)]
pub(super) struct ObjectModules<'a> {
    loaded: ByCode<'a>,
    relocatable: ByCode<'a>,
    data: ByCode<'a>,
    /// How many modules there are in all.
    count: usize,
    /// How many code objects the distinct modules have in all.
    distinct_code: usize,
    /// The newest toolkit that anything in the file points to.
    toolkit: Option<Toolkit>,
    /// How many cubins were asked for the toolkit. It jumps to [`MAX_CUBINS_ASKED`] once one answers.
    cubins_asked: usize,
    has_parsed_cubin: bool,
    /// The first thing wrong inside an entry, as opposed to its header.
    deferred_error: Option<anyhow::Error>,
}

impl<'a> ObjectModules<'a> {
    /// Records one module. It fails if the object has more than gpugate's limits allow.
    pub fn add(
        &mut self,
        section: Section,
        code: BTreeSet<CodeObject>,
        is_empty: bool,
        source: Source<'a>,
    ) -> Result<()> {
        for isa in code.iter().filter_map(|code| code.isa) {
            self.toolkit = self.toolkit.max(release::first_with_isa(isa).map(Toolkit::from));
        }
        let modules = match section {
            Section::Loaded => &mut self.loaded,
            Section::Relocatable => &mut self.relocatable,
            Section::Data => &mut self.data,
        };
        let size = code.len();
        let sources = modules.entry((code, is_empty)).or_default();
        if sources.is_empty() {
            self.distinct_code += size;
        }
        sources.push(source);
        self.count += 1;
        ensure!(self.count <= MAX_MODULES, "more than the limit of {MAX_MODULES} modules");
        check_distinct_code(self.distinct_code)
    }

    pub fn has_modules(&self) -> bool {
        self.count > 0
    }

    /// Tells whether the runtime loads any module that is not empty.
    pub fn has_code(&self) -> bool {
        self.loaded.keys().any(|(_, is_empty)| !is_empty)
    }

    /// Tells whether it is still worth opening a cubin to learn the toolkit.
    pub fn wants_cubin(&self) -> bool {
        self.cubins_asked < MAX_CUBINS_ASKED
    }

    /// Records what a cubin says of the toolkit. `None` stands for a cubin that could not be looked into.
    pub fn record_cubin(&mut self, cubin: Option<&Cubin>) {
        let toolkit = cubin.and_then(|cubin| cubin.toolkit);
        self.has_parsed_cubin |= cubin.is_some();
        self.cubins_asked += if toolkit.is_some() { MAX_CUBINS_ASKED } else { cubin.is_some().into() };
        self.toolkit = self.toolkit.max(toolkit.map(Toolkit::from));
    }

    /// Holds back an error from inside an entry until the whole file has been seen.
    pub fn defer_error<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.deferred_error.get_or_insert(error)).ok()
    }

    /// Records a library that the file is linked against, whose name may tell the toolkit.
    pub fn record_library(&mut self, name: &str) {
        self.toolkit = self.toolkit.max(toolkit_of_runtime(name));
    }

    /// Returns the modules that a program would load, in groups with the same code. `name` is the object's, for the
    /// notice that is added to `unread` if only headers could be read.
    pub fn finish(self, name: &str, unread: &mut Unread) -> Result<Vec<ModuleGroup<'a>>> {
        // If another cubin parsed, report this failure as corruption. If none did, the likelier
        // cause is an encoding that gpugate does not know, and the headers are still right.
        match self.deferred_error {
            Some(error) if self.has_parsed_cubin => return Err(error),
            Some(_) => {
                unread.add(name, "its code is damaged or in an unknown encoding; only headers were read")
            }
            None => {}
        }
        // Before device linking, the relocatable modules are all that there is.
        let mut groups = if self.loaded.is_empty() {
            group_with_link_inputs(self.relocatable, ByCode::new(), self.toolkit)
        } else {
            group_with_link_inputs(self.loaded, self.relocatable, self.toolkit)
        };
        for ((code, is_empty), sources) in self.data {
            let module = Module { code, toolkit: self.toolkit, ..Module::default() };
            groups.push(ModuleGroup { module, is_empty, is_data: true, sources });
        }
        Ok(groups)
    }
}

/// Makes a group of each of `modules`. Those that device linking made get the code of the `inputs` that went into it.
fn group_with_link_inputs<'a>(
    modules: ByCode<'a>,
    inputs: ByCode<'a>,
    toolkit: Option<Toolkit>,
) -> Vec<ModuleGroup<'a>> {
    let inputs: BTreeSet<_> =
        inputs.into_keys().filter(|(_, is_empty)| !is_empty).map(|(code, _)| code).collect();
    // Linking for PTX alone leaves a module with no entries.
    let empty_module_is_linked =
        !inputs.is_empty() && modules.keys().all(|(code, is_empty)| *is_empty || has_ptx(code));
    let mut groups = Vec::new();
    for ((code, is_empty), sources) in modules {
        let is_linked = !has_ptx(&code) && (!is_empty || empty_module_is_linked);
        let linked_from = if is_linked { inputs.clone() } else { BTreeSet::new() };
        let is_empty = is_empty && !linked_from.iter().any(has_ptx);
        let module = Module { code, linked_from, toolkit };
        groups.push(ModuleGroup { module, is_empty, is_data: false, sources });
    }
    groups
}
