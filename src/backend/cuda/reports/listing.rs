//! A tool's list of GPUs, and how two such lists become one.

use std::collections::BTreeMap;

use crate::backend::cuda::facts::{DEVICE, PLATFORM};
use crate::backend::cuda::health::{is_fault, keep_worst};
use crate::model::{Fact, Facts, Kind, Value};
use crate::paste::Clues;
use crate::paste::pairing::{agree, fill, pair_up};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// nvidia-smi: every whole GPU, in the order of the PCI bus.
    Nvml,
    /// deviceQuery: the devices that a program sees, fastest first.
    Runtime,
}

pub(crate) struct Listing {
    pub source: Source,
    pub platform: Facts,
    pub gpus: Vec<Gpu>,
    /// How many GPUs the tool says there are.
    pub count: Option<usize>,
    pub complete: bool,
    /// For two GPUs' indexes, the lower first: whether NVLink joins them, or from a runtime,
    /// whether each can reach the other's memory.
    pub links: BTreeMap<[usize; 2], bool>,
    /// The output has a form that it does not have on Windows.
    pub is_unix: bool,
}

pub(crate) struct Gpu {
    /// Its number in its source's order.
    pub index: Option<usize>,
    /// Here `mig` says that the GPU is in MIG mode.
    pub facts: Facts,
    /// What is left of a name that was cut.
    pub name_start: Option<String>,
    pub instances: Vec<Instance>,
    /// Its MIG instances are all listed.
    pub instances_complete: bool,
    /// The facts on which two samples of it differ.
    disputed: Vec<&'static Fact>,
}

pub(crate) struct Instance {
    pub facts: Facts,
    /// Such as `1g.5gb`.
    pub profile: Option<String>,
    /// The number of the GPU instance that this compute instance is in.
    pub gpu_instance: Option<usize>,
}

impl Instance {
    pub fn new() -> Self {
        Self { facts: Facts::new(&DEVICE), profile: None, gpu_instance: None }
    }
}

impl Gpu {
    pub fn new(index: Option<usize>) -> Self {
        Self {
            index,
            facts: Facts::new(&DEVICE),
            name_start: None,
            instances: Vec::new(),
            instances_complete: false,
            disputed: Vec::new(),
        }
    }

    pub fn set_name(&mut self, name: &str) {
        match name.strip_suffix("...") {
            Some(start) => self.name_start = Some(start.trim_end().to_owned()),
            None => self.facts.set("name", Value::text(name)),
        }
    }

    pub fn is_mig(&self) -> bool {
        self.facts.flag("mig") == Some(true)
    }

    fn may_be_named(&self, other: &str) -> bool {
        // Drivers since 465 add the maker; on Jetson nvidia-smi adds `(nvgpu)`; CUDA adds the MIG profile.
        fn model(name: &str) -> &str {
            let name = name.trim_start_matches("NVIDIA").trim_start().trim_end_matches(" (nvgpu)");
            name.split_once(" MIG ").map_or(name, |(model, _)| model)
        }
        match (self.facts.text("name"), &self.name_start) {
            (Some(name), _) => model(name) == model(other),
            (None, Some(start)) => model(other).starts_with(model(start)),
            (None, None) => true,
        }
    }

    pub fn names_agree(&self, other: &Self) -> bool {
        match (self.facts.text("name"), other.facts.text("name")) {
            (_, Some(name)) => self.may_be_named(name),
            (Some(name), None) => other.may_be_named(name),
            (None, None) => (self.name_start.as_ref().zip(other.name_start.as_ref()))
                .is_none_or(|(left, right)| left.starts_with(right) || right.starts_with(left)),
        }
    }

    /// Whether the first identifier that both have is equal.
    fn identity(&self, other: &Self) -> Option<bool> {
        let by = |key| Some(self.facts.text(key)? == other.facts.text(key)?);
        by("uuid").or_else(|| by("pci_address")).or_else(|| Some(self.index? == other.index?))
    }

    fn is(&self, other: &Self) -> bool {
        self.identity(other) == Some(true) && self.resembles(other)
    }

    pub fn resembles(&self, other: &Self) -> bool {
        let same_instances = !(self.instances_complete && other.instances_complete)
            || self.instances.is_empty() == other.instances.is_empty();
        same_instances
            && self.names_agree(other)
            && agree(&self.facts, &other.facts, &["memory", "compute_capability", "mig"])
    }

    /// Whether a device that CUDA sees can be this GPU of nvidia-smi's, or an instance of it.
    pub fn may_back(&self, device: &Self) -> bool {
        // The driver's reserve and ECC take well under a quarter of the memory.
        let sizes = self.facts.number("memory").zip(device.facts.number("memory"));
        agree(&self.facts, &device.facts, &["pci_address", "compute_capability"])
            && self.names_agree(device)
            && (self.is_mig()
                || device.is_mig()
                || sizes.is_none_or(|(all, seen)| all.abs_diff(seen) <= all / 4))
    }

