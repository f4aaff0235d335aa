//! A lower bound, as a line of a profile.

use crate::model::Value;
use crate::model::bytes::{self, GIB, KIB, MIB};

pub(super) fn at_least(key: &str, lowest: &Value) -> String {
    let Value::Size(size) = lowest else { return format!("{key} = \">= {lowest}\"\n") };
    // Drivers keep a little memory back, and how much varies with their version.
    let units = [("GiB", GIB), ("MiB", MIB), ("KiB", KIB)];
    let (unit, scale) = units.into_iter().find(|(_, scale)| *size >= 2 * scale).unwrap_or(("B", 1));
    let note = (size % scale != 0).then(|| format!("  # {}, rounded down", bytes::show(*size)));
    format!("{key} = \">= {} {unit}\"{}\n", size / scale, note.unwrap_or_default())
}
