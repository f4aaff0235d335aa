//! What gpugate knows of one package.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::needs::python::distribution::Distribution;
use crate::needs::python::import::{Api, Import, Step};
use crate::needs::python::installation::Installation;
use crate::needs::python::metadata::normalized;
use crate::text::Glob;

pub(in crate::needs::python) struct Recipe {
    /// For `--package` and in rule ids.
    pub name: &'static str,
    /// What it is imported as.
    pub module: &'static str,
    /// Patterns for the names that it is installed under. They all write the same files.
    pub distributions: &'static [&'static str],
    /// Patterns for other packages that it answers for.
    pub parts: &'static [&'static str],
    /// It loads into the process that has imported torch.
    pub extends_torch: bool,
    /// Most who have it use no GPU with it. Unless one of its parts is there, it is judged only if
    /// it is named, or nothing else is.
    pub is_mostly_for_cpus: bool,
    /// Its driver is woken while the files are read.
    pub usual_backend: &'static str,
    /// Acts out the import, and the loads of the first GPU operation.
    pub import: fn(&mut Import<'_>) -> Step,
    /// For `--verify`: Python that does one small thing on the GPU, or raises.
    pub operation: &'static str,
}

impl Recipe {
    pub const PLAIN: Self = Self {
        name: "",
        module: "",
        distributions: &[],
        parts: &[],
        extends_torch: false,
        is_mostly_for_cpus: false,
        usual_backend: "cuda",
        import: |_| Ok(()),
        operation: "",
    };

    /// The packages that it is installed as, in the order of its patterns.
    pub fn installed<'a>(&self, installation: &'a Installation) -> Vec<&'a Distribution> {
        let mut found: Vec<&Distribution> = Vec::new();
        for pattern in self.distributions.iter().map(|pattern| Glob::new(pattern)) {
            found.extend(installation.distributions.iter().filter(|own| pattern.matches(&own.name)));
        }
        let mut names = BTreeSet::new();
        found.retain(|own| names.insert(&own.name));
        found
    }

    /// The package that an import would get, and the folder that holds its modules.
    pub fn find(&self, installation: &Installation) -> Option<(Distribution, PathBuf)> {
        let installed = self.installed(installation);
        let Some(site) = installation.site_of(self.module) else {
            return installed.first().map(|own| ((*own).clone(), own.site.clone()));
        };
        let same_name = |first: &&Distribution| {
            installation.distributions.iter().rfind(|own| own.name == first.name && own.site == site)
        };
        let editable = || installed.iter().copied().find(|own| own.is_editable());
        // A build in a folder of `PYTHONPATH` has no record.
        let unrecorded = || {
            let has_folder = site.join(self.module).is_dir() || !installed.is_empty();
            has_folder.then(|| Distribution {
                name: self.name.into(),
                version: String::new(),
                site: site.into(),
                info: site.join(".none"),
            })
        };
        Some((
            installed.iter().find_map(same_name).or_else(editable).cloned().or_else(unrecorded)?,
            site.to_owned(),
        ))
    }

    /// Whether a package of this name is one that it is installed as, or answers for.
    pub fn covers(&self, name: &str) -> bool {
        name == self.name
            || name == normalized(self.module)
            || self.distributions.iter().chain(self.parts).any(|pattern| Glob::new(pattern).matches(name))
    }
}

const fn api(key: &'static str, title: &'static str, vendor: Option<&'static str>) -> Api {
    Api { key, title, vendor, for_other_vendor: None, version: None, runtime: None }
}

impl Api {
    const fn or_else(mut self, hint: &'static str) -> Self {
        self.for_other_vendor = Some(hint);
        self
    }
}

pub(super) const CUDA: Api = api("cuda", "CUDA", Some("nvidia")).or_else("Install its ROCm build.");
pub(super) const ROCM: Api = api("hip", "ROCm", Some("amd")).or_else("Install its CUDA build.");
pub(super) const XPU: Api = api("xpu", "XPU", Some("intel"));
pub(super) const OPENCL: Api = api("opencl", "OpenCL", None);
pub(super) const VULKAN: Api = api("vulkan", "Vulkan", None);

/// `version` is such as `13.2` or `13`.
pub(super) fn cuda(version: &str) -> Api {
    let major = version.split('.').next().unwrap_or_default();
    Api { version: Some(version.to_owned()), runtime: Some(format!("libcudart.so.{major}")), ..CUDA }
}

/// The API that a library of this name belongs to. Wheels put a hash into the names of their copies.
pub(super) fn api_of(library: &str) -> Option<Api> {
    let stem = library.split(['.', '-']).next()?;
    let major = || library.split(".so.").nth(1)?.split('.').next();
    match stem {
        "libcudart" | "libcublas" | "libcublasLt" => Some(major().map_or(CUDA, cuda)),
        "libcuda" | "libcudnn" | "libcufft" | "libcurand" | "libcusolver" | "libcusparse" | "libnvinfer"
        | "libtorch_cuda" | "libc10_cuda" => Some(CUDA),
        "libamdhip64" | "libhipblas" | "librocblas" | "libtorch_hip" | "libc10_hip" => Some(ROCM),
        "libsycl" | "libtorch_xpu" => Some(XPU),
        "libOpenCL" => Some(OPENCL),
        "libvulkan" => Some(VULKAN),
        _ => None,
    }
}

/// The API that these libraries show, with its version if one of them has it.
pub(super) fn api_among(libraries: impl IntoIterator<Item = String>) -> Option<Api> {
    libraries
        .into_iter()
        .filter_map(|name| api_of(&name))
        .min_by_key(|api| (api.vendor.is_none(), api.version.is_none()))
}
