//! The machine itself, apart from its drivers.

#[cfg(feature = "probe")]
mod bus;
#[cfg(feature = "probe")]
mod cgroup;
#[cfg(feature = "probe")]
pub(crate) mod evidence;
#[cfg(feature = "probe")]
pub(crate) mod facts;
pub(crate) mod libraries;
#[cfg(feature = "probe")]
mod processor;
pub(crate) mod python;
pub(crate) mod start;
mod target;

pub(crate) use target::StartTarget;
