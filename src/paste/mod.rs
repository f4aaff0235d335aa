//! What the readers of pasted reports share. It knows no tool: backends supply the formats.

/// A regular expression that is compiled when first used. Unicode classes are not built in.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}

pub(crate) mod clean;
mod clues;
pub(crate) mod dotted_labels;
mod error;
mod error_lines;
mod fields;
pub(crate) mod formats;
mod gaps;
mod headings;
pub(crate) mod hosts;
pub(crate) mod launchers;
mod loops;
pub(crate) mod marks;
pub(crate) mod ollama;
pub(crate) mod pairing;
mod program;
mod reader;
mod report_text;
mod shape;
mod sheet;
mod split;
pub(crate) mod values;

pub(crate) use clues::{Clues, NamedGpu};
pub(crate) use error::{ReportError, within_device_limit, within_report_limit};
pub(crate) use error_lines::{
    Blame, COMMON_ERRORS, ErrorLine, SEGFAULT, STOPPED, find_errors, is_raised, is_warning,
};
pub(crate) use fields::{Colon, Dictionary, Field, labelled};
pub(crate) use gaps::read_part;
pub(crate) use program::{ProgramLines, Statement};
pub(crate) use reader::{
    AnyCollector, Collector, Lines, Opening, Outputs, ReportReader, Reports, ToolOutput, Witness, outputs,
};
pub(crate) use report_text::{GAP, ReportText};
pub(crate) use shape::{Boundary, Shape, Strays};
pub(crate) use split::split;
