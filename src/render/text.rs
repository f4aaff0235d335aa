//! The report for people. Scripts rely on the words that start its verdict lines, so those never change.

use std::fmt::Write as _;
use std::io::{self, Write};

use owo_colors::OwoColorize;

use super::renderer::{Renderer, Setting, Tally, subject_word, verdict_word, word_style};
use crate::backend::UNLABELLED;
use crate::eval::{
    BackendVerdict, Finding, FindingKind, JudgedMachine, Outcome, PlatformVerdict, Severity, Verdict,
};
use crate::model::{
    DeviceLabel, Fact, Facts, Inventory, Level, Platform, Reading, Snapshot, Status, Value, bytes,
    physical_devices,
};
use crate::profile::Requirement;
use crate::question::Question;
use crate::text::{Words, listed, printable};

/// The width of the line of dashes between the machines of a fleet.
const SEPARATOR_WIDTH: usize = 79;

/// Prints a page for each machine.
pub(super) struct Text<'a> {
    setting: Setting<'a>,
    /// The first machine's page. It is held back until it is known whether more machines follow, since only a fleet's
    /// report has a heading.
    first: Option<String>,
    machines: usize,
}

impl<'a> Text<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, first: None, machines: 0 }
    }
}

impl Renderer for Text<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        let mut page = Page { text: String::new(), colour: self.setting.colour };
        page.machine(self.setting.questions, machine);
        self.machines += 1;
        if self.machines == 1 {
            self.first = Some(page.text);
            return Ok(());
        }
        let dashes = "-".repeat(SEPARATOR_WIDTH);
        if let Some(first) = self.first.take() {
            write!(out, "Check date: {}\n{dashes}\n{first}", self.setting.now.strftime("%F %T UTC"))?;
        }
        write!(out, "{dashes}\n{}", page.text)
    }

    fn finish(&mut self, out: &mut dyn Write, tally: Tally) -> io::Result<()> {
        match &self.first {
            Some(only) => out.write_all(only.as_bytes()),
            None => writeln!(out, "{}\n{}", "-".repeat(SEPARATOR_WIDTH), tally.sentence()),
        }
    }
}

/// The text of one machine, while it is written.
struct Page {
    text: String,
    colour: bool,
}

impl Page {
    /// Adds `label: value`. The label is ours, and the value may be anybody's text.
    fn line(&mut self, depth: usize, label: &str, value: &str) {
        let _ = writeln!(self.text, "{:indent$}{label}: {}", "", printable(value), indent = depth * 2);
    }

    /// Adds a line that starts with a coloured word, as in `INVALID device: message`.
    fn status(&mut self, depth: usize, word: &str, subject: &str, message: &str) {
        let style = word_style(word, self.colour);
        self.line(depth, format!("{} {subject}", word.style(style)).trim_end(), message);
    }

    fn machine(&mut self, questions: &[Question], machine: &JudgedMachine) {
        let snapshot = &machine.snapshot;
        self.line(0, "Machine", &machine.name);
        if let Some(unavailable) = &machine.unavailable {
            let Finding { message, found, hint, .. } = unavailable.finding();
            if let Some(date) = found {
                self.line(0, "taken at", date);
            }
            self.hint(0, hint.as_deref());
            return self.status(0, "UNKNOWN", "", message);
        }
        if let Some(os) = snapshot.host.text("os_name").or(snapshot.host.text("os")) {
            self.line(0, "OS", os);
        }
        snapshot.remarks.iter().for_each(|remark| self.line(0, "remark", remark));
        if let ([question], [verdict]) = (questions, &machine.verdicts[..]) {
            self.add_verdict(question, snapshot, verdict);
            return self.status(0, verdict_word(verdict.outcome), "", &verdict.summary);
        }
        for (question, verdict) in questions.iter().zip(&machine.verdicts) {
            self.line(0, "Profile", question.name());
            self.add_verdict(question, snapshot, verdict);
            self.status(0, subject_word(verdict.outcome), "profile", &verdict.summary);
        }
        let outcome = machine.outcome();
        let deciding =
            questions.iter().zip(&machine.verdicts).filter(|(_, verdict)| verdict.outcome == outcome);
        let names = deciding.map(|(question, _)| question.name()).collect::<Vec<_>>().join(", ");
        let lead = match outcome {
            Outcome::Pass => "The machine meets",
            Outcome::Fail => "The machine does not meet",
            _ => "It cannot be told whether the machine meets",
        };
        self.status(0, verdict_word(outcome), "", &format!("{lead} {names}"));
    }

