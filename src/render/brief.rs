//! A verdict for someone who only wants the program to run: what was found, what is needed, what to do.

use std::io::{self, Write};

use owo_colors::OwoColorize;

use super::plain_words;
use super::renderer::{Renderer, Setting, Tally, verdict_word, word_style};
use crate::eval::{BackendVerdict, Finding, FindingKind, JudgedMachine, Outcome, Severity, Verdict};
use crate::model::{Author, Fix, Level, Snapshot, Status, bytes};
use crate::profile::{Requirement, Rule};
use crate::question::Question;
use crate::text::{counted, printable};

/// Of each kind. The text report has them all.
const MOST_LINES: usize = 3;

pub(super) struct Brief<'a> {
    setting: Setting<'a>,
    started: bool,
}

impl<'a> Brief<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, started: false }
    }
}

impl Renderer for Brief<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        let (outcome, mut lines) = (machine.outcome(), Lines::default());
        let deciding =
            self.setting.profiles.iter().zip(&machine.verdicts).filter(|(_, own)| own.outcome == outcome);
        deciding.for_each(|(profile, verdict)| lines.add_verdict(profile, verdict));
        if std::mem::replace(&mut self.started, true) {
            writeln!(out)?;
        }
        if let Some(found) = found(self.setting.profiles, &machine.snapshot) {
            writeln!(out, "Found: {}", printable(&found))?;
        }
        let Lines { problems, needed, steps, .. } = lines;
        let problem = match outcome {
            Outcome::Pass => "Warning",
            Outcome::Fail => "Problem",
            _ => "Not known",
        };
        for (label, texts) in [(problem, problems), ("Needed", needed), ("What to do", steps)] {
            let more = texts.len().saturating_sub(MOST_LINES);
            for (position, text) in texts.iter().take(MOST_LINES).enumerate() {
                let rest = (more > 0 && position + 1 == MOST_LINES)
                    .then(|| format!(" (and {})", counted(more, "other")));
                writeln!(out, "{label}: {}{}", printable(text), rest.unwrap_or_default())?;
            }
        }
        let (word, name) = (verdict_word(outcome), printable(&machine.name));
        let sentence = match outcome {
            Outcome::Pass => format!("This computer ({name}) has what the program needs."),
            Outcome::Fail => format!("The program will not run on this computer ({name}) as it is."),
            _ => format!("It cannot be told whether the program will run on this computer ({name})."),
        };
        writeln!(out, "{}: {sentence}", word.style(word_style(word, self.setting.colour)))
    }

    fn finish(&mut self, _: &mut dyn Write, _: Tally) -> io::Result<()> {
        Ok(())
    }
}

/// `None` if no profile asks for a device, or nothing is known of them.
fn found(profiles: &[Question], snapshot: &Snapshot) -> Option<String> {
    let requirements = profiles.iter().flat_map(|profile| &profile.checklist.requirements);
    let is_asked = |key| requirements.clone().any(|own| own.backend.key == key);
    let inventories = Vec::from_iter(snapshot.backends.iter().filter(|own| is_asked(own.backend)));
    // Each name with its details and number. A second API lists the same devices again.
    let mut kinds: Vec<(&str, String, usize)> = Vec::new();
    for platform in inventories.iter().flat_map(|inventory| &inventory.platforms) {
        let earlier = kinds.len();
        for device in &platform.devices {
            let name = device.facts.text("name").unwrap_or("an unnamed device");
            match kinds.iter().position(|(own, ..)| *own == name) {
                Some(known) => kinds[known].2 += usize::from(known >= earlier),
                None => {
                    let driver = [&platform.facts, &device.facts]
                        .into_iter()
                        .find_map(|own| own.version("driver_version"));
                    let details = [
                        device.facts.number("memory").map(|size| format!(", {}", bytes::show(size))),
                        driver.map(|version| format!(", driver {version}")),
                    ];
                    kinds.push((name, details.into_iter().flatten().collect(), 1));
                }
            }
        }
    }
    let each = |(name, details, count): &(&str, String, usize)| match count {
        1 => format!("{name}{details}"),
        _ => format!("{count} x {name}{details}"),
    };
    let mut shown = Vec::from_iter(kinds.iter().take(MOST_LINES).map(each));
    shown.extend((kinds.len() > MOST_LINES).then(|| counted(kinds.len() - MOST_LINES, "other")));
    let is_known =
        !inventories.is_empty() && inventories.iter().all(|own| own.complete && own.status == Status::Ok);
    (!shown.is_empty())
        .then(|| shown.join("; "))
        .or(is_known.then(|| "no graphics card that the program can use".into()))
}

