//! Tests of the drivers and plug-ins that a program opens as it runs, and of programs that can do without a GPU.

use serde_json::{Value, json};

use crate::support::*;

const PLAIN_MAIN: &str = "int main(void) { return 0; }";

/// Gives the source of a program that succeeds if it can open any of the libraries.
fn opening(names: &[&str]) -> String {
    let calls: Vec<String> = names.iter().map(|name| format!("dlopen(\"{name}\", RTLD_NOW)")).collect();
    format!("#include <dlfcn.h>\nint main(void) {{ return !({}); }}", calls.join(" || "))
}

/// Makes a snapshot of one NVIDIA GPU, on a machine that has no other driver.
fn machine(capability: &str, cuda: &str) -> Value {
    let device = json!({"facts": {"compute_capability": capability}});
    let platform = json!({"facts": {"cuda_version": cuda}, "devices": [device]});
    let absent = json!({"status": "absent"});
    let cuda = json!({"status": "ok", "platforms": [platform]});
    json!({"schema": 1, "backends": {"cuda": cuda, "hip": absent, "opencl": absent, "vulkan": absent}})
}

fn check(sandbox: &Sandbox, program: &str) -> Run {
    sandbox.run(&["check", "--program", program])
}

fn check_for(sandbox: &Sandbox, program: &str, machine: &Value) -> Run {
    sandbox.write("machine.json", machine.to_string());
    sandbox.run(&["check", "--program", program, "--from", "machine.json"])
}

/// Builds a plug-in with code for sm_80 and sm_90, and beside it the runtime of that `major` version, which it links.
fn cuda_plug_in(sandbox: &Sandbox, folder: &str, major: u32, options: &str) {
    let runtime = format!("{folder}/libcudart.so.{major}");
    compile_library(sandbox, &runtime, "int runtime;", "");
    compile_library(
        sandbox,
        &format!("{folder}/libggml-cuda.so"),
        &gpu_code(),
        &format!("{runtime} {options}"),
    );
}

#[test]
fn a_known_program_needs_one_of_the_drivers_that_it_opens() {
    let build = |sandbox: Sandbox| {
        compile_program(&sandbox, "hashcat", &opening(&["libcuda.so.1", "libOpenCL.so.1"]), "-ldl");
        sandbox
    };
    let bare = build(Sandbox::new());
    bare.shell("./hashcat").exits(1);
    check(&bare, "hashcat").exits(1).says("needs a device for");
    bare.run(&["run", "--auto", "--", "./hashcat"]).exits(125);
    bare.run(&["check", "--program", "hashcat", "--waive", "program.device"]).exits(0).says("WARNING");
    check(&build(Sandbox::new().with_vulkan("")), "hashcat").exits(1);
    for sandbox in [Sandbox::new().with_cuda(), Sandbox::new().with_opencl("")].map(build) {
        check(&sandbox, "hashcat").exits(0);
        assert_eq!(sandbox.run(&["run", "--auto", "--", "./hashcat"]).exits(0).stderr, "");
    }
}

#[test]
fn another_program_that_names_drivers_passes_only_with_one_of_them() {
    let sandbox = Sandbox::new();
    compile_program(&sandbox, "app", &opening(&["libcuda.so.1", "libOpenCL.so.1"]), "-ldl");
    check(&sandbox, "app").exits(3).says("app may open libOpenCL.so.1 or libcuda.so.1");
    sandbox.run(&["check", "--program", "app", "--waive", "program.device"]).exits(0);
    // Under `--auto` the program starts, and its own status comes back.
    sandbox.run(&["run", "--auto", "--", "./app"]).exits(1).complains("app may open");
    check(&sandbox.with_cuda(), "app").exits(0);
}

