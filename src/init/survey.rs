//! Gathers known-good machines, chooses the backends to require of others, and writes the whole profile.

use super::build::BuildSections;
use super::minimum::Minimum;
use super::pin::Pins;
use crate::backend::{BACKENDS, Backend};
use crate::eval::{Verdict, evaluate};
use crate::model::{HOST, Snapshot};
use crate::profile::{Disk, Profile, ProfileError};
use crate::question::Question;
use crate::render::in_a_line;
use crate::text::{clipped, counted, hostlist, printable};

/// A list of machines in a comment is cut to this many characters.
const LONGEST_LIST: usize = 60;

/// What the machines that have been added so far have in common.
pub(crate) struct Survey {
    /// The backends that the profile may require, in order of preference: vendors' APIs before portable ones.
    backends: Vec<BackendSurvey>,
    /// The sections that `--binary` adds to the profile.
    build_sections: Option<String>,
    machine_names: Vec<String>,
    /// The host's facts that the machines share. It is `None` until the first machine is added.
    host_pins: Option<Pins>,
}

/// What the machines offer through one backend.
struct BackendSurvey {
    backend: &'static Backend,
    /// The profile that a device must meet to count.
    usable: Question,
    /// The least that is offered by all the machines that have a usable device here.
    of_all_machines: Option<Minimum>,
    /// The same for only those machines that have no usable device of a preferred backend.
    of_dependent_machines: Option<Minimum>,
    /// The positions of the machines that have no usable device here.
    lacking_machines: Vec<usize>,
}

impl BackendSurvey {
    fn new(backend: &'static Backend, build_sections: &str) -> Result<Self, ProfileError> {
        let profile = format!("{}.{}\n{build_sections}", backend.device.scope, backend.init.usable);
        Ok(Self {
            backend,
            usable: Question::ask_here(Profile::parse("init", &profile, &Disk)?)?.choosing_build(),
            of_all_machines: None,
            of_dependent_machines: None,
            lacking_machines: Vec::new(),
        })
    }
}

impl Survey {
    /// Starts a survey. With a `build`, only its backends count, and only the devices that can load it.
    pub fn new(build: Option<BuildSections>) -> Result<Self, ProfileError> {
        let (build_sections, mut backends) = match build {
            Some(BuildSections { text, backends }) => (Some(text), backends),
            None => (None, BACKENDS.to_vec()),
        };
        backends.sort_by_key(|backend| backend.init.is_portable);
        let start_survey = |backend| BackendSurvey::new(backend, build_sections.as_deref().unwrap_or(""));
        let backends = backends.into_iter().map(start_survey).collect::<Result<_, _>>()?;
        Ok(Self { backends, build_sections, machine_names: Vec::new(), host_pins: None })
    }

    /// Adds a machine. The error says why it has no device to learn from, and the survey is then unchanged.
    pub fn add(&mut self, name: &str, snapshot: &Snapshot) -> Result<(), String> {
        let verdicts: Vec<Verdict> =
            self.backends.iter().map(|survey| evaluate(&survey.usable, snapshot)).collect();
        let mut has_usable_device = false;
        for (survey, verdict) in
            self.backends.iter_mut().zip(&verdicts).filter(|(_, verdict)| verdict.passed())
        {
            let Some(minimum) = Minimum::of(survey.backend, snapshot, verdict) else { continue };
            // The surveys are in order of preference, so this is the machine's most preferred backend.
            if !has_usable_device {
                minimum.clone().join_into(&mut survey.of_dependent_machines);
            }
            minimum.join_into(&mut survey.of_all_machines);
            has_usable_device = true;
        }
        if !has_usable_device {
            let reasons = verdicts.iter().map(in_a_line).collect::<Vec<_>>().join("; ");
            return Err(format!("no usable device to make a profile from: {reasons}"));
        }
        for (survey, _) in self.backends.iter_mut().zip(&verdicts).filter(|(_, verdict)| !verdict.passed()) {
            survey.lacking_machines.push(self.machine_names.len());
        }
        self.machine_names.push(name.to_owned());
        let host_pins = Pins::of(&HOST, [&snapshot.host].into_iter());
        self.host_pins = Some(match self.host_pins.take() {
            Some(earlier) => earlier.join(host_pins),
            None => host_pins,
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.machine_names.is_empty()
    }

    /// Gives a sentence for each backend that some machines lack, if a less preferred one is required in its place.
    pub fn passed_over(&self) -> impl Iterator<Item = String> {
        let chosen = self.backends.iter().position(|survey| survey.lacking_machines.is_empty());
        let preferred = self.backends[..chosen.unwrap_or(0)].iter();
        preferred.filter(|survey| survey.of_all_machines.is_some()).map(|survey| {
            let lacking = &survey.lacking_machines;
            format!(
                "{} is not required, since it has no usable device on {}. To require it, leave out {}.",
                survey.backend.title,
                list_names(lacking.iter().map(|position| self.machine_names[*position].as_str())),
                if lacking.len() == 1 { "that machine" } else { "those machines" },
            )
        })
    }

    /// Writes the profile, with the `comments` in its header. `pin` stands for `--pin`.
    pub fn to_toml(&self, pin: bool, comments: &[String]) -> String {
        let mut text = self.header(pin);
        text.extend(comments.iter().map(|comment| format!("# {comment}\n")));
        let required = self.required_backends();
        if required.len() > 1 {
            text += "\n# The machines share no backend, so either will do.\nbackends = \"any\"\n";
        }
        if pin && let Some(host_pins) = &self.host_pins {
            text += &format!("\n[host]\n{}", host_pins.to_toml());
        }
        text.extend(required.into_iter().map(|(backend, minimum)| minimum.to_toml(backend, pin)));
        if let Some(sections) = &self.build_sections {
            text += &format!("\n{sections}");
        }
        text
    }

    /// The comment that says how the profile was made, and what to do with it.
    fn header(&self, pin: bool) -> String {
        let flag = if pin { " --pin" } else { "" };
        let advice = if pin {
            "It requires what they share, so make it again after a planned change, such as of the driver."
        } else {
            "Each figure is the lowest of their devices'. Relax or delete what the program does not need."
        };
        format!(
            "# Made by `gpugate init{flag}` from {}: {}\n# {advice}\n",
            counted(self.machine_names.len(), "machine"),
            list_names(self.machine_names.iter().map(String::as_str)),
        )
    }

    /// Chooses the first backend that all the machines have. If there is none, it chooses each machine's first.
    fn required_backends(&self) -> Vec<(&'static Backend, &Minimum)> {
        for survey in &self.backends {
            if let Some(minimum) = &survey.of_all_machines
                && minimum.machine_count == self.machine_names.len()
            {
                return vec![(survey.backend, minimum)];
            }
        }
        let surveys = self.backends.iter();
        surveys.filter_map(|survey| Some((survey.backend, survey.of_dependent_machines.as_ref()?))).collect()
    }
}

/// Folds the names of machines into a short hostlist that is safe to put in a comment.
fn list_names<'a>(names: impl Iterator<Item = &'a str>) -> String {
    printable(&clipped(&hostlist::fold(names), LONGEST_LIST)).into_owned()
}
