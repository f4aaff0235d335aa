//! Tests that `recommend`, the judging of lock files and the built-in profiles agree, over the whole table of builds.

use std::collections::BTreeSet;

use gpugate::{LockOptions, Need, Outcome, Profile, RecommendOptions, Snapshot, evaluate, recommend};
use serde_json::json;

use crate::common::*;

const PACKAGES: [&str; 11] = [
    "torch",
    "torchvision",
    "torchaudio",
    "vllm",
    "jax",
    "tensorflow",
    "cupy",
    "onnxruntime",
    "ctranslate2",
    "cudf",
    "cuml",
];
const CAPABILITIES: [&str; 13] =
    ["3.5", "3.7", "5.2", "6.1", "7.0", "7.5", "8.0", "8.6", "8.9", "9.0", "10.0", "10.3", "12.0"];
const CUDA_VERSIONS: [&str; 8] = ["11.4", "12.0", "12.2", "12.4", "12.8", "13.0", "13.2", "13.5"];
const AMD_TARGETS: [&str; 5] = ["gfx803", "gfx906", "gfx90a", "gfx1036", "gfx1100"];

/// Makes up a machine with one or two kinds of GPU. Most are Linux on x86-64 with NVIDIA's.
fn random_machine(random: &mut fastrand::Rng) -> Snapshot {
    let host = match random.usize(..10) {
        0 => json!({"os": "windows", "arch": "x86_64"}),
        1 => json!({"os": "linux", "arch": "aarch64", "glibc": "2.39"}),
        2 => json!({"os": "linux", "arch": "x86_64", "glibc": random.choice(["2.17", "2.27"])}),
        3 => json!({}),
        _ => json!({"os": "linux", "arch": "x86_64", "glibc": "2.35"}),
    };
    let backends = if random.usize(..8) == 0 {
        let devices = [json!({"facts": {"target": random.choice(AMD_TARGETS)}})];
        json!({"cuda": {"status": "absent"},
               "hip": {"status": "ok", "platforms": [{"facts": {"runtime_version": "7.2"}, "devices": devices}]}})
    } else {
        let count = if random.usize(..4) == 0 { 2 } else { 1 };
        let devices: Vec<_> = (0..count)
            .map(|_| json!({"facts": {"compute_capability": random.choice(CAPABILITIES)}}))
            .collect();
        let platform = json!({"facts": {"cuda_version": random.choice(CUDA_VERSIONS)}, "devices": devices});
        json!({"cuda": {"status": "ok", "platforms": [platform]}, "hip": {"status": "absent"}})
    };
    Snapshot::from_json(&json!({"schema": 1, "host": host, "backends": backends}).to_string()).unwrap()
}

/// Makes the profile that a requirements file has to work.
fn profile_of_lock(text: &str) -> Profile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), text).unwrap();
    Profile::from_need("lock", Need::lock(file.path(), &LockOptions::default())).unwrap()
}

fn passes_on_all(profile: &Profile, machines: &[Snapshot]) -> bool {
    machines.iter().all(|machine| evaluate(profile, machine).passed())
}

/// Lists the cells of each row of the table that pip can install.
fn rows() -> Vec<Vec<String>> {
    let table = std::fs::read_to_string(project("data/builds.tsv")).unwrap();
    let lines = table.lines().filter(|line| !line.starts_with('#')).skip(1);
    lines
        .map(|line| line.split('\t').map(str::to_owned).collect::<Vec<_>>())
        .filter(|cells| cells[3] != "conda-forge")
        .collect()
}

/// Writes the requirements that install a row. Where it leaves cuDNN open, they take one that has code for old GPUs.
fn lock_of_row(cells: &[String]) -> String {
    let (install, requires, libraries) = (&cells[11], &cells[12], &cells[13]);
    let leaves_cudnn_open =
        libraries.contains("nvidia-cudnn-cu12") && !requires.contains("nvidia-cudnn-cu12==");
    install.replace(' ', "\n") + if leaves_cudnn_open { "\nnvidia-cudnn-cu12==9.10.2.21" } else { "" }
}

