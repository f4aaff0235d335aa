//! The profiles of the page: the built-in ones that it lists, and the one that a visitor picked, typed or got with a
//! link.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use toml::de::DeTable;

use crate::backend::BACKENDS;
use crate::load::MAX_BYTES;
use crate::model::Vendor;
use crate::profile::{FileLoader, Profile, ProfileError, builtin};
use crate::question::Question;

/// A question for each built-in profile. The page asks which of them would run, so an error of the program in a pasted
/// report does not count against them.
pub(super) static BUILTINS: LazyLock<Vec<Question>> = LazyLock::new(|| {
    let open =
        |name| Question::of_rules(Profile::builtin(name).expect("the tests open each")).choosing_build();
    builtin::names().map(open).collect()
});

/// What the page knows before it is given anything: the backends and the built-in profiles.
pub(super) fn catalog() -> Value {
    let backends = BACKENDS.iter().map(|backend| {
        json!({
            "key": backend.key,
            "title": backend.title,
            "command": backend.listed_by,
            "windows_command": backend.listed_on_windows_by,
            "vendor": backend.outline.vendor.map(Vendor::title_of),
        })
    });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "most_bytes": MAX_BYTES,
        "backends": backends.collect::<Vec<_>>(),
        "profiles": BUILTINS.iter().map(|question| catalog_entry(&question.profile)).collect::<Vec<_>>(),
    })
}

/// Describes a built-in profile. Only a profile for one program has `[metadata]`, which lists what it leaves unchecked.
fn catalog_entry(profile: &Profile) -> Value {
    let text = builtin::text(&profile.name).unwrap_or_default();
    let (document, _) = DeTable::parse_recoverable(text);
    let metadata = document.get_ref().get("metadata");
    let unchecked = metadata.and_then(|metadata| metadata.get_ref().get("unchecked")?.get_ref().as_array());
    let unchecked: Vec<&str> =
        unchecked.into_iter().flatten().filter_map(|item| item.get_ref().as_str()).collect();
    json!({
        "name": profile.name,
        "description": profile.description,
        "text": text,
        "is_program": metadata.is_some(),
        "unchecked": unchecked,
    })
}

/// The profile that a visitor chose.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ProfileChoice {
    /// The name of a built-in profile.
    Name(String),
    /// The TOML of a profile.
    Text(String),
}

impl ProfileChoice {
    pub fn open(&self) -> Result<Question, ProfileError> {
        let profile = match self {
            Self::Name(name) => Profile::load(Path::new(name), &NoFiles),
            Self::Text(text) => Profile::parse("profile", text, &NoFiles),
        }?;
        Question::ask_one(profile, |_| anyhow::bail!(NO_FILES))
    }
}

/// Tells the page what the chosen profile is about, or which mistakes kept it from opening.
pub(super) fn describe(opened: &Result<Question, ProfileError>) -> Value {
    let question = opened.as_ref().ok();
    let mistakes = opened.as_ref().err().into_iter().flat_map(ProfileError::shown).map(|mistake| {
        let line = mistake.place.as_ref().map(|(source, span)| source.line_of(span.start));
        json!({ "line": line, "message": mistake.message, "help": mistake.help })
    });
    let requirements = question.into_iter().flat_map(Question::requirements);
    json!({
        "description": question.and_then(|question| question.profile.description.as_deref()),
        "backends": requirements.map(|requirement| requirement.backend.key).collect::<Vec<_>>(),
        "mistakes": mistakes.collect::<Vec<_>>(),
    })
}

/// Refuses every file that a profile names.
struct NoFiles;

const NO_FILES: &str = "a page cannot read files, so only the command can judge this";

impl FileLoader for NoFiles {
    fn open(&self, _: &Path) -> io::Result<Box<dyn Read>> {
        Err(io::Error::other(NO_FILES))
    }

    fn identity(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}
