//! Cuts a byte stream into snapshots without parsing them, or finds that it is one pasted report.
//!
//! Finding the cuts apart from parsing lets snapshots be parsed in parallel, bounds the memory that
//! one can take, and keeps a broken one from hiding those after it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use memchr::memmem;

use super::json::MAX_BYTES;

/// The input is read in pieces of this many bytes.
const READ_SIZE: u64 = 256 << 10;
/// How a snapshot begins in a stream that gpugate wrote.
const OPENING: &[u8] = b"{\"schema\"";

/// Finds the key that every snapshot has exactly once.
static BACKENDS_KEY: LazyLock<memmem::Finder<'static>> =
    LazyLock::new(|| memmem::Finder::new("\"backends\""));

/// The bytes of one document of the input, or why there are none.
pub(super) enum Content {
    /// What should be one snapshot. It is a range of the splitter's buffer, so that no snapshot is copied.
    Snapshot { buffer: Arc<Vec<u8>>, range: Range<usize> },
    /// The whole input, which is no stream of snapshots.
    Report(Vec<u8>),
    /// The document is over [`MAX_BYTES`].
    TooLarge,
    /// The input could not be opened, or read further.
    Failed(io::Error),
}

impl Content {
    pub fn len(&self) -> usize {
        match self {
            Self::Snapshot { range, .. } => range.len(),
            Self::Report(bytes) => bytes.len(),
            Self::TooLarge | Self::Failed(_) => 0,
        }
    }
}

/// An iterator over the documents of one input.
///
/// Its methods return `Err` with a [`Content`] that ends the iteration: a failure, or the whole input as one report.
pub(super) struct Splitter<R> {
    reader: R,
    buffer: Arc<Vec<u8>>,
    /// Where in `buffer` the bytes begin that have not been handed out.
    start: usize,
    /// Whether the reader has no more bytes.
    at_end: bool,
    state: State,
}

#[derive(PartialEq)]
enum State {
    /// It is not yet known whether the input is snapshots or a report.
    Fresh,
    /// The input is a stream of snapshots.
    Snapshots,
    /// Nothing more will be yielded.
    Finished,
}

impl<R: Read> Splitter<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Arc::default(), start: 0, at_end: false, state: State::Fresh }
    }

    /// The bytes that have been read, and not handed out.
    fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Reads another piece into the buffer. Returns `Ok(false)` at the end of the input.
    fn fill(&mut self) -> Result<bool, Content> {
        if self.at_end {
            return Ok(false);
        }
        // The slack is for the white space before a document of just the largest size.
        if self.pending().len() > MAX_BYTES + OPENING.len() {
            return Err(Content::TooLarge);
        }
        let buffer = Arc::make_mut(&mut self.buffer);
        buffer.drain(..std::mem::take(&mut self.start));
        let read = self.reader.by_ref().take(READ_SIZE).read_to_end(buffer).map_err(Content::Failed)?;
        self.at_end = (read as u64) < READ_SIZE;
        Ok(read > 0)
    }

    /// Reads until it is clear whether the input is a stream of snapshots. If it is not, all of it has been read.
    ///
    /// A tool's JSON starts with a brace too, but has neither of a snapshot's two required keys.
    fn holds_snapshots(&mut self) -> Result<bool, Content> {
        const REQUIRED_KEYS: [&[u8]; 2] = [b"\"schema\"", b"\"backends\""];
        /// Each search starts this far back, since a key may lie across two pieces.
        const OVERLAP: usize = 16;
        let mut searched = 0usize;
        while self.fill()? {
            let unsearched = &self.pending()[searched.saturating_sub(OVERLAP)..];
            searched = self.pending().len();
            if REQUIRED_KEYS.iter().any(|key| memmem::find(unsearched, key).is_some()) {
                let text = self.pending().trim_ascii_start();
                if text.strip_prefix(b"[").map_or(text, <[u8]>::trim_ascii_start).starts_with(b"{") {
                    return Ok(true);
                }
                // The keys are inside other text, so the input is a report, and the rest of it is read.
                while self.fill()? {}
            }
        }
        Ok(false)
    }

    /// Cuts off the next snapshot, or whatever text stands in its place.
    fn next_snapshot(&mut self) -> Result<Option<Content>, Content> {
        // Skips what stands between documents: white space, and the punctuation of an array around them.
        let mut begin = 0;
        loop {
            begin += self.pending()[begin..].iter().take_while(|byte| b" \t\r\n,[]".contains(byte)).count();
            if begin < self.pending().len() {
                break;
            } else if !self.fill()? {
                return Ok(None);
            }
        }
        let starts_line = self.pending()[..begin].ends_with(b"\n");
        self.start += begin;
        // Reading ahead means that the buffer seldom ends inside the snapshot's line.
        if self.pending().len() < READ_SIZE as usize / 4 {
            self.fill()?;
        }
        let line_length = starts_line.then(|| one_line_snapshot(self.pending())).flatten();
        let mut scanner = Scanner::default();
        let length = loop {
            if let Some(length) = line_length.or_else(|| scanner.find_end(self.pending(), self.at_end)) {
                break length;
            } else if self.at_end {
                break self.pending().len();
            }
            self.fill()?;
        };
        let range = self.start..self.start + length;
        self.start = range.end;
        Ok(Some(Content::Snapshot { buffer: Arc::clone(&self.buffer), range }))
    }

    fn next_document(&mut self) -> Result<Option<Content>, Content> {
        if self.state == State::Fresh && !self.holds_snapshots()? {
            return Err(if self.buffer.len() > MAX_BYTES {
                Content::TooLarge
            } else {
                Content::Report(Arc::unwrap_or_clone(std::mem::take(&mut self.buffer)))
            });
        }
        self.state = State::Snapshots;
        self.next_snapshot()
    }
}

