//! What the fuzzers in `fuzz/` call: each of our parsers, and what follows from its result.
//! Only `cargo fuzz` builds this.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::backend::{self, BACKENDS, FileAccess, cuda, vulkan};
use crate::binary::{Place, Region, Visitor, Walk};
use crate::doctor::{Checkup, DoctorQuestions};
use crate::eval::evaluate;
use crate::load::read_reports;
use crate::loader;
use crate::model::{Snapshot, Subject};
use crate::needs::command::{self, CommandStarts};
use crate::needs::python::activities::allocator_grammar;
use crate::needs::python::{config, metadata, outline};
use crate::needs::{CommandTarget, LockTarget, Setting, Target};
use crate::profile::{Constraint, Disk, Profile, Rule};
use crate::question::Question;
use crate::text::{hostlist, read_text};

/// Judges a machine by `profile`, and checks that the outcome is the same once that is written as TOML and read back.
fn judge_with(profile: &Profile) {
    let machine = Snapshot::from_json(include_str!("../../fixtures/snapshots/workstation.json")).unwrap();
    let shown = profile.to_toml();
    let verdict = evaluate(&Question::of_rules(profile.clone()), &machine);
    // Showing a profile adds a level of nesting, which may pass the limit.
    match Profile::parse("shown", &shown, &Disk) {
        Ok(again) => {
            assert_eq!(evaluate(&Question::of_rules(again), &machine).outcome, verdict.outcome, "{shown}")
        }
        Err(error) => assert!(error.to_string().contains("limit"), "{shown}\n{error}"),
    }
}

/// Takes `snapshot` through a verdict and `doctor`, and checks that it survives a round trip through JSON.
fn judge(snapshot: &Snapshot) {
    let text = "extends = ['cuda-nvlink-pair', 'opencl-svm-atomics', 'pytorch-2.11-cu128', 'rocm-7', 'dxvk-2.7']\nbackends = 'any'";
    static PROFILE: std::sync::OnceLock<Question> = std::sync::OnceLock::new();
    evaluate(
        PROFILE.get_or_init(|| Question::of_rules(Profile::parse("fuzz", text, &Disk).unwrap())),
        snapshot,
    );
    static DOCTOR: LazyLock<DoctorQuestions> = LazyLock::new(|| DoctorQuestions::new().unwrap());
    Checkup::of(&DOCTOR, String::new(), snapshot);
    assert_eq!(&Snapshot::from_json(&snapshot.to_json()).unwrap(), snapshot);
}

/// Parses `text` as a constraint on a fact of several kinds, and as the argument of `--require`.
pub fn constraint(text: &str) {
    for key in ["ecc", "cores", "memory", "compute_capability", "name"] {
        let _ = Constraint::parse(cuda::DEVICE.row(key), text).map(|constraint| constraint.to_string());
    }
    for table in backend::tables() {
        let _ = Rule::from_argument(&format!("{}.{text}", table.scope)).map_err(|error| error.to_string());
    }
}

/// Parses `text` as a profile, and judges a machine by it. A text that may name a path is skipped, and no target
/// is read, so that the fuzzer opens no file.
pub fn profile(text: &str) {
    if !text.contains(['/', '\\']) {
        match Profile::parse("fuzz", text, &Disk) {
            Ok(profile) if profile.targets.is_empty() => judge_with(&profile),
            Ok(profile) => drop(profile.to_toml()),
            Err(error) => drop(error.to_string()),
        }
    }
}

/// Parses `text` as the argument of `--nvidia-require`, and judges a machine by it.
pub fn nvidia_require(text: &str) {
    match Rule::from_nvidia_require("fuzz", text) {
        Ok(rule) => {
            let mut profile = Profile::empty("fuzz");
            profile.checklist.require(&cuda::BACKEND).rules.extend(rule);
            evaluate(
                &Question::of_rules(profile),
                &Snapshot::from_json(include_str!("../../fixtures/snapshots/workstation.json")).unwrap(),
            );
        }
        Err(error) => drop(error.to_string()),
    }
}

