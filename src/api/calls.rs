//! The pure calls: reading a pasted report, judging a snapshot, choosing among profiles and wording a verdict.

use super::profile::Profile;
use crate::eval::{self, JudgedMachine, Outcome, Verdict};
use crate::load::{Machine, SnapshotError, read_bytes};
use crate::model::Snapshot;

impl Snapshot {
    /// Reads anything that `--from` reads in a file: the output of GPU tools, logs, or snapshots. There is
    /// a snapshot for each machine, and at least one. A machine that gives no name is named as if it came
    /// from a file called `name`.
    ///
    /// ```
    /// use gpugate::Snapshot;
    ///
    /// let pasted = "$ nvidia-smi -L\nGPU 0: Tesla T4 (UUID: GPU-5a3b1c2d-0000-1111-2222-333344445555)\n";
    /// let machines = Snapshot::from_report("desktop.txt", pasted)?;
    /// assert_eq!(machines[0].machine(), Some("desktop"));
    /// assert!(machines[0].to_json().contains("Tesla T4"));
    ///
    /// assert!(Snapshot::from_report("laptop.txt", "It does not work.").is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If it holds no report, is over a limit, or has a snapshot that cannot be read.
    pub fn from_report(name: &str, content: impl AsRef<[u8]>) -> Result<Vec<Self>, SnapshotError> {
        let mut snapshots = Vec::new();
        read_bytes(name, content.as_ref(), |Machine { name, snapshot, unreadable }| match unreadable {
            Some(unreadable) => Err(SnapshotError::Unreadable(unreadable.message)),
            None => {
                snapshots.push(Self { machine: Some(name), ..snapshot });
                Ok(())
            }
        })?;
        if snapshots.is_empty() {
            return Err(SnapshotError::Unreadable(format!("{name} holds no machine")));
        }
        Ok(snapshots)
    }
}

/// Judges one machine.
pub fn evaluate(profile: &Profile, snapshot: &Snapshot) -> Verdict {
    eval::evaluate(&profile.0, snapshot)
}

/// What [`pick`] found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Pick<'a> {
    /// This profile passes, and all before it fail.
    Passes(&'a Profile),
    /// It cannot be told whether this profile passes, and all before it fail. A later one might be the wrong choice.
    Undecided(&'a Profile),
    /// Every profile fails.
    AllFail,
}

/// The first of `profiles` that passes, as `gpugate pick` chooses it.
///
/// The error of a program in a pasted report does not count here, since the question is which other
/// build would run.
///
/// ```
/// use gpugate::{Pick, Profile, Snapshot, pick};
///
/// let snapshot = Snapshot::from_json(r#"{"schema": 1, "host": {"memory": 17179869184}, "backends": {}}"#)?;
/// let models = [
///     Profile::from_toml("large", r#"host.memory = ">= 64 GiB""#)?,
///     Profile::from_toml("small", r#"host.memory = ">= 8 GiB""#)?,
/// ];
/// assert!(matches!(pick(&models, &snapshot), Pick::Passes(model) if model.name() == "small"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub fn pick<'a>(profiles: &'a [Profile], snapshot: &Snapshot) -> Pick<'a> {
    let decide =
        |profile: &'a Profile| match eval::evaluate(&profile.0.clone().choosing_build(), snapshot).outcome {
            Outcome::Pass => Some(Pick::Passes(profile)),
            Outcome::Fail => None,
            Outcome::Unknown | Outcome::Skipped => Some(Pick::Undecided(profile)),
        };
    profiles.iter().find_map(decide).unwrap_or(Pick::AllFail)
}

/// The formats of [`render`], which are those of `gpugate check --format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Every platform and device, for people.
    Text,
    /// A few plain lines: what was found, what is needed and what to do.
    Brief,
    /// One JSON document.
    Json,
    /// Tables in Markdown.
    Markdown,
}

/// The verdict that [`evaluate`] gives, as `gpugate check` prints it without colour.
///
/// ```
/// use gpugate::{Format, Profile, Snapshot, render};
///
/// let profile = Profile::from_toml("trainer", r#"host.memory = ">= 64 GiB""#)?;
/// let snapshot = Snapshot::from_json(r#"{"schema": 1, "host": {"memory": 17179869184}, "backends": {}}"#)?;
/// let report = render(&profile, &snapshot, Format::Brief);
/// assert!(report.starts_with("Needed: memory of 64 GiB or more (this computer has 16 GiB)"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub fn render(profile: &Profile, snapshot: &Snapshot, format: Format) -> String {
    let format = match format {
        Format::Text => crate::render::Format::Text,
        Format::Brief => crate::render::Format::Brief,
        Format::Json => crate::render::Format::Json,
        Format::Markdown => crate::render::Format::Markdown,
    };
    let (questions, name) = (std::slice::from_ref(&profile.0), snapshot.machine().unwrap_or("unnamed"));
    format.of_machine(questions, &JudgedMachine::new(name.to_owned(), snapshot.clone(), questions))
}
