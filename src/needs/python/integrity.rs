//! What a module that is cut, deleted or unreadable means for an import.
//!
//! It fails the import if that is certain to reach it. If other modules name it, a program may well reach it
//! later, so the result is unknown. Sources are read only once damage has been found.

use std::collections::HashSet;
use std::path::Path;

use super::distribution::Distribution;
use super::explain::forbidden_hint;
use super::files::{self, RECORD_BYTES};
use super::import::Import;
use super::module_files::{self, Damage, ModuleFile, is_spare};
use super::shortened::Shortened;
use super::source::Reach;
use super::syntax::identifiers;
use crate::loader::{Kind, Load, Problem as LoadProblem, Severity};
use crate::model::{Impact, Problem, cause};

struct DamagedModule<'a> {
    package: &'a Distribution,
    file: ModuleFile,
    damage: Damage,
}

/// The finding for the worst damage to the imported package, to its `parts`, or to a dependency that it imports.
pub(super) fn check(import: &Import<'_>, parts: &[&Distribution]) -> Option<Problem> {
    let mut packages = vec![&import.distribution];
    for other in parts.iter().copied().chain(&import.dependencies) {
        if other.site == import.distribution.site && packages.iter().all(|known| known.name != other.name) {
            packages.push(other);
        }
    }
    let (mut modules, mut damaged) = (Vec::new(), Vec::new());
    for package in packages {
        let listed = module_files::listed(package, &import.installation.interpreter);
        damaged.extend(damage_in(import, package, &listed));
        modules.extend(listed);
    }
    if damaged.is_empty() {
        return None;
    }

    let site = &import.distribution.site;
    let top_level = modules.iter().filter_map(|file| file.module.split('/').next());
    let reach = Reach::from_roots(site, &import.roots, &top_level.collect());
    if let Some(fatal) = damaged.iter().find(|module| stops_import(module, &reach)) {
        return Some(fatal.finding(import, Impact::Failure, ""));
    }
    let is_reached = |module: &&DamagedModule<'_>| {
        reach.modules.contains(&module.file.module) && !module.package.is_from_conda()
    };
    if let Some(suspect) = damaged.iter().filter(is_reached).find(|module| !module.is_edited(&modules)) {
        return Some(suspect.finding(import, Impact::Unknown, "; the import reaches that module"));
    }
    // conda changes a package after its `RECORD` is written, and most of a dependency is never used.
    damaged.retain(|DamagedModule { package, file, .. }| {
        !is_spare(&file.row.path) && !package.is_from_conda() && !import.dependencies.contains(package)
    });
    let (edited, broken): (Vec<_>, Vec<_>) = damaged.iter().partition(|module| module.is_edited(&modules));
    if let Some(named) = first_named(site, &broken, &modules) {
        return Some(named.finding(import, Impact::Unknown, "; a program fails if it reaches that module"));
    }
    let unused =
        broken.first().map(|module| module.finding(import, Impact::Warning, "; no other module names it"));
    unused
        .or_else(|| Some(edited.first()?.finding(import, Impact::Note, "; it is taken to have been edited")))
}

/// Leaves out what another record explains, and libraries that load all the same.
fn damage_in<'a>(
    import: &Import<'_>,
    package: &'a Distribution,
    listed: &[ModuleFile],
) -> Vec<DamagedModule<'a>> {
    let mut found = module_files::damaged(&package.site, listed);
    let neighbours = import.installation.distributions.iter();
    for other in neighbours.filter(|other| other.site == package.site && *other != package) {
        let is_smaller = |damage: &Damage| matches!(damage, Damage::Cut | Damage::Shortened);
        // An interrupted upgrade leaves the records of two releases.
        let is_twin = other.name == package.name;
        if !found.iter().any(|(_, damage)| is_twin || is_smaller(damage)) {
            continue;
        }
        let theirs = module_files::listed(other, &import.installation.interpreter);
        found.retain(|(file, damage)| match theirs.iter().find(|their| their.row.path == file.row.path) {
            Some(their) => !(is_smaller(damage) && other.wrote(&their.row)),
            None => !is_twin || theirs.is_empty(),
        });
    }
    let confirmed = found.into_iter().filter_map(|(file, damage)| {
        let damage = match damage {
            Damage::DamagedLibrary => damage_to_loader(import, &package.site.join(&file.row.path))?,
            other => other,
        };
        Some(DamagedModule { package, file, damage })
    });
    confirmed.collect()
}

