//! Each physical GPU once, from every API's list and from the bus.

use serde::Serialize;

use super::exam::Api;
use crate::eval::{DeviceVerdict, FindingKind, Outcome};
use crate::model::{Device, Facts, PciGpu, Platform, Snapshot, Status, Vendor};

#[derive(Default, Serialize)]
pub(super) struct Gpu {
    pub name: String,
    /// The keys of those that reach it.
    pub backends: Vec<&'static str>,
    /// One of them would give it work.
    pub usable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pci_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    #[serde(skip)]
    pub details: Vec<String>,
    /// The devices that one driver makes of it, such as MIG instances.
    #[serde(skip)]
    pub parts: usize,
    /// If only the bus shows it.
    #[serde(skip)]
    pub unlisted: Option<PciGpu>,
    /// Without a vendor's prefix, in lower case.
    #[serde(skip)]
    uuid: Option<String>,
    /// The backend and the platform of each entry for it.
    #[serde(skip)]
    lists: Vec<(&'static str, usize)>,
}

/// A platform's devices that are known to be GPUs.
pub(super) fn gpus_of<'a>(
    api: &'a Api<'_>,
    position: usize,
    platform: &'a Platform,
) -> impl Iterator<Item = (&'a Device, &'a DeviceVerdict)> {
    let judged = platform.devices.iter().zip(&api.judged().platforms[position].devices);
    judged.filter(|(_, verdict)| is_gpu(verdict))
}

pub(super) fn is_gpu(verdict: &DeviceVerdict) -> bool {
    verdict.findings.iter().all(|finding| finding.kind != FindingKind::NotSelected)
}

/// Those of `phrases` whose facts are known.
pub(super) fn described(phrases: &[(&str, &str)], facts: &[&Facts]) -> Vec<String> {
    let phrase = |(key, words): &(&str, &str)| {
        let own = facts.iter().find(|own| own.table().find(key).is_some())?;
        Some(words.replace("{}", &own.value(key)?.to_string()))
    };
    phrases.iter().filter_map(phrase).collect()
}

pub(super) fn list(apis: &[Api<'_>], snapshot: &Snapshot) -> Vec<Gpu> {
    let mut gpus: Vec<Gpu> = Vec::new();
    for (api, inventory) in apis.iter().filter_map(|api| Some((api, api.inventory?))) {
        for (position, platform) in inventory.platforms.iter().enumerate() {
            for (device, verdict) in gpus_of(api, position, platform) {
                let is_reached = inventory.status == Status::Ok;
                let entry = Gpu {
                    backends: Vec::from_iter(is_reached.then_some(api.backend.key)),
                    usable: is_reached && verdict.outcome == Outcome::Pass,
                    lists: vec![(api.backend.key, position)],
                    ..Gpu::of_device(api, &device.facts)
                };
                match place_of(&entry, &gpus) {
                    Some(known) => gpus[known].merge(entry),
                    None => gpus.push(entry),
                }
            }
        }
    }
    add_bus(&mut gpus, snapshot.gpus_on_bus().unwrap_or_default());
    gpus
}

/// By UUID, else by address. Reports often have neither, and then two lists are paired by name,
/// else by vendor: each driver has its own names.
fn place_of(entry: &Gpu, gpus: &[Gpu]) -> Option<usize> {
    let is_same = |own: &Option<String>, other: &Option<String>| own.is_some() && own == other;
    let is_open = |known: &Gpu| !known.lists.contains(&entry.lists[0]);
    let may_be_same =
        |known: &Gpu| is_open(known) && (known.pci_address.is_none() || entry.pci_address.is_none());
    let by_name = |known: &Gpu| may_be_same(known) && are_alike(&known.name, &entry.name);
    let by_vendor = |known: &Gpu| may_be_same(known) && is_same(&known.vendor, &entry.vendor);
    // In one list, UUIDs are alike only where a reporter blanked them.
    (gpus.iter().position(|known| is_open(known) && is_same(&known.uuid, &entry.uuid)))
        .or_else(|| gpus.iter().position(|known| is_same(&known.pci_address, &entry.pci_address)))
        .or_else(|| gpus.iter().position(by_name))
        .or_else(|| gpus.iter().position(by_vendor))
}

/// Drivers differ in whether they name the vendor, and a table may have cut the name.
fn are_alike(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.trim_start_matches("NVIDIA ").trim_start_matches("AMD "));
    let is_cut_from =
        |cut: &str, whole: &str| cut.strip_suffix("...").is_some_and(|start| whole.starts_with(start));
    one == other || is_cut_from(one, other) || is_cut_from(other, one)
}

fn add_bus(gpus: &mut Vec<Gpu>, on_bus: Vec<PciGpu>) {
    let mut is_placed = Vec::from_iter(gpus.iter().map(|gpu| on_bus.iter().any(|own| gpu.is_at(own))));
    let listed = gpus.len();
    for own in on_bus {
        if gpus[..listed].iter().any(|gpu| gpu.is_at(&own)) {
            continue;
        }
        // Some drivers give no address, and some a wrong one. None lists a GPU that the kernel has no driver for.
        let fits = |at: &usize| {
            let is_free = !own.address.is_empty() && (own.driver.is_none() || own.held_for_guest().is_some());
            !is_free
                && !is_placed[*at]
                && gpus[*at].vendor.as_ref().is_none_or(|vendor| *vendor == own.vendor)
        };
        match (0..listed).find(fits) {
            Some(at) => is_placed[at] = true,
            None => gpus.push(Gpu {
                name: format!("{} GPU", Vendor::title_of(&own.vendor)),
                vendor: Some(own.vendor.clone()),
                pci_address: Some(own.address.clone()).filter(|address| !address.is_empty()),
                unlisted: Some(own),
                ..Gpu::default()
            }),
        }
    }
}

impl Gpu {
    fn of_device(api: &Api<'_>, facts: &Facts) -> Self {
        let has = |key| facts.table().find(key).is_some();
        let text = |key| has(key).then(|| facts.text(key)).flatten().filter(|text| !text.is_empty());
        let number = |key| has(key).then(|| facts.number(key)).flatten();
        let by_id = || number("vendor_id").map(|id| Vendor::with_id(id).map_or("other", |vendor| vendor.key));
        let uuid = text("uuid").map(|uuid| uuid.trim_start_matches("GPU-").trim_start_matches("MIG-"));
        Self {
            name: text("name").unwrap_or("(unnamed)").to_owned(),
            vendor: api.backend.outline.vendor.or_else(by_id).map(str::to_owned),
            pci_address: text("pci_address").map(str::to_ascii_lowercase),
            memory: number("memory"),
            details: described(api.backend.outline.gpu, &[facts]),
            // An API of any vendor lists a GPU again for each driver that has it.
            parts: usize::from(api.backend.outline.vendor.is_some()),
            uuid: uuid.map(str::to_ascii_lowercase),
            ..Self::default()
        }
    }

    fn is_at(&self, on_bus: &PciGpu) -> bool {
        self.pci_address.as_ref() == Some(&on_bus.address)
    }

    fn merge(&mut self, other: Self) {
        self.parts += if self.lists[0] == other.lists[0] { other.parts } else { 0 };
        self.lists.extend(other.lists);
        self.backends.extend(other.backends.into_iter().find(|key| !self.backends.contains(key)));
        self.usable |= other.usable;
        self.vendor = self.vendor.take().or(other.vendor);
        self.pci_address = self.pci_address.take().or(other.pci_address);
        self.uuid = self.uuid.take().or(other.uuid);
        self.memory = self.memory.or(other.memory).filter(|_| self.parts <= 1);
    }
}
