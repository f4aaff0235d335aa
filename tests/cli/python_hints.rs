//! Tests that the commands in hints for a Python environment are safe to paste, and never install a stranger's
//! package.

use serde_json::json;

use crate::support::*;

/// Makes an environment with a package that fails, because the CUDA runtime that it installed is gone.
fn with_broken_package(record: &str) -> Venv {
    let venv = Venv::new(Sandbox::new());
    venv.library("site/fast/libcudart.so.13", "", "").write("site/fast/__init__.py", "from . import core\n");
    venv.module("site/fast/core.abi3.so", "", "site/fast/libcudart.so.13 -Wl,-rpath,'$ORIGIN'");
    venv.record(record, "fast", &[]).shell("rm site/fast/libcudart.so.13").exits(0);
    venv
}

/// Gives the words that follow `uv pip install --python PYTHON` in the hint, if it has a command.
fn installed_by_hint(venv: &Venv) -> Option<Vec<String>> {
    let run = venv.check(&[]);
    let command = run.exits(1).stdout.split('`').nth(1)?;
    Some(shlex::split(command).unwrap().split_off(5))
}

/// Writes the `direct_url.json` that says where a package came from.
fn record_origin(venv: &Venv, record: &str, origin: &serde_json::Value) {
    venv.write(&format!("site/{record}.dist-info/direct_url.json"), origin.to_string());
}

/// Makes the origin of a package that was installed from git.
fn repository(url: &str) -> serde_json::Value {
    json!({"url": url, "vcs_info": {"vcs": "git", "commit_id": "1f2e"}})
}

#[test]
#[ignore = "needs Python"]
fn a_package_is_reinstalled_from_where_it_came() {
    let venv = with_broken_package("fast-1.0");
    let source = || installed_by_hint(&venv).map(|words| words[2..].join("|"));
    assert_eq!(source().unwrap(), "fast==1.0");
    record_origin(&venv, "fast-1.0", &repository("ssh://git@example.org/fast.git"));
    assert_eq!(source().unwrap(), "fast @ git+ssh://git@example.org/fast.git@1f2e");

    let project = venv.write("my $(project)/setup.py", "").path("my $(project)").display().to_string();
    record_origin(&venv, "fast-1.0", &json!({"url": format!("file://{project}"), "dir_info": {}}));
    assert_eq!(source().unwrap(), project);
    record_origin(
        &venv,
        "fast-1.0",
        &json!({"url": format!("file://{project}"), "dir_info": {"editable": true}}),
    );
    assert_eq!(source().unwrap(), format!("-e|{project}"));

    record_origin(&venv, "fast-1.0", &repository("ssh://git@acme.example/zebra.git"));
    let report = venv.run(&["doctor", "--python", "env", "--from", "machine.json", "--format", "markdown"]);
    report.says("libcudart.so.13").never_says("acme").never_says("zebra");

    for origin in [
        repository("https://user:secret@example.org/fast.git"),
        json!({"url": "https://example.org/secret/fast.whl", "archive_info": {}}),
        json!({"url": "file:///no/such/folder", "dir_info": {}}),
        json!("damaged"),
    ] {
        record_origin(&venv, "fast-1.0", &origin);
        assert_eq!(source(), None);
        venv.check(&[]).says("direct_url.json names, not from an index").never_says("secret");
    }
}

#[test]
#[ignore = "needs Python"]
fn no_index_is_asked_for_a_local_version_an_egg_or_an_odd_name() {
    for record in ["fast-1.0+acme", "fast-1.0.whl", "fast-1.0 evil", "fast @ file:evil-1.0"] {
        assert_eq!(installed_by_hint(&with_broken_package(record)), None, "{record}");
    }
    let venv = with_broken_package("fast-1.0");
    venv.shell("mv site/fast-1.0.dist-info site/fast-1.0.egg-info").exits(0);
    assert_eq!(installed_by_hint(&venv), None);
    let project = venv.write("project/setup.py", "").path("project").display().to_string();
    venv.write("site/easy-install.pth", &project).shell("mv site/fast* project").exits(0);
    assert_eq!(installed_by_hint(&venv).unwrap()[2..], ["-e", &project]);
    for name in ["in-house", "cupy-cuda @ https://example.org/x"] {
        venv.check(&["--package", name]).exits(1).never_says("pip install");
    }
}

#[test]
#[ignore = "needs Python"]
fn no_fix_for_another_package_replaces_one_from_a_repository() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    venv.extension("ops", "extern int _ZN3c103oldEv; int *used = &_ZN3c103oldEv;", "");
    record_origin(&venv, "ops-1.0", &repository("https://example.org/ops.git"));
    assert_eq!(
        installed_by_hint(&venv).unwrap().last().unwrap(),
        "ops @ git+https://example.org/ops.git@1f2e"
    );

    // The package asks for another torch, which may replace only one that came from an index.
    venv.shell("rm site/ops-1.0.dist-info/direct_url.json").exits(0);
    venv.record("ops-1.0", "ops", &["torch==2.9.0"]);
    assert_eq!(installed_by_hint(&venv).unwrap().last().unwrap(), "torch==2.9.0");
    record_origin(&venv, "torch-2.11.0", &repository("https://example.org/torch.git"));
    assert_eq!(installed_by_hint(&venv), None);

    venv.shell("rm -r site/ops*").exits(0);
    venv.on(&cuda_machine(&[gpu("Tesla V100", "7.0", 16)]));
    venv.check(&[]).exits(1).says("torch 2.11.0 did not come from an index").never_says("pip install");
}
