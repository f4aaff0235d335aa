//! Tests of Vulkan on mock drivers, lavapipe and SwiftShader: facts, faults, `--verify` and `run`.

use serde_json::{Map, Value, json};

use crate::common::pasted::{only_machine, pasted};
use crate::support::*;

const TWO_GPUS: &str = "name=Small,memory=4,device=1;name=Large,memory=24,fp64=1,device=2";

/// Gives the Vulkan platform of the snapshot that a run printed.
fn platform(run: Run) -> Value {
    run.exits(0).json()["backends"]["vulkan"]["platforms"][0].clone()
}

#[test]
fn two_gpus_are_judged_each_by_its_own_facts() {
    let sandbox = Sandbox::new().with_vulkan(TWO_GPUS);
    sandbox.run(&["check", "vulkan", "vulkan-gpu", "vulkan-1.2"]).exits(0);
    sandbox.run(&["check", "vulkan-1.3"]).exits(1).says("version is 1.2.100, needs >= 1.3");
    sandbox.write("p.toml", "[vulkan.device]\nfeatures = 'shaderFloat64'\nmemory = '>= 16 GiB'");
    sandbox.run(&["check", "p.toml"]).exits(0).says("features lacks shaderFloat64").says("memory is 4 GiB");
    sandbox
        .write("two.toml", "extends = ['p.toml']\nvulkan.min_count = 2")
        .run(&["check", "two.toml"])
        .exits(1);
    let facts = &platform(sandbox.run(&["snapshot"]))["devices"][1]["facts"];
    assert_eq!(facts["uuid"], "02000000-0000-0000-0000-000000000000");
    assert_eq!((&facts["pci_address"], &facts["driver_version"]), (&json!("0000:02:00.0"), &json!("24.0.0")));
    // Vulkan 1.3 defines it.
    assert_eq!(facts.get("max_buffer_size"), Some(&Value::Null));
}

#[test]
fn one_gpu_under_two_drivers_counts_once() {
    for (settings, code) in [
        ("uuid=7,driver=a;uuid=7,driver=b", 1),
        ("bus=3,driver=a;bus=3,driver=b", 1),
        ("name=RX 7600;name=Microsoft Direct3D12 (RX 7600),driver=Dozen", 1),
        ("bus=3;bus=3", 0),
        ("driver=a;driver=b", 0),
    ] {
        let sandbox = Sandbox::new().with_vulkan(settings);
        sandbox.write("p.toml", "vulkan.min_count = 2").run(&["check", "p.toml"]).exits(code);
        sandbox.shell("gpugate check p.toml | gpugate check p.toml --from -").exits(code);
    }
}

#[test]
fn a_profile_that_names_no_vulkan_fact_loads_no_vulkan() {
    let sandbox = Sandbox::new().with_cuda().with_vulkan("name=A").logging();
    sandbox.run(&["check", "cuda", "--binary", &fixture("binaries/sass80-ptx80")]).exits(0);
    assert!(!sandbox.read("mock.log").contains("vulkan"));
    sandbox.run(&["check", "vulkan"]).exits(0);
    assert!(sandbox.read("mock.log").contains("vulkan"));
}

#[test]
fn a_crash_or_hang_is_unknown_and_costs_no_other_backend() {
    for (settings, code) in
        [("create=segfault", "driver-crashed"), ("list=exit", "driver-crashed"), ("list=hang", "driver-hung")]
    {
        let sandbox = Sandbox::new().with_cuda().with_vulkan(settings);
        sandbox.run(&["check", "vulkan", "--timeout", "1s"]).exits(3).says(code);
        sandbox.shell("gpugate snapshot --timeout 2s >s.json && gpugate check cuda --from s.json").exits(0);
    }
}

#[test]
fn a_snapshot_from_before_vulkan_says_nothing_of_it() {
    let run = Sandbox::new().run(&["check", "vulkan", "--from", &fixture("contract/schema-1.json")]);
    run.exits(3).says("nothing is known of Vulkan");
}

#[test]
fn formats_are_recorded_only_when_asked_for() {
    let sandbox = Sandbox::new().with_vulkan("name=A");
    assert!(platform(sandbox.run(&["snapshot"]))["devices"][0]["facts"].get("formats").is_none());
    assert!(platform(sandbox.run(&["snapshot", "--full"]))["devices"][0]["facts"]["formats"].is_array());
}

#[test]
fn a_misspelt_feature_gets_a_suggestion() {
    let run = Sandbox::new().run(&["check", "--require", "vulkan.device.features has shaderFlaot16"]);
    run.exits(2).complains("did you mean `shaderFloat16`?");
}

