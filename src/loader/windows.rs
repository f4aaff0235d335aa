//! Where Windows looks for a DLL, after Microsoft's "Dynamic-link library search order".

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::api_sets::ApiSets;
use super::environment::{Environment, WindowsSystem, text_of};
use super::image::{Image, Memo};
use super::loaded::{FileId, Load, Loaded, ancestors};
use super::machine::Machine;
use super::place::{Place, Via};

pub(super) struct Windows {
    system: WindowsSystem,
    machine: &'static Machine,
    /// `System32`, or what a 32-bit program sees in its place.
    system_folder: PathBuf,
    /// `None` if the map cannot be read.
    pub api_sets: Option<ApiSets>,
    listings: Listings,
    known_with_imports: OnceLock<BTreeSet<String>>,
}

impl Windows {
    pub fn new(system: WindowsSystem, machine: &'static Machine) -> Self {
        let listings = Listings::default();
        let native = listings.join(&system.folder, "System32");
        let narrow = Some(listings.join(&system.folder, "SysWOW64")).filter(|f| !machine.is_64 && f.is_dir());
        let schema = Image::read(&listings.join(&native, "apisetschema.dll")).ok();
        let api_sets = schema.and_then(|schema| ApiSets::parse(&schema.pe()?.api_sets));
        Self {
            system,
            machine,
            system_folder: narrow.unwrap_or(native),
            api_sets,
            listings,
            known_with_imports: OnceLock::new(),
        }
    }

    /// `load` is the call that is under way, if the program has started.
    pub fn places(
        &self,
        environment: &Environment,
        files: &[Loaded],
        by: FileId,
        name: &str,
        load: Option<&Load>,
    ) -> Vec<Place> {
        let mut places = Vec::new();
        let mut add = |path: &Path, via| places.push(Place { path: path.into(), via });
        let program = &files[FileId::PROGRAM.0];
        let libraries = ancestors(files, by).filter(|file| *file != FileId::PROGRAM);
        for owner in libraries.map(|file| &files[file.0]).chain([program]) {
            self.assembly_folders(owner).iter().for_each(|folder| add(folder, Via::Manifest));
        }
        if self.is_known(name, program) {
            add(&self.system_folder, Via::KnownDll);
        }
        if let Some(Load { name: path, dll_folders: Some(added), .. }) = load {
            if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
                add(folder, Via::LibraryFolder);
            }
            add(program.folder(), Via::ProgramFolder);
            added.iter().for_each(|folder| add(folder, Via::AddedFolder));
            add(&self.system_folder, Via::DefaultFolder);
            return places;
        }
        add(program.folder(), Via::ProgramFolder);
        add(&self.system_folder, Via::DefaultFolder);
        add(&self.listings.join(&self.system.folder, "System"), Via::DefaultFolder);
        add(&self.system.folder, Via::DefaultFolder);
        add(&environment.working_folder, Via::WorkingFolder);
        for folder in text_of(environment.variable("PATH")).split(';').filter(|folder| !folder.is_empty()) {
            add(Path::new(folder), Via::PathVariable);
        }
        places
    }

    /// Following the known DLLs' imports reads dozens of files, and matters only if the program has its own copy.
    fn is_known(&self, name: &str, program: &Loaded) -> bool {
        let exists_in = |folder: &Path| self.candidate(folder, name).is_file();
        self.system.known_dlls.iter().any(|known| known == name)
            || (exists_in(program.folder())
                && exists_in(&self.system_folder)
                && self.known_with_imports.get_or_init(|| self.follow_known()).contains(name))
    }

    fn follow_known(&self) -> BTreeSet<String> {
        let (mut known, mut pending) = (BTreeSet::new(), self.system.known_dlls.clone());
        while let Some(name) = pending.pop() {
            if known.insert(name.clone())
                && let Ok(Image::Pe(pe)) = Image::read(&self.candidate(&self.system_folder, &name))
            {
                pending
                    .extend(pe.imports.iter().filter(|dll| !dll.delayed).map(|dll| full_name(&dll.library)));
            }
        }
        known
    }

    /// The place of the DLLs that API sets stand for.
    pub fn api_set_place(&self) -> Place {
        Place { path: self.system_folder.clone(), via: Via::ApiSet }
    }

    /// Whether a file is part of Windows, which keeps its own DLLs consistent.
    pub fn is_own(&self, file: &Loaded) -> bool {
        matches!(file.via, Via::KnownDll | Via::ApiSet)
    }

    pub fn is_installed(&self, file: &Loaded) -> bool {
        file.path.starts_with(&self.system.folder)
    }

    /// Shared assemblies, newest first, and then private ones.
    fn assembly_folders(&self, owner: &Loaded) -> Vec<PathBuf> {
        let architecture = match self.machine.name {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            name => name,
        };
        let mut folders = Vec::new();
        for assembly in owner.pe().into_iter().flat_map(|pe| &pe.assemblies) {
            let shared = self.listings.of(&self.listings.join(&self.system.folder, "WinSxS"));
            let start = format!("{architecture}_{}_", assembly.to_lowercase());
            let named = shared.iter().rev().filter(|(name, _)| name.starts_with(&start));
            folders.extend(named.map(|(_, path)| path.clone()));
            folders.push(self.listings.join(owner.folder(), assembly));
        }
        folders
    }

    pub fn candidate(&self, folder: &Path, name: &str) -> PathBuf {
        self.listings.join(folder, name)
    }
}

/// In lower case, and with `.dll` if it has no extension. A final dot says that it has none.
pub(super) fn full_name(name: &str) -> String {
    let name = name.to_lowercase();
    match name.strip_suffix('.') {
        Some(bare) => bare.into(),
        None if name.contains('.') => name,
        None => name + ".dll",
    }
}

/// The entries of folders, by their names in lower case.
#[derive(Default)]
struct Listings(Memo<PathBuf, Arc<BTreeMap<String, PathBuf>>>);

impl Listings {
    fn of(&self, folder: &Path) -> Arc<BTreeMap<String, PathBuf>> {
        self.0.get(folder.into(), || {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            Arc::new(
                entries
                    .map(|entry| (entry.file_name().to_string_lossy().to_lowercase(), entry.path()))
                    .collect(),
            )
        })
    }

    /// Ignores letter case on any file system, as Wine does.
    fn join(&self, folder: &Path, name: &str) -> PathBuf {
        let listed = if cfg!(windows) { None } else { self.of(folder).get(&name.to_lowercase()).cloned() };
        listed.unwrap_or_else(|| folder.join(name))
    }
}
