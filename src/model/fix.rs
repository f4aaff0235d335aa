//! What a user can do about a problem, as values.
//!
//! Whatever combines or adapts advice looks at the kind of each [`Step`], and never at its words. The words are
//! put together by `Display`, when a verdict gets its hints.

use std::borrow::Cow;
use std::fmt;

use super::version::Version;
use crate::text::{Shell, ShellCommand, capitalised};

/// Text that is usually a literal.
type Text = Cow<'static, str>;

/// The steps that solve one problem, in the order in which they are shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fix {
    pub steps: Vec<Step>,
    pub author: Author,
    /// Whether it installs one of NVIDIA's wheels for a package. If the table of builds has that package, a verdict puts the
    /// chooser's fix in its place, which brings all such wheels at once and in versions that suit the other packages.
    pub installs_library: bool,
    /// Whether it is needed whichever builds are chosen, so that the chooser's fix does not take its place.
    pub is_for_any_build: bool,
}

/// Who wrote a fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Author {
    /// It is part of gpugate's code or data.
    Gpugate,
    /// It is the `hint` of a rule in a built-in profile.
    BuiltinProfile,
    /// It is the `hint` of a rule in a user's profile. No other rule's advice ever replaces it.
    User,
}

/// One thing to do, or to know, which is shown as one or more sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Install or update a driver.
    Driver(Box<DriverStep>),
    /// No driver solves the problem. Holds the sentence that says so.
    NoDriverHelps(Text),
    /// Run a command.
    Run(ShellCommand),
    /// Run a command, and a `remark` that ends the sentence, such as " as root".
    RunWithRemark { command: ShellCommand, remark: &'static str },
    /// Set an environment variable, or unset it if there is no value.
    SetVariable { name: &'static str, value: Option<String> },
    /// Use a build of the program that has code for a GPU's `target`. `detail` ends the sentence, as
    /// ", which takes a newer toolkit" does.
    RebuildFor { target: String, detail: String },
    /// Use a build that asks less of the driver. Holds its description, such as "a build without compression".
    UseOlderBuild(String),
    /// Install a build of this Python package that suits the machine and the other packages. A verdict puts the commands
    /// for that in its place.
    ChooseBuild(&'static str),
    /// Take the first of several fixes whose toolkit runs on the machine. Each comes with how the toolkit's name starts, such
    /// as `CUDA 13` or `ROCm`. A verdict puts that fix in its place, and without a machine the first is shown.
    ByToolkit(Vec<(&'static str, Fix)>),
    /// Whole sentences that gpugate only passes on.
    Advice(Text),
}

/// Advice to install or update a driver, in parts, so that a machine which gets its driver in an unusual way
/// can be told its own way.
///
/// The sentence reads `{lead}{action} {name} {release}{release_note}{packaging}{ending}`, as in
/// "If that fails, install the driver 550 or later (Debian: `apt install …`), then reboot."
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DriverStep {
    /// The words before the action, such as "If that fails, ".
    pub lead: Text,
    pub action: DriverAction,
    /// Whether the action's first letter is a capital, as it is at the start of a sentence.
    pub is_capitalised: bool,
    pub owner: DriverOwner,
    /// What the sentence calls the driver. It is empty where the release alone names it.
    pub name: Text,
    pub release: Option<DriverRelease>,
    /// The words after the release, such as " or later".
    pub release_note: Text,
    /// Words that are true only where the driver comes as an ordinary package.
    pub packaging: Text,
    /// The rest of the sentence, with its full stop.
    pub ending: Text,
    /// Whether the advice was written with WSL in mind, so that it is not adapted there.
    pub covers_wsl: bool,
    /// Whether the advice was written with a Jetson in mind, so that it is not adapted there.
    pub covers_jetson: bool,
}

/// What to do to a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DriverAction {
    Install,
    /// Install one, where the sentence first says that the installed driver is all that is in the way.
    InstallNewer,
    Reinstall,
    Update,
    Upgrade,
    UpdateOrReinstall,
    /// The advice is in words that do not fit the parts of a step, as a profile's may be. They are all in `lead`.
    Unparsed,
}

/// Whose driver a step is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DriverOwner {
    /// The driver of this vendor, which is given by its key, such as `nvidia`.
    Vendor(&'static str),
    /// The driver of whichever vendor made the machine's GPU.
    MakerOfGpu,
    /// The driver of the backend that the problem is about.
    Backend,
}

/// The oldest release of a driver that will do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DriverRelease {
    /// A driver's own number, with another for Windows if the machine's system is not known.
    Number { number: Version, on_windows: Option<Version> },
    /// The version of an API that the driver has to provide, where no number is known. `api` is the API's title.
    ForApi { api: &'static str, version: String },
}

impl Fix {
    pub fn new(steps: impl IntoIterator<Item = Step>) -> Self {
        let steps = steps.into_iter().collect();
        Self { steps, author: Author::Gpugate, installs_library: false, is_for_any_build: false }
    }

    /// Says to run a command, with a `remark` that ends the sentence, such as " as root".
    pub fn run(command: ShellCommand, remark: &'static str) -> Self {
        Step::RunWithRemark { command, remark }.into()
    }

    pub fn set_variable(name: &'static str, value: impl Into<String>) -> Self {
        Step::SetVariable { name, value: Some(value.into()) }.into()
    }

    pub fn unset_variable(name: &'static str) -> Self {
        Step::SetVariable { name, value: None }.into()
    }

    /// Says that no driver helps, in the usual words. What does help follows with [`Self::then`].
    pub fn no_driver_helps() -> Self {
        Step::NoDriverHelps("A newer driver would not help.".into()).into()
    }

    /// This fix, marked as one that installs a library.
    pub fn of_library(self) -> Self {
        Self { installs_library: true, ..self }
    }

    /// This fix, marked as one that no other build makes needless.
    pub fn for_any_build(self) -> Self {
        Self { is_for_any_build: true, ..self }
    }

    /// This fix, followed by the steps of `next`.
    pub fn then(mut self, next: impl Into<Self>) -> Self {
        self.steps.extend(next.into().steps);
        self
    }

    /// About how many bytes it takes in memory. Only the texts that a profile's `hint` can make long are counted.
    pub fn size(&self) -> usize {
        let text_size = |step: &Step| match step {
            Step::Driver(driver) => size_of::<DriverStep>() + driver.lead.len() + driver.ending.len(),
            Step::NoDriverHelps(text) | Step::Advice(text) => text.len(),
            _ => 0,
        };
        size_of_val(&self.steps[..]) + self.steps.iter().map(text_size).sum::<usize>()
    }

    /// Lists the lines that carry it out in the machine's shell. There are none if one of them is not safe to paste.
    pub fn commands(&self) -> Vec<String> {
        let lines = self.steps.iter().filter_map(Step::command).map(ShellCommand::into_line);
        lines.collect::<Option<_>>().unwrap_or_default()
    }

    /// Returns its steps with each run of commands made into one, so that a person has one line to copy. PowerShell 5
    /// cannot join commands.
    fn with_commands_joined(&self) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for step in &self.steps {
            match (steps.last_mut(), step) {
                (Some(Step::Run(first)), Step::Run(next)) if Shell::LOCAL == Shell::Posix => {
                    *first = first.clone().and_then(next.clone())
                }
                _ => steps.push(step.clone()),
            }
        }
        steps
    }

    /// Names the package for which it leaves a build to be chosen, if there is one.
    pub fn package_to_choose(&self) -> Option<&'static str> {
        self.steps
            .iter()
            .find_map(|step| if let Step::ChooseBuild(package) = step { Some(*package) } else { None })
    }

    /// Whether it says that no driver solves the problem.
    pub fn rules_out_drivers(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::NoDriverHelps(_)))
    }

    /// Whether it names a driver to install, or says that none helps.
    pub fn decides_on_driver(&self) -> bool {
        let names_release = |step: &Step| matches!(step, Step::Driver(driver) if driver.release.is_some());
        self.rules_out_drivers() || self.steps.iter().any(names_release)
    }
}

