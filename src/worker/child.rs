//! The child's side: do one job, and send the result to the parent.

use std::fs::File;
use std::io::Write;

use serde::de::DeserializeOwned;

use super::os;

pub(super) const ARGUMENT: &str = "__probe";
/// Starts a line that holds what to report should the child get no further.
pub(super) const SO_FAR: &str = "gpugate-so-far ";
/// Starts the line that holds the final result.
pub(super) const DONE: &str = "gpugate-done ";
/// Starts a line that says why the job was not begun.
pub(super) const NOT_STARTED: &str = "gpugate-not-started ";

/// In a process that was started as a worker, does the job and never returns. `work` gives one line,
/// and can send earlier ones that stand should it get no further.
pub(crate) fn serve_if_child<Job: DeserializeOwned>(work: fn(Job, &dyn Fn(String)) -> String) {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let job = arguments.next().and_then(|job| serde_json::from_str(job.to_str()?).ok());
    let Some((job, channel)) = job.and_then(|job| Some((job, os::channel_to_parent().ok()?))) else { return };
    match os::become_child(&channel) {
        Ok(()) => send(&channel, DONE, &work(job, &|so_far| send(&channel, SO_FAR, &so_far))),
        Err(error) => send(&channel, NOT_STARTED, &error.to_string()),
    }
    os::exit_at_once();
}

fn send(mut channel: &File, marker: &str, result: &str) {
    // The first newline ends any stray output. If this fails the parent is gone, and nobody asks.
    let _ = channel.write_all(format!("\n{marker}{result}\n").as_bytes());
}
