//! The tables of facts about HIP's runtime and its devices, and the facts that follow from others.

use std::collections::BTreeSet;

use super::evidence::RuntimeEvidence;
use super::patches::{self, Patch};
use super::processors;
use super::target::TargetId;
use crate::model::Kind::{Bool, Integer, Set, Size, Text, Version};
use crate::model::{
    Cost, Fact, Facts, Inventory, Level, Library, Platform, Reading, ReportFormat, Table, Value,
};

/// The backend's name in profiles and JSON.
pub(super) const KEY: &str = "hip";

/// HIP has no platforms of its own; reports show its runtime as one of this name.
pub(super) const PLATFORM_NAME: &str = "AMD HIP";

// The tools' reports, which rows name with a label.
pub(super) const ROCMINFO: ReportFormat = ReportFormat { name: "rocminfo", command: "rocminfo" };
const AMD_SMI: ReportFormat = ReportFormat { name: "amd-smi", command: "amd-smi" };
const HIPCC: ReportFormat = ReportFormat { name: "hipcc", command: "hipcc --version" };

pub(super) static PLATFORM: Table = Table {
    scope: "hip.platform",
    level: Level::Platform,
    facts: PLATFORM_FACTS,
    derive: |facts| facts.set("name", Value::text(PLATFORM_NAME)),
};

pub(super) static DEVICE: Table =
    Table { scope: "hip.device", level: Level::Device, facts: DEVICE_FACTS, derive: derive_device };

/// Makes a row that every probe reads, since one call answers for nearly all of them.
macro_rules! row {
    ($key:literal, $kind:ident, $doc:literal) => {
        Fact::new($key, $kind, $doc, Cost::Cheap).essential()
    };
}

#[rustfmt::skip]
static PLATFORM_FACTS: &[Fact] = &[
    Fact::new("name", Text, "Always `AMD HIP`.", Cost::Derived),
    row!("runtime_version", Version,
        "HIP's version, such as `6.3.42134`. Of several that are installed, the newest's.")
        .pinned()
        .implied_by(HIPCC),
    row!("rocm_version", Version,
        "The release of the ROCm installation that holds the runtime. Distributions' own packages do not state \
         it.")
        .implied_by(AMD_SMI),
    row!("driver_version", Version,
        "The version of AMD's own amdgpu module, such as `6.10.5`. Absent with the kernel's.")
        .pinned()
        .implied_by(ROCMINFO),
    row!("gfx_overrides", Set,
        "`NAME=VALUE` of `HSA_OVERRIDE_GFX_VERSION`, and of its forms for one node, where they are set.")
        .may_be_private(),
    row!("dxg_detection", Bool,
        "`HSA_ENABLE_DXG_DETECTION` is 1, which the runtime of ROCm 7.2 needs under WSL. Absent if the variable is \
         not set."),
    row!("ollama_igpu_enable", Bool,
        "`OLLAMA_IGPU_ENABLE` tells Ollama to use integrated GPUs. Absent if the variable is not set."),
    Fact::new("patched_by", Text,
        "The distribution whose patches make the runtime load the code of related chips. Absent for AMD's own \
         builds.", Cost::Derived)
        .choices(&patches::NAMES),
    Fact::new("targets", Set, "The target ID of each visible GPU, such as `gfx90a:sramecc+:xnack-`.", Cost::Derived),
    Fact::new("total_memory", Size,
        "The sum of `memory` over the visible devices. Unknown if a report may have left one out.", Cost::Derived)
        .changing()
        .implied_by(ROCMINFO),
];

#[rustfmt::skip]
static DEVICE_FACTS: &[Fact] = &[
    row!("name", Text, "The device's name. It can be as vague as `AMD Radeon Graphics`, so prefer `target`.")
        .labels(&[(ROCMINFO, "Marketing Name")]),
    row!("uuid", Text, "`GPU-` and 16 digits, as `ROCR_VISIBLE_DEVICES` takes it. Absent if the chip has none.")
        .identity()
        .labels(&[(ROCMINFO, "Uuid")]),
    row!("pci_address", Text, "The PCI address, such as `0000:03:00.0`.").identity().implied_by(AMD_SMI),
    row!("target", Text,
        "The processor that the runtime loads code for, such as `gfx1100`. `HSA_OVERRIDE_GFX_VERSION` changes it.")
        .other_values(processors::names)
        .pinned()
        .labels(&[(ROCMINFO, "Name")]),
    row!("hardware_target", Text, "The processor that the chip is, whatever an override says.")
        .other_values(processors::names)
        .labels(&[(ROCMINFO, "Chip ID")]),
    Fact::new("architecture", Text, "The generation of `target`, such as `RDNA3` or `CDNA2`.", Cost::Derived)
        .other_values(processors::architectures)
        .implied_by(ROCMINFO),
    Fact::new("earlier_targets", Set,
        "The target IDs of the visible GPUs that HIP lists before this one.", Cost::Derived)
        .identity(),
    row!("memory", Size, "Device memory. That of an integrated GPU is set aside from RAM, or shared with it.")
        .approximate()
        .labels(&[(ROCMINFO, "Size")]),
    Fact::new("free_memory", Size, "Memory not in use at this moment.", Cost::Costly).changing().implied_by(AMD_SMI),
    row!("compute_units", Integer,
        "Compute units, as rocminfo counts them. From gfx10 on, HIP's `multiProcessorCount` is half of that.")
        .labels(&[(ROCMINFO, "Compute Unit")]),
    row!("wavefront_size", Integer, "Threads in a wavefront: 32 or 64.").labels(&[(ROCMINFO, "Wavefront Size")]),
    row!("xnack", Bool, "Page faults are retried, as `HSA_XNACK=1` asks. False on a chip that cannot.")
        .implied_by(ROCMINFO),
    row!("sramecc", Bool, "On-chip memory has error correction turned on. False on a chip that has none.")
        .pinned()
        .implied_by(ROCMINFO),
    row!("integrated", Bool, "It shares the processor's memory.").labels(&[(ROCMINFO, "Memory Properties")]),
    Fact::new("bfloat16", Bool,
        "The GPU multiplies bfloat16 matrices without emulation, as CDNA does, and RDNA from RDNA3.", Cost::Derived)
        .unmet("does not compute in bfloat16")
        .implied_by(ROCMINFO),
    Fact::new("fp8", Bool,
        "The GPU multiplies matrices of 8-bit floats, as it does from CDNA3 and RDNA4. CDNA3 has the FNUZ formats.",
        Cost::Derived)
        .unmet("does not compute in fp8")
        .implied_by(ROCMINFO),
];

