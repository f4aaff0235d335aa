//! The result of judging a machine.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::model::{Cause, CauseKind, Fix, Impact, Owner, Problem, Value};
use crate::needs::{Target, TargetKind};
use crate::profile::Origin;

/// How a rule, a device, a backend or a machine fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The requirements are met.
    Pass,
    /// The requirements are not met.
    Fail,
    /// A fact that decides could not be found out.
    Unknown,
    /// The profile's `select` leaves the device out.
    Skipped,
}

impl Outcome {
    /// The outcome of several machines or profiles together. A failure outranks an unknown, which outranks a pass.
    pub(crate) fn worst(outcomes: impl IntoIterator<Item = Self>) -> Self {
        let mut worst = Self::Pass;
        for outcome in outcomes {
            match outcome {
                Self::Fail => return Self::Fail,
                Self::Unknown => worst = Self::Unknown,
                Self::Pass | Self::Skipped => {}
            }
        }
        worst
    }

    /// The outcome of something that has these `problems`.
    pub(crate) fn of_problems(problems: &[Problem]) -> Self {
        match problems.iter().map(|problem| problem.impact).max() {
            Some(Impact::Failure) => Self::Fail,
            Some(Impact::Unknown) => Self::Unknown,
            Some(Impact::Warning | Impact::Note) | None => Self::Pass,
        }
    }

    /// The outcome as JSON and CSV spell it.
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
    /// The finding bears on the verdict.
    Error,
    /// Something is amiss, but the verdict does not turn on it.
    Warning,
    /// Nothing is amiss, and the finding only informs.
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
    /// The findings about the host, and about the files of a program or a Python environment.
    pub findings: Vec<Finding>,
    /// Why drivers or devices are missing. Empty on a pass.
    pub causes: Vec<Cause>,
    /// What to do, with one fix for each root cause. The one that may explain the others is first. Empty on a pass.
    pub fixes: Vec<SuggestedFix>,
    /// One for each backend that the profile names, in its order.
    #[serde(serialize_with = "by_name")]
    pub backends: Vec<BackendVerdict>,
}

impl Verdict {
    /// Whether the machine is known to meet the requirements.
    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Pass
    }

    /// Gives access to the findings about the host, and to those of the backends for which `is_meant` holds.
    pub(super) fn findings_mut(&mut self, is_meant: fn(&BackendVerdict) -> bool) -> Vec<&mut Finding> {
        let mut findings = Vec::new();
        for backend in self.backends.iter_mut().filter(|backend| is_meant(backend)) {
            findings.extend(&mut backend.findings);
            for platform in &mut backend.platforms {
                findings.extend(&mut platform.findings);
                findings.extend(platform.devices.iter_mut().flat_map(|device| &mut device.findings));
            }
        }
        findings.extend(&mut self.findings);
        findings
    }

    /// Its causes, without those that only repeat a finding, such as the cause of a build that does not load.
    pub(crate) fn diagnosed(&self) -> Vec<&Cause> {
        let findings = self.backends.iter().flat_map(BackendVerdict::device_findings).chain(&self.findings);
        let errors = findings.filter(|finding| finding.severity == Severity::Error);
        let repeated: Vec<&str> = errors.filter_map(|finding| Some(finding.cause?.code)).collect();
        self.causes.iter().filter(|cause| !repeated.contains(&cause.code)).collect()
    }
}

/// The fix for one root cause, and the findings that it mends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SuggestedFix {
    /// What is wrong, in the words of the finding or the cause that explains the others.
    pub message: String,
    /// The code of that cause, if it is of a well-known kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'static str>,
    /// What to do, in sentences.
    pub hint: String,
    /// The lines that carry out `hint` in the machine's shell, to be run in order. It is empty if that takes more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// The ids of the rules whose findings have this fix.
    pub rules: Vec<String>,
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
    /// The findings about the driver, and about counts and links of devices.
    pub findings: Vec<Finding>,
    /// The verdicts on its platforms, in the snapshot's order.
    pub platforms: Vec<PlatformVerdict>,
    /// How many distinct devices pass.
    #[serde(skip)]
    pub(crate) passing: usize,
    /// Whether some device passes, or might.
    #[serde(skip)]
    pub(crate) has_candidates: bool,
    /// Whether it does not pass, and a device that it cannot see could change that.
    #[serde(skip)]
    pub(crate) wants_more_devices: bool,
}

