//! Files and folders on disk.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rawzip::FileReader;
use walkdir::WalkDir;

use super::object_file::Place;
use super::region::{Buffered, Region};
use super::walk::{Unread, Walk};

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
    let mut outside = HashMap::new();
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let entry = entry?;
        let name = name_within(&root, entry.path())?;
        let (mut is_file, mut is_dir) = (entry.file_type().is_file(), entry.file_type().is_dir());
        if entry.file_type().is_symlink() {
            let Ok(target) = fs::canonicalize(entry.path()) else {
                let note = if walk.is_named_as_code(&name) { Unread::add } else { Unread::mention };
                note(&mut walk.unread, &name, "a link that is broken or loops");
                continue;
            };
            // What a link names inside the folder is read under its own name.
            if let Some(own) = name_within(&root, &target).ok().or_else(|| outside.get(&target).cloned()) {
                walk.notes.alias(&name, &own);
                continue;
            }
            outside.insert(target.clone(), name.clone());
            (is_file, is_dir) = (target.is_file(), target.is_dir());
            if is_dir {
                walk.unread.add(&name, "a link to a folder elsewhere");
            }
        }
        if is_file {
            read_regular(entry.path(), &name, Place::Folder, walk).with_context(|| name.clone())?;
        } else if !is_dir {
            walk.unread.mention(&name, "not a regular file");
        }
    }
    Ok(())
}

/// With `/` between its parts on every system, as in a wheel.
fn name_within(root: &Path, path: &Path) -> Result<String> {
    Ok(Vec::from_iter(path.strip_prefix(root)?.iter().map(|part| part.to_string_lossy())).join("/"))
}

fn read_regular(path: &Path, name: &str, place: Place, walk: &mut Walk<'_>) -> Result<()> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    walk.file(Region::new(&Buffered::new(FileReader::from(file)), len), name, place)
}
