//! The packages of `data/packages.toml`, with their builds from `data/builds.tsv`.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use pep440_rs::Version;

use super::names::is_nvidias_wheel;
use super::platform::{Python, WheelPlatform, WheelTag};
use super::requirement::Requirement;
use crate::backend::{self, Backend, Build, Judgement};
use crate::data::builds::{BuildRow, rows_of};
use crate::model::{Impact, Problem, Subject};
use crate::text::Glob;

/// A GPU package, whichever names its builds are installed under. `data/packages.toml` explains the fields.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Package {
    pub name: &'static str,
    pub distributions: &'static [&'static str],
    pub cpu_distributions: &'static [&'static str],
    pub extends_torch: bool,
    pub is_program: bool,
}

const ROWS: &[Package] = crate::data::rows!("packages", Package);

pub(crate) static PACKAGES: &[Package] = ROWS;

impl Package {
    pub fn named(name: &str) -> Option<&'static Self> {
        PACKAGES.iter().find(|package| package.name == name)
    }

    /// Finds the package that is installed under this normalized name.
    pub fn installed_as(name: &str) -> Option<&'static Self> {
        PACKAGES.iter().find(|package| package.has_distribution(name))
    }

    pub fn has_distribution(&self, name: &str) -> bool {
        self.has_gpu_distribution(name) || self.cpu_distributions.contains(&name)
    }

    pub fn has_gpu_distribution(&self, name: &str) -> bool {
        self.distributions.iter().any(|pattern| match pattern.split_once('*') {
            Some((start, _)) => name.starts_with(start) && Glob::new(pattern).matches(name),
            None => *pattern == name,
        })
    }

    pub fn is_torch(&self) -> bool {
        self.name == "torch"
    }

    /// Lists its builds. The newest release is first, and within a release the newest toolkit.
    pub fn builds(&'static self) -> &'static [PublishedBuild] {
        static READ: [OnceLock<Vec<PublishedBuild>>; ROWS.len()] = [const { OnceLock::new() }; ROWS.len()];
        let position = PACKAGES.iter().position(|package| package == self).expect("it is in the table");
        READ[position].get_or_init(|| self.read_builds())
    }

    fn read_builds(&'static self) -> Vec<PublishedBuild> {
        let mut grouped: IndexMap<_, Vec<Wheel>> = IndexMap::new();
        for row in rows_of(self.name) {
            // conda-forge has several builds under one version, and tells them apart in what is asked for.
            let variant = if Index::named(row.index) == Index::CondaForge { row.install } else { "" };
            grouped
                .entry((row.distribution, row.version, row.index, variant))
                .or_default()
                .push(Wheel::new(row));
        }
        let to_build =
            |((distribution, version, index, _), wheels): ((_, &'static str, _, _), _)| PublishedBuild {
                package: self,
                distribution,
                version,
                release: version.parse::<Version>().expect("data/builds.tsv has versions").without_local(),
                index: Index::named(index),
                wheels,
            };
        let mut builds: Vec<PublishedBuild> = grouped.into_iter().map(to_build).collect();
        builds.sort_by_cached_key(|build| {
            let toolkit =
                build.wheels.iter().map(|wheel| crate::model::Version::parse(wheel.toolkit())).max();
            Reverse((build.release.clone(), toolkit))
        });
        builds
    }
}

/// The place that a build is installed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Index {
    PyPi,
    CondaForge,
    /// Holds the address of another index, such as PyTorch's for one version of CUDA.
    Other(&'static str),
}

impl Index {
    fn named(cell: &'static str) -> Self {
        match cell {
            "pypi" => Self::PyPi,
            "conda-forge" => Self::CondaForge,
            address => Self::Other(address),
        }
    }

    /// Returns the address that an installer has to be given, if it needs one.
    pub fn address(self) -> Option<&'static str> {
        if let Self::Other(address) = self { Some(address) } else { None }
    }
}

/// What a build computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Api {
    Cuda,
    Rocm,
    Cpu,
}

impl Api {
    pub const FOR_GPUS: [Self; 2] = [Self::Cuda, Self::Rocm];

    pub fn backend(self) -> Option<&'static Backend> {
        match self {
            Self::Cuda => backend::find("cuda"),
            Self::Rocm => backend::find("hip"),
            Self::Cpu => None,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::Rocm => "ROCm",
            Self::Cpu => "CPU",
        }
    }
}

