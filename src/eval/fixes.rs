//! Lists the fixes of a verdict, with one for each root cause.

use indexmap::IndexMap;

use super::verdict::{Finding, FindingKind, Outcome, Severity, SuggestedFix, Verdict};

/// Lists the distinct fixes of a verdict that has its hints and causes.
///
/// The causes that no finding repeats come first, since they say why a driver or a device is missing, and nothing runs
/// without those. A change of packages comes next, since it may do away with the problems of the files that it replaces.
pub(super) fn of_verdict(verdict: &Verdict) -> Vec<SuggestedFix> {
    if verdict.passed() {
        return Vec::new();
    }
    let mut fixes: IndexMap<&str, SuggestedFix> = IndexMap::new();
    for cause in verdict.diagnosed() {
        fixes.entry(&cause.hint).or_insert_with(|| SuggestedFix {
            message: cause.message.clone(),
            cause: Some(cause.code),
            hint: cause.hint.clone(),
            commands: cause.commands.clone(),
            rules: Vec::new(),
        });
    }
    let unmet_backends = verdict.backends.iter().filter(|backend| backend.outcome != Outcome::Pass);
    let mut findings: Vec<&Finding> =
        verdict.findings.iter().chain(unmet_backends.flat_map(|backend| backend.all_findings())).collect();
    findings
        .sort_by_key(|finding| (finding.kind != FindingKind::RootOfStack, finding.outcome != Outcome::Fail));
    for finding in findings.into_iter().filter(|finding| finding.severity == Severity::Error) {
        let Some(hint) = &finding.hint else { continue };
        let fix = fixes.entry(hint).or_insert_with(|| SuggestedFix {
            message: finding.message.clone(),
            cause: finding.cause.map(|kind| kind.code),
            hint: hint.clone(),
            commands: finding.commands.clone(),
            rules: Vec::new(),
        });
        if !fix.rules.contains(&finding.rule) {
            fix.rules.push(finding.rule.clone());
        }
    }
    fixes.into_values().collect()
}
