//! Reads the GPU code in files and folders, and makes a build for each backend that finds some.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::gpu_code::{Build, GpuCode, Layout, Optional};
use super::interface::Backend;
use crate::binary::{Files, Unread, Visitor, Walk};
use crate::model::{FactRef, Impact, Problem};
use crate::system::System;

/// A build, with its backend and where it came from.
#[derive(Clone, Debug)]
pub(crate) struct NamedBuild {
    pub backend: &'static Backend,
    /// Where the code was read from. A build whose targets a profile lists has no path.
    pub path: Option<PathBuf>,
    pub build: Arc<dyn Build>,
    /// A problem that names the files under `path` which could not be read, if there are any.
    pub unread: Option<Problem>,
}

impl NamedBuild {
    /// Wraps a build that a profile describes by its targets.
    pub fn described(backend: &'static Backend, build: Arc<dyn Build>) -> Self {
        Self { backend, path: None, build, unread: None }
    }

    /// Makes the build be judged by the runtime that its program brings, and not by the machine's.
    pub fn assume_bundled_runtime(&mut self) {
        if let Some(build) = self.build.assuming_bundled_runtime() {
            self.build = build;
        }
    }

    /// Lists the facts that are needed to judge the build.
    pub fn facts(&self) -> Vec<FactRef> {
        self.backend.code.map(GpuCode::facts).unwrap_or_default()
    }
}

/// Reads a file or folder. It is an error if a file is damaged, or if none has code for any of `backends`.
pub(crate) fn read_builds(
    system: &dyn System,
    path: &Path,
    backends: &[&'static Backend],
) -> Result<Vec<NamedBuild>> {
    let nothing_optional = &[];
    read_builds_with(system, path, nothing_optional, backends)
}

/// Does what [`read_builds`] does, for a program that can do without the files and kernels that `optional` names.
pub(crate) fn read_builds_with(
    system: &dyn System,
    path: &Path,
    optional: &[String],
    backends: &[&'static Backend],
) -> Result<Vec<NamedBuild>> {
    let loaded_together = None;
    let Scan { builds, found_instead } = scan(system, path, loaded_together, optional, backends)?;
    if builds.is_empty() {
        let titles: Vec<&str> =
            backends.iter().filter(|backend| backend.code.is_some()).map(|backend| backend.title).collect();
        bail!("{} holds no {} code{found_instead}", path.display(), titles.join(" code and no "));
    }
    Ok(builds)
}

/// Reads files that one process loads, as one build called `name` for each backend that has code in them. There
/// may be no build. Each file has to run, unless a pattern of `optional` names it or its kernels.
pub(crate) fn read_loaded_together(
    system: &dyn System,
    name: &str,
    files: &[PathBuf],
    optional: &[String],
    backends: &[&'static Backend],
) -> Result<Vec<NamedBuild>> {
    Ok(scan(system, Path::new(name), Some(files), optional, backends)?.builds)
}

/// What the scanners of all backends found in some files.
struct Scan {
    builds: Vec<NamedBuild>,
    /// Clauses that say what there is instead of code. They continue the sentence "PATH holds no code".
    found_instead: String,
}

/// Scans the files of `loaded_together` if there is such a list, and otherwise everything under `path`. With a list,
/// `path` only names the builds.
fn scan(
    system: &dyn System,
    path: &Path,
    loaded_together: Option<&[PathBuf]>,
    optional_patterns: &[String],
    backends: &[&'static Backend],
) -> Result<Scan> {
    let optional = Optional::new(optional_patterns);
    let mut scanners: Vec<_> =
        backends.iter().filter_map(|backend| Some((*backend, backend.code?.scanner(&optional)))).collect();
    let mut walk = Walk::new(scanners.iter_mut().map(|(_, scanner)| &mut **scanner as &mut dyn Visitor));
    for to_read in loaded_together.unwrap_or(&[path.to_owned()]) {
        walk.read_path(system, to_read).with_context(|| format!("cannot read {}", to_read.display()))?;
    }
    let Walk { mut unread, notes, .. } = walk;
    unread.forget(|name| optional.names_file(name));
    let unread = describe_unread(&unread);

    let with_code: Vec<&str> = scanners.iter().flat_map(|(_, scanner)| scanner.files()).collect();
    let is_wheel = path.extension().is_some_and(|extension| extension == "whl");
    let is_one_package = loaded_together.is_some() || is_wheel;
    let files = Files::new(notes, &with_code, is_one_package);
    let layout = Arc::new(Layout { files, optional, loaded_together: loaded_together.is_some() });

    let mut scan = Scan { builds: Vec::new(), found_instead: String::new() };
    for (backend, scanner) in scanners {
        match scanner.finish(layout.clone()) {
            Ok(build) => scan.builds.push(NamedBuild {
                backend,
                path: Some(path.to_owned()),
                build,
                unread: unread.clone(),
            }),
            Err(Some(instead)) => scan.found_instead += &format!(", {instead}"),
            Err(None) => {}
        }
    }
    if let Some(problem) = unread {
        scan.found_instead += &format!("; {}", problem.message);
    }
    Ok(scan)
}

/// Describes the files that were not read, if there are any. Only those that may hold code prevent a pass.
fn describe_unread(unread: &Unread) -> Option<Problem> {
    let message = unread.notice()?;
    if !unread.may_hold_code() {
        return Some(Problem::new(Impact::Warning, message));
    }
    Some(Problem::new(Impact::Unknown, message).with_fix(
        "It may hold GPU code. Name it in the `optional` of a build, and check what it holds by itself.",
    ))
}
