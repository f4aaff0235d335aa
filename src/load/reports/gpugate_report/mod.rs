//! Reads the text report of `gpugate check`, and the hand-kept lists of machines that its layout is modelled on.
//!
//! ```text
//! Machine: build-07
//! OS: Ubuntu 24.04
//! num_platforms: 1
//!   platform: Intel(R)
//!     num_devices: 1
//!     device: Intel(R) HD Graphics 520
//!       svm atomics: 1
//! SUCCESS: At least one device meets the requirements
//! ```
//! The facts are read, to be judged again. A verdict is read only if no fact records the same thing:
//! a driver's fault, a kernel that failed, and what was found in a program's files.
//!
//! This reader matches gpugate's own wording, so a change of that wording may need a change here.

mod inventory;
mod lines;
mod program;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use self::inventory::{
    DriverFault, drop_indistinct_devices, find_backend, merge_inventory, parse_driver_fault, read_inventory,
};
use self::lines::{Line, record_fact, restore_lines};
use crate::backend::BACKENDS;
use crate::load::late_fault;
use crate::model::{Facts, Inventory, MachineRemark, Snapshot, Status, Value};
use crate::paste::values::keep_first;
use crate::paste::{ReportError, clean, marks, within_report_limit};

/// A machine keeps at most this many remarks from the report.
const MOST_REMARKS: usize = 10;

/// Matches the lines by which such a report is recognised.
static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    let titles: Vec<String> = BACKENDS.iter().map(|backend| regex::escape(backend.title)).collect();
    let signs = [
        "num_platforms: [0-9]",
        &format!("backend: (?:{})", titles.join("|")),
        "(?:INVALID|UNKNOWN) (?:backend|host|program|python): ",
        "(?m:^)UNKNOWN: (?:it|its|cannot) ",
    ];
    Regex::new(&signs.join("|")).expect("a valid pattern")
});

/// Whether `text` holds such a report.
pub(super) fn starts_in(text: &str) -> bool {
    SIGNS.is_match(text)
}

/// Returns the machines of all such reports in `text`, and the text that is no part of them.
///
/// `has_tool_output` says whether a piece of text holds the output of another tool.
pub(super) fn extract(
    text: &str,
    has_tool_output: fn(&str) -> bool,
) -> Result<(Vec<Snapshot>, Cow<'_, str>), ReportError> {
    let Some(sign) = SIGNS.find(text) else { return Ok((Vec::new(), text.into())) };
    let plain_text = restore_layout(text, &sign);
    let mut reader = Reader::new(has_tool_output);
    for line in plain_text.split_inclusive('\n').map(Line::new) {
        reader.read_line(line)?;
    }
    let missing_verdict = None;
    reader.end_machine(missing_verdict)?;
    if reader.awaits_fleet_summary || reader.stated_machine_count > reader.machines.len() {
        let remark = "The report of a fleet is cut, so machines may be missing.".into();
        reader.machines.push(Snapshot { remarks: vec![remark], ..Snapshot::empty() });
    }
    Ok((reader.machines, reader.other_text.into()))
}

/// Undoes what pasting did, going by the line of the first `sign`: either the lines were run together, or each has
/// the prefix that this one has.
fn restore_layout(text: &str, sign: &regex::Match<'_>) -> String {
    let before = text[..sign.start()].rsplit('\n').next().unwrap_or_default();
    let after = text[sign.end()..].split('\n').next().unwrap_or_default();
    // `achine: ` finds both `Machine: ` and `machine: `.
    if regex!("platform: | (?:SUCCESS|FAILURE|UNKNOWN): ").is_match(after) || before.contains("achine: ") {
        restore_lines(text)
    } else {
        // `without_prefix` leaves the first line alone, so an empty one is put before the text.
        clean::without_prefix(&format!("\n{text}"), before).into_owned()
    }
}

/// Sorts lines into machines, and sets aside those that belong to none.
struct Reader<'a> {
    machines: Vec<Snapshot>,
    /// The lines that are left to the readers of other tools' output.
    other_text: String,
    /// The lines of the current machine. It is empty between machines.
    lines: Vec<Line<'a>>,
    /// Whether the current backend has had its line `num_platforms`. A second then starts a machine with no heading.
    has_platform_count: bool,
    /// Whether a fleet's first line, `Check date`, has come and its last line has not.
    awaits_fleet_summary: bool,
    /// How many machines the last lines of fleets have counted.
    stated_machine_count: usize,
    has_tool_output: fn(&str) -> bool,
}

