//! Reads the names of kernels, to show them in messages and to compare them with a profile's `optional`.

use super::gpu_code::Optional;
use crate::model::bytes::MIB;
use crate::text::clipped;

/// The most characters of a name that a message shows. Names of templates run to several KiB.
const LONGEST_SHOWN: usize = 80;
/// The number of names that are kept as examples.
const KERNELS_KEPT: usize = 3;
/// The most bytes of a module that are unpacked for names which only a message shows.
const LARGEST_SAMPLE: u64 = 4 * MIB;
/// The most bytes of a module that are unpacked for names which decide the verdict.
const LARGEST_UNPACKED: u64 = 256 * MIB;

/// The modules of one file that have code for the same targets, and whether the program needs them.
#[derive(Debug, Default)]
pub(crate) struct AlikeModules {
    /// The number of modules.
    pub count: usize,
    /// Whether some module has a kernel that `optional` does not name, or kernels that were not read.
    pub is_needed: bool,
    /// The names of a few kernels that are needed.
    pub kernels: Vec<String>,
}

impl AlikeModules {
    /// Counts more modules, and reads their kernels' names until one module proves to be needed. A module counts
    /// as needed if its kernels cannot be read, or if it has only variables.
    ///
    /// `read_symbols` lists a module's kernels, and is told how many bytes it may unpack. When the profile has no
    /// `optional`, every module is needed, so names are read only if the caller `wants_names` for a message.
    pub fn add<T>(
        &mut self,
        modules: &[T],
        optional: &Optional,
        wants_names: bool,
        read_symbols: impl Fn(&T, u64) -> Vec<String>,
    ) {
        self.count += modules.len();
        if optional.is_empty() && !wants_names {
            self.is_needed = true;
        }
        let most_bytes = if optional.is_empty() { LARGEST_SAMPLE } else { LARGEST_UNPACKED };
        for module in modules {
            if self.is_needed {
                return;
            }
            let mut symbols = read_symbols(module, most_bytes);
            symbols.retain(|symbol| !is_placeholder(symbol));
            let needed = symbols.iter().filter(|symbol| !is_optional(symbol, optional));
            self.kernels = needed.take(KERNELS_KEPT).map(|symbol| readable_name(symbol)).collect();
            self.is_needed = symbols.is_empty() || !self.kernels.is_empty();
        }
    }
}

/// Tells whether a pattern matches the symbol, the kernel's name with its namespaces, or the name alone.
fn is_optional(symbol: &str, optional: &Optional) -> bool {
    let parts = name_parts(symbol);
    optional.names(symbol)
        || optional.names(&parts.join("::"))
        || parts.last().is_some_and(|name| optional.names(name))
}

/// Recognises the empty kernel that CUB adds to every source file that includes it, to ask which PTX was loaded.
fn is_placeholder(symbol: &str) -> bool {
    matches!(name_parts(symbol)[..], [library, .., "EmptyKernel"] if library.contains("cub"))
}

fn readable_name(symbol: &str) -> String {
    clipped(&name_parts(symbol).join("::"), LONGEST_SHOWN).to_string()
}

/// Returns the namespaces and the name that a mangled symbol starts with: `_ZN5flash7forwardILi64EEEvPf` gives
/// `flash` and `forward`. A whole demangler would add the template's arguments and the parameters, which are not wanted.
fn name_parts(symbol: &str) -> Vec<&str> {
    let Some(mangled) = symbol.strip_prefix("_Z") else { return vec![symbol] };
    // Only a name that starts with `N` is nested in namespaces.
    let (mut rest, most_parts) = match mangled.strip_prefix('N') {
        Some(nested) => (nested, usize::MAX),
        None => (mangled, 1),
    };
    let mut parts = Vec::new();
    while parts.len() < most_parts
        && let Some((part, after)) = split_first_part(rest)
    {
        let is_anonymous_namespace = part.starts_with("_GLOBAL__N");
        if !is_anonymous_namespace {
            parts.push(part);
        }
        rest = after;
    }
    if parts.is_empty() { vec![symbol] } else { parts }
}

/// Splits off a part that is preceded by its length: `5flash7forward` gives `flash` and `7forward`.
fn split_first_part(mangled: &str) -> Option<(&str, &str)> {
    // `L` marks a static function.
    let text = mangled.trim_start_matches('L');
    let (length, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(length.parse().ok()?)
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
            assert_eq!(readable_name(symbol), name);
        }
    }
}
