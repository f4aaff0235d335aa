//! Describes, as one problem, the code of a build that does not load on a device. `partial.rs` decides how much
//! that code matters.

use std::collections::BTreeSet;
use std::mem::discriminant;

use super::gpu_code::Layout;
use super::partial::{Assumption, Extent, FileCode, Group, Shortfall, State, find_shortfalls};
use crate::model::{Fix, Impact, Problem};
use crate::text::counted;

/// A message names at most this many files or kernels.
const MOST_NAMED: usize = 3;

/// Describes the gravest shortfall of the build called `name`, if any of its code does not load.
///
/// `explain` gets the details of the modules that are not known to load, and says why in the backend's words. It
/// returns a failure with its cause, or an unknown if they may load after all. Its message is a clause, such as
/// "it has no code for gfx1100", to which this function adds what that means for the program.
pub(crate) fn describe_unloaded_code<T>(
    name: &str,
    backend_key: &str,
    layout: &Layout,
    files: &[FileCode<T>],
    explain: impl Fn(&[&T]) -> Problem,
) -> Option<Problem> {
    let undecided: Vec<&T> = all_groups(files)
        .filter(|group| group.state == State::Undecided)
        .map(|group| &group.detail)
        .collect();
    let mut shortfalls = find_shortfalls(layout, files, Assumption::UndecidedLoads);
    // If the build runs provided that the undecided modules load, judge it again without them. Should it then lack
    // code that matters, the verdict is unknown.
    if !undecided.is_empty() && are_all_spare(&shortfalls) {
        shortfalls = find_shortfalls(layout, files, Assumption::UndecidedFails);
        if !are_all_spare(&shortfalls) {
            let reason = explain(&undecided);
            let message = format!("cannot tell whether {name} runs: {}", reason.message);
            return Some(Problem { impact: Impact::Unknown, message, cause: None, ..reason });
        }
    }
    let extent = gravest(&shortfalls)?;
    // Only the variant is compared, so that the message covers every package or required file, whatever its name.
    shortfalls.retain(|shortfall| discriminant(&shortfall.extent) == discriminant(&extent));

    let details: Vec<&T> = unloaded_groups(&shortfalls).map(|group| &group.detail).collect();
    let mut reason = explain(&details);
    if !matches!(extent, Extent::Everything | Extent::Required(None)) {
        let advice = how_to_make_optional(backend_key, layout);
        reason.fix = Some(reason.fix.unwrap_or(Fix::new([])).then(advice));
    }
    Some(describe_shortfalls(name, files, extent, &shortfalls, reason))
}

/// Writes the problem for `shortfalls`, which all have this `extent`. `reason` says why their code does not load.
fn describe_shortfalls<T>(
    name: &str,
    files: &[FileCode<T>],
    extent: Extent<'_>,
    shortfalls: &[Shortfall<'_, T>],
    reason: Problem,
) -> Problem {
    let count: usize = unloaded_groups(shortfalls).map(|group| group.count).sum();
    let total: usize = all_groups(files).map(|group| group.count).sum();
    let file_names = list_first_few(shortfalls.iter().map(|shortfall| shortfall.file.name));
    let in_files = if files.len() > 1 { format!(", in {file_names}") } else { String::new() };

    let cannot_run = |need: &str| Problem {
        message: format!("{name} cannot run: {need}{}", reason.message),
        ..reason.clone()
    };
    let may_need = |code: &str| {
        let message = format!("cannot tell whether {name} runs: it may need {code}: {}", reason.message);
        Problem { impact: Impact::Unknown, message, cause: None, ..reason.clone() }
    };
    match extent {
        Extent::Everything if count == total => cannot_run(""),
        Extent::Everything | Extent::Required(None) => cannot_run(&format!("it needs {file_names}: ")),
        Extent::Required(Some(needed_by)) => cannot_run(&format!("{needed_by} needs {file_names}: ")),
        Extent::Package(_) => {
            let packages: Vec<String> = shortfalls.iter().map(name_package).collect();
            may_need(&list_first_few(packages.iter().map(String::as_str)))
        }
        Extent::File => may_need(&file_names),
        Extent::Modules => {
            let kernels = unloaded_groups(shortfalls).flat_map(|group| group.kernels);
            let kernels = list_first_few(kernels.map(String::as_str));
            let lead = if kernels.is_empty() { "" } else { ", with kernels such as " };
            may_need(&format!("{count} of its {total} modules{in_files}{lead}{kernels}"))
        }
        Extent::Spare => {
            let message = format!(
                "{name} has {} of {total} that this device does not load{in_files}: \
                 taken to be optional or for other GPUs",
                counted(count, "module")
            );
            Problem::new(Impact::Note, message)
        }
    }
}

fn how_to_make_optional(backend_key: &str, layout: &Layout) -> String {
    let place = if layout.loaded_together {
        "under [program] in a profile, or waive this rule".to_owned()
    } else {
        format!("under [{backend_key}.build], beside `files`")
    };
    format!("If the program can do without that code, name it in `optional` {place}.")
}

/// Names the package of which nothing loads, or its file if the package has no name.
fn name_package<T>(shortfall: &Shortfall<'_, T>) -> String {
    match shortfall.extent {
        Extent::Package(package) if !package.is_empty() => format!("the package {package}"),
        _ => shortfall.file.name.to_owned(),
    }
}

fn all_groups<'a, T>(files: &'a [FileCode<'a, T>]) -> impl Iterator<Item = &'a Group<'a, T>> {
    files.iter().flat_map(|file| &file.groups)
}

fn unloaded_groups<'a, T>(shortfalls: &'a [Shortfall<'a, T>]) -> impl Iterator<Item = &'a Group<'a, T>> {
    shortfalls.iter().flat_map(|shortfall| &shortfall.groups).copied()
}

/// Tells whether the program can do without all the code that does not load.
fn are_all_spare<T>(shortfalls: &[Shortfall<'_, T>]) -> bool {
    shortfalls.iter().all(|shortfall| shortfall.extent == Extent::Spare)
}

fn gravest<'a, T>(shortfalls: &[Shortfall<'a, T>]) -> Option<Extent<'a>> {
    shortfalls.iter().map(|shortfall| shortfall.extent).max()
}

/// Lists the first few distinct names in alphabetical order, and says how many more there are.
fn list_first_few<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let distinct: BTreeSet<&str> = names.collect();
    let names: Vec<&str> = distinct.into_iter().collect();
    match names.split_at(names.len().min(MOST_NAMED)) {
        (all, []) => all.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}