#[test]
fn names_that_have_nothing_to_do_with_computing_wake_no_driver() {
    let sandbox = Sandbox::new().with_cuda().logging();
    compile_library(&sandbox, "libtheme.so", "int colour;", "");
    let source = opening(&["libtheme.so", "libnowhere.so.3", "libnvidia-ml.so.1"]);
    compile_program(&sandbox, "app", &source, "-ldl -Wl,-rpath,'$ORIGIN'");
    assert_eq!(sandbox.run(&["run", "--auto", "--", "./app"]).exits(0).stderr, "");
    // A program that never opens a library only mentions the name.
    compile_program(&sandbox, "manual", r#"int main(void) { puts("libcuda.so.1"); }"#, "");
    check(&sandbox, "manual").exits(0).never_says("CUDA");
    assert_eq!(sandbox.logged(), []);
}

#[test]
fn auto_searches_a_program_with_much_data_only_if_it_has_a_section_of_gpu_code() {
    let sandbox = Sandbox::new();
    let bulky = format!("const char bulk[9 << 20] = {{1}};\n{}", opening(&["libcuda.so.1"]));
    compile_program(&sandbox, "app", &bulky, "-ldl");
    check(&sandbox, "app").exits(3);
    assert_eq!(sandbox.run(&["run", "--auto", "--", "./app"]).exits(1).stderr, "");
    compile_program(&sandbox, "app", &format!("{bulky}\n{}", gpu_code()), "-ldl");
    sandbox.run(&["run", "--auto", "--", "./app"]).exits(125).complains("app has CUDA code");
}

#[test]
fn a_named_plug_in_is_judged_by_its_code_and_its_libraries() {
    let sandbox = Sandbox::new();
    compile_library(&sandbox, "parts/libhelper.so", "int helper;", "");
    compile_library(&sandbox, "parts/fast.so", &gpu_code(), "parts/libhelper.so -Wl,-rpath,'$ORIGIN'");
    compile_library(
        &sandbox,
        "parts/libcore.so",
        &opening(&["fast.so"]).replace("main", "work"),
        "-Wl,-rpath,'$ORIGIN'",
    );
    compile_program(
        &sandbox,
        "app",
        "int main(void) { return work(); }",
        "parts/libcore.so -ldl -Wl,-rpath,'$ORIGIN/parts'",
    );
    sandbox.shell("./app").exits(0);
    check_for(&sandbox, "app", &machine("9.0", "13.0")).exits(0);
    check_for(&sandbox, "app", &machine("7.5", "13.0"))
        .exits(3)
        .says("app may open parts/fast.so")
        .says("7.5");
    sandbox.shell("rm parts/libhelper.so; ./app").exits(1);
    check_for(&sandbox, "app", &machine("9.0", "13.0")).exits(3).says("fast.so needs libhelper.so");
}

#[test]
fn ggml_finds_its_plug_ins_in_its_own_folder_beside_the_program_and_through_a_variable() {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("backends");
    let registry = format!("const char *ggml_backend_load_all(void) {{ return \"{}\"; }}", folder.display());
    compile_library(&sandbox, "bin/libggml.so.0", &registry, "");
    let source = "int main(void) { ggml_backend_load_all(); }";
    compile_program(&sandbox, "bin/chat", source, "bin/libggml.so.0 -Wl,-rpath,'$ORIGIN'");
    compile_library(&sandbox, "bin/libggml-cpu-haswell.so", "int ggml_backend_score;", "");
    let on = |sandbox: &Sandbox, capability| check_for(sandbox, "bin/chat", &machine(capability, "13.0"));
    on(&sandbox, "7.0").exits(0);

    cuda_plug_in(&sandbox, "backends", 13, "-Wl,-rpath,'$ORIGIN'");
    on(&sandbox, "7.5").exits(1).says("backends/libggml-cuda.so");
    on(&sandbox, "9.0").exits(0);
    sandbox.shell("mv backends/libggml-cuda.so bin").exits(0);
    on(&sandbox, "9.0").exits(1).says("libggml-cuda.so needs libcudart.so.13").says("[library-missing]");
    sandbox.write("bin/libggml-cuda.so", "");
    on(&sandbox, "9.0").exits(1).says("is empty");

    sandbox.shell("rm bin/libggml-cuda.so").exits(0);
    cuda_plug_in(&sandbox, "elsewhere", 13, "-Wl,-rpath,'$ORIGIN'");
    on(&sandbox.env("GGML_BACKEND_PATH", "elsewhere/libggml-cuda.so"), "7.5").exits(1);
}

#[test]
fn ollama_needs_one_folder_of_plug_ins_that_suits_the_machine() {
    let sandbox = Sandbox::new();
    compile_program(&sandbox, "bin/ollama", PLAIN_MAIN, "");
    let on =
        |sandbox: &Sandbox, capability, cuda| check_for(sandbox, "bin/ollama", &machine(capability, cuda));
    on(&sandbox, "9.0", "13.0").exits(0).says("it will use the CPU");

    // Only the search path that Ollama gives its child leads to the runtime.
    cuda_plug_in(&sandbox, "lib/ollama/cuda_v13", 13, "");
    on(&sandbox, "9.0", "13.0").exits(0);
    on(&sandbox, "7.0", "13.0").exits(1).says("[no-kernel-image]");
    on(&sandbox, "8.0", "12.2").exits(1).says("[driver-too-old]");

    compile_library(&sandbox, "lib/ollama/cuda_v12/libcudart.so.12", "int runtime;", "");
    compile_library(
        &sandbox,
        "lib/ollama/cuda_v12/libggml-cuda.so",
        "int plug_in;",
        "lib/ollama/cuda_v12/libcudart.so.12",
    );
    on(&sandbox, "8.0", "12.2").exits(0);
    on(&sandbox, "8.0", "11.8").exits(1);
    on(&sandbox.env("OLLAMA_LLM_LIBRARY", "cuda_v13"), "8.0", "12.2").exits(1);
}

#[test]
fn ollama_falls_back_on_vulkan_only_where_that_is_turned_on() {
    let sandbox = Sandbox::new();
    compile_program(&sandbox, "bin/ollama", PLAIN_MAIN, "");
    cuda_plug_in(&sandbox, "lib/ollama/cuda_v13", 13, "");
    compile_library(&sandbox, "link/libvulkan.so.1", "int loader;", "");
    compile_library(&sandbox, "lib/ollama/vulkan/libggml-vulkan.so", "int plug_in;", "link/libvulkan.so.1");
    let on = |kind: &str, variable: &str| {
        let device =
            json!({"facts": {"version": "1.3", "type": kind, "features": ["storageBuffer16BitAccess"]}});
        let mut machine = machine("7.0", "13.0");
        machine["backends"]["vulkan"] =
            json!({"status": "ok", "platforms": [{"facts": {"version": "1.3"}, "devices": [device]}]});
        sandbox.write("machine.json", machine.to_string());
        sandbox.shell(&format!("{variable} gpugate check --program bin/ollama --from machine.json"))
    };
    on("discrete", "").exits(1).never_says("Vulkan");
    on("discrete", "OLLAMA_VULKAN=1").exits(0);
    sandbox.write("lib/ollama/llama-server", "");
    on("discrete", "").exits(0);
    on("discrete", "OLLAMA_VULKAN=0").exits(1);
    on("cpu", "").exits(1).says("ggml needs a GPU");
}

#[test]
fn an_api_that_only_a_library_for_all_machines_links_is_not_asked_for() {
    let sandbox = Sandbox::new().with_cuda().logging().env("CUDA_VISIBLE_DEVICES", "");
    let linking = |path: &str, library: &str| {
        compile_program(&sandbox, path, PLAIN_MAIN, &format!("{library} -Wl,-rpath,'$ORIGIN'"));
    };
    compile_library(&sandbox, "libscale.so", "int scale;", "lib/libcuda.so.1");
    compile_library(&sandbox, "libavfilter.so.8", "int filter;", "libscale.so -Wl,-rpath,'$ORIGIN'");
    linking("player", "libavfilter.so.8");
    linking("blender", "libscale.so");
    linking("scaler", "libavfilter.so.8 libscale.so");
    check(&sandbox, "player").exits(0);
    check(&sandbox, "blender").exits(0).says("blender works without a GPU");
    assert_eq!(sandbox.logged(), []);
    check(&sandbox, "scaler").exits(1).says("libscale.so links");
    // It does not start where the driver's library is missing.
    let without_driver = json!({"schema": 1, "backends": {"cuda": {"status": "absent"}}});
    check_for(&sandbox, "player", &without_driver).exits(1);
}
