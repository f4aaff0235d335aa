//! Reads rocminfo, whole or through `grep`. It lists every HSA agent: CPUs, GPUs and NPUs.
//!
//! ```text
//! Agent 2
//!   Name:                    gfx1100
//!   Marketing Name:          Radeon RX 7900 XTX
//!   Device Type:             GPU
//!       Segment:                 GLOBAL; FLAGS: COARSE GRAINED
//!       Size:                    25149440(0x17fc000) KB
//!       Name:                    amdgcn-amd-amdhsa--gfx1100
//! *** Done ***
//! ```

use std::sync::LazyLock;

use super::chips;
use super::gpu::Gpu;
use super::listing::{Listing, Source};
use crate::backend::hip::facts::{DEVICE, PLATFORM, ROCMINFO};
use crate::model::bytes::KIB;
use crate::model::{Reading, Value};
use crate::paste::values::{self, SizeRange};
use crate::paste::{
    Boundary, Colon, Dictionary, Field, ReportError, ReportText, Shape, UnrecognizedLines,
    within_device_limit, within_report_limit,
};
use crate::text::last_bytes;

pub(super) const SHAPE: Shape = Shape {
    boundary: |line| line.contains("* Done").then_some(Boundary::End),
    unrecognized: UnrecognizedLines::SkipLogs,
    resumes: true,
    ..Shape::of(is_in_format)
};

fn is_in_format(line: &str) -> bool {
    let lines = regex!(concat!(
        r"^(?:[A-Z][A-Za-z0-9 ./()\[\]-]{0,40}:|[-=* ]+$|[* ]*(?:HSA [SA]|Done|(?:Agent|Pool|ISA) [0-9])",
        r"|[xyz] [0-9]|N/A$|ROCk |Able to open )| is member of ",
    ));
    lines.is_match(line)
}

/// The start of an ISA's name. It also serves as the label of that line, whose real label is a second `Name`.
const ISA: &str = "amdgcn-amd-amdhsa--";

/// An agent's labels, in the order in which every release prints them. Where `grep` has dropped the headings, a
/// label that goes back in this order starts the next agent.
#[rustfmt::skip]
const ORDER: &[&str] = &[
    "Name", "Uuid", "Marketing Name", "Device Type", "Chip ID", "BDFID", "Compute Unit", "Memory Properties",
    "Wavefront Size", "Segment", ISA,
];

/// A position past every label of [`ORDER`]. An agent that has reached it takes no more fields.
const CLOSED: usize = ORDER.len();

static LABELS: LazyLock<Dictionary> = LazyLock::new(|| {
    #[rustfmt::skip]
    let markers = [
        "rocminfo", "HSA System Attributes", "Agent", "Done", "Vendor Name", "Feature", "Device Type", "BDFID", "Segment",
    ];
    Dictionary::new(ROCMINFO, [&PLATFORM, &DEVICE], &markers, Colon::Required(&[]))
});

/// An agent that is being read.
struct Agent {
    gpu: Gpu,
    /// Whether it is a GPU, by its `Device Type` or else by its name.
    is_gpu: Option<bool>,
    /// The position in [`ORDER`] of its last label, or [`CLOSED`].
    reached: Option<usize>,
    /// Whether its last field was the `Segment` of a global memory pool, whose `Size` comes next.
    in_global_pool: bool,
}

/// One run of rocminfo that is being read.
#[derive(Default)]
struct Run {
    agents: Vec<Agent>,
    /// Whether the heading `HSA System Attributes` was read.
    has_heading: bool,
    /// Whether the last line, `*** Done ***`, was read.
    is_done: bool,
    has_gap: bool,
    /// Whether its command stands right above it, which shows that it is one run even if it has no headings.
    follows_command: bool,
}

