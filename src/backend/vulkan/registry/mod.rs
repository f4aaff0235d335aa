//! What Khronos's registry says about structs, enumerations and SPIR-V.
//!
//! `vk.txt` is text, which takes less room in the binary than tables of pointers. Its indented lines
//! belong to the line above. A *provider* is a core version, such as `1.2`, or an extension.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::model::Version;

pub(super) static REGISTRY: LazyLock<Registry> =
    LazyLock::new(|| Registry::parse(crate::data::text!("vulkan/registry.txt")));

pub(super) const PROPERTIES: &str = "VkPhysicalDeviceProperties";
pub(super) const LIMITS: &str = "VkPhysicalDeviceLimits";
pub(super) const SPARSE: &str = "VkPhysicalDeviceSparseProperties";
pub(super) const FEATURES: &str = "VkPhysicalDeviceFeatures";
pub(super) const QUEUE_FAMILY: &str = "VkQueueFamilyProperties";
pub(super) const FORMAT: &str = "VkFormat";
pub(super) const FORMAT_FEATURES: &str = "VkFormatFeatureFlagBits2";

/// Separated by spaces.
type List = &'static str;

#[derive(Default)]
pub(super) struct Registry {
    pub structs: Vec<Struct>,
    pub spirv: Vec<Spirv>,
    enumerations: Vec<Enumeration>,
    instance_extensions: List,
    /// Endings that are no part of a value's word.
    tags: List,
    /// Positions in `structs`, by every name without `Vk`.
    by_name: HashMap<&'static str, usize>,
    /// By a field's key: the position of each struct that has it, and its own there.
    holders: HashMap<&'static str, Vec<(usize, usize)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Features,
    Properties,
    Queue,
}

#[derive(Debug)]
pub(super) struct Struct {
    /// Without `Vk`.
    pub name: &'static str,
    pub role: Role,
    /// Its `sType`. Vulkan 1.0's structs have none.
    pub tag: Option<u32>,
    pub providers: List,
    pub fields: Vec<Field>,
}

/// A member, or one part of a member that is an array or a struct.
#[derive(Debug)]
pub(super) struct Field {
    pub member: &'static str,
    /// `x`, `min`, `width` and so on; empty for a whole member.
    pub part: &'static str,
    /// The same in every struct that the member was promoted from or to, and in no other.
    pub key: &'static str,
    pub kind: Type,
    /// vk.xml's `limittype`: `max`, `min`, `bitmask` or `exact`, perhaps with `,pot` or `,mul`.
    pub limit: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Bool,
    /// Of this many bytes.
    Unsigned(usize),
    Signed,
    Float,
    /// The enumeration's name, and the bytes.
    Flags(&'static str, usize),
    Choice(&'static str),
    Text,
    /// A UUID or LUID, of this many bytes.
    Id(usize),
    Pointer,
}

pub(super) struct Enumeration {
    name: &'static str,
    pub prefix: &'static str,
    /// A value's own word comes before its aliases.
    pub values: Vec<Named>,
}

pub(super) struct Named {
    /// `compute` for `VK_QUEUE_COMPUTE_BIT`.
    pub word: &'static str,
    pub number: i128,
    /// Of a format; empty for those of Vulkan 1.0.
    pub providers: List,
}

/// A capability or extension.
pub(super) struct Spirv {
    pub name: &'static str,
    /// Of a capability.
    pub number: Option<u32>,
    /// Any one allows it: a provider, a feature, or `PROPERTY&BITS`.
    pub enables: List,
}

/// What decides which structs and formats a device has. `None` is unknown.
#[derive(Clone, Copy)]
pub(super) struct Offer<'a> {
    pub version: Option<&'a Version>,
    pub extensions: Option<&'a [String]>,
}

impl Offer<'_> {
    pub fn has_any(self, providers: &str) -> Option<bool> {
        any(providers.split(' ').map(|provider| match Version::parse(provider) {
            Some(_) if provider == "1.0" => Some(true),
            Some(wanted) => Some(*self.version? >= wanted),
            None => Some(self.extensions?.iter().any(|own| own == provider)),
        }))
    }

