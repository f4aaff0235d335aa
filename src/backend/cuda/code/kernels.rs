//! The symbols of the kernels in a cubin, and in PTX.

use anyhow::Result;

use crate::binary::{Elf, Region};

/// Each kernel has a section for its parameters, which other functions lack.
pub(super) fn in_cubin(cubin: Region) -> Result<Vec<String>> {
    let elf = Elf::parse(cubin)?;
    let kernels = elf.whole_section_names().filter_map(|name| name.strip_prefix(b".nv.constant0."));
    Ok(kernels.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}

pub(super) fn in_ptx(text: &[u8]) -> Vec<String> {
    const DIRECTIVE: &[u8] = b".entry ";
    let name = |at: usize| {
        let rest = text[at + DIRECTIVE.len()..].trim_ascii_start().iter();
        rest.take_while(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte))
            .map(|&byte| char::from(byte))
            .collect()
    };
    memchr::memmem::find_iter(text, DIRECTIVE).map(name).collect()
}
