//! Reads vulkaninfo's text, in full or with `--summary`.
//!
//! ```text
//! Vulkan Instance Version: 1.3.275
//! GPU0:
//! VkPhysicalDeviceProperties:
//!     apiVersion = 1.3.277 (4206869)
//!     deviceName = NVIDIA GeForce RTX 4060
//! ```

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::collector::Run;
use super::entries::{self, Entry, Line};
use crate::backend::vulkan::datum::{Datum, Source, whole_number};
use crate::backend::vulkan::description::{Data, Description, Heap};
use crate::backend::vulkan::facts::PLATFORM;
use crate::backend::vulkan::registry::{PROPERTIES, QUEUE_FAMILY, REGISTRY, Struct};
use crate::model::{Facts, Value, Version};
use crate::paste::{ReportError, ReportText, within_device_limit};

/// The structs whose members a summary has, under no heading.
const SUMMARY: [&str; 3] = [PROPERTIES, "VkPhysicalDeviceDriverProperties", "VkPhysicalDeviceIDProperties"];

/// Reads the devices in `report`, and the instance from the text `before` it.
pub(super) fn read(report: ReportText<'_>, before: &str) -> Result<Run, ReportError> {
    let restored = entries::restore_lines(report.text);
    let report = ReportText { text: restored.as_deref().unwrap_or(report.text), ..report };

    let (head, sections) = report.sections(regex!(r"(?m)^GPU([0-9]+) ?:?$"));
    let mut devices = Vec::new();
    let mut is_complete = head.text.is_empty() && !report.has_gap() && !report.may_be_cut;
    if !head.text.is_empty() {
        for part in split_grep_output(head) {
            devices.extend(read_device(part).facts);
            within_device_limit(devices.len())?;
        }
    }
    let mut seen = BTreeSet::new();
    for (heading, body) in sections {
        let index: usize = heading[1].parse().unwrap_or(usize::MAX);
        // GPUs are numbered from 0, so a higher number shows that one was left out.
        is_complete &= index <= seen.len();
        // Text before the first heading may be about any device, so it is dropped once there is a heading.
        if seen.is_empty() {
            devices.clear();
        }
        if seen.insert(index) {
            let DeviceText { facts, is_whole } = read_device(body);
            is_complete &= is_whole && facts.is_some();
            devices.extend(facts);
        }
        within_device_limit(devices.len())?;
    }
    let (instance, fewest_devices) = read_instance(before);
    is_complete &= devices.len() >= fewest_devices;
    Ok(Run { instance, is_complete, ..Run::partial(devices) })
}

