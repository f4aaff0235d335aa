//! What is known of a build beyond its code: how its files belong together, and what it can do without.

use crate::binary::{Files, file_name};
use crate::text::Glob;

/// The patterns of `optional`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Optional(Vec<Glob>);

impl Optional {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|pattern| Glob::new(pattern)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text))
    }

    /// By its path within the build, or by its name alone.
    pub fn names_file(&self, name: &str) -> bool {
        self.names(name) || self.names(file_name(name))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub files: Files,
    pub optional: Optional,
    /// One process is known to load every file, so none is a variant or an extension.
    pub loaded_together: bool,
}
