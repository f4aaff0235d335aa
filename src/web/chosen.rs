//! The profile that a visitor picked, typed or got with a link.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::{Backend, NamedBuild};
use crate::profile::{FileLoader, Profile, ProfileError};
use crate::question::Question;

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
    pub fn open(&self) -> Result<Question, ProfileError> {
        let profile = match self {
            Self::Name(name) => Profile::load(Path::new(name), &NoFiles),
            Self::Text(text) => Profile::parse("profile", text, &NoFiles),
        }?;
        Question::ask_one(profile, |_| {
            anyhow::bail!("a start can be judged only on the machine that has its files")
        })
    }
}

pub(super) fn describe(opened: &Result<Question, ProfileError>) -> Value {
    let profile = opened.as_ref().ok();
    let mistakes = opened.as_ref().err().into_iter().flat_map(ProfileError::shown).map(|mistake| {
        let line = mistake.place.as_ref().map(|(source, span)| source.line_of(span.start));
        json!({ "line": line, "message": mistake.message, "help": mistake.help })
    });
    let requirements = profile.into_iter().flat_map(Question::requirements);
    json!({
        "description": profile.and_then(|question| question.profile.description.as_deref()),
        "backends": Vec::from_iter(requirements.map(|own| own.backend.key)),
        "mistakes": Vec::from_iter(mistakes),
    })
}
