//! `gpugate snapshot`: writes this machine, or those of `--from`, as JSON.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::args::{Global, SnapshotArgs};
use super::exit::Exit;
use super::output::{self, Destination};
use super::{live, machines};
use crate::backend::BACKENDS;
use crate::load::Machine;
use crate::model::{Anonymizer, Snapshot};
use crate::session::Plan;
use crate::text::{UniqueNames, fingerprint, read_text};

/// How much of a machine's name goes into a file's name. File systems allow 255 bytes.
const LONGEST_STEM: usize = 200;

/// Writes the snapshots. A driver's failure is recorded in the snapshot, and does not make the command fail.
pub(super) fn run(args: &SnapshotArgs, global: &Global) -> Result<Exit> {
    // A snapshot may be rewritten in place, since nothing is lost. A pasted report may not, since its text would be.
    if let Some(output) = args.output.as_deref().filter(|path| !holds_snapshots(path)) {
        output::refuse_to_overwrite(output, args.source.from.iter().map(PathBuf::as_path))?;
    }
    let mut sink = SnapshotSink::new(args.output.as_deref())?;
    let (mut exit, mut written) = (Exit::Success, 0);
    let mut anonymizer =
        args.anonymize.then(|| Anonymizer::new(BACKENDS.iter().map(|backend| backend.public_words)));
    let mut take = |Machine { name, mut snapshot, unreadable }| {
        if let Some(unreadable) = unreadable {
            output::tell(&unreadable.message);
            exit = Exit::Unknown;
        }
        written += 1;
        ensure!(written == 1 || args.name.is_none(), "--name names one machine, and the input holds several");
        let name = args.name.clone().unwrap_or(name);
        if let Some(anonymizer) = &mut anonymizer {
            let stand_in = sink.stand_in(written);
            snapshot.anonymize(anonymizer, &name, &stand_in);
            return sink.write(&stand_in, &snapshot);
        }
        // Among several machines, one without a name could not be told from the others.
        if args.name.is_some() || written > 1 || may_name_several(args) {
            snapshot.machine = Some(name.clone());
        }
        sink.write(&name, &snapshot)
    };
    if args.source.from.is_empty() {
        let snapshot = live::prober(global).probe_with_evidence(&Plan::everything(args.full));
        take(Machine { name: snapshot.machine.clone().unwrap_or_default(), snapshot, unreadable: None })?;
    } else {
        machines::each(&args.source.from, global, |machine| machine, take)?;
    }
    sink.finish()?;
    Ok(exit)
}

/// Whether a file holds snapshots. gpugate starts each with its schema.
fn holds_snapshots(path: &Path) -> bool {
    let head = || read_text(File::open(path).ok()?.take(4096)).ok();
    path.is_file() && head().is_some_and(|text| text.starts_with(['{', '[']) && text.contains("\"schema\""))
}

/// Whether `--from` has several paths or a folder, and so may name several machines.
fn may_name_several(args: &SnapshotArgs) -> bool {
    args.source.from.len() > 1 || args.source.from.iter().any(|path| path.is_dir())
}

/// Where the snapshots go.
enum SnapshotSink<'a> {
    /// One stream, with a line for each machine. For a terminal the JSON is `pretty` instead.
    Stream { destination: Destination, pretty: bool },
    /// A folder, with a file for each machine. The names that are `taken` are not used again.
    Folder { path: &'a Path, taken: UniqueNames },
}

impl<'a> SnapshotSink<'a> {
    fn new(output: Option<&'a Path>) -> Result<Self> {
        Ok(match output.filter(|path| *path != Path::new("-")) {
            None => {
                Self::Stream { destination: Destination::stdout(), pretty: std::io::stdout().is_terminal() }
            }
            Some(path) if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) => {
                std::fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
                Self::Folder { path, taken: UniqueNames::default() }
            }
            Some(path) => Self::Stream { destination: Destination::file(path)?, pretty: false },
        })
    }

    /// The name of the `number`th machine under `--anonymize`. In a folder it is random: other machines may be writing
    /// there too, so a count would clash, and a hash of the real name could be guessed.
    fn stand_in(&self, number: usize) -> String {
        match self {
            Self::Stream { .. } => format!("anonymous-{number}"),
            Self::Folder { .. } => format!("anonymous-{:016x}", RandomState::new().hash_one(number)),
        }
    }

    fn write(&mut self, name: &str, snapshot: &Snapshot) -> Result<()> {
        match self {
            Self::Stream { destination, pretty } => {
                let json = if *pretty { snapshot.to_pretty_json() } else { snapshot.to_json() };
                destination.with(|out| writeln!(out, "{json}"))
            }
            Self::Folder { path, taken } => {
                // Two machines of one name both keep their snapshot, even where file names ignore case.
                let stem = taken.claim(&file_stem(name), '~');
                let mut file = Destination::file(&path.join(format!("{stem}.json")))?;
                file.with(|out| writeln!(out, "{}", snapshot.to_pretty_json()))?;
                file.finish()
            }
        }
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::Stream { destination, .. } => destination.finish(),
            Self::Folder { .. } => Ok(()),
        }
    }
}

/// A name that is safe on any file system. One that had to be changed gets a hash of the original,
/// so that `a/b` and `a_b`, written by two machines, stay two files.
fn file_stem(name: &str) -> String {
    let safe_character = |(index, character): (usize, char)| {
        let is_safe =
            character.is_ascii_alphanumeric() || character == '_' || (index > 0 && "-.".contains(character));
        if is_safe { character } else { '_' }
    };
    let safe: String = name.char_indices().take(LONGEST_STEM).map(safe_character).collect();
    // Windows keeps some names for devices, whatever follows a dot.
    let device = safe.split('.').next().unwrap_or("").to_lowercase();
    let numbered = ["com", "lpt"].iter().any(|port| device.len() == 4 && device.starts_with(port));
    let reserved = cfg!(windows) && (numbered || ["con", "prn", "aux", "nul"].contains(&device.as_str()));
    if safe == name && !safe.is_empty() && !reserved {
        return safe;
    }
    format!("{}_{}", safe.replace('.', "_"), fingerprint(name))
}
