//! What was found on disk for a start, and what it demands of a device, as findings.

use super::verdict::{Finding, Outcome};
use super::wording;
use crate::backend::{Demand, Judgement};
use crate::model::Subject;

pub(super) fn unmet_demands(
    rule: &str,
    demand: &dyn Demand,
    subject: &Subject<'_>,
    live: bool,
) -> Vec<Finding> {
    let Judgement { wanted, found, problems, .. } = demand.judge(subject);
    let missing = demand.facts().into_iter().rfind(|named| subject.reading(*named).is_none());
    let complete = |own: Finding| {
        let undecided = missing.filter(|_| own.outcome == Outcome::Unknown);
        let fix = own.fix.or_else(|| undecided.map(|named| wording::how_to_learn(named, live)));
        Finding { fix, wanted: Some(wanted.clone()), found: Some(found.clone()), ..own }
    };
    problems.into_iter().map(|problem| complete(Finding::of_problem(rule, problem))).collect()
}
