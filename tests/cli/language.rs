//! Tests of what each part of the profile language means.

use serde_json::{Value, json};

use crate::support::*;

fn t4() -> Value {
    with(gpu("Tesla T4", "7.5", 15), json!({"multiprocessors": 40, "ecc": true, "driver_model": null}))
}

fn a100() -> Value {
    gpu("NVIDIA A100", "8.0", 40)
}

/// Asserts the exit code of each profile on one machine. What `profiles show` makes of it has to give the same.
#[track_caller]
fn assert_codes(machine: &Value, cases: &[(&str, i32)]) {
    for (profile, code) in cases {
        let sandbox = Sandbox::new();
        let run = sandbox.judge(profile, machine, &[]);
        assert_eq!(run.code, Some(*code), "{profile}\n{}{}", run.stdout, run.stderr);
        let shown = sandbox.run(&["profiles", "show", "profile.toml"]).stdout;
        assert_eq!(sandbox.judge(&shown, machine, &[]).code, Some(*code), "shown as:\n{shown}");
    }
}

#[test]
fn each_kind_of_constraint() {
    let cases = [
        ("cuda.device.ecc = true", 0),
        ("cuda.device.ecc = false", 1),
        ("cuda.device.multiprocessors = 40", 0),
        ("cuda.device.multiprocessors = 41", 1),
        ("cuda.device.multiprocessors = '>= 4, < 41'", 0),
        ("cuda.device.multiprocessors = '>= 4, < 40'", 1),
        ("cuda.device.cores = 2560", 0),
        ("cuda.device.memory = '>= 15 GiB'", 0),
        ("cuda.device.memory = '> 15 GiB'", 1),
        ("cuda.device.memory = '>= 16 GB'", 0),
        ("cuda.device.compute_capability = '7.x'", 0),
        ("cuda.device.compute_capability = '!= 7.x'", 1),
        ("cuda.device.compute_capability = '= 7.5.0'", 0),
        ("cuda.platform.driver_version = '>= 580.65.6, != 581.x'", 0),
        ("cuda.platform.driver_version = '= 580'", 1),
        ("cuda.device.name = 'tesla t4'", 0),
        ("cuda.device.name = 'T4'", 1),
        ("cuda.device.name = '*t4'", 0),
        ("cuda.device.architecture = { one_of = ['Volta', 'Turing'] }", 0),
        ("cuda.device.name = { is = 'Tesla*', none_of = ['*T4*'] }", 1),
        ("host.os = { one_of = ['linux', 'windows'] }", 0),
        ("host.os = 'plan9'", 1),
        ("[cuda]", 0),
    ];
    assert_codes(&cuda_machine(&[t4()]), &cases);
}

#[test]
fn sets_match_whole_words() {
    let device = json!({"extensions": ["cl_khr_fp64", "cl_khr_subgroups_extended"]});
    let machine = machine("opencl", &[platform(json!({}), &[device])]);
    let cases = [
        ("opencl.device.extensions = 'cl_khr_fp64'", 0),
        ("opencl.device.extensions = 'cl_khr_subgroups'", 1),
        ("opencl.device.extensions = ['cl_khr_fp64', 'cl_khr_fp16']", 1),
        ("opencl.device.extensions = { one_of = ['cl_khr_fp64', 'cl_khr_fp16'] }", 0),
        ("opencl.device = { fp64 = true, fp16 = false }", 0),
    ];
    assert_codes(&machine, &cases);
    judge(cases[2].0, &machine).says("INVALID device: extensions lacks cl_khr_fp16\n");
}

#[test]
fn logic_has_three_values() {
    let (yes, no, unknown) = ("{ device.ecc = true }", "{ device.ecc = false }", "{ device.mig = true }");
    let rule = |body: String| format!("[[cuda.rule]]\n{body}");
    let cases = [
        (rule(format!("require = {unknown}")), 3),
        (rule(format!("require.not = {unknown}")), 3),
        (rule(format!("require.not = {no}")), 0),
        (rule(format!("require.all = [{no}, {unknown}]")), 1),
        (rule(format!("require.all = [{yes}, {unknown}]")), 3),
        (rule(format!("require.any = [{yes}, {unknown}]")), 0),
        (rule(format!("require.any = [{no}, {unknown}]")), 3),
        (rule(format!("when = {no}\nrequire = {no}")), 0),
        (rule(format!("when = {yes}\nrequire = {no}")), 1),
        (rule(format!("when = {unknown}\nrequire = {no}")), 3),
        (rule(format!("when = {unknown}\nrequire = {yes}")), 0),
        (rule(format!("require = {unknown}\nif_unknown = 'pass'")), 0),
        (rule(format!("require = {unknown}\nif_unknown = 'fail'")), 1),
        (rule(format!("require = {no}\nif_unknown = 'pass'")), 1),
        (
            rule(
                "when = { host.os = 'linux', device.compute_capability = '7.x' }\n\
               require.platform.driver_version = '>= 590'"
                    .into(),
            ),
            1,
        ),
    ];
    let cases: Vec<_> = cases.iter().map(|(profile, code)| (profile.as_str(), *code)).collect();
    assert_codes(&cuda_machine(&[t4()]), &cases);
}

