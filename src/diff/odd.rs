//! One aspect in one group of machines: the usual value, and who departs from it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use indexmap::IndexMap;

use super::aspect::Source;
use super::column::{Code, Column, Entry, NOT_APPLICABLE, UNKNOWN};

/// An entry, without the order and number of devices that agree: a missing GPU is one difference and not
/// one in every fact. It has each model's known values, counted where there are several.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Form(Vec<Vec<(Code, usize)>>);

impl Form {
    /// `None` if no value is known.
    fn of(column: &Column, code: Code) -> Option<Self> {
        let each = match column.entry(code) {
            Entry::NotApplicable | Entry::Unknown => return None,
            Entry::One(..) => return Some(Self(vec![vec![(code, 1)]])),
            Entry::Each(each) => each,
        };
        let mut models: BTreeMap<u32, BTreeMap<Code, usize>> = BTreeMap::new();
        for (model, code) in each {
            let values = models.entry(*model).or_default();
            if *code != UNKNOWN {
                *values.entry(*code).or_default() += 1;
            }
        }
        let counted = |values: BTreeMap<Code, usize>| {
            let is_mixed = values.len() > 1;
            Vec::from_iter(values.into_iter().map(|(code, count)| (code, if is_mixed { count } else { 1 })))
        };
        let mut models = Vec::from_iter(models.into_values().map(counted));
        if models.iter().all(|own| own.len() == 1 && *own == models[0]) {
            models.truncate(1);
        }
        Some(Self(models))
    }

    fn show(&self, column: &Column) -> String {
        let model = |values: &Vec<(Code, usize)>| match &values[..] {
            [] => column.show(UNKNOWN),
            [(only, _)] => column.show(*only),
            _ => {
                Vec::from_iter(values.iter().map(|(code, count)| format!("{count} x {}", column.show(*code))))
                    .join(", ")
            }
        };
        Vec::from_iter(self.0.iter().map(model)).join(" and ")
    }

    /// How `code`, whose form this is, departs from `usual`.
    fn departures(&self, code: Code, usual: &Self, column: &Column) -> Vec<Departure> {
        let whole = || vec![Departure::Whole(self.show(column))];
        if usual.0.len() > 1 && usual.0.len() != self.0.len() {
            return whole();
        }
        let (mut found, mut holders) = (Vec::new(), holders(column, code, self.0.len()));
        for (model, (own, usual)) in self.0.iter().zip(usual.0.iter().cycle()).enumerate() {
            match usual[..] {
                [(usual, _)] => {
                    for (value, _) in own.iter().filter(|(value, _)| !column.agree(*value, usual)) {
                        let devices = holders.remove(&(model, *value)).unwrap_or_default();
                        found.push(Departure::Value { value: *value, usual, devices });
                    }
                }
                _ if usual.is_empty() || own.is_empty() || own == usual => {}
                _ => return whole(),
            }
        }
        found
    }
}

/// The positions of the devices that have each value, by their model's rank; all have rank 0 in a form of one model.
fn holders(column: &Column, code: Code, models: usize) -> HashMap<(usize, Code), Vec<usize>> {
    let mut holders: HashMap<_, Vec<usize>> = HashMap::default();
    let (Entry::Each(each), true) = (column.entry(code), column.aspect.is_of_devices()) else {
        return holders;
    };
    let ranked = Vec::from_iter(BTreeSet::from_iter(each.iter().map(|(model, _)| *model)));
    for (position, (model, value)) in each.iter().enumerate() {
        let rank = ranked.partition_point(|other| other < model).min(models - 1);
        holders.entry((rank, *value)).or_default().push(position);
    }
    holders
}

enum Departure {
    /// With no devices if all have it.
    Value { value: Code, usual: Code, devices: Vec<usize> },
    /// Its devices do not pair up with the usual machine's.
    Whole(String),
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
    /// The first machine that has the usual value, and how many do.
    pub usual_on: (u32, usize),
    pub others: IndexMap<String, Odd>,
    /// Machines that state less of it than some other does.
    pub unknown: Vec<u32>,
}

impl Survey {
    /// `is_explained` says that another difference of the machine accounts for this one.
    pub fn of(column: &Column, machines: &[u32], is_explained: impl Fn(u32) -> bool) -> Option<Self> {
        let mut counts: IndexMap<Code, (u32, usize), foldhash::fast::RandomState> = IndexMap::default();
        for machine in machines {
            counts.entry(column.code_of(*machine)).or_insert((*machine, 0)).1 += 1;
        }
        counts.shift_remove(&NOT_APPLICABLE);
        if counts.len() < 2 {
            return None;
        }
        let mut forms: HashMap<Form, (u32, usize)> = HashMap::default();
        for (code, (first, count)) in &counts {
            Form::of(column, *code)
                .into_iter()
                .for_each(|form| forms.entry(form).or_insert((*first, 0)).1 += count);
        }
        let (usual, usual_on) = forms.into_iter().max_by_key(|(form, (first, count))| {
            (form.0.iter().all(|model| !model.is_empty()), *count, Reverse(*first))
        })?;
        let mut survey = Self { usual: usual.show(column), usual_on, ..Self::default() };

        let some_know_all = counts.keys().any(|code| !has_gaps(column, *code));
        // Only for entries that recur, so that memory does not grow with a value that is each machine's own.
        let mut known: HashMap<Code, Vec<Departure>> = HashMap::default();
        for machine in machines.iter().copied().filter(|machine| !is_explained(*machine)) {
            let code = column.code_of(machine);
            let departures = known.remove(&code).unwrap_or_else(|| {
                Form::of(column, code).map(|form| form.departures(code, &usual, column)).unwrap_or_default()
            });
            departures.iter().for_each(|departure| survey.add(machine, departure, column));
            if some_know_all && has_gaps(column, code) {
                survey.unknown.push(machine);
            }
            if counts.get(&code).is_none_or(|(_, count)| *count > 1) {
                known.insert(code, departures);
            }
        }
        Some(survey)
    }

    fn add(&mut self, machine: u32, departure: &Departure, column: &Column) {
        let odd = match departure {
            Departure::Whole(text) => self.others.entry(text.clone()).or_default(),
            Departure::Value { value, usual, devices } => {
                let new = || Odd { change: change(column, *usual, *value), ..Odd::default() };
                let odd = self.others.entry(column.show(*value)).or_insert_with(new);
                odd.devices.extend(devices.iter().map(|position| (machine, *position as u32)));
                odd
            }
        };
        if odd.machines.last() != Some(&machine) {
            odd.machines.push(machine);
        }
    }
}

fn has_gaps(column: &Column, code: Code) -> bool {
    match column.entry(code) {
        Entry::NotApplicable => false,
        Entry::Unknown => true,
        Entry::One(_, undecided) => !undecided.is_empty(),
        Entry::Each(each) => each.iter().any(|(_, code)| has_gaps(column, *code)),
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
