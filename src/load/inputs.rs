//! Reads the machines in the files, folders and streams of `--from`, in input order and in bounded memory.

use std::io::{self, Read};
use std::path::PathBuf;

use super::in_order;
use super::json::SnapshotError;
use super::reports::read_reports;
use super::sources::{self, Source};
use super::stream::{Content, Splitter};
use crate::model::{MachineRemark, Snapshot};
use crate::paste::{ReportError, marks};
use crate::text::{decoder, to_text};

/// A thread takes documents in batches of about this size: enough to be worth the locking, and little
/// enough to stay in its core's cache.
const BATCH_BYTES: usize = 256 << 10;
/// A batch of small documents ends at this many.
const BATCH_DOCUMENTS: usize = 32;

/// One machine of the input. A document that cannot be read counts as one too.
pub(crate) struct Machine {
    /// The name that the snapshot gives, or else one made from its file's.
    pub name: String,
    /// If the input could not be read, this is empty but for a remark.
    pub snapshot: Snapshot,
    pub unreadable: Option<Unreadable>,
}

/// Why a document could not be read.
#[derive(Clone)]
pub(crate) struct Unreadable {
    /// The reason. In a [`Machine`] it also names the file.
    pub message: String,
    /// Whether the document is over one of gpugate's limits, rather than malformed.
    pub over_limit: bool,
    /// The sentence that lists what gpugate can read, if the document holds none of it.
    #[cfg_attr(
        not(feature = "_web"),
        allow(dead_code, reason = "only the page shows it apart from the message")
    )]
    pub readable_formats: Option<String>,
}

impl Unreadable {
    /// A document that is malformed or cannot be opened, for the reason in `message`.
    pub fn new(message: String) -> Self {
        Self { message, over_limit: false, readable_formats: None }
    }
}

/// The files that `--from` names, not yet opened.
pub(crate) struct Inputs {
    sources: Vec<Source>,
}

/// One snapshot of a stream, or a whole pasted report, not yet parsed.
struct Document<'s> {
    source: &'s Source,
    /// Its position within the source, counted from 1.
    number: usize,
    content: Content,
}

impl Inputs {
    pub fn new(paths: &[PathBuf]) -> Self {
        Self { sources: sources::list(paths) }
    }

    pub fn is_one_file(&self) -> bool {
        self.sources.len() == 1
    }

    /// The number of bytes to be read, if that is known beforehand.
    pub fn size(&self) -> Option<u64> {
        self.sources.iter().map(Source::size).sum()
    }

    /// Hands each machine to `work`, on any thread, and the results to `take`, in input order.
    /// `advance` is told how many more bytes have been read, for a progress bar.
    pub fn read<T, E: Send>(
        &self,
        work: impl Fn(Machine) -> T + Sync,
        mut take: impl FnMut(T) -> Result<(), E> + Send,
        advance: impl Fn(u64) + Sync,
    ) -> Result<(), E> {
        let mut documents = self.sources.iter().flat_map(|source| documents_of(source, source.open()));
        if in_order::thread_count() == 1 {
            // With no batches, each machine reuses the memory that the one before has just freed.
            return documents.try_for_each(|document| {
                advance(document.content.len() as u64);
                document.machines().into_iter().try_for_each(|machine| take(work(machine)))
            });
        }
        let process = |batch: Vec<Document<'_>>| {
            advance(batch.iter().map(|document| document.content.len() as u64).sum());
            batch.into_iter().flat_map(Document::machines).map(&work).collect::<Vec<T>>()
        };
        let batches = std::iter::from_fn(move || next_batch(&mut documents));
        in_order::map(batches, process, |results| results.into_iter().try_for_each(&mut take))
    }
}

/// Takes documents until a batch is full. Returns `None` when none is left.
fn next_batch<'s>(documents: &mut impl Iterator<Item = Document<'s>>) -> Option<Vec<Document<'s>>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES && batch.len() < BATCH_DOCUMENTS {
        let Some(document) = documents.next() else { break };
        bytes += document.content.len();
        batch.push(document);
    }
    (!batch.is_empty()).then_some(batch)
}

/// Hands `take` each machine in the `bytes` of a file called `name`.
pub(crate) fn read_bytes<E>(
    name: &str,
    bytes: &[u8],
    take: impl FnMut(Machine) -> Result<(), E>,
) -> Result<(), E> {
    documents_of(&Source::named(name), decoder(bytes)).flat_map(Document::machines).try_for_each(take)
}