#[test]
fn a_portability_device_passes_only_for_a_program_that_asks_for_one() {
    let sandbox = Sandbox::new().with_vulkan("portability=1");
    sandbox.run(&["check", "vulkan"]).exits(3).says("only a part of Vulkan");
    sandbox.write("p.toml", "vulkan.device.portability_subset = { one_of = [true, false] }");
    sandbox.run(&["check", "p.toml"]).exits(0);
    sandbox.run(&["check", "wgpu-31.0"]).exits(0).says("only a part of Vulkan");
}

/// Gives the snapshot of an H200, on which DXVK and vkd3d-proton run.
fn h200() -> Value {
    only_machine(&pasted("h200/vulkaninfo.txt"))
}

#[test]
fn dxvk_takes_a_cpu_device_only_where_there_is_no_gpu() {
    let mut snapshot = h200();
    let listed = &mut snapshot["backends"]["vulkan"]["platforms"][0];
    let mut cpu = with(listed["devices"][0]["facts"].take(), json!({"type": "cpu"}));
    // It is newer than that vulkaninfo.
    cpu["features"].as_array_mut().unwrap().push(json!("maintenance5"));
    let old_gpu = json!({"type": "discrete", "version": "1.2.175"});
    // As in a report of `vulkaninfo --json`.
    let mut untyped_gpu = cpu.clone();
    untyped_gpu.as_object_mut().unwrap().remove("type");
    let untyped_cpu = with(untyped_gpu.clone(), json!({"driver_id": "mesa_llvmpipe"}));
    for (devices, is_complete, code) in [
        (vec![&cpu], true, 0),
        (vec![&old_gpu, &cpu], true, 1),
        (vec![&cpu], false, 3),
        (vec![&untyped_gpu], false, 0),
        (vec![&old_gpu, &untyped_cpu], true, 1),
    ] {
        let devices: Vec<Value> = devices.into_iter().map(|facts| json!({"facts": facts})).collect();
        let listed = json!({"facts": {"version": "1.3.239"}, "devices": devices, "complete": is_complete});
        let input = machine("vulkan", &[listed]).to_string();
        for profile in ["dxvk-2.7", "vkd3d-proton-3.0"] {
            run_on_text(&["check", profile], &input).exits(code);
        }
    }
}

#[test]
fn a_snapshot_means_the_same_after_its_big_numbers_were_rounded() {
    let with_limit = |number: &str| {
        let mut snapshot = h200();
        snapshot["backends"]["vulkan"]["platforms"][0]["devices"][0]["facts"]["max_buffer_size"] =
            json!("LIMIT");
        snapshot.to_string().replace("\"LIMIT\"", number)
    };
    let sandbox = Sandbox::new();
    for (exact, rounded) in [
        ("18446744073709551615", "18446744073709552000"),
        ("18446744073709551615", "1.8446744073709552e+19"),
        ("18446744073709547520", "18446744073709548000"),
        ("9223372036854775807", "9223372036854776000"),
        ("100000000000000000", "1e+17"),
    ] {
        sandbox.write("exact.json", with_limit(exact)).write("rounded.json", with_limit(rounded));
        sandbox.run(&["snapshot", "--from", "rounded.json"]).exits(0).says(exact);
        sandbox.run(&["diff", "--from", "exact.json", "rounded.json"]).exits(0);
    }
    sandbox.write("exact.json", with_limit("9223372036854775808"));
    sandbox.write("rounded.json", with_limit("9223372036854776000"));
    sandbox.run(&["diff", "--from", "exact.json", "rounded.json"]).exits(0);
    sandbox.write("huge.json", with_limit("1e20")).run(&["snapshot", "--from", "huge.json"]).exits(2);
}

#[test]
fn a_layers_own_switch_is_shown_only_if_it_is_harmless() {
    for (switch, shown) in [
        ("NO_OVERLAY=1", "`NO_OVERLAY=1`"),
        ("LD_PRELOAD=/tmp/x.so", "`VK_LOADER_LAYERS_DISABLE='a; b'`"),
        ("x[$(touch MARK)]=1", "`VK_LOADER_LAYERS_DISABLE='a; b'`"),
    ] {
        let layer = json!({"name": "a; b", "is_layer": true, "manifest": "a.json", "disabled_by": switch});
        let crashed = json!({"status": "crashed", "evidence": {"culprits": [layer]}});
        let input = json!({"schema": 1, "backends": {"vulkan": crashed}}).to_string();
        run_on_text(&["check", "vulkan"], &input).exits(3).says(shown);
    }
}

