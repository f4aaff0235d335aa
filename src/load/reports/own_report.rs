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
//! Verdicts and hints are skipped: only the facts are read, to be judged again.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::backend::{self, BACKENDS, Backend, UNLABELLED};
use crate::model::{
    Device, Fact, Facts, Inventory, Kind, Level, Platform, Reading, Snapshot, Status, Table, Value, Version,
};
use crate::paste::pairing::fill;
use crate::paste::values::{self, keep_first};
use crate::paste::{ReportError, clean, within_device_limit, within_report_limit};

/// The machines of such reports, and the text that is no part of them.
pub(super) fn extract(text: &str) -> Result<(Vec<Snapshot>, Cow<'_, str>), ReportError> {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let titles: Vec<String> = BACKENDS.iter().map(|backend| regex::escape(backend.title)).collect();
        let titles = titles.join("|");
        Regex::new(&format!(
            "num_platforms: [0-9]|backend: (?:{titles})|(?m:^)(?:INVALID|UNKNOWN) (?:backend|host): "
        ))
        .expect("a valid pattern")
    });
    let Some(sign) = SIGNS.find(text) else { return Ok((Vec::new(), text.into())) };
    let prefix = text[..sign.start()].rsplit('\n').next().unwrap_or_default();
    let line = text[sign.end()..].split('\n').next().unwrap_or_default();
    let lines = if line.contains("platform: ") || prefix.contains("achine: ") {
        restore_lines(text)
    } else {
        clean::without_prefix(&format!("\n{text}"), prefix).into_owned()
    };

    let mut machines = Vec::new();
    let mut rest = String::new();
    let mut current: Option<Vec<Line<'_>>> = None;
    for raw in lines.split_inclusive('\n') {
        let line = Line::new(raw);
        let is_heading = matches!(line.label, "Machine" | "machine");
        let is_last =
            matches!(line.label, "SUCCESS" | "FAILURE" | "UNKNOWN") || raw.starts_with("----------");
        if is_heading || is_last {
            machines.extend(current.take().map(|lines| machine(&lines)).transpose()?);
            within_report_limit(machines.len())?;
        }
        if current.is_some() || is_heading || matches!(line.label, "num_platforms" | "backend") {
            current.get_or_insert_default().extend((!line.text.is_empty()).then_some(line));
        } else if !is_last {
            rest.push_str(raw);
        }
    }
    machines.extend(current.map(|lines| machine(&lines)).transpose()?);
    Ok((machines, rest.into()))
}

/// Starts a line at each label of a report whose lines were run together.
fn restore_lines(text: &str) -> String {
    static LABELS: LazyLock<Regex> = LazyLock::new(|| {
        let facts: Vec<String> = backend::tables().flat_map(|table| table.facts).map(Fact::label).collect();
        let verdicts = "(?:SUCCESS|FAILURE|INVALID|WARNING|UNKNOWN|SKIPPED)(?: [a-z]+)?";
        let others =
            "[Mm]achine|OS|backend|num_platforms|platform|num_devices|device|Profile|remark|cause|note|hint";
        Regex::new(&format!(" ((?:{verdicts}|{others}|(?:host )?(?:{})):|KO |-{{10,}})", facts.join("|")))
            .expect("a valid pattern")
    });
    LABELS.replace_all(text, "\n$1").into_owned()
}

struct Line<'a> {
    text: &'a str,
    is_cut: bool,
    label: &'a str,
    value: &'a str,
}

impl<'a> Line<'a> {
    fn new(raw: &'a str) -> Self {
        let text = raw.trim_end();
        let (label, value) = text.split_once(':').map_or((text, ""), |(label, value)| (label, value.trim()));
        // A switch is one character, so it cannot be cut.
        Self { text, is_cut: !raw.ends_with('\n') && !matches!(value, "0" | "1"), label, value }
    }

    fn is_verdict(&self) -> bool {
        const WORDS: [&str; 7] = ["SUCCESS", "INVALID", "WARNING", "UNKNOWN", "SKIPPED", "hint", "cause"];
        WORDS.iter().any(|word| self.label.starts_with(word))
    }
}

