//! Finds what a SPIR-V module's functions really use: memory, atomics and subgroup operations, and in which stages.
//!
//! A capability says only that a module uses one of several things, and a device may allow just some of them. The
//! numbers in this file are those of the SPIR-V specification.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::types::{Constant, Constants, Pointer, Scalar, ScalarKind, TypeLayout, Types};
use crate::backend::vulkan::matrices::{Matrix, MatrixRole};

const OP_LINE: u32 = 8;
const OP_EXECUTION_MODE: u32 = 16;
const OP_FUNCTION: u32 = 54;
const OP_FUNCTION_CALL: u32 = 57;
const OP_VARIABLE: u32 = 59;
const OP_ATOMIC_STORE: u32 = 228;
const OP_ATOMICS: RangeInclusive<u32> = 227..=242;
const OP_SUBGROUPS: RangeInclusive<u32> = 333..=366;
const OP_QUADS: [u32; 2] = [365, 366];
const OP_UNTYPED_VARIABLE: u32 = 4418;
const OP_FMA: u32 = 4427;
const OP_SUBGROUP_ROTATE: u32 = 4431;
const OP_TYPE_COOPERATIVE_MATRIX: u32 = 4456;
const OP_TYPE_COOPERATIVE_MATRIX_NV: u32 = 5358;
const OP_ATOMIC_FLOAT_MIN: u32 = 5614;
const OP_ATOMIC_FLOAT_MAX: u32 = 5615;
const OP_ATOMIC_FLOAT_ADD: u32 = 6035;

const STORAGE_UNIFORM: u32 = 2;
const STORAGE_WORKGROUP: u32 = 4;
const STORAGE_PUSH_CONSTANT: u32 = 9;
const STORAGE_IMAGE: u32 = 11;
const STORAGE_BUFFER: u32 = 12;
const STORAGE_PHYSICAL_BUFFER: u32 = 5349;

/// The execution modes that set a rule for floats of one width, and the start of the property that allows each.
const FLOAT_MODES: [(u32, &str); 5] = [
    (4459, "shaderDenormPreserve"),
    (4460, "shaderDenormFlushToZero"),
    (4461, "shaderSignedZeroInfNanPreserve"),
    (4462, "shaderRoundingModeRTE"),
    (4463, "shaderRoundingModeRTZ"),
];

/// A kind of operation that a device allows only in some shader stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Subgroup,
    /// A subgroup operation among four neighbouring invocations.
    Quad,
    /// An operation on Khronos's cooperative matrices.
    Matrix,
    /// An operation on the cooperative matrices of NVIDIA's older extension.
    MatrixNv,
}

/// A feature or property that one instruction needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Use {
    /// The key of the feature or property in the registry.
    pub key: String,
    /// What the module does, in words that follow "for".
    pub purpose: &'static str,
}

/// What the body of one function does.
#[derive(Default)]
struct Function {
    operations: BTreeSet<Operation>,
    /// The ids of the functions that it calls.
    callees: Vec<u32>,
}

/// Gathers what a module uses, one instruction at a time. The keys of its maps are ids.
#[derive(Default)]
pub(super) struct UseReader {
    types: Types,
    /// The variables in shared memory and push constants that no function has named yet, each with its storage
    /// class. Drivers drop the variables that no function names.
    unused: HashMap<u32, (u32, TypeLayout)>,
    /// The type of each value that is a pointer.
    pointers: HashMap<u32, Pointer>,
    /// For each type of cooperative matrix, the kind of operation that an instruction with such a result is.
    matrix_types: HashMap<u32, Operation>,
    functions: HashMap<u32, Function>,
    /// The id of the function that is being read. All declarations come before the first.
    current_function: Option<u32>,
    /// The variables in shared memory that some function names.
    pub shared_variables: Vec<TypeLayout>,
    /// The blocks of push constants that some function names.
    pub push_constants: Vec<TypeLayout>,
    pub uses: BTreeSet<Use>,
    /// The cooperative matrices whose shapes the module fixes.
    pub matrices: BTreeSet<Matrix>,
    /// Whether some cooperative matrix has a shape that the program sets.
    pub has_settable_matrix: bool,
}

