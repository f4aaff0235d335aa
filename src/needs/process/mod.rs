//! What the libraries of one process ask of a machine. A program and a Python package are both judged this way.

// Each group imports only from those above it.
pub(super) mod nearby;
mod user_runtime;

pub(super) mod load_failures;

mod driver;

pub(super) mod gpu;
