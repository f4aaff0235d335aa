//! The GPUs that one run of a tool lists, and what it takes for two such lists to be one machine's.

use std::collections::BTreeMap;

use super::gpu::Gpu;
use crate::backend::cuda::facts::PLATFORM;
use crate::model::Facts;
use crate::paste::join::{DeviceList, JoinRules, agree, equal_if_known, fill};
use crate::paste::{MachineSigns, ToolOutput};

/// Two lists of one source are paired by UUID, address or number, and each pair is two samples of one GPU.
const BY_IDENTIFIER: JoinRules<Gpu> = JoinRules::new(Gpu::is_same, Gpu::merge);

/// The library that a list comes from. The two show different devices, in different orders.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// NVML, as nvidia-smi shows it: every whole GPU, in the order of the PCI bus.
    Nvml,
    /// CUDA, as deviceQuery or a program shows it: the devices that a program sees, fastest first.
    Runtime,
}

/// What one run of a tool lists, or several runs once they are merged.
pub(crate) struct Listing {
    pub source: Source,
    pub platform: Facts,
    pub gpus: Vec<Gpu>,
    /// How many GPUs the tool says there are.
    pub count: Option<usize>,
    /// Whether no GPU is missing. Readers set it through [`Self::closed`].
    pub complete: bool,
    /// For two GPUs' indexes, the lower first: whether NVLink joins them, or from a runtime,
    /// whether each can reach the other's memory.
    pub links: BTreeMap<[usize; 2], bool>,
    /// Whether the output has a form that the tool does not print on Windows.
    pub is_unix: bool,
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