impl UseReader {
    pub fn read_instruction(&mut self, op: u32, operands: &[u32], constants: &Constants) {
        if let &[result_type, result, ..] = operands
            && let Some(pointer) = self.types.pointer(result_type)
        {
            self.pointers.insert(result, pointer);
        }
        if let (OP_FUNCTION, &[_, id, ..]) = (op, operands) {
            self.current_function = Some(id);
        }
        match self.current_function {
            Some(function) if op != OP_LINE => self.read_code(function, op, operands),
            Some(_) => {}
            None => self.read_declaration(op, operands, constants),
        }
    }

    /// Lists the operations of a function and of all that it calls.
    pub fn operations_from(&self, entry: u32) -> BTreeSet<Operation> {
        let mut operations = BTreeSet::new();
        let mut seen = HashSet::default();
        let mut pending = vec![entry];
        while let Some(id) = pending.pop() {
            if let Some(function) = self.functions.get(&id)
                && seen.insert(id)
            {
                operations.extend(&function.operations);
                pending.extend(&function.callees);
            }
        }
        operations
    }

    /// Reads an instruction that comes before the first function.
    fn read_declaration(&mut self, op: u32, operands: &[u32], constants: &Constants) {
        match (op, operands) {
            (OP_VARIABLE, &[pointer, id, class @ (STORAGE_WORKGROUP | STORAGE_PUSH_CONSTANT), ..]) => {
                let target = self.types.pointer(pointer).and_then(|pointer| pointer.target);
                // No type has the id 0, so a variable of an unknown type gets an unknown layout.
                self.unused.insert(id, (class, self.types.layout(target.unwrap_or(0))));
            }
            (
                OP_UNTYPED_VARIABLE,
                &[_, id, class @ (STORAGE_WORKGROUP | STORAGE_PUSH_CONSTANT), target, ..],
            ) => {
                self.unused.insert(id, (class, self.types.layout(target)));
            }
            (OP_EXECUTION_MODE, &[_, mode, bits]) => {
                if let Some((_, start)) = FLOAT_MODES.iter().find(|(known, _)| *known == mode) {
                    self.add_use(format!("{start}Float{bits}"), "its rules for floats");
                }
            }
            (OP_TYPE_COOPERATIVE_MATRIX, &[id, component, _, rows, columns, role]) => {
                self.matrix_types.insert(id, Operation::Matrix);
                let role = constants.get(&role).and_then(|role| MatrixRole::of_spirv(role.value));
                self.add_matrix(component, [rows, columns], role, constants);
            }
            (OP_TYPE_COOPERATIVE_MATRIX_NV, &[id, component, _, rows, columns]) => {
                self.matrix_types.insert(id, Operation::MatrixNv);
                self.add_matrix(component, [rows, columns], None, constants);
            }
            _ => self.types.read_instruction(op, operands, constants),
        }
    }

    /// Reads an instruction in the body of a function.
    fn read_code(&mut self, function: u32, op: u32, operands: &[u32]) {
        for (class, layout) in operands.iter().filter_map(|id| self.unused.remove(id)) {
            let variables = if class == STORAGE_WORKGROUP {
                &mut self.shared_variables
            } else {
                &mut self.push_constants
            };
            variables.push(layout);
        }
        let Some(&result_type) = operands.first() else { return };
        let result = self.types.layout(result_type).scalar;
        let function = self.functions.entry(function).or_default();
        function.operations.extend(self.matrix_types.get(&result_type));
        // An instruction with a result starts with the result's type and id, so its first argument is operand 2.
        // `OpAtomicStore` has no result.
        match op {
            OP_FUNCTION_CALL => function.callees.extend(operands.get(2)),
            _ if OP_SUBGROUPS.contains(&op) || op == OP_SUBGROUP_ROTATE => {
                function.operations.insert(Operation::Subgroup);
                function.operations.extend(OP_QUADS.contains(&op).then_some(Operation::Quad));
                if result.is_some_and(is_extended_type) {
                    self.add_use(
                        "shaderSubgroupExtendedTypes".to_owned(),
                        "the types of its subgroup operations",
                    );
                }
            }
            OP_FMA => {
                if let Some(Scalar { bits, .. }) = result {
                    self.add_use(format!("shaderFmaFloat{bits}"), "its fused multiplications");
                }
            }
            OP_ATOMIC_STORE => self.add_atomic(operands.first(), None, "Atomics"),
            OP_ATOMIC_FLOAT_ADD => self.add_atomic(operands.get(2), result, "AtomicAdd"),
            OP_ATOMIC_FLOAT_MIN | OP_ATOMIC_FLOAT_MAX => {
                self.add_atomic(operands.get(2), result, "AtomicMinMax")
            }
            _ if OP_ATOMICS.contains(&op) => self.add_atomic(operands.get(2), result, "Atomics"),
            _ => {}
        }
    }

