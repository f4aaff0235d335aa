//! Models a program's GPU code as modules, and tells which of a module's code the driver would choose for a GPU.

use std::collections::{BTreeMap, BTreeSet};

use super::driver::Need;
use super::release::{self, Toolkit};
use super::target::{Form, Target, Variant};
use crate::backend::cuda::capability::{self, Pair};

/// The highest major compute capability that is tried when builds are compared. It is well past any GPU's.
const HIGHEST_MAJOR: u64 = 30;

/// A module's code for one target, as a cubin or as PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CodeObject {
    pub target: Target,
    /// The target in its header, if the PTX itself names a narrower one. The driver chooses by the header.
    pub listed_as: Option<Target>,
    /// The ISA version of PTX that was read from a file. Without it, PTX is taken to be what the toolkit writes.
    pub isa: Option<Pair>,
    /// Whether it is compressed with zstd.
    pub zstd: bool,
    /// Whether `nvcc --concat` compressed it together with other code.
    pub concatenated: bool,
}

impl From<Target> for CodeObject {
    fn from(target: Target) -> Self {
        Self { target, listed_as: None, isa: None, zstd: false, concatenated: false }
    }
}

impl CodeObject {
    /// Returns the target by which the driver chooses it.
    fn listed_target(&self) -> Target {
        self.listed_as.unwrap_or(self.target)
    }
}

/// The unit that the driver loads, usually one source file's kernels. One of its code objects must suit the GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Module {
    pub code: BTreeSet<CodeObject>,
    /// The code of each object that went into device linking, which itself leaves only machine code. For a GPU that
    /// the machine code does not suit, the driver links these objects anew, from their PTX.
    pub linked_from: BTreeSet<BTreeSet<CodeObject>>,
    /// The toolkit that built it, if that is known.
    pub toolkit: Option<Toolkit>,
}

/// Which of a module's code the driver chooses for a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// Some code suits the GPU, and loads if the driver meets `needs`. `ptx` is the target of the PTX that the driver
    /// must compile, if no machine code suits.
    Loads { ptx: Option<Target>, needs: Vec<Need> },
    /// No code suits the GPU.
    NoCode,
    /// It depends on the code for this target, whose rules gpugate does not know.
    Undecided(Target),
}

impl Module {
    /// Chooses the code for a GPU of this compute capability as the driver does.
    pub fn select_code(&self, device: Pair) -> Selection {
        match self.select_among(&self.code, device) {
            Selection::NoCode => self.select_by_relinking(device),
            selection => selection,
        }
    }

    /// Chooses code from each object that the module was linked from. The driver links anew only if every object has
    /// code for the GPU, and for at least one that code is PTX.
    fn select_by_relinking(&self, device: Pair) -> Selection {
        let (mut compiled, mut all_needs) = (None, Vec::new());
        for object in &self.linked_from {
            let Selection::Loads { ptx, needs } = self.select_among(object, device) else {
                return Selection::NoCode;
            };
            compiled = compiled.max(ptx);
            all_needs.extend(needs);
        }
        if compiled.is_some() {
            Selection::Loads { ptx: compiled, needs: all_needs }
        } else {
            Selection::NoCode
        }
    }

    /// Returns what is left of the module where the driver ignores machine code.
    pub fn without_machine_code(&self, device: Pair) -> Self {
        let strip_object = |object: &BTreeSet<CodeObject>| {
            let stripped = all_but_machine_code(object);
            // A program that is linked for PTX alone also keeps NVIDIA's device runtime as an input. That has PTX
            // only for the newest GPU, yet on an H200 the program ran. So this object keeps its machine code.
            let is_device_runtime = self.code.is_empty()
                && has_ptx(object)
                && self.select_among(&stripped, device) == Selection::NoCode;
            if is_device_runtime { object.clone() } else { stripped }
        };
        Self {
            code: all_but_machine_code(&self.code),
            linked_from: self.linked_from.iter().map(strip_object).collect(),
            toolkit: self.toolkit,
        }
    }

    /// Counts the GPU generations, by major number, for which it has code without an `a` or `f` suffix.
    pub fn count_generations(&self) -> usize {
        let general = self.all_code().filter(|code| code.target.variant == Variant::Plain);
        let majors: BTreeSet<u64> = general.map(|code| code.target.number).map(|(major, _)| major).collect();
        majors.len()
    }

    /// Tells whether all its code is for GPUs newer than `device`, or for the features of one architecture.
    pub fn is_specialised(&self, device: Pair) -> bool {
        let mut targets = self.all_code().map(CodeObject::listed_target);
        targets.all(|target| target.number > device || target.variant != Variant::Plain)
    }

    /// Gives the first toolkit that knows all its targets.
    pub fn oldest_toolkit(&self) -> Option<Toolkit> {
        let first_toolkits =
            self.all_code().filter_map(|code| capability::numbered(code.target.number)?.first_toolkit);
        first_toolkits.max().map(Toolkit::from)
    }

