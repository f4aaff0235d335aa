//! What was found on disk for a start, and what it demands of a device, as findings.

use super::verdict::{Finding, Outcome, Severity};
use super::wording;
use crate::backend::{Demand, Judgement};
use crate::model::Subject;
use crate::needs::start::{Gravity, StartFinding};

pub(super) fn finding(found: &StartFinding) -> Finding {
    let (outcome, severity) = match found.gravity {
        Gravity::Fail => (Outcome::Fail, Severity::Error),
        Gravity::Unknown => (Outcome::Unknown, Severity::Error),
        Gravity::Warning => (Outcome::Fail, Severity::Warning),
        Gravity::Note => (Outcome::Pass, Severity::Note),
    };
    let plain = Finding::new(found.rule.clone(), outcome, found.message.clone());
    Finding { severity, hint: found.hint.clone(), cause: found.cause, ..plain }
}

pub(super) fn unmet_demands(
    rule: &str,
    demand: &dyn Demand,
    subject: &Subject<'_>,
    live: bool,
) -> Vec<Finding> {
    let Judgement { wanted, found, remarks, .. } = demand.judge(subject);
    let missing = demand.facts().into_iter().rfind(|named| subject.reading(*named).is_none());
    let complete = |own: Finding| {
        let undecided = missing.filter(|_| own.outcome == Outcome::Unknown);
        let hint = own.hint.or_else(|| undecided.map(|named| wording::how_to_learn(named, live)));
        Finding { hint, wanted: Some(wanted.clone()), found: Some(found.clone()), ..own }
    };
    remarks.into_iter().map(|remark| complete(finding(&StartFinding::of_remark(rule, remark)))).collect()
}
