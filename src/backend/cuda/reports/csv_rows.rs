//! Reads one row of nvidia-smi's CSV, such as `0, Tesla T4, 15360 MiB`, and tells rows from prose.

use std::borrow::Cow;

use super::gpu::Gpu;
use super::listing::Listing;
use super::{health, smi};
use crate::backend::cuda::facts::{DEVICE, PLATFORM, SMI_CSV};
use crate::model::{Fact, Facts, Kind, Level, Value, ValueRange};
use crate::paste::{labelled, values};

/// The words that the name of an NVIDIA GPU starts with.
const BRANDS: [&str; 7] = ["NVIDIA ", "GeForce ", "Tesla ", "Quadro ", "TITAN ", "GRID ", "A100-"];

/// One column, as the header or the command's `--query-gpu` names it.
pub(super) struct Column<'a> {
    /// Its name without a unit, such as `memory.total`.
    pub name: &'a str,
    /// The fact that its cells state, if there is one.
    fact: Option<(Level, &'static Fact)>,
    /// Whether its cells may end in a space and a unit.
    has_unit: bool,
}

impl<'a> Column<'a> {
    pub fn new(heading: &'a str) -> Self {
        let heading = heading.trim_matches([' ', '"', '\'']);
        let name = heading.split(' ').next().unwrap_or(heading);
        let fact = [&PLATFORM, &DEVICE].into_iter().find_map(|table| {
            labelled(table, SMI_CSV).find(|(label, _)| *label == name).map(|(_, fact)| (table.level, fact))
        });
        Self { name, fact, has_unit: heading.contains('[') || name.starts_with("memory.") }
    }

    /// Whether its cells state the fact with this key.
    pub fn states(&self, key: &str) -> bool {
        self.fact.is_some_and(|(_, fact)| fact.key == key)
    }
}

/// Whether `line` is a row, or a piece of one, whatever its columns.
pub(super) fn looks_like_row(line: &str) -> bool {
    let cells = regex!(concat!(
        r"[0-9] ?Mi?B|^MiB|GPU-[0-9a-f]|ERR!|\[(?:N/A|Not Supported|Unknown Error|GPU [a-z ]+|Insufficient [A-Za-z]+)\]",
        r#"|^"?[0-9][0-9./: ]*(?:%|W|MHz)?"?(?:[,;]|$)|[,;] ?[0-9][0-9.]*(?: %| W| MHz)?(?:[,;]|$)|^,"#,
    ));
    !is_prose(line)
        && (cells.is_match(line)
            || BRANDS.iter().any(|brand| line.trim_start_matches('"').starts_with(brand)))
}

/// Whether `line` reads like a sentence: it has two lower-case words in a row, or ends as a sentence does.
pub(super) fn is_prose(line: &str) -> bool {
    regex!(r"^[^\[]*(?:^| )[a-z']{2,},? [a-z']{2,}(?:[ ,.:?!]|$)|[a-z][.:?]$").is_match(line)
}

/// Whether the form of `cell` shows that it is not cut.
pub(super) fn looks_whole(cell: &str, column: &Column<'_>) -> bool {
    match column.fact {
        _ if cell.ends_with(']') => true,
        Some((_, fact)) if fact.key == "driver_version" => {
            cell.rsplit_once('.').is_some_and(|(_, last)| last.len() >= 2)
        }
        Some((_, fact)) if fact.key == "uuid" => cell.len() == 40,
        Some((_, fact)) if fact.kind == Kind::Version => values::version(cell).is_some(),
        Some((_, fact)) if fact.kind == Kind::Size => cell.ends_with("MiB"),
        Some((_, fact)) if fact.kind == Kind::Bool => values::switch(cell).is_some(),
        Some(_) => false,
        None => !cell.is_empty(),
    }
}

