//! Why a pasted text cannot be read, and the limits on what it may hold.

use crate::model::MAX_DEVICES;
use crate::text::thousands;

/// The most tool runs or machines in one text. Each takes far more memory than the line that can start it.
const MAX_REPORTS: usize = 50_000;

/// Why a text gives no machine to judge. Each message is a clause about the text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum ReportError {
    /// Holds the list of the formats that can be read.
    #[error("it holds no snapshot and no report. {}", Self::readable_formats(.0))]
    NoReport(String),
    /// Holds the parser's complaint about a snapshot that is cut or damaged.
    #[error("{0}")]
    BrokenSnapshot(String),
    /// Holds the name of the output format that was pasted.
    #[error(
        "it is the output of `gpugate check --format {0}`, which holds verdicts and too few facts to judge \
         again; use `gpugate snapshot` or the text report"
    )]
    OnlyVerdicts(&'static str),
    /// The text is a report of `gpugate doctor` without its snapshot.
    #[error(
        "it is the text or JSON of `gpugate doctor`, which holds too few facts to judge again; use the whole output of \
         `gpugate doctor --format markdown`"
    )]
    OnlyCheckup,
    #[error(
        "it lists more than the limit of {} devices or platforms for one machine",
        thousands(MAX_DEVICES)
    )]
    TooManyDevices,
    #[error(
        "it holds more than the limit of {} reports; split it into several files",
        thousands(MAX_REPORTS)
    )]
    TooManyReports,
}

impl ReportError {
    /// The sentence that lists what gpugate can read, of which `tools` are the backends' part.
    pub fn readable_formats(tools: &str) -> String {
        format!("gpugate reads the output of {tools} and gpugate check")
    }

    /// Whether the text is too large, and not just unreadable.
    pub fn is_over_limit(&self) -> bool {
        matches!(self, Self::TooManyDevices | Self::TooManyReports)
    }
}

/// Fails if `count` is more devices or platforms than one machine may have.
pub(crate) fn within_device_limit(count: usize) -> Result<(), ReportError> {
    if count > MAX_DEVICES { Err(ReportError::TooManyDevices) } else { Ok(()) }
}

/// Fails if `count` is more tool runs or machines than one text may hold.
pub(crate) fn within_report_limit(count: usize) -> Result<(), ReportError> {
    if count > MAX_REPORTS { Err(ReportError::TooManyReports) } else { Ok(()) }
}
