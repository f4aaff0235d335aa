//! Takes one option from each package's list, so that all of them agree.
//!
//! It takes the best option of the first package, strikes out those of the later packages that disagree with it, and goes
//! on. If a list runs empty, it steps back.

use super::candidate::Candidate;
use super::machine::Gpus;
use super::platform::Python;
use super::table::PublishedBuild;

/// How many options one walk may try. Real questions take some hundreds.
const MOST_STEPS: usize = 20_000;

/// One option for one package.
pub(super) struct Choice<'a> {
    /// What it is on each platform that the machines have.
    pub on_platforms: Vec<Candidate<'a>>,
    /// For each machine, the GPUs that it runs on.
    pub gpus: Vec<Gpus>,
    pub serves_every_gpu: bool,
    /// The Pythons that it has wheels for, or `None` if it adds no limit.
    pub pythons: Option<Vec<Python>>,
    /// Whether it leaves a mismatched package as it is, so that another has to change.
    pub is_mismatched: bool,
}

/// The builds that a search has found.
#[derive(Debug)]
pub(crate) struct Solution {
    /// The builds to install. The packages that stay as they are have none here.
    pub builds: Vec<&'static PublishedBuild>,
    /// The Pythons for which all of them have wheels.
    pub pythons: Vec<Python>,
    /// Whether they run on every GPU of their vendor, and not just on one in each machine.
    pub serves_every_gpu: bool,
}

/// Finds the best combination. With `serves_every_gpu` it takes only such options, and with `is_cautious` only new builds
/// that are surely at ease with each other.
pub(super) fn combine(lists: &[Vec<Choice>], serves_every_gpu: bool, is_cautious: bool) -> Option<Solution> {
    let lists: Vec<Vec<&Choice>> =
        lists.iter().map(|list| eligible(list, serves_every_gpu, is_cautious)).collect();
    let machine_count = lists.first()?.first()?.gpus.len();
    let start = Remaining { gpus: vec![Gpus::MAX; machine_count], pythons: None };
    let mut walk = Walk { is_cautious, steps_left: MOST_STEPS, builds: Vec::new() };
    let pythons = walk.take_first(&lists, &start)?.pythons.unwrap_or_default();
    walk.builds.reverse();
    Some(Solution { builds: walk.builds, pythons, serves_every_gpu })
}

/// Filters one package's options. Caution also rules out those that need the library path set, if there are others.
fn eligible<'l, 'a>(
    list: &'l [Choice<'a>],
    serves_every_gpu: bool,
    is_cautious: bool,
) -> Vec<&'l Choice<'a>> {
    let mut options: Vec<&Choice> =
        list.iter().filter(|choice| choice.serves_every_gpu || !serves_every_gpu).collect();
    let finds_its_libraries =
        |choice: &&Choice| !choice.on_platforms.iter().any(Candidate::needs_library_path);
    if is_cautious && options.iter().any(finds_its_libraries) {
        options.retain(finds_its_libraries);
    }
    options
}

/// What the options that have been taken so far leave open.
#[derive(Clone)]
struct Remaining {
    gpus: Vec<Gpus>,
    pythons: Option<Vec<Python>>,
}

/// The state of one walk through the lists of options.
struct Walk {
    /// Whether all the new builds have to be surely at ease with each other.
    is_cautious: bool,
    steps_left: usize,
    /// The new builds of the solution, with the last first.
    builds: Vec<&'static PublishedBuild>,
}

impl Walk {
    /// Takes the best option of the first list with which all the other lists can be settled too.
    fn take_first(&mut self, lists: &[Vec<&Choice>], remaining: &Remaining) -> Option<Remaining> {
        let Some((first, later)) = lists.split_first() else { return Some(remaining.clone()) };
        if later.iter().any(Vec::is_empty) {
            return None;
        }
        for choice in first {
            self.steps_left = self.steps_left.checked_sub(1)?;
            let Some(remaining) = remaining.after(choice) else { continue };
            let agreeing = later
                .iter()
                .map(|list| list.iter().copied().filter(|other| self.agree(choice, other)).collect());
            let later: Vec<Vec<&Choice>> = agreeing.collect();
            if let Some(end) = self.take_first(&later, &remaining) {
                self.builds.extend(choice.on_platforms.first().and_then(|candidate| candidate.new_build));
                return Some(end);
            }
        }
        None
    }

    fn agree(&self, first: &Choice, second: &Choice) -> bool {
        let is_either_mismatched = first.is_mismatched || second.is_mismatched;
        first.on_platforms.iter().zip(&second.on_platforms).all(|(first, second)| {
            match (first.new_build, second.new_build) {
                // Two packages that stay have been judged side by side already.
                (None, None) if !is_either_mismatched => true,
                (Some(_), Some(_)) if self.is_cautious && !first.is_surely_at_ease_with(second) => false,
                _ => first.agrees_with(second),
            }
        })
    }
}

impl Remaining {
    /// Narrows it by one more option. It gives `None` if some machine would have no GPU left, or no Python would be left.
    fn after(&self, choice: &Choice) -> Option<Self> {
        let gpus: Vec<Gpus> =
            self.gpus.iter().zip(&choice.gpus).map(|(left, served)| left & served).collect();
        let pythons = match (&self.pythons, &choice.pythons) {
            (Some(left), Some(own)) => {
                Some(left.iter().copied().filter(|python| own.contains(python)).collect())
            }
            (left, own) => left.clone().or_else(|| own.clone()),
        };
        (!gpus.contains(&0) && pythons.as_ref().is_none_or(|left| !left.is_empty()))
            .then_some(Self { gpus, pythons })
    }
}
