//! Reads what gpugate's text report says against a program, a Python environment or a binary.
//!
//! Their files are not in the report, so no fact stands for these verdicts. They are kept as the program's errors.
//!
//! ```text
//! INVALID python: torch needs libcudnn.so.9, which is not in the system's folders
//!       INVALID device: torch cannot run: it has no code for compute capability 6.1 [python.torch.build]
//! cause: torch cannot run: it has no code for compute capability 6.1 [no-kernel-image]
//! ```

use super::lines::Line;
use crate::model::{ReportedError, cause};
use crate::needs::Target;

/// A machine keeps at most this many errors. A broken program's first problems cause the rest.
const MOST_ERRORS: usize = 10;

/// Reads the errors in one machine's `lines`, which lack its last line.
///
/// `has_passed` says that this last line was a SUCCESS. A machine or profile that passed has no errors,
/// though the program may fail on one of its devices and run on another.
pub(super) fn read_errors(lines: &[Line<'_>], has_passed: bool) -> Vec<ReportedError> {
    let has_not_passed =
        |section: &&[Line<'_>]| !has_passed && section.iter().all(|line| line.label != "SUCCESS profile");
    let profile_sections = lines.chunk_by(|_, next| next.label != "Profile").filter(has_not_passed);
    let mut errors: Vec<ReportedError> = Vec::new();
    for error in profile_sections.flat_map(read_errors_of_profile) {
        if errors.len() < MOST_ERRORS && !errors.contains(&error) {
            errors.push(error);
        }
    }
    errors
}

/// Makes an error of each finding about the program, with the code of the `cause` line that repeats its message.
fn read_errors_of_profile(lines: &[Line<'_>]) -> Vec<ReportedError> {
    let causes = lines.iter().filter(|line| line.label == "cause").filter_map(|line| split_tag(line.value));
    let causes: Vec<(&str, &str)> = causes.take(MOST_ERRORS).collect();
    let code_of = |finding: &Finding<'_>| {
        causes.iter().find(|(sentence, _)| is_same_sentence(sentence, finding.message)).map(|(_, code)| *code)
    };
    let findings: Vec<Finding<'_>> = lines.iter().filter_map(parse_finding).collect();
    // A cause is printed once, with the first of the findings that have it.
    let first_code = findings.iter().find_map(code_of);
    let to_error = |finding: &Finding<'_>| {
        let code = code_of(finding).or(first_code).unwrap_or(cause::PROGRAM_UNUSABLE.code);
        ReportedError::found_by_gpugate(finding.message, finding.is_failure.then_some(code), None)
    };
    findings.iter().map(to_error).collect()
}

/// Compares two sentences, apart from capitals and a full stop.
fn is_same_sentence(first: &str, second: &str) -> bool {
    first.trim_end_matches('.').eq_ignore_ascii_case(second.trim_end_matches('.'))
}

/// What one line says against the program.
struct Finding<'a> {
    message: &'a str,
    /// Whether the line says INVALID. Otherwise it says UNKNOWN, and is only a doubt.
    is_failure: bool,
}

/// Parses a line whose subject is the program, or a device's line that ends with the dotted id of a program's rule.
fn parse_finding<'a>(line: &Line<'a>) -> Option<Finding<'a>> {
    let (verdict, subject) =
        line.label.split_once(' ').filter(|(word, _)| matches!(*word, "INVALID" | "UNKNOWN"))?;
    let message = if Target::SECTIONS.contains(&subject) {
        line.value.trim_start_matches(ReportedError::LEAD)
    } else {
        let (message, _) = split_tag(line.value).filter(|(_, rule)| rule.contains('.'))?;
        message
    };
    Some(Finding { message, is_failure: verdict == "INVALID" })
}

/// Splits `message [tag]` in two. The tag is a cause's code or a rule's id.
fn split_tag(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix(']')?.rsplit_once(" [").filter(|(_, tag)| !tag.contains(' '))
}