/// Reads a row's GPU, and adds what it says of the machine to `listing`. With `is_cut` the last cell is left out.
/// Returns `None` if the line is no row, or if the cut took its MIG mode.
pub(super) fn read_row(
    row: &csv::StringRecord,
    columns: &[Column<'_>],
    is_cut: bool,
    listing: &mut Listing,
) -> Option<Gpu> {
    let mut gpu = Gpu::new(None);
    let mut platform = listing.platform.clone();
    let whole_cells = if is_cut { columns.len() - 1 } else { columns.len() };
    for (column, cell) in columns.iter().zip(row).take(whole_cells) {
        let cell = &*with_last_zero(cell.trim_matches('"'), column);
        health::record_cell(&mut gpu.facts, column.name, cell);
        let is_figure =
            cell.starts_with(|c: char| c.is_ascii_digit() || c == '[') || matches!(cell, "N/A" | "ERR!");
        match (column.name, column.fact) {
            ("index", _) => gpu.index = Some(values::count(cell)?),
            (_, Some((_, fact))) if fact.key == "uuid" && cell.contains(' ') && !cell.starts_with('[') => {
                return None;
            }
            ("count", _) => listing.count = values::count(cell),
            (_, Some((_, fact))) if fact.key == "name" && !is_name(cell, columns.len()) => return None,
            (_, Some((_, fact))) if matches!(fact.kind, Kind::Size | Kind::Version) && !is_figure => {
                return None;
            }
            (_, Some((Level::Platform, fact))) => smi::record(&mut platform, fact, cell),
            // Under `nounits`, a size is a bare number of MiB.
            (_, Some((_, fact))) if fact.kind == Kind::Size && !cell.ends_with('B') => {
                smi::record(&mut gpu.facts, fact, &format!("{cell} MiB"));
            }
            (_, Some((_, fact))) => smi::record(&mut gpu.facts, fact, cell),
            _ => {}
        }
    }
    // nvidia-smi shows no utilization for a GPU in MIG mode.
    let lacks_utilization =
        |(column, cell): (&Column<'_>, &str)| column.name == "utilization.gpu" && cell.contains("N/A");
    if columns.iter().zip(row).any(lacks_utilization) && smi::may_offer_nothing(&gpu.facts) {
        make_memory_an_upper_bound(&mut gpu.facts);
    }
    let lacks_mig = is_cut && columns.last()?.states("mig");
    let is_empty = gpu.facts.is_empty() && platform.is_empty() && gpu.index.is_none();
    listing.platform = platform;
    (!lacks_mig && !is_empty).then_some(gpu)
}

/// Turns the memory figures into upper bounds, for a GPU that is probably split. A program gets only an
/// instance's share of it.
fn make_memory_an_upper_bound(gpu: &mut Facts) {
    for key in ["memory", "free_memory"] {
        if let Some(whole) = gpu.value(key).cloned() {
            gpu.remove(key);
            gpu.set_range(key, ValueRange { least: Value::Size(0), most: Some(whole) });
        }
    }
}

/// Restores the last zero of `9.0` and `576.80`, which a spreadsheet takes for numbers.
fn with_last_zero<'a>(cell: &'a str, column: &Column<'_>) -> Cow<'a, str> {
    if column.states("compute_capability") && regex!(r"^[0-9]{1,2}$").is_match(cell) {
        format!("{cell}.0").into()
    } else if column.states("driver_version") && regex!(r"^[0-9]{3}[.,][0-9]$").is_match(cell) {
        format!("{cell}0").into()
    } else {
        cell.into()
    }
}

/// Whether `cell` can be a GPU's name. Under a column of names alone it must have a brand, since nothing else
/// tells a row from the prose that follows.
fn is_name(cell: &str, columns: usize) -> bool {
    let is_branded = BRANDS.iter().any(|brand| cell.starts_with(brand));
    // Words before a brand, or marks, are the prefix of a log or host.
    let is_prefixed =
        cell.contains([':', '|', '>']) || (!is_branded && BRANDS.iter().any(|brand| cell.contains(brand)));
    !cell.is_empty() && !is_prefixed && !is_prose(cell) && (columns > 1 || is_branded)
}

/// Puts back the line breaks of rows that were run together: each is inside a cell that holds the
/// end of one row and the start of the next.
pub(super) fn restore_rows(text: &str, columns: &[Column<'_>]) -> String {
    let [first, .., last] = columns else { return text.to_owned() };
    let mut restored = String::with_capacity(text.len());
    let mut cells = text.split(", ").enumerate().peekable();
    while let Some((position, cell)) = cells.next() {
        if position > 0 {
            restored.push_str(", ");
        }
        let spaces = || cell.match_indices(' ').map(|(at, _)| at);
        // Rows share a cell, so each row after the first adds one cell fewer than there are columns.
        let joins_two_rows = position > 0 && position % (columns.len() - 1) == 0;
        let end = if !joins_two_rows {
            None
        } else if cell.starts_with('[') {
            cell.find("] ").map(|at| at + 1)
        } else if last.states("name") {
            // A name has any number of words, so count back over the first value of the next row, if there is one.
            let next_has_two_words = first.has_unit || first.name == "timestamp";
            let spaces_in_next = if next_has_two_words { 1 } else { 0 };
            spaces().nth_back(spaces_in_next).filter(|_| cells.peek().is_some())
        } else {
            let has_two_words = regex!(r"^[0-9.]+ (?:MiB|MHz|W|%)(?: |$)|^Not |^[0-9/]{10} ").is_match(cell);
            let spaces_in_value = if has_two_words { 1 } else { 0 };
            spaces().nth(spaces_in_value)
        };
        match end {
            Some(at) => restored.extend([&cell[..at], "\n", &cell[at + 1..]]),
            None => restored.push_str(cell),
        }
    }
    restored
}
