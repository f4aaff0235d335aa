//! Tests of the laws of the evaluator, on seeded random profiles and machines.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use gpugate::{Outcome, Profile, Snapshot, evaluate};
use serde_json::{Value, json};

/// How many random cases a test tries.
const CASES: u64 = 1500;

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Makes facts from `choices`, which lists the values of each key. Now and then one is unknown or absent.
fn facts(random: &mut Rng, choices: Value) -> Value {
    let mut facts = json!({});
    for (key, values) in choices.as_object().unwrap() {
        match random.usize(..12) {
            0 => {}
            1 => facts[key] = Value::Null,
            _ => facts[key] = values[random.usize(..values.as_array().unwrap().len())].clone(),
        }
    }
    facts
}

/// Makes a device, with some of the results that `--verify` leaves: of the plain kernel, and of one for a feature.
fn device(random: &mut Rng) -> Value {
    let choices = json!({
        "name": ["A", "B \"é\"\n"], "memory": [1u64 << 30, 1u64 << 34], "ecc": [true, false],
        "compute_capability": ["7.5", "9.0"], "uuid": ["a", "b", "c", "d"],
    });
    let results = [json!(true), json!(true), json!(true), json!(true), json!(false), json!(null)];
    let trials = [json!([]), json!(["ecc"])]
        .map(|claims| json!({"claims": claims, "passed": results[random.usize(..6)], "detail": ""}));
    json!({"facts": facts(random, choices), "trials": trials[..random.usize(..3)]})
}

fn link(random: &mut Rng, between: [usize; 2]) -> Value {
    let mut link = facts(random, json!({"nvlink": [true, true, false], "peer": [true, true, false]}));
    link["between"] = json!(between);
    link
}

/// Makes a platform with up to three devices, and a link between each two of them.
fn platform(random: &mut Rng, backend: &str) -> Value {
    let count = random.usize(..4);
    let devices: Vec<Value> = (0..count).map(|_| device(random)).collect();
    let pairs = (0..count).flat_map(|high| (0..high).map(move |low| [low, high]));
    let links: Vec<Value> = pairs.map(|between| link(random, between)).collect();
    let choices = if backend == "cuda" {
        json!({"cuda_version": ["12.4", "13.0"]})
    } else {
        json!({"name": ["A", "B"]})
    };
    json!({"facts": facts(random, choices), "devices": devices, "links": links, "complete": random.usize(..8) > 0})
}

/// Makes the snapshot of a machine with CUDA and OpenCL, whose drivers mostly work.
fn machine(random: &mut Rng) -> Value {
    let mut backends = json!({});
    for (backend, count) in [("cuda", 1), ("opencl", random.usize(1..3))] {
        let platforms: Vec<Value> = (0..count).map(|_| platform(random, backend)).collect();
        let status = pick(random, &["ok", "ok", "ok", "ok", "ok", "error", "crashed"]);
        backends[backend] =
            json!({"status": status, "platforms": platforms, "complete": random.usize(..8) > 0});
    }
    json!({"schema": 1, "host": facts(random, json!({"os": ["linux", "windows"]})), "backends": backends})
}

/// Makes a rule's condition as TOML, nested at most two levels deep.
fn condition(random: &mut Rng, backend: &str, depth: usize) -> String {
    let platform_leaf =
        if backend == "cuda" { "platform.cuda_version = '>= 13.0'" } else { "platform.name = 'A'" };
    let leaves = [
        "device.memory = '>= 8 GiB'",
        "device.memory = '> 0'",
        "device.ecc = true",
        "device.name = { none_of = ['B*'] }",
        "device.compute_capability = '!= 7.x'",
        "host.os = 'linux'",
        platform_leaf,
    ];
    let shape = if depth < 2 { random.usize(..6) } else { 3 };
    let mut inner = || condition(random, backend, depth + 1);
    match shape {
        0 => format!("{{ any = [{}, {}] }}", inner(), inner()),
        1 => format!("{{ all = [{}, {}] }}", inner(), inner()),
        2 => format!("{{ not = {} }}", inner()),
        _ => format!("{{ {} }}", pick(random, &leaves)),
    }
}

/// Makes one backend's section of a profile.
fn section(random: &mut Rng, backend: &str) -> String {
    let mut text = format!("[{backend}]\n");
    let cuda_only = [
        "interconnect = 'peer'\n",
        "interconnect = 'nvlink'\n",
        "build = { targets = ['sm_90', 'compute_90'], toolkit = '12.8' }\n",
    ];
    let cuda_line = if backend == "cuda" { pick(random, &cuda_only) } else { "" };
    for line in [
        &format!("select = {}\n", condition(random, backend, 0)),
        "min_count = 2\n",
        "every = true\n",
        cuda_line,
    ] {
        text += if random.usize(..3) == 0 { line } else { "" };
    }
    for _ in 0..random.usize(..3) {
        text += &format!("[[{backend}.rule]]\nrequire = {}\n", condition(random, backend, 0));
        for line in [
            &format!("when = {}\n", condition(random, backend, 0)),
            "severity = 'warning'\n",
            "every = true\n",
        ] {
            text += if random.usize(..4) == 0 { line } else { "" };
        }
    }
    text
}

fn profile(random: &mut Rng) -> String {
    match pick(random, &["cuda", "opencl", "any", "all"]) {
        mode @ ("any" | "all") => {
            format!("backends = '{mode}'\n{}{}", section(random, "cuda"), section(random, "opencl"))
        }
        backend => pick(random, &["", "backends = 'any'\n"]).to_owned() + &section(random, backend),
    }
}

