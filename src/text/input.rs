//! Opens the files that a user names, and turns their bytes into text. Profiles, snapshots and reports all come
//! through here.
//!
//! No well-kept crate reads all that docs/output.md promises: `encoding_rs_io` needs a byte order
//! mark to see UTF-16, and neither it nor `chardetng` takes text that mixes UTF-8 with Latin-1.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// How long a named pipe may be without a writer. The writer may then take as long as it likes.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(2);

/// Opens a file that may be a pipe. Unlike `File::open`, it does not wait for ever on a pipe that nothing writes to.
pub(crate) fn open_input(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() {
        return File::open(path);
    }
    // Opening a pipe blocks until it has a writer, so another thread does that.
    let (sender, receiver) = mpsc::channel();
    let path = path.to_owned();
    thread::Builder::new().spawn(move || sender.send(File::open(path)))?;
    receiver
        .recv_timeout(WAIT_FOR_WRITER)
        .unwrap_or_else(|_| Err(io::Error::other("it is a pipe or device that nothing writes to")))
}

/// Streams `source` with UTF-16 turned into UTF-8, and without a byte order mark. Other bytes pass unchanged, so what
/// is read has to go through [`to_text`].
pub(crate) fn decoder<R: Read>(mut source: R) -> io::Result<impl Read + use<R>> {
    let mut head = Vec::new();
    source.by_ref().take(4).read_to_end(&mut head)?;
    // Without a byte order mark, UTF-16 shows as ASCII with a NUL beside each letter.
    let encoding = match head[..] {
        [1..=0x7f, 0, 1..=0x7f, 0] => Some(UTF_16LE),
        [0, 1..=0x7f, 0, 1..=0x7f] => Some(UTF_16BE),
        _ => None,
    };
    let mut builder = DecodeReaderBytesBuilder::new();
    Ok(builder.encoding(encoding).utf8_passthru(true).strip_bom(true).build(Cursor::new(head).chain(source)))
}

/// Turns bytes from a [`decoder`] into text. Those that are not UTF-8 are read as Windows-1252, a superset of Latin-1.
pub(crate) fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        let (decoded, _) = WINDOWS_1252.decode_without_bom_handling(chunk.invalid());
        text.push_str(&decoded);
    }
    text.into()
}

/// Reads all of `source` as text, in whichever of these encodings it has.
pub(crate) fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    decoder(source)?.read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| to_text(error.as_bytes()).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_saved_form_gives_the_same_text() {
        let text = "Intel® Iris";
        let utf16 = |mark: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("{mark}{text}").encode_utf16().flat_map(order).collect()
        };
        for bytes in [
            text.into(),
            format!("\u{feff}{text}").into(),
            b"Intel\xae Iris".to_vec(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
            utf16("", u16::to_be_bytes),
        ] {
            assert_eq!(read_text(&bytes[..]).unwrap(), text);
            let mut streamed = Vec::new();
            decoder(&bytes[..]).unwrap().read_to_end(&mut streamed).unwrap();
            assert_eq!(to_text(&streamed), text);
        }
        assert_eq!(read_text(&b"\xc2\xae and \xae"[..]).unwrap(), "® and ®");
    }
}
