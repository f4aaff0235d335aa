//! The GPU code under a path, for each backend that finds some.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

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
    let mut scanners: Vec<_> =
        backends.iter().filter_map(|backend| Some((*backend, backend.code?.scanner()))).collect();
    let mut walk = Walk::new(scanners.iter_mut().map(|(_, scanner)| &mut **scanner as &mut dyn Visitor));
    walk_path(path, &mut walk).with_context(|| format!("cannot read {}", path.display()))?;
    let unread = walk.unread.notice();

    let (mut builds, mut titles, mut details) = (Vec::new(), Vec::new(), String::new());
    for (backend, scanner) in scanners {
        titles.push(backend.title);
        match scanner.finish() {
            Ok(build) => builds.push(NamedBuild {
                backend,
                path: Some(path.to_owned()),
                build,
                unread: unread.clone(),
            }),
            Err(instead) => details.extend(instead.map(|instead| format!(", {instead}"))),
        }
    }
    if builds.is_empty() {
        details.extend(unread.map(|notice| format!("; {notice}")));
        bail!("{} holds no {} code{details}", path.display(), titles.join(" or "));
    }
    Ok(builds)
}
