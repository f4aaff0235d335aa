//! Compares one aspect within one group of machines: finds the usual value, and the machines that deviate from it.
//!
//! Each model of device has a usual value of its own, so a display card is not compared with the GPUs beside it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::aspect::Source;
use super::column::{Code, Column, Entry, NOT_APPLICABLE};
use super::models::{Model, ModelCounts, ModelLists, count_models, pair_with_usual};
use super::value_counts::ValueCounts;
use crate::model::{Reading, Value};

/// What comparing one aspect within one group found.
#[derive(Default)]
pub(super) struct Comparison {
    /// The usual value, as the report shows it.
    pub usual: String,
    /// The machine that has the usual value, if just one does.
    pub only_on: Option<u32>,
    /// Each other value as the report shows it, and who has it.
    pub others: IndexMap<String, Minority>,
    /// The machines that state less of the aspect than some other does.
    pub unknown: Vec<u32>,
}

/// The machines that share a value other than the usual one.
#[derive(Default)]
pub(super) struct Minority {
    /// For a value that is a set, the words that it lacks and adds, as in `without avx512f`.
    pub change: Option<String>,
    pub machines: Vec<u32>,
    /// Where only some of a machine's devices have the value: that machine, and each one's position in it.
    pub devices: Vec<(u32, u32)>,
}

impl Comparison {
    /// Compares `machines`, or returns `None` if they are all alike.
    ///
    /// `model_lists` has the models of each machine's platforms and devices, and is `None` for an aspect of the host.
    /// `is_explained` says whether another difference of a machine accounts for a difference in this aspect, which is
    /// then left out.
    pub fn of(
        column: &Column,
        model_lists: Option<&ModelLists>,
        machines: &[u32],
        is_explained: impl Fn(u32) -> bool,
    ) -> Option<Self> {
        let case_of = |machine| Case {
            model_list: model_lists.map_or(0, |lists| lists.code_of(machine)),
            entry: column.code_of(machine),
        };
        let machines = machines.iter().copied().filter(|machine| column.code_of(*machine) != NOT_APPLICABLE);
        let cases = count_votes(machines.clone().map(|machine| (case_of(machine), 1)));
        if cases.len() < 2 {
            return None;
        }
        let usual = Usual::of(column, model_lists, &cases);
        let is_fully_known_somewhere = cases.keys().any(|case| !column.has_gaps(case.entry));
        let links_all_pairs = usual.links_all_pairs();

        let mut comparison = Self::default();
        let mut deviating_models = BTreeSet::new();
        let mut usual_machines = Vec::new();
        // Only cases that recur are kept, so that memory does not grow with a value that no two machines share.
        let mut deviations_by_case: HashMap<Case, Vec<Deviation>> = HashMap::default();
        for machine in machines {
            let case = case_of(machine);
            let deviations = deviations_by_case.remove(&case).unwrap_or_else(|| usual.find_deviations(case));
            let states_less = is_fully_known_somewhere && column.has_gaps(case.entry);
            if deviations.is_empty() && !states_less {
                usual_machines.push(machine);
            }
            if links_all_pairs || !is_explained(machine) {
                for deviation in &deviations {
                    deviating_models.insert(deviation.model);
                    comparison.add(machine, deviation);
                }
                if states_less {
                    comparison.unknown.push(machine);
                }
            }
            if cases[&case] > 1 {
                deviations_by_case.insert(case, deviations);
            }
        }
        comparison.usual = usual.show(&deviating_models);
        comparison.only_on = usual_machines.first().copied().filter(|_| usual_machines.len() == 1);
        Some(comparison)
    }

    fn add(&mut self, machine: u32, Deviation { value, change, devices, .. }: &Deviation) {
        let new_minority = || Minority { change: change.clone(), ..Minority::default() };
        let minority = self.others.entry(value.clone()).or_insert_with(new_minority);
        minority.devices.extend(devices.iter().map(|position| (machine, *position as u32)));
        if minority.machines.last() != Some(&machine) {
            minority.machines.push(machine);
        }
    }
}

/// All that the comparison of a machine depends on. Machines with the same case are compared once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Case {
    /// The machine's code in the [`ModelLists`].
    model_list: Code,
    /// The machine's code in the [`Column`].
    entry: Code,
}

/// How many machines have each value, in the order of the first machine that has it.
type Votes<T> = IndexMap<T, usize, RandomState>;

