//! The library's public calls. They only wire the stages together, and keep working once released.

mod packages;

mod calls;
#[cfg(feature = "probe")]
mod prober;
mod profile;

pub use calls::{Format, Pick, evaluate, pick, render};
#[cfg(not(target_family = "wasm"))]
pub use packages::recommend;
pub use packages::{LockOptions, RecommendError, RecommendOptions};
#[cfg(feature = "probe")]
pub use prober::{ProbeError, Prober};
pub use profile::{Need, Profile};
