//! Finds the least that some machines offer through one backend, and writes it as that backend's sections of a profile.

use std::collections::BTreeSet;

use super::model_pins::ModelPins;
use super::pin::{LinkPin, Pins, lower_bound_entry};
use crate::backend::Backend;
use crate::eval::{BackendVerdict, Outcome, Verdict};
use crate::model::{Facts, Inventory, Level, Snapshot, Value, physical_devices};

/// The least that some machines offer through one backend.
#[derive(Clone)]
pub(super) struct Minimum {
    pub machine_count: usize,
    /// The fewest usable devices that any of the machines has.
    device_count: usize,
    /// Whether every usable device is known to be a GPU.
    only_gpus: bool,
    /// Whether every device that the machines list is usable.
    is_every_device_usable: bool,
    /// Those of the backend's comments that apply to some device.
    comments: BTreeSet<&'static str>,
    /// The lowest value of each of the [`bounded_facts`], in their order. It is `None` once a device does not state it.
    lowest_values: Vec<Option<Value>>,
    platform_pins: Pins,
    device_pins: Pins,
    model_pins: ModelPins,
    link_pin: LinkPin,
}

/// The facts to which the profile gives a lower bound, by level and key.
fn bounded_facts(backend: &Backend) -> impl Iterator<Item = (Level, &'static str)> {
    let of_platforms = backend.init.platform.iter().map(|key| (Level::Platform, *key));
    of_platforms.chain(backend.init.device.iter().map(|key| (Level::Device, *key)))
}

impl Minimum {
    /// Finds the minimum of one machine, among the devices that pass in `verdict`.
    pub fn of(backend: &Backend, snapshot: &Snapshot, verdict: &Verdict) -> Option<Self> {
        let inventory = snapshot.inventory(backend.key)?;
        let verdict = verdict.backends.iter().find(|judged| judged.name == backend.key)?;
        let usable = usable_devices(inventory, verdict);
        let platforms = usable.iter().map(|device| device.platform_facts);
        let devices = usable.iter().map(|device| device.facts);
        let lowest_value =
            |(level, key)| usable.iter().map(|device| device.value(level, key)).reduce(lower)?;
        let some_device_has = |key| usable.iter().any(|device| device.facts.flag(key) == Some(true));
        let comments = backend.init.comments.iter().filter(|(key, _)| some_device_has(key));
        let is_every_device_usable =
            inventory.lists_every_device() && usable.len() == inventory.devices().count();
        Some(Self {
            machine_count: 1,
            device_count: usable.len(),
            // `usable_devices` keeps only GPUs if there is one, so here "any" means "all".
            only_gpus: usable.iter().any(UsableDevice::is_gpu),
            is_every_device_usable,
            comments: comments.map(|(_, comment)| *comment).collect(),
            lowest_values: bounded_facts(backend).map(lowest_value).collect(),
            platform_pins: Pins::of(backend.platform, platforms),
            device_pins: Pins::of(backend.device, devices.clone()),
            model_pins: ModelPins::of(backend.device, devices),
            link_pin: LinkPin::of(inventory, is_every_device_usable),
        })
    }

    /// Lowers `shared`, the minimum of the machines so far, to what these machines offer too.
    pub fn join_into(self, shared: &mut Option<Self>) {
        *shared = Some(match shared.take() {
            None => self,
            Some(other) => self.join(other),
        });
    }

    fn join(self, other: Self) -> Self {
        let value_pairs = self.lowest_values.into_iter().zip(other.lowest_values);
        Self {
            machine_count: self.machine_count + other.machine_count,
            device_count: self.device_count.min(other.device_count),
            only_gpus: self.only_gpus && other.only_gpus,
            is_every_device_usable: self.is_every_device_usable && other.is_every_device_usable,
            comments: &self.comments | &other.comments,
            lowest_values: value_pairs.map(|(first, second)| lower(first, second)).collect(),
            platform_pins: self.platform_pins.join(other.platform_pins),
            device_pins: self.device_pins.join(other.device_pins),
            model_pins: self.model_pins.join(other.model_pins),
            link_pin: self.link_pin.join(other.link_pin),
        }
    }

    /// Writes the sections `[BACKEND]`, `[BACKEND.platform]` and `[BACKEND.device]`. `pin` stands for `--pin`.
    pub fn to_toml(&self, backend: &Backend, pin: bool) -> String {
        self.backend_section(backend, pin)
            + &self.platform_section(backend, pin)
            + &self.device_section(backend, pin)
    }

