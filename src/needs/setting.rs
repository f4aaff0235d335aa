//! The circumstances under which a target is read.

use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::backend::{BACKENDS, Backend};
use crate::loader::{Environment, Provided};
use crate::system::{System, ThisMachine};
use crate::text::Glob;

/// Where a target's files are, and what the command line says about how to read them.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    /// Where the files are.
    pub system: &'a Arc<dyn System>,
    /// Whether the drivers and devices are another machine's, as with `--from`.
    pub drivers_elsewhere: bool,
    /// Whether nobody has said what the command uses, as with `--auto`.
    pub is_guess: bool,
    /// Whether the user has asked for what is being judged to be run, as with `--verify`.
    pub is_verifying: bool,
    /// The interpreter of the command that `run` is about to start, if that is a Python command.
    pub launched_python: Option<&'a Path>,
    /// A reader calls this as early as it can, with the backends that the target will probably need. Their drivers
    /// then wake while the files are read. Only the first call counts, and a wrong guess costs only time.
    pub expect: &'a (dyn Fn(&[&'static Backend]) + Sync),
}

impl<'a> Setting<'a> {
    /// Reads from `system`, for its own drivers, with nobody waiting to probe them.
    pub fn on(system: &'a Arc<dyn System>) -> Self {
        Self {
            system,
            drivers_elsewhere: false,
            is_guess: false,
            is_verifying: false,
            launched_python: None,
            expect: &|_| {},
        }
    }

    pub fn on_this_machine() -> Self {
        static THIS_MACHINE: LazyLock<Arc<dyn System>> = LazyLock::new(|| Arc::new(ThisMachine));
        Self::on(&THIS_MACHINE)
    }

    /// What the loader would have to go by. Libraries of another machine's driver are taken to be there.
    pub fn environment(&self) -> io::Result<Environment> {
        let mut environment = Environment::of(Arc::clone(self.system))?;
        for backend in BACKENDS.iter().filter(|_| self.drivers_elsewhere) {
            let libraries = &backend.libraries;
            let provided =
                |name: &&str| Provided { name: Glob::new(name), defines: libraries.driver_defines };
            environment.provided.extend(libraries.driver.iter().map(provided));
        }
        Ok(environment)
    }
}
