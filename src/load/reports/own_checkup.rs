//! The report of `gpugate doctor`. Its Markdown ends with a snapshot, of which the lines before it only tell.

use std::borrow::Cow;

/// `before` without the lines that `doctor` wrote about the snapshot that follows it. They quote
/// drivers' errors, which would be read as another machine's. Any other line stays.
pub(super) fn without_summary<'a>(before: &'a str, machine: Option<&str>) -> Cow<'a, str> {
    let Some(start) = machine.and_then(|name| before.rfind(&format!("Machine: {name}"))) else {
        return before.into();
    };
    let (head, summary) = before.split_at(start);
    if !is_in(summary) {
        return before.into();
    }
    let own = regex!(
        r"(?mR)^[> ]*(?:Machine|OS|GPU|API|Packages|Can run|PROBLEM|UNDECIDED|note|fix|SUCCESS|FAILURE|UNKNOWN): .*"
    );
    format!("{head}{}", own.replace_all(summary, "")).into()
}

/// By its last line, or a key of its JSON.
pub(super) fn is_in(text: &str) -> bool {
    regex!(
        r#"(?:SUCCESS|FAILURE): (?:A GPU is usable, |There is no GPU that programs|Something is wrong, and no GPU)|UNKNOWN: It cannot be told whether all is well|"can_run" ?:"#
    )
    .is_match(text)
}
