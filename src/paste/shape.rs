//! What a reader says of its format, so that gaps can be found in it.

/// What the lines of one format look like.
pub(crate) struct Shape {
    /// Whether the tool could have printed this line. It must accept labels of later versions.
    pub is_own: fn(&str) -> bool,
    /// Whether the list of devices is over, or starts again, at this line.
    pub boundary: fn(&str) -> Option<Boundary>,
    pub strays: Strays,
    /// The reader can take text with gaps in it.
    pub resumes: bool,
}

#[derive(PartialEq)]
pub(crate) enum Boundary {
    Start,
    End,
}

/// What becomes of a line that stands between a format's own, and is no cut mark.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strays {
    /// It is a gap. Nothing else would show that a device is missing.
    Break,
    /// The tool counts its devices. If all are there, a log's line is passed over.
    SkipLogs,
    /// The same for any line: drivers print what they like in the middle of the report.
    SkipAll,
    /// Only the reader can tell it from a row, and it does.
    LeftToReader,
}

impl Shape {
    /// The safest reading of a format with these lines.
    pub const fn of(is_own: fn(&str) -> bool) -> Self {
        Self { is_own, boundary: |_| None, strays: Strays::Break, resumes: false }
    }
}
