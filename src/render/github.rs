//! GitHub Actions workflow commands: annotations on the lines of the profile that were missed.

use std::cmp::Reverse;
use std::io::{self, Write};

use indexmap::IndexMap;

use super::phrase::Phrase;
use super::reasons::{DevicePlace, PlacedFinding, findings};
use super::renderer::{Renderer, Setting, Tally, verdict_word};
use super::which::Culprits;
use crate::eval::{FindingKind, JudgedMachine, Outcome, Severity, Verdict};
use crate::profile::Origin;
use crate::question::Question;
use crate::text::{clipped, counted, hostlist, printable};

/// How many annotations of each level GitHub shows for a step.
const MOST_SHOWN: usize = 10;
/// How many annotations of each level are kept, in memory and in the log.
const MOST_KEPT: usize = 1000;
/// How many characters of the list of machines go into a title.
const LONGEST_TITLE: usize = 100;

/// Gathers the annotations of all machines. What several devices or machines have in common is said once, since GitHub
/// shows only a few annotations.
pub(super) struct Github<'a> {
    setting: Setting<'a>,
    machine_names: Vec<Box<str>>,
    /// The annotations of each [`Level`].
    levels: [Annotations; Level::ALL.len()],
}

/// GitHub's levels of annotation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Level {
    Error,
    Warning,
    Notice,
}

impl Level {
    const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Notice];

    fn word(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Notice => "notice",
        }
    }
}

/// The annotations of one level.
#[derive(Default)]
struct Annotations {
    /// The key is the question's position, the id of the rule or cause, and the message's pattern.
    by_key: IndexMap<(usize, String, String), Annotation>,
    /// Whether there was no room for one.
    has_overflowed: bool,
}

/// One message, and the machines that it is about.
struct Annotation {
    rank: Rank,
    origin: Option<Origin>,
    message: Phrase,
    hint: Option<String>,
    /// The machines' positions in the input.
    machines: Vec<usize>,
    culprits: Culprits,
}

/// The order in which the annotations of a level are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Cause,
    Failure,
    Unknown,
    /// A count that follows from other findings.
    Count,
}

/// A finding or a cause of one verdict, before it is merged with those of other machines.
struct Item<'v> {
    level: Level,
    id: &'v str,
    device: Option<DevicePlace>,
    annotation: Annotation,
}

impl Annotation {
    fn new(rank: Rank, origin: Option<Origin>, message: Phrase, hint: Option<String>) -> Self {
        Self { rank, origin, message, hint, machines: Vec::new(), culprits: Culprits::default() }
    }
}

impl Annotations {
    /// Adds an annotation, or merges it with an earlier one of the same key.
    /// Returns its position, unless there is no room for it.
    fn add(&mut self, question: usize, id: &str, annotation: Annotation) -> Option<usize> {
        let key = (question, id.to_owned(), annotation.message.pattern().to_owned());
        if let Some((position, _, earlier)) = self.by_key.get_full_mut(&key) {
            earlier.message.merge(annotation.message);
            return Some(position);
        }
        // Findings leave half the room to causes.
        let room = if annotation.rank == Rank::Cause { MOST_KEPT } else { MOST_KEPT / 2 };
        if self.by_key.len() >= room {
            self.has_overflowed = true;
            return None;
        }
        let (position, _) = self.by_key.insert_full(key, annotation);
        Some(position)
    }
}

/// The findings and causes of a verdict. If it is no pass, there is always an error among them.
fn items<'v>(question: &Question, verdict: &'v Verdict) -> Vec<Item<'v>> {
    let error = |id, annotation| Item { level: Level::Error, id, device: None, annotation };
    let mut items: Vec<Item<'v>> = findings(verdict).into_iter().map(item_of_finding).collect();
    for cause in &verdict.causes {
        items.push(error(
            cause.code,
            Annotation::new(Rank::Cause, None, Phrase::plain(&cause.message), Some(cause.hint.clone())),
        ));
    }
    if !verdict.passed() && items.iter().all(|item| item.level != Level::Error) {
        let origin = question.requirements().first().and_then(|requirement| requirement.origin.clone());
        items.push(error(
            verdict.outcome.word(),
            Annotation::new(Rank::Failure, origin, Phrase::plain(&verdict.summary), None),
        ));
    }
    items
}

