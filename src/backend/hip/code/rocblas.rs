//! rocBLAS keeps its matrix kernels beside it, with a catalog for each target. Without the GPU's it aborts
//! at the first product. The names are those that its `tensile_host.cpp` looks for.

use std::collections::BTreeSet;

use super::wording::with_override;
use crate::backend::hip::{causes, patches};
use crate::binary::file_name;
use crate::model::{Impact, Problem};

/// What the names of the files in its folder say.
#[derive(Clone, Debug, Default)]
pub(super) struct Catalogs {
    listed: BTreeSet<String>,
    /// Before 5.2 one catalog served all targets, and only the files of code tell which those are.
    has_shared: bool,
    with_code: BTreeSet<String>,
}

impl Catalogs {
    /// Any file's path will do. hipBLASLt and hipSPARSELt have such files too, and callers do without them.
    pub fn add(&mut self, path: &str) {
        let name = file_name(path);
        let is_others = || ["hipblaslt/", "hipsparselt/"].iter().any(|folder| path.contains(folder));
        if !(name.starts_with("TensileLibrary") || name.starts_with("Kernels.so")) || is_others() {
            return;
        }
        if let Some(catalog) =
            regex!(r"^TensileLibrary(?:_(?:lazy_)?(gfx[0-9a-f]+))?\.(?:dat|yaml)(?:\.zlib)?$").captures(name)
        {
            match catalog.get(1) {
                Some(chip) => _ = self.listed.insert(chip.as_str().to_owned()),
                None => self.has_shared = true,
            }
        } else if let Some(code) = regex!(r"(gfx[0-9a-f]+).*\.(?:co|hsaco)$").captures(name) {
            self.with_code.insert(code[1].to_owned());
        }
    }

    pub fn targets(&self) -> BTreeSet<&str> {
        let shared = self.with_code.iter().filter(|_| self.has_shared);
        self.listed.iter().chain(shared).map(String::as_str).collect()
    }

    /// `whose` is such as `its rocBLAS`. `is_patched` tells whether that is a distribution's build, which reads
    /// a related chip's catalog, if that is known. Nothing if there is no catalog at all.
    pub fn judge(
        &self,
        name: &str,
        whose: &str,
        chip: Option<&str>,
        can_override: bool,
        is_patched: Option<bool>,
    ) -> Option<Problem> {
        let targets = self.targets();
        if targets.is_empty() || chip.is_some_and(|chip| targets.contains(chip)) {
            return None;
        }
        let Some(chip) = chip else {
            let message = format!("cannot tell whether {name} runs: the GPU's target is unknown");
            return Some(Problem::new(Impact::Unknown, message));
        };
        let relative = patches::rocblas_target(chip);
        if is_patched != Some(false) && targets.contains(relative) {
            let message = format!(
                "cannot tell whether {name} runs: {whose} has a TensileLibrary for {relative}, which only a distribution's patched build reads on {chip}"
            );
            let hint =
                Some("Judge the program with --program or --python, which find that library.".to_owned());
            return is_patched
                .is_none()
                .then_some(Problem::new(Impact::Unknown, message).with_optional_fix(hint));
        }
        let all = Vec::from_iter(targets.iter().copied()).join(" ");
        let hint = format!("Install a rocBLAS that was built for {chip}.");
        Some(
            Problem::failure(
                causes::ROCBLAS_TARGET_MISSING,
                format!("{name} cannot run: {whose} has no TensileLibrary for {chip}, only for {all}"),
            )
            .with_fix(with_override(hint.into(), chip, |other| can_override && targets.contains(other))),
        )
    }
}
