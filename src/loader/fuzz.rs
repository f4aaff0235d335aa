//! Entry points through which the fuzzers reach the parsers of this module.

use super::environment::{Environment, WindowsInstallation};
use super::ld_cache::{LdCache, UsableEntries};
use super::process::Process;
use super::windows::ApiSets;

/// Starts the bytes as an ELF or PE program. The model reads only files, so they are written to one.
pub(crate) fn program(bytes: &[u8]) {
    let path = std::env::temp_dir().join(format!("gpugate-fuzz-{}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    let windows = bytes
        .starts_with(b"MZ")
        .then(|| WindowsInstallation::new(path.with_extension("windows"), Vec::new()));
    let failures = match Process::start(&path, &Environment { windows, ..Environment::current().unwrap() }) {
        Ok(process) => {
            process.imports(|_| true);
            process.files()[0].exports(|_| true);
            for failure in process.problems() {
                process.good_copy(failure, &[]);
            }
            process.problems().to_vec()
        }
        Err(failure) => vec![failure],
    };
    assert!(
        failures.iter().all(|failure| !format!("{}{}", failure.sentence(), failure.fix()).contains('\n'))
    );
    std::fs::remove_file(path).unwrap();
}

/// Reads the bytes as `ld.so.cache`, and as the map of Windows's API sets.
pub(crate) fn system_table(bytes: &[u8]) {
    let usable = UsableEntries { flags: &[0x303], levels: &["x86-64-v2"], legacy_bits: 0 };
    LdCache::parse(bytes.to_vec()).lookup(b"libc.so.6", &usable);
    ApiSets::parse(bytes);
}