    /// Writes what is required of the devices together. The section is left out if that is nothing.
    fn backend_section(&self, backend: &Backend, pin: bool) -> String {
        let mut entries = String::new();
        if self.device_count > 1 {
            entries += &format!("min_count = {}\n", self.device_count);
        }
        if pin && self.is_every_device_usable {
            entries += "every = true\n";
        }
        if pin {
            entries += &self.link_pin.to_toml(backend);
        }
        if entries.is_empty() { entries } else { format!("\n[{}]\n{entries}", backend.key) }
    }

    fn platform_section(&self, backend: &Backend, pin: bool) -> String {
        let pins = pin.then_some(&self.platform_pins);
        let bounds = self.lower_bounds(backend, Level::Platform, pins);
        format!("\n[{}.platform]\n{bounds}{}", backend.key, pins.map(Pins::to_toml).unwrap_or_default())
    }

    /// Writes the device's section, and under `--pin` the rules for single models after it.
    fn device_section(&self, backend: &Backend, pin: bool) -> String {
        let mut text = format!("\n[{}.device]\n", backend.key);
        text.extend(self.comments.iter().map(|comment| format!("# {comment}\n")));
        if self.only_gpus {
            text += "type = \"gpu\"\n";
        }
        text += &self.lower_bounds(backend, Level::Device, pin.then_some(&self.device_pins));
        if pin {
            text += &self.model_pins.shared_entries(&self.device_pins);
        }
        text += &format!("{}\n", backend.init.usable);
        if pin {
            text += &self.model_pins.rules(backend.key, &self.device_pins);
        }
        text
    }

    /// Writes an entry for each bounded fact of `level`, unless `pins` will write one for it.
    fn lower_bounds(&self, backend: &Backend, level: Level, pins: Option<&Pins>) -> String {
        let mut entries = String::new();
        for ((fact_level, key), lowest) in bounded_facts(backend).zip(&self.lowest_values) {
            if fact_level == level && !pins.is_some_and(|pins| pins.requires(key)) {
                entries += &match lowest {
                    Some(lowest) => lower_bound_entry(key, lowest),
                    None => format!("# {key} is left out: not every machine states it.\n"),
                };
            }
        }
        entries
    }
}

/// A device that the profile learns from.
struct UsableDevice<'a> {
    platform_facts: &'a Facts,
    facts: &'a Facts,
    /// Its number from [`physical_devices`], which entries for one device share.
    physical_number: usize,
}

impl UsableDevice<'_> {
    fn is_gpu(&self) -> bool {
        self.facts.text("type") == Some("gpu")
    }

    /// The value of a fact of the device or of its platform.
    fn value(&self, level: Level, key: &str) -> Option<Value> {
        let facts = if level == Level::Platform { self.platform_facts } else { self.facts };
        facts.value(key).cloned()
    }
}

/// Lists the devices that pass in `verdict`, each once. If some of them are GPUs, it lists only those.
fn usable_devices<'a>(inventory: &'a Inventory, verdict: &BackendVerdict) -> Vec<UsableDevice<'a>> {
    let mut usable = Vec::new();
    let platforms = inventory.platforms.iter().zip(&verdict.platforms);
    for ((platform, platform_verdict), numbers) in platforms.zip(physical_devices(inventory)) {
        let devices = platform.devices.iter().zip(&platform_verdict.devices);
        for ((device, device_verdict), physical_number) in devices.zip(numbers) {
            if device_verdict.outcome == Outcome::Pass {
                usable.push(UsableDevice {
                    platform_facts: &platform.facts,
                    facts: &device.facts,
                    physical_number,
                });
            }
        }
    }
    // A CPU runtime beside a GPU is not what the machine is for.
    if usable.iter().any(UsableDevice::is_gpu) {
        usable.retain(UsableDevice::is_gpu);
    }
    // A GPU that two platforms list counts once, as the first of them describes it. The sort is stable.
    usable.sort_by_key(|device| device.physical_number);
    usable.dedup_by_key(|device| device.physical_number);
    usable
}

/// The lower of two sizes or two versions. It is `None` if either is unknown.
fn lower(first: Option<Value>, second: Option<Value>) -> Option<Value> {
    match (first?, second?) {
        (Value::Size(first), Value::Size(second)) => Some(Value::Size(first.min(second))),
        (Value::Version(first), Value::Version(second)) => Some(Value::Version(first.min(second))),
        _ => None,
    }
}
