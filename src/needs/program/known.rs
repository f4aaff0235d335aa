//! The programs and libraries that gpugate knows by name, from `data/programs.toml`.

use std::sync::LazyLock;

use crate::loader::{FileId, Loaded, Process, file_name};
use crate::text::Glob;

/// How a known program or library uses a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GpuUse {
    /// It works without a GPU, whatever APIs it links or names.
    Optional,
    /// It opens several APIs as it runs, and needs a device for one of them.
    AnyApi,
    /// It is ggml's registry of backends, which loads plug-ins.
    Ggml,
    /// It is Ollama, which keeps ggml's plug-ins in folders of its own.
    Ollama,
}

/// A row of the table.
pub(super) struct Known {
    /// Patterns of the names of its files.
    names: &'static [&'static str],
    pub gpu_use: GpuUse,
    /// The keys of the APIs that it chooses from.
    pub apis: &'static [&'static str],
    /// Those of `apis` that a variable turns on and off.
    pub switched_apis: &'static [&'static str],
    /// The subcommands with which it uses a GPU, if it has others that do not.
    subcommands: &'static [&'static str],
    #[expect(dead_code, reason = "it is for those who edit the table")]
    source: &'static str,
}

static KNOWN: &[Known] = crate::data::rows!("programs", Known);

/// Finds the row for a file, by the name that it was asked for or the name that its links lead to.
pub(super) fn find(file: &Loaded) -> Option<&'static Known> {
    static PATTERNS: LazyLock<Vec<(Glob, &Known)>> = LazyLock::new(|| {
        KNOWN.iter().flat_map(|row| row.names.iter().map(move |name| (Glob::new(name), row))).collect()
    });
    let names = [file_name(file.name.as_ref()), file_name(&file.path)].map(|name| name.to_lowercase());
    let is_named = |pattern: &Glob| names.iter().any(|name| pattern.matches(name.trim_end_matches(".exe")));
    PATTERNS.iter().find(|(pattern, _)| is_named(pattern)).map(|(_, row)| *row)
}

/// Tells whether a file is known to work without a GPU.
pub(super) fn works_without_gpu(file: &Loaded) -> bool {
    find(file).is_some_and(|known| known.gpu_use == GpuUse::Optional)
}

/// Tells whether a program leaves the GPU alone with these arguments, as one does that only prints its version.
pub(super) fn is_idle_with(program: &Loaded, arguments: &[String]) -> bool {
    let subcommands = find(program).map_or(&[][..], |known| known.subcommands);
    match arguments {
        [only] if only == "--help" || only == "--version" => true,
        [first, ..] => !subcommands.is_empty() && !subcommands.contains(&first.as_str()),
        [] => false,
    }
}

/// Lists the files of a process whose use of a GPU counts. That leaves out those which are known to work without one,
/// and the libraries that only they bring in.
pub(super) fn files_that_count(process: &Process) -> Vec<FileId> {
    process.files_needed_without(works_without_gpu)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend;

    #[test]
    fn a_row_that_chooses_among_apis_lists_backends() {
        for row in KNOWN {
            assert_eq!(row.apis.is_empty(), row.gpu_use == GpuUse::Optional, "{:?}", row.names);
            if row.gpu_use == GpuUse::AnyApi {
                assert!(row.apis.iter().all(|key| backend::find(key).is_some()), "{:?}", row.names);
            }
        }
    }
}
