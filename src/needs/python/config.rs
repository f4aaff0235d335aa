//! Finds and reads `pyvenv.cfg`, the file that makes a folder a virtual environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files::MAX_SOURCE_BYTES;
use crate::model::Version;
use crate::system::System;

/// A virtual environment.
pub(super) struct Venv {
    /// Its top folder, which is Python's `sys.prefix`.
    pub prefix: PathBuf,
    pub config: VenvConfig,
}

impl Venv {
    /// Finds the virtual environment that an interpreter belongs to. As Python does, it looks for `pyvenv.cfg` beside
    /// the interpreter and one folder up.
    pub fn of_interpreter(system: &dyn System, interpreter: &Path) -> Result<Option<Self>> {
        let mut folders = interpreter.ancestors().skip(1).take(2);
        let Some(folder) = folders.find(|folder| system.has_entry(&folder.join("pyvenv.cfg"))) else {
            return Ok(None);
        };
        let file = folder.join("pyvenv.cfg");
        let bytes = system
            .read(&file, MAX_SOURCE_BYTES)
            .with_context(|| format!("cannot read {}", file.display()))?;
        // Python reads this file only as UTF-8, and does not start if it cannot.
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.with_context(|| format!("{} is damaged: it is not UTF-8 text", file.display()))?;
        // The prefix is the parent of the interpreter's folder, whichever of the two holds `pyvenv.cfg`.
        let prefix = interpreter.ancestors().nth(2).unwrap_or(folder).to_owned();
        Ok(Some(Self { prefix, config: VenvConfig::parse(&text) }))
    }
}

/// The settings in `pyvenv.cfg` that decide what the environment can import.
///
/// ```text
/// home = /usr/bin
/// include-system-site-packages = false
/// version = 3.12.3
/// ```
#[derive(Debug, PartialEq)]
pub(crate) struct VenvConfig {
    /// The folder of the interpreter that made the environment.
    pub home: Option<PathBuf>,
    /// The major and minor version of that interpreter.
    pub version: Option<(u64, u64)>,
    /// Whether the user's and the system's packages can be imported too.
    pub has_system_sites: bool,
}

impl VenvConfig {
    /// Reads the text as Python's `site` module does: a line without `=` is passed over, and the system's packages
    /// are included unless the file says otherwise.
    pub fn parse(text: &str) -> Self {
        let mut config = Self { home: None, version: None, has_system_sites: true };
        for (key, value) in text.split(['\n', '\r']).filter_map(|line| line.split_once('=')) {
            let value = value.trim();
            match key.trim().to_lowercase().as_str() {
                "home" => config.home = Some(value.into()),
                "version" | "version_info" => {
                    config.version = Version::find_in(value).as_ref().map(Version::major_minor)
                }
                "include-system-site-packages" => {
                    config.has_system_sites = value.eq_ignore_ascii_case("true")
                }
                _ => {}
            }
        }
        config
    }
}
