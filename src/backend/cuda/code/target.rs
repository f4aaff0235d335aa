//! Names what a piece of GPU code was compiled for, reads the build tools' spellings of that, and tells which GPUs
//! can load the code.

use std::fmt;

use crate::backend::cuda::capability::{self, Pair};

/// The kind of code that a compiler wrote. The choice of an entry to read kernels' names from relies on this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    /// Machine code, in a cubin.
    Machine,
    /// PTX, a text that the driver compiles for the GPU.
    Ptx,
    /// Input for the link-time optimiser, which no driver runs as it is.
    Lto,
    /// A kind of entry that gpugate does not know.
    Other,
}

/// Which GPUs' own features the code may use, as the letter after a target's number says. The variants ascend from
/// the widest to the narrowest, and comparisons rely on that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variant {
    /// With no letter, it uses only features that later GPUs keep.
    Plain,
    /// With `f`, it may use the features of one family of GPUs.
    Family,
    /// With `a`, it may use the features of one compute capability.
    Specific,
}

/// What one piece of code was compiled for, such as `sm_90a` or `compute_86`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    pub form: Form,
    /// The compute capability.
    pub number: Pair,
    pub variant: Variant,
}

/// The two compute capabilities of Thor, which CUDA 13 renamed from 10.1 to 11.0.
const THOR: [Pair; 2] = [(10, 1), (11, 0)];

/// From this toolkit on, Arm servers and Jetsons share one build, and Orin runs sm_80 and sm_86.
pub(super) const ORIN_UNIFIED: Pair = (13, 2);
/// The compute capability of Jetson Orin.
const ORIN: Pair = (8, 7);

impl Target {
    /// Makes a target from `digits` as in `sm_121`, of which the last is the minor number.
    pub fn new(form: Form, digits: u64, variant: Variant) -> Self {
        Self { form, number: (digits / 10, digits % 10), variant }
    }

    /// Reads the targets that one word stands for in the lists of nvcc (`sm_86`, `compute_86`), CMake (`86`,
    /// `86-real`, `86-virtual`) or PyTorch (`8.6`, `8.6+PTX`).
    pub fn parse(word: &str) -> Option<Vec<Self>> {
        let (forms, number) = split_forms(&word.to_ascii_lowercase())?;
        let (digits, variant) = match (number.strip_suffix('a'), number.strip_suffix('f')) {
            (Some(digits), _) => (digits, Variant::Specific),
            (_, Some(digits)) => (digits, Variant::Family),
            _ => (number.as_str(), Variant::Plain),
        };
        let has_two_or_three_digits = matches!(digits.as_bytes(), [b'1'..=b'9', _] | [b'1'..=b'9', _, _]);
        if !has_two_or_three_digits {
            return None;
        }
        let digits = digits.parse().ok()?;
        Some(forms.iter().map(|&form| Self::new(form, digits, variant)).collect())
    }

    /// Tells whether a GPU of this capability loads the code, given a driver new enough, or `None` if that cannot be
    /// told. `toolkit` is the release that built the code.
    ///
    /// The rules are those of the CUDA Programming Guide, with PyTorch's for Tegra, for which NVIDIA promises no binary
    /// compatibility.
    pub fn loads_on(self, device: Pair, toolkit: Option<Pair>) -> Option<bool> {
        let is_exact = self.number == device || (THOR.contains(&self.number) && THOR.contains(&device));
        let ((code_major, _), (device_major, _)) = (self.number, device);
        let is_earlier_in_same_major = code_major == device_major && self.number <= device;
        let is_tegra = |number| capability::numbered(number).is_some_and(|row| row.tegra);
        match (self.form, self.variant) {
            // The rules of these forms are unknown, except that code for a newer GPU cannot load.
            (Form::Lto | Form::Other, _) if !is_exact && self.number > device => Some(false),
            (Form::Lto | Form::Other, _) => None,
            _ if is_exact => Some(true),
            (_, Variant::Specific) => Some(false),
            (Form::Ptx, Variant::Plain) => Some(self.number <= device),
            _ if !is_earlier_in_same_major || is_tegra(self.number) => Some(false),
            _ if is_tegra(device) => Some(device == ORIN && toolkit >= Some(ORIN_UNIFIED)),
            // So far a family is a major without its Tegra parts, but only NVIDIA can say so of a new GPU.
            (_, Variant::Family) if capability::numbered(device).is_none() => None,
            (_, Variant::Family | Variant::Plain) => Some(true),
        }
    }
}

