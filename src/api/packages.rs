//! The calls that are about Python packages which are not installed yet.

use std::path::PathBuf;

use crate::model::Snapshot;
use crate::needs::LockTarget;
use crate::packages::Python;
use crate::recommend::{Fleet, Recommendation, Request};

/// The choices that a lock file is installed with.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LockOptions {
    /// As `--extra`: the project's extras that are installed too.
    pub extras: Vec<String>,
    /// As `--group`: the groups of dependencies that are installed beside the default ones.
    pub groups: Vec<String>,
    /// As `--python-version`: the minor version of Python 3, such as 12.
    pub python_minor: Option<u8>,
}

impl LockOptions {
    fn python(&self) -> Option<Python> {
        self.python_minor.map(|minor| Python { minor: minor.into(), is_free_threaded: false })
    }

    pub(super) fn for_lock(&self, path: PathBuf) -> LockTarget {
        LockTarget { path, extras: self.extras.clone(), groups: self.groups.clone(), python: self.python() }
    }
}

/// What [`recommend`] goes by, beside the machines.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecommendOptions {
    /// As `--python`: an environment whose version and other packages the builds must suit.
    pub python: Option<PathBuf>,
    /// As `--lock`: a lock file whose other pins the builds must suit.
    pub lock: Option<PathBuf>,
    /// The choices for that lock file. The version of Python counts without one too.
    pub lock_options: LockOptions,
    /// As `--pypi`: leave out the builds that are not on PyPI.
    pub only_pypi: bool,
}

/// Why [`recommend`] could not look for builds.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct RecommendError(anyhow::Error);

/// The newest builds of some `packages` that run on all the `machines`, as `gpugate recommend` chooses them.
///
/// ```
/// use gpugate::{RecommendOptions, Snapshot, recommend};
///
/// let volta = Snapshot::from_json(r#"{"schema": 1, "backends": {"cuda": {"status": "ok", "platforms": [
///     {"facts": {"cuda_version": "12.8"}, "devices": [{"facts": {"compute_capability": "7.0"}}]}]}}}"#)?;
/// let mut options = RecommendOptions::default();
/// options.only_pypi = true;
/// assert_eq!(recommend(&["torch"], &[volta], &options)?.requirements, ["torch==2.10.0"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If there is no machine, if a package is not in the table of builds, or if the environment or the lock file cannot be
/// read. That no build will do is no error: it is the recommendation's outcome.
#[cfg(not(target_family = "wasm"))]
pub fn recommend(
    packages: &[&str],
    machines: &[Snapshot],
    options: &RecommendOptions,
) -> Result<Recommendation, RecommendError> {
    let read_request = || {
        anyhow::ensure!(!machines.is_empty(), "there is no machine to recommend builds for");
        anyhow::ensure!(
            options.python.is_none() || options.lock.is_none(),
            "give an environment or a lock file, and not both"
        );
        let lock = options.lock.clone().map(|path| options.lock_options.for_lock(path));
        Request::read(packages, options.python.as_deref(), lock.as_ref())
    };
    let mut request = read_request().map_err(RecommendError)?;
    (request.python, request.is_only_pypi) = (options.lock_options.python(), options.only_pypi);
    let mut fleet = Fleet::default();
    for snapshot in machines {
        fleet.add(
            Fleet::kind_of(snapshot),
            snapshot.machine().unwrap_or("unnamed").to_owned(),
            snapshot.clone(),
        );
    }
    Ok(request.answer(&fleet))
}
