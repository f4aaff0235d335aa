//! The formats of `gpugate check` that hold verdicts, but too few facts to judge a machine again.

/// The first such format in `text`, by its name for `--format`.
pub(super) fn format_in(text: &str) -> Option<&'static str> {
    const NAMES: [&str; 10] =
        ["csv", "json", "junit", "github", "markdown", "summary", "html", "nfd", "prometheus", "brief"];
    let signs = regex!(concat!(
        r#"(?m)(machine"?[,; ] ?"?profile"?[,; ] ?"?verdict"?[,; ])"#,
        r#"|("profile" ?: ?"[^"\n]{0,200}",[ \n]?"verdict" ?:)"#,
        r#"|(<testsuite [^>\n]{0,40}package="gpugate")"#,
        r"|(::(?:error|warning) title=[^\n]{1,200} on [^\n]{1,200}%3A )",
        r"|(^### [^\n]{1,200} on [^\n]{1,200}\n+(?:SUCCESS|FAILURE|UNKNOWN): )",
        r"|(^(?:SUCCESS|FAILURE|UNKNOWN): [0-9]+ machines?, )",
        r"|(<title>gpugate report</title>)",
        r"|(gpugate\.feature\.node\.kubernetes\.io/[^\n=]{1,200}=(?:pass|fail|unknown))",
        r"|(gpugate_verdict\{machine=)",
        r"|(SUCCESS: This computer \(|(?:FAILURE|UNKNOWN): [A-Za-z ]{1,50} run on this computer \()",
    ));
    let found = signs.captures(text)?;
    NAMES.into_iter().zip(1..).find_map(|(name, group)| found.get(group).map(|_| name))
}

/// `text` without the header of gpugate's CSV, some of whose columns are named like a tool's.
pub(super) fn without_csv_header(text: &str) -> std::borrow::Cow<'_, str> {
    regex!(r#"machine"?[,; ] ?"?profile"?[,; ] ?"?verdict"?[,; ][^\n]{0,300}"#).replace_all(text, "")
}
