//! Finds the HIP code in object files, by their headers. ROCm is not needed.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::module::Module;
use super::summary::{FileModules, Loading, RuntimeCopy, Summary};
use super::{bundle, code_object, linker_input, runtime_library};
use crate::backend::gpu_code::Optional;
use crate::backend::partial::Role;
use crate::binary::compressed::Allowance;
use crate::binary::{
    BUNDLE_MAGIC, Container, ObjectFile, Place, Region, Unread, Visitor, file_name, unpacked_extension,
    visit_padded_records, visit_signed_records,
};

/// The most modules in one object.
const MAX_MODULES: usize = 100_000;
/// The most pieces of code that the distinct modules may have in all. Modules with the same code share a record.
const MAX_DISTINCT_CODE: usize = 200_000;
/// The most places in a region that start like a bundle and are not one. A tool that reads bundles has a
/// few such strings.
const MAX_FALSE_FINDS: usize = 1000;

/// The bytes that a search looks for: the starts of a plain bundle, of compressed ones and of a code object.
const SIGNATURES: [&[u8]; 4] = [BUNDLE_MAGIC, b"CCOB\x02\0", b"CCOB\x03\0", code_object::SIGNATURE];

/// AMD's libraries whose code is for few GPUs. On others it is compiled at run time, or their callers do without.
const AUXILIARY_LIBRARIES: [&str; 6] =
    ["miopen", "hipblaslt", "hipsparselt", "aotriton_v2", "rocshmem", "rocroller"];
/// AMD's other libraries, which ship with other people's code.
const VENDOR_LIBRARIES: [&str; 11] = [
    "amdhip64",
    "hiprtc",
    "rccl",
    "rocalution",
    "rocblas",
    "rocfft",
    "rocrand",
    "hiprand",
    "rocsolver",
    "rocsparse",
    "hiptensor",
];

/// Gathers the HIP modules of each file that a walk comes to.
#[derive(Default)]
pub(super) struct HipScanner {
    /// What has been found so far.
    pub summary: Summary,
    /// The files and kernels that the program can do without.
    optional: Optional,
    /// The modules of the file that is being read.
    file: FileModules,
    /// The count that [`MAX_DISTINCT_CODE`] limits.
    distinct_code: usize,
    /// How much may still be unpacked to read targets.
    allowance_for_targets: Allowance,
    /// How much may still be unpacked to read kernels' names. It is kept apart, so that reading names can never cost a
    /// later module its targets.
    allowance_for_names: Allowance,
}

/// Where a module's kernels can be read.
enum Source<'a> {
    Bundle(Region<'a>),
    CodeObject(Region<'a>),
    /// They cannot be read, because the code was moved out of the file or is still to be linked.
    Nowhere,
}

/// The modules that have been found so far in one object.
#[derive(Default)]
struct ObjectModules<'a> {
    /// Where the modules lie, by their code and by how they are loaded.
    modules: BTreeMap<(Module, Loading), Vec<Source<'a>>>,
    /// How many modules there are in all.
    count: usize,
    /// How many pieces of code the distinct modules have in all.
    distinct_code: usize,
}

impl<'a> ObjectModules<'a> {
    /// Records one module. It fails if the object has more than gpugate's limits allow.
    fn add(&mut self, module: Module, loading: Loading, source: Source<'a>) -> Result<()> {
        self.count += 1;
        ensure!(self.count <= MAX_MODULES, "it has more than the limit of {MAX_MODULES} modules");
        let size = module.code.len();
        let sources = self.modules.entry((module, loading)).or_default();
        let is_new = sources.is_empty();
        if is_new {
            self.distinct_code += size;
        }
        sources.push(source);
        check_distinct_code(self.distinct_code)
    }
}

fn check_distinct_code(distinct_code: usize) -> Result<()> {
    ensure!(
        distinct_code <= MAX_DISTINCT_CODE,
        "more than the limit of {MAX_DISTINCT_CODE} different entries"
    );
    Ok(())
}

