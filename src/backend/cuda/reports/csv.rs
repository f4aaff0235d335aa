//! `nvidia-smi --query-gpu=... --format=csv`. With `noheader`, the command line names the columns.

use regex::Regex;

use super::listing::{Gpu, Listing, Source};
use super::{health, smi};
use crate::backend::cuda::facts::{DEVICE, PLATFORM, SMI_CSV};
use crate::model::{Fact, Kind, Level};
use crate::paste::{ReportError, ReportText, labelled, values, within_device_limit};

macro_rules! column {
    () => {
        r#"(?:" ?)?[a-z][A-Za-z0-9_.]*(?: \[[A-Za-z%/]+\])?"?"#
    };
}

/// A column that no other program's CSV is likely to have.
macro_rules! telling_column {
    () => {
        r#"(?:" ?)?(?:compute_cap|driver_version|(?:memory|pci|pcie|mig|ecc|utilization|temperature|power)\.[A-Za-z0-9_.]+(?: \[[A-Za-z%/]+\])?)"?"#
    };
}

/// The command, or a header.
#[rustfmt::skip]
pub(crate) fn opening() -> &'static Regex {
    regex!(concat!(
        r#"(?:--format[= ][a-z,]+ )?--query-gpu[= ]["']?[A-Za-z0-9_.,]+["']?(?:(?: \\[ \n]| )-[-a-z]+(?:[= ][a-z0-9,]+)?)*"#,
        "|(?:", column!(), "[,;] ?)+", telling_column!(), "(?:[,;] ?", column!(), ")*",
        "|", telling_column!(), "(?:[,;] ?", column!(), ")+",
        "|(?:index, )?(?:name, uuid|uuid, name|index, name|index, uuid)(?:, ", column!(), ")*",
        "|(?m:^)", telling_column!(), "(?m:$)",
    ))
}

struct Column<'a> {
    name: &'a str,
    fact: Option<(Level, &'static Fact)>,
    has_unit: bool,
}

impl<'a> Column<'a> {
    fn new(heading: &'a str) -> Self {
        let heading = heading.trim_matches([' ', '"', '\'']);
        let name = heading.split(' ').next().unwrap_or(heading);
        let fact = [&PLATFORM, &DEVICE].into_iter().find_map(|table| {
            labelled(table, SMI_CSV).find(|(label, _)| *label == name).map(|(_, fact)| (table.level, fact))
        });
        Self { name, fact, has_unit: heading.contains('[') || name.starts_with("memory.") }
    }

    fn states(&self, key: &str) -> bool {
        self.fact.is_some_and(|(_, fact)| fact.key == key)
    }
}

/// `None` if no row follows: the words were only mentioned.
pub(crate) fn read(report: ReportText<'_>, is_selection: bool) -> Result<Option<Listing>, ReportError> {
    // nvidia-smi has about 250 fields.
    const MOST_COLUMNS: usize = 1000;
    let Some(opening) = opening().find(report.text) else { return Ok(None) };
    let mut rows = &report.text[opening.end()..];
    let command = opening.as_str().split_once("--query-gpu").map(|(_, rest)| &rest[1..]);
    let header = command.map_or(opening.as_str(), |command| command.split(' ').next().unwrap_or(command));
    if command.is_some() && !opening.as_str().contains("noheader") {
        // A header with a telling column starts a report of its own.
        let Some(rest) = rows.trim_start().strip_prefix("name\n").filter(|_| header.ends_with("name")) else {
            return Ok(None);
        };
        rows = rest;
    }
    // Between a command and its rows, a guide may have a line such as `Output:`.
    if let Some(caption) = regex!(r"^\n+[^,\n]{1,60}:\n").find(rows).filter(|_| command.is_some()) {
        rows = &rows[caption.end() - 1..];
    }
    let delimiter = if header.contains(';') { b';' } else { b',' };
    let columns: Vec<Column<'_>> = header.split([',', ';']).take(MOST_COLUMNS).map(Column::new).collect();
    let restored = rows.strip_prefix(' ').map(|rows| restore_rows(rows, &columns));
    let rows = restored.as_deref().unwrap_or(rows).trim_start();
    // People leave out the last newline, so an open last row counts if its last cell looks whole.
    let open = report.open && !rows.ends_with('\n');
    let mut is_whole = !is_selection && !regex!(r" (?:-i|--id)[= ]").is_match(opening.as_str());

    let mut listing = Listing::new(Source::Nvml);
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter);
    let mut reader = builder.from_reader(rows.as_bytes());
    let mut row = csv::StringRecord::new();
    while reader.read_record(&mut row).unwrap_or(false) {
        let is_open = open && reader.position().byte() >= rows.len() as u64;
        let cut = is_open && !row.iter().next_back().zip(columns.last()).is_some_and(looks_whole);
        let gpu = (row.len() == columns.len()).then(|| read_row(&row, &columns, cut, &mut listing)).flatten();
        let Some(gpu) = gpu else {
            is_whole &= !is_open || (row.len() == 1 && row[0].contains(['$', '>', '#']));
            break;
        };
        // With `--loop` the GPUs come again and again.
        if let Some(first) = listing.gpus.first() {
            let same = |key| Some(first.facts.text(key)? == gpu.facts.text(key)?);
            match first.index.map(|index| gpu.index == Some(index)).or(same("pci_address")).or(same("uuid")) {
                Some(true) => break,
                None if listing.count == Some(listing.gpus.len()) => break,
                None if listing.count.is_none()
                    && columns.iter().any(|column| column.name == "timestamp") =>
                {
                    is_whole = false;
                    break;
                }
                _ => {}
            }
        }
        is_whole &= !cut;
        listing.gpus.push(gpu);
        within_device_limit(listing.gpus.len())?;
    }
    Ok((!listing.gpus.is_empty()).then(|| listing.closed(is_whole)))
}

