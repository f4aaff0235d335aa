//! Tests the loader model on the files that are installed on this machine. It has to agree with
//! `ldd`, and must not report an intact file as damaged.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use crate::loader::parsed::ParsedFile;
use crate::loader::{Environment, FailureKind, Flaw, Process, Via};
use crate::system::ThisMachine;

#[test]
fn the_model_agrees_with_ldd_on_every_program() {
    let mut environment = Environment::current().unwrap();
    environment.variables.clear();
    // Symbolic links are resolved first. `ldd` takes `$ORIGIN` from the folder of the link, whereas
    // a real start takes it from the folder of the link's target.
    let programs =
        std::fs::read_dir("/usr/bin").unwrap().flat_map(|entry| entry.unwrap().path().canonicalize());
    let mut compared = 0;
    for program in programs.filter(|path| path.is_file()).collect::<BTreeSet<_>>() {
        let output = Command::new("/usr/bin/ldd").arg("-r").arg(&program).env_clear().output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        if !text.contains(" => ") {
            continue;
        }
        let listed = text.lines().filter_map(|line| line.split_once(" => ")?.1.split_once(" (0x"));
        let process = Process::start(&program, &environment).unwrap();
        let libraries =
            process.files().iter().filter(|file| !matches!(file.via, Via::Program | Via::Interpreter));
        assert_eq!(
            libraries.map(|file| file.path.clone()).collect::<Vec<_>>(),
            listed.map(|(path, _)| PathBuf::from(path)).collect::<Vec<_>>(),
            "{program:?}"
        );
        let failures = process.problems().iter().filter(|failure| failure.kind != FailureKind::NotExecutable);
        let complains = text.contains("not found") || text.contains("undefined symbol");
        assert_eq!(failures.count() > 0, complains, "{program:?}\n{:?}\n{text}", process.problems());
        compared += 1;
    }
    println!("{compared} programs");
    assert!(compared > 0);
}

/// Checks that no installed file is mistaken for a damaged one whose end is filled with zeros.
///
/// `GPUGATE_SOUND_FOLDERS` replaces the default folders. It is a list in the form of `PATH`, and
/// every file in its folders is assumed to be intact.
#[test]
fn no_installed_file_is_taken_for_zero_filled() {
    let folders = std::env::var_os("GPUGATE_SOUND_FOLDERS").unwrap_or("/usr/bin:/usr/lib".into());
    let entries = std::env::split_paths(&folders).flat_map(walkdir::WalkDir::new).flatten();
    let (mut sound, mut suspected) = (0, Vec::new());
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        match ParsedFile::read(&ThisMachine, entry.path()) {
            Ok(_) => sound += 1,
            Err(Flaw::ZeroFilled { .. } | Flaw::MayBeZeroFilled) => suspected.push(entry.into_path()),
            Err(_) => {}
        }
    }
    println!("{sound} files");
    assert!(sound > 0 && suspected.is_empty(), "{suspected:#?}");
}