impl Visitor for HipScanner {
    fn object(&mut self, object: &ObjectFile<'_>, unread: &mut Unread) -> Result<()> {
        let mut found = ObjectModules::default();
        match &object.container {
            Container::Elf(elf) if elf.machine == object::elf::EM_AMDGPU => {
                if let Some(code) = code_object::read(object.bytes)? {
                    elf.check_segments()?;
                    found.add(Module::of([code]), Loading::Standalone, Source::CodeObject(object.bytes))?;
                }
            }
            Container::Elf(_) | Container::Pe(_) => self.read_host_code(object, &mut found)?,
            Container::Other if object.is_offload_bundle() => {
                self.read_bundles(object.bytes, Loading::Standalone, &mut found)?
            }
            Container::Other => {
                if self.extensions().contains(&&*unpacked_extension(object.name))
                    && object.place != Place::Named
                {
                    unread.add(object.name, "named as AMD code, and damaged");
                }
            }
        }
        // Reading kernels' names means unpacking, and messages show them only where part of a file may fail to load.
        let wants_names = object.place == Place::StaticArchive || found.modules.len() > 1;
        for (key, sources) in found.modules {
            if !self.file.module_groups.contains_key(&key) {
                let (module, _) = &key;
                self.distinct_code += module.code.len();
                check_distinct_code(self.distinct_code)?;
            }
            let symbols =
                |source: &Source, largest| kernel_symbols(source, largest, &self.allowance_for_names);
            self.file.module_groups.entry(key).or_default().add(
                &sources,
                &self.optional,
                wants_names,
                symbols,
            );
        }
        Ok(())
    }

    /// The extension `.co` is left out, since other kinds of file have it too.
    fn extensions(&self) -> &'static [&'static str] {
        &["hsaco", "hipfb"]
    }

    fn end_file(&mut self, name: &str, _: Place) -> Result<()> {
        let (file, summary) = (std::mem::take(&mut self.file), &mut self.summary);
        if !file.module_groups.is_empty() {
            summary.files.push(FileModules { name: name.to_owned(), role: role_of(name), ..file });
        }
        if !self.optional.names_file(name) {
            summary.rocblas.add(name);
        }
        let signs_of_python = ["__init__.py", ".cpython-", ".abi3.", ".pyd"];
        summary.is_python |= signs_of_python.iter().any(|sign| file_name(name).contains(sign));
        Ok(())
    }
}

impl HipScanner {
    pub fn new(optional: Optional) -> Self {
        Self { optional, ..Self::default() }
    }

    /// Reads the modules inside a program, library or object file whose own code is for the CPU.
    fn read_host_code<'a>(&mut self, object: &ObjectFile<'a>, found: &mut ObjectModules<'a>) -> Result<()> {
        // This may fail for a file of debugging symbols, which lacks the segment that names its libraries.
        let libraries = object.libraries().unwrap_or_default();
        self.file.linked_major = runtime_library::linked_major(&libraries);
        self.record_if_runtime(object)?;
        // AMD's kpack tools move the code into archives, and may leave its first page behind.
        if !sections_named(object, &[".rocm_kpack_ref", ".rocm_kpack_manifest", ".kpackrf"])?.is_empty() {
            return found.add(Module::default(), Loading::Registered, Source::Nowhere);
        }
        let bundle_sections = sections_named(object, &[".hip_fatbin", ".hip_fat"])?;
        for region in &bundle_sections {
            self.read_bundles(*region, Loading::Registered, found)?;
        }
        if found.count == 0
            && let Some(module) = module_without_bundle(object, &bundle_sections, &libraries)?
        {
            found.add(module, Loading::Registered, Source::Nowhere)?;
        }
        if let Container::Elf(elf) = &object.container
            && elf.is_stripped_of_sections()
        {
            elf.check_segments()?;
            return self.search_for_modules(object.bytes, Loading::Registered, found);
        }
        let uses_hip = found.count > 0 || libraries.iter().any(|name| name.contains("amdhip64"));
        // AMD's own libraries are not searched: they have much data, and choose among their embedded code themselves.
        if uses_hip && role_of(object.name) == Role::Unlisted {
            for region in object.data_sections()? {
                self.search_for_modules(region, Loading::Embedded, found)?;
            }
        }
        Ok(())
    }

    /// Keeps the object as the build's runtime, if it is a copy of HIP's and the newest so far.
    fn record_if_runtime(&mut self, object: &ObjectFile<'_>) -> Result<()> {
        if file_name(object.name).contains("amdhip64") && runtime_library::is_runtime(object.name) {
            let version = runtime_library::version_of_object(object)?;
            let copy = RuntimeCopy {
                version,
                path: object.name.to_owned(),
                may_be_the_probed_copy: false,
                patch: None,
            };
            // Copies are ordered by their version first.
            self.summary.bundled_runtime = self.summary.bundled_runtime.take().max(Some(copy));
        }
        Ok(())
    }

    /// Reads a region that holds nothing but bundles.
    fn read_bundles<'a>(
        &self,
        region: Region<'a>,
        loading: Loading,
        found: &mut ObjectModules<'a>,
    ) -> Result<()> {
        visit_padded_records(region, |offset| {
            let rest = region.part(offset, region.len - offset, "a bundle")?;
            let read = bundle::read(rest, &self.allowance_for_targets);
            let bundle = read.with_context(|| format!("the offload bundle at offset {offset}"))?;
            if let Some(module) = bundle.module {
                found.add(module, loading, Source::Bundle(bundle.bytes))?;
            }
            Ok(bundle.bytes.len)
        })
    }

    /// Finds bundles and code objects among other bytes. The closure returns how many bytes a find takes up, which
    /// is 0 for a false find.
    fn search_for_modules<'a>(
        &self,
        region: Region<'a>,
        loading: Loading,
        found: &mut ObjectModules<'a>,
    ) -> Result<()> {
        let mut false_finds = 0;
        visit_signed_records(region, &SIGNATURES, |offset| {
            let rest = region.part(offset, region.len - offset, "a bundle")?;
            if let Ok(Some(code)) = code_object::read(rest) {
                found.add(Module::of([code]), Loading::Embedded, Source::CodeObject(rest))?;
                // A code object does not state its length, so the search goes on at its second byte.
                return Ok(1);
            }
            let bundle = match bundle::read(rest, &self.allowance_for_targets) {
                Ok(bundle) => bundle,
                // The linker puts bundles at aligned offsets, so this is a damaged bundle and not a false find.
                Err(error) if loading == Loading::Registered && offset.is_multiple_of(bundle::ALIGNMENT) => {
                    return Err(error.context(format!("the offload bundle at offset {offset}")));
                }
                Err(_) => {
                    false_finds += 1;
                    ensure!(
                        false_finds <= MAX_FALSE_FINDS,
                        "it has more than the limit of {MAX_FALSE_FINDS} damaged bundles"
                    );
                    return Ok(0);
                }
            };
            if let Some(module) = bundle.module {
                found.add(module, loading, Source::Bundle(bundle.bytes))?;
            }
            Ok(bundle.bytes.len)
        })
    }
}

