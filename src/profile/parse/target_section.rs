//! Reads `[program]` and `[python]`, which name targets. Their files are not opened here.

use super::parser::{Item, Parser, all_of, one_or_many};
use crate::needs::Target;
use crate::needs::python::PythonTarget;
use crate::profile::diagnostic::Mistake;
use crate::profile::resolved::NamedTarget;

impl Parser<'_> {
    /// Reads `[program]`, or each table of `[[program]]`.
    pub(super) fn program_sections(&mut self, item: &Item<'_>) -> Vec<NamedTarget> {
        one_or_many(item).iter().filter_map(|section| self.program_section(section)).collect()
    }

    fn program_section(&mut self, section: &Item<'_>) -> Option<NamedTarget> {
        let table = self.table(section)?;
        let mistakes_before = self.mistakes.len();
        let (mut path, mut optional) = (None, Vec::new());
        for (key, item) in table {
            match key.get_ref().as_ref() {
                "path" => path = self.path(item).map(|path| (path, item.span())),
                "optional" => optional = self.strings(item).unwrap_or_default(),
                _ => self.unknown_key(key, &["path", "optional"]),
            }
        }
        if path.is_none() && self.mistakes.len() == mistakes_before {
            let mistake = Mistake::new("this section names no program").help("add `path = \"bin/trainer\"`");
            self.report(section.span(), mistake);
        }
        let (path, span) = path?;
        Some(NamedTarget {
            target: Target::Program { path, optional },
            place: Some((self.source.clone(), span)),
        })
    }

    /// Reads `[python]`, or each table of `[[python]]`.
    pub(super) fn python_sections(&mut self, item: &Item<'_>) -> Vec<NamedTarget> {
        one_or_many(item).iter().filter_map(|section| self.python_section(section)).collect()
    }

    fn python_section(&mut self, section: &Item<'_>) -> Option<NamedTarget> {
        let (mut target, mut span) = (PythonTarget::default(), section.span());
        for (key, item) in self.table(section)? {
            match key.get_ref().as_ref() {
                "environment" => (target.environment, span) = (self.path(item), item.span()),
                "packages" => target.packages = self.strings(item).unwrap_or_default(),
                _ => self.unknown_key(key, &["environment", "packages"]),
            }
        }
        Some(NamedTarget { target: Target::Python(target), place: Some((self.source.clone(), span)) })
    }

    fn strings(&mut self, item: &Item<'_>) -> Option<Vec<String>> {
        all_of(one_or_many(item).iter().map(|element| self.string(element).map(str::to_owned)))
    }
}
