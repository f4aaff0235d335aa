//! One file that is not an archive, with the headers of its format if it has a known one.

use anyhow::Result;

use super::elf::Elf;
use super::pe::Pe;
use super::region::{Region, disjoint};

/// Clang's offload bundles, which hold code for any vendor's GPUs.
pub(crate) const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(crate) const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";

pub(crate) struct ObjectFile<'a> {
    /// Of the file, or of the static archive that it is a member of.
    pub name: &'a str,
    pub place: Place,
    pub bytes: Region<'a>,
    /// Its first bytes.
    pub start: Vec<u8>,
    pub container: Container<'a>,
}

pub(crate) enum Container<'a> {
    Elf(Elf<'a>),
    /// A Windows program, library or object file.
    Pe(Pe<'a>),
    Other,
}

/// Where a file was met, which decides what is opened and bounds the nesting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Named,
    Folder,
    Zip,
    StaticArchive,
}

impl<'a> ObjectFile<'a> {
    pub(super) fn open(bytes: Region<'a>, name: &'a str, place: Place) -> Result<Self> {
        let start = bytes.up_to(0, 32)?;
        let container = if start.starts_with(&object::elf::ELFMAG) {
            Container::Elf(Elf::parse(bytes)?)
        } else {
            Pe::parse(bytes, &start)?.map_or(Container::Other, Container::Pe)
        };
        Ok(Self { name, place, bytes, start, container })
    }

    pub fn is_offload_bundle(&self) -> bool {
        // A version follows, whose second byte no text has.
        self.start.starts_with(BUNDLE_MAGIC)
            || (self.start.starts_with(COMPRESSED_BUNDLE_MAGIC) && self.start.get(5) == Some(&0))
    }

    /// The sections whose names `pick` takes, in file order. `what` names one in an error.
    pub fn sections<T>(&self, pick: impl Fn(&[u8]) -> Option<T>, what: &str) -> Result<Vec<(Region<'a>, T)>> {
        let picked = match &self.container {
            Container::Elf(elf) => elf
                .sections()
                .filter_map(|(name, range)| Some((range.offset?, range.len, pick(name)?)))
                .collect(),
            Container::Pe(pe) => pe
                .sections
                .iter()
                .filter_map(|(name, offset, len)| Some((*offset, *len, pick(name)?)))
                .collect(),
            Container::Other => Vec::new(),
        };
        disjoint(self.bytes, picked, what)
    }

    /// Where compilers put arrays and linkers the files that they embed. `.data.rel.ro` is for pointers.
    pub fn data_sections(&self) -> Result<Vec<Region<'a>>> {
        const STARTS: [&str; 7] = [".rodata", ".lrodata", ".rdata", ".data", ".ldata", ".noptrdata", ".rsrc"];
        let holds_data = |name: &[u8]| {
            STARTS.iter().any(|start| name.starts_with(start.as_bytes())) && !name.starts_with(b".data.rel")
        };
        let sections = self.sections(|name| holds_data(name).then_some(()), "a section of data")?;
        Ok(sections.into_iter().map(|(region, ())| region).collect())
    }

    /// The shared libraries that it is linked against.
    pub fn libraries(&self) -> Result<Vec<String>> {
        match &self.container {
            Container::Elf(elf) => elf.libraries(),
            Container::Pe(pe) => pe.imports(),
            Container::Other => Ok(Vec::new()),
        }
    }
}

/// In lower case; empty if there is none.
pub(crate) fn extension(name: &str) -> String {
    name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default()
}

/// That of `k.ptx` for `k.ptx.zst`, whose contents a visitor is shown unpacked.
pub(crate) fn unpacked_extension(name: &str) -> String {
    extension(name.strip_suffix(".zst").unwrap_or(name))
}

/// Whether its name is that of a library, an object file or GPU code.
pub(super) fn is_named_as_code(name: &str) -> bool {
    const EXTENSIONS: &[&str] =
        &["so", "dll", "pyd", "exe", "a", "lib", "o", "obj", "cubin", "fatbin", "ptx"];
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    EXTENSIONS.contains(&extension(name).as_str()) || unversioned.ends_with(".so")
}
