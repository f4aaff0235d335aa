//! Choosing among builds.

use crate::eval::{Outcome, evaluate};
use crate::model::Snapshot;
use crate::profile::Profile;

/// What [`pick`] found.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Pick<'a> {
    /// It passes, and all before it fail.
    Passes(&'a Profile),
    /// All before it fail, and it cannot be told whether it passes. A later one might be the wrong choice.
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
    let decide = |profile: &'a Profile| match evaluate(&profile.clone().choosing_build(), snapshot).outcome {
        Outcome::Pass => Some(Pick::Passes(profile)),
        Outcome::Fail => None,
        Outcome::Unknown | Outcome::Skipped => Some(Pick::Undecided(profile)),
    };
    profiles.iter().find_map(decide).unwrap_or(Pick::AllFail)
}
