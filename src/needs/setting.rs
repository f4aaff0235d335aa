//! The circumstances under which a target is read.

use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use crate::backend::{BACKENDS, Backend};
use crate::loader::{Environment, Provided};
use crate::system::{Adjustments, System, ThisMachine};
use crate::text::Glob;

/// Where a target's files are, and what the command line says about how to read them.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    /// Where the files are.
    pub system: &'a Arc<dyn System>,
    /// Whether the drivers and devices are another machine's, as with `--from`.
    pub drivers_elsewhere: bool,
    /// Whether a program was reached by following a command, so that nobody has said that it uses a GPU.
    pub is_guess: bool,
    /// Whether `run` is about to start the command.
    pub is_launching: bool,
    /// Whether the user allows the target to be run, as with `--verify`.
    pub is_verifying: bool,
    /// Whether the trials only import each package, and compute nothing on a GPU, as `doctor` wants them.
    pub only_imports: bool,
    /// The interpreter of the command that `run` is about to start, if that is a Python command.
    pub launched_python: Option<&'a Path>,
    /// Announces the backends that the target will probably need, so that their drivers start while the files are
    /// read. Reading a target calls it as early as it can. Only the first call counts, and a wrong guess costs only
    /// time.
    pub expect: &'a (dyn Fn(&[&'static Backend]) + Sync),
    /// Announces, before [`Self::expect`], the variables and the folder under which the drivers have to start.
    pub expect_adjustments: &'a (dyn Fn(&Adjustments) + Sync),
}

impl<'a> Setting<'a> {
    /// Makes the setting for `system` without any options: its own drivers count, and `expect` does nothing.
    pub fn on(system: &'a Arc<dyn System>) -> Self {
        Self {
            system,
            drivers_elsewhere: false,
            is_guess: false,
            is_launching: false,
            is_verifying: false,
            only_imports: false,
            launched_python: None,
            expect: &|_| {},
            expect_adjustments: &|_| {},
        }
    }

    pub fn on_this_machine() -> Self {
        static THIS_MACHINE: LazyLock<Arc<dyn System>> = LazyLock::new(|| Arc::new(ThisMachine));
        Self::on(&THIS_MACHINE)
    }

    /// Returns the conditions under which the loader would start a program. If the drivers are another machine's,
    /// their libraries are taken to be installed.
    pub fn environment(&self) -> io::Result<Environment> {
        let mut environment = Environment::of(Arc::clone(self.system))?;
        if self.drivers_elsewhere {
            for backend in BACKENDS {
                let libraries = &backend.libraries;
                let provided =
                    |name: &&str| Provided { name: Glob::new(name), defines: libraries.driver_defines };
                environment.provided.extend(libraries.driver.iter().map(provided));
            }
        }
        Ok(environment)
    }
}
