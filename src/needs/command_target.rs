//! A command that is to be judged. Nothing of it has been followed yet.

use std::ffi::OsString;
use std::path::PathBuf;

/// A command line, as a profile or the words after `--` give it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CommandTarget {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// The folder that it starts in, if that is not the working folder.
    pub folder: Option<PathBuf>,
    /// The Python packages that it needs, beside those that it is seen to import.
    pub packages: Vec<String>,
}

impl CommandTarget {
    /// A command line that starts in the working folder.
    pub fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}
