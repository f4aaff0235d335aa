//! Tests of the messages about a mistake in a profile or a rule.

use crate::support::*;

/// Lints a profile, which must be refused.
fn lint(profile: &str) -> Run {
    let sandbox = Sandbox::new();
    let run = sandbox.write("p.toml", profile).run(&["profiles", "lint", "p.toml"]);
    run.exits(2);
    assert_eq!(run.stdout, "");
    run
}

#[test]
fn every_mistake_is_shown_in_one_run() {
    let run =
        lint("[cuda]\nmin_cont = 2\n\n[cuda.device]\nmemroy = \">= 8 GiB\"\ncompute_capability = 7.5\n");
    let expected = r#"error: unknown key `min_cont`
 --> p.toml:2:1
  |
2 | min_cont = 2
  | ^^^^^^^^
  |
  = help: did you mean `min_count`?

error: `memroy` is not a fact of `cuda.device`
 --> p.toml:5:1
  |
5 | memroy = ">= 8 GiB"
  | ^^^^^^
  |
  = help: did you mean `memory`?

error: `compute_capability` is a version, but this is the number 7.5
 --> p.toml:6:22
  |
6 | compute_capability = 7.5
  |                      ^^^
  |
  = help: write `">= 7.5"` or `"= 7.5"`: as numbers, 570.10 and 570.1 would be the same
"#;
    assert_eq!(run.stderr, expected);
}

#[test]
fn each_mistake_names_its_fix() {
    for (profile, fix) in [
        ("", "requires nothing"),
        ("description = 'x'\n[host]", "requires nothing"),
        ("[cdua]", "did you mean `cuda`?"),
        ("[CUDA]", "did you mean `cuda`?"),
        ("[cuda]\n[opencl]", "backends = \"any\""),
        ("extends = ['cuda', 'opencl-gpu']", "backends = \"any\""),
        ("backends = 'both'\n[cuda]\n[opencl]", "expected one of `any`, `all`"),
        ("extends = ['cuda12']", "did you mean `cuda-12`?"),
        ("extends = ['missing.toml']", "cannot read the profile missing.toml"),
        ("extends = ['p.toml']", "cycle"),
        ("cuda.memory = '>= 1 GiB'", "under `[cuda.device]`"),
        ("cuda.device.driver_version = '>= 570'", "did you mean `cuda.platform.driver_version`?"),
        ("opencl.device.global_memory = '>= 1 GiB'", "or `memory`?"),
        ("opencl.interconnect = 'nvlink'", "unknown key `interconnect`"),
        ("cuda.min_count = 0", "1 or more"),
        ("cuda.device.compute_capability = '7.5'", "write `>= 7.5` or `= 7.5`"),
        ("cuda.device.compute_capability = '>= 7,5'", "write decimals with a point"),
        ("cuda.device.compute_capability = '=> 7.5'", "write the operator as `>=`"),
        ("cuda.device.compute_capability = '>= 7.x'", "compare with `7.0`"),
        ("cuda.device.memory = '>= 8G'", "`8 GiB` or `8 GB`"),
        ("cuda.device.memory = '>= 7,5 GiB'", "write decimals with a point"),
        ("cuda.device.memory = 8", "with a unit"),
        ("cuda.device.multiprocessors = '>= 1,024'", "thousands"),
        ("cuda.device.multiprocessors = -1", "0 or more"),
        ("cuda.device.ecc = 'true'", "without quotes"),
        ("cuda.device.ecc = { hint = 'x' }", "add `is`"),
        ("cuda.device.ecc = { is = true, severity = 'warnin' }", "did you mean `warning`?"),
        ("cuda.device.name = ['a', 'b']", "one_of"),
        ("cuda.device.name = { one_of = [] }", "at least one entry"),
        ("host.os = '!= windows'", "none_of"),
        ("opencl.device.type = 'gup'", "did you mean `gpu`?"),
        ("opencl.device.extensions = []", "at least one entry"),
        ("opencl.device.extensions = '*fp64'", "whole words"),
        ("[[cuda.rule]]\nid = 'x'", "no `require`"),
        ("[[cuda.rule]]\nrequire = {}", "a condition such as"),
        ("[[cuda.rule]]\nrequire.memory = '> 1 B'", "did you mean `device.memory`?"),
        ("[[cuda.rule]]\nrequire.device.ecc = { is = true, hint = 'x' }", "put it on the rule"),
        ("[[host.rule]]\nrequire.device.ecc = true", "takes `host.*` only"),
        ("host.os = “linux”", "straight quotes"),
        ("host.os = 'linux'\nhost.os = 'macos'", "duplicate key"),
    ] {
        let run = lint(profile);
        run.complains(fix).complains("--> p.toml");
        assert_eq!(run.stderr.matches("error:").count(), 1, "{profile}\n{}", run.stderr);
    }
}

#[test]
fn a_newer_profile_says_only_to_upgrade() {
    for profile in ["gpugate = '>= 99'\n[hip]", "schema = 2\n[hip]"] {
        lint(profile).complains("upgrade gpugate").never_says("hip");
    }
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", "schema = 1\ngpugate = '>= 0.1'\nmetadata = { any = [1] }\n[cuda]");
    sandbox.run(&["profiles", "lint", "p.toml"]).exits(0).says("p.toml: ok");
}

#[test]
fn mistakes_of_parents_other_profiles_and_flags_come_together() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.toml", "extends = ['base.toml']\nhots.os = 'linux'")
        .write("base.toml", "\ncuda.evry = true");
    let run = sandbox.run(&["check", "a.toml", "cuda-14x", "--require", "cuda.device.memry > 1 B"]);
    run.exits(2)
        .complains("a.toml:2:1")
        .complains("base.toml:2:6")
        .complains("`cuda-14x`")
        .complains("--require:1:13");
}

#[test]
fn a_bad_rule_names_its_fix() {
    for (rule, fix) in [
        ("memory >= 1 GiB", "`cuda.device.memory`"),
        ("cuda.memory >= 1 GiB", "did you mean `cuda.device.memory`?"),
        ("cuda.device.memory", "quote the whole rule"),
        ("cuda.device.name > a", "only `=` and `!=`"),
        ("cuda.device.ecc = maybe", "`true` or `false`"),
        ("opencl.device.extensions = cl_khr_fp64", "takes `has`"),
        ("", "SCOPE.FACT"),
        ("cuda.device.memory ≥ 1 GiB", "`>=`"),
    ] {
        Sandbox::new().run(&["check", "--require", rule]).exits(2).complains(fix);
    }
}

#[test]
fn a_profile_cannot_write_to_the_terminal() {
    lint("\"\\u001b[31m\\nSUCCESS: x\" = 1 # \u{1b}[0m").never_says("\u{1b}").never_says("\nSUCCESS");
}
