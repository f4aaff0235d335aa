//! Causes: why a driver or device is missing, or a program cannot run. The kinds of cause are in `data/causes/`.

use super::fix::Fix;
use crate::data;

/// A kind of cause, which is one row of a table in `data/causes/`.
#[derive(Debug)]
pub(crate) struct CauseKind {
    /// The stable name, such as `devices-hidden`.
    pub code: &'static str,
    /// A sentence that explains the code in the documentation.
    pub meaning: &'static str,
    /// What the user needs, in words for the brief report, if this kind's messages speak of compiled code.
    pub plain_need: Option<&'static str>,
    /// Whether that need is for a newer driver, which goes without saying beside a need that names one.
    pub needs_newer_driver: bool,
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
