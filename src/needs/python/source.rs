//! Reads what a module's source says without running it: its constants, and the imports that always happen.
//!
//! Modules are written as paths here, so `a.b` is `a/b`.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::{self, MAX_SOURCE_BYTES};
use super::outline::{Action, Detail, Outline, Place, Step, outline};
use crate::system::System;

/// The most sources that are read to follow one import.
pub(super) const MAX_MODULES: usize = 4096;

/// Words that show that a module opens shared libraries itself, through `ctypes`, torch or `cuda.pathfinder`.
const LIBRARY_OPENERS: [&str; 4] = ["CDLL", "LoadLibrary", "load_library", "pathfinder"];

/// Finds the text in a line that starts with `name = 'text'` or `name: Type = 'text'`.
pub(super) fn string_constant<'a>(source: &'a str, name: &str) -> Option<&'a str> {
    let value = source.lines().find_map(|line| {
        let (annotation, value) = line.strip_prefix(name)?.split_once('=')?;
        (annotation.trim().is_empty() || annotation.starts_with(':')).then(|| value.trim())
    });
    value?.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()
}

/// The modules that an import is certain to reach, within a given set of packages.
#[derive(Default)]
pub(super) struct ReachedModules {
    /// The modules, and the names that are imported from them: `from a import b` gives `a` and `a/b`.
    pub modules: BTreeSet<String>,
    /// One of the modules has code that opens shared libraries itself.
    pub opens_libraries: bool,
    /// There are more than [`MAX_MODULES`], or one is too large to read, so others may be reached too.
    pub is_incomplete: bool,
}

impl ReachedModules {
    /// Follows the import of some top-level `packages` that lie in the folder `site`.
    pub fn from_packages(system: &dyn System, site: &Path, packages: &[String]) -> Self {
        Self::from_roots(system, site, packages, &packages.iter().map(String::as_str).collect())
    }

    /// Starts from the modules `roots`, and follows those of their imports that stay within the top-level `packages`.
    pub fn from_roots(system: &dyn System, site: &Path, roots: &[String], packages: &BTreeSet<&str>) -> Self {
        let mut reached = Self::default();
        let mut pending = roots.to_vec();
        let mut sources_read = 0;
        while let Some(module) = pending.pop() {
            let is_followed = module.split('/').next().is_some_and(|top_level| packages.contains(top_level));
            if !is_followed || !reached.modules.insert(module.clone()) {
                continue;
            }
            if sources_read == MAX_MODULES {
                reached.is_incomplete = true;
                break;
            }
            let parent = module.rsplit_once('/').map_or("", |(parent, _)| parent);
            // Importing a module imports the package that holds it.
            pending.push(parent.to_owned());
            // Each file that may hold the module, with the package that its relative imports start from.
            let candidates =
                [(format!("{module}/__init__.py"), module.as_str()), (format!("{module}.py"), parent)];
            for (file, package) in candidates {
                let file = site.join(file);
                let Ok(source) = files::read_source(system, &file) else {
                    reached.is_incomplete |=
                        system.metadata(&file).is_ok_and(|metadata| metadata.len > MAX_SOURCE_BYTES);
                    continue;
                };
                sources_read += 1;
                reached.opens_libraries |= LIBRARY_OPENERS.iter().any(|opener| source.contains(opener));
                pending.extend(certain_imports(&source, package));
                break;
            }
        }
        reached
    }
}

/// Lists what the source of a module in `package` always imports. `from a import b` gives `a/b` and `a`.
pub(super) fn certain_imports(source: &str, package: &str) -> Vec<String> {
    let steps = outline_in(source, package, Detail::Imports).body;
    steps.iter().filter(|step| step.always_happens()).flat_map(modules_imported_by).collect()
}

/// Outlines the source of a module in `package`.
pub(super) fn outline_in(source: &str, package: &str, detail: Detail) -> Outline {
    let package = package.replace('/', ".");
    outline(
        source,
        Place {
            module: &package,
            package: &package,
            file: Path::new(""),
            is_main: false,
            is_among_ranks: false,
        },
        detail,
    )
}

/// Lists the modules that a step imports, with the names that it takes from them.
pub(super) fn modules_imported_by(step: &Step) -> Vec<String> {
    let Action::Import { module, names } = &step.action else { return Vec::new() };
    let module = module.replace('.', "/");
    names.iter().map(|name| format!("{module}/{name}")).chain([module.clone()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_its_text_or_nothing() {
        let source = "gpu_ops = 'no'\ngpu: Optional[str] = '13.2'\nother = None\n";
        assert_eq!(
            ["gpu", "other", "absent"].map(|name| string_constant(source, name)),
            [Some("13.2"), None, None]
        );
    }

    #[test]
    fn only_imports_that_always_run_are_certain() {
        let source = "\"\"\"Use:\nimport in_text\n\"\"\"\nimport a.b as c, d\ntry:\n    import e\nexcept: pass\n\
                      from . import _C  # why\nfrom ..f import (\n    g,  # why\n    h as i,\n)\n";
        assert_eq!(certain_imports(source, "p/q"), ["a/b", "d", "p/q/_C", "p/q", "p/f/g", "p/f/h", "p/f"]);
    }
}
