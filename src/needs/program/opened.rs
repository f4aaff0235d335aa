//! Works out what a program needs of a GPU through the libraries that it opens as it runs.
//!
//! Such a program takes whichever driver or plug-in works, so its needs are the [`Alternatives`] of one choice.

use std::sync::Arc;

use super::ggml;
use super::known::{self, GpuUse};
use super::named::Named;
use super::plug_in::{PlugIn, merge_ways};
use crate::backend::{self, BACKENDS, Backend};
use crate::loader::{FileId, Process};
use crate::model::{Impact, Problem};
use crate::needs::process::gpu::GpuUser;
use crate::needs::process::load_failures::LIBRARIES_RULE;
use crate::needs::ways::Way;
use crate::needs::{Alternatives, DeviceNeed, Needs, Setting};
use crate::text::listed;

/// The most plug-ins that a message names.
const MOST_NAMED: usize = 4;

/// The drivers and plug-ins that a program may open.
pub(super) struct Opened {
    /// The backends whose driver it opens itself, each with what a message calls that driver.
    drivers: Vec<(&'static Backend, String)>,
    plug_ins: Vec<PlugIn>,
    /// Whether the program is known to rely on them. Otherwise it only holds their names.
    is_certain: bool,
    /// What is worth saying if the program turns out to need no GPU at all. It continues a sentence that starts with
    /// the program's name.
    remark: Option<(Impact, &'static str)>,
}

impl Opened {
    /// Finds what the `files` of a process open: by the rules of a known program or library, or else by their names.
    pub fn find(process: &Process, files: &[FileId], setting: &Setting<'_>) -> Self {
        let by_known_rules = files.iter().find_map(|file| Self::by_known_rules(process, *file));
        by_known_rules.unwrap_or_else(|| Self::by_names(process, files, setting))
    }

    fn by_known_rules(process: &Process, file: FileId) -> Option<Self> {
        let known = known::find(process.file(file))?;
        let mut opened = Self { drivers: Vec::new(), plug_ins: Vec::new(), is_certain: true, remark: None };
        match known.gpu_use {
            GpuUse::Optional => return None,
            GpuUse::AnyApi => {
                let backends = known.apis.iter().filter_map(|key| backend::find(key));
                opened.drivers = backends.map(|backend| (backend, backend.title.to_owned())).collect();
            }
            GpuUse::Ggml => {
                opened.plug_ins = ggml::plug_ins_of_registry(process, file, known.apis);
                // The program may load the plug-ins by names of its own.
                if opened.plug_ins.is_empty() {
                    return None;
                }
            }
            GpuUse::Ollama => {
                opened.plug_ins = ggml::plug_ins_of_ollama(process, known);
                opened.remark =
                    Some((Impact::Warning, "finds no GPU plug-in in lib/ollama, so it will use the CPU"));
            }
        }
        Some(opened)
    }

    fn by_names(process: &Process, files: &[FileId], setting: &Setting<'_>) -> Self {
        let Named { drivers, plug_ins, is_incomplete } = Named::find(process, files, setting);
        let remark = if is_incomplete && !setting.is_guess {
            Some((
                Impact::Unknown,
                "opens libraries as it runs, and its files cannot be searched for all their names",
            ))
        } else if files.is_empty() {
            Some((
                Impact::Note,
                "works without a GPU, so none is asked for; to require one, name a profile too",
            ))
        } else if process.openers_of_libraries().is_empty() {
            None
        } else {
            Some((
                Impact::Note,
                "needs no GPU API; libraries that it opens without naming them are not judged",
            ))
        };
        Self { drivers, plug_ins, is_certain: false, remark }
    }

    /// Lists the backends that will probably have to be probed.
    pub fn likely_backends(&self) -> Vec<&'static Backend> {
        let of_plug_ins = self.plug_ins.iter().flat_map(PlugIn::linked_backends);
        of_plug_ins.chain(self.drivers.iter().map(|(backend, _)| *backend)).collect()
    }

    /// Adds the choice among the drivers and plug-ins to `needs`, which already has what the program links.
    pub fn add_to(self, needs: &mut Needs, process: &Process, user: &GpuUser<'_>, setting: &Setting<'_>) {
        let mut choice = Choice::default();
        for plug_in in &self.plug_ins {
            choice.add(&plug_in.name, plug_in.read(user, setting), self.is_certain);
        }
        let links_api = !needs.devices.is_empty();
        if links_api {
            // It has a GPU without the plug-ins. Only those for an API that it links may hold the code that it runs.
            choice.ways.retain(|way| needs.devices.iter().any(|need| need.backend == way.need.backend));
            choice.doubts.clear();
        } else if choice.names.is_empty() {
            // A program with plug-ins names their drivers only to look for devices, so a driver alone is then no way.
            for (backend, name) in &self.drivers {
                choice.add(name, read_driver(backend, process, user, setting), self.is_certain);
            }
        }
        let if_none = match self.is_certain && !links_api {
            true => Impact::Failure,
            false if setting.is_guess || self.is_certain => Impact::Warning,
            false => Impact::Unknown,
        };
        let verb = if self.is_certain { "uses a GPU through" } else { "may open" };
        let reason = format!("{} {verb} {}", user.name, choice.list_names());
        choice.add_to(needs, reason, if_none, setting);

        if let Some((impact, remark)) =
            self.remark.filter(|_| needs.devices.is_empty() && needs.problems.is_empty())
        {
            needs.problems.push(Problem::of_rule(LIBRARIES_RULE, impact, format!("{} {remark}", user.name)));
        }
    }
}

/// Reads what a program needs if it opens the driver of `backend` itself.
fn read_driver(
    backend: &'static Backend,
    process: &Process,
    user: &GpuUser<'_>,
    setting: &Setting<'_>,
) -> Needs {
    let mut needs = Needs::default();
    needs.add_device_with_driver(DeviceNeed::new(user.rule_prefix, backend, ""), process, setting);
    needs
}

/// The ways to use a GPU that have been gathered so far.
#[derive(Default)]
struct Choice {
    ways: Vec<Way>,
    /// What messages call the drivers and plug-ins that have to do with a GPU.
    names: Vec<String>,
    /// The problems of those that may work although no probed device shows it, such as a plug-in for an API that has
    /// no backend.
    doubts: Vec<Problem>,
    /// The problems of the known GPU plug-ins that are too damaged to show their API.
    damage: Vec<Problem>,
}

impl Choice {
    /// Adds what one driver or plug-in needs. `is_for_gpu` says that it is known to be for a GPU.
    fn add(&mut self, name: &str, Needs { devices, problems, .. }: Needs, is_for_gpu: bool) {
        let (unknown, others): (Vec<_>, Vec<_>) =
            problems.iter().cloned().partition(|problem| problem.impact == Impact::Unknown);
        if devices.is_empty() {
            let is_unjudged_api = |problem: &Problem| problem.rule.as_deref() == Some("program.api");
            if is_for_gpu || unknown.iter().any(is_unjudged_api) {
                self.names.push(name.to_owned());
                self.doubts.extend(unknown);
                self.damage.extend(others.into_iter().filter(Problem::is_failure));
            }
            return;
        }
        self.names.push(name.to_owned());
        if devices.iter().any(|need| !need.is_required) {
            self.doubts.extend(unknown);
        }
        self.ways.extend(devices.into_iter().map(|need| Way { need, problems: problems.clone() }));
    }

