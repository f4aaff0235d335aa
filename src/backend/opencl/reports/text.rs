//! Sorts the fields of an OpenCL report in plain text into platforms and devices.
//!
//! clinfo first describes every platform, then names each again above its devices:
//! ```text
//! Number of platforms   1
//!   Platform Name       rusticl
//!   Platform Version    OpenCL 3.0
//!
//!   Platform Name       rusticl
//! Number of devices     1
//!   Device Name         llvmpipe
//! ```
//! Listings often put a platform's devices right under its description.

use std::collections::HashMap;

use super::platforms::PlatformList;
use super::reading::{Dialect, FactReader};
use crate::backend::opencl::facts::{DEVICE, PLATFORM};
use crate::model::{Device, DriverError, Level, Platform};
use crate::paste::{Field, ReportError, ReportText, values, within_device_limit};

/// Whether `line` is a label with its value, an entry of a list, or a row of vector sizes.
pub(super) fn is_in_format(line: &str) -> bool {
    let lines = regex!(concat!(
        r"^(?:[A-Z][a-z]|[A-Z][A-Z0-9-]*s?[ (,]|CL_|o?clDeviceQuery|# ?[A-Z]|-{20}|\[[A-Za-z0-9_]+/|ERROR: clGet",
        r"|[0-9]+ (?:OpenCL|devices|CL_)|[23]D[_ ]",
        r"|(?:char|short|int|long|half|float|double|printf|cl[A-Z][A-Za-z]+)[ (]|[A-Za-z0-9]*_[A-Za-z0-9_]*(?:[ ;]|$))",
    ));
    lines.is_match(line)
}

/// Lists the platforms and devices in a report. Returns `None` if the text turns out to be no report.
pub(super) fn read(report: ReportText<'_>) -> Result<Option<PlatformList>, ReportError> {
    // In a sentence a short plain word follows the label; in clinfo, the vendor's line does.
    if regex!(r"^Device Name [a-z]{1,7}[ ,.?\n]").is_match(report.text)
        && !report.text.contains("Device Vendor")
    {
        return Ok(None);
    }
    // A failed query's message holds labels, and `--raw` puts a tag such as `[NV/0]` before each line.
    let text = regex!(r"<[A-Za-z]+:[0-9]+: [^<>\n]*>").replace_all(report.text, "<error>");
    let text = regex!(r"\[[A-Za-z0-9_]{1,16}/[0-9*]{1,4}\] ").replace_all(&text, "");
    // The first releases of AMD's clinfo misspell it.
    let text = text.replace("Plaform ", "Platform ");
    let dialect = Dialect::of(&text);

    let mut sorter = Sorter::new(dialect);
    let mut fields = dialect.dictionary().fields(ReportText { text: &text, ..report }).peekable();
    while let Some(field) = fields.next()
        && !sorter.ended
    {
        sorter.take(&field, fields.peek());
        within_device_limit(sorter.platforms.len().max(sorter.device_total))?;
    }
    Ok(sorter.finish())
}

/// A platform that is being read, with its devices.
struct PlatformReader {
    reader: FactReader,
    devices: Vec<FactReader>,
    /// How many devices the report says it has.
    device_count: Option<usize>,
    /// Why its devices could not be listed.
    error: Option<DriverError>,
}

/// Gives each field in turn to the platform or device that it is about.
struct Sorter {
    dialect: Dialect,
    /// How many platforms the report says there are.
    platform_count: Option<usize>,
    platforms: Vec<PlatformReader>,
    /// The position of the platform whose devices are being listed.
    current: usize,
    /// The position of the first platform that has not yet been named a second time, above its devices.
    unlisted: usize,
    /// Whether fields now belong to the last device of the current platform.
    in_device: bool,
    /// The label that starts each device.
    first_label: Option<&'static str>,
    /// The number of devices so far, on all platforms.
    device_total: usize,
    /// Whether the descriptions are over. clinfo ends with tests of the loader, its "closing tests", which name
    /// platforms and devices again.
    ended: bool,
    /// Whether lines were run together and cut with an ellipsis, as a search engine shows its hits.
    is_search_excerpt: bool,
    /// Whether no line has named a platform since the last gap, so that it is unknown whose the fields are.
    is_lost: bool,
}

