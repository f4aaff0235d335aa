//! Packages that are built against torch, and find its libraries only because it has loaded them.

use super::nvidia;
use super::recipe::{Recipe, api_among};
use crate::loader::{Kind, Load, Loaded, Problem as LoadProblem};
use crate::model::{Problem, Version};
use crate::needs::python::files;
use crate::needs::python::import::{Import, Purpose, Step};
use crate::needs::python::origin::{Address, Origin};
use crate::needs::python::remedy::Remedy;
use crate::needs::python::source::assigned;

const EXTENSION: Recipe = Recipe { extends_torch: true, ..Recipe::PLAIN };

pub(super) const VISION: Recipe = Recipe {
    name: "torchvision",
    module: "torchvision",
    distributions: &["torchvision"],
    import: |import| {
        modules(import, &["torchvision/_C_stable", "torchvision/_C"])?;
        same_cuda(import, "torchvision/extension.py")?;
        import.needs_modules(&[("numpy", "numpy"), ("PIL", "pillow")])
    },
    operation: "import torch, torchvision
torchvision.ops.nms(torch.zeros(1, 4, device='cuda'), torch.ones(1, device='cuda'), 0.5).item()",
    ..EXTENSION
};

pub(super) const AUDIO: Recipe = Recipe {
    name: "torchaudio",
    module: "torchaudio",
    distributions: &["torchaudio"],
    import: |import| {
        modules(import, &["torchaudio/lib/libtorchaudio", "torchaudio/lib/_torchaudio"])?;
        same_cuda(import, "torchaudio/_extension/utils.py")
    },
    operation: "import torch, torchaudio
one = torch.ones(2, device='cuda')
torchaudio.functional.lfilter(torch.zeros(8, device='cuda'), one, one).sum().item()",
    ..EXTENSION
};

pub(super) const FLASH_ATTENTION: Recipe = Recipe {
    name: "flash-attn",
    module: "flash_attn",
    distributions: &["flash-attn"],
    import: |import| modules(import, &["flash_attn_2_cuda", "flash_attn_cuda"]),
    operation: "import torch, flash_attn
x = torch.ones(1, 8, 1, 64, device='cuda', dtype=torch.float16)
assert flash_attn.flash_attn_func(x, x, x).mean().item() == 1",
    ..EXTENSION
};

pub(super) const VLLM: Recipe = Recipe {
    name: "vllm",
    module: "vllm",
    distributions: &["vllm"],
    // Its other modules are for single GPU generations, and it does without them.
    import: |import| modules(import, &["vllm/_C", "vllm/_C_stable_libtorch"]),
    operation: "import torch
from vllm import _custom_ops
x = torch.ones(1, 64, device='cuda', dtype=torch.float16)
out = torch.empty_like(x)
_custom_ops.rms_norm(out, x, x[0], 1e-6)
out.sum().item()",
    ..EXTENSION
};

pub(super) const BITSANDBYTES: Recipe = Recipe {
    name: "bitsandbytes",
    module: "bitsandbytes",
    distributions: &["bitsandbytes"],
    import: bitsandbytes,
    operation: "import torch, bitsandbytes
bitsandbytes.functional.quantize_blockwise(torch.ones(4096, device='cuda'))[0].sum().item()",
    ..EXTENSION
};

/// Loads each of these that the release has. `import.purpose` is torch's to begin with.
fn modules(import: &mut Import<'_>, modules: &[&str]) -> Step {
    import.process()?;
    let mut has_any = false;
    for module in modules {
        match import.module_file(module)? {
            Some(file) => has_any = open(import, &Load::new(file)).map(|()| true)?,
            None if import
                .distribution
                .recorded(&format!("{module}."))
                .iter()
                .any(|row| files::is_library(&row.path)) =>
            {
                return Err(import.absent(&format!("{module}.")));
            }
            None => {}
        }
    }
    if !has_any {
        return Err(import.absent(&format!("{}.", modules[0])));
    }
    if import.api().is_some() && api_among(import.new_files().flat_map(Loaded::linked_names)).is_none() {
        let release = import.distribution.public_release_as(&import.distribution.name);
        import
            .cpu_only(&import.installation.install_with(&["--force-reinstall", "--no-deps"], &[&release]))?;
    }
    warn_of_pin(import);
    Ok(())
}

fn open(import: &mut Import<'_>, load: &Load) -> Step {
    import.attempt(load)?.map(drop).map_err(|problem| explain(import, &problem))
}

