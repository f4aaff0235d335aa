//! The entries of an ELF file's dynamic section.

use object::elf;

/// Each entry's tag and value, in the order of the file.
pub(super) struct Tags(pub Vec<(elf::DynamicTag, u64)>);

impl Tags {
    /// The loaders keep the last of a tag that is repeated.
    pub fn get(&self, wanted: elf::DynamicTag) -> Option<u64> {
        self.0.iter().rfind(|(tag, _)| *tag == wanted).map(|(_, value)| *value)
    }

    /// The value of a tag, or zero if the file does not have it.
    pub fn number(&self, tag: elf::DynamicTag) -> u64 {
        self.get(tag).unwrap_or(0)
    }

    pub fn has_flag_1(&self, flag: elf::DynamicFlags1) -> bool {
        self.number(elf::DT_FLAGS_1) & flag.0 != 0
    }

    /// Whether the file asks for its functions to be looked up as it loads, and not at their first call.
    pub fn binds_now(&self) -> bool {
        self.get(elf::DT_BIND_NOW).is_some()
            || self.number(elf::DT_FLAGS) & elf::DF_BIND_NOW.0 != 0
            || self.has_flag_1(elf::DF_1_NOW)
    }
}
