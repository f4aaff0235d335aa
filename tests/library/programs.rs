//! Tests of the built-in profiles of real programs, on machines that each should pass or fail.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::pasted::*;
use crate::common::*;

/// Each row is a profile, the machines that pass it and those that fail it, as [`described_cuda_machine`] takes
/// them.
#[rustfmt::skip]
const CUDA: &[(&str, &str, &str)] = &[
    ("blender-5.2-cuda", "5.0/12.0 8.0/12.2", "3.7/11.4 8.6/11.8"),
    ("blender-5.2-optix", "8.6/12.9/575.51.03", "8.6/12.8/570.26 8.6/13.0/535.161.08"),
    ("blender-5.3-cuda", "5.0/13.0 8.6/13.0", "3.7/11.4 8.6/12.9"),
    ("blender-5.3-optix", "7.5/13.0/580.65.06", "8.6/12.4/550.54.15 8.6/12.9/575.51.03 8.0/13.0/570.26"),
    ("flash-attention-2.8-cu128", "8.6/12.2 10.1/12.8/aarch64", "7.5/12.8 9.0/11.8 8.7/12.6/aarch64"),
    ("flash-attention-2.8-cu130", "10.3/13.0 11.0/13.0/aarch64", "7.5/13.0 9.0/12.8"),
    ("flash-attention-2.8.3-cu128", "8.6/12.2 12.0/12.8", "7.5/12.8 10.1/12.8/aarch64"),
    ("flash-attention-2.8.3-cu130", "10.3/13.0", "9.0/12.8 11.0/13.0/aarch64"),
    ("flash-attention-3-2026.08-cu128", "9.0/12.4", "10.0/13.0"),
    ("gromacs-2026.3-cuda", "5.2/12.0", "3.7/11.4 8.0/11.8 8.0/12.0/527.41/windows"),
    // Capability 13.0 stands for a future GPU, which needs a driver for the PTX of the wheel's toolkit.
    ("jax-0.11-cuda12", "5.2/12.0 13.0/12.9", "5.0/12.8 8.0/11.8 13.0/12.8 8.0/12.4/glibc-2.26"),
    ("jax-0.11-cuda13", "7.5/13.0/glibc-2.27 11.0/13.0/aarch64", "7.0/13.0 9.0/12.8 9.0/13.0/glibc-2.26"),
    ("llama.cpp-ggml-0.21-cu129", "8.6/12.4", "8.6/12.2 9.0/12.8"),
    ("llama.cpp-ggml-0.21-cu130", "9.0/13.0", "7.0/13.0"),
    // Its lists of capabilities.
    ("ollama-0.33-cuda", "10.3/13.0 12.1/13.0/aarch64", "3.7/11.4 10.7/13.5 8.8/13.0 10.3/12.9 12.1/12.9"),
    // Jetsons.
    ("ollama-0.33-cuda", "7.2/11.4 8.7/11.4 8.7/12.2/540.3.0 8.7/12.6/540.4.0 11.0/13.0", "5.3/10.2 6.2/10.2 7.2/10.2"),
    // Driver floors.
    ("ollama-0.33-cuda", "7.5/12.4/550.54.14 6.1/12.8/570.26", "7.5/12.2 6.1/12.4 7.0/12.2"),
    // Forward compatibility serves its CUDA 13 build alone.
    ("ollama-0.33-cuda", "8.0/13.0/535.161.08", "8.0/12.8/535.161.08 7.0/13.0/535.161.08 6.0/12.8/550.54.14"),
    ("pytorch-2.10-cu128", "7.0/12.2/glibc-2.28 7.5/12.8/windows", "6.1/12.8 7.5/12.8/aarch64 8.0/12.8/glibc-2.27"),
    ("pytorch-2.11-cu126", "6.1/12.0", "12.0/13.0 8.0/11.8 7.5/12.6/aarch64 8.0/12.6/glibc-2.17"),
    ("pytorch-2.11-cu128", "12.0/12.8", "7.0/12.8 12.0/12.4 7.5/12.8/aarch64 8.0/12.8/glibc-2.17"),
    ("pytorch-2.11-cu130", "7.5/13.0/x86_64 11.0/13.0/aarch64",
        "9.0/12.8 7.0/13.0 8.7/13.0 7.5/13.0/aarch64 7.5/13.0/T4G 9.0/13.0/glibc-2.17"),
    ("pytorch-2.16-cu132", "12.1/13.0 11.0/13.0/aarch64 8.7/13.2/aarch64", "9.0/12.9 7.5/13.0/aarch64 9.0/13.0/glibc-2.17"),
    ("rapids-26.10-cu12", "7.0/12.2 10.3/12.9", "6.1/12.8 8.0/12.0 8.7/12.6/aarch64 7.2/12.2/aarch64"),
    ("rapids-26.10-cu13", "7.5/13.0 13.0/13.3", "7.0/13.0 8.0/12.8 11.0/13.0/aarch64 13.0/13.2"),
    ("tensorflow-2.22-cu125", "8.0/12.2 9.0/12.5/x86_64",
        "9.0/12.4 5.2/12.8 9.0/13.0/aarch64 9.0/13.0/GH200 12.1/13.0 8.0/12.2/glibc-2.26"),
    ("vllm-0.35-cu132", "9.0/13.2 8.9/13.0 7.5/13.0 11.0/13.2/aarch64 8.7/13.2/aarch64",
        "9.0/12.8 12.0/13.0 7.0/13.0 7.5/13.0/aarch64 9.0/13.0/glibc-2.27"),
];

