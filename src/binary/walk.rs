//! Goes through a file and, if it is an archive, through its members, and shows each object file to visitors.

use std::rc::Rc;

use anyhow::{Result, ensure};

use super::archives;
use super::compressed::{Allowance, ZSTD_MAGIC, Zstd, check_ratio};
use super::files::FileNotes;
use super::object_file::{ObjectFile, Place, extension, is_named_as_code};
use super::region::Region;
use crate::model::bytes::show;

/// Looks for one kind of code in the files of a [`Walk`].
pub(crate) trait Visitor {
    /// Looks into one object file, and adds to `unread` whatever it cannot read of it.
    fn object(&mut self, object: &ObjectFile<'_>, unread: &mut Unread) -> Result<()>;

    /// Is called after the objects of one file, which are the file itself or the members of a static archive.
    fn end_file(&mut self, name: &str, place: Place) -> Result<()>;

    /// Lists the extensions of the files that hold its kind of code, besides those of libraries and object files.
    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }
}

/// The files that a walk could not read, each with its name and the reason.
#[derive(Default)]
pub(crate) struct Unread {
    may_hold_code: Vec<(String, &'static str)>,
    others: Vec<(String, &'static str)>,
}

impl Unread {
    /// Records a file that may hold code which decides the verdict.
    pub fn add(&mut self, name: &str, reason: &'static str) {
        self.may_hold_code.push((name.to_owned(), reason));
    }

    /// Records a file that is odd, but hides no code.
    pub fn mention(&mut self, name: &str, reason: &'static str) {
        self.others.push((name.to_owned(), reason));
    }

    /// Drops the records of the files that do not matter after all.
    pub fn forget(&mut self, is_optional: impl Fn(&str) -> bool) {
        self.may_hold_code.retain(|(name, _)| !is_optional(name));
        self.others.retain(|(name, _)| !is_optional(name));
    }

    pub fn may_hold_code(&self) -> bool {
        !self.may_hold_code.is_empty()
    }

    /// Describes in one line what was not read, if there is anything.
    pub fn notice(&self) -> Option<String> {
        let mut all = self.may_hold_code.iter().chain(&self.others);
        let (name, reason) = all.next()?;
        Some(match all.count() {
            0 => format!("could not check {name} ({reason})"),
            more => format!("could not check {name} ({reason}) and {more} more"),
        })
    }
}

/// One pass over some files, which shows each object file in them to every visitor.
pub(crate) struct Walk<'v> {
    visitors: Vec<&'v mut dyn Visitor>,
    pub unread: Unread,
    pub notes: FileNotes,
    /// How much more may be unpacked of the files that are compressed with zstd.
    allowance: Rc<Allowance>,
}

impl<'v> Walk<'v> {
    pub fn new(visitors: impl IntoIterator<Item = &'v mut dyn Visitor>) -> Self {
        Self {
            visitors: visitors.into_iter().collect(),
            unread: Unread::default(),
            notes: FileNotes::default(),
            allowance: Rc::default(),
        }
    }

    pub(super) fn is_named_as_code(&self, name: &str) -> bool {
        is_named_as_code(name)
            || self.visitors.iter().any(|visitor| visitor.extensions().contains(&&*extension(name)))
    }

    /// Shows the visitors a file, or its members if it is an archive. Any damage is an error.
    pub fn file(&mut self, file: Region, name: &str, place: Place) -> Result<()> {
        let (extension, start) = (extension(name), file.up_to(0, 8)?);
        self.notes.record_name(name);
        let is_zip = start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06");
        // Documents, NumPy arrays and model weights are zip files too, and are left closed.
        if extension == "whl" || (is_zip && (place == Place::Named || extension == "zip")) {
            return self.read_zip(file, name, place);
        }
        // An example is `kernels.ptx.zst`, which without its last extension is named as code.
        let is_packed_code = matches!(extension.as_str(), "zst" | "gz" | "xz" | "bz2")
            && self.is_named_as_code(&name[..name.len() - extension.len() - 1]);
        if start == object::archive::MAGIC {
            archives::visit_static_library(file, |member| {
                ensure!(member.up_to(0, 8)? != object::archive::MAGIC, "it is an archive inside an archive");
                self.show_object(member, name, Place::StaticArchive)
            })?;
        } else if start == object::archive::THIN_MAGIC {
            self.unread.add(name, "a thin archive, whose members are files of their own");
        } else if start.starts_with(&ZSTD_MAGIC) && (is_packed_code || place == Place::Named) {
            if !self.read_zstd(file, name, place)? {
                return Ok(());
            }
        } else if is_packed_code {
            self.unread.add(name, "compressed code");
            return Ok(());
        } else {
            self.show_object(file, name, place)?;
        }
        self.visitors.iter_mut().try_for_each(|visitor| visitor.end_file(name, place))
    }

    /// Shows the visitors what a zstd file unpacks to, and returns whether it could. Blender ships its kernels in such
    /// files.
    fn read_zstd(&mut self, file: Region, name: &str, place: Place) -> Result<bool> {
        let allowance = self.allowance.clone();
        let packed = Zstd::open(file, &allowance)?;
        let len = packed.stated.map_or_else(|| packed.measure(), Ok)?;
        check_ratio(file.len, len)?;
        let contents = Region::new(&packed, len);
        let obstacle = if packed.frame.len < file.len {
            "compressed code in several frames"
        } else if len > packed.limit() {
            ensure!(place != Place::Named, "it unpacks to more than the limit of {}", show(packed.limit()));
            "compressed code past the limit"
        } else if contents.up_to(0, 8)? == object::archive::MAGIC {
            "a compressed archive"
        } else {
            self.show_object(contents, name, place)?;
            return Ok(true);
        };
        self.unread.add(name, obstacle);
        Ok(false)
    }

    /// Shows the visitors the members of a zip file. One that is inside another zip file is not opened.
    fn read_zip(&mut self, file: Region, name: &str, place: Place) -> Result<()> {
        if place == Place::Zip {
            // It is reported only if it may hold code, since wheels carry zip files of data, such as time zones.
            let is_code =
                |name: &String| self.is_named_as_code(name) || matches!(&*extension(name), "zip" | "whl");
            if extension(name) == "whl"
                || archives::names_in_zip(file).is_ok_and(|names| names.iter().any(is_code))
            {
                self.unread.add(name, "an archive inside an archive");
            }
            return Ok(());
        }
        let prefix = if place == Place::Named { String::new() } else { format!("{name}/") };
        let is_verified = archives::visit_zip(file, |member, contents| {
            self.file(contents, &format!("{prefix}{member}"), Place::Zip)
        })?;
        if !is_verified {
            self.unread.mention(name, "it unpacks to too much for its checksums to be compared");
        }
        Ok(())
    }

    fn show_object(&mut self, file: Region, name: &str, place: Place) -> Result<()> {
        let object = ObjectFile::open(file, name, place)?;
        if place != Place::StaticArchive {
            self.notes.record_object(&object);
        }
        self.visitors.iter_mut().try_for_each(|visitor| visitor.object(&object, &mut self.unread))
    }
}
