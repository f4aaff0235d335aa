//! Reads the types of a SPIR-V module, and works out how much memory each takes.
//!
//! The numbers are those of the SPIR-V specification.

use foldhash::HashMap;

const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_TYPE_VECTOR: u32 = 23;
const OP_TYPE_MATRIX: u32 = 24;
const OP_TYPE_ARRAY: u32 = 28;
const OP_TYPE_STRUCT: u32 = 30;
const OP_TYPE_POINTER: u32 = 32;
const OP_TYPE_FORWARD_POINTER: u32 = 39;
const OP_DECORATE: u32 = 71;
const OP_MEMBER_DECORATE: u32 = 72;
const OP_TYPE_UNTYPED_POINTER: u32 = 4417;

const DECORATION_ROW_MAJOR: u32 = 4;
const DECORATION_ARRAY_STRIDE: u32 = 6;
const DECORATION_MATRIX_STRIDE: u32 = 7;
const DECORATION_OFFSET: u32 = 35;

/// A module's 32-bit constants, by their ids.
pub(super) type Constants = HashMap<u32, Constant>;

/// A number that a module declares, such as the length of an array.
#[derive(Clone, Copy)]
pub(super) struct Constant {
    pub value: u32,
    /// Whether it is a specialization constant, whose value is only a default that the program can change.
    pub is_settable: bool,
}

impl Constant {
    /// Stands for a constant that is computed from others. gpugate does not compute it, and leaves it to the program.
    pub const COMPUTED: Self = Self { value: 1, is_settable: true };
}

/// An amount of memory, measured with the defaults of specialization constants.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Size {
    /// The fewest bytes that the data can take.
    pub bytes: u64,
    /// The bytes that the data takes if the driver pads it as it would a storage buffer.
    pub padded_bytes: u64,
    /// Whether the real size may differ, because the program sets it or because a part cannot be measured.
    pub may_differ: bool,
}

/// The type of a single number or bool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scalar {
    pub bits: u32,
    pub kind: ScalarKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ScalarKind {
    Bool,
    Integer,
    Float,
    /// A float that is not IEEE 754's, such as bfloat16. Holds SPIR-V's number for its encoding.
    OtherFloat(u32),
}

/// How the values of one type lie in memory.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TypeLayout {
    pub size: Size,
    alignment: u64,
    /// Where a value ends by the offsets and strides that the module states, as it must for push constants.
    pub stated_bytes: u64,
    /// The type itself if it is a scalar, or the type of a vector's components.
    pub scalar: Option<Scalar>,
    /// The number of rows of a vector or matrix. An array has that of its elements.
    rows: u64,
    /// The number of columns of a matrix. An array has that of its elements.
    columns: u64,
    /// The size of one component of a vector or matrix.
    component_bytes: u64,
}

/// A pointer type.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    /// SPIR-V's number for the kind of memory that it points into.
    pub storage_class: u32,
    /// The id of the type that it points to, unless the pointer is untyped.
    pub target: Option<u32>,
}

/// The types that a module has declared so far, by their ids.
#[derive(Default)]
pub(super) struct Types {
    layouts: HashMap<u32, TypeLayout>,
    pointers: HashMap<u32, Pointer>,
    array_strides: HashMap<u32, u64>,
    /// The values of decorations, by the struct's id, the member's position and the decoration's number.
    member_decorations: HashMap<(u32, u32, u32), u64>,
}

impl TypeLayout {
    fn of_bytes(bytes: u64) -> Self {
        let size = Size { bytes, padded_bytes: bytes, may_differ: false };
        Self { size, alignment: bytes, stated_bytes: bytes, component_bytes: bytes, ..Self::default() }
    }

    fn of_scalar(bits: u32, kind: ScalarKind) -> Self {
        Self { scalar: Some(Scalar { bits, kind }), ..Self::of_bytes((bits / 8).into()) }
    }

    /// Lays out `count` values of this type in a row, each at a multiple of its alignment.
    fn repeated(self, count: u64) -> Self {
        let size = Size {
            bytes: self.size.bytes.saturating_mul(count),
            padded_bytes: aligned(self.size.padded_bytes, self.alignment).saturating_mul(count),
            may_differ: self.size.may_differ,
        };
        Self { size, stated_bytes: self.stated_bytes.saturating_mul(count), ..self }
    }

    /// Lays out these types one after another, as the members of a struct or the variables in shared memory are.
    pub fn in_sequence(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            let start = aligned(whole.size.padded_bytes, part.alignment);
            whole.size = Size {
                bytes: whole.size.bytes.saturating_add(part.size.bytes),
                padded_bytes: start.saturating_add(part.size.padded_bytes),
                may_differ: whole.size.may_differ || part.size.may_differ,
            };
            whole.alignment = whole.alignment.max(part.alignment);
        }
        whole
    }
}

impl Size {
    /// Measures the room for blocks that all start at one place, each laid out as the module states.
    pub fn of_largest(blocks: &[TypeLayout]) -> Self {
        let bytes = blocks.iter().map(|block| block.stated_bytes).max().unwrap_or(0);
        Self { bytes, padded_bytes: bytes, may_differ: blocks.iter().any(|block| block.size.may_differ) }
    }
}

