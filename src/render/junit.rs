//! JUnit XML: a suite for each machine and profile, and a case for each rule on each thing that it
//! is judged on. `ci/checks/schemas` checks it against Jenkins's `junit-10.xsd`.

use std::collections::HashMap;
use std::io::{self, Write};

use super::renderer::{Renderer, Setting, Tally, xml};
use crate::eval::{Finding, FindingKind, JudgedMachine, Outcome, Severity, Verdict};
use crate::model::{Cause, Level};
use crate::profile::Rule;
use crate::question::Question;
use crate::text::UniqueNames;

/// How many bytes of cases a suite may have. Past that, rules that passed get no case of their own.
const MOST_CASE_BYTES: usize = 32 << 20;
const OPENING: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";

/// Prints the suites as the machines come.
pub(super) struct Junit<'a> {
    setting: Setting<'a>,
    /// How many suites have been printed.
    suites: usize,
    /// The titles of those suites. They have to differ, since CI systems keep one case of each class and name.
    titles: UniqueNames,
}

impl<'a> Junit<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, suites: 0, titles: UniqueNames::default() }
    }
}

impl Renderer for Junit<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        for (question, verdict) in self.setting.questions.iter().zip(&machine.verdicts) {
            if self.suites == 0 {
                out.write_all(OPENING.as_bytes())?;
            }
            let title =
                self.titles.claim(&undotted(&format!("{} on {}", question.name(), machine.name)), '#');
            let Suite { cases, output, tests, failures, errors, skipped, .. } =
                Suite::of(title, question, verdict, machine.unavailable.is_none());
            let (name, host) = (xml(question.name()), xml(&machine.name));
            writeln!(
                out,
                "  <testsuite id=\"{}\" package=\"gpugate\" name=\"{name} on {host}\" hostname=\"{host}\" timestamp=\"{}\" time=\"0\" \
                 tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n    \
                 <properties><property name=\"verdict\" value=\"{}\"/></properties>\n{cases}    \
                 <system-out>{output}</system-out>\n    <system-err/>\n  </testsuite>",
                self.suites,
                self.setting.now.strftime("%FT%T"),
                verdict.outcome.word(),
            )?;
            self.suites += 1;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write, _: Tally) -> io::Result<()> {
        writeln!(out, "{}</testsuites>", if self.suites == 0 { OPENING } else { "" })
    }
}

/// Replaces the dots of a class, since Jenkins takes what precedes the last one for a package.
fn undotted(class: &str) -> String {
    class.replace('.', "_")
}

/// The suite of one verdict, while its cases are gathered.
struct Suite<'v> {
    /// The words that start the class of each case.
    title: String,
    /// The classes and names of its cases. A profile and its parent may each have a rule of one id.
    names: UniqueNames,
    /// The text of the verdict's causes. Failing cases repeat it, since GitLab shows only what is inside a case.
    causes: String,
    verdict: &'v Verdict,
    /// The XML of its cases.
    cases: String,
    /// The text of `<system-out>`: warnings, notes and causes.
    output: String,
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
}

/// What a group of cases is about.
struct Subject {
    class: String,
    /// Whether its misses are why the verdict is not a pass. If not, something else made up for them.
    blocks_pass: bool,
}

impl<'v> Suite<'v> {
    /// Makes the suite of a verdict. `applied` says whether the rules were applied at all. If they were not, they get
    /// no cases, since a rule without a finding would look as if it had passed.
    fn of(title: String, question: &Question, verdict: &'v Verdict, applied: bool) -> Self {
        let worded = |cause: &Cause| {
            format!("cause: {} [{}]\nhint: {}\n", xml(&cause.message), cause.code, xml(&cause.hint))
        };
        let mut suite = Self {
            title,
            names: UniqueNames::default(),
            causes: verdict.diagnosed().into_iter().map(worded).collect(),
            verdict,
            cases: String::new(),
            output: String::new(),
            tests: 0,
            failures: 0,
            errors: 0,
            skipped: 0,
        };
        suite.add_cases(
            &Subject { class: "host".to_owned(), blocks_pass: true },
            if applied { &question.checklist.host_rules } else { &[] },
            Level::Host,
            &verdict.findings,
        );
        for (requirement, backend) in question.requirements().iter().zip(&verdict.backends) {
            let subject = |class| Subject { class, blocks_pass: backend.outcome != Outcome::Pass };
            for (platform_index, platform) in backend.platforms.iter().enumerate() {
                let class = format!(
                    "{} {platform_index} {}",
                    backend.name,
                    platform.name.as_deref().unwrap_or("platform")
                );
                suite.add_cases(&subject(class), &requirement.rules, Level::Platform, &platform.findings);
                for (device_index, device) in platform.devices.iter().enumerate() {
                    let class = format!(
                        "{} {platform_index}:{device_index} {}",
                        backend.name,
                        device.name.as_deref().unwrap_or("device")
                    );
                    suite.add_cases(&subject(class), &requirement.rules, Level::Device, &device.findings);
                }
            }
            suite.add_cases(&subject(backend.name.to_owned()), &[], Level::Host, &backend.findings);
        }
        // A suite that is empty, or in which no case shows why the verdict is no pass, would look green.
        // It gets a case for the verdict itself.
        let shown = if verdict.outcome == Outcome::Fail { suite.failures } else { suite.errors };
        if suite.tests == 0 || (!verdict.passed() && shown == 0) {
            let finding = Finding::new(String::new(), verdict.outcome, verdict.summary.clone());
            let findings = if verdict.passed() { Vec::new() } else { vec![&finding] };
            suite.case(&Subject { class: "gpugate".to_owned(), blocks_pass: true }, "verdict", &findings);
        }
        suite.output.extend(verdict.causes.iter().map(worded));
        suite
    }

