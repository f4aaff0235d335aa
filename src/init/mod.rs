//! Writes the profile that `gpugate init` prints: the highest requirements that some known-good machines all meet.
//!
//! A [`Survey`] takes the machines one at a time, and keeps the [`minimum`] that they offer for each backend.
//! With `--pin` the profile also requires the values that they share, which [`pin`] and [`model_pins`] find.

mod broken;
mod build;
mod minimum;
mod model_pins;
mod pin;
mod survey;

pub(crate) use broken::BrokenMachines;
pub(crate) use build::BuildSections;
pub(crate) use survey::Survey;
