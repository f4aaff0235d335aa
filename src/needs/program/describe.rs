//! What a program needs, as `inspect` shows it.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::read::read_with_process;
use crate::loader::{FileId, Via, file_name, is_dynamic_program, is_executable};
use crate::needs::{Setting, ShownProblem};
use crate::text::printable;

#[derive(Serialize)]
pub(crate) struct ProgramNeeds {
    path: String,
    /// In the order of loading.
    libraries: Vec<Library>,
    problems: Vec<ShownProblem>,
    devices: Vec<Device>,
}

#[derive(Serialize)]
struct Library {
    name: String,
    /// `None` for one of a driver's, which belongs to the machine with the GPU.
    path: Option<String>,
    found_through: String,
    wanted_by: String,
    system: bool,
}

#[derive(Serialize)]
struct Device {
    backend: &'static str,
    #[serde(skip)]
    title: &'static str,
    reason: String,
    /// Of the program and of all that it links.
    targets: Vec<String>,
}

impl ProgramNeeds {
    /// `None` for anything but an executable, dynamically linked program for this system.
    pub fn of(system: &std::sync::Arc<dyn crate::system::System>, path: &Path) -> Result<Option<Self>> {
        if !is_executable(path) || !is_dynamic_program(path) {
            return Ok(None);
        }
        let setting = Setting { drivers_elsewhere: true, ..Setting::on(system) };
        let (start, Some(process)) = read_with_process(path, &[], &setting)? else { return Ok(None) };
        let loaded =
            process.files().iter().filter(|file| !matches!(file.via, Via::Program | Via::Interpreter));
        let libraries = loaded.map(|file| Library {
            name: file.name.clone(),
            path: (file.via != Via::Provided).then(|| file.path.display().to_string()),
            found_through: file.via.to_string(),
            wanted_by: file_name(&process.file(file.wanted_by.unwrap_or(FileId::PROGRAM)).path),
            system: file.via.is_system(),
        });
        let devices = start.devices.into_iter().map(|need| {
            let mut targets: Vec<String> = Vec::new();
            for target in need.builds.iter().flat_map(|named| named.build.targets()) {
                if !targets.contains(&target) {
                    targets.push(target);
                }
            }
            Device { backend: need.backend.key, title: need.backend.title, reason: need.reason, targets }
        });
        Ok(Some(Self {
            path: path.display().to_string(),
            libraries: libraries.collect(),
            problems: ShownProblem::all_amiss(start.problems),
            devices: devices.collect(),
        }))
    }

    /// It needs no GPU, and nothing but the system's libraries.
    pub fn is_plain(&self) -> bool {
        self.devices.is_empty()
            && self.problems.is_empty()
            && self.libraries.iter().all(|library| library.system)
    }
}

impl fmt::Display for ProgramNeeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |text: String| writeln!(f, "{}", printable(&text));
        line(format!("{} needs", self.path))?;
        for Device { title, reason, targets, .. } in &self.devices {
            let code = if targets.is_empty() { String::new() } else { format!(" ({})", targets.join(" ")) };
            line(format!("  device: {title}, since {reason}{code}"))?;
        }
        let (system, others): (Vec<_>, Vec<_>) = self.libraries.iter().partition(|library| library.system);
        for Library { name, path, found_through, .. } in others {
            line(match path {
                Some(path) => format!("  library: {name} at {path}, through {found_through}"),
                None => format!("  library: {name}, from the driver"),
            })?;
        }
        if !system.is_empty() {
            let names = Vec::from_iter(system.iter().map(|library| library.name.as_str()));
            line(format!("  of the system: {}", names.join(" ")))?;
        }
        for ShownProblem { message, hint, .. } in &self.problems {
            line(format!("  problem: {message}"))?;
            hint.iter().try_for_each(|hint| line(format!("  hint: {hint}")))?;
        }
        Ok(())
    }
}
