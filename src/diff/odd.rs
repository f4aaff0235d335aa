//! One aspect in one group of machines: the usual value, and who departs from it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::aspect::Source;
use super::codes::Code;
use super::column::{Column, Entry, NOT_APPLICABLE};
use super::form::Form;
use super::roster::{Census, Model, Rosters, census, paired};
use crate::model::{Reading, Value};

/// A machine's roster and entry. Machines that share them need one comparison.
type Case = (Code, Code);

/// How many machines have each, in the order of the first that does.
type Votes<T> = IndexMap<T, usize, RandomState>;

/// In a tie, the first.
fn winner<T>(votes: Votes<T>) -> Option<T> {
    votes.into_iter().min_by_key(|(_, count)| Reverse(*count)).map(|(own, _)| own)
}

fn count<T: Hash + Eq>(all: impl Iterator<Item = (T, usize)>) -> Votes<T> {
    let mut votes = Votes::default();
    all.for_each(|(own, count)| *votes.entry(own).or_default() += count);
    votes
}

/// What is usual in the group, model by model.
struct Usual<'a> {
    column: &'a Column,
    /// `None` for the host.
    rosters: Option<&'a Rosters>,
    census: Census,
    forms: BTreeMap<Model, Form>,
}

/// A model's values in one machine, and the positions of the devices that have each.
#[derive(Default)]
struct Held {
    form: Form,
    positions: HashMap<Code, Vec<usize>>,
}

struct Departure {
    model: Model,
    value: String,
    /// Of a set: the words that it lacks and adds.
    change: Option<String>,
    /// None if all have the value.
    devices: Vec<usize>,
}

impl<'a> Usual<'a> {
    fn of(column: &'a Column, rosters: Option<&'a Rosters>, cases: &Votes<Case>) -> Self {
        let mut usual = Self { column, rosters, census: Census::new(), forms: BTreeMap::new() };
        let of_rosters = count(cases.iter().map(|((roster, _), count)| (*roster, *count)));
        let listed = |roster| Box::<[_]>::from_iter(census(&usual.models(roster)));
        let commonest = winner(count(of_rosters.into_iter().map(|(roster, count)| (listed(roster), count))));
        usual.census = commonest.into_iter().flatten().collect();

        // In a tie, a machine that states everything comes first.
        let stating =
            |has_gaps| cases.iter().filter(move |((_, code), _)| column.has_gaps(*code) == has_gaps);
        let of_models = stating(false).chain(stating(true)).flat_map(|(case, count)| {
            let known = usual.held(*case).into_iter().filter(|(_, held)| !held.form.is_unknown());
            known.map(|(model, held)| ((model, held.form.into_vote()), *count))
        });
        let mut votes = count(of_models);
        votes.sort_by_cached_key(|_, count| Reverse(*count));
        for ((model, form), _) in votes {
            usual.forms.entry(model).or_insert(form);
        }
        usual
    }

    fn models(&self, roster: Code) -> Vec<Model> {
        self.rosters.map(|all| all.roster(roster).models(&self.column.aspect)).unwrap_or_default()
    }

    fn held(&self, (roster, code): Case) -> BTreeMap<Model, Held> {
        let models = paired(self.models(roster), &self.census);
        let values = match self.column.entry(code) {
            Entry::Each(each) => each.to_vec(),
            _ => vec![code; models.len().max(1)],
        };
        let has_labels = self.column.aspect.is_of_devices() && values.iter().any(|own| *own != values[0]);
        let mut all: BTreeMap<Model, Held> = BTreeMap::new();
        for (position, value) in values.into_iter().map(|own| self.column.merged(own)).enumerate() {
            let held = all.entry(models.get(position).copied().unwrap_or_default()).or_default();
            held.form.add(value);
            held.positions.entry(value).or_default().extend(has_labels.then_some(position));
        }
        all
    }

    fn departures(&self, case @ (roster, code): Case) -> Vec<Departure> {
        let (column, mut found) = (self.column, Vec::new());
        let must_have_all = column.aspect.is_platform_name()
            && !column.has_gaps(code)
            && self.rosters.is_some_and(|all| all.roster(roster).lists_every_platform);
        for (model, Held { form, mut positions }) in self.held(case) {
            let Some(usual) = self.forms.get(&model) else { continue };
            let mut holders = |value| positions.remove(&value).unwrap_or_default();
            if let Some(usual) = usual.only() {
                let odd = form.values().filter(|value| !column.agree(*value, usual));
                found.extend(odd.map(|value| Departure {
                    model,
                    value: column.show(value),
                    change: change(column, usual, value),
                    devices: holders(value),
                }));
                continue;
            }
            // With only more or only fewer of the usual values, devices were added, are lost or do not state it.
            let (more, fewer) = (form.surplus(usual, column), usual.surplus(&form, column));
            let differs = match (&more[..], &fewer[..]) {
                ([], []) => false,
                ([], _) | (_, []) => must_have_all || more.iter().any(|value| !usual.has(*value)),
                _ => true,
            };
            if differs {
                let odd = more.into_iter().filter(|value| !form.has_mostly(*value));
                let devices = odd.flat_map(holders).collect();
                found.push(Departure { model, value: form.show(column), change: None, devices });
            }
        }
        found
    }