/// Cuts the bytes of `source` into documents. A source that could not be opened is one failed document.
fn documents_of(
    source: &Source,
    opened: io::Result<impl Read + Send>,
) -> impl Iterator<Item = Document<'_>> + Send {
    let (splitter, failure) = match opened {
        Ok(reader) => (Some(Splitter::new(reader)), None),
        Err(error) => (None, Some(Content::Failed(error))),
    };
    let contents = splitter.into_iter().flatten().chain(failure);
    contents.zip(1..).map(move |(content, number)| Document { source, number, content })
}

impl Document<'_> {
    /// Parses the document. If it cannot be read, the result is one machine that says so.
    fn machines(self) -> Vec<Machine> {
        let Self { source, number: first_number, content } = self;
        let snapshots = match content.parse() {
            Ok(snapshots) => snapshots,
            Err(reason) => return vec![unreadable_machine(source, first_number, reason)],
        };
        let machine = |(snapshot, number): (Snapshot, usize)| {
            let stated_name = snapshot.machine.clone().filter(|name| !name.is_empty());
            Machine {
                name: stated_name.unwrap_or_else(|| fallback_name(source, number)),
                snapshot,
                unreadable: None,
            }
        };
        snapshots.into_iter().zip(first_number..).map(machine).collect()
    }
}

/// Names the `number`th machine of a file after that file: `nodes`, `nodes#2` and so on.
fn fallback_name(source: &Source, number: usize) -> String {
    let stem = source.stem();
    if number == 1 { stem.to_owned() } else { format!("{stem}#{number}") }
}

/// Makes the machine that stands for the `number`th document of `source`, which could not be read.
fn unreadable_machine(source: &Source, number: usize, reason: Unreadable) -> Machine {
    let part = if number > 1 { format!("document {number} of ") } else { String::new() };
    let message = format!("cannot read {part}{}: {}", source.name(), reason.message);
    // The message names the file, and a parser's complaint quotes it.
    let remark = MachineRemark::with_private_details(message.clone(), "Its input could not be read.");
    Machine {
        name: fallback_name(source, number),
        snapshot: Snapshot { remarks: vec![remark], ..Snapshot::empty() },
        unreadable: Some(Unreadable { message, ..reason }),
    }
}

impl Content {
    fn parse(self) -> Result<Vec<Snapshot>, Unreadable> {
        match self {
            Self::Snapshot { buffer, range } => {
                let text = to_text(&buffer[range]);
                Snapshot::from_json(&text)
                    .map(|snapshot| vec![snapshot])
                    .or_else(|error| parse_text_between_snapshots(&text, error))
            }
            Self::Report(bytes) => Ok(read_reports(&to_text(&bytes))?),
            Self::TooLarge => Err(SnapshotError::TooLarge.into()),
            Self::Failed(error) => Err(Unreadable::new(error.to_string())),
        }
    }
}

/// Reads a part of a stream that gave `error` as a snapshot. It may be a tool's report, what a machine said
/// instead of its snapshot, or only a shell's prompt.
fn parse_text_between_snapshots(text: &str, error: SnapshotError) -> Result<Vec<Snapshot>, Unreadable> {
    let has_key = |key| text.contains(&format!("\"{key}\""));
    // The JSON of `gpugate check` has these keys too, beside `results`. The reader of reports explains that mistake.
    if text.starts_with('{') && (has_key("schema") || has_key("backends")) && !has_key("results") {
        return Err(error.into());
    }
    let says_nothing = |line: &str| line.is_empty() || line.starts_with("```") || marks::is_prompt(line);
    match read_reports(text) {
        Err(ReportError::NoReport(_)) if text.lines().map(str::trim).all(says_nothing) => Ok(Vec::new()),
        Err(ReportError::NoReport(_)) => Err(error.into()),
        result => Ok(result?),
    }
}

impl From<SnapshotError> for Unreadable {
    fn from(error: SnapshotError) -> Self {
        let over_limit = matches!(error, SnapshotError::TooLarge | SnapshotError::TooManyDevices);
        Self { over_limit, ..Self::new(error.to_string()) }
    }
}

impl From<ReportError> for Unreadable {
    fn from(error: ReportError) -> Self {
        let readable_formats = match &error {
            ReportError::NoReport(tools) => Some(ReportError::readable_formats(tools)),
            _ => None,
        };
        Self { message: error.to_string(), over_limit: error.is_over_limit(), readable_formats }
    }
}
