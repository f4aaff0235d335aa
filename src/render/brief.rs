//! The brief report, for someone who only wants the program to run: what was found, what is needed, what to do.
//!
//! [`BriefReport`] is the report as values. The command prints it as text, and the page shows the same lines.

use std::io::{self, Write};

use owo_colors::OwoColorize;

use super::plain_words::{self, Miss, Need};
use super::renderer::{Renderer, Setting, Tally, verdict_word, word_style};
use crate::eval::{BackendVerdict, Finding, FindingKind, JudgedMachine, Outcome, Severity, Verdict};
use crate::model::{
    Author, Cause, Device, Fix, Inventory, Level, Platform, Snapshot, Status, Subject, bytes,
};
use crate::profile::{Requirement, Rule};
use crate::question::Question;
use crate::text::{counted, printable};

/// How many lines of each kind, and how many kinds of device, are shown. The text report has them all.
const MOST_LINES: usize = 3;

/// What the brief report says of one machine.
pub(crate) struct BriefReport {
    outcome: Outcome,
    /// The machine's devices, if a profile asks for one and they are known.
    found: Option<String>,
    /// What is wrong or unknown, where that cannot be said as a need.
    problems: Vec<String>,
    needed: Vec<String>,
    steps: Vec<String>,
    /// Whether one of `needed` already asks something of the driver.
    has_need_of_driver: bool,
    /// Whether one of `steps` already names a driver to install, or says that none helps.
    has_step_for_driver: bool,
}

impl BriefReport {
    /// Sums up the `verdicts` on one machine. It tells only of those that decide the machine's outcome.
    pub fn new(questions: &[Question], snapshot: &Snapshot, verdicts: &[Verdict]) -> Self {
        let outcome = Outcome::worst(verdicts.iter().map(|verdict| verdict.outcome));
        let mut report = Self {
            outcome,
            found: devices_found(questions, snapshot),
            problems: Vec::new(),
            needed: Vec::new(),
            steps: Vec::new(),
            has_need_of_driver: false,
            has_step_for_driver: false,
        };
        for (question, verdict) in
            questions.iter().zip(verdicts).filter(|(_, verdict)| verdict.outcome == outcome)
        {
            report.add_verdict(question, snapshot, verdict);
        }
        report
    }