#[test]
fn comparisons_with_an_absent_fact_fail() {
    let windows = with(cuda_machine(&[t4()]), json!({"host": {"os": "windows"}}));
    let cases = [
        ("host.glibc = '>= 2.17'", 1),
        ("host.glibc = '!= 2.17'", 1),
        ("host.glibc = { is = '>= 2.17', if_unknown = 'pass' }", 1),
        ("[[host.rule]]\nwhen.host.os = 'linux'\nrequire.host.glibc = '>= 2.17'", 0),
        ("cuda.device.driver_model = { none_of = ['wddm'] }", 0),
    ];
    assert_codes(&windows, &cases);
}

#[test]
fn all_rules_hold_on_one_device() {
    let machine = cuda_machine(&[gpu("new", "9.0", 8), gpu("big", "7.0", 32)]);
    assert_codes(&machine, &[("cuda.device = { memory = '>= 16 GiB', compute_capability = '>= 8.0' }", 1)]);
}

#[test]
fn select_min_count_and_every() {
    let big = "device.memory = '>= 24 GiB'";
    let cases = [
        (format!("[cuda]\nmin_count = 2\n{big}"), 0),
        (format!("[cuda]\nmin_count = 3\n{big}"), 1),
        (format!("[cuda]\nevery = true\n{big}"), 1),
        (format!("[cuda]\nevery = true\nselect.device.name.none_of = ['*T4*']\n{big}"), 0),
        ("[cuda]\nselect.device.name = 'nothing'".to_owned(), 1),
        ("[cuda]\nselect.device.mig = false".to_owned(), 3),
        (
            format!(
                "[cuda]\nevery = true\nselect.any = [{{ device.name = '*A100' }}, {{ device.mig = true }}]\n{big}"
            ),
            3,
        ),
    ];
    let cases: Vec<_> = cases.iter().map(|(profile, code)| (profile.as_str(), *code)).collect();
    let machine = cuda_machine(&[a100(), t4(), a100()]);
    assert_codes(&machine, &cases);
    judge(cases[1].0, &machine).says("FAILURE: 2 distinct devices meet the requirements, needs 3\n");
    judge(cases[3].0, &machine).says("SKIPPED device: not selected: name is Tesla T4");
}

#[test]
fn a_count_is_unknown_while_other_devices_could_tip_it() {
    let two = "cuda = { min_count = 2, device.memory = '>= 24 GiB' }";
    assert_codes(&cuda_machine(&[a100(), json!({})]), &[(two, 3), (&two.replace("= 2,", "= 3,"), 1)]);
    let mut cut_short = cuda_machine(&[a100()]);
    cut_short["backends"]["cuda"]["complete"] = json!(false);
    let cases = [
        (two, 3),
        ("cuda.min_count = 1", 0),
        ("cuda = { every = true, device.memory = '>= 24 GiB' }", 3),
        ("cuda.device.memory = '>= 1 TiB'", 3),
        ("cuda.platform.cuda_version = '>= 14.0'", 1),
    ];
    assert_codes(&cut_short, &cases);
}

