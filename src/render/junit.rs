//! JUnit XML: a suite for each machine and profile, and a case for each rule on each thing that it
//! is judged on. `ci/schemas` checks it against Jenkins's `junit-10.xsd`.

use std::collections::HashMap;
use std::io::{self, Write};

use super::markup::xml;
use super::renderer::{Renderer, Setting, Tally};
use crate::eval::{Finding, FindingKind, JudgedMachine, Outcome, Severity, Verdict};
use crate::model::{Cause, Level};
use crate::profile::Rule;
use crate::question::Question;
use crate::text::UniqueNames;

/// In a suite, past this many bytes of cases, rules that passed get none of their own.
const MOST_CASE_BYTES: usize = 32 << 20;
const OPENING: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";

pub(super) struct Junit<'a> {
    setting: Setting<'a>,
    suites: usize,
    /// CI systems keep one case of each class and name, whatever its suite.
    titles: UniqueNames,
}

impl<'a> Junit<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, suites: 0, titles: UniqueNames::default() }
    }
}

impl Renderer for Junit<'_> {
    fn machine(&mut self, out: &mut dyn Write, machine: &JudgedMachine) -> io::Result<()> {
        for (profile, verdict) in self.setting.profiles.iter().zip(&machine.verdicts) {
            if self.suites == 0 {
                out.write_all(OPENING.as_bytes())?;
            }
            let title = self.titles.claim(&undotted(&format!("{} on {}", profile.name(), machine.name)), '#');
            let Suite { cases, output, tests, failures, errors, skipped, .. } =
                Suite::of(title, profile, verdict, machine.unavailable.is_none());
            let (name, host) = (xml(profile.name()), xml(&machine.name));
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

/// Jenkins takes what precedes a class's last dot for a package.
fn undotted(class: &str) -> String {
    class.replace('.', "_")
}

struct Suite<'v> {
    /// It starts the class of each case.
    title: String,
    /// The classes and names of its cases. A profile and its parent may each have a rule of one id.
    names: UniqueNames,
    /// The causes, which GitLab shows only inside a case.
    causes: String,
    verdict: &'v Verdict,
    cases: String,
    /// Warnings, notes and causes.
    output: String,
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
}

/// What a group of cases is about.
struct Subject {
    class: String,
    /// Its misses are why the verdict is not a pass; otherwise something else made up for them.
    matters: bool,
}

impl<'v> Suite<'v> {
    /// A rule that was never `applied` has no finding either, and must not look passed.
    fn of(title: String, profile: &Question, verdict: &'v Verdict, applied: bool) -> Self {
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
        suite.rules(
            &Subject { class: "host".to_owned(), matters: true },
            if applied { &profile.checklist.host_rules } else { &[] },
            Level::Host,
            &verdict.findings,
        );
        for (requirement, backend) in profile.requirements().iter().zip(&verdict.backends) {
            let subject = |class| Subject { class, matters: backend.outcome != Outcome::Pass };
            for (p, platform) in backend.platforms.iter().enumerate() {
                let class =
                    format!("{} {p} {}", backend.name, platform.name.as_deref().unwrap_or("platform"));
                suite.rules(&subject(class), &requirement.rules, Level::Platform, &platform.findings);
                for (d, device) in platform.devices.iter().enumerate() {
                    let class =
                        format!("{} {p}:{d} {}", backend.name, device.name.as_deref().unwrap_or("device"));
                    suite.rules(&subject(class), &requirement.rules, Level::Device, &device.findings);
                }
            }
            suite.rules(&subject(backend.name.to_owned()), &[], Level::Host, &backend.findings);
        }
        // With no device there is nothing to hang the verdict on, and an empty suite would look green.
        let shown = if verdict.outcome == Outcome::Fail { suite.failures } else { suite.errors };
        if suite.tests == 0 || (!verdict.passed() && shown == 0) {
            let finding = Finding::new(String::new(), verdict.outcome, verdict.summary.clone());
            let findings = Vec::from_iter((!verdict.passed()).then_some(&finding));
            suite.case(&Subject { class: "gpugate".to_owned(), matters: true }, "verdict", &findings);
        }
        suite.output.extend(verdict.causes.iter().map(worded));
        suite
    }

    fn rules(&mut self, subject: &Subject, rules: &[Rule], level: Level, findings: &[Finding]) {
        let unselected = findings.iter().find(|finding| finding.outcome == Outcome::Skipped);
        let mut by_rule: HashMap<usize, Vec<&Finding>> = HashMap::new();
        findings.iter().for_each(|finding| {
            by_rule.entry(finding.rule_index.unwrap_or(usize::MAX)).or_default().push(finding)
        });
        // Where findings were left out, a rule without one may not have passed.
        let only_misses = self.cases.len() > MOST_CASE_BYTES
            || findings.iter().any(|finding| finding.kind == FindingKind::Omission);
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.level == level) {
            if only_misses && !by_rule.contains_key(&index) {
                continue;
            }
            self.case(
                subject,
                &rule.id,
                &by_rule.remove(&index).unwrap_or_else(|| Vec::from_iter(unselected)),
            );
        }
        for finding in findings
            .iter()
            .filter(|finding| finding.rule_index.is_none() && finding.outcome != Outcome::Skipped)
        {
            self.case(subject, &finding.rule, &[finding]);
        }
    }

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
        let unique = self.names.claim(&format!("{class}\n{}", xml(name)), '#');
        let (title, name) = (xml(&self.title), &unique[class.len() + 1..]);
        self.cases += &format!("    <testcase classname=\"{title}: {class}\" name=\"{name}\" time=\"0\"");
        let Some(miss) = misses.iter().find(|miss| miss.fails()).or(misses.first()) else {
            self.cases += "/>\n";
            return;
        };
        let (element, count) = match miss.outcome {
            Outcome::Fail if subject.matters && self.verdict.outcome == Outcome::Fail => {
                ("failure", &mut self.failures)
            }
            Outcome::Unknown if subject.matters && !self.verdict.passed() => ("error", &mut self.errors),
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
