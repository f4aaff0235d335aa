//! What a module needs of a device, by the registry's mapping.

use super::module::{Module, Stage, Workgroup};
use super::shared::Size;
use crate::backend::vulkan::datum::{Datum, Stored, has_feature, offer};
use crate::backend::vulkan::registry::{LIMITS, REGISTRY, Spirv, Type, any};
use crate::model::Facts;

/// From the Vulkan specification's appendix on the SPIR-V environment.
const VERSIONS: [((u32, u32), &str); 7] = [
    ((1, 0), "1.0"),
    ((1, 1), "1.1"),
    ((1, 2), "1.1"),
    ((1, 3), "1.1"),
    ((1, 4), "1.2 VK_KHR_spirv_1_4"),
    ((1, 5), "1.2"),
    ((1, 6), "1.3"),
];

pub(super) struct Need {
    /// `capability Float64`.
    pub subject: String,
    /// Any one will do. `None` if the registry does not list the subject.
    pub enables: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Unmet,
    Unknown,
    /// Met, but for some uses only.
    InPart,
}

pub(super) fn capability(number: u32) -> Option<&'static Spirv> {
    REGISTRY.spirv.iter().find(|own| own.number == Some(number))
}

pub(super) fn capability_name(number: u32) -> String {
    capability(number).map_or(number.to_string(), |own| own.name.to_owned())
}

pub(super) fn of(module: &Module) -> Vec<Need> {
    let (major, minor) = module.version;
    let enables = VERSIONS.iter().find(|(own, _)| *own == module.version).map(|(_, enables)| *enables);
    let mut needs = vec![Need { subject: format!("SPIR-V {major}.{minor}"), enables }];
    needs.extend(module.capabilities.iter().map(|number| Need {
        subject: format!("capability {}", capability_name(*number)),
        enables: capability(*number).map(|own| own.enables),
    }));
    needs.extend(module.extensions.iter().map(|name| Need {
        subject: name.clone(),
        enables:
            REGISTRY.spirv.iter().find(|own| own.number.is_none() && own.name == name).map(|own| own.enables),
    }));
    needs.extend(
        module.sizes_by_id.then(|| Need { subject: "LocalSizeId".to_owned(), enables: Some("maintenance4") }),
    );
    needs
}

fn is_provider(enable: &str) -> bool {
    enable.starts_with("VK_") || enable.starts_with(|c: char| c.is_ascii_digit())
}

fn holds(enable: &str, device: &Facts) -> Option<bool> {
    let Some((key, bits)) = enable.split_once('&') else {
        return if is_provider(enable) { offer(device).has_any(enable) } else { has_feature(device, enable) };
    };
    match Datum::stored(device, REGISTRY.field(key)?) {
        Stored::Known(found) => Some(found.number()? & bits.parse::<i128>().ok()? != 0),
        Stored::Absent => Some(false),
        Stored::Unknown => None,
    }
}

fn in_words(enable: &str) -> String {
    let Some((key, bits)) = enable.split_once('&') else {
        return if enable.starts_with(|c: char| c.is_ascii_digit()) {
            format!("Vulkan {enable}")
        } else {
            enable.to_owned()
        };
    };
    match REGISTRY.field(key).map(|field| field.kind) {
        Some(Type::Flags(name, _)) => {
            let flags = REGISTRY.enumeration(name);
            format!(
                "VK_{}{}_BIT in {key}",
                flags.prefix,
                flags.words(bits.parse().unwrap_or(0)).concat().to_uppercase()
            )
        }
        _ => key.to_owned(),
    }
}

impl Need {
    /// `shaderFloat64 for capability Float64`. `None` where every device will do, or the registry is silent.
    pub fn in_words(&self) -> Option<String> {
        let enables = self.enables.filter(|own| !own.is_empty() && *own != "1.0")?;
        Some(format!(
            "{} for {}",
            Vec::from_iter(enables.split(' ').map(in_words)).join(" or "),
            self.subject
        ))
    }

