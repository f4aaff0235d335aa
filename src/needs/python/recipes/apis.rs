//! The GPU APIs that a package may be built for, and the libraries that show which one it uses.

use crate::needs::python::import::Api;

const fn api(
    key: &'static str,
    title: &'static str,
    vendor: Option<&'static str>,
    advice_on_other_vendors_gpu: Option<&'static str>,
) -> Api {
    Api { key, title, vendor, advice_on_other_vendors_gpu, version: None, runtime: None }
}

pub(super) const CUDA: Api = api("cuda", "CUDA", Some("nvidia"), Some("Install its ROCm build."));
pub(super) const ROCM: Api = api("hip", "ROCm", Some("amd"), Some("Install its CUDA build."));
pub(super) const XPU: Api = api("xpu", "XPU", Some("intel"), None);
pub(super) const OPENCL: Api = api("opencl", "OpenCL", None, None);
pub(super) const VULKAN: Api = api("vulkan", "Vulkan", None, None);

/// Returns the API of CUDA in one version, such as `13.2` or `13`.
pub(super) fn cuda(version: &str) -> Api {
    let major = version.split('.').next().unwrap_or_default();
    Api { version: Some(version.to_owned()), runtime: Some(format!("libcudart.so.{major}")), ..CUDA }
}

/// Returns the major version in a library's name, which is `12` for `libcublas.so.12.8.4`.
pub(super) fn soname_number(library: &str) -> Option<&str> {
    library.split(".so.").nth(1)?.split('.').next()
}

/// Finds the API that a library of this name belongs to. A wheel puts a hash into the name of its own copy, as in
/// `libcudart-09529672.so.12`.
pub(super) fn api_of(library: &str) -> Option<Api> {
    match library.split(['.', '-']).next()? {
        "libcudart" | "libcublas" | "libcublasLt" => Some(soname_number(library).map_or(CUDA, cuda)),
        "libcuda" | "libcudnn" | "libcufft" | "libcurand" | "libcusolver" | "libcusparse" | "libnvinfer"
        | "libtorch_cuda" | "libc10_cuda" => Some(CUDA),
        "libamdhip64" | "libhipblas" | "librocblas" | "libtorch_hip" | "libc10_hip" => Some(ROCM),
        "libsycl" | "libtorch_xpu" => Some(XPU),
        "libOpenCL" => Some(OPENCL),
        "libvulkan" => Some(VULKAN),
        _ => None,
    }
}

/// Tells whether a library of this name belongs to an API that runs on only one vendor's GPUs.
pub(super) fn is_vendor_library(library: &str) -> bool {
    api_of(library).is_some_and(|api| api.vendor.is_some())
}

/// Finds the API that some libraries' names show. A vendor's API comes before a portable one, and one whose version is
/// known before one whose version is not.
pub(super) fn api_among(libraries: impl IntoIterator<Item = String>) -> Option<Api> {
    libraries
        .into_iter()
        .filter_map(|name| api_of(&name))
        .min_by_key(|api| (api.vendor.is_none(), api.version.is_none()))
}

/// Tells whether an exception's text may mean that there is no driver or no GPU. Some packages look for one as they are
/// imported, and raise an error such as "no CUDA-capable device is detected".
pub(in crate::needs::python) fn speaks_of_missing_gpu(error: &str) -> bool {
    let words = regex!(concat!(
        r"(?i-u)driver|\bgpus?\b|accelerator|no[ _]?(?:[\w-]+ )?devices?|nvml|libnvidia-|libcuda\.so",
        r"|(?:cuda|hip|rocm)\w* (?:is )?(?:not |un)(?:available|found|supported)",
    ));
    words.is_match(error)
}
