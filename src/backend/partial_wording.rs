//! The remarks on a build of which some code does not load.

use std::collections::BTreeSet;

use super::layout::Layout;
use super::partial::{FileCode, Kind, Shortfall, State, shortfalls};
use crate::model::{CauseKind, Fix, Impact, Problem};
use crate::text::counted;

/// How many files or kernels a message names.
const NAMED: usize = 3;

/// Why some modules do not load, in a backend's words.
pub(crate) struct Reason {
    /// `None` if they may load after all.
    pub cause: Option<&'static CauseKind>,
    pub text: String,
    pub hint: Option<Fix>,
}

/// `explain` is given the details of modules that are not known to load. `key` is the backend's.
pub(crate) fn remarks<T>(
    name: &str,
    key: &str,
    layout: &Layout,
    files: &[FileCode<T>],
    explain: impl Fn(&[&T]) -> Reason,
) -> Vec<Problem> {
    let groups = || files.iter().flat_map(|file| &file.groups);
    let undecided = Vec::from_iter(groups().filter(|group| group.state == State::Undecided));
    let mut found = shortfalls(layout, files, true);
    if !undecided.is_empty() && !is_fatal(gravest(&found)) {
        // They matter unless the build can do without them.
        let without = shortfalls(layout, files, false);
        if gravest(&without) > Some(Kind::Spare) && gravest(&found) <= Some(Kind::Spare) {
            let Reason { text, hint, .. } = explain(&Vec::from_iter(undecided.iter().map(|own| &own.detail)));
            let message = format!("cannot tell whether {name} runs: {text}");
            return vec![Problem::new(Impact::Unknown, message).with_optional_fix(hint)];
        }
        if gravest(&found) <= Some(Kind::Spare) {
            found = without;
        }
    }
    let Some(kind) = gravest(&found) else { return Vec::new() };
    let alike = |own: &Shortfall<T>| std::mem::discriminant(&own.kind) == std::mem::discriminant(&kind);
    found.retain(alike);
    let missing = || found.iter().flat_map(|own| &own.groups);
    let Reason { cause, text, hint } = explain(&Vec::from_iter(missing().map(|group| &group.detail)));
    let count: usize = missing().map(|group| group.count).sum();
    let total: usize = groups().map(|group| group.count).sum();
    let file_names = listed(found.iter().map(|own| own.file.name));
    let in_files = if files.len() > 1 { format!(", in {file_names}") } else { String::new() };

    let place = match layout.loaded_together {
        true => "under [program] in a profile, or waive this rule".to_owned(),
        false => format!("under [{key}.build], beside `files`"),
    };
    let optional = format!("If the program can do without that code, name it in `optional` {place}.");
    let hint = match (kind, hint) {
        (Kind::Everything | Kind::Required(None), hint) => hint,
        (_, Some(hint)) => Some(hint.then(optional)),
        (_, None) => Some(optional.into()),
    };
    let remark = |impact, message| Problem::new(impact, message).with_optional_fix(hint.clone());
    let failure =
        |message| Problem { cause, ..remark(cause.map_or(Impact::Unknown, |_| Impact::Failure), message) };
    let doubt = |what: String| {
        remark(Impact::Unknown, format!("cannot tell whether {name} runs: it may need {what}: {text}"))
    };
    vec![match kind {
        Kind::Everything if count == total => failure(format!("{name} cannot run: {text}")),
        Kind::Everything | Kind::Required(None) => {
            failure(format!("{name} cannot run: it needs {file_names}: {text}"))
        }
        Kind::Required(Some(by)) => failure(format!("{name} cannot run: {by} needs {file_names}: {text}")),
        Kind::Package(_) => {
            let package = |own: &Shortfall<'_, T>| match own.kind {
                Kind::Package(package) if !package.is_empty() => format!("the package {package}"),
                _ => own.file.name.to_owned(),
            };
            doubt(listed(Vec::from_iter(found.iter().map(package)).iter().map(String::as_str)))
        }
        Kind::File => doubt(file_names),
        Kind::Modules => {
            let kernels = listed(missing().flat_map(|group| group.kernels).map(String::as_str));
            let kernels =
                if kernels.is_empty() { kernels } else { format!(", with kernels such as {kernels}") };
            doubt(format!("{count} of its {total} modules{in_files}{kernels}"))
        }
        Kind::Spare => Problem::new(
            Impact::Note,
            format!(
                "{name} has {} of {total} that this device does not load{in_files}: taken to be optional or for other GPUs",
                counted(count, "module")
            ),
        ),
    }]
}

fn gravest<'a, T>(found: &[Shortfall<'a, T>]) -> Option<Kind<'a>> {
    found.iter().map(|own| own.kind).max()
}

fn is_fatal(kind: Option<Kind>) -> bool {
    matches!(kind, Some(Kind::Required(_) | Kind::Everything))
}

/// The first few that differ, and how many more there are.
fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(names.collect::<BTreeSet<_>>());
    match names.split_at(names.len().min(NAMED)) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}
