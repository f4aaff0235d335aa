//! Tells which processor a GPU in a report has, by its PCI device ID, its name or its printed target.
//!
//! `HSA_OVERRIDE_GFX_VERSION` changes the target that tools print, but neither the ID nor the name.

use crate::backend::hip::processors::{self, PROCESSORS};
use crate::backend::hip::target::TargetId;

/// Gives the processor of the chip with this PCI device ID.
pub(super) fn by_device_id(id: u16) -> Option<&'static str> {
    let processor =
        PROCESSORS.iter().find(|processor| processor.device_ids.iter().any(|ids| ids.contains(&id)));
    processor.map(|processor| processor.name)
}

/// Gives the processor of a GPU such as `AMD Radeon RX 7900 XTX`, unless the name has models of two processors.
pub(super) fn by_name(name: &str) -> Option<&'static str> {
    let words = format!(" {} ", name.replace(|c: char| !c.is_ascii_alphanumeric(), " "));
    let is_named = |model: &&str| words.contains(&format!(" {model} "));
    let mut named = PROCESSORS.iter().filter(|processor| processor.models.iter().any(is_named));
    let first = named.next()?;
    named.next().is_none().then_some(first.name)
}

/// Whether two names can be those of one chip, with no override. The first MI300s were gfx940 and gfx941,
/// and older kernels call Renoir gfx902.
pub(super) fn name_same_chip(left: &str, right: &str) -> bool {
    const SYNONYMS: [&[&str]; 2] = [&["gfx940", "gfx941", "gfx942"], &["gfx902", "gfx90c"]];
    left == right || SYNONYMS.iter().any(|names| names.contains(&left) && names.contains(&right))
}

/// Whether a GPU with this processor can be split into partitions, each of which is listed as a device.
pub(super) fn can_be_partitioned(chip: &str) -> bool {
    chip.starts_with("gfx94") || chip.starts_with("gfx95")
}

/// Parses a GPU's target ID, such as `gfx90a:xnack-`. What a cut or a wrap leaves of one, such as `gfx110`, is refused.
pub(super) fn target(text: &str) -> Option<TargetId> {
    let id = TargetId::parse(text)?;
    let [major, ..] = processors::numbers(&id.processor)?;
    (7..20).contains(&major).then_some(id)
}

/// Parses the processor that rocm-smi or amd-smi prints. Some of their releases give the stepping as two decimal digits:
/// `gfx9010` for gfx90a, and `gfx11002` for gfx1102.
pub(super) fn kernel_target(text: &str) -> Option<String> {
    target(text).map(|id| id.processor).or_else(|| {
        let number: u64 = text.strip_prefix("gfx")?.parse().ok()?;
        let name = processors::numbered([number / 1000, number / 100 % 10, number % 100]);
        processors::find(&name).map(|_| name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_chip_only_by_whole_words() {
        assert_eq!(by_name("Navi 22 [Radeon RX 6700/6700 XT / 6800M]"), Some("gfx1031"));
        assert_eq!(by_name("AMD Instinct MI250X/MI250"), Some("gfx90a"));
        assert_eq!(by_name("AMD Radeon RX 7700S"), Some("gfx1102"));
        for name in ["AMD Radeon RX 6800M", "AMD Radeon Graphics", "RX 6800 or RX 7900", "Radeon RX Vega 10"]
        {
            assert_eq!(by_name(name), None, "{name}");
        }
    }

    #[test]
    fn misprinted_targets_are_mended_and_cut_ones_refused() {
        for (text, expected) in
            [("gfx9010", "gfx90a"), ("gfx9008", "gfx908"), ("gfx11002", "gfx1102"), ("gfx1250", "gfx1250")]
        {
            assert_eq!(kernel_target(text).unwrap(), expected);
        }
        for text in ["gfx110", "gfx0", "gfx000", "gfx11-generic", "N/A"] {
            assert_eq!(kernel_target(text), None, "{text}");
        }
    }

    #[test]
    fn every_listed_id_and_model_leads_to_its_processor() {
        for processor in PROCESSORS {
            for id in processor.device_ids.iter().cloned().flatten() {
                assert_eq!(by_device_id(id), Some(processor.name), "{id:x}");
            }
            for model in processor.models {
                assert_eq!(by_name(model), Some(processor.name), "{model}");
            }
        }
    }
}
