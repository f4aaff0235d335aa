//! Lists each physical GPU once, by joining the lists of all APIs and of the PCI bus.
//!
//! A list is the devices of one platform, which is one driver of a backend. The same GPU may be in
//! several lists, and may be in one list several times if it is split into MIG instances.

use serde::Serialize;

use super::questions::BackendAnswers;
use crate::eval::{DeviceVerdict, FindingKind, Outcome};
use crate::model::{Device, Facts, PciGpu, Platform, Snapshot, Status, Vendor};

/// One physical GPU. The fields that are serialized are those of `doctor`'s JSON.
#[derive(Default, Serialize)]
pub(super) struct Gpu {
    pub name: String,
    /// The keys of the backends that list it and whose probe ended with the status `Ok`.
    pub backends: Vec<&'static str>,
    /// Whether one of those backends would give it work.
    pub usable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pci_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// What its backend says of it, such as "compute capability 9.0".
    #[serde(skip)]
    pub details: Vec<String>,
    /// How many devices it is split into in its first list, such as MIG instances. It is 0 if that
    /// list is not from a single vendor's API.
    #[serde(skip)]
    pub parts: usize,
    /// Its entry on the bus, if no API lists it.
    #[serde(skip)]
    pub unlisted: Option<PciGpu>,
    /// Its UUID without a vendor's prefix, in lower case.
    #[serde(skip)]
    uuid: Option<String>,
    /// The lists that it is in, starting with the one in which it was first seen. Only an `unlisted` GPU has none.
    #[serde(skip)]
    lists: Vec<ListId>,
}

/// Names one list of devices.
#[derive(PartialEq)]
struct ListId {
    /// The backend's key.
    backend: &'static str,
    /// The platform's position in that backend's inventory.
    platform: usize,
}

/// Those devices of the platform at `position` that are known to be GPUs, with their verdicts.
pub(super) fn gpus_of<'a>(
    answers: &'a BackendAnswers<'_>,
    position: usize,
    platform: &'a Platform,
) -> impl Iterator<Item = (&'a Device, &'a DeviceVerdict)> {
    let judged = platform.devices.iter().zip(&answers.usability().platforms[position].devices);
    judged.filter(|(_, verdict)| is_gpu(verdict))
}

/// Whether a device is known to be a GPU. `verdict` must come from `doctor`'s check for a usable
/// GPU, which marks every other device as not selected.
pub(super) fn is_gpu(verdict: &DeviceVerdict) -> bool {
    verdict.findings.iter().all(|finding| finding.kind != FindingKind::NotSelected)
}

/// Puts each fact's value into its phrase, in place of `{}`, and leaves out the phrases of unknown facts. A fact is
/// taken from the first of `sources` whose table has it.
pub(super) fn fill_phrases(phrases: &[(&str, &str)], sources: &[&Facts]) -> Vec<String> {
    let fill = |(key, phrase): &(&str, &str)| {
        let facts = sources.iter().find(|facts| facts.table().find(key).is_some())?;
        Some(phrase.replace("{}", &facts.value(key)?.to_string()))
    };
    phrases.iter().filter_map(fill).collect()
}

