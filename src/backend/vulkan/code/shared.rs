//! The shared memory that a module uses. The numbers are those of the SPIR-V specification.

use foldhash::HashMap;

const OP_LINE: u32 = 8;
const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_TYPE_VECTOR: u32 = 23;
const OP_TYPE_MATRIX: u32 = 24;
const OP_TYPE_ARRAY: u32 = 28;
const OP_TYPE_STRUCT: u32 = 30;
const OP_TYPE_POINTER: u32 = 32;
const OP_VARIABLE: u32 = 59;
const OP_UNTYPED_VARIABLE: u32 = 4418;
const STORAGE_WORKGROUP: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Size {
    /// Without padding, and with the defaults of specialization constants.
    pub bytes: u64,
    /// The program may set another size, or a part of it cannot be measured.
    pub is_open: bool,
    pub may_be_padded: bool,
}

#[derive(Default)]
pub(super) struct Meter {
    /// A pointer to shared memory has the size of what it points to.
    types: HashMap<u32, Size>,
    /// Variables that no function has named yet. Drivers drop those that none does.
    unused: HashMap<u32, Size>,
    pub used: Vec<Size>,
}

impl Size {
    /// If `alias`, the parts share one place.
    pub fn of_all(parts: &[Self], alias: bool) -> Self {
        parts.iter().fold(Self::default(), |all, own| Self {
            bytes: if alias { all.bytes.max(own.bytes) } else { all.bytes.saturating_add(own.bytes) },
            is_open: all.is_open || own.is_open,
            may_be_padded: all.may_be_padded || own.may_be_padded,
        })
    }
}

impl Meter {
    /// `constants` has each one's value, and whether the program can set it.
    pub fn read(
        &mut self,
        op: u32,
        operands: &[u32],
        constants: &HashMap<u32, (u32, bool)>,
        in_function: bool,
    ) {
        if in_function {
            self.used
                .extend(operands.iter().filter(|_| op != OP_LINE).filter_map(|id| self.unused.remove(id)));
            return;
        }
        let of = |id: &u32| self.types.get(id).copied().unwrap_or(Size { is_open: true, ..Size::default() });
        let scalar = |bits: u32| Size { bytes: (bits / 8).into(), ..Size::default() };
        let times = |own: Size, count: u32| Size { bytes: own.bytes.saturating_mul(count.into()), ..own };
        let size = match (op, operands) {
            // Vulkan counts one as a 32-bit integer.
            (OP_TYPE_BOOL, [_]) => scalar(32),
            (OP_TYPE_INT | OP_TYPE_FLOAT, [_, bits, ..]) => scalar(*bits),
            (OP_TYPE_VECTOR, [_, part, 3]) => Size { may_be_padded: true, ..times(of(part), 3) },
            (OP_TYPE_VECTOR | OP_TYPE_MATRIX, [_, part, count]) => times(of(part), *count),
            (OP_TYPE_ARRAY, [_, part, length]) => {
                let (count, is_set) = constants.get(length).copied().unwrap_or((1, true));
                Size { is_open: is_set || of(part).is_open, ..times(of(part), count) }
            }
            (OP_TYPE_STRUCT, [_, parts @ ..]) => {
                Size { may_be_padded: true, ..Size::of_all(&Vec::from_iter(parts.iter().map(of)), false) }
            }
            (OP_TYPE_POINTER, [_, STORAGE_WORKGROUP, target]) => of(target),
            (OP_VARIABLE, [kind, id, STORAGE_WORKGROUP, ..])
            | (OP_UNTYPED_VARIABLE, [_, id, STORAGE_WORKGROUP, kind, ..]) => {
                self.unused.insert(*id, of(kind));
                return;
            }
            _ => return,
        };
        self.types.insert(operands[0], size);
    }
}
