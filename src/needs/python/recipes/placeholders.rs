//! Finds a dependency that is installed in name only.
//!
//! A project that publishes its builds on an index of its own may keep its name on PyPI with a release that has no files.
//! That release meets the requirement, and the package that imports it fails later.

use crate::needs::python::distribution::Distribution;
use crate::needs::python::files;
use crate::needs::python::import::Import;
use crate::needs::python::source::MAX_MODULES;

/// Withholds the pass for each package that the imported one requires and imports, and that is an empty placeholder.
pub(super) fn doubt_empty_dependencies(import: &mut Import<'_>) {
    let installation = import.installation;
    let requirements = import.distribution.requirements();
    let always_required = requirements.iter().filter(|requirement| requirement.marker.is_none());
    for dependency in always_required.filter_map(|requirement| installation.distribution(&requirement.name)) {
        let module = dependency.name.replace('-', "_");
        if installation.find_in_sites(&module).is_some()
            || installation.site_of(&module).is_some()
            || !is_empty(dependency)
            || !has_import_of(&import.distribution, &module)
        {
            continue;
        }
        let message = format!(
            "{} imports {module}, but {} is an empty placeholder, with no files",
            import.title(),
            dependency.title()
        );
        let fix = format!(
            "Install a real build of {} from its makers, who may have an index of their own.",
            dependency.name
        );
        import.doubt(
            *import.missing(message, fix.into()),
            "a program fails if it uses what rests on that package",
        );
    }
}

/// Tells whether a package has installed nothing but its own record, and does not stand for other packages either.
fn is_empty(package: &Distribution) -> bool {
    let Ok(Some(rows)) = package.read_record(",") else { return false };
    rows.iter().all(|row| package.path_of(row).starts_with(&package.info))
        && package.requirements().is_empty()
}

/// Tells whether any of a package's first [`MAX_MODULES`] sources has a line that imports a top-level `module`.
fn has_import_of(package: &Distribution, module: &str) -> bool {
    let imports_module = |line: &str| {
        let mut words = line.trim_start().split([' ', '.', ',']);
        matches!(words.next(), Some("import" | "from")) && words.next() == Some(module)
    };
    package.recorded_files(".py,").iter().take(MAX_MODULES).any(|row| {
        files::read_source(package.system(), &package.path_of(row))
            .is_ok_and(|source| source.lines().any(imports_module))
    })
}
