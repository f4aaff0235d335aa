//! The text report of `gpugate check`, and the older reports that it is modelled on.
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
//! The facts are read, to be judged again. Of the verdicts only those count that no fact stands for:
//! a driver's fault, a kernel that failed, and what was found in a program's files.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::own_inventory::{add_facts, backend_of, driver_fault, drop_repeats, inventory};
use super::own_lines::{Line, record, restore_lines};
use super::own_program;
use crate::backend::BACKENDS;
use crate::load::late_fault;
use crate::model::{Facts, Inventory, MachineRemark, Snapshot, Status, Value};
use crate::paste::values::keep_first;
use crate::paste::{ReportError, clean, marks, within_report_limit};

static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    let titles: Vec<String> = BACKENDS.iter().map(|backend| regex::escape(backend.title)).collect();
    let titles = titles.join("|");
    Regex::new(&format!(
        "num_platforms: [0-9]|backend: (?:{titles})|(?:INVALID|UNKNOWN) (?:backend|host|program|python): |(?m:^)UNKNOWN: (?:it|its|cannot) "
    ))
    .expect("a valid pattern")
});

pub(super) fn starts_in(text: &str) -> bool {
    SIGNS.is_match(text)
}

/// The machines of such reports, and the text that is no part of them.
pub(super) fn extract(
    text: &str,
    has_tool_output: fn(&str) -> bool,
) -> Result<(Vec<Snapshot>, Cow<'_, str>), ReportError> {
    let Some(sign) = SIGNS.find(text) else { return Ok((Vec::new(), text.into())) };
    let prefix = text[..sign.start()].rsplit('\n').next().unwrap_or_default();
    let line = text[sign.end()..].split('\n').next().unwrap_or_default();
    let is_run_together =
        regex!("platform: | (?:SUCCESS|FAILURE|UNKNOWN): ").is_match(line) || prefix.contains("achine: ");
    let lines = if is_run_together {
        restore_lines(text)
    } else {
        clean::without_prefix(&format!("\n{text}"), prefix).into_owned()
    };

    let mut reader = Reader { machines: Vec::new(), rest: String::new(), lines: Vec::new(), has_tool_output };
    let mut has_platforms = false;
    let (mut is_fleet, mut tally) = (false, 0_usize);
    for line in lines.split_inclusive('\n').map(Line::new) {
        let is_heading = matches!(line.label, "Machine" | "machine");
        // Another machine's report, without its heading.
        let is_again = has_platforms && line.label == "num_platforms";
        let is_last = matches!(line.label, "SUCCESS" | "FAILURE" | "UNKNOWN");
        let is_rule = line.raw.starts_with("----------") && marks::cut_mark(line.text).is_none();
        if is_heading || is_again || is_last || is_rule {
            reader.end_machine(is_last.then_some(line.label))?;
        }
        has_platforms = line.label == "num_platforms"
            || (has_platforms && !reader.lines.is_empty() && !matches!(line.label, "backend" | "Profile"));
        is_fleet |= line.label == "Check date" && line.value.ends_with(" UTC");
        if let Some(count) = regex!(r"^([0-9]{1,9}) machines?: [0-9]+ passed, ").captures(line.text) {
            (is_fleet, tally) = (false, tally.saturating_add(count[1].parse().unwrap_or(0)));
        }
        if !reader.lines.is_empty()
            || is_heading
            || matches!(line.label, "num_platforms" | "backend")
            || line.is_about_a_program()
        {
            reader.lines.push(line);
        } else if !is_last && !is_rule {
            reader.rest.push_str(line.raw);
        }
    }
    reader.end_machine(None)?;
    if is_fleet || tally > reader.machines.len() {
        let remark = "The report of a fleet is cut, so machines may be missing.".into();
        reader.machines.push(Snapshot { remarks: vec![remark], ..Snapshot::empty() });
    }
    Ok((reader.machines, reader.rest.into()))
}

struct Reader<'a> {
    machines: Vec<Snapshot>,
    rest: String,
    /// Of the current machine.
    lines: Vec<Line<'a>>,
    has_tool_output: fn(&str) -> bool,
}

