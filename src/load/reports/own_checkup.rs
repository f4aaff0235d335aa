//! Recognises the report of `gpugate doctor`.
//!
//! It holds too few facts to judge a machine again. Its Markdown form ends with a snapshot, and then only that counts.

use std::borrow::Cow;

/// Removes from `before`, the text before a snapshot of `machine`, the lines that `doctor` wrote about that snapshot.
///
/// They quote drivers' errors, which would be read as another machine's. Any other line stays.
pub(super) fn without_summary<'a>(before: &'a str, machine: Option<&str>) -> Cow<'a, str> {
    let Some(start) = machine.and_then(|name| before.rfind(&format!("Machine: {name}"))) else {
        return before.into();
    };
    let (head, summary) = before.split_at(start);
    if !is_in(summary) {
        return before.into();
    }
    let doctor_lines = regex!(
        r"(?mR)^[> ]*(?:Machine|OS|GPU|API|Packages|Can run|PROBLEM|UNDECIDED|note|fix|SUCCESS|FAILURE|UNKNOWN): .*"
    );
    format!("{head}{}", doctor_lines.replace_all(summary, "")).into()
}

/// Whether `text` holds a report of `doctor`, going by the report's last line or by a key of its JSON.
pub(super) fn is_in(text: &str) -> bool {
    let signs = regex!(concat!(
        r"(?:SUCCESS|FAILURE): (?:A GPU is usable, |There is no GPU that programs|Something is wrong, and no GPU)",
        r"|UNKNOWN: It cannot be told whether all is well",
        r#"|"can_run" ?:"#,
    ));
    signs.is_match(text)
}
