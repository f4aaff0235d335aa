//! Decides what a module that is cut, deleted or unreadable means for an import.
//!
//! The import fails if it is certain to reach that module. If other modules name it, a program may well reach it
//! later, so the result is unknown. The imports in the sources are followed only once damage has been found.

use std::collections::HashSet;
use std::path::Path;

use super::checks::Check;
use super::distribution::Distribution;
use super::files::MAX_RECORD_BYTES;
use super::import::Import;
use super::module_files::{self, Damage, ModuleFile, is_dispensable};
use super::shortened::ShortenedSource;
use super::source::ReachedModules;
use super::syntax::identifiers;
use crate::loader::{FailureKind, Load, LoadFailure};
use crate::model::{Impact, Problem, cause};

/// A module whose file is not as its package installed it.
struct DamagedModule<'a> {
    package: &'a Distribution,
    file: ModuleFile,
    damage: Damage,
}

/// Describes the worst damage to the imported package, to its `parts`, or to a dependency that it imports.
pub(super) fn find_worst_damage(import: &Import<'_>, parts: &[&Distribution]) -> Option<Problem> {
    let mut packages = vec![&import.distribution];
    for other in parts.iter().copied().chain(&import.dependencies) {
        if other.site == import.distribution.site && packages.iter().all(|known| known.name != other.name) {
            packages.push(other);
        }
    }
    let (mut modules, mut damaged) = (Vec::new(), Vec::new());
    for package in packages {
        let listed = module_files::list_modules(package, &import.installation.interpreter);
        let is_examined = |file: &&ModuleFile| !import.installation.is_for_command || file.is_at_top();
        damaged.extend(find_damaged_modules(import, package, &listed, &is_examined));
        modules.extend(listed);
    }
    if damaged.is_empty() {
        return None;
    }
    describe_reached_damage(import, &damaged, &modules)
        .or_else(|| describe_unreached_damage(import, &damaged, &modules))
}

/// Describes damage to a module that the import is certain to reach. `modules` are all those that were examined.
fn describe_reached_damage(
    import: &Import<'_>,
    damaged: &[DamagedModule<'_>],
    modules: &[ModuleFile],
) -> Option<Problem> {
    let top_level = modules.iter().filter_map(|file| file.module.split('/').next()).collect();
    let reached = ReachedModules::from_roots(
        import.system(),
        &import.distribution.site,
        &import.root_modules,
        &top_level,
    );
    let mut reached_damage = damaged.iter().filter(|module| reached.modules.contains(&module.file.module));
    if let Some(fatal) = reached_damage.clone().find(|module| module.stops_import(&reached)) {
        return Some(fatal.to_problem(import, Impact::Failure, ""));
    }
    let suspect =
        reached_damage.find(|module| !module.package.is_from_conda() && !module.is_edited(modules))?;
    Some(suspect.to_problem(import, Impact::Unknown, "; the import reaches that module"))
}

/// Describes damage to a module that the import is not certain to fail on.
fn describe_unreached_damage(
    import: &Import<'_>,
    damaged: &[DamagedModule<'_>],
    modules: &[ModuleFile],
) -> Option<Problem> {
    // conda's packages are left out because conda changes their files after `RECORD` is written. Dependencies are left
    // out because most of their modules are never used.
    let relevant = damaged.iter().filter(|DamagedModule { package, file, .. }| {
        !is_dispensable(&file.row.path) && !package.is_from_conda() && !import.dependencies.contains(package)
    });
    let (edited, broken): (Vec<_>, Vec<_>) = relevant.partition(|module| module.is_edited(modules));
    if let Some(named) = first_named_elsewhere(import, &broken, modules) {
        return Some(named.to_problem(
            import,
            Impact::Unknown,
            "; a program fails if it reaches that module",
        ));
    }
    if let Some(unused) = broken.first() {
        return Some(unused.to_problem(import, Impact::Warning, "; no other module names it"));
    }
    Some(edited.first()?.to_problem(import, Impact::Note, "; it is taken to have been edited"))
}

/// Finds the damage among those of a package's `modules` that are examined. It leaves out what another package's record explains, and damaged
/// libraries that still load.
fn find_damaged_modules<'a>(
    import: &Import<'_>,
    package: &'a Distribution,
    modules: &[ModuleFile],
    is_examined: &dyn Fn(&&ModuleFile) -> bool,
) -> Vec<DamagedModule<'a>> {
    let examined: Vec<&ModuleFile> = modules.iter().filter(is_examined).collect();
    let mut damaged = module_files::find_damaged(package, &examined, modules);
    let neighbours = import
        .installation
        .distributions
        .iter()
        .filter(|other| other.site == package.site && *other != package);
    for neighbour in neighbours {
        remove_explained_damage(import, &mut damaged, package, neighbour);
    }
    let confirm = |(file, damage): (ModuleFile, Damage)| {
        let damage = match damage {
            Damage::DamagedLibrary => damage_seen_by_loader(import, &package.path_of(&file.row))?,
            other => other,
        };
        Some(DamagedModule { package, file, damage })
    };
    damaged.into_iter().filter_map(confirm).collect()
}

