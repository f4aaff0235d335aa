//! A verdict in words.

use crate::eval::JudgedMachine;
use crate::model::Snapshot;
use crate::profile::Profile;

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

/// The verdict that [`evaluate`](crate::evaluate) gives, as `gpugate check` prints it without colour.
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
    let (profiles, name) = (std::slice::from_ref(profile), snapshot.machine().unwrap_or("unnamed"));
    format.of_machine(profiles, &JudgedMachine::new(name.to_owned(), snapshot.clone(), profiles))
}
