//! A profile and a snapshot to a verdict. Pure: no I/O, no clock, no colour.

mod advice;
mod assumptions;
mod budget;
mod causes;
mod connected;
mod count;
mod coverage;
mod devices;
mod found;
mod gpu_code;
mod judged;
mod machine;
mod own_runtime;
mod reported;
mod rule;
mod selection;
mod start;
mod start_machine;
mod truth;
mod unavailable;
mod vendors;
mod verdict;
mod wording;

pub(crate) use causes::backend_causes;
pub(crate) use connected::joins_all;
pub(crate) use coverage::{Coverage, TargetGpu};
pub(crate) use judged::JudgedMachine;
pub use machine::evaluate;
pub(crate) use selection::DeviceSelection;
pub(crate) use unavailable::Unavailable;
pub(crate) use verdict::Figures;
pub use verdict::{BackendVerdict, DeviceVerdict, Finding, Outcome, PlatformVerdict, Severity, Verdict};