/// What the loader makes of this very file: `None` if it takes it.
fn damage_to_loader(import: &Import<'_>, library: &Path) -> Option<Damage> {
    let problems = import.process().ok()?.clone().load(&Load::new(library)).problems;
    let is_about_it = |problem: &&LoadProblem| matches!(&problem.kind, Kind::LibraryUnusable { found, .. } if found.path == library);
    let is_certain = problems.iter().find(is_about_it)?.severity != Severity::Unknown;
    Some(if is_certain { Damage::DamagedLibrary } else { Damage::DoubtfulLibrary })
}

fn stops_import(module: &DamagedModule<'_>, reach: &Reach) -> bool {
    reach.modules.contains(&module.file.module)
        && match module.damage {
            Damage::Shortened => module.shortened().is_some_and(|source| source.stops_import(reach)),
            Damage::DoubtfulLibrary => false,
            _ => true,
        }
}

/// The first of the `broken` modules whose name occurs in another module: in an import under a condition, in
/// a table of lazy imports, or in compiled code.
fn first_named<'a, 'b>(
    site: &Path,
    broken: &[&'a DamagedModule<'b>],
    modules: &[ModuleFile],
) -> Option<&'a DamagedModule<'b>> {
    let names: HashSet<&[u8]> = broken.iter().map(|module| module.file.last_name().as_bytes()).collect();
    modules.iter().filter(|file| !names.is_empty() && !is_spare(&file.row.path)).find_map(|file| {
        let bytes = files::bytes(&site.join(&file.row.path), RECORD_BYTES).ok()?;
        identifiers(&bytes).filter(|word| names.contains(word)).find_map(|word| {
            let is_meant = |module: &&DamagedModule<'_>| {
                module.file.last_name().as_bytes() == word && module.file.module != file.module
            };
            broken.iter().copied().find(is_meant)
        })
    })
}

impl DamagedModule<'_> {
    fn shortened(&self) -> Option<Shortened<'_>> {
        (self.damage == Damage::Shortened).then(|| Shortened::read(&self.package.site, &self.file))?
    }

    /// Whether it is only shorter than was recorded, with no sign of a cut. `modules` are those that may use it.
    fn is_edited(&self, modules: &[ModuleFile]) -> bool {
        self.shortened().is_some_and(|source| !source.is_probably_cut(modules))
    }

    /// `consequence` is added to the end of the sentence.
    fn finding(&self, import: &Import<'_>, impact: Impact, consequence: &str) -> Problem {
        let Self { package, file, damage } = self;
        let path = package.site.join(&file.row.path);
        let state = match damage {
            Damage::Deleted => "which has been deleted since".to_owned(),
            Damage::Forbidden(part) => format!("but {}", files::forbidden_sentence(part)),
            Damage::NotAFile => "which is no longer a regular file".to_owned(),
            Damage::HoldsZeros => "which now has zeros in place of some of its text".to_owned(),
            Damage::DamagedLibrary => "which is now cut short or damaged".to_owned(),
            Damage::DoubtfulLibrary => "which has probably been damaged since".to_owned(),
            Damage::Cut | Damage::Shortened => format!(
                "which now has only {} of its {} bytes",
                path.metadata().map_or(0, |metadata| metadata.len()),
                file.row.size.unwrap_or_default()
            ),
        };
        let message = format!("{} installed {}, {state}{consequence}", package.title(), file.row.path);
        let finding = Problem::of_rule(import.rule("packages"), impact, message);
        match damage {
            _ if impact == Impact::Note => finding,
            Damage::Forbidden(part) => finding.with_fix(forbidden_hint(part)),
            _ => finding
                .with_cause(cause::PACKAGE_MISSING)
                .with_fix(import.installation.reinstall(package).hint()),
        }
    }
}
