//! One rule: a condition that must hold, or a build that must load.

use std::path::Path;
use std::sync::Arc;

use super::condition::Condition;
use super::constraint::Constraint;
use super::diagnostic::Origin;
use super::hint::Hint;
use super::loader::FileLoader;
use crate::backend::{Backend, Demand, FileAccess, NamedBuild};
use crate::model::{FactRef, Level, Owner};
use crate::needs::{BuildFile, TargetKind};

/// One thing that is required of a host, a platform or a device.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// The id that `--waive` takes. It is not unique: a profile and its parent may both constrain one fact.
    pub id: String,
    /// What it is judged on: the innermost thing whose facts it names.
    pub level: Level,
    /// The rule applies only where this holds.
    pub when: Option<Condition>,
    pub check: Check,
    /// The rule's own `every`. No device that meets this may miss the rule, even one that `select` skips.
    pub every: Option<Condition>,
    pub policy: Policy,
    /// The line that it was written on. A built-in rule, or one from the command line, has none.
    pub origin: Option<Origin>,
    /// The sort of target whose files the rule was made from, if it was made from any.
    pub target: Option<TargetKind>,
    /// The Python package that it was made for, if it was made for one.
    pub owner: Option<Arc<Owner>>,
}

/// What a rule requires.
#[derive(Clone, Debug)]
pub(crate) enum Check {
    /// A condition on facts holds.
    Holds(Condition),
    /// Compiled code loads on the device.
    Loads(NamedBuild),
    /// The code in a file loads on the device. The file is one of the profile's targets, and once that has been
    /// read, a question has [`Self::Loads`] in place of this.
    LoadsFile {
        file: BuildFile,
        /// Whether the code is judged by the runtime that its program brings.
        has_bundled_runtime: bool,
    },
    /// A demand is met that comes from a program's libraries, or from a file of requirements in an API's own format.
    Meets(Arc<dyn Demand>),
}

impl Rule {
    /// Makes a rule about a build judge it by the runtime that its program brings, and not by the machine's.
    pub fn assume_bundled_runtime(&mut self) {
        match &mut self.check {
            Check::Loads(named) => named.assume_bundled_runtime(),
            Check::LoadsFile { has_bundled_runtime, .. } => *has_bundled_runtime = true,
            Check::Holds(_) | Check::Meets(_) => {}
        }
    }

    /// The rule for one line of a section, such as `memory = ">= 8 GiB"`, or for `--require`.
    pub fn on_fact(subject: FactRef, constraint: Constraint) -> Self {
        Self::new(subject.path(), None, Condition::Fact(subject, constraint), subject.table.level)
    }

    /// A rule that always applies, with the usual policy.
    pub fn checking(id: String, level: Level, check: Check) -> Self {
        Self {
            id,
            level,
            when: None,
            check,
            every: None,
            policy: Policy::default(),
            origin: None,
            target: None,
            owner: None,
        }
    }

    /// The rule that the condition `require` holds wherever `when` does. It is judged at the innermost level whose
    /// facts it names, and at `outermost` if they are all from further out.
    pub fn new(id: String, when: Option<Condition>, require: Condition, outermost: Level) -> Self {
        let named = when.iter().chain([&require]).flat_map(Condition::facts);
        let level = named.map(|subject| subject.table.level).fold(outermost, Level::max);
        Self { when, ..Self::checking(id, level, Check::Holds(require)) }
    }

    /// The rule that a build loads, for the `targets` of a `build` table or for `--binary`.
    pub fn on_build(build: NamedBuild) -> Self {
        let id = format!("{}.build", build.backend.key);
        let target = build.path.is_some().then_some(TargetKind::Binary);
        Self { target, ..Self::checking(id, Level::Device, Check::Loads(build)) }
    }

    /// The rule that the code in one of the `files` of a `build` table loads.
    pub fn on_build_file(file: BuildFile) -> Self {
        let id = format!("{}.build", file.backend.key);
        let check = Check::LoadsFile { file, has_bundled_runtime: false };
        Self { target: Some(TargetKind::Binary), ..Self::checking(id, Level::Device, check) }
    }

    /// The rule that a device meets a file of requirements in the backend's own format.
    pub fn on_file(backend: &Backend, path: &Path, loader: &dyn FileLoader) -> anyhow::Result<Self> {
        let Some(files) = &backend.requirement_files else {
            anyhow::bail!("{} has no files of requirements", backend.title)
        };
        let access = FileAccess { open: &|path| loader.open(path), beside: &|path| loader.beside(path) };
        let demand = (files.read)(path, &access)?;
        Ok(Self::checking(format!("{}.{}", backend.key, files.key), Level::Device, Check::Meets(demand)))
    }

    /// The build that it requires to load, if it is such a rule.
    pub fn build(&self) -> Option<&NamedBuild> {
        match &self.check {
            Check::Loads(build) => Some(build),
            _ => None,
        }
    }

    /// The file of requirements that it was read from, if it is such a rule.
    pub fn requirement_file(&self) -> Option<&Path> {
        match &self.check {
            Check::Meets(demand) => demand.source().map(|(path, _)| path),
            _ => None,
        }
    }

    /// The fact and the constraint of a rule that just constrains one fact, and has that fact's name as its id.
    /// Such a rule can be written as one line of a section, such as `memory = ">= 8 GiB"` in `[cuda.device]`.
    pub fn as_single_constraint(&self) -> Option<(FactRef, &Constraint)> {
        match (&self.when, &self.check) {
            (None, Check::Holds(Condition::Fact(subject, constraint)))
                if subject.table.level == self.level && subject.path() == self.id =>
            {
                Some((*subject, constraint))
            }
            _ => None,
        }
    }

    /// What it requires, if that is a condition.
    pub fn condition(&self) -> Option<&Condition> {
        match &self.check {
            Check::Holds(condition) => Some(condition),
            _ => None,
        }
    }

    /// Every fact that judging it may read.
    pub fn facts(&self) -> Vec<FactRef> {
        let mut facts: Vec<FactRef> =
            self.when.iter().chain(&self.every).flat_map(Condition::facts).collect();
        match &self.check {
            Check::Holds(condition) => facts.extend(condition.facts()),
            Check::Loads(build) => facts.extend(build.facts()),
            Check::LoadsFile { file, .. } => {
                facts.extend(file.backend.code.iter().flat_map(|code| code.facts()))
            }
            Check::Meets(demand) => facts.extend(demand.facts()),
        }
        facts
    }
}

/// What happens when a rule is missed or undecided.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    /// The author's words for a miss, which replace gpugate's.
    pub message: Option<String>,
    pub hint: Option<Hint>,
    pub if_missed: IfMissed,
    /// What becomes of the rule if the facts do not decide it. Without this it is unknown.
    pub if_unknown: Option<IfUnknown>,
}

/// What a miss of a rule does to the verdict. Profiles call it `severity`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum IfMissed {
    #[default]
    Fail,
    Warn,
    /// A miss makes a failure likely and not certain, so the verdict is unknown.
    Doubt,
}

impl IfMissed {
    /// The word for each in a profile.
    pub const WORDS: [(&str, Self); 3] =
        [("error", Self::Fail), ("warning", Self::Warn), ("unknown", Self::Doubt)];
}

/// What becomes of a rule that the facts do not decide.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum IfUnknown {
    Pass,
    Fail,
    /// The rule passes if its `when` is unknown, and stays unknown if it certainly applies.
    Skip,
}

impl IfUnknown {
    /// The word for each in a profile.
    pub const WORDS: [(&str, Self); 3] = [("pass", Self::Pass), ("fail", Self::Fail), ("skip", Self::Skip)];
}
