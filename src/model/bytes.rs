//! Parses and shows sizes in bytes, with their units.

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;
const TIB: u64 = 1 << 40;

const BINARY_UNITS: [(&str, u64); 4] = [("TiB", TIB), ("GiB", GIB), ("MiB", MIB), ("KiB", KIB)];
const DECIMAL_UNITS: [(&str, u64); 5] =
    [("TB", 1_000_000_000_000), ("GB", 1_000_000_000), ("MB", 1_000_000), ("KB", 1_000), ("B", 1)];

/// Reads `8 GiB` or `1.5GB`. A fraction of a byte rounds up. The error says how to fix the text.
pub(crate) fn parse(text: &str) -> Result<u64, String> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(unit_start.unwrap_or(text.len()));
    let unit = unit.trim();
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() || fraction.contains('.') {
        return Err(format!("`{text}` is not a size such as `8 GiB`"));
    }
    let mut units = BINARY_UNITS.iter().chain(&DECIMAL_UNITS);
    let scale = match units.find(|(name, _)| name.eq_ignore_ascii_case(unit)) {
        Some((_, scale)) => *scale,
        None if number == "0" && unit.is_empty() => 1,
        None => return Err(unit_mistake(number, unit)),
    };
    // It counts in whole numbers, since a float would lose bytes.
    let exact = || {
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
        u64::try_from(digits.checked_mul(scale.into())?.div_ceil(divisor)).ok()
    };
    exact().ok_or_else(|| format!("`{text}` is too large, or has too many digits"))
}

/// Says what to write in place of a `unit` that is missing, ambiguous or unknown.
fn unit_mistake(number: &str, unit: &str) -> String {
    let upper = unit.to_uppercase();
    match upper.strip_suffix('I').unwrap_or(&upper) {
        "" => format!("`{number}` has no unit: write `{number} GiB`, `{number} MiB` or `{number} B`"),
        prefix @ ("K" | "M" | "G" | "T") => {
            format!("`{unit}` is ambiguous: write `{number} {prefix}iB` or `{number} {prefix}B`")
        }
        _ => format!("`{unit}` is not a unit: use B, KiB, MiB, GiB, TiB, KB, MB, GB or TB"),
    }
}

/// Writes a size as `1023.7 MiB`, to one decimal place. A whole number of the unit has no decimals.
pub(crate) fn show(size: u64) -> String {
    match BINARY_UNITS.iter().find(|(_, scale)| size >= *scale) {
        None => format!("{size} B"),
        Some((unit, scale)) if size.is_multiple_of(*scale) => format!("{} {unit}", size / scale),
        Some((unit, scale)) => format!("{:.1} {unit}", size as f64 / *scale as f64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_exact() {
        assert_eq!(parse("8 GiB"), Ok(8 * GIB));
        assert_eq!(parse("1.5gib"), Ok(1536 * MIB));
        assert_eq!(parse("80 GB"), Ok(80_000_000_000));
        assert_eq!(parse("0.1 KiB"), Ok(103));
        assert_eq!(parse("18446744073709551615 B"), Ok(u64::MAX));
    }

    #[test]
    fn ambiguous_sizes_are_refused_with_the_fix() {
        assert!(parse("8G").unwrap_err().contains("`8 GiB` or `8 GB`"));
        assert!(parse("8 Gi").unwrap_err().contains("`8 GiB`"));
        assert!(parse("8").unwrap_err().contains("no unit"));
        assert!(parse("99999999 TiB").unwrap_err().contains("too large"));
        assert!(parse("1.2.3 GiB").is_err());
        assert!(parse("-1 GiB").is_err());
    }

    #[test]
    fn sizes_show_in_binary_units() {
        assert_eq!(show(1_073_414_144), "1023.7 MiB");
        assert_eq!(show(2 * GIB), "2 GiB");
        assert_eq!(show(512), "512 B");
    }
}