/// Lists the machine's GPUs: those of the `backends` in their order, and then those that only the bus shows.
pub(super) fn list(backends: &[BackendAnswers<'_>], snapshot: &Snapshot) -> Vec<Gpu> {
    let mut gpus: Vec<Gpu> = Vec::new();
    for answers in backends {
        let Some(inventory) = answers.inventory else { continue };
        let (key, is_reached) = (answers.backend.key, inventory.status == Status::Ok);
        for (position, platform) in inventory.platforms.iter().enumerate() {
            for (device, verdict) in gpus_of(answers, position, platform) {
                let entry = Gpu {
                    backends: if is_reached { vec![key] } else { Vec::new() },
                    usable: is_reached && verdict.outcome == Outcome::Pass,
                    lists: vec![ListId { backend: key, platform: position }],
                    ..Gpu::of_device(answers, &device.facts)
                };
                match find_same_gpu(&entry, &gpus) {
                    Some(known) => gpus[known].merge(entry),
                    None => gpus.push(entry),
                }
            }
        }
    }
    add_gpus_on_bus(&mut gpus, snapshot.gpus_on_bus().unwrap_or_default());
    gpus
}

/// Finds the GPU that a new `entry` describes again, by its UUID or else its address. Pasted reports often have
/// neither, and then two lists are paired by name, or else by vendor, since each driver has its own names.
fn find_same_gpu(entry: &Gpu, gpus: &[Gpu]) -> Option<usize> {
    let are_equal = |first: &Option<String>, second: &Option<String>| first.is_some() && first == second;
    let is_only_in_other_lists = |known: &Gpu| !known.lists.contains(&entry.lists[0]);
    let may_be_same = |known: &Gpu| {
        is_only_in_other_lists(known) && (known.pci_address.is_none() || entry.pci_address.is_none())
    };
    // Equal UUIDs within one list prove nothing: the report's author has masked them.
    let by_uuid = |known: &Gpu| is_only_in_other_lists(known) && are_equal(&known.uuid, &entry.uuid);
    let by_address = |known: &Gpu| are_equal(&known.pci_address, &entry.pci_address);
    let by_name = |known: &Gpu| may_be_same(known) && are_names_alike(&known.name, &entry.name);
    let by_vendor = |known: &Gpu| may_be_same(known) && are_equal(&known.vendor, &entry.vendor);
    let tests: [&dyn Fn(&Gpu) -> bool; 4] = [&by_uuid, &by_address, &by_name, &by_vendor];
    tests.into_iter().find_map(|is_same| gpus.iter().position(is_same))
}

/// Whether two names may be those of one model. Drivers differ in whether they name the vendor, and
/// a tool's table may have cut a long name short with `...`.
fn are_names_alike(first: &str, second: &str) -> bool {
    let [first, second] =
        [first, second].map(|name| name.trim_start_matches("NVIDIA ").trim_start_matches("AMD "));
    let is_cut_from =
        |cut: &str, whole: &str| cut.strip_suffix("...").is_some_and(|start| whole.starts_with(start));
    first == second || is_cut_from(first, second) || is_cut_from(second, first)
}

/// Adds the GPUs of the bus that no API lists. Some drivers give no address, and some a wrong one, so a listed GPU
/// whose address is not on the bus is matched with one of the same vendor that is.
fn add_gpus_on_bus(gpus: &mut Vec<Gpu>, mut bus: Vec<PciGpu>) {
    let unmatched = gpus.iter().filter(|gpu| !bus.iter().any(|on_bus| gpu.is_at(on_bus)));
    let mut unmatched_vendors: Vec<Option<String>> = unmatched.map(|gpu| gpu.vendor.clone()).collect();
    bus.retain(|on_bus| !gpus.iter().any(|gpu| gpu.is_at(on_bus)));
    for on_bus in bus {
        // No API lists a GPU that has no kernel driver, or that is kept for a virtual machine. On Windows neither
        // is known, and the address is empty.
        let may_be_listed =
            on_bus.address.is_empty() || (on_bus.driver.is_some() && on_bus.held_for_guest().is_none());
        let fits = |vendor: &Option<String>| {
            may_be_listed && vendor.as_ref().is_none_or(|vendor| *vendor == on_bus.vendor)
        };
        match unmatched_vendors.iter().position(fits) {
            Some(matched) => {
                unmatched_vendors.remove(matched);
            }
            None => gpus.push(Gpu {
                name: format!("{} GPU", Vendor::title_of(&on_bus.vendor)),
                vendor: Some(on_bus.vendor.clone()),
                pci_address: Some(on_bus.address.clone()).filter(|address| !address.is_empty()),
                unlisted: Some(on_bus),
                ..Gpu::default()
            }),
        }
    }
}

impl Gpu {
    /// The GPU as one backend describes it. Backends have different tables, so any of the `facts` may be lacking.
    fn of_device(answers: &BackendAnswers<'_>, facts: &Facts) -> Self {
        let has = |key| facts.table().find(key).is_some();
        let text = |key| has(key).then(|| facts.text(key)).flatten().filter(|text| !text.is_empty());
        let number = |key| has(key).then(|| facts.number(key)).flatten();
        let by_id = || number("vendor_id").map(|id| Vendor::with_id(id).map_or("other", |vendor| vendor.key));
        let uuid = text("uuid").map(|uuid| uuid.trim_start_matches("GPU-").trim_start_matches("MIG-"));
        Self {
            name: text("name").unwrap_or("(unnamed)").to_owned(),
            vendor: answers.vendor().or_else(by_id).map(str::to_owned),
            pci_address: text("pci_address").map(str::to_ascii_lowercase),
            memory: number("memory"),
            details: fill_phrases(answers.backend.outline.gpu, &[facts]),
            // An API that serves all vendors, such as Vulkan, lists a GPU again for each driver
            // that has it, so its entries do not count as parts.
            parts: if answers.vendor().is_some() { 1 } else { 0 },
            uuid: uuid.map(str::to_ascii_lowercase),
            ..Self::default()
        }
    }

    fn is_at(&self, on_bus: &PciGpu) -> bool {
        self.pci_address.as_ref() == Some(&on_bus.address)
    }

    /// Merges in another entry for the same GPU. An entry from the same list is a further part,
    /// such as a MIG instance. A part reports only its own memory, so a split GPU's is unknown.
    fn merge(&mut self, other: Self) {
        if self.lists[0] == other.lists[0] {
            self.parts += other.parts;
        }
        self.lists.extend(other.lists);
        self.backends.extend(other.backends.into_iter().find(|key| !self.backends.contains(key)));
        self.usable |= other.usable;
        self.vendor = self.vendor.take().or(other.vendor);
        self.pci_address = self.pci_address.take().or(other.pci_address);
        self.uuid = self.uuid.take().or(other.uuid);
        self.memory = if self.parts > 1 { None } else { self.memory.or(other.memory) };
    }
}
