//! Judges whether a rocBLAS has kernels for a GPU, by the names of the files beside it.
//!
//! rocBLAS keeps its matrix kernels in a folder, with a catalog for each target. Without the GPU's catalog it aborts at
//! the first matrix multiplication. The names are those that its `tensile_host.cpp` looks for.

use std::collections::BTreeSet;

use crate::backend::hip::{causes, overrides, patches};
use crate::binary::file_name;
use crate::model::{Impact, Problem};

/// The targets that the names of rocBLAS's files show.
#[derive(Clone, Debug, Default)]
pub(super) struct Catalogs {
    /// The targets that have a catalog to themselves.
    with_catalog: BTreeSet<String>,
    /// Whether there is one catalog for all targets, as before ROCm 5.2. Only the files of code tell which those are.
    has_shared_catalog: bool,
    /// The targets that have a file of code.
    with_code: BTreeSet<String>,
}

/// What is known of the rocBLAS and the GPU that catalogs are judged for.
pub(super) struct CatalogCheck<'a> {
    /// What messages call the program or library that needs the catalog.
    pub name: &'a str,
    /// What messages call the place of the catalogs: a folder, or "its rocBLAS".
    pub holder: &'a str,
    /// The GPU's processor, if it is known.
    pub chip: Option<&'a str>,
    /// Whether a fix may suggest `HSA_OVERRIDE_GFX_VERSION`.
    pub can_override: bool,
    /// Whether rocBLAS is a distribution's build, which reads a related chip's catalog, if that is known.
    pub is_patched: Option<bool>,
}

impl Catalogs {
    /// Records a file such as `TensileLibrary_lazy_gfx1100.dat` or `Kernels.so-000-gfx906.hsaco`, and ignores any other.
    pub fn add(&mut self, path: &str) {
        let name = file_name(path);
        // hipBLASLt and hipSPARSELt have such files too, and their callers do without them.
        let is_of_other_library =
            || ["hipblaslt/", "hipsparselt/"].iter().any(|folder| path.contains(folder));
        if !(name.starts_with("TensileLibrary") || name.starts_with("Kernels.so")) || is_of_other_library() {
            return;
        }
        if let Some(catalog) =
            regex!(r"^TensileLibrary(?:_(?:lazy_)?(gfx[0-9a-f]+))?\.(?:dat|yaml)(?:\.zlib)?$").captures(name)
        {
            match catalog.get(1) {
                Some(chip) => _ = self.with_catalog.insert(chip.as_str().to_owned()),
                None => self.has_shared_catalog = true,
            }
        } else if let Some(code) = regex!(r"(gfx[0-9a-f]+).*\.(?:co|hsaco)$").captures(name) {
            self.with_code.insert(code[1].to_owned());
        }
    }

    /// Lists the targets that rocBLAS has kernels for.
    pub fn targets(&self) -> BTreeSet<&str> {
        let in_shared_catalog = self.with_code.iter().filter(|_| self.has_shared_catalog);
        self.with_catalog.iter().chain(in_shared_catalog).map(String::as_str).collect()
    }

    /// Gives the problem of a GPU that has no catalog, or may have none. With no catalogs at all there is no rocBLAS
    /// to judge, and so no problem.
    pub fn judge(&self, check: &CatalogCheck<'_>) -> Option<Problem> {
        let CatalogCheck { name, holder, chip, can_override, is_patched } = *check;
        let targets = self.targets();
        if targets.is_empty() || chip.is_some_and(|chip| targets.contains(chip)) {
            return None;
        }
        let Some(chip) = chip else {
            let message = format!("cannot tell whether {name} runs: the GPU's target is unknown");
            return Some(Problem::new(Impact::Unknown, message));
        };
        let relative = patches::rocblas_target(chip);
        match is_patched {
            Some(true) if targets.contains(relative) => None,
            None if targets.contains(relative) => {
                let message = format!(
                    "cannot tell whether {name} runs: {holder} has a TensileLibrary for {relative}, which only a \
                     distribution's patched build reads on {chip}"
                );
                let fix = "Judge the program with --program or --python, which find that library.";
                Some(Problem::new(Impact::Unknown, message).with_fix(fix))
            }
            _ => {
                let listed = targets.iter().copied().collect::<Vec<_>>().join(" ");
                let install = format!("Install a rocBLAS that was built for {chip}.");
                let would_run = |stand_in: &str| can_override && targets.contains(stand_in);
                Some(Problem::diagnosed(
                    causes::ROCBLAS_TARGET_MISSING,
                    format!(
                        "{name} cannot run: {holder} has no TensileLibrary for {chip}, only for {listed}"
                    ),
                    overrides::add_suggestion(install.into(), chip, would_run),
                ))
            }
        }
    }
}
