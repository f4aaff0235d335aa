//! The variables that decide whether a program finds an AMD GPU, though the machine's own HIP may not read them.
//! Each is recorded as a platform fact, so that a profile can ask for it.

use crate::model::{Reading, Value};

/// A variable, and the fact that records it.
pub(super) struct Switch {
    pub variable: &'static str,
    /// The key of the platform fact.
    pub fact: &'static str,
    /// Reads a value as the program does. `None` is a value that counts as unset.
    parse: fn(&str) -> Option<bool>,
}

/// The variable that tells Ollama to use integrated GPUs. Its `envconfig/config.go` takes every value for true that is
/// not one of Go's words for false.
pub(super) const OLLAMA_IGPU: Switch = Switch {
    variable: "OLLAMA_IGPU_ENABLE",
    fact: "ollama_igpu_enable",
    parse: |value| {
        let value = value.trim().trim_matches(['"', '\'']);
        (!value.is_empty()).then(|| !["0", "f", "F", "false", "False", "FALSE"].contains(&value))
    },
};

/// The variable that has the HSA runtime look for WSL's GPUs. From ROCm 7.2 the runtime reaches them through librocdxg,
/// but until 7.13 only under this variable.
pub(super) const DXG_DETECTION: Switch = Switch {
    variable: "HSA_ENABLE_DXG_DETECTION",
    fact: "dxg_detection",
    parse: |value| (!value.is_empty()).then_some(value == "1"),
};

impl Switch {
    /// Gives the fact's reading where the variable has this value. Pass an empty one for a variable that is unset.
    pub fn reading(&self, value: &str) -> Reading {
        (self.parse)(value).map_or(Reading::Absent, |is_on| Value::Bool(is_on).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variable_is_read_as_its_program_reads_it() {
        let flag = |is_on| Reading::from(Value::Bool(is_on));
        assert_eq!(OLLAMA_IGPU.reading("no"), flag(true));
        assert_eq!(OLLAMA_IGPU.reading(" 'False' "), flag(false));
        assert_eq!(DXG_DETECTION.reading("1"), flag(true));
        assert_eq!(DXG_DETECTION.reading("true"), flag(false));
        assert_eq!(DXG_DETECTION.reading(""), Reading::Absent);
    }
}
