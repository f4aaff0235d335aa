//! Tests that a profile asks for as much as it seems to, in the cases where that is easy to get wrong.

use serde_json::json;

use crate::support::*;

#[test]
fn parents_that_each_say_any_must_each_pass() {
    let sandbox = Sandbox::new().with_gpus("cc=75").with_opencl("");
    sandbox
        .write("a.toml", "backends = 'any'\ncuda.device.compute_capability = '>= 9.0'")
        .write("b.toml", "backends = 'any'\nopencl.device.type = 'gpu'")
        .write("both.toml", "extends = ['a.toml', 'b.toml']")
        .write("either.toml", "extends = ['a.toml', 'b.toml']\nbackends = 'any'");
    for (profile, code, shown) in [("both.toml", 1, "\"all\""), ("either.toml", 0, "\"any\"")] {
        sandbox.run(&["check", profile]).exits(code);
        sandbox.write("shalone.toml", &sandbox.run(&["profiles", "show", profile]).says(shown).stdout);
        sandbox.run(&["check", "shalone.toml"]).exits(code);
    }
}

#[test]
fn a_childs_select_does_not_excuse_a_device_from_its_parents_kernels() {
    let sandbox = Sandbox::new().with_gpus("name=Good;name=Broken,kernel=wrong");
    sandbox
        .write("parent.toml", "cuda.every = true")
        .write("child.toml", "extends = ['parent.toml']\ncuda.select.device.name = 'Good'")
        .write("alone.toml", "cuda = { every = true, select.device.name = 'Good' }")
        .write("shalone.toml", sandbox.run(&["profiles", "show", "child.toml"]).stdout);
    for (profile, code) in [("parent.toml", 1), ("child.toml", 1), ("shalone.toml", 1), ("alone.toml", 0)] {
        sandbox.run(&["check", profile]).exits(0);
        let run = sandbox.run(&["check", profile, "--verify"]);
        assert_eq!(run.exits(code).stdout.contains("running a small kernel failed"), code == 1);
    }
}

#[test]
fn interconnect_asks_for_two_gpus() {
    for (gpus, code) in [("cc=90", 1), ("switch=1", 1), ("cc=90;cc=90", 1), ("switch=1;switch=1", 0)] {
        let sandbox = Sandbox::new().with_gpus(gpus);
        sandbox.write("p.toml", "cuda.interconnect = 'nvlink'").run(&["check", "p.toml"]).exits(code);
        sandbox.run(&["check", "p.toml", "--waive", "cuda.interconnect"]).exits(0);
        // Fewer GPUs will do then, but they must still be connected.
        sandbox.write("four.toml", "cuda = { interconnect = 'nvlink', min_count = 4 }");
        sandbox.run(&["check", "four.toml", "--waive", "cuda.min_count"]).exits(code);
        sandbox
            .run(&["run", "p.toml", "--devices", "1", "--", "true"])
            .exits(125)
            .complains("fewer than the 2");
    }
}

#[test]
fn a_value_that_matches_nothing_is_refused_by_lint_and_named_by_check() {
    let machine = cuda_machine(&[gpu("Tesla T4", "7.5", 15)]);
    for (entry, help) in [
        ("cuda.device.architecture = { none_of = ['Turring'] }", "did you mean `Turing`"),
        ("cuda.select.device.architecture = { none_of = ['*Ampre*'] }", "did you mean `Ampere`"),
        ("[[cuda.rule]]\nwhen.device.architecture = 'Lovelace'\nrequire.host.os = 'windows'", "`Ada`"),
        ("host.os = { none_of = ['win32'] }", "`windows`"),
        ("cuda.device.compute_mode = { none_of = ['forbidden'], if_unknown = 'pass' }", "`prohibited`"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.judge(entry, &machine, &[]).exits(0).says("WARNING host: ").says("profile.toml:").says(help);
        sandbox.judge(entry, &machine, &["--strict"]).exits(1);
        sandbox
            .run(&["profiles", "lint", "profile.toml"])
            .exits(2)
            .complains(help)
            .complains("--> profile.toml");
    }
    let sandbox = Sandbox::new();
    sandbox.judge("[cuda]", &machine, &["--require", "cuda.device.architecture != Turring"]).says("`Turing`");
    let right =
        "cuda.device.architecture = { one_of = ['turing', 'Black*'] }\nhost.arch = { none_of = ['riscv64'] }";
    sandbox.judge(right, &machine, &[]).never_says("WARNING");
    sandbox.run(&["profiles", "lint", "profile.toml"]).exits(0);
}

#[test]
fn an_empty_image_variable_counts_as_unset() {
    let machine = machine("cuda", &[platform(json!({"cuda_version": "12.2"}), &[json!({})])]);
    let sandbox = Sandbox::new().env("NVIDIA_REQUIRE_CUDA", "");
    sandbox.judge("[cuda]", &machine, &["--nvidia-require"]).exits(2).complains("no NVIDIA_REQUIRE_*");
    sandbox
        .env("CUDA_VERSION", "12.8.0")
        .judge("[cuda]", &machine, &["--nvidia-require"])
        .exits(1)
        .says(">= 12.8");
}
