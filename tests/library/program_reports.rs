//! Tests of what is read from the reports and logs that programs print.

use serde_json::{Value, json};

use crate::common::pasted::*;
use crate::common::*;

#[test]
fn each_format_gives_its_cuda_devices_and_version() {
    let h200 = json!([["NVIDIA H200", "9.0"]]);
    for (name, cuda, is_complete, expected) in [
        ("h200/torch-collect-env.txt", None, true, h200.clone()),
        ("h200/cupy-config.txt", Some("13.0"), true, h200.clone()),
        ("h200/numba-s.txt", Some("13.0"), true, h200.clone()),
        ("h200/jax-environment.txt", Some("13.0"), true, h200),
        ("numba-old.txt", Some("11.2"), true, json!([["Tesla K80", "3.7"], ["Quadro K2000", "3.0"]])),
        ("ollama-old.txt", Some("12.2"), true, json!([["NVIDIA GeForce GTX 1070", "6.1"]])),
        ("ollama-new.txt", Some("12.8"), true, json!([["NVIDIA RTX A5000", "8.6"], ["NVIDIA T600", "7.5"]])),
        (
            "llama-cpp.txt",
            None,
            true,
            json!([["NVIDIA GeForce RTX 3090", "8.6"], ["NVIDIA GeForce RTX 3060", "8.6"]]),
        ),
        ("tensorflow.txt", None, false, json!([["Tesla T4", "7.5"]])),
        ("hashcat-6.txt", Some("12.2"), true, json!([["NVIDIA GeForce RTX 2080", "7.5"]])),
        (
            "vllm-env-mig.txt",
            None,
            true,
            json!([
                ["NVIDIA A30 MIG 2g.12gb", "8.0"],
                ["NVIDIA A30 MIG 2g.12gb", "8.0"],
                ["NVIDIA L4", "8.9"]
            ]),
        ),
    ] {
        let machine = only_machine(&pasted(name));
        let backend = &machine["backends"]["cuda"];
        assert_eq!(devices(&machine, "cuda", &["name", "compute_capability"]), expected, "{name}");
        assert_eq!(backend["platforms"][0]["facts"]["cuda_version"].as_str(), cuda, "{name}");
        assert_eq!(backend["complete"].is_null(), is_complete, "{name}");
        assert!(machine["errors"].is_null() && machine["remarks"].is_null(), "{name}");
    }
}

#[test]
fn hashcat_and_darktable_give_their_opencl_devices() {
    let keys = ["name", "type", "memory", "max_allocation", "images"];
    for (name, expected) in [
        ("hashcat-5.txt", json!([["GeForce GTX 970", "gpu", 4041 * MIB, 1010 * MIB, null]])),
        (
            "hashcat-6.txt",
            json!([
                ["NVIDIA GeForce RTX 2080", "gpu", 7973 * MIB, 1993 * MIB, null],
                ["pthread-haswell", "cpu", 29954 * MIB, 4096 * MIB, null]
            ]),
        ),
        ("darktable-3.txt", json!([["GeForce GTX 750 Ti", null, 1999 * MIB, null, true]])),
        (
            "darktable-4.txt",
            json!([
                ["gfx1031", "gpu", 12272 * MIB, 10431 * MIB, true],
                ["AMD Radeon RX 6700 XT (navi22, LLVM 15.0.7)", "gpu", null, null, false]
            ]),
        ),
    ] {
        let machine = only_machine(&pasted(name));
        assert_eq!(devices(&machine, "opencl", &keys), expected, "{name}");
        assert!(machine["backends"]["opencl"]["complete"].is_null(), "{name}");
    }
}

#[test]
fn a_tools_own_words_are_not_taken_for_anothers() {
    let numba = only_machine(&pasted("h200/numba-s.txt"));
    assert!(numba["backends"]["cuda"]["platforms"][0]["facts"]["driver_version"].is_null());
    assert!(numba["backends"]["opencl"].is_null());
    assert!(only_machine(&pasted("hashcat-5.txt"))["backends"]["cuda"].is_null());
    // collect_env's "runtime" is nvcc.
    let facts = &only_machine(&pasted("vllm-env-mig.txt"))["backends"]["cuda"]["platforms"][0]["facts"];
    assert_eq!((&facts["toolkit_version"], &facts["runtime_version"]), (&json!("12.6"), &Value::Null));
}

