//! The names of kernels, to show in a message and to compare with `optional`.

use anyhow::Result;

use crate::backend::layout::Optional;
use crate::binary::{Elf, Region};
use crate::text::clipped;

/// Names of templates run to several KiB, nearly all of it their arguments.
const LONGEST_SHOWN: usize = 80;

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

/// A pattern may fit the symbol, the name with its namespaces, or the name alone.
pub(super) fn is_optional(symbol: &str, optional: &Optional) -> bool {
    let parts = name_parts(symbol);
    optional.names(symbol)
        || optional.names(&parts.join("::"))
        || parts.last().is_some_and(|name| optional.names(name))
}

/// CUB adds this kernel to every source file that includes it, to ask which PTX was loaded.
pub(super) fn is_placeholder(symbol: &str) -> bool {
    matches!(name_parts(symbol)[..], [library, .., "EmptyKernel"] if library.contains("cub"))
}

pub(super) fn shown(symbol: &str) -> String {
    clipped(&name_parts(symbol).join("::"), LONGEST_SHOWN).to_string()
}

/// The namespaces and the name that a mangled symbol starts with. A whole demangler would add the
/// template's arguments and the parameters, which are not wanted.
fn name_parts(symbol: &str) -> Vec<&str> {
    let Some(rest) = symbol.strip_prefix("_Z") else { return vec![symbol] };
    let (mut rest, most) = rest.strip_prefix('N').map_or((rest, 1), |nested| (nested, usize::MAX));
    let mut parts = Vec::new();
    while parts.len() < most {
        // `L` marks a static function.
        let text = rest.trim_start_matches('L');
        let (digits, after) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let Some((part, after)) = digits.parse().ok().and_then(|len| after.split_at_checked(len)) else {
            break;
        };
        parts.extend((!part.starts_with("_GLOBAL__N")).then_some(part));
        rest = after;
    }
    if parts.is_empty() { vec![symbol] } else { parts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_shown_by_their_names() {
        for (symbol, name) in [
            ("plain", "plain"),
            ("_Z3putPi", "put"),
            ("_ZL3put5Point", "put"),
            ("_ZN5flash12_GLOBAL__N_17forwardILi64EEEvPf", "flash::forward"),
            ("_Z99short", "_Z99short"),
        ] {
            assert_eq!(shown(symbol), name);
        }
    }
}
