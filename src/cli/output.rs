//! Where output goes: standard streams, whose reader may leave early, and files that are written whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

use super::progress;
use crate::text::printable;

/// Prints a line about the tool's own doings on standard error.
pub(crate) fn tell(message: &str) {
    // With stderr gone there is nowhere left to complain.
    progress::above(|| drop(writeln!(io::stderr(), "gpugate: {}", printable(message))));
}

/// Prints a whole result on standard output.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = Destination::stdout();
    stdout.with(|out| out.write_all(text.as_bytes()))?;
    stdout.finish()
}

/// A stream or a file that a report is written to.
pub(crate) struct Destination {
    /// What an error calls it.
    name: String,
    colour: bool,
    writer: BufWriter<Sink>,
}

/// What lies behind a [`Destination`]'s buffer.
enum Sink {
    /// A terminal, a pipe or a device. It becomes `None` once its reader has left.
    Stream(Option<Box<dyn Write + Send>>),
    /// A file, which takes the place of the old one only once it is whole.
    Atomic(AtomicWriteFile),
}

impl Destination {
    pub fn stdout() -> Self {
        Self::standard("standard output", io::stdout())
    }

    pub fn stderr() -> Self {
        Self::standard("standard error", io::stderr())
    }

    fn standard<S: anstream::stream::RawStream + anstream::stream::AsLockedWrite + Send + 'static>(
        name: &str,
        stream: S,
    ) -> Self {
        let colour = anstream::AutoStream::choice(&stream) != anstream::ColorChoice::Never;
        let stream: Box<dyn Write + Send> =
            if colour { Box::new(anstream::AutoStream::auto(stream)) } else { Box::new(stream) };
        Self { name: name.to_owned(), colour, writer: BufWriter::new(Sink::Stream(Some(stream))) }
    }

    /// Opens a file that appears, whole, only at [`Self::finish`].
    pub fn file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let sink = Sink::for_file(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, colour: false, writer: BufWriter::new(sink) })
    }

    /// Opens a file for appending, since others write to it as well.
    pub fn append(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::options()
            .append(true)
            .create(true)
            .open(path)
            .with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, colour: false, writer: BufWriter::new(Sink::Stream(Some(Box::new(file)))) })
    }

    pub fn has_colour(&self) -> bool {
        self.colour
    }

    /// Runs `write` on it, naming it in any error.
    pub fn with(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        write(&mut self.writer).with_context(|| format!("cannot write to {}", self.name))
    }

    /// Writes out what is left in the buffer. A file then takes the place of the old one.
    pub fn finish(mut self) -> Result<()> {
        self.with(|out| out.flush())?;
        let (sink, _) = self.writer.into_parts();
        let Sink::Atomic(file) = sink else { return Ok(()) };
        file.commit().with_context(|| format!("cannot write {}", self.name))
    }
}

impl Sink {
    fn for_file(path: &Path) -> io::Result<Self> {
        // Renaming over a FIFO, or over the file behind /dev/stdout, would replace it instead of feeding it.
        let is_stream =
            ["/dev/fd", "/dev/stdout", "/dev/stderr"].iter().any(|stream| path.starts_with(stream));
        // On Windows, NUL, CON and named pipes are under `\\.\`, and have no metadata.
        let is_device =
            std::path::absolute(path).is_ok_and(|path| path.to_string_lossy().starts_with(r"\\.\"));
        if is_stream || is_device || path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self::Stream(Some(Box::new(File::options().append(true).open(path)?))));
        }
        // Links are followed first, so that the file is replaced and the link stays.
        AtomicWriteFile::open(path.canonicalize().unwrap_or_else(|_| path.to_owned())).map(Self::Atomic)
    }

    /// Runs `action` on the sink. A closed pipe ends the output and nothing else, since the verdict must survive
    /// `| head`. From then on the result is `if_closed`.
    fn attempt<T>(
        &mut self,
        if_closed: T,
        action: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        match self {
            Self::Atomic(file) => action(file),
            Self::Stream(None) => Ok(if_closed),
            Self::Stream(Some(stream)) => match action(stream) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                    *self = Self::Stream(None);
                    Ok(if_closed)
                }
                result => result,
            },
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if matches!(self, Self::Stream(_)) {
            progress::give_way();
        }
        self.attempt(bytes.len(), |sink| sink.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt((), |sink| sink.flush())
    }
}

/// Keeps `output` from replacing a file that the same command reads.
/// `inputs` are files, folders, or `-` for standard input.
pub(super) fn refuse_to_overwrite<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    // A new file replaces nothing, and a terminal or a pipe is only written to.
    let Some(real) = output.canonicalize().ok().filter(|real| real.is_file()) else { return Ok(()) };
    for input in inputs {
        let named = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
        let is_read = named.canonicalize().is_ok_and(|input| real.starts_with(input));
        ensure!(!is_read, "{} is an input, and would be overwritten: choose another path", output.display());
    }
    Ok(())
}

/// A path that is equal for every spelling of a path, even before its file exists.
pub(super) fn file_identity(path: &Path) -> PathBuf {
    let folder =
        path.parent().map(|folder| Path::new(".").join(folder)).and_then(|folder| folder.canonicalize().ok());
    let in_folder = folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
    path.canonicalize().ok().or(in_folder).unwrap_or_else(|| path.to_owned())
}
