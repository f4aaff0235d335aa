//! Points out a waiver that misses its aim.

use std::collections::BTreeSet;

use super::judge::Judge;
use super::verdict::{BackendVerdict, Finding, Severity};
use crate::text::listed;

/// Returns a note for each waived rule that has found nothing, while a rule beside it keeps the machine from passing.
///
/// Someone who waives `python.fast.build`, and is refused for `python.fast.libraries`, has probably guessed the id.
pub(super) fn notes_on_idle_waivers(
    judge: &Judge<'_>,
    of_host: &[Finding],
    backends: &[BackendVerdict],
) -> Vec<Finding> {
    let all_findings = || of_host.iter().chain(backends.iter().flat_map(findings_of_backend));
    let note_on = |waived: &String| {
        if all_findings().any(|finding| finding.rule == *waived && finding.severity != Severity::Note) {
            return None;
        }
        let group = group_of(waived)?;
        let in_the_way: BTreeSet<&str> = all_findings()
            .filter(|finding| finding.severity == Severity::Error && group_of(&finding.rule) == Some(group))
            .map(|finding| finding.rule.as_str())
            .collect();
        let in_the_way: Vec<String> = in_the_way.into_iter().map(str::to_owned).collect();
        let verb = if in_the_way.len() == 1 { "is" } else { "are" };
        let message = format!(
            "waiving {waived} changes nothing here, since that rule has found nothing; {} {verb} not met",
            listed(&in_the_way, "and")
        );
        (!in_the_way.is_empty()).then(|| Finding::note(waived, message))
    };
    judge.question.options.waived.iter().filter_map(note_on).collect()
}

fn findings_of_backend(backend: &BackendVerdict) -> impl Iterator<Item = &Finding> {
    let of_platforms = backend.platforms.iter().flat_map(|platform| &platform.findings);
    backend.findings.iter().chain(of_platforms).chain(backend.device_findings())
}

/// Returns a rule's id without its last part, which is `python.torch` for `python.torch.build`.
pub(crate) fn group_of(rule_id: &str) -> Option<&str> {
    rule_id.rsplit_once('.').map(|(group, _)| group)
}
