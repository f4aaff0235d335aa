//! Turns the fields of an OpenCL report, such as `Max compute units  20`, into the facts that they state.

use std::sync::LazyLock;

use crate::backend::opencl::facts::{AMD_CLINFO, CL_LISTING, CLINFO, DEVICE, PLATFORM, device_type};
use crate::backend::opencl::query::{ClQuery, Decode, Flag, unasked, unpack_version};
use crate::model::{Fact, Facts, Level, Reading, Table, Value, Version, identity};
use crate::paste::values::{self, keep_first};
use crate::paste::{Colon, Dictionary, Field};

/// The set of labels that a report uses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// The usual clinfo, by Oblomov: `Device Name   llvmpipe`.
    Clinfo,
    /// The clinfo of AMD's drivers: `Device Type:   CL_DEVICE_TYPE_GPU`.
    Amd,
    /// The constants of the OpenCL headers as labels: `clinfo --raw`, `--json`, oclDeviceQuery.
    Listing,
}

// A marker is a label that states no fact. Some give a report its structure. The others come right after a name or a
// list of switches, and show where that ends if the line breaks are lost.
#[rustfmt::skip]
const CLINFO_MARKERS: &[&str] = &[
    "Number of platforms", "Number of devices", "NULL platform behavior", "ICD loader properties",
    "clGetPlatformInfo(NULL", "clGetDeviceIDs(NULL", "clCreateContext(NULL", "clCreateContextFromType(NULL",
    "Device Topology (NV)", "Device PCI-e ID (AMD)", "Driver UUID", "Device OpenCL C Numeric Version",
    "Device C++ for OpenCL Numeric Version", "Latest conformance test passed", "Latest comfornace test passed",
    "Platform Max metadata object keys (AMD)", "Platform External memory handle types", "Platform Semaphore types",
    "ILs with version", "SPIR versions", "printf() buffer size", "Built-in kernels", "Prefer user sync for interop",
];
const AMD_MARKERS: &[&str] = &["Number of platforms", "Number of devices", "ERROR: clGetDeviceIDs"];
#[rustfmt::skip]
const LISTING_MARKERS: &[&str] = &[
    "Number of platforms", "#PLATFORMS", "OpenCL Platforms found", "Number of devices", "#DEVICES",
    "devices found supporting OpenCL", "CL_ICDL_NAME", "NumDevs", "OpenCL SDK Revision", "OpenCL Device Info",
    "CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", "CL_DEVICE_PCI_BUS_ID_NV", "CL_DEVICE_PCI_SLOT_ID_NV",
    "CL_DEVICE_PCI_DOMAIN_ID_NV", "CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE",
];

/// The line that clinfo, or AMD's, has for each flag of the fact table.
const FLAG_LINES: &[(&str, &str)] = &[
    ("kernel", "Run OpenCL kernels"),
    ("kernel", "Execute OpenCL kernels"),
    ("native_kernel", "Run native kernels"),
    ("native_kernel", "Execute native function"),
    ("out_of_order", "Out-of-order execution"),
    ("out_of_order", "Out-of-Order"),
    ("profiling", "Profiling"),
    ("denorm", "Denormals"),
    ("inf_nan", "Infinity and NANs"),
    ("round_to_nearest", "Round to nearest"),
    ("round_to_zero", "Round to zero"),
    ("round_to_inf", "Round to infinity"),
    ("fma", "IEEE754-2008 fused multiply-add"),
    ("soft_float", "Support is emulated in software"),
    ("correctly_rounded_divide_sqrt", "Correctly-rounded divide and sqrt operations"),
];

/// AMD's clinfo ends with a device's extensions, and people copy it without the last newline.
/// Drivers end their lists with these, so a list that stops right after one is taken as whole.
#[rustfmt::skip]
const LAST_EXTENSIONS: &[&str] = &[
    "cl_amd_assembly_program", "cl_amd_copy_buffer_p2p", "cl_amd_planar_yuv", "cl_khr_gl_event", "cl_khr_fp64",
];

impl Dialect {
    /// Tells the dialect of `text` by the first label that only one of them has.
    pub fn of(text: &str) -> Self {
        let labels = regex!(concat!(
            r"(Platform (?:Name|Profile):|Device Type: CL_)|(CL_(?:PLATFORM|DEVICE)_[A-Z])|Platform Name |Device Name ",
            r"|NULL platform",
        ));
        match labels.captures(text) {
            Some(found) if found.get(1).is_some() => Self::Amd,
            Some(found) if found.get(2).is_some() => Self::Listing,
            Some(_) => Self::Clinfo,
            None if text.starts_with("Number of") => Self::Clinfo,
            None => Self::Listing,
        }
    }

