//! What the readers of rocm-smi and amd-smi share: JSON that a paste has wrapped, and the options and modes that
//! change what a list means.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use crate::paste::{ReportText, Shape, UnrecognizedLines, marks};
use crate::text::last_bytes;

/// The shape of both tools' JSON. A document is whole if it parses, whatever its lines are.
pub(super) const JSON_SHAPE: Shape = Shape {
    unrecognized: UnrecognizedLines::LeftToReader,
    resumes: true,
    ..Shape::of(|line| line.contains(['"', '{', '}', '[', ']']))
};

/// Returns JSON without its line breaks, which a wrap may have put anywhere, and whether the document is whole.
/// The report starts at the document's first key, so the caller passes the `brackets` that stand before that key.
pub(super) fn unwrapped_json(brackets: &str, report: ReportText<'_>) -> (String, bool) {
    let text = brackets.to_owned() + &report.text.replace('\n', "");
    let first = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>().next();
    let is_whole = matches!(first, Some(Ok(_)));
    (text, is_whole)
}

/// Returns the strings of a JSON text that no line break runs through.
pub(super) fn unbroken_strings(text: &str) -> HashSet<&str> {
    text.split('"').filter(|string| !string.contains('\n')).collect()
}

/// Decodes the inside of a JSON string. Python writes `™` as `\u2122`.
pub(super) fn unescaped(inside: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{inside}\"")).ok()
}

/// Whether the command just before a report asks for some GPUs only, or filters its lines.
pub(super) fn selects_gpus(before: &str) -> bool {
    const REACH: usize = 400;
    let commands = regex!(r"(rocm[-_]|amd-)smi([^\n]*)");
    commands.captures_iter(last_bytes(before, REACH)).last().is_some_and(|command| {
        let options = if &command[1] == "amd-" { ["-g", "--gpu"] } else { ["-d", "--device"] };
        let picks =
            |word: &str| options.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '='));
        command[2].split(' ').any(|word| picks(word) || ["grep", "head", "tail", "jq"].contains(&word))
    })
}

/// Returns the first line of `body`, unless the line after it may be the rest of it.
pub(super) fn unwrapped_line<'a>(body: ReportText<'a>, is_in_format: fn(&str) -> bool) -> Option<&'a str> {
    let next = body.until_gap().text.lines().nth(1).unwrap_or_default();
    body.first_line()
        .filter(|_| next.is_empty() || is_in_format(next) || marks::is_log(next) || marks::is_prompt(next))
}

/// Whether `text` names a mode in which a GPU is several devices.
pub(super) fn shows_partitions(text: &str) -> bool {
    let modes = regex!(concat!(
        r#"(?i-u:(?:compute|accelerator)[ _]partition)"?: "?[DTQC]PX|[DTQC]PX(?:/NPS|, [0-9])|NPS[0-9], [DTQC]PX"#,
        r#"|(?:PARTITION_ID|"partition_id"): [1-9]"#,
    ));
    modes.is_match(text)
}
