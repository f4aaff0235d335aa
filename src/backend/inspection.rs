//! What `inspect` says alike of each vendor's machine code.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::text::{counted, printable};

#[derive(Serialize)]
pub(super) struct File {
    pub name: String,
    pub modules: usize,
}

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

/// A line for each architecture. Each GPU comes with the name of its own.
pub(super) fn write_gpus<'a>(
    f: &mut fmt::Formatter<'_>,
    gpus: impl Iterator<Item = (&'a str, String)>,
) -> fmt::Result {
    let (gpus, mut listed) = (Vec::from_iter(gpus), BTreeSet::new());
    for (architecture, _) in gpus.iter().filter(|(architecture, _)| listed.insert(*architecture)) {
        let alike = gpus.iter().filter(|(own, _)| own == architecture).map(|(_, gpu)| gpu.as_str());
        writeln!(f, "    {architecture}: {}", Vec::from_iter(alike).join(", "))?;
    }
    Ok(())
}
