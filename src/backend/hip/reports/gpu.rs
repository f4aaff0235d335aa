//! One GPU, or one partition of it, as a tool lists it, and how two entries for it are compared and merged.

use super::chips;
use crate::backend::hip::facts::DEVICE;
use crate::backend::hip::processors;
use crate::model::identity::parse_pci_address;
use crate::model::{Facts, Value};
use crate::paste::join::{agree, equal_if_known, fill};
use crate::paste::values::SizeRange;

/// One entry of a tool's list.
#[derive(Clone)]
pub(super) struct Gpu {
    /// Its number in the tool's list. Every tool has another order.
    pub number: Option<usize>,
    /// What the tool states, apart from sizes. Nothing here is inferred.
    pub facts: Facts,
    /// The PCI ID of its chip.
    pub device_id: Option<u16>,
    /// Its PCI bus and device in one number, `bus << 5 | device`. The domain is left out because rocminfo does not
    /// print it, and the function because it may hold a partition's number.
    pub slot: Option<u64>,
    pub memory: Option<SizeRange>,
    pub free_memory: Option<SizeRange>,
    /// Whether its target is from a program's log, though the list that it stands in is a tool's.
    pub is_logged: bool,
    /// The chip that its name stands for, such as `gfx1100`.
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

    /// Records a name as a tool prints it, unless the GPU has one already. Without a table of names, tools print
    /// nothing or an ID. amd-smi cuts the start of a long name, which is then used only to look up the chip.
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

    /// Looks up its chip by a part of its name.
    pub fn set_model(&mut self, words: &str) {
        self.model = chips::by_name(words);
    }

    /// Records the target that the runtime gives it, with any modes: `gfx90a:xnack-`.
    pub fn set_target(&mut self, text: &str) {
        if let Some(target) = chips::target(text) {
            target.describe(&mut self.facts);
        }
    }

    /// Records the target that the kernel gives it, which no override changes.
    pub fn set_hardware_target(&mut self, text: &str) {
        if let Some(chip) = chips::kernel_target(text) {
            self.facts.set_if_unknown("hardware_target", Value::verbatim(chip));
        }
    }

