//! The machine itself, apart from its drivers.

#[cfg(feature = "probe")]
pub(crate) mod evidence;
#[cfg(feature = "probe")]
pub(crate) mod facts;