/// What the package's record demands of torch, if the installed one is not that.
fn unmet_pin(import: &Import<'_>) -> Option<String> {
    let torch = import.installation.distribution("torch")?;
    let mut pins =
        import.distribution.requirements().into_iter().filter(|own| own.name == "torch" && !own.has_marker);
    // Either side may carry the build as a local version, such as `+cu128`.
    let stated = torch_version(import, "__version__").unwrap_or_default();
    pins.find(|pin| !pin.allows(&torch.version) && (stated.is_empty() || !pin.allows(&stated)))
        .map(|pin| pin.text())
}

fn torch_version(import: &Import<'_>, name: &str) -> Option<String> {
    let file = import.installation.site_of("torch")?.join("torch/version.py");
    assigned(&files::text(&file, files::SOURCE_BYTES).ok()?, name).map(str::to_owned)
}

pub(super) fn warn_of_pin(import: &mut Import<'_>) {
    if let Some(pin) = unmet_pin(import) {
        let message =
            format!("{} asks for {pin}, though its libraries do load with {}", import.title(), torch(import));
        import.warn(*import.mismatch(message, &matching_pair(import)));
    }
}

fn torch(import: &Import<'_>) -> String {
    format!("torch {}", torch_version(import, "__version__").unwrap_or_default())
}

/// The command that makes the package and torch agree.
fn matching_pair(import: &Import<'_>) -> Remedy {
    let (installation, package) = (import.installation, &import.distribution);
    if package.is_from_conda()
        && let Some(remedy) = installation.conda_install(&["--update-deps"], &[&package.name])
    {
        return remedy;
    }
    let torch = installation.distribution("torch").map_or("torch".to_owned(), |torch| torch.pinned());
    let is_from_index = package.origin() == Origin::Index;
    match package.name.as_str() {
        name @ ("torchvision" | "torchaudio") if is_from_index => {
            installation.install_with(&["--upgrade", "--force-reinstall"], &[name, &torch])
        }
        _ => match unmet_pin(import) {
            Some(_) if is_from_index => installation.install(&[&package.pinned()]),
            Some(pin) => installation.install(&[&pin]),
            None if matches!(package.origin(), Origin::Direct(Some(Address::Local(path))) if path.ends_with(".whl")) => {
                Remedy::Advice(format!("Install a wheel of {} that was built for this torch.", package.name))
            }
            None => installation
                .install_again(package, &["--no-cache-dir", "--no-build-isolation", "--no-binary", ":all:"]),
        },
    }
}

/// Whether the problem is that the file was built for another torch, or for another CUDA than torch's.
pub(super) fn is_mismatch(problem: &LoadProblem) -> bool {
    let is_torchs = |name: &str| name.starts_with("libtorch") || name.starts_with("libc10");
    match &problem.kind {
        Kind::LibraryMissing { name, .. } => {
            ["libtorch.", "libtorch_", "libc10", "libcudart.so", "libamdhip64.so"]
                .iter()
                .any(|start| name.starts_with(start))
        }
        Kind::SymbolsMissing { symbols, found, .. } => {
            let marks = [
                "N3c10",
                "NK3c10",
                "N2at",
                "NK2at",
                "N5torch",
                "NK5torch",
                "N6caffe2",
                "aoti_torch_",
                "torch_",
            ];
            found.as_ref().is_some_and(|found| is_torchs(&found.name))
                || symbols.iter().any(|symbol| marks.iter().any(|mark| symbol.name.contains(mark)))
        }
        _ => false,
    }
}

pub(super) fn explain(import: &Import<'_>, problem: &LoadProblem) -> Box<Problem> {
    // A wheel of that other CUDA would not help: nothing leads the loader to it.
    let torchs = torch_version(import, "cuda").and_then(|own| Version::parse(&own)).map(|own| own.part(0));
    let is_for_other_cuda = matches!(&problem.kind, Kind::LibraryMissing { name, .. }
        if nvidia::major_for(import, name).zip(torchs).is_some_and(|(own, torchs)| own != torchs));
    if !is_mismatch(problem) && !is_for_other_cuda {
        return import.explain(problem);
    }
    let has_old_strings = matches!(&problem.kind, Kind::SymbolsMissing { symbols, .. }
        if symbols.iter().any(|symbol| symbol.name.contains("RKSs") || symbol.name.ends_with("Ss")));
    let why = match unmet_pin(import) {
        Some(pin) => format!("it asks for {pin}"),
        None if has_old_strings => "it has the old C++ ABI".to_owned(),
        None => "it was built for another".to_owned(),
    };
    let message =
        format!("{} does not fit {}, as {why}: {}", import.title(), torch(import), problem.sentence());
    import.mismatch(message, &matching_pair(import))
}