    pub fn dictionary(self) -> &'static Dictionary {
        const TABLES: [&Table; 2] = [&PLATFORM, &DEVICE];
        static PLAIN: LazyLock<Dictionary> =
            LazyLock::new(|| Dictionary::new(CLINFO, TABLES, CLINFO_MARKERS, Colon::Optional));
        static AMD: LazyLock<Dictionary> =
            LazyLock::new(|| Dictionary::new(AMD_CLINFO, TABLES, AMD_MARKERS, Colon::Required(&[])));
        static LISTING: LazyLock<Dictionary> = LazyLock::new(|| {
            let param = |fact: &Fact| Some(fact.query::<ClQuery>()?.param.name);
            Dictionary::with_implied(CL_LISTING, TABLES, LISTING_MARKERS, Colon::Optional, param)
        });
        match self {
            Self::Clinfo => &PLAIN,
            Self::Amd => &AMD,
            Self::Listing => &LISTING,
        }
    }

    /// The label that starts each device. Listings have none, since they come from many programs.
    pub fn first_device_label(self) -> Option<&'static str> {
        match self {
            Self::Clinfo => Some("Device Name"),
            Self::Amd => Some("Device Type"),
            Self::Listing => None,
        }
    }
}

/// A platform or device that is being read.
pub(super) struct FactReader {
    facts: Facts,
    /// The labels that have been read. The first value under each counts.
    seen: Vec<&'static str>,
    // NVIDIA's PCI address and compute capability, which a listing spreads over several lines.
    pci_domain: Option<u32>,
    pci_bus: Option<u32>,
    pci_slot: Option<u32>,
    capability_major: Option<u64>,
    capability_minor: Option<u64>,
    /// Whether its last line, which lists the extensions, was reached.
    pub is_whole: bool,
}