#[test]
fn another_vendors_devices_are_not_cudas() {
    let rocm = "PyTorch version: 2.7.0+rocm6.3\nCUDA used to build PyTorch: N/A\nROCM used to build PyTorch: 6.3.42131\n\
        Is CUDA available: True\nGPU models and configuration: AMD Instinct MI210 (gfx90a)\n\
        Nvidia driver version: Could not collect\n\
        ggml_cuda_init: found 1 ROCm devices:\n  Device 0: Graphics Card, compute capability 11.0, VMM: no\n\
        ggml_init_cublas: found 1 CUDA devices:\n  Device 0: AMD Radeon RX 7900 XTX, compute capability 11.0\n\
        ROCm error: no kernel image is available for execution on the device\n\
        msg=\"inference compute\" id=0 library=Vulkan compute=0.0 name=Vulkan0 description=\"NVIDIA \
        T600\" total=\"4.0 GiB\" available=\"3.7 GiB\"\n\
        CuPy Version : 13.3.0\nCuPy Platform : AMD ROCm\nCUDA Driver Version : 60342131\nDevice 0 Name : MI210\n\
        Device 0 Arch : gfx90a\n";
    let machines = machines_in(rocm);
    for machine in &machines {
        let errors = machine["errors"].as_array().into_iter().flatten();
        assert!(machine["backends"]["cuda"].is_null(), "{machine}");
        assert!(errors.into_iter().all(|error| error["kind"] == "hip-no-code"), "{machine}");
    }
    assert_eq!(
        machines[0]["packages"][0],
        json!({"name": "torch", "version": "2.7.0+rocm6.3", "build": "ROCm 6.3", "backend": "hip"})
    );
}

#[test]
fn the_other_lines_of_tensorflow_xla_jax_and_pytorch_name_devices() {
    for (text, expected) in [
        (
            "Found device 0 with\nproperties: \nname: Tesla K80 major: 3 minor: 7 memoryClockRate(GHz): 0.8235\n",
            json!([["Tesla K80", "3.7"]]),
        ),
        (
            "StreamExecutor [0]: NVIDIA B200, Compute Capability 10.0a (Driver: 13.0.0[580.95.5]; Runtime: 12.9.0)\n",
            json!([["NVIDIA B200", "10.0"]]),
        ),
        ("jax.devices (2 total, 2 local): [cuda(id=0) cuda(id=1)]\n", json!([[null, null], [null, null]])),
        (
            "Available devices:\n  CUDA0: NVIDIA L4 (22563 MiB, 22370 MiB free)\n",
            json!([["NVIDIA L4", "8.9"]]),
        ),
        (
            "CUDA API (CUDA 12.4)\n====================\n* Device #1: Tesla T4, 14800/14930 MB, 40MCU\n\
             * Device #2: NVIDIA L4, skipped\n",
            json!([["Tesla T4", "7.5"], ["NVIDIA L4", "8.9"]]),
        ),
        ("Found GPU0 Quadro K620 which is of cuda capability 5.0.\n", json!([["Quadro K620", "5.0"]])),
    ] {
        assert_eq!(devices(&only_machine(text), "cuda", &["name", "compute_capability"]), expected, "{text}");
    }
}

#[test]
fn a_log_joins_nvidia_smi_and_one_of_another_gpu_is_another_machine() {
    let smi = "GPU 0: Graphics Device (UUID: GPU-cccccccc-0000-1111-2222-000000000001)\n\
               GPU 1: Tesla T4 (UUID: GPU-cccccccc-0000-1111-2222-000000000002)\n\n";
    let warning = |name: &str| format!("{smi}Found GPU0 {name} which is of cuda capability 12.0.\n");
    let joined = devices(&only_machine(&warning("Graphics Device")), "cuda", &["compute_capability"]);
    assert_eq!(joined, json!([["12.0"], ["7.5"]]));
    assert_eq!(machines_in(&warning("NVIDIA GeForce RTX 5070")).len(), 2);
    // The same server, started twice, has its two GPUs once.
    judge_text("[cuda]\nmin_count = 3", &pasted("ollama-new.txt").repeat(2)).exits(1);
}

