//! Finds the GPU drivers and plug-ins that a program names in its bytes, and so may open as it runs.

use std::collections::BTreeSet;

use super::known;
use super::plug_in::PlugIn;
use super::strings::StringReader;
use crate::backend::{BACKENDS, Backend};
use crate::loader::{FileId, Load, Loaded, Process, file_name};
use crate::needs::Setting;
use crate::needs::process::gpu::DATA_BYTES_OF_GUESS;

/// The most bytes of constants that are searched in a program and its own libraries.
const BYTES: u64 = 1 << 30;

/// The most plug-ins that are loaded and read.
const MOST_PLUG_INS: usize = 64;

/// What a program may open, going by the names that it holds.
#[derive(Default)]
pub(super) struct Named {
    /// The backends whose driver it names, each with a name that it has for that library.
    pub drivers: Vec<(&'static Backend, String)>,
    /// The libraries that it names and that its search path finds. They need not have anything to do with a GPU.
    pub plug_ins: Vec<PlugIn>,
    /// Whether a limit or a damaged file cut the search short.
    pub is_incomplete: bool,
}

impl Named {
    /// Searches those of `files` that are the program's own, and that call a function which opens libraries.
    pub fn find(process: &Process, files: &[FileId], setting: &Setting<'_>) -> Self {
        let mut reader =
            StringReader::new(&**setting.system, if setting.is_guess { DATA_BYTES_OF_GUESS } else { BYTES });
        let extension = if process.environment().windows.is_some() { ".dll" } else { ".so" };
        let (mut named, mut seen) = (Self::default(), BTreeSet::new());
        for opener in process.openers_of_libraries().into_iter().filter(|opener| files.contains(opener)) {
            let file = process.file(opener);
            // A vendor's libraries name their driver and each other.
            if is_gpu_api(&file.name) {
                continue;
            }
            for name in reader.library_names(&file.path, extension) {
                if let Some(backend) = backend_of_driver(&name) {
                    named.add_driver(backend, &name);
                    continue;
                }
                let load = Load { by: opener, lazy: true, ..Load::new(name) };
                let Some(library) = process.locate(&load).filter(may_be_gpu_plug_in) else { continue };
                if seen.insert(setting.system.canonical_or_given(&library.path))
                    && seen.len() <= MOST_PLUG_INS
                {
                    named.plug_ins.extend(PlugIn::open(process, &load));
                }
            }
        }
        named.is_incomplete = reader.is_incomplete || seen.len() > MOST_PLUG_INS;
        named
    }

    fn add_driver(&mut self, backend: &'static Backend, name: &str) {
        if self.drivers.iter().all(|(known, _)| *known != backend) {
            self.drivers.push((backend, file_name(name.as_ref())));
        }
    }
}

fn is_gpu_api(name: &str) -> bool {
    BACKENDS.iter().any(|backend| backend.libraries.is_api(name))
}

/// Finds the backend that a program computes on by opening a library of this name. A driver's other libraries, such as
/// those for monitoring, do not count.
fn backend_of_driver(name: &str) -> Option<&'static Backend> {
    let stem =
        |name: &str| file_name(name.as_ref()).split(['.', '_']).next().unwrap_or_default().to_lowercase();
    let is_its_driver = |backend: &&Backend| {
        backend.libraries.is_driver(name) && stem(backend.libraries.probed) == stem(name)
    };
    BACKENDS.iter().copied().find(is_its_driver)
}

/// Tells whether a library is worth loading and reading. One of the system's is only if it links a GPU API itself.
fn may_be_gpu_plug_in(library: &Loaded) -> bool {
    let links_api = || library.linked_names().iter().any(|name| is_gpu_api(name));
    !is_gpu_api(&library.name)
        && !known::works_without_gpu(library)
        && (!library.via.is_system() || links_api())
}
