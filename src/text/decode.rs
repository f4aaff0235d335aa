//! Bytes to text. Profiles, snapshots and reports all come through here.
//!
//! No well-kept crate reads all that docs/output.md promises: `encoding_rs_io` needs a byte order
//! mark to see UTF-16, and neither it nor `chardetng` takes text that mixes UTF-8 with Latin-1.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Streams `source` with UTF-16 turned into UTF-8, and no byte order mark. [`to_text`] completes it.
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

/// A piece of what [`decoder`] gave. Bytes that are not UTF-8 are Windows-1252, a superset of Latin-1.
pub(crate) fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
        bytes
            .utf8_chunks()
            .flat_map(|chunk| {
                [chunk.valid().into(), WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0]
            })
            .collect::<String>()
            .into()
    })
}

/// All of `source` as text.
pub(crate) fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    decoder(source)?.read_to_end(&mut bytes)?;
    Ok(to_text(&bytes).into_owned())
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
