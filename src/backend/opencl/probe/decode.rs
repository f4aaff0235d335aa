//! Turns the bytes that an OpenCL driver answers into facts. An answer of the wrong size or shape leaves its fact
//! unknown.

use opencl_sys as cl;

use crate::backend::opencl::facts::{AMD, NVIDIA, device_type};
use crate::backend::opencl::query::{ClQuery, Decode, unasked, unpack_version};
use crate::model::{Fact, Facts, Kind, Reading, Table, Value, Version, identity};

/// A callback that asks one platform or device for the parameter with this number, and gives the answer's bytes.
pub(crate) type Ask<'a> = &'a dyn Fn(u32) -> Option<Vec<u8>>;

/// Reads the facts of one platform or device. `rows` must be in the table's order, in which a fact comes before
/// those whose queries depend on it.
pub(super) fn read_facts(
    table: &'static Table,
    rows: impl IntoIterator<Item = &'static Fact>,
    ask: Ask<'_>,
) -> Facts {
    let mut facts = Facts::new(table);
    for fact in rows {
        if let Some(reading) = fact.query().and_then(|query| read_fact(query, fact.kind, ask, &facts)) {
            facts.insert(fact, reading);
        }
    }
    facts
}

/// Makes one query. `facts` has what was read so far, which decides whether the query is safe.
fn read_fact(query: &ClQuery, kind: Kind, ask: Ask<'_>, facts: &Facts) -> Option<Reading> {
    if query.asked.allows(facts) == Some(false) {
        return Some(unasked(kind));
    }
    match query.decode {
        Decode::HighestOpenClC => read_highest_opencl_c(ask, facts),
        Decode::PciAddress => read_pci_address(ask, facts),
        Decode::ComputeCapability => read_compute_capability(ask),
        Decode::Uuid => {
            let uuid = identity::uuid(&ask(query.param.id)?.try_into().ok()?);
            Some(uuid.map_or(Reading::Absent, |uuid| Value::verbatim(uuid).into()))
        }
        decode => decode_answer(decode, kind, &ask(query.param.id)?).map(Reading::Known),
    }
}

/// Decodes the answer to a query that needs no second one.
fn decode_answer(decode: Decode, kind: Kind, bytes: &[u8]) -> Option<Value> {
    let set_of_names = |show: fn(&str, Version) -> String| {
        Some(Value::set(name_versions_of(bytes)?.into_iter().map(|(name, version)| show(name, version))))
    };
    match decode {
        Decode::Text => Some(Value::text(text_of(bytes)?)),
        Decode::Words => Some(Value::set(text_of(bytes)?.split([' ', ';']).filter(|word| !word.is_empty()))),
        Decode::VersionInText => Version::find_in(text_of(bytes)?).map(Value::Version),
        Decode::U32 => Value::number(kind, u32_of(bytes)?.into()),
        Decode::U64 => Value::number(kind, u64_of(bytes)?),
        Decode::Usize => Value::number(kind, usize_of(bytes)?),
        Decode::UsizeAt(index) => {
            Value::number(kind, usize_of(elements(bytes, size_of::<usize>())?.nth(index)?)?)
        }
        Decode::Bit(flag) => Some(Value::Bool(u64_of(bytes)? & flag.value != 0)),
        Decode::Flags(flags) => {
            let bits = u64_of(bytes)?;
            Some(Value::set(flags.iter().filter(|flag| bits & flag.value != 0).map(|flag| flag.word)))
        }
        Decode::Choice(flags) => {
            let value = u64::from(u32_of(bytes)?);
            flags.iter().find(|flag| flag.value == value).map(|flag| Value::text(flag.word))
        }
        Decode::DeviceType => device_type(u64_of(bytes)?).map(Value::text),
        Decode::PackedVersion => Some(Value::Version(unpack_version(u32_of(bytes)?))),
        Decode::NamesWithVersions => set_of_names(|name, version| format!("{name}:{version}")),
        Decode::Names => set_of_names(|name, _| name.to_owned()),
        Decode::Versions => set_of_names(|_, version| format!("{}.{}", version.part(0), version.part(1))),
        Decode::Uuid | Decode::HighestOpenClC | Decode::PciAddress | Decode::ComputeCapability => None,
    }
}

