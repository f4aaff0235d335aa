//! An installed package, as its installer recorded it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::files::{self, MAX_RECORD_BYTES};
use super::metadata::{self, RecordRow};
use super::origin::{Address, DirectUrl, Origin};
use crate::packages::{Requirement, normalize_name};
use crate::system::System;

/// One installed release of a package. Python's packaging tools call it a distribution.
#[derive(Clone, Debug)]
pub(super) struct Distribution {
    /// The package's name, normalized.
    pub name: String,
    /// The version in the name of its `info` folder. It is empty if that name has none.
    pub version: String,
    /// The folder of the search path that it is installed in.
    pub site: PathBuf,
    /// The `.dist-info`, `.egg-info` or `EGG-INFO` folder that describes it.
    pub info: PathBuf,
    system: Arc<dyn System>,
    /// The name of its installer, once that has been read. The copies of a distribution share it.
    installer: Arc<OnceLock<String>>,
}

impl PartialEq for Distribution {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.info == other.info
    }
}

impl Distribution {
    /// Lists the packages that are installed in one folder of the search path.
    pub fn all_in(system: &Arc<dyn System>, site: &Path) -> Vec<Self> {
        let described_by = |entry: &String| {
            let (name, version) = name_and_version(site, entry)?;
            Some(Self {
                name,
                version,
                site: site.to_owned(),
                info: site.join(entry),
                system: system.clone(),
                installer: Arc::default(),
            })
        };
        system.names_in(site).iter().filter_map(described_by).collect()
    }

    /// Describes a package whose modules lie in `site` with no record, such as a build in a folder of `PYTHONPATH`.
    pub fn unrecorded(system: &Arc<dyn System>, name: &str, site: &Path) -> Self {
        // No such folder exists, so every file of the record reads as absent.
        let info = site.join(".none");
        Self {
            name: name.to_owned(),
            version: String::new(),
            site: site.to_owned(),
            info,
            system: system.clone(),
            installer: Arc::default(),
        }
    }

    /// Returns the system that it is installed on.
    pub fn system(&self) -> &dyn System {
        &*self.system
    }

