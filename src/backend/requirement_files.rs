//! What a backend provides so that requirements in its API's own file format can be judged.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::libraries::Demand;

pub(crate) struct RequirementFiles {
    /// Names a file in the backend's section, or in a rule. The rule's id is `BACKEND.KEY`.
    pub key: &'static str,
    pub doc: &'static str,
    /// Takes the path as it was typed, with whatever the format adds to it.
    pub read: fn(&Path, &FileAccess<'_>) -> anyhow::Result<Arc<dyn Demand>>,
}

pub(crate) struct FileAccess<'a> {
    pub open: &'a dyn Fn(&Path) -> io::Result<Box<dyn Read>>,
    /// The files in the same folder as this one.
    pub beside: &'a dyn Fn(&Path) -> Vec<PathBuf>,
}
