//! `--expect`: which of the machines that should have sent a snapshot have done so.

use std::collections::HashSet;

use super::args::HostList;

pub(super) struct ExpectedHosts<'a> {
    expected: &'a [HostList],
    awaited: HashSet<&'a str>,
}

impl<'a> ExpectedHosts<'a> {
    pub fn new(expected: &'a [HostList]) -> Self {
        Self { expected, awaited: names(expected).collect() }
    }

    /// `n1.site.example` answers for `n1` too: schedulers use short names, and some hosts do not.
    pub fn mark_seen(&mut self, name: &str) {
        if !self.awaited.remove(name)
            && let Some((short, _)) = name.split_once('.')
        {
            self.awaited.remove(short);
        }
    }

    /// Each once, in the order given.
    pub fn missing(mut self) -> impl Iterator<Item = &'a str> {
        names(self.expected).filter(move |name| self.awaited.remove(name))
    }
}

fn names(lists: &[HostList]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|list| &list.0).map(String::as_str)
}