impl<'a> Reader<'a> {
    fn new(has_tool_output: fn(&str) -> bool) -> Self {
        Self {
            machines: Vec::new(),
            other_text: String::new(),
            lines: Vec::new(),
            has_platform_count: false,
            awaits_fleet_summary: false,
            stated_machine_count: 0,
            has_tool_output,
        }
    }

    fn read_line(&mut self, line: Line<'a>) -> Result<(), ReportError> {
        let is_platform_count = line.label == "num_platforms";
        let is_verdict = matches!(line.label, "SUCCESS" | "FAILURE" | "UNKNOWN");
        let is_divider = line.raw.starts_with("----------") && marks::cut_mark(line.text).is_none();
        if line.is_heading() || (is_platform_count && self.has_platform_count) || is_verdict || is_divider {
            self.end_machine(is_verdict.then_some(line.label))?;
        }
        let is_in_machine = !self.lines.is_empty();
        if is_platform_count {
            self.has_platform_count = true;
        } else if !is_in_machine || line.starts_section() {
            self.has_platform_count = false;
        }
        self.follow_fleet(&line);

        let starts_machine =
            line.is_heading() || is_platform_count || line.label == "backend" || line.is_about_a_program();
        if is_in_machine || starts_machine {
            self.lines.push(line);
        } else if !is_verdict && !is_divider {
            self.other_text.push_str(line.raw);
        }
        Ok(())
    }

    /// Notes the first and the last line of a fleet's report, which show whether machines were cut out.
    fn follow_fleet(&mut self, line: &Line<'_>) {
        self.awaits_fleet_summary |= line.label == "Check date" && line.value.ends_with(" UTC");
        if let Some(count) = regex!(r"^([0-9]{1,9}) machines?: [0-9]+ passed, ").captures(line.text) {
            self.awaits_fleet_summary = false;
            self.stated_machine_count =
                self.stated_machine_count.saturating_add(count[1].parse().unwrap_or(0));
        }
    }

    /// Makes a machine of the lines so far. `verdict` is the first word of its last line, unless that was cut off.
    fn end_machine(&mut self, verdict: Option<&str>) -> Result<(), ReportError> {
        let has_verdict = verdict.is_some();
        let lines = std::mem::take(&mut self.lines);
        let shows_a_check = |line: &Line<'_>| {
            line.subject().is_some() || line.label == "num_platforms" || line.starts_section()
        };
        let text: String = lines.iter().map(|line| line.raw).collect();
        if lines.iter().any(shows_a_check) {
            self.other_text.extend(lines.iter().filter(|line| !line.is_known()).map(|line| line.raw));
            let errors = program::read_errors(&lines, verdict == Some("SUCCESS"));
            self.machines.push(Snapshot { errors, ..read_checked_machine(&lines, has_verdict)? });
        } else if !has_verdict && (self.has_tool_output)(&text) {
            // The heading names the machine of the tools under it.
            self.other_text.push_str(&text);
        } else if !lines.is_empty() {
            self.machines.push(read_header(&lines, OtherLines::AreRemarks));
        }
        within_report_limit(self.machines.len())
    }
}

/// What [`read_header`] makes of the lines that give no name, host fact or remark.
#[derive(PartialEq)]
enum OtherLines {
    AreSkipped,
    /// Someone wrote them in place of a check: `KO since its driver is too old`.
    AreRemarks,
}

