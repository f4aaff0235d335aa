//! What Khronos's registry, `vk.xml`, says about Vulkan's structs and enumerations, and about SPIR-V.
//!
//! The extract in `data/vulkan/registry.txt` is parsed at its first use, because text takes less room in the binary
//! than tables of pointers. A *provider* is a core version, such as `1.2`, or an extension. An indented line belongs
//! to the heading above it:
//!
//! ```text
//! enum VkChromaLocation CHROMA_LOCATION_                    its name, and the prefix of its values
//!  midpoint 1                                               a value's word, number and providers
//! properties PhysicalDeviceSubgroupProperties 1000094000 1.1    a struct's role, names, sType and providers
//!  subgroupSize u32 max,pot                                 a field's path, type and kind of limit
//! spirv Float64 10 shaderFloat64                            a capability's name and number, and what allows it
//! ```

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::model::{Facts, Version};

pub(super) static REGISTRY: LazyLock<Registry> =
    LazyLock::new(|| Registry::parse(crate::data::text!("vulkan/registry.txt")));

// The structs and enumerations that the code asks for by name.
pub(super) const PROPERTIES: &str = "VkPhysicalDeviceProperties";
pub(super) const LIMITS: &str = "VkPhysicalDeviceLimits";
pub(super) const SPARSE: &str = "VkPhysicalDeviceSparseProperties";
pub(super) const FEATURES: &str = "VkPhysicalDeviceFeatures";
pub(super) const QUEUE_FAMILY: &str = "VkQueueFamilyProperties";
pub(super) const FORMAT: &str = "VkFormat";
pub(super) const FORMAT_FEATURES: &str = "VkFormatFeatureFlagBits2";

/// Words that are separated by spaces.
type WordList = &'static str;

/// The parsed extract of `vk.xml`.
#[derive(Default)]
pub(super) struct Registry {
    pub structs: Vec<Struct>,
    pub spirv: Vec<SpirvItem>,
    enumerations: Vec<Enumeration>,
    instance_extensions: WordList,
    /// The endings that name an extension's author, such as `KHR`. They are no part of a value's word.
    author_tags: WordList,
    /// The position in `structs` for each name and alias, without its `Vk`.
    struct_positions: HashMap<&'static str, usize>,
    /// For each key of a field: the position of each struct that has the field, and the field's position in it.
    field_positions: HashMap<&'static str, Vec<(usize, usize)>>,
}

/// What a struct describes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// The features of a device, which are all bools.
    Features,
    /// The properties and limits of a device.
    Properties,
    /// One of a device's queue families.
    Queue,
}

/// A C struct that a driver fills in. Elsewhere, the struct that has a field is called its *holder*.
#[derive(Debug)]
pub(super) struct Struct {
    /// The name without its `Vk`.
    pub name: &'static str,
    pub role: Role,
    /// The value of its `sType`. Vulkan 1.0's structs have none.
    pub structure_type: Option<u32>,
    /// The versions and extensions of which any one gives a device this struct.
    pub providers: WordList,
    pub fields: Vec<Field>,
}

/// A member of a struct, or one part of a member that is an array or a struct.
#[derive(Debug)]
pub(super) struct Field {
    /// The member's name in C.
    pub member: &'static str,
    /// The part's name, such as `x`, `min` or `width`. It is empty for a whole member.
    pub part: &'static str,
    /// The name by which gpugate knows the field. It is the same in every struct that the member was promoted from
    /// or to, and no other field has it.
    pub key: &'static str,
    pub kind: Type,
    /// How a device's value meets a wanted one. This is vk.xml's `limittype`: `max`, `min`, `bitmask` or `exact`,
    /// perhaps with `,pot` (a power of two) or `,mul` (a multiple).
    pub limit: &'static str,
}

