//! Lists and opens the files that `--from` names. A folder stands for the files in it.

use std::collections::HashSet;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::text::{decoder, open_input};

/// One file of the input.
pub(crate) struct Source {
    /// The path `-` stands for standard input.
    path: PathBuf,
    /// Why it cannot be read, if that is known without opening it.
    problem: Option<String>,
}

/// Lists the files of `paths` in order. An empty folder stays in the list, so that it is reported.
pub(super) fn list(paths: &[PathBuf]) -> Vec<Source> {
    let mut sources = Vec::new();
    for path in paths {
        let count_before = sources.len();
        let is_folder = path != Path::new("-") && path.is_dir();
        if is_folder {
            sources.extend(files_in_folder(path));
        }
        if sources.len() == count_before {
            sources.push(Source {
                path: path.clone(),
                problem: is_folder.then(|| "the folder holds no files".to_owned()),
            });
        }
    }
    sources
}

/// Whether `path` is a folder with no files, or a file or standard input with no bytes. No input is used up.
pub(crate) fn is_empty(path: &Path) -> bool {
    match path.metadata() {
        _ if path == Path::new("-") => io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty),
        Ok(metadata) if metadata.is_dir() => files_in_folder(path).next().is_none(),
        metadata => metadata.is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0),
    }
}

/// Lists the files under `folder` by name. Hidden files are passed over, since those being written are hidden.
///
/// Links are followed, but each folder is entered once, so no machine counts twice and no web of links takes for ever.
fn files_in_folder(folder: &Path) -> impl Iterator<Item = Source> {
    let mut entered = HashSet::new();
    let is_wanted = move |entry: &DirEntry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut is_first_visit =
            || entry.path().canonicalize().is_ok_and(|real_path| entered.insert(real_path));
        !is_hidden && (!entry.file_type().is_dir() || is_first_visit())
    };
    let entries =
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted);
    entries.filter_map(|entry| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) => {
            // Opening a FIFO would wait for a writer that may never come.
            let problem = (!entry.file_type().is_file()).then(|| "it is not a regular file".to_owned());
            Some(Source { path: entry.into_path(), problem })
        }
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => {
            let problem = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
            Some(Source { path: error.path().unwrap_or(folder).to_owned(), problem: Some(problem) })
        }
    })
}

impl Source {
    /// Makes a source that only lends its name to bytes that the caller already has.
    pub fn named(name: &str) -> Self {
        Self { path: name.into(), problem: None }
    }

    fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// What a message calls it.
    pub fn name(&self) -> String {
        if self.is_stdin() { "standard input".to_owned() } else { self.path.display().to_string() }
    }

    /// The file's name without folder and extension, which names a machine that states no name.
    pub fn stem(&self) -> &str {
        if self.is_stdin() {
            "stdin"
        } else {
            self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or("unnamed")
        }
    }

    /// Its length in bytes, if it is a regular file.
    pub fn size(&self) -> Option<u64> {
        let metadata = self.path.metadata().ok().filter(|metadata| metadata.is_file() && !self.is_stdin());
        metadata.map(|metadata| metadata.len())
    }

    /// Opens it for reading, with UTF-16 turned into UTF-8.
    pub fn open(&self) -> io::Result<impl Read + Send + use<>> {
        let raw: Box<dyn Read + Send> = match &self.problem {
            Some(problem) => return Err(io::Error::other(problem.clone())),
            None if self.is_stdin() => Box::new(io::stdin()),
            None => Box::new(open_input(&self.path)?),
        };
        decoder(raw)
    }
}
