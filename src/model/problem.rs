//! Defines `Problem`, which describes something that is wrong or worth knowing, and `Impact`, which
//! says how much it matters.
//!
//! Backends, the readers of programs and `doctor` all report [`Problem`]s. The public `Finding` and
//! [`Cause`] are made from them.

use std::sync::Arc;

use super::cause::CauseKind;
use super::fix::Fix;

/// What a problem does to a verdict, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Impact {
    /// Nothing is amiss, but the user may want to know.
    Note,
    /// Something is amiss, and the program is still expected to run.
    Warning,
    /// It cannot be told whether the program runs, so there is no pass.
    Unknown,
    /// The program would not run.
    Failure,
}

/// Something that is wrong with a machine or a program, or that is worth knowing about one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub impact: Impact,
    /// What was found, for a person to read. No code looks inside it.
    pub message: String,
    /// A wording without GPU programming terms, for the brief report that end users read.
    pub plain_message: Option<String>,
    /// The PCI address of the one GPU that it is about, if it is about a GPU on the bus.
    pub gpu_address: Option<String>,
    /// The well-known kind of failure that this is, if it is one.
    pub cause: Option<&'static CauseKind>,
    pub fix: Option<Fix>,
    /// The rule id that reports show and `--waive` takes. If it is `None`, the problem is reported
    /// under the rule that is being judged.
    pub rule: Option<String>,
    /// What has to be known of the machine before a problem that was found in files is final.
    pub depends_on: Option<Dependency>,
    /// The Python package that it is about, if it is about one.
    pub owner: Option<Arc<Owner>>,
}

/// A package of one Python environment or lock file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Owner {
    /// The path of the interpreter, or of the lock file.
    pub stack: Arc<str>,
    /// The package's name in rule ids. It is empty for what concerns no single package.
    pub package: String,
}

/// How a problem that was found in a program's files depends on the machine that is judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Dependency {
    /// A library of a driver is missing or unusable. Where that driver is not installed at all, the verdict says
    /// so once, and leaves this problem out.
    Driver {
        /// The key of the driver's backend.
        backend: &'static str,
        /// The library's name, if the loader finds no file for it.
        missing_library: Option<String>,
    },
    /// The program uses an API that gpugate cannot judge. It certainly fails on a machine with no GPU of `vendor`.
    GpuOfVendor {
        vendor: &'static str,
        /// Why that vendor's GPU is needed, such as "torch 2.10.0 is built for XPU".
        reason: String,
    },
    /// It arises only on one system and processor, as a problem of a lock file may.
    Platform {
        os: &'static str,
        arch: &'static str,
        /// It arises only if the machine also lacks this version of glibc.
        glibc: Option<(u64, u64)>,
    },
    /// It arises on every platform for which no GPU packages are published.
    UnusualPlatform,
    /// It arises only if the snapshot does not state the machine's system.
    UnstatedPlatform,
}

impl Problem {
    pub fn new(impact: Impact, message: impl Into<String>) -> Self {
        Self {
            impact,
            message: message.into(),
            plain_message: None,
            gpu_address: None,
            cause: None,
            fix: None,
            rule: None,
            depends_on: None,
            owner: None,
        }
    }

    /// A problem that is reported under its own rule id.
    pub fn of_rule(rule: impl Into<String>, impact: Impact, message: impl Into<String>) -> Self {
        Self::new(impact, message).under_rule(rule)
    }

    /// A failure of a well-known kind. It has no fix of its own yet.
    pub fn failure(cause: &'static CauseKind, message: impl Into<String>) -> Self {
        Self::new(Impact::Failure, message).with_cause(cause)
    }

    /// A failure of a well-known kind, with a fix that is more exact than the usual one for that kind.
    pub fn diagnosed(cause: &'static CauseKind, message: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self::failure(cause, message).with_fix(fix)
    }

    pub fn under_rule(self, rule: impl Into<String>) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }

    pub fn with_plain_message(self, plain_message: impl Into<String>) -> Self {
        Self { plain_message: Some(plain_message.into()), ..self }
    }

    /// Records that it is about the GPU at this PCI `address`.
    pub fn about_gpu(self, address: &str) -> Self {
        Self { gpu_address: Some(address.to_owned()), ..self }
    }

    pub fn with_cause(self, cause: &'static CauseKind) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn with_fix(self, fix: impl Into<Fix>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub fn with_optional_fix(self, fix: Option<impl Into<Fix>>) -> Self {
        Self { fix: fix.map(Into::into), ..self }
    }

    /// Lowers `Failure` or `Unknown` to `Warning`, for something that the program may not use.
    pub fn at_most_warning(self) -> Self {
        Self { impact: self.impact.min(Impact::Warning), ..self }
    }

    pub fn is_failure(&self) -> bool {
        self.impact == Impact::Failure
    }

    /// Whether its impact is unknown because facts are missing, and not because a well-known failure is likely.
    pub fn lacks_facts(&self) -> bool {
        self.impact == Impact::Unknown && self.cause.is_none()
    }

    pub fn is_caused_by(&self, cause: &CauseKind) -> bool {
        self.cause == Some(cause)
    }

    /// Its own fix, or else the usual one for its cause.
    pub fn fix_or_usual(&self) -> Option<Fix> {
        self.fix.clone().or_else(|| self.cause.map(CauseKind::usual_fix))
    }

    /// The problem as the public API and the reports show a cause, if it is of a well-known kind.
    pub fn to_cause(&self) -> Option<Cause> {
        let fix = self.fix_or_usual()?;
        let (code, message, hint) = (self.cause?.code, self.message.clone(), fix.to_string());
        Some(Cause {
            code,
            message,
            hint,
            commands: fix.commands(),
            problem: Box::new(self.clone().with_fix(fix)),
        })
    }

    /// The key of the backend whose driver's library is missing or unusable, if that is the problem.
    pub fn lacking_driver(&self) -> Option<&'static str> {
        match self.depends_on {
            Some(Dependency::Driver { backend, .. }) => Some(backend),
            _ => None,
        }
    }
}

/// A problem in words, as the JSON of `doctor` and of `inspect --covers` has it.
#[derive(PartialEq, serde::Serialize)]
pub(crate) struct Explanation {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
}

impl Explanation {
    pub fn of(problem: Problem) -> Self {
        let fix = problem.fix.as_ref();
        Self {
            message: problem.message,
            hint: fix.map(Fix::to_string),
            commands: fix.map(Fix::commands).unwrap_or_default(),
        }
    }
}

/// Why a driver or device is not there, and what fixes it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The name of this kind of cause, such as `devices-hidden`. It is stable, so scripts may match on it.
    pub code: &'static str,
    /// One sentence of evidence. It says "probably" where the evidence only suggests the cause.
    pub message: String,
    /// The command or setting that fixes it.
    pub hint: String,
    /// The lines that carry out `hint` in the machine's shell, to be run in order. It is empty if that takes more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// The problem from which this cause was made.
    #[serde(skip)]
    pub(crate) problem: Box<Problem>,
}