    /// Returns what a message calls it, such as `torch 2.16.0`.
    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version).trim_end().to_owned()
    }

    /// Returns the requirement for exactly this build, such as `torch==2.16.0+cu128`.
    pub fn pinned(&self) -> String {
        match self.version.as_str() {
            "" => self.name.clone(),
            version => format!("{}=={version}", self.name),
        }
    }

    /// Returns the requirement for PyPI's build of this release, under a `name` that may have extras, such as
    /// `jax[cuda13]==0.12.1`. It is only for well-known packages.
    pub fn public_release_as(&self, name: &str) -> String {
        match self.version.split('+').next().unwrap_or_default() {
            "" => name.to_owned(),
            version => format!("{name}=={version}"),
        }
    }

    /// Lists the packages that it says it requires.
    pub fn requirements(&self) -> Vec<Requirement> {
        let read = |name| self.system.read_text(&self.info.join(name), MAX_RECORD_BYTES).ok();
        metadata::requirements(&["METADATA", "PKG-INFO"].into_iter().find_map(read).unwrap_or_default())
    }

    /// Tells whether it names a package among its requirements, even if only for some systems or with an extra.
    pub fn requires(&self, name: &str) -> bool {
        self.requirements().iter().any(|requirement| requirement.name == name)
    }

    /// Reads the rows of its `RECORD` that contain `text`. It gives `Ok(None)` if the installer kept no `RECORD`.
    /// The error is a clause that says why the file cannot be read.
    pub fn read_record(&self, text: &str) -> Result<Option<Vec<RecordRow>>, String> {
        let path = self.info.join("RECORD");
        let cannot_read = |reason: &str| format!("{} cannot be read: {reason}", path.display());
        match self.system.read_text(&path, MAX_RECORD_BYTES) {
            Ok(record) => {
                metadata::record_rows(&record, text).map(Some).ok_or_else(|| cannot_read("it is damaged"))
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(cannot_read(&error.to_string())),
        }
    }

    /// Lists the rows of its `RECORD` that contain `text`, and none if that cannot be read. Where a verdict rests on
    /// the rows, use [`Self::read_record`].
    pub fn recorded_files(&self, text: &str) -> Vec<RecordRow> {
        self.read_record(text).ok().flatten().unwrap_or_default()
    }

    /// Returns the absolute path of one of its files.
    pub fn path_of(&self, row: &RecordRow) -> PathBuf {
        self.site.join(&row.path)
    }

    /// Tells whether the file on disk is the one that this package wrote, going by its size.
    pub fn wrote(&self, row: &RecordRow) -> bool {
        self.system.metadata(&self.path_of(row)).is_ok_and(|metadata| Some(metadata.len) == row.size)
    }

    /// Lists the names that it is imported by.
    pub fn top_level_modules(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.read_info("top_level.txt").split_whitespace().map(str::to_owned).collect();
        if names.is_empty() {
            let rows = self.recorded_files("/__init__.py").into_iter();
            names.extend(rows.filter_map(|row| Some(row.path.strip_suffix("/__init__.py")?.to_owned())));
        }
        names.retain(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
        if names.is_empty() {
            names.push(self.name.replace('-', "_"));
        }
        names
    }

    /// Tells whether it is imported from its project's folder, as after `pip install -e`.
    pub fn is_editable(&self) -> bool {
        self.direct_url().is_some_and(|url| url.is_editable())
    }

    /// Returns the name of the program that installed it, such as `pip`.
    pub fn installer(&self) -> &str {
        self.installer.get_or_init(|| self.read_info("INSTALLER")).trim()
    }

    pub fn is_from_conda(&self) -> bool {
        self.installer() == "conda"
    }

    /// Works out where it was installed from.
    pub fn origin(&self) -> Origin {
        // A conda package may have a `direct_url.json`, but that only names the folder that it was built in.
        if self.is_from_conda() {
            return Origin::Index;
        }
        if self.info.extension().is_none_or(|extension| extension != "dist-info") {
            return match self.develop_project() {
                Some(folder) => {
                    Origin::Direct(Some(Address::Editable(folder.to_string_lossy().into_owned())))
                }
                None => Origin::Unrecorded,
            };
        }
        match self.system.link_metadata(&self.info.join("direct_url.json")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Origin::Index,
            Err(_) => Origin::Unrecorded,
            Ok(_) => Origin::Direct(self.direct_url().and_then(|url| url.address(self.system()))),
        }
    }

    /// Finds the project that `setup.py develop` was run in. That command writes its `.egg-info` into the project.
    fn develop_project(&self) -> Option<&Path> {
        self.site.ancestors().take(2).find(|folder| {
            !files::name_of(folder).ends_with("-packages") && self.system.is_file(&folder.join("setup.py"))
        })
    }

    fn direct_url(&self) -> Option<DirectUrl> {
        serde_json::from_str(&self.read_info("direct_url.json")).ok()
    }

    /// Reads a small file of its `info` folder. The text is empty if the file cannot be read.
    fn read_info(&self, name: &str) -> String {
        files::read_source(self.system(), &self.info.join(name)).unwrap_or_default()
    }
}

/// Reads a package's name and version from an entry of `site`, such as `flash_attn-2.8.3.dist-info`.
fn name_and_version(site: &Path, entry: &str) -> Option<(String, String)> {
    let stem = match entry {
        "EGG-INFO" => files::name_of(site).strip_suffix(".egg")?,
        _ => entry.strip_suffix(".dist-info").or_else(|| entry.strip_suffix(".egg-info"))?,
    };
    // pip renames what it is about to remove to `~orch`, and leaves that if it is interrupted.
    if !stem.starts_with(char::is_alphanumeric) {
        return None;
    }
    let name_parts: Vec<&str> = stem.split('-').take_while(|part| !is_version(part)).collect();
    let version = stem.split('-').nth(name_parts.len()).unwrap_or_default();
    Some((normalize_name(&name_parts.join("-")), version.to_owned()))
}

/// Tells whether a part between hyphens is the version. Old installers leave hyphens in a package's name, and a part
/// of that may start with a digit too, so a version has to have a dot, or only digits.
fn is_version(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_digit())
        && (part.contains('.') || part.bytes().all(|byte| byte.is_ascii_digit()))
}
