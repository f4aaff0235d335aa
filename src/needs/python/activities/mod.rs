//! What a Python program needs for the things that it does after its imports, such as compiling kernels.

mod activity;

pub(super) use activity::{Activity, ExpectedActivity};

use super::installation::Installation;
use super::package::Package;
use crate::needs::{Needs, Setting};

/// Works out what the `expected` activities need, in an installation whose `packages` the program imports.
pub(super) fn read(
    _expected: &[ExpectedActivity],
    _installation: &Installation,
    _packages: &[Package],
    _setting: &Setting<'_>,
) -> Needs {
    Needs::default()
}
