//! Reads pip's requirements files, with the files that they include.
//!
//! ```text
//! --extra-index-url https://download.pytorch.org/whl/cu126
//! -r base.txt
//! torch==2.7.1 ; sys_platform == "linux" \
//!     --hash=sha256:2682f1f5    # via -r requirements.in
//! ```

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::file::{Entry, LockFile, Origin, file_name_in};
use crate::packages::{Requirement, normalize_name};

/// How many files one file may include, directly or through others.
const MOST_INCLUDED: usize = 100;

/// The options that change nothing about which build is taken, or that only matter to a package which is not pinned.
const IGNORED_OPTIONS: [&str; 10] = [
    "--no-index",
    "--no-binary",
    "--only-binary",
    "--prefer-binary",
    "--require-hashes",
    "--pre",
    "--trusted-host",
    "--use-feature",
    "--all-releases",
    "--only-final",
];

/// Reads one file after another, and gathers what they ask for.
struct Reader<'a> {
    read_file: &'a dyn Fn(&Path) -> Result<String>,
    lock: LockFile,
    /// The entries of constraints files. They pin what other files ask for, and ask for nothing themselves.
    constraints: Vec<Entry>,
    included: HashSet<PathBuf>,
}

/// Reads the `text` of the file at `path`. `read_file` gives the text of a file that it includes.
pub(super) fn parse(
    path: &Path,
    text: &str,
    read_file: &dyn Fn(&Path) -> Result<String>,
) -> Result<LockFile> {
    let mut reader =
        Reader { read_file, lock: LockFile::default(), constraints: Vec::new(), included: HashSet::new() };
    let is_constraint = false;
    reader.read(path, text, is_constraint)?;
    let Reader { mut lock, constraints, .. } = reader;
    let asked: HashSet<String> = lock.entries.iter().map(|entry| entry.name.clone()).collect();
    lock.entries.extend(constraints.into_iter().filter(|entry| asked.contains(&entry.name)));
    Ok(lock)
}

impl Reader<'_> {
    fn read(&mut self, path: &Path, text: &str, is_constraint: bool) -> Result<()> {
        let name = path.display().to_string();
        for (number, line) in logical_lines(text) {
            let place = format!("{name}:{number}");
            if line.starts_with('-') {
                self.read_option(path, &line, &place, is_constraint).with_context(|| place.clone())?;
            } else {
                let entry = Entry { place: place.clone(), ..parse_requirement(&line).context(place)? };
                if is_constraint { &mut self.constraints } else { &mut self.lock.entries }.push(entry);
            }
        }
        Ok(())
    }

    /// Reads a line such as `-r base.txt`, `-rbase.txt` or `--index-url=https://example.org`.
    fn read_option(&mut self, path: &Path, line: &str, place: &str, is_constraint: bool) -> Result<()> {
        let end_of_name = if line.starts_with("--") { line.find([' ', '\t', '=']) } else { Some(2) };
        let (option, value) = end_of_name.and_then(|end| line.split_at_checked(end)).unwrap_or((line, ""));
        let value = value.trim_start_matches('=').trim().trim_matches(['"', '\'']);
        match option {
            "-r" | "--requirement" => self.include(path, value, is_constraint)?,
            "-c" | "--constraint" => self.include(path, value, true)?,
            "-i" | "--index-url" | "--extra-index-url" | "-f" | "--find-links" => {
                self.lock.replaces_pypi |= matches!(option, "-i" | "--index-url");
                self.lock
                    .indexes
                    .extend(value.split_whitespace().filter(|word| word.contains("://")).map(str::to_owned));
            }
            "-e" | "--editable" => {
                self.lock.entries.push(Entry { place: place.to_owned(), ..entry_at(value) })
            }
            _ => ensure!(
                IGNORED_OPTIONS.contains(&option),
                "pip has no option `{option:.40}` in a requirements file"
            ),
        }
        Ok(())
    }

    fn include(&mut self, including: &Path, name: &str, is_constraint: bool) -> Result<()> {
        ensure!(!name.contains("://"), "it includes a file from the network, which gpugate does not open");
        let path = including.parent().unwrap_or(including).join(name.replace('\\', "/"));
        // A file that is included twice adds nothing, even if it includes itself.
        if !self.included.insert(without_detours(&path)) {
            return Ok(());
        }
        ensure!(
            self.included.len() <= MOST_INCLUDED,
            "more than {MOST_INCLUDED} files are included, which is the limit"
        );
        self.read(&path, &(self.read_file)(&path)?, is_constraint)
    }
}

