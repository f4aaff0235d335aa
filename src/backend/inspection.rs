//! The parts of the `inspect` command's output that are alike for every vendor's machine code.

use std::fmt;

use serde::Serialize;

use crate::text::{counted, printable};

/// A file of a build, and the number of modules of GPU code in it.
#[derive(Serialize)]
pub(super) struct File {
    pub name: String,
    pub modules: usize,
}

/// A target, and the number of a build's modules that have code for it.
#[derive(Serialize)]
pub(super) struct TargetCount {
    pub target: String,
    pub modules: usize,
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.name), counted(self.modules, "module"))
    }
}

impl fmt::Display for TargetCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(&self.target), counted(self.modules, "module"))
    }
}

/// Writes a line for each architecture that lists its GPUs, such as `Ampere: 8.0, 8.6`. Each item of `gpus` is the
/// name of an architecture and the text for one GPU.
pub(super) fn write_gpus<'a>(
    f: &mut fmt::Formatter<'_>,
    gpus: impl Iterator<Item = (&'a str, String)>,
) -> fmt::Result {
    let mut architectures: Vec<(&str, Vec<String>)> = Vec::new();
    for (architecture, gpu) in gpus {
        match architectures.iter_mut().find(|(name, _)| *name == architecture) {
            Some((_, members)) => members.push(gpu),
            None => architectures.push((architecture, vec![gpu])),
        }
    }
    for (architecture, members) in architectures {
        writeln!(f, "    {architecture}: {}", members.join(", "))?;
    }
    Ok(())
}