impl Step {
    /// The command that carries it out, if it is one.
    fn command(&self) -> Option<ShellCommand> {
        match self {
            Self::Run(command) | Self::RunWithRemark { command, .. } => Some(command.clone()),
            Self::SetVariable { name, value: Some(value) } => Some(ShellCommand::export(name, value)),
            Self::SetVariable { name, value: None } => Some(Shell::LOCAL.command(["unset", name])),
            _ => None,
        }
    }

    /// The number of the driver that this step says to install, if it names one.
    pub fn driver_to_install(&self) -> Option<&Version> {
        let Self::Driver(step) = self else { return None };
        match (step.action, &step.release) {
            (
                DriverAction::Install | DriverAction::InstallNewer,
                Some(DriverRelease::Number { number, .. }),
            ) => Some(number),
            _ => None,
        }
    }
}

impl DriverStep {
    /// A sentence of its own, such as "Install the GPU's driver."
    pub fn new(action: DriverAction, owner: DriverOwner, name: impl Into<Text>) -> Self {
        Self {
            lead: "".into(),
            action,
            is_capitalised: true,
            owner,
            name: name.into(),
            release: None,
            release_note: "".into(),
            packaging: "".into(),
            ending: ".".into(),
            covers_wsl: false,
            covers_jetson: false,
        }
    }

