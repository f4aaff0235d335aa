//! The machine itself, apart from its drivers.

#[cfg(feature = "probe")]
pub(crate) mod evidence;
#[cfg(feature = "probe")]
pub(crate) mod facts;
#[allow(dead_code, unused_imports, reason = "only Python environments will load libraries later")]
pub(crate) mod libraries;
pub(crate) mod start;
mod target;

pub(crate) use target::StartTarget;
