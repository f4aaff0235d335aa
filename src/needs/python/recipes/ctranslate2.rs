//! CTranslate2 opens cuBLAS by its name, and does not look in wheels.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::recipe::{Recipe, api_among, cuda};
use super::{nvidia, torch};
use crate::loader::Load;
use crate::needs::python::import::{Import, Purpose, Step};

pub(super) const RECIPE: Recipe = Recipe {
    name: "ctranslate2",
    module: "ctranslate2",
    distributions: &["ctranslate2"],
    import,
    operation: "import ctranslate2, numpy
view = ctranslate2.StorageView.from_array(numpy.ones((8, 8), 'float32'))
view.to_device(ctranslate2.Device.cuda).to(ctranslate2.DataType.float16)",
    ..Recipe::PLAIN
};

const CUBLAS: &str = "libcublas.so.";

fn import(import: &mut Import<'_>) -> Step {
    let module = import.module("ctranslate2/_ext")?;
    let by = import.loaded("libctranslate2").unwrap_or(module);
    let library = import.process()?.file(by);
    let major = cublas_major(&library.path)
        .map_err(|error| import.unknown(&format!("has a library that cannot be read: {error}")))?;
    let Some(major) = major else {
        let Some(api) = api_among(library.linked_names()) else {
            let options = ["--force-reinstall", "--no-deps"];
            return import.cpu_only(&import.installation.install_with(&options, &["ctranslate2"]));
        };
        import.purpose = Purpose::Gpu(api);
        return Ok(());
    };
    import.purpose = Purpose::Gpu(cuda(&major));
    let load = Load { by, lazy: true, ..Load::new(format!("{CUBLAS}{major}")) };
    if import.attempt(&load)?.is_err() {
        torch::aid(import, &load)?;
    }
    // Some releases bring the front of cuDNN 9 without its parts. Only speech models call it.
    let cudnn = import.process()?.find(|name| name.starts_with("libcudnn-") && name.contains(".so.9"));
    match cudnn.map(|cudnn| nvidia::cudnn_part(import, cudnn, "ops")) {
        Some(Err(finding)) if import.installation.distribution("faster-whisper").is_some() => {
            return Err(finding);
        }
        Some(Err(finding)) => import.warn(*finding),
        _ => {}
    }
    Ok(())
}

/// Only the library's own text says which cuBLAS it opens.
fn cublas_major(library: &Path) -> io::Result<Option<String>> {
    let (mut file, mut window) = (File::open(library)?, Vec::new());
    while file.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
        let mut numbers =
            memchr::memmem::find_iter(&window, CUBLAS).filter_map(|at| window[at + CUBLAS.len()..].get(..2));
        if let Some(digits) = numbers.find(|own| own.iter().all(u8::is_ascii_digit)) {
            return Ok(Some(String::from_utf8_lossy(digits).into_owned()));
        }
        window.drain(..window.len().saturating_sub(CUBLAS.len() + 2));
    }
    Ok(None)
}
