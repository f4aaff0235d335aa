//! What a module's source says without being run.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::{self, SOURCE_BYTES};

/// Modules of one package that are followed.
pub(super) const MODULES: usize = 4096;

/// The text in `name = 'text'` or `name: Type = 'text'`, at the start of a line.
pub(super) fn assigned<'a>(source: &'a str, name: &str) -> Option<&'a str> {
    let value = source.lines().find_map(|line| {
        let (target, value) = line.strip_prefix(name)?.split_once('=')?;
        (target.trim().is_empty() || target.starts_with(':')).then(|| value.trim())
    });
    value?.strip_prefix(['\'', '"'])?.split(['\'', '"']).next()
}

/// What importing some packages is certain to import of those same packages.
#[derive(Default)]
pub(super) struct Reach {
    /// As paths: `a/b` for `a.b`.
    pub modules: BTreeSet<String>,
    /// One of them has code that opens libraries itself.
    pub opens_libraries: bool,
    /// There are more than [`MODULES`], or one is too large to read, so others may be certain too.
    pub is_cut_short: bool,
}

impl Reach {
    pub fn of(site: &Path, packages: &[String]) -> Self {
        Self::from_roots(site, packages, &packages.iter().map(String::as_str).collect())
    }

    /// Starts from the modules `roots`, and follows their imports of the top-level `packages`.
    pub fn from_roots(site: &Path, roots: &[String], packages: &BTreeSet<&str>) -> Self {
        let (mut reach, mut pending, mut read) = (Self::default(), roots.to_vec(), 0);
        while let Some(module) = pending.pop() {
            let is_own = module.split('/').next().is_some_and(|first| packages.contains(first));
            if !is_own || !reach.modules.insert(module.clone()) {
                continue;
            }
            if read == MODULES {
                reach.is_cut_short = true;
                break;
            }
            let parent = module.rsplit_once('/').map_or("", |(parent, _)| parent);
            pending.push(parent.to_owned());
            let places =
                [(format!("{module}/__init__.py"), module.as_str()), (format!("{module}.py"), parent)];
            let source = |(file, package): &(String, _)| {
                Some((files::text(&site.join(file), SOURCE_BYTES).ok()?, *package))
            };
            reach.is_cut_short |=
                places.iter().any(|(file, _)| files::is_over(&site.join(file), SOURCE_BYTES));
            if let Some((source, package)) = places.iter().find_map(source) {
                read += 1;
                let signs = ["CDLL", "LoadLibrary", "load_library", "pathfinder"];
                reach.opens_libraries |= signs.iter().any(|sign| source.contains(sign));
                pending.extend(certain_imports(&source, package));
            }
        }
        reach
    }
}

/// An indented import is under a condition, a `try` or a function. `from a import b` gives `a` and `a/b`.
pub(crate) fn certain_imports(source: &str, package: &str) -> Vec<String> {
    let mut is_in_string = false;
    let mut lines = source.lines().filter(|line| {
        let was_in_string = is_in_string;
        is_in_string ^= (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
        !was_in_string
    });
    let code = |line: &str| line.split(['#', ';']).next().unwrap_or_default().trim_end().to_owned();
    let mut modules = Vec::new();
    while let Some(line) = lines.find(|line| line.starts_with("import ") || line.starts_with("from ")) {
        let mut statement = code(line);
        let mut is_open = statement.contains('(') && !statement.contains(')');
        while let Some(more) =
            (is_open || statement.ends_with('\\')).then(|| lines.next()).flatten().map(code)
        {
            is_open &= !more.contains(')');
            statement += &format!(" {more}");
        }
        let statement = statement.replace(['(', ')', '\\'], " ");
        let Some((from, names)) = statement.split_once("import ") else { continue };
        let from = from.trim_start_matches("from").trim();
        let inner = from.trim_start_matches('.');
        let mut base: Vec<&str> = package.split('/').filter(|_| inner != from).collect();
        base.truncate((base.len() + 1).saturating_sub(from.len() - inner.len()));
        base.extend(inner.split('.').filter(|part| !part.is_empty()));
        let base = base.join("/");
        for name in names.split(',').filter_map(|name| name.split_whitespace().next()) {
            modules.push(format!("{base}/{}", name.replace('.', "/")).trim_start_matches('/').to_owned());
        }
        modules.extend((!base.is_empty()).then_some(base));
    }
    modules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_its_text_or_nothing() {
        let source = "gpu_ops = 'no'\ngpu: Optional[str] = '13.2'\nother = None\n";
        assert_eq!(["gpu", "other", "absent"].map(|name| assigned(source, name)), [Some("13.2"), None, None]);
    }

    #[test]
    fn only_imports_that_always_run_are_certain() {
        let source = "\"\"\"Use:\nimport in_text\n\"\"\"\nimport a.b as c, d\ntry:\n    import e\nexcept: pass\n\
                      from . import _C  # why\nfrom ..f import (\n    g,  # why\n    h as i,\n)\n";
        assert_eq!(certain_imports(source, "p/q"), ["a/b", "d", "p/q/_C", "p/q", "p/f/g", "p/f/h", "p/f"]);
    }
}
