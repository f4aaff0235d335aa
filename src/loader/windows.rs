//! Where Windows looks for a DLL. It follows Microsoft's "Dynamic-link library search order".

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::architecture::Architecture;
use super::environment::{Environment, WindowsInstallation, text_of};
use super::limits;
use super::loaded::{FileId, Load, Loaded, ancestors_and_program};
use super::parsed::{Memo, ParsedFile};
use super::place::{Place, Via};
use crate::system::System;

/// Windows's loader, as it is set up for one process.
pub(super) struct Windows {
    installation: WindowsInstallation,
    architecture: &'static Architecture,
    /// The folder `System32`, or what a 32-bit program sees in its place.
    system_folder: PathBuf,
    /// The map of API sets, if it can be read.
    pub api_sets: Option<ApiSets>,
    folders: CaselessFolders,
    /// The known DLLs and all that they import. It is filled in on first use.
    known_with_imports: OnceLock<BTreeSet<String>>,
}

impl Windows {
    pub fn new(
        system: Arc<dyn System>,
        installation: WindowsInstallation,
        architecture: &'static Architecture,
    ) -> Self {
        let folders = CaselessFolders { system: system.clone(), listings: Memo::default() };
        let system32 = folders.join(&installation.folder, "System32");
        let syswow64 = folders.join(&installation.folder, "SysWOW64");
        let schema = ParsedFile::read(&*system, &folders.join(&system32, "apisetschema.dll")).ok();
        Self {
            installation,
            architecture,
            system_folder: if !architecture.is_64 && system.is_folder(&syswow64) {
                syswow64
            } else {
                system32
            },
            api_sets: schema.and_then(|schema| ApiSets::parse(&schema.pe()?.api_sets)),
            folders,
            known_with_imports: OnceLock::new(),
        }
    }

    /// Lists the places to search, in order, when the file `by` asks for the DLL `name`. `load` is the call that is
    /// under way, if the program has started.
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
        for folder in ancestors_and_program(files, by).flat_map(|owner| self.assembly_folders(owner)) {
            add(&folder, Via::Manifest);
        }
        if self.is_known_dll(name, program) {
            add(&self.system_folder, Via::KnownDll);
        }
        // A load with `dll_folders` uses the short search that Python asks for.
        if let Some(Load { name: path, dll_folders: Some(added), .. }) = load {
            if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
                add(folder, Via::LibraryFolder);
            }
            add(program.folder(), Via::ProgramFolder);
            // Microsoft leaves their order unspecified. Wine searches the latest first.
            for folder in added.iter().rev() {
                add(folder, Via::AddedFolder);
            }
            add(&self.system_folder, Via::DefaultFolder);
            return places;
        }
        add(program.folder(), Via::ProgramFolder);
        add(&self.system_folder, Via::DefaultFolder);
        add(&self.folders.join(&self.installation.folder, "System"), Via::DefaultFolder);
        add(&self.installation.folder, Via::DefaultFolder);
        add(&environment.working_folder, Via::WorkingFolder);
        for folder in load.iter().flat_map(|load| &load.before_path) {
            add(folder, Via::PathVariable);
        }
        for folder in text_of(environment.variable("PATH")).split(';').filter(|folder| !folder.is_empty()) {
            add(Path::new(folder), Via::PathVariable);
        }
        places
    }

    /// Tells whether a DLL comes from the system's folder even if the program has its own copy.
    fn is_known_dll(&self, name: &str, program: &Loaded) -> bool {
        let exists_in = |folder: &Path| self.folders.system.is_file(&self.candidate(folder, name));
        // Following the known DLLs' imports reads dozens of files, and matters only if there are two copies.
        self.installation.known_dlls.iter().any(|known| known == name)
            || (exists_in(program.folder())
                && exists_in(&self.system_folder)
                && self.known_with_imports.get_or_init(|| self.list_known_with_imports()).contains(name))
    }

    fn list_known_with_imports(&self) -> BTreeSet<String> {
        let (mut known, mut pending) = (BTreeSet::new(), self.installation.known_dlls.clone());
        while let Some(name) = pending.pop() {
            if known.insert(name.clone())
                && let Ok(ParsedFile::Pe(pe)) =
                    ParsedFile::read(&*self.folders.system, &self.candidate(&self.system_folder, &name))
            {
                pending.extend(
                    pe.imports
                        .iter()
                        .filter(|dll| !dll.is_delayed)
                        .map(|dll| normalize_dll_name(&dll.library)),
                );
            }
        }
        known
    }

    /// Returns the place of the DLLs that API sets stand for.
    pub fn api_set_place(&self) -> Place {
        Place { path: self.system_folder.clone(), via: Via::ApiSet }
    }

    /// Tells whether a file lies anywhere under the folder that Windows is installed in.
    pub fn is_in_installation(&self, file: &Loaded) -> bool {
        file.path.starts_with(&self.installation.folder)
    }

    /// Lists the folders of the assemblies that a file's manifest names: shared ones, newest first, and then private.
    fn assembly_folders(&self, owner: &Loaded) -> Vec<PathBuf> {
        let architecture = match self.architecture.name {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            name => name,
        };
        let mut folders = Vec::new();
        for assembly in owner.pe().into_iter().flat_map(|pe| &pe.assemblies) {
            let shared = self.folders.list(&self.folders.join(&self.installation.folder, "WinSxS"));
            let prefix = format!("{architecture}_{}_", assembly.to_lowercase());
            let versions = shared.iter().rev().filter(|(name, _)| name.starts_with(&prefix));
            folders.extend(versions.map(|(_, path)| path.clone()));
            folders.push(self.folders.join(owner.folder(), assembly));
        }
        folders
    }

    /// Returns the file that the loader tries for `name` in one folder.
    pub fn candidate(&self, folder: &Path, name: &str) -> PathBuf {
        self.folders.join(folder, name)
    }
}

