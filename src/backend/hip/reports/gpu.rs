//! One GPU, or one partition of it, as a tool lists it.

use super::chips;
use crate::backend::hip::facts::DEVICE;
use crate::backend::hip::processors;
use crate::model::identity::parse_pci_address;
use crate::model::{Facts, Value, ValueRange};
use crate::paste::pairing::{agree, fill};
use crate::paste::values;

/// A size in bytes that may have been rounded, ends included.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Amount {
    pub least: u64,
    pub most: u64,
}

impl Amount {
    pub fn exactly(bytes: u64) -> Self {
        Self { least: bytes, most: bytes }
    }

    /// `196592 MB` or `23.98 GB`.
    pub fn parse(text: &str) -> Option<Self> {
        let rounded = values::rounded_size(text).map(|(least, most)| Self { least, most });
        rounded.or_else(|| values::size(text, None).map(Self::exactly))
    }

    fn overlaps(self, other: Self) -> bool {
        self.least <= other.most && other.least <= self.most
    }

    /// amd-smi's own commands differ by some 300 MB on an MI300X.
    fn is_near(self, other: Self) -> bool {
        Self { least: self.least - self.least / 100, most: self.most.saturating_add(self.most / 100) }
            .overlaps(other)
    }

    /// A pass must hold for every sample.
    fn lesser(own: Option<Self>, other: Option<Self>) -> Option<Self> {
        let both =
            own.zip(other).map(|(a, b)| Self { least: a.least.min(b.least), most: a.most.min(b.most) });
        both.or(own).or(other)
    }

