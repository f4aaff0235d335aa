//! Tests that what has been released keeps working. Add to `fixtures/contract/`; never change what is there.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

/// Adds the dotted path of every key in `value` to `paths`, leaving out the facts, which have a separate list.
fn key_paths(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
    match value {
        Value::Object(keys)
            if !path.ends_with(".facts") && !path.ends_with(".host") && !path.ends_with(".environment") =>
        {
            for (key, value) in keys {
                paths.insert(format!("{path}.{key}"));
                key_paths(value, &format!("{path}.{key}"), paths);
            }
        }
        Value::Array(items) => {
            for item in items {
                key_paths(item, path, paths);
            }
        }
        _ => {}
    }
}

/// Gives every name that the binary offers, each as a line of `names.txt`.
fn current_names() -> BTreeSet<String> {
    let sandbox = Sandbox::new().with_cuda();
    let mut names = BTreeSet::new();
    add_listed_names(&sandbox, &mut names);
    add_command_names(&sandbox, "gpugate", &mut names);
    add_json_keys(&sandbox, &mut names);
    names
}

fn first_words(line: &str, count: usize) -> String {
    line.split_whitespace().take(count).collect::<Vec<_>>().join(" ")
}

/// Adds the names of the facts, the built-in profiles and the causes.
fn add_listed_names(sandbox: &Sandbox, names: &mut BTreeSet<String>) {
    let output = |arguments: &[&str]| sandbox.run(arguments).stdout;
    names.extend(output(&["facts"]).lines().map(|line| format!("fact {}", first_words(line, 2))));
    names.extend(output(&["profiles"]).lines().map(|line| format!("profile {}", first_words(line, 1))));
    let causes = output(&["generate", "causes"]);
    let codes = causes.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    names.extend(codes.map(|code| format!("cause {code}")));
}

/// Adds a command, its flags and their values as its `--help` lists them, and then those of its subcommands.
fn add_command_names(sandbox: &Sandbox, command: &str, names: &mut BTreeSet<String>) {
    names.insert(format!("command {command}"));
    let help = sandbox.shell(&format!("{command} --help")).stdout;
    let mut last_flag = "";
    for line in help.lines() {
        if let Some(value) = line.trim().strip_prefix("- ") {
            names.insert(format!("value {command} {last_flag} {}", value.split(':').next().unwrap()));
        } else if line.trim_start().starts_with('-') && !line.starts_with("       ") {
            let words = line.split([' ', ',']).filter(|word| !word.is_empty());
            for flag in words.take_while(|word| word.starts_with('-')) {
                last_flag = flag;
                names.insert(format!("flag {command} {flag}"));
            }
        }
    }
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let subcommands = listed.filter(|line| !line.starts_with("   ")).map(|line| first_words(line, 1));
    for subcommand in subcommands.filter(|name| name != "help") {
        add_command_names(sandbox, &format!("{command} {subcommand}"), names);
    }
}

/// Adds the keys of each kind of JSON output, from runs that are made to show all of them.
fn add_json_keys(sandbox: &Sandbox, names: &mut BTreeSet<String>) {
    let (profile, snapshot) = (fixture("contract/schema-1.toml"), fixture("contract/schema-1.json"));
    let failing =
        ["check", &profile, "pytorch-2.11-cu128", "--require", "host.os = none", "--format", "json"];
    sandbox.write("none.json", r#"{"schema": 1, "backends": {"cuda": {"status": "absent"}}}"#);
    sandbox.shell(&format!("install {} program", fixture("binaries/sass80"))).exits(0);
    sandbox.write("env/pyvenv.cfg", "version = 3.12.1").write("env/Scripts/python.exe", "");
    for file in ["torch/__init__.py", "odd-1.0.dist-info/RECORD"] {
        sandbox.write(&format!("env/Lib/site-packages/{file}"), "");
    }
    let mut nodes = fleet::like_nodes(3);
    fleet::device(&mut nodes[1], 0)["ecc"] = false.into();
    nodes[2]["backends"] = serde_json::json!({});
    nodes[1]["machine"] = nodes[0]["machine"].clone();
    sandbox.write("fleet", stream_of(nodes));
    for (root, arguments) in [
        (
            "json check",
            [
                &failing[..],
                &["--require", "cuda.device.memory > 1 TiB", "--from", &snapshot, "--from", "none.json"],
            ]
            .concat(),
        ),
        ("json diff", vec!["diff", "--from", "fleet", "nowhere", "--by", "host.os", "--format", "json"]),
        (
            "json check",
            vec!["check", "--python", "env", "--package", "cupy", "--from", &snapshot, "--format", "json"],
        ),
        ("json recommend", vec!["recommend", "torch", "--from", &snapshot, "--format", "json"]),
        ("json snapshot", vec!["snapshot", "--from", &snapshot]),
        ("json inspect", vec!["inspect", &fixture("binaries/sass80-ptx80"), "--format", "json"]),
        ("json inspect", vec!["inspect", "program", "--format", "json"]),
        ("json inspect", vec!["inspect", "program", "--covers", "sm_75", "--format", "json"]),
        ("json inspect", vec!["inspect", "env", "--format", "json"]),
    ] {
        key_paths(&sandbox.run(&arguments).json(), &format!("{root} "), names);
    }
}

#[test]
fn no_released_name_disappears_and_each_new_one_is_listed() {
    let lists = ["names.txt", "names-2.txt", "names-3.txt"].map(|name| fixture(&format!("contract/{name}")));
    let lists = lists.map(|path| std::fs::read_to_string(path).unwrap());
    let released: BTreeSet<String> = lists.iter().flat_map(|list| list.lines()).map(str::to_owned).collect();
    let current = current_names();
    let lines = |names: &BTreeSet<String>| names.iter().map(|name| format!("{name}\n")).collect::<String>();
    assert!(
        released.is_subset(&current),
        "these were released and are gone:\n{}",
        lines(&(&released - &current))
    );
    assert!(
        current.is_subset(&released),
        "add these to fixtures/contract/names-3.txt:\n{}",
        lines(&(&current - &released))
    );
}

/// Says whether `new` has everything that `old` has.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_schema_1_snapshot_opens_whole() {
    let path = fixture("contract/schema-1.json");
    let stored: Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
    assert!(keeps(&Sandbox::new().run(&["snapshot", "--from", &path]).exits(0).json(), &stored));
}

