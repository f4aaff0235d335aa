//! Commands that change this very environment, ready to paste.

use std::path::Path;

use super::distribution::Distribution;
use super::installation::Installation;

pub(super) fn quoted(word: &str) -> String {
    let is_plain =
        |c: char| c.is_ascii_alphanumeric() || "-_./=+:,@".contains(c) || (cfg!(windows) && c == '\\');
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub(super) fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// A hint that is one command.
pub(super) fn run(command: &str) -> String {
    format!("Run `{command}`.")
}

impl Installation {
    /// An environment that uv made has no pip.
    pub fn has_pip(&self) -> bool {
        self.site_of("pip").is_some()
    }

    pub fn install(&self, words: &[&str]) -> String {
        self.pip("install", words)
    }

    /// Puts a package's own files back, and leaves what it depends on alone.
    pub fn reinstall(&self, package: &Distribution) -> String {
        let name = if package.name == "torch" { "pytorch" } else { &package.name };
        let by_conda =
            package.is_from_conda().then(|| self.conda_install(&["--force-reinstall", name])).flatten();
        by_conda.unwrap_or_else(|| self.install(&["--force-reinstall", "--no-deps", &package.pinned()]))
    }

    /// Removing just one of several packages that share files would delete those files.
    pub fn replace(&self, all: &[&Distribution], wanted: &str) -> String {
        let names = self.has_pip().then_some("-y").into_iter().chain(all.iter().map(|own| own.name.as_str()));
        format!("{} && {}", self.pip("uninstall", &Vec::from_iter(names)), self.install(&[wanted]))
    }

    pub fn conda_install(&self, words: &[&str]) -> Option<String> {
        let words = Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ");
        Some(format!("conda install -p {} -c conda-forge {words}", quoted_path(self.conda_prefix()?)))
    }

    fn pip(&self, action: &str, words: &[&str]) -> String {
        let python = quoted_path(&self.interpreter.path);
        let words = Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ");
        if self.has_pip() {
            format!("{python} -m pip {action} {words}")
        } else {
            format!("uv pip {action} --python {python} {words}")
        }
    }
}