/// Gives one listing for each run. `before` is the text before the report, which may end in its command.
pub(super) fn read(report: ReportText<'_>, before: &str) -> Result<Vec<Listing>, ReportError> {
    const LONGEST_COMMAND: usize = 200;
    let above = last_bytes(before, LONGEST_COMMAND).trim_end().rsplit('\n').next().unwrap_or_default();
    let mut runs = vec![Run { follows_command: above.contains("rocminfo"), ..Run::default() }];
    for field in LABELS.fields(report) {
        let run = runs.last_mut().expect("there is a first");
        let number = field.whole().and_then(|value| values::count(value.trim_end_matches([' ', '*'])));
        let starts_again = match field.label.text {
            "rocminfo" | "HSA System Attributes" => !run.agents.is_empty(),
            "Agent" => number.is_some() && (run.is_done || run.last_number() >= number),
            _ => false,
        };
        if starts_again {
            runs.push(Run { follows_command: field.label.text == "rocminfo", ..Run::default() });
            within_report_limit(runs.len())?;
        }
        runs.last_mut().expect("there is a first").add(&field, number)?;
    }
    let shows_a_list = runs[0].has_heading || !runs[0].agents.is_empty() || report.has_gap();
    if !shows_a_list {
        runs.clear();
    }
    let mut listings = Vec::new();
    for (position, run) in runs.into_iter().enumerate() {
        let listing = run.into_listing()?;
        // A later run with nothing in it was only a command without output, or a word in the text after the report.
        if position == 0 || listing.complete || !listing.is_empty() {
            listings.push(listing);
        }
    }

    if let Some(found) = regex!(r"^ROCk module version ([^ \n]+) is").captures(report.text) {
        let mut listing = Listing::new(Source::Log);
        listing.set_driver(&found[1]);
        match listings.first_mut() {
            Some(first) => first.versions = listing.versions,
            None => listings.push(listing),
        }
    }
    Ok(listings)
}

impl Run {
    /// The number of the last agent that has a heading.
    fn last_number(&self) -> Option<usize> {
        self.agents.iter().rev().find_map(|agent| agent.gpu.number)
    }

    fn start_agent(&mut self, number: Option<usize>) -> Result<(), ReportError> {
        self.agents.push(Agent { gpu: Gpu::new(number), is_gpu: None, reached: None, in_global_pool: false });
        // CPUs are agents too, so twice as many agents as devices are allowed. That is more than any machine has.
        within_device_limit(self.agents.len().div_ceil(2))
    }

    /// Records the next field. `number` is its value as a number, which is the agent's under the label `Agent`.
    fn add(&mut self, field: &Field<'_>, number: Option<usize>) -> Result<(), ReportError> {
        if self.is_done {
            return Ok(());
        }
        if field.after_gap {
            self.has_gap = true;
            // What follows a gap may be about another agent, so the next label of `ORDER` starts a new one.
            if let Some(agent) = self.agents.last_mut() {
                agent.reached = Some(CLOSED);
            }
        }
        let word = field.value.split(' ').next().unwrap_or_default();
        let label =
            if field.label.text == "Name" && word.starts_with("amdgcn") { ISA } else { field.label.text };
        match label {
            "HSA System Attributes" => self.has_heading = true,
            "Done" => self.is_done = field.before.ends_with(['\n', '*']) || field.before.ends_with("* "),
            "Agent" if number.is_some() => self.start_agent(number)?,
            // Every generic ISA follows the agent's real one.
            ISA if word.contains("generic") => {}
            _ => self.add_to_agent(label, field)?,
        }
        Ok(())
    }

    /// Gives a field to the last agent, or to a new one if its label cannot come next in that agent.
    fn add_to_agent(&mut self, label: &str, field: &Field<'_>) -> Result<(), ReportError> {
        if let Some(position) = ORDER.iter().position(|known| *known == label) {
            // An agent has several pools, each with a `Segment`.
            let goes_on = |agent: &Agent| {
                agent.reached < Some(position) || (agent.reached == Some(position) && label == "Segment")
            };
            if !self.agents.last().is_some_and(goes_on) {
                self.start_agent(None)?;
            }
            self.agents.last_mut().expect("there is one now").reached = Some(position);
        }
        if let Some(agent) = self.agents.last_mut().filter(|agent| agent.reached != Some(CLOSED)) {
            agent.add(label, field);
        }
        Ok(())
    }

