//! `CUDA_FORCE_PTX_JIT`, `CUDA_DISABLE_PTX_JIT` and their siblings, as the driver reads them.

use super::queries::JitQuery;

/// The variable for PTX wins whenever it is set, even to nothing.
pub(super) fn read(query: JitQuery) -> bool {
    let names = match query {
        JitQuery::Forced => ["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"],
        JitQuery::Disabled => ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"],
    };
    names.into_iter().find_map(std::env::var_os).is_some_and(|value| is_one(&value.to_string_lossy()))
}

/// As C's `atoi` has it. Driver 580 obeyed `01`, ` 1` and `1x`, and ignored `2`, `-1`, `0x1` and `true`.
fn is_one(value: &str) -> bool {
    let number = value.trim_start();
    let digits = number.strip_prefix('+').unwrap_or(number).trim_start_matches('0');
    digits.strip_prefix('1').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}
