//! The recipe for CTranslate2. It opens cuBLAS by its name, and does not look in wheels.

use std::io::{self, Read};
use std::path::Path;

use super::apis::{api_among, cuda};
use super::recipe::Recipe;
use super::upstream_texts::ctranslate2::OPENED_CUBLAS;
use super::{nvidia, torch};
use crate::loader::Load;
use crate::model::Step;
use crate::needs::python::import::{GpuUse, Import, ImportResult};
use crate::system::System;

pub(super) const RECIPE: Recipe = Recipe {
    name: "ctranslate2",
    module: "ctranslate2",
    distributions: &["ctranslate2"],
    replay,
    verify_program: include_str!("verify_ctranslate2.py"),
    ..Recipe::DEFAULTS
};

fn replay(import: &mut Import<'_>) -> ImportResult {
    let extension = import.load_extension("ctranslate2/_ext")?;
    let caller = import.find_loaded("libctranslate2").unwrap_or(extension);
    let library = import.process()?.file(caller);
    let cuda_major = find_cublas_major(import.system(), &library.path)
        .map_err(|error| import.unknown(&format!("has a library that cannot be read: {error}")))?;
    let Some(cuda_major) = cuda_major else {
        // A build that does not open cuBLAS either links its GPU libraries, or has none.
        import.gpu_use = match api_among(library.linked_names()) {
            Some(api) => GpuUse::Through(api),
            None => GpuUse::cpu_only_build(Step::ChooseBuild(RECIPE.name).into()),
        };
        return Ok(());
    };
    import.gpu_use = GpuUse::Through(cuda(&cuda_major));
    let cublas = Load { by: caller, lazy: true, ..Load::new(format!("{OPENED_CUBLAS}{cuda_major}")) };
    if import.try_load(&cublas)?.is_err() {
        let after_torch = torch::load_alone_or_after_torch(import, &cublas);
        import.go_on_after(after_torch);
    }
    load_bundled_cudnn(import)
}

/// Checks a bundled cuDNN. Some releases bundle its small front library without its parts. Only speech models call
/// it, so missing parts are a failure if faster-whisper is installed, and otherwise a warning.
fn load_bundled_cudnn(import: &mut Import<'_>) -> ImportResult {
    let process = import.process()?;
    let bundled = |major: &str| process.find(|name| name.starts_with("libcudnn-") && name.contains(major));
    let has_cudnn_8 = bundled(".so.8").is_some();
    let outcome = match (bundled(".so.9"), bundled(".so.8")) {
        (Some(cudnn), _) => nvidia::load_cudnn_part(import, cudnn, "ops").map(drop),
        (None, Some(cudnn)) => {
            import.load(&Load { by: cudnn, lazy: true, ..Load::new("libcudnn_ops_infer.so.8") }).map(drop)
        }
        (None, None) => Ok(()),
    };
    if let Err(mut problem) = outcome {
        if has_cudnn_8 {
            // cuDNN 8's wheel would take the place of the cuDNN 9 that other packages need.
            problem.fix = Some(Step::ChooseBuild(RECIPE.name).into());
        }
        if import.installation.distribution("faster-whisper").is_some() {
            return Err(problem);
        }
        import.warn(*problem);
    }
    Ok(())
}

/// Searches a library for the name of the cuBLAS that it opens, and returns the two digits of that name's number. Nothing
/// else says which CUDA the package is built for.
fn find_cublas_major(system: &dyn System, library: &Path) -> io::Result<Option<String>> {
    const DIGITS: usize = 2;
    const CHUNK_LEN: u64 = 1 << 20;
    let mut file = system.open(library)?;
    let mut window = Vec::new();
    while file.by_ref().take(CHUNK_LEN).read_to_end(&mut window)? > 0 {
        let number = memchr::memmem::find_iter(&window, OPENED_CUBLAS)
            .filter_map(|position| window[position + OPENED_CUBLAS.len()..].get(..DIGITS))
            .find(|number| number.iter().all(u8::is_ascii_digit));
        if let Some(number) = number {
            return Ok(Some(String::from_utf8_lossy(number).into_owned()));
        }
        // The end is kept, since the name may lie across two chunks.
        window.drain(..window.len().saturating_sub(OPENED_CUBLAS.len() + DIGITS));
    }
    Ok(None)
}