/// Reads the highest version of OpenCL C. From OpenCL 3.0 on that takes the list of all versions, because the
/// version string names only the highest that is fully backward-compatible.
fn read_highest_opencl_c(ask: Ask<'_>, facts: &Facts) -> Option<Reading> {
    let highest = match facts.version("version")?.major_minor() {
        (3.., _) => {
            let all = ask(cl::CL_DEVICE_OPENCL_C_ALL_VERSIONS)?;
            let (major, minor) =
                name_versions_of(&all)?.into_iter().map(|(_, version)| version).max()?.major_minor();
            Version::new(&[major, minor])
        }
        // The query came with OpenCL 1.1.
        (1, 0) => Version::new(&[1, 0]),
        _ => Version::find_in(text_of(&ask(cl::CL_DEVICE_OPENCL_C_VERSION)?)?)?,
    };
    Some(Value::Version(highest).into())
}

fn read_compute_capability(ask: Ask<'_>) -> Option<Reading> {
    let major = u32_of(&ask(cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)?)?;
    let minor = u32_of(&ask(cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)?)?;
    Some(Value::Version(Version::new(&[major.into(), minor.into()])).into())
}

/// A parameter that NVIDIA's driver answers and clinfo uses, but that the Khronos headers lack.
const CL_DEVICE_PCI_DOMAIN_ID_NV: u32 = 0x400a;

/// Reads the PCI address through the first of Khronos's, NVIDIA's and AMD's extensions that the device has.
fn read_pci_address(ask: Ask<'_>, facts: &Facts) -> Option<Reading> {
    let address = if facts.has("extensions", "cl_khr_pci_bus_info")? {
        let bytes = ask(cl::CL_DEVICE_PCI_BUS_INFO_KHR)?;
        let fields: Option<Vec<u32>> = elements(&bytes, 4)?.map(u32_of).collect();
        let [domain, bus, device, function] = fields?.try_into().ok()?;
        identity::pci_address(domain, bus, device, function)
    } else if NVIDIA.allows(facts)? {
        let number = |param| u32_of(&ask(param)?);
        // The slot is the device number: on an H100 at 0000:00:06.0 it is 6.
        let (bus, slot) = (number(cl::CL_DEVICE_PCI_BUS_ID_NV)?, number(cl::CL_DEVICE_PCI_SLOT_ID_NV)?);
        identity::pci_address(number(CL_DEVICE_PCI_DOMAIN_ID_NV).unwrap_or(0), bus, slot, 0)
    } else if AMD.allows(facts)? && facts.text("type") != Some("cpu") {
        // A `cl_device_topology_amd` has a type, which is 1 for PCIe, then 17 unused bytes and the address.
        let bytes: [u8; 24] = ask(cl::CL_DEVICE_TOPOLOGY_AMD)?.try_into().ok()?;
        let [.., bus, device, function] = bytes.map(u32::from);
        if u32_of(&bytes[..4])? != 1 {
            return None;
        }
        identity::pci_address(0, bus, device, function)
    } else {
        return Some(Reading::Absent);
    };
    Some(Value::verbatim(address).into())
}

/// Reads a string up to its first NUL. Wine leaves old bytes after it.
fn text_of(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes.split(|byte| *byte == 0).next()?).ok()
}

fn u32_of(bytes: &[u8]) -> Option<u32> {
    bytes.try_into().ok().map(u32::from_ne_bytes)
}

fn u64_of(bytes: &[u8]) -> Option<u64> {
    bytes.try_into().ok().map(u64::from_ne_bytes)
}

fn usize_of(bytes: &[u8]) -> Option<u64> {
    usize::from_ne_bytes(bytes.try_into().ok()?).try_into().ok()
}

/// Splits an array into its elements of `size` bytes, if it has a whole number of them.
fn elements(bytes: &[u8], size: usize) -> Option<impl Iterator<Item = &[u8]>> {
    bytes.len().is_multiple_of(size).then(|| bytes.chunks_exact(size))
}

/// Reads an array of `cl_name_version`, each of which is a `cl_version` and 64 bytes of name.
fn name_versions_of(bytes: &[u8]) -> Option<Vec<(&str, Version)>> {
    elements(bytes, 68)?
        .map(|element| Some((text_of(&element[4..])?, unpack_version(u32_of(&element[..4])?))))
        .collect()
}
