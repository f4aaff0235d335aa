//! Reads Vulkan reports: vulkaninfo of every age and form, gpuinfo.org's exports, and programs' logs.

mod collector;
mod entries;
mod errors;
mod json;
mod lines;
mod text;

use self::collector::Run;
use crate::paste::Opening::{Once, Repeated};
use crate::paste::{ProgramLines, ReportReader, Reports, Shape, UnrecognizedLines, outputs};

pub(super) const REPORTS: Reports = Reports {
    tools: "vulkaninfo",
    readers: READERS,
    lines: lines::find,
    program: ProgramLines { errors: errors::ERRORS, ..ProgramLines::NONE },
    collector: || Box::<Run>::default(),
    ..Reports::NONE
};

const READERS: &[ReportReader] = &[
    // The instance's lines are read by the next reader, with the devices that follow them. This one only gives an
    // incomplete list, so that an instance whose devices were cut off is still a report.
    ReportReader {
        openings: &[Once(|| {
            regex!(
                r"Vulkan Instance Version: ?[0-9]|Vulkan API Version: ?[0-9.]+\n+(?:Instance Ext|INFO: \[)"
            )
        })],
        shape: Shape::of(|_| true),
        read: |_, _| Ok(outputs([Run::partial(Vec::new())])),
    },
    ReportReader {
        openings: &[
            Once(|| regex!(r"GPU0 ?:?(?: |\n+[^\n]*)(?:VkPhysicalDeviceProperties:|apiVersion =)")),
            Repeated(|| {
                regex!(concat!(
                    r"GPU[0-9]+ ?:\n+[a-z]+[A-Z][A-Za-z]+ = |VkPhysicalDeviceProperties:|apiVersion = [0-9]",
                    r"|deviceName = |deviceType = (?:PHYSICAL_|[A-Z]+_GPU|CPU)",
                ))
            }),
        ],
        shape: Shape {
            unrecognized: UnrecognizedLines::LeftToReader,
            resumes: true,
            ..Shape::of(entries::is_in_format)
        },
        read: |report, before| text::read(report, before).map(|run| outputs([run])),
    },
    ReportReader {
        openings: &[Once(|| regex!(r#""\$schema" ?: ?"https://schema\.khronos\.org/vulkan/"#))],
        shape: Shape::of(|_| true),
        read: |report, _| Ok(outputs(json::read(report.text))),
    },
];
