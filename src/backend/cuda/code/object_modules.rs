//! The modules of one program, library or object file, gathered while it is read.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::cubin::Cubin;
use super::module::{CodeObject, Module};
use super::release::{self, Toolkit};
use super::summary::{Summary, check_variety};
use super::target::Form;
use crate::binary::Unread;
use crate::model::Version;

/// How many cubins are asked for the toolkit's version before giving up.
const MAX_CUBINS_ASKED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    /// What the runtime loads.
    Loaded,
    /// Input for device linking.
    Relocatable,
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

#[derive(Default)]
pub(super) struct ObjectModules {
    /// Each list of code with whether its module is empty, and how many such modules there are.
    loaded: BTreeMap<(BTreeSet<CodeObject>, bool), usize>,
    relocatable: BTreeMap<(BTreeSet<CodeObject>, bool), usize>,
    distinct_code: usize,
    /// The newest that anything in the file points to.
    toolkit: Option<Toolkit>,
    cubins_asked: usize,
    has_parsed_cubin: bool,
    /// The first thing wrong inside an entry, as opposed to its header.
    deferred_error: Option<anyhow::Error>,
}

impl ObjectModules {
    pub fn add(&mut self, section: Section, code: BTreeSet<CodeObject>, empty: bool) -> Result<()> {
        for isa in code.iter().filter_map(|code| code.isa) {
            self.toolkit = self.toolkit.max(release::first_with_isa(isa).map(Toolkit::from));
        }
        let modules = match section {
            Section::Loaded => &mut self.loaded,
            Section::Relocatable => &mut self.relocatable,
        };
        let size = code.len();
        let count = modules.entry((code, empty)).or_default();
        if *count == 0 {
            self.distinct_code += size;
        }
        *count += 1;
        check_variety(self.distinct_code)
    }

    pub fn has_modules(&self) -> bool {
        !self.loaded.is_empty() || !self.relocatable.is_empty()
    }

    pub fn wants_cubin(&self) -> bool {
        self.cubins_asked < MAX_CUBINS_ASKED
    }

    /// `None` for one that could not be looked into.
    pub fn saw_cubin(&mut self, cubin: Option<&Cubin>) {
        let toolkit = cubin.and_then(|cubin| cubin.toolkit);
        self.has_parsed_cubin |= cubin.is_some();
        self.cubins_asked += if toolkit.is_some() { MAX_CUBINS_ASKED } else { 1 };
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

    pub fn add_to(self, summary: &mut Summary, name: &str, unread: &mut Unread) -> Result<()> {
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
        for ((code, empty), count) in modules {
            let is_linked = !has_ptx(&code) && (!empty || stands_for_objects);
            let linked_from = if is_linked { objects.clone() } else { BTreeSet::new() };
            let empty = empty && !linked_from.iter().any(has_ptx);
            summary.add(Module { code, linked_from, toolkit: self.toolkit }, empty, count)?;
        }
        Ok(())
    }
}

fn has_ptx(code: &BTreeSet<CodeObject>) -> bool {
    code.iter().any(|code| code.target.form == Form::Ptx)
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
