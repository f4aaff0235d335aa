//! Tests of what an installer asks: the host's facts, and `pick` with its fallback.

use serde_json::json;

use crate::support::hosts::*;
use crate::support::*;

/// Takes a live snapshot, and gives the host's facts.
fn host(sandbox: &Sandbox) -> serde_json::Value {
    sandbox.run(&["snapshot"]).exits(0).json()["host"].clone()
}

#[test]
fn vendors_come_from_the_real_bus_with_or_without_a_driver() {
    let sandbox = Sandbox::new().with_staged_bus();
    sandbox.run(&["check", "--require", "host.gpu_vendors has nvidia"]).exits(3);
    add_gpu(&sandbox, 0, "0x1a03", Some("ast"));
    add_gpu(&sandbox, 1, "0x8086", Some("intel_vpu"));
    sandbox.write("root/sys/bus/pci/devices/0000:02:00.0/class", "0x120000\n");
    assert_eq!(host(&sandbox)["gpu_vendors"], json!([]));
    sandbox.run(&["check", "--require", "host.gpu_vendors has nvidia"]).exits(1);
    add_gpu(&sandbox, 2, "0x10de", None);
    add_gpu(&sandbox, 3, "0x1002", Some("amdgpu"));
    add_gpu(&sandbox, 4, "0x10de", Some("nouveau"));
    assert_eq!(host(&sandbox)["gpu_vendors"], json!(["amd", "nvidia"]));

    let elsewhere = Sandbox::new().env("GPUGATE_SYSROOT", sandbox.path("root"));
    assert_eq!(host(&elsewhere)["gpu_vendors"], host(&Sandbox::new())["gpu_vendors"]);
}

#[test]
fn processor_features_are_those_that_the_kernel_lists() {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let listed =
        cpuinfo.lines().find(|line| line.starts_with("flags") || line.starts_with("Features")).unwrap();
    let sandbox = Sandbox::new();
    let features = host(&sandbox)["cpu_features"].clone();
    let page = sandbox.run(&["generate", "facts"]).stdout;
    let row = page.lines().find(|line| line.contains("cpu_features")).unwrap();
    let known: Vec<_> = row.split('`').skip(3).step_by(2).collect();
    assert!(known.contains(&"avx2") && known.contains(&"sve2"), "{row}");
    for word in known {
        let is_found = features.as_array().unwrap().contains(&json!(word));
        assert_eq!(is_found, listed.split(' ').any(|flag| flag.replace("pni", "sse3") == word), "{word}");
    }
    sandbox
        .run(&["check", "--require", "host.cpu_features has amx_tile"])
        .exits(2)
        .complains("tells only of");
}

#[test]
fn the_memory_limit_is_the_least_of_them() {
    let sandbox = Sandbox::new();
    let free = host(&sandbox);
    assert!(free["memory_limit"].as_u64().unwrap() <= free["memory"].as_u64().unwrap());
    let run = sandbox.shell("ulimit -v 1048576; gpugate check --require 'host.memory_limit >= 2 GiB'");
    run.exits(1).says("memory_limit is 1 GiB");
}

#[test]
fn pick_falls_back_only_where_every_profile_fails() {
    let pick = ["pick", "cuda-13", "cuda-12", "--else", "cpu"];
    for (gpus, picked) in [("cc=90", "cuda-13\n"), ("cc=61", "cuda-12\n"), ("cc=35", "cpu\n")] {
        let run = Sandbox::new().with_gpus(gpus).run(&pick);
        assert_eq!((&*run.exits(0).stdout, &*run.stderr), (picked, ""));
    }
    let crashing = Sandbox::new().with_cuda().env("MOCK_CUDA", "query=segfault");
    assert_eq!(crashing.run(&pick).exits(3).stdout, "");
}

#[test]
fn pick_says_when_a_driver_is_why_it_passed_over_a_choice() {
    let sandbox = failing_cuda(803);
    sandbox.write("cpu.toml", "host.cpus = '>= 1'");
    for last in [&["cpu.toml"][..], &["--else", "cpu.toml"]] {
        let run = sandbox.run(&[&["pick", "cuda-13", "cuda-12"], last].concat());
        run.exits(0).complains("passed over cuda-13, cuda-12: ").complains("[driver-mismatch]");
        assert_eq!((&*run.stdout, run.stderr.lines().count()), ("cpu.toml\n", 1));
    }
    let sandbox = Sandbox::new();
    add_gpu(&sandbox, 0, "0x10de", None);
    sandbox.run(&["pick", "cuda", "--else", "cpu"]).exits(0).complains("[gpu-without-driver]");
    let script = sandbox.shell(&project("examples/installer/pytorch-requirements.sh"));
    assert_eq!(script.exits(1).complains("Install the NVIDIA driver").stdout, "");
}