    /// A sentence about the driver that the problem's message names, such as "Update that driver."
    pub fn for_named_driver(action: DriverAction) -> Self {
        Self::new(action, DriverOwner::Backend, "that driver")
    }

    /// Names `release`, or any later one.
    pub fn at_least(self, release: DriverRelease) -> Self {
        Self { release: Some(release), release_note: " or later".into(), ..self }
    }

    pub fn with_lead(self, lead: impl Into<Text>) -> Self {
        Self { lead: lead.into(), is_capitalised: false, ..self }
    }

    pub fn with_packaging(self, packaging: impl Into<Text>) -> Self {
        Self { packaging: packaging.into(), ..self }
    }

    pub fn with_ending(self, ending: impl Into<Text>) -> Self {
        Self { ending: ending.into(), ..self }
    }
}

impl From<Step> for Fix {
    fn from(step: Step) -> Self {
        Self::new([step])
    }
}

impl From<DriverStep> for Fix {
    fn from(step: DriverStep) -> Self {
        Step::Driver(Box::new(step)).into()
    }
}

impl From<ShellCommand> for Fix {
    fn from(command: ShellCommand) -> Self {
        Step::Run(command).into()
    }
}

impl From<String> for Fix {
    fn from(advice: String) -> Self {
        Step::Advice(advice.into()).into()
    }
}

impl From<&str> for Fix {
    fn from(advice: &str) -> Self {
        advice.to_owned().into()
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = None;
        for step in &self.with_commands_joined() {
            if previous.is_some() {
                f.write_str(" ")?;
            }
            match step {
                Step::Driver(step) => step.fmt(f),
                Step::NoDriverHelps(text) | Step::Advice(text) => f.write_str(text),
                Step::Run(command) if matches!(previous, Some(&Step::Run(_))) => {
                    write!(f, "Then run {command}.")
                }
                Step::RunWithRemark { command, remark } => write!(f, "Run {command}{remark}."),
                Step::Run(_) | Step::SetVariable { .. } => {
                    step.command().map_or(Ok(()), |command| write!(f, "Run {command}."))
                }
                Step::ByToolkit(options) => options.first().map_or(Ok(()), |(_, fix)| fix.fmt(f)),
                Step::ChooseBuild(package) => {
                    write!(f, "Install the build that `gpugate recommend {package}` names for the machine.")
                }
                Step::RebuildFor { target, detail } => write!(f, "Use a build for {target}{detail}."),
                Step::UseOlderBuild(build) if matches!(previous, Some(&Step::Driver(_))) => {
                    write!(f, "Or use {build}.")
                }
                Step::UseOlderBuild(build) => write!(f, "Use {build}."),
            }?;
            previous = Some(step);
        }
        Ok(())
    }
}

impl DriverAction {
    /// The words that say it, in the middle of a sentence.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::InstallNewer => "a newer driver would help: install",
            Self::Reinstall => "reinstall",
            Self::Update => "update",
            Self::Upgrade => "upgrade",
            Self::UpdateOrReinstall => "update or reinstall",
            Self::Unparsed => "",
        }
    }
}

impl fmt::Display for DriverStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = self.action.verb();
        write!(f, "{}{}", self.lead, if self.is_capitalised { capitalised(verb) } else { verb.to_owned() })?;
        if !self.name.is_empty() {
            write!(f, " {}", self.name)?;
        }
        match &self.release {
            Some(DriverRelease::Number { number, on_windows: None }) => write!(f, " {number}")?,
            Some(DriverRelease::Number { number, on_windows: Some(on_windows) }) => {
                write!(f, " {number} (Linux), {on_windows} (Windows)")?;
            }
            Some(DriverRelease::ForApi { api, version }) => write!(f, " {api} {version}")?,
            None => {}
        }
        write!(f, "{}{}{}", self.release_note, self.packaging, self.ending)
    }
}