#[test]
fn a_schema_1_profile_keeps_its_meaning() {
    let check = |snapshot| {
        let arguments =
            ["check", &fixture("contract/schema-1.toml"), "--from", &fixture(snapshot), "--format", "json"];
        Sandbox::new().run(&arguments).json()["results"][0]["backends"]["cuda"]["verdict"].clone()
    };
    assert_eq!(
        (check("contract/schema-1.json"), check("snapshots/workstation.json")),
        ("pass".into(), "fail".into())
    );
}

/// This compiles only while each item keeps its type. Never change a line; add one for each new item.
#[test]
fn the_rust_api_keeps_its_shape() {
    use std::path::PathBuf;
    use std::time::Duration;

    use gpugate::*;

    type Read<T> = Result<T, SnapshotError>;
    type Parsed = Result<Profile, ProfileError>;
    type Probed = Result<Snapshot, ProbeError>;
    fn is_error<T: std::error::Error + Send + Sync + 'static>() {}
    fn is_data<T: Clone + std::fmt::Debug + Send + Sync>() {}

    let _: fn(&Profile, &Snapshot) -> Verdict = evaluate;
    let _: for<'a> fn(&'a [Profile], &Snapshot) -> Pick<'a> = pick;
    let _: fn(&Profile, &Snapshot, Format) -> String = render;
    let _: fn(&str) -> Parsed = Profile::builtin;
    let _: fn(PathBuf) -> Parsed = Profile::from_path;
    let _: fn(&str, &str) -> Parsed = Profile::from_toml;
    let _: fn(&str, Need) -> Parsed = Profile::from_need;
    let _: fn(Profile, Need) -> Parsed = Profile::with;
    let _: fn(&Profile) -> &str = Profile::name;
    let _: fn(&Profile) -> Option<&str> = Profile::description;
    let _: [fn(&'static str) -> Need; 3] = [Need::rule, Need::binary, Need::program];
    let _: fn(PathBuf, &[&str]) -> Need = Need::python;
    let _: fn(&str) -> Read<Snapshot> = Snapshot::from_json;
    let _: fn(&str, Vec<u8>) -> Read<Vec<Snapshot>> = Snapshot::from_report;
    let _: fn(&Snapshot) -> String = Snapshot::to_json;
    let _: fn(&Snapshot) -> Option<&str> = Snapshot::machine;
    let _: fn() -> Prober = Prober::own_program;
    let _: fn(PathBuf) -> Prober = Prober::binary;
    let _: fn(Prober, Duration) -> Prober = Prober::timeout;
    let _: fn(Prober, bool) -> Prober = Prober::verify;
    let _: fn(&Prober, &[Profile]) -> Probed = Prober::probe;
    let _: fn(&Prober) -> Probed = Prober::snapshot;
    let _: fn(&Verdict) -> bool = Verdict::passed;
    let _: fn(String) -> SnapshotError = SnapshotError::Unreadable;
    let _: [fn(&'static Profile) -> Pick<'static>; 2] = [Pick::Passes, Pick::Undecided];
    let _ = (Pick::AllFail, [Format::Text, Format::Brief, Format::Json, Format::Markdown]);
    let _ = [is_error::<ProbeError>, is_error::<ProfileError>, is_error::<SnapshotError>];
    let _ = [is_data::<Profile>, is_data::<Snapshot>, is_data::<Verdict>, is_data::<Need>, is_data::<Prober>];
}