/// Rounds `bytes` up to a multiple of `alignment`.
fn aligned(bytes: u64, alignment: u64) -> u64 {
    bytes.checked_next_multiple_of(alignment.max(1)).unwrap_or(u64::MAX)
}

impl Types {
    /// Returns the layout of the type with this id. A type that is not known gets no bytes, and a size that may differ.
    pub fn layout(&self, id: u32) -> TypeLayout {
        let unmeasured =
            TypeLayout { size: Size { may_differ: true, ..Size::default() }, ..TypeLayout::default() };
        self.layouts.get(&id).copied().unwrap_or(unmeasured)
    }

    /// Returns the type with this id, if it is a pointer.
    pub fn pointer(&self, id: u32) -> Option<Pointer> {
        self.pointers.get(&id).copied()
    }

    /// Reads one of the instructions that come before a module's functions.
    pub fn read_instruction(&mut self, op: u32, operands: &[u32], constants: &Constants) {
        let layout = match (op, operands) {
            (OP_DECORATE, &[array, DECORATION_ARRAY_STRIDE, stride]) => {
                self.array_strides.insert(array, stride.into());
                return;
            }
            (OP_MEMBER_DECORATE, &[holder, member, decoration, ref value @ ..]) => {
                let value = value.first().copied().unwrap_or(0);
                self.member_decorations.insert((holder, member, decoration), value.into());
                return;
            }
            // Vulkan counts a bool as a 32-bit integer.
            (OP_TYPE_BOOL, [_]) => TypeLayout::of_scalar(32, ScalarKind::Bool),
            (OP_TYPE_INT, &[_, bits, ..]) => TypeLayout::of_scalar(bits, ScalarKind::Integer),
            (OP_TYPE_FLOAT, &[_, bits]) => TypeLayout::of_scalar(bits, ScalarKind::Float),
            (OP_TYPE_FLOAT, &[_, bits, encoding]) => {
                TypeLayout::of_scalar(bits, ScalarKind::OtherFloat(encoding))
            }
            (OP_TYPE_VECTOR, &[_, component, count]) => {
                let (component, rows) = (self.layout(component), u64::from(count));
                let alignment = component.alignment.saturating_mul(rows.next_power_of_two());
                TypeLayout { alignment, rows, ..component.repeated(rows) }
            }
            (OP_TYPE_MATRIX, &[_, column, count]) => TypeLayout {
                columns: count.into(),
                scalar: None,
                ..self.layout(column).repeated(count.into())
            },
            (OP_TYPE_ARRAY, &[id, element, length]) => {
                self.lay_out_array(id, element, constants.get(&length).copied().unwrap_or(Constant::COMPUTED))
            }
            (OP_TYPE_STRUCT, &[id, ref members @ ..]) => self.lay_out_struct(id, members),
            (
                OP_TYPE_POINTER | OP_TYPE_FORWARD_POINTER | OP_TYPE_UNTYPED_POINTER,
                &[id, storage_class, ..],
            ) => {
                self.pointers.insert(id, Pointer { storage_class, target: operands.get(2).copied() });
                // Only a buffer's address can be stored in memory.
                TypeLayout::of_bytes(8)
            }
            _ => return,
        };
        // The first operand of every type is its id.
        self.layouts.insert(operands[0], layout);
    }

    fn lay_out_array(&self, id: u32, element: u32, length: Constant) -> TypeLayout {
        let element = self.layout(element);
        let mut array = TypeLayout { scalar: None, ..element.repeated(length.value.into()) };
        array.size.may_differ |= length.is_settable;
        if let Some(stride) = self.array_strides.get(&id) {
            let last_start = stride * u64::from(length.value.saturating_sub(1));
            array.stated_bytes = last_start.saturating_add(element.stated_bytes);
        }
        array
    }

    fn lay_out_struct(&self, id: u32, members: &[u32]) -> TypeLayout {
        let mut whole = TypeLayout::in_sequence(members.iter().map(|member| self.layout(*member)));
        for (position, member) in (0..).zip(members) {
            let decoration = |decoration| self.member_decorations.get(&(id, position, decoration)).copied();
            let TypeLayout { stated_bytes, rows, columns, component_bytes, .. } = self.layout(*member);
            // A matrix's stride is stated on the member that holds it.
            let is_row_major = decoration(DECORATION_ROW_MAJOR).is_some();
            let (vectors, components) = if is_row_major { (rows, columns) } else { (columns, rows) };
            let stride = decoration(DECORATION_MATRIX_STRIDE).unwrap_or(0);
            let gaps = stride.saturating_sub(components * component_bytes) * vectors.saturating_sub(1);
            let start = decoration(DECORATION_OFFSET).unwrap_or(0);
            whole.stated_bytes =
                whole.stated_bytes.max(start.saturating_add(stated_bytes).saturating_add(gaps));
        }
        whole
    }
}
