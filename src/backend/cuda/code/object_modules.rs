//! The modules of one program, library or object file, gathered while it is read.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::cubin::Cubin;
use super::module::{CodeObject, Module, has_ptx};
use super::release::{self, Toolkit};
use super::summary::check_variety;
use crate::binary::{Region, Unread};
use crate::model::Version;

/// How many cubins are asked for the toolkit's version before giving up.
const MAX_CUBINS_ASKED: usize = 4;
/// In one object. cuFFT has over 10,000.
const MAX_MODULES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    /// What the runtime loads.
    Loaded,
    /// Input for device linking.
    Relocatable,
    /// Among the file's data, for its own code to load.
    Data,
}

impl Section {
    /// A PE image keeps only eight characters of a section's name.
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b".nv_fatbin" | b".nv_fatb" => Some(Self::Loaded),
            b"__nv_relfatbin" | b"__nv_rel" => Some(Self::Relocatable),
            _ => None,
        }
    }
}

/// Each list of code with whether its module is empty, and where such modules are.
type ByCode<'a> = BTreeMap<(BTreeSet<CodeObject>, bool), Vec<Source<'a>>>;

/// Where a module's kernels can be read.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// The entries of a module.
    Fatbin(Region<'a>),
    Cubin(Region<'a>),
    Ptx(Region<'a>),
}

/// The modules of one object that have the same code.
pub(super) struct Found<'a> {
    pub module: Module,
    pub empty: bool,
    pub is_data: bool,
    pub sources: Vec<Source<'a>>,
}

#[derive(Default)]
pub(super) struct ObjectModules<'a> {
    loaded: ByCode<'a>,
    relocatable: ByCode<'a>,
    data: ByCode<'a>,
    count: usize,
    distinct_code: usize,
    /// The newest that anything in the file points to.
    toolkit: Option<Toolkit>,
    cubins_asked: usize,
    has_parsed_cubin: bool,
    /// The first thing wrong inside an entry, as opposed to its header.
    deferred_error: Option<anyhow::Error>,
}

impl<'a> ObjectModules<'a> {
    pub fn add(
        &mut self,
        section: Section,
        code: BTreeSet<CodeObject>,
        empty: bool,
        source: Source<'a>,
    ) -> Result<()> {
        for isa in code.iter().filter_map(|code| code.isa) {
            self.toolkit = self.toolkit.max(release::first_with_isa(isa).map(Toolkit::from));
        }
        let modules = match section {
            Section::Loaded => &mut self.loaded,
            Section::Relocatable => &mut self.relocatable,
            Section::Data => &mut self.data,
        };
        let size = code.len();
        let sources = modules.entry((code, empty)).or_default();
        if sources.is_empty() {
            self.distinct_code += size;
        }
        sources.push(source);
        self.count += 1;
        ensure!(self.count <= MAX_MODULES, "more than the limit of {MAX_MODULES} modules");
        check_variety(self.distinct_code)
    }

    pub fn has_modules(&self) -> bool {
        self.count > 0
    }

    /// Whether a module that the runtime loads is not empty.
    pub fn has_code(&self) -> bool {
        self.loaded.keys().any(|(_, empty)| !empty)
    }

    pub fn wants_cubin(&self) -> bool {
        self.cubins_asked < MAX_CUBINS_ASKED
    }

    /// `None` for one that could not be looked into.
    pub fn saw_cubin(&mut self, cubin: Option<&Cubin>) {
        let toolkit = cubin.and_then(|cubin| cubin.toolkit);
        self.has_parsed_cubin |= cubin.is_some();
        self.cubins_asked += if toolkit.is_some() { MAX_CUBINS_ASKED } else { cubin.is_some().into() };
        self.toolkit = self.toolkit.max(toolkit.map(Toolkit::from));
    }

    /// Holds back an error from inside an entry until the whole file has been seen.
    pub fn defer_error<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.deferred_error.get_or_insert(error)).ok()
    }

    /// Takes note of a library that the file is linked against.
    pub fn needs_library(&mut self, name: &str) {
        self.toolkit = self.toolkit.max(runtime_version(name));
    }

    pub fn finish(self, name: &str, unread: &mut Unread) -> Result<Vec<Found<'a>>> {
        // If another cubin parsed, report this failure as corruption. If none did, the likelier
        // cause is an encoding that gpugate does not know, and the headers are still right.
        match self.deferred_error {
            Some(deferred_error) if self.has_parsed_cubin => return Err(deferred_error),
            Some(_) => {
                unread.add(name, "its code is damaged or in an unknown encoding; only headers were read")
            }
            None => {}
        }
        // Before device linking, the relocatable modules are all that there is.
        let (modules, objects) = if self.loaded.is_empty() {
            (self.relocatable, BTreeMap::new())
        } else {
            (self.loaded, self.relocatable)
        };
        let objects: BTreeSet<_> =
            objects.into_keys().filter(|(_, empty)| !empty).map(|(code, _)| code).collect();
        // Linking for PTX alone leaves a module with no entries.
        let stands_for_objects =
            !objects.is_empty() && modules.keys().all(|(code, empty)| *empty || has_ptx(code));
        let (toolkit, mut found) = (self.toolkit, Vec::new());
        for ((code, empty), sources) in modules {
            let is_linked = !has_ptx(&code) && (!empty || stands_for_objects);
            let linked_from = if is_linked { objects.clone() } else { BTreeSet::new() };
            let empty = empty && !linked_from.iter().any(has_ptx);
            found.push(Found {
                module: Module { code, linked_from, toolkit },
                empty,
                is_data: false,
                sources,
            });
        }
        for ((code, empty), sources) in self.data {
            found.push(Found {
                module: Module { code, toolkit, ..Module::default() },
                empty,
                is_data: true,
                sources,
            });
        }
        Ok(found)
    }
}

/// The toolkit in the name of a CUDA runtime library. Wheels add a hash to the name.
pub(super) fn runtime_version(library: &str) -> Option<Toolkit> {
    let name = library.rsplit('/').next()?.to_ascii_lowercase();
    let (major, minor) = if name.starts_with("libcudart") {
        let version = Version::parse(name.split_once(".so.")?.1)?;
        (version.part(0), version.as_str().contains('.').then(|| version.part(1)))
    } else {
        let digits = name.strip_prefix("cudart64_").or(name.strip_prefix("cudart32_"))?;
        match digits.split(['.', '-']).next()?.parse().ok()? {
            major @ 12..50 => (major, None),
            both => (both / 10, Some(both % 10)),
        }
    };
    // Every CUDA 11 runtime calls itself 11.0.
    Some(Toolkit { major, minor: minor.filter(|&minor| (major, minor) != (11, 0)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_library_names_its_toolkit() {
        for (library, toolkit) in [
            ("libcudart.so.13", "13.x"),
            ("libcudart.so.11.0", "11.x"),
            ("libcudart.so.10.2", "10.2"),
            ("libcudart-9335f6a2.so.12.4.127", "12.4"),
            ("CUDART64_12.DLL", "12.x"),
            ("cudart64_110.dll", "11.x"),
            ("cudart64_92.dll", "9.2"),
        ] {
            assert_eq!(runtime_version(library).unwrap().to_string(), toolkit);
        }
        assert_eq!(runtime_version("libcurand.so.10"), None);
    }
}