    /// A pass must hold for every sample. So of two figures the worse counts, and a state that
    /// changed is unknown, unless it was a fault.
    fn add_sample(&mut self, sample: &Facts) {
        for (fact, _) in sample.iter() {
            let figures = self.facts.number(fact.key).zip(sample.number(fact.key));
            match (fact.key, figures) {
                ("free_memory", Some((known, new))) => self.facts.insert(fact, Value::Size(known.min(new))),
                ("processes" | "uncorrected_errors" | "temperature", Some((known, new))) => {
                    self.facts.insert(fact, Value::Integer(known.max(new)));
                }
                // The built-in profiles let an unknown mode pass.
                ("compute_mode", _)
                    if [&self.facts, sample].iter().any(|own| own.text(fact.key) == Some("prohibited")) =>
                {
                    self.facts.insert(fact, Value::text("prohibited"));
                    self.disputed.retain(|own| own.key != fact.key);
                }
                _ if fact.kind == Kind::Text && fact.choices.is_empty() => {}
                _ if !agree(&self.facts, sample, &[fact.key]) => self.disputed.push(fact),
                _ => {}
            }
        }
        sample.iter().for_each(|(fact, reading)| keep_worst(&mut self.facts, fact, reading.clone()));
        self.disputed.retain(|fact| !self.facts.reading(fact).is_some_and(|reading| is_fault(fact, reading)));
        self.disputed.sort_unstable_by_key(|fact| fact.key);
        self.disputed.dedup();
        self.disputed.iter().for_each(|fact| self.facts.remove(fact.key));
    }

    pub fn merge(&mut self, other: Self) {
        self.index = self.index.or(other.index);
        self.name_start = self.name_start.take().or(other.name_start);
        self.disputed.extend(&other.disputed);
        self.add_sample(&other.facts);
        self.instances_complete |= other.instances_complete;
        for (position, instance) in other.instances.into_iter().enumerate() {
            match self.instances.get_mut(position) {
                Some(known) => {
                    fill(&mut known.facts, &instance.facts);
                    known.profile = known.profile.take().or(instance.profile);
                    known.gpu_instance = known.gpu_instance.or(instance.gpu_instance);
                }
                None => self.instances.push(instance),
            }
        }
    }
}

