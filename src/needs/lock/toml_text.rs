//! Parses the lock files that are written in TOML.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

use crate::packages::{Package, normalize_name};

/// The text of a lock file, without the parts that nothing reads.
pub(super) struct TomlText<'a> {
    /// What messages call the file.
    name: &'a str,
    text: String,
    /// The offset of each line break in `text`.
    breaks: Vec<usize>,
}

impl<'a> TomlText<'a> {
    /// Empties the lines that list the files of packages which have nothing to do with a GPU. They are nine tenths of a
    /// lock file, and parsing them would take most of a check's time. Every line keeps its number.
    pub fn new(name: &'a str, whole: &str) -> Self {
        let (mut text, mut breaks) = (String::new(), Vec::new());
        let mut is_in_gpu_package = false;
        for line in whole.lines() {
            if let Some(package) = line.strip_prefix("name = ") {
                is_in_gpu_package =
                    Package::installed_as(&normalize_name(package.trim().trim_matches('"'))).is_some();
            }
            let content = line.trim();
            let is_file = (content.starts_with("{ url = ") || content.starts_with("{file = "))
                && content.ends_with("},");
            let is_source_archive = line.starts_with("sdist = {") && content.ends_with('}');
            if is_in_gpu_package || !(is_file || is_source_archive) {
                text.push_str(line);
            }
            breaks.push(text.len());
            text.push('\n');
        }
        Self { name, text, breaks }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let place = error.span().map_or(self.name.to_owned(), |span| self.place_of(span.start));
            anyhow!("{place}: {}", error.message())
        })
    }

    /// Names the line that has this offset, as in `uv.lock:120`.
    pub fn place_of(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.breaks.partition_point(|end| *end < offset) + 1)
    }
}