    /// Lists the names in words, as in "a, b or c".
    fn list_names(&self) -> String {
        let mut names = self.names.clone();
        if names.len() > MOST_NAMED {
            let rest = names.split_off(MOST_NAMED - 1);
            names.push(format!("one of {} more", rest.len()));
        }
        listed(&names, "or")
    }

    /// Adds one need for each backend. `if_none` is what it does to the verdict if none of them is met.
    fn add_to(mut self, needs: &mut Needs, reason: String, mut if_none: Impact, setting: &Setting<'_>) {
        if !self.doubts.is_empty() {
            if_none = if_none.min(if setting.is_guess { Impact::Warning } else { Impact::Unknown });
        }
        let cap = |problem: Problem, most: Impact| Problem { impact: problem.impact.min(most), ..problem };
        let most_of_files = if self.ways.is_empty() { if_none } else { Impact::Warning };
        needs
            .problems
            .extend(self.doubts.into_iter().chain(self.damage).map(|problem| cap(problem, most_of_files)));

        let mut merged = Vec::new();
        for backend in BACKENDS {
            merged.extend(merge_ways(self.ways.extract_if(.., |way| way.need.backend == *backend).collect()));
        }
        let backends: Vec<_> = merged.iter().map(|need| need.backend).collect();
        let is_plain_need = backends.len() == 1 && if_none == Impact::Failure;
        let alternatives = (!is_plain_need).then(|| Arc::new(Alternatives { backends, if_none }));
        for need in merged {
            let (reason, alternatives) = (reason.clone(), alternatives.clone());
            needs.devices.push(DeviceNeed { reason, alternatives, is_required: is_plain_need, ..need });
        }
    }
}