fn looks_whole((cell, column): (&str, &Column<'_>)) -> bool {
    match column.fact {
        _ if cell.ends_with(']') => true,
        Some((_, fact)) if fact.key == "driver_version" => {
            cell.split_once('.').is_some_and(|_| cell.rsplit('.').next().is_some_and(|last| last.len() >= 2))
        }
        Some((_, fact)) if fact.key == "uuid" => cell.len() == 40,
        Some((_, fact)) if fact.kind == Kind::Version => values::version(cell).is_some(),
        Some((_, fact)) if fact.kind == Kind::Size => cell.ends_with("MiB"),
        Some((_, fact)) if fact.kind == Kind::Bool => values::switch(cell).is_some(),
        Some(_) => false,
        None => !cell.is_empty(),
    }
}

/// `None` if the line is no row, or lacks the MIG mode that it should have.
fn read_row(
    row: &csv::StringRecord,
    columns: &[Column<'_>],
    cut: bool,
    listing: &mut Listing,
) -> Option<Gpu> {
    let mut gpu = Gpu::new(None);
    let mut platform = listing.platform.clone();
    for (column, cell) in columns.iter().zip(row).take(columns.len() - usize::from(cut)) {
        let cell = cell.trim_matches('"');
        health::record_cell(&mut gpu.facts, column.name, cell);
        let is_figure = cell.starts_with(|c: char| c.is_ascii_digit() || c == '[') || cell == "N/A";
        match (column.name, column.fact) {
            ("index", _) => gpu.index = Some(values::count(cell)?),
            ("count", _) => listing.count = values::count(cell),
            (_, Some((_, fact))) if fact.key == "name" && !is_name(cell, columns.len()) => return None,
            (_, Some((_, fact))) if matches!(fact.kind, Kind::Size | Kind::Version) && !is_figure => {
                return None;
            }
            (_, Some((Level::Platform, fact))) => smi::record(&mut platform, fact, cell),
            // With `nounits`.
            (_, Some((_, fact))) if fact.kind == Kind::Size && !cell.ends_with('B') => {
                smi::record(&mut gpu.facts, fact, &format!("{cell} MiB"));
            }
            (_, Some((_, fact))) => smi::record(&mut gpu.facts, fact, cell),
            _ => {}
        }
    }
    let lacks_mig = cut && columns.last()?.states("mig");
    let is_empty = gpu.facts.is_empty() && platform.is_empty() && gpu.index.is_none();
    listing.platform = platform;
    (!lacks_mig && !is_empty).then_some(gpu)
}

/// Under a column of names alone, nothing else tells a row from the prose that follows.
fn is_name(cell: &str, columns: usize) -> bool {
    const BRANDS: [&str; 7] = ["NVIDIA ", "GeForce ", "Tesla ", "Quadro ", "TITAN ", "GRID ", "A100-"];
    !cell.is_empty() && (columns > 1 || BRANDS.iter().any(|brand| cell.starts_with(brand)))
}

/// Puts back the line breaks of rows that were run together: each is inside a cell that holds the
/// end of one row and the start of the next.
fn restore_rows(text: &str, columns: &[Column<'_>]) -> String {
    let [first, .., last] = columns else { return text.to_owned() };
    let mut restored = String::with_capacity(text.len());
    let mut cells = text.split(", ").enumerate().peekable();
    while let Some((position, cell)) = cells.next() {
        restored.push_str(if position > 0 { ", " } else { "" });
        let gaps = || cell.match_indices(' ').map(|(at, _)| at);
        let end = if position == 0 || position % (columns.len() - 1) != 0 {
            None
        } else if cell.starts_with('[') {
            cell.find("] ").map(|at| at + 1)
        } else if last.states("name") {
            let has_unit = first.has_unit || first.name == "timestamp";
            gaps().nth_back(usize::from(has_unit)).filter(|_| cells.peek().is_some())
        } else {
            let has_unit = regex!(r"^[0-9.]+ (?:MiB|MHz|W|%)(?: |$)|^Not |^[0-9/]{10} ").is_match(cell);
            gaps().nth(usize::from(has_unit))
        };
        match end {
            Some(at) => restored.extend([&cell[..at], "\n", &cell[at + 1..]]),
            None => restored.push_str(cell),
        }
    }
    restored
}