/// Rows like those of [`CUDA`], with machines as [`described_hip_machine`] takes them.
#[rustfmt::skip]
const HIP: &[(&str, &str, &str)] = &[
    ("blender-5.2-hip", "gfx1010/6.3 gfx1036/7.2 gfx1100/6.2/windows", "gfx906/6.4 gfx1033/7.2 gfx1100/6.2"),
    ("llama.cpp-2025.09-rocm6.4", "gfx908/6.4 gfx1201/7.0",
        "gfx906/6.4 gfx1032/6.4 gfx1151/7.0 gfx1100/6.4/wsl gfx950/7.0 gfx1031/6.4 gfx1100/6.4/windows"),
    ("ollama-0.33-rocm", "gfx908/7.2 gfx90a/7.2/xnack gfx1151/7.1/windows gfx1100/7.2/wsl/dxg",
        "gfx1100/6.4/windows gfx1100/6.4/wsl gfx906/6.4 gfx1103/7.2 gfx908/7.2/xnack gfx942/7.1/windows"),
    ("pytorch-2.7-rocm6.3", "gfx900/6.3 gfx1201/7.2/glibc-2.28",
        "gfx950/7.2 gfx1151/7.2 gfx1100/6.3/glibc-2.17 gfx1100/6.3/wsl gfx1100/7.2/wsl/dxg"),
    ("pytorch-2.11-rocm7.2", "gfx950/7.2 gfx1151/7.2 gfx1100/5.7 gfx1100/7.2/wsl/dxg",
        "gfx900/7.2 gfx906/7.2 gfx1100/6.4/wsl gfx1100/7.2/wsl gfx1103/7.2 gfx1031/7.2 gfx1100/7.2/windows"),
];

/// Makes a Linux machine with an AMD GPU that every OpenCL program but llama.cpp accepts, and changes it.
/// The keys `platform` and `host` hold the changes to those; the others are the device's.
fn opencl(mut changes: Value) -> Value {
    let mut take = |key| changes.as_object_mut().unwrap().remove(key).unwrap_or(json!({}));
    let (platform_changes, host_changes) = (take("platform"), take("host"));
    let device = json!({
        "name": "gfx906", "vendor": "Advanced Micro Devices, Inc.", "type": "gpu", "version": "2.0",
        "version_string": "OpenCL 2.0", "opencl_c_version": "2.0", "driver_version": "3590.0", "available": true,
        "images": true, "little_endian": true, "compiler_available": true, "execution_capabilities": ["kernel"],
        "memory": 16 * GIB, "local_memory_type": "local", "local_memory": 65536, "constant_memory": GIB,
        "max_work_group_size": 256, "max_work_item_size_x": 1024, "wavefront_width": 64,
        "extensions": ["cl_khr_fp64", "cl_khr_fp16", "cl_khr_byte_addressable_store", "cl_khr_int64_base_atomics"],
    });
    let amd = json!({
        "name": "AMD Accelerated Parallel Processing", "vendor": "Advanced Micro Devices, Inc.",
        "version_string": "OpenCL 2.1 AMD-APP (3590.0)",
    });
    let mut machine = machine("opencl", &[platform(with(amd, platform_changes), &[with(device, changes)])]);
    machine["host"] = with(machine["host"].take(), host_changes);
    machine["backends"]["cuda"] = json!({"status": "absent", "platforms": []});
    machine
}