/// Both packages compare their CUDA with torch's as they are imported. The text of the error that
/// they would raise shows whether the minor version counts.
fn same_cuda(import: &Import<'_>, checker: &str) -> Step {
    let versions = import.source(&format!("{}/version.py", import.name)).unwrap_or_default();
    let own = assigned(&versions, "__version__")
        .and_then(|version| version.split_once("+cu"))
        .map(|(_, digits)| digits);
    let (Some(own), Some(torchs)) =
        (own.and_then(dotted), torch_version(import, "cuda").and_then(|own| Version::parse(&own)))
    else {
        return Ok(());
    };
    let checker = import.source(checker).unwrap_or_default();
    let differs = (checker.contains("different CUDA versions") && own.major_minor() != torchs.major_minor())
        || (checker.contains("different CUDA") && own.part(0) != torchs.part(0));
    if !differs {
        return Ok(());
    }
    let message = format!(
        "{} is built for CUDA {own}, and refuses {}, which is for CUDA {torchs}",
        import.title(),
        torch(import)
    );
    Err(import.mismatch(message, &matching_pair(import)))
}

/// `12.8` for `128`.
fn dotted(digits: &str) -> Option<Version> {
    let (major, minor) = digits.split_at_checked(2)?;
    Version::parse(&format!("{major}.{minor}"))
}

/// It ships a library for each CUDA and ROCm, and loads one. From 0.50 it settles for the nearest of torch's
/// major version.
fn bitsandbytes(import: &mut Import<'_>) -> Step {
    // In a file's name, the major version has so many digits.
    let (kind, variable, major_digits) = match import.api().map(|api| api.key) {
        Some("cuda") => ("cuda", "BNB_CUDA_VERSION", 2),
        Some("hip") => ("rocm", "BNB_ROCM_VERSION", 1),
        _ => {
            // It follows torch, whose findings say what there is to say.
            import.purpose = Purpose::Unstated;
            return Ok(());
        }
    };
    let torchs = import.api().and_then(|api| Version::find_in(api.version.as_deref()?));
    let torchs = torchs.map(|own| own.major_minor()).unwrap_or_default();
    let (names, start) =
        (files::names_in(&import.site.join("bitsandbytes")), format!("libbitsandbytes_{kind}"));
    let shipped = names.iter().filter_map(|name| {
        let (major, minor) =
            name.strip_prefix(&start)?.strip_suffix(".so")?.split_at_checked(major_digits)?;
        major.parse::<u64>().ok().zip(minor.parse::<u64>().ok())
    });
    let nearest = shipped
        .filter(|own| own.0 == torchs.0)
        .min_by_key(|own| (own.1 > torchs.1, own.1.abs_diff(torchs.1)));
    let source = import.source("bitsandbytes/cextension.py")?;
    let settles = source.contains("_find_cuda_libs");
    let obeys = kind == "cuda" || source.contains(variable);
    let digits = |(major, minor): (u64, u64)| format!("{major}{minor}");
    // Later releases take even an empty value for a choice, and refuse it.
    let is_set = import.installation.environment.variables.contains_key(variable);
    let empty = (is_set && source.contains("override_value is not None")).then_some("");
    let forced = import.installation.variable(variable).or(empty).filter(|_| obeys);
    let chosen = forced.map_or(digits(nearest.filter(|_| settles).unwrap_or(torchs)), str::to_owned);
    let (name, unset) = (format!("{start}{chosen}.so"), Remedy::unset(variable));
    import.process()?;
    if names.contains(&name) {
        let loaded = import.open(&Load::new(import.site.join("bitsandbytes").join(name)));
        return loaded.map(drop).map_err(|finding| {
            if forced.is_some() { Box::new(finding.with_fix(unset.hint())) } else { finding }
        });
    }
    let (whose, remedy) = match (forced, nearest.filter(|_| obeys)) {
        (Some(_), _) => (format!("{variable} asks for"), unset),
        (_, Some(nearest)) => {
            (format!("{} calls for", torch(import)), Remedy::export(variable, &digits(nearest)))
        }
        _ => (
            format!("{} calls for", torch(import)),
            import.installation.install_with(&["--upgrade", "--no-deps"], &["bitsandbytes"]),
        ),
    };
    Err(import.mismatch(format!("{} has no {name}, which {whose}", import.title()), &remedy))
}
