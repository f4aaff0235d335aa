//! `pyvenv.cfg`.

use std::path::PathBuf;

use crate::model::Version;

#[derive(Debug, PartialEq)]
pub(crate) struct VenvConfig {
    /// The folder of the interpreter that made the environment.
    pub home: Option<PathBuf>,
    pub version: Option<(u64, u64)>,
    pub has_system_sites: bool,
}

impl VenvConfig {
    /// As Python's `site` reads it: a line without `=` is passed over, and the system's packages
    /// are included unless the file says otherwise.
    pub fn parse(text: &str) -> Self {
        let mut config = Self { home: None, version: None, has_system_sites: true };
        for (key, value) in text.split(['\n', '\r']).filter_map(|line| line.split_once('=')) {
            let value = value.trim();
            match key.trim().to_lowercase().as_str() {
                "home" => config.home = Some(value.into()),
                "version" | "version_info" => {
                    config.version = Version::find_in(value).map(|own| own.major_minor())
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
