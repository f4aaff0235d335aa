//! The child's side: it does one job, which may load a driver's library, and sends the result to the parent.
//!
//! The child is started as `PROGRAM __probe JOB`, where `JOB` is JSON. Each line that it sends starts with a marker.

use std::error::Error;
use std::ffi::c_void;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;

use serde::de::DeserializeOwned;

use super::os;
use crate::model::Library;

/// The first argument of a process that is started as a worker.
pub(super) const ARGUMENT: &str = "__probe";
/// The marker of a line that holds what to report should the child get no further.
pub(super) const SO_FAR: &str = "gpugate-so-far ";
/// The marker of the line that holds the final result.
pub(super) const DONE: &str = "gpugate-done ";
/// The marker of a line that says why the job was not begun.
pub(super) const NOT_STARTED: &str = "gpugate-not-started ";

/// In a process that was started as a worker, does the job and never returns. `work` returns its result as one line.
/// Through its second argument it can send results so far. If it then crashes or hangs, the parent uses the last one.
pub(crate) fn serve_if_child<Job: DeserializeOwned>(work: fn(Job, &dyn Fn(String)) -> String) {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let Some(job) = arguments.next().and_then(|job| serde_json::from_str(job.to_str()?).ok()) else { return };
    let Ok(channel) = os::channel_to_parent() else { return };
    match os::become_child(&channel) {
        Ok(()) => send(&channel, DONE, &work(job, &|so_far| send(&channel, SO_FAR, &so_far))),
        Err(error) => send(&channel, NOT_STARTED, &error.to_string()),
    }
    os::exit_at_once();
}

fn send(mut channel: &File, marker: &str, result: &str) {
    // The first newline ends any stray output. If the write fails, the parent is gone and there is nobody to tell.
    let _ = channel.write_all(format!("\n{marker}{result}\n").as_bytes());
}

/// A driver's shared library that a child has loaded. It is never unloaded, since that would run its destructors.
pub(crate) struct Loaded(ManuallyDrop<libloading::Library>);

#[allow(unsafe_code, reason = "loading a library runs its code")]
impl Loaded {
    /// Loads a library by the name that a program would use. The error is the system loader's own message.
    pub fn open(name: &str) -> Result<Self, String> {
        // SAFETY: this runs only in a child process, which the parent can lose if the library's
        // initialisers misbehave.
        match unsafe { libloading::Library::new(name) } {
            Ok(library) => Ok(Self(ManuallyDrop::new(library))),
            Err(error) => {
                let reason = error.source().map_or_else(|| error.to_string(), ToString::to_string);
                Err(if reason.contains(name) { reason } else { format!("{name}: {reason}") })
            }
        }
    }

    /// Looks up one of the library's functions.
    ///
    /// # Safety
    /// `F` must be the symbol's function pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and the library stays loaded.
        unsafe { self.0.get::<F>(name).ok().map(|symbol| *symbol) }
    }

    /// Finds the library's real file through one of its symbols. The version is the end of a name such as
    /// `libdriver.so.550.54.15`.
    pub fn describe(&self, symbol: &str) -> Option<Library> {
        // SAFETY: the address is only looked up, never called.
        let path = os::library_of(unsafe { self.function::<*const c_void>(symbol) }?)?;
        let path = path.display().to_string();
        let version =
            path.rsplit_once(".so.").map(|(_, version)| version).filter(|version| version.contains('.'));
        Some(Library { version: version.map(str::to_owned), path })
    }
}
