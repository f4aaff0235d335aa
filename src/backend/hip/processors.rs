//! AMD's GPU processors, from `data/hip/processors.toml`, and the numbers that their names spell.

use std::ops::RangeInclusive;

use crate::data;

/// An instruction set of AMD's GPUs, under the name that LLVM gives it.
pub(super) struct Processor {
    /// The name, such as `gfx1100`.
    pub name: &'static str,
    /// The name of the generation, such as `RDNA3`.
    pub architecture: &'static str,
    /// The generic target whose code it runs too.
    pub generic: Option<&'static str>,
    /// Whether it has the xnack mode, in which a memory access is retried after a page fault.
    pub has_xnack: bool,
    /// Whether it has the sramecc mode, in which errors in the chip's SRAM are corrected.
    pub has_sramecc: bool,
    /// Whether every GPU with this processor shares the CPU's memory.
    pub is_integrated: bool,
    /// The PCI device IDs of the chips that have it.
    pub device_ids: &'static [RangeInclusive<u16>],
    /// The words by which a GPU's name shows that it has this processor, such as `RX 7900`.
    pub models: &'static [&'static str],
    /// The processor whose code it is known to run under `HSA_OVERRIDE_GFX_VERSION`. AMD does not support that.
    pub runs_code_of: Option<&'static str>,
}

/// The known processors, in ascending order of their numbers.
pub(super) static PROCESSORS: &[Processor] = data::rows!("hip/processors", Processor);

pub(super) fn find(name: &str) -> Option<&'static Processor> {
    PROCESSORS.iter().find(|processor| processor.name == name)
}

pub(super) fn names() -> Vec<&'static str> {
    PROCESSORS.iter().map(|processor| processor.name).collect()
}

/// Lists the name of each generation once, in alphabetical order.
pub(super) fn architectures() -> Vec<&'static str> {
    let mut names: Vec<_> = PROCESSORS.iter().map(|processor| processor.architecture).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Splits a name into major, minor and stepping. The last two are one hexadecimal digit each: gfx90a is 9.0.10.
pub(super) fn numbers(name: &str) -> Option<[u64; 3]> {
    let digits = name.strip_prefix("gfx")?;
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let rest = u64::from_str_radix(rest, 16).ok()?;
    Some([major.parse().ok()?, rest >> 4, rest & 0xf])
}

/// Spells the name of the processor with these numbers. This is the reverse of [`numbers`].
pub(super) fn numbered([major, minor, stepping]: [u64; 3]) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// Whether HIP by default counts two compute units as one multiprocessor, as it does from gfx10 until gfx12.5
/// (clr's `rocsettings.cpp`). Returns `None` if `name` is no processor's.
pub(super) fn pairs_compute_units(name: &str) -> Option<bool> {
    let [major, minor, _] = numbers(name)?;
    Some(((10, 0)..(12, 5)).contains(&(major, minor)))
}

/// Gives the processor whose code a chip is known to run under `HSA_OVERRIDE_GFX_VERSION`.
pub(super) fn runs_code_of(chip: &str) -> Option<&'static str> {
    find(chip)?.runs_code_of
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_agree() {
        assert_eq!(numbers("gfx90a"), Some([9, 0, 10]));
        assert_eq!(numbers("gfx1151"), Some([11, 5, 1]));
        assert_eq!(numbers("gfx11-generic"), None);
        for name in names() {
            assert_eq!(numbered(numbers(name).unwrap()), name);
        }
    }

    #[test]
    fn rows_ascend_and_an_override_stays_within_a_generation() {
        assert!(PROCESSORS.is_sorted_by(|lower, higher| numbers(lower.name) < numbers(higher.name)));
        for processor in PROCESSORS {
            if let Some(other) = processor.runs_code_of {
                assert_eq!(find(other).unwrap().architecture, processor.architecture, "{}", processor.name);
            }
        }
    }
}
