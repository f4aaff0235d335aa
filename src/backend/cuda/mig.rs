//! Which GPUs can have MIG instances, and how many of those one process sees. The rules are those
//! of "CUDA Device Enumeration" in NVIDIA's MIG User Guide.

use crate::model::Facts;
use crate::model::bytes::GIB;

/// Over all GPUs.
pub(super) const MOST_INSTANCES: usize = 64;

/// From driver 570 a process sees a compute instance of each GPU instance, and whole GPUs too.
/// Before, it sees the first instance and nothing else.
pub(super) fn sees_several(platform: &Facts) -> Option<bool> {
    let by_cuda = || Some(platform.version("cuda_version")?.major_minor() >= (12, 8));
    platform.version("driver_version").map(|driver| driver.part(0) >= 570).or_else(by_cuda)
}

/// False where the driver, the model, its generation or its size is known to have no MIG mode.
pub(super) fn is_possible(platform: &Facts, gpu: &Facts) -> bool {
    let capability = gpu.version("compute_capability").map(|capability| capability.major_minor());
    platform.version("driver_version").is_none_or(|driver| driver.part(0) >= 450)
        && !matches!(capability, Some((..=7, _) | (8, 1..) | (12, 1)))
        && !gpu.text("name").is_some_and(|name| name.contains("GeForce"))
        && gpu.text("driver_model").is_none()
        // The smallest that has it is the A30, with 24 GB.
        && gpu.number("memory").is_none_or(|memory| memory > 20 * GIB)
}
