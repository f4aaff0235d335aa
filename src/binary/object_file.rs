//! One file that is not an archive, with the headers of its format if it has a known one.

use anyhow::Result;

use super::elf::Elf;
use super::pe::Pe;
use super::region::{Region, disjoint_parts};

/// The start of one of Clang's offload bundles, which hold code for any vendor's GPUs.
pub(crate) const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// The start of a compressed offload bundle.
pub(crate) const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";

/// A file that a walk shows to its visitors: a program, a library, an object file, or anything else but an archive.
pub(crate) struct ObjectFile<'a> {
    /// The name of the file, or of the static archive that it is a member of.
    pub name: &'a str,
    pub place: Place,
    pub bytes: Region<'a>,
    /// The file's first 32 bytes, which tell its format.
    pub start: Vec<u8>,
    pub container: Container<'a>,
}

/// The format of a file that can hold GPU code in its sections, with its headers.
pub(crate) enum Container<'a> {
    Elf(Elf<'a>),
    /// A Windows program, library or object file.
    Pe(Pe<'a>),
    Other,
}

/// Where a walk came upon a file. That decides which archives are opened, and so bounds their nesting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// The user named this very file.
    Named,
    /// It lies somewhere under a folder that the user named.
    Folder,
    /// It is a member of a wheel or another zip file.
    Zip,
    /// It is a member of a `.a` or `.lib` file.
    StaticArchive,
}

impl<'a> ObjectFile<'a> {
    pub fn open(bytes: Region<'a>, name: &'a str, place: Place) -> Result<Self> {
        let start = bytes.up_to(0, 32)?;
        let container = if start.starts_with(&object::elf::ELFMAG) {
            Container::Elf(Elf::parse(bytes)?)
        } else {
            Pe::parse(bytes, &start)?.map_or(Container::Other, Container::Pe)
        };
        Ok(Self { name, place, bytes, start, container })
    }

    pub fn is_offload_bundle(&self) -> bool {
        // The magic of a compressed bundle is short enough to start a text. A version follows it, whose second byte is
        // zero, which no text has.
        self.start.starts_with(BUNDLE_MAGIC)
            || (self.start.starts_with(COMPRESSED_BUNDLE_MAGIC) && self.start.get(5) == Some(&0))
    }

    /// Returns the sections for whose names `pick` gives a value, each with that value, in file order. `what` names
    /// such a section in an error.
    pub fn sections<T>(&self, pick: impl Fn(&[u8]) -> Option<T>, what: &str) -> Result<Vec<(Region<'a>, T)>> {
        let picked = match &self.container {
            Container::Elf(elf) => elf
                .sections()
                .filter_map(|(name, section)| Some((section.offset?, section.len, pick(name)?)))
                .collect(),
            Container::Pe(pe) => pe
                .sections
                .iter()
                .filter_map(|section| Some((section.offset, section.len, pick(&section.name)?)))
                .collect(),
            Container::Other => Vec::new(),
        };
        disjoint_parts(self.bytes, picked, what)
    }

    /// Returns the sections in which compilers put arrays, and linkers the files that they embed. `.data.rel.ro` is
    /// left out, since it is for pointers.
    pub fn data_sections(&self) -> Result<Vec<Region<'a>>> {
        const STARTS: [&str; 7] = [".rodata", ".lrodata", ".rdata", ".data", ".ldata", ".noptrdata", ".rsrc"];
        let holds_data = |name: &[u8]| {
            STARTS.iter().any(|start| name.starts_with(start.as_bytes())) && !name.starts_with(b".data.rel")
        };
        let sections = self.sections(|name| holds_data(name).then_some(()), "a section of data")?;
        Ok(sections.into_iter().map(|(region, ())| region).collect())
    }

    /// Reads the names of the shared libraries that it is linked against.
    pub fn libraries(&self) -> Result<Vec<String>> {
        match &self.container {
            Container::Elf(elf) => elf.libraries(),
            Container::Pe(pe) => pe.libraries(),
            Container::Other => Ok(Vec::new()),
        }
    }
}

/// Returns what follows the last dot of a name, in lower case. A name without a dot gives an empty string.
pub(crate) fn extension(name: &str) -> String {
    name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default()
}

/// Returns the extension of a file as a visitor is shown it, which is unpacked: `ptx` for `k.ptx.zst`.
pub(crate) fn unpacked_extension(name: &str) -> String {
    extension(name.strip_suffix(".zst").unwrap_or(name))
}

/// Tells whether a name is that of a library, an object file or GPU code.
pub(super) fn is_named_as_code(name: &str) -> bool {
    const EXTENSIONS: &[&str] =
        &["so", "dll", "pyd", "exe", "a", "lib", "o", "obj", "cubin", "fatbin", "ptx"];
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    EXTENSIONS.contains(&extension(name).as_str()) || unversioned.ends_with(".so")
}