    /// Gives the newest toolkit that can have built it.
    pub fn newest_toolkit(&self) -> Toolkit {
        let last_toolkits =
            self.all_code().filter_map(|code| capability::numbered(code.target.number)?.last_toolkit);
        last_toolkits.min().unwrap_or(release::newest()).into()
    }

    /// Chooses one of `code` for a GPU. The driver prefers machine code, then the newest target.
    ///
    /// It chooses by the target in each header, and does not try a second choice. So the chosen code may still fail,
    /// if its real target is narrower than the listed one.
    fn select_among(&self, code: &BTreeSet<CodeObject>, device: Pair) -> Selection {
        let toolkit = self.toolkit.map(Toolkit::lowest);
        let loads = |code: &CodeObject| code.target.loads_on(device, toolkit);
        let usable = code.iter().filter(|code| code.listed_target().loads_on(device, toolkit) == Some(true));
        match usable.max_by_key(|code| (code.target.form == Form::Machine, code.listed_target().number)) {
            Some(chosen) if loads(chosen) == Some(false) => Selection::NoCode,
            Some(chosen) if loads(chosen).is_none() => Selection::Undecided(chosen.target),
            Some(chosen) => Selection::Loads {
                ptx: Some(chosen.target).filter(|target| target.form == Form::Ptx),
                needs: self.needs(chosen),
            },
            None => match code.iter().find(|code| loads(code).is_none()) {
                Some(undecided) => Selection::Undecided(undecided.target),
                None => Selection::NoCode,
            },
        }
    }

    /// Lists what the driver must offer to load `code`.
    pub fn needs(&self, code: &CodeObject) -> Vec<Need> {
        let ptx = match (code.target.form, code.isa) {
            (Form::Ptx, Some(isa)) => Some(Need::Isa(isa)),
            (Form::Ptx, None) => self.toolkit.map(|toolkit| Need::to_compile_ptx_of(toolkit.lowest())),
            _ => None,
        };
        [
            code.zstd.then_some(Need::Zstd),
            code.concatenated.then_some(Need::Concat),
            ptx,
            self.toolkit.map(Need::Runtime),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Lists its code, and then the PTX from which it can be linked anew.
    pub fn all_code(&self) -> impl Iterator<Item = &CodeObject> {
        let kept = self.linked_from.iter().flatten().filter(|code| code.target.form == Form::Ptx);
        self.code.iter().chain(kept)
    }

    /// Gives the CUDA version that a driver needs to load the module on a GPU, or the reason why none will do.
    fn cuda_needed_on(&self, device: Pair) -> Result<Option<Pair>, Selection> {
        match self.select_code(device) {
            Selection::Loads { needs, .. } => Ok(needs.iter().map(|need| need.cuda()).max()),
            not_loading => Err(not_loading),
        }
    }
}

fn all_but_machine_code(code: &BTreeSet<CodeObject>) -> BTreeSet<CodeObject> {
    code.iter().copied().filter(|code| code.target.form != Form::Machine).collect()
}

pub(super) fn has_ptx(code: &BTreeSet<CodeObject>) -> bool {
    code.iter().any(|code| code.target.form == Form::Ptx)
}

/// The modules of a build that hold code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Modules {
    /// Each distinct module, with how many of the build's modules have just that code.
    pub counts: BTreeMap<Module, usize>,
}

impl Modules {
    /// Makes a build that is described by its compiler's flags, so that every module has every target.
    pub fn uniform(targets: &[Target], toolkit: Option<Toolkit>) -> Self {
        let code = targets.iter().copied().map(CodeObject::from).collect();
        Self { counts: BTreeMap::from([(Module { code, toolkit, ..Module::default() }, 1)]) }
    }

    /// Restates the build as targets and a toolkit, which need no file at hand, if every GPU and driver would get the
    /// same result. They would not where modules differ, or where compression or the PTX's version sets the driver.
    pub fn as_uniform(&self) -> Option<Self> {
        let targets: Vec<Target> = self.targets().into_iter().collect();
        let toolkit = self.toolkits().last().map(|toolkit| Toolkit::from(toolkit.lowest()));
        let described = Self::uniform(&targets, toolkit);
        let uniform = described.counts.keys().next()?;
        let has_same_result = |device: Pair| {
            self.counts.keys().all(|module| module.cuda_needed_on(device) == uniform.cuda_needed_on(device))
        };
        let mut devices = (1..=HIGHEST_MAJOR).flat_map(|major| (0..10).map(move |minor| (major, minor)));
        let can_be_written = targets.iter().all(|target| Target::parse(&target.to_string()).is_some());
        (can_be_written && devices.all(has_same_result)).then_some(described)
    }

    pub fn module_count(&self) -> usize {
        self.counts.values().sum()
    }

    pub fn targets(&self) -> BTreeSet<Target> {
        self.counts.keys().flat_map(Module::all_code).map(|code| code.target).collect()
    }

    pub fn toolkits(&self) -> BTreeSet<Toolkit> {
        self.counts.keys().filter_map(|module| module.toolkit).collect()
    }

    /// Tells whether the toolkit of any module is unknown.
    pub fn lacks_toolkit(&self) -> bool {
        self.counts.keys().any(|module| module.toolkit.is_none())
    }
}
