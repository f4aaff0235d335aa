//! The variables that tell a launched command which devices passed.

use super::judge::Session;
use crate::backend::probe::Variables;
use crate::backend::{self, BACKENDS, Backend};
use crate::eval::{DeviceSelection, JudgedMachine};
use crate::model::{Inventory, Snapshot};
use crate::profile::VISIBLE_DEVICES_RULE;
use crate::question::Question;

impl Session<'_> {
    /// Returns the variables to start the command with.
    ///
    /// `count` is the number of devices that the command asked for. An error stops the launch.
    pub fn variables(
        &mut self,
        mut judged: JudgedMachine,
        count: Option<usize>,
        warn: fn(&str),
    ) -> Result<Variables, String> {
        let mut variables = Vec::new();
        for backend in backends_in_launch_order() {
            variables.extend(self.restrict(backend, &mut judged, warn)?);
            let Some(selection) = DeviceSelection::on(backend, self.questions, &judged.verdicts) else {
                continue;
            };
            let name = backend.launch.variable;
            let is_shared = is_obeyed_by_another_backend(name, &judged.snapshot);
            // The fallback is another backend's variable, which this launch may set if that backend has devices.
            let may_set_fallback = |other: &Inventory| {
                let variable = backend::find(other.backend).map(|backend| backend.launch.variable);
                variable == backend.launch.fallback && other.devices().next().is_some()
            };
            let loses_fallback = judged.snapshot.backends.iter().any(may_set_fallback);
            let Some(value) = selection.variable(&judged.snapshot, count, is_shared, loses_fallback)? else {
                continue;
            };
            if backend.launch.is_set_in(&Question::adjustments_of(self.questions)) {
                return Err(format!("the command sets {name} itself, so gpugate cannot choose its devices"));
            }
            if selection.is_met()
                && !loses_fallback
                && let Some(fallback) = backend.launch.fallback
                && is_alias(fallback, name)
                && !is_obeyed_by_another_backend(fallback, &judged.snapshot)
            {
                variables.push((fallback, value.clone()));
            }
            self.prober.set_variable(name, &value);
            if is_shared {
                // The variable changes what another backend lists, so that backend's devices are judged anew.
                judged = self.judge(|_| false);
            }
            variables.push((name, value));
        }
        Ok(variables)
    }

    /// Has the backend hide the devices that do not pass, and judges what is left. It is an error if
    /// they cannot be hidden and the command will probably take one.
    fn restrict(
        &mut self,
        backend: &Backend,
        judged: &mut JudgedMachine,
        warn: fn(&str),
    ) -> Result<Variables, String> {
        let selection = DeviceSelection::on(backend, self.questions, &judged.verdicts);
        let kept = selection.and_then(|selection| selection.among_others());
        let Some((kept, inventory)) = kept.zip(judged.snapshot.inventory(backend.key)) else {
            return Ok(Vec::new());
        };
        let is_set = |name: &&&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let position_variable = backend.launch.by_position.iter().find(is_set);
        let restriction = match position_variable {
            // Hiding devices would change which one that variable chooses.
            Some(_) => None,
            None => self.prober.restriction(backend, inventory, &kept),
        };
        let Some(variables) = restriction else {
            let lead = position_variable.map_or("no setting hides".to_owned(), |name| {
                format!("{name} chooses by position, so gpugate does not hide")
            });
            let (title, variable) = (backend.title, backend.launch.variable);
            let rule = format!("{}.{VISIBLE_DEVICES_RULE}", backend.key);
            let is_waived = self.questions.iter().any(|question| question.waives(&rule));
            let choices = backend.probe.likely_choices(inventory);
            if let Some((_, position)) = choices.iter().find(|choice| !kept.contains(choice) && !is_waived) {
                return Err(format!(
                    "{lead} the {title} devices that do not pass, and the command will probably take one of them, \
                     number {position}; if it chooses among those in {variable}, add --waive {rule}"
                ));
            }
            warn(&format!(
                "warning: {lead} the {title} devices that do not pass, so the command sees them too; \
                 {variable} lists those that do"
            ));
            return Ok(Vec::new());
        };
        for (name, value) in &variables {
            self.prober.set_variable(name, value);
        }
        if !variables.is_empty() {
            *judged = self.judge(|_| false);
        }
        Ok(variables)
    }
}

/// Lists the backends in the order in which their variables are chosen.
///
/// Those whose variable hides devices come first, since that may renumber another backend's devices. Among them, one
/// that falls back on another's variable comes first, so that its devices are chosen before that variable changes.
fn backends_in_launch_order() -> Vec<&'static Backend> {
    let mut backends = BACKENDS.to_vec();
    // `false` sorts before `true`.
    backends.sort_by_key(|backend| (!backend.launch.hides_devices, backend.launch.fallback.is_none()));
    backends
}

/// Whether one backend's `variable` is also obeyed by a driver of another backend on this machine.
fn is_obeyed_by_another_backend(variable: &str, snapshot: &Snapshot) -> bool {
    snapshot.backends.iter().any(|inventory| {
        backend::find(inventory.backend).is_some_and(|backend| (backend.launch.obeys)(inventory, variable))
    })
}

/// Whether the caller uses `fallback` as another name for `variable`: it is set, and `variable` does not differ.
/// The two then have to change together, for programs such as vLLM refuse to start where they disagree.
fn is_alias(fallback: &str, variable: &str) -> bool {
    let value_of = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    value_of(fallback).is_some_and(|list| value_of(variable).is_none_or(|other| other == list))
}
