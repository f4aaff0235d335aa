//! Finds the names of libraries, and the paths of folders, among the constants of a program or library.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memchr::memmem::Finder;

use crate::binary::{BufferedFile, CHUNK, ObjectFile, Place, Region};
use crate::system::System;

/// The most bytes in a name or a path that is looked for.
const LONGEST_NAME: usize = 512;

/// The most names or paths that are taken from one file.
const MOST_NAMES: usize = 1024;

/// Reads the constants of files, within one limit for all of them.
pub(super) struct StringReader<'a> {
    system: &'a dyn System,
    bytes_left: u64,
    /// Whether a file was damaged or past a limit, so that some names may have been missed.
    pub is_incomplete: bool,
}

impl<'a> StringReader<'a> {
    /// Makes a reader that reads at most `limit` bytes. It skips a section that is larger than what is left of them.
    pub fn new(system: &'a dyn System, limit: u64) -> Self {
        Self { system, bytes_left: limit, is_incomplete: false }
    }

    /// Lists what looks like the name or path of a library in a file. `extension` is `.so` or `.dll`.
    pub fn library_names(&mut self, file: &Path, extension: &str) -> BTreeSet<String> {
        self.collect(file, extension.as_bytes(), |bytes, position| {
            library_names_at(bytes, position, extension.len())
        })
    }

    /// Lists the C strings in a file that are absolute paths.
    pub fn absolute_paths(&mut self, file: &Path) -> Vec<PathBuf> {
        let paths = self.collect(file, b"/", |bytes, position| {
            let starts_string = !bytes[..position].last().is_some_and(u8::is_ascii_graphic);
            let rest = &bytes[position..];
            let len = memchr::memchr(0, &rest[..rest.len().min(LONGEST_NAME)]).filter(|_| starts_string);
            len.and_then(|len| str::from_utf8(&rest[..len]).ok()).map(str::to_owned).into_iter().collect()
        });
        paths.into_iter().map(PathBuf::from).collect()
    }

    /// Gathers what `extract` makes of each place where a file's constants have `mark`.
    fn collect(
        &mut self,
        file: &Path,
        mark: &[u8],
        extract: impl Fn(&[u8], usize) -> Vec<String>,
    ) -> BTreeSet<String> {
        let (finder, mut found) = (Finder::new(mark), BTreeSet::new());
        let result = self.visit_sections(file, |section| {
            visit_marks(section, &finder, |bytes, position| {
                if found.len() < MOST_NAMES {
                    found.extend(extract(bytes, position));
                }
            })
        });
        self.is_incomplete |= result.is_err() || found.len() >= MOST_NAMES;
        found
    }

    /// Shows `visit` each section of data that fits into what is left of the limit.
    fn visit_sections(&mut self, file: &Path, mut visit: impl FnMut(Region) -> Result<()>) -> Result<()> {
        let opened = BufferedFile::open(self.system, file)?;
        let sections = ObjectFile::open(opened.region(), "", Place::Named)?.data_sections()?;
        // A file that has been stripped of its section headers is searched as a whole.
        for section in if sections.is_empty() { vec![opened.region()] } else { sections } {
            match self.bytes_left.checked_sub(section.len) {
                Some(left) => {
                    self.bytes_left = left;
                    visit(section)?;
                }
                None => self.is_incomplete = true,
            }
        }
        Ok(())
    }
}

/// Calls `visit` for each match in a region, with the bytes around it and its position among them.
fn visit_marks(region: Region, finder: &Finder, mut visit: impl FnMut(&[u8], usize)) -> Result<()> {
    let margin = LONGEST_NAME as u64;
    for start in (0..region.len).step_by(CHUNK as usize) {
        let before = start.min(margin);
        let bytes = region.up_to(start - before, before + CHUNK + 2 * margin)?;
        let in_chunk = before as usize..(before + CHUNK) as usize;
        for position in finder.find_iter(&bytes).filter(|position| in_chunk.contains(position)) {
            visit(&bytes, position);
        }
    }
    Ok(())
}

/// Lists the names that may end in the extension at `position`, with any version after it.
///
/// The text before it may be a format such as `%s/`, and Go and Rust put strings end to end. So the file's name alone,
/// and the part from its last `lib` on, are offered as well as the whole.
fn library_names_at(bytes: &[u8], position: usize, extension_len: usize) -> Vec<String> {
    let is_in_path = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-+./$".contains(byte);
    let stem_len = bytes[..position].iter().rev().take(LONGEST_NAME).take_while(is_in_path).count();
    let after = position + extension_len;
    let is_in_version = |byte: &&u8| byte.is_ascii_digit() || **byte == b'.';
    let has_version = bytes.get(after) == Some(&b'.');
    let version_len =
        if has_version { bytes[after..].iter().take(32).take_while(is_in_version).count() } else { 0 };
    let whole = String::from_utf8_lossy(&bytes[position - stem_len..after + version_len]);
    let whole = whole.trim_end_matches('.');
    let file_name = whole.rsplit('/').next().unwrap_or(whole);
    let from_lib = file_name.rfind("lib").map(|start| &file_name[start..]);
    // Words such as `array.sort` are common, and only a name with `lib` is worth a search when letters follow it.
    let is_followed_by_letter = !has_version && bytes.get(after).is_some_and(u8::is_ascii_alphabetic);
    let unless_word = [whole, file_name].into_iter().filter(|_| !is_followed_by_letter);
    unless_word.chain(from_lib).filter(|_| !file_name.starts_with('.')).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_in(bytes: &[u8]) -> Vec<String> {
        let mut names = BTreeSet::new();
        let region = Region::new(&bytes, bytes.len() as u64);
        visit_marks(region, &Finder::new(".so"), |bytes, at| names.extend(library_names_at(bytes, at, 3)))
            .unwrap();
        names.into_iter().collect()
    }

    #[test]
    fn names_are_found_in_c_strings_formats_and_strings_without_an_end() {
        assert_eq!(names_in(b"\0fast.so\0Cannot load libx.so.1.\0"), ["fast.so", "libx.so.1"]);
        assert_eq!(names_in(b"%s/libx.so\0"), ["libx.so", "s/libx.so"]);
        assert_eq!(names_in(b" failedlibx.so.12next"), ["failedlibx.so.12", "libx.so.12"]);
        assert_eq!(names_in(b"array.sort() *.so %s/.so"), [""; 0]);
    }

    #[test]
    fn a_name_is_found_across_the_border_of_two_chunks() {
        for overlap in 0..12 {
            let bytes = [&vec![0; CHUNK as usize - overlap][..], b"libx.so.12\0"].concat();
            assert_eq!(names_in(&bytes), ["libx.so.12"], "{overlap}");
        }
    }
}
