//! Models a program's GPU code as modules, and tells which of a module's code the runtime would choose for a GPU.

use std::collections::BTreeSet;
use std::fmt;

use crate::backend::hip::patches::Patch;
use crate::backend::hip::processors;
use crate::backend::hip::target::TargetId;

/// The name of the target for SPIR-V.
const SPIRV: &str = "amdgcnspirv";

/// What a piece of code was compiled for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    /// A processor, or a generic target that stands for several.
    Machine(TargetId),
    /// SPIR-V, which the runtime compiles for whichever GPU there is.
    Spirv,
    /// A target of AMD's GPUs whose name gpugate cannot read, because it is newer.
    Other(String),
}

impl Target {
    /// Reads a target's name, as `--offload-arch` takes it.
    pub fn named(name: &str) -> Self {
        match TargetId::parse(name) {
            Some(id) => Self::Machine(id),
            None if name == SPIRV => Self::Spirv,
            None => Self::Other(name.to_owned()),
        }
    }

    /// Returns the target ID, if this is a target of machine code.
    pub fn id(&self) -> Option<&TargetId> {
        if let Self::Machine(id) = self { Some(id) } else { None }
    }

    /// Tells whether it stands for several processors, as `gfx11-generic` does.
    pub fn is_generic(&self) -> bool {
        self.id().is_some_and(|id| id.processor.ends_with("-generic"))
    }

    /// Tells whether code for this target might load on `chip`, because one of the two is newer than gpugate.
    fn may_suit(&self, chip: &str) -> bool {
        match self {
            Self::Other(name) => name.starts_with(chip) || !name.starts_with("gfx"),
            Self::Machine(id) if self.is_generic() && processors::find(chip).is_none() => {
                processors::numbers(chip)
                    .is_none_or(|[major, ..]| id.processor.starts_with(&format!("gfx{major}-")))
            }
            _ => false,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Machine(id) => id.fmt(f),
            Self::Spirv => f.write_str(SPIRV),
            Self::Other(name) => f.write_str(name),
        }
    }
}

/// The form in which a piece of code is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Format {
    /// The format does not matter or is unknown: the code is SPIR-V, or a profile names only its target.
    Unstated,
    /// LLVM's bitcode, as `-fgpu-rdc` leaves it for the linker.
    Bitcode,
    /// A code object, which is an ELF file of machine code. Holds the version of that format.
    CodeObject(u8),
}

/// A module's code for one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Code {
    pub target: Target,
    pub format: Format,
}

/// The unit that the runtime loads: one source file's kernels, compiled for each of several targets.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Module {
    /// Its code for each target. There is none if the code was moved out of the file.
    pub code: BTreeSet<Code>,
    /// The version of its bundle's compression, if it is compressed.
    pub compression: Option<u16>,
}

/// Which of a module's code the runtime chooses for a GPU.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Selection<'a> {
    /// It chooses this code.
    Loads(&'a Code),
    /// No code suits the GPU.
    NoCode,
    /// It depends on the code for this target, whose rules gpugate does not know.
    Undecided(&'a Target),
}

impl Module {
    /// Makes a module that is not compressed.
    pub fn of(code: impl IntoIterator<Item = Code>) -> Self {
        Self { code: code.into_iter().collect(), compression: None }
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.code.iter().map(|code| &code.target)
    }

    /// Counts the processors that it has code for. All other targets together count as one more.
    pub fn count_processors(&self) -> usize {
        self.targets().map(|target| target.id().map(|id| &id.processor)).collect::<BTreeSet<_>>().len()
    }

    /// Chooses the code for a `device` that states each mode of its chip.
    ///
    /// The order is that of `hip_fatbin.cpp` in AMD's CLR: the chip's own code, its generic target's, then SPIR-V. A
    /// runtime with a `patch` takes a related chip's code before SPIR-V.
    pub fn select_code(&self, device: &TargetId, patch: Option<Patch>) -> Selection<'_> {
        let chip = device.processor.as_str();
        let generic = || self.code_for(processors::find(chip)?.generic?, device);
        let related = || patch?.relatives(chip).iter().find_map(|relative| self.code_for(relative, device));
        let spirv = || self.code.iter().find(|code| code.target == Target::Spirv);
        match self.code_for(chip, device).or_else(generic).or_else(related).or_else(spirv) {
            Some(code) => Selection::Loads(code),
            None => self
                .targets()
                .find(|target| target.may_suit(chip))
                .map_or(Selection::NoCode, Selection::Undecided),
        }
    }

    /// Finds the code for `processor` that runs in the modes of `device`.
    fn code_for(&self, processor: &str, device: &TargetId) -> Option<&Code> {
        let allows = |needed: Option<bool>, actual| needed.is_none() || needed == actual;
        let suits = |id: &TargetId| {
            id.processor == processor && allows(id.xnack, device.xnack) && allows(id.sramecc, device.sramecc)
        };
        self.code.iter().find(|code| code.target.id().is_some_and(suits))
    }
}

/// Lists the target IDs that a device may have: one for each combination of the modes that are unknown. A mode that
/// the chip is known to lack is left out.
pub(super) fn possible_modes(device: &TargetId) -> Vec<TargetId> {
    let chip = processors::find(&device.processor);
    let settings = |known: Option<bool>, has_mode: Option<bool>| match known {
        None if has_mode != Some(false) => vec![Some(false), Some(true)],
        _ => vec![known],
    };
    let mut ids = Vec::new();
    for sramecc in settings(device.sramecc, chip.map(|chip| chip.has_sramecc)) {
        for xnack in settings(device.xnack, chip.map(|chip| chip.has_xnack)) {
            ids.push(TargetId { sramecc, xnack, ..device.clone() });
        }
    }
    ids
}