impl Sorter {
    fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            platform_count: None,
            platforms: Vec::new(),
            current: 0,
            unlisted: 0,
            in_device: false,
            first_label: dialect.first_device_label(),
            device_total: 0,
            ended: false,
            is_search_excerpt: false,
            is_lost: false,
        }
    }

    /// Takes one field. `next` is the field after it, which shows what a name is the start of.
    fn take(&mut self, field: &Field<'_>, next: Option<&Field<'_>>) {
        self.is_search_excerpt |= field.shares_line && (field.before_gap || field.value.contains("..."));
        if field.after_gap {
            (self.in_device, self.is_lost) = (false, true);
        }
        let count_before = || values::count(field.before.trim_end().rsplit([' ', '\n']).next()?);
        match (field.label.level, field.label.text) {
            (Some(Level::Platform), _) => self.take_platform_field(field, next),
            (Some(_), _) if self.may_be_in_closing_tests(field, next) => {}
            (Some(_), _) | (_, "Device Topology (NV)") => self.take_device_field(field),
            (_, text) if text.ends_with("_NV") => self.take_device_field(field),
            (_, "Number of platforms" | "#PLATFORMS") => self.platform_count = values::count(field.value),
            (_, "OpenCL Platforms found") => self.platform_count = count_before(),
            (_, "Number of devices" | "#DEVICES") => self.count_devices(values::count(field.value)),
            (_, "devices found supporting OpenCL") => self.count_devices(count_before()),
            (_, "ERROR: clGetDeviceIDs") => self.take_listing_error(field.value),
            // The closing tests have begun, though their heading was cut.
            (_, text) if text.ends_with("(NULL") => self.ended = true,
            (_, "NULL platform behavior" | "ICD loader properties" | "CL_ICDL_NAME" | "NumDevs") => {
                self.ended = true;
                if let Some(device) = self.platforms.last_mut().and_then(|last| last.devices.last_mut()) {
                    device.is_whole |= !self.is_lost || self.in_device;
                }
            }
            _ => {}
        }
    }

    /// Takes what follows `ERROR: clGetDeviceIDs` in AMD's clinfo, such as `(-1)`.
    fn take_listing_error(&mut self, value: &str) {
        // This code means that the platform works and has no devices, so it is not recorded as an error.
        const CL_DEVICE_NOT_FOUND: i64 = -1;
        self.count_devices(Some(0));
        let code = value.strip_prefix('(').and_then(|rest| rest.split_once(')')?.0.parse().ok());
        self.platform().error = code
            .filter(|code| *code != CL_DEVICE_NOT_FOUND)
            .map(|code| DriverError::new("clGetDeviceIDs", code, "the platform lists no devices"));
    }

    /// Whether a device's name after a gap may be from clinfo's closing tests, which name the devices again and
    /// say nothing else of them.
    fn may_be_in_closing_tests(&self, field: &Field<'_>, next: Option<&Field<'_>>) -> bool {
        let is_described = next.is_some_and(|next| {
            next.label.level == Some(Level::Device) && !next.after_gap && !next.states("name")
        });
        self.is_lost && self.device_total > 0 && field.label.text == "Device Name" && !is_described
    }

    /// Returns the current platform. A report that starts among its devices gets one without facts.
    fn platform(&mut self) -> &mut PlatformReader {
        if self.platforms.is_empty() {
            self.add_platform();
        }
        &mut self.platforms[self.current]
    }

    /// Chooses the platform of the devices after a gap. They stay with the current platform only if that is known
    /// to be the last. Otherwise they get a new one without facts.
    fn recover_from_gap(&mut self) {
        let was_lost = std::mem::take(&mut self.is_lost);
        let is_last_platform = self.platform_count == Some(self.current + 1);
        if was_lost && !is_last_platform {
            self.add_platform();
        }
    }

    fn add_platform(&mut self) {
        let reader = FactReader::new(&PLATFORM);
        self.current = self.platforms.len();
        self.platforms.push(PlatformReader { reader, devices: Vec::new(), device_count: None, error: None });
    }

    /// Takes the number of devices that the report states for the current platform.
    fn count_devices(&mut self, count: Option<usize>) {
        self.recover_from_gap();
        // A count that stands in prose, after the report, must not replace the real one.
        let platform = self.platform();
        platform.device_count = platform.device_count.or(count);
    }

    /// Takes a field that describes a platform, starts another, or names one again above its devices.
    fn take_platform_field(&mut self, field: &Field<'_>, next: Option<&Field<'_>>) {
        self.in_device = false;
        let starts_platform =
            field.states("name") || (field.states("profile") && self.dialect == Dialect::Amd);
        if self.is_lost && !starts_platform {
            return;
        }
        let was_lost = std::mem::take(&mut self.is_lost);
        // Only clinfo's closing tests name a device right under its platform.
        if self.dialect == Dialect::Clinfo
            && self.device_total > 0
            && next.is_some_and(|next| next.label.text == "Device Name" && !next.after_gap)
            && field.states("name")
        {
            self.ended = true;
            return;
        }
        let ends_last_description = self.platforms.last().is_none_or(|last| {
            was_lost || last.reader.has_seen(field) || last.device_count.is_some() || !last.devices.is_empty()
        });
        let is_described =
            next.is_some_and(|next| next.label.level == Some(Level::Platform) && !next.states("name"));
        if ends_last_description && field.states("name") && !is_described {
            // A name with no description under it is the second mention of a platform, above its devices.
            let named = |platform: &PlatformReader| platform.reader.name() == Some(field.value);
            if let Some(offset) = self.platforms[self.unlisted..].iter().position(named) {
                self.current = self.unlisted + offset;
                self.unlisted = self.current + 1;
                return;
            }
            // A third mention is from clinfo's closing tests, which repeat the devices' names.
            if field.may_be_cut || (self.platform_count.is_none() && self.platforms.iter().any(named)) {
                self.ended = true;
                return;
            }
        }
        if ends_last_description {
            if self.platform_count.is_some_and(|count| self.platforms.len() >= count) {
                self.ended = true;
                return;
            }
            self.add_platform();
        }
        if let Some(last) = self.platforms.last_mut() {
            last.reader.record(self.dialect, field);
        }
    }

    /// Takes a field that describes the current device, or starts another.
    fn take_device_field(&mut self, field: &Field<'_>) {
        let dialect = self.dialect;
        // In a listing, the label that starts each device is learnt from the first device. After a gap that device may
        // have lost its first lines, so only a name or a type is trusted to be that label.
        if self.is_lost && self.first_label.is_none() && !field.states("name") && !field.states("type") {
            return;
        }
        let starts_device = *self.first_label.get_or_insert(field.label.text) == field.label.text;
        if self.is_lost && !starts_device {
            return;
        }
        self.recover_from_gap();
        let in_device = self.in_device;
        let platform = self.platform();
        let last = platform.devices.last().filter(|_| in_device);
        // Where a device's first line was left out, a second name or memory size gives it away.
        let repeats = last.is_some_and(|last| last.has_seen(field))
            && (field.states("memory") || (field.states("name") && dialect != Dialect::Amd));
        // AMD's clinfo names a device last, so there a limit that comes again is the only sign of a cut.
        if dialect == Dialect::Amd
            && !repeats
            && field.label.text.starts_with("Max")
            && last.is_some_and(|last| last.has_seen(field))
        {
            self.in_device = false;
            return;
        }
        if starts_device || repeats {
            let has_room = platform.device_count.is_none_or(|count| platform.devices.len() < count);
            if has_room {
                platform.devices.push(FactReader::new(&DEVICE));
                self.device_total += 1;
            }
            self.in_device = has_room;
        }
        if self.in_device
            && let Some(device) = self.platform().devices.last_mut()
        {
            device.record(dialect, field);
        }
    }

    /// Leaves out the devices that may be listed already. One kind has just the same facts as an earlier device,
    /// and the report gives no count to show that there are two. The other was cut before its UUID or address, and
    /// another platform may have a device of its vendor.
    fn drop_repeats(&mut self) {
        // A whole entry is better to keep than a cut one, so the whole ones claim their vendors first.
        let mut vendors = VendorPlatforms::default();
        for (position, platform) in self.platforms.iter().enumerate() {
            for device in platform.devices.iter().filter(|device| is_identifiable(device)) {
                vendors.add(device, position);
            }
        }
        // For each set of facts, the last platform that had a device with just those.
        let mut last_platforms = HashMap::new();
        let has_platform_count = self.platform_count.is_some();
        for (position, platform) in self.platforms.iter_mut().enumerate() {
            let has_device_count = platform.device_count.is_some();
            platform.devices.retain(|device| {
                let is_repeat = match last_platforms.insert(fingerprint(device), position) {
                    Some(earlier) if earlier == position => !has_device_count,
                    Some(_) => !has_platform_count,
                    None => false,
                };
                if !is_identifiable(device) && vendors.may_be_on_another_platform(device, position) {
                    return false;
                }
                vendors.add(device, position);
                !is_repeat
            });
        }
    }

    /// Returns the list, unless the fields were too few to be a report.
    fn finish(mut self) -> Option<PlatformList> {
        self.drop_repeats();
        let lists_devices = self.device_total > 0
            || self
                .platforms
                .iter()
                .any(|platform| platform.device_count.is_some() && platform.reader.name().is_some());
        if self.platform_count.is_none() && (self.is_search_excerpt || !lists_devices) {
            return None;
        }
        let finish = |platform: PlatformReader| Platform {
            complete: platform.device_count == Some(platform.devices.len())
                && platform.devices.last().is_none_or(|last| last.is_whole),
            devices: platform.devices.into_iter().map(|reader| Device::new(reader.finish())).collect(),
            error: platform.error,
            ..Platform::new(platform.reader.finish())
        };
        let platforms: Vec<Platform> = self.platforms.into_iter().map(finish).collect();
        let complete = self.platform_count == Some(platforms.len())
            && platforms.iter().all(|platform| platform.complete);
        Some(PlatformList::new(platforms, complete))
    }
}