/// Splits the output of `vulkaninfo | grep deviceName` and the like into each device's lines. Other text stays one
/// part. Lines that repeat may be one device's, pasted twice, so they count once.
fn split_grep_output(head: ReportText<'_>) -> Vec<ReportText<'_>> {
    let lines = regex!(concat!(
        r"^(?:(?:apiVersion|driverVersion|vendorID|deviceID|deviceType) = .*\n)*",
        r"deviceName = .*\n?(?:driver(?:ID|Name|Info) = .*\n?)*"
    ));
    let (mut parts, mut seen, mut rest) = (Vec::new(), BTreeSet::new(), head.text);
    while let Some(text) = lines.find(rest).map(|found| found.as_str()) {
        rest = &rest[text.len()..];
        if seen.insert(text) {
            parts.push(ReportText { text, may_be_cut: head.may_be_cut && rest.is_empty() });
        }
    }
    if parts.len() > 1 { parts } else { vec![head] }
}

/// Reads the text since the last report's devices. Returns the instance's facts, and the least number of devices
/// that its layers and surfaces show.
fn read_instance(before: &str) -> (Option<Facts>, usize) {
    let since = since_last_device(before);
    let Some(start) = since.rfind("Vulkan Instance Version").or_else(|| since.rfind("Instance Extensions"))
    else {
        return (None, 0);
    };
    let (text, mut facts) = (&since[start..], Facts::new(&PLATFORM));
    // The earlier `Vulkan API Version` is that of the tool's headers.
    let version = regex!(r"^Vulkan Instance Version: ?([0-9.]+)[ \n]").captures(text);
    if let Some(version) = version.and_then(|found| Version::parse(&found[1])) {
        facts.set("version", Value::Version(version));
    }
    let lists = [
        (
            "extensions",
            regex!(r"Instance Extensions(?::? count = ([0-9]+)|:\n[^\n]*-\n)"),
            regex!(r"(VK_[A-Za-z0-9_]+) ?: extension"),
        ),
        ("layers", regex!(r"Layers:(?: count = ([0-9]+))?[ \n]"), regex!(r"(VK_LAYER_[A-Za-z0-9_]+) ")),
    ];
    for (key, heading, name) in lists {
        let Some(found) = heading.captures(text) else { continue };
        // Only an empty list has no count. A count that cannot be parsed matches no list.
        let count = found.get(1).map_or(Ok(0), |count| count.as_str().parse()).unwrap_or(usize::MAX);
        let rest = &text[found.get_match().end()..];
        let rest = rest.split("Layers:").next().unwrap_or(rest);
        let names: Vec<&str> =
            name.captures_iter(rest).filter_map(|found| Some(found.get(1)?.as_str())).collect();
        if names.len() == count {
            facts.set(key, Value::set(names.into_iter().collect::<BTreeSet<_>>()));
        }
    }
    let counts =
        regex!(r"[ \n]Devices ?:? count = ([0-9]+)[ \n]|GPU id ?[:=] ([0-9]+) \(").captures_iter(text);
    let least = |found: regex::Captures<'_>| match found.get(1) {
        Some(count) => count.as_str().parse().ok(),
        None => found[2].parse::<usize>().ok()?.checked_add(1),
    };
    (Some(facts), counts.filter_map(least).max().unwrap_or(0))
}

/// Returns the end of `before` that follows the last device's lines. It looks back ever further, so that a text of
/// many reports is not searched again for each.
fn since_last_device(before: &str) -> &str {
    let mut reach = 4096;
    loop {
        let start =
            (before.len().saturating_sub(reach)..).find(|at| before.is_char_boundary(*at)).unwrap_or(0);
        let signs = regex!(r"apiVersion|deviceType|deviceName|VkPhysicalDeviceProperties:|GPU[0-9]+ ?:\n")
            .find_iter(&before[start..]);
        match signs.last() {
            Some(last) => return &before[start + last.end()..],
            None if start == 0 => return before,
            None => reach *= 2,
        }
    }
}