impl BackendVerdict {
    /// Its own findings, then those of its platforms, and then those of their devices.
    pub(crate) fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        let of_platforms = self.platforms.iter().flat_map(|platform| &platform.findings);
        self.findings.iter().chain(of_platforms).chain(self.device_findings())
    }

    /// The findings of all its devices.
    pub(crate) fn device_findings(&self) -> impl Iterator<Item = &Finding> {
        self.platforms.iter().flat_map(|platform| &platform.devices).flat_map(|device| &device.findings)
    }

    /// The verdict on a backend of which nothing has been judged.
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
    /// The outcome of the platform's own rules, whatever its devices' outcomes.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// The findings about the platform.
    pub findings: Vec<Finding>,
    /// The verdicts on its devices, in the snapshot's order.
    pub devices: Vec<DeviceVerdict>,
}

/// The judgement of a device.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceVerdict {
    /// Its name, if known.
    pub name: Option<String>,
    /// How the device fared. It passes only if its platform does.
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// The findings about the device.
    pub findings: Vec<Finding>,
    /// Whether a test kernel that fails on it could change the verdict.
    #[serde(skip)]
    pub(crate) wants_kernels: bool,
}

impl DeviceVerdict {
    /// Whether the device misses a rule, may miss one, or has a warning.
    pub(crate) fn misses_a_rule(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.severity != Severity::Note || finding.kind == FindingKind::LacksLink)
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
    /// The lines that carry out `hint` in the machine's shell, to be run in order. It is empty if that takes more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// The message for someone who knows nothing of GPU programming, where that differs.
    #[serde(skip)]
    pub(crate) plain_message: Option<String>,
    /// What `hint` says, as values.
    #[serde(skip)]
    pub(crate) fix: Option<Fix>,
    /// The line of the profile that the rule comes from.
    #[serde(skip)]
    pub(crate) origin: Option<Origin>,
    /// The rule's position among those of the host or the backend; `None` if it is none of them.
    #[serde(skip)]
    pub(crate) rule_index: Option<usize>,
    /// The well-known launch failure that this miss is, if it is one.
    #[serde(skip)]
    pub(crate) cause: Option<&'static CauseKind>,
    /// The counts and sizes in `message`, if it has any.
    #[serde(skip)]
    pub(crate) figures: Option<Box<Figures>>,
    /// The sort of target whose files the finding rests on, if it rests on any.
    #[serde(skip)]
    pub(crate) target: Option<TargetKind>,
    /// The Python package that it is about, if it is about one.
    #[serde(skip)]
    pub(crate) owner: Option<Arc<Owner>>,
    #[serde(skip)]
    pub(crate) kind: FindingKind,
}

/// What a finding is about, where a report treats it differently from the miss of an ordinary rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FindingKind {
    Ordinary,
    /// One fact of the host misses its constraint. The message starts with the fact's bare name, such as "memory".
    HostFact,
    /// A driver is missing or has failed, or it is not known whether its list of devices is whole.
    DriverStatus,
    /// The profile's `select` leaves a device out, or may.
    NotSelected,
    /// It only counts the devices that other findings are about.
    Tally,
    /// The devices are not known to be connected as `interconnect` asks.
    NotConnected,
    /// A note on a device that is to blame for [`Self::NotConnected`].
    LacksLink,
    /// A pasted report shows that its program failed. `clause` is the message without the words that say so.
    Reported {
        clause: Box<str>,
    },
    /// It is the root of a Python environment's or a lock file's trouble, and has the fix that the chooser gave.
    RootOfStack,
    /// It has the same fix as that root, and is about another package. Short reports leave it out.
    Consequence,
    /// It stands for findings that there was no room for.
    Omission,
}

