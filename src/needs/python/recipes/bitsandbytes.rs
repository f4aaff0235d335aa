//! The recipe for bitsandbytes. It ships a library for each version of CUDA and of ROCm, such as
//! `libbitsandbytes_cuda128.so`, and loads the one that suits torch.

use super::apis::{CUDA, ROCM};
use super::recipe::Recipe;
use super::torch_extensions::{EXTENSION, torch_title};
use super::upstream_texts::bitsandbytes as text;
use crate::loader::Load;
use crate::model::{Fix, Version};
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::needs::python::installer::{NO_DEPS, UPGRADE};

pub(super) const RECIPE: Recipe = Recipe {
    name: "bitsandbytes",
    module: "bitsandbytes",
    distributions: &["bitsandbytes"],
    replay,
    verify_program: include_str!("verify_bitsandbytes.py"),
    ..EXTENSION
};

/// The libraries that bitsandbytes ships for one API.
struct LibraryFamily {
    /// What their names start with. The digits of a version and `.so` follow.
    prefix: &'static str,
    /// How many of those digits are the major version.
    major_digits: usize,
    /// The variable with which a user chooses the digits.
    variable: &'static str,
    /// Every release obeys the variable. If not, only those whose source names it do.
    always_obeys_variable: bool,
}

const FOR_CUDA: LibraryFamily = LibraryFamily {
    prefix: "libbitsandbytes_cuda",
    major_digits: 2,
    variable: "BNB_CUDA_VERSION",
    always_obeys_variable: true,
};
const FOR_ROCM: LibraryFamily = LibraryFamily {
    prefix: "libbitsandbytes_rocm",
    major_digits: 1,
    variable: "BNB_ROCM_VERSION",
    always_obeys_variable: false,
};

impl LibraryFamily {
    /// Reads the major and minor version from the name of one of its files.
    fn version_of(&self, file: &str) -> Option<(u64, u64)> {
        let (major, minor) =
            file.strip_prefix(self.prefix)?.strip_suffix(".so")?.split_at_checked(self.major_digits)?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    }

    /// Finds the newest version among `files` that is not newer than the wanted one, or else the oldest that is. Only
    /// those with the wanted major version count.
    fn nearest_version(
        &self,
        files: &[String],
        (wanted_major, wanted_minor): (u64, u64),
    ) -> Option<(u64, u64)> {
        let candidates =
            files.iter().filter_map(|file| self.version_of(file)).filter(|(major, _)| *major == wanted_major);
        candidates.min_by_key(|(_, minor)| (*minor > wanted_minor, minor.abs_diff(wanted_minor)))
    }
}

fn replay(import: &mut Import<'_>) -> ImportResult {
    // `torch::start_extension` has set the import's API to torch's.
    let family = match import.api() {
        Some(api) if api.key == CUDA.key => FOR_CUDA,
        Some(api) if api.key == ROCM.key => FOR_ROCM,
        _ => {
            // It computes on the same device as torch, and any problem with that is reported for torch.
            import.gpu_use = GpuUse::Unstated;
            return Ok(());
        }
    };
    let (installation, variable) = (import.installation, family.variable);
    let torch_version = import.api().and_then(|api| Version::find_in(api.version.as_deref()?));
    let torch_version = torch_version.map(|version| version.major_minor()).unwrap_or_default();
    let folder = import.site.join("bitsandbytes");
    let shipped = import.system().names_in(&folder);
    let nearest = family.nearest_version(&shipped, torch_version);

    let source = import.read_source("bitsandbytes/cextension.py")?;
    let obeys_variable = family.always_obeys_variable || source.contains(variable);
    let forced_digits = chosen_by_user(import, variable, &source).filter(|_| obeys_variable);
    let default_version =
        nearest.filter(|_| source.contains(text::TAKES_NEAREST_LIBRARY)).unwrap_or(torch_version);
    let name =
        format!("{}{}.so", family.prefix, forced_digits.map_or(digits_of(default_version), str::to_owned));

    import.require_process()?;
    if shipped.contains(&name) {
        return match import.load(&Load::new(folder.join(name))) {
            Err(problem) if forced_digits.is_some() => {
                Err(Box::new(problem.with_fix(Fix::unset_variable(variable))))
            }
            outcome => outcome.map(drop),
        };
    }
    let (demand, fix) = if forced_digits.is_some() {
        (format!("{variable} asks for"), Fix::unset_variable(variable))
    } else {
        let fix = match nearest.filter(|_| obeys_variable) {
            Some(nearest) => Fix::set_variable(variable, digits_of(nearest)),
            None => installation.install_with(&[UPGRADE, NO_DEPS], "bitsandbytes"),
        };
        (format!("{} calls for", torch_title(import)), fix)
    };
    Err(import.mismatch(format!("{} has no {name}, which {demand}", import.title()), fix))
}

/// Returns the value of the variable that chooses a library, as the release with this `source` reads it.
fn chosen_by_user<'a>(import: &Import<'a>, variable: &str, source: &str) -> Option<&'a str> {
    let installation = import.installation;
    if let Some(value) = installation.variable(variable) {
        return Some(value);
    }
    // `variable` gives nothing for an empty value, which some releases still take for a choice.
    let is_set = installation.environment.variables.contains_key(variable);
    (is_set && source.contains(text::HONOURS_EMPTY_OVERRIDE)).then_some("")
}

/// Writes a version as the names of the libraries have it: 12.8 is `128`.
fn digits_of((major, minor): (u64, u64)) -> String {
    format!("{major}{minor}")
}