impl Listing {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            platform: Facts::new(&PLATFORM),
            gpus: Vec::new(),
            count: None,
            complete: false,
            links: BTreeMap::new(),
            is_unix: false,
        }
    }

    /// A run that found no GPU.
    pub fn empty(source: Source) -> Self {
        Self { complete: true, ..Self::new(source) }
    }

    /// Ends the reading. `is_whole` says that the output's end was seen; the count and the
    /// GPUs' numbers may still show that some were left out.
    pub fn closed(mut self, is_whole: bool) -> Self {
        let in_order = |(position, gpu): (usize, &Gpu)| gpu.index.is_none_or(|index| index == position);
        self.complete = is_whole
            && self.count.is_none_or(|count| count == self.gpus.len())
            && self.gpus.iter().enumerate().all(in_order);
        if self.complete {
            self.gpus.iter_mut().enumerate().for_each(|(position, gpu)| gpu.index = Some(position));
        }
        self
    }

    pub fn device_count(&self) -> usize {
        self.gpus.iter().map(|gpu| gpu.instances.len().max(1)).sum()
    }

    pub fn clues(&self) -> Clues {
        let is_windows = |gpu: &Gpu| gpu.facts.text("driver_model").is_some();
        // Windows has no persistence mode, but WSL reports one beside Windows' driver model.
        let persists = |gpu: &Gpu| gpu.facts.flag("persistence").is_some();
        Clues {
            windows_driver: self.gpus.iter().any(is_windows),
            unix_tool: self.is_unix || self.gpus.iter().any(persists),
            ..Clues::default()
        }
    }

    /// Other APIs show the same driver and GPUs as NVIDIA's tools.
    pub fn fits(&self, clues: &Clues) -> bool {
        let driver = self.platform.version("driver_version");
        let same_gpu = clues.gpu.as_ref().filter(|gpu| gpu.vendor == "nvidia").is_none_or(|gpu| {
            gpu.driver_version.as_ref().zip(driver).is_none_or(|(left, right)| left == right)
                && gpu.name.as_deref().is_none_or(|name| self.may_hold(name))
        });
        // No Mac has nvidia-smi, which alone states a driver version.
        same_gpu && !(clues.apple && driver.is_some())
    }

    fn may_hold(&self, name: &str) -> bool {
        // A program may be shown fewer GPUs than there are.
        self.source == Source::Runtime || !self.complete || self.gpus.iter().any(|gpu| gpu.may_be_named(name))
    }

    /// Whether the two have an identifier to pair their GPUs by.
    fn is_comparable(&self, other: &Self) -> bool {
        self.gpus.first().zip(other.gpus.first()).is_none_or(|(left, right)| left.identity(right).is_some())
    }

    /// `-L` and `nvlink` have no count and no last line, so they look whole when cut between GPUs.
    fn may_be_part_of(&self, longer: &Self) -> bool {
        let is_named = |listing: &Self| {
            listing.gpus.first().is_some_and(|gpu| gpu.name_start.is_some() || !gpu.facts.is_unknown("name"))
        };
        let is_bare = |listing: &Self| listing.count.is_none() && listing.platform.is_empty();
        // Two runs of CSV that differ in length are two machines'.
        let is_csv = is_bare(longer) && longer.gpus.iter().all(|gpu| gpu.facts.is_unknown("uuid"));
        !self.complete || (is_bare(self) && !is_csv && is_named(self) && is_named(longer))
    }

    fn resembles_part_of(&self, other: &Self) -> bool {
        self.gpus.iter().enumerate().all(|(position, gpu)| {
            let (head, tail) = other.gpus.split_at(position.min(other.gpus.len()));
            tail.iter().chain(head).any(|known| known.resembles(gpu))
        })
    }

    /// Whether `new`, from the same source, can be about the same machine.
    pub fn admits(&self, new: &Self) -> bool {
        let counts = self.count.zip(new.count);
        if !agree(&self.platform, &new.platform, &["driver_version", "cuda_version"])
            || counts.is_some_and(|(left, right)| left != right)
        {
            return false;
        }
        if !self.is_comparable(new) {
            return if new.complete { self.resembles_part_of(new) } else { new.resembles_part_of(self) };
        }
        let pairs = pair_up(&self.gpus, &new.gpus, Gpu::is);
        let paired = pairs.iter().flatten().count();
        // `-i 0` makes a list look whole. A shared UUID shows that it is a part of the longer one.
        let has_uuid = |listing: &Self| listing.gpus.first().is_some_and(|gpu| !gpu.facts.is_unknown("uuid"));
        let by_uuid = has_uuid(self) && has_uuid(new);
        match (paired == self.gpus.len(), paired == new.gpus.len()) {
            (true, true) => true,
            (true, false) => by_uuid || self.may_be_part_of(new),
            (false, true) => by_uuid || new.may_be_part_of(self),
            // One `-q -i N` after another.
            (false, false) => {
                let takes_a_place = |gpu: &Gpu| {
                    let address = gpu.facts.text("pci_address");
                    address.is_none()
                        || self.gpus.iter().any(|known| known.facts.text("pci_address") == address)
                };
                counts.is_some_and(|(count, _)| self.gpus.len() + new.gpus.len() <= count)
                    && !new.gpus.iter().any(takes_a_place)
            }
        }
    }

    /// Whether nvidia-smi's list can be that of the machine on which CUDA saw `runtime`.
    pub fn covers(&self, runtime: &Self) -> bool {
        let is_backed = |device: &Gpu| {
            let start = device.index.unwrap_or(0).min(self.gpus.len());
            self.gpus[start..].iter().chain(&self.gpus[..start]).any(|gpu| gpu.may_back(device))
        };
        let has_room = runtime.gpus.len() <= self.gpus.len() || self.gpus.iter().any(Gpu::is_mig);
        if self.complete {
            has_room && runtime.gpus.iter().all(is_backed)
        } else {
            self.gpus.is_empty() || runtime.gpus.is_empty() || runtime.gpus.iter().any(is_backed)
        }
    }

    pub fn merge(&mut self, new: Self) {
        fill(&mut self.platform, &new.platform);
        self.is_unix |= new.is_unix;
        // Order alone pairs nothing when one of the lists has gaps.
        if !self.is_comparable(&new) {
            if new.complete {
                *self = Self { platform: self.platform.clone(), is_unix: self.is_unix, ..new };
            }
            return;
        }
        self.count = self.count.or(new.count);
        self.links.extend(new.links);
        let (known_length, new_length) = (self.gpus.len(), new.gpus.len());
        let pairs = pair_up(&self.gpus, &new.gpus, Gpu::is);
        for (pair, mut gpu) in pairs.into_iter().zip(new.gpus) {
            match pair {
                Some(at) => {
                    // The longer list has the true numbers.
                    if new_length > known_length && gpu.index.is_some() {
                        self.gpus[at].index = gpu.index.take();
                    }
                    self.gpus[at].merge(gpu);
                }
                None => self.gpus.push(gpu),
            }
        }
        if self.gpus.len() > known_length {
            self.gpus.sort_by_key(|gpu| gpu.index);
        }
        let length = self.gpus.len();
        self.complete = ((self.complete && length == known_length) || (new.complete && length == new_length))
            && self.count.is_none_or(|count| count == length);
    }
}