/// Adds up the counts of equal values.
fn count_votes<T: Hash + Eq>(counted_values: impl Iterator<Item = (T, usize)>) -> Votes<T> {
    let mut votes = Votes::default();
    for (value, count) in counted_values {
        *votes.entry(value).or_default() += count;
    }
    votes
}

/// The values that the devices of one model have in one machine.
#[derive(Default)]
struct ModelValues {
    counts: ValueCounts,
    /// The positions of the devices that have each value. The map is empty if all the machine's devices agree.
    positions: HashMap<Code, Vec<usize>>,
}

/// One way in which the devices of a model in one machine differ from what is usual.
struct Deviation {
    model: Model,
    /// Their value, as the report shows it.
    value: String,
    /// For a value that is a set, the words that it lacks and adds, as in `without avx512f`.
    change: Option<String>,
    /// The positions of the devices that have the value. It is empty if all of them do.
    devices: Vec<usize>,
}

/// What is usual in the group, model by model.
struct Usual<'a> {
    column: &'a Column,
    /// The models of each machine's platforms and devices, or `None` for an aspect of the host.
    model_lists: Option<&'a ModelLists>,
    /// The models of the commonest kind of machine.
    model_counts: ModelCounts,
    /// The commonest values of each model.
    values: BTreeMap<Model, ValueCounts>,
}

impl<'a> Usual<'a> {
    fn of(column: &'a Column, model_lists: Option<&'a ModelLists>, cases: &Votes<Case>) -> Self {
        let mut usual =
            Self { column, model_lists, model_counts: ModelCounts::new(), values: BTreeMap::new() };
        usual.model_counts = usual.find_commonest_models(cases);
        usual.values = usual.find_commonest_values(cases);
        usual
    }

    /// Finds the models that most machines have, in any order. In a tie, the first machine's win.
    fn find_commonest_models(&self, cases: &Votes<Case>) -> ModelCounts {
        let list_votes = count_votes(cases.iter().map(|(case, count)| (case.model_list, *count)));
        // A slice takes less memory than a map, and every machine may have other models.
        let counts_of = |list| count_models(&self.models_of(list)).into_iter().collect::<Box<[_]>>();
        let votes = count_votes(list_votes.into_iter().map(|(list, count)| (counts_of(list), count)));
        // `min_by_key` keeps the first of equals, where `max_by_key` would keep the last.
        let winner = votes.into_iter().min_by_key(|(_, count)| Reverse(*count));
        winner.into_iter().flat_map(|(counts, _)| counts).collect()
    }

    /// Finds the values that each model has in most machines. In a tie, a machine that states everything wins.
    fn find_commonest_values(&self, cases: &Votes<Case>) -> BTreeMap<Model, ValueCounts> {
        let whole_cases = cases.iter().filter(|(case, _)| !self.column.has_gaps(case.entry));
        let cases_with_gaps = cases.iter().filter(|(case, _)| self.column.has_gaps(case.entry));
        let mut votes: Votes<(Model, ValueCounts)> = Votes::default();
        for (case, machine_count) in whole_cases.chain(cases_with_gaps) {
            for (model, values) in self.values_by_model(*case) {
                if !values.counts.is_unknown() {
                    *votes.entry((model, values.counts.into_vote())).or_default() += machine_count;
                }
            }
        }
        // The sort is stable, and the whole cases voted first, so they win a tie.
        votes.sort_by_cached_key(|_, count| Reverse(*count));
        let mut commonest = BTreeMap::new();
        for ((model, counts), _) in votes {
            commonest.entry(model).or_insert(counts);
        }
        commonest
    }

    /// The model of each sample, in the machines that have this list of models.
    fn models_of(&self, model_list: Code) -> Vec<Model> {
        self.model_lists
            .map(|lists| lists.list(model_list).models_for(&self.column.aspect))
            .unwrap_or_default()
    }

    /// Sorts a machine's values by the model with which each is compared.
    fn values_by_model(&self, case: Case) -> BTreeMap<Model, ModelValues> {
        let models = pair_with_usual(self.models_of(case.model_list), &self.model_counts);
        let codes = match self.column.entry(case.entry) {
            Entry::Mixed(codes) => codes.to_vec(),
            // All samples have the same entry. Without models there is one sample, which gets the default model.
            _ => vec![case.entry; models.len().max(1)],
        };
        let names_devices = self.column.aspect.is_of_devices() && codes.iter().any(|code| *code != codes[0]);
        let mut by_model: BTreeMap<Model, ModelValues> = BTreeMap::new();
        for (position, code) in codes.into_iter().enumerate() {
            let value = self.column.merged(code);
            let values = by_model.entry(models.get(position).copied().unwrap_or_default()).or_default();
            values.counts.add(value);
            if names_devices {
                values.positions.entry(value).or_default().push(position);
            }
        }
        by_model
    }

