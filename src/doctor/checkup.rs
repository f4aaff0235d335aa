//! All that `doctor` found on one machine, ready to be reported.

use super::gpus::{self, Gpu};
use super::problems;
use super::questions::{BackendAnswers, DoctorQuestions};
use crate::eval::Outcome;
use crate::model::{Facts, Inventory, Problem, ReportedPackage, Snapshot, Status};

/// What `doctor` found on one machine.
pub(crate) struct Checkup {
    pub(super) machine: String,
    /// The operating system, and whether it runs under WSL or in a container.
    pub(super) system: Option<String>,
    pub(super) gpus: Vec<Gpu>,
    /// An API's title with the state of one of its drivers, such as its version or "not installed".
    pub(super) drivers: Vec<(&'static str, String)>,
    pub(super) packages: Vec<ReportedPackage>,
    /// The title of a program or toolkit, with its versions that would run.
    pub(super) runnable: Vec<(&'static str, Vec<&'static str>)>,
    pub(super) problems: Vec<Problem>,
}

impl Checkup {
    pub fn of(questions: &DoctorQuestions, machine: String, snapshot: &Snapshot) -> Self {
        let backends = questions.answers(snapshot);
        let gpus = gpus::list(&backends, snapshot);
        let has_usable_gpu = gpus.iter().any(|gpu| gpu.usable);
        Self {
            machine,
            system: describe_system(snapshot),
            drivers: backends.iter().flat_map(describe_drivers).collect(),
            packages: snapshot.packages.clone(),
            runnable: if has_usable_gpu { questions.runnable(snapshot) } else { Vec::new() },
            problems: problems::find(&backends, &gpus, snapshot),
            gpus,
        }
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::of_problems(&self.problems)
    }

    /// The problems that it has, and the `other` checkup has not.
    pub(super) fn problems_beyond(&self, other: &Self) -> Vec<Problem> {
        self.problems.iter().filter(|problem| !other.problems.contains(problem)).cloned().collect()
    }

    /// The sentence that ends the report.
    pub(super) fn summary(&self) -> &'static str {
        match self.outcome() {
            Outcome::Pass => {
                "A GPU is usable, and nothing is wrong; only `check --verify` runs a kernel on it"
            }
            Outcome::Fail if self.gpus.iter().any(|gpu| gpu.usable) => {
                "A GPU is usable, but something is wrong"
            }
            Outcome::Fail if self.gpus.is_empty() && !self.problems.iter().any(Problem::lacks_facts) => {
                "There is no GPU that programs can use"
            }
            Outcome::Fail => "Something is wrong, and no GPU is known to be usable",
            _ => "It cannot be told whether all is well with the GPUs",
        }
    }
}

fn describe_system(snapshot: &Snapshot) -> Option<String> {
    let host = &snapshot.host;
    let mut system = host.text("os_name").or(host.text("os"))?.to_owned();
    for (key, words) in [("wsl", ", under WSL"), ("container", ", in a container")] {
        if host.flag(key) == Some(true) {
            system += words;
        }
    }
    Some(system)
}

/// Gives a line for each of a backend's drivers that has a GPU, or else one line for the backend. Each comes with
/// the backend's title.
fn describe_drivers(answers: &BackendAnswers<'_>) -> Vec<(&'static str, String)> {
    let Some(inventory) = answers.inventory else { return Vec::new() };
    let mut lines = driver_versions(answers, inventory);
    for device in answers.usability().platforms.iter().flat_map(|platform| &platform.devices) {
        if device.outcome == Outcome::Unknown && !gpus::is_gpu(device) {
            lines.extend(device.name.as_ref().map(|name| format!("{name}, which may be no GPU")));
        }
    }
    let trouble = describe_trouble(answers, inventory, !lines.is_empty());
    match (&mut lines[..], trouble) {
        ([only], Some(trouble)) => *only += &format!("; {trouble}"),
        (_, trouble) => lines.extend(trouble),
    }
    lines.into_iter().map(|line| (answers.backend.title, line)).collect()
}

/// Describes the driver of each GPU, once for each distinct driver.
fn driver_versions(answers: &BackendAnswers<'_>, inventory: &Inventory) -> Vec<String> {
    let mut lines = Vec::new();
    for (position, platform) in inventory.platforms.iter().enumerate() {
        let gpus = gpus::gpus_of(answers, position, platform);
        let mut sources: Vec<Vec<&Facts>> =
            gpus.map(|(device, _)| vec![&platform.facts, &device.facts]).collect();
        if sources.is_empty() && answers.backend.only_platform.is_some() {
            sources.push(vec![&platform.facts]);
        }
        for facts in sources {
            let line = gpus::fill_phrases(answers.backend.outline.driver, &facts).join(", ");
            if !line.is_empty() && !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines
}

/// Says why a backend offers no GPU, if that is so. `is_described` says that it already has a line.
fn describe_trouble(
    answers: &BackendAnswers<'_>,
    inventory: &Inventory,
    is_described: bool,
) -> Option<String> {
    let error = inventory.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    let names: Vec<&str> =
        inventory.platforms.iter().filter_map(|platform| platform.facts.text("name")).collect();
    let lists_gpu =
        answers.usability().platforms.iter().flat_map(|platform| &platform.devices).any(gpus::is_gpu);
    let may_have_gpu = lists_gpu || !inventory.complete || answers.usability().outcome != Outcome::Fail;
    Some(match inventory.status {
        Status::Ok if is_described || may_have_gpu => return None,
        Status::Ok if names.is_empty() => "no GPU".to_owned(),
        Status::Ok => format!("no GPU in {}", names.join(", ")),
        Status::Absent => "not installed".to_owned(),
        Status::Error => format!("fails{error}"),
        Status::Crashed | Status::Timeout => format!("gave no answer{error}"),
    })
}
