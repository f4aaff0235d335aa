//! NVIDIA's compilers, nvcc and ptxas: which release a file is, and what that release makes of a GPU.

use std::path::{Path, PathBuf};

use memchr::memmem;
use rawzip::ReaderAt;

use crate::backend::Judgement;
use crate::backend::cuda::capability::{self, Pair, dotted};
use crate::backend::cuda::{self, DEVICE};
use crate::model::{FactRef, Impact, Problem, Subject, Version};
use crate::system::System;
use crate::text::printable;

/// The largest file that is searched for its release. ptxas 13.4 has 50 MiB.
const MAX_COMPILER_BYTES: u64 = 512 << 20;

/// The text that `--version` prints before the release.
const BEFORE_RELEASE: &[u8] = b"Cuda compilation tools, release ";

/// A copy of nvcc or ptxas.
#[derive(Clone, Debug)]
pub(super) struct NvidiaCompiler {
    pub path: PathBuf,
    /// The release of CUDA that it belongs to.
    pub release: Pair,
}

/// Why a compiler has no code generator for a compute capability.
pub(super) enum Unsupported {
    /// The compiler is too old. Holds the first release that knows the capability.
    Before(Pair),
    /// The compiler is too new. Holds the last release that knows the capability.
    After(Pair),
}

impl Unsupported {
    /// Names the releases that would do, such as "CUDA 12.8 or later".
    pub fn releases_that_do(&self) -> String {
        match self {
            Self::Before(first) => format!("CUDA {} or later", dotted(*first)),
            Self::After(last) => format!("CUDA {} or earlier", dotted(*last)),
        }
    }
}

impl NvidiaCompiler {
    /// Finds the release among the file's strings. A script that starts the real compiler has none.
    pub fn read(system: &dyn System, path: &Path) -> Option<Self> {
        const STEP: u64 = 1 << 20;
        const OVERLAP: usize = 64;
        let file = system.open_within(path, MAX_COMPILER_BYTES).ok()?.into_inner();
        let steps = file.len.div_ceil(STEP);
        // The strings follow the machine code, which takes two thirds of the file. Starting there saves most reads.
        let first_step = steps * 2 / 3;
        let mut buffer = vec![0; STEP as usize + OVERLAP];
        let release = (first_step..steps).chain(0..first_step).find_map(|step| {
            let len = (file.len - step * STEP).min(buffer.len() as u64) as usize;
            file.read_exact_at(&mut buffer[..len], step * STEP).ok()?;
            release_in(&buffer[..len])
        })?;
        Some(Self { path: path.to_owned(), release })
    }

    /// Returns what a message calls it, such as "/usr/bin/ptxas (CUDA 12.4)".
    pub fn title(&self) -> String {
        format!("{} (CUDA {})", printable(&self.path.to_string_lossy()), dotted(self.release))
    }

    /// Says why it cannot compile for a compute capability, if it is known that it cannot.
    pub fn lacks(&self, number: Pair) -> Option<Unsupported> {
        let row = capability::numbered(number)?;
        let too_old = row.first_toolkit.filter(|first| self.release < *first).map(Unsupported::Before);
        too_old.or(row.last_toolkit.filter(|last| self.release > *last).map(Unsupported::After))
    }

    /// Lists what keeps the code that it makes for `targets` from loading on a device. Messages call the code `name`.
    pub fn problems_of_output(&self, name: &str, targets: &[&str], device: &Subject<'_>) -> Vec<Problem> {
        let Some(code) = cuda::BACKEND.code else { return Vec::new() };
        let mut problems = code.described(targets, Some(&dotted(self.release))).judge(name, device).problems;
        problems.retain(|problem| problem.impact > Impact::Note);
        problems
    }
}

/// Finds the release in a text such as `Cuda compilation tools, release 12.8, V12.8.93`.
fn release_in(bytes: &[u8]) -> Option<Pair> {
    memmem::find_iter(bytes, BEFORE_RELEASE).find_map(|start| {
        let rest = &bytes[start + BEFORE_RELEASE.len()..];
        let end = rest.iter().take(8).position(|byte| *byte == b',')?;
        Some(Version::parse(std::str::from_utf8(&rest[..end]).ok()?)?.major_minor())
    })
}

/// Lists the facts that are needed to judge a compiler against a device.
pub(super) fn device_facts() -> Vec<FactRef> {
    vec![FactRef::new(&cuda::PLATFORM, "cuda_version"), FactRef::new(&DEVICE, "compute_capability")]
}

/// Judges a device by its compute capability, which `find_problems` is given. The problems are put under `rule`.
pub(super) fn judge_by_capability(
    rule: &str,
    compiler_name: &str,
    device: &Subject<'_>,
    find_problems: impl FnOnce(Pair) -> Vec<Problem>,
) -> Judgement {
    let number =
        device.device.and_then(|facts| facts.version("compute_capability")).map(Version::major_minor);
    let doubt = |reason: String| {
        vec![Problem::new(
            Impact::Unknown,
            format!("{reason}, so {compiler_name} may not compile for the GPU"),
        )]
    };
    let problems = match number {
        None => doubt("the compute capability is not known".to_owned()),
        Some(number) if capability::numbered(number).is_none() => {
            doubt(format!("compute capability {} is newer than gpugate's tables", dotted(number)))
        }
        Some(number) => find_problems(number),
    };
    Judgement {
        wanted: format!("a GPU that {compiler_name} compiles for"),
        found: format!("compute capability {}", number.map_or("unknown".to_owned(), dotted)),
        problems: problems.into_iter().map(|problem| problem.under_rule(rule)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_only_read_whole() {
        let text = b"Cuda compilation tools, release %s\0Cuda compilation tools, release 12.10, V12.10.1";
        assert_eq!(release_in(text), Some((12, 10)));
        assert_eq!(release_in(b"Cuda compilation tools, release 12.1"), None);
    }
}
