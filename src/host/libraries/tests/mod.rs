//! These tests build real programs and libraries, and ask the real loader wherever it can answer.

mod cache;
mod damaged;
mod installed;
mod random;
mod rules;
mod windows;
mod workshop;