    /// Finds how the machines of this case differ from what is usual.
    fn find_deviations(&self, case: Case) -> Vec<Deviation> {
        let column = self.column;
        let mut deviations = Vec::new();
        for (model, ModelValues { counts, mut positions }) in self.values_by_model(case) {
            let Some(usual_counts) = self.values.get(&model) else { continue };
            let mut devices_with = |value| positions.remove(&value).unwrap_or_default();
            if let Some(usual_value) = usual_counts.only_value() {
                for value in counts.values().filter(|value| !column.may_agree(*value, usual_value)) {
                    let change = describe_change(column, usual_value, value);
                    deviations.push(Deviation {
                        model,
                        value: column.show(value),
                        change,
                        devices: devices_with(value),
                    });
                }
            } else if self.is_other_mix(case, &counts, usual_counts) {
                // The devices named are those with a value that is too frequent, unless most of the devices have it.
                let surplus = counts.surplus(usual_counts, column);
                let devices =
                    surplus.into_iter().filter(|value| !counts.has_mostly(*value)).flat_map(devices_with);
                deviations.push(Deviation {
                    model,
                    value: counts.show(column),
                    change: None,
                    devices: devices.collect(),
                });
            }
        }
        deviations
    }

    /// Whether `counts` deviates, where the devices of a model usually have several values.
    fn is_other_mix(&self, case: Case, counts: &ValueCounts, usual_counts: &ValueCounts) -> bool {
        let (more, fewer) =
            (counts.surplus(usual_counts, self.column), usual_counts.surplus(counts, self.column));
        match (&more[..], &fewer[..]) {
            ([], []) => false,
            // If the counts only go up or only go down, devices were added, were lost or do not state the aspect. That
            // is no deviation in this aspect, unless there is a value that is not usual at all.
            ([], _) | (_, []) => {
                self.names_every_platform(case) || more.iter().any(|value| !usual_counts.has(*value))
            }
            _ => true,
        }
    }

    /// Whether the aspect is the platforms' names and this case states them all, so that a missing one counts.
    fn names_every_platform(&self, case: Case) -> bool {
        self.column.aspect.is_platform_name()
            && !self.column.has_gaps(case.entry)
            && self.model_lists.is_some_and(|lists| lists.list(case.model_list).lists_every_platform)
    }

    /// Whether the aspect is a kind of link that usually joins every pair of devices.
    ///
    /// Pairs are named by position, and a lost GPU shifts the positions, so it usually explains a difference in links.
    /// It cannot if every pair is usually joined: a missing link is then a difference of its own.
    fn links_all_pairs(&self) -> bool {
        let lacks_no_pair = |code| match self.column.entry(code) {
            Entry::Single(Reading::Known(Value::Set(missing_pairs)), _) => missing_pairs.is_empty(),
            _ => false,
        };
        matches!(self.column.aspect.source, Source::Links(_))
            && self.values.values().all(|counts| counts.only_value().is_some_and(lacks_no_pair))
    }

    /// Writes the usual values of the commonest machine's models, and of `further_models`: `16 and 4`.
    fn show(&self, further_models: &BTreeSet<Model>) -> String {
        let is_shown = |model| self.model_counts.contains_key(model) || further_models.contains(model);
        let shown = self.values.iter().filter(|(model, _)| is_shown(model));
        let mut texts: Vec<String> = shown.map(|(_, counts)| counts.show(self.column)).collect();
        if texts.iter().all(|text| *text == texts[0]) {
            texts.truncate(1);
        }
        texts.join(" and ")
    }
}

/// Tells how a set differs from the usual one, as in `without avx512f and with sve`. Other values give `None`.
fn describe_change(column: &Column, usual: Code, value: Code) -> Option<String> {
    // A set of links holds the pairs that are missing, so a word that it lacks is a link that it has.
    let leads =
        if let Source::Links(_) = column.aspect.source { ["with", "without"] } else { ["without", "with"] };
    let parts =
        leads.into_iter().zip(column.differing_words(usual, value)?).filter(|(_, words)| !words.is_empty());
    let parts: Vec<String> = parts.map(|(lead, words)| format!("{lead} {}", words.join(" "))).collect();
    Some(parts.join(" and "))
}
