//! What is wrong with a machine, the root cause first: drivers, then GPUs, then programs.

use serde::Serialize;

use super::exam::Api;
use super::gpus::{Gpu, gpus_of};
use crate::backend::fit_fix;
use crate::eval::{Finding, FindingKind, Outcome, Severity};
use crate::model::{
    Cause, CauseKind, DriverAction, DriverOwner, DriverStep, Fix, PciGpu, Snapshot, Status, cause,
};

#[derive(Default)]
pub(super) struct Problems {
    pub certain: Vec<Cause>,
    /// Drivers that crashed or hung.
    pub faults: Vec<Cause>,
    /// What else keeps a verdict from being given.
    pub doubts: Vec<Line>,
    pub notes: Vec<Line>,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Line {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

fn is(cause: &Cause, kind: &CauseKind) -> bool {
    cause.code == kind.code
}

impl Problems {
    pub fn of(apis: &[Api<'_>], gpus: &[Gpu], snapshot: &Snapshot) -> Self {
        let mut problems = Self::default();
        apis.iter().for_each(|api| problems.add_driver(api, apis, gpus, snapshot));
        problems.add_unlisted(apis, gpus);
        apis.iter().for_each(|api| problems.add_devices(api, gpus));
        if !gpus.iter().any(|gpu| gpu.usable) {
            problems.explain_no_gpu(apis, gpus, snapshot);
        }
        apis.iter().for_each(|api| problems.add_program(api));
        for remark in snapshot.remarks.iter().map(|remark| &**remark) {
            match remark.ends_with(Snapshot::LATE_FAULT) {
                true => problems.doubt(remark, Some(&cause::DRIVER_CRASHED.usual_fix().to_string())),
                false => problems.note(remark, None),
            }
        }
        problems.fit_hints(snapshot);
        let Self { notes, certain, .. } = &mut problems;
        notes.retain(|note| certain.iter().all(|cause| cause.message != note.message));
        problems
    }

    pub fn outcome(&self) -> Outcome {
        if !self.certain.is_empty() {
            Outcome::Fail
        } else if self.faults.is_empty() && self.doubts.is_empty() {
            Outcome::Pass
        } else {
            Outcome::Unknown
        }
    }

    /// Makes the hints that `doctor` adds by itself true on this machine, as those of a verdict are.
    fn fit_hints(&mut self, snapshot: &Snapshot) {
        let installed = snapshot.backends.iter().filter(|inventory| inventory.status != Status::Absent);
        let about: Vec<&str> = installed.map(|inventory| inventory.backend).collect();
        for cause in &mut self.certain {
            fit_fix(snapshot, &about, &mut cause.fix);
            cause.hint = cause.fix.to_string();
        }
    }

    fn note(&mut self, message: impl Into<String>, hint: Option<&String>) {
        add(&mut self.notes, Line { message: message.into(), hint: hint.cloned() });
    }

    fn doubt(&mut self, message: impl Into<String>, hint: Option<&String>) {
        add(&mut self.doubts, Line { message: message.into(), hint: hint.cloned() });
    }

    /// A second API meets the same trouble, and would say it in other words.
    fn add_causes<'c>(&mut self, causes: impl IntoIterator<Item = &'c Cause>) {
        let known = Vec::from_iter(self.certain.iter().chain(&self.faults).map(|cause| cause.code));
        self.certain.extend(causes.into_iter().filter(|cause| !known.contains(&cause.code)).cloned());
    }

    fn add_driver(&mut self, api: &Api<'_>, apis: &[Api<'_>], gpus: &[Gpu], snapshot: &Snapshot) {
        let Some(inventory) = api.inventory else { return };
        if matches!(inventory.status, Status::Crashed | Status::Timeout) {
            return api.causes.iter().for_each(|cause| add(&mut self.faults, cause.clone()));
        }
        let Some(vendor) = api.backend.outline.vendor else { return };
        let of_vendor = || gpus.iter().filter(|gpu| gpu.vendor.as_deref() == Some(vendor));
        let is_stranded = of_vendor().any(|gpu| gpu.backends.is_empty() && !is_set_aside(gpu));
        let is_bus_known = snapshot.gpus_on_bus().is_some();
        let is_needless = is_bus_known
            && of_vendor().next().is_none()
            && (gpus.iter().any(|gpu| gpu.usable) || api.causes.iter().any(|cause| is(cause, cause::NO_GPU)));
        let is_wrong = match inventory.status {
            // Someone pasted the complaint, or WSL hides the bus.
            Status::Absent if snapshot.probed_by.is_none() || snapshot.host.flag("wsl") == Some(true) => {
                !gpus.iter().any(|gpu| gpu.usable)
            }
            Status::Absent => is_stranded,
            Status::Error => !is_needless,
            _ => inventory.complete && inventory.devices().next().is_none() && !is_needless,
        };
        let works = |other: &Api<'_>| {
            other.backend.outline.vendor.is_some() && other.judged().outcome == Outcome::Pass
        };
        let is_spare = api.backend.outline.is_often_integrated
            && (apis.iter().any(works)
                || (inventory.status == Status::Absent && snapshot.probed_by.is_some()));
        let is_left_to_others = of_vendor().any(|gpu| gpu.usable)
            && api.causes.iter().any(|cause| is(cause, cause::GPU_UNSUPPORTED));
        if is_wrong && (is_spare || is_left_to_others) {
            api.causes.iter().take(1).for_each(|cause| self.note(&cause.message, Some(&cause.hint)));
        } else if is_wrong {
            self.add_failure(api);
        }
    }