    /// Adds a case for each of the `rules` of this `level`, and one for each finding that is of no rule.
    fn add_cases(&mut self, subject: &Subject, rules: &[Rule], level: Level, findings: &[Finding]) {
        let unselected = findings.iter().find(|finding| finding.outcome == Outcome::Skipped);
        let mut by_rule: HashMap<Option<usize>, Vec<&Finding>> = HashMap::new();
        for finding in findings {
            by_rule.entry(finding.rule_index).or_default().push(finding);
        }
        // Where findings were left out, a rule without one may not have passed.
        let only_misses = self.cases.len() > MOST_CASE_BYTES
            || findings.iter().any(|finding| finding.kind == FindingKind::Omission);
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.level == level) {
            match by_rule.get(&Some(index)) {
                Some(of_rule) => self.case(subject, &rule.id, of_rule),
                None if only_misses => {}
                None => self.case(subject, &rule.id, unselected.as_slice()),
            }
        }
        for finding in findings
            .iter()
            .filter(|finding| finding.rule_index.is_none() && finding.outcome != Outcome::Skipped)
        {
            self.case(subject, &finding.rule, &[finding]);
        }
    }

    /// Adds one case, which passes unless one of its `findings` is a miss.
    fn case(&mut self, subject: &Subject, name: &str, findings: &[&Finding]) {
        let class = xml(&undotted(&subject.class));
        let words = |finding: &Finding| {
            xml(&finding.message)
                + &finding.hint.as_deref().map(|hint| format!("\nhint: {}", xml(hint))).unwrap_or_default()
        };
        let (misses, asides): (Vec<&Finding>, Vec<&Finding>) = findings
            .iter()
            .partition(|finding| finding.severity == Severity::Error || finding.outcome == Outcome::Skipped);
        for aside in asides {
            let lead = if aside.severity == Severity::Warning { "WARNING" } else { "note" };
            self.output += &format!("{lead} {class}: {}\n", words(aside));
        }
        self.tests += 1;
        // Class and name have to be unique as a pair, so they are claimed together, and the class is cut off again.
        let unique = self.names.claim(&format!("{class}\n{}", xml(name)), '#');
        let (title, name) = (xml(&self.title), &unique[class.len() + 1..]);
        self.cases += &format!("    <testcase classname=\"{title}: {class}\" name=\"{name}\" time=\"0\"");
        let Some(miss) = misses.iter().find(|miss| miss.fails()).or(misses.first()) else {
            self.cases += "/>\n";
            return;
        };
        let (element, count) = match miss.outcome {
            Outcome::Fail if subject.blocks_pass && self.verdict.outcome == Outcome::Fail => {
                ("failure", &mut self.failures)
            }
            Outcome::Unknown if subject.blocks_pass && !self.verdict.passed() => ("error", &mut self.errors),
            _ => ("skipped", &mut self.skipped),
        };
        *count += 1;
        let attributes = if element == "skipped" {
            String::new()
        } else {
            format!(" type=\"{}\" message=\"{}\"", miss.outcome.word(), xml(&miss.message))
        };
        let mut text = words(miss);
        if element != "skipped" && !self.causes.is_empty() && self.cases.len() <= MOST_CASE_BYTES {
            text = format!("{text}\n{}", self.causes);
        }
        self.cases += &format!("><{element}{attributes}>{text}</{element}></testcase>\n");
    }
}