    /// Each line's label and text. The machine's verdict is not among them.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let label_of_problems = match self.outcome {
            Outcome::Pass => "Warning",
            Outcome::Fail => "Problem",
            _ => "Not known",
        };
        let mut lines: Vec<_> =
            self.found.iter().map(|found| ("Found", printable(found).into_owned())).collect();
        for (label, texts) in
            [(label_of_problems, &self.problems), ("Needed", &self.needed), ("What to do", &self.steps)]
        {
            lines.extend(texts.iter().take(MOST_LINES).map(|text| (label, printable(text).into_owned())));
            if texts.len() > MOST_LINES
                && let Some((_, last)) = lines.last_mut()
            {
                *last += &format!(" (and {})", counted(texts.len() - MOST_LINES, "other"));
            }
        }
        lines
    }

    fn add_verdict(&mut self, question: &Question, snapshot: &Snapshot, verdict: &Verdict) {
        let host = Subject::host(&snapshot.host);
        let mut misses = misses_of(&verdict.findings, &question.checklist.host_rules, host);
        for (requirement, backend) in question.requirements().iter().zip(&verdict.backends) {
            if backend.outcome == verdict.outcome {
                misses.extend(nearest_to_passing(requirement, backend, snapshot));
                self.add_need_of_device(requirement, backend);
            }
        }
        let causes = verdict.diagnosed();
        let cause = causes.iter().find(|cause| plain_words::is_more_exact(cause)).or(causes.first());
        if let Some(cause) = cause {
            self.add_cause(cause);
        }
        // The finding that a driver failed is left out where a cause says why.
        let is_explained =
            |miss: &Miss<'_>| cause.is_some() && miss.finding.kind == FindingKind::DriverStatus;
        for miss in &misses {
            if is_worth_telling(miss.finding, verdict) && !is_moot(miss) && !is_explained(miss) {
                self.add_miss(miss);
            }
        }
        if verdict.outcome == Outcome::Fail && self.steps.is_empty() {
            self.steps.push(plain_words::LAST_RESORT.to_owned());
        }
    }

    /// Says that a graphics card is needed, if the backend fails and lists no device.
    fn add_need_of_device(&mut self, requirement: &Requirement, backend: &BackendVerdict) {
        if backend.outcome == Outcome::Fail
            && backend.platforms.iter().all(|platform| platform.devices.is_empty())
        {
            add_once(
                &mut self.needed,
                format!("a graphics card with a working driver for {}", requirement.backend.title),
            );
        }
    }

    fn add_cause(&mut self, cause: &Cause) {
        add_once(&mut self.problems, plain_words::cause(cause));
        add_once(&mut self.steps, cause.hint.clone());
        self.has_step_for_driver |= cause.problem.fix.as_ref().is_some_and(Fix::decides_on_driver);
    }

    fn add_miss(&mut self, miss: &Miss<'_>) {
        match miss.need().filter(|_| miss.finding.fails()) {
            Some(Need::NewerDriver(_)) if self.has_need_of_driver => {}
            Some(need) => {
                self.has_need_of_driver |= !matches!(need, Need::Other(_));
                add_once(&mut self.needed, need.into_words());
            }
            None => add_once(&mut self.problems, miss.problem()),
        }
        let Some(fix) = &miss.finding.fix else { return };
        // The fixes for one device agree on its driver, so the first will do. A user's own hint is always shown.
        let repeats_driver = fix.decides_on_driver() && self.has_step_for_driver;
        if !repeats_driver || fix.author == Author::User {
            self.has_step_for_driver |= fix.decides_on_driver();
            add_once(&mut self.steps, miss.step(fix));
        }
    }
}

/// Adds `text` unless a line already contains it, and removes the lines that `text` contains.
fn add_once(lines: &mut Vec<String>, text: String) {
    if !lines.iter().any(|known| known.contains(&text)) {
        lines.retain(|known| !text.contains(known.as_str()));
        lines.push(text);
    }
}

/// Whether a finding is a reason for the verdict or, beside a pass, a warning.
fn is_worth_telling(finding: &Finding, verdict: &Verdict) -> bool {
    match verdict.outcome {
        Outcome::Pass => finding.severity == Severity::Warning,
        outcome => finding.severity == Severity::Error && finding.outcome == outcome,
    }
}

/// Whether the miss is about the driver, though no driver would help. If the card is too old, there is no use in
/// saying that its driver is too old as well.
fn is_moot(miss: &Miss<'_>) -> bool {
    miss.rule.is_some_and(|rule| rule.level == Level::Platform)
        && miss.finding.fix.as_ref().is_some_and(Fix::rules_out_drivers)
}

fn misses_of<'a>(findings: &'a [Finding], rules: &'a [Rule], subject: Subject<'a>) -> Vec<Miss<'a>> {
    let rule_of = |finding: &Finding| finding.rule_index.and_then(|index| rules.get(index));
    findings.iter().map(|finding| Miss { finding, rule: rule_of(finding), subject }).collect()
}

/// The findings of one device, with those of its platform and backend. Among the devices that fared as the backend
/// did, it is the one with the fewest errors. If there is none, the findings of all platforms are taken instead.
fn nearest_to_passing<'a>(
    requirement: &'a Requirement,
    backend: &'a BackendVerdict,
    snapshot: &'a Snapshot,
) -> Vec<Miss<'a>> {
    let (rules, host) = (&requirement.rules, Subject::host(&snapshot.host));
    let platforms = snapshot.inventory(backend.name).into_iter().flat_map(|inventory| &inventory.platforms);
    let (mut of_platforms, mut of_devices) = (Vec::new(), Vec::new());
    for (platform, platform_verdict) in platforms.zip(&backend.platforms) {
        let subject = Subject { platform: Some(&platform.facts), ..host };
        let of_platform = misses_of(&platform_verdict.findings, rules, subject);
        for (device, verdict) in platform.devices.iter().zip(&platform_verdict.devices) {
            if verdict.outcome == backend.outcome {
                let of_device =
                    misses_of(&verdict.findings, rules, Subject { device: Some(&device.facts), ..subject });
                of_devices.push([of_platform.clone(), of_device].concat());
            }
        }
        of_platforms.extend(of_platform);
    }
    let count_errors = |misses: &Vec<Miss<'_>>| {
        misses.iter().filter(|miss| miss.finding.severity == Severity::Error).count()
    };
    let nearest = of_devices.into_iter().min_by_key(count_errors).unwrap_or(of_platforms);
    [nearest, misses_of(&backend.findings, rules, host)].concat()
}

