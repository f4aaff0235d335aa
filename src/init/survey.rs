//! The least that some machines offer, as a profile.

use std::collections::BTreeSet;

use super::build::BuildSections;
use super::entry::at_least;
use super::links::LinkPin;
use super::pin::{Models, Pins};
use crate::backend::{BACKENDS, Backend};
use crate::eval::{Outcome, Verdict, evaluate};
use crate::model::{Facts, HOST, Level, Snapshot, Value, physical_devices};
use crate::profile::{Profile, ProfileError};
use crate::render::in_a_line;
use crate::text::{clipped, counted, hostlist, printable};

/// For the machines' names in a comment.
const LONGEST_LIST: usize = 60;

pub(crate) struct Survey {
    /// In order of preference.
    backends: Vec<BackendSurvey>,
    build: Option<String>,
    names: Vec<String>,
    host: Option<Pins>,
}

struct BackendSurvey {
    backend: &'static Backend,
    /// The profile that a device must meet to count.
    usable: Profile,
    /// Of the machines that have such devices, and of those that have no preferred ones.
    of_all: Option<Minimum>,
    of_own: Option<Minimum>,
    /// The positions of the machines that have no such device.
    lacking: Vec<usize>,
}

/// The least that some machines offer.
#[derive(Clone)]
struct Minimum {
    machines: usize,
    count: usize,
    only_gpus: bool,
    /// The backend's comments that apply.
    comments: BTreeSet<&'static str>,
    /// In the order of [`bounded_facts`]; `None` once a device does not state it.
    lowest: Vec<Option<Value>>,
    platform: Pins,
    device: Pins,
    models: Models,
    /// Every listed device counts.
    is_all: bool,
    links: LinkPin,
}

fn bounded_facts(backend: &Backend) -> impl Iterator<Item = (Level, &'static str)> {
    let of = |level, keys: &'static [&'static str]| keys.iter().map(move |key| (level, *key));
    of(Level::Platform, backend.init.platform).chain(of(Level::Device, backend.init.device))
}

impl Survey {
    pub fn new(build: Option<BuildSections>) -> Result<Self, ProfileError> {
        let (build, mut backends) = match build {
            Some(BuildSections { text, backends }) => (Some(text), backends),
            None => (None, BACKENDS.to_vec()),
        };
        backends.sort_by_key(|backend| backend.init.is_portable);
        let start = |backend: &'static Backend| {
            let text = format!(
                "{}.{}\n{}",
                backend.device.scope,
                backend.init.usable,
                build.as_deref().unwrap_or("")
            );
            Ok(BackendSurvey {
                backend,
                usable: Profile::from_toml("init", &text)?.choosing_build(),
                of_all: None,
                of_own: None,
                lacking: Vec::new(),
            })
        };
        let backends = backends.into_iter().map(start).collect::<Result<_, ProfileError>>()?;
        Ok(Self { backends, build, names: Vec::new(), host: None })
    }

    /// The error is why the machine has no device to learn from.
    pub fn add(&mut self, name: &str, snapshot: &Snapshot) -> Result<(), String> {
        let verdicts: Vec<Verdict> =
            self.backends.iter().map(|own| evaluate(&own.usable, snapshot)).collect();
        let mut preferred = true;
        for (own, verdict) in self.backends.iter_mut().zip(&verdicts).filter(|(_, verdict)| verdict.passed())
        {
            let Some(minimum) = Minimum::of(own.backend, snapshot, verdict) else { continue };
            if std::mem::take(&mut preferred) {
                minimum.clone().join(&mut own.of_own);
            }
            minimum.join(&mut own.of_all);
        }
        if preferred {
            let why = verdicts.iter().map(in_a_line).collect::<Vec<_>>().join("; ");
            return Err(format!("no usable device to make a profile from: {why}"));
        }
        for (own, _) in self.backends.iter_mut().zip(&verdicts).filter(|(_, verdict)| !verdict.passed()) {
            own.lacking.push(self.names.len());
        }
        self.names.push(name.to_owned());
        let host = Pins::of(&HOST, [&snapshot.host].into_iter());
        self.host = self.host.take().into_iter().chain([host]).reduce(Pins::join);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// A line for each backend that gives way to a less preferred one, since some machines lack it.
    pub fn passed_over(&self) -> impl Iterator<Item = String> {
        let shared = self.backends.iter().position(|own| own.lacking.is_empty());
        self.backends[..shared.unwrap_or(0)].iter().filter(|own| own.of_all.is_some()).map(|own| {
            let names = hostlist::fold(own.lacking.iter().map(|position| self.names[*position].as_str()));
            format!(
                "{} is not required, since it has no usable device on {}. To require it, leave out {}.",
                own.backend.title,
                printable(&clipped(&names, LONGEST_LIST)),
                if own.lacking.len() == 1 { "that machine" } else { "those machines" },
            )
        })
    }

    /// One backend if all the machines share it, else any of theirs.
    pub fn to_toml(&self, pin: bool, comments: &[String]) -> String {
        let mut of_all = self.backends.iter().filter_map(|own| Some((own.backend, own.of_all.as_ref()?)));
        let of_own = self.backends.iter().filter_map(|own| Some((own.backend, own.of_own.as_ref()?)));
        let shared = of_all.find(|(_, minimum)| minimum.machines == self.names.len());
        let minima: Vec<_> = shared.map_or_else(|| of_own.collect(), |shared| vec![shared]);
        let names = hostlist::fold(self.names.iter().map(String::as_str));
        let (flag, advice) = match pin {
            true => (
                " --pin",
                "It requires what they share, so make it again after a planned change, such as of the driver.",
            ),
            false => (
                "",
                "Each figure is the lowest of their devices'. Relax or delete what the program does not need.",
            ),
        };
        let mut text = format!(
            "# Made by `gpugate init{flag}` from {}: {}\n# {advice}\n",
            counted(self.names.len(), "machine"),
            printable(&clipped(&names, LONGEST_LIST)),
        );
        text.extend(comments.iter().map(|comment| format!("# {comment}\n")));
        if minima.len() > 1 {
            text += "\n# The machines share no backend, so either will do.\nbackends = \"any\"\n";
        }
        text.extend(self.host.iter().filter(|_| pin).map(|host| format!("\n[host]\n{}", host.entries())));
        text.extend(minima.into_iter().map(|(backend, minimum)| minimum.sections(backend, pin)));
        text.extend(self.build.iter().map(|build| format!("\n{build}")));
        text
    }
}

