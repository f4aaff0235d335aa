//! Reads the code in an object file that was compiled with `-fgpu-rdc`, which the linker later turns into a bundle.
//!
//! Clang's old driver writes a section for each target. Its new one writes a row of images in one section, in the
//! layout of LLVM's `OffloadBinary.h`.

use anyhow::{Result, ensure};
use object::{LittleEndian as Le, U16, U32};

use super::bundle::{read_labelled_code, target_of_id, u64_at};
use super::module::{Code, Format, Module, Target};
use crate::binary::{BUNDLE_MAGIC, ObjectFile, Region, visit_padded_records};

/// The bytes with which an image starts.
const MAGIC: [u8; 4] = [0x10, 0xFF, 0x10, 0xAD];
/// The size of an image's header.
const HEADER: u64 = 32;
/// The kind of image that is for OpenMP, and so not for HIP.
const OPENMP: u16 = 1;
/// The most strings of an image that are looked at. Clang writes two or three.
const MAX_STRINGS: u64 = 64;
/// The most images in one object.
const MAX_IMAGES: usize = 512;

/// Gathers an object's input for the linker as one module, if it has any.
pub(super) fn read(object: &ObjectFile<'_>) -> Result<Option<Module>> {
    let mut module = Module::default();
    let labelled = |name: &[u8]| target_of_id(name.strip_prefix(BUNDLE_MAGIC)?);
    for (bytes, target) in object.sections(labelled, "a section of HIP code")? {
        module.code.insert(read_labelled_code(bytes, target)?);
    }
    for (region, ()) in
        object.sections(|name| (name == b".llvm.offloading").then_some(()), "a section of GPU code")?
    {
        visit_padded_records(region, |offset| {
            // An image's header has the image's length at byte 8.
            let len = u64_at(region, offset + 8)?;
            ensure!(
                region.up_to(offset, 4)? == MAGIC && len >= HEADER,
                "damaged: .llvm.offloading holds no image"
            );
            module.code.extend(read_image(region.part(offset, len, "an image")?)?);
            ensure!(module.code.len() <= MAX_IMAGES, "it has more than the limit of {MAX_IMAGES} entries");
            Ok(len)
        })?;
    }
    Ok(Some(module).filter(|module| !module.code.is_empty()))
}

/// Reads one image of `.llvm.offloading`, if it is HIP code for AMD's GPUs.
///
/// Its header has the version at byte 4 and the offset of its entry at 16. The entry has the kind at 2, the offset and
/// the count of its strings at 8 and 16, and the offset and the length of its code at 24 and 32. Each string is a pair
/// of offsets, of a key and of its value.
fn read_image(bytes: Region) -> Result<Option<Code>> {
    let version = bytes.record::<U32<Le>>(4, "its header")?.get(Le);
    if version != 1 {
        let is_for_amd = memchr::memmem::find(&bytes.up_to(0, 4096)?, b"-amd-amdhsa").is_some();
        let target = Target::Other(format!("offload-binary-v{version}"));
        return Ok(is_for_amd.then_some(Code { target, format: Format::Bitcode }));
    }
    let entry = bytes.part(u64_at(bytes, 16)?, 40, "an image's entry")?;
    let count = u64_at(entry, 16)?.min(MAX_STRINGS);
    let strings = bytes.part(u64_at(entry, 8)?, count * 16, "an image's strings")?;
    let (mut triple, mut arch) = (String::new(), String::new());
    for pair in (0..strings.len).step_by(16) {
        match bytes.name(u64_at(strings, pair)?)?.as_str() {
            "triple" => triple = bytes.name(u64_at(strings, pair + 8)?)?,
            "arch" => arch = bytes.name(u64_at(strings, pair + 8)?)?,
            _ => {}
        }
    }
    if !triple.contains("-amd-amdhsa") || entry.record::<U16<Le>>(2, "an image's entry")?.get(Le) == OPENMP {
        return Ok(None);
    }
    let code = bytes.part(u64_at(entry, 24)?, u64_at(entry, 32)?, "an image")?;
    read_labelled_code(code, Target::named(&arch)).map(Some)
}
