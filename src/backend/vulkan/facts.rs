//! The tables of facts about the Vulkan instance and its devices. `limits.rs` adds a row for each core limit.
//!
//! gpugate treats the instance as Vulkan's only platform.

use super::limits::with_limits;
use super::registry::{REGISTRY, Type};
use crate::model::Kind::{Bool, Integer, Number, Set, Size, Text, Version};
use crate::model::{Cost, Fact, Facts, Level, Query, ReportFormat, Table, Value};

pub(super) const KEY: &str = "vulkan";
pub(super) const TITLE: &str = "Vulkan";

/// The report that vulkaninfo prints without options.
const FULL: ReportFormat = ReportFormat { name: "vulkaninfo", command: "vulkaninfo" };
/// vulkaninfo's export of one device.
const JSON: ReportFormat = ReportFormat { name: "JSON", command: "vulkaninfo --json" };

/// The query of a fact that is one field of Vulkan's structs. Holds the field's key in the registry.
pub(super) struct Property(pub &'static str);

impl Query for Property {
    fn words(&self) -> Vec<&'static str> {
        match REGISTRY.field(self.0).map(|field| field.kind) {
            Some(Type::Flags(name, _)) => REGISTRY.enumeration(name).words(u64::MAX.into()),
            Some(Type::Choice(name)) => {
                REGISTRY.enumeration(name).values.iter().map(|value| value.word).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The query of the fact `features`, whose words are the keys of all the registry's features.
struct Features;

impl Query for Features {
    fn words(&self) -> Vec<&'static str> {
        REGISTRY.features()
    }
}

/// The query of the fact `queues`, whose words are the flags of a queue family.
struct QueueKinds;

impl Query for QueueKinds {
    fn words(&self) -> Vec<&'static str> {
        Property("queueFlags").words()
    }
}

/// Makes a row. The four-part form is for a fact that is a field in the registry.
macro_rules! row {
    ($key:literal, $kind:ident, $doc:expr) => {
        Fact::new($key, $kind, $doc, Cost::Cheap).implied_by(FULL)
    };
    ($key:literal, $kind:ident, $field:literal, $doc:expr) => {
        row!($key, $kind, $doc).read_by(&Property($field))
    };
}

/// Makes a row of `limits.rs`. Its description is just the field's name in Vulkan.
macro_rules! limit {
    ($key:literal, $kind:ident, $field:literal) => {
        row!($key, $kind, $field, concat!("`", $field, "`.")).undecided_in("unstated_flags")
    };
}

pub(super) static PLATFORM: Table = Table {
    scope: "vulkan.platform",
    level: Level::Platform,
    facts: &[
        Fact::new("name", Text, "Always `Vulkan`.", Cost::Derived),
        row!("version", Version, "The instance's version, which is the loader's. A device's may be higher.")
            .essential(),
        row!("extensions", Set, "Instance extensions, such as `VK_KHR_wayland_surface`."),
        row!("has_gpu", Bool, "Some device is not a CPU. DXVK then skips those that are.").essential(),
        row!("layers", Set, "The layers that are installed, such as `VK_LAYER_KHRONOS_validation`.")
            .may_be_private(),
    ],
    derive: |facts| facts.set("name", Value::text(TITLE)),
};

pub(super) static DEVICE: Table =
    Table { scope: "vulkan.device", level: Level::Device, facts: DEVICE_FACTS, derive: derive_device };

/// Fills in the type, which `vulkaninfo --json` leaves out, for the drivers that only ever run on the CPU.
fn derive_device(facts: &mut Facts) {
    if matches!(facts.text("driver_id"), Some("mesa_llvmpipe" | "google_swiftshader")) {
        facts.set_if_unknown("type", Value::text("cpu"));
    }
}

#[rustfmt::skip]
static DEVICE_FACTS: &[Fact] = with_limits![
    row!("name", Text, "deviceName", "The device's name.").essential().pinned(),
    row!("type", Text, "deviceType", "The kind of device.").essential(),
    row!("version", Version, "The Vulkan version that the device supports.").essential(),
    row!("vendor_id", Integer, "vendorID", "`0x10de` is NVIDIA, `0x1002` AMD and `0x8086` Intel.").essential(),
    row!("device_id", Integer, "deviceID", "The vendor's number for the model.").essential(),
    row!("uuid", Text, "deviceUUID", "The device's UUID.").essential().identity(),
    row!("pci_address", Text, "The device's PCI address, such as `0000:03:00.0`.").essential().identity(),
    row!("driver_id", Text, "driverID", "Khronos's name for the driver.").essential(),
    row!("driver_name", Text, "driverName", "The driver's name for itself, such as `radv`.").essential(),
    row!("driver_info", Text, "driverInfo", "The driver's description of its release.").essential(),
    row!("driver_version", Version, "The driver's version, as its vendor writes it.").essential().pinned(),
    row!("conformance_version", Version, "The conformance suite that the driver has passed; `0.0.0.0` if none.")
        .essential(),
    row!("portability_subset", Bool, "It implements only a part of Vulkan, as MoltenVK does.").essential(),
    row!("memory", Size, "The largest device-local heap. That of an integrated GPU or a CPU is shared RAM.")
        .approximate(),
    row!("free_memory", Size, "What a new process may allocate of that heap. It needs `VK_EXT_memory_budget`.")
        .changing(),
    row!("subgroup_size", Integer, "subgroupSize", "Invocations in a subgroup, by default."),
    row!("extensions", Set, "Device extensions, such as `VK_KHR_swapchain`."),
    row!("features", Set, "Features of every version and extension.")
        .read_by(&Features)
        .undecided_in("unstated_features"),
    row!("unstated_features", Set, "Features that the device may have, and that a pasted report leaves out."),
    row!(
        "unstated_flags", Set,
        "Kinds of queue, shader stage or subgroup operation that a pasted report may be too old to name."
    ),
    row!("queues", Set, "What any of its queue families can do.").read_by(&QueueKinds).undecided_in("unstated_flags"),
    row!(
        "queue_families", Set,
        "For Khronos profiles: `INDEX=FLAGS:COUNT:TIMESTAMP_BITS:WIDTH:HEIGHT:DEPTH` of each family."
    ),
    row!(
        "other_properties", Set,
        "For Khronos profiles: `NAME=VALUE` of each property that has no fact, such as an extension's."
    ),
    Fact::new(
        "cooperative_matrices", Set,
        "For shaders: `MxNxK:A:B:C:RESULT` of each multiplication of matrices that it offers.",
        Cost::Cheap
    ),
    row!(
        "formats", Set,
        "For Khronos profiles: `FORMAT=LINEAR:OPTIMAL:BUFFER`, as feature bits. Only `snapshot --full` records it."
    )
    .implied_by(JSON)
    .bulky(),
];
