//! Parses one SPIR-V module into what it asks of a device.
//!
//! A module is a list of 32-bit words: a header, and then instructions. The first word of an instruction has its
//! length in the upper half and its opcode in the lower. Instructions refer to each other's results by *id*. The
//! numbers in this file are those of the SPIR-V specification.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};

use super::types::{Constant, Constants, Size, TypeLayout};
use super::uses::{Operation, Use, UseReader};
use crate::backend::vulkan::matrices::Matrix;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

const OP_EXTENSION: u32 = 10;
const OP_ENTRY_POINT: u32 = 15;
const OP_EXECUTION_MODE: u32 = 16;
const OP_CAPABILITY: u32 = 17;
const OP_CONSTANT: u32 = 43;
const OP_CONSTANT_COMPOSITE: u32 = 44;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_SPEC_CONSTANT_COMPOSITE: u32 = 51;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_END: u32 = 56;
const OP_DECORATE: u32 = 71;
const OP_EXECUTION_MODE_ID: u32 = 331;

/// The execution models (SPIR-V's numbers for stages) that have workgroups, each with its stage.
const STAGES: [(u32, Stage); 5] = [
    (5, Stage::Compute),
    (5267, Stage::TaskNv),
    (5268, Stage::MeshNv),
    (5364, Stage::Task),
    (5365, Stage::Mesh),
];
/// Each execution model, and its bit in `VkShaderStageFlagBits`.
const STAGE_BITS: [(u32, u32); 16] = [
    (0, 0x1),
    (1, 0x2),
    (2, 0x4),
    (3, 0x8),
    (4, FRAGMENT_STAGE),
    (5, COMPUTE_STAGE),
    (5267, 0x40),
    (5268, 0x80),
    (5313, 0x100),
    (5314, 0x1000),
    (5315, 0x200),
    (5316, 0x400),
    (5317, 0x800),
    (5318, 0x2000),
    (5364, 0x40),
    (5365, 0x80),
];
/// The bit of fragment shaders in `VkShaderStageFlagBits`.
pub(super) const FRAGMENT_STAGE: u32 = 0x10;
/// The bit of compute shaders in `VkShaderStageFlagBits`.
pub(super) const COMPUTE_STAGE: u32 = 0x20;
/// The most entry points in a module, since each is followed through all that it calls. Real modules have a handful.
const MOST_ENTRY_POINTS: usize = 1024;
const MODE_LOCAL_SIZE: u32 = 17;
const MODE_LOCAL_SIZE_ID: u32 = 38;
const DECORATION_BUILT_IN: u32 = 11;
const BUILT_IN_WORKGROUP_SIZE: u32 = 25;
/// The capability that only OpenCL's modules have.
const CAPABILITY_KERNEL: u32 = 6;
/// The capability under which the variables in shared memory alias each other.
const CAPABILITY_EXPLICIT_LAYOUT: u32 = 4428;

/// All that gpugate knows of a SPIR-V module.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Module {
    /// The major and minor version of SPIR-V.
    pub version: (u32, u32),
    /// The numbers of the capabilities that the module declares.
    pub capabilities: BTreeSet<u32>,
    pub extensions: BTreeSet<String>,
    pub workgroups: BTreeSet<Workgroup>,
    pub shared_memory: Size,
    pub push_constants: Size,
    /// The operations that depend on the shader stage, each with the bit of a stage that uses it.
    pub staged_operations: BTreeSet<(Operation, u32)>,
    /// The features and properties that single instructions need.
    pub uses: BTreeSet<Use>,
    /// The cooperative matrices whose shapes the module fixes.
    pub matrices: BTreeSet<Matrix>,
    /// Whether the module has a cooperative matrix whose shape the program sets.
    pub has_settable_matrix: bool,
    /// Whether the module is known only from the targets in a profile, with its code not at hand.
    pub is_described: bool,
    /// Whether the module has `LocalSizeId`, which Vulkan allows only with the feature `maintenance4`.
    pub sizes_by_id: bool,
}