impl Reader<'_> {
    /// `verdict` is the first word of the machine's last line, unless that was cut off.
    fn end_machine(&mut self, verdict: Option<&str>) -> Result<(), ReportError> {
        let has_verdict = verdict.is_some();
        let lines = std::mem::take(&mut self.lines);
        let is_judged = |line: &Line<'_>| {
            line.subject().is_some() || matches!(line.label, "num_platforms" | "backend" | "Profile")
        };
        let text: String = lines.iter().map(|line| line.raw).collect();
        if lines.iter().any(is_judged) {
            self.rest.extend(lines.iter().filter(|line| !line.is_known()).map(|line| line.raw));
            let errors = own_program::errors(&lines, verdict == Some("SUCCESS"));
            self.machines.push(Snapshot { errors, ..machine(&lines, has_verdict)? });
        } else if !has_verdict && (self.has_tool_output)(&text) {
            // The heading names the machine of the tools under it.
            self.rest.push_str(&text);
        } else if !lines.is_empty() {
            self.machines.push(described(&lines, true));
        }
        within_report_limit(self.machines.len())
    }
}

/// The machine's name, host and remarks.
fn described(lines: &[Line<'_>], is_all_remarks: bool) -> Snapshot {
    const MOST_REMARKS: usize = 10;
    let mut snapshot = Snapshot::empty();
    for line in lines.iter().filter(|line| !line.text.is_empty() && !matches!(line.label, "hint" | "cause")) {
        match (line.label, line.label.strip_prefix("host ")) {
            ("Machine" | "machine", _) => {
                snapshot.machine = (!line.value.is_empty()).then(|| line.value.to_owned())
            }
            ("OS", _) if !line.is_cut => describe_os(line.value, &mut snapshot.host),
            (_, Some(label)) if !line.is_cut => record(&mut snapshot.host, label, line.value),
            _ if snapshot.remarks.len() >= MOST_REMARKS => {}
            ("remark", _) => snapshot.remarks.push(line.value.into()),
            _ if is_all_remarks => snapshot.remarks.push(MachineRemark::quoting(line.text, str::to_owned)),
            _ => {}
        }
    }

    snapshot
}

/// The lines before the first that is cut or cannot be placed, and whether that is all of them.
fn unbroken<'a>(lines: &[Line<'a>]) -> (Vec<Line<'a>>, bool) {
    let mut whole: Vec<Line<'a>> = Vec::new();
    for line in lines.iter().filter(|line| !line.text.is_empty()) {
        let is_own = line.is_known() || line.is_labelled();
        // A message may quote anything.
        if !line.is_message()
            && (marks::cut_mark(line.text).is_some() || (!is_own && marks::tells_of_a_cut(line.text)))
        {
            return (whole, false);
        } else if is_own {
            whole.push(*line);
        } else if !marks::is_log(line.text) && !whole.last().is_some_and(Line::is_message) {
            // It may be the end of the line before.
            whole.pop_if(|last| !matches!(last.label, "Machine" | "machine"));
            return (whole, false);
        }
    }
    (whole, true)
}

fn machine(lines: &[Line<'_>], has_verdict: bool) -> Result<Snapshot, ReportError> {
    let (whole, is_unbroken) = unbroken(lines);
    let mut snapshot = described(&whole, false);
    let is_whole = is_unbroken && has_verdict;
    if !is_whole {
        snapshot.remarks.push("The report is cut or interrupted, so devices or facts may be missing.".into());
    }

    // With several profiles a backend is listed for each, with the facts that each names.
    let mut sections = whole.chunk_by(|_, next| !matches!(next.label, "backend" | "Profile")).peekable();
    while let Some(section) = sections.next() {
        let Some(backend) = backend_of(section) else { continue };
        let new = inventory(backend, section, is_whole || sections.peek().is_some())?;
        match snapshot.backends.iter_mut().find(|known| known.backend == backend.key) {
            Some(known) => add_facts(known, new),
            None => snapshot.backends.push(new),
        }
    }
    for (backend, status, error) in lines.iter().filter_map(driver_fault) {
        let position = snapshot.backends.iter().position(|known| known.backend == backend.key);
        let known = position.map(|position| snapshot.backends.remove(position));
        let known = known.unwrap_or_else(|| Inventory::new(backend.key, status));
        let complete = known.complete || matches!(status, Status::Absent | Status::Error);
        snapshot.backends.push(Inventory { status, error, complete, ..known });
    }
    snapshot.backends.sort_by_key(|own| BACKENDS.iter().position(|backend| backend.key == own.backend));
    let has_repeats =
        lines.iter().any(|line| line.label == "cause" && line.value.contains(" is listed by both "));
    snapshot.backends.iter_mut().for_each(|inventory| drop_repeats(inventory, has_repeats));
    late_fault::restore_from_remarks(&mut snapshot);
    Ok(snapshot)
}

fn describe_os(name: &str, host: &mut Facts) {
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
    record(host, "os name", name);
    let name = name.to_ascii_lowercase();
    let family = FAMILIES.iter().find(|(word, _)| name.contains(word));
    keep_first(host, host.table().row("os"), family.map(|(_, family)| Value::text(family)));
}
