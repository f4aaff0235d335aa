//! A driver's shared library, opened by the name that a program would use.

#![allow(unsafe_code, reason = "loading a library runs its code")]

use std::error::Error;
use std::ffi::c_void;
use std::mem::ManuallyDrop;

use super::os;
use crate::model::Library;

/// Never unloaded: that would run the driver's destructors.
pub(crate) struct Loaded(ManuallyDrop<libloading::Library>);

impl Loaded {
    /// The error is the system loader's own message.
    pub fn open(name: &str) -> Result<Self, String> {
        // SAFETY: this is a child process, there to be lost if the library's initialisers misbehave.
        match unsafe { libloading::Library::new(name) } {
            Ok(library) => Ok(Self(ManuallyDrop::new(library))),
            Err(error) => {
                let reason = error.source().map_or_else(|| error.to_string(), ToString::to_string);
                Err(if reason.contains(name) { reason } else { format!("{name}: {reason}") })
            }
        }
    }

    /// # Safety
    /// `F` must be the symbol's function pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        unsafe { self.0.get::<F>(name).ok().map(|symbol| *symbol) }
    }

    /// Where the library really is, found through one of its symbols.
    pub fn describe(&self, symbol: &str) -> Option<Library> {
        // SAFETY: the address is only looked up, never called.
        let path = os::library_of(unsafe { self.function::<*const c_void>(symbol) }?)?;
        let path = path.display().to_string();
        let version =
            path.rsplit_once(".so.").map(|(_, version)| version).filter(|version| version.contains('.'));
        Some(Library { version: version.map(str::to_owned), path })
    }
}