/// Shortens a path such as `more/../base.txt`, so that a file is known however it is reached.
fn without_detours(path: &Path) -> PathBuf {
    let mut short = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && short.file_name().is_some() {
            short.pop();
        } else {
            short.push(part);
        }
    }
    short
}

/// Joins the lines that end in a backslash, and drops comments, hashes and empty lines. Each comes with its first number.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut is_continued = false;
    // Old editors for the Mac end a line with a carriage return alone.
    for (position, line) in text.lines().flat_map(|line| line.trim_end().split('\r')).enumerate() {
        let comment =
            line.match_indices('#').find(|(at, _)| *at == 0 || line[..*at].ends_with(char::is_whitespace));
        let content = line[..comment.map_or(line.len(), |(at, _)| at)].trim();
        let words = content.trim_end_matches('\\').trim_end();
        match lines.last_mut() {
            _ if words.is_empty() || words.starts_with("--hash") => {}
            Some((_, earlier)) if is_continued => *earlier += &format!(" {words}"),
            _ => lines.push((position + 1, words.to_owned())),
        }
        is_continued = content.ends_with('\\');
    }
    lines
}

/// Reads a line that asks for a package, by its name or by its address.
fn parse_requirement(line: &str) -> Result<Entry> {
    // Options for this one package, such as its hashes, come last.
    let line = line.split(" --").next().unwrap_or_default().trim_end();
    let (wanted, marker) = line
        .split_once(';')
        .map_or((line, None), |(wanted, marker)| (wanted, Some(marker.trim().to_owned())));
    let wanted = wanted.trim();
    let is_address = |text: &str| {
        text.contains(['/', '\\'])
            || text.starts_with('.')
            || text.ends_with(".whl")
            || text.ends_with(".tar.gz")
    };
    if let Some((name, address)) = wanted.split_once('@').filter(|(name, _)| !is_address(name)) {
        let name = parse_named(name.trim())?.name;
        return Ok(Entry { name, marker, ..entry_at(address.trim()) });
    }
    Ok(Entry { marker, ..if is_address(wanted) { entry_at(wanted) } else { parse_named(wanted)? } })
}

/// Reads a name with its extras and versions.
fn parse_named(wanted: &str) -> Result<Entry> {
    if !Requirement::is_safe_to_parse(wanted) {
        bail!(
            "`{wanted:.80}` is no requirement: it has a character that is not ASCII, or a number that is too long"
        );
    }
    // The crate panics at such a name, unless it ends the text.
    ensure!(
        !regex!(r"^[^<>=!~(]*[-_.]([^-_.0-9A-Za-z]|$)").is_match(wanted),
        "`{wanted:.80}` is no requirement: a name has to end in a letter or a digit"
    );
    let parsed: pep508_rs::Requirement = wanted.parse().map_err(|error: pep508_rs::Pep508Error| {
        anyhow!("`{wanted:.80}` is no requirement: {:.200}", error.message.to_string())
    })?;
    let version =
        Requirement::parse(wanted).and_then(|requirement| Some(requirement.pinned_version()?.to_string()));
    let extras = parsed.extras.iter().map(ToString::to_string).collect();
    Ok(Entry { name: parsed.name.to_string(), version, extras, ..Entry::default() })
}

/// Describes the package at an address or a path. A wheel's file has its name and version, and a repository may have
/// its name after `#egg=`.
fn entry_at(address: &str) -> Entry {
    let file = file_name_in(address);
    let Some(stem) = file.strip_suffix(".whl") else {
        let egg = address.split_once("#egg=").and_then(|(_, name)| name.split(['&', '[']).next());
        return Entry {
            name: normalize_name(egg.unwrap_or_default()),
            origin: Origin::Private,
            ..Entry::default()
        };
    };
    let mut parts = stem.split('-');
    Entry {
        name: normalize_name(parts.next().unwrap_or_default()),
        version: parts.next().map(str::to_owned),
        origin: Origin::of_wheel_at(address),
        wheels: vec![file.clone()],
        ..Entry::default()
    }
}
