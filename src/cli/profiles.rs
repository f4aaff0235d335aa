//! `gpugate profiles`.

use anyhow::Result;

use super::args::{Global, ProfilesAction};
use super::requirements::gather;
use crate::generate;
use crate::profile::{Disk, Profile, ProfileError, builtin};
use crate::question::Question;
use crate::text::printable;

pub(super) fn run(action: Option<&ProfilesAction>, global: &Global) -> Result<String> {
    match action.unwrap_or(&ProfilesAction::List) {
        ProfilesAction::List => {
            let width = builtin::names().map(str::len).max().unwrap_or(0);
            let line = |name| {
                Ok(format!("{name:width$}  {}\n", Profile::builtin(name)?.description.unwrap_or_default()))
            };
            builtin::names().map(line).collect()
        }
        ProfilesAction::Show { profile } => Ok(Profile::load(profile, &Disk)?.to_toml()),
        ProfilesAction::Lint { profiles } => {
            let mut errors = Vec::new();
            let opened = gather(
                profiles.iter().map(|path| Question::ask_here(Profile::load(path, &Disk)?)),
                &mut errors,
            );
            errors
                .extend(opened.into_iter().map(|question| ProfileError::new(question.profile.misspellings)));
            ProfileError::join(errors)?;
            let valid = profiles.iter().filter(|_| !global.quiet);
            Ok(valid.map(|path| format!("{}: ok\n", printable(&path.to_string_lossy()))).collect())
        }
        ProfilesAction::Schema => Ok(format!("{:#}\n", generate::profile_schema())),
    }
}
