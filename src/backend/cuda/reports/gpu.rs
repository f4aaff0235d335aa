//! One NVIDIA GPU as a tool lists it, with its MIG instances, and how two entries for it are compared and merged.

use crate::backend::cuda::facts::DEVICE;
use crate::backend::cuda::health::{is_fault, keep_worst};
use crate::model::{Fact, Facts, Kind, Value};
use crate::paste::join::{agree, fill};

/// One entry of a tool's list.
pub(crate) struct Gpu {
    /// Its number in its source's order.
    pub index: Option<usize>,
    /// Its facts. In nvidia-smi's lists, `mig` says that the GPU is in MIG mode.
    pub facts: Facts,
    /// What is left of a name that was cut.
    pub name_start: Option<String>,
    /// Its MIG instances.
    pub instances: Vec<Instance>,
    /// Whether its MIG instances are all listed.
    pub instances_complete: bool,
    /// The facts on which two samples of it differ.
    disputed: Vec<&'static Fact>,
}

/// A compute instance of a GPU in MIG mode.
pub(crate) struct Instance {
    pub facts: Facts,
    /// Its profile, such as `1g.5gb`.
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

    /// Sets the name as a tool prints it, which a narrow column may have cut to end in `...`.
    pub fn set_name(&mut self, name: &str) {
        match name.strip_suffix("...") {
            Some(start) => self.name_start = Some(start.trim_end().to_owned()),
            None => self.facts.set("name", Value::text(name)),
        }
    }

    pub fn is_mig(&self) -> bool {
        self.facts.flag("mig") == Some(true)
    }

    /// Whether another tool may call this GPU `other`.
    pub fn may_be_named(&self, other: &str) -> bool {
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

    /// Whether the two names, whole or cut, can be those of one model.
    pub fn names_agree(&self, other: &Self) -> bool {
        match (self.facts.text("name"), other.facts.text("name")) {
            (_, Some(name)) => self.may_be_named(name),
            (Some(name), None) => other.may_be_named(name),
            (None, None) => (self.name_start.as_ref().zip(other.name_start.as_ref()))
                .is_none_or(|(left, right)| left.starts_with(right) || right.starts_with(left)),
        }
    }

    /// Whether the first identifier that both have is equal. Returns `None` if they have none in common.
    pub fn has_same_identifier(&self, other: &Self) -> Option<bool> {
        let by = |key| Some(self.facts.text(key)? == other.facts.text(key)?);
        by("uuid").or_else(|| by("pci_address")).or_else(|| Some(self.index? == other.index?))
    }

    /// Whether two entries from one source are one GPU, in one state.
    pub fn is_same(&self, other: &Self) -> bool {
        self.has_same_identifier(other) == Some(true) && self.resembles(other)
    }

    /// Whether the two can be one model in one MIG mode, whatever their identifiers are.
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

    /// Adds the facts of another sample. A pass must hold for every sample, so of two figures the worse counts.
    /// A state that changed between samples becomes unknown, unless one of them shows a fault.
    fn add_sample(&mut self, sample: &Facts) {
        for (fact, _) in sample.iter() {
            let figures = self.facts.number(fact.key).zip(sample.number(fact.key));
            match (fact.key, figures) {
                ("free_memory", Some((known, new))) => self.facts.insert(fact, Value::Size(known.min(new))),
                ("processes" | "uncorrected_errors" | "temperature", Some((known, new))) => {
                    self.facts.insert(fact, Value::Integer(known.max(new)));
                }
                // `prohibited` wins over any other mode, since the built-in profiles let an unknown mode pass.
                ("compute_mode", _)
                    if [&self.facts, sample]
                        .iter()
                        .any(|facts| facts.text(fact.key) == Some("prohibited")) =>
                {
                    self.facts.insert(fact, Value::text("prohibited"));
                    self.disputed.retain(|disputed| disputed.key != fact.key);
                }
                // Free text, such as a name, is never disputed.
                _ if fact.kind == Kind::Text && fact.choices.is_empty() => {}
                _ if !agree(&self.facts, sample, &[fact.key]) => self.disputed.push(fact),
                _ => {}
            }
        }
        for (fact, reading) in sample.iter() {
            keep_worst(&mut self.facts, fact, reading.clone());
        }
        self.disputed.retain(|fact| !self.facts.reading(fact).is_some_and(|reading| is_fault(fact, reading)));
        self.disputed.sort_unstable_by_key(|fact| fact.key);
        self.disputed.dedup();
        for fact in &self.disputed {
            self.facts.remove(fact.key);
        }
    }

    /// Like [`Self::merge`], but the number that `other` has wins.
    pub fn merge_and_renumber(&mut self, other: Self) {
        self.index = other.index.or(self.index);
        self.merge(other);
    }

    /// Merges in another sample of the same GPU.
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