    /// Pairs go by position, which a lost GPU shifts. Where every pair is joined, that changes nothing.
    fn joins_all_pairs(&self) -> bool {
        let is_empty = |code| matches!(self.column.entry(code), Entry::One(Reading::Known(Value::Set(pairs)), _) if pairs.is_empty());
        matches!(self.column.aspect.source, Source::Links(_))
            && self.forms.values().all(|form| form.only().is_some_and(is_empty))
    }

    /// The values of the usual machine's models, and of `others`.
    fn show(&self, others: &BTreeSet<Model>) -> String {
        let shown =
            self.forms.iter().filter(|(model, _)| self.census.contains_key(model) || others.contains(model));
        let mut texts = Vec::from_iter(shown.map(|(_, form)| form.show(self.column)));
        if texts.iter().all(|text| *text == texts[0]) {
            texts.truncate(1);
        }
        texts.join(" and ")
    }
}

/// Machines that share a value other than the usual one.
#[derive(Default)]
pub(super) struct Odd {
    /// Of a set: the words that it lacks and adds.
    pub change: Option<String>,
    pub machines: Vec<u32>,
    /// A machine and a position among its devices, where only some of them have the value.
    pub devices: Vec<(u32, u32)>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub usual: String,
    /// The machine, if just one has the usual value.
    pub only_on: Option<u32>,
    pub others: IndexMap<String, Odd>,
    /// Machines that state less of it than some other does.
    pub unknown: Vec<u32>,
}

impl Survey {
    /// `is_explained` says that another difference of the machine accounts for this one.
    pub fn of(
        column: &Column,
        rosters: Option<&Rosters>,
        machines: &[u32],
        is_explained: impl Fn(u32) -> bool,
    ) -> Option<Self> {
        let case_of = |machine| (rosters.map_or(0, |all| all.code_of(machine)), column.code_of(machine));
        let machines = machines.iter().copied().filter(|machine| column.code_of(*machine) != NOT_APPLICABLE);
        let cases = count(machines.clone().map(|machine| (case_of(machine), 1)));
        if cases.len() < 2 {
            return None;
        }
        let usual = Usual::of(column, rosters, &cases);
        let some_know_all = cases.keys().any(|(_, code)| !column.has_gaps(*code));
        let joins_all_pairs = usual.joins_all_pairs();

        let (mut survey, mut odd_models, mut like_usual) = (Self::default(), BTreeSet::new(), Vec::new());
        // Only for cases that recur, so that memory does not grow with a value that is each machine's own.
        let mut known: HashMap<Case, Vec<Departure>> = HashMap::default();
        for machine in machines {
            let case = case_of(machine);
            let departures = known.remove(&case).unwrap_or_else(|| usual.departures(case));
            let has_gaps = some_know_all && column.has_gaps(case.1);
            like_usual.extend((departures.is_empty() && !has_gaps).then_some(machine));
            if joins_all_pairs || !is_explained(machine) {
                odd_models.extend(departures.iter().map(|departure| departure.model));
                departures.iter().for_each(|departure| survey.add(machine, departure));
                survey.unknown.extend(has_gaps.then_some(machine));
            }
            if cases[&case] > 1 {
                known.insert(case, departures);
            }
        }
        let only_on = like_usual.first().copied().filter(|_| like_usual.len() == 1);
        Some(Self { usual: usual.show(&odd_models), only_on, ..survey })
    }

    fn add(&mut self, machine: u32, Departure { value, change, devices, .. }: &Departure) {
        let new = || Odd { change: change.clone(), ..Odd::default() };
        let odd = self.others.entry(value.clone()).or_insert_with(new);
        odd.devices.extend(devices.iter().map(|position| (machine, *position as u32)));
        if odd.machines.last() != Some(&machine) {
            odd.machines.push(machine);
        }
    }
}

fn change(column: &Column, usual: Code, value: Code) -> Option<String> {
    // A set of links holds those that are missing.
    let leads =
        if let Source::Links(_) = column.aspect.source { ["with", "without"] } else { ["without", "with"] };
    let parts =
        leads.into_iter().zip(column.words_between(usual, value)?).filter(|(_, words)| !words.is_empty());
    Some(Vec::from_iter(parts.map(|(lead, words)| format!("{lead} {}", words.join(" ")))).join(" and "))
}