/// One variant of one release of a package, on all the platforms that it is published for.
#[derive(Debug)]
pub(crate) struct PublishedBuild {
    pub package: &'static Package,
    /// The name that it is installed under, such as `cupy-cuda12x`.
    pub distribution: &'static str,
    /// Its version on its index, such as `2.14.0+cu126`.
    pub version: &'static str,
    /// That version without its local label.
    pub release: Version,
    pub index: Index,
    pub wheels: Vec<Wheel>,
}

impl PublishedBuild {
    pub fn wheel_for(&self, platform: WheelPlatform) -> Option<&Wheel> {
        self.wheels.iter().find(|wheel| wheel.tag.platform == platform)
    }

    /// Returns its version with the label of its index. Some of PyTorch's wheels for Arm lack that in their own.
    pub fn labelled_version(&self) -> Cow<'static, str> {
        match self.index.address().and_then(|address| address.rsplit('/').next()) {
            Some(label) if !self.version.contains('+') => format!("{}+{label}", self.version).into(),
            _ => self.version.into(),
        }
    }

    /// Returns what a message calls it, such as `torch 2.14.0+cu126`.
    pub fn title(&self) -> String {
        format!("{} {}", self.distribution, self.version)
    }
}

/// Each build is in the table once, so two are equal if they are at the same place.
impl PartialEq for PublishedBuild {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A build's wheels for one platform, which differ only in their Python.
#[derive(Debug)]
pub(crate) struct Wheel {
    row: BuildRow,
    pub tag: WheelTag,
    pub api: Api,
    requires: OnceLock<Vec<Requirement>>,
    loosened: OnceLock<Vec<Requirement>>,
    /// The code that every program needs, and the code that only some do.
    code: OnceLock<[Option<Arc<dyn Build>>; 2]>,
}

impl Wheel {
    fn new(row: BuildRow) -> Self {
        let api = match row.api {
            "cuda" => Api::Cuda,
            "rocm" => Api::Rocm,
            _ => Api::Cpu,
        };
        let tag = WheelTag::parse(row.platform).expect("data/builds.tsv has platform tags");
        Self { row, tag, api, requires: OnceLock::new(), loosened: OnceLock::new(), code: OnceLock::new() }
    }

    /// Returns the version of CUDA or ROCm that compiled it, such as `12.8`. It is empty for a build for CPUs.
    pub fn toolkit(&self) -> &'static str {
        self.row.toolkit
    }

    /// Names its API and toolkit, as in `CUDA 12.8`.
    pub fn api_in_words(&self) -> String {
        format!("{} {}", self.api.title(), self.toolkit()).trim_end().to_owned()
    }

