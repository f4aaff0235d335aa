//! A device gets one step that meets everything, and `--format brief` says it plainly.

use serde_json::{Value, json};

use crate::support::hosts::*;
use crate::support::*;

fn on_driver_535(devices: &[Value]) -> Value {
    machine("cuda", &[platform(json!({ "driver_version": "535.54.03", "cuda_version": "12.2" }), devices)])
}

fn check(arguments: &[&str], machine: &Value) -> Run {
    Sandbox::new()
        .run_with_input(&[&["check", "--from", "-"], arguments].concat(), machine.to_string().as_bytes())
}

/// Every hint of a JSON report.
fn hints(value: &Value) -> Vec<String> {
    match value {
        Value::Object(members) => {
            let hint = members.get("hint").and_then(Value::as_str).map(str::to_owned);
            hint.into_iter().chain(members.values().flat_map(hints)).collect()
        }
        Value::Array(items) => items.iter().flat_map(hints).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn of_two_drivers_the_newer_is_named() {
    let machine = on_driver_535(&[gpu("GeForce GTX 1080 Ti", "6.1", 11)]);
    for profiles in [&["llama.cpp-ggml-0.21-cu129"][..], &["ollama-0.33-cuda", "llama.cpp-ggml-0.21-cu129"]] {
        let hints = hints(&check(&[profiles, &["--format", "json"]].concat(), &machine).exits(1).json());
        assert!(hints.len() > 1 && hints.iter().all(|hint| hint.contains("575.51.03")), "{hints:?}");
    }
}

#[test]
fn no_driver_is_named_where_none_would_help() {
    let kepler = gpu("Tesla K80", "3.7", 12);
    let profile = "extends = ['blender-5.3-optix']\n[cuda.build]\ntargets = ['compute_80']\ntoolkit = '13.0'";
    let said = |devices: &[Value]| {
        hints(&Sandbox::new().judge(profile, &on_driver_535(devices), &["--format", "json"]).exits(1).json())
    };
    let alone = said(std::slice::from_ref(&kepler));
    assert!(
        alone.iter().all(|hint| hint.contains("would not help") && !hint.contains("Install")),
        "{alone:?}"
    );
    let mixed = said(&[kepler, gpu("NVIDIA A100", "8.0", 40)]);
    assert!(mixed.iter().any(|hint| hint.contains("install 580 or later")), "{mixed:?}");
}

#[test]
fn an_authors_hint_is_never_replaced_by_another_rules() {
    let ask_it = "Ask IT to install driver 550 from the site mirror, never from nvidia.com.";
    let profile = format!(
        "[cuda.platform]\ndriver_version = {{ is = '>= 550', hint = '{ask_it}' }}\n\
         cuda_version = {{ is = '>= 12.8', hint = 'Install driver 570 or later.' }}\n\
         [cuda.build]\ntargets = ['compute_80']\ntoolkit = '12.9'"
    );
    for device in [gpu("Tesla K80", "3.7", 12), gpu("NVIDIA A100", "8.0", 40)] {
        for format in ["text", "brief", "json"] {
            let run = Sandbox::new().judge(
                &profile,
                &on_driver_535(std::slice::from_ref(&device)),
                &["--format", format],
            );
            run.exits(1).says(ask_it).says("Install driver 570 or later.");
        }
    }
}

#[test]
fn a_brief_report_gives_an_implied_value_plainly() {
    let report = b"name, driver_version\nNVIDIA GeForce RTX 3060, 570.133.07\n";
    let run =
        Sandbox::new().run_with_input(&["check", "cuda-13", "--format", "brief", "--from", "-"], report);
    run.exits(1).says("(this computer has 12.8)");
}

#[test]
fn a_brief_report_has_a_few_lines_and_no_terms() {
    let machine = on_driver_535(&vec![gpu("GeForce GTX 1080 Ti", "6.1", 11); 2]);
    for (need, says) in [
        ("llama.cpp-ggml-0.21-cu129", "Needed: a newer graphics driver\n"),
        ("pytorch-2.11-cu128", "Needed: a version of the program that was made for this graphics card"),
        (
            "--require=cuda.device.memory >= 24 GiB",
            "Needed: graphics memory of 24 GiB or more (this computer has 11 GiB)",
        ),
        (
            "--require=cuda.platform.driver_version >= 550",
            "graphics driver 550 or later (this computer has 535.54.03)",
        ),
    ] {
        let run = check(&[need, "--format", "brief"], &machine);
        run.exits(1)
            .says("Found: 2 x GeForce GTX 1080 Ti, 11 GiB, driver 535.54.03\n")
            .says(says)
            .says("What to do: ");
        run.never_says("PTX").never_says("platform").never_says("sm_").never_says(">=");
        assert!(
            run.stdout.lines().count() <= 6 && run.stdout.lines().last().unwrap().starts_with("FAILURE: "),
            "{run:?}"
        );
    }
    assert_eq!(check(&["cuda-12", "--format", "brief"], &machine).exits(0).stdout.lines().count(), 2);
    check(&["opencl-gpu", "--format", "brief"], &machine).exits(3).says("Not known: ");
}

#[test]
fn a_brief_report_names_the_cause_and_cannot_be_forged_or_read_back() {
    let sandbox = Sandbox::new();
    add_gpu(&sandbox, 0, "0x10de", None);
    let run = sandbox.run(&["check", "cuda", "--format", "brief"]);
    run.exits(1).says("Problem: There is an NVIDIA GPU").says("What to do: Install the NVIDIA driver");
    sandbox
        .run_with_input(&["check", "cuda", "--from", "-"], run.stdout.as_bytes())
        .exits(2)
        .complains("brief");
    let forged = on_driver_535(&[gpu("A\nSUCCESS: fine", "3.0", 1)]);
    check(&["cuda-12", "--format", "brief"], &forged).exits(1).never_says("\nSUCCESS");
}

#[test]
fn a_brief_report_says_each_thing_once() {
    let brief = |profile, capability| {
        let run = check(&[profile, "--format", "brief"], &on_driver_535(&[gpu("A GPU", capability, 24)]));
        run.exits(1).never_says("Problem").stdout.clone()
    };
    let outdated = brief("rapids-26.10-cu13", "8.6");
    assert_eq!((outdated.matches("580").count(), outdated.matches("Needed").count()), (1, 1), "{outdated}");
    let too_old = brief("cuda-13", "6.1");
    assert!(
        too_old.contains("Needed: a newer graphics card") && !too_old.contains("graphics driver"),
        "{too_old}"
    );
}

fn jetson() -> Value {
    let driver = json!({ "driver_version": "540.4.0", "cuda_version": "12.2" });
    machine("cuda", &[platform(driver, &[gpu("Orin", "8.7", 16)])])
}

fn under_wsl(machine: Value) -> Value {
    with(machine, json!({ "host": { "os": "linux", "wsl": true } }))
}

#[test]
fn every_profile_sends_a_jetson_to_jetpack_and_wsl_to_windows() {
    let listed = Sandbox::new().run(&["profiles", "list"]).stdout;
    let names = listed.lines().filter_map(|line| line.split(' ').next());
    let profiles: Vec<&str> = names.filter(|name| name.contains("cu") || name.contains("optix")).collect();
    let old_driver = json!({ "driver_version": "451.48", "cuda_version": "11.0" });
    let wsl = under_wsl(machine("cuda", &[platform(old_driver, &[gpu("RTX 3090", "8.6", 24)])]));
    for (machine, source) in [(jetson(), "JetPack"), (wsl, "on Windows")] {
        let hints_of = |profile: &&str| hints(&check(&[profile, "--format", "json"], &machine).json());
        let all: Vec<String> = profiles.iter().flat_map(hints_of).collect();
        let installing: Vec<&String> =
            all.iter().filter(|hint| hint.contains("nstall") && hint.contains("driver")).collect();
        assert!(
            installing.len() > 3 && installing.iter().all(|hint| hint.contains(source)),
            "{installing:#?}"
        );
    }
}

#[test]
fn a_hint_keeps_its_other_words_and_gets_the_machines_own_release() {
    let wsl = under_wsl(on_driver_535(&[gpu("RTX 3090", "8.6", 24)]));
    for (hint, on_jetson, on_wsl) in [
        (
            "Install driver 550.54.14 or later, or ask Kim.",
            "CUDA 12.4 or later if this board",
            "551.61 or later on Windows",
        ),
        ("Upgrade the NVIDIA driver, or ask Kim.", "Upgrade JetPack", "Upgrade the NVIDIA driver on Windows"),
        ("Get a current driver, or ask Kim.", "only with JetPack", "Install it on Windows"),
    ] {
        let profile = format!("cuda.platform.cuda_version = {{ is = '>= 12.4', hint = '{hint}' }}");
        for format in ["text", "brief"] {
            Sandbox::new().judge(&profile, &jetson(), &["--format", format]).says(on_jetson).says("ask Kim");
            Sandbox::new().judge(&profile, &wsl, &["--format", format]).says(on_wsl).says("ask Kim");
        }
    }
}

#[test]
fn a_pasted_error_gets_the_machines_own_fix() {
    let error = "RuntimeError: The NVIDIA driver on your system is too old (found version 12020).\n";
    for (machine, source) in [
        ("Python platform: Linux-5.15.1-microsoft-standard-WSL2-x86_64-with-glibc2.35\n", "on Windows"),
        (
            "ggml_cuda_init: found 1 CUDA devices:\n  Device 0: Orin, compute capability 8.7, VMM: yes\n",
            "JetPack",
        ),
    ] {
        for command in [&["doctor"][..], &["check", "cuda"]] {
            let arguments = [command, &["--from", "-"]].concat();
            Sandbox::new()
                .run_with_input(&arguments, format!("{machine}{error}").as_bytes())
                .exits(1)
                .says(source);
        }
    }
}

#[test]
fn a_jetsons_gpu_is_not_missed_for_being_off_the_bus() {
    let board = json!({
        "probed_by": "gpugate 0.1.0",
        "host": { "os": "linux", "arch": "aarch64", "gpu_vendors": ["nvidia"] },
        "evidence": { "pci_gpus": [] },
    });
    let healthy = with(jetson(), board);
    let bare = with(healthy.clone(), json!({ "backends": { "cuda": { "status": "absent" } } }));
    for command in [&["doctor"][..], &["check", "cuda"]] {
        let arguments = [command, &["--from", "-"]].concat();
        let run = |machine: &Value| Sandbox::new().run_with_input(&arguments, machine.to_string().as_bytes());
        run(&bare).exits(1).says("Install JetPack").never_says("no-gpu");
        run(&healthy).exits(0).never_says("an NVIDIA GPU");
    }
}