/// Whether enough of a device was read to tell if another platform lists it too.
fn is_identifiable(device: &FactReader) -> bool {
    device.is_whole || device.facts().text("pci_address").is_some()
}

/// A key that is equal for two devices with just the same facts.
fn fingerprint(device: &FactReader) -> Vec<String> {
    device.facts().iter().map(|(fact, reading)| format!("{} {reading:?}", fact.key)).collect()
}

/// Maps each vendor's ID to the position of the first platform with a device of that vendor. `None` stands for the
/// devices whose vendor is unknown.
#[derive(Default)]
struct VendorPlatforms(HashMap<Option<u64>, usize>);

impl VendorPlatforms {
    fn add(&mut self, device: &FactReader, platform: usize) {
        self.0.entry(device.facts().number("vendor_id")).or_insert(platform);
    }

    /// Whether a platform other than `platform` has a device whose vendor may be that of `device`.
    fn may_be_on_another_platform(&self, device: &FactReader, platform: usize) -> bool {
        let is_elsewhere = |vendor| self.0.get(&vendor).is_some_and(|first| *first != platform);
        match device.facts().number("vendor_id") {
            None => self.0.values().any(|first| *first != platform),
            vendor => is_elsewhere(vendor) || is_elsewhere(None),
        }
    }
}
