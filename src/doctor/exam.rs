//! The questions that `doctor` asks of every machine, as profiles.

use crate::backend::{BACKENDS, Backend};
use crate::eval::{BackendVerdict, Outcome, Severity, Verdict, backend_causes, evaluate};
use crate::model::{Cause, FactRef, HOST, Inventory, Snapshot};
use crate::profile::{Disk, Profile, ProfileError, builtin};
use crate::question::Question;

pub(crate) struct Exam {
    /// A vendor's own API comes first: it knows more of its GPUs and their faults.
    apis: Vec<Questions>,
}

struct Questions {
    backend: &'static Backend,
    usable: Question,
    health: Option<Question>,
    /// A family's title, and each member's version with its profile.
    runs: Vec<(&'static str, Vec<(&'static str, Question)>)>,
}

/// One backend's answers.
pub(super) struct Api<'a> {
    pub backend: &'static Backend,
    /// `None` if the input does not speak of it.
    pub inventory: Option<&'a Inventory>,
    /// Whether a GPU accepts work. Devices that are no GPUs are skipped.
    pub usable: Verdict,
    pub health: Option<Verdict>,
    /// Why it fails, or may lack GPUs.
    pub causes: Vec<Cause>,
}

impl Api<'_> {
    pub fn judged(&self) -> &BackendVerdict {
        &self.usable.backends[0]
    }
}

impl Exam {
    pub fn new() -> Result<Self, ProfileError> {
        let mut apis =
            BACKENDS.iter().map(|backend| Questions::of(backend)).collect::<Result<Vec<_>, _>>()?;
        apis.sort_by_key(|own| own.backend.outline.vendor.is_none());
        Ok(Self { apis })
    }

    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.apis.iter().flat_map(|Questions { usable, health, runs, .. }| {
            let members = runs.iter().flat_map(|(_, members)| members).map(|(_, profile)| profile);
            [usable].into_iter().chain(health).chain(members)
        })
    }

    /// The facts that are shown, besides those that the profiles name.
    pub fn shown_facts(&self) -> Vec<FactRef> {
        let mut facts = vec![FactRef::new(&HOST, "container"), FactRef::new(&HOST, "gpu_vendors")];
        for Backend { outline, platform, device, .. } in self.apis.iter().map(|own| own.backend) {
            let keys = outline.driver.iter().chain(outline.gpu).map(|(key, _)| *key);
            for key in keys.chain(["memory", "vendor_id", "uuid", "pci_address"]) {
                let table = [*platform, *device].into_iter().find(|table| table.find(key).is_some());
                facts.extend(table.map(|table| FactRef::new(table, key)));
            }
        }
        facts
    }

    pub(super) fn answers<'a>(&self, snapshot: &'a Snapshot) -> Vec<Api<'a>> {
        let answer = |Questions { backend, usable, health, .. }: &Questions| {
            let usable = evaluate(usable, snapshot);
            let is_programs = |cause: &Cause| {
                let findings = usable.findings.iter().filter(|finding| finding.severity == Severity::Error);
                findings.filter_map(|finding| finding.cause).any(|kind| kind.code == cause.code)
            };
            // A verdict's causes have been weighed against what a pasted report states.
            let causes = match usable.backends[0].outcome {
                Outcome::Pass => backend_causes(backend, snapshot),
                _ => usable.causes.iter().filter(|cause| !is_programs(cause)).cloned().collect(),
            };
            let health = health.as_ref().map(|profile| evaluate(profile, snapshot));
            Api { backend, inventory: snapshot.inventory(backend.key), usable, health, causes }
        };
        self.apis.iter().map(answer).collect()
    }

    /// Each family that has a member which is known to run, with those members.
    pub(super) fn runnable(&self, snapshot: &Snapshot) -> Vec<(&'static str, Vec<&'static str>)> {
        let families = self.apis.iter().flat_map(|own| &own.runs).map(|(title, members)| {
            let passing = members.iter().filter(|(_, profile)| evaluate(profile, snapshot).passed());
            (*title, Vec::from_iter(passing.map(|(version, _)| *version)))
        });
        families.filter(|(_, versions)| !versions.is_empty()).collect()
    }
}

impl Questions {
    fn of(backend: &'static Backend) -> Result<Self, ProfileError> {
        let Backend { key, outline, init, .. } = backend;
        let select = if outline.is_gpu.is_empty() {
            String::new()
        } else {
            format!("select = {{ {} }}", outline.is_gpu)
        };
        let usable = format!("[{key}]\n{select}\n[{key}.device]\n{}", init.usable);
        let family = |(title, prefix): &(&'static str, &'static str)| {
            let members = builtin::names().filter_map(|name| {
                let version = name.strip_prefix(prefix).filter(|rest| rest.starts_with(char::is_numeric))?;
                Some(
                    Profile::builtin(name)
                        .map(|profile| (version, Question::of_rules(profile).choosing_build())),
                )
            });
            members.collect::<Result<_, _>>().map(|members| (*title, members))
        };
        Ok(Self {
            backend,
            usable: Question::of_rules(Profile::parse(key, &usable, &Disk)?),
            health: outline.health.map(Profile::builtin).transpose()?.map(Question::of_rules),
            runs: outline.runs.iter().map(family).collect::<Result<_, _>>()?,
        })
    }
}
