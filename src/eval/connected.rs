//! The search for devices that are all connected to each other: a clique.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::truth::Truth;
use crate::model::{Link, Platform};
use crate::profile::Interconnect;

/// Finding a clique is NP-hard, so the search gives up, as unknown, after this many operations on
/// 64-bit words: about a second. Real topologies are unions of cliques or meshes and need thousands.
const BUDGET: usize = 200_000_000;

/// The result of a search.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Search {
    /// The positions of devices that are all connected.
    Found(Vec<usize>),
    /// There is no such set.
    None,
    /// The search ran out of its budget, so it is not known whether there is one.
    GaveUp,
}

/// Looks for `size` of the `candidates` that are all connected, preferring those listed first.
/// If `least` is `True`, a pair counts only if it is known to be connected. If it is `Unknown`, so does a pair that
/// may be.
pub(super) fn search(
    platform: &Platform,
    candidates: &[usize],
    size: usize,
    kind: Interconnect,
    least: Truth,
) -> Search {
    let mut everyone = FixedBitSet::with_capacity(candidates.len());
    everyone.insert_range(..);
    // It is unknown whether a pair is connected until a link says so.
    let default_neighbours =
        if least == Truth::True { FixedBitSet::with_capacity(candidates.len()) } else { everyone.clone() };
    let mut neighbours = vec![default_neighbours; candidates.len()];
    let mut position = vec![None; platform.devices.len()];
    candidates.iter().enumerate().for_each(|(index, device)| position[*device] = Some(index));
    for link in &platform.links {
        if let [Some(a), Some(b)] = link.between.map(|device| position.get(device).copied().flatten()) {
            let joined = joins(link, kind) >= least;
            neighbours[a].set(b, joined);
            neighbours[b].set(a, joined);
        }
    }
    let mut graph = Graph { neighbours, budget: BUDGET, chosen: Vec::new() };
    match graph.extend(everyone, size) {
        Some(true) => Search::Found(graph.chosen.iter().map(|index| candidates[*index]).collect()),
        Some(false) => Search::None,
        None => Search::GaveUp,
    }
}

/// Whether all of a platform's devices are known to be connected.
pub(crate) fn joins_all(platform: &Platform, kind: Interconnect) -> bool {
    let all = (0..platform.devices.len()).collect::<Vec<_>>();
    matches!(search(platform, &all, all.len(), kind, Truth::True), Search::Found(_))
}

/// The `candidates` that lack the most links: both ends of a link that is down, or the one device that has lost all
/// of its own. If they all lack the same number, none is to blame, and the list is empty.
pub(super) fn least_joined(platform: &Platform, candidates: &[usize], kind: Interconnect) -> Vec<usize> {
    let mut lacking: BTreeMap<usize, usize> = candidates.iter().map(|device| (*device, 0)).collect();
    for link in platform.links.iter().filter(|link| joins(link, kind) == Truth::False) {
        if link.between.iter().all(|device| lacking.contains_key(device)) {
            link.between.iter().for_each(|device| *lacking.entry(*device).or_default() += 1);
        }
    }
    let most = lacking.values().copied().max().unwrap_or(0);
    lacking.retain(|_, count| *count == most);
    if lacking.len() < candidates.len() { lacking.into_keys().collect() } else { Vec::new() }
}

/// Whether `link` connects its devices as `kind` asks.
/// A direct link implies peer access. But if the driver says that there is no peer access, even a direct link fails.
fn joins(link: &Link, kind: Interconnect) -> Truth {
    match kind {
        _ if link.peer == Some(false) => Truth::False,
        Interconnect::Direct => link.direct.into(),
        Interconnect::Peer => Truth::from(link.peer).or(link.direct.into()),
    }
}

/// The state of a search. Its vertices are positions among the candidates.
struct Graph {
    neighbours: Vec<FixedBitSet>,
    /// How many operations are left.
    budget: usize,
    /// The vertices of the clique so far.
    chosen: Vec<usize>,
}

impl Graph {
    /// Adds `missing` vertices of `pool` to `chosen`.
    /// Returns whether that is possible, or `None` when the budget runs out.
    fn extend(&mut self, mut pool: FixedBitSet, missing: usize) -> Option<bool> {
        if missing == 0 {
            return Some(true);
        }
        while let Some(vertex) = pool.minimum()
            && pool.count_ones(..) >= missing
        {
            pool.remove(vertex);
            self.chosen.push(vertex);
            self.spend(1)?;
            if self.extend(&pool & &self.neighbours[vertex], missing - 1)? {
                return Some(true);
            }
            self.chosen.pop();
            if !self.needs_colours(&pool, missing)? {
                break;
            }
        }
        Some(false)
    }

    /// Whether a greedy colouring of `pool` takes at least `count` colours, or `None` when the budget runs out.
    /// A clique has at most one vertex of each colour, so fewer colours rule out a clique of that size.
    fn needs_colours(&mut self, pool: &FixedBitSet, count: usize) -> Option<bool> {
        self.spend(pool.count_ones(..))?;
        let mut uncoloured = pool.clone();
        for _ in 1..count {
            let mut free = uncoloured.clone();
            while let Some(vertex) = free.minimum() {
                uncoloured.remove(vertex);
                free.remove(vertex);
                free.difference_with(&self.neighbours[vertex]);
            }
        }
        Some(!uncoloured.is_clear())
    }

    /// Takes the cost of some operations on sets out of the budget. Returns `None` if too little is left.
    fn spend(&mut self, set_operations: usize) -> Option<()> {
        // Besides the words of its set, an operation has a fixed cost, which is counted as 8 words.
        let words_per_set = self.neighbours.len() / 64;
        self.budget = self.budget.checked_sub(set_operations * (words_per_set + 8))?;
        Some(())
    }
}