    fn add_use(&mut self, key: String, purpose: &'static str) {
        self.uses.insert(Use { key, purpose });
    }

    /// Records the feature that an atomic operation needs. Such features are named after the memory, the type and the
    /// operation, as `shaderSharedFloat32AtomicAdd` is. `pointer` is the id of the operand that is changed.
    fn add_atomic(&mut self, pointer: Option<&u32>, result: Option<Scalar>, operation: &str) {
        let Some(pointer) = pointer.and_then(|id| self.pointers.get(id)) else { return };
        let target = pointer.target.map(|target| self.types.layout(target));
        let Some(Scalar { bits, kind }) = result.or(target.and_then(|target| target.scalar)) else { return };
        // Atomics on vectors have a separate capability.
        if target.is_some_and(|target| target.size.bytes != u64::from(bits / 8)) {
            return;
        }
        let (memory, purpose) = match pointer.storage_class {
            STORAGE_UNIFORM | STORAGE_BUFFER | STORAGE_PHYSICAL_BUFFER => {
                ("Buffer", "its atomics on buffers")
            }
            STORAGE_WORKGROUP => ("Shared", "its atomics on shared memory"),
            STORAGE_IMAGE => ("Image", "its atomics on images"),
            _ => return,
        };
        match kind {
            ScalarKind::Integer if bits == 64 => self.add_use(format!("shader{memory}Int64Atomics"), purpose),
            ScalarKind::Float => self.add_use(format!("shader{memory}Float{bits}{operation}"), purpose),
            _ => {}
        }
    }

    /// Records a type of cooperative matrix. `dimensions` are the ids of the constants for its rows and its columns.
    fn add_matrix(
        &mut self,
        component: u32,
        dimensions: [u32; 2],
        role: Option<MatrixRole>,
        constants: &Constants,
    ) {
        let component = self.types.layout(component).scalar.and_then(component_name);
        let fixed_value = |id| match constants.get(&id) {
            Some(&Constant { value, is_settable: false }) => Some(value),
            _ => None,
        };
        match (component, dimensions.map(fixed_value)) {
            (Some(component), [Some(rows), Some(columns)]) => {
                self.matrices.insert(Matrix { component, rows, columns, role });
            }
            _ => self.has_settable_matrix = true,
        }
    }
}

/// Tells whether subgroup operations on this type need a feature. Only 32-bit types and doubles need none.
fn is_extended_type(scalar: Scalar) -> bool {
    scalar.bits != 32 && scalar != Scalar { bits: 64, kind: ScalarKind::Float }
}

/// Returns the word for a type in the fact `cooperative_matrices`.
fn component_name(Scalar { bits, kind }: Scalar) -> Option<String> {
    Some(match kind {
        ScalarKind::Integer => format!("int{bits}"),
        ScalarKind::Float => format!("float{bits}"),
        ScalarKind::OtherFloat(0) => "bfloat16".to_owned(),
        ScalarKind::OtherFloat(4214) => "e4m3".to_owned(),
        ScalarKind::OtherFloat(4215) => "e5m2".to_owned(),
        ScalarKind::OtherFloat(_) | ScalarKind::Bool => return None,
    })
}
