//! Finds the CUDA code in object files, by their headers. No CUDA toolkit is needed.

use anyhow::{Result, bail};

use super::module::{Module, Route};
use super::object_modules::{Found, ObjectModules, Section, Source};
use super::summary::{FileModules, Summary};
use super::{cubin, fatbin, kernels, libraries, ptx};
use crate::backend::cuda::capability::CAPABILITIES;
use crate::backend::layout::Optional;
use crate::backend::partial::Role;
use crate::binary::{CHUNK, Container, ObjectFile, Place, Unread, Visitor, unpacked_extension};

#[derive(Default)]
pub(super) struct CudaScanner {
    pub summary: Summary,
    optional: Optional,
    /// The file that is being read.
    file: FileModules,
    /// It holds another vendor's code, which may be called `.fatbin` too.
    is_foreign: bool,
}

impl CudaScanner {
    pub fn new(optional: Optional) -> Self {
        Self { optional, ..Self::default() }
    }
}

impl Visitor for CudaScanner {
    fn object(&mut self, object: &ObjectFile<'_>, unread: &mut Unread) -> Result<()> {
        let (mut found, role) = (ObjectModules::default(), libraries::role(object.name));
        self.is_foreign = object.is_offload_bundle()
            || matches!(&object.container, Container::Elf(elf) if elf.machine == object::elf::EM_AMDGPU);
        match &object.container {
            Container::Elf(elf) if elf.machine == object::elf::EM_CUDA => {
                let cubin = cubin::describe(elf)?;
                found.saw_cubin(Some(&cubin));
                found.add(
                    Section::Loaded,
                    [cubin.target.into()].into(),
                    cubin.empty,
                    Source::Cubin(object.bytes),
                )?;
            }
            Container::Elf(_) | Container::Pe(_) => read_host_code(object, role, &mut found)?,
            Container::Other if object.start.starts_with(&fatbin::MAGIC) => {
                fatbin::walk(object.bytes, Section::Loaded, &mut found)?;
            }
            Container::Other if may_be_ptx(object) => {
                if let Some(code) = ptx::read(&object.bytes.up_to(0, CHUNK)?)? {
                    found.add(Section::Loaded, [code].into(), false, Source::Ptx(object.bytes))?;
                }
            }
            Container::Other => {}
        }
        let found = found.finish(object.name, unread)?;
        // Names cost unpacking, and are shown only where part of a file may be missed.
        let wants_names =
            role != Role::Vendor && (object.place == Place::StaticArchive || may_differ(&found));
        for Found { module, empty, is_data, sources } in found {
            self.summary.add(&module, empty, sources.len())?;
            self.file.count += sources.len();
            if !empty {
                let alike = self.file.alike.entry((module, is_data)).or_default();
                alike.add(&sources, &self.optional, wants_names, symbols);
            }
        }
        Ok(())
    }

    fn end_file(&mut self, name: &str, place: Place) -> Result<()> {
        let (file, extension) = (std::mem::take(&mut self.file), unpacked_extension(name));
        let is_foreign = std::mem::take(&mut self.is_foreign);
        if file.count > 0 {
            self.summary.files.push(FileModules {
                name: name.to_owned(),
                role: libraries::role(name),
                ..file
            });
        } else if matches!(extension.as_str(), "cubin" | "fatbin" | "ptx")
            && place != Place::Named
            && !is_foreign
        {
            bail!("damaged: it is not a {extension} file")
        }
        Ok(())
    }
}

fn may_be_ptx(object: &ObjectFile<'_>) -> bool {
    object.place == Place::Named
        || (object.place != Place::StaticArchive && unpacked_extension(object.name) == "ptx")
}

/// A program, library or object file for the processor, with fat binaries inside.
fn read_host_code<'a>(object: &ObjectFile<'a>, role: Role, found: &mut ObjectModules<'a>) -> Result<()> {
    if let Container::Elf(elf) = &object.container
        && elf.is_stripped_of_sections()
    {
        elf.check_segments()?;
        fatbin::search(object.bytes, None, found)?;
    }
    for (region, section) in object.sections(Section::named, "a section of CUDA code")? {
        fatbin::walk(region, section, found)?;
    }
    // NVIDIA's libraries have hundreds of MiB of data, and choose among what is there themselves.
    if !(role == Role::Auxiliary || (role == Role::Vendor && found.has_code())) {
        for region in object.data_sections()? {
            fatbin::search(region, Some(Section::Data), found)?;
        }
    }
    if found.has_modules() {
        object.libraries()?.iter().for_each(|name| found.needs_library(name));
    }
    Ok(())
}

/// Whether some GPU, driver or variable could load one of the modules and not another.
fn may_differ(found: &[Found]) -> bool {
    let routes = |module: &Module| -> Vec<Route> {
        let both = |device| [module.route(device), module.without_machine_code(device).route(device)];
        CAPABILITIES.iter().flat_map(|gpu| both(gpu.number)).collect()
    };
    let mut all = found.iter().filter(|own| !own.empty).map(|own| routes(&own.module));
    found.len() > 1 && all.next().is_some_and(|first| all.any(|other| other != first))
}

/// None if they cannot be read.
fn symbols(source: &Source, largest: u64) -> Vec<String> {
    let symbols = match *source {
        Source::Fatbin(entries) => fatbin::kernels(entries, largest),
        Source::Cubin(cubin) => kernels::in_cubin(cubin),
        Source::Ptx(text) => text.all("PTX").map(|text| kernels::in_ptx(&text)),
    };
    symbols.unwrap_or_default()
}
