//! The result of judging a machine.

use serde::{Serialize, Serializer};

use crate::model::{Cause, CauseKind, Fix, Impact, Problem, Value};
use crate::needs::Target;
use crate::profile::Origin;

pub(super) const OMITTED: &str = "findings.omitted";

/// How a rule, a device, a backend or a machine fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The requirements are met.
    Pass,
    /// They are not.
    Fail,
    /// A fact that decides could not be found out.
    Unknown,
    /// The profile's `select` leaves the device out.
    Skipped,
}

impl Outcome {
    /// Over several machines or profiles: a failure outranks an unknown, which outranks a pass.
    pub(crate) fn worst(outcomes: impl IntoIterator<Item = Self>) -> Self {
        outcomes.into_iter().fold(Self::Pass, |worst, next| match (worst, next) {
            (Self::Fail, _) | (_, Self::Pass | Self::Skipped) => worst,
            _ => next,
        })
    }

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Unknown => "unknown",
            Self::Skipped => "skipped",
        }
    }
}

/// Whether a finding bears on the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// It does.
    Error,
    /// It does not, but something is amiss.
    Warning,
    /// It does not, and nothing is amiss.
    Note,
}

/// One profile's judgement of one machine.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Pass, fail or unknown.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// The outcome as a sentence.
    pub summary: String,
    /// About the host.
    pub findings: Vec<Finding>,
    /// Why drivers or devices are missing. Empty on a pass.
    pub causes: Vec<Cause>,
    /// One for each backend that the profile names, in its order.
    #[serde(serialize_with = "by_name")]
    pub backends: Vec<BackendVerdict>,
}

impl Verdict {
    /// Whether the machine is known to meet the requirements.
    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Pass
    }

    /// Its causes, without those that repeat a finding, as that of a build's failure does.
    pub(crate) fn diagnosed(&self) -> Vec<&Cause> {
        let platforms = self.backends.iter().flat_map(|backend| &backend.platforms);
        let findings =
            platforms.flat_map(|own| &own.devices).flat_map(|own| &own.findings).chain(&self.findings);
        let codes = Vec::from_iter(
            findings.filter(|own| own.severity == Severity::Error).filter_map(|own| own.cause),
        );
        self.causes.iter().filter(|cause| codes.iter().all(|kind| kind.code != cause.code)).collect()
    }
}

fn by_name<S: Serializer>(backends: &[BackendVerdict], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(backends.iter().map(|backend| (backend.name, backend)))
}

/// The judgement of one backend as a whole.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BackendVerdict {
    /// The backend's name in profiles and JSON.
    #[serde(skip)]
    pub name: &'static str,
    /// Pass, fail or unknown.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// About the driver, and about counts and links of devices.
    pub findings: Vec<Finding>,
    /// In the snapshot's order.
    pub platforms: Vec<PlatformVerdict>,
    /// Distinct devices that pass.
    #[serde(skip)]
    pub(crate) passing: usize,
    /// Some device passes, or might.
    #[serde(skip)]
    pub(crate) has_candidates: bool,
    /// It does not pass, and a device that it cannot see could change that.
    #[serde(skip)]
    pub(crate) wants_more_devices: bool,
}

impl BackendVerdict {
    pub(super) fn undecided(name: &'static str) -> Self {
        Self {
            name,
            outcome: Outcome::Unknown,
            findings: Vec::new(),
            platforms: Vec::new(),
            passing: 0,
            has_candidates: false,
            wants_more_devices: true,
        }
    }
}

/// The judgement of a platform.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlatformVerdict {
    /// Its name, if known.
    pub name: Option<String>,
    /// By the platform's own rules, whatever its devices' outcomes.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// About the platform.
    pub findings: Vec<Finding>,
    /// In the snapshot's order.
    pub devices: Vec<DeviceVerdict>,
}

/// The judgement of a device.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceVerdict {
    /// Its name, if known.
    pub name: Option<String>,
    /// A device passes only if its platform does.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// About the device.
    pub findings: Vec<Finding>,
    /// A test kernel that fails on it could change the verdict.
    #[serde(skip)]
    pub(crate) wants_kernels: bool,
}