fn item_of_finding(placed: PlacedFinding<'_>) -> Item<'_> {
    let finding = placed.finding;
    let level = match finding.severity {
        _ if placed.blocks_pass => Level::Error,
        Severity::Warning => Level::Warning,
        _ => Level::Notice,
    };
    let rank = match finding.outcome {
        _ if finding.kind == FindingKind::Tally => Rank::Count,
        Outcome::Fail => Rank::Failure,
        _ => Rank::Unknown,
    };
    let message = Phrase::plain(placed.subject).join(": ", Phrase::of(finding));
    let annotation = Annotation::new(rank, finding.origin.clone(), message, finding.hint.clone());
    Item { level, id: &finding.rule, device: placed.device, annotation }
}

impl<'a> Github<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, machine_names: Vec::new(), levels: Default::default() }
    }

    /// Writes the annotations of one level. Those that GitHub would not show are ordinary lines of the log.
    fn write_level(&self, out: &mut dyn Write, level: Level) -> io::Result<()> {
        let Annotations { by_key, has_overflowed } = &self.levels[level as usize];
        let mut all: Vec<_> = by_key.iter().collect();
        all.sort_by_key(|(_, annotation)| (annotation.rank, Reverse(annotation.machines.len())));
        // If not all fit, the last place goes to the annotation that counts the rest.
        let shown = if all.len() > MOST_SHOWN { MOST_SHOWN - 1 } else { MOST_SHOWN };
        for (position, ((question, id, _), annotation)) in all.iter().enumerate() {
            let machines =
                hostlist::fold(annotation.machines.iter().map(|machine| &*self.machine_names[*machine]));
            let short = clipped(&machines, LONGEST_TITLE);
            let title = format!("{} on {short}: {id}", self.setting.questions[*question].name());
            let mut lines = vec![annotation.message.text()];
            lines.extend((short != machines).then(|| format!("on {machines}")));
            lines.extend(
                annotation
                    .culprits
                    .lines(&self.machine_names)
                    .into_iter()
                    .map(|devices| format!("on {devices}")),
            );
            lines.extend(annotation.hint.iter().map(|hint| format!("hint: {hint}")));
            if position < shown {
                annotate(out, level, annotation.origin.as_ref(), &title, &lines)?;
            } else {
                writeln!(out, "{}: {}", level.word(), printable(&format!("{title}: {}", lines.join("; "))))?;
            }
        }
        if all.len() > shown {
            let more = counted(all.len() - shown, &format!("more {}", level.word()));
            let rest = if *has_overflowed { ", and --format csv has yet others" } else { "" };
            annotate(out, level, None, "gpugate", &[format!("The log has {more}{rest}.")])?;
        }
        Ok(())
    }
}

impl Renderer for Github<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        let machine_position = self.machine_names.len();
        self.machine_names.push(machine.name.as_str().into());
        for (index, (question, verdict)) in self.setting.questions.iter().zip(&machine.verdicts).enumerate() {
            // For each annotation that this verdict has, the devices that it is about.
            let mut devices: IndexMap<(Level, usize), Vec<DevicePlace>> = IndexMap::new();
            for Item { level, id, device, annotation } in items(question, verdict) {
                if let Some(position) = self.levels[level as usize].add(index, id, annotation) {
                    devices.entry((level, position)).or_default().extend(device);
                }
            }
            for ((level, position), mut places) in devices {
                let annotation = &mut self.levels[level as usize].by_key[position];
                places.dedup();
                annotation.machines.push(machine_position);
                annotation.culprits.add(machine_position, &machine.snapshot, &places);
            }
            let line = format!("{} on {}: {}", question.name(), machine.name, verdict.summary);
            writeln!(out, "{}: {}", verdict_word(verdict.outcome), printable(&line))?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        Level::ALL.into_iter().try_for_each(|level| self.write_level(out, level))?;
        if tally.total() > 1 { writeln!(out, "{}", tally.sentence()) } else { Ok(()) }
    }
}

/// Writes one workflow command. The escapes are those of the Actions toolkit's `command.ts`, and `printable` leaves
/// no line break.
fn annotate(
    out: &mut dyn Write,
    level: Level,
    origin: Option<&Origin>,
    title: &str,
    lines: &[String],
) -> io::Result<()> {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = origin.map(|origin| {
        format!("file={},line={},", property(origin.file.trim_start_matches("./")), origin.line)
    });
    let message = lines.iter().map(|line| data(line)).collect::<Vec<_>>().join("%0A");
    writeln!(out, "::{} {}title={}::{message}", level.word(), place.unwrap_or_default(), property(title))
}