impl<R: Read> Iterator for Splitter<R> {
    type Item = Content;

    fn next(&mut self) -> Option<Content> {
        if self.state == State::Finished {
            return None;
        }
        self.next_document().unwrap_or_else(|last| {
            self.state = State::Finished;
            Some(last)
        })
    }
}

/// Returns the length of the first line, if it is plainly one snapshot, as in most streams. This is many times as
/// fast as [`Scanner`]. The next line must start with `{`, which cannot follow a `}` inside one JSON document.
fn one_line_snapshot(bytes: &[u8]) -> Option<usize> {
    let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)?);
    let is_whole =
        line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}") && rest.starts_with(b"\n{");
    (is_whole && BACKENDS_KEY.find_iter(line).count() == 1).then_some(line.len())
}

/// Follows braces and strings through a document that may arrive in pieces.
#[derive(Default)]
struct Scanner {
    /// How many bytes of the document have been scanned.
    position: usize,
    /// How many objects are open.
    depth: usize,
    in_string: bool,
}

impl Scanner {
    /// Finds where the document ends: at its closing brace or, if it is broken, where the next begins.
    /// After `None`, call it again with more `bytes`, unless they were the `whole_input`.
    fn find_end(&mut self, bytes: &[u8], whole_input: bool) -> Option<usize> {
        // It stops short of the end while more may come, so as to see what follows a line break.
        let limit = if whole_input { bytes.len() } else { bytes.len().saturating_sub(OPENING.len() + 1) };
        while self.position < limit {
            let byte = bytes[self.position];
            self.position += 1;
            match byte {
                b'"' => self.in_string = !self.in_string,
                b'\n' if self.starts_next_document(bytes) => return Some(self.position),
                // The byte after a backslash is skipped, unless it is a line break, where the next document may start.
                b'\\' if bytes.get(self.position) != Some(&b'\n') => self.position += 1,
                _ if self.in_string => {}
                b'{' => self.depth += 1,
                b'}' if self.depth <= 1 => return Some(self.position),
                b'}' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// Whether the line that starts here opens with a brace that cannot belong to this document.
    fn starts_next_document(&self, bytes: &[u8]) -> bool {
        let (before, after) = bytes.split_at(self.position);
        let expects_value =
            || !self.in_string && matches!(before.trim_ascii_end().last(), Some(b'[' | b',' | b':'));
        after.starts_with(b"{") && (self.depth == 0 || after.starts_with(OPENING) || !expects_value())
    }
}