#[test]
fn one_gpu_under_two_platforms_counts_once() {
    let two_platforms =
        |a: Value, b: Value| machine("opencl", &[platform(json!({}), &[a]), platform(json!({}), &[b])]);
    for (a, b, code) in [
        (json!({"uuid": "AA"}), json!({"uuid": "aa"}), 1),
        (json!({"uuid": "aa"}), json!({"uuid": "bb"}), 0),
        (json!({"uuid": "aa", "pci_address": "0000:01:00.0"}), json!({"pci_address": "0000:01:00.0"}), 1),
        (json!({"pci_address": "0000:01:00.0"}), json!({"pci_address": "0000:02:00.0"}), 0),
    ] {
        assert_codes(&two_platforms(a, b), &[("opencl.min_count = 2", code)]);
    }
    let instance = |uuid| json!({"uuid": uuid, "pci_address": "0000:01:00.0"});
    assert_codes(&cuda_machine(&[instance("MIG-1"), instance("MIG-2")]), &[("cuda.min_count = 2", 0)]);
}

#[test]
fn backends_any_and_all() {
    let mut machine = cuda_machine(&[t4()]);
    let (any, all) = ("backends = 'any'\n[cuda]\n[opencl]", "backends = 'all'\n[cuda]\n[opencl]");
    assert_codes(&machine, &[(any, 0), (all, 3), ("[opencl]", 3)]);
    machine["backends"]["opencl"] = json!({"status": "absent"});
    assert_codes(
        &machine,
        &[(any, 0), (all, 1), ("backends = 'any'\nhost.os = 'macos'\n[cuda]\n[opencl]", 1)],
    );
    Sandbox::new().judge(any, &machine, &["--require", "opencl.device.fp64 = true"]).exits(1);
    Sandbox::new().judge("[opencl]", &machine, &["--require", "cuda.device.ecc = true"]).exits(1);
}

#[test]
fn extends_only_tightens() {
    let mut machine = cuda_machine(&[a100(), t4()]);
    machine["backends"]["opencl"] = json!({"status": "absent"});
    for (parent, child, code) in [
        ("cuda.device.memory = '>= 64 GiB'", "cuda.device.memory = '>= 1 GiB'", 1),
        ("cuda.device.name = '*T4'", "cuda.device.name = '*A100'", 1),
        ("cuda.min_count = 3", "cuda.min_count = 1", 1),
        ("cuda.min_count = 1", "cuda.min_count = 2", 0),
        ("cuda = { every = true, device.name = '*T4' }", "cuda.every = false", 1),
        ("cuda = { every = true, device.name = '*T4' }", "cuda.select.device.name = '*T4'", 1),
        (
            "cuda = { every = true, device.memory = '> 1 GiB' }",
            "cuda = { select.device.name = '*T4', device.ecc = true }",
            0,
        ),
        ("cuda.device.name = '*T4'", "cuda = { every = true, select.device.name = '*T4' }", 0),
        ("backends = 'all'\n[cuda]\n[opencl]", "backends = 'any'", 1),
        ("backends = 'any'\n[cuda]\n[opencl]", "opencl.device.fp64 = true", 0),
        ("[opencl]", "backends = 'any'\n[cuda]", 0),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("lib/base.toml", "extends = ['parent.toml']").write("lib/parent.toml", parent);
        let profile = format!("extends = ['lib/base.toml']\n{child}");
        assert_eq!(sandbox.judge(&profile, &machine, &[]).code, Some(code), "{parent} / {child}");
        let shown = sandbox.run(&["profiles", "show", "profile.toml"]).never_says("extends").stdout.clone();
        assert_eq!(judge(&shown, &machine).code, Some(code), "{shown}");
    }
}

#[test]
fn warnings_strict_and_waivers() {
    let (sandbox, machine) = (Sandbox::new(), cuda_machine(&[t4()]));
    let warning = "cuda.device.memory = { is = '>= 24 GiB', severity = 'warning', hint = 'Buy more.' }";
    sandbox
        .judge(warning, &machine, &[])
        .exits(0)
        .says("WARNING device: memory is 15 GiB, needs >= 24 GiB\n      hint: Buy more.");
    sandbox.judge(warning, &machine, &["--strict"]).exits(1);
    sandbox
        .judge("cuda.device.mig = { is = true, severity = 'warning' }", &machine, &[])
        .exits(0)
        .says("WARNING");

    let rule = "[[cuda.rule]]\nid = 'big'\nrequire.device.memory = '>= 24 GiB'";
    sandbox.judge(rule, &machine, &[]).exits(1).says("(rule big)");
    sandbox.judge(rule, &machine, &["--waive", "big"]).exits(0).says("WARNING device");
    sandbox.judge(rule, &machine, &["--waive", "big", "--strict"]).exits(0);
    sandbox.judge(rule, &machine, &["--waive", "bug"]).exits(2).complains("did you mean `big`");
    sandbox.judge("cuda.min_count = 2", &machine, &["--waive", "cuda.min_count"]).exits(0);
    sandbox.judge("cuda.min_count = 2", &cuda_machine(&[]), &["--waive", "cuda.min_count"]).exits(1);
    sandbox.env("GPUGATE_WAIVE", "of-another-program, big").judge(rule, &machine, &[]).exits(0);
}

