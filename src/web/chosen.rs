//! The profile that a visitor picked, typed or got with a link.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::{Backend, NamedBuild};
use crate::profile::{FileLoader, Profile, ProfileError};

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Choice {
    Name(String),
    Text(String),
}

const NO_FILES: &str = "a page cannot read files, so only the command can judge this";

struct NoFiles;

impl FileLoader for NoFiles {
    fn open(&self, _: &Path) -> io::Result<Box<dyn Read>> {
        Err(io::Error::other(NO_FILES))
    }

    fn identity(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    fn builds(&self, _: &Path, _: &[String], _: &'static Backend) -> anyhow::Result<Vec<NamedBuild>> {
        anyhow::bail!(NO_FILES)
    }
}

impl Choice {
    pub fn open(&self) -> Result<Profile, ProfileError> {
        match self {
            Self::Name(name) => Profile::load(Path::new(name), &NoFiles),
            Self::Text(text) => Profile::parse("profile", text, &NoFiles),
        }?
        .with_starts(&NoFiles)
    }
}

pub(super) fn describe(opened: &Result<Profile, ProfileError>) -> Value {
    let profile = opened.as_ref().ok();
    let mistakes = opened.as_ref().err().into_iter().flat_map(ProfileError::shown).map(|mistake| {
        let line = mistake.place.as_ref().map(|(source, span)| source.line_of(span.start));
        json!({ "line": line, "message": mistake.message, "help": mistake.help })
    });
    let requirements = profile.into_iter().flat_map(|own| &own.requirements);
    json!({
        "description": profile.and_then(Profile::description),
        "backends": Vec::from_iter(requirements.map(|own| own.backend.key)),
        "mistakes": Vec::from_iter(mistakes),
    })
}
