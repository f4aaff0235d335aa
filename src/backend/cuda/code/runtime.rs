//! Judges what a linked CUDA runtime (`libcudart`) asks of the driver, even in a program without kernels.

use std::sync::Arc;

use super::driver::JitSettings;
use super::judge::BuildCheck;
use super::module::Modules;
use super::release::Toolkit;
use super::summary::Summary;
use super::target::{Form, Target, Variant};
use crate::backend::cuda::facts::{DEVICE, PLATFORM};
use crate::backend::gpu_code::Judgement;
use crate::backend::libraries::Demand;
use crate::model::{FactRef, Subject, Version};

/// A CUDA runtime library that a program loads.
#[derive(Debug)]
struct RuntimeLibrary {
    name: String,
    toolkit: Toolkit,
}

/// Gives what a library of this name asks of the driver, if it is a CUDA runtime.
pub(crate) fn demand_of_runtime(library: &str) -> Option<Arc<dyn Demand>> {
    Some(Arc::new(RuntimeLibrary { toolkit: toolkit_of_runtime(library)?, name: library.to_owned() }))
}

impl Demand for RuntimeLibrary {
    fn facts(&self) -> Vec<FactRef> {
        vec![FactRef::new(&DEVICE, "compute_capability"), FactRef::new(&PLATFORM, "cuda_version")]
    }

    /// Judges the library as a build of the same toolkit that has code for this very device.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let capability = device.device.and_then(|facts| facts.version("compute_capability"));
        let number = capability.map(Version::major_minor).unwrap_or_default();
        let target = Target { form: Form::Machine, number, variant: Variant::Plain };
        let build = Summary::described(Modules::uniform(&[target], Some(self.toolkit)));
        // It has no kernels for a JIT variable to affect.
        let check = BuildCheck { jit: JitSettings::default(), ..BuildCheck::new(&self.name, &build, device) };
        Judgement { wanted: format!("a driver for CUDA {}", self.toolkit), ..check.judge() }
    }
}

/// Reads the toolkit from the name of a CUDA runtime, such as `libcudart.so.10.2` or `cudart64_12.dll`. Wheels add a
/// hash to the name.
pub(super) fn toolkit_of_runtime(library: &str) -> Option<Toolkit> {
    let name = library.rsplit('/').next()?.to_ascii_lowercase();
    let (major, minor) = if name.starts_with("libcudart") {
        let version = Version::parse(name.split_once(".so.")?.1)?;
        (version.part(0), version.as_str().contains('.').then(|| version.part(1)))
    } else {
        let digits = name.strip_prefix("cudart64_").or(name.strip_prefix("cudart32_"))?;
        // From CUDA 12 on, the name has only the major, as in `cudart64_12`. Before, `cudart64_92` was 9.2.
        match digits.split(['.', '-']).next()?.parse().ok()? {
            major @ 12..50 => (major, None),
            major_and_minor => (major_and_minor / 10, Some(major_and_minor % 10)),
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
            assert_eq!(toolkit_of_runtime(library).unwrap().to_string(), toolkit);
        }
        assert_eq!(toolkit_of_runtime("libcurand.so.10"), None);
    }
}
