//! The library's public calls. They only wire the stages together, and keep working once released.

mod calls;
#[cfg(feature = "probe")]
mod prober;
mod profile;

pub use calls::{Format, Pick, evaluate, pick, render};
#[cfg(feature = "probe")]
pub use prober::{ProbeError, Prober};
pub use profile::{Need, Profile};
