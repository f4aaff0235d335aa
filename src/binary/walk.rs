//! Goes through a file and, if it is an archive, its members.

use anyhow::{Result, ensure};

use super::object_file::{ObjectFile, Place, extension};
use super::region::Region;
use super::{archive, wheel};

/// Looks for one kind of code.
pub(crate) trait Visitor {
    fn object(&mut self, object: &ObjectFile<'_>, unread: &mut Unread) -> Result<()>;
    /// Follows the objects of one file: itself, or the members of a static archive.
    fn end_file(&mut self, name: &str, place: Place) -> Result<()>;
}

/// What was not read and might hold code, each with the reason.
#[derive(Default)]
pub(crate) struct Unread(Vec<String>);

impl Unread {
    pub fn add(&mut self, name: &str, reason: &str) {
        self.0.push(format!("{name} ({reason})"));
    }

    /// One line about it, if there is anything.
    pub fn notice(&self) -> Option<String> {
        let first = self.0.first()?;
        Some(match self.0.len() - 1 {
            0 => format!("could not check {first}"),
            more => format!("could not check {first} and {more} more"),
        })
    }
}

pub(crate) struct Walk<'v> {
    visitors: Vec<&'v mut dyn Visitor>,
    pub unread: Unread,
}

impl<'v> Walk<'v> {
    pub fn new(visitors: impl IntoIterator<Item = &'v mut dyn Visitor>) -> Self {
        Self { visitors: visitors.into_iter().collect(), unread: Unread::default() }
    }

    /// Any damage is an error.
    pub fn file(&mut self, file: Region, name: &str, place: Place) -> Result<()> {
        let (extension, start) = (extension(name), file.up_to(0, 8)?);
        let is_zip = start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06");
        // Documents, NumPy arrays and model weights are zip files too, and are left closed.
        if extension == "whl" || is_zip && (place == Place::Named || extension == "zip") {
            return self.zip(file, name, place);
        }
        if start == object::archive::MAGIC {
            archive::members(file, |member| {
                ensure!(member.up_to(0, 8)? != object::archive::MAGIC, "it is an archive inside an archive");
                self.object(member, name, Place::StaticArchive)
            })?;
        } else if start == object::archive::THIN_MAGIC {
            self.unread.add(name, "a thin archive, whose members are files of their own");
        } else {
            self.object(file, name, place)?;
        }
        self.visitors.iter_mut().try_for_each(|visitor| visitor.end_file(name, place))
    }

    fn zip(&mut self, file: Region, name: &str, place: Place) -> Result<()> {
        if place == Place::Zip {
            self.unread.add(name, "an archive inside an archive");
            return Ok(());
        }
        let prefix = if place == Place::Named { String::new() } else { format!("{name}/") };
        if !wheel::members(file, |member, contents| {
            self.file(contents, &format!("{prefix}{member}"), Place::Zip)
        })? {
            self.unread.add(name, "it unpacks to too much for its checksums to be compared");
        }
        Ok(())
    }

    fn object(&mut self, file: Region, name: &str, place: Place) -> Result<()> {
        let object = ObjectFile::open(file, name, place)?;
        self.visitors.iter_mut().try_for_each(|visitor| visitor.object(&object, &mut self.unread))
    }
}