    /// Records the PCI ID of its chip, given as `0x744c` or `744c`, unless it has one already.
    pub fn set_device_id(&mut self, text: &str) {
        let digits = text.trim_start_matches("0x");
        self.device_id =
            self.device_id.or(u16::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 4));
    }

    /// Records a UUID in the form that HSA gives it, `GPU-` and 16 digits. Any other text is ignored.
    pub fn set_uuid(&mut self, text: &str) {
        if regex!(r"^GPU-[0-9a-f]{16}$").is_match(text) {
            self.facts.set("uuid", Value::text(text));
        }
    }

    /// Records its PCI address, and the slot in that address.
    pub fn set_address(&mut self, text: &str) {
        let Some(address) = parse_pci_address(text) else { return };
        // Read from the right, `0000:03:00.0` has the function, the device and the bus.
        let mut parts = address.rsplit([':', '.']).skip(1);
        let mut next_number = || u64::from_str_radix(parts.next()?, 16).ok();
        let (device, bus) = (next_number(), next_number());
        self.slot = bus.zip(device).map(|(bus, device)| (bus << 5) | device);
        self.facts.set("pci_address", Value::verbatim(address));
    }

    /// Its PCI address without the function.
    pub fn card(&self) -> Option<&str> {
        Some(self.facts.text("pci_address")?.split_once('.')?.0)
    }

    /// The chip that it really has, whatever an override says.
    pub fn chip(&self) -> Option<&str> {
        self.facts.text("hardware_target").or_else(|| match self.device_id {
            Some(id) => chips::by_device_id(id).or(self.model),
            None => self.model,
        })
    }

    /// Whether it is an MI300A, if its PCI ID or else its name tells its model.
    pub fn is_mi300a(&self) -> Option<bool> {
        const ID: u16 = 0x74a0;
        let by_id = self.device_id.filter(|id| chips::by_device_id(*id).is_some()).map(|id| id == ID);
        let name = self.facts.text("name").filter(|name| chips::by_name(name).is_some());
        by_id.or(name.map(|name| name.contains("MI300A")))
    }

    /// Whether the entries of two different tools can be one GPU. Each tool has other names and figures.
    pub fn may_be(&self, other: &Self) -> bool {
        equal_if_known(self.slot, other.slot)
            && equal_if_known(self.device_id, other.device_id)
            && equal_if_known(self.card(), other.card())
            && agree(&self.facts, &other.facts, &["uuid"])
            && self.may_be_chip_of(other)
    }

    /// Whether the chips and targets of the two can be one GPU's, with or without the usual override.
    fn may_be_chip_of(&self, other: &Self) -> bool {
        let runs_as = |chip, target| {
            chips::name_same_chip(chip, target) || processors::runs_code_of(chip) == Some(target)
        };
        let (target, other_target) = (self.facts.text("target"), other.facts.text("target"));
        if let (Some(chip), Some(other_chip)) = (self.chip(), other.chip()) {
            chips::name_same_chip(chip, other_chip)
        } else if target.is_some() && target == other_target {
            true
        } else if let Some((chip, target)) = self.chip().zip(other_target).or(other.chip().zip(target)) {
            // One entry has a chip, and the other only a target.
            runs_as(chip, target)
        } else {
            target.is_none() || other_target.is_none()
        }
    }

    /// Whether the entries of two runs of one tool can be one GPU, in one state.
    pub fn is_same(&self, other: &Self) -> bool {
        // amd-smi's table and `static` name one GPU differently.
        let has_address = self.card().is_some() && other.card().is_some();
        equal_if_known(self.number, other.number)
            && self.may_be(other)
            && agree(&self.facts, &other.facts, &["target", "xnack", "sramecc", "compute_units"])
            && (has_address || agree(&self.facts, &other.facts, &["name"]))
            && self.memory.zip(other.memory).is_none_or(|(left, right)| are_near(left, right))
    }

    /// Merges another sample by the same tool into this entry.
    pub fn merge(&mut self, other: &Self) {
        let is_rounded = |size: Option<SizeRange>| size.is_some_and(|size| !size.is_exact());
        if is_rounded(self.memory) == is_rounded(other.memory) {
            self.memory = lesser(self.memory, other.memory);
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
            |new: &SizeRange| self.memory.is_none_or(|known| new.is_exact() && known.overlaps(*new));
        self.memory = other.memory.filter(is_better).or(self.memory);
        self.free_memory = lesser(self.free_memory, other.free_memory);
    }

    /// Returns an entry with what holds for each of `gpus`, if there are any.
    pub fn common<'a>(mut gpus: impl Iterator<Item = &'a Self>) -> Option<Self> {
        fn keep_if_equal<T: PartialEq + Copy>(kept: &mut Option<T>, other: Option<T>) {
            *kept = kept.filter(|_| *kept == other);
        }
        let mut common = gpus.next()?.clone();
        for gpu in gpus {
            let differing =
                common.facts.iter().filter(|(fact, reading)| gpu.facts.reading(fact) != Some(reading));
            let keys: Vec<&str> = differing.map(|(fact, _)| fact.key).collect();
            for key in keys {
                common.facts.remove(key);
            }
            keep_if_equal(&mut common.number, gpu.number);
            keep_if_equal(&mut common.device_id, gpu.device_id);
            keep_if_equal(&mut common.slot, gpu.slot);
            keep_if_equal(&mut common.model, gpu.model);
            keep_if_equal(&mut common.memory, gpu.memory);
            keep_if_equal(&mut common.free_memory, gpu.free_memory);
        }
        Some(common)
    }
}

/// Whether two sizes are within 1% of each other. amd-smi's commands differ by some 300 MB on an MI300X.
fn are_near(left: SizeRange, right: SizeRange) -> bool {
    let widened =
        SizeRange { least: left.least - left.least / 100, most: left.most.saturating_add(left.most / 100) };
    widened.overlaps(right)
}

/// Returns the smaller of two samples of a size, since a pass must hold for every sample.
fn lesser(left: Option<SizeRange>, right: Option<SizeRange>) -> Option<SizeRange> {
    match (left, right) {
        (Some(left), Some(right)) => {
            Some(SizeRange { least: left.least.min(right.least), most: left.most.min(right.most) })
        }
        _ => left.or(right),
    }
}
