//! An installed package, as its installer recorded it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::files::{self, RECORD_BYTES, SOURCE_BYTES};
use super::metadata::{self, Installed, Requirement, normalized};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Distribution {
    /// Normalized.
    pub name: String,
    /// Empty if the folder's name has none.
    pub version: String,
    /// The folder on the module path.
    pub site: PathBuf,
    /// Its `.dist-info`, `.egg-info` or `EGG-INFO`.
    pub info: PathBuf,
}

impl Distribution {
    pub fn all_in(site: &Path) -> Vec<Self> {
        let named = |entry: &String| {
            let stem = match entry.as_str() {
                "EGG-INFO" => files::name_of(site).strip_suffix(".egg"),
                _ => entry.strip_suffix(".dist-info").or_else(|| entry.strip_suffix(".egg-info")),
            };
            // pip renames what it is about to remove to `~orch`, and leaves that if it is interrupted.
            let mut parts =
                stem.filter(|stem| stem.starts_with(char::is_alphanumeric))?.split('-').peekable();
            let name = Vec::from_iter(std::iter::from_fn(|| parts.next_if(|part| !is_version(part))));
            let version = parts.next().unwrap_or_default().to_owned();
            Some(Self {
                name: normalized(&name.join("-")),
                version,
                site: site.to_owned(),
                info: site.join(entry),
            })
        };
        files::names_in(site).iter().filter_map(named).collect()
    }

    /// `torch 2.16.0`.
    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version).trim_end().to_owned()
    }

    /// `torch==2.16.0`. No index has a local version under that name.
    pub fn pinned(&self) -> String {
        match self.version.split('+').next().unwrap_or_default() {
            "" => self.name.clone(),
            version => format!("{}=={version}", self.name),
        }
    }

    pub fn requirements(&self) -> Vec<Requirement> {
        let text = ["METADATA", "PKG-INFO"]
            .iter()
            .find_map(|name| files::text(&self.info.join(name), RECORD_BYTES).ok());
        metadata::requirements(&text.unwrap_or_default())
    }

    /// The recorded files whose paths hold `text`. `Ok(None)` if its installer keeps no `RECORD`.
    pub fn record(&self, text: &str) -> Result<Option<Vec<Installed>>, String> {
        let path = self.info.join("RECORD");
        match files::text(&path, RECORD_BYTES) {
            Ok(record) => {
                metadata::record_rows(&record, text).map(Some).ok_or_else(|| "it is damaged".to_owned())
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(error.to_string()),
        }
        .map_err(|why| format!("{} cannot be read: {why}", path.display()))
    }

    /// As [`Self::record`], where the rows only explain what is known otherwise.
    pub fn recorded(&self, text: &str) -> Vec<Installed> {
        self.record(text).ok().flatten().unwrap_or_default()
    }

    /// Whether the file on disk is the one that this package wrote, going by its size.
    pub fn wrote(&self, file: &Installed) -> bool {
        self.site.join(&file.path).metadata().is_ok_and(|own| Some(own.len()) == file.size)
    }

    /// The names that it is imported by.
    pub fn top_level(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.small_file("top_level.txt").split_whitespace().map(str::to_owned).collect();
        if names.is_empty() {
            let rows = self.recorded("/__init__.py").into_iter();
            names.extend(rows.filter_map(|row| Some(row.path.strip_suffix("/__init__.py")?.to_owned())));
        }
        names.retain(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
        if names.is_empty() {
            names.push(self.name.replace('-', "_"));
        }
        names
    }

    pub fn is_editable(&self) -> bool {
        let origin = serde_json::from_str::<serde_json::Value>(&self.small_file("direct_url.json"));
        origin.is_ok_and(|origin| origin["dir_info"]["editable"] == true)
    }

    pub fn is_from_conda(&self) -> bool {
        self.small_file("INSTALLER").trim() == "conda"
    }

    fn small_file(&self, name: &str) -> String {
        files::text(&self.info.join(name), SOURCE_BYTES).unwrap_or_default()
    }
}

/// Names can start with a digit too, but old installers that leave hyphens in them also write a dot here.
fn is_version(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_digit())
        && (part.contains('.') || part.bytes().all(|own| own.is_ascii_digit()))
}
