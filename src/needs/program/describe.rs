//! Describes a program's libraries and the devices that it needs for `inspect`, as text or as JSON.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::read::read_with_process;
use crate::loader::{FileId, Loaded, Process, Via, file_name, is_dynamically_linked_program};
use crate::needs::{DeviceNeed, Setting, ShownProblem};
use crate::system::System;
use crate::text::printable;

/// A program as `inspect` shows it. The names of the fields are keys of its JSON.
#[derive(Serialize)]
pub(crate) struct ProgramNeeds {
    path: String,
    /// The libraries that it loads as it starts, in the order of loading.
    libraries: Vec<ShownLibrary>,
    problems: Vec<ShownProblem>,
    devices: Vec<ShownDevice>,
}

/// A loaded library as `inspect` shows it.
#[derive(Serialize)]
struct ShownLibrary {
    name: String,
    /// Its file. A driver's library has none, since that belongs to the machine with the GPU.
    path: Option<String>,
    /// The setting that leads the loader to it, such as a RUNPATH or a variable.
    found_through: String,
    /// The name of the file that first asks for it.
    wanted_by: String,
    /// It is found in the system's own folders.
    system: bool,
}

/// The need for a device as `inspect` shows it.
#[derive(Serialize)]
struct ShownDevice {
    /// The key of the device's backend.
    backend: &'static str,
    /// What the text calls that backend.
    #[serde(skip)]
    title: &'static str,
    /// Why the device is needed, such as `app links libOpenCL.so.1`.
    reason: String,
    /// The GPU targets that the program, or anything that it links, has code for.
    targets: Vec<String>,
}

impl ProgramNeeds {
    /// Describes the file at `path`, if that is an executable, dynamically linked program for the system.
    pub fn of(system: &Arc<dyn System>, path: &Path) -> Result<Option<Self>> {
        if !system.may_execute(path) || !is_dynamically_linked_program(&**system, path) {
            return Ok(None);
        }
        // `inspect` judges no machine, so a driver that is missing here is no problem.
        let setting = Setting { drivers_elsewhere: true, ..Setting::on(system) };
        let (needs, Some(process)) = read_with_process(path, &[], &[], &setting)? else { return Ok(None) };
        let libraries =
            process.files().iter().filter(|file| !matches!(file.via, Via::Program | Via::Interpreter));
        Ok(Some(Self {
            path: path.display().to_string(),
            libraries: libraries.map(|file| ShownLibrary::new(file, &process)).collect(),
            problems: ShownProblem::all_but_notes(needs.problems),
            devices: needs.devices.into_iter().map(ShownDevice::new).collect(),
        }))
    }

    /// Tells whether it has no problem, needs no GPU, and loads nothing but the system's libraries.
    pub fn is_plain(&self) -> bool {
        self.devices.is_empty()
            && self.problems.is_empty()
            && self.libraries.iter().all(|library| library.system)
    }
}

impl ShownLibrary {
    fn new(file: &Loaded, process: &Process) -> Self {
        Self {
            name: file.name.clone(),
            path: (file.via != Via::Provided).then(|| file.path.display().to_string()),
            found_through: file.via.to_string(),
            wanted_by: file_name(&process.file(file.wanted_by.unwrap_or(FileId::PROGRAM)).path),
            system: file.via.is_system(),
        }
    }
}

impl ShownDevice {
    fn new(need: DeviceNeed) -> Self {
        let mut targets = Vec::new();
        for target in need.builds.iter().flat_map(|named| named.build.targets()) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        Self { backend: need.backend.key, title: need.backend.title, reason: need.reason, targets }
    }
}

impl fmt::Display for ProgramNeeds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut write_line = |text: String| writeln!(formatter, "{}", printable(&text));
        write_line(format!("{} needs", self.path))?;
        for ShownDevice { title, reason, targets, .. } in &self.devices {
            let code = if targets.is_empty() { String::new() } else { format!(" ({})", targets.join(" ")) };
            write_line(format!("  device: {title}, since {reason}{code}"))?;
        }
        let (of_system, others): (Vec<_>, Vec<_>) = self.libraries.iter().partition(|library| library.system);
        for ShownLibrary { name, path, found_through, .. } in others {
            write_line(match path {
                Some(path) => format!("  library: {name} at {path}, through {found_through}"),
                None => format!("  library: {name}, from the driver"),
            })?;
        }
        if !of_system.is_empty() {
            let names: Vec<&str> = of_system.iter().map(|library| library.name.as_str()).collect();
            write_line(format!("  of the system: {}", names.join(" ")))?;
        }
        for ShownProblem { message, hint, .. } in &self.problems {
            write_line(format!("  problem: {message}"))?;
            if let Some(hint) = hint {
                write_line(format!("  hint: {hint}"))?;
            }
        }
        Ok(())
    }
}