/// Gives, for each profile, the changes to [`opencl`] that pass it and those that fail it.
fn opencl_cases() -> Value {
    let neo = |os| json!({"version_string": "OpenCL 3.0 NEO", "host": {"os": os}});
    let nvidia = |capability| json!({"vendor": "NVIDIA Corporation", "compute_capability": capability});
    let rusticl = |multiple| json!({"wavefront_width": null, "kernel_work_group_size_multiple": multiple});
    let driver = |vendor, kind, version| {
        let platform = json!({"name": "Other", "vendor": vendor});
        json!({"platform": platform, "type": kind, "driver_version": version})
    };
    let pocl = |version| {
        let platform = json!({"name": "PoCL", "vendor": "The pocl project", "version_string": version});
        json!({"platform": platform, "type": "cpu"})
    };
    json!({
        "darktable-4.6": [
            [{}, neo("linux")],
            [{"images": false}, {"memory": 512 << 20}, {"version_string": "OpenCL 3.0 PoCL"}, neo("windows")],
        ],
        "darktable-5.4": [
            [{}, {"platform": {"name": "Intel(R) OpenCL Graphics"}}, {"platform": {"name": "Intel(R) OpenCL HD Graphics"}}],
            [{"images": false}, {"platform": {"name": "rusticl"}}, {"platform": {"name": "OpenCLOn12"}}],
        ],
        "gromacs-2026.3-opencl": [
            [{}, nvidia(json!("6.1")), nvidia(Value::Null), rusticl(64)],
            [nvidia(json!("7.0")), {"wavefront_width": 32}, rusticl(32), {"vendor": "Intel(R) Corporation"}],
        ],
        "hashcat-2025.07": [
            [{}, {"driver_version": "2766.5"}],
            [
                {"driver_version": "2236.10"}, {"local_memory": 16384}, {"version_string": "OpenCL 1.1 Mesa 22.3"},
                {"extensions": ["cl_khr_byte_addressable_store"]},
            ],
        ],
        "hashcat-7.1": [
            [
                {}, driver("NVIDIA Corporation", "gpu", "510.39.01"), driver("Intel(R) Corporation", "cpu", "2023.16.7.0"),
                pocl("OpenCL 3.0 PoCL 5.0+debian  Linux, RELOC, SPIR, LLVM 16.0.6"),
            ],
            [
                {"driver_version": "2766.5"}, {"local_memory": 16384}, {"platform": {"vendor": "Microsoft"}},
                driver("NVIDIA Corporation", "gpu", "470.42.01"), driver("Intel(R) Corporation", "cpu", "18.1.0.0920"),
                pocl("OpenCL 3.0 PoCL 3.1+debian  Linux, RELOC, SPIR, LLVM 15.0.6"),
            ],
        ],
        "llama.cpp-ggml-0.21-opencl": [[{"name": "Adreno 750"}], [{}, {"name": "Intel Arc", "opencl_c_version": "3.0"}]],
        "openmm-8.6-opencl": [[{"extensions": []}], [{"max_work_item_size_x": 1}]],
        "openmm-8.6-opencl-double": [[{}], [{"extensions": []}]],
    })
}

/// Gives the H200 of the fixtures, with these changes to the device.
fn vulkan(changes: &Value) -> Value {
    static H200: LazyLock<Value> = LazyLock::new(|| only_machine(&pasted("h200/vulkaninfo.txt")));
    let mut machine = H200.clone();
    let facts = &mut machine["backends"]["vulkan"]["platforms"][0]["devices"][0]["facts"];
    // It is newer than that vulkaninfo.
    facts["features"].as_array_mut().unwrap().push(json!("maintenance5"));
    facts["unstated_features"] = json!([]);
    *facts = with(facts.take(), changes.clone());
    machine
}

