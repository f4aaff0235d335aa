//! `[tool.gpugate]`: a profile inside a Python project's `pyproject.toml`.

use std::io::{ErrorKind, Read};
use std::path::Path;

use toml::de::DeTable;

use super::parser::Parser;
use crate::backend;
use crate::needs::Target;
use crate::profile::diagnostic::Mistake;
use crate::profile::loader::FileLoader;
use crate::text::read_text;

pub(crate) const PYPROJECT: &str = "pyproject.toml";

/// How many bytes of the file are searched for the table. It is far past the limit for a profile, so that a table in
/// a file which is too large gets that message.
const MOST_SEARCHED: u64 = 16 << 20;

/// Whether ./pyproject.toml is meant to hold a profile. One that may, but cannot be read, counts:
/// loading it then gives the reason.
pub(crate) fn pyproject_has_profile(loader: &dyn FileLoader) -> bool {
    let text = match loader.open(Path::new(PYPROJECT)).and_then(|file| read_text(file.take(MOST_SEARCHED))) {
        Ok(text) => text,
        Err(error) => return error.kind() != ErrorKind::NotFound,
    };
    let (document, errors) = DeTable::parse_recoverable(&text);
    let has_table =
        document.get_ref().get("tool").is_some_and(|tool| tool.get_ref().get("gpugate").is_some());
    has_table || (!errors.is_empty() && text.contains("tool.gpugate"))
}

impl Parser<'_> {
    /// Finds the table that holds the profile. That is the whole document, unless it is a Python project's.
    pub(super) fn profile_in<'a, 't>(&mut self, document: &'a DeTable<'t>) -> Option<&'a DeTable<'t>> {
        let is_named = self.source.is_file && Path::new(&*self.source.name).ends_with(PYPROJECT);
        if !is_named || !["tool", "project", "build-system"].iter().any(|key| document.contains_key(*key)) {
            return Some(document);
        }
        // If a profile is pasted under `[tool.gpugate]`, its sections, such as `[host]`, end up at the top level.
        let is_section =
            |name: &str| name == "host" || Target::SECTIONS.contains(&name) || backend::find(name).is_some();
        for key in document.keys().filter(|key| is_section(key.get_ref())) {
            let name = key.get_ref();
            let mistake = Mistake::new(format!("`{name}` is outside `[tool.gpugate]`"));
            self.report(key.span(), mistake.help(format!("write it as `tool.gpugate.{name}`")));
        }
        let Some(item) = document.get("tool").and_then(|tool| tool.get_ref().get("gpugate")) else {
            self.report(0..0, Mistake::new("this file has no `[tool.gpugate]`"));
            return None;
        };
        self.table(item)
    }
}