#[test]
fn a_cut_leaves_a_programs_list_incomplete() {
    for (name, from, to) in [
        ("ollama-new.txt", "msg=\"inference compute\" id=GPU-aaaaaaaa-0000-1111-2222-000000000002", "\ntime"),
        ("llama-cpp.txt", "  Device 1", "\nbuild"),
        ("numba-old.txt", "id 1", "\nSummary"),
        ("vllm-env-mig.txt", "GPU 1", "\n"),
    ] {
        let text = cut(&pasted(name), from, to, "[...]");
        assert_eq!(only_machine(&text)["backends"]["cuda"]["complete"], false, "{name}");
    }
    judge_text(TWO_GPUS, &pasted("ollama-old.txt")).exits(1);
    judge_text(TWO_GPUS, pasted("ollama-old.txt").split_once('\n').unwrap().1).exits(3);
}

#[test]
fn a_rounded_size_decides_only_what_its_rounding_cannot_change() {
    for (floor, code) in [("7.8 GiB", 0), ("7.9 GiB", 3), ("8 GiB", 1)] {
        judge_text(&format!("cuda.device.memory = '>= {floor}'"), &pasted("ollama-old.txt")).exits(code);
    }
}

#[test]
fn a_drivers_number_gives_the_least_cuda_version() {
    let report = |name: &str| format!("name, driver_version\n{name}, 550.120\n");
    for (name, constraint, code) in [
        ("NVIDIA A10", ">= 12.4", 0),
        ("NVIDIA A10", "< 12.0", 1),
        // Forward compatibility could raise it.
        ("NVIDIA A10", ">= 12.8", 3),
        ("NVIDIA A10", "< 13.0", 3),
        ("NVIDIA GeForce RTX 3060", ">= 12.8", 1),
    ] {
        let profile = format!("cuda.platform.cuda_version = '{constraint}'");
        judge_text(&profile, &report(name)).exits(code);
        judge_text(&profile, &only_machine(&report(name)).to_string()).exits(code);
    }
    judge_text("cuda.platform.cuda_version = '>= 12.8'", &report("NVIDIA A10"))
        .says("is at least 12.4, needs");
    // PyTorch has started its CUDA 13 runtime, so such a package is in use.
    let compat = pasted("h200/torch-collect-env.txt").replace("580.178.04", "535.216.03");
    judge_text("extends = ['cuda-13', 'pytorch-2.11-cu130']", &compat).exits(0);
    judge_text("extends = ['cuda-13']", &compat).exits(0);
}

#[test]
fn a_cut_name_gives_a_capability_where_its_models_agree() {
    let table = |name: &str| {
        format!(
            "| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |\n\
             |   0  {name}  Off  | 00000000:01:00.0 Off |                  N/A |\n\
             | 30%   35C    P8    10W / 250W |      1MiB / 11019MiB |      0%      Default |\n"
        )
    };
    let capability = |name| devices(&only_machine(&table(name)), "cuda", &["name", "compute_capability"]);
    assert_eq!(capability("GeForce RTX 208..."), json!([[null, "7.5"]]));
    assert_eq!(capability("NVIDIA GeForce ..."), json!([[null, null]]));
}

#[test]
fn a_mig_table_alone_gives_an_instance_in_an_incomplete_list() {
    let table = pasted("smi-table-mig.txt");
    let alone = &table[table.find("| MIG devices").unwrap()..];
    assert_eq!(devices(&only_machine(alone), "cuda", &["mig", "memory"]), json!([[true, 19968 * MIB]]));
    judge_text("cuda.device.memory = '>= 19 GiB'", alone).exits(0);
    judge_text("cuda.device.memory = '>= 30 GiB'", alone).exits(3);
}

