//! What a module needs of a device, by the registry's mapping.

use super::module::{Module, Workgroup};
use crate::backend::vulkan::datum::{Datum, Stored, has_feature, offer};
use crate::backend::vulkan::registry::{REGISTRY, Spirv, Type, any};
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

pub(super) fn workgroup_standing(workgroup: &Workgroup, device: &Facts) -> Option<(Standing, String)> {
    let [x, y, z] = workgroup.size.map(u64::from);
    // With the least that Vulkan 1.0 allows a device.
    let limits = [
        (
            "max_compute_work_group_invocations",
            "maxComputeWorkGroupInvocations",
            (x * y).saturating_mul(z),
            128,
        ),
        ("max_compute_work_group_size_x", "maxComputeWorkGroupSize[0]", x, 128),
        ("max_compute_work_group_size_y", "maxComputeWorkGroupSize[1]", y, 128),
        ("max_compute_work_group_size_z", "maxComputeWorkGroupSize[2]", z, 64),
    ];
    let (key, name, wanted, _) =
        limits.into_iter().find(|(key, _, wanted, least)| *wanted > device.number(key).unwrap_or(*least))?;
    let clause = format!("needs {name} >= {wanted} for workgroups of {workgroup}");
    Some(match device.number(key) {
        None => (Standing::Unknown, format!("{clause}, of which nothing is stated")),
        Some(found) if workgroup.is_default => {
            (Standing::Unknown, format!("{clause}, and it is {found}, unless the program sets another size"))
        }
        Some(found) => (Standing::Unmet, format!("{clause}, and it is {found}")),
    })
}