    /// Unless it is wholly met: how it stands, and a clause that follows the shader's name.
    pub fn standing(&self, device: &Facts) -> Option<(Standing, String)> {
        let Some(enables) = self.enables.filter(|own| !own.is_empty()) else {
            return Some((Standing::Unknown, format!("uses {}, which gpugate does not know", self.subject)));
        };
        let wanted = self.in_words()?;
        match any(enables.split(' ').map(|enable| holds(enable, device))) {
            Some(false) => Some((Standing::Unmet, format!("needs {wanted}"))),
            None => Some((Standing::Unknown, format!("needs {wanted}, of which nothing is stated"))),
            Some(true) if self.subject.starts_with("capability CooperativeMatrix") => Some((
                Standing::InPart,
                "uses cooperative matrices, whose shapes and types are not checked".to_owned(),
            )),
            Some(true) => {
                // Features such as those for atomics on buffers, shared memory and images each allow one use.
                let are_uses = enables.split(' ').all(|enable| enable.starts_with("shader"));
                let lacking =
                    enables.split(' ').filter(|enable| are_uses && holds(enable, device) != Some(true));
                let lacking = Vec::from_iter(lacking.map(in_words)).join(" or ");
                let clause =
                    format!("may use {} in a way that needs {lacking}, which is not checked", self.subject);
                (!lacking.is_empty()).then_some((Standing::InPart, clause))
            }
        }
    }
}

/// The least shared memory that Vulkan allows a device.
pub(super) const LEAST_SHARED_MEMORY: u64 = 16384;

/// A stage's limits on invocations, the size in x, y and z, and shared memory: their struct, the stage's
/// word in their names, how the last is called, and the least that Vulkan allows for each.
fn limits(stage: Stage) -> (&'static str, &'static str, &'static str, [u64; 5]) {
    const EXT: &str = "VkPhysicalDeviceMeshShaderPropertiesEXT";
    const NV: &str = "VkPhysicalDeviceMeshShaderPropertiesNV";
    match stage {
        Stage::Compute => (LIMITS, "Compute", "Shared", [128, 128, 128, 64, LEAST_SHARED_MEMORY]),
        Stage::Task => (EXT, "Task", "Shared", [128, 128, 128, 128, 32768]),
        Stage::Mesh => (EXT, "Mesh", "Shared", [128, 128, 128, 128, 28672]),
        Stage::TaskNv => (NV, "Task", "Total", [32, 32, 1, 1, LEAST_SHARED_MEMORY]),
        Stage::MeshNv => (NV, "Mesh", "Total", [32, 32, 1, 1, LEAST_SHARED_MEMORY]),
    }
}

/// Of its size, and of its shared memory.
pub(super) fn workgroup_standings(
    workgroup: &Workgroup,
    shared: Size,
    device: &Facts,
) -> Vec<(Standing, String)> {
    let (holder, stage, memory, least) = limits(workgroup.stage);
    let limit = |member: &str, part: usize| {
        Datum::stored(device, &REGISTRY.get(holder).member(&format!("max{stage}{member}"))[part])
    };
    let miss = |member: &str, part: Option<usize>, wanted: u64, least: u64, is_open: bool, purpose: &str| {
        let index = part.map(|part| format!("[{part}]")).unwrap_or_default();
        let clause = format!("needs max{stage}{member}{index} >= {wanted} for {purpose}");
        match limit(member, part.unwrap_or(0)) {
            Stored::Known(Datum::Number(found)) if found >= wanted.into() => None,
            Stored::Known(Datum::Number(found)) if is_open => Some((
                Standing::Unknown,
                format!("{clause}, and it is {found}, unless the program sets another size"),
            )),
            Stored::Known(Datum::Number(found)) => {
                Some((Standing::Unmet, format!("{clause}, and it is {found}")))
            }
            // The device has no such stage, which the capability's need says.
            Stored::Absent => None,
            _ => {
                (wanted > least).then(|| (Standing::Unknown, format!("{clause}, of which nothing is stated")))
            }
        }
    };
    let (size, purpose) = (workgroup.size.map(u64::from), format!("workgroups of {workgroup}"));
    let invocations = (size[0] * size[1]).saturating_mul(size[2]);
    let of_size = miss("WorkGroupInvocations", None, invocations, least[0], workgroup.is_default, &purpose)
        .or_else(|| {
            (0..3).find_map(|at| {
                miss("WorkGroupSize", Some(at), size[at], least[at + 1], workgroup.is_default, &purpose)
            })
        });
    let member = format!("{memory}MemorySize");
    let of_bytes = |bytes| miss(&member, None, bytes, least[4], shared.is_open, "its shared memory");
    let of_memory = of_bytes(shared.bytes).or_else(|| {
        let why = match shared {
            Size { is_open: true, .. } => "the module does not fix its size",
            // Padding at most doubles the usual types: a `vec3` grows by a third, and `{float; vec4}` by three fifths.
            Size { may_be_padded: true, .. } if of_bytes(shared.bytes.saturating_mul(2)).is_some() => {
                "the driver may pad it"
            }
            _ => return None,
        };
        Some((Standing::InPart, format!("may use more shared memory than max{stage}{member}: {why}")))
    });
    of_size.into_iter().chain(of_memory).collect()
}
