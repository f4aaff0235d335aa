//! Decides whether two lists of devices can be one machine's, and merges them. Every backend joins its lists here.
//!
//! The devices of the two lists are paired. A list that is complete must then have a partner for every device of
//! the other. Of two incomplete lists, one must be a part of the other. A backend supplies [`JoinRules`], which
//! say when two entries are one device and how they merge, and it says which of its lists count as complete.

use super::values::keep_first;
use crate::model::Facts;

/// The devices that one run of a tool lists, or that several runs list together.
pub(crate) struct DeviceList<'a, D> {
    pub devices: &'a [D],
    /// Whether the list counts as having every device, so that the other list can have no further one.
    pub is_complete: bool,
    /// Whether these devices account for one of the other list's that has no partner, as a whole GPU does for
    /// each of its partitions.
    pub accounts_for: fn(&[D], &D) -> bool,
}

impl<'a, D> DeviceList<'a, D> {
    pub fn new(devices: &'a [D], is_complete: bool) -> Self {
        Self { devices, is_complete, accounts_for: |_, _| false }
    }

    /// Whether it says more than `other`. A complete list says more than an incomplete one, and otherwise the longer.
    pub fn is_fuller_than(&self, other: &Self) -> bool {
        (self.is_complete, self.devices.len()) > (other.is_complete, other.devices.len())
    }

    /// Whether it has or accounts for each of `others`. `is_paired` says which of those have a partner in it.
    fn includes(&self, others: &[D], is_paired: impl Fn(usize) -> bool) -> bool {
        others.iter().enumerate().all(|(at, other)| is_paired(at) || (self.accounts_for)(self.devices, other))
    }
}

/// How the entries of two lists are compared and merged. Each function takes the known entry first.
pub(crate) struct JoinRules<D> {
    /// Whether two entries can be one device.
    pub is_same: fn(&D, &D) -> bool,
    /// Whether two entries that were paired show, on a closer look, that the lists are of different machines.
    pub conflict: fn(&D, &D) -> bool,
    /// Adds what the second entry says to the first.
    pub merge: fn(&mut D, D),
}

impl<D> JoinRules<D> {
    pub const fn new(is_same: fn(&D, &D) -> bool, merge: fn(&mut D, D)) -> Self {
        Self { is_same, conflict: |_, _| false, merge }
    }

    /// Whether the two lists can be one machine's.
    pub fn can_join(&self, known: &DeviceList<'_, D>, new: &DeviceList<'_, D>) -> bool {
        let partners = self.pair_up(known.devices, new.devices);
        let mut is_taken = vec![false; known.devices.len()];
        for (partner, device) in partners.iter().zip(new.devices) {
            let Some(at) = *partner else { continue };
            if (self.conflict)(&known.devices[at], device) {
                return false;
            }
            is_taken[at] = true;
        }
        let known_includes_new = || known.includes(new.devices, |at| partners[at].is_some());
        let new_includes_known = || new.includes(known.devices, |at| is_taken[at]);
        match (known.is_complete, new.is_complete) {
            (true, true) => known.devices.len() == new.devices.len() && known_includes_new(),
            (true, false) => known_includes_new(),
            (false, true) => new_includes_known(),
            (false, false) => known_includes_new() || new_includes_known(),
        }
    }

    /// Like [`Self::can_join`], for a backend that merges into whichever list is the fuller.
    pub fn can_join_into_fuller(&self, known: &DeviceList<'_, D>, new: &DeviceList<'_, D>) -> bool {
        if new.is_fuller_than(known) { self.can_join(new, known) } else { self.can_join(known, new) }
    }

    /// Merges each of `new` into its partner in `known`, and appends those that have none.
    pub fn join(&self, known: &mut Vec<D>, new: Vec<D>) {
        for (partner, device) in self.pair_up(known, &new).into_iter().zip(new) {
            match partner {
                Some(at) => (self.merge)(&mut known[at], device),
                None => known.push(device),
            }
        }
    }

    /// For each of `new`, finds the position of a partner in `known` that no other has taken.
    fn pair_up(&self, known: &[D], new: &[D]) -> Vec<Option<usize>> {
        let mut is_taken = vec![false; known.len()];
        let find_partner = |(position, device): (usize, &D)| {
            // Lists are nearly always in the same order, so the search starts at the same position.
            let start = position.min(known.len());
            let mut candidates = (start..known.len()).chain(0..start);
            let partner = candidates.find(|&at| !is_taken[at] && (self.is_same)(&known[at], device))?;
            is_taken[partner] = true;
            Some(partner)
        };
        new.iter().enumerate().map(find_partner).collect()
    }
}

/// Whether none of `keys` has different values in the two. A fact that only one of them states is no difference.
pub(crate) fn agree(left: &Facts, right: &Facts, keys: &[&str]) -> bool {
    keys.iter().all(|key| equal_if_known(left.value(key), right.value(key)))
}

/// Whether the two are equal, or one of them is unknown.
pub(crate) fn equal_if_known<T: PartialEq>(left: Option<T>, right: Option<T>) -> bool {
    left.zip(right).is_none_or(|(left, right)| left == right)
}

/// Adds to `facts` the readings and ranges that only `other` has.
pub(crate) fn fill(facts: &mut Facts, other: &Facts) {
    for (fact, reading) in other.iter() {
        keep_first(facts, fact, Some(reading.clone()));
    }
    for (fact, range) in other.ranges() {
        if facts.range(fact).is_none() {
            facts.set_range(fact.key, range.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Letters are devices, and a capital is the same device with more facts.
    const RULES: JoinRules<u8> =
        JoinRules::new(u8::eq_ignore_ascii_case, |known, new| *known = new.min(*known));

    /// A list that ends in dots is incomplete.
    fn list(text: &str) -> DeviceList<'_, u8> {
        DeviceList::new(text.trim_end_matches('.').as_bytes(), !text.ends_with('.'))
    }

    #[test]
    fn only_an_incomplete_list_may_lack_a_device() {
        for (left, right, expected) in [
            ("ab", "ba", true),
            ("ab", "a", false),
            ("ab", "b..", true),
            ("a", "ab..", false),
            ("a..", "ab..", true),
            ("a..", "b..", false),
            ("ab", "aa..", false),
            ("", "..", true),
        ] {
            assert_eq!(RULES.can_join(&list(left), &list(right)), expected, "{left} and {right}");
            assert_eq!(RULES.can_join(&list(right), &list(left)), expected, "{right} and {left}");
        }
    }

    #[test]
    fn a_device_can_account_for_several_and_partners_can_conflict() {
        let whole = DeviceList { accounts_for: <[u8]>::contains, ..list("a") };
        assert!(RULES.can_join(&whole, &list("aa..")));
        assert!(!RULES.can_join(&whole, &list("aa")));
        assert!(!JoinRules { conflict: u8::ne, ..RULES }.can_join(&list("a"), &list("A")));
    }

    #[test]
    fn partners_merge_and_the_rest_are_appended() {
        let mut known = b"ab".to_vec();
        RULES.join(&mut known, b"cBa".to_vec());
        assert_eq!(known, b"aBc");
    }
}