    /// Whether it has a struct with this field.
    pub fn has_field(self, key: &str) -> Option<bool> {
        any(REGISTRY.holders(key).map(|(holder, _)| self.has_any(holder.providers)))
    }
}

/// Three-valued OR.
pub(super) fn any(parts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for part in parts {
        match part {
            Some(true) => return part,
            None => result = None,
            Some(false) => {}
        }
    }
    result
}

fn first_word(text: &'static str) -> (&'static str, &'static str) {
    text.split_once(' ').unwrap_or((text, ""))
}

impl Registry {
    fn parse(text: &'static str) -> Self {
        const GENERATED: &str = "ci/generate writes vk.txt";
        let mut registry = Self::default();
        for line in text.lines() {
            let (kind, rest) = first_word(line);
            let (name, values) = first_word(rest);
            let (second, others) = first_word(values);
            let role = match kind {
                "features" => Some(Role::Features),
                "properties" => Some(Role::Properties),
                "queue" => Some(Role::Queue),
                _ => None,
            };
            let count = registry.structs.len();
            match (kind, role, registry.structs.last_mut()) {
                (_, Some(role), _) => {
                    registry.by_name.extend(name.split(',').map(|alias| (alias, count)));
                    let (name, tag) = (name.split(',').next().unwrap_or(name), second.parse().ok());
                    let tag = tag.filter(|tag| *tag != 0);
                    registry.structs.push(Struct { name, role, tag, providers: others, fields: Vec::new() });
                }
                ("tags", ..) => registry.tags = rest,
                ("instance", ..) => registry.instance_extensions = rest,
                ("spirv", ..) => {
                    registry.spirv.push(Spirv { name, number: second.parse().ok(), enables: others })
                }
                ("enum", ..) => {
                    registry.enumerations.push(Enumeration { name, prefix: second, values: Vec::new() })
                }
                // All enumerations come before the first struct.
                ("", _, None) => {
                    let value =
                        Named { word: name, number: second.parse().expect(GENERATED), providers: others };
                    registry.enumerations.last_mut().expect(GENERATED).values.push(value);
                }
                ("", _, Some(holder)) => {
                    let (path, key) = name.split_once('=').unwrap_or((name, name));
                    let (member, part) = path.split_once('.').unwrap_or((path, ""));
                    registry.holders.entry(key).or_default().push((count - 1, holder.fields.len()));
                    holder.fields.push(Field { member, part, key, kind: Type::parse(second), limit: others });
                }
                _ => {}
            }
        }
        registry
    }

    /// By any of its names. Early vulkaninfo left out an extension's tag.
    pub fn find(&self, name: &str) -> Option<&Struct> {
        let name = name.strip_prefix("Vk")?;
        let tagged = || ["KHR", "EXT"].iter().find_map(|tag| self.by_name.get(&*format!("{name}{tag}")));
        Some(&self.structs[*self.by_name.get(name).or_else(tagged)?])
    }

    /// For a name in the source code.
    pub fn get(&self, name: &str) -> &Struct {
        self.find(name).unwrap_or_else(|| panic!("no struct {name}"))
    }

    pub fn holders(&self, key: &str) -> impl Iterator<Item = (&Struct, &Field)> {
        let places = self.holders.get(key).into_iter().flatten();
        places.map(|(holder, field)| (&self.structs[*holder], &self.structs[*holder].fields[*field]))
    }

    pub fn field(&self, key: &str) -> Option<&Field> {
        self.holders(key).next().map(|(_, field)| field)
    }

    /// Sorted.
    pub fn features(&self) -> Vec<&'static str> {
        let is_feature = |places: &[(usize, usize)]| self.structs[places[0].0].role == Role::Features;
        let mut keys: Vec<_> =
            self.holders.iter().filter(|(_, own)| is_feature(own)).map(|(key, _)| *key).collect();
        keys.sort_unstable();
        keys
    }

    /// For a name in the source code or the table.
    pub fn enumeration(&self, name: &str) -> &Enumeration {
        self.enumerations
            .iter()
            .find(|own| own.name == name)
            .unwrap_or_else(|| panic!("no enumeration {name}"))
    }

    pub fn is_instance_extension(&self, name: &str) -> bool {
        self.instance_extensions.split(' ').any(|own| own == name)
    }
}