/// The part of a device's report that a line stands in.
#[derive(Clone, Copy)]
enum Section {
    /// No heading has come yet, as in all of a summary.
    Summary,
    /// The members of one struct of properties or features.
    Struct(&'static Struct),
    QueueFamily,
    Memory,
    /// A part whose lines state no fact.
    Other,
}

/// What has been read of one device.
#[derive(Default)]
struct DeviceReader {
    description: Description,
    /// The queue families so far. They count only once the memory's heading shows that none was cut off.
    families: Vec<Data>,
    /// How many heaps the report says there are.
    heap_count: Option<usize>,
    heaps: Vec<StatedHeap>,
    /// The members of the first struct that have been read. One that comes again is another device's.
    seen: BTreeSet<String>,
}

/// A memory heap whose lines are being read, with sizes in bytes.
#[derive(Default)]
struct StatedHeap {
    size: Option<u64>,
    budget: Option<u64>,
    usage: Option<u64>,
    is_device_local: Option<bool>,
}

impl StatedHeap {
    /// Returns `None` if its size or flags are missing.
    fn to_heap(&self) -> Option<Heap> {
        let free = self.budget.zip(self.usage).map(|(budget, usage)| budget.saturating_sub(usage));
        Some(Heap { size: self.size?, is_device_local: self.is_device_local?, free })
    }
}

/// What the text under one device's heading gave.
struct DeviceText {
    /// The device's facts, unless the text states no property.
    facts: Option<Facts>,
    /// Whether the text is all of this device's report, and holds nothing of another's.
    is_whole: bool,
}

fn read_device(text: ReportText<'_>) -> DeviceText {
    let mut reader = DeviceReader::default();
    let mut section = Section::Summary;
    let mut is_whole = true;
    let mut after_prose = false;
    for line in entries::read(text) {
        let Line::Entry(entry) = line else {
            // Prose interrupts only these sections. Memory types and video profiles are printed as free text.
            after_prose |= matches!(section, Section::Summary | Section::Struct(_));
            continue;
        };
        if after_prose {
            // Either the report is over, or what follows may be another device's.
            is_whole &= !entry.key.starts_with("VkPhysicalDevice") && REGISTRY.field(entry.key).is_none();
            continue;
        }
        if let Some(next) = reader.start_section(&entry) {
            section = next;
            continue;
        }
        let belongs_to_device = reader.add(section, &entry);
        if !belongs_to_device {
            is_whole = false;
            break;
        }
    }
    let description = reader.finish();
    // A report that the command `head` cut has no cut mark. So a full report counts as whole only with its features,
    // which come last, and a summary only with the device's name.
    let is_full =
        description.properties.contains_key("maxImageDimension1D") || !matches!(section, Section::Summary);
    is_whole &= if is_full {
        !description.features.is_empty()
    } else {
        description.properties.contains_key("deviceName")
    };
    let facts = (!description.properties.is_empty()).then(|| description.into_facts());
    DeviceText { facts, is_whole }
}

impl DeviceReader {
    /// Returns the description, with the heaps if all are there.
    fn finish(self) -> Description {
        let Self { mut description, heap_count, heaps, .. } = self;
        description.heaps = heaps
            .iter()
            .map(StatedHeap::to_heap)
            .collect::<Option<_>>()
            .filter(|_| Some(heaps.len()) == heap_count);
        // Without the extension, vulkaninfo prints zeros.
        if !description.extensions.iter().flatten().any(|name| name == "VK_EXT_memory_budget") {
            for heap in description.heaps.iter_mut().flatten() {
                heap.free = None;
            }
        }
        description
    }

    /// If the entry is the heading of a section, records what it says and returns that section.
    fn start_section(&mut self, entry: &Entry<'_>) -> Option<Section> {
        Some(match entry.key {
            _ if entry.value.is_string() => return None,
            "Device Extensions" => {
                let names = entry.items().filter(|_| entry.count.is_some());
                self.description.extensions = self.description.extensions.take().or(names);
                Section::Other
            }
            "VkPhysicalDeviceMemoryProperties" if self.heaps.is_empty() => {
                // Where one line of flags is cut, the others may be too, between two names.
                if self.families.iter().any(|family| !family.contains_key("queueFlags")) {
                    for family in &mut self.families {
                        family.remove("queueFlags");
                    }
                }
                // The queue families come just before.
                self.description.queue_families =
                    Some(std::mem::take(&mut self.families)).filter(|families| !families.is_empty());
                Section::Memory
            }
            key if key.starts_with("queueProperties[") || key.starts_with("VkQueueFamilyProperties[") => {
                self.families.push(Data::new());
                Section::QueueFamily
            }
            key if key.starts_with("Vk") => {
                REGISTRY.find(key).filter(|_| key != QUEUE_FAMILY).map_or(Section::Other, Section::Struct)
            }
            "Format Properties" | "Tooling Info" | "Video Profiles" => Section::Other,
            _ => return None,
        })
    }

