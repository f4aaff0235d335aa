//! The public [`Profile`], and what can be added to one.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::packages::LockOptions;
use crate::needs::{Setting, Target};
use crate::profile::{self, Disk, ProfileError, Rule};
use crate::question::Question;

/// What a program needs of a machine, with everything that it `extends` resolved.
#[derive(Clone, Debug)]
pub struct Profile(pub(crate) Question);

impl Profile {
    /// One of the profiles that `gpugate profiles list` shows.
    ///
    /// # Errors
    /// If there is none of that name.
    pub fn builtin(name: &str) -> Result<Self, ProfileError> {
        Question::ask_here(profile::Profile::builtin(name)?).map(Self)
    }

    /// Reads a profile and the files that it extends.
    ///
    /// # Errors
    /// With every mistake found in them.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, ProfileError> {
        Question::ask_here(profile::Profile::from_file(path.as_ref())?).map(Self)
    }

    /// Reads a profile from text. Paths in it are relative to the current directory.
    ///
    /// # Errors
    /// With every mistake found in it.
    pub fn from_toml(name: &str, text: &str) -> Result<Self, ProfileError> {
        Question::ask_here(profile::Profile::parse(name, text, &Disk)?).map(Self)
    }

    /// A profile that requires only `need`.
    ///
    /// # Errors
    /// As [`Profile::with`].
    pub fn from_need(name: &str, need: Need) -> Result<Self, ProfileError> {
        Self(Question::of_rules(profile::Profile::empty(name))).with(need)
    }

    /// The profile, with one more requirement. The files that it names are read now.
    ///
    /// ```
    /// use gpugate::{Need, Profile};
    ///
    /// let profile = Profile::from_need("trainer", Need::rule("host.memory >= 16 GiB"))?
    ///     .with(Need::program(std::env::current_exe()?))?;
    ///
    /// let mistake = profile.with(Need::rule("host.memroy >= 1 GiB")).unwrap_err();
    /// assert!(mistake.to_string().contains("did you mean `memory`?"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a rule has a mistake, or a file cannot be read or holds nothing to judge. What would keep a
    /// program from starting is no error: it is a finding of the verdict.
    pub fn with(self, need: Need) -> Result<Self, ProfileError> {
        let Question { mut profile, targets, .. } = self.0;
        let mut already_read: HashMap<_, _> =
            targets.into_iter().map(|read| (read.named.target, read.needs)).collect();
        match need.0 {
            Addition::Rule(text) => {
                let (backend, rule) = Rule::from_argument(&text)?;
                profile.add_rule(backend, rule);
            }
            Addition::Target(target) => {
                // A target that is named again is read again.
                already_read.remove(&target);
                profile.add_target(target);
            }
        }
        let read = |target: &Target| match already_read.get(target) {
            Some(needs) => Ok(Arc::clone(needs)),
            None => target.read(&Setting::on_this_machine()).map(Arc::new),
        };
        Question::ask_one(profile, read).map(Self)
    }

    /// The built-in's name, or the file's without `.toml`.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The profile's `description`.
    pub fn description(&self) -> Option<&str> {
        self.0.profile.description.as_deref()
    }
}

/// One more requirement, for [`Profile::with`] or [`Profile::from_need`].
#[derive(Clone, Debug)]
pub struct Need(Addition);

#[derive(Clone, Debug)]
enum Addition {
    Rule(String),
    Target(Target),
}

impl Need {
    /// As `--require`: a rule such as `host.memory >= 16 GiB`.
    pub fn rule(rule: impl Into<String>) -> Self {
        Self(Addition::Rule(rule.into()))
    }

    /// As `--binary`: the GPU code in a program, library, wheel, shader or folder must load on the device.
    pub fn binary(path: impl Into<PathBuf>) -> Self {
        Self(Addition::Target(Target::Binary(path.into())))
    }

    /// As `--program`: the program must start on this machine. It is never run or loaded.
    pub fn program(path: impl Into<PathBuf>) -> Self {
        Self(Addition::Target(Target::program(path)))
    }

    /// As the words after `--`: all that this command starts must work. It is followed, and never run.
    pub fn command(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self(Addition::Target(Target::command(words)))
    }

    /// As `--lock`: the GPU packages of a `uv.lock`, `pylock.toml`, `poetry.lock` or requirements file must work once they
    /// are installed.
    pub fn lock(path: impl Into<PathBuf>, options: &LockOptions) -> Self {
        Self(Addition::Target(Target::Lock(options.for_lock(path.into()))))
    }

    /// As `--python` and `--package`: these packages of an environment or interpreter must work on this
    /// machine. With no `packages`, each GPU package that is installed must.
    pub fn python(environment: impl Into<PathBuf>, packages: &[&str]) -> Self {
        let packages = packages.iter().map(|name| (*name).to_owned()).collect();
        Self(Addition::Target(Target::python(Some(environment.into()), packages)))
    }
}