impl Minimum {
    /// Of one machine's devices that pass. A CPU runtime beside a GPU is not what the machine is for.
    fn of(backend: &Backend, snapshot: &Snapshot, verdict: &Verdict) -> Option<Self> {
        let inventory = snapshot.inventory(backend.key)?;
        let platforms = inventory
            .platforms
            .iter()
            .zip(&verdict.backends.iter().find(|own| own.name == backend.key)?.platforms);
        let mut usable: Vec<(&Facts, &Facts, usize)> = Vec::new();
        for ((platform, judged), numbers) in platforms.zip(physical_devices(inventory)) {
            let devices = platform.devices.iter().zip(&judged.devices).zip(numbers);
            let passing = devices.filter(|((_, judged), _)| judged.outcome == Outcome::Pass);
            usable.extend(passing.map(|((device, _), number)| (&platform.facts, &device.facts, number)));
        }
        let is_gpu = |(_, device, _): &(&Facts, &Facts, usize)| device.text("type") == Some("gpu");
        let only_gpus = usable.iter().any(is_gpu);
        usable.retain(|device| !only_gpus || is_gpu(device));
        // One GPU under two platforms is as good as the first of them makes it.
        usable.sort_by_key(|(_, _, number)| *number);
        usable.dedup_by_key(|(_, _, number)| *number);
        let lowest = |(level, key)| {
            let stated = |(platform, device, _): &(&Facts, &Facts, usize)| {
                if level == Level::Platform { platform } else { device }.value(key).cloned()
            };
            usable.iter().map(stated).reduce(lower)?
        };
        let some_device_has = |key| usable.iter().any(|(_, device, _)| device.flag(key) == Some(true));
        let applying = backend.init.comments.iter().filter(|(key, _)| some_device_has(key));
        let is_all = inventory.complete
            && inventory.platforms.iter().all(|platform| platform.complete)
            && usable.len() == inventory.devices().count();
        Some(Self {
            machines: 1,
            count: usable.len(),
            only_gpus,
            comments: applying.map(|(_, comment)| *comment).collect(),
            lowest: bounded_facts(backend).map(lowest).collect(),
            platform: Pins::of(backend.platform, usable.iter().map(|(platform, ..)| *platform)),
            device: Pins::of(backend.device, usable.iter().map(|(_, device, _)| *device)),
            models: Models::of(backend.device, usable.iter().map(|(_, device, _)| *device)),
            is_all,
            links: LinkPin::of(inventory, is_all),
        })
    }

    fn join(self, shared: &mut Option<Self>) {
        *shared = Some(match shared.take() {
            None => self,
            Some(other) => Self {
                machines: self.machines + other.machines,
                count: self.count.min(other.count),
                only_gpus: self.only_gpus && other.only_gpus,
                comments: &self.comments | &other.comments,
                lowest: self.lowest.into_iter().zip(other.lowest).map(|(a, b)| lower(a, b)).collect(),
                platform: self.platform.join(other.platform),
                device: self.device.join(other.device),
                is_all: self.is_all && other.is_all,
                models: self.models.join(other.models),
                links: self.links.join(other.links),
            },
        });
    }

    fn sections(&self, backend: &Backend, pin: bool) -> String {
        let key = backend.key;
        let entries = |wanted: Level, pins: &Pins, pinned: String| -> String {
            let entry = |((_, key), lowest): ((Level, &str), &Option<Value>)| match lowest {
                _ if pin && pins.requires(key) => String::new(),
                Some(lowest) => at_least(key, lowest),
                None => format!("# {key} is left out: not every machine states it.\n"),
            };
            let own = bounded_facts(backend).zip(&self.lowest).filter(|((level, _), _)| *level == wanted);
            own.map(entry).chain(pin.then_some(pinned)).collect()
        };
        let counts = [
            (self.count > 1).then(|| format!("min_count = {}\n", self.count)),
            (pin && self.is_all).then(|| "every = true\n".to_owned()),
            pin.then(|| self.links.entries(backend)),
        ];
        let mut text: String = counts.into_iter().flatten().collect();
        if !text.is_empty() {
            text = format!("\n[{key}]\n{text}");
        }
        text += &format!(
            "\n[{key}.platform]\n{}\n[{key}.device]\n",
            entries(Level::Platform, &self.platform, self.platform.entries())
        );
        text.extend(self.comments.iter().map(|comment| format!("# {comment}\n")));
        if self.only_gpus {
            text += "type = \"gpu\"\n";
        }
        let (pinned, rules) = self.models.entries_and_rules(key, &self.device);
        text += &(entries(Level::Device, &self.device, pinned) + backend.init.usable + "\n");
        text.extend(pin.then_some(rules));
        text
    }
}

fn lower(a: Option<Value>, b: Option<Value>) -> Option<Value> {
    match (a?, b?) {
        (Value::Size(a), Value::Size(b)) => Some(Value::Size(a.min(b))),
        (Value::Version(a), Value::Version(b)) => Some(Value::Version(a.min(b))),
        _ => None,
    }
}
