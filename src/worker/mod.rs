//! Runs jobs in child processes with a deadline, so that a driver which crashes or hangs costs only its own answer.
//! It knows nothing of what the jobs are.

mod child;
pub(crate) mod os;
mod parent;

pub(crate) use child::{Loaded, serve_if_child};
pub(crate) use parent::{Answer, Ending, Task, Workers, running_program};
