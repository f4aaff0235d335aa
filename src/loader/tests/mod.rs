//! These tests build real programs and libraries, and ask the real loader wherever it can answer.

mod damaged;
#[cfg(feature = "_system-tests")]
mod installed;
mod random;
mod root_folder;
mod rules;
#[cfg(feature = "_system-tests")]
mod windows;
mod workshop;
