//! The recipe for torchcodec, through which torchaudio and others decode video and audio.
//!
//! It has a set of libraries for each major release of FFmpeg, such as `libtorchcodec_core7.so` and
//! `libtorchcodec_custom_ops7.so`. It tries the sets from the newest down, and takes the first that loads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::apis::{api_among, is_vendor_library};
use super::recipe::Recipe;
use super::torch_extensions::{self, EXTENSION};
use super::upstream_texts::torchcodec as text;
use crate::loader::{FailureKind, Load, LoadFailure, Loaded};
use crate::model::{Impact, Problem, cause};
use crate::needs::python::checks::Check;
use crate::needs::python::import::{Import, ImportResult};

pub(super) const RECIPE: Recipe =
    Recipe { name: "torchcodec", module: "torchcodec", distributions: &["torchcodec"], replay, ..EXTENSION };

/// The library of the image decoders, which needs no FFmpeg. A release that has it always loads it.
const IMAGE_LIBRARY: &str = "torchcodec/libtorchcodec_image.so";

/// The starts of the names of FFmpeg's libraries, such as `libavcodec.so.61` and `libswscale.so.8`.
const FFMPEG_LIBRARIES: [&str; 2] = ["libav", "libsw"];

/// The paths of torchcodec's libraries for each major release of FFmpeg, in the order of loading.
type LibrarySets = BTreeMap<u32, Vec<PathBuf>>;

fn replay(import: &mut Import<'_>) -> ImportResult {
    import.require_process()?;
    let sets = find_library_sets(import);
    if sets.is_empty() {
        return Err(import.explain_absent_file("torchcodec/libtorchcodec"));
    }
    if import.has_file(IMAGE_LIBRARY) {
        let load = Load::new(import.site.join(IMAGE_LIBRARY));
        import.try_load(&load)?.map_err(|failure| torch_extensions::explain(import, &failure))?;
    }
    let problem = load_newest_set(import, &sets)?;
    // Its build for CPUs is the usual one, even beside a torch for GPUs. The OpenCL that FFmpeg links is not for decoding.
    let linked = import.new_files().flat_map(Loaded::linked_names);
    import.gpu_use = api_among(linked.filter(|name| is_vendor_library(name))).into();
    let Some(problem) = problem else { return torch_extensions::check_pairing(import) };

    let source = import.read_source("torchcodec/_core/ops.py").unwrap_or_default();
    if !source.contains(text::IMPORTS_WITHOUT_FFMPEG) {
        return Err(problem);
    }
    let consequence = "it imports, and a program fails when it decodes video or audio";
    if import.is_named {
        import.doubt(*problem, consequence);
    } else {
        // It may be there only because a package such as vLLM requires it.
        import.warn(Problem { message: format!("{}; {consequence}", problem.message), ..*problem });
    }
    Ok(())
}

fn find_library_sets(import: &Import<'_>) -> LibrarySets {
    let folder = import.site.join(RECIPE.module);
    let mut names = import.system().names_in(&folder);
    // The libraries of operators link the main one by name, and count on its being loaded already.
    names.sort_by_key(|name| name.contains("_ops"));
    let mut sets = LibrarySets::new();
    for name in names {
        if let Some(release) = ffmpeg_release_in(&name) {
            sets.entry(release).or_default().push(folder.join(name));
        }
    }
    sets
}

/// Reads the release of FFmpeg from a name such as `libtorchcodec_core7.so`.
fn ffmpeg_release_in(file_name: &str) -> Option<u32> {
    let ending = file_name.strip_prefix("libtorchcodec")?.strip_suffix(".so")?;
    ending.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

/// Loads the newest set that loads whole. If none does, it returns the problem.
fn load_newest_set(import: &mut Import<'_>, sets: &LibrarySets) -> ImportResult<Option<Box<Problem>>> {
    let mut failures = Vec::new();
    for libraries in sets.values().rev() {
        let mut attempt = import.clone();
        let Some(failure) = first_failure(&mut attempt, libraries)? else {
            *import = attempt;
            return Ok(None);
        };
        failures.push(failure);
    }
    // The sets for the releases that are not installed are expected to fail, so any other failure is the reason.
    Ok(Some(match failures.iter().find(|failure| !lacks_ffmpeg(failure)) {
        Some(failure) => torch_extensions::explain(import, failure),
        None => describe_lack_of_ffmpeg(import, sets),
    }))
}

fn first_failure(import: &mut Import<'_>, libraries: &[PathBuf]) -> ImportResult<Option<LoadFailure>> {
    for library in libraries {
        if let Err(failure) = import.try_load(&Load::new(library))? {
            return Ok(Some(failure));
        }
    }
    Ok(None)
}

/// Tells whether a load has failed because one of FFmpeg's own libraries is missing.
fn lacks_ffmpeg(failure: &LoadFailure) -> bool {
    matches!(&failure.kind, FailureKind::LibraryMissing { name, .. }
        if FFMPEG_LIBRARIES.iter().any(|start| name.starts_with(start)))
}

fn describe_lack_of_ffmpeg(import: &Import<'_>, sets: &LibrarySets) -> Box<Problem> {
    let oldest = sets.keys().min().copied().unwrap_or_default();
    let newest = sets.keys().max().copied().unwrap_or_default();
    let message = format!(
        "{} needs FFmpeg's shared libraries, such as libavcodec, of a release from {oldest} to {newest}, and the \
         loader finds no whole set of them",
        import.title()
    );
    // A venv that was made from a conda environment is not the place where conda would install.
    let is_conda_environment = import.installation.interpreter.venv.is_none();
    let with_conda = import.installation.conda_install(&[], &[&format!("ffmpeg={newest}")]);
    let fix = with_conda.filter(|_| is_conda_environment).unwrap_or_else(|| {
        "Install FFmpeg with the system's package manager, or put the folder of its shared libraries in \
         LD_LIBRARY_PATH. A static ffmpeg program does not do."
            .into()
    });
    let problem = import.problem(Check::Libraries, Impact::Failure, message);
    Box::new(problem.with_cause(cause::LIBRARY_MISSING).with_fix(fix))
}
