//! Finds out why a search has no solution, by lifting its limits one at a time.

use std::fmt;

use indexmap::IndexSet;

use super::candidate::{Candidate, Disagreement};
use super::combination::Solution;
use super::platform::Python;
use super::search::{Leeway, Search};
use super::stack::Source;
use super::table::PublishedBuild;
use crate::backend::cuda::is_jetson;
use crate::text::listed;

/// How many of the packages that are in the way a sentence names.
const MOST_NAMED: usize = 2;

/// What keeps a search from having a solution. Each kind holds the builds that would do without it.
#[derive(Debug)]
pub(crate) enum Obstacle {
    /// It cannot be told whether they run.
    Doubt(Solution),
    /// They come from an index that the question rules out.
    Index(Solution),
    /// They have no wheels for the stack's Python.
    Python(Solution),
    /// They need a newer glibc.
    Glibc(Solution),
    /// Other packages keep them out. Holds a clause for each.
    Pins(Solution, Vec<String>),
    /// A machine is a Jetson, for which NVIDIA publishes builds of its own.
    Jetson,
    /// No published build runs there.
    Machine,
}

impl Obstacle {
    pub fn of(search: &Search<'_>) -> Self {
        let none = Leeway::default();
        let pins = |solution: Solution| {
            let clauses = search.objections_to(&solution.builds);
            Self::Pins(solution, clauses)
        };
        (search.solve_with(Leeway { doubts: true, ..none }).map(Self::Doubt))
            .or_else(|| {
                search.machines.iter().any(|machine| is_jetson(machine.snapshot)).then_some(Self::Jetson)
            })
            .or_else(|| search.solve_with(Leeway { indexes: true, ..none }).map(Self::Index))
            .or_else(|| search.solve_with(Leeway { python: true, ..none }).map(Self::Python))
            .or_else(|| search.solve_with(Leeway { glibc: true, ..none }).map(Self::Glibc))
            .or_else(|| search.solve_with(Leeway { pins: true, ..none }).map(pins))
            .or_else(|| search.solve_with(Leeway { pins: true, indexes: true, ..none }).map(pins))
            .unwrap_or(Self::Machine)
    }
}

impl Search<'_> {
    /// Says in clauses what keeps some builds out of the stack.
    fn objections_to(&self, builds: &[&'static PublishedBuild]) -> Vec<String> {
        let platform = self.stack.platform;
        let new: Vec<Candidate> = builds
            .iter()
            .filter_map(|build| Some(Candidate::new(build, build.wheel_for(platform)?)))
            .collect();
        let mut clauses = Vec::new();
        for slot in self.stack.slots.iter().filter(|slot| new.iter().any(|new| new.package == slot.package)) {
            let (title, staying) = (slot.main().title(), Candidate::staying(slot, platform));
            let objection = new
                .iter()
                .filter(|new| new.package != slot.package)
                .find_map(|new| staying.objection_to(new));
            match objection {
                _ if slot.main().source == Source::Private => {
                    clauses.push(format!("{title} did not come from an index"))
                }
                _ if self.may_change(slot.package) && !slot.package.is_program => {}
                Some(Disagreement::Requirement(pin)) => {
                    clauses.push(format!("{title} requires {}", pin.text()))
                }
                _ => clauses.push(format!("{title} would have to change too")),
            }
        }
        let neighbours = self.neighbours();
        clauses.extend(new.iter().flat_map(|candidate| neighbours.objections_to(candidate)));
        clauses.into_iter().collect::<IndexSet<_>>().into_iter().collect()
    }
}

/// Says in a sentence what would have to change.
impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let titles = |solution: &Solution| {
            listed(&solution.builds.iter().map(|build| build.title()).collect::<Vec<_>>(), "and")
        };
        match self {
            Self::Doubt(solution) => {
                let wheels =
                    solution.builds.iter().filter_map(|build| build.wheels.first()?.install().next());
                let requirements: Vec<String> = wheels.map(str::to_owned).collect();
                write!(
                    formatter,
                    "No build is known to run there, though {} may.",
                    listed(&requirements, "and")
                )
            }
            Self::Index(solution) => {
                let index = solution.builds.iter().find_map(|build| build.index.address()).unwrap_or("PyPI");
                write!(formatter, "With wheels from {index}, {} would run.", titles(solution))
            }
            Self::Python(solution) => {
                let pythons = Python::range_in_words(&solution.pythons);
                write!(formatter, "Under Python {pythons}, {} would run.", titles(solution))
            }
            Self::Glibc(solution) => {
                write!(formatter, "With a newer glibc, as in a container, {} would run.", titles(solution))
            }
            Self::Pins(solution, clauses) => {
                let clauses = listed(&clauses[..clauses.len().min(MOST_NAMED)], "and");
                write!(formatter, "In a new environment {} would run, but here {clauses}.", titles(solution))
            }
            Self::Jetson => formatter.write_str(
                "On a Jetson, take the wheels or the container that NVIDIA makes for its JetPack.",
            ),
            Self::Machine => formatter.write_str("No build that gpugate knows would run."),
        }
    }
}
