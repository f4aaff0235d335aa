//! The parsers of this module, for the fuzzers.

use super::api_sets::ApiSets;
use super::cache::{Cache, Usable};
use super::environment::{Environment, WindowsSystem};
use super::process::Process;

/// As an ELF or PE program. The model reads only files, so the bytes go to one.
pub(crate) fn program(bytes: &[u8]) {
    let path = std::env::temp_dir().join(format!("gpugate-fuzz-{}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    let windows = bytes.starts_with(b"MZ").then(|| WindowsSystem::at(path.with_extension("windows")));
    let problems = match Process::start(&path, &Environment { windows, ..Environment::current().unwrap() }) {
        Ok(process) => {
            process.imports(|_| true);
            process.files()[0].exports(|_| true);
            process.problems().iter().for_each(|problem| drop(process.good_copy(problem, &[])));
            process.problems().to_vec()
        }
        Err(problem) => vec![problem],
    };
    assert!(problems.iter().all(|problem| !(problem.sentence() + &problem.fix()).contains('\n')));
    std::fs::remove_file(path).unwrap();
}

/// As `ld.so.cache`, and as the map of Windows's API sets.
pub(crate) fn system_table(bytes: &[u8]) {
    let usable = Usable { flags: &[0x303], levels: &["x86-64-v2"], legacy_bits: 0 };
    Cache::parse(bytes.to_vec()).lookup(b"libc.so.6", &usable);
    ApiSets::parse(bytes);
}