/// Reads `bytes` as a pasted report, and judges each machine in it.
pub fn report(bytes: &[u8]) {
    read_reports(&read_text(bytes).unwrap()).iter().flatten().for_each(judge);
}

/// Reads `text` as a stored snapshot, and judges it.
pub fn snapshot(text: &str) {
    Snapshot::from_json(text).iter().for_each(judge);
}

/// Reads `bytes` as a Khronos file of Vulkan profiles, and judges a device by it.
pub fn vulkan_profile(bytes: &[u8]) {
    static MACHINE: LazyLock<Snapshot> = LazyLock::new(|| {
        read_reports(include_str!("../../fixtures/reports/h200/vulkaninfo.txt")).unwrap().remove(0)
    });
    let access = FileAccess { open: &|_| Ok(Box::new(Cursor::new(bytes.to_vec()))), beside: &|_| Vec::new() };
    let read = vulkan::BACKEND.requirement_files.as_ref().unwrap().read;
    let platform = &MACHINE.inventory(vulkan::BACKEND.key).unwrap().platforms[0];
    let (host, device) = (&MACHINE.host, Some(&platform.devices[0].facts));
    match read(Path::new("fuzz.json"), &access) {
        Ok(demand) => drop(demand.judge(&Subject { host, platform: Some(&platform.facts), device })),
        Err(error) => drop(format!("{error:#}")),
    }
}

/// Expands `text` as the hostlist of `--expect`, and checks that folding and expanding again gives the same machines.
pub fn hostlist(text: &str) {
    let Some(mut names) = hostlist::expand(text).ok().filter(|names| (1..1000).contains(&names.len())) else {
        return;
    };
    let folded = hostlist::fold(names.iter().map(String::as_str));
    let mut again = hostlist::expand(&folded).unwrap();
    for list in [&mut names, &mut again] {
        list.sort();
        list.dedup();
    }
    assert_eq!(names, again, "{folded}");
}

/// Scans `bytes` for every backend's GPU code, as a program, a library, an archive or a fat binary.
pub fn binary(bytes: &[u8]) {
    let mut scanners: Vec<_> = BACKENDS
        .iter()
        .filter_map(|backend| Some(backend.code?.scanner(&crate::backend::Optional::new(&["*a*".into()]))))
        .collect();
    let mut walk = Walk::new(scanners.iter_mut().map(|scanner| &mut **scanner as &mut dyn Visitor));
    let _ = walk.file(Region::new(&bytes, bytes.len() as u64), "fuzz", Place::Named);
}

/// Scans `bytes` as an offload bundle or an AMD code object, and takes the result through a verdict and `inspect`.
pub fn bundle(bytes: &[u8]) {
    let backend = &backend::hip::BACKEND;
    let mut scanner = backend.code.unwrap().scanner(&backend::Optional::new(&["*a*".into()]));
    let mut walk = Walk::new([&mut *scanner as &mut dyn Visitor]);
    let read = walk.file(Region::new(&bytes, bytes.len() as u64), "fuzz", Place::Named);
    let Some(build) = read.ok().and_then(|()| scanner.finish(Default::default()).ok()) else { return };
    let text = r#"{"schema": 1, "backends": {"hip": {"platforms": [{"facts": {"runtime_version": "6.4"}, "devices":
        [{"facts": {"target": "gfx90a"}}, {"facts": {"target": "gfx1030", "hardware_target": "gfx1031"}}]}]}}}"#;
    let mut profile = Profile::empty("fuzz");
    profile.add_rule(Some(backend), Rule::on_build(backend::NamedBuild::described(backend, build.clone())));
    evaluate(&Question::of_rules(profile), &Snapshot::from_json(text).unwrap());
    let _ = (build.as_described(), build.inspect(String::new(), None).to_string());
}

/// Reads `bytes` as a program, the way its dynamic loader does.
pub fn program(bytes: &[u8]) {
    loader::fuzz::program(bytes);
}

