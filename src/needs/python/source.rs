//! Reads what a module's source says without running it: its constants, and the imports that always happen.
//!
//! Modules are written as paths here, so `a.b` is `a/b`.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::{self, MAX_SOURCE_BYTES};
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
///
/// An import that is indented does not count, since it is under a condition, a `try` or a function.
pub(crate) fn certain_imports(source: &str, package: &str) -> Vec<String> {
    let mut lines = lines_outside_long_strings(source);
    let mut modules = Vec::new();
    while let Some(line) = lines.find(|line| line.starts_with("import ") || line.starts_with("from ")) {
        let statement = join_continued_lines(line, &mut lines).replace(['(', ')', '\\'], " ");
        let Some((from_clause, names)) = statement.split_once("import ") else { continue };
        let base = resolve_module(from_clause.trim_start_matches("from").trim(), package);
        for name in names.split(',').filter_map(|name| name.split_whitespace().next()) {
            modules.push(format!("{base}/{}", name.replace('.', "/")).trim_start_matches('/').to_owned());
        }
        if !base.is_empty() {
            modules.push(base);
        }
    }
    modules
}

/// Lists the lines that do not start inside a string with triple quotes.
fn lines_outside_long_strings(source: &str) -> impl Iterator<Item = &str> {
    let mut is_in_string = false;
    source.lines().filter(move |line| {
        let was_in_string = is_in_string;
        let triple_quotes = line.matches("\"\"\"").count() + line.matches("'''").count();
        if triple_quotes % 2 == 1 {
            is_in_string = !is_in_string;
        }
        !was_in_string
    })
}

/// Returns the statement that starts in `first_line`, without comments. A bracket or a backslash continues it.
fn join_continued_lines<'a>(first_line: &'a str, next_lines: &mut impl Iterator<Item = &'a str>) -> String {
    let code_of = |line: &'a str| line.split(['#', ';']).next().unwrap_or_default().trim_end();
    let mut statement = code_of(first_line).to_owned();
    let mut has_open_bracket = statement.contains('(') && !statement.contains(')');
    while has_open_bracket || statement.ends_with('\\') {
        let Some(code) = next_lines.next().map(code_of) else { break };
        has_open_bracket &= !code.contains(')');
        statement.push(' ');
        statement.push_str(code);
    }
    statement
}

/// Turns the name after `from` into a path. Within the package `p/q`, the relative name `..f` is `p/f`.
fn resolve_module(name: &str, package: &str) -> String {
    let without_dots = name.trim_start_matches('.');
    let leading_dots = name.len() - without_dots.len();
    let mut parts = Vec::new();
    if leading_dots > 0 {
        parts.extend(package.split('/'));
        parts.truncate(parts.len().saturating_sub(leading_dots - 1));
    }
    parts.extend(without_dots.split('.').filter(|part| !part.is_empty()));
    parts.join("/")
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
