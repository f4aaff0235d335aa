//! Works out which commands a shell script runs, and with which variables and working folder, without running any.
//!
//! What only a real run would show, such as a program's output, is an unknown part of a word. A branch that depends on
//! one is taken both ways.

// Each group imports only from those above it.
mod parse;
mod state;

mod conditions;
mod utilities;

mod words;

mod builtins;

mod running;

mod control_flow;
mod interpreter;
mod simple_commands;

pub(super) use interpreter::{Script, interpret};
pub(super) use utilities::is_harmless;