fn outcome(profile: &Profile, machine: &Value) -> Outcome {
    evaluate(profile, &Snapshot::from_json(&machine.to_string()).unwrap()).outcome
}

/// Gives JSON pointers to the facts in `value`, apart from the one that identifies a device.
fn fact_pointers(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(keys) if path.ends_with("/facts") || path == "/host" => {
            keys.keys().filter(|key| *key != "uuid").map(|key| format!("{path}/{key}")).collect()
        }
        Value::Object(keys) => {
            keys.iter().flat_map(|(key, inner)| fact_pointers(inner, &format!("{path}/{key}"))).collect()
        }
        Value::Array(items) => items
            .iter()
            .zip(0..)
            .flat_map(|(inner, index)| fact_pointers(inner, &format!("{path}/{index}")))
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn forgetting_a_fact_can_only_make_a_verdict_unknown() {
    let mut changed = 0;
    for seed in 0..CASES / 5 {
        let random = &mut Rng::with_seed(seed);
        let (text, machine) = (profile(random), machine(random));
        let profile = Profile::from_toml("random", &text).unwrap();
        let before = outcome(&profile, &machine);
        for pointer in fact_pointers(&machine, "") {
            let (mut poorer, (parent, key)) = (machine.clone(), pointer.rsplit_once('/').unwrap());
            poorer.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(key);
            let after = outcome(&profile, &poorer);
            assert!(
                after == before || after == Outcome::Unknown,
                "{before:?} became {after:?} without {pointer}\n{text}\n{machine}"
            );
            changed += usize::from(after != before);
        }
    }
    assert!(changed > 50, "only {changed} facts mattered");
}

/// Says whether the child passes, and asserts that its parent then does too. It writes both profiles to `folder`.
#[track_caller]
fn child_passes_only_with_parent(folder: &Path, parent: &str, child: &str, machine: &Value) -> bool {
    let [parent_passes, child_passes] =
        [("parent.toml", parent), ("child.toml", child)].map(|(name, text)| {
            outcome(&Profile::from_path(write_profile(folder, name, text)).unwrap(), machine) == Outcome::Pass
        });
    assert!(!child_passes || parent_passes, "{parent}\n---\n{child}\n{machine}");
    child_passes
}

/// Writes a profile as a new file. Overwriting the old one would make ext4 flush it to the disk each time.
fn write_profile(folder: &Path, name: &str, text: &str) -> PathBuf {
    let path = folder.join(name);
    let _ = std::fs::remove_file(&path);
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn extends_never_loosens() {
    let folder = tempfile::tempdir().unwrap();
    let mut child_passes = 0;
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let (parent, machine) = (profile(random), machine(random));
        let backend = pick(random, &["cuda", "opencl"]);
        let mode = if parent.contains(&format!("[{backend}]")) { "" } else { "backends = 'all'" };
        let child = format!("extends = ['parent.toml']\n{mode}\n{}", section(random, backend));
        child_passes += usize::from(child_passes_only_with_parent(folder.path(), &parent, &child, &machine));
    }
    assert!(child_passes > 50, "only {child_passes} children passed");
}

#[test]
fn a_child_of_several_parents_passes_only_if_each_does() {
    let folder = tempfile::tempdir().unwrap();
    let (mut child_passes, mut one_parent_fails) = (0, 0);
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let machine = machine(random);
        let files = [
            ("a.toml", profile(random)),
            ("b.toml", profile(random)),
            ("child.toml", "extends = ['a.toml', 'b.toml']".to_owned()),
        ];
        let outcomes = files.each_ref().map(|(name, text)| {
            Profile::from_path(write_profile(folder.path(), name, text))
                .ok()
                .map(|profile| outcome(&profile, &machine) == Outcome::Pass)
        });
        // A child of two backends is refused if no file says how they combine.
        let [Some(first), Some(second), Some(child)] = outcomes else { continue };
        assert!(!child || (first && second), "{files:#?}\n{machine}");
        child_passes += usize::from(child);
        one_parent_fails += usize::from(first != second);
    }
    assert!(child_passes > 20 && one_parent_fails > 100, "{child_passes} and {one_parent_fails}");
}

#[test]
fn a_childs_select_excuses_no_device_from_its_parents_every() {
    let folder = tempfile::tempdir().unwrap();
    let mut child_passes = 0;
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let machine = machine(random);
        let parent = format!(
            "[cuda]\nevery = true\n{}",
            pick(random, &["", "device.ecc = true", "select.device.memory = '> 0'"])
        );
        let child = format!("extends = ['parent.toml']\ncuda.select = {}", condition(random, "cuda", 0));
        child_passes += usize::from(child_passes_only_with_parent(folder.path(), &parent, &child, &machine));
    }
    assert!(child_passes > 30, "only {child_passes} children passed");
}

#[test]
fn interconnect_never_passes_one_device() {
    let mut passes = 0;
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let text = format!("cuda.interconnect = '{}'", pick(random, &["peer", "nvlink"]));
        let machine = machine(random);
        if outcome(&Profile::from_toml("linked", &text).unwrap(), &machine) == Outcome::Pass {
            assert_eq!(
                outcome(&Profile::from_toml("two", "cuda.min_count = 2").unwrap(), &machine),
                Outcome::Pass
            );
            passes += 1;
        }
    }
    assert!(passes > 30, "only {passes} passed");
}

#[test]
fn snapshots_survive_a_round_trip() {
    for seed in 0..CASES / 5 {
        let snapshot = Snapshot::from_json(&machine(&mut Rng::with_seed(seed)).to_string()).unwrap();
        assert_eq!(Snapshot::from_json(&snapshot.to_json()).unwrap(), snapshot);
    }
}
