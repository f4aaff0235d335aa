//! Finds the CUDA code in object files, by their headers. No CUDA toolkit is needed.

use anyhow::{Result, bail};

use super::object_modules::{ObjectModules, Section};
use super::summary::Summary;
use super::{cubin, fatbin, ptx};
use crate::binary::{CHUNK, Container, ObjectFile, Place, Unread, Visitor, extension};

#[derive(Default)]
pub(super) struct CudaScanner {
    pub summary: Summary,
    /// The modules of the files before this one.
    counted: usize,
}

impl Visitor for CudaScanner {
    fn object(&mut self, object: &ObjectFile<'_>, unread: &mut Unread) -> Result<()> {
        let mut found = ObjectModules::default();
        match &object.container {
            Container::Elf(elf) if elf.machine == object::elf::EM_CUDA => {
                let cubin = cubin::describe(elf)?;
                found.saw_cubin(Some(&cubin));
                found.add(Section::Loaded, [cubin.target.into()].into(), cubin.empty)?;
            }
            Container::Elf(_) | Container::Pe(_) => read_host_code(object, &mut found)?,
            Container::Other if object.start.starts_with(&fatbin::MAGIC) => {
                fatbin::walk(object.bytes, Section::Loaded, &mut found)?;
            }
            Container::Other if may_be_ptx(object) => {
                if let Some(code) = ptx::read(&object.bytes.up_to(0, CHUNK)?)? {
                    found.add(Section::Loaded, [code].into(), false)?;
                }
            }
            Container::Other => {}
        }
        found.add_to(&mut self.summary, object.name, unread)
    }

    fn end_file(&mut self, name: &str, place: Place) -> Result<()> {
        let (total, extension) = (self.summary.module_count(), extension(name));
        match total - std::mem::replace(&mut self.counted, total) {
            0 if matches!(extension.as_str(), "cubin" | "fatbin" | "ptx") && place != Place::Named => {
                bail!("damaged: it is not a {extension} file")
            }
            0 => {}
            modules => self.summary.files.push((name.to_owned(), modules)),
        }
        Ok(())
    }
}

fn may_be_ptx(object: &ObjectFile<'_>) -> bool {
    object.place == Place::Named || (object.place != Place::StaticArchive && extension(object.name) == "ptx")
}

/// A program, library or object file for the processor, with fat binaries inside.
fn read_host_code(object: &ObjectFile<'_>, found: &mut ObjectModules) -> Result<()> {
    if let Container::Elf(elf) = &object.container
        && elf.is_stripped_of_sections()
    {
        elf.check_segments()?;
        fatbin::search(object.bytes, found)?;
    }
    for (region, section) in object.sections(Section::named, "a section of CUDA code")? {
        fatbin::walk(region, section, found)?;
    }
    if found.has_modules() {
        object.libraries()?.iter().for_each(|name| found.needs_library(name));
    }
    Ok(())
}
