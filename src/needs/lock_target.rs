//! A lock file that is to be judged. Nothing of it has been read yet.

use std::path::PathBuf;

use crate::packages::Python;

/// A lock file, with the choices that its installer would be given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LockTarget {
    /// The file, or `-` for standard input.
    pub path: PathBuf,
    /// The project's extras that are installed too.
    pub extras: Vec<String>,
    /// The groups of dependencies that are installed beside the default ones.
    pub groups: Vec<String>,
    /// The Python that it is installed for, if the user has said so.
    pub python: Option<Python>,
}