/// Gives, for each profile, the changes to [`vulkan`] that pass it and those that fail it.
fn vulkan_cases() -> Value {
    let old = ["VK_KHR_maintenance1", "VK_KHR_storage_buffer_storage_class"];
    json!({
        "dxvk-2.7": [[{}], [{"version": "1.2.198"}, {"max_push_constants_size": 128}, {"features": []}, {"queues": ["compute"]}]],
        "llama.cpp-ggml-0.21-vulkan": [[{}, {"type": "integrated"}], [{"type": "cpu"}, {"features": []}, {"version": "1.1.128"}]],
        "vkd3d-proton-3.0": [
            [{}, {"uniform_texel_buffer_offset_single_texel_alignment": false, "uniform_texel_buffer_offset_alignment_bytes": 1}],
            [
                {"extensions": []},
                {"max_per_stage_descriptor_update_after_bind_sampled_images": 500_000},
                {"features": ["descriptorIndexing", "samplerMirrorClampToEdge", "shaderDrawParameters"]},
                {"other_properties": ["transformFeedbackQueries=false"]},
                {"storage_texel_buffer_offset_single_texel_alignment": false},
            ],
        ],
        "wgpu-31.0": [
            [
                {}, {"version": "1.0.65", "extensions": old, "conformance_version": null},
                {"conformance_version": "0.0.0.0", "driver_id": "moltenvk"},
            ],
            [{"version": "1.0.65", "extensions": []}, {"conformance_version": "0.0.0.0"}],
        ],
    })
}

/// Gives each profile with a machine and the exit code that it must give.
fn cases() -> Vec<(String, Value, i32)> {
    let mut cases = Vec::new();
    for (table, machine) in
        [(CUDA, described_cuda_machine as fn(&str) -> Value), (HIP, described_hip_machine)]
    {
        for (name, passing, failing) in table {
            for (machines, code) in [(passing, 0), (failing, 1)] {
                cases.extend(machines.split(' ').map(|text| ((*name).to_owned(), machine(text), code)));
            }
        }
    }
    for (name, lists) in opencl_cases().as_object().unwrap() {
        for (changes, code) in [(&lists[0], 0), (&lists[1], 1)] {
            let machines = changes.as_array().unwrap().iter().cloned().map(opencl);
            cases.extend(machines.map(|machine| (name.clone(), machine, code)));
        }
    }
    for (name, lists) in vulkan_cases().as_object().unwrap() {
        for (changes, code) in [(&lists[0], 0), (&lists[1], 1)] {
            cases.extend(
                changes.as_array().unwrap().iter().map(|change| (name.clone(), vulkan(change), code)),
            );
        }
    }
    cases
}

fn check(name: &str, machine: &Value) -> Run {
    judge_by_builtin(name, &machine.to_string())
}

#[test]
fn each_program_passes_and_fails_the_machines_that_it_should() {
    for (name, machine, code) in cases() {
        let run = check(&name, &machine);
        assert_eq!(run.code, Some(code), "{name} on {machine}:\n{}{}", run.stdout, run.stderr);
    }
}

#[test]
fn each_program_is_tested_and_listed_and_says_where_its_rules_come_from() {
    let page = std::fs::read_to_string(project("docs/programs.md")).unwrap();
    let mut programs = BTreeSet::new();
    for entry in std::fs::read_dir(project("requirements")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        // Only a program's name has a release with a dot in it.
        if name.contains('.') && !["opencl", "cuda", "vulkan"].iter().any(|api| name.starts_with(api)) {
            let profile: toml::Table = std::fs::read_to_string(&path).unwrap().parse().unwrap();
            let metadata = &profile["metadata"];
            assert!(
                metadata["source"].is_str() && !metadata["unchecked"].as_array().unwrap().is_empty(),
                "{name}"
            );
            // Those that are written from the table of builds are listed by their pattern, and compared with that table.
            let is_tested = cases().iter().any(|(tested, ..)| *tested == name);
            if name.starts_with("pytorch-") && !is_tested {
                continue;
            }
            let (description, limits) =
                (profile["description"].as_str().unwrap(), metadata["limits"].as_str().unwrap());
            assert!(page.contains(&format!("| `{name}` | {description} | {limits} |")), "{name}");
            programs.insert(name);
        }
    }
    assert_eq!(programs, cases().into_iter().map(|(name, ..)| name).collect());
}

