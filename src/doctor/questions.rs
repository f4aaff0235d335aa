//! The questions that `doctor` asks of every machine, and each backend's answers to them.

use crate::backend::{BACKENDS, Backend};
use crate::eval::{BackendVerdict, Outcome, Severity, Verdict, backend_causes, evaluate};
use crate::model::{Cause, FactRef, HOST, Inventory, Problem, Snapshot, Version};
use crate::profile::{Disk, Profile, ProfileError, builtin};
use crate::question::Question;

/// All that `doctor` asks of a machine.
pub(crate) struct DoctorQuestions {
    /// The questions for each backend. The APIs of single vendors come first, since they know more about their GPUs
    /// and those GPUs' faults.
    backends: Vec<BackendQuestions>,
}

/// What `doctor` asks of one backend.
struct BackendQuestions {
    backend: &'static Backend,
    /// Does a GPU accept work? Devices that are no GPUs are skipped.
    usable: Question,
    /// Is every GPU free of faults? Only some backends can tell.
    health: Option<Question>,
    families: Vec<Family>,
}

/// Built-in profiles for several versions of one program or toolkit, of which `doctor` lists those that would run.
struct Family {
    title: &'static str,
    /// Each version with its question.
    members: Vec<(&'static str, Question)>,
}

/// One backend's verdicts on its questions.
pub(super) struct BackendAnswers<'a> {
    pub backend: &'static Backend,
    /// What its driver lists. There is no inventory if the input does not mention the backend.
    pub inventory: Option<&'a Inventory>,
    /// The verdict on whether a GPU accepts work.
    pub usable: Verdict,
    /// The verdict on whether every GPU is free of faults, if the backend can tell.
    pub health: Option<Verdict>,
    /// Why its driver fails, or may lack GPUs.
    pub causes: Vec<Problem>,
}

impl BackendAnswers<'_> {
    /// Returns the backend's part of [`Self::usable`]. That question is about one backend, so there is just one part.
    pub fn usability(&self) -> &BackendVerdict {
        &self.usable.backends[0]
    }

    /// The vendor of all its devices. There is none for an API that reaches GPUs of any vendor.
    pub fn vendor(&self) -> Option<&'static str> {
        self.backend.outline.vendor
    }
}

impl DoctorQuestions {
    pub fn new() -> Result<Self, ProfileError> {
        let mut backends =
            BACKENDS.iter().map(|backend| BackendQuestions::of(backend)).collect::<Result<Vec<_>, _>>()?;
        backends.sort_by_key(|questions| questions.backend.outline.vendor.is_none());
        Ok(Self { backends })
    }

    /// Every question, so that a probe can read the facts that they name.
    pub fn all(&self) -> impl Iterator<Item = &Question> {
        self.backends.iter().flat_map(|BackendQuestions { usable, health, families, .. }| {
            let members = families.iter().flat_map(|family| &family.members).map(|(_, question)| question);
            [usable].into_iter().chain(health).chain(members)
        })
    }

    /// The facts that the report shows, besides those that the questions name.
    pub fn shown_facts(&self) -> Vec<FactRef> {
        let mut facts = vec![FactRef::new(&HOST, "container"), FactRef::new(&HOST, "gpu_vendors")];
        for Backend { outline, platform, device, .. } in
            self.backends.iter().map(|questions| questions.backend)
        {
            let keys = outline.driver.iter().chain(outline.gpu).map(|(key, _)| *key);
            for key in keys.chain(["memory", "vendor_id", "uuid", "pci_address"]) {
                let table = [*platform, *device].into_iter().find(|table| table.find(key).is_some());
                facts.extend(table.map(|table| FactRef::new(table, key)));
            }
        }
        facts
    }

    pub(super) fn answers<'a>(&self, snapshot: &'a Snapshot) -> Vec<BackendAnswers<'a>> {
        self.backends.iter().map(|questions| questions.answers(snapshot)).collect()
    }

    /// The title of each family that has a member which is known to run, with the versions that do.
    pub(super) fn runnable(&self, snapshot: &Snapshot) -> Vec<(&'static str, Vec<&'static str>)> {
        let passing_versions = |family: &Family| {
            let passing = family.members.iter().filter(|(_, question)| evaluate(question, snapshot).passed());
            (family.title, passing.map(|(version, _)| *version).collect::<Vec<_>>())
        };
        let families = self.backends.iter().flat_map(|questions| &questions.families);
        families.map(passing_versions).filter(|(_, versions)| !versions.is_empty()).collect()
    }
}

impl BackendQuestions {
    fn of(backend: &'static Backend) -> Result<Self, ProfileError> {
        let Backend { key, outline, init, .. } = backend;
        let select = if outline.is_gpu.is_empty() {
            String::new()
        } else {
            format!("select = {{ {} }}", outline.is_gpu)
        };
        let usable = format!("[{key}]\n{select}\n[{key}.device]\n{}", init.usable);
        Ok(Self {
            backend,
            usable: Question::of_rules(Profile::parse(key, &usable, &Disk)?),
            health: outline.health.map(Profile::builtin).transpose()?.map(Question::of_rules),
            families: outline
                .runs
                .iter()
                .map(|(title, prefix)| Family::of(title, prefix))
                .collect::<Result<_, _>>()?,
        })
    }

    fn answers<'a>(&self, snapshot: &'a Snapshot) -> BackendAnswers<'a> {
        let usable = evaluate(&self.usable, snapshot);
        // A finding outside the backend's part is an error that a program reported. Its cause is not the driver's.
        let is_of_program = |cause: &Cause| {
            let mut errors = usable.findings.iter().filter(|finding| finding.severity == Severity::Error);
            errors.any(|finding| finding.cause == cause.problem.cause)
        };
        // A pass has no causes, so the backend is asked directly. Any other verdict's causes are preferred, since they
        // have been checked against what a pasted report states.
        let causes = match usable.backends[0].outcome {
            Outcome::Pass => backend_causes(self.backend, snapshot),
            _ => usable.causes.iter().filter(|cause| !is_of_program(cause)).cloned().collect(),
        };
        BackendAnswers {
            backend: self.backend,
            inventory: snapshot.inventory(self.backend.key),
            health: self.health.as_ref().map(|question| evaluate(question, snapshot)),
            causes: causes.into_iter().map(|cause| *cause.problem).collect(),
            usable,
        }
    }
}

impl Family {
    /// Gathers the built-in profiles whose names are `prefix` and a version. Each is judged as a choice among builds,
    /// so that the errors in a pasted report, which are another program's, do not count against it.
    fn of(title: &'static str, prefix: &str) -> Result<Self, ProfileError> {
        let mut members = Vec::new();
        for name in builtin::names() {
            if let Some(version) = name.strip_prefix(prefix).filter(|rest| rest.starts_with(char::is_numeric))
            {
                members.push((version, Question::of_rules(Profile::builtin(name)?).choosing_build()));
            }
        }
        members.sort_by_key(|(version, _)| Version::find_in(version));
        Ok(Self { title, members })
    }
}
