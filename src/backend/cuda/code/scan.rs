//! Finds the CUDA code in object files, by their headers. No CUDA toolkit is needed.

use anyhow::{Result, bail};

use super::module::{Module, Selection};
use super::object_modules::{ModuleGroup, ObjectModules, Section, Source};
use super::summary::{FileModules, PlacedModule, Summary};
use super::{cubin, fatbin, libraries, ptx};
use crate::backend::cuda::capability::CAPABILITIES;
use crate::backend::gpu_code::Optional;
use crate::backend::partial::Role;
use crate::binary::{CHUNK, Container, ObjectFile, Place, Unread, Visitor, unpacked_extension};

/// Gathers the CUDA modules of each file that a walk comes to.
#[derive(Default)]
pub(super) struct CudaScanner {
    /// What has been found so far.
    pub summary: Summary,
    /// The kernels that the program can do without.
    optional: Optional,
    /// The modules of the file that is being read.
    file: FileModules,
    /// Whether that file holds another vendor's code, which may be called `.fatbin` too.
    is_foreign: bool,
}

impl CudaScanner {
    pub fn new(optional: Optional) -> Self {
        Self { optional, ..Self::default() }
    }
}

impl Visitor for CudaScanner {
    fn object(&mut self, object: &ObjectFile<'_>, unread: &mut Unread) -> Result<()> {
        let role = libraries::role_of(object.name);
        self.is_foreign = object.is_offload_bundle()
            || matches!(&object.container, Container::Elf(elf) if elf.machine == object::elf::EM_AMDGPU);
        let groups = read_modules(object, role)?.finish(object.name, unread)?;
        // Reading kernels' names costs unpacking, and a message shows them only where part of a file does not load.
        let wants_names =
            role != Role::Vendor && (object.place == Place::StaticArchive || may_load_differently(&groups));
        for ModuleGroup { module, is_empty, is_data, sources } in groups {
            self.summary.add(&module, is_empty, sources.len())?;
            self.file.count += sources.len();
            if !is_empty {
                let alike = self.file.alike.entry(PlacedModule { module, is_data }).or_default();
                alike.add(&sources, &self.optional, wants_names, kernel_symbols);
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
                role: libraries::role_of(name),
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

/// Reads the modules of one object, whatever kind of file that is.
fn read_modules<'a>(object: &ObjectFile<'a>, role: Role) -> Result<ObjectModules<'a>> {
    let mut found = ObjectModules::default();
    match &object.container {
        Container::Elf(elf) if elf.machine == object::elf::EM_CUDA => {
            let cubin = cubin::describe(elf)?;
            found.record_cubin(&cubin);
            let code = [cubin.target.into()].into();
            found.add(Section::Loaded, code, cubin.is_empty, Source::Cubin(object.bytes))?;
        }
        Container::Elf(_) | Container::Pe(_) => read_host_code(object, role, &mut found)?,
        Container::Other if object.start.starts_with(&fatbin::MAGIC) => {
            fatbin::read_modules(object.bytes, Section::Loaded, &mut found)?;
        }
        Container::Other if may_be_ptx(object) => {
            if let Some(code) = ptx::read_header(&object.bytes.up_to(0, CHUNK)?)? {
                let is_empty = false;
                found.add(Section::Loaded, [code].into(), is_empty, Source::Ptx(object.bytes))?;
            }
        }
        Container::Other => {}
    }
    Ok(found)
}

/// PTX has no magic number, so it is looked for only in a file that the user named or that ends in `.ptx`.
fn may_be_ptx(object: &ObjectFile<'_>) -> bool {
    object.place == Place::Named
        || (object.place != Place::StaticArchive && unpacked_extension(object.name) == "ptx")
}

/// Reads the fat binaries inside a program, library or object file for the processor.
fn read_host_code<'a>(object: &ObjectFile<'a>, role: Role, found: &mut ObjectModules<'a>) -> Result<()> {
    if let Container::Elf(elf) = &object.container
        && elf.is_stripped_of_sections()
    {
        elf.check_segments()?;
        let unknown_section = None;
        fatbin::search_for_modules(object.bytes, unknown_section, found)?;
    }
    for (region, section) in object.sections(Section::named, "a section of CUDA code")? {
        fatbin::read_modules(region, section, found)?;
    }
    // NVIDIA's libraries have hundreds of MiB of data, and choose among what is there themselves.
    let skips_data = role == Role::Auxiliary || (role == Role::Vendor && found.has_code_in_loaded_section());
    if !skips_data {
        for region in object.data_sections()? {
            fatbin::search_for_modules(region, Some(Section::Data), found)?;
        }
    }
    if found.has_modules() {
        for library in object.libraries()? {
            found.record_library(&library);
        }
    }
    Ok(())
}

/// Tells whether some GPU, driver or variable could load one of the modules and not another.
fn may_load_differently(groups: &[ModuleGroup]) -> bool {
    let with_code = groups.iter().filter(|group| !group.is_empty);
    let mut selections = with_code.map(|group| selections_on_every_gpu(&group.module));
    groups.len() > 1 && selections.next().is_some_and(|first| selections.any(|other| other != first))
}

/// Lists the code that each known GPU gets, both as usual and where the driver ignores machine code.
fn selections_on_every_gpu(module: &Module) -> Vec<Selection> {
    let on = |device| [module.select_code(device), module.without_machine_code(device).select_code(device)];
    CAPABILITIES.iter().flat_map(|gpu| on(gpu.number)).collect()
}

/// Lists the symbols of a module's kernels. The list is empty if they cannot be read by unpacking `largest` bytes.
fn kernel_symbols(source: &Source, largest: u64) -> Vec<String> {
    let symbols = match *source {
        Source::Fatbin(entries) => fatbin::kernel_symbols(entries, largest),
        Source::Cubin(bytes) => cubin::kernel_symbols(bytes),
        Source::Ptx(text) => text.all("PTX").map(|text| ptx::kernel_symbols(&text)),
    };
    symbols.unwrap_or_default()
}
