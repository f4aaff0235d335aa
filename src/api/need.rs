//! Adding to a profile what the command's flags add.

use std::path::PathBuf;

use crate::needs::Target;
use crate::needs::python::PythonTarget;
use crate::profile::{Binary, Disk, Mistake, NamedStart, Profile, ProfileError, Rule};

/// One more requirement, for [`Profile::with`] or [`Profile::from_need`].
#[derive(Clone, Debug)]
pub struct Need(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Rule(String),
    Binary(PathBuf),
    Needs(Target),
}

impl Need {
    /// As `--require`: a rule such as `host.memory >= 16 GiB`.
    pub fn rule(rule: impl Into<String>) -> Self {
        Self(Kind::Rule(rule.into()))
    }

    /// As `--binary`: the GPU code in a program, library, wheel, shader or folder must load on the device.
    pub fn binary(path: impl Into<PathBuf>) -> Self {
        Self(Kind::Binary(path.into()))
    }

    /// As `--program`: the program must start on this machine. It is never run or loaded.
    pub fn program(path: impl Into<PathBuf>) -> Self {
        Self(Kind::Needs(Target::Program { path: path.into(), optional: Vec::new() }))
    }

    /// As `--python` and `--package`: these packages of an environment or interpreter must work on this
    /// machine. With no `packages`, each GPU package that is installed must.
    pub fn python(environment: impl Into<PathBuf>, packages: &[&str]) -> Self {
        Self(Kind::Needs(Target::Python(PythonTarget {
            environment: Some(environment.into()),
            packages: packages.iter().map(|name| (*name).to_owned()).collect(),
            ..PythonTarget::default()
        })))
    }
}

impl Profile {
    /// A profile that requires only `need`.
    ///
    /// # Errors
    /// As [`Profile::with`].
    pub fn from_need(name: &str, need: Need) -> Result<Self, ProfileError> {
        Self::empty(name).with(need)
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
    pub fn with(mut self, need: Need) -> Result<Self, ProfileError> {
        match need.0 {
            Kind::Rule(text) => {
                let (backend, rule) = Rule::from_argument(&text)?;
                self.add_rule(backend, rule);
            }
            Kind::Binary(path) => {
                self.add_binary(&Binary::read(&path).map_err(|error| Mistake::new(format!("{error:#}")))?);
            }
            Kind::Needs(target) => {
                let named = NamedStart { target, place: None };
                self.read_start(&named, &Disk)?;
                self.starts.push(named);
            }
        }
        Ok(self)
    }
}
