//! What `doctor` found on one machine.

use super::exam::{Api, Exam};
use super::gpus::{self, Gpu};
use super::problems::Problems;
use crate::eval::Outcome;
use crate::model::{ReportedPackage, Snapshot, Status};

pub(crate) struct Checkup {
    pub(super) machine: String,
    pub(super) system: Option<String>,
    pub(super) gpus: Vec<Gpu>,
    /// An API's title, and what there is of it.
    pub(super) drivers: Vec<(&'static str, String)>,
    pub(super) packages: Vec<ReportedPackage>,
    pub(super) runnable: Vec<(&'static str, Vec<&'static str>)>,
    pub(super) problems: Problems,
}

impl Checkup {
    pub fn of(exam: &Exam, machine: String, snapshot: &Snapshot) -> Self {
        let apis = exam.answers(snapshot);
        let gpus = gpus::list(&apis, snapshot);
        let has_usable_gpu = gpus.iter().any(|gpu| gpu.usable);
        Self {
            machine,
            system: system(snapshot),
            drivers: apis.iter().flat_map(drivers).collect(),
            packages: snapshot.packages.clone(),
            runnable: if has_usable_gpu { exam.runnable(snapshot) } else { Vec::new() },
            problems: Problems::of(&apis, &gpus, snapshot),
            gpus,
        }
    }

    pub fn outcome(&self) -> Outcome {
        self.problems.outcome()
    }

    pub(super) fn summary(&self) -> &'static str {
        match (self.outcome(), self.gpus.iter().any(|gpu| gpu.usable)) {
            (Outcome::Pass, _) => {
                "A GPU is usable, and nothing is wrong; only `check --verify` runs a kernel on it"
            }
            (Outcome::Fail, true) => "A GPU is usable, but something is wrong",
            (Outcome::Fail, false) if self.gpus.is_empty() && self.problems.doubts.is_empty() => {
                "There is no GPU that programs can use"
            }
            (Outcome::Fail, false) => "Something is wrong, and no GPU is known to be usable",
            _ => "It cannot be told whether all is well with the GPUs",
        }
    }
}

fn system(snapshot: &Snapshot) -> Option<String> {
    let host = &snapshot.host;
    let marks = [("wsl", ", under WSL"), ("container", ", in a container")];
    let marks: String =
        marks.iter().filter(|(key, _)| host.flag(key) == Some(true)).map(|(_, words)| *words).collect();
    Some(format!("{}{marks}", host.text("os_name").or(host.text("os"))?))
}

/// A line for each driver that has a GPU, or else one for the API.
fn drivers(api: &Api<'_>) -> Vec<(&'static str, String)> {
    let Some(inventory) = api.inventory else { return Vec::new() };
    let (title, phrases) = (api.backend.title, api.backend.outline.driver);
    let mut lines = Vec::new();
    for (position, platform) in inventory.platforms.iter().enumerate() {
        let mut own = Vec::from_iter(
            gpus::gpus_of(api, position, platform).map(|(device, _)| vec![&platform.facts, &device.facts]),
        );
        own.extend((own.is_empty() && api.backend.only_platform.is_some()).then(|| vec![&platform.facts]));
        for line in own.iter().map(|facts| gpus::described(phrases, facts).join(", ")) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines.retain(|line| !line.is_empty());
    let judged = api.judged().platforms.iter().flat_map(|platform| &platform.devices);
    let untyped = judged.filter(|device| device.outcome == Outcome::Unknown && !gpus::is_gpu(device));
    lines
        .extend(untyped.filter_map(|device| Some(format!("{}, which may be no GPU", device.name.as_ref()?))));
    let error = inventory.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    let names = Vec::from_iter(inventory.platforms.iter().filter_map(|platform| platform.facts.text("name")));
    let mut platforms = inventory.platforms.iter().enumerate();
    let has_gpu =
        platforms.any(|(position, platform)| gpus::gpus_of(api, position, platform).next().is_some());
    let state = match inventory.status {
        Status::Ok
            if !lines.is_empty()
                || has_gpu
                || !inventory.complete
                || api.judged().outcome != Outcome::Fail =>
        {
            None
        }
        Status::Ok if names.is_empty() => Some("no GPU".to_owned()),
        Status::Ok => Some(format!("no GPU in {}", names.join(", "))),
        Status::Absent => Some("not installed".to_owned()),
        Status::Error => Some(format!("fails{error}")),
        Status::Crashed | Status::Timeout => Some(format!("gave no answer{error}")),
    };
    match (&mut lines[..], state) {
        ([only], Some(state)) => *only += &format!("; {state}"),
        (_, state) => lines.extend(state),
    }
    lines.into_iter().map(|line| (title, line)).collect()
}
