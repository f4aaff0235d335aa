//! Turns a TOML file of `data/` into Rust. `data/README.md` describes the files.
//!
//! ```toml
//! source = "NVIDIA's release notes"
//! columns.cuda = "version"
//! columns.driver = "optional text"
//! rows = [{ cuda = "13.0", driver = "580" }]
//! ```
//!
//! This becomes `&[Row { cuda: (13, 0), driver: Some("580") }]`. The macros of `src/data/mod.rs` say which
//! struct `Row` is, so the compiler checks the columns against that struct's fields.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};
use walkdir::WalkDir;

use crate::Result;
use crate::columns::{CellWriter, constant_name, text_of};

/// The name of the file that holds the settings which all tables of its folder have in common.
const FOLDER_SETTINGS: &str = "columns.toml";

/// The keys that a file may have at its top level.
const KEYS: [&str; 6] = ["source", "columns", "defaults", "shared", "constants_named_by", "rows"];

/// Lists the tables, such as `data/cuda/releases.toml`.
pub fn paths() -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in WalkDir::new("data").sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "toml") && !path.ends_with(FOLDER_SETTINGS) {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// Gives the Rust code of a table: an expression for the slice of its rows, or a constant for each row.
pub fn to_rust(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path)?;
    let settings_path = path.with_file_name(FOLDER_SETTINGS);
    let settings_text =
        if settings_path.exists() { fs::read_to_string(settings_path)? } else { String::new() };
    let table = Table::parse(&text, &settings_text)?;

    let mut cells = CellWriter::new(table.section("shared"));
    let (mut constants, mut elements) = (String::new(), String::new());
    for row in table.setting("rows").and_then(DeValue::as_array).ok_or("it has no list of `rows`")?.iter() {
        let line = text[..row.span().start].matches('\n').count() + 1;
        let row = row.get_ref().as_table().ok_or("a row must be a table")?;
        let literal =
            table.struct_literal(row, &mut cells).map_err(|error| format!("line {line}: {error}"))?;
        if let Some(column) = table.setting("constants_named_by") {
            let name = value_in(row, text_of(column)?).ok_or(format!("line {line}: the row has no name"))?;
            let name = constant_name(text_of(name)?);
            writeln!(constants, "pub(crate) const {name}: &Row = &{literal};")?;
            writeln!(elements, "{name},")?;
        } else {
            writeln!(elements, "{literal},")?;
        }
    }
    let functions = cells.pattern_functions();
    if constants.is_empty() {
        Ok(format!("{{\n{functions}&[\n{elements}]\n}}\n"))
    } else {
        Ok(format!("{functions}{constants}pub(crate) const ALL: &[&Row] = &[\n{elements}];\n"))
    }
}

/// A parsed table, with the settings that it takes from its folder.
struct Table<'a> {
    file: DeTable<'a>,
    folder: DeTable<'a>,
}

impl<'a> Table<'a> {
    fn parse(text: &'a str, settings_text: &'a str) -> Result<Self> {
        let file = DeTable::parse(text)?.into_inner();
        let folder = DeTable::parse(settings_text)
            .map_err(|error| format!("{FOLDER_SETTINGS}: {error}"))?
            .into_inner();
        if let Some((key, _)) = entries(&file).chain(entries(&folder)).find(|(key, _)| !KEYS.contains(key)) {
            return Err(format!("`{key}` is none of {}", KEYS.join(", ")).into());
        }
        if value_in(&file, "source").and_then(DeValue::as_str).is_none_or(str::is_empty) {
            return Err("it does not name its `source`".into());
        }
        Ok(Self { file, folder })
    }

    /// Looks up a top-level key in the file, and then in the folder's settings.
    fn setting(&self, key: &str) -> Option<&DeValue<'a>> {
        value_in(&self.file, key).or(value_in(&self.folder, key))
    }

    /// Lists the entries of a section such as `defaults`: first the file's, then the folder's.
    fn section(&self, name: &str) -> Vec<(&str, &DeValue<'a>)> {
        let sections =
            [&self.file, &self.folder].into_iter().filter_map(|table| value_in(table, name)?.as_table());
        sections.flat_map(entries).collect()
    }

    /// Writes one row as `Row { column: value, ... }`.
    fn struct_literal(&self, row: &DeTable<'a>, cells: &mut CellWriter<'_>) -> Result<String> {
        let (columns, defaults) = (self.section("columns"), self.section("defaults"));
        let is_column = |key: &str| columns.iter().any(|(column, _)| *column == key);
        if let Some((key, _)) = entries(row).chain(defaults.iter().copied()).find(|(key, _)| !is_column(key))
        {
            return Err(format!("there is no column `{key}`").into());
        }
        let mut fields = String::new();
        for (column, kind) in &columns {
            let default = defaults.iter().find(|(key, _)| key == column).map(|(_, value)| *value);
            let cell = cells.write(text_of(kind)?, value_in(row, column).or(default));
            write!(fields, "{column}: {}, ", cell.map_err(|error| format!("`{column}`: {error}"))?)?;
        }
        Ok(format!("Row {{ {fields}}}"))
    }
}

fn value_in<'t, 'a>(table: &'t DeTable<'a>, key: &str) -> Option<&'t DeValue<'a>> {
    table.get(key).map(|value| value.get_ref())
}

fn entries<'t, 'a>(table: &'t DeTable<'a>) -> impl Iterator<Item = (&'t str, &'t DeValue<'a>)> {
    table.iter().map(|(key, value)| (key.get_ref().as_ref(), value.get_ref()))
}
