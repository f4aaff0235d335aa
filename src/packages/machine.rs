//! A machine as it matters to a wheel: its platform, its C library and its GPUs.

use std::fmt::Write;

use super::platform::WheelPlatform;
use super::table::{Api, Package, Wheel};
use crate::model::{Facts, HOST, Impact, Reading, Snapshot, Subject};

/// The facts of hosts, platforms and devices by which a wheel is judged.
const DECIDING_FACTS: [&str; 15] = [
    "os",
    "glibc",
    "wsl",
    "cuda_version",
    "driver_version",
    "ptx_jit_forced",
    "ptx_jit_disabled",
    "compute_capability",
    "runtime_version",
    "gfx_overrides",
    "target",
    "hardware_target",
    "xnack",
    "sramecc",
    "integrated",
];

/// A set of a machine's kinds of GPU, with a bit for each.
pub(super) type Gpus = u64;

/// How many kinds of GPU are told apart for one API. No real machine has more.
const KINDS_FOR_EACH_API: usize = 32;

/// The GPUs of a machine on which a wheel runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Coverage {
    pub certain: Gpus,
    /// The certain ones, and those for which it cannot be told.
    pub possible: Gpus,
}

pub(crate) struct Machine<'a> {
    pub snapshot: &'a Snapshot,
    /// There is none for a system that has no GPU packages, such as macOS.
    pub platform: Option<WheelPlatform>,
    /// One GPU of each kind, with its API and its bit.
    gpus: Vec<(Api, Gpus, Subject<'a>)>,
    /// A text that is the same for two machines on which the same wheels run.
    pub kind: String,
}

impl<'a> Machine<'a> {
    /// Looks at a snapshot. If that does not state the system or the processor, they are those of `assumed`, if given.
    pub fn new(snapshot: &'a Snapshot, assumed: Option<WheelPlatform>) -> Self {
        let platform = Self::platform_of(snapshot, assumed);
        let mut kind = format!("{platform:?}{}", deciding_facts(&snapshot.host));
        let mut gpus = Vec::new();
        for (position, api) in Api::FOR_GPUS.into_iter().enumerate() {
            let mut seen: Vec<String> = Vec::new();
            for gpu in devices_of(snapshot, api) {
                let facts: String =
                    [gpu.platform, gpu.device].into_iter().flatten().map(deciding_facts).collect();
                if !seen.contains(&facts) && seen.len() < KINDS_FOR_EACH_API {
                    gpus.push((api, 1 << (position * KINDS_FOR_EACH_API + seen.len()), gpu));
                    seen.push(facts);
                }
            }
            let _ = write!(kind, "|{}|{}", may_have_unlisted_gpus(snapshot, api), seen.join("|"));
        }
        Self { snapshot, platform, gpus, kind }
    }

    /// Finds the platform of a machine, as [`Self::new`] does.
    pub fn platform_of(snapshot: &Snapshot, assumed: Option<WheelPlatform>) -> Option<WheelPlatform> {
        let first_gpu = devices_of(snapshot, Api::Cuda).next();
        WheelPlatform::of(&first_gpu.unwrap_or(Subject::host(&snapshot.host)), assumed)
    }

    /// Tells whether a driver lists a GPU.
    pub fn has_gpus(&self) -> bool {
        !self.gpus.is_empty()
    }

    /// Tells whether the machine may have a GPU for this API that no driver has listed. A report that lists one vendor's
    /// GPUs and is silent on the other's is taken at its word.
    pub fn may_have_unlisted_gpus(&self, api: Api) -> bool {
        let is_mentioned =
            api.backend().is_some_and(|backend| self.snapshot.inventory(backend.key).is_some());
        may_have_unlisted_gpus(self.snapshot, api) && (is_mentioned || !self.has_gpus())
    }

    pub fn gpus_of(&self, api: Api) -> impl Iterator<Item = &Subject<'a>> {
        self.gpus.iter().filter(move |(own, ..)| *own == api).map(|(.., gpu)| gpu)
    }

    pub(super) fn all_gpus_of(&self, api: Api) -> Gpus {
        self.gpus.iter().filter(|(own, ..)| *own == api).map(|(_, bit, _)| bit).sum()
    }

    /// Tells whether the machine is known to lack this version of glibc, and all later ones.
    pub fn lacks_glibc(snapshot: &Snapshot, oldest: (u64, u64)) -> bool {
        snapshot.host.reading(HOST.row("glibc")) == Some(&Reading::Absent)
            || snapshot.host.version("glibc").is_some_and(|glibc| glibc.major_minor() < oldest)
    }

    /// Tells whether a toolkit whose name starts like `CUDA 13` or `ROCm` runs on some GPU. It goes by PyTorch's builds, since
    /// each of those has code for nearly all that its toolkit can compile for.
    pub fn runs_toolkit(&self, start: &str) -> bool {
        let mut wheels =
            Package::named("torch").into_iter().flat_map(Package::builds).flat_map(|build| &build.wheels);
        wheels.any(|wheel| wheel.api_in_words().starts_with(start) && self.coverage_of(wheel).possible != 0)
    }

    /// Judges a wheel's code on each GPU.
    pub(super) fn coverage_of(&self, wheel: &Wheel) -> Coverage {
        let mut coverage = Coverage::default();
        for (_, bit, gpu) in self.gpus.iter().filter(|(api, ..)| *api == wheel.api) {
            let worst = wheel.judge("", gpu).problems.iter().map(|problem| problem.impact).max();
            if worst < Some(Impact::Failure) {
                coverage.possible |= bit;
            }
            if worst < Some(Impact::Unknown) {
                coverage.certain |= bit;
            }
        }
        coverage
    }
}

fn devices_of(snapshot: &Snapshot, api: Api) -> impl Iterator<Item = Subject<'_>> {
    let inventory = api.backend().and_then(|backend| snapshot.inventory(backend.key));
    inventory.into_iter().flat_map(|inventory| &inventory.platforms).flat_map(|platform| {
        platform.devices.iter().map(|device| Subject {
            host: &snapshot.host,
            platform: Some(&platform.facts),
            device: Some(&device.facts),
        })
    })
}

/// Tells whether a GPU of this API may be there, and not be listed. ROCm's wheels bring their own runtime, so they may
/// find a GPU on a machine that has none.
fn may_have_unlisted_gpus(snapshot: &Snapshot, api: Api) -> bool {
    use crate::model::Status::{Crashed, Timeout};
    match api.backend().and_then(|backend| snapshot.inventory(backend.key)) {
        None => api == Api::Cuda,
        Some(inventory) if api == Api::Rocm && inventory.devices().next().is_none() => {
            snapshot.host.has("gpu_vendors", "amd") == Some(true)
        }
        Some(inventory) => matches!(inventory.status, Crashed | Timeout) || !inventory.lists_every_device(),
    }
}

/// Writes out those of some facts by which a wheel is judged.
fn deciding_facts(facts: &Facts) -> String {
    let mut text = String::new();
    for (fact, reading) in facts.iter().filter(|(fact, _)| DECIDING_FACTS.contains(&fact.key)) {
        let _ = match reading {
            Reading::Known(value) => write!(text, " {}={value}", fact.key),
            Reading::Absent => write!(text, " {}", fact.key),
        };
    }
    for (fact, range) in facts.ranges().filter(|(fact, _)| DECIDING_FACTS.contains(&fact.key)) {
        let _ = write!(text, " {} {range}", fact.key);
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_deciding_fact_exists() {
        for key in super::DECIDING_FACTS {
            assert!(crate::backend::tables().any(|table| table.find(key).is_some()), "{key}");
        }
    }
}
