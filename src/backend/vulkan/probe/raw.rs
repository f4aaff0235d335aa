//! Lays out Vulkan's structs from the registry, so that the probe can read those that the ash crate does not know.

use std::ffi::c_void;
use std::mem::offset_of;

use ash::vk;

use crate::backend::vulkan::datum::Datum;
use crate::backend::vulkan::description::Description;
use crate::backend::vulkan::registry::{Struct, Type};

/// Zeroed memory for a driver to fill in with one struct. It is aligned for any member.
pub(super) struct RawStruct(Vec<u64>);

/// The offset at which the members after `sType` and `pNext` start.
const HEADER: usize = size_of::<vk::BaseOutStructure<'_>>();

/// Returns the size and the alignment of a type in C.
fn size_and_alignment(kind: Type) -> (usize, usize) {
    match kind {
        Type::Unsigned(8) | Type::Flags(_, 8) => (8, align_of::<u64>()),
        Type::Unsigned(size) | Type::Flags(_, size) => (size, size),
        Type::Bool | Type::Signed | Type::Float | Type::Choice(_) => (4, 4),
        // Every string in these structs has room for 256 bytes.
        Type::Text => (vk::MAX_PHYSICAL_DEVICE_NAME_SIZE, 1),
        Type::Id(size) => (size, 1),
        Type::Pointer => (size_of::<usize>(), align_of::<usize>()),
    }
}

/// Returns the range of bytes of each field, for a struct whose first field is at `start`.
fn offsets(holder: &Struct, start: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    holder.fields.iter().scan(start, |end, field| {
        let (size, alignment) = size_and_alignment(field.kind);
        let start = end.next_multiple_of(alignment);
        *end = start + size;
        Some(start..*end)
    })
}

impl RawStruct {
    pub fn of_size(size: usize) -> Self {
        // The spare room is for a driver that knows a longer revision of a provisional struct.
        Self(vec![0; size.div_ceil(8) + 64])
    }

    /// Makes room for a struct that starts with `sType` and `pNext`.
    pub fn chained(holder: &Struct) -> Self {
        Self::of_size(offsets(holder, HEADER).last().map_or(HEADER, |last| last.end))
    }

    pub fn pointer<T>(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }

    /// Fills in `sType` and `pNext`, and returns the address for the `pNext` of the struct before it in the chain.
    #[allow(unsafe_code, reason = "a pointer has to be stored as one")]
    pub fn link(&mut self, structure_type: u32, next: *mut c_void) -> *mut c_void {
        let start: *mut u8 = self.pointer();
        // SAFETY: the buffer is aligned, and longer than the header.
        unsafe {
            start.cast::<u32>().write(structure_type);
            start.add(offset_of!(vk::BaseOutStructure<'_>, p_next)).cast::<*mut c_void>().write(next);
        }
        start.cast()
    }

    /// Adds the fields of `holder`, a struct that starts with `sType` and `pNext`, to a description.
    pub fn read_chained(&self, holder: &Struct, into: &mut Description) {
        self.read_at(HEADER, holder, into);
    }

    /// Adds the fields of `holder` to a description. `start` is the offset of its first field.
    pub fn read_at(&self, start: usize, holder: &Struct, into: &mut Description) {
        let bytes: Vec<u8> = self.0.iter().flat_map(|word| word.to_ne_bytes()).collect();
        for (field, range) in holder.fields.iter().zip(offsets(holder, start)) {
            if let Some(datum) = decode(field.kind, &bytes[range]) {
                into.add(holder, field, datum);
            }
        }
    }
}

/// Reads the value of one field from its bytes.
fn decode(kind: Type, bytes: &[u8]) -> Option<Datum> {
    Some(match (kind, bytes.len()) {
        (Type::Pointer, _) => return None,
        (Type::Text, _) => {
            Datum::Text(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next()?).into_owned())
        }
        (Type::Id(_), _) => Datum::id(bytes),
        (Type::Float, _) => Datum::decimal(f32::from_ne_bytes(bytes.try_into().ok()?).into())?,
        (Type::Signed, _) => Datum::decimal(i32::from_ne_bytes(bytes.try_into().ok()?).into())?,
        (_, 1) => Datum::Number(bytes[0].into()),
        (_, 4) => Datum::Number(u32::from_ne_bytes(bytes.try_into().ok()?).into()),
        _ => Datum::Number(u64::from_ne_bytes(bytes.try_into().ok()?).into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::vulkan::registry::REGISTRY;

    #[test]
    fn the_last_member_lies_where_ash_has_it() {
        macro_rules! check {
            ($($name:ident . $last:ident,)*) => {$(
                let holder = REGISTRY.get(concat!("Vk", stringify!($name)));
                let last = offsets(holder, if holder.structure_type.is_some() { HEADER } else { 0 }).last().unwrap();
                assert_eq!(last.start, offset_of!(vk::$name, $last), "{}", holder.name);
            )*};
        }
        check! {
            PhysicalDeviceLimits.non_coherent_atom_size,
            PhysicalDeviceProperties.pipeline_cache_uuid,
            PhysicalDeviceFeatures.inherited_queries,
            PhysicalDeviceVulkan11Properties.max_memory_allocation_size,
            PhysicalDeviceVulkan12Properties.framebuffer_integer_color_sample_counts,
            PhysicalDeviceVulkan13Properties.max_buffer_size,
            PhysicalDeviceHostImageCopyPropertiesEXT.identical_memory_type_requirements,
            PhysicalDeviceDescriptorBufferPropertiesEXT.descriptor_buffer_address_space_size,
            PhysicalDeviceFragmentShadingRatePropertiesKHR.fragment_shading_rate_strict_multiply_combiner,
        }
    }
}