fn machine(lines: &[Line<'_>]) -> Result<Snapshot, ReportError> {
    const MOST_REMARKS: usize = 10;
    let mut snapshot = Snapshot::empty();
    let has_backends = lines.iter().any(|line| matches!(line.label, "num_platforms" | "backend" | "Profile"));
    for line in lines.iter().filter(|line| !line.is_verdict()) {
        match (line.label, line.label.strip_prefix("host ")) {
            ("Machine" | "machine", _) => {
                snapshot.machine = (!line.value.is_empty()).then(|| line.value.to_owned())
            }
            ("OS", _) if !line.is_cut => describe_os(line.value, &mut snapshot.host),
            (_, Some(label)) if !line.is_cut => record(&mut snapshot.host, label, line.value),
            _ if snapshot.remarks.len() >= MOST_REMARKS => {}
            ("remark", _) => snapshot.remarks.push(line.value.to_owned()),
            _ if !has_backends => snapshot.remarks.push(line.text.to_owned()),
            _ => {}
        }
    }

    // With several profiles a backend is listed for each, with the facts that each names.
    for section in lines.chunk_by(|_, next| !matches!(next.label, "backend" | "Profile")) {
        let Some(backend) = backend_of(section) else { continue };
        let new = inventory(backend, section)?;
        match snapshot.backends.iter_mut().find(|known| known.backend == backend.key) {
            Some(known) => add_facts(known, new),
            None => snapshot.backends.push(new),
        }
    }
    Ok(snapshot)
}

/// `None` if the section lists nothing, or could be about several backends.
fn backend_of(section: &[Line<'_>]) -> Option<&'static Backend> {
    section.iter().find(|line| line.label == "num_platforms")?;
    if section[0].label == "backend" {
        return BACKENDS.iter().copied().find(|backend| backend.title == section[0].value);
    }
    let mut platforms = section.iter().filter(|line| line.label == "platform");
    let platforms = (platforms.next(), platforms.next());
    // The label may be cut off, and a backend's one platform may share its name with another backend's.
    let may_be = |backend: &&Backend| match (backend.only_platform, platforms) {
        (Some(name), (Some(only), None)) => only.value == name || only.is_cut,
        (Some(_), (None, _)) => {
            section.iter().any(|line| line.text.to_ascii_lowercase().contains(backend.key))
        }
        _ => false,
    };
    let mut candidates: Vec<&'static Backend> = BACKENDS.iter().copied().filter(may_be).collect();
    if candidates.is_empty() {
        return Some(UNLABELLED);
    }
    candidates.push(UNLABELLED);
    let first_device = section.iter().position(|line| line.label == "device").unwrap_or(section.len());
    section.iter().enumerate().find_map(|(position, line)| {
        let level = if position < first_device { Level::Platform } else { Level::Device };
        let mut owners =
            candidates.iter().copied().filter(|backend| fact(backend.table(level), line.label).is_some());
        owners.next().filter(|_| owners.next().is_none())
    })
}

fn inventory(backend: &'static Backend, section: &[Line<'_>]) -> Result<Inventory, ReportError> {
    let named = |table, name| {
        let mut facts = Facts::new(table);
        record(&mut facts, "name", name);
        facts
    };
    let mut inventory = Inventory::new(backend.key, Status::Ok);
    // `2 or more` is no count.
    let (mut platform_count, mut device_count) = (None, None);
    let mut device_total = 0;
    for line in section.iter().take_while(|line| !line.is_cut) {
        match (line.label, inventory.platforms.last_mut()) {
            ("num_platforms", None) => platform_count = line.value.parse().ok(),
            // Another machine's report, without its heading.
            ("num_platforms", Some(_)) => break,
            ("platform", _) => {
                device_count = None;
                inventory.platforms.push(Platform::new(named(backend.platform, line.value)));
            }
            ("num_devices", _) => device_count = line.value.parse().ok(),
            ("device", Some(platform)) => {
                platform.devices.push(Device::new(named(backend.device, line.value)));
                device_total += 1;
            }
            (label, Some(platform)) => {
                let facts =
                    platform.devices.last_mut().map_or(&mut platform.facts, |device| &mut device.facts);
                record(facts, label, line.value);
            }
            _ => {}
        }
        within_device_limit(inventory.platforms.len().max(device_total))?;
        if let Some(platform) = inventory.platforms.last_mut() {
            platform.complete = device_count == Some(platform.devices.len());
        }
    }
    inventory.complete = platform_count == Some(inventory.platforms.len());
    Ok(inventory)
}

fn add_facts(known: &mut Inventory, new: Inventory) {
    for (known, new) in known.platforms.iter_mut().zip(new.platforms) {
        fill(&mut known.facts, &new.facts);
        known
            .devices
            .iter_mut()
            .zip(&new.devices)
            .for_each(|(known, new)| fill(&mut known.facts, &new.facts));
        if known.devices.is_empty() && !known.complete {
            (known.devices, known.complete) = (new.devices, new.complete);
        }
    }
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

fn fact(table: &Table, label: &str) -> Option<&'static Fact> {
    let spelt = |key: &str| key.len() == label.len() && key.split('_').eq(label.split(' '));
    table.facts.iter().find(|fact| spelt(fact.key))
}

fn record(facts: &mut Facts, label: &str, text: &str) {
    let Some(fact) = fact(facts.table(), label).filter(|fact| facts.reading(fact).is_none()) else { return };
    // The version string, where it is known, stands in for the version.
    let shown_as = fact.shown_as.filter(|_| Version::parse(text).is_none());
    let fact = shown_as.map_or(fact, |key| facts.table().row(key));
    let (text, is_inferred) = text.split_once(" (inferred").map_or((text, false), |(text, _)| (text, true));
    let reading = match fact.kind {
        _ if matches!(text, "unknown" | "(unnamed)") || text.ends_with("...") => None,
        _ if text == "absent" => Some(Reading::Absent),
        Kind::Text => Some(Value::text(text).into()),
        // `WORD (41 others)`: only the words that the profile named are shown.
        Kind::Set => (!text.contains('(')).then(|| Value::set(text.split_whitespace()).into()),
        Kind::Version => Version::parse(text).map(|version| Value::Version(version).into()),
        _ => values::plain(fact, &[], text).map(Reading::Known),
    };
    if is_inferred && reading.is_some() {
        facts.mark_inferred(fact);
    }
    keep_first(facts, fact, reading);
}
