//! Recognises the formats of `gpugate check` that hold verdicts, but too few facts to judge a machine again.

use std::borrow::Cow;

/// Finds the first such report in `text`, and returns its format's name for `--format`.
pub(super) fn format_in(text: &str) -> Option<&'static str> {
    // Each group is named after the format that it recognises.
    let signs = regex!(concat!(
        r#"(?m)(?<csv>machine"?[,; ] ?"?profile"?[,; ] ?"?verdict"?[,; ])"#,
        r#"|(?<json>"profile" ?: ?"[^"\n]{0,200}",[ \n]?"verdict" ?:)"#,
        r#"|(?<junit><testsuite [^>\n]{0,40}package="gpugate")"#,
        r"|(?<github>::(?:error|warning) title=[^\n]{1,200} on [^\n]{1,200}%3A )",
        r"|(?<markdown>^### [^\n]{1,200} on [^\n]{1,200}\n+(?:SUCCESS|FAILURE|UNKNOWN): )",
        r"|(?<summary>^(?:SUCCESS|FAILURE|UNKNOWN): [0-9]+ machines?, )",
        r"|(?<html><title>gpugate report</title>)",
        r"|(?<nfd>gpugate\.feature\.node\.kubernetes\.io/[^\n=]{1,200}=(?:pass|fail|unknown))",
        r"|(?<prometheus>gpugate_verdict\{machine=)",
        r"|(?<brief>SUCCESS: This computer \(|(?:FAILURE|UNKNOWN): [A-Za-z ]{1,50} run on this computer \()",
    ));
    let found = signs.captures(text)?;
    signs.capture_names().flatten().find(|format| found.name(format).is_some())
}

/// Removes the header of gpugate's CSV from `text`, since some of its columns are named like a tool's.
pub(super) fn without_csv_header(text: &str) -> Cow<'_, str> {
    regex!(r#"machine"?[,; ] ?"?profile"?[,; ] ?"?verdict"?[,; ][^\n]{0,300}"#).replace_all(text, "")
}