/// The facts about number formats, each with the first generation of CDNA and of RDNA whose matrix instructions take
/// the format. No generation of GCN has such instructions.
const NUMBER_FORMATS: [(&str, [&str; 2]); 2] =
    [("bfloat16", ["CDNA1", "RDNA3"]), ("fp8", ["CDNA3", "RDNA4"])];

/// Tells whether a generation, such as `RDNA3.5`, is of the same line as `first`, and no older.
fn is_same_or_later(generation: &str, first: &str) -> bool {
    let line = first.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = |name: &str| crate::model::Version::parse(name.strip_prefix(line)?);
    number(generation) >= number(first)
}

/// Fills in a device's architecture, number formats and modes from its target.
fn derive_device(facts: &mut Facts) {
    // A snapshot that was written by hand may give a whole target ID.
    if let Some(id) = facts.text("target").filter(|target| target.contains(':')).and_then(TargetId::parse) {
        id.describe(facts);
    }
    let Some(processor) = facts.text("target").and_then(processors::find) else { return };
    facts.set("architecture", Value::text(processor.architecture));
    for (key, first_generations) in NUMBER_FORMATS {
        let has_format =
            first_generations.iter().any(|first| is_same_or_later(processor.architecture, first));
        facts.set(key, Value::Bool(has_format));
    }
    for (key, has_mode) in [("xnack", processor.has_xnack), ("sramecc", processor.has_sramecc)] {
        if !has_mode {
            facts.set_if_unknown(key, Value::Bool(false));
        }
    }
}

/// Fills in the facts that follow from a platform's devices, or from the library that the probe loaded.
pub(super) fn derive(inventory: &mut Inventory) {
    let evidence = &inventory.evidence;
    let is_ordered = evidence.specific.get::<RuntimeEvidence>().is_none_or(|runtime| !runtime.is_unordered);
    for platform in &mut inventory.platforms {
        derive_targets(platform);
        derive_integrated(platform);
        platform.derive_total_memory();
        if is_ordered && platform.complete {
            derive_earlier_targets(platform);
        }
        if let Some(library) = &evidence.library {
            derive_patch(&mut platform.facts, library);
        }
    }
}

/// Sets `targets`, which leaves out the devices whose target is unknown.
fn derive_targets(platform: &mut Platform) {
    let mut targets: Vec<String> = (platform.devices.iter())
        .filter_map(|device| Some(TargetId::of_device(&device.facts)?.to_string()))
        .collect();
    let is_whole = platform.complete && targets.len() == platform.devices.len();
    targets.sort();
    targets.dedup();
    if is_whole || !targets.is_empty() {
        platform.facts.set("targets", Value::Set(targets));
    }
}

/// Sets each device's `earlier_targets`, from the devices that are listed before it.
fn derive_earlier_targets(platform: &mut Platform) {
    /// No real machine mixes as many kinds of GPU. Past it the fact stays unknown, to keep snapshots small.
    const MOST_KINDS: usize = 16;
    let mut earlier = BTreeSet::new();
    for device in &mut platform.devices {
        if earlier.len() > MOST_KINDS {
            return;
        }
        device.facts.set("earlier_targets", Value::Set(earlier.iter().cloned().collect()));
        earlier.extend(TargetId::of_device(&device.facts).map(|target| target.to_string()));
    }
}

/// Infers `integrated` from the chip, since a snapshot that was written by hand may give only a target. CDNA3 is left
/// out, because the same chip is in the integrated MI300A and in cards.
fn derive_integrated(platform: &mut Platform) {
    let is_overridden = platform.facts.words("gfx_overrides").is_some_and(|settings| !settings.is_empty());
    for device in platform.devices.iter_mut().filter(|device| device.facts.is_unknown("integrated")) {
        let facts = &mut device.facts;
        let name = facts.text("hardware_target").or(facts.text("target").filter(|_| !is_overridden));
        if let Some(chip) = name.and_then(processors::find).filter(|chip| chip.architecture != "CDNA3") {
            facts.set("integrated", Value::Bool(chip.is_integrated));
            facts.mark_inferred(DEVICE.row("integrated"));
        }
    }
}

/// Sets `patched_by` from the path of the runtime's library. A value that the snapshot already has is kept, since
/// anonymizing may have changed that path.
fn derive_patch(platform: &mut Facts, library: &Library) {
    let Some(version) = platform.version("runtime_version") else { return };
    let patch = Patch::of_runtime(&library.path, version.major_minor());
    platform.set_if_unknown(
        "patched_by",
        patch.map_or(Reading::Absent, |patch| Value::text(patch.name()).into()),
    );
}