impl FactReader {
    pub fn new(table: &'static Table) -> Self {
        Self {
            facts: Facts::new(table),
            seen: Vec::new(),
            pci_domain: None,
            pci_bus: None,
            pci_slot: None,
            capability_major: None,
            capability_minor: None,
            is_whole: false,
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.facts.text("name")
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Whether the label of `field` has come before in this platform or device.
    pub fn has_seen(&self, field: &Field<'_>) -> bool {
        self.seen.contains(&field.label.text)
    }

    /// Records the facts that `field` states, if they are of this reader's table.
    pub fn record(&mut self, dialect: Dialect, field: &Field<'_>) {
        let number = || values::number(field.scalar()?);
        let number_u32 = || number()?.try_into().ok();
        match field.label.text {
            "CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV" => self.capability_major = number(),
            "CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV" => self.capability_minor = number(),
            "CL_DEVICE_PCI_DOMAIN_ID_NV" => self.pci_domain = number_u32(),
            "CL_DEVICE_PCI_BUS_ID_NV" => self.pci_bus = number_u32(),
            "CL_DEVICE_PCI_SLOT_ID_NV" => self.pci_slot = number_u32(),
            // The driver's slot is the device number, but clinfo splits it into a device and a function.
            // That is undone.
            "Device Topology (NV)" => {
                if let Some([domain, bus, device, function]) = field.whole().and_then(pci_numbers) {
                    self.pci_domain = Some(domain);
                    self.pci_bus = Some(bus);
                    self.pci_slot = Some(device * 8 + function);
                }
            }
            _ if field.label.level != Some(self.facts.table().level) => {}
            _ if self.has_seen(field) => self.add_flags(dialect, field),
            _ => {
                for fact in &field.label.facts {
                    keep_first(&mut self.facts, fact, parse_field(dialect, fact, field));
                }
                if field.states("extensions") {
                    self.end_with_extensions(field);
                }
            }
        }
        if !self.has_seen(field) {
            self.seen.push(field.label.text);
        }
    }

    /// Adds the flags under a label that comes again. oclDeviceQuery has a line for each queue property.
    fn add_flags(&mut self, dialect: Dialect, field: &Field<'_>) {
        if let [fact] = field.label.facts[..]
            && fact.key == "queue_properties"
            && let Some(Reading::Known(Value::Set(new))) = parse_field(dialect, fact, field)
        {
            let mut words = self.facts.words(fact.key).unwrap_or_default().to_vec();
            words.retain(|word| !new.contains(word));
            self.facts.insert(fact, Value::set(words.into_iter().chain(new)));
        }
    }

    /// Handles the list of extensions, which is the last line about a device.
    fn end_with_extensions(&mut self, field: &Field<'_>) {
        let has_query_failed = field.value.starts_with('<');
        self.is_whole = !self.facts.is_unknown("extensions") || has_query_failed;
        // A list that is cut still shows some of what the device has.
        for (key, extension) in [("fp64", "cl_khr_fp64"), ("fp16", "cl_khr_fp16")] {
            if field.value.split(' ').any(|word| word == extension)
                && let Some(fact) = self.facts.table().find(key)
            {
                self.facts.insert(fact, Value::Bool(true));
            }
        }
    }

    /// Returns the facts, with those that were spread over several lines.
    pub fn finish(mut self) -> Facts {
        if self.facts.table().level == Level::Device {
            if let (Some(bus), Some(slot)) = (self.pci_bus, self.pci_slot) {
                let address = identity::pci_address(self.pci_domain.unwrap_or(0), bus, slot, 0);
                self.facts.set_if_unknown("pci_address", Value::verbatim(address));
            }
            if let (Some(major), Some(minor)) = (self.capability_major, self.capability_minor) {
                self.facts
                    .set_if_unknown("compute_capability", Value::Version(Version::new(&[major, minor])));
            }
        }
        self.facts
    }
}

/// Parses the value of `fact` in `field`, by the way in which a live probe decodes that fact.
fn parse_field(dialect: Dialect, fact: &Fact, field: &Field<'_>) -> Option<Reading> {
    // clinfo prints a failed query as `<...: error -30>`.
    if field.value.starts_with('<') {
        return None;
    }
    let plain = || values::plain(fact, &field.label.facts, field.scalar()?);
    let Some(query) = fact.query::<ClQuery>() else { return plain().map(Reading::Known) };
    // Where line breaks are lost, a listing's text runs on into labels that are not in the table.
    let text =
        || field.whole()?.split(" CL_").next().filter(|text| !text.is_empty() && !text.starts_with("CL_"));
    let versioned = |show: fn(&str, Version) -> String| named_versions(dialect, field, show);
    let value = match query.decode {
        _ if fact.key == "little_endian" && field.value.contains("Little") => Value::Bool(true),
        _ if fact.key == "little_endian" && field.value.contains("Big") => Value::Bool(false),
        Decode::Text if fact.key == "icd_suffix" => Value::text(text()?.split(' ').next()?),
        Decode::Text => Value::text(text().filter(|text| *text != "(n/a)")?),
        Decode::VersionInText => Value::Version(Version::find_in(text()?)?),
        Decode::Words if fact.key == "extensions" => Value::Set(extensions(field)?),
        Decode::Words => Value::set(
            field
                .whole()?
                .split([' ', ';'])
                .filter(|word| !word.is_empty())
                .take_while(|word| word.contains('_') && !word.starts_with("CL_")),
        ),
        Decode::Bit(flag) if dialect == Dialect::Listing => {
            Value::Bool(bits(field.whole()?, &[flag], "CL_DEVICE_SVM_")? & flag.value != 0)
        }
        Decode::Flags(flags) if dialect == Dialect::Listing => {
            // The flags of one field start alike, as in `CL_FP_`.
            let prefix = flags[0].name.get(..6)?;
            let bits = bits(field.whole()?, flags, prefix)?;
            Value::set(flags.iter().filter(|flag| bits & flag.value != 0).map(|flag| flag.word))
        }
        Decode::Flags(flags) => flag_lines(field, flags)?,
        Decode::Choice(flags) => Value::text(choice(field.whole()?, flags)?),
        Decode::DeviceType => Value::text(kind_of_device(field.whole()?)?),
        Decode::PackedVersion => Value::Version(unpack_version(raw_number(field.whole()?)?.try_into().ok()?)),
        Decode::NamesWithVersions => versioned(|name, version| format!("{name}:{version}"))?,
        Decode::Names => versioned(|name, _| name.to_owned())?,
        Decode::Versions => versioned(|_, version| format!("{}.{}", version.part(0), version.part(1)))?,
        Decode::Uuid => {
            let hex = field.whole()?.split(' ').next()?.replace('-', "");
            let bytes = u128::from_str_radix(&hex, 16).ok().filter(|_| hex.len() == 32)?.to_be_bytes();
            return Some(identity::uuid(&bytes).map_or(Reading::Absent, |uuid| Value::verbatim(uuid).into()));
        }
        Decode::PciAddress => {
            let [domain, bus, device, function] = pci_numbers(field.whole()?)?;
            Value::verbatim(identity::pci_address(domain, bus, device, function))
        }
        _ => plain()?,
    };
    Some(value.into())
}

/// Parses a number alone, or the `"raw"` member of a JSON object.
fn raw_number(text: &str) -> Option<u64> {
    let member = regex!(r#"" ?raw ?" ?: ?([0-9]+)"#).captures(text).and_then(|found| found.get(1));
    values::number(member.map_or(text, |digits| digits.as_str()))
}

/// Parses a bit field that is written as a number, or as the names of its bits, which start with `prefix`.
fn bits(text: &str, flags: &[Flag], prefix: &str) -> Option<u64> {
    let names = || text.split([' ', '|', ',', ';']).filter(|name| !name.is_empty());
    let bit = |name| flags.iter().find(|flag| flag.name == name).map_or(0, |flag| flag.value);
    let is_named = names().next().is_none_or(|first| first.starts_with(prefix));
    raw_number(text).or_else(|| is_named.then(|| names().map(bit).fold(0, |bits, bit| bits | bit)))
}

/// Parses a heading with a `Yes` or `No` line for each flag. Returns `None` if a line is missing.
fn flag_lines(field: &Field<'_>, flags: &[Flag]) -> Option<Value> {
    let stated = |flag: &Flag| {
        FLAG_LINES.iter().filter(|(word, _)| *word == flag.word).find_map(|(_, line)| {
            values::switch(field.lines.split_once(line)?.1.trim_start_matches([' ', ':']))
        })
    };
    let is_whole = !field.is_last && flags.iter().all(|flag| stated(flag).is_some());
    is_whole.then(|| Value::set(flags.iter().filter(|flag| stated(flag) == Some(true)).map(|flag| flag.word)))
}

/// Finds the flag that `text` names, by its constant or in clinfo's words, such as `Read/Write`.
fn choice(text: &str, flags: &[Flag]) -> Option<&'static str> {
    let spelt = text.to_ascii_lowercase().replace(['/', '-', ' '], "_").replace("scratchpad", "local");
    let is_meant = |flag: &&Flag| text.starts_with(flag.name) || spelt.starts_with(flag.word);
    flags.iter().find(is_meant).map(|flag| flag.word)
}

/// Parses a device's type, from its bits or their names. One that claims several types is a CPU if that is among them.
fn kind_of_device(text: &str) -> Option<&'static str> {
    if let Some(bits) = raw_number(text) {
        return device_type(bits);
    }
    let kinds = DEVICE.row("type").choices;
    let text = text.to_ascii_lowercase().replace("cl_device_type_", "");
    let words = text.split([' ', ',', '|']).filter(|word| !matches!(*word, "" | "default"));
    let claimed: Vec<&str> = words.take_while(|word| kinds.contains(word)).collect();
    // `cpu` is tried first, and then the kinds in the table's order.
    ["cpu"].iter().chain(kinds).copied().find(|kind| claimed.contains(kind))
}

/// Parses the list of extensions, which may go on over further lines, even in the middle of a name. Returns `None`
/// if it may be cut.
fn extensions(field: &Field<'_>) -> Option<Vec<String>> {
    let (list, may_be_cut) = join_extension_lines(field)?;
    let mut words = list.split(' ').filter(|word| !word.is_empty()).peekable();
    let mut names = Vec::new();
    while let Some(name) =
        words.next_if(|word| word.contains('_') && is_identifier(word) && !word.starts_with("CL_"))
    {
        names.push(name.to_owned());
    }
    // Other text after the names shows where they end, unless it is the start of a cut name or an ellipsis.
    let is_followed = words.next().is_some_and(|word| !["c", "cl", "..."].contains(&word));
    let ends_as_usual =
        names.len() >= 3 && names.last().is_some_and(|last| LAST_EXTENSIONS.contains(&last.as_str()));
    let is_whole = !may_be_cut || is_followed || ends_as_usual;
    (is_whole && !field.before_gap).then_some(names)
}

/// Joins the lines over which a list of extensions was wrapped, and tells whether its end may be cut. Returns
/// `None` if the list goes on in a line that cannot be joined.
fn join_extension_lines(field: &Field<'_>) -> Option<(String, bool)> {
    let mut list = field.value.to_owned();
    let mut may_be_cut = field.may_be_cut;
    for line in field.lines.split_inclusive('\n').skip(1).filter(|line| *line != "\n") {
        let words = line.trim_end();
        let has_only_names =
            words.contains('_') && !words.starts_with("CL_") && words.split(' ').all(is_identifier);
        if !has_only_names {
            // A line that ends in an extension continues the list, behind a log's prefix that was not recognised.
            let ends_in_extension =
                words.rsplit(' ').next().is_some_and(|last| last.starts_with("cl_") && is_identifier(last));
            if ends_in_extension && !words.contains("CL_") {
                return None;
            }
            // Only a piece of the next name may be left.
            may_be_cut |= field.is_last && ["c", "cl"].contains(&line);
            break;
        }
        // Any other start of a line is the rest of a name that the wrap has split.
        if words.starts_with("cl") {
            list.push(' ');
        }
        list.push_str(words);
        may_be_cut = field.is_last && !line.ends_with('\n');
    }
    Some((list, may_be_cut))
}

fn is_identifier(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Parses a list of names with versions: `name 0x400000 (1.0.0)` on a line each, `name:0x400000`, or
/// `"name" : { "raw" : 4194304`. `show` writes one entry as a word of the set.
fn named_versions(dialect: Dialect, field: &Field<'_>, show: fn(&str, Version) -> String) -> Option<Value> {
    let entries = regex!(r#"(OpenCL C|[A-Za-z0-9_]+)(?:[ :](0x[0-9a-f]+)|" ?: ?\{ ?"raw" ?: ?([0-9]+))"#);
    let text = match dialect {
        Dialect::Listing => field.whole()?.split(" CL_").next()?,
        _ if field.is_last => return None,
        _ => field.lines,
    };
    let words = entries.captures_iter(text).map(|entry| {
        let packed = values::number(entry.get(2).or(entry.get(3))?.as_str())?;
        Some(show(&entry[1], unpack_version(packed.try_into().ok()?)))
    });
    words.collect::<Option<_>>().map(Value::Set)
}

/// Parses `PCI-E, 0000:03:00.0` or `PCI[ B#3, D#0, F#0 ]` to the domain, bus, device and function. AMD's driver
/// gives the bus as a signed byte.
fn pci_numbers(text: &str) -> Option<[u32; 4]> {
    if let Some(found) = regex!(r"^PCI\[ ?B#(-?[0-9]+), D#([0-9]+), F#([0-9]+) ?\]").captures(text) {
        let byte = |index: usize| u32::try_from(found[index].parse::<i64>().ok()? & 0xff).ok();
        return Some([0, byte(1)?, byte(2)?, byte(3)?]);
    }
    let found = regex!(r"^PCI-E, (?:([0-9a-f]+):)?([0-9a-f]+):([0-9a-f]{2})\.([0-7])").captures(text)?;
    let hex =
        |index| found.get(index).map_or(Some(0), |digits| u32::from_str_radix(digits.as_str(), 16).ok());
    Some([hex(1)?, hex(2)? & 0xff, hex(3)?, hex(4)?])
}

/// Marks the facts that the version and extensions do not define, as a live probe does.
pub(super) fn add_undefined(facts: &mut Facts) {
    for fact in facts.table().facts {
        if let Some(query) = fact.query::<ClQuery>()
            && facts.reading(fact).is_none()
            && query.asked.allows(facts) == Some(false)
        {
            facts.insert(fact, unasked(fact.kind));
        }
    }
}

/// Adds the facts of a device that a live probe works out from several queries.
pub(super) fn add_implied(facts: &mut Facts) {
    let stated = facts.text("opencl_c_version_string").and_then(Version::find_in);
    let highest = match facts.version("version").map(Version::major_minor) {
        // From OpenCL 3.0 on, the string names only the highest backward-compatible language, often 1.2.
        Some((3.., _)) => match facts.words("opencl_c_versions") {
            Some(all) => all.iter().filter_map(|word| Version::parse(word)).max(),
            None => stated.filter(|version| version.part(0) >= 3),
        },
        Some((1, 0)) => Some(Version::new(&[1, 0])),
        Some(_) => stated,
        None => None,
    };
    keep_first(facts, DEVICE.row("opencl_c_version"), highest.map(Value::Version));

    let sources = ["cl_khr_pci_bus_info", "cl_nv_device_attribute_query", "cl_amd_device_attribute_query"];
    if sources.iter().all(|extension| facts.has("extensions", extension) == Some(false)) {
        facts.set_if_unknown("pci_address", Reading::Absent);
    }
}