#[test]
fn require_is_a_rule_without_a_file() {
    let sandbox = Sandbox::new();
    let check =
        |rule| sandbox.run(&["check", "--require", rule, "--from", &fixture("snapshots/workstation.json")]);
    for (rule, code) in [
        ("cuda.device.memory >= 14 GiB", 0),
        ("cuda.device.memory>=16GiB", 1),
        ("cuda.device.compute_capability >= 7.0, < 8.0", 0),
        ("cuda.device.compute_capability = 7.x", 0),
        ("cuda.device.name = Tesla T4", 0),
        ("cuda.device.name != '*T4'", 1),
        ("opencl.device.svm_atomics != false", 0),
        ("opencl.device.extensions has cl_khr_fp64", 0),
        ("opencl.device.extensions has cl_khr_fp64 cl_khr_fp16", 1),
        ("host.glibc < 2.4", 1),
        ("host.memory > 1 GiB", 3),
    ] {
        assert_eq!(check(rule).code, Some(code), "{rule}");
    }
}

#[test]
fn the_default_profile_and_several_profiles() {
    let (sandbox, from) = (Sandbox::new(), fixture("snapshots/workstation.json"));
    sandbox.run(&["check", "--from", &from]).exits(2).complains("gpugate.toml");
    sandbox.write("gpugate.toml", "extends = ['cuda-13']").run(&["check", "--from", &from]).exits(1);
    sandbox.run(&["check", "--from", &from, "--require", "host.os = linux"]).exits(0);
    sandbox.run(&["check", "cuda-12", "opencl-gpu", "--from", &from]).exits(0);
    sandbox.write("unknown.toml", "cuda.device.mig = false");
    sandbox.run(&["check", "cuda-12", "unknown.toml", "--from", &from]).exits(3);
    let run = sandbox.run(&["check", "unknown.toml", "cuda-13", "cuda-12", "--from", &from]);
    assert_eq!(run.exits(1).stdout.lines().last(), Some("FAILURE: The machine does not meet cuda-13"));
}

#[test]
fn a_near_miss_shows_both_byte_counts() {
    let machine = cuda_machine(&[json!({"memory": 1_073_414_144})]);
    judge("cuda.device.memory = '>= 2 GiB'", &machine)
        .says("INVALID device: memory is 1023.7 MiB, needs >= 2 GiB\n");
    judge("cuda.device.memory = '>= 1 GiB'", &machine)
        .says("1023.7 MiB (1073414144 bytes), needs >= 1 GiB (1073741824 bytes)");
}

#[test]
fn an_old_opencl_device_that_states_no_svm_has_none() {
    for (version, code) in [("1.2", 1), ("2.0", 3)] {
        let machine = machine("opencl", &[platform(json!({}), &[json!({"version": version})])]);
        judge("opencl.device.svm_atomics = true", &machine).exits(code);
    }
}

#[test]
fn a_likely_failure_is_unknown_until_it_is_waived() {
    for (profile, machines, rule) in [
        ("vllm-0.35-cu132", "9.0/13.0 10.0/13.1", "marlin-ptx"),
        ("pytorch-2.10-cu128", "9.0/12.8/aarch64 9.0/12.8/GH200 12.1/13.0", "arm-default-wheel-is-cpu-only"),
    ] {
        for machine in machines.split(' ').map(described_cuda_machine) {
            run_on_text(&["check", profile], &machine.to_string()).exits(3).says(&format!("--waive {rule}"));
            run_on_text(&["check", profile, "--waive", rule], &machine.to_string()).exits(0);
        }
    }
    Sandbox::new().run(&["profiles", "show", "vllm-0.35-cu132"]).says("severity = \"unknown\"");
}

#[test]
fn show_keeps_a_rule_that_is_skipped_where_its_facts_are_unknown() {
    for profile in ["pytorch-2.11-rocm7.2", "ollama-0.33-rocm"] {
        Sandbox::new().run(&["profiles", "show", profile]).says("if_unknown = \"skip\"");
    }
}
