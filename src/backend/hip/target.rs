//! Reads and writes AMD's target IDs, such as `gfx90a:sramecc+:xnack-`.

use std::fmt;

use super::processors;
use crate::model::{Facts, Value};

/// A processor, and the modes that a GPU runs in or that code needs.
///
/// A mode is `None` where the ID leaves it out. Code then runs in either mode.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TargetId {
    /// The processor's name, such as `gfx90a`, or a generic one such as `gfx10-3-generic`.
    pub processor: String,
    /// Whether errors in the chip's SRAM are corrected.
    pub sramecc: Option<bool>,
    /// Whether a memory access is retried after a page fault.
    pub xnack: Option<bool>,
}

impl TargetId {
    /// Makes the ID of a processor that leaves both modes out.
    pub fn in_any_mode(processor: &str) -> Self {
        Self { processor: processor.to_owned(), sramecc: None, xnack: None }
    }

    /// Reads an ID such as `gfx90a:xnack-`. The modes may come in any order, but each only once.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        let mut id = Self::in_any_mode(parts.next().filter(|name| is_processor(name))?);
        for part in parts {
            let is_on = part.ends_with('+');
            let mode = match part.strip_suffix(['+', '-'])? {
                "sramecc" => &mut id.sramecc,
                "xnack" => &mut id.xnack,
                _ => return None,
            };
            if mode.replace(is_on).is_some() {
                return None;
            }
        }
        Some(id)
    }

    /// Makes a device's ID, with the modes that its chip has, as far as they are known.
    ///
    /// Gives `None` if its target is unknown, or is text that names no processor, so the result is safe to put into a
    /// command.
    pub fn of_device(facts: &Facts) -> Option<Self> {
        let name = facts.text("target").filter(|name| is_processor(name))?;
        let chip = processors::find(name);
        // For a chip that gpugate does not know, only a mode that is on shows that the chip has that mode.
        let mode = |key, has_mode: Option<bool>| facts.flag(key).filter(|is_on| has_mode.unwrap_or(*is_on));
        Some(Self {
            processor: name.to_owned(),
            sramecc: mode("sramecc", chip.map(|chip| chip.has_sramecc)),
            xnack: mode("xnack", chip.map(|chip| chip.has_xnack)),
        })
    }

    /// Sets a device's `target`, and the modes that the ID states.
    pub fn describe(&self, facts: &mut Facts) {
        facts.set("target", Value::text(&self.processor));
        for (key, mode) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(is_on) = mode {
                facts.set(key, Value::Bool(is_on));
            }
        }
    }
}

/// Recognises a processor's name by its shape, so that a chip that is newer than gpugate is one too. Tools call a CPU
/// `gfx000`, which is refused.
fn is_processor(name: &str) -> bool {
    regex!(r"^gfx(?:[1-9][0-9]?[0-9a-f]{2}|[1-9][0-9]?(?:-[0-9])?-generic)$").is_match(name)
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, mode) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(is_on) = mode {
                write!(f, ":{name}{}", if is_on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_read_in_any_order_and_written_in_one() {
        let respelt = |text| TargetId::parse(text).map(|id| id.to_string());
        assert_eq!(respelt("gfx90a:xnack-:sramecc+").unwrap(), "gfx90a:sramecc+:xnack-");
        assert_eq!(respelt("gfx10-3-generic").unwrap(), "gfx10-3-generic");
        for text in ["", "gfx000", "gfx11", "sm_80", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx90a:ecc+"] {
            assert_eq!(respelt(text), None, "{text}");
        }
    }
}