#[test]
fn what_is_recommended_passes_as_a_lock_file() {
    let mut random = fastrand::Rng::with_seed(25);
    let (mut given, mut refused) = (0, 0);
    for _ in 0..300 {
        let machines: Vec<Snapshot> = (0..random.usize(1..4)).map(|_| random_machine(&mut random)).collect();
        let count = random.usize(1..4);
        let packages = random.choose_multiple(PACKAGES, count);
        let mut options = RecommendOptions::default();
        options.only_pypi = random.bool();
        let answer = recommend(&packages, &machines, &options).unwrap();
        if answer.outcome != Outcome::Pass {
            assert!(answer.requirements.is_empty() && answer.machine.is_some() && !answer.remarks.is_empty());
            refused += 1;
            continue;
        }
        given += 1;
        assert!(!options.only_pypi || answer.indexes.is_empty());
        let (text, profile) = (answer.requirements_file(), profile_of_lock(&answer.requirements_file()));
        for machine in &machines {
            let verdict = evaluate(&profile, machine);
            assert!(verdict.passed(), "{text} on {}:\n{verdict:#?}", machine.to_json());
        }
    }
    assert!(given > 50 && refused > 50, "{given} given, and {refused} refused");
}

#[test]
fn no_row_passes_where_nothing_is_recommended_and_no_newer_one_where_something_is() {
    let (mut random, rows) = (fastrand::Rng::with_seed(26), rows());
    for package in ["torch", "jax", "tensorflow", "cupy", "onnxruntime", "ctranslate2", "cudf"] {
        // Each row as a file of its own, with the newest release first.
        let mut seen = BTreeSet::new();
        let own = rows.iter().filter(|cells| cells[0] == package && seen.insert(&cells[11]));
        let locks: Vec<(&str, Profile)> =
            own.map(|cells| (&*cells[2], profile_of_lock(&lock_of_row(cells)))).collect();
        let mut refused = 0;
        for _ in 0..40 {
            let machines: Vec<Snapshot> =
                (0..random.usize(1..3)).map(|_| random_machine(&mut random)).collect();
            let answer = recommend(&[package], &machines, &RecommendOptions::default()).unwrap();
            let newest_passing = locks
                .iter()
                .find(|(_, profile)| passes_on_all(profile, &machines))
                .map(|(version, _)| *version);
            let described: Vec<String> = machines.iter().map(Snapshot::to_json).collect();
            assert_eq!(
                answer.builds.is_empty(),
                newest_passing.is_none(),
                "{package} {newest_passing:?} on {described:?}"
            );
            refused += usize::from(answer.builds.is_empty());

            // A lock file passes if one GPU does, and a recommendation prefers to serve them all.
            let has_one_gpu = |machine: &String| machine.matches("compute_capability").count() <= 1;
            if described.iter().all(has_one_gpu) {
                let release = |version: &str| version.split('+').next().unwrap().to_owned();
                let recommended = answer.builds.first().map(|build| release(build.version));
                assert_eq!(recommended, newest_passing.map(release), "{package} on {described:?}");
            }
        }
        assert!((1..40).contains(&refused), "{package}: {refused}");
    }
}

#[test]
fn each_profile_of_pytorch_for_cuda_judges_as_its_wheel_in_a_lock_file_does() {
    let (rows, mut compared) = (rows(), 0);
    for entry in std::fs::read_dir(project("requirements")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let Some((release, variant)) = name.strip_prefix("pytorch-").and_then(|rest| rest.split_once("-cu"))
        else {
            continue;
        };
        let is_its_wheel = |cells: &&Vec<String>| {
            cells[0] == "torch"
                && cells[2].starts_with(&format!("{release}."))
                && cells[2].ends_with(&format!("+cu{variant}"))
        };
        let (profile, lock) =
            (Profile::builtin(&name).unwrap(), profile_of_lock(&rows.iter().find(is_its_wheel).unwrap()[11]));
        for (capability, cuda) in
            CAPABILITIES.iter().flat_map(|capability| ["11.8", "12.8", "13.0"].map(|cuda| (capability, cuda)))
        {
            let platform = json!({"facts": {"cuda_version": cuda}, "devices": [{"facts": {"compute_capability": capability}}]});
            let host = json!({"os": "linux", "arch": "x86_64", "glibc": "2.35"});
            let machine = json!({"schema": 1, "host": host, "backends": {"cuda": {"status": "ok", "platforms": [platform]}}});
            let machine = Snapshot::from_json(&machine.to_string()).unwrap();
            assert_eq!(
                evaluate(&profile, &machine).outcome,
                evaluate(&lock, &machine).outcome,
                "{name} on {capability} with {cuda}"
            );
            compared += 1;
        }
    }
    assert!(compared > 500);
}
