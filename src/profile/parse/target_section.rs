//! Reads `[program]`, `[python]`, `[command]` and `[lock]`, which name targets. Their files are not opened here.

use std::ffi::OsString;

use super::parser::{Item, Parser, all_of, one_or_many};
use crate::needs::python::PythonTarget;
use crate::needs::{CommandTarget, LockTarget, Target};
use crate::profile::diagnostic::Mistake;

impl Parser<'_> {
    /// Reads `[program]`, or one table of `[[program]]`.
    pub(super) fn program_section(&mut self, section: &Item<'_>) {
        let Some(table) = self.table(section) else { return };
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
        if let Some((path, span)) = path {
            self.add_target(Target::Program { path, optional }, span);
        }
    }

    /// Reads `[python]`, or one table of `[[python]]`.
    pub(super) fn python_section(&mut self, section: &Item<'_>) {
        let Some(table) = self.table(section) else { return };
        let (mut target, mut span) = (PythonTarget::default(), section.span());
        for (key, item) in table {
            match key.get_ref().as_ref() {
                "environment" => (target.environment, span) = (self.path(item), item.span()),
                "packages" => target.packages = self.strings(item).unwrap_or_default(),
                _ => self.unknown_key(key, &["environment", "packages"]),
            }
        }
        self.add_target(Target::Python(target), span);
    }

    /// Reads `[command]`, or one table of `[[command]]`.
    pub(super) fn command_section(&mut self, section: &Item<'_>) {
        let Some(table) = self.table(section) else { return };
        let mistakes_before = self.mistakes.len();
        let (mut target, mut span) = (CommandTarget::default(), section.span());
        for (key, item) in table {
            match key.get_ref().as_ref() {
                "run" => (target.words, span) = (self.command_line(item).unwrap_or_default(), item.span()),
                "folder" => target.folder = self.path(item),
                "packages" => target.packages = self.strings(item).unwrap_or_default(),
                _ => self.unknown_key(key, &["run", "folder", "packages"]),
            }
        }
        if !target.words.is_empty() {
            self.add_target(Target::Command(target), span);
        } else if self.mistakes.len() == mistakes_before {
            let mistake =
                Mistake::new("this section names no command").help("add `run = \"python train.py\"`");
            self.report(section.span(), mistake);
        }
    }

    /// Reads `[lock]`, or one table of `[[lock]]`.
    pub(super) fn lock_section(&mut self, section: &Item<'_>) {
        let Some(table) = self.table(section) else { return };
        let mistakes_before = self.mistakes.len();
        let (mut target, mut path) = (LockTarget::default(), None);
        for (key, item) in table {
            match key.get_ref().as_ref() {
                "path" => path = self.path(item).map(|path| (path, item.span())),
                "extras" => target.extras = self.strings(item).unwrap_or_default(),
                "groups" => target.groups = self.strings(item).unwrap_or_default(),
                "python_version" => match self.string(item).map(str::parse).transpose() {
                    Ok(python) => target.python = python,
                    Err(message) => self.report(item.span(), Mistake::new(message)),
                },
                _ => self.unknown_key(key, &["path", "extras", "groups", "python_version"]),
            }
        }
        if let Some((path, span)) = path {
            self.add_target(Target::Lock(LockTarget { path, ..target }), span);
        } else if self.mistakes.len() == mistakes_before {
            self.report(
                section.span(),
                Mistake::new("this section names no lock file").help("add `path = \"uv.lock\"`"),
            );
        }
    }

    /// Reads a list of words, or a text that is split into words as a shell would, with nothing expanded.
    fn command_line(&mut self, item: &Item<'_>) -> Option<Vec<OsString>> {
        let words = match item.get_ref().as_str() {
            Some(line) => shlex::split(line).or_else(|| {
                self.report(item.span(), Mistake::new("this command has a quotation that does not end"));
                None
            }),
            None => self.strings(item),
        };
        Some(words?.into_iter().map(OsString::from).collect())
    }

    fn strings(&mut self, item: &Item<'_>) -> Option<Vec<String>> {
        all_of(one_or_many(item).iter().map(|element| self.string(element).map(str::to_owned)))
    }
}