#[test]
fn rocm_6_and_7_go_by_the_target_and_warn_of_another_runtime() {
    for (name, machines, code) in [
        ("rocm-6", "gfx908/6.0 gfx1100/6.3 gfx1101/6.4 gfx1151/6.4 gfx1201/6.4", 0),
        ("rocm-6", "gfx906/6.0 gfx950/7.0 gfx1031/6.3 gfx1101/6.3 gfx1151/6.3 gfx1201/6.3", 1),
        ("rocm-7", "gfx950/7.0 gfx1101/7.2 gfx1150/7.1 gfx1151/7.2", 0),
        ("rocm-7", "gfx906/7.0 gfx1036/7.2 gfx1151/6.3", 1),
    ] {
        for machine in machines.split(' ').map(described_hip_machine) {
            check(name, &machine).exits(code);
        }
    }
    check("rocm-7", &described_hip_machine("gfx1100/6.4")).exits(0).says("WARNING");
    check("rocm-7", &described_hip_machine("gfx1100/7.0")).exits(0).never_says("WARNING");
}

#[test]
fn cuda_11_and_12_want_the_driver_that_a_build_with_a_later_minor_version_does() {
    for (major, machines, code) in [
        (11, "11.0/450.80.02 11.0/450.102.04 11.0/452.39/windows 11.0/418.40.04 11.1/450.51.05 11.4", 0),
        (11, "10.2/440.33 11.0/450.51.05 11.0/451.48/windows", 1),
        (11, "11.0", 3),
        (12, "12.0/525.60.13 12.0/525.147.05 12.0/528.33/windows 12.0/470.42.01 12.0 12.1/windows", 0),
        (12, "11.8/520.61.05 12.0/525.60.11 12.0/527.41/windows 12.0/526.98/windows", 1),
    ] {
        for machine in machines.split(' ').map(|driver| described_cuda_machine(&format!("8.0/{driver}"))) {
            check(&format!("cuda-{major}"), &machine).exits(code);
            judge_text(
                &format!("cuda.build = {{ targets = ['sm_80'], toolkit = '{major}.8' }}"),
                &machine.to_string(),
            )
            .exits(code);
        }
    }
}

#[test]
fn cuda_12_doubts_a_windows_driver_that_may_be_the_first() {
    check("cuda-12", &described_cuda_machine("8.0/12.0/windows")).exits(3).says("528.33");
    let mut unstated = described_cuda_machine("8.0/12.0");
    unstated["host"] = json!({});
    check("cuda-12", &unstated).exits(0).says("WARNING");
    for machine in ["8.0/12.0", "8.0/12.0/528.33/windows", "8.0/12.1/windows"] {
        check("cuda-12", &described_cuda_machine(machine)).exits(0).never_says("WARNING");
    }
}

#[test]
fn an_unstated_glibc_follows_from_an_old_systems_name_or_gets_a_note() {
    let on = |name| {
        check(
            "pytorch-2.11-cu126",
            &with(described_cuda_machine("8.0/12.6"), json!({"host": {"os": "linux", "os_name": name}})),
        )
    };
    for name in ["Ubuntu 18.04.6 LTS", "CentOS Linux 7 (Core)", "Amazon Linux 2"] {
        on(name).exits(1).says("(inferred)");
    }
    on("Amazon Linux 2023").exits(0).says("does not state glibc");
}

#[test]
fn one_note_names_every_assumption_about_the_host() {
    let mut machine = described_hip_machine("gfx1100/6.3");
    machine["host"] = json!({});
    let run = check("pytorch-2.7-rocm6.3", &machine);
    run.exits(0).says("os, arch, glibc or wsl, which are taken to be linux, x86_64, >= 2.28 and false");
    assert_eq!(run.stdout.matches("note:").count(), 1);
}

#[test]
fn a_rule_for_wsl_is_skipped_only_where_the_machine_is_not_known_to_be_one() {
    for profile in ["pytorch-2.11-rocm7.2", "ollama-0.33-rocm"] {
        let mut machine = described_hip_machine("gfx1100/7.2");
        machine["host"] = json!({"os": "linux"});
        check(profile, &machine).exits(0);
        machine["host"]["wsl"] = json!(true);
        check(profile, &machine).exits(1).says("HSA_ENABLE_DXG_DETECTION=1");
        machine["backends"]["hip"]["platforms"][0]["facts"] = json!({"runtime_version": "7.2"});
        check(profile, &machine).exits(3).says("dxg_detection");
        machine["backends"]["hip"]["platforms"][0]["facts"]["dxg_detection"] = json!(true);
        check(profile, &machine).exits(0);
    }
}

