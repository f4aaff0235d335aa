//! The code in an object file that was compiled with `-fgpu-rdc`, which the linker turns into a bundle.

use anyhow::{Result, ensure};
use object::{LittleEndian as Le, U16, U32};

use super::bundle::{code_in, long, target_of};
use super::module::{Code, Format, Module, Target};
use crate::binary::{BUNDLE_MAGIC, ObjectFile, Region, each_padded};

/// The layout is that of LLVM's `OffloadBinary.h`.
const MAGIC: [u8; 4] = [0x10, 0xFF, 0x10, 0xAD];
const HEADER: u64 = 32;
const OPENMP: u16 = 1;
/// Clang writes two or three.
const MAX_STRINGS: u64 = 64;
const MAX_IMAGES: usize = 512;

/// Clang's old driver writes a section for each target, and its new one a row of images in one section.
pub(super) fn read(object: &ObjectFile<'_>) -> Result<Option<Module>> {
    let mut module = Module::default();
    let labelled = |name: &[u8]| target_of(name.strip_prefix(BUNDLE_MAGIC)?);
    for (bytes, target) in object.sections(labelled, "a section of HIP code")? {
        module.code.insert(code_in(bytes, target)?);
    }
    for (region, ()) in
        object.sections(|name| (name == b".llvm.offloading").then_some(()), "a section of GPU code")?
    {
        each_padded(region, |offset| {
            let len = long(region, offset + 8)?;
            ensure!(
                region.up_to(offset, 4)? == MAGIC && len >= HEADER,
                "damaged: .llvm.offloading holds no image"
            );
            module.code.extend(image(region.part(offset, len, "an image")?)?);
            ensure!(module.code.len() <= MAX_IMAGES, "it has more than the limit of {MAX_IMAGES} entries");
            Ok(len)
        })?;
    }
    Ok(Some(module).filter(|module| !module.code.is_empty()))
}

fn image(bytes: Region) -> Result<Option<Code>> {
    let version = bytes.record::<U32<Le>>(4, "its header")?.get(Le);
    if version != 1 {
        let is_amds = memchr::memmem::find(&bytes.up_to(0, 4096)?, b"-amd-amdhsa").is_some();
        let target = Target::Other(format!("offload-binary-v{version}"));
        return Ok(is_amds.then_some(Code { target, format: Format::Bitcode }));
    }
    let entry = bytes.part(long(bytes, 16)?, 40, "an image's entry")?;
    let count = long(entry, 16)?.min(MAX_STRINGS);
    let strings = bytes.part(long(entry, 8)?, count * 16, "an image's strings")?;
    let (mut triple, mut arch) = (String::new(), String::new());
    for place in (0..strings.len).step_by(16) {
        match bytes.name(long(strings, place)?)?.as_str() {
            "triple" => triple = bytes.name(long(strings, place + 8)?)?,
            "arch" => arch = bytes.name(long(strings, place + 8)?)?,
            _ => {}
        }
    }
    if !triple.contains("-amd-amdhsa") || entry.record::<U16<Le>>(2, "an image's entry")?.get(Le) == OPENMP {
        return Ok(None);
    }
    code_in(bytes.part(long(entry, 24)?, long(entry, 32)?, "an image")?, Target::named(&arch)).map(Some)
}
