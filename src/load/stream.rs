//! Cuts a byte stream into snapshots without parsing them, or finds that it is one pasted report.
//!
//! Finding the cuts apart from parsing lets snapshots be parsed in parallel, bounds the memory that
//! one can take, and keeps a broken one from hiding those after it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use memchr::memmem;

use super::json::MAX_BYTES;

const READ_SIZE: u64 = 256 << 10;
/// How a snapshot begins in a stream that gpugate wrote.
const OPENING: &[u8] = b"{\"schema\"";

static BACKENDS_KEY: LazyLock<memmem::Finder<'static>> =
    LazyLock::new(|| memmem::Finder::new("\"backends\""));

pub(super) enum Content {
    /// A part of what was read, so that no snapshot is copied.
    Snapshot(Arc<Vec<u8>>, Range<usize>),
    Report(Vec<u8>),
    TooLarge,
    Failed(io::Error),
}

impl Content {
    pub fn len(&self) -> usize {
        match self {
            Self::Snapshot(_, part) => part.len(),
            Self::Report(bytes) => bytes.len(),
            Self::TooLarge | Self::Failed(_) => 0,
        }
    }
}

pub(super) struct Splitter<R> {
    reader: R,
    buffer: Arc<Vec<u8>>,
    /// Where the bytes not yet handed out begin.
    start: usize,
    at_end: bool,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Fresh,
    Snapshots,
    Finished,
}

impl<R: Read> Splitter<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Arc::default(), start: 0, at_end: false, state: State::Fresh }
    }

    fn pending(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Reads on. `Ok(false)` at the end of the input.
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

    /// A tool's JSON starts with a brace too, but has neither of a snapshot's two required keys.
    fn holds_snapshots(&mut self) -> Result<bool, Content> {
        let mut searched = 0usize;
        while self.fill()? {
            let fresh = &self.pending()[searched.saturating_sub(16)..];
            searched = self.pending().len();
            if [&b"\"schema\""[..], b"\"backends\""].iter().any(|key| memmem::find(fresh, key).is_some()) {
                let text = self.pending().trim_ascii_start();
                if text.strip_prefix(b"[").map_or(text, <[u8]>::trim_ascii_start).starts_with(b"{") {
                    return Ok(true);
                }
                while self.fill()? {}
            }
        }
        Ok(false)
    }

    fn next_snapshot(&mut self) -> Result<Option<Content>, Content> {
        // Between documents: white space, and the punctuation of an array around them.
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
        // So that a read seldom ends inside the line.
        if self.pending().len() < READ_SIZE as usize / 4 {
            self.fill()?;
        }
        let line = starts_line.then(|| one_line_snapshot(self.pending())).flatten();
        let mut scanner = Scanner::default();
        let end = loop {
            match line.or_else(|| scanner.end_in(self.pending(), self.at_end)) {
                Some(end) => break end,
                None if self.at_end => break self.pending().len(),
                None => self.fill()?,
            };
        };
        let part = self.start..self.start + end;
        self.start = part.end;
        Ok(Some(Content::Snapshot(Arc::clone(&self.buffer), part)))
    }

    fn advance(&mut self) -> Result<Option<Content>, Content> {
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
        // An `Err` is the last thing in the input.
        self.advance().unwrap_or_else(|last| {
            self.state = State::Finished;
            Some(last)
        })
    }
}

/// The length of the first line, if it is plainly one snapshot, as in most streams. This is many
/// times as fast as [`Scanner`]. Inside a JSON document no `{` can follow a `}`.
fn one_line_snapshot(bytes: &[u8]) -> Option<usize> {
    let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)?);
    let is_whole =
        line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}") && rest.starts_with(b"\n{");
    (is_whole && BACKENDS_KEY.find_iter(line).count() == 1).then_some(line.len())
}

/// Follows braces and strings through a document that may arrive in pieces.
#[derive(Default)]
struct Scanner {
    position: usize,
    depth: usize,
    in_string: bool,
}

impl Scanner {
    /// Where the document ends: at its closing brace or, if it is broken, where the next begins.
    fn end_in(&mut self, bytes: &[u8], is_all: bool) -> Option<usize> {
        // Stops short of the end while more may come, so as to see what follows a line break.
        let limit = if is_all { bytes.len() } else { bytes.len().saturating_sub(OPENING.len() + 1) };
        while self.position < limit {
            let byte = bytes[self.position];
            self.position += 1;
            match byte {
                b'"' => self.in_string = !self.in_string,
                b'\n' if self.next_begins(bytes) => return Some(self.position),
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

    /// After a line break: whether a brace there cannot belong to this document.
    fn next_begins(&self, bytes: &[u8]) -> bool {
        let (before, after) = bytes.split_at(self.position);
        let expects_value =
            || !self.in_string && matches!(before.trim_ascii_end().last(), Some(b'[' | b',' | b':'));
        after.starts_with(b"{") && (self.depth == 0 || after.starts_with(OPENING) || !expects_value())
    }
}
