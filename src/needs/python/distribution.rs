//! An installed package, as its installer recorded it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::files::{self, RECORD_BYTES, SOURCE_BYTES};
use super::metadata::{self, Installed, Requirement, normalized};
use super::origin::{Address, DirectUrl, Origin};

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

    /// This very build, as in `torch==2.16.0+cu128`.
    pub fn pinned(&self) -> String {
        match self.version.as_str() {
            "" => self.name.clone(),
            version => format!("{}=={version}", self.name),
        }
    }

    /// PyPI's build of this release of a well-known package, under a name that may have extras: `jax[cuda13]==0.12.1`.
    pub fn public_release_as(&self, name: &str) -> String {
        match self.version.split('+').next().unwrap_or_default() {
            "" => name.to_owned(),
            version => format!("{name}=={version}"),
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
        self.direct_url().is_some_and(|url| url.is_editable())
    }

    pub fn origin(&self) -> Origin {
        // conda's packages keep the record of the folder that they were built in.
        if self.is_from_conda() {
            return Origin::Index;
        }
        if self.info.extension().is_none_or(|extension| extension != "dist-info") {
            // `setup.py develop` writes its `.egg-info` into the project.
            let is_project = |folder: &&Path| {
                !files::name_of(folder).ends_with("-packages") && folder.join("setup.py").is_file()
            };
            let project = self.site.ancestors().take(2).find(is_project);
            return project.map_or(Origin::Unrecorded, |folder| {
                Origin::Direct(Some(Address::Editable(folder.to_string_lossy().into_owned())))
            });
        }
        match self.info.join("direct_url.json").symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Origin::Index,
            Err(_) => Origin::Unrecorded,
            Ok(_) => Origin::Direct(self.direct_url().and_then(|url| url.address())),
        }
    }

    fn direct_url(&self) -> Option<DirectUrl> {
        serde_json::from_str(&self.small_file("direct_url.json")).ok()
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