#[test]
fn csv_that_a_spreadsheet_saved_reads_as_the_original() {
    let original = "index, name, driver_version, memory.total [MiB], compute_cap\n0, Graphics Device, 576.80, 81559 MiB, 9.0\n";
    for saved in [
        "\u{feff}index,name,driver_version,memory.total [MiB],compute_cap\r\n0,Graphics Device,576.8,81559 MiB,9\r\n",
        "sep=;\r\nindex; name; driver_version; memory.total [MiB]; compute_cap\r\n0; Graphics Device;576,8;81559;9\r\n",
        "index\t name\t driver_version\t memory.total [MiB]\t compute_cap\n0\t Graphics Device\t576.8\t 81559 MiB\t9\n",
        "index, name, driver_version, memory.total [MiB], compute_cap,,\n0, Graphics Device,576.8, 81559 MiB,9,,\n,,,,,,\n",
        "\"index\",\" name\",\" driver_version\",\" memory.total [MiB]\",\" compute_cap\"\n\
         0,\" Graphics Device\",\"576,80\",\"81,559\",9\n",
    ] {
        assert_eq!(only_machine(saved), only_machine(original), "{saved}");
    }
}

#[test]
fn hashcats_start_and_darktables_refusals_name_opencl_devices() {
    let keys = ["name", "memory", "images"];
    for (text, expected) in [
        (
            "OpenCL API (OpenCL 3.0 ) - Platform #1 [Intel(R) Corporation]\n=====\n\
             * Device #1: Intel(R) UHD Graphics, 3136/6402 MB (1600 MB allocatable), 24MCU\n",
            json!([["Intel(R) UHD Graphics", 6402 * MIB, null]]),
        ),
        (
            "OpenCL Platform #1: Mesa\n====\n* Device #1: POLARIS10, 3276/4096 MB allocatable, 36MCU\n\
             * Device #2: CAICOS, skipped.\n",
            json!([["POLARIS10", 4096 * MIB, null], ["CAICOS", null, null]]),
        ),
        (
            "[opencl_init] found 1 platform\n[opencl_init] found 1 device\n\
             [opencl_init] discarding device 0 `POLARIS10' due to missing image support.\n",
            json!([["POLARIS10", null, false]]),
        ),
    ] {
        assert_eq!(devices(&only_machine(text), "opencl", &keys), expected, "{text}");
    }
}

#[test]
fn the_host_comes_from_pythons_lines_but_glibc_only_from_a_python_that_asks_the_system() {
    let text = pasted("h200/torch-collect-env.txt");
    let host = json!({"os": "linux", "os_name": "Ubuntu 24.04.3 LTS", "arch": "x86_64", "kernel": "6.18.44", "glibc": "2.39"});
    assert_eq!(only_machine(&text)["host"], host);
    assert!(only_machine(&text.replace("version: 3.12.3", "version: 3.7.16"))["host"]["glibc"].is_null());
}

#[test]
fn darktables_library_shows_windows_where_it_refuses_more_drivers() {
    let neo = pasted("darktable-4.txt").replace("OpenCL 2.0 ", "OpenCL 3.0 NEO");
    let on = |library: &str| {
        format!("[opencl_init] opencl library '{library}' found on your system and loaded\n{neo}")
    };
    judge_text("extends = ['darktable-4.6']", &on("libOpenCL")).exits(0);
    judge_text("extends = ['darktable-4.6']", &on("OpenCL.dll")).exits(1).says("disables on Windows");
}

#[test]
fn tensorflows_oldest_device_line_names_a_gpu_unless_it_is_amds() {
    let line = |name: &str| {
        format!(
            "Creating TensorFlow device (/gpu:0) -> (device: 0, name: {name}, pci bus id: 0000:05:00.0)\n"
        )
    };
    judge_text("[cuda]", &line("Tesla K80")).exits(0).says("Tesla K80");
    judge_text("[cuda]", &line("Vega 20")).exits(2);
}
