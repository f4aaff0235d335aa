//! What following a program has found.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Problem;
use crate::needs::python::activities::{Activity, ExpectedActivity};
use crate::needs::python::distribution::Distribution;
use crate::needs::python::outline::Certainty;
use crate::system::Adjustments;

/// How a program comes to import a package.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::needs::python) struct Reached {
    pub certainty: Certainty,
    /// Whether the program's own code imports it, and not just another package.
    pub is_direct: bool,
}

impl Reached {
    pub fn merge(&mut self, other: Self) {
        self.certainty = self.certainty.max(other.certainty);
        self.is_direct |= other.is_direct;
    }
}

#[derive(Default)]
pub(in crate::needs::python) struct Reach {
    /// The packages that have a recipe, by the recipe's name. They need not be installed.
    pub known: BTreeMap<&'static str, Reached>,
    /// The other packages, by name. Most of them have nothing to do with a GPU.
    pub others: BTreeMap<String, (Distribution, Reached)>,
    /// The names of the packages that the user says it needs.
    pub named: BTreeSet<String>,
    pub activities: Vec<ExpectedActivity>,
    /// The first failure that is certain, such as a module that does not exist.
    pub failure: Option<Problem>,
    /// Whether the program's own code passes a word such as `cuda` or `GPU` to anything.
    pub speaks_of_gpu: bool,
    /// Why a part of the program could not be followed, as a clause.
    pub end: Option<String>,
    /// The sign that the program runs code which it chooses as it goes, as a clause.
    pub hidden_code: Option<String>,
    /// The variables that the program sets for itself before it uses a GPU.
    pub variables: BTreeMap<String, String>,
    /// Whether each process of a parallel job takes a GPU of its own.
    pub takes_gpu_by_rank: bool,
    /// The number of GPUs that the program's own code counts on, with the sign of that.
    pub gpus_named: Option<(usize, String)>,
    /// Whether that code asks how many GPUs there are, and goes on with fewer.
    pub adapts_to_gpu_count: bool,
}

impl Reach {
    pub fn add_known(&mut self, name: &'static str, reached: Reached) {
        self.known.entry(name).or_insert(reached).merge(reached);
    }

    pub fn add_other(&mut self, package: &Distribution, reached: Reached) {
        self.others
            .entry(package.name.clone())
            .or_insert_with(|| (package.clone(), reached))
            .1
            .merge(reached);
    }

    /// Returns how the package with this name, or this recipe's name, is reached.
    pub fn of_package(&self, name: &str) -> Option<Reached> {
        let as_named =
            self.named.contains(name).then_some(Reached { certainty: Certainty::Certain, is_direct: true });
        as_named.or(self.known.get(name).or(self.others.get(name).map(|(_, reached)| reached)).copied())
    }

    pub fn is_certain(&self, name: &str) -> bool {
        self.of_package(name).is_some_and(|reached| reached.certainty == Certainty::Certain)
    }

    /// Records a sign of an activity.
    pub fn expect(&mut self, activity: Activity, certainty: Certainty, reason: String) {
        self.activities.push(ExpectedActivity {
            activity,
            is_certain: certainty == Certainty::Certain,
            reason,
        });
    }

    /// Returns the changes that the program makes to its own variables.
    pub fn adjustments(&self) -> Adjustments {
        let variables = self.variables.iter().map(|(name, value)| (name.clone(), Some(value.into())));
        Adjustments { variables: variables.collect(), working_folder: None }
    }

    /// Records a failure, unless there is an earlier one at which the program would end.
    pub fn fail(&mut self, problem: Problem) {
        self.failure.get_or_insert(problem);
    }

    pub fn end_because(&mut self, reason: String) {
        self.end.get_or_insert(reason);
    }
}
