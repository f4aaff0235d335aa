//! A start that a profile or a flag names.

use std::ops::Range;
use std::sync::Arc;

use super::diagnostic::{Mistake, Origin, ProfileError, Source};
use crate::needs::Target;

#[derive(Clone, Debug)]
pub(crate) struct NamedStart {
    pub target: Target,
    /// `None` for one from the command line.
    pub place: Option<(Arc<Source>, Range<usize>)>,
}

impl NamedStart {
    pub(super) fn origin(&self) -> Option<Origin> {
        self.place.as_ref().and_then(|(source, span)| source.origin(span.start))
    }

    /// Why it cannot be read, at the line that names it.
    pub fn mistake(&self, error: &anyhow::Error) -> ProfileError {
        let mistake = Mistake::new(format!("{error:#}"));
        match &self.place {
            Some((source, span)) => mistake.at(source, span.clone()).into(),
            None => mistake.into(),
        }
    }
}