/// Tells whether a file is one of Windows's core DLLs, whose imports and exports Windows itself keeps consistent.
pub(super) fn is_core_dll(file: &Loaded) -> bool {
    matches!(file.via, Via::KnownDll | Via::ApiSet)
}

/// Puts a DLL's name in lower case, and adds `.dll` if it has no extension. A final dot says that it needs none.
pub(super) fn normalize_dll_name(name: &str) -> String {
    let name = name.to_lowercase();
    match name.strip_suffix('.') {
        Some(bare) => bare.into(),
        None if name.contains('.') => name,
        None => name + ".dll",
    }
}

/// Finds the entries of folders whatever their letter case. Like Wine, it does so on any file system.
struct CaselessFolders {
    system: Arc<dyn System>,
    listings: Memo<PathBuf, Arc<BTreeMap<String, PathBuf>>>,
}

impl CaselessFolders {
    /// Returns the paths of a folder's entries, by their names in lower case.
    fn list(&self, folder: &Path) -> Arc<BTreeMap<String, PathBuf>> {
        self.listings.get(folder.into(), || {
            let names =
                self.system.list_folder(folder).unwrap_or_default().into_iter().map(|entry| entry.name);
            Arc::new(names.map(|name| (name.to_string_lossy().to_lowercase(), folder.join(name))).collect())
        })
    }

    /// Joins a folder and a name, which is spelled as the folder's entry is if there is one.
    fn join(&self, folder: &Path, name: &str) -> PathBuf {
        // Windows's own file systems ignore letter case already.
        let listed = if self.system.os() == "windows" {
            None
        } else {
            self.list(folder).get(&name.to_lowercase()).cloned()
        };
        listed.unwrap_or_else(|| folder.join(name))
    }
}

/// Windows's map from names such as `api-ms-win-crt-heap-l1-1-0.dll` to the DLLs that host them. An empty host means
/// that this edition of Windows lacks the set.
pub(super) struct ApiSets(BTreeMap<String, String>);

impl ApiSets {
    /// Reads version 6 of the `.apiset` section, which Windows 10 and 11 and Wine have. It is made of records of 32-bit
    /// words, and of names in UTF-16, to which the records point with an offset and a length.
    pub fn parse(section: &[u8]) -> Option<Self> {
        const ENTRY_LEN: usize = 24;
        let bytes = |offset: usize, len: usize| section.get(offset..)?.get(..len);
        let word = |record: usize, index: usize| {
            Some(u32::from_le_bytes(bytes(record.checked_add(4 * index)?, 4)?.try_into().ok()?) as usize)
        };
        let text = |offset: usize, len: usize| {
            let name = bytes(offset, len).filter(|name| name.len() <= limits::NAME_BYTES)?;
            Some(encoding_rs::UTF_16LE.decode_without_bom_handling(name).0.to_lowercase())
        };
        let (version, count, entries) = (word(0, 0)?, word(0, 3)?, word(0, 4)?);
        if version != 6 || count > limits::PE_SYMBOLS {
            return None;
        }
        let sets = (0..count).map(|index| {
            let entry = entries.checked_add(ENTRY_LEN * index)?;
            // The first host is the default. The others are for the system's own DLLs.
            let (hosts, host_count) = (word(entry, 4)?, word(entry, 5)?);
            let host = if host_count == 0 { String::new() } else { text(word(hosts, 3)?, word(hosts, 4)?)? };
            // This length covers the set's name up to its last hyphen.
            let (name_offset, name_len) = (word(entry, 1)?, word(entry, 3)?);
            Some((text(name_offset, name_len)?, host))
        });
        sets.collect::<Option<_>>().map(Self)
    }

    /// Returns the DLL that hosts a set, given the set's name in lower case. The name's last number does not count.
    pub fn host(&self, name: &str) -> Option<&str> {
        let (without_last_number, _) = name.rsplit_once('-')?;
        self.0.get(without_last_number).map(String::as_str).filter(|host| !host.is_empty())
    }
}

/// Tells whether a name in lower case is that of an API set, and not that of a file.
pub(super) fn is_api_set(name: &str) -> bool {
    name.starts_with("api-") || name.starts_with("ext-")
}