    /// Makes the list of a run that found no GPU.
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
            for (position, gpu) in self.gpus.iter_mut().enumerate() {
                gpu.index = Some(position);
            }
        }
        self
    }

    /// Counts the GPUs, and for one in MIG mode its instances.
    pub fn device_count(&self) -> usize {
        self.gpus.iter().map(|gpu| gpu.instances.len().max(1)).sum()
    }

    pub fn device_list(&self) -> DeviceList<'_, Gpu> {
        DeviceList::new(&self.gpus, self.complete)
    }

    pub fn has_same_driver(&self, other: &Self) -> bool {
        agree(&self.platform, &other.platform, &["driver_version", "cuda_version"])
    }

    /// Whether the machine can have a GPU of this name.
    fn may_hold(&self, name: &str) -> bool {
        // A program may be shown fewer GPUs than there are.
        self.source == Source::Runtime || !self.complete || self.gpus.iter().any(|gpu| gpu.may_be_named(name))
    }

    /// Whether the two have an identifier to pair their GPUs by.
    fn is_comparable(&self, other: &Self) -> bool {
        self.gpus
            .first()
            .zip(other.gpus.first())
            .is_none_or(|(left, right)| left.has_same_identifier(right).is_some())
    }

    fn has_uuids(&self) -> bool {
        self.gpus.first().is_some_and(|gpu| !gpu.facts.is_unknown("uuid"))
    }

    fn has_names(&self) -> bool {
        self.gpus.first().is_some_and(|gpu| gpu.name_start.is_some() || !gpu.facts.is_unknown("name"))
    }

    /// Whether it has nothing but its GPUs: no count and no version.
    fn is_bare(&self) -> bool {
        self.count.is_none() && self.platform.is_empty()
    }

    /// Whether it may lack GPUs that `other` has, even if it looks complete.
    fn may_be_part_of(&self, other: &Self) -> bool {
        // `-i 0` makes a list look whole. A shared UUID shows that it is a part of the longer one.
        let is_shown_by_uuid = self.has_uuids() && other.has_uuids();
        // `-L` and `nvlink` have no count and no last line, so they look whole when cut between GPUs. But two
        // runs of CSV that differ in length are two machines'.
        let is_other_csv = other.is_bare() && other.gpus.iter().all(|gpu| gpu.facts.is_unknown("uuid"));
        let may_be_cut = self.is_bare() && !is_other_csv && self.has_names() && other.has_names();
        !self.complete || is_shown_by_uuid || may_be_cut
    }

    /// Whether each of its GPUs is like one of `other`.
    fn resembles_part_of(&self, other: &Self) -> bool {
        // The search starts at the same position, where a match is likeliest, and wraps around.
        self.gpus.iter().enumerate().all(|(position, gpu)| {
            let (head, tail) = other.gpus.split_at(position.min(other.gpus.len()));
            tail.iter().chain(head).any(|known| known.resembles(gpu))
        })
    }

    /// Whether `new` lists further GPUs of the machine, as when one `-q -i N` follows another.
    fn is_continued_by(&self, new: &Self) -> bool {
        let has_new_address = |gpu: &Gpu| {
            let address = gpu.facts.text("pci_address");
            address.is_some() && self.gpus.iter().all(|known| known.facts.text("pci_address") != address)
        };
        let has_room =
            new.count.is_some() && self.count.is_some_and(|count| self.gpus.len() + new.gpus.len() <= count);
        has_room && new.gpus.iter().all(has_new_address)
    }

    /// Whether `new`, from the same source, can be about the same machine.
    pub fn admits(&self, new: &Self) -> bool {
        if !self.has_same_driver(new) || !equal_if_known(self.count, new.count) {
            return false;
        }
        if !self.is_comparable(new) {
            return if new.complete { self.resembles_part_of(new) } else { new.resembles_part_of(self) };
        }
        let known_list = DeviceList::new(&self.gpus, !self.may_be_part_of(new));
        let new_list = DeviceList::new(&new.gpus, !new.may_be_part_of(self));
        BY_IDENTIFIER.can_join(&known_list, &new_list) || self.is_continued_by(new)
    }

    /// Whether this list of nvidia-smi's can be that of the machine on which CUDA saw `runtime`.
    pub fn covers(&self, runtime: &Self) -> bool {
        // The search starts at the device's own number, where a match is likeliest, and wraps around.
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

    /// Merges in a list of the same source, which [`Self::admits`] must have accepted.
    pub fn merge(&mut self, new: Self) {
        fill(&mut self.platform, &new.platform);
        self.is_unix |= new.is_unix;
        // Without identifiers no GPUs can be paired, since a list may have gaps. A complete list replaces this one.
        if !self.is_comparable(&new) {
            if new.complete {
                *self = Self { platform: self.platform.clone(), is_unix: self.is_unix, ..new };
            }
            return;
        }
        self.count = self.count.or(new.count);
        self.links.extend(new.links);
        let (known_length, new_length) = (self.gpus.len(), new.gpus.len());
        // The longer list has the true numbers.
        let merge = if new_length > known_length { Gpu::merge_and_renumber } else { Gpu::merge };
        JoinRules { merge, ..BY_IDENTIFIER }.join(&mut self.gpus, new.gpus);
        if self.gpus.len() > known_length {
            self.gpus.sort_by_key(|gpu| gpu.index);
        }
        let length = self.gpus.len();
        // The result is complete if a list was, and the other added no GPU to it.
        let has_complete_list =
            (self.complete && length == known_length) || (new.complete && length == new_length);
        self.complete = has_complete_list && self.count.is_none_or(|count| count == length);
    }
}

impl ToolOutput for Listing {
    fn has_devices(&self) -> bool {
        !self.gpus.is_empty()
    }

    fn is_complete(&self) -> bool {
        self.complete
    }

    fn mark_incomplete(&mut self) {
        self.complete = false;
    }

    fn signs(&self) -> MachineSigns {
        let is_windows = |gpu: &Gpu| gpu.facts.text("driver_model").is_some();
        // Windows has no persistence mode, but WSL reports one beside Windows' driver model.
        let persists = |gpu: &Gpu| gpu.facts.flag("persistence").is_some();
        MachineSigns {
            windows_driver: self.gpus.iter().any(is_windows),
            unix_tool: self.is_unix || self.gpus.iter().any(persists),
            ..MachineSigns::default()
        }
    }

    /// Other APIs must show the same driver and GPUs as NVIDIA's tools.
    fn fits(&self, signs: &MachineSigns) -> bool {
        let driver = self.platform.version("driver_version");
        let same_gpu = signs.gpu.as_ref().filter(|gpu| gpu.vendor == "nvidia").is_none_or(|gpu| {
            equal_if_known(gpu.driver_version.as_ref(), driver)
                && gpu.name.as_deref().is_none_or(|name| self.may_hold(name))
        });
        // No Mac has nvidia-smi, which alone states a driver version.
        same_gpu && !(signs.apple && driver.is_some())
    }
}
