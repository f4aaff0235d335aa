//! Windows's map from names such as `api-ms-win-crt-heap-l1-1-0.dll` to the DLLs behind them.

use std::collections::BTreeMap;

use super::limits;

/// An empty host means that this edition of Windows lacks the set.
pub(super) struct ApiSets(BTreeMap<String, String>);

impl ApiSets {
    /// Reads version 6 of the `.apiset` section, which Windows 10 and 11 and Wine have.
    pub fn parse(section: &[u8]) -> Option<Self> {
        let bytes = |at: usize, len: usize| section.get(at..)?.get(..len);
        let word = |at: usize, index: usize| {
            Some(u32::from_le_bytes(bytes(at.checked_add(4 * index)?, 4)?.try_into().ok()?) as usize)
        };
        let text = |at: usize, len: usize| {
            let name = bytes(at, len).filter(|name| name.len() <= limits::NAME_BYTES)?;
            Some(encoding_rs::UTF_16LE.decode_without_bom_handling(name).0.to_lowercase())
        };
        let (version, count, entries) = (word(0, 0)?, word(0, 3)?, word(0, 4)?);
        if version != 6 || count > limits::PE_SYMBOLS {
            return None;
        }
        let sets = (0..count).map(|index| {
            let entry = entries.checked_add(24 * index)?;
            // The first host is the default. The others are for the system's own DLLs.
            let (hosts, host_count) = (word(entry, 4)?, word(entry, 5)?);
            let host = if host_count == 0 { String::new() } else { text(word(hosts, 3)?, word(hosts, 4)?)? };
            Some((text(word(entry, 1)?, word(entry, 3)?)?, host))
        });
        sets.collect::<Option<_>>().map(Self)
    }

    /// The last number of a name does not count.
    pub fn host(&self, lowercase: &str) -> Option<&str> {
        self.0.get(lowercase.rsplit_once('-')?.0).map(String::as_str)
    }
}

pub(super) fn is_api_set(lowercase: &str) -> bool {
    lowercase.starts_with("api-") || lowercase.starts_with("ext-")
}