/// Removes from `damaged` the files of `package` that a `neighbour` in its folder accounts for. The neighbour may have
/// overwritten a file with a shorter one, or be another release of the same package that no longer has the file.
fn remove_explained_damage(
    import: &Import<'_>,
    damaged: &mut Vec<(ModuleFile, Damage)>,
    package: &Distribution,
    neighbour: &Distribution,
) {
    let is_shorter = |damage: &Damage| matches!(damage, Damage::Cut | Damage::Shortened);
    // An interrupted upgrade leaves the records of two releases.
    let is_other_release = neighbour.name == package.name;
    if !damaged.iter().any(|(_, damage)| is_other_release || is_shorter(damage)) {
        return;
    }
    let neighbour_modules = module_files::list_modules(neighbour, &import.installation.interpreter);
    damaged.retain(|(file, damage)| {
        let is_explained = match neighbour_modules.iter().find(|other| other.row.path == file.row.path) {
            Some(same_file) => is_shorter(damage) && neighbour.wrote(&same_file.row),
            None => is_other_release && !neighbour_modules.is_empty(),
        };
        !is_explained
    });
}

/// Asks the model of the loader about a library whose sections are lost. It is not damaged if the loader takes it.
fn damage_seen_by_loader(import: &Import<'_>, library: &Path) -> Option<Damage> {
    let failures = import.process().ok()?.clone().load(&Load::new(library)).problems;
    let is_about_library = |failure: &&LoadFailure| match &failure.kind {
        FailureKind::LibraryUnusable { found, .. } => found.path == library,
        _ => false,
    };
    let is_certain = failures.iter().find(is_about_library)?.impact != Impact::Unknown;
    Some(if is_certain { Damage::DamagedLibrary } else { Damage::DoubtfulLibrary })
}

/// Finds the first of the `broken` modules whose name occurs in another module. That may be in an import under a
/// condition, in a table of lazy imports, or in compiled code.
fn first_named_elsewhere<'a, 'b>(
    import: &Import<'_>,
    broken: &[&'a DamagedModule<'b>],
    modules: &[ModuleFile],
) -> Option<&'a DamagedModule<'b>> {
    if broken.is_empty() {
        return None;
    }
    let names: HashSet<&[u8]> = broken.iter().map(|module| module.file.last_name().as_bytes()).collect();
    modules.iter().filter(|other| !is_dispensable(&other.row.path)).find_map(|other| {
        let bytes = import.system().read(&import.distribution.path_of(&other.row), MAX_RECORD_BYTES).ok()?;
        identifiers(&bytes).filter(|word| names.contains(word)).find_map(|word| {
            let is_named =
                |file: &ModuleFile| file.last_name().as_bytes() == word && file.module != other.module;
            broken.iter().copied().find(|module| is_named(&module.file))
        })
    })
}

impl DamagedModule<'_> {
    /// Reads its source, if the damage is only that the source is shorter than was recorded.
    fn shortened_source(&self) -> Option<ShortenedSource<'_>> {
        if self.damage == Damage::Shortened { ShortenedSource::read(self.package, &self.file) } else { None }
    }

    /// Tells whether an import that reaches this module is certain to fail.
    fn stops_import(&self, reached: &ReachedModules) -> bool {
        match self.damage {
            Damage::Shortened => self.shortened_source().is_some_and(|source| source.stops_import(reached)),
            Damage::DoubtfulLibrary => false,
            _ => true,
        }
    }

    /// Tells whether it is only shorter than was recorded, with no sign of a cut. `modules` are those that may use it.
    fn is_edited(&self, modules: &[ModuleFile]) -> bool {
        self.shortened_source().is_some_and(|source| !source.is_probably_cut(modules))
    }

    /// Puts the damage into words. `consequence` is added to the end of the message.
    fn to_problem(&self, import: &Import<'_>, impact: Impact, consequence: &str) -> Problem {
        let Self { package, file, damage } = self;
        let state = match damage {
            Damage::Deleted => "which has been deleted since".to_owned(),
            Damage::Forbidden(forbidden) => format!("but {forbidden}"),
            Damage::NotAFile => "which is no longer a regular file".to_owned(),
            Damage::HoldsZeros => "which now has zeros in place of some of its text".to_owned(),
            Damage::DamagedLibrary => "which is now cut short or damaged".to_owned(),
            Damage::DoubtfulLibrary => "which has probably been damaged since".to_owned(),
            Damage::Cut | Damage::Shortened => format!(
                "which now has only {} of its {} bytes",
                import.system().metadata(&package.path_of(&file.row)).map_or(0, |metadata| metadata.len),
                file.row.size.unwrap_or_default()
            ),
        };
        let message = format!("{} installed {}, {state}{consequence}", package.title(), file.row.path);
        let problem = import.problem(Check::Packages, impact, message);
        match damage {
            _ if impact == Impact::Note => problem,
            Damage::Forbidden(forbidden) => problem.with_fix(forbidden.fix()),
            _ => problem.with_cause(cause::PACKAGE_MISSING).with_fix(import.installation.reinstall(package)),
        }
    }
}