    /// Returns how the version of torch's toolkit has to start, such as `13` or `12.8`. It is empty if any will do.
    pub fn torch_toolkit(&self) -> &'static str {
        self.row.torch_cuda
    }

    pub fn pythons(&self) -> impl Iterator<Item = Python> {
        self.row.pythons.split_whitespace().filter_map(|python| python.parse().ok())
    }

    /// Lists what an installer is asked for: the package itself, and then any libraries that no extra brings and any bound
    /// that its metadata lacks.
    pub fn install(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.row.install.split_whitespace()
    }

    /// Names the wheels of NVIDIA's libraries that are installed beside it, and in which it does not look by itself.
    pub fn libraries_to_put_on_path(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.install().filter(|word| word.starts_with("nvidia-")).filter_map(|word| word.split('~').next())
    }

    /// Lists the extras of `cuda-toolkit` that no other package can ask for beside it, since its pins differ from theirs.
    pub fn refused_extras(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.row.refused_extras.split_whitespace()
    }

    /// Lists what it requires where it may have been installed without its extras. Their pins on NVIDIA's wheels do not
    /// hold then, but it still refuses an older cuDNN than it was built with, or one of another major version.
    pub fn requires_without_extras(&self) -> &[Requirement] {
        let loosen = |wanted: &Requirement| match wanted.oldest() {
            _ if !is_nvidias_wheel(&wanted.name) => wanted.clone(),
            Some([major, minor, ..]) if wanted.name.contains("cudnn") => {
                Requirement::parse(&format!("{}~={major}.{minor}", wanted.name))
                    .expect("it is a name with numbers")
            }
            _ => Requirement::named(&wanted.name),
        };
        if self.row.libraries.is_empty() {
            return self.requires();
        }
        self.loosened.get_or_init(|| self.requires().iter().map(loosen).collect())
    }

    /// Lists what it requires of other GPU packages, of the vendors' libraries, and of a few more such as NumPy.
    pub fn requires(&self) -> &[Requirement] {
        self.requires
            .get_or_init(|| self.row.requires.split_whitespace().filter_map(Requirement::parse).collect())
    }

    /// Tells whether it allows only one release of a library. One that always brings its libraries does, even where
    /// the table does not know which release that is.
    pub fn pins(&self, library: &str) -> bool {
        let is_pin =
            |wanted: &Requirement| wanted.pinned_version().is_some() || !self.has_optional_libraries();
        self.requires().iter().any(|wanted| wanted.name == library && is_pin(wanted))
    }

    /// Tells whether it gets NVIDIA's wheels only if they are asked for.
    pub fn has_optional_libraries(&self) -> bool {
        !self.row.libraries.is_empty()
    }

    /// Names the wheels of the libraries that it needs, and that only come with an extra or with the machine's toolkit.
    pub fn libraries(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.row.libraries.split_whitespace()
    }

    /// Finds out whether it runs on a device of its API. Messages call it `name`.
    pub fn judge(&self, name: &str, device: &Subject<'_>) -> Judgement {
        let [needed, needed_by_some] = self
            .code
            .get_or_init(|| [self.row.targets, self.row.full_targets].map(|list| self.describe(list)));
        let mut judgement = match needed {
            Some(code) => code.judge(name, device),
            None => self.judge_without_code(device),
        };
        let is_obstacle = |problem: &Problem| problem.impact >= Impact::Unknown;
        if let Some(code) = needed_by_some.as_ref().filter(|_| !judgement.problems.iter().any(is_obstacle)) {
            let problems =
                code.judge(&format!("a part of {name}, which only some programs use,"), device).problems;
            let doubts = problems.into_iter().filter(is_obstacle);
            judgement.problems.extend(doubts.map(|problem| Problem { impact: Impact::Unknown, ..problem }));
        }
        judgement.problems.extend(self.doubt_about_rocm(name, device));
        judgement
    }

    /// Tells whether it has ROCm's runtime and libraries inside it, or in the torch that it extends. Only PyTorch's do.
    pub fn brings_rocm(&self) -> bool {
        self.api == Api::Rocm && Index::named(self.row.index) != Index::PyPi
    }

    /// Describes what the table cannot tell about a build for ROCm.
    fn doubt_about_rocm(&self, name: &str, device: &Subject<'_>) -> Option<Problem> {
        let (lack, fix) = match self.api {
            Api::Rocm if !self.brings_rocm() => (
                "takes ROCm's libraries from the machine, and gpugate cannot tell whether they suit it",
                "Install it, and try it with --python and --verify.",
            ),
            Api::Rocm if device.host.flag("wsl") == Some(true) => (
                "brings a runtime that finds a GPU under WSL only through AMD's librocdxg",
                "Take the wheels that AMD publishes for WSL, and judge the environment with --python.",
            ),
            _ => return None,
        };
        Some(Problem::new(Impact::Unknown, format!("{name} {lack}")).with_fix(fix))
    }

    /// Makes the build that has a list of targets.
    fn describe(&self, targets: &str) -> Option<Arc<dyn Build>> {
        let targets: Vec<&str> = targets.split_whitespace().collect();
        let code = self.api.backend()?.code.filter(|_| !targets.is_empty())?;
        let build = code.described(&targets, Some(self.toolkit()));
        Some(build.assuming_bundled_runtime().filter(|_| self.brings_rocm()).unwrap_or(build))
    }

    /// Judges a wheel that has no kernels, by what its runtime library asks of the driver.
    fn judge_without_code(&self, device: &Subject<'_>) -> Judgement {
        let library = format!("libcudart.so.{}", major_of(self.toolkit()));
        match self.api.backend().and_then(|backend| (backend.libraries.runtime)(&library)) {
            Some(demand) => demand.judge(device),
            None => Judgement::PASS,
        }
    }
}

/// Returns `12` for `12.8`.
pub(super) fn major_of(toolkit: &str) -> &str {
    toolkit.split('.').next().unwrap_or_default()
}