/// Reads `bytes` as one of the tables that loaders look libraries up in.
pub fn loader_table(bytes: &[u8]) {
    loader::fuzz::system_table(bytes);
}

/// Parses `text` as a Python package's `RECORD`.
pub fn python_record(text: &str) {
    for row in metadata::record_rows(text, ".so").unwrap_or_default() {
        assert!(row.path.len() < text.len());
    }
}

/// Parses `text` as a Python package's `METADATA`.
pub fn python_metadata(text: &str) {
    for requirement in metadata::requirements(text) {
        let _ = (requirement.allows("2.16.0+local"), requirement.oldest(), requirement.text());
    }
}

/// Outlines `text` as a Python module.
pub fn python_source(text: &str) {
    let place = outline::Place {
        module: "a.b",
        package: "a",
        file: "/a/b.py".as_ref(),
        is_main: true,
        is_among_ranks: true,
    };
    outline::outline(text, place, outline::Detail::Everything);
}

/// Follows a command to the programs that it starts. Nothing is run.
fn follow(target: &CommandTarget) {
    let _ = CommandStarts::of(target, &Setting::on_this_machine()).to_string();
}

/// Follows `text` as a shell script, and then as a command line with a word on each line.
pub fn command(text: &str) {
    follow(&CommandTarget::new(["bash", "-c", text]));
    follow(&CommandTarget::new(text.lines()));
}

/// Makes a command that starts in the project which `ci/manual/fuzz` sets up, with `bytes` in one of its files.
fn target_in_project(words: &[&str], file: &str, bytes: &[u8]) -> CommandTarget {
    let folder = PathBuf::from(std::env::var_os("FUZZ_PROJECT").expect("ci/manual/fuzz sets it"));
    std::fs::write(folder.join(file), bytes).unwrap();
    CommandTarget { folder: Some(folder), ..CommandTarget::new(words) }
}

/// Reads `bytes` as each file that a launcher has its project or its settings in.
pub fn launcher_file(bytes: &[u8]) {
    follow(&target_in_project(&["./uv", "run", "true"], "uv.lock", bytes));
    follow(&target_in_project(&["./pixi", "run", "true"], "pixi.lock", bytes));
    follow(&target_in_project(&["./accelerate", "launch", "--config_file=a.yaml", "a.py"], "a.yaml", bytes));
}

/// Reads `bytes` as a lock file, and judges a machine by it.
pub fn lock_file(bytes: &[u8]) {
    let folder = target_in_project(&[], "lock", bytes).folder.unwrap_or_default();
    let mut profile = Profile::empty("fuzz");
    profile.add_target(Target::Lock(LockTarget { path: folder.join("lock"), ..LockTarget::default() }));
    // A file that includes another could name a device that never ends, or standard input.
    let includes = read_text(bytes).is_ok_and(|text| text.contains("-r") || text.contains("-c"));
    if let Some(question) = (!includes).then(|| Question::ask_here(profile).ok()).flatten() {
        evaluate(
            &question,
            &Snapshot::from_json(include_str!("../../fixtures/snapshots/workstation.json")).unwrap(),
        );
    }
}

/// Judges `bytes` as the program of a command, which includes the search for the libraries that it names.
pub fn started_program(bytes: &[u8]) {
    let _ = command::read(&target_in_project(&["./app"], "app", bytes), &Setting::on_this_machine());
}

/// Checks `text` as a value of `PYTORCH_CUDA_ALLOC_CONF`, by both of torch's grammars.
pub fn allocator_setting(text: &str) {
    for is_shared_parser in [false, true] {
        let _ = allocator_grammar::Grammar { is_shared_parser, is_rocm: false, library_has: &|_| None }
            .check(text);
    }
    allocator_grammar::corrected(text);
}

/// Parses `text` as a `pyvenv.cfg`.
pub fn python_config(text: &str) {
    config::VenvConfig::parse(text);
}
