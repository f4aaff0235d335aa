//! `init`: the highest requirements that known-good machines all meet, as the text of a profile.

use std::collections::BTreeSet;

use crate::backend::{BACKENDS, Backend, NamedBuild};
use crate::eval::{Outcome, Verdict, evaluate};
use crate::model::bytes::{self, GIB, KIB, MIB};
use crate::model::{Facts, Level, Snapshot, Value, physical_devices};
use crate::profile::{Profile, ProfileError, Rule};
use crate::render::in_a_line;
use crate::text::{clipped, counted, hostlist, printable};

/// For the machines' names in a comment.
const LONGEST_LIST: usize = 60;

/// What compiled programs need, as sections of a profile.
pub(crate) struct BuildSections {
    pub text: String,
    backends: Vec<&'static Backend>,
}

impl BuildSections {
    /// `None` if there is no build.
    pub fn new(builds: Vec<NamedBuild>) -> Option<Self> {
        let (mut comments, mut profile) = (String::new(), Profile::empty("init"));
        let is_portable = |named: &NamedBuild| named.backend.init.is_portable;
        let with_own: Vec<_> =
            builds.iter().filter(|named| !is_portable(named)).map(|named| named.path.clone()).collect();
        let mut firsts = std::collections::HashMap::new();
        // Portable code beside a vendor's own is an alternative to it.
        for named in builds.into_iter().filter(|named| !is_portable(named) || !with_own.contains(&named.path))
        {
            let (backend, path) =
                (named.backend, printable(&named.path.as_ref()?.to_string_lossy()).into_owned());
            // No machine is likely to have the GPUs of both vendors.
            if !is_portable(&named) && firsts.get(&path).is_some_and(|first| *first != backend) {
                let (title, key) = (backend.title, backend.key);
                comments += &format!(
                    "# {path} also has {title} code: for those GPUs, name it under [{key}.build] instead.\n"
                );
                continue;
            }
            firsts.insert(path.clone(), backend);
            let described = named.build.as_described().filter(|_| named.unread.is_none());
            comments += &match described {
                Some(_) => format!("# The {} code of {path} must load on the device.\n", backend.title),
                None => format!(
                    "# No list of targets says what {path} needs, so each check reads it.\n\
                     # Beside `files`, `optional = [\"*name*\"]` names files or kernels that it can do without.\n"
                ),
            };
            let build = described.map_or(named, |build| NamedBuild::described(backend, build));
            profile.add_rule(Some(backend), Rule::on_build(build));
        }
        let backends = profile.requirements.iter().map(|requirement| requirement.backend).collect();
        (!comments.is_empty()).then(|| Self { text: comments + &profile.to_toml(), backends })
    }
}

pub(crate) struct Survey {
    /// In order of preference.
    backends: Vec<BackendSurvey>,
    build: Option<String>,
    names: Vec<String>,
}

struct BackendSurvey {
    backend: &'static Backend,
    /// The profile that a device must meet to count.
    usable: Profile,
    /// Of the machines that have such devices, and of those that have no preferred ones.
    of_all: Option<Minimum>,
    of_own: Option<Minimum>,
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
            })
        };
        let backends = backends.into_iter().map(start).collect::<Result<_, ProfileError>>()?;
        Ok(Self { backends, build, names: Vec::new() })
    }

    /// The error is why the machine has no device to learn from.
    pub fn add(&mut self, name: String, snapshot: &Snapshot) -> Result<(), String> {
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
            return Err(format!("{name} has no usable device to make a profile from: {why}"));
        }
        self.names.push(name);
        Ok(())
    }

    /// One backend if all the machines share it, else any of theirs.
    pub fn to_toml(&self) -> String {
        let mut of_all = self.backends.iter().filter_map(|own| Some((own.backend, own.of_all.as_ref()?)));
        let of_own = self.backends.iter().filter_map(|own| Some((own.backend, own.of_own.as_ref()?)));
        let shared = of_all.find(|(_, minimum)| minimum.machines == self.names.len());
        let minima: Vec<_> = shared.map_or_else(|| of_own.collect(), |shared| vec![shared]);
        let names = hostlist::fold(self.names.iter().map(String::as_str));
        let mut text = format!(
            "# Made by `gpugate init` from {}: {}\n\
             # Each figure is the lowest of their devices'. Relax or delete what the program does not need.\n",
            counted(self.names.len(), "machine"),
            printable(&clipped(&names, LONGEST_LIST)),
        );
        if minima.len() > 1 {
            text += "\n# The machines share no backend, so either will do.\nbackends = \"any\"\n";
        }
        text.extend(minima.into_iter().map(|(backend, minimum)| minimum.sections(backend)));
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
        Some(Self {
            machines: 1,
            count: usable.len(),
            only_gpus,
            comments: applying.map(|(_, comment)| *comment).collect(),
            lowest: bounded_facts(backend).map(lowest).collect(),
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
            },
        });
    }

    fn sections(&self, backend: &Backend) -> String {
        let key = backend.key;
        let entries = |wanted: Level| -> String {
            let own = bounded_facts(backend).zip(&self.lowest).filter(|((level, _), _)| *level == wanted);
            own.map(|((_, key), lowest)| entry(key, lowest.as_ref())).collect()
        };
        let mut text = String::new();
        if self.count > 1 {
            text += &format!("\n[{key}]\nmin_count = {}\n", self.count);
        }
        text += &format!("\n[{key}.platform]\n{}\n[{key}.device]\n", entries(Level::Platform));
        text.extend(self.comments.iter().map(|comment| format!("# {comment}\n")));
        if self.only_gpus {
            text += "type = \"gpu\"\n";
        }
        text + &entries(Level::Device) + backend.init.usable + "\n"
    }
}

fn lower(a: Option<Value>, b: Option<Value>) -> Option<Value> {
    match (a?, b?) {
        (Value::Size(a), Value::Size(b)) => Some(Value::Size(a.min(b))),
        (Value::Version(a), Value::Version(b)) => Some(Value::Version(a.min(b))),
        _ => None,
    }
}

fn entry(key: &str, lowest: Option<&Value>) -> String {
    match lowest {
        // Drivers keep a little memory back, and how much varies with their version.
        Some(Value::Size(size)) => {
            let units = [("GiB", GIB), ("MiB", MIB), ("KiB", KIB)];
            let (unit, scale) = units.into_iter().find(|(_, scale)| *size >= 2 * scale).unwrap_or(("B", 1));
            let note = (size % scale != 0).then(|| format!("  # {}, rounded down", bytes::show(*size)));
            format!("{key} = \">= {} {unit}\"{}\n", size / scale, note.unwrap_or_default())
        }
        Some(version) => format!("{key} = \">= {version}\"\n"),
        None => format!("# {key} is left out: not every machine states it.\n"),
    }
}
