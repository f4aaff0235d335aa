//! What gpugate's text report says against a program, a Python environment or a binary.
//!
//! Their files are not in the report, so no fact stands for these verdicts. They are kept as the program's errors.
//!
//! ```text
//! INVALID python: torch needs libcudnn.so.9, which is not in the system's folders
//!       INVALID device: torch cannot run: it has no code for compute capability 6.1 [python.torch.build]
//! cause: torch cannot run: it has no code for compute capability 6.1 [no-kernel-image]
//! ```

use super::own_lines::Line;
use crate::model::{ReportedError, cause};
use crate::needs::Target;

/// A broken program's first problems cause the rest.
const MOST_ERRORS: usize = 10;

/// `lines` are one machine's, without its last line. `has_passed` says that this was a SUCCESS, as it
/// is where the program fails on one device and runs on another.
pub(super) fn errors(lines: &[Line<'_>], has_passed: bool) -> Vec<ReportedError> {
    let has_not_passed =
        |lines: &&[Line<'_>]| !has_passed && lines.iter().all(|line| line.label != "SUCCESS profile");
    let of_profiles = lines.chunk_by(|_, next| next.label != "Profile").filter(has_not_passed);
    let mut errors: Vec<ReportedError> = Vec::new();
    for error in of_profiles.flat_map(errors_under_one_profile) {
        if errors.len() < MOST_ERRORS && !errors.contains(&error) {
            errors.push(error);
        }
    }
    errors
}

fn errors_under_one_profile(lines: &[Line<'_>]) -> Vec<ReportedError> {
    let causes = lines.iter().filter(|line| line.label == "cause").filter_map(|line| split_tag(line.value));
    let causes: Vec<(&str, &str)> = causes.take(MOST_ERRORS).collect();
    let code_of = |message: &str| {
        let is_same = |sentence: &str| {
            sentence.trim_end_matches('.').eq_ignore_ascii_case(message.trim_end_matches('.'))
        };
        causes.iter().find(|(sentence, _)| is_same(sentence)).map(|(_, code)| *code)
    };
    let findings: Vec<(&str, bool)> = lines.iter().filter_map(program_finding).collect();
    // A cause is printed once, with the first of the findings that have it.
    let first_code = findings.iter().find_map(|(message, _)| code_of(message));
    let error = |(message, is_certain): (&str, bool)| {
        let code = code_of(message).or(first_code).unwrap_or(cause::PROGRAM_UNUSABLE.code);
        ReportedError::found_by_gpugate(message, is_certain.then_some(code), None)
    };
    findings.into_iter().map(error).collect()
}

/// The message of a line that judges the program, and whether it is a failure rather than a doubt.
fn program_finding<'a>(line: &Line<'a>) -> Option<(&'a str, bool)> {
    let (verdict, subject) =
        line.label.split_once(' ').filter(|(word, _)| matches!(*word, "INVALID" | "UNKNOWN"))?;
    let message = if Target::SECTIONS.contains(&subject) {
        line.value.trim_start_matches(ReportedError::LEAD)
    } else {
        split_tag(line.value).filter(|(_, rule)| rule.contains('.'))?.0
    };
    Some((message, verdict == "INVALID"))
}

/// Parts `message [tag]`, where the tag is a cause's code or a rule's id.
fn split_tag(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(']')?.rsplit_once(" [").filter(|(_, tag)| !tag.contains(' '))
}