/// A shader stage that runs in workgroups. NVIDIA's older extension for task and mesh shaders has other limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Compute,
    Task,
    Mesh,
    TaskNv,
    MeshNv,
}

/// The workgroup of one entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Workgroup {
    pub stage: Stage,
    /// The number of invocations in x, y and z.
    pub size: [u32; 3],
    /// Whether the size is only a default, which the program may change when it makes the pipeline.
    pub is_default: bool,
}

impl fmt::Display for Workgroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.size;
        write!(f, "{x}x{y}x{z}")
    }
}

/// Returns the function that reads a module's words, if the bytes start a module. Either byte order is allowed.
pub(super) fn word_reader(start: &[u8]) -> Option<fn([u8; 4]) -> u32> {
    let readers: [fn([u8; 4]) -> u32; 2] = [u32::from_le_bytes, u32::from_be_bytes];
    readers.into_iter().find(|read| start.first_chunk().is_some_and(|first| read(*first) == MAGIC))
}

impl Module {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (chunks, odd_bytes) = bytes.as_chunks();
        let read_word = word_reader(bytes).unwrap_or(u32::from_le_bytes);
        let words: Vec<u32> = chunks.iter().copied().map(read_word).collect();
        ensure!(
            odd_bytes.is_empty() && words.len() > HEADER_WORDS,
            "truncated or damaged: its SPIR-V ends too soon"
        );
        let mut parser = Parser::default();
        // The header's second word holds the version, as 0x00MMmm00.
        parser.module.version = (words[1] >> 16 & 0xff, words[1] >> 8 & 0xff);
        let mut rest = &words[HEADER_WORDS..];
        while let Some(first) = rest.first() {
            let length = (first >> 16) as usize;
            ensure!(
                (1..=rest.len()).contains(&length),
                "truncated or damaged: a SPIR-V instruction runs past the end"
            );
            parser.read_instruction(first & 0xffff, &rest[1..length])?;
            rest = &rest[length..];
        }
        parser.finish()
    }

    pub fn is_for_opencl(&self) -> bool {
        self.capabilities.contains(&CAPABILITY_KERNEL)
    }
}

/// How an execution mode states the size of a workgroup in x, y and z.
enum LocalSize {
    Literals([u32; 3]),
    /// The ids of three constants.
    Ids([u32; 3]),
}

/// The state of reading a module's instructions in order. An entry point is known by the id of its function.
#[derive(Default)]
struct Parser {
    module: Module,
    uses: UseReader,
    constants: Constants,
    /// The ids of the parts of each constant that has three.
    vectors: HashMap<u32, [u32; 3]>,
    /// Each entry point with the bit of its stage.
    entry_points: BTreeSet<(u32, u32)>,
    /// The entry points that run in workgroups.
    workgroup_entries: Vec<(u32, Stage)>,
    local_sizes: BTreeMap<u32, LocalSize>,
    /// The id of the constant that is the built-in `WorkgroupSize`.
    built_in_size: Option<u32>,
    /// The entry points whose functions have not been seen yet.
    undefined_entries: HashSet<u32>,
    functions_started: usize,
    functions_ended: usize,
}

impl Parser {
    fn read_instruction(&mut self, op: u32, operands: &[u32]) -> Result<()> {
        self.uses.read_instruction(op, operands, &self.constants);
        match (op, operands) {
            (OP_CAPABILITY, &[capability]) => {
                self.module.capabilities.insert(capability);
            }
            (OP_EXTENSION, name) => {
                self.module.extensions.insert(read_string(name));
            }
            (OP_ENTRY_POINT, &[model, entry, ..]) => self.add_entry_point(model, entry)?,
            (OP_EXECUTION_MODE, &[entry, MODE_LOCAL_SIZE, x, y, z]) => {
                self.local_sizes.insert(entry, LocalSize::Literals([x, y, z]));
            }
            (OP_EXECUTION_MODE_ID, &[entry, MODE_LOCAL_SIZE_ID, x, y, z]) => {
                self.module.sizes_by_id = true;
                self.local_sizes.insert(entry, LocalSize::Ids([x, y, z]));
            }
            (OP_DECORATE, &[id, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP_SIZE]) => {
                self.built_in_size = Some(id)
            }
            (OP_CONSTANT | OP_SPEC_CONSTANT, &[_, id, value]) => {
                self.constants.insert(id, Constant { value, is_settable: op == OP_SPEC_CONSTANT });
            }
            (OP_CONSTANT_COMPOSITE | OP_SPEC_CONSTANT_COMPOSITE, &[_, id, x, y, z]) => {
                self.vectors.insert(id, [x, y, z]);
            }
            (OP_FUNCTION, [_, id, ..]) => {
                self.undefined_entries.remove(id);
                self.functions_started += 1;
            }
            (OP_FUNCTION_END, _) => self.functions_ended += 1,
            _ => {}
        }
        Ok(())
    }

