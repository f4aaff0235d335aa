//! Gathers the modules of one program, library or object file while it is read, and works out which toolkit built them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::cubin::Cubin;
use super::module::{CodeObject, Module, has_ptx};
use super::release::{self, Toolkit};
use super::runtime::toolkit_of_runtime;
use super::summary::check_distinct_code;
use crate::binary::{Region, Unread};

/// How many cubins are read for the toolkit's version before giving up.
const MAX_CUBINS_READ: usize = 4;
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

/// What a module holds. The modules of a section that agree in this share one record.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Contents {
    code: BTreeSet<CodeObject>,
    /// Whether the module has neither kernels nor variables.
    is_empty: bool,
}

/// Where the modules of one section lie, grouped by what they hold.
type ByContents<'a> = BTreeMap<Contents, Vec<Source<'a>>>;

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
    loaded: ByContents<'a>,
    relocatable: ByContents<'a>,
    data: ByContents<'a>,
    /// How many modules there are in all.
    count: usize,
    /// How many code objects the distinct modules have in all.
    distinct_code: usize,
    /// The newest toolkit that anything in the file points to.
    toolkit: Option<Toolkit>,
    /// How many cubins have been parsed.
    cubins_read: usize,
    /// Whether one of those cubins named its toolkit.
    has_toolkit_from_cubin: bool,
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
        let sources = modules.entry(Contents { code, is_empty }).or_default();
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

    /// Tells whether [`Section::Loaded`] has a module that is not empty.
    pub fn has_code_in_loaded_section(&self) -> bool {
        self.loaded.keys().any(|contents| !contents.is_empty)
    }

    /// Tells whether it is still worth opening a cubin to learn the toolkit.
    pub fn wants_cubin(&self) -> bool {
        !self.has_toolkit_from_cubin && self.cubins_read < MAX_CUBINS_READ
    }

    /// Counts a cubin that has been parsed, and records the toolkit if it names one.
    pub fn record_cubin(&mut self, cubin: &Cubin) {
        self.cubins_read += 1;
        self.has_toolkit_from_cubin |= cubin.toolkit.is_some();
        self.toolkit = self.toolkit.max(cubin.toolkit.map(Toolkit::from));
    }

    /// Holds back an error from inside an entry until the whole file has been seen.
    pub fn defer_error<T>(&mut self, result: Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.deferred_error.get_or_insert(error);
                None
            }
        }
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
            Some(error) if self.cubins_read > 0 => return Err(error),
            Some(_) => {
                unread.add(name, "its code is damaged or in an unknown encoding; only headers were read")
            }
            None => {}
        }
        // Before device linking, the relocatable modules are all that there is.
        let mut groups = if self.loaded.is_empty() {
            group_with_link_inputs(self.relocatable, ByContents::new(), self.toolkit)
        } else {
            group_with_link_inputs(self.loaded, self.relocatable, self.toolkit)
        };
        for (Contents { code, is_empty }, sources) in self.data {
            let module = Module { code, toolkit: self.toolkit, ..Module::default() };
            groups.push(ModuleGroup { module, is_empty, is_data: true, sources });
        }
        Ok(groups)
    }
}

/// Makes a group of each of `modules`. Those that device linking made get the code of the `inputs` that went into it.
///
/// Which module the linker made is inferred from what each holds. The linker writes only machine code, so a module
/// with PTX is not its output. Linking for PTX alone gives no machine code, and so leaves an empty module.
///
/// | The module has | It is taken for the linker's output |
/// |---|---|
/// | PTX | Never |
/// | No PTX, and kernels or variables | Always |
/// | No PTX, and is empty | Only if no module fits the row above |
fn group_with_link_inputs<'a>(
    modules: ByContents<'a>,
    inputs: ByContents<'a>,
    toolkit: Option<Toolkit>,
) -> Vec<ModuleGroup<'a>> {
    let input_code: BTreeSet<_> =
        inputs.into_keys().filter(|input| !input.is_empty).map(|input| input.code).collect();
    let has_linked_machine_code = modules.keys().any(|module| !has_ptx(&module.code) && !module.is_empty);
    let mut groups = Vec::new();
    for (contents, sources) in modules {
        let is_linker_output = if has_ptx(&contents.code) {
            false
        } else if contents.is_empty {
            !has_linked_machine_code
        } else {
            true
        };
        let linked_from = if is_linker_output { input_code.clone() } else { BTreeSet::new() };
        // An empty module stands for real code if the driver can link it anew from its inputs' PTX.
        let is_empty = contents.is_empty && !linked_from.iter().any(has_ptx);
        let module = Module { code: contents.code, linked_from, toolkit };
        groups.push(ModuleGroup { module, is_empty, is_data: false, sources });
    }
    groups
}
