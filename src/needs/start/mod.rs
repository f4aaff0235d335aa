//! What this machine's files say about a start: the libraries that would be loaded, and what they
//! ask of GPUs. The result is plain data, which a profile takes in as rules.

// Each group imports only from those above it.
mod trial;

mod result;
mod setting;

pub(super) mod command;
pub(crate) mod nearby;

pub(crate) mod problems;
mod user_runtime;

mod driver;
pub(crate) mod gpu;

pub(super) mod program;

mod describe;

pub(crate) use describe::ProgramNeeds;
pub(crate) use result::{DeviceNeed, HostDemand, OtherBuilds, Start};
pub(crate) use setting::StartSetting;
pub(crate) use trial::Trial;