    fn add_verdict(&mut self, question: &Question, snapshot: &Snapshot, verdict: &Verdict) {
        for fact in question.checklist.host_facts() {
            self.line(
                0,
                &format!("host {}", fact.label()),
                &value_in_words(&snapshot.host, fact, &Words::default()),
            );
        }
        for finding in verdict.findings.iter().filter(|finding| finding.kind != FindingKind::Consequence) {
            self.findings(0, finding.host_subject(), std::slice::from_ref(finding));
        }
        self.consequences(0, &verdict.findings);
        for (requirement, backend) in question.requirements().iter().zip(&verdict.backends) {
            // The backend is named, since a vendor may give the platforms of several backends the same name.
            if verdict.backends.len() > 1 || requirement.backend != UNLABELLED {
                self.line(0, "backend", requirement.backend.title);
            }
            if let Some(inventory) = snapshot.inventory(requirement.backend.key) {
                self.backend(requirement, inventory, backend);
            }
            self.findings(0, "backend", &backend.findings);
        }
        for cause in &verdict.causes {
            self.line(0, "cause", &format!("{} [{}]", cause.message, cause.code));
            // The cause of a build's failure repeats a finding, whose hint is already there.
            if !self.text.contains(&cause.hint) {
                self.line(0, "hint", &cause.hint);
            }
        }
    }

    fn backend(&mut self, requirement: &Requirement, inventory: &Inventory, verdict: &BackendVerdict) {
        if matches!(inventory.status, Status::Ok | Status::Absent) || !inventory.platforms.is_empty() {
            let is_complete = inventory.complete || requirement.backend.only_platform.is_some();
            self.line(0, "num_platforms", &count(inventory.platforms.len(), is_complete));
        }
        let shown = Shown::of(requirement);
        // After a driver's failure, an API's only platform may have more devices than it has listed. Where there may be
        // several platforms, their count already shows that a driver failed.
        let may_lack_devices =
            requirement.backend.only_platform.is_some() && inventory.devices().next().is_some();
        let listed_whole =
            if inventory.status == Status::Ok { inventory.complete } else { !may_lack_devices };
        for ((platform, verdict), repeated) in
            inventory.platforms.iter().zip(&verdict.platforms).zip(repeated_devices(inventory))
        {
            self.platform(&shown, platform, listed_whole, &repeated, verdict);
        }
    }

    /// Adds a platform and its devices. `repeated` says of each device whether another entry is the same device.
    fn platform(
        &mut self,
        shown: &Shown<'_>,
        platform: &Platform,
        listed_whole: bool,
        repeated: &[bool],
        verdict: &PlatformVerdict,
    ) {
        self.line(1, "platform", verdict.name.as_deref().unwrap_or("(unnamed)"));
        self.facts(2, &platform.facts, &shown.platform, &shown.words);
        self.findings(2, "platform", &verdict.findings);
        if verdict.outcome == Outcome::Fail {
            return;
        }
        self.line(2, "num_devices", &count(platform.devices.len(), listed_whole && platform.complete));
        let devices = platform.devices.iter().zip(&verdict.devices).zip(repeated);
        for (index, ((device, verdict), is_repeated)) in devices.enumerate() {
            self.line(2, "device", verdict.name.as_deref().unwrap_or("(unnamed)"));
            self.facts(3, &device.facts, &shown.device, &shown.words);
            let has_identity = DeviceLabel::new(index, &device.facts).identities().next().is_some();
            if verdict.misses_a_rule() && (platform.devices.len() > 1 || has_identity) {
                self.line(3, "index", &index.to_string());
            }
            if *is_repeated || verdict.misses_a_rule() {
                self.identity(&device.facts, shown);
            }
            self.findings(3, "device", &verdict.findings);
            if verdict.outcome == Outcome::Pass {
                self.status(3, "SUCCESS", "device", "meets the requirements");
            } else if verdict.findings.iter().all(|finding| finding.severity != Severity::Error)
                && verdict.outcome == Outcome::Unknown
            {
                self.status(3, "UNKNOWN", "device", "its platform is undecided");
            }
        }
    }

    /// Adds the UUID and the address. A person needs them to find the card, and `--from` to see that two entries are
    /// one device.
    fn identity(&mut self, facts: &Facts, shown: &Shown<'_>) {
        let keys = ["uuid", "pci_address"].into_iter().filter(|key| facts.text(key).is_some());
        let unshown = keys.map(|key| facts.table().row(key)).filter(|fact| !shown.device.contains(fact));
        self.facts(3, facts, &unshown.collect::<Vec<_>>(), &shown.words);
    }

