//! The variables that tell a launched command which devices passed.

use super::judge::Session;
use crate::backend::probe::Variables;
use crate::backend::{self, BACKENDS, Backend};
use crate::eval::{DeviceSelection, JudgedMachine};
use crate::model::Inventory;

impl Session<'_> {
    /// `count` is the number of devices that the command asked for. An error stops the launch.
    pub fn variables(
        &mut self,
        mut judged: JudgedMachine,
        count: Option<usize>,
        warn: fn(&str),
    ) -> Result<Variables, String> {
        let mut backends = BACKENDS.to_vec();
        // Hiding devices may renumber another backend's, so that comes first.
        backends.sort_by_key(|backend| (!backend.launch.hides_devices, backend.launch.fallback.is_none()));
        let mut variables = Vec::new();
        for backend in backends {
            variables.extend(self.restrict(backend, &mut judged, warn));
            let Some(selection) = DeviceSelection::on(backend, self.profiles, &judged.verdicts) else {
                continue;
            };
            let name = backend.launch.variable;
            let obeys = |other: &Inventory| {
                backend::find(other.backend).is_some_and(|own| (own.launch.obeys)(other, name))
            };
            let is_shared = judged.snapshot.backends.iter().any(obeys);
            let sets_fallback = |other: &Inventory| {
                let variable = backend::find(other.backend).map(|own| own.launch.variable);
                variable == backend.launch.fallback && other.devices().next().is_some()
            };
            let loses_fallback = judged.snapshot.backends.iter().any(sets_fallback);
            let Some(value) = selection.variable(&judged.snapshot, count, is_shared, loses_fallback)? else {
                continue;
            };
            self.prober.set_variable(name, &value);
            if is_shared {
                judged = self.judge(|_| false);
            }
            variables.push((name, value));
        }
        Ok(variables)
    }

    /// Has the backend hide the devices that do not pass, and judges what is left.
    fn restrict(&mut self, backend: &Backend, judged: &mut JudgedMachine, warn: fn(&str)) -> Variables {
        let selection = DeviceSelection::on(backend, self.profiles, &judged.verdicts);
        let kept = selection.and_then(|selection| selection.among_others());
        let Some((kept, inventory)) = kept.zip(judged.snapshot.inventory(backend.key)) else {
            return Vec::new();
        };
        let is_set = |name: &&&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let chooser = backend.launch.by_position.iter().find(is_set);
        let restriction = chooser.is_none().then(|| self.prober.restriction(backend, inventory, &kept));
        let Some(variables) = restriction.flatten() else {
            let lead = chooser.map_or("no setting hides".to_owned(), |name| {
                format!("{name} chooses by position, so gpugate does not hide")
            });
            warn(&format!(
                "warning: {lead} the {} devices that do not pass, so the command sees them too; {} lists those that do",
                backend.title, backend.launch.variable
            ));
            return Vec::new();
        };
        variables.iter().for_each(|(name, value)| self.prober.set_variable(name, value));
        if !variables.is_empty() {
            *judged = self.judge(|_| false);
        }
        variables
    }
}
