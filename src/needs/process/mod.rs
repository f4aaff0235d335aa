//! Works out what the libraries of one modelled process ask of a machine. Programs and Python packages share this code.

// Each group imports only from those above it.
mod nearby;
mod user_runtime;

pub(super) mod load_failures;

pub(super) mod driver;

pub(super) mod gpu;
