//! Words findings and causes for the brief report, so that they need no knowledge of GPU programming.

use crate::eval::{self, Finding, Outcome};
use crate::model::{
    Author, Cause, CauseKind, DriverAction, DriverStep, FactRef, Fix, Kind, Level, Reading, Step, Subject,
    Vendor, cause,
};
use crate::profile::{Condition, Constraint, Notation, Rule};

/// The step for a failure that has no other.
pub(super) const LAST_RESORT: &str =
    "Use a computer that has what is needed, or a version of the program that needs less.";

/// What would meet a rule.
pub(super) enum Need {
    /// A newer driver, of no stated version. Holds the words for it.
    NewerDriver(String),
    /// A driver with something in particular. Holds the words for it.
    Driver(String),
    /// Anything but a driver. Holds the words for it.
    Other(String),
}

impl Need {
    fn of_cause(kind: &CauseKind) -> Option<Self> {
        let words = kind.plain_need?.to_owned();
        Some(if kind.needs_newer_driver { Self::NewerDriver(words) } else { Self::Other(words) })
    }

    pub fn into_words(self) -> String {
        let (Self::NewerDriver(words) | Self::Driver(words) | Self::Other(words)) = self;
        words
    }
}

/// Whether a cause tells what the PCI bus shows. Such a cause follows one that only says that a driver is missing, and
/// is the more exact of the two.
pub(super) fn is_more_exact(cause: &Cause) -> bool {
    cause.problem.is_caused_by(cause::NO_GPU) || cause.problem.is_caused_by(cause::GPU_WITHOUT_DRIVER)
}

/// A cause as a plain sentence.
pub(super) fn cause(cause: &Cause) -> String {
    match cause.problem.cause.and_then(Need::of_cause) {
        Some(need) => format!("The program stopped for want of {}.", need.into_words()),
        None => cause.problem.plain_message.clone().unwrap_or_else(|| cause.message.clone()),
    }
}

/// A finding, with the rule that it comes from and the host, platform or device that it is about.
#[derive(Clone, Copy)]
pub(super) struct Miss<'a> {
    pub finding: &'a Finding,
    pub rule: Option<&'a Rule>,
    pub subject: Subject<'a>,
}

impl Miss<'_> {
    /// What would meet the rule, if that can be said more plainly than the finding does.
    pub fn need(&self) -> Option<Need> {
        if let Some(need) = self.finding.cause.and_then(Need::of_cause) {
            return Some(need);
        }
        let rule = self.rule.filter(|rule| rule.policy.message.is_none())?;
        let Condition::Fact(named, constraint) = rule.condition()? else { return None };
        let words = self.wanted_and_found(*named, constraint)?;
        let is_about_driver = named.table.level == Level::Platform || named.fact.key == "driver_version";
        Some(if is_about_driver { Need::Driver(words) } else { Need::Other(words) })
    }

    /// Says what a fact has to be, as in "graphics memory of 24 GiB or more (this computer has 11 GiB)".
    fn wanted_and_found(&self, named: FactRef, constraint: &Constraint) -> Option<String> {
        let (label, wanted) = (label_of(named), constraint.in_words(Notation::Plain));
        let implied = self.subject.range(named).and_then(|range| range.only_value());
        let found = match (self.subject.reading(named), implied) {
            (Some(Reading::Absent), _) => None,
            (None, Some(value)) => Some(value.to_string()),
            _ => Some(self.finding.found.clone()?),
        };
        Some(match (named.fact.kind, found) {
            (Kind::Set, _) if named.fact.key == "gpu_vendors" => {
                format!("a graphics card by {}", Vendor::title_of(&wanted))
            }
            (Kind::Set, _) if named.fact.key == "cpu_features" => format!("a processor with {wanted}"),
            (Kind::Set, _) => format!("{label} with {wanted}"),
            (Kind::Bool, _) => return None,
            (_, None) => format!("{label} {wanted} (this computer has none)"),
            (Kind::Text, Some(found)) if constraint.only_excludes() => {
                format!("another {label} than {found}")
            }
            (Kind::Size | Kind::Integer, Some(found)) => {
                format!("{label} of {wanted} (this computer has {found})")
            }
            (_, Some(found)) => {
                format!("{label} {wanted} (this computer has {found})")
            }
        })
    }

    /// What is wrong or unknown, as a clause.
    pub fn problem(&self) -> String {
        let finding = self.finding;
        let Some(rule) = self.rule else { return plain_message(finding) };
        let authored = rule.policy.message.as_ref().filter(|message| **message == finding.message);
        // A profile's message may leave out its subject, as "does not support Vulkan 1.3" does.
        let (text, lacks_subject) = match (authored, rule.condition()) {
            (Some(message), _) => {
                (message.clone(), ["does ", "has ", "is "].iter().any(|verb| message.starts_with(verb)))
            }
            (None, Some(condition)) if rule.level == self.subject.level() => (
                eval::plain_reason(rule, condition, &self.subject),
                eval::starts_with_verb(condition, &self.subject),
            ),
            _ => return plain_message(finding),
        };
        match rule.level {
            _ if !lacks_subject => text,
            Level::Device => format!("the graphics card {text}"),
            Level::Platform => format!("the graphics driver {text}"),
            Level::Host => format!("this computer {text}"),
        }
    }

    /// Words the finding's `fix`, without the steps that are for those who build the program.
    pub fn step(&self, fix: &Fix) -> String {
        if fix.author != Author::Gpugate {
            return fix.to_string();
        }
        let is_about_code = self.finding.cause.is_some_and(|kind| kind.plain_need.is_some());
        let mut steps = Vec::new();
        for step in &fix.steps {
            match step {
                Step::UseOlderBuild(_) if !fix.rules_out_drivers() => break,
                Step::RebuildFor { .. } if is_about_code => {
                    steps.push(Step::Advice(
                        "Get a version of the program that supports this graphics card.".into(),
                    ));
                    break;
                }
                Step::Driver(driver) if driver.action == DriverAction::InstallNewer => {
                    let name = format!("graphics driver {}", driver.name).trim_end().to_owned().into();
                    steps.push(Step::Driver(Box::new(DriverStep {
                        action: DriverAction::Install,
                        name,
                        ..*driver.clone()
                    })));
                }
                other => steps.push(other.clone()),
            }
        }
        Fix::new(steps).to_string()
    }
}

/// The finding's message, in plain words if it has some. Those are worded for an unknown outcome, so they are not used
/// if a rule's policy has turned that into a failure.
fn plain_message(finding: &Finding) -> String {
    let plain = finding.plain_message.as_ref().filter(|_| finding.outcome == Outcome::Unknown);
    plain.unwrap_or(&finding.message).clone()
}

/// What a person who buys a computer would call a fact.
fn label_of(named: FactRef) -> String {
    match (named.table.level, named.fact.key) {
        (Level::Device, "memory") => "graphics memory".to_owned(),
        (Level::Device, "free_memory") => "free graphics memory".to_owned(),
        (Level::Device, "compute_capability") => "a newer graphics card, of compute capability".to_owned(),
        (Level::Device, "type") => "a device of type".to_owned(),
        (Level::Host, "os") => "the operating system".to_owned(),
        (_, "driver_version") => "graphics driver".to_owned(),
        (Level::Platform, _) => format!("a graphics driver with {}", named.fact.label()),
        _ => named.fact.label(),
    }
}