#[test]
fn doctor_shows_the_gpu_that_cuda_sees_once() {
    let sandbox = Sandbox::new().with_cuda();
    let mut machine = sandbox.run(&["snapshot"]).json();
    let cuda_uuid = &machine["backends"]["cuda"]["platforms"][0]["devices"][0]["facts"]["uuid"];
    let report = std::fs::read_to_string(fixture("reports/h200/vulkaninfo-summary.txt")).unwrap();
    let report = report.replace("11111111-2222-3333-4444-555555555555", &cuda_uuid.as_str().unwrap()[4..]);
    machine["backends"]["vulkan"] =
        sandbox.run_with_input(&["snapshot", "--from", "-"], report.as_bytes()).json()["backends"]["vulkan"]
            .take();
    let run =
        sandbox.write("m.json", machine.to_string()).run(&["doctor", "--from", "m.json", "--format", "json"]);
    let gpus = run.exits(0).json()["results"][0]["gpus"].take();
    assert_eq!((gpus.as_array().unwrap().len(), &gpus[0]["backends"]), (1, &json!(["cuda", "vulkan"])));
    // A CPU device is no GPU, and beside CUDA no fault either.
    Sandbox::new().with_vulkan("type=4").run(&["doctor"]).exits(1);
    sandbox.with_vulkan("type=4").run(&["doctor"]).exits(0);
}

#[test]
fn init_takes_a_gpu_and_no_cpu() {
    let sandbox = Sandbox::new().with_vulkan("memory=8;type=4,memory=2");
    sandbox.shell("gpugate init | tee gpugate.toml && gpugate check").exits(0).says("memory = \">= 8 GiB\"");
    Sandbox::new().with_vulkan("type=4").run(&["init"]).exits(2);
}

#[test]
fn a_device_that_cannot_be_opened_fails_verification() {
    let run = Sandbox::new().with_vulkan("name=A").run(&["check", "vulkan", "--verify"]);
    run.exits(1).says("vkCreateDevice returned -3 (VK_ERROR_INITIALIZATION_FAILED)");
}

#[test]
fn run_says_so_when_it_cannot_hide_a_device() {
    let sandbox = Sandbox::new().with_vulkan(TWO_GPUS);
    let run = |rule| {
        sandbox.run(&[
            "run",
            "--require",
            rule,
            "--",
            "sh",
            "-c",
            "echo [$GPUGATE_VULKAN_DEVICES] [$VK_LOADER_DEVICE_ID_FILTER]",
        ])
    };
    run("vulkan.device.name = Small").exits(0).says("[0] []").complains("no setting hides");
    run("vulkan.device.memory >= 16 GiB").exits(125).complains("will probably take one of them, number 0");
    let large = "gpugate run --require 'vulkan.device.name = Large'";
    sandbox
        .shell(&format!("{large} --waive vulkan.visible_devices -- env"))
        .exits(0)
        .says("VULKAN_DEVICES=1");
    sandbox.shell(&format!("GGML_VK_VISIBLE_DEVICES=1 {large} -- true")).exits(0);
    sandbox.shell(&format!("GGML_VK_VISIBLE_DEVICES=1,0 {large} -- true")).exits(125);
    run("vulkan.device.memory >= 1 GiB").exits(0).says("[0,1] []").never_says("warning");
    run("vulkan.device.memory >= 1 TiB").exits(125);
}

#[test]
fn the_installer_example_prefers_cuda_then_vulkan_and_hides_no_fault() {
    let script = format!("sh {}", project("examples/installer/llama-variant.sh"));
    let gpu = std::fs::read_to_string(fixture("reports/h200/vulkaninfo.txt")).unwrap();
    Sandbox::new().with_cuda().with_vulkan("name=A").shell(&script).exits(0).says("cu130");
    let sandbox = Sandbox::new();
    sandbox.write(
        "report",
        format!("bash: nvidia-smi: command not found\nlibcuda.so.1: cannot open shared object file\n{gpu}"),
    );
    sandbox.shell(&format!("{script} --from report")).exits(0).says("vulkan");
    Sandbox::new().with_vulkan("type=4").shell(&script).exits(0).says("cpu");
    Sandbox::new().shell(&script).exits(0).says("cpu");
    Sandbox::new().with_vulkan("create=segfault").shell(&script).exits(1).complains("Cannot tell");
}

/// Parses a format such as `R8_UNORM=1d401:1d401:58`, and keeps the features that Vulkan 1.0 has room for.
fn format_with_old_features(word: &Value) -> (String, Vec<u64>) {
    let (name, masks) = word.as_str().unwrap().split_once('=').unwrap();
    let masks = masks.split(':').map(|hex| u64::from_str_radix(hex, 16).unwrap() & 0x7fff_ffff);
    (name.to_owned(), masks.collect())
}