    pub fn record(self, facts: &mut Facts, key: &str) {
        match self {
            Self { least, most } if least == most => facts.set(key, Value::Size(least)),
            Self { least, most } => {
                facts.set_range(key, ValueRange { least: Value::Size(least), most: Some(Value::Size(most)) });
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct Gpu {
    /// In the tool's own order, which is no other tool's.
    pub number: Option<usize>,
    /// Only what the tool states, and no sizes.
    pub facts: Facts,
    pub device_id: Option<u16>,
    /// The PCI bus and device, as a BDF has them above its function. rocminfo leaves out the domain, and
    /// a partition's number may stand in the function.
    pub slot: Option<u64>,
    pub memory: Option<Amount>,
    pub free_memory: Option<Amount>,
    /// Its target is from a program's log, though the list is a tool's.
    pub is_logged: bool,
    /// The chip that its name stands for.
    model: Option<&'static str>,
}

impl Gpu {
    pub fn new(number: Option<usize>) -> Self {
        let facts = Facts::new(&DEVICE);
        Self {
            number,
            facts,
            device_id: None,
            slot: None,
            memory: None,
            free_memory: None,
            is_logged: false,
            model: None,
        }
    }

    /// Without a table of names, tools print nothing or an ID. amd-smi cuts the start of a long name.
    pub fn set_name(&mut self, name: &str) {
        const LONGEST: usize = 120;
        let is_name = !matches!(name, "" | "N/A") && !name.starts_with("0x") && name.len() <= LONGEST;
        if is_name && self.facts.is_unknown("name") {
            self.set_model(name);
            if !name.starts_with("...") {
                self.facts.set("name", Value::text(name));
            }
        }
    }

    /// From a part of its name.
    pub fn set_model(&mut self, words: &str) {
        self.model = chips::by_name(words);
    }

    pub fn set_target(&mut self, text: &str) {
        chips::target(text).into_iter().for_each(|id| id.describe(&mut self.facts));
    }

    pub fn set_hardware_target(&mut self, text: &str) {
        if let Some(chip) = chips::kernel_target(text) {
            self.facts.set_if_unknown("hardware_target", Value::verbatim(chip));
        }
    }

    /// `0x744c` or `744c`.
    pub fn set_device_id(&mut self, text: &str) {
        let digits = text.trim_start_matches("0x");
        self.device_id =
            self.device_id.or(u16::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 4));
    }

    pub fn set_uuid(&mut self, text: &str) {
        if regex!(r"^GPU-[0-9a-f]{16}$").is_match(text) {
            self.facts.set("uuid", Value::text(text));
        }
    }

    pub fn set_address(&mut self, text: &str) {
        let Some(address) = parse_pci_address(text) else { return };
        let mut parts = address.rsplit([':', '.']).skip(1).map(|part| u64::from_str_radix(part, 16).ok());
        self.slot = parts.next().flatten().zip(parts.next().flatten()).map(|(device, bus)| bus << 5 | device);
        self.facts.set("pci_address", Value::verbatim(address));
    }

    /// Its PCI address without the function.
    pub fn card(&self) -> Option<&str> {
        Some(self.facts.text("pci_address")?.split_once('.')?.0)
    }

    /// The processor that it is, whatever an override says.
    pub fn chip(&self) -> Option<&str> {
        self.facts.text("hardware_target").or_else(|| match self.device_id {
            Some(id) => chips::by_device_id(id).or(self.model),
            None => self.model,
        })
    }

    /// By its PCI ID, or else a name that tells its model.
    pub fn is_mi300a(&self) -> Option<bool> {
        const ID: u16 = 0x74a0;
        let by_id = self.device_id.filter(|id| chips::by_device_id(*id).is_some()).map(|id| id == ID);
        let name = self.facts.text("name").filter(|name| chips::by_name(name).is_some());
        by_id.or(name.map(|name| name.contains("MI300A")))
    }

    /// Whether two tools can mean one GPU. Each has its own names and figures.
    pub fn may_be(&self, other: &Self) -> bool {
        fit(self.slot, other.slot)
            && fit(self.device_id, other.device_id)
            && fit(self.card(), other.card())
            && agree(&self.facts, &other.facts, &["uuid"])
            && self.may_be_chip_of(other)
    }

    fn may_be_chip_of(&self, other: &Self) -> bool {
        let runs_as =
            |chip, target| chips::are_one(chip, target) || processors::stand_in(chip) == Some(target);
        let targets = (self.facts.text("target"), other.facts.text("target"));
        match ((self.chip(), other.chip()), targets) {
            ((Some(left), Some(right)), _) => chips::are_one(left, right),
            (_, (Some(left), Some(right))) if left == right => true,
            ((Some(chip), None), (_, Some(target))) | ((None, Some(chip)), (Some(target), _)) => {
                runs_as(chip, target)
            }
            (_, (Some(_), Some(_))) => false,
            _ => true,
        }
    }

    /// Whether two runs of one tool can mean one GPU, in one state.
    pub fn is(&self, other: &Self) -> bool {
        // amd-smi's table and `static` name one GPU differently.
        let has_address = self.card().is_some() && other.card().is_some();
        fit(self.number, other.number)
            && self.may_be(other)
            && agree(&self.facts, &other.facts, &["target", "xnack", "sramecc", "compute_units"])
            && (has_address || agree(&self.facts, &other.facts, &["name"]))
            && self.memory.zip(other.memory).is_none_or(|(left, right)| left.is_near(right))
    }

    /// Takes in another sample by the same tool.
    pub fn merge(&mut self, other: &Self) {
        let is_rounded = |amount: Option<Amount>| amount.is_some_and(|own| own.least != own.most);
        if is_rounded(self.memory) == is_rounded(other.memory) {
            self.memory = Amount::lesser(self.memory, other.memory);
        }
        self.number = self.number.or(other.number);
        self.learn(other);
    }

    /// Adds what only another tool says of it. That tool's memory figure counts only where it is the more exact.
    pub fn learn(&mut self, other: &Self) {
        fill(&mut self.facts, &other.facts);
        self.device_id = self.device_id.or(other.device_id);
        self.slot = self.slot.or(other.slot);
        self.model = self.model.or(other.model);
        let is_better =
            |new: &Amount| self.memory.is_none_or(|own| new.least == new.most && own.overlaps(*new));
        self.memory = other.memory.filter(is_better).or(self.memory);
        self.free_memory = Amount::lesser(self.free_memory, other.free_memory);
    }

    /// What holds for each of `gpus`, if there are any.
    pub fn common<'a>(mut gpus: impl Iterator<Item = &'a Self>) -> Option<Self> {
        fn keep<T: PartialEq + Copy>(own: &mut Option<T>, other: Option<T>) {
            *own = own.filter(|_| *own == other);
        }
        let mut common = gpus.next()?.clone();
        for gpu in gpus {
            let differing = common.facts.iter().filter(|(fact, own)| gpu.facts.reading(fact) != Some(own));
            for key in Vec::from_iter(differing.map(|(fact, _)| fact.key)) {
                common.facts.remove(key);
            }
            keep(&mut common.number, gpu.number);
            keep(&mut common.device_id, gpu.device_id);
            keep(&mut common.slot, gpu.slot);
            keep(&mut common.model, gpu.model);
            keep(&mut common.memory, gpu.memory);
            keep(&mut common.free_memory, gpu.free_memory);
        }
        Some(common)
    }
}

fn fit<T: PartialEq>(left: Option<T>, right: Option<T>) -> bool {
    left.zip(right).is_none_or(|(left, right)| left == right)
}
