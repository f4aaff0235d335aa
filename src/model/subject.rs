//! A host, platform or device, with the facts of everything that it is a part of.

use super::fact::Level;
use super::range::ValueRange;
use super::table::{FactRef, Facts, Reading};
use crate::text::Words;

#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub host: &'a Facts,
    pub platform: Option<&'a Facts>,
    pub device: Option<&'a Facts>,
}

impl<'a> Subject<'a> {
    pub fn host(host: &'a Facts) -> Self {
        Self { host, platform: None, device: None }
    }

    pub fn level(&self) -> Level {
        match (self.platform, self.device) {
            (_, Some(_)) => Level::Device,
            (Some(_), None) => Level::Platform,
            (None, None) => Level::Host,
        }
    }

    /// `None` for a level further in than the subject.
    pub fn facts(&self, level: Level) -> Option<&'a Facts> {
        match level {
            Level::Host => Some(self.host),
            Level::Platform => self.platform,
            Level::Device => self.device,
        }
    }

    pub fn range(&self, named: FactRef) -> Option<&'a ValueRange> {
        self.facts(named.table.level)?.range(named.fact)
    }

    pub fn reading(&self, named: FactRef) -> Option<&'a Reading> {
        self.facts(named.table.level)?.reading(named.fact)
    }

    /// Those of `words` that a set may or may not hold.
    pub fn undecided<'w>(&self, named: FactRef, words: impl Iterator<Item = &'w str>) -> Vec<&'w str> {
        let open = named.fact.undecided_in.and_then(|key| self.facts(named.table.level)?.words(key));
        let Some(open) = open.map(Words::of) else { return Vec::new() };
        let stated = self.facts(named.table.level).and_then(|facts| facts.words(named.fact.key));
        let stated = Words::of(stated.unwrap_or_default());
        words.filter(|word| open.has(word) && !stated.has(word)).collect()
    }
}