#[derive(Default)]
struct Lines {
    problems: Vec<String>,
    needed: Vec<String>,
    steps: Vec<String>,
    /// One of `steps` names a driver to install, or says that none helps.
    has_driver_step: bool,
}

fn add_once(list: &mut Vec<String>, text: impl Into<String>) {
    let text = text.into();
    if !list.iter().any(|known| known.contains(&text)) {
        list.retain(|known| !text.contains(known.as_str()));
        list.push(text);
    }
}

impl Lines {
    fn add_verdict(&mut self, profile: &Question, verdict: &Verdict) {
        let counts = |finding: &&Finding| match verdict.outcome {
            Outcome::Pass => finding.severity == Severity::Warning,
            outcome => finding.severity == Severity::Error && finding.outcome == outcome,
        };
        let backends = profile.requirements().iter().zip(&verdict.backends);
        let mut findings =
            Vec::from_iter(verdict.findings.iter().map(|own| (own, &profile.checklist.host_rules)));
        for (requirement, backend) in backends.filter(|(_, own)| own.outcome == verdict.outcome) {
            findings.extend(nearest(backend).into_iter().map(|own| (own, &requirement.rules)));
            self.add_need_of_device(requirement, backend);
        }
        findings.retain(|(finding, _)| counts(finding));
        let causes = verdict.diagnosed();
        let cause = causes.iter().find(|own| plain_words::refines(own)).or(causes.first());
        if let Some(cause) = cause {
            add_once(&mut self.problems, plain_words::cause(cause));
            add_once(&mut self.steps, &cause.hint);
            self.has_driver_step |= cause.fix.decides_on_driver();
        }
        // Where the card is too old, that its driver is too says nothing.
        let is_moot = |(finding, rules): &(&Finding, &Vec<Rule>)| {
            let rule = finding.rule_index.and_then(|index| rules.get(index));
            rule.is_some_and(|rule| rule.level == Level::Platform)
                && finding.fix.as_ref().is_some_and(Fix::rules_out_drivers)
        };
        findings.retain(|own| !is_moot(own));
        for (finding, rules) in findings
            .into_iter()
            .filter(|(own, _)| cause.is_none() || !(own.kind == FindingKind::DriverStatus))
        {
            self.add_finding(finding, finding.rule_index.and_then(|index| rules.get(index)));
        }
        if verdict.outcome == Outcome::Fail && self.steps.is_empty() {
            self.steps.push(plain_words::LAST_RESORT.to_owned());
        }
    }

    fn add_need_of_device(&mut self, requirement: &Requirement, backend: &BackendVerdict) {
        if backend.outcome == Outcome::Fail && backend.platforms.iter().all(|own| own.devices.is_empty()) {
            add_once(
                &mut self.needed,
                format!("a graphics card with a working driver for {}", requirement.backend.title),
            );
        }
    }

    fn add_finding(&mut self, finding: &Finding, rule: Option<&Rule>) {
        match plain_words::need(finding, rule).filter(|_| finding.fails()) {
            Some(need)
                if need == plain_words::NEWER_DRIVER
                    && self.needed.iter().any(|own| own.contains("graphics driver")) => {}
            Some(need) => add_once(&mut self.needed, need),
            None => add_once(&mut self.problems, plain_words::problem(finding, rule)),
        }
        if let Some(fix) = &finding.fix {
            self.add_step(fix, plain_words::step(finding, fix));
        }
    }

    /// Hints on one device's driver agree, so the first will do. An author's own is always shown.
    fn add_step(&mut self, fix: &Fix, step: String) {
        if !(fix.decides_on_driver() && self.has_driver_step) || fix.author == Author::User {
            self.has_driver_step |= fix.decides_on_driver();
            add_once(&mut self.steps, step);
        }
    }
}

/// The findings of the backend, and of the one device that decides or comes nearest to passing.
fn nearest(backend: &BackendVerdict) -> Vec<&Finding> {
    let devices = backend.platforms.iter().flat_map(|platform| {
        let judged = platform.devices.iter().filter(|device| device.outcome != Outcome::Skipped);
        judged.map(move |device| {
            (device.outcome, Vec::from_iter(platform.findings.iter().chain(&device.findings)))
        })
    });
    let misses =
        |findings: &[&Finding]| findings.iter().filter(|own| own.severity == Severity::Error).count();
    let best = devices.filter(|(outcome, _)| *outcome == backend.outcome).min_by_key(|(_, own)| misses(own));
    let of_platforms = || backend.platforms.iter().flat_map(|platform| &platform.findings).collect();
    let mut findings = best.map_or_else(of_platforms, |(_, findings)| findings);
    findings.extend(&backend.findings);
    findings
}
