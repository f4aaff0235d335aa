//! Whether a build's compiled code loads on one device.

use super::truth::Truth;
use super::verdict::{Finding, Outcome};
use super::wording;
use crate::backend::{Judgement, NamedBuild};
use crate::model::{Problem, Subject};
use crate::profile::Rule;

pub(super) fn findings(
    rule: &Rule,
    named_build: &NamedBuild,
    subject: &Subject<'_>,
    live: bool,
) -> Vec<Finding> {
    let applies = rule.when.as_ref().map_or(Truth::True, |when| subject.meets(when));
    if applies == Truth::False {
        return Vec::new();
    }
    let name = named_build.path.as_ref().map_or("the build".into(), |path| path.to_string_lossy());
    let Judgement { wanted, found, problems } = named_build.build.judge(&name, subject);
    let missing = named_build.facts().into_iter().rfind(|named| subject.reading(*named).is_none());

    let finding = |problem: Problem| {
        let lacks_facts = problem.lacks_facts();
        let how_to_learn = missing.filter(|_| lacks_facts).map(|named| wording::how_to_learn(named, live));
        let mut finding = Finding {
            wanted: Some(wanted.clone()),
            found: Some(found.clone()),
            ..Finding::of_problem(&rule.id, problem)
        };
        finding.fix = finding.fix.or(how_to_learn);
        let outcome = finding.outcome;
        if let Some(when) =
            rule.when.as_ref().filter(|_| applies == Truth::Unknown && outcome == Outcome::Fail)
        {
            finding.outcome = Outcome::Unknown;
            finding.message += &format!(", if {when}, which is unknown");
        }
        finding
    };
    problems.into_iter().chain(named_build.unread.clone()).map(finding).collect()
}