    /// Lists the run's GPUs. The list is complete if it has every agent from 1 to the last line.
    fn into_listing(self) -> Result<Listing, ReportError> {
        let mut listing = Listing::new(Source::Hsa);
        let is_in_place =
            |(agent, number): (&Agent, usize)| agent.gpu.number == Some(number) && agent.is_gpu.is_some();
        listing.complete =
            self.is_done && !self.agents.is_empty() && self.agents.iter().zip(1..).all(is_in_place);
        // The whole output of `rocminfo | grep` has each GPU once, though without its number.
        let is_filtered = self.follows_command && !self.has_gap && self.last_number().is_none();
        let mut unnumbered = Vec::new();
        for Agent { gpu, .. } in self.agents.into_iter().filter(|agent| agent.is_gpu == Some(true)) {
            if gpu.number.is_some() || is_filtered { listing.push(gpu)? } else { unnumbered.push(gpu) }
        }
        listing.add_unnumbered(unnumbered)?;
        Ok(listing)
    }
}

impl Agent {
    fn add(&mut self, label: &str, field: &Field<'_>) {
        let in_global_pool = std::mem::take(&mut self.in_global_pool);
        // Where lines were run together, more words follow each value.
        let word = match field.value.split_once(' ') {
            Some((word, _)) => word,
            None => field.whole().unwrap_or_default(),
        };
        let gpu = &mut self.gpu;
        match label {
            "Name" | ISA => {
                let Some(id) = chips::target(word.trim_start_matches(ISA)) else {
                    // A name that is not a target is a CPU's or an NPU's.
                    let is_other = label == "Name" && !word.is_empty() && !word.starts_with("gfx");
                    self.is_gpu = self.is_gpu.or(is_other.then_some(false));
                    return;
                };
                id.describe(&mut gpu.facts);
                self.is_gpu = self.is_gpu.or(Some(true));
            }
            "Marketing Name" => {
                let name = field.whole().unwrap_or_default();
                gpu.set_name(name);
                let names_gpu = regex!(r"Radeon|Instinct|Navi|Vega").is_match(name)
                    && !regex!(r"(?i-u)ryzen|athlon|epyc|processor|accelerator$| w/ | with ").is_match(name);
                self.is_gpu = self.is_gpu.or(names_gpu.then_some(true));
            }
            "Device Type" if !word.is_empty() => self.is_gpu = Some(word == "GPU"),
            "Uuid" if word == "GPU-XX" => gpu.facts.set("uuid", Reading::Absent),
            "Uuid" => gpu.set_uuid(word),
            "Chip ID" => {
                gpu.device_id = values::number(word).and_then(|id| id.try_into().ok()).filter(|id| *id > 0)
            }
            // The low 16 bits are the PCI bus, device and function, of which the function has the last three.
            "BDFID" => gpu.slot = values::number(word).map(|id| (id & 0xffff) >> 3),
            "Memory Properties" if word == "APU" => gpu.facts.set("integrated", Value::Bool(true)),
            "Segment" => self.in_global_pool = word.starts_with("GLOBAL"),
            "Size" if in_global_pool && gpu.memory.is_none() && field.value.contains("KB") => {
                gpu.memory =
                    values::number(word).and_then(|size| size.checked_mul(KIB)).map(SizeRange::exactly);
            }
            "Compute Unit" | "Wavefront Size" => {
                for fact in &field.label.facts {
                    values::keep_first(&mut gpu.facts, fact, values::number(word).map(Value::Integer));
                }
            }
            _ => {}
        }
    }
}