/// A message with its counts and sizes taken out, so that reports can group messages that differ only in those.
#[derive(Clone, Debug)]
pub(crate) struct Figures {
    /// The message, with a [`Self::PLACE`] for each value.
    pub pattern: String,
    pub values: Vec<Value>,
}

impl Figures {
    /// The character that stands for a value in a pattern.
    pub const PLACE: char = '\0';

    /// Pairs a `pattern` with its `values`. Returns `None` if there are no values, or if the pattern does not have
    /// exactly one place for each, as happens when a user's text in it holds [`Self::PLACE`].
    pub(super) fn new(pattern: String, values: Vec<Value>) -> Option<Box<Self>> {
        let fits = !values.is_empty() && pattern.matches(Self::PLACE).count() == values.len();
        fits.then(|| Box::new(Self { pattern, values }))
    }
}

impl Finding {
    /// A finding that bears on the verdict.
    pub(crate) fn new(rule: impl Into<String>, outcome: Outcome, message: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            outcome,
            severity: Severity::Error,
            wanted: None,
            found: None,
            message: message.into(),
            hint: None,
            commands: Vec::new(),
            plain_message: None,
            fix: None,
            origin: None,
            rule_index: None,
            cause: None,
            figures: None,
            target: None,
            owner: None,
            kind: FindingKind::Ordinary,
        }
    }

    /// A finding that only informs.
    pub(super) fn note(rule: impl Into<String>, message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::new(rule, Outcome::Pass, message) }
    }

    /// Reports `problem`, under the id `rule` unless it has one of its own. This is where an [`Impact`] becomes the
    /// public outcome and severity.
    pub(super) fn of_problem(rule: &str, problem: Problem) -> Self {
        let (outcome, severity) = match problem.impact {
            Impact::Failure => (Outcome::Fail, Severity::Error),
            Impact::Unknown => (Outcome::Unknown, Severity::Error),
            Impact::Warning => (Outcome::Fail, Severity::Warning),
            Impact::Note => (Outcome::Pass, Severity::Note),
        };
        let rule = problem.rule.unwrap_or_else(|| rule.to_owned());
        let Problem { message, plain_message, fix, cause, owner, .. } = problem;
        Self { severity, plain_message, fix, cause, owner, ..Self::new(rule, outcome, message) }
    }

    pub(super) fn with_fix(self, fix: impl Into<Fix>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(super) fn of_kind(self, kind: FindingKind) -> Self {
        Self { kind, ..self }
    }

    /// Records what the rule asks for, and what the machine has.
    pub(super) fn comparing(self, wanted: impl Into<String>, found: impl Into<String>) -> Self {
        Self { wanted: Some(wanted.into()), found: Some(found.into()), ..self }
    }

    /// Whether it is about a program or a Python environment, and not just about the host or some GPU code.
    pub(crate) fn is_about_starting(&self) -> bool {
        matches!(
            self.target,
            Some(TargetKind::Program | TargetKind::Python | TargetKind::Command | TargetKind::Lock)
        )
    }

    /// What a report calls the subject of a finding that is about no backend.
    pub(crate) fn host_subject(&self) -> &'static str {
        match self.target {
            Some(TargetKind::Program) => "program",
            Some(TargetKind::Python) => "python",
            Some(TargetKind::Lock) => "lock",
            // A command's rules are its own, or those of the programs and environments that it leads to.
            Some(TargetKind::Command) => Target::SECTIONS
                .into_iter()
                .find(|section| self.rule.starts_with(section))
                .unwrap_or("command"),
            Some(TargetKind::Binary) | None => "host",
        }
    }

    /// Whether it makes its subject fail.
    pub(crate) fn fails(&self) -> bool {
        self.severity == Severity::Error && self.outcome == Outcome::Fail
    }
}
