//! The machine itself, apart from its drivers.

#[cfg(feature = "probe")]
pub(crate) mod evidence;
#[cfg(feature = "probe")]
pub(crate) mod facts;
#[allow(dead_code, unused_imports, reason = "no command uses it yet")]
pub(crate) mod libraries;