    fn facts(&mut self, depth: usize, facts: &Facts, named: &[&'static Fact], words: &Words<'_>) {
        for fact in named.iter().filter(|fact| fact.key != "name") {
            self.line(depth, &fact.label(), &value_in_words(facts, fact, words));
        }
    }

    fn findings(&mut self, depth: usize, subject: &str, findings: &[Finding]) {
        let has_root = findings.iter().any(|finding| finding.kind == FindingKind::RootOfStack);
        for finding in findings.iter().filter(|finding| !has_root || finding.kind != FindingKind::Consequence)
        {
            match (finding.severity, finding.outcome) {
                (Severity::Note, Outcome::Pass) => self.line(depth, "note", &finding.message),
                (Severity::Warning, _) => self.status(depth, "WARNING", subject, &finding.message),
                // The id tells a person what `--waive` takes. It tells `--from` that the finding rests on a target's
                // files, and not on a fact.
                (_, outcome) if finding.target.is_some() && subject != finding.host_subject() => {
                    let message = format!("{} [{}]", finding.message, finding.rule);
                    self.status(depth, subject_word(outcome), subject, &message);
                }
                (_, outcome) => self.status(depth, subject_word(outcome), subject, &finding.message),
            }
            // One change of packages serves the whole machine, so it is shown once.
            let is_shown = |hint: &&str| finding.owner.is_some() && self.text.contains(&*printable(hint));
            self.hint(depth, finding.hint.as_deref().filter(|hint| !is_shown(hint)));
        }
        if has_root {
            self.consequences(depth, findings);
        }
    }

    /// Adds one line for the packages whose findings only follow from another's.
    fn consequences(&mut self, depth: usize, findings: &[Finding]) {
        let errors = findings.iter().filter(|finding| {
            finding.kind == FindingKind::Consequence && finding.severity == Severity::Error
        });
        let mut packages: Vec<String> =
            errors.filter_map(|finding| Some(finding.owner.as_ref()?.package.clone())).collect();
        packages.dedup();
        if !packages.is_empty() {
            self.line(
                depth,
                "note",
                &format!("the same hint is for {}, which cannot run either", listed(&packages, "and")),
            );
        }
    }

    fn hint(&mut self, depth: usize, hint: Option<&str>) {
        if let Some(hint) = hint {
            self.line(depth, "hint", hint);
        }
    }
}

/// The facts that a requirement names, which are those that the report shows.
struct Shown<'a> {
    platform: Vec<&'static Fact>,
    device: Vec<&'static Fact>,
    /// The words that it names within sets, such as extensions.
    words: Words<'a>,
}

impl<'a> Shown<'a> {
    fn of(requirement: &'a Requirement) -> Self {
        Self {
            platform: requirement.facts(Level::Platform),
            device: requirement.facts(Level::Device),
            words: requirement.named_words(),
        }
    }
}

/// For each device of each platform, whether another entry is the same device.
fn repeated_devices(inventory: &Inventory) -> Vec<Vec<bool>> {
    let numbers = physical_devices(inventory);
    let mut entries = vec![0_usize; inventory.devices().count()];
    numbers.iter().flatten().for_each(|number| entries[*number] += 1);
    numbers
        .iter()
        .map(|of_platform| of_platform.iter().map(|number| entries[*number] > 1).collect())
        .collect()
}

/// A number of platforms or devices, of which there may be more unless the list is `complete`.
fn count(listed: usize, complete: bool) -> String {
    if complete { listed.to_string() } else { format!("{listed} or more") }
}

/// A fact's value in words. Of a set it shows only the `words` that the profile names, since a device has scores of
/// extensions.
fn value_in_words(facts: &Facts, fact: &Fact, words: &Words<'_>) -> String {
    let reading = facts.reading(fact);
    let text = match (reading, fact.shown_as.and_then(|key| facts.text(key))) {
        (Some(Reading::Known(_)), Some(text)) => text.to_owned(),
        (None, _) => facts.range(fact).map_or("unknown".to_owned(), ToString::to_string),
        (Some(Reading::Absent), _) => "absent".to_owned(),
        (Some(Reading::Known(Value::Bool(flag))), _) => u8::from(*flag).to_string(),
        (Some(Reading::Known(Value::Size(size))), _) => format!("{} ({size} bytes)", bytes::show(*size)),
        (Some(Reading::Known(Value::Set(all))), _) => {
            let (named, others): (Vec<&str>, Vec<&str>) =
                all.iter().map(String::as_str).partition(|word| words.has(word));
            let rest = (!others.is_empty() || named.is_empty())
                .then(|| format!("({})", crate::text::counted(others.len(), "other")));
            named.into_iter().chain(rest.as_deref()).collect::<Vec<_>>().join(" ")
        }
        (Some(Reading::Known(value)), _) => value.to_string(),
    };
    if facts.is_inferred(fact) { format!("{text} (inferred from the model name)") } else { text }
}
