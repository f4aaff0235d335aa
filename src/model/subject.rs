//! A [`Subject`] is what a rule is judged on: a host, a platform or a device.

use super::fact::Level;
use super::table::{FactRef, Facts, Reading};
use super::value::ValueRange;
use crate::text::Words;

/// The facts of a host, platform or device, with those of everything that it is a part of.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub host: &'a Facts,
    pub platform: Option<&'a Facts>,
    pub device: Option<&'a Facts>,
}

impl<'a> Subject<'a> {
    /// Makes the subject that is the host itself.
    pub fn host(host: &'a Facts) -> Self {
        Self { host, platform: None, device: None }
    }

    /// Whether it is a host, a platform or a device.
    pub fn level(&self) -> Level {
        match (self.platform, self.device) {
            (_, Some(_)) => Level::Device,
            (Some(_), None) => Level::Platform,
            (None, None) => Level::Host,
        }
    }

    /// Its facts of `level`. It has none of a level further in than its own: a platform has no device's facts.
    pub fn facts(&self, level: Level) -> Option<&'a Facts> {
        match level {
            Level::Host => Some(self.host),
            Level::Platform => self.platform,
            Level::Device => self.device,
        }
    }

    /// The bounds of a fact that has no reading, if a report implies some.
    pub fn range(&self, named: FactRef) -> Option<&'a ValueRange> {
        self.facts(named.table.level)?.range(named.fact)
    }

    /// The reading of a fact, or `None` if it is unknown.
    pub fn reading(&self, named: FactRef) -> Option<&'a Reading> {
        self.facts(named.table.level)?.reading(named.fact)
    }

    /// Those of `words` that the set `named` may or may not hold, since a report left them out.
    pub fn undecided<'w>(&self, named: FactRef, words: impl Iterator<Item = &'w str>) -> Vec<&'w str> {
        let set = |key| self.facts(named.table.level)?.words(key);
        let Some(undecided) = named.fact.undecided_in.and_then(set) else { return Vec::new() };
        let undecided = Words::of(undecided);
        let stated = Words::of(set(named.fact.key).unwrap_or_default());
        words.filter(|word| undecided.has(word) && !stated.has(word)).collect()
    }
}
