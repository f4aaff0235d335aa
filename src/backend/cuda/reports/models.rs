//! The compute capability of NVIDIA's models, for reports that give only a name.

use std::sync::LazyLock;

use regex::RegexSet;
use regex_automata::Anchored;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::util::{start, syntax};

use crate::model::Version;

/// Whole names in lower case, without `nvidia ` and `geforce `. A name that was sold with chips of
/// two capabilities (GT 630, GT 640, GT 730, GTX 750, GTX 860M, Thor) has no row.
/// Models up to 2023 were checked against the chips that the PCI ID Repository lists for them, and
/// later ones against the list in NVIDIA's open kernel modules. The vGPU profiles are unchecked.
#[rustfmt::skip]
const MODELS: &[(&str, &str)] = &[
    ("2.0", r"tesla [cms]20[579][05]q?|gtx (465|4[78]0|5[789]0)|quadro [456]000"),
    ("2.1", r"gtx (460|550 ti)|gts 450|gt (430|520|610)|quadro (600|2000)"),
    ("3.0", r"gtx (650|660|670|680|690|760|770)( ti)?|gt (650m|750m)|tesla k10(\.g[12]\.8gb)?|grid k(1|2|340|520)"),
    ("3.0", r"quadro k(420|600|2000|4000|4200|5000|[1-5]100m|[1-5]000m)"),
    ("3.5", r"tesla k(20|20x|40)[cmst]?|gtx 780( ti)?|gtx titan( black| z)?|quadro k(5200|6000)"),
    ("3.7", r"tesla k80"),
    ("5.0", r"gtx (745|750 ti|850m|950m|960m)|(830m|840m|930mx?|940mx?)|mx130|tesla m10"),
    ("5.0", r"quadro (k620|k1200|k2200|m(500|600|1000|2000)m|m(520|620|1200))"),
    ("5.2", r"gtx (950|960|970|980|980 ti|965m|970m|980m|titan x)|tesla m(4|6|40|60)( 24gb)?"),
    ("5.2", r"quadro m(2000|2200|4000|5000|5500|6000|6000 24gb|[345]000m)"),
    ("5.3", r"tegra x1"),
    ("6.0", r"tesla p100(-[a-z0-9-]+)?|quadro gp100"),
    ("6.1", r"gtx 10[5678]0( ti)?( [356]gb)?|gt 10[13]0|mx(150|230|250|330|350)|titan xp|titan x \(pascal\)"),
    ("6.1", r"tesla p(4|6|40)|quadro p(400|500|520|600|620|1000|2000|2200|3000|3200|4000|4200|5000|5200|6000)|p10[246]-(090|100)"),
    ("6.2", r"tegra x2"),
    ("7.0", r"(tesla )?v100s?(-[a-z0-9-]+)?|titan v|quadro gv100"),
    ("7.2", r"xavier( \(nvgpu\))?"),
    ("7.5", r"(tesla )?t4g?|titan rtx|rtx 20[678]0( ti| super)?|gtx 16[356]0( ti| super)?|mx[45]50|cmp [345]0hx"),
    ("7.5", r"quadro rtx [34568]000|(quadro )?t(400|500|550|600|1000|1200|2000)( [48]gb)?"),
    ("8.0", r"a(100|800)([ -](sxm4?|pcie|[48]0gb|active))*|a30|a100x|a30x"),
    ("8.6", r"rtx 30[56789]0( ?ti)?( [468]gb| oem)?|cmp [79]0hx|rtx 2050|mx570( a)?|a(2|10|10g|10m|16|40)"),
    ("8.6", r"rtx a(400|500|1000|2000|3000|4000h?|4500|5000|5500|6000)( (6|8|12)gb)?"),
    ("8.7", r"orin( \(nvgpu\))?"),
    ("8.9", r"rtx 40[56789]0( ti)?( super| d)?|l(2|4|20|40|40s)|rtx (500|[1-6]000|[34]500|5880)e?( sff)? ada generation"),
    ("8.9", r"rtx 3050 a"),
    ("9.0", r"(h100|h200|h800|h20|gh200)([ -](pcie|nvl|sxm5?|[0-9]+gb?|hbm3e?|3e))*"),
    ("10.0", r"g?b200"),
    ("10.3", r"g?b300( sxm6( ac| pc)?)?"),
    ("12.0", r"rtx 50[56789]0( ti| d| d v2)?|rtx pro [0-9]{3,4}d?( [0-9]+gb)? blackwell( (generation|max-q|workstation|server|sff|edition))*"),
    ("12.0", r"rtx (pro )?6000d"),
    ("12.1", r"gb10"),
    // A virtual GPU is named after its board. Only the C and Q series run CUDA, and of Maxwell's only 8Q.
    ("5.0", r"grid m10-8q"),
    ("5.2", r"grid m60?-8q"),
    ("6.0", r"grid p100[cx]?-[0-9]+[cq]"),
    ("6.1", r"grid p(4|6|40)-[0-9]+[cq]"),
    ("7.0", r"grid v100(d|dx|l|s|x)?-[0-9]+[cq]"),
    ("7.5", r"grid (t4|rtx[68]000p?)-[0-9]+[cq]"),
    ("8.0", r"grid a100(d|dx|x)?(-[1-7])?-[0-9]+c"),
    ("8.6", r"(a(2|10|16|40)|rtxa(5000|5500|6000))-[0-9]+[cq]"),
    ("8.9", r"(l(2|4|20|40|40s)|rtx(5000|5880|6000)-ada)-[0-9]+[cq]"),
    ("9.0", r"h(100|200|800|20)(l|x|xm)?(-[1-7])?-[0-9]+c"),
    ("12.0", r"rtx pro [0-9]{4} blackwell dc(-[1-4])?-[0-9]+[cq]"),
];

