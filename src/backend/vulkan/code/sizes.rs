//! Checks the sizes of a shader's workgroups, shared memory and push constants against a device's limits.

use super::module::{Module, Stage, Workgroup};
use super::needs::{Objection, ObjectionKind};
use super::types::Size;
use crate::backend::vulkan::datum::{Datum, Stored, find_stored};
use crate::backend::vulkan::registry::{LIMITS, REGISTRY};
use crate::model::Facts;

/// The bytes of push constants that Vulkan requires every device to allow.
pub(super) const LEAST_PUSH_CONSTANTS: u64 = 128;
/// The bytes of shared memory that Vulkan requires every device to allow a compute shader.
pub(super) const LEAST_SHARED_MEMORY: u64 = 16384;

/// Objects to each size in the module that the device is not known to allow.
pub(super) fn check_sizes(module: &Module, device: &Facts) -> Vec<Objection> {
    let mut objections = Vec::new();
    for workgroup in &module.workgroups {
        let limits = StageLimits::of(workgroup.stage);
        objections.extend(check_workgroup(workgroup, &limits, device));
        objections.extend(check_shared_memory(module.shared_memory, &limits.shared_memory, device));
    }
    let limit = Limit {
        holder: LIMITS,
        member: "maxPushConstantsSize".to_owned(),
        index: None,
        least: LEAST_PUSH_CONSTANTS,
    };
    let Size { bytes, may_differ, .. } = module.push_constants;
    objections.extend(limit.check(bytes, may_differ, "its push constants", device));
    objections
}

/// Checks the number of invocations, and then each dimension. Only the first objection is given.
fn check_workgroup(workgroup: &Workgroup, limits: &StageLimits, device: &Facts) -> Option<Objection> {
    let size = workgroup.size.map(u64::from);
    let purpose = format!("workgroups of {workgroup}");
    let check = |limit: &Limit, wanted| limit.check(wanted, workgroup.is_default, &purpose, device);
    check(&limits.invocations, (size[0] * size[1]).saturating_mul(size[2]))
        .or_else(|| limits.dimensions.iter().zip(size).find_map(|(limit, wanted)| check(limit, wanted)))
}

/// Checks shared memory as it is, then as a driver may pad it, and then whether the program may enlarge it.
fn check_shared_memory(size: Size, limit: &Limit, device: &Facts) -> Option<Objection> {
    let check = |bytes, purpose| limit.check(bytes, size.may_differ, purpose, device);
    if let Some(objection) = check(size.bytes, "its shared memory") {
        return Some(objection);
    }
    if let Some(objection) = check(size.padded_bytes, "its shared memory if the driver pads it") {
        return Some(Objection { kind: ObjectionKind::Unknown, ..objection });
    }
    size.may_differ.then(|| {
        let clause =
            format!("may use more shared memory than {}: the module does not fix its size", limit.member);
        Objection::new(ObjectionKind::UpToProgram, clause)
    })
}

/// One of a device's upper limits.
struct Limit {
    /// The name of the struct that has the limit.
    holder: &'static str,
    member: String,
    /// The position within the member, if that is an array.
    index: Option<usize>,
    /// The value that Vulkan requires every device to reach.
    least: u64,
}

impl Limit {
    /// Objects unless the device is known to allow the `wanted` amount. If the real amount `may_differ` from that,
    /// the check never fails for certain. `purpose` says what needs the amount, in words that follow "for".
    fn check(&self, wanted: u64, may_differ: bool, purpose: &str, device: &Facts) -> Option<Objection> {
        let field = &REGISTRY.get(self.holder).member(&self.member)[self.index.unwrap_or(0)];
        let (kind, reason) = match find_stored(device, field) {
            Stored::Known(Datum::Number(found)) if found >= wanted.into() => return None,
            Stored::Known(Datum::Number(found)) if may_differ => {
                (ObjectionKind::Unknown, format!("and it is {found}, unless the program sets another size"))
            }
            Stored::Known(Datum::Number(found)) => (ObjectionKind::Unmet, format!("and it is {found}")),
            // The device has no such stage, so it already fails the need of the capability.
            Stored::Absent => return None,
            _ if wanted <= self.least => return None,
            _ => (ObjectionKind::Unknown, "of which nothing is stated".to_owned()),
        };
        let index = self.index.map(|index| format!("[{index}]")).unwrap_or_default();
        Some(Objection::new(
            kind,
            format!("needs {}{index} >= {wanted} for {purpose}, {reason}", self.member),
        ))
    }
}

/// The limits on the workgroups of one shader stage.
struct StageLimits {
    /// The limit on all the invocations in a workgroup.
    invocations: Limit,
    /// The limits on the size in x, y and z.
    dimensions: [Limit; 3],
    shared_memory: Limit,
}

impl StageLimits {
    fn of(stage: Stage) -> Self {
        const EXT: &str = "VkPhysicalDeviceMeshShaderPropertiesEXT";
        const NV: &str = "VkPhysicalDeviceMeshShaderPropertiesNV";
        // The two words go into the limits' names. The numbers are the least values that Vulkan allows.
        let (holder, stage_word, memory_word, invocations, dimensions, memory) = match stage {
            Stage::Compute => (LIMITS, "Compute", "Shared", 128, [128, 128, 64], LEAST_SHARED_MEMORY),
            Stage::Task => (EXT, "Task", "Shared", 128, [128, 128, 128], 32768),
            Stage::Mesh => (EXT, "Mesh", "Shared", 128, [128, 128, 128], 28672),
            Stage::TaskNv => (NV, "Task", "Total", 32, [32, 1, 1], LEAST_SHARED_MEMORY),
            Stage::MeshNv => (NV, "Mesh", "Total", 32, [32, 1, 1], LEAST_SHARED_MEMORY),
        };
        let limit = |name: &str, index, least| Limit {
            holder,
            member: format!("max{stage_word}{name}"),
            index,
            least,
        };
        Self {
            invocations: limit("WorkGroupInvocations", None, invocations),
            dimensions: [0, 1, 2].map(|index| limit("WorkGroupSize", Some(index), dimensions[index])),
            shared_memory: limit(&format!("{memory_word}MemorySize"), None, memory),
        }
    }
}
