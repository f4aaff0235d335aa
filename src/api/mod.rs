//! What the library offers besides `evaluate` and its types. Wiring only, and frozen once released.

mod need;
mod pick;
#[cfg(feature = "probe")]
mod prober;
mod render;
mod report;

pub use need::Need;
pub use pick::{Pick, pick};
#[cfg(feature = "probe")]
pub use prober::{ProbeError, Prober};
pub use render::{Format, render};
