//! `gpugate profiles` and `gpugate facts`, which print what gpugate knows and probe nothing.

use anyhow::{Result, ensure};

use super::args::{Global, ProfilesAction};
use super::requirements::gather;
use crate::profile::{Disk, Profile, ProfileError, builtin};
use crate::question::Question;
use crate::text::{Glob, printable};
use crate::{backend, generate};

/// The most that the column of facts' names is padded to. A few names are twice as long as the others, and would
/// otherwise widen every line.
const WIDEST_NAME_COLUMN: usize = 52;

/// Returns the output of `gpugate profiles`.
pub(super) fn profiles(action: Option<&ProfilesAction>, global: &Global) -> Result<String> {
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

/// Returns the output of `gpugate facts`: a line for each fact whose name holds `pattern`.
pub(super) fn facts(pattern: Option<&str>) -> Result<String> {
    let pattern = pattern.unwrap_or("");
    let glob = Glob::new(&format!("*{pattern}*"));
    let all = backend::tables().flat_map(|table| table.facts.iter().map(|fact| (table.path(fact), fact)));
    let matching: Vec<_> = all.filter(|(path, _)| glob.matches(path)).collect();
    ensure!(!matching.is_empty(), "no fact matches `{pattern}`; `gpugate facts` lists them all");
    let width = matching.iter().map(|(path, _)| path.len()).max().unwrap_or(0).min(WIDEST_NAME_COLUMN);
    Ok(matching
        .iter()
        .map(|(path, fact)| {
            format!("{path:width$}  {:7}  {}\n", fact.kind.name(), generate::describe_fact(fact))
        })
        .collect())
}