/// The C type of a field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Bool,
    /// An unsigned integer of this many bytes.
    Unsigned(usize),
    Signed,
    Float,
    /// A set of flags. Holds the name of their enumeration, and the size in bytes.
    Flags(&'static str, usize),
    /// One value of the enumeration with this name.
    Choice(&'static str),
    Text,
    /// A UUID or LUID of this many bytes.
    Id(usize),
    /// A pointer to an array, which gpugate does not read.
    Pointer,
}

/// A C enumeration of choices or of flags.
pub(super) struct Enumeration {
    name: &'static str,
    /// What the names of its values have in common after `VK_`, such as `QUEUE_`.
    pub prefix: &'static str,
    /// The values. An alias comes after the value that it stands for.
    pub values: Vec<Enumerant>,
}

/// One value of an enumeration.
pub(super) struct Enumerant {
    /// The name in profiles and snapshots, such as `compute` for `VK_QUEUE_COMPUTE_BIT`.
    pub word: &'static str,
    pub number: i128,
    /// The versions and extensions that add the value, if it is a format that Vulkan 1.0 lacks.
    pub providers: WordList,
}

/// A capability or an extension of SPIR-V.
pub(super) struct SpirvItem {
    pub name: &'static str,
    /// The number of a capability. An extension has none.
    pub number: Option<u32>,
    /// The conditions of which any one lets a device accept it: a provider, a feature, or `PROPERTY&BITS`.
    pub enables: WordList,
}

/// The version and extensions of a device, which decide what structs and formats it has. Either may be unknown.
#[derive(Clone, Copy)]
pub(super) struct ApiSupport<'a> {
    pub version: Option<&'a Version>,
    pub extensions: Option<&'a [String]>,
}

impl<'a> ApiSupport<'a> {
    pub fn of(device: &'a Facts) -> Self {
        Self { version: device.version("version"), extensions: device.words("extensions") }
    }

    /// Tells whether the device has any provider in a list such as `1.2 VK_KHR_spirv_1_4`, if that is known.
    pub fn has_any(self, providers: &str) -> Option<bool> {
        any(providers.split(' ').map(|provider| match Version::parse(provider) {
            Some(_) if provider == "1.0" => Some(true),
            Some(wanted) => Some(*self.version? >= wanted),
            None => Some(self.extensions?.iter().any(|extension| extension == provider)),
        }))
    }

    /// Tells whether the device has a struct with the field of this key, if that is known.
    pub fn has_field(self, key: &str) -> Option<bool> {
        any(REGISTRY.holders(key).map(|(holder, _)| self.has_any(holder.providers)))
    }
}

/// Tells whether any of the answers is true, where `None` stands for unknown.
pub(super) fn any(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for answer in answers {
        match answer {
            Some(true) => return answer,
            None => result = None,
            Some(false) => {}
        }
    }
    result
}

/// Splits a text into its first word and the rest.
fn split_word(text: &'static str) -> (&'static str, &'static str) {
    text.split_once(' ').unwrap_or((text, ""))
}

/// Splits a text into its first word, its second word and the rest.
fn split_two_words(text: &'static str) -> (&'static str, &'static str, &'static str) {
    let (first, rest) = split_word(text);
    let (second, rest) = split_word(rest);
    (first, second, rest)
}

impl Registry {
    fn parse(text: &'static str) -> Self {
        let mut registry = Self::default();
        for line in text.lines() {
            let (keyword, rest) = split_word(line);
            match keyword {
                "tags" => registry.author_tags = rest,
                "instance" => registry.instance_extensions = rest,
                "enum" => {
                    let (name, prefix, _) = split_two_words(rest);
                    registry.enumerations.push(Enumeration { name, prefix, values: Vec::new() });
                }
                "features" => registry.add_struct(Role::Features, rest),
                "properties" => registry.add_struct(Role::Properties, rest),
                "queue" => registry.add_struct(Role::Queue, rest),
                "spirv" => {
                    let (name, number, enables) = split_two_words(rest);
                    registry.spirv.push(SpirvItem { name, number: number.parse().ok(), enables });
                }
                // The line is indented. All enumerations come before the first struct.
                "" if registry.structs.is_empty() => registry.add_enumerant(rest),
                "" => registry.add_field(rest),
                _ => {}
            }
        }
        registry
    }

    /// Adds a value to the last enumeration, from a line `WORD NUMBER PROVIDERS`.
    fn add_enumerant(&mut self, line: &'static str) {
        const WELL_FORMED: &str = "a generator writes the registry's extract";
        let (word, number, providers) = split_two_words(line);
        let value = Enumerant { word, number: number.parse().expect(WELL_FORMED), providers };
        self.enumerations.last_mut().expect(WELL_FORMED).values.push(value);
    }

    /// Adds a struct from a line `NAME,ALIAS STYPE PROVIDERS`, in which 0 stands for no `sType`.
    fn add_struct(&mut self, role: Role, line: &'static str) {
        let (names, structure_type, providers) = split_two_words(line);
        let position = self.structs.len();
        self.struct_positions.extend(names.split(',').map(|name| (name, position)));
        self.structs.push(Struct {
            name: names.split(',').next().unwrap_or(names),
            role,
            structure_type: structure_type.parse().ok().filter(|number| *number != 0),
            providers,
            fields: Vec::new(),
        });
    }

