//! Lists the versions, extensions and features that a SPIR-V module needs, and checks them against a device.
//!
//! A need is met if any of its *conditions* holds. The registry spells a condition as a version (`1.2`), an extension
//! (`VK_KHR_spirv_1_4`), a feature (`shaderFloat64`), or bits of a property (`subgroupSupportedOperations&2`).

use std::borrow::Cow;

use super::module::{COMPUTE_STAGE, FRAGMENT_STAGE, Module};
use super::uses::{Operation, Use};
use crate::backend::vulkan::datum::{Stored, find_stored, has_feature, unstated_bits};
use crate::backend::vulkan::registry::{ApiSupport, REGISTRY, Role, SpirvItem, Type, any};
use crate::model::Facts;

/// The conditions for each version of SPIR-V, from the Vulkan specification's appendix on the SPIR-V environment.
const VERSIONS: [((u32, u32), &str); 7] = [
    ((1, 0), "1.0"),
    ((1, 1), "1.1"),
    ((1, 2), "1.1"),
    ((1, 3), "1.1"),
    ((1, 4), "1.2 VK_KHR_spirv_1_4"),
    ((1, 5), "1.2"),
    ((1, 6), "1.3"),
];

/// Something in a module that not every device supports.
pub(super) struct Need {
    /// The part of the module that has the need, such as `capability Float64`.
    pub subject: String,
    /// The conditions, separated by spaces. They are unknown if the registry does not list the subject.
    pub conditions: Option<Cow<'static, str>>,
}

/// A reason why a shader does not, or may not, run on a device.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Objection {
    pub kind: ObjectionKind,
    /// The words that follow the shader's name, such as "needs shaderFloat64 for capability Float64".
    pub clause: String,
}

/// How sure an [`Objection`] is. Problems are reported in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ObjectionKind {
    /// The device certainly lacks what is needed.
    Unmet,
    /// It cannot be told whether the device has what is needed.
    Unknown,
    /// The need is met as far as the module says, and the program chooses the rest.
    UpToProgram,
}

impl Objection {
    pub fn new(kind: ObjectionKind, clause: impl Into<String>) -> Self {
        Self { kind, clause: clause.into() }
    }
}

fn find_capability(number: u32) -> Option<&'static SpirvItem> {
    REGISTRY.spirv.iter().find(|item| item.number == Some(number))
}

/// Returns the name of a capability, or its number if the registry does not list it.
pub(super) fn capability_name(number: u32) -> String {
    find_capability(number).map_or(number.to_string(), |capability| capability.name.to_owned())
}

/// Lists all that a module needs, apart from its sizes and the shapes of its matrices.
pub(super) fn all_needs(module: &Module) -> Vec<Need> {
    let mut needs = declared_needs(module);
    needs.extend(needs_of_instructions(module));
    needs
}

/// Lists what the module's version, capabilities and extensions need.
fn declared_needs(module: &Module) -> Vec<Need> {
    let (major, minor) = module.version;
    let of_version = VERSIONS.iter().find(|(version, _)| *version == module.version);
    let mut needs =
        vec![Need::new(format!("SPIR-V {major}.{minor}"), of_version.map(|(_, conditions)| *conditions))];
    for &number in &module.capabilities {
        let conditions = find_capability(number).map(|capability| capability.enables);
        needs.push(Need::new(format!("capability {}", capability_name(number)), conditions));
    }
    for name in &module.extensions {
        let extension = REGISTRY.spirv.iter().find(|item| item.number.is_none() && item.name == name);
        needs.push(Need::new(name, extension.map(|extension| extension.enables)));
    }
    needs
}

/// Lists what the module's instructions need beyond its declarations. The rules are those of the Vulkan
/// specification's "Runtime SPIR-V Validation".
pub(super) fn needs_of_instructions(module: &Module) -> Vec<Need> {
    let mut needs: Vec<Need> = module.uses.iter().map(need_of_use).collect();
    needs.extend(
        module.staged_operations.iter().filter_map(|&(operation, stage)| need_in_stage(operation, stage)),
    );
    if module.sizes_by_id {
        needs.push(Need::new("LocalSizeId", Some("maintenance4")));
    }
    needs
}

/// Returns the need for the feature or property that an instruction uses.
fn need_of_use(Use { key, purpose }: &Use) -> Need {
    match REGISTRY.holders(key).next().map(|(holder, _)| holder.role) {
        Some(Role::Features) => Need::new(*purpose, Some(key.clone())),
        // A property that allows an instruction is a bool, so the condition is its lowest bit.
        Some(_) => Need::new(*purpose, Some(format!("{key}&1"))),
        None => Need::new(key, None::<String>),
    }
}

/// Returns what an operation needs in the stage with this bit. It needs nothing in a stage in which every device
/// that has the operation allows it.
fn need_in_stage(operation: Operation, stage: u32) -> Option<Need> {
    let in_stage = |property: &str| format!("{property}&{stage}");
    let (subject, condition) = match operation {
        _ if stage == COMPUTE_STAGE => return None,
        Operation::Quad if stage == FRAGMENT_STAGE => return None,
        Operation::Quad => ("its quad operations", "subgroupQuadOperationsInAllStages&1".to_owned()),
        Operation::Subgroup => ("its subgroup operations", in_stage("subgroupSupportedStages")),
        Operation::Matrix => (
            "its cooperative matrices",
            in_stage("CooperativeMatrixPropertiesKHR.cooperativeMatrixSupportedStages"),
        ),
        Operation::MatrixNv => (
            "its cooperative matrices",
            in_stage("CooperativeMatrixPropertiesNV.cooperativeMatrixSupportedStages"),
        ),
    };
    Some(Need::new(subject, Some(condition)))
}