    /// Records an entry point. `model` is its execution model, which is SPIR-V's word for a shader stage.
    fn add_entry_point(&mut self, model: u32, entry: u32) -> Result<()> {
        self.undefined_entries.insert(entry);
        if let Some((_, bit)) = STAGE_BITS.iter().find(|(known, _)| *known == model) {
            self.entry_points.insert((entry, *bit));
        }
        ensure!(
            self.entry_points.len() <= MOST_ENTRY_POINTS,
            "it has more than the limit of {MOST_ENTRY_POINTS} entry points"
        );
        if let Some((_, stage)) = STAGES.iter().find(|(known, _)| *known == model) {
            self.workgroup_entries.push((entry, *stage));
        }
        Ok(())
    }

    fn finish(self) -> Result<Module> {
        let is_whole = self.functions_started > 0
            && self.functions_started == self.functions_ended
            && self.undefined_entries.is_empty()
            && !self.module.capabilities.is_empty();
        ensure!(
            is_whole || self.module.is_for_opencl(),
            "truncated or damaged: its SPIR-V lacks a shader's function"
        );
        let mut staged_operations = BTreeSet::new();
        for &(entry, stage) in &self.entry_points {
            staged_operations
                .extend(self.uses.operations_from(entry).into_iter().map(|operation| (operation, stage)));
        }
        Ok(Module {
            workgroups: self
                .workgroup_entries
                .iter()
                .filter_map(|&(entry, stage)| self.workgroup(entry, stage))
                .collect(),
            shared_memory: self.shared_memory(),
            push_constants: Size::of_largest(&self.uses.push_constants),
            staged_operations,
            uses: self.uses.uses,
            matrices: self.uses.matrices,
            has_settable_matrix: self.uses.has_settable_matrix,
            ..self.module
        })
    }

    /// Works out the workgroup of an entry point. The built-in size takes precedence over an execution mode.
    fn workgroup(&self, entry: u32, stage: Stage) -> Option<Workgroup> {
        let ids = match self.built_in_size.and_then(|id| self.vectors.get(&id)) {
            Some(ids) => ids,
            None => match self.local_sizes.get(&entry)? {
                LocalSize::Ids(ids) => ids,
                LocalSize::Literals(size) => {
                    return Some(Workgroup { stage, size: *size, is_default: false });
                }
            },
        };
        let parts = ids.map(|id| self.constants.get(&id).copied().unwrap_or(Constant::COMPUTED));
        let is_default = parts.iter().any(|part| part.is_settable);
        Some(Workgroup { stage, size: parts.map(|part| part.value), is_default })
    }

    fn shared_memory(&self) -> Size {
        let variables = &self.uses.shared_variables;
        let mut size = if self.module.capabilities.contains(&CAPABILITY_EXPLICIT_LAYOUT) {
            Size::of_largest(variables)
        } else {
            TypeLayout::in_sequence(variables.iter().copied()).size
        };
        // gpugate does not track which entry point uses which variable, so with several the size is uncertain.
        size.may_differ |= self.workgroup_entries.len() > 1 && !variables.is_empty();
        size
    }
}

/// Reads a string that is packed into words, and ends in a NUL.
fn read_string(words: &[u32]) -> String {
    let bytes: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