#[test]
fn picks_json_is_that_of_check_with_the_name() {
    for (gpus, fallback, picked, code) in [
        ("cc=61", &[][..], json!("cuda-12"), 0),
        ("cc=35", &[], json!(null), 1),
        ("cc=35", &["--else", "a \"cpu\""], json!("a \"cpu\""), 0),
    ] {
        let sandbox = Sandbox::new().with_gpus(gpus);
        let mut document = sandbox
            .run(&[&["pick", "cuda-13", "cuda-12", "--format", "json"], fallback].concat())
            .exits(code)
            .json();
        assert_eq!(document.as_object_mut().unwrap().remove("picked"), Some(picked));
        let checked = sandbox.run(&["check", "cuda-13", "cuda-12", "--format", "json"]).json();
        assert_eq!(document["verdict"], checked["verdict"]);
        assert_eq!(document["results"][0], checked["results"][0]);
    }
}

#[test]
fn the_installer_takes_the_cpu_build_for_no_fault_of_a_driver() {
    let script = project("examples/installer/pytorch-requirements.sh");
    let pasted =
        format!("echo 'Failed to initialize NVML: Driver/library version mismatch' | {script} --from -");
    assert_eq!(Sandbox::new().shell(&pasted).exits(1).stdout, "");
    let outdated = Sandbox::new().with_gpus("cc=86").env("MOCK_CUDA", "version=10020");
    assert_eq!(outdated.shell(&script).exits(1).stdout, "");
}

#[test]
fn the_installers_choose_rocm_for_an_amd_gpu_that_it_has_code_for() {
    let choose = |sandbox: &Sandbox, program: &str, flags: &str| {
        sandbox.shell(&format!("sh {} {flags}", project(&format!("examples/installer/{program}.sh"))))
    };
    let card = amd_host("target=gfx1100");
    choose(&card, "pytorch-requirements", "").exits(0).says("whl/rocm7.2");
    assert_eq!(choose(&card, "llama-variant", "").exits(0).stdout, "rocm6.4\n");
    let mut stored = card.run(&["snapshot"]).json();
    stored["backends"] = json!({"hip": stored["backends"]["hip"]});
    card.write("amd.json", stored.to_string());
    choose(&card, "pytorch-requirements", "--from amd.json").exits(0).says("whl/rocm7.2");
    assert_eq!(choose(&card, "llama-variant", "--from amd.json").exits(0).stdout, "rocm6.4\n");
    choose(&card.with_cuda(), "pytorch-requirements", "").exits(0).says("torch==2.16.0");
    let locked = amd_host("target=gfx1100").env("MOCK_AMD_GPUS", "").denying("dev/kfd", 13);
    assert_eq!(choose(&locked, "pytorch-requirements", "").exits(1).stdout, "");
    choose(&amd_host("target=gfx1036"), "pytorch-requirements", "").exits(0).says("whl/cpu");
}

#[test]
fn a_program_that_brings_its_runtime_does_not_fail_for_want_of_the_machines() {
    let check = |gpus: &str, profile: &str| {
        let sandbox = amd_host(gpus);
        sandbox
            .write("lib/libamdhip64.so.6", "")
            .write("root/sys/bus/pci/devices/0000:00:00.0/class", "0x060000\n");
        let live = sandbox.run(&["check", profile, "--format", "json"]);
        sandbox.write("stored.json", sandbox.run(&["snapshot"]).stdout);
        assert_eq!(sandbox.run(&["check", profile, "--from", "stored.json"]).code, live.code);
        live
    };
    const TORCH: &str = "pytorch-2.11-rocm7.2";
    check("target=gfx1100", TORCH).exits(3).says("LD_LIBRARY_PATH");
    check("target=gfx1036;target=gfx1100", TORCH).exits(3);
    check("target=gfx1100", "rocm-7").exits(1);
    assert_eq!(check("target=gfx1036", TORCH).exits(1).cause_codes(), ["no-kernel-image"]);
    assert_eq!(check("", TORCH).exits(1).cause_codes(), ["no-driver", "no-gpu"]);
}