/// Devices of one name.
struct DeviceModel<'a> {
    name: &'a str,
    /// The memory and the driver of the first such device, as in ", 8 GiB, driver 550.54".
    details: String,
    count: usize,
}

/// Lists the machine's devices. Returns `None` if no profile asks for a device, or nothing is known of them.
fn devices_found(questions: &[Question], snapshot: &Snapshot) -> Option<String> {
    let requirements = questions.iter().flat_map(Question::requirements);
    let is_asked_for = |inventory: &&Inventory| {
        requirements.clone().any(|requirement| requirement.backend.key == inventory.backend)
    };
    let inventories: Vec<&Inventory> = snapshot.backends.iter().filter(is_asked_for).collect();
    let models = device_models(inventories.iter().flat_map(|inventory| &inventory.platforms));
    if models.is_empty() {
        let is_whole = |inventory: &&Inventory| inventory.complete && inventory.status == Status::Ok;
        let is_known = !inventories.is_empty() && inventories.iter().all(is_whole);
        return is_known.then(|| "no graphics card that the program can use".to_owned());
    }
    let in_words = |DeviceModel { name, details, count }: &DeviceModel<'_>| match count {
        1 => format!("{name}{details}"),
        _ => format!("{count} x {name}{details}"),
    };
    let mut shown: Vec<String> = models.iter().take(MOST_LINES).map(in_words).collect();
    if models.len() > MOST_LINES {
        shown.push(counted(models.len() - MOST_LINES, "other"));
    }
    Some(shown.join("; "))
}

/// Counts the devices by name. A later platform may list the same devices again, so each name is counted only on the
/// first platform that has it.
fn device_models<'a>(platforms: impl Iterator<Item = &'a Platform>) -> Vec<DeviceModel<'a>> {
    let mut models: Vec<DeviceModel<'a>> = Vec::new();
    for platform in platforms {
        let on_earlier_platforms = models.len();
        for device in &platform.devices {
            let name = device.facts.text("name").unwrap_or("an unnamed device");
            match models.iter().position(|model| model.name == name) {
                Some(known) if known < on_earlier_platforms => {}
                Some(known) => models[known].count += 1,
                None => models.push(DeviceModel { name, details: details_of(platform, device), count: 1 }),
            }
        }
    }
    models
}

fn details_of(platform: &Platform, device: &Device) -> String {
    let memory = device.facts.number("memory").map(|size| format!(", {}", bytes::show(size)));
    let driver = platform.facts.version("driver_version").or_else(|| device.facts.version("driver_version"));
    memory.into_iter().chain(driver.map(|version| format!(", driver {version}"))).collect()
}

/// Prints the brief report of each machine.
pub(super) struct Brief<'a> {
    setting: Setting<'a>,
    has_printed: bool,
}

impl<'a> Brief<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, has_printed: false }
    }
}

impl Renderer for Brief<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        if self.has_printed {
            writeln!(out)?;
        }
        self.has_printed = true;
        let report = BriefReport::new(self.setting.questions, &machine.snapshot, &machine.verdicts);
        for (label, text) in report.lines() {
            writeln!(out, "{label}: {text}")?;
        }
        let (word, name) = (verdict_word(report.outcome), printable(&machine.name));
        let sentence = match report.outcome {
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
