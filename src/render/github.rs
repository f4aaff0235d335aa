//! GitHub Actions workflow commands: annotations on the lines of the profile that were missed.

use std::cmp::Reverse;
use std::io::{self, Write};

use indexmap::IndexMap;

use super::phrase::Phrase;
use super::reasons::{DevicePlace, findings};
use super::renderer::{Renderer, Setting, Tally, verdict_word};
use super::which::Culprits;
use crate::eval::{FindingKind, JudgedMachine, Outcome, Severity, Verdict};
use crate::profile::Origin;
use crate::question::Question;
use crate::text::{clipped, counted, hostlist, printable};

/// Of each level, GitHub keeps this many annotations of a step.
const MOST_SHOWN: usize = 10;
/// Of each level, in memory and in the log.
const MOST_KEPT: usize = 1000;
const LONGEST_TITLE: usize = 100;
const LEVELS: [&str; 3] = ["error", "warning", "notice"];

/// What several devices or machines have in common is said once, so that repeats push nothing out.
pub(super) struct Github<'a> {
    setting: Setting<'a>,
    names: Vec<Box<str>>,
    /// For each of [`LEVELS`], by profile, id and pattern.
    annotations: [IndexMap<(usize, String, String), Annotation>; 3],
    /// Whether there was no room for one.
    overflowed: [bool; 3],
}

struct Annotation {
    rank: Rank,
    origin: Option<Origin>,
    message: Phrase,
    hint: Option<String>,
    machines: Vec<usize>,
    culprits: Culprits,
}

/// The order of annotations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cause,
    Failure,
    Unknown,
    /// A count that follows from other findings.
    Count,
}

/// A finding or a cause of one verdict.
struct Item<'v> {
    level: usize,
    id: &'v str,
    device: Option<DevicePlace>,
    annotation: Annotation,
}

fn items<'v>(profile: &'v Question, verdict: &'v Verdict) -> Vec<Item<'v>> {
    let new = |rank, origin: Option<&Origin>, message, hint: Option<&String>| Annotation {
        rank,
        origin: origin.cloned(),
        message,
        hint: hint.cloned(),
        machines: Vec::new(),
        culprits: Culprits::default(),
    };
    let error = |id, annotation| Item { level: 0, id, device: None, annotation };
    let mut items = Vec::from_iter(findings(verdict).into_iter().map(|placed| {
        let finding = placed.finding;
        let level = if placed.matters {
            0
        } else if finding.severity == Severity::Warning {
            1
        } else {
            2
        };
        let rank = match finding.outcome {
            _ if finding.kind == FindingKind::Tally => Rank::Count,
            Outcome::Fail => Rank::Failure,
            _ => Rank::Unknown,
        };
        let message = Phrase::plain(placed.subject).join(": ", Phrase::of(finding));
        let annotation = new(rank, finding.origin.as_ref(), message, finding.hint.as_ref());
        Item { level, id: &finding.rule, device: placed.device, annotation }
    }));
    for cause in &verdict.causes {
        items.push(error(
            cause.code,
            new(Rank::Cause, None, Phrase::plain(&cause.message), Some(&cause.hint)),
        ));
    }
    if !verdict.passed() && items.iter().all(|item| item.level > 0) {
        let origin = profile.requirements().first().and_then(|requirement| requirement.origin.as_ref());
        items.push(error(
            verdict.outcome.word(),
            new(Rank::Failure, origin, Phrase::plain(&verdict.summary), None),
        ));
    }
    items
}

impl<'a> Github<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, names: Vec::new(), annotations: Default::default(), overflowed: [false; 3] }
    }

    fn write_level(&self, out: &mut dyn Write, level: usize) -> io::Result<()> {
        let mut all = Vec::from_iter(&self.annotations[level]);
        all.sort_by_key(|(_, own)| (own.rank, Reverse(own.machines.len())));
        let shown = if all.len() > MOST_SHOWN { MOST_SHOWN - 1 } else { MOST_SHOWN };
        for (position, ((profile, id, _), own)) in all.iter().enumerate() {
            let machines = hostlist::fold(own.machines.iter().map(|machine| &*self.names[*machine]));
            let short = clipped(&machines, LONGEST_TITLE);
            let title = format!("{} on {short}: {id}", self.setting.profiles[*profile].name());
            let mut lines = vec![own.message.text()];
            lines.extend((short != machines).then(|| format!("on {machines}")));
            lines.extend(own.culprits.lines(&self.names).into_iter().map(|devices| format!("on {devices}")));
            lines.extend(own.hint.iter().map(|hint| format!("hint: {hint}")));
            if position < shown {
                annotate(out, LEVELS[level], own.origin.as_ref(), &title, &lines)?;
            } else {
                writeln!(out, "{}: {}", LEVELS[level], printable(&format!("{title}: {}", lines.join("; "))))?;
            }
        }
        if all.len() > shown {
            let more = counted(all.len() - shown, &format!("more {}", LEVELS[level]));
            let rest = if self.overflowed[level] { ", and --format csv has yet others" } else { "" };
            annotate(out, LEVELS[level], None, "gpugate", &[format!("The log has {more}{rest}.")])?;
        }
        Ok(())
    }
}

impl Renderer for Github<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        let position = self.names.len();
        self.names.push(machine.name.as_str().into());
        for (index, (profile, verdict)) in self.setting.profiles.iter().zip(&machine.verdicts).enumerate() {
            let mut devices: IndexMap<(usize, usize), Vec<DevicePlace>> = IndexMap::new();
            for Item { level, id, device, annotation } in items(profile, verdict) {
                let known = &mut self.annotations[level];
                let key = (index, id.to_owned(), annotation.message.pattern().to_owned());
                let number = match known.get_full_mut(&key) {
                    Some((number, _, earlier)) => {
                        earlier.message.merge(annotation.message);
                        number
                    }
                    // Findings leave half the room to causes.
                    None => {
                        match known.len() < MOST_KEPT / if annotation.rank == Rank::Cause { 1 } else { 2 } {
                            true => known.insert_full(key, annotation).0,
                            false => {
                                self.overflowed[level] = true;
                                continue;
                            }
                        }
                    }
                };
                devices.entry((level, number)).or_default().extend(device);
            }
            for ((level, number), mut places) in devices {
                let annotation = &mut self.annotations[level][number];
                places.dedup();
                annotation.machines.push(position);
                annotation.culprits.add(position, &machine.snapshot, &places);
            }
            let line = format!("{} on {}: {}", profile.name(), machine.name, verdict.summary);
            writeln!(out, "{}: {}", verdict_word(verdict.outcome), printable(&line))?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        (0..LEVELS.len()).try_for_each(|level| self.write_level(out, level))?;
        if tally.total() > 1 { writeln!(out, "{}", tally.sentence()) } else { Ok(()) }
    }
}

/// The escapes are those of the Actions toolkit's `command.ts`; `printable` leaves no line break.
fn annotate(
    out: &mut dyn Write,
    level: &str,
    origin: Option<&Origin>,
    title: &str,
    lines: &[String],
) -> io::Result<()> {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = origin.map(|origin| {
        format!("file={},line={},", property(origin.file.trim_start_matches("./")), origin.line)
    });
    let message = Vec::from_iter(lines.iter().map(|line| data(line))).join("%0A");
    writeln!(out, "::{level} {}title={}::{message}", place.unwrap_or_default(), property(title))
}
