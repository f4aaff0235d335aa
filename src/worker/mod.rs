//! Child processes with a deadline, in which drivers are loaded. It knows nothing of their jobs.

mod child;
mod library;
pub(crate) mod os;
mod parent;

pub(crate) use child::serve_if_child;
pub(crate) use library::Loaded;
pub(crate) use parent::{Answer, Ending, Task, Workers, own_program};