/// Finds the sections with any of these names. Windows keeps only eight characters of a section's name.
fn sections_named<'a>(object: &ObjectFile<'a>, names: &[&str]) -> Result<Vec<Region<'a>>> {
    let is_wanted = |name: &[u8]| names.iter().any(|wanted| wanted.as_bytes() == name).then_some(());
    Ok(object.sections(is_wanted, "a section of HIP code")?.into_iter().map(|(region, ())| region).collect())
}

/// Gives the module of an object in which no bundle has HIP code: its input for the linker, or else a module without
/// code if the object has kernels whose code was moved away.
fn module_without_bundle(
    object: &ObjectFile<'_>,
    bundle_sections: &[Region],
    libraries: &[String],
) -> Result<Option<Module>> {
    // Each source file with kernels leaves a record in `.hipFatBinSegment`, which points to its bundle.
    let has_kernels = bundle_sections.iter().any(|region| region.len > 0)
        || !sections_named(object, &[".hipFatBinSegment", ".hipFatB"])?.is_empty();
    let may_be_for_amd =
        libraries.is_empty() || libraries.iter().any(|name| name.contains("hip") || name.contains("roc"));
    if let Some(module) = linker_input::read(object)? {
        return Ok(Some(module));
    }
    Ok((has_kernels && may_be_for_amd).then(Module::default))
}

/// Lists the symbols of a module's kernels. The list is empty if they cannot be read by unpacking `largest` bytes.
fn kernel_symbols(source: &Source, largest: u64, allowance: &Allowance) -> Vec<String> {
    match *source {
        Source::Bundle(bytes) => bundle::kernel_symbols(bytes, largest, allowance).unwrap_or_default(),
        Source::CodeObject(bytes) => code_object::kernel_symbols(bytes).unwrap_or_default(),
        Source::Nowhere => Vec::new(),
    }
}

/// Tells how the file at `path` uses its code. One of AMD's libraries is known by its name, and the files of code that
/// it loads are known by their folder.
fn role_of(path: &str) -> Role {
    let file = file_name(path).to_ascii_lowercase();
    // Wheels add a hash after a hyphen.
    let stem = file.strip_prefix("lib").unwrap_or(&file).split(['.', '-']).next().unwrap_or_default();
    // A file of code ends in `.co` or `.hsaco`, and may have `.so` in its name too: `Kernels.so-000-gfx906.hsaco`.
    let is_library =
        (file.contains(".so") || file.ends_with(".dll") || file.ends_with(".a")) && !file.ends_with("co");
    let belongs_to = |library: &&str| {
        if is_library { stem == *library } else { path.contains(&format!("{library}/library/")) }
    };
    if AUXILIARY_LIBRARIES.iter().any(belongs_to) {
        Role::Auxiliary
    } else if VENDOR_LIBRARIES.iter().any(belongs_to) {
        Role::Vendor
    } else {
        Role::Unlisted
    }
}
