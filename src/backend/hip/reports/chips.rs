//! Which processor a chip is, by its PCI device ID or its name. An override changes neither.

use std::ops::RangeInclusive;

use crate::backend::hip::processors;
use crate::backend::hip::target::TargetId;

/// Up to gfx1035 from the runtime's own table, in libhsakmt's `topology.c`. It has none for later chips,
/// whose IDs are those that rocminfo and rocm-smi show beside their targets.
#[rustfmt::skip]
const DEVICE_IDS: &[(&str, &[RangeInclusive<u16>])] = &[
    ("gfx803", &[0x67c0..=0x67ff, 0x694c..=0x694f, 0x6980..=0x699f, 0x6fdf..=0x6fdf, 0x7300..=0x730f]),
    ("gfx900", &[0x6860..=0x687f]),
    ("gfx902", &[0x15d8..=0x15d8, 0x15dd..=0x15dd]),
    ("gfx904", &[0x69a0..=0x69af]),
    ("gfx906", &[0x66a0..=0x66af]),
    ("gfx908", &[0x7388..=0x7390]),
    ("gfx90a", &[0x7408..=0x7410]),
    ("gfx90c", &[0x15e7..=0x15e7, 0x1636..=0x1636, 0x1638..=0x1638, 0x164c..=0x164c]),
    ("gfx942", &[0x74a0..=0x74a2, 0x74a5..=0x74a5, 0x74a9..=0x74a9, 0x74b5..=0x74b6, 0x74bd..=0x74bd]),
    ("gfx1010", &[0x7310..=0x731f]),
    ("gfx1011", &[0x7360..=0x7362]),
    ("gfx1012", &[0x7340..=0x734f]),
    ("gfx1030", &[0x73a0..=0x73a5, 0x73ab..=0x73bf]),
    ("gfx1031", &[0x73c0..=0x73df]),
    ("gfx1032", &[0x73e0..=0x73ff]),
    ("gfx1033", &[0x163f..=0x163f]),
    ("gfx1034", &[0x7420..=0x743f]),
    ("gfx1035", &[0x164d..=0x164d, 0x1681..=0x1681]),
    ("gfx1036", &[0x164e..=0x164e]),
    ("gfx1100", &[0x7448..=0x744c, 0x745e..=0x745e]),
    ("gfx1101", &[0x7470..=0x7470, 0x747e..=0x747e]),
    ("gfx1102", &[0x7480..=0x7480, 0x7483..=0x7483]),
    ("gfx1103", &[0x15bf..=0x15bf, 0x1900..=0x1900]),
    ("gfx1150", &[0x150e..=0x150e]),
    ("gfx1151", &[0x1586..=0x1586]),
    ("gfx1200", &[0x7590..=0x7590]),
    ("gfx1201", &[0x7550..=0x7551]),
];

/// Words of a name, by ROCm's table of GPU specifications. A laptop's `RX 6800M` is another word, and another chip.
const MODELS: &[(&str, &[&str])] = &[
    ("gfx900", &["MI25", "Vega 10 XT", "Vega 10 XTX"]),
    ("gfx906", &["MI50", "MI60", "Radeon VII"]),
    ("gfx908", &["MI100"]),
    ("gfx90a", &["MI210", "MI250", "MI250X"]),
    ("gfx942", &["MI300A", "MI300X", "MI308X", "MI325X"]),
    ("gfx950", &["MI350X", "MI355X"]),
    ("gfx1010", &["RX 5700"]),
    ("gfx1012", &["RX 5500"]),
    ("gfx1030", &["RX 6800", "RX 6900", "RX 6950", "W6800", "V620"]),
    ("gfx1031", &["RX 6700", "RX 6750"]),
    ("gfx1032", &["RX 6600", "RX 6650"]),
    ("gfx1034", &["RX 6500"]),
    ("gfx1035", &["680M"]),
    ("gfx1100", &["RX 7900", "W7800", "W7900"]),
    ("gfx1101", &["RX 7700", "RX 7800", "W7700"]),
    ("gfx1102", &["RX 7600", "RX 7700S"]),
    ("gfx1103", &["780M"]),
    ("gfx1150", &["890M"]),
    ("gfx1151", &["8060S"]),
    ("gfx1200", &["RX 9060"]),
    ("gfx1201", &["RX 9070", "R9700"]),
];

pub(super) fn by_device_id(id: u16) -> Option<&'static str> {
    DEVICE_IDS.iter().find(|(_, ids)| ids.iter().any(|own| own.contains(&id))).map(|(chip, _)| *chip)
}

pub(super) fn by_name(name: &str) -> Option<&'static str> {
    let words = format!(" {} ", name.replace(|c: char| !c.is_ascii_alphanumeric(), " "));
    let is_named = |model: &&str| {
        words
            .match_indices(model)
            .any(|(at, _)| words[..at].ends_with(' ') && words[at + model.len()..].starts_with(' '))
    };
    let mut chips = MODELS.iter().filter(|(_, models)| models.iter().any(is_named));
    chips.next().filter(|_| chips.next().is_none()).map(|(chip, _)| *chip)
}

/// The first MI300s were gfx940 and gfx941, and older kernels call Renoir gfx902, with no override.
pub(super) fn are_one(left: &str, right: &str) -> bool {
    const NAMES: [&[&str]; 2] = [&["gfx940", "gfx941", "gfx942"], &["gfx902", "gfx90c"]];
    left == right || NAMES.iter().any(|names| names.contains(&left) && names.contains(&right))
}

pub(super) fn can_be_partitioned(chip: &str) -> bool {
    chip.starts_with("gfx94") || chip.starts_with("gfx95")
}

/// A GPU's target ID. What a cut or a wrap leaves of one, such as `gfx110`, is none.
pub(super) fn target(text: &str) -> Option<TargetId> {
    let is_whole = |id: &TargetId| {
        processors::numbers(&id.processor).is_some_and(|[major, ..]| (7..20).contains(&major))
    };
    TargetId::parse(text).filter(is_whole)
}

/// The same from rocm-smi or amd-smi, some of whose releases print the stepping as two decimal digits:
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
    fn every_listed_chip_is_a_processor() {
        let chips = DEVICE_IDS.iter().map(|(chip, _)| chip).chain(MODELS.iter().map(|(chip, _)| chip));
        chips.for_each(|chip| assert!(processors::find(chip).is_some(), "{chip}"));
    }
}
