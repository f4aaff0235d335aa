//! The variables that tell a launched command which devices passed.

use super::judge::Session;
use crate::backend::{self, BACKENDS};
use crate::eval::{DeviceSelection, JudgedMachine};
use crate::model::Inventory;

impl Session<'_> {
    /// `count` is the number of devices that the command asked for. An error stops the launch.
    pub fn variables(
        &mut self,
        mut judged: JudgedMachine,
        count: Option<usize>,
    ) -> Result<Vec<(&'static str, String)>, String> {
        let mut backends = BACKENDS.to_vec();
        // Hiding devices may renumber another backend's, so that comes first.
        backends.sort_by_key(|backend| !backend.launch.hides_devices);
        let mut variables = Vec::new();
        for backend in backends {
            let Some(selection) = DeviceSelection::on(backend, self.profiles, &judged.verdicts) else {
                continue;
            };
            let name = backend.launch.variable;
            let obeys = |other: &Inventory| {
                backend::find(other.backend).is_some_and(|own| (own.launch.obeys)(other, name))
            };
            let is_shared = judged.snapshot.backends.iter().any(obeys);
            let Some(value) = selection.variable(&judged.snapshot, count, is_shared)? else { continue };
            if is_shared {
                self.prober.set_variable(name, &value);
                judged = self.judge(|_| false);
            }
            variables.push((name, value));
        }
        Ok(variables)
    }
}