    /// Its causes, or else the driver's own words.
    fn add_failure(&mut self, api: &Api<'_>) {
        self.add_causes(&api.causes);
        if api.causes.is_empty() && api.inventory.is_some_and(|own| own.status == Status::Error) {
            let findings = api.judged().findings.iter().filter(|finding| finding.fails());
            let hint =
                "Reboot. If the error stays, look for the driver's lines in `dmesg`, and reinstall it.";
            self.certain
                .extend(findings.map(|finding| Cause::new(cause::DRIVER_FAILED, &finding.message, hint)));
        }
    }

    /// A container or a job is given some of a machine's GPUs, and an integrated one often has no compute driver.
    fn add_unlisted(&mut self, apis: &[Api<'_>], gpus: &[Gpu]) {
        let is_explained = !self.certain.is_empty();
        let unlisted = Vec::from_iter(gpus.iter().filter_map(|gpu| gpu.unlisted.as_ref()));
        for gpu in unlisted.iter().filter(|gpu| gpu.driver.is_none() && !gpu.address.is_empty()) {
            if !self.certain.iter().any(|cause| cause.message.contains(&gpu.address)) {
                let message = format!("There is {}, and no kernel driver has it.", gpu.in_words());
                self.certain.push(Cause::plain(cause::GPU_WITHOUT_DRIVER, message));
            }
        }
        if is_explained || !gpus.iter().any(|gpu| gpu.usable) {
            return;
        }
        for api in apis.iter().filter(|api| api.inventory.is_some_and(|own| own.status == Status::Ok)) {
            let is_telling = |cause: &&Cause| {
                api.backend.outline.vendor.is_some()
                    || (!unlisted.is_empty() && !is(cause, cause::DEVICES_HIDDEN))
            };
            api.causes
                .iter()
                .filter(is_telling)
                .for_each(|cause| self.note(&cause.message, Some(&cause.hint)));
        }
    }

    fn add_devices(&mut self, api: &Api<'_>, gpus: &[Gpu]) {
        let Some(inventory) = api.inventory.filter(|own| own.status == Status::Ok) else { return };
        // Why its health cannot be read, where the driver gave an error for that.
        let unread = api.health.iter().filter(|verdict| verdict.outcome == Outcome::Unknown);
        let is_new = |cause: &&Cause| !api.causes.contains(cause) && !api.usable.causes.contains(cause);
        self.add_causes(unread.flat_map(|verdict| &verdict.causes).filter(is_new));
        let is_made_up_for = api.backend.outline.vendor.is_none() && gpus.iter().any(|gpu| gpu.usable);
        for (position, platform) in inventory.platforms.iter().enumerate() {
            let health = api.health.as_ref().map(|verdict| &verdict.backends[0].platforms[position]);
            for finding in health.iter().flat_map(|own| &own.findings).filter(|finding| finding.fails()) {
                self.add_causes(&api.causes);
                if api.causes.is_empty() {
                    self.add_finding(cause::GPU_UNUSABLE, finding.message.clone(), finding);
                }
            }
            // The profile of health has the hints, and asks all that the other does.
            let judged = match health {
                Some(health) => Vec::from_iter(platform.devices.iter().zip(&health.devices)),
                None => gpus_of(api, position, platform).collect(),
            };
            for (index, (device, verdict)) in judged.into_iter().enumerate() {
                let name = device.facts.text("name").unwrap_or("a GPU");
                let place =
                    if platform.devices.len() > 1 { format!(" (device {index})") } else { String::new() };
                for finding in verdict.findings.iter().filter(|finding| finding.outcome != Outcome::Unknown) {
                    let message = format!("{name}{place}: {}", finding.message);
                    if finding.fails() && !is_made_up_for {
                        self.add_finding(cause::GPU_UNUSABLE, message, finding);
                    } else {
                        self.note(message, finding.hint.as_ref());
                    }
                }
            }
        }
    }

    fn add_finding(&mut self, usual: &'static CauseKind, message: String, finding: &Finding) {
        let kind = finding.cause.unwrap_or(usual);
        add(&mut self.certain, Cause::new(kind, message, finding.fix.clone().unwrap_or_else(kind.fix)));
    }

    fn explain_no_gpu(&mut self, apis: &[Api<'_>], gpus: &[Gpu], snapshot: &Snapshot) {
        if self.outcome() != Outcome::Pass {
            return;
        }
        let spoken_of = Vec::from_iter(apis.iter().filter(|api| api.inventory.is_some()));
        let undecided = spoken_of.iter().find(|api| api.judged().outcome == Outcome::Unknown);
        if undecided.is_some() || spoken_of.is_empty() {
            let hint = "The output of `gpugate doctor --format markdown` on that machine would.".to_owned();
            return self.doubt("the input does not tell whether a GPU is usable", Some(&hint));
        }
        let on_bus = snapshot.gpus_on_bus();
        if on_bus.as_ref().is_some_and(Vec::is_empty) && gpus.is_empty() {
            let message =
                "There is no GPU: no driver lists one, and the PCI bus has none of NVIDIA, AMD or Intel.";
            return self.certain.push(Cause::plain(cause::NO_GPU, message));
        }
        if let Some(gpu) = gpus.first().filter(|_| gpus.iter().all(is_set_aside)) {
            return self
                .certain
                .extend(gpu.unlisted.as_ref().and_then(|gpu| gpu.held_for_guest()?.to_cause()));
        }
        // An API that is not installed explains nothing where no GPU is known to want it.
        let is_idle = |api: &Api<'_>| {
            gpus.is_empty()
                && snapshot.probed_by.is_some()
                && api.inventory.is_some_and(|own| own.status == Status::Absent)
        };
        spoken_of
            .iter()
            .filter(|api| api.backend.outline.vendor.is_none() && !is_idle(api))
            .for_each(|api| self.add_failure(api));
        let unlisted = gpus.iter().find_map(|gpu| gpu.unlisted.as_ref());
        if let Some(gpu) = unlisted.filter(|_| self.certain.is_empty()) {
            let install =
                DriverStep::new(DriverAction::Install, DriverOwner::MakerOfGpu, "the compute driver")
                    .with_packaging(" of the GPU's vendor");
            let hint = Fix::from(install).then("A container also needs the GPU's nodes in `/dev`.");
            let message = format!("There is {}, and no driver lists it.", gpu.in_words());
            self.certain.push(Cause::new(cause::GPU_WITHOUT_DRIVER, message, hint));
        } else if unlisted.is_none() && (self.certain.is_empty() || snapshot.probed_by.is_some()) {
            let install = DriverStep::new(DriverAction::Install, DriverOwner::Backend, "its vendor's driver")
                .with_lead("If the machine has one, ");
            let hint =
                Fix::from(install).then("A container must be started with the GPU (Docker: `--gpus all`).");
            let (kind, message) = match snapshot.probed_by {
                Some(_) => (
                    cause::NO_GPU,
                    "There is probably no GPU: no driver lists one, and the PCI bus is hidden.",
                ),
                None => (cause::NO_DRIVER, "The report lists no GPU: there is none, or it lacks its driver."),
            };
            self.certain.insert(0, Cause::new(kind, message, hint));
        }
    }

    /// What the snapshot says of a program. That it found no GPU adds nothing where the reason is known.
    fn add_program(&mut self, api: &Api<'_>) {
        for finding in api.usable.findings.iter().filter(|finding| finding.severity != Severity::Note) {
            let message = match &finding.kind {
                FindingKind::Reported { clause } => clause,
                _ => finding.message.as_str(),
            };
            match finding.fails() {
                true if finding.cause == Some(cause::GPU_UNUSED) && !self.certain.is_empty() => {}
                true => self.add_finding(cause::PROGRAM_UNUSABLE, message.to_owned(), finding),
                false if finding.severity == Severity::Error => self.doubt(message, finding.hint.as_ref()),
                false => self.note(message, finding.hint.as_ref()),
            }
        }
    }
}

fn is_set_aside(gpu: &Gpu) -> bool {
    gpu.unlisted.as_ref().and_then(PciGpu::held_for_guest).is_some()
}
