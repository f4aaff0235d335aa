//! The CUDA version that a driver's number implies.

use crate::backend::cuda::code::{cuda_of_driver, is_listed_branch};
use crate::backend::cuda::facts::PLATFORM;
use crate::model::{Platform, Value, ValueRange, Version};

/// The number gives only the least version, since a forward-compatibility package raises it. NVIDIA
/// allows none on a GeForce (error 804), so there the number decides.
pub(super) fn add(platform: &mut Platform) {
    let version_of = |range: &ValueRange| {
        if let Value::Version(least) = &range.least { Some(least.clone()) } else { None }
    };
    let least_of = |key| platform.facts.range(PLATFORM.row(key)).and_then(version_of);
    let Some(number) =
        platform.facts.version("driver_version").cloned().or_else(|| least_of("driver_version"))
    else {
        return;
    };
    let Some(least) = cuda_of_driver(&number).map(|(major, minor)| Version::new(&[major, minor])) else {
        return;
    };
    if least_of("cuda_version").is_some_and(|known| known > least) {
        return;
    }
    let mut names = platform.devices.iter().map(|device| device.facts.text("name"));
    let is_exact = is_listed_branch(&number)
        && !platform.devices.is_empty()
        && names.all(|name| name.is_some_and(|name| name.contains("GeForce")));
    let least = Value::Version(least);
    platform.facts.set_range("cuda_version", ValueRange { most: is_exact.then(|| least.clone()), least });
}