#[test]
fn hashcat_takes_a_cpu_only_where_opencl_lists_no_gpu() {
    let (cpu, refused_gpu) = (opencl(json!({"type": "cpu"})), opencl(json!({"compiler_available": false})));
    let mut both = cpu.clone();
    let platforms = both["backends"]["opencl"]["platforms"].as_array_mut().unwrap();
    platforms.push(refused_gpu["backends"]["opencl"]["platforms"][0].clone());
    for profile in ["hashcat-2025.07", "hashcat-7.1"] {
        check(profile, &cpu).exits(0).never_says("WARNING");
        check(profile, &both).exits(1).says("-D 1");
    }
}

#[test]
fn darktable_knows_windows_by_its_extensions_where_a_report_names_no_system() {
    for (extensions, code) in [(["cl_khr_fp64"], 0), (["cl_khr_d3d11_sharing"], 1)] {
        let machine = opencl(json!({"version_string": "OpenCL 3.0 NEO", "extensions": extensions}));
        check("darktable-4.6", &with(machine, json!({"host": {}}))).exits(code);
    }
}

#[test]
fn ollama_warns_where_only_the_drivers_number_could_tell() {
    let warning = "the driver's number is unknown";
    check("ollama-0.33-cuda", &described_cuda_machine("8.0/12.8")).exits(0).says(warning);
    for machine in ["8.0/12.8/570.26", "8.0/13.0", "8.7/12.6"] {
        check("ollama-0.33-cuda", &described_cuda_machine(machine)).exits(0).never_says(warning);
    }
}

#[test]
fn gromacs_cannot_tell_an_amd_wavefront_without_the_query_or_a_kernel() {
    let machine = opencl(json!({"wavefront_width": null}));
    check("gromacs-2026.3-opencl", &machine).exits(3).says("kernel_work_group_size_multiple");
}

#[test]
fn blender_denoises_on_the_gpu_from_turing_on() {
    for name in ["blender-5.2-optix", "blender-5.3-optix"] {
        check(name, &described_cuda_machine("7.0/13.0/580.65.06")).exits(0).says("Open Image Denoise");
        check(name, &described_cuda_machine("7.5/13.0/580.65.06")).exits(0).never_says("WARNING");
    }
}

#[test]
fn llama_cpp_uses_only_the_first_opencl_platform_with_a_gpu() {
    let usable = |kind| {
        json!({
            "name": "Intel", "type": kind, "version_string": "OpenCL 2.0", "opencl_c_version": "2.0",
            "extensions": ["cl_khr_fp16"],
        })
    };
    let described = |letter| {
        let devices = match letter {
            'G' => vec![usable("gpu")],
            'C' => vec![usable("cpu")],
            'g' => vec![with(usable("gpu"), json!({"name": "Radeon"}))],
            'c' => vec![with(usable("cpu"), json!({"name": "Ryzen"}))],
            '?' => vec![json!({"name": "Untyped", "version_string": "OpenCL 3.0"})],
            _ => Vec::new(),
        };
        platform(json!({"name": letter}), &devices)
    };
    // A letter is a platform with one GPU or CPU, which llama.cpp supports if it is a capital; `-` has no device.
    for (lists, code) in [("G Gg G? cG -G CG C Cc", 0), ("gG -gG Cg cC ?gG", 1), ("?G C?", 3)] {
        for list in lists.split(' ') {
            let platforms: Vec<Value> = list.chars().map(described).collect();
            let run = check("llama.cpp-ggml-0.21-opencl", &machine("opencl", &platforms));
            assert_eq!(run.code, Some(code), "{list}:\n{}", run.stdout);
        }
    }
    let mut cut = machine("opencl", &[described('G')]);
    cut["backends"]["opencl"]["complete"] = json!(false);
    check("llama.cpp-ggml-0.21-opencl", &cut).exits(3);
    let second = machine("opencl", &[described('g'), described('G')]);
    check("llama.cpp-ggml-0.21-opencl", &second).says("GGML_OPENCL_PLATFORM");
}