fn is_version(condition: &str) -> bool {
    condition.starts_with(|first: char| first.is_ascii_digit())
}

/// Tells whether a device meets one condition, if that is known.
fn holds(condition: &str, device: &Facts) -> Option<bool> {
    if let Some((key, bits)) = condition.split_once('&') {
        has_any_bit(device, key, bits.parse().ok()?)
    } else if is_version(condition) || condition.starts_with("VK_") {
        ApiSupport::of(device).has_any(condition)
    } else {
        has_feature(device, condition)
    }
}

/// Tells whether one of `bits` is set in the device's property with this key, if that is known.
fn has_any_bit(device: &Facts, key: &str, bits: i128) -> Option<bool> {
    let field = REGISTRY.field(key)?;
    match find_stored(device, field) {
        Stored::Known(found) if found.number()? & bits != 0 => Some(true),
        Stored::Known(_) => (unstated_bits(device, field) & bits == 0).then_some(false),
        Stored::Absent => Some(false),
        Stored::Unknown => None,
    }
}

/// Words one condition, as in "Vulkan 1.2" or "VK_SUBGROUP_FEATURE_VOTE_BIT in subgroupSupportedOperations".
fn describe_condition(condition: &str) -> String {
    let Some((key, bits)) = condition.split_once('&') else {
        return if is_version(condition) { format!("Vulkan {condition}") } else { condition.to_owned() };
    };
    let Some(Type::Flags(name, _)) = REGISTRY.field(key).map(|field| field.kind) else {
        return key.to_owned();
    };
    let flags = REGISTRY.enumeration(name);
    let flag = flags.words(bits.parse().unwrap_or(0)).concat().to_uppercase();
    format!("VK_{}{flag}_BIT in {key}", flags.prefix)
}

impl Need {
    fn new(subject: impl Into<String>, conditions: Option<impl Into<Cow<'static, str>>>) -> Self {
        Self { subject: subject.into(), conditions: conditions.map(Into::into) }
    }

    /// Returns the conditions, unless the registry gives none.
    fn stated_conditions(&self) -> Option<&str> {
        self.conditions.as_deref().filter(|conditions| !conditions.is_empty())
    }

    /// Words the need, as in "shaderFloat64 for capability Float64". Gives `None` if every device meets it, or if
    /// the registry gives no condition.
    pub fn describe(&self) -> Option<String> {
        let conditions = self.stated_conditions().filter(|conditions| *conditions != "1.0")?;
        let alternatives: Vec<String> = conditions.split(' ').map(describe_condition).collect();
        Some(format!("{} for {}", alternatives.join(" or "), self.subject))
    }

    /// Objects unless the device is known to meet the need.
    pub fn check(&self, device: &Facts) -> Option<Objection> {
        let Some(conditions) = self.stated_conditions() else {
            let clause = format!("uses {}, which gpugate does not know", self.subject);
            return Some(Objection::new(ObjectionKind::Unknown, clause));
        };
        let wanted = self.describe()?;
        match any(conditions.split(' ').map(|condition| holds(condition, device))) {
            Some(true) => None,
            Some(false) => Some(Objection::new(ObjectionKind::Unmet, format!("needs {wanted}"))),
            None => Some(Objection::new(
                ObjectionKind::Unknown,
                format!("needs {wanted}, of which nothing is stated"),
            )),
        }
    }

    /// Objects if the device allows only some uses of a capability, such as atomics on buffers but not on images.
    /// It is for a module that a profile describes, whose instructions are not known.
    pub fn check_every_use(&self, device: &Facts) -> Option<Objection> {
        let conditions: Vec<&str> = self.conditions.as_deref()?.split(' ').collect();
        // Such a capability has a feature for each use, as `shaderBufferInt64Atomics` and `shaderSharedInt64Atomics`.
        let is_each_for_one_use = conditions.iter().all(|condition| condition.starts_with("shader"));
        let lacking: Vec<String> = conditions
            .iter()
            .filter(|condition| holds(condition, device) != Some(true))
            .map(|condition| describe_condition(condition))
            .collect();
        if !is_each_for_one_use || lacking.is_empty() || lacking.len() == conditions.len() {
            return None;
        }
        let clause = format!(
            "may use {} in a way that needs {}; only its files would show that",
            self.subject,
            lacking.join(" or ")
        );
        Some(Objection::new(ObjectionKind::UpToProgram, clause))
    }
}

/// Objects to each of the module's cooperative matrices that the device is not known to support.
pub(super) fn check_matrices(module: &Module, device: &Facts) -> Vec<Objection> {
    // A device that has no such matrices at all already fails the need of the capability.
    let features = ["cooperativeMatrix", "cooperativeMatrixNV"];
    if features.iter().all(|feature| has_feature(device, feature) == Some(false)) {
        return Vec::new();
    }
    let mut objections = Vec::new();
    for matrix in &module.matrices {
        let (kind, verb) = match matrix.is_supported_by(device) {
            Some(true) => continue,
            Some(false) => (ObjectionKind::Unmet, "does not offer"),
            None => (ObjectionKind::Unknown, "is not known to offer"),
        };
        objections.push(Objection::new(kind, format!("needs {matrix}, which the device {verb}")));
    }
    if module.has_settable_matrix {
        let clause = "leaves the shapes of cooperative matrices to the program";
        objections.push(Objection::new(ObjectionKind::UpToProgram, clause));
    }
    objections
}
