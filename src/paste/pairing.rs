//! What it takes to join the lists of two tool runs.

use super::values::keep_first;
use crate::model::Facts;

/// For each of `new`, the position of its own partner in `known`.
pub(crate) fn pair_up<A, B>(known: &[A], new: &[B], same: impl Fn(&A, &B) -> bool) -> Vec<Option<usize>> {
    let mut taken = vec![false; known.len()];
    let partner = |(position, item): (usize, &B)| {
        // Lists are nearly always in the same order, so the search starts at the same position.
        let start = position.min(known.len());
        let found = (start..known.len()).chain(0..start).find(|&at| !taken[at] && same(&known[at], item))?;
        taken[found] = true;
        Some(found)
    };
    new.iter().enumerate().map(partner).collect()
}

/// Whether none of `keys` has different values in the two.
pub(crate) fn agree(left: &Facts, right: &Facts, keys: &[&str]) -> bool {
    keys.iter().all(|key| left.value(key).zip(right.value(key)).is_none_or(|(left, right)| left == right))
}

/// Adds what only `other` knows.
pub(crate) fn fill(facts: &mut Facts, other: &Facts) {
    other.iter().for_each(|(fact, reading)| keep_first(facts, fact, Some(reading.clone())));
    for (fact, range) in other.ranges() {
        if facts.range(fact).is_none() {
            facts.set_range(fact.key, range.clone());
        }
    }
}