/// `None` for a name that is not wholly that of a listed model.
pub(super) fn compute_capability(name: &str) -> Option<Version> {
    static NAMES: LazyLock<RegexSet> = LazyLock::new(|| {
        let whole = |(_, names): &(&str, &str)| format!("^(?:{names})$");
        RegexSet::new(MODELS.iter().map(whole)).expect("valid patterns")
    });
    let name = name.to_ascii_lowercase();
    let model = name.split(" mig ").next()?.trim_start_matches("nvidia ").trim_start_matches("geforce ");
    let model = model.trim_end_matches(" with max-q design").trim_end_matches(" laptop gpu");
    let model = model.trim_end_matches(" embedded gpu");
    Version::parse(MODELS[NAMES.matches(model).iter().next()?].0)
}

/// For a name of which only `start` is left: the capability of every listed model that starts so.
pub(super) fn capability_of_start(start: &str) -> Option<Version> {
    static NAMES: LazyLock<Vec<DFA>> = LazyLock::new(|| {
        let automaton = |(_, names): &(&str, &str)| {
            let whole = format!("(?:{names})(?: laptop gpu| embedded gpu| with max-q design| mig .*)?$");
            DFA::builder()
                .syntax(syntax::Config::new().unicode(false).utf8(false))
                .build(&whole)
                .expect("a valid pattern")
        };
        MODELS.iter().map(automaton).collect()
    });
    let start = start.to_ascii_lowercase();
    let start = start.trim_start_matches("nvidia ").trim_start_matches("geforce ");
    let can_go_on = |names: &DFA| {
        let mut cache = names.create_cache();
        let first = names.start_state(&mut cache, &start::Config::new().anchored(Anchored::Yes)).ok();
        let last = first.and_then(|first| {
            start.bytes().try_fold(first, |state, byte| names.next_state(&mut cache, state, byte).ok())
        });
        last.is_some_and(|state| !state.is_dead())
    };
    let mut candidates =
        MODELS.iter().zip(&*NAMES).filter(|(_, names)| can_go_on(names)).map(|((own, _), _)| *own);
    let agreed = candidates.next().filter(|first| candidates.all(|other| other == *first));
    // The table lacks many older models, so it cannot say that theirs agree.
    agreed.and_then(Version::parse).filter(|capability| capability.major_minor() >= (5, 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_and_unambiguous_names_have_a_capability() {
        for (name, expected) in [
            ("NVIDIA H100 80GB HBM3", Some("9.0")),
            ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", Some("8.0")),
            ("NVIDIA A10", Some("8.6")),
            ("Quadro RTX 4000", Some("7.5")),
            ("NVIDIA RTX 4000 SFF Ada Generation", Some("8.9")),
            ("NVIDIA GeForce RTX 2050", Some("8.6")),
            ("GeForce RTX 2070 Super with Max-Q Design", Some("7.5")),
            ("NVIDIA GeForce RTX 3050 Ti Laptop GPU", Some("8.6")),
            ("GeForce GTX TITAN X", Some("5.2")),
            ("TITAN X (Pascal)", Some("6.1")),
            ("NVIDIA GeForce RTX 3050 A Laptop GPU", Some("8.9")),
            ("NVIDIA RTX A2000 Embedded GPU", Some("8.6")),
            ("GRID V100D-8C", Some("7.0")),
            ("NVIDIA A10-24Q", Some("8.6")),
            ("NVIDIA RTX PRO 5000 72GB Blackwell", Some("12.0")),
            ("NVIDIA RTX 6000D", Some("12.0")),
            ("GRID M60-2Q", None),
            ("NVIDIA A16-2B", None),
            ("GeForce GTX 750", None),
            ("GeForce GT 730", None),
            ("GeForce RTX 208", None),
            ("NVIDIA RTX 6000", None),
            ("Graphics Device", None),
        ] {
            assert_eq!(compute_capability(name), expected.and_then(Version::parse), "{name}");
        }
    }

    #[test]
    fn a_cut_name_has_the_capability_on_which_its_models_agree() {
        for (start, expected) in [
            ("NVIDIA GeForce RTX 5090", Some("12.0")),
            ("GeForce RTX 208", Some("7.5")),
            ("NVIDIA GeForce RTX 4060 Lapt", Some("8.9")),
            ("Tesla V100-SXM2", Some("7.0")),
            ("NVIDIA A100-SXM", Some("8.0")),
            ("GeForce GTX 108", Some("6.1")),
            ("NVIDIA GeForce RTX 3050", None),
            ("NVIDIA A10", None),
            ("GeForce GTX 96", None),
            ("GeForce GTX TIT", None),
            ("GeForce GT 7", None),
            ("NVIDIA GeForce", None),
            ("NVIDIA Graphics", None),
        ] {
            assert_eq!(capability_of_start(start), expected.and_then(Version::parse), "{start}");
        }
    }

    #[test]
    fn every_capability_has_an_architecture() {
        for (capability, _) in MODELS {
            assert!(crate::backend::cuda::capability::find(&Version::parse(capability).unwrap()).is_some());
        }
    }
}
