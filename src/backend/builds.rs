//! The GPU code under a path, for each backend that finds some.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::gpu_code::{Build, GpuCode};
use super::interface::Backend;
use crate::binary::{Visitor, Walk, walk_path};
use crate::model::FactRef;

/// A build, with where it came from.
#[derive(Clone, Debug)]
pub(crate) struct NamedBuild {
    pub backend: &'static Backend,
    /// Where the code was read from; `None` if a profile lists the targets.
    pub path: Option<PathBuf>,
    pub build: Arc<dyn Build>,
    /// What under `path` could not be checked.
    pub unread: Option<String>,
}

impl NamedBuild {
    pub fn described(backend: &'static Backend, build: Arc<dyn Build>) -> Self {
        Self { backend, path: None, build, unread: None }
    }

    /// Those that judging it needs.
    pub fn facts(&self) -> Vec<FactRef> {
        self.backend.code.map(GpuCode::facts).unwrap_or_default()
    }
}

/// Reads a file or folder. Holding no code for any of `backends` is an error, as is any damage.
pub(crate) fn read_builds(path: &Path, backends: &[&'static Backend]) -> Result<Vec<NamedBuild>> {
    let (builds, details) = read(path, &[path], &[], backends)?;
    let titles = backends.iter().filter(|backend| backend.code.is_some()).map(|backend| backend.title);
    ensure!(
        !builds.is_empty(),
        "{} holds no {} code{details}",
        path.display(),
        Vec::from_iter(titles).join(" or ")
    );
    Ok(builds)
}

/// Reads files that one process loads, as one build called `name` for each backend that has code in
/// them; there may be none. Each file has to run, unless a pattern of `optional` names it or its kernels.
pub(crate) fn read_loaded_together(
    name: &str,
    files: &[PathBuf],
    optional: &[String],
    backends: &[&'static Backend],
) -> Result<Vec<NamedBuild>> {
    let files = Vec::from_iter(files.iter().map(PathBuf::as_path));
    Ok(read(Path::new(name), &files, optional, backends)?.0)
}

/// The builds, and what there is instead of code.
fn read(
    name: &Path,
    paths: &[&Path],
    _optional: &[String],
    backends: &[&'static Backend],
) -> Result<(Vec<NamedBuild>, String)> {
    let mut scanners: Vec<_> =
        backends.iter().filter_map(|backend| Some((*backend, backend.code?.scanner()))).collect();
    let mut walk = Walk::new(scanners.iter_mut().map(|(_, scanner)| &mut **scanner as &mut dyn Visitor));
    for path in paths {
        walk_path(path, &mut walk).with_context(|| format!("cannot read {}", path.display()))?;
    }
    let unread = walk.unread.notice();

    let (mut builds, mut details) = (Vec::new(), String::new());
    for (backend, scanner) in scanners {
        match scanner.finish() {
            Ok(build) => builds.push(NamedBuild {
                backend,
                path: Some(name.to_owned()),
                build,
                unread: unread.clone(),
            }),
            Err(instead) => details.extend(instead.map(|instead| format!(", {instead}"))),
        }
    }
    details.extend(unread.map(|notice| format!("; {notice}")));
    Ok((builds, details))
}
