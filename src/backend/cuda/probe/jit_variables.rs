//! Reads `CUDA_FORCE_PTX_JIT`, `CUDA_DISABLE_PTX_JIT` and the variables related to them as the driver does.

use std::env::var_os;
use std::path::PathBuf;

use super::queries::JitQuery;

/// Answers a query from this process's variables. The variable for PTX wins over the general one whenever it is set,
/// even to nothing.
pub(super) fn read(query: JitQuery) -> bool {
    let names = match query {
        JitQuery::Forced => ["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"],
        JitQuery::Disabled => ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"],
        JitQuery::CacheFilled => return is_cache_filled(),
    };
    names.into_iter().find_map(var_os).is_some_and(|value| is_one(&value.to_string_lossy()))
}

/// Tells whether the driver's cache of compiled PTX is on and holds something. It keeps its entries in folders, beside
/// an index that is there even when it is empty.
fn is_cache_filled() -> bool {
    if var_os("CUDA_CACHE_DISABLE").is_some_and(|value| is_one(&value.to_string_lossy())) {
        return false;
    }
    let (home, usual_folder) =
        if cfg!(windows) { ("APPDATA", "NVIDIA/ComputeCache") } else { ("HOME", ".nv/ComputeCache") };
    let folder = var_os("CUDA_CACHE_PATH")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(var_os(home)?).join(usual_folder)));
    let entries = folder.and_then(|folder| std::fs::read_dir(folder).ok());
    entries.is_some_and(|entries| entries.flatten().any(|entry| entry.path().is_dir()))
}

/// Tells whether C's `atoi` reads a value as 1, which is how the driver takes it.
fn is_one(value: &str) -> bool {
    let number = value.trim_start();
    let digits = number.strip_prefix('+').unwrap_or(number).trim_start_matches('0');
    digits.strip_prefix('1').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These values were tried on driver 580.
    #[test]
    fn a_variable_is_on_if_it_starts_with_the_number_one() {
        for value in ["01", " 1", "1x"] {
            assert!(is_one(value), "{value}");
        }
        for value in ["2", "-1", "0x1", "true"] {
            assert!(!is_one(value), "{value}");
        }
    }
}
