//! OpenCL reports: clinfo in its four forms, AMD's clinfo, and `CL_DEVICE_X: value` listings.

mod darktable;
mod errors;
mod hashcat;
mod json;
mod platforms;
mod reading;
mod text;

use std::collections::HashMap;

use self::platforms::{OpenClRuns, PlatformList};
use super::facts::{DEVICE, PLATFORM};
use crate::model::{Device, Facts, Platform, Value};
use crate::paste::Opening::{Once, Repeated};
use crate::paste::{
    ProgramLines, ReportError, ReportReader, ReportText, Reports, Shape, Strays, outputs, values,
    within_device_limit,
};

pub(super) const REPORTS: Reports = Reports {
    tools: "clinfo (plain, --raw, --json, -l), AMD's clinfo, CL_DEVICE_X listings, hashcat -I, darktable-cltest",
    readers: READERS,
    commands: &[],
    lines: |_| Ok(Vec::new()),
    program: ProgramLines { errors: errors::ERRORS, statements: darktable::statements, ..ProgramLines::NONE },
    collector: || Box::<OpenClRuns>::default(),
};

const READERS: &[ReportReader] = &[
    // Every report in plain text: they share too many words to be told apart by their first.
    ReportReader {
        openings: &[
            Once(|| {
                regex!(
                    r"Number of platforms:? [0-9]|#PLATFORMS [0-9]|[0-9]{1,4} OpenCL Platforms found|OpenCL SW Info:|what\(\): clGetPlatformIDs|clGetPlatformIDs\(-1001\)"
                )
            }),
            Repeated(|| {
                regex!(
                    r"Platform (?:Name|Profile):? |Number of devices:? [0-9]|Device Name [^:]|Device Type: CL_|CL_(?:PLATFORM|DEVICE)_(?:NAME|PROFILE|TYPE|VERSION) ?[:=] |CL_DEVICE_(?:GLOBAL_MEM_SIZE|MAX_COMPUTE_UNITS): [0-9]|\[[A-Za-z0-9_]{1,16}/[0-9*]{1,4}\] CL_"
                )
            }),
        ],
        shape: Shape { strays: Strays::SkipAll, resumes: true, ..Shape::of(text::is_own) },
        read: |report, _| read(report).map(outputs),
    },
    ReportReader {
        openings: &[Once(|| regex!(r"Platform #0: "))],
        shape: Shape {
            resumes: true,
            ..Shape::of(|line| regex!(r"(?:Platform|-- Device) #[0-9]+: ").is_match(line))
        },
        read: |report, _| read_list(report).map(|list| outputs([list])),
    },
    ReportReader {
        openings: &[
            Once(|| regex!(r#"\{[ \n]?"(?:platforms" ?: ?\[|devices" ?: ?\[[ \n]?\{[ \n]?"online")"#)),
            Repeated(|| regex!(r#""platforms" ?: ?\["#)),
        ],
        shape: Shape {
            strays: Strays::SkipLogs,
            ..Shape::of(|line| line.contains(['"', '{', '}', '[', ']']) || !line.contains(' '))
        },
        read: |report, _| json::read(report.text).map(outputs),
    },
    ReportReader {
        openings: &[
            Once(|| regex!(r"OpenCL Info:")),
            // Its older `Driver Version : ` is nvidia-smi's too.
            Repeated(|| {
                regex!(
                    r"(?:OpenCL )?Platform ID #[0-9]|OpenCL Version : OpenCL C [0-9.]+[ \n][^\n]{0,60}?Driver Version : "
                )
            }),
        ],
        shape: hashcat::SHAPE,
        read: |report, _| hashcat::read(report).map(outputs),
    },
    ReportReader {
        openings: &[Repeated(|| regex!(r"OpenCL API \(OpenCL |OpenCL Platform #[0-9]{1,4}: "))],
        shape: Shape {
            resumes: true,
            ..Shape::of(|line| regex!(r"^(?:OpenCL (?:API|Platform) |\* Device #|=+$)").is_match(line))
        },
        read: |report, _| hashcat::read_banner(report).map(outputs),
    },
    ReportReader {
        openings: &[
            Once(|| regex!(r"(?:[0-9]{1,6}[.,][0-9]{4,6} )?\[opencl_init\] found [0-9]{1,5} platform")),
            Repeated(|| {
                regex!(
                    r"\[dt_opencl_device_init\]|DEVICE: [0-9]{1,5}: '|\[opencl_init\] (?:found [0-9]{1,5} device|device [0-9]{1,5}: )"
                )
            }),
        ],
        shape: darktable::SHAPE,
        read: |report, _| darktable::read(report).map(outputs),
    },
    // vulkaninfo's banner. The lines under it could be taken for clinfo's.
    ReportReader {
        openings: &[Once(|| regex!(r"VULKANINFO[^_]"))],
        shape: Shape::of(|_| true),
        read: |_, _| Ok(Vec::new()),
    },
];

fn read(report: ReportText<'_>) -> Result<Option<PlatformList>, ReportError> {
    // Numba's name for the operating system.
    if regex!(r"^Platform Name : (?:Linux|Windows|macOS|Darwin)-").is_match(report.text) {
        return Ok(None);
    }
    // AMD's clinfo dies where there is no platform, and people quote the count in a sentence.
    if regex!(r"^(?:what\(\): clGet|clGet|Number of platforms:? 0[ .,][^\n]*\n)").is_match(report.text)
        && text::read(report)?.is_none_or(|report| report.platforms.is_empty())
    {
        return Ok(Some(PlatformList { is_only_quoted: true, ..PlatformList::new(Vec::new(), true) }));
    }

    text::read(report)
}

/// `clinfo -l`:
/// ```text
/// Platform #0: Portable Computing Language
///  `-- Device #0: cpu
/// ```
fn read_list(list: ReportText<'_>) -> Result<PlatformList, ReportError> {
    const LONGEST_NAME: usize = 120;
    let mut report = PlatformList::new(Vec::new(), true);
    let (_, entries) = list.sections(regex!(r"(?:Platform|\+?-- (Device)) #([0-9]+): "));
    let (mut is_in_order, mut after_gap) = (true, false);
    for (index, (heading, body)) in entries.enumerate() {
        within_device_limit(index / 2)?;
        let is_device = heading.get(1).is_some();
        let mut facts = Facts::new(if is_device { &DEVICE } else { &PLATFORM });
        let name = body.until_gap().text.lines().next().unwrap_or_default();
        // In collapsed text, the last name runs on into whatever followed the list.
        let is_cut = body.has_gap() && body.until_gap().open;
        if !name.is_empty() && name.len() <= LONGEST_NAME && !name.contains('$') && !is_cut {
            facts.set("name", Value::text(name));
        }
        // Every device of a platform but the last hangs on a `+`.
        report.complete = !heading[0].starts_with('+') && (!body.open || body.text.contains('\n'));
        // The device may be another platform's, whose line was cut.
        if is_device && after_gap {
            report.platforms.push(Platform::new(Facts::new(&PLATFORM)));
        }
        after_gap = body.has_gap();
        let number = values::count(&heading[2]);
        match report.platforms.last_mut() {
            Some(platform) if is_device => {
                is_in_order &= number == Some(platform.devices.len());
                if number >= Some(platform.devices.len()) {
                    platform.devices.push(Device::new(facts));
                }
            }
            _ => {
                is_in_order &= number == Some(report.platforms.len());
                report.platforms.push(Platform::new(facts));
            }
        }
    }
    if !is_in_order {
        // A device may be listed again, under a platform that is not its own.
        let mut first = HashMap::new();
        for (position, platform) in report.platforms.iter_mut().enumerate() {
            let name = |device: &Device| device.facts.text("name").map(str::to_owned);
            platform.devices.retain(|device| *first.entry(name(device)).or_insert(position) == position);
        }
        report.complete = false;
    }
    Ok(report)
}