/// Reads the machine's name, host and remarks.
fn read_header(lines: &[Line<'_>], other_lines: OtherLines) -> Snapshot {
    let mut snapshot = Snapshot::empty();
    for line in lines.iter().filter(|line| !line.text.is_empty() && !matches!(line.label, "hint" | "cause")) {
        match (line.label, line.label.strip_prefix("host ")) {
            _ if line.is_heading() => {
                snapshot.machine = (!line.value.is_empty()).then(|| line.value.to_owned())
            }
            ("OS", _) if !line.is_cut => record_os(line.value, &mut snapshot.host),
            (_, Some(label)) if !line.is_cut => record_fact(&mut snapshot.host, label, line.value),
            _ if snapshot.remarks.len() >= MOST_REMARKS => {}
            ("remark", _) => snapshot.remarks.push(line.value.into()),
            _ if other_lines == OtherLines::AreRemarks => {
                snapshot.remarks.push(MachineRemark::quoting(line.text, str::to_owned));
            }
            _ => {}
        }
    }
    snapshot
}

/// Records the system's name, and the fact `os` if a word of that name tells it.
fn record_os(name: &str, host: &mut Facts) {
    /// A word of a system's name, and the value of `os` that it shows. The first that matches counts.
    const FAMILIES: [(&str, &str); 9] = [
        ("wsl", "linux"),
        ("windows", "windows"),
        ("macos", "macos"),
        ("os x", "macos"),
        ("linux", "linux"),
        ("ubuntu", "linux"),
        ("debian", "linux"),
        ("fedora", "linux"),
        ("centos", "linux"),
    ];
    record_fact(host, "os name", name);
    let name = name.to_ascii_lowercase();
    let family = FAMILIES.iter().find(|(word, _)| name.contains(word));
    keep_first(host, host.table().row("os"), family.map(|(_, family)| Value::text(family)));
}

/// Reads a machine whose lines show a check. `has_verdict` says that its last line was there too.
fn read_checked_machine(lines: &[Line<'_>], has_verdict: bool) -> Result<Snapshot, ReportError> {
    let (intact_lines, is_unbroken) = take_intact_lines(lines);
    let mut snapshot = read_header(&intact_lines, OtherLines::AreSkipped);
    let is_whole = is_unbroken && has_verdict;
    if !is_whole {
        snapshot.remarks.push("The report is cut or interrupted, so devices or facts may be missing.".into());
    }
    let mut inventories = read_inventories(&intact_lines, is_whole)?;
    // A driver's fault counts even where it stands after a break.
    for fault in lines.iter().filter_map(parse_driver_fault) {
        add_driver_fault(&mut inventories, fault);
    }
    inventories.sort_by_key(|inventory| BACKENDS.iter().position(|backend| backend.key == inventory.backend));
    inventories.iter_mut().for_each(drop_indistinct_devices);
    snapshot.backends = inventories;
    late_fault::restore_from_remarks(&mut snapshot);
    Ok(snapshot)
}

/// Returns the report's lines before the first that marks a cut or cannot be placed, and whether there is no such line.
fn take_intact_lines<'a>(lines: &[Line<'a>]) -> (Vec<Line<'a>>, bool) {
    let mut intact: Vec<Line<'a>> = Vec::new();
    for line in lines.iter().filter(|line| !line.text.is_empty()) {
        let is_report_line = line.is_known() || line.is_labelled();
        // A message may quote anything, even what looks like a cut.
        if !line.is_message()
            && (marks::cut_mark(line.text).is_some() || (!is_report_line && marks::tells_of_a_cut(line.text)))
        {
            return (intact, false);
        } else if is_report_line {
            intact.push(*line);
        } else if !marks::is_log(line.text) && !intact.last().is_some_and(Line::is_message) {
            // It may be the wrapped end of the line before, whose value is then not whole.
            intact.pop_if(|last| !last.is_heading());
            return (intact, false);
        }
    }
    (intact, true)
}

/// Reads each backend's section. With several profiles a backend has one for each, with the facts that each names.
fn read_inventories(lines: &[Line<'_>], is_whole: bool) -> Result<Vec<Inventory>, ReportError> {
    let mut inventories: Vec<Inventory> = Vec::new();
    let mut sections = lines.chunk_by(|_, next| !next.starts_section()).peekable();
    while let Some(section) = sections.next() {
        let Some(backend) = find_backend(section) else { continue };
        let inventory = read_inventory(backend, section, is_whole || sections.peek().is_some())?;
        match inventories.iter_mut().find(|known| known.backend == backend.key) {
            Some(known) => merge_inventory(known, inventory),
            None => inventories.push(inventory),
        }
    }
    Ok(inventories)
}

/// Gives the fault to its backend's inventory, which is added if the report listed nothing for it.
fn add_driver_fault(inventories: &mut Vec<Inventory>, DriverFault { backend, status, error }: DriverFault) {
    let listed = match inventories.iter().position(|inventory| inventory.backend == backend.key) {
        Some(position) => inventories.remove(position),
        None => Inventory::new(backend.key, status),
    };
    let complete = listed.complete || matches!(status, Status::Absent | Status::Error);
    inventories.push(Inventory { status, error, complete, ..listed });
}
