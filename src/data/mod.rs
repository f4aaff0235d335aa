//! The way in to the knowledge under `data/`, which the build script turns into Rust.
//!
//! The struct for a table's rows, and the functions that search it, stand in the module that knows the subject.
//! Only the table of wheels is here, since several modules read it.

pub(crate) mod wheels;

/// Gives the rows of `data/NAME.toml` as a `&'static [ROW]`. The fields of `ROW` are the file's columns.
macro_rules! rows {
    ($name:literal, $row:ty) => {{
        type Row = $row;
        include!(concat!(env!("OUT_DIR"), "/data/", $name, ".rs"))
    }};
}
pub(crate) use rows;

/// Gives the text of a file under `data/` that is no TOML table.
macro_rules! text {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/data/", $path))
    };
}
pub(crate) use text;