impl Struct {
    /// One field, or one for each part. None if it has no such member.
    pub fn member(&self, name: &str) -> &[Field] {
        let start = self.fields.iter().position(|field| field.member == name).unwrap_or(self.fields.len());
        let rest = &self.fields[start..];
        &rest[..rest.iter().take_while(|field| field.member == name).count()]
    }
}

impl Type {
    fn parse(text: &'static str) -> Self {
        match text.split_once(':').unwrap_or((text, "")) {
            ("u8", _) => Self::Unsigned(1),
            ("u32", _) => Self::Unsigned(4),
            ("u64", _) => Self::Unsigned(8),
            ("usize", _) => Self::Unsigned(size_of::<usize>()),
            ("i32", _) => Self::Signed,
            ("f32", _) => Self::Float,
            ("flags", name) => Self::Flags(name, 4),
            ("flags64", name) => Self::Flags(name, 8),
            ("enum", name) => Self::Choice(name),
            ("text", _) => Self::Text,
            ("uuid", _) => Self::Id(16),
            ("luid", _) => Self::Id(8),
            ("pointer", _) => Self::Pointer,
            _ => Self::Bool,
        }
    }
}

impl Enumeration {
    /// By a name in the headers, or as any vulkaninfo shortens it.
    pub fn value(&self, name: &str) -> Option<&Named> {
        let name = if name == "SPARSE" { "sparse_binding" } else { name };
        let name = name.strip_prefix("VK_").unwrap_or(name);
        let name = name.strip_prefix(self.prefix).unwrap_or(name);
        let name = name.strip_prefix("2_").filter(|_| self.name.ends_with("FlagBits2")).unwrap_or(name);
        let tagged = name.rsplit_once('_').filter(|(_, tag)| REGISTRY.tags.split(' ').any(|own| own == *tag));
        let name = tagged.map_or(name, |(stem, _)| stem);
        let name = name.strip_suffix("_BIT").unwrap_or(name);
        self.values.iter().find(|own| own.word.eq_ignore_ascii_case(name))
    }

    pub fn word(&self, number: i128) -> Option<&'static str> {
        self.values.iter().find(|own| own.number == number).map(|own| own.word)
    }

    /// A word for each bit that has one.
    pub fn words(&self, bits: i128) -> Vec<&'static str> {
        (0..64).filter(|bit| bits >> bit & 1 == 1).filter_map(|bit| self.word(1 << bit)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(holder: &str, member: &str) -> &'static str {
        REGISTRY.get(&format!("VkPhysicalDevice{holder}")).member(member)[0].key
    }

    #[test]
    fn a_promoted_member_has_one_key() {
        for holder in ["Vulkan12Features", "ShaderFloat16Int8Features", "Float16Int8FeaturesKHR"] {
            assert_eq!(key(holder, "shaderFloat16"), "shaderFloat16");
        }
        assert_eq!(key("SubgroupProperties", "supportedOperations"), "subgroupSupportedOperations");
    }

    #[test]
    fn members_that_only_share_a_name_have_a_key_each() {
        assert_eq!(key("CooperativeMatrixFeaturesKHR", "cooperativeMatrix"), "cooperativeMatrix");
        assert_eq!(key("CooperativeMatrixFeaturesNV", "cooperativeMatrix"), "cooperativeMatrixNV");
        assert_eq!(key("BufferDeviceAddressFeaturesEXT", "bufferDeviceAddress"), "bufferDeviceAddressEXT");
        let vertices =
            ["NV", "EXT"].map(|tag| key(&format!("MeshShaderProperties{tag}"), "maxMeshOutputVertices"));
        assert_ne!(vertices[0], vertices[1]);
    }

    #[test]
    fn a_value_is_found_by_any_spelling() {
        let queue = REGISTRY.enumeration("VkQueueFlagBits");
        for name in
            ["VK_QUEUE_SPARSE_BINDING_BIT", "QUEUE_SPARSE_BINDING_BIT", "QUEUE_SPARSE_BINDING", "SPARSE"]
        {
            assert_eq!(queue.value(name).unwrap().number, 8, "{name}");
        }
        assert_eq!(queue.words(3), ["graphics", "compute"]);
    }
}