/// Splits a word into the forms of code that it asks for and its number: `8.6+ptx` gives both forms, and `86`.
fn split_forms(word: &str) -> Option<(&'static [Form], String)> {
    const MACHINE: &[Form] = &[Form::Machine];
    const PTX: &[Form] = &[Form::Ptx];
    const BOTH: &[Form] = &[Form::Machine, Form::Ptx];
    if let Some((major, rest)) = word.split_once('.') {
        let (forms, minor) = rest.strip_suffix("+ptx").map_or((MACHINE, rest), |minor| (BOTH, minor));
        (minor.trim_end_matches(['a', 'f']).len() == 1).then(|| (forms, format!("{major}{minor}")))
    } else if let Some(number) = word.strip_prefix("sm_").or(word.strip_suffix("-real")) {
        Some((MACHINE, number.to_owned()))
    } else if let Some(number) = word.strip_prefix("compute_").or(word.strip_suffix("-virtual")) {
        Some((PTX, number.to_owned()))
    } else {
        Some((BOTH, word.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.form {
            Form::Machine => "sm",
            Form::Ptx => "compute",
            Form::Lto => "lto",
            Form::Other => "other",
        };
        let suffix = match self.variant {
            Variant::Plain => "",
            Variant::Family => "f",
            Variant::Specific => "a",
        };
        let (major, minor) = self.number;
        f.pad(&format!("{prefix}_{major}{minor}{suffix}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tools_spelling_is_read() {
        for (word, meaning) in [
            ("sm_90a", "sm_90a"),
            ("compute_100f", "compute_100f"),
            ("86", "sm_86 compute_86"),
            ("120a-real", "sm_120a"),
            ("75-virtual", "compute_75"),
            ("12.1", "sm_121"),
            ("9.0a", "sm_90a"),
            ("8.6+PTX", "sm_86 compute_86"),
        ] {
            let names: Vec<String> = Target::parse(word).unwrap().iter().map(Target::to_string).collect();
            assert_eq!(names.join(" "), meaning);
        }
        for word in
            ["", "9", "sm_9", "sm_9.0", "sm_90b", "8.10", "8.", "86+PTX", "+86", "sm_086", "native", "90aa"]
        {
            assert_eq!(Target::parse(word), None, "{word}");
        }
    }

    #[test]
    fn each_target_loads_on_exactly_these_gpus() {
        for (word, toolkit, devices) in [
            ("sm_50", (12, 8), "5.0 5.2"),
            ("sm_70", (12, 8), "7.0 7.5"),
            ("sm_80", (13, 1), "8.0 8.6 8.9"),
            ("sm_80", (13, 2), "8.0 8.6 8.7 8.9"),
            ("sm_87", (13, 2), "8.7"),
            ("sm_100", (13, 0), "10.0 10.3 10.7"),
            ("sm_100a", (13, 0), "10.0"),
            ("sm_101", (12, 9), "10.1 11.0"),
            ("sm_103f", (13, 0), "10.3 10.7"),
            ("compute_90a", (13, 0), "9.0"),
            ("compute_100f", (13, 0), "10.0 10.3 10.7"),
            ("compute_120f", (13, 0), "12.0 12.1"),
            ("compute_103", (13, 0), "10.3 10.7 11.0 12.0 12.1"),
        ] {
            let target = Target::parse(word).unwrap()[0];
            let numbers = capability::CAPABILITIES.iter().map(|row| row.number);
            let loading = numbers.filter(|&device| target.loads_on(device, Some(toolkit)).unwrap());
            assert_eq!(loading.map(capability::dotted).collect::<Vec<_>>().join(" "), devices, "{word}");
        }
    }

    #[test]
    fn the_family_of_an_unlisted_gpu_is_unknown() {
        assert_eq!(Target::parse("sm_120f").unwrap()[0].loads_on((12, 5), None), None);
        assert_eq!(Target::parse("sm_120f").unwrap()[0].loads_on((14, 0), None), Some(false));
    }
}
