//! The names of kernels, to show in a message and to compare with `optional`.

use super::layout::Optional;
use crate::model::bytes::MIB;
use crate::text::clipped;

/// Names of templates run to several KiB, nearly all of it their arguments.
const LONGEST_SHOWN: usize = 80;
const KERNELS_KEPT: usize = 3;
/// The most that is unpacked for names to show, and for names that decide the verdict.
const LARGEST_SAMPLE: u64 = 4 * MIB;
const LARGEST_UNPACKED: u64 = 256 * MIB;

/// The modules of one file that have the same code.
#[derive(Debug, Default)]
pub(crate) struct Alike {
    pub count: usize,
    /// Some of them have kernels that `optional` does not name, or that were not read.
    pub is_needed: bool,
    /// A few of those kernels.
    pub kernels: Vec<String>,
}

impl Alike {
    /// Counts more modules, and reads on until one is needed. One whose kernels cannot be read, or that
    /// has only variables, is. `symbols` is given the most that it may unpack.
    pub fn add<T>(
        &mut self,
        modules: &[T],
        optional: &Optional,
        wants_names: bool,
        symbols: impl Fn(&T, u64) -> Vec<String>,
    ) {
        self.count += modules.len();
        self.is_needed |= optional.is_empty() && !wants_names;
        let largest = if optional.is_empty() { LARGEST_SAMPLE } else { LARGEST_UNPACKED };
        for module in modules {
            if self.is_needed {
                return;
            }
            let mut symbols = symbols(module, largest);
            symbols.retain(|symbol| !is_placeholder(symbol));
            let needed = symbols.iter().filter(|symbol| !is_optional(symbol, optional));
            self.kernels = needed.take(KERNELS_KEPT).map(|symbol| shown(symbol)).collect();
            self.is_needed = symbols.is_empty() || !self.kernels.is_empty();
        }
    }
}

/// A pattern may fit the symbol, the name with its namespaces, or the name alone.
fn is_optional(symbol: &str, optional: &Optional) -> bool {
    let parts = name_parts(symbol);
    optional.names(symbol)
        || optional.names(&parts.join("::"))
        || parts.last().is_some_and(|name| optional.names(name))
}

/// CUB adds this kernel to every source file that includes it, to ask which PTX was loaded.
fn is_placeholder(symbol: &str) -> bool {
    matches!(name_parts(symbol)[..], [library, .., "EmptyKernel"] if library.contains("cub"))
}

fn shown(symbol: &str) -> String {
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
