//! Reads from the source of a package without a recipe which of its libraries it can do without, and whether it imports torch.
//!
//! A load is *guarded* if it is in a `try` statement that catches its failure and goes on. Modules are written as paths
//! here, so `a.b` is `a/b`.

use std::collections::BTreeSet;
use std::path::Path;

use super::generic_libraries::Library;
use crate::needs::python::files;
use crate::needs::python::outline::{Action, Detail, Step};
use crate::needs::python::source::{ReachedModules, modules_imported_by, outline_in};
use crate::system::System;
use crate::text::Glob;

/// The last parts of the names of the functions that open a shared library.
const OPENERS: [&str; 3] = ["CDLL", "LoadLibrary", "load_library"];

/// What the import of a package does, as far as its source shows.
#[derive(Default)]
pub(super) struct PackageSource {
    /// The modules that the import is certain to reach.
    pub reached: ReachedModules,
    /// One of those always imports torch.
    pub imports_torch: bool,
    /// The modules that a guarded import leads to. Some may be reached for certain as well.
    guarded_modules: BTreeSet<String>,
    /// The names of files, or patterns such as `_C*.so`, in the modules that open libraries only under a guard.
    guarded_file_names: BTreeSet<String>,
}

impl PackageSource {
    /// Follows the import of some top-level `packages` that lie in the folder `site`.
    pub fn read(system: &dyn System, site: &Path, packages: &[String]) -> Self {
        let reached = ReachedModules::from_packages(system, site, packages);
        let mut found = Self::default();
        let mut guarded_imports = Vec::new();
        for module in reached.modules.iter().filter_map(|module| ModuleLoads::read(system, site, module)) {
            found.imports_torch |= module.imports_torch;
            guarded_imports.extend(module.guarded_imports);
            if !module.has_unguarded_opening {
                found.guarded_file_names.extend(module.file_names);
            }
        }
        let packages = packages.iter().map(String::as_str).collect();
        found.guarded_modules = ReachedModules::from_roots(system, site, &guarded_imports, &packages).modules;
        // Whatever such a module opens is under the guard of its own import.
        let only_guarded = found.guarded_modules.difference(&reached.modules);
        let only_guarded = only_guarded.filter_map(|module| ModuleLoads::read(system, site, module));
        found.guarded_file_names.extend(only_guarded.flat_map(|module| module.file_names));
        Self { reached, ..found }
    }

    /// Tells whether the import is certain to reach a library under `site` as a module.
    pub fn reaches(&self, site: &Path, library: &Library) -> bool {
        self.reached.modules.contains(&module_of(site, library))
    }

    /// Tells whether the package loads a library under `site` with a guard, and so goes on without it.
    pub fn guards(&self, site: &Path, library: &Library) -> bool {
        let module = module_of(site, library);
        let stem = files::name_of(module.as_ref());
        let names_it = |text: &String| {
            let is_pattern = text.contains('*') && text.contains(".so");
            text == library.name() || text == stem || (is_pattern && Glob::new(text).matches(library.name()))
        };
        !self.reached.modules.contains(&module)
            && (self.guarded_modules.contains(&module) || self.guarded_file_names.iter().any(names_it))
    }
}

fn module_of(site: &Path, library: &Library) -> String {
    let module = library.module_path();
    module.strip_prefix(site).unwrap_or(&module).to_string_lossy().into_owned()
}

/// What one module imports and opens.
#[derive(Debug, Default, PartialEq)]
struct ModuleLoads {
    /// It always imports torch.
    imports_torch: bool,
    /// The modules that it imports under a guard. `from a import b` gives `a` and `a/b`.
    guarded_imports: Vec<String>,
    /// It opens a library, as with `ctypes.CDLL`, outside any guard.
    has_unguarded_opening: bool,
    /// The last parts of the strings in it that could name a file. There are none unless it opens libraries.
    file_names: Vec<String>,
}

impl ModuleLoads {
    /// Reads a module's source. Returns `None` if it has none that can be read.
    fn read(system: &dyn System, site: &Path, module: &str) -> Option<Self> {
        let parent = module.rsplit_once('/').map_or("", |(parent, _)| parent);
        let candidates = [(format!("{module}/__init__.py"), module), (format!("{module}.py"), parent)];
        let read = |(file, package): (String, _)| {
            Some((files::read_source(system, &site.join(file)).ok()?, package))
        };
        let (source, package) = candidates.into_iter().find_map(read)?;
        Some(Self::of_source(&source, package))
    }

    /// Examines the `source` of a module whose relative imports start from `package`.
    fn of_source(source: &str, package: &str) -> Self {
        let outline = outline_in(source, package, Detail::Everything);
        let steps = || outline.body.iter().chain(outline.functions.values().flatten());
        let is_opening = |step: &&Step| matches!(&step.action, Action::Call(call) if OPENERS.contains(&call.callee.rsplit('.').next().unwrap_or_default()));
        let last_part_of_string = regex!(r#"(?-u)["'/]([\w.*+-]+)["']"#);
        let names = last_part_of_string.captures_iter(source).map(|found| found[1].to_owned());
        let certain = outline.body.iter().filter(|step| step.always_happens());
        Self {
            imports_torch: certain
                .flat_map(modules_imported_by)
                .any(|module| module.split('/').next() == Some("torch")),
            guarded_imports: steps().filter(|step| step.is_guarded).flat_map(modules_imported_by).collect(),
            has_unguarded_opening: steps().filter(is_opening).any(|step| !step.is_guarded),
            file_names: if steps().any(|step| is_opening(&step)) { names.collect() } else { Vec::new() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_try_guards_only_what_it_catches_and_survives() {
        for (handler, guards_import, guards_opening) in [
            ("except: pass", true, true),
            ("except Exception as error:\n    log('could not raise it')", true, true),
            ("except (KeyError, ImportError): pass", true, false),
            ("except OSError: pass", false, true),
            ("except ModuleNotFoundError: pass", false, false),
            ("except Exception as error:\n    raise ImportError('build it') from error", false, false),
            ("except ImportError: sys.exit(1)\nexcept Exception: pass", false, true),
            ("finally: pass", false, false),
        ] {
            let source =
                format!("try:\n    from .. import _C\n    ctypes.CDLL('lib/libops.so')\n{handler}\n");
            let loads = ModuleLoads::of_source(&source, "p/q");
            assert_eq!(loads.guarded_imports == ["p/_C", "p"], guards_import, "{handler}");
            assert_eq!(!loads.has_unguarded_opening, guards_opening, "{handler}");
            assert_eq!(loads.file_names, ["libops.so"]);
        }
    }

    #[test]
    fn what_follows_the_guarded_block_is_not_guarded() {
        let source =
            "try:\n    import torch\nexcept Exception:\n    import slow\nelse:\n    CDLL('libops.so')\n";
        let loads = ModuleLoads::of_source(source, "p");
        assert_eq!(loads.guarded_imports, ["torch"]);
        assert!(loads.has_unguarded_opening && !loads.imports_torch);
        assert!(ModuleLoads::of_source("from torch.nn import Module\n", "p").imports_torch);
    }
}
