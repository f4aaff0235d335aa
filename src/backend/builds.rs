//! The GPU code under a path, for each backend that finds some.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::gpu_code::{Build, GpuCode};
use super::interface::Backend;
use super::layout::{Layout, Optional};
use crate::binary::{Files, Visitor, Walk, walk_path};
use crate::model::{FactRef, Impact, Problem};
use crate::system::System;

const UNREAD_HINT: &str =
    "It may hold GPU code. Name it in the `optional` of a build, and check what it holds by itself.";

/// A build, with where it came from.
#[derive(Clone, Debug)]
pub(crate) struct NamedBuild {
    pub backend: &'static Backend,
    /// Where the code was read from; `None` if a profile lists the targets.
    pub path: Option<PathBuf>,
    pub build: Arc<dyn Build>,
    /// What under `path` could not be checked.
    pub unread: Option<Problem>,
    /// The files and kernels that the program can do without, as patterns.
    pub optional: Vec<String>,
}

impl NamedBuild {
    pub fn described(backend: &'static Backend, build: Arc<dyn Build>) -> Self {
        Self { backend, path: None, build, unread: None, optional: Vec::new() }
    }

    /// Those that judging it needs.
    pub fn facts(&self) -> Vec<FactRef> {
        self.backend.code.map(GpuCode::facts).unwrap_or_default()
    }
}

/// Reads a file or folder. Holding no code for any of `backends` is an error, as is any damage.
pub(crate) fn read_builds(
    system: &dyn System,
    path: &Path,
    backends: &[&'static Backend],
) -> Result<Vec<NamedBuild>> {
    read_builds_with(system, path, &[], backends)
}

/// The same, for a program that can do without the files and kernels that `optional` names.
pub(crate) fn read_builds_with(
    system: &dyn System,
    path: &Path,
    optional: &[String],
    backends: &[&'static Backend],
) -> Result<Vec<NamedBuild>> {
    let (builds, details) = read(system, path, None, optional, backends)?;
    let titles = backends.iter().filter(|backend| backend.code.is_some()).map(|backend| backend.title);
    ensure!(
        !builds.is_empty(),
        "{} holds no {} code{details}",
        path.display(),
        Vec::from_iter(titles).join(" code and no ")
    );
    Ok(builds)
}

/// Reads files that one process loads, as one build called `name` for each backend that has code in
/// them; there may be none. Each file has to run, unless a pattern of `optional` names it or its kernels.
pub(crate) fn read_loaded_together(
    system: &dyn System,
    name: &str,
    files: &[PathBuf],
    optional: &[String],
    backends: &[&'static Backend],
) -> Result<Vec<NamedBuild>> {
    Ok(read(system, Path::new(name), Some(files), optional, backends)?.0)
}

/// The builds in `together`, or else under `path`, and what there is instead of code.
fn read(
    _system: &dyn System,
    path: &Path,
    together: Option<&[PathBuf]>,
    patterns: &[String],
    backends: &[&'static Backend],
) -> Result<(Vec<NamedBuild>, String)> {
    let optional = Optional::new(patterns);
    let mut scanners: Vec<_> =
        backends.iter().filter_map(|backend| Some((*backend, backend.code?.scanner(&optional)))).collect();
    let mut walk = Walk::new(scanners.iter_mut().map(|(_, scanner)| &mut **scanner as &mut dyn Visitor));
    for path in together.unwrap_or(&[path.to_owned()]) {
        walk_path(path, &mut walk).with_context(|| format!("cannot read {}", path.display()))?;
    }
    let Walk { mut unread, notes, .. } = walk;
    unread.forget(|name| optional.names_file(name));
    let impact = if unread.may_hold_code() { Impact::Unknown } else { Impact::Warning };
    let hint = unread.may_hold_code().then(|| UNREAD_HINT.to_owned());
    let unread = unread.notice().map(|message| Problem::new(impact, message).with_optional_fix(hint));

    let with_code = Vec::from_iter(scanners.iter().flat_map(|(_, scanner)| scanner.files()));
    let files =
        Files::new(notes, &with_code, together.is_some() || path.extension().is_some_and(|end| end == "whl"));
    let layout = Arc::new(Layout { files, optional, loaded_together: together.is_some() });
    let (mut builds, mut details) = (Vec::new(), String::new());
    for (backend, scanner) in scanners {
        match scanner.finish(layout.clone()) {
            Ok(build) => builds.push(NamedBuild {
                backend,
                path: Some(path.to_owned()),
                build,
                unread: unread.clone(),
                optional: patterns.to_vec(),
            }),
            Err(instead) => details.extend(instead.map(|instead| format!(", {instead}"))),
        }
    }
    details.extend(unread.map(|remark| format!("; {}", remark.message)));
    Ok((builds, details))
}