    /// Adds a field to the last struct, from a line `MEMBER.PART=KEY TYPE LIMIT`. All but `MEMBER` may be left out.
    fn add_field(&mut self, line: &'static str) {
        let (name, kind, limit) = split_two_words(line);
        let (path, key) = name.split_once('=').unwrap_or((name, name));
        let (member, part) = path.split_once('.').unwrap_or((path, ""));
        let position = self.structs.len() - 1;
        let fields = &mut self.structs[position].fields;
        self.field_positions.entry(key).or_default().push((position, fields.len()));
        fields.push(Field { member, part, key, kind: Type::parse(kind), limit });
    }

    /// Finds a struct by any of its names. An extension's `KHR` or `EXT` may be missing, as in early vulkaninfo.
    pub fn find(&self, name: &str) -> Option<&Struct> {
        let name = name.strip_prefix("Vk")?;
        let with_tag =
            || ["KHR", "EXT"].iter().find_map(|tag| self.struct_positions.get(&*format!("{name}{tag}")));
        Some(&self.structs[*self.struct_positions.get(name).or_else(with_tag)?])
    }

    /// Returns a struct whose name is written in gpugate's code. It panics if there is none.
    pub fn get(&self, name: &str) -> &Struct {
        self.find(name).unwrap_or_else(|| panic!("no struct {name}"))
    }

    /// Lists the structs that have the field of this key, each with that field.
    pub fn holders(&self, key: &str) -> impl Iterator<Item = (&Struct, &Field)> {
        let positions = self.field_positions.get(key).into_iter().flatten();
        positions.map(|(holder, field)| (&self.structs[*holder], &self.structs[*holder].fields[*field]))
    }

    /// Finds the field with this key, in the first struct that has it.
    pub fn field(&self, key: &str) -> Option<&Field> {
        self.holders(key).next().map(|(_, field)| field)
    }

    /// Lists the keys of all features, sorted.
    pub fn features(&self) -> Vec<&'static str> {
        let mut keys = Vec::new();
        for (key, positions) in &self.field_positions {
            let (first_holder, _) = positions[0];
            if self.structs[first_holder].role == Role::Features {
                keys.push(*key);
            }
        }
        keys.sort_unstable();
        keys
    }

    /// Returns an enumeration whose name is written in gpugate's code or in the registry. It panics if there is none.
    pub fn enumeration(&self, name: &str) -> &Enumeration {
        self.enumerations
            .iter()
            .find(|enumeration| enumeration.name == name)
            .unwrap_or_else(|| panic!("no enumeration {name}"))
    }

    pub fn is_instance_extension(&self, name: &str) -> bool {
        self.instance_extensions.split(' ').any(|extension| extension == name)
    }

    /// Removes an ending such as `_KHR` from the name of a value.
    fn without_author_tag<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once('_') {
            Some((stem, ending)) if self.author_tags.split(' ').any(|tag| tag == ending) => stem,
            _ => name,
        }
    }
}

impl Struct {
    /// Returns the member's one field, or a field for each of its parts. The slice is empty if there is no such member.
    pub fn member(&self, name: &str) -> &[Field] {
        let start = self.fields.iter().position(|field| field.member == name).unwrap_or(self.fields.len());
        let rest = &self.fields[start..];
        &rest[..rest.iter().take_while(|field| field.member == name).count()]
    }
}

impl Type {
    /// Reads a type such as `u32` or `flags:VkShaderStageFlagBits`. A feature states none, and is a bool.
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
    /// Finds a value by its name in the headers, or as any release of vulkaninfo shortens it.
    /// `VK_QUEUE_COMPUTE_BIT`, `QUEUE_COMPUTE` and `compute` all give the same.
    pub fn value(&self, name: &str) -> Option<&Enumerant> {
        // Some releases of vulkaninfo call `VK_QUEUE_SPARSE_BINDING_BIT` just `SPARSE`.
        let name = if name == "SPARSE" { "sparse_binding" } else { name };
        let name = name.strip_prefix("VK_").unwrap_or(name);
        let name = name.strip_prefix(self.prefix).unwrap_or(name);
        let name = name.strip_prefix("2_").filter(|_| self.name.ends_with("FlagBits2")).unwrap_or(name);
        let name = REGISTRY.without_author_tag(name);
        let name = name.strip_suffix("_BIT").unwrap_or(name);
        self.values.iter().find(|value| value.word.eq_ignore_ascii_case(name))
    }

    /// Returns the word of the value with this number.
    pub fn word(&self, number: i128) -> Option<&'static str> {
        self.values.iter().find(|value| value.number == number).map(|value| value.word)
    }

    /// Lists the words of the flags that are set in `bits`. A bit that has no word is left out.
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
