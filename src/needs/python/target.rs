//! An environment, as a profile, a flag or a command names it.

use std::path::PathBuf;

use super::sites::Options;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PythonTarget {
    /// Its folder or its interpreter. `None` is the one that `python3` would use.
    pub environment: Option<PathBuf>,
    /// None means each GPU package that is installed.
    pub packages: Vec<String>,
    pub options: Options,
}