impl DeviceVerdict {
    /// Or may miss one, or has a warning.
    pub(crate) fn misses_a_rule(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity != Severity::Note || finding.blames_device)
    }
}

/// A rule that was missed or undecided, or a note on one that was met.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's id, as `--waive` takes it.
    pub rule: String,
    /// Fail or unknown; pass for a note.
    pub outcome: Outcome,
    /// Whether it bears on the verdict.
    pub severity: Severity,
    /// What the rule asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wanted: Option<String>,
    /// What the machine has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<String>,
    /// The profile's own message, or else one made of `wanted` and `found`.
    pub message: String,
    /// What would fix it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// What `hint` says, as values.
    #[serde(skip)]
    pub(crate) fix: Option<Fix>,
    #[serde(skip)]
    pub(crate) origin: Option<Origin>,
    /// The rule's position among those of the host or the backend; `None` if it is none of them.
    #[serde(skip)]
    pub(crate) rule_index: Option<usize>,
    /// The well-known launch failure that this miss is, if it is one.
    #[serde(skip)]
    pub(crate) cause: Option<&'static CauseKind>,
    #[serde(skip)]
    pub(crate) figures: Option<Box<Figures>>,
    /// It only counts the devices that other findings are about.
    #[serde(skip)]
    pub(crate) follows: bool,
    /// It is a note which says that a rule about all the devices fails for this one.
    #[serde(skip)]
    pub(crate) blames_device: bool,
}

/// A message apart from the counts and sizes that were found, so that reports can group it with its like.
#[derive(Clone, Debug)]
pub(crate) struct Figures {
    /// With a [`Self::PLACE`] for each value.
    pub pattern: String,
    pub values: Vec<Value>,
}

impl Figures {
    pub const PLACE: char = '\0';

    pub(super) fn new(pattern: String, values: Vec<Value>) -> Option<Box<Self>> {
        let fits = !values.is_empty() && pattern.matches(Self::PLACE).count() == values.len();
        fits.then(|| Box::new(Self { pattern, values }))
    }
}

impl Finding {
    /// One that bears on the verdict.
    pub(crate) fn new(rule: String, outcome: Outcome, message: String) -> Self {
        Self {
            rule,
            outcome,
            severity: Severity::Error,
            wanted: None,
            found: None,
            message,
            hint: None,
            fix: None,
            origin: None,
            rule_index: None,
            cause: None,
            figures: None,
            follows: false,
            blames_device: false,
        }
    }

    /// Reports `problem`, under the id `rule` unless it has one of its own.
    pub(crate) fn of_problem(rule: &str, problem: Problem) -> Self {
        let (outcome, severity) = match problem.impact {
            Impact::Failure => (Outcome::Fail, Severity::Error),
            Impact::Unknown => (Outcome::Unknown, Severity::Error),
            Impact::Warning => (Outcome::Fail, Severity::Warning),
            Impact::Note => (Outcome::Pass, Severity::Note),
        };
        let rule = problem.rule.unwrap_or_else(|| rule.to_owned());
        Self { severity, fix: problem.fix, cause: problem.cause, ..Self::new(rule, outcome, problem.message) }
    }

    /// It stands for findings that there was no room for.
    pub(crate) fn is_omission(&self) -> bool {
        self.rule == OMITTED && self.rule_index.is_none()
    }

    /// What a report calls the subject of a finding that is about no backend.
    pub(crate) fn host_subject(&self) -> &'static str {
        let section = self.rule.split('.').next();
        Target::SECTIONS.into_iter().find(|own| Some(*own) == section).unwrap_or("host")
    }

    /// It says that a driver is missing or failed, or that its list is not known.
    pub(crate) fn is_about_driver(&self) -> bool {
        self.rule_index.is_none() && self.rule.ends_with(".driver")
    }

    pub(crate) fn fails(&self) -> bool {
        self.severity == Severity::Error && self.outcome == Outcome::Fail
    }
}