    /// Records an entry that stands in `section`. Returns `false` if it must belong to another device.
    fn add(&mut self, section: Section, entry: &Entry<'_>) -> bool {
        let holder = match section {
            Section::Summary => SUMMARY
                .iter()
                .map(|name| REGISTRY.get(name))
                .find(|holder| !holder.member(entry.key).is_empty()),
            Section::Struct(holder) => Some(holder),
            Section::QueueFamily => {
                let stated = split_tuple(entry.text().trim_matches(['(', ')']), ',')
                    .unwrap_or_else(|| entry.value.clone());
                let data =
                    Datum::of_member(REGISTRY.get(QUEUE_FAMILY).member(entry.key), &stated, Source::Report);
                let family = self.families.last_mut().expect("its heading added it");
                family.extend(data.filter_map(|(field, datum)| Some((field.key, datum?))));
                None
            }
            Section::Memory => {
                self.add_memory(entry);
                None
            }
            Section::Other => None,
        };
        let Some(holder) = holder.filter(|holder| !holder.member(entry.key).is_empty()) else { return true };
        let is_first_struct =
            matches!(section, Section::Summary) || std::ptr::eq(holder, REGISTRY.get(PROPERTIES));
        if is_first_struct && !self.seen.insert(entry.key.to_owned()) {
            return false;
        }
        let stated = match entry.key {
            "apiVersion" | "driverVersion" => self.version(entry),
            "conformanceVersion" => split_tuple(entry.text(), '.').unwrap_or_else(|| entry.value.clone()),
            _ => entry.value.clone(),
        };
        self.description.add_stated(holder, entry.key, &stated);
        true
    }

    /// Returns the packed number of `4206829 (1.3.237)`, `1.3.237 (4206829)`, `0x400008 (1.0.8)` or `1.3.237`.
    /// Each vendor packs a driver's version differently, so a dotted one goes into the description, and gives null.
    fn version(&mut self, entry: &Entry<'_>) -> Json {
        let mut forms = entry.text().split(['(', ')']).map(str::trim);
        if let Some(packed) = forms.clone().map(Json::from).find(|form| whole_number(form).is_some()) {
            return packed;
        }
        let dotted = forms.next().and_then(Version::parse);
        if entry.key == "driverVersion" {
            self.description.driver_version = dotted;
            return Json::Null;
        }
        // It is packed as `VK_MAKE_API_VERSION` does, in 7, 10 and 12 bits.
        let fits = |version: &Version| {
            version.part(0) < 1 << 7 && version.part(1) < 1 << 10 && version.part(2) < 1 << 12
        };
        dotted
            .filter(fits)
            .map(|version| version.part(0) << 22 | version.part(1) << 12 | version.part(2))
            .into()
    }

    /// Records an entry of the section on memory: the number of heaps, a heap's heading, or one of its members.
    fn add_memory(&mut self, entry: &Entry<'_>) {
        let number = whole_number(&entry.value).and_then(|number| number.try_into().ok());
        match (entry.key, self.heaps.last_mut()) {
            ("memoryHeaps", _) => self.heap_count = entry.count,
            ("memoryHeapCount", _) => self.heap_count = entry.text().parse().ok(),
            (key, _) if key.starts_with("memoryHeaps[") => self.heaps.push(StatedHeap::default()),
            ("size", Some(heap)) => heap.size = number,
            ("budget", Some(heap)) => heap.budget = number,
            ("usage", Some(heap)) => heap.usage = number,
            ("flags", Some(heap)) => {
                // `flags: count = 0` is followed by `None`.
                let items = entry.items().or((entry.count == Some(0)).then(Vec::new));
                heap.is_device_local =
                    items.map(|items| items.iter().any(|flag| flag.contains("DEVICE_LOCAL")));
            }
            _ => {}
        }
    }
}

/// Turns `1, 1, 1` or `1.3.8.0` into a list of its parts. Returns `None` for a text without the separator.
fn split_tuple(text: &str, separator: char) -> Option<Json> {
    text.contains(separator).then(|| text.split(separator).map(str::trim).collect())
}
