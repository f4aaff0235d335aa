//! Names HIP's shared libraries and the folders that hold them.
//!
//! HIP's runtime is an ordinary library, which a program may bring with it. The real driver is in the kernel.

use super::evidence::KernelEvidence;
use super::facts::{DEVICE, PLATFORM};
use super::{code, overrides};
use crate::backend::libraries::{Libraries, UserRuntime};
use crate::model::{Device, Facts, Platform, Snapshot, Value};

pub(super) const LIBRARIES: Libraries = Libraries {
    probed: if cfg!(windows) { "amdhip64_7.dll" } else { "libamdhip64.so.7" },
    driver: &["libamdhip64.so*", "libhsa-runtime64.so*", "amdhip64.dll", "amdhip64_*.dll"],
    driver_defines: is_runtime_symbol,
    // hiprtc, comgr and roctx work without a GPU. Wheels add a hash to a name.
    toolkit: &[
        "libamdhip64-*.so*",
        "libhsa-runtime64-*.so*",
        "libhipblas*.so*",
        "libhipfft*.so*",
        "libhiprand*.so*",
        "libhipsolver*.so*",
        "libhipsparse*.so*",
        "libMIOpen*.so*",
        "librccl*.so*",
        "librocblas*.so*",
        "librocfft*.so*",
        "librocrand*.so*",
        "librocsolver*.so*",
        "librocsparse*.so*",
        "hipblas*.dll",
        "libhipblas*.dll",
        "hipfft*.dll",
        "hiprand*.dll",
        "hipsolver*.dll",
        "hipsparse*.dll",
        "MIOpen*.dll",
        "rocblas*.dll",
        "rocfft*.dll",
        "rocrand*.dll",
        "rocsolver*.dll",
        "rocsparse*.dll",
    ],
    user_runtime: Some(UserRuntime {
        find: code::find_runtime,
        demands: code::demands_of_process,
        possible_devices: gpus_that_kernel_offers,
    }),
    toolkit_folders: &["$ROCM_PATH/lib", "$HIP_PATH/bin", "/opt/rocm*/lib"],
    wheel_folders: &["_rocm_sdk_*/lib", "_rocm_sdk_*/bin", "torch/lib"],
    ..Libraries::DEFAULT
};

/// Tells the symbols of HIP and HSA, such as `hipMalloc`, from the toolkit's, such as `hipblasCreate`.
fn is_runtime_symbol(symbol: &str) -> bool {
    let is_hips = symbol
        .trim_start_matches('_')
        .strip_prefix("hip")
        .is_some_and(|rest| rest.starts_with(char::is_uppercase));
    is_hips || symbol.starts_with("hsa_")
}

/// Makes a platform of all the GPUs that a runtime could list, for a machine on which the probe found no runtime.
/// It is empty if `/dev/kfd` does not open. Gives `None` where the kernel does not show its GPUs, as under WSL.
fn gpus_that_kernel_offers(snapshot: &Snapshot) -> Option<Platform> {
    let system = snapshot.evidence.as_ref().filter(|system| system.wsl.is_none())?;
    let mut platform = Platform::new(Facts::new(&PLATFORM));
    let opens_kfd =
        system.device_nodes.as_ref()?.iter().any(|node| node.path == "/dev/kfd" && node.errno.is_none());
    if !opens_kfd {
        return Some(platform);
    }
    let is_overridden = system.environment.keys().any(|name| overrides::is_variable(name));
    let gpus = system.specific.get::<KernelEvidence>()?.kfd_gpus.as_ref()?;
    for gpu in gpus.iter().filter(|gpu| !gpu.is_withheld) {
        let mut facts = Facts::new(&DEVICE);
        if !is_overridden && let Some(target) = &gpu.target {
            facts.set("target", Value::text(target));
        }
        facts.derive();
        platform.devices.push(Device::new(facts));
    }
    Some(platform)
}