/// Asserts that a live probe agrees with each fact that was read from `command`, though the driver may know
/// features, formats and properties that vulkaninfo does not.
fn assert_device_facts_agree(live: &Value, imported: &Map<String, Value>, command: &str) {
    let words = |set: &Value| set.as_array().unwrap().clone();
    for (key, value) in imported {
        match key.as_str() {
            "free_memory" | "unstated_features" | "unstated_flags" => {}
            "features" => {
                let mut stated = words(&live[key]);
                stated.retain(|word| !words(&imported["unstated_features"]).contains(word));
                assert_eq!(stated, words(value), "{command}");
            }
            "formats" => {
                let live_formats: Vec<_> = words(&live[key]).iter().map(format_with_old_features).collect();
                for word in words(value) {
                    assert!(live_formats.contains(&format_with_old_features(&word)), "{word}");
                }
            }
            "other_properties" => {
                for word in words(value) {
                    assert!(words(&live[key]).contains(&word), "{command}: {word}");
                }
            }
            _ => assert_eq!(&live[key], value, "{command}: {key}"),
        }
    }
}

#[test]
#[ignore = "needs the Vulkan loader, vulkaninfo, lavapipe and SwiftShader"]
fn live_facts_equal_those_from_vulkaninfo() {
    for sandbox in [Sandbox::new().with_lavapipe(), Sandbox::new().with_swiftshader()] {
        let live = platform(sandbox.run(&["snapshot", "--full"]));
        for (command, least) in [
            ("vulkaninfo", 250),
            ("vulkaninfo --summary", 11),
            ("vulkaninfo --json -o v.json; cat v.json", 250),
        ] {
            let pasted = platform(sandbox.shell(&format!("({command}) 2>&1 | gpugate snapshot --from -")));
            let (ours, theirs) =
                (&live["devices"][0]["facts"], pasted["devices"][0]["facts"].as_object().unwrap());
            assert!(theirs.len() >= least, "{command}: {theirs:?}");
            for (key, value) in pasted["facts"].as_object().unwrap() {
                assert_eq!(&live["facts"][key], value, "{command}: {key}");
            }
            assert_device_facts_agree(ours, theirs, command);
        }
    }
}

#[test]
#[ignore = "needs the Vulkan loader, lavapipe and SwiftShader"]
fn real_drivers_run_the_shader_and_are_no_gpus() {
    let sandbox = Sandbox::new().with_lavapipe().with_swiftshader();
    let run = sandbox.run(&["check", "vulkan", "--verify"]);
    assert_eq!(run.exits(0).stdout.matches("gave the right answer").count(), 2);
    sandbox.run(&["check", "vulkan-gpu"]).exits(1).says("is a CPU");
    sandbox.run(&["check", "wgpu-31.0"]).exits(0);
}

#[test]
#[ignore = "needs the Vulkan loader, vulkaninfo, lavapipe and SwiftShader"]
fn run_leaves_out_the_drivers_of_other_devices() {
    let sandbox = Sandbox::new().with_lavapipe().with_swiftshader();
    for (kept, hidden) in [("llvmpipe", "SwiftShader"), ("SwiftShader", "llvmpipe")] {
        let rule = format!("vulkan.device.name = {kept}*");
        let command = "vulkaninfo --summary | grep deviceName; echo [$GPUGATE_VULKAN_DEVICES]";
        sandbox
            .run(&["run", "--require", &rule, "--", "sh", "-c", command])
            .exits(0)
            .says(kept)
            .says("[0]")
            .never_says(hidden);
    }
}

#[test]
#[ignore = "needs the Vulkan loader, and Mesa's layer for selecting a device"]
fn run_hides_one_drivers_other_gpu_through_mesas_layer() {
    let sandbox = Sandbox::new().with_mock_vulkan_driver("two", TWO_GPUS);
    let layer = "share/vulkan/implicit_layer.d/VkLayer_MESA_device_select.json";
    sandbox.write(layer, std::fs::read(format!("/usr/{layer}")).unwrap());
    let run =
        sandbox.run(&["run", "--require", "vulkan.device.name = Large", "--", "gpugate", "check", "vulkan"]);
    run.exits(0).says("num_devices: 1").says("Large").never_says("warning");
}

#[test]
#[ignore = "needs the Vulkan loader, vulkaninfo, lavapipe and SwiftShader"]
fn run_keeps_the_positions_that_the_caller_chose_by() {
    let sandbox = Sandbox::new().with_lavapipe().with_swiftshader().env("GGML_VK_VISIBLE_DEVICES", "1");
    let sandbox = sandbox.env("GPUGATE_WAIVE", "vulkan.visible_devices");
    let run =
        sandbox.run(&["run", "--require", "vulkan.device.name = llvmpipe*", "--", "vulkaninfo", "--summary"]);
    run.exits(0)
        .says("llvmpipe")
        .says("SwiftShader")
        .complains("GGML_VK_VISIBLE_DEVICES chooses by position");
}
