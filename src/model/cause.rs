//! Causes: why a driver or device is missing, or a program cannot run. The kinds of cause are in `data/causes/`.

use serde::Serialize;

use super::fix::Fix;
use crate::data;

/// Why a driver or device is not there, and what fixes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The name of this kind of cause, such as `devices-hidden`. It is stable, so scripts may match on it.
    pub code: &'static str,
    /// One sentence of evidence. It says "probably" where the evidence only suggests the cause.
    pub message: String,
    /// The command or setting that fixes it.
    pub hint: String,
    /// What `hint` says, as values.
    #[serde(skip)]
    pub(crate) fix: Fix,
}

impl Cause {
    pub(crate) fn new(kind: &CauseKind, message: impl Into<String>, fix: impl Into<Fix>) -> Self {
        let fix = fix.into();
        Self { code: kind.code, message: message.into(), hint: fix.to_string(), fix }
    }

    /// Makes a cause that has the usual fix for its kind.
    pub(crate) fn plain(kind: &CauseKind, message: impl Into<String>) -> Self {
        Self::new(kind, message, kind.usual_fix())
    }
}

/// A kind of cause, which is one row of a table in `data/causes/`.
#[derive(Debug)]
pub(crate) struct CauseKind {
    /// The stable name, such as `devices-hidden`.
    pub code: &'static str,
    /// A sentence that explains the code in the documentation.
    pub meaning: &'static str,
    /// What the user needs, in words for the brief report, if this kind's messages speak of compiled code.
    pub plain_need: Option<&'static str>,
    /// Makes what fixes it in general. A problem with more evidence has a more exact fix.
    pub fix: fn() -> Fix,
}

impl CauseKind {
    /// Gives the fix for a problem of which nothing but the kind is known.
    pub fn usual_fix(&self) -> Fix {
        (self.fix)()
    }
}

impl PartialEq for CauseKind {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Eq for CauseKind {}

/// The tables of causes and errors are constants, so they hold each fix as a function that makes it.
impl From<fn() -> Fix> for Fix {
    fn from(make_fix: fn() -> Fix) -> Self {
        make_fix()
    }
}

// The causes that any backend, or any program, can have.
data::constants!("causes/common", CauseKind);
