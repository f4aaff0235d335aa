//! Finds the machines that a profile should not learn from, for `--skip-broken`, and lists them by reason.

use indexmap::IndexMap;

use crate::backend::{BACKENDS, Backend};
use crate::eval::{Outcome, evaluate};
use crate::model::{Device, Snapshot, Status};
use crate::profile::{Profile, ProfileError};
use crate::question::Question;
use crate::render::in_a_line;
use crate::text::{clipped, counted, hostlist, printable};

/// The most reasons that get a line of their own. Further reasons share one. This limit and the next keep the
/// comments readable, and the profile within its size limit.
const MOST_REASONS: usize = 50;
/// A reason, or a list of machines, is cut to this many characters.
const LONGEST_TEXT: usize = 300;

/// Tells broken machines from sound ones, and remembers those that were set aside.
pub(crate) struct BrokenMachines {
    /// The built-in profile that a healthy machine passes, for each backend that has one.
    health_profiles: Vec<(&'static Backend, Question)>,
    /// The names of the machines that were set aside.
    names_by_reason: IndexMap<String, Vec<String>>,
}

impl BrokenMachines {
    pub fn new() -> Result<Self, ProfileError> {
        let mut health_profiles = Vec::new();
        for backend in BACKENDS.iter().copied() {
            if let Some(name) = backend.outline.health {
                health_profiles.push((backend, Question::of_rules(Profile::builtin(name)?)));
            }
        }
        Ok(Self { health_profiles, names_by_reason: IndexMap::new() })
    }

    /// Says what is wrong with a machine, if anything is. A broken one may still have a usable device, such as a CPU.
    pub fn fault(&self, snapshot: &Snapshot) -> Option<String> {
        describe_lost_gpus(snapshot).or_else(|| self.describe_ill_health(snapshot))
    }

    /// Says why the machine fails the health profile of a backend of which it has devices, if it does.
    fn describe_ill_health(&self, snapshot: &Snapshot) -> Option<String> {
        let applicable = self
            .health_profiles
            .iter()
            .filter(|(backend, _)| working_devices(snapshot, backend).next().is_some());
        let mut verdicts = applicable.map(|(_, profile)| evaluate(profile, snapshot));
        verdicts.find(|verdict| verdict.outcome == Outcome::Fail).map(|verdict| in_a_line(&verdict))
    }

    /// Records that the machine `name` was left out, and why.
    pub fn set_aside(&mut self, name: String, reason: &str) {
        let is_full =
            self.names_by_reason.len() >= MOST_REASONS && !self.names_by_reason.contains_key(reason);
        let reason = if is_full { "other reasons" } else { reason };
        self.names_by_reason.entry(reason.to_owned()).or_default().push(name);
    }

    /// Gives a line for each reason, with the machines that were set aside for it.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.names_by_reason.iter().map(|(reason, names)| {
            let list = hostlist::fold(names.iter().map(String::as_str));
            let [list, reason] =
                [&list, reason].map(|text| printable(&clipped(text, LONGEST_TEXT)).into_owned());
            format!("Set aside {}, {list}: {reason}", counted(names.len(), "machine"))
        })
    }
}

/// Says which vendor's API shows none of the GPUs that it should, unless another API makes up for that.
fn describe_lost_gpus(snapshot: &Snapshot) -> Option<String> {
    let shows_gpu = |backend: &Backend| {
        working_devices(snapshot, backend).any(|device| device.facts.text("type") != Some("cpu"))
    };
    let vendor_backends = || BACKENDS.iter().filter(|backend| !backend.init.is_portable);
    if vendor_backends().any(|backend| shows_gpu(backend)) {
        return None;
    }
    let has_portable_gpu = BACKENDS.iter().any(|backend| backend.init.is_portable && shows_gpu(backend));
    vendor_backends().filter(|backend| backend.has_lost_its_gpus(snapshot)).find_map(|backend| {
        let status = snapshot.inventory(backend.key)?.status;
        // A GPU that a portable API reaches needs no driver for its vendor's API.
        let is_needed = !(status == Status::Absent && has_portable_gpu);
        is_needed.then(|| format!("{} shows no GPU (status {})", backend.title, status.word()))
    })
}

/// The devices of `backend`, or none if its driver failed.
fn working_devices<'a>(
    snapshot: &'a Snapshot,
    backend: &Backend,
) -> impl Iterator<Item = &'a Device> + use<'a> {
    let inventory = snapshot.inventory(backend.key).filter(|inventory| inventory.status == Status::Ok);
    inventory.into_iter().flat_map(|inventory| inventory.devices())
}
