//! Files and folders on disk.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rawzip::FileReader;
use walkdir::WalkDir;

use super::object_file::Place;
use super::region::{Buffered, Region};
use super::walk::Walk;

pub(crate) fn walk_path(path: &Path, walk: &mut Walk<'_>) -> Result<()> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_dir() {
        // Opening a FIFO would wait for a writer, and a device may never end.
        ensure!(metadata.is_file(), "it is not a regular file or a folder");
        return read_regular(
            path,
            &path.file_name().unwrap_or_default().to_string_lossy(),
            Place::Named,
            walk,
        );
    }
    let root = fs::canonicalize(path)?;
    let mut outside = HashSet::new();
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let entry = entry?;
        let name = entry.path().strip_prefix(&root)?.to_string_lossy();
        let (mut is_file, mut is_dir) = (entry.file_type().is_file(), entry.file_type().is_dir());
        if entry.file_type().is_symlink() {
            let Ok(target) = fs::canonicalize(entry.path()) else {
                walk.unread.add(&name, "a link that is broken or loops");
                continue;
            };
            // What a link names inside the folder is read under its own name.
            if target.starts_with(&root) || !outside.insert(target.clone()) {
                continue;
            }
            (is_file, is_dir) = (target.is_file(), target.is_dir());
            if is_dir {
                walk.unread.add(&name, "a link to a folder elsewhere");
            }
        }
        if is_file {
            read_regular(entry.path(), &name, Place::Folder, walk).with_context(|| name.to_string())?;
        } else if !is_dir {
            walk.unread.add(&name, "not a regular file");
        }
    }
    Ok(())
}

fn read_regular(path: &Path, name: &str, place: Place, walk: &mut Walk<'_>) -> Result<()> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    walk.file(Region::new(&Buffered::new(FileReader::from(file)), len), name, place)
}
