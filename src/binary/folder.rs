//! Starts a walk at a file or folder of a system, and decides what becomes of the links in a folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::object_file::Place;
use super::region::BufferedFile;
use super::walk::Walk;
use crate::system::{FileKind, FolderWalk, System};

impl Walk<'_> {
    /// Shows the visitors the file at `path`, or every file under it if it is a folder.
    pub fn read_path(&mut self, system: &dyn System, path: &Path) -> Result<()> {
        let metadata = system.metadata(path)?;
        if metadata.is_folder() {
            return self.read_folder(system, &system.canonical_path(path)?);
        }
        // Opening a FIFO would wait for a writer, and a device may never end.
        ensure!(metadata.is_file(), "it is not a regular file or a folder");
        self.read_regular_file(
            system,
            path,
            &path.file_name().unwrap_or_default().to_string_lossy(),
            Place::Named,
        )
    }

    /// Reads every file under `folder`, whose path must be canonical.
    fn read_folder(&mut self, system: &dyn System, folder: &Path) -> Result<()> {
        // For each file outside the folder that a link leads to, this has the name of the first such link.
        let mut first_links: HashMap<PathBuf, String> = HashMap::new();
        for entry in FolderWalk::new(system, folder) {
            let entry = entry?;
            let name = name_within(folder, &entry.path)?;
            let mut kind = entry.kind;
            if kind == FileKind::Link {
                let Ok(target) = system.canonical_path(&entry.path) else {
                    self.note_broken_link(&name);
                    continue;
                };
                // A file is read once: under its own name if it is inside the folder, or else under its first link's.
                if let Some(read_as) =
                    name_within(folder, &target).ok().or_else(|| first_links.get(&target).cloned())
                {
                    self.notes.record_link(&name, &read_as);
                    continue;
                }
                kind = system.metadata(&target).map_or(FileKind::Special, |metadata| metadata.kind);
                first_links.insert(target, name.clone());
                if kind == FileKind::Folder {
                    self.unread.add(&name, "a link to a folder elsewhere");
                }
            }
            match kind {
                FileKind::File => {
                    self.read_regular_file(system, &entry.path, &name, Place::Folder).context(name)?
                }
                FileKind::Folder => {}
                FileKind::Link | FileKind::Special => self.unread.mention(&name, "not a regular file"),
            }
        }
        Ok(())
    }

    fn note_broken_link(&mut self, name: &str) {
        const REASON: &str = "a link that is broken or loops";
        if self.is_named_as_code(name) {
            self.unread.add(name, REASON);
        } else {
            self.unread.mention(name, REASON);
        }
    }

    fn read_regular_file(
        &mut self,
        system: &dyn System,
        path: &Path,
        name: &str,
        place: Place,
    ) -> Result<()> {
        self.file(BufferedFile::open(system, path)?.region(), name, place)
    }
}

/// Returns a path relative to `folder`, with `/` between its parts on every system, as in a wheel.
fn name_within(folder: &Path, path: &Path) -> Result<String> {
    let parts: Vec<_> = path.strip_prefix(folder)?.iter().map(|part| part.to_string_lossy()).collect();
    Ok(parts.join("/"))
}
