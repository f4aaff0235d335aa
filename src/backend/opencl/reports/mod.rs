//! Reads OpenCL reports: clinfo in its four forms, AMD's clinfo, `CL_DEVICE_X: value` listings, hashcat and
//! darktable. Each reader gives a [`PlatformList`], and [`platforms`] joins those of one machine.

mod darktable;
mod errors;
mod hashcat;
mod json;
mod list;
mod platforms;
mod reading;
mod text;

use self::platforms::{OpenClRuns, PlatformList};
use crate::paste::Opening::{Once, Repeated};
use crate::paste::programs::hashcat as hashcat_log;
use crate::paste::{
    ProgramLines, ReportError, ReportReader, ReportText, Reports, Shape, UnrecognizedLines, outputs,
};

pub(super) const REPORTS: Reports = Reports {
    tools: "clinfo (plain, --raw, --json, -l), AMD's clinfo, CL_DEVICE_X listings, hashcat -I, darktable-cltest",
    readers: READERS,
    program: ProgramLines { errors: errors::ERRORS, statements: darktable::statements, ..ProgramLines::NONE },
    collector: || Box::<OpenClRuns>::default(),
    ..Reports::NONE
};

const READERS: &[ReportReader] = &[
    // One reader takes every report in plain text, since they share too many words to be told apart by their openings.
    ReportReader {
        openings: &[
            Once(|| {
                regex!(concat!(
                    r"Number of platforms:? [0-9]|#PLATFORMS [0-9]|[0-9]{1,4} OpenCL Platforms found|OpenCL SW Info:",
                    r"|what\(\): clGetPlatformIDs|clGetPlatformIDs\(-1001\)",
                ))
            }),
            Repeated(|| {
                regex!(concat!(
                    r"Platform (?:Name|Profile):? |Number of devices:? [0-9]|Device Name [^:]|Device Type: CL_",
                    r"|CL_(?:PLATFORM|DEVICE)_(?:NAME|PROFILE|TYPE|VERSION) ?[:=] ",
                    r"|CL_DEVICE_(?:GLOBAL_MEM_SIZE|MAX_COMPUTE_UNITS): [0-9]|\[[A-Za-z0-9_]{1,16}/[0-9*]{1,4}\] CL_",
                ))
            }),
        ],
        shape: Shape {
            unrecognized: UnrecognizedLines::SkipAll,
            resumes: true,
            ..Shape::of(text::is_in_format)
        },
        read: |report, _| read(report).map(outputs),
    },
    ReportReader {
        openings: &[Once(|| regex!(r"Platform #0: "))],
        shape: list::SHAPE,
        read: |report, _| list::read(report).map(|list| outputs([list])),
    },
    ReportReader {
        openings: &[
            Once(|| regex!(r#"\{[ \n]?"(?:platforms" ?: ?\[|devices" ?: ?\[[ \n]?\{[ \n]?"online")"#)),
            Repeated(|| regex!(r#""platforms" ?: ?\["#)),
        ],
        shape: Shape {
            unrecognized: UnrecognizedLines::SkipLogs,
            ..Shape::of(|line| line.contains(['"', '{', '}', '[', ']']) || !line.contains(' '))
        },
        read: |report, _| json::read(report.text).map(outputs),
    },
    ReportReader {
        openings: hashcat_log::OPENCL_INFO_OPENINGS,
        shape: hashcat_log::OPENCL_INFO_SHAPE,
        read: |report, _| Ok(outputs(hashcat::platform_list(hashcat_log::read_opencl_info(report)?))),
    },
    ReportReader {
        openings: hashcat_log::OPENCL_BANNER_OPENINGS,
        shape: hashcat_log::OPENCL_BANNER_SHAPE,
        read: |report, _| Ok(outputs(hashcat::platform_list(hashcat_log::read_opencl_banner(report)?))),
    },
    ReportReader {
        openings: &[
            Once(|| regex!(r"(?:[0-9]{1,6}[.,][0-9]{4,6} )?\[opencl_init\] found [0-9]{1,5} platform")),
            Repeated(|| {
                regex!(concat!(
                    r"\[dt_opencl_device_init\]|DEVICE: [0-9]{1,5}: '",
                    r"|\[opencl_init\] (?:found [0-9]{1,5} device|device [0-9]{1,5}: )",
                ))
            }),
        ],
        shape: darktable::SHAPE,
        read: |report, _| darktable::read(report).map(outputs),
    },
    // vulkaninfo's banner ends any OpenCL report, since the lines under it could be taken for clinfo's.
    ReportReader {
        openings: &[Once(|| regex!(r"VULKANINFO[^_]"))],
        shape: Shape::of(|_| true),
        read: |_, _| Ok(Vec::new()),
    },
];

/// Reads a report in plain text, unless its opening words turn out to be something else.
fn read(report: ReportText<'_>) -> Result<Option<PlatformList>, ReportError> {
    // Numba prints the operating system under the same label.
    if regex!(r"^Platform Name : (?:Linux|Windows|macOS|Darwin)-").is_match(report.text) {
        return Ok(None);
    }
    // A report of no platforms may be only the error with which AMD's clinfo dies where there is none, or a count of 0
    // that someone quotes in a sentence.
    if regex!(r"^(?:what\(\): clGet|clGet|Number of platforms:? 0[ .,][^\n]*\n)").is_match(report.text)
        && text::read(report)?.is_none_or(|report| report.platforms.is_empty())
    {
        return Ok(Some(PlatformList { is_only_quoted: true, ..PlatformList::new(Vec::new(), true) }));
    }

    text::read(report)
}
