//! Tests of SPIR-V shaders, and of programs that link Vulkan.

use serde_json::{Value, json};

use crate::common::pasted::{only_machine, pasted};
use crate::support::*;

/// Gives the path of a shader in `fixtures/spirv/`.
fn shader(name: &str) -> String {
    fixture(&format!("spirv/{name}.spv"))
}

fn shader_bytes(name: &str) -> Vec<u8> {
    std::fs::read(shader(name)).unwrap()
}

#[test]
#[ignore = "needs the Vulkan loader, and Debian 12's lavapipe"]
fn each_shader_gets_lavapipes_verdict() {
    let sandbox = Sandbox::new().with_lavapipe();
    for name in ["plain", "fp64", "int64-atomics", "storage16", "subgroup-arithmetic"] {
        sandbox.run(&["check", "--binary", &shader(name)]).exits(0);
    }
    for (name, missing) in [
        ("cooperative-matrix", "cooperativeMatrix"),
        ("ray-query", "rayQuery"),
        ("subgroup-clustered", "VK_SUBGROUP_FEATURE_CLUSTERED_BIT"),
        ("workgroup-2048", "maxComputeWorkGroupInvocations >= 2048"),
    ] {
        sandbox.run(&["check", "--binary", &shader(name)]).exits(1).says(missing).says("feature-missing");
    }
}

#[test]
fn a_report_decides_only_what_it_states() {
    let check =
        |name, report| Sandbox::new().run(&["check", "--binary", &shader(name), "--from", &fixture(report)]);
    check("plain", "reports/h200/vulkaninfo-summary.txt").exits(0);
    check("fp64", "reports/h200/vulkaninfo-summary.txt").exits(3);
    check("fp64", "reports/h200/vulkaninfo.txt").exits(0);
    check("workgroup-2048", "reports/h200/vulkaninfo.txt").exits(1);
}

#[test]
fn inspect_shows_what_a_shader_declares() {
    let sandbox = Sandbox::new();
    let shown = sandbox.run(&["inspect", &shader("ray-query"), "--format", "json"]).exits(0).json();
    let declared = &shown["binaries"][0]["shaders"][0];
    assert_eq!(
        json!([
            declared["spirv_version"],
            declared["capabilities"],
            declared["extensions"],
            declared["workgroup_sizes"]
        ]),
        json!(["1.5", ["Shader", "RayQueryKHR"], ["SPV_KHR_ray_query"], ["64x1x1"]])
    );
    let swapped: Vec<u8> =
        shader_bytes("fp64").chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    sandbox.write("big.spv", swapped).run(&["inspect", "big.spv"]).exits(0).says("needs: shaderFloat64");
}

#[test]
fn every_shader_of_a_folder_has_to_load_unless_it_is_optional() {
    let report = fixture("reports/h200/vulkaninfo.txt");
    let sandbox = Sandbox::new();
    sandbox
        .write("shaders/a.spv", shader_bytes("plain"))
        .write("shaders/wide.spv", shader_bytes("workgroup-2048"));
    let check = |build: &str| {
        sandbox
            .write("p.toml", format!("[vulkan.build]\n{build}"))
            .run(&["check", "p.toml", "--from", &report])
    };
    check("files = ['shaders']").exits(1).says("wide.spv needs");
    check("files = ['shaders']\noptional = ['wide*']").exits(0);
    check("targets = ['spirv1.6', 'Float64', '32x32x1']").exits(0);
    check("targets = ['Flaot64']").exits(2).complains("did you mean `Float64`");
    sandbox
        .shell(&format!("gpugate init --binary shaders >p.toml && gpugate check p.toml --from {report}"))
        .exits(1);
    sandbox.write("shaders/wide.spv", "");
    check("files = ['shaders']").exits(3).says("wide.spv cannot be read");
}

#[test]
fn no_truncated_shader_is_read() {
    let (sandbox, whole) = (Sandbox::new(), shader_bytes("fp64"));
    for length in (4..whole.len()).step_by(44).chain([whole.len() - 4, whole.len() - 1]) {
        sandbox
            .write("cut.spv", &whole[..length])
            .run(&["inspect", "cut.spv"])
            .exits(2)
            .complains("truncated or damaged");
    }
}

#[test]
fn beside_cuda_code_shaders_are_an_alternative_on_a_gpu() {
    let with_both = |sandbox: Sandbox| {
        sandbox.write("app/a.spv", shader_bytes("fp64"));
        sandbox.write("app/kernels", cuda_binary("sass80"));
        sandbox
    };
    let check = |sandbox: Sandbox, more: &[&str]| {
        with_both(sandbox).run(&[&["check", "--binary", "app"], more].concat())
    };
    let h200 = fixture("reports/h200/vulkaninfo.txt");
    check(Sandbox::new(), &["--from", &h200]).exits(0);
    check(Sandbox::new(), &["cuda", "--from", &h200]).exits(3);
    // A machine that is known only by its CUDA is judged by that alone.
    check(Sandbox::new(), &["--from", &fixture("reports/h100/smi.txt")]).exits(1);
    let as_a_cpu = std::fs::read_to_string(&h200).unwrap().replace("DISCRETE_GPU", "CPU");
    let sandbox = Sandbox::new();
    sandbox.write("cpu.txt", as_a_cpu);
    check(sandbox, &["--from", "cpu.txt"]).exits(1);
    with_both(Sandbox::new()).run(&["init", "--binary", "app"]).exits(0).never_says("vulkan");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs a 32-bit glibc"]
fn a_32_bit_program_gets_other_drivers_than_the_probe() {
    let sandbox = Sandbox::new().with_vulkan("name=A");
    sandbox
        .write("loader.c", "void vkCall(void) {}")
        .write("app.c", "void vkCall(void); void _start(void) { vkCall(); }");
    let build = "mkdir lib32 && cc -m32 -nostdlib -shared -fPIC loader.c -o lib32/libvulkan.so.1 &&
        cc -m32 -nostdlib app.c -o app -Llib32 -l:libvulkan.so.1";
    sandbox.shell(build).exits(0);
    let check = "LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$PWD/lib32 gpugate check --program app";
    sandbox.shell(check).exits(3).says("32-bit Vulkan drivers");
    sandbox.shell(&format!("{check} --waive program.driver")).exits(0);
}

#[test]
fn a_program_on_ggml_needs_what_ggml_does() {
    let sandbox = Sandbox::new().with_vulkan("type=4");
    sandbox.write("ggml.c", "void vkGetInstanceProcAddr(void); void ggml(void) { vkGetInstanceProcAddr(); }");
    sandbox.write("app.c", "void ggml(void); int main(void) { ggml(); }");
    let build = "cc -shared -fPIC ggml.c -o lib/libggml-vulkan.so -Llib -l:libvulkan.so.1 && \
                 cc app.c -o app -Llib -lggml-vulkan";
    sandbox.shell(build).exits(0);
    sandbox.run(&["check", "--program", "app"]).exits(1).says("ggml needs a GPU");
    sandbox.run(&["check", "--program", "app", "--from", &fixture("reports/h200/vulkaninfo.txt")]).exits(0);
}

#[test]
fn a_program_that_links_the_loader_needs_a_device() {
    for (settings, code) in [("name=A", 0), ("create=segfault", 3)] {
        let sandbox = Sandbox::new().with_vulkan(settings);
        sandbox
            .write("app.c", "void vkGetInstanceProcAddr(void); int main(void) { vkGetInstanceProcAddr(); }");
        sandbox.shell("cc app.c -o app -Llib -l:libvulkan.so.1").exits(0);
        sandbox.run(&["check", "--program", "app"]).exits(code).says("backend: Vulkan");
        sandbox.write("none.json", r#"{"schema": 1, "backends": {"vulkan": {"status": "absent"}}}"#);
        sandbox
            .run(&["check", "--program", "app", "--from", "none.json"])
            .exits(1)
            .says("app links libvulkan.so.1");
        sandbox.run(&["check", "--binary", "app"]).exits(2).complains("use --program");
    }
}

#[test]
fn each_stages_workgroup_and_shared_memory_have_their_own_limits() {
    let full = std::fs::read_to_string(fixture("reports/h200/vulkaninfo.txt")).unwrap();
    let summary = std::fs::read_to_string(fixture("reports/h200/vulkaninfo-summary.txt")).unwrap();
    let check = |name, report: &str| {
        Sandbox::new().run_with_input(&["check", "--binary", &shader(name), "--from", "-"], report.as_bytes())
    };
    check("mesh-512", &full).exits(1).says("maxMeshWorkGroupInvocations >= 512");
    check("task-128", &full).exits(0);
    let narrow =
        full.replace("maxTaskWorkGroupInvocations           = 128", "maxTaskWorkGroupInvocations = 64");
    check("task-128", &narrow).exits(1).says("maxTaskWorkGroupInvocations >= 128");
    check("shared-64k", &full).exits(1).says("maxComputeSharedMemorySize >= 65536");
    check("shared-64k", &full.replace("= 49152", "= 65536")).exits(0).never_says("shared memory");
    check("shared-64k", &summary).exits(3);
    check("shared-sized", &full).exits(0).says("does not fix its size");
    check("shared-sized", &full.replace("= 49152", "= 128")).exits(3);
    check("shared-vec3", &full).exits(3).says(">= 64000 for its shared memory if the driver pads it");
    check("shared-vec3", &full.replace("= 49152", "= 64000")).exits(0);
    for name in ["mesh-512", "shared-64k"] {
        let (shader, report) = (shader(name), fixture("reports/h200/vulkaninfo.txt"));
        let script = format!(
            "cp {shader} a.spv; gpugate init --binary a.spv >p.toml && gpugate check p.toml --from {report}"
        );
        Sandbox::new().shell(&script).exits(1).says("a.spv needs");
    }
}

#[test]
fn a_pass_on_one_backends_code_warns_of_the_others() {
    let sandbox = Sandbox::new().with_vulkan("name=A");
    sandbox.write("app/a.spv", shader_bytes("vertex"));
    sandbox.write("app/kernels", cuda_binary("sass80"));
    let check = |more: &[&str]| sandbox.run(&[&["check", "--binary", "app"], more].concat());
    let warning = "CUDA code in app does not run here";
    // A shader that only draws cannot stand in for kernels.
    check(&[]).exits(3).says(warning);
    check(&["--waive", "binary.other_code"]).exits(0);

    sandbox.write("app/a.spv", shader_bytes("plain"));
    check(&[]).exits(0).says(warning).says("name the profile `cuda`");
    check(&["--format", "brief"]).exits(0).says(warning);
    check(&["--strict"]).exits(1).says(warning);
    check(&["--strict", "--waive", "binary.other_code"]).exits(0);
    check(&["--strict", "vulkan"]).exits(0).never_says(warning);
    check(&["cuda"]).exits(1);
    check(&["--strict", "--from", &fixture("reports/h200/vulkaninfo.txt")]).exits(3).says("app may not run");
    sandbox.run(&["run", "--binary", "app", "--", "true"]).exits(0).complains(warning);
    // The program would choose CUDA where that lists a GPU.
    sandbox.with_gpus("cc=75").run(&["check", "--binary", "app"]).exits(3).says(warning);
}

/// Judges a shader on the H200, with some of its facts replaced.
fn on_h200(name: &str, changes: Value) -> Run {
    let sandbox = Sandbox::new();
    let mut snapshot = only_machine(&pasted("h200/vulkaninfo.txt"));
    let facts = &mut snapshot["backends"]["vulkan"]["platforms"][0]["devices"][0]["facts"];
    *facts = with(facts.take(), changes);
    sandbox
        .run_with_input(&["check", "--binary", &shader(name), "--from", "-"], snapshot.to_string().as_bytes())
}

#[test]
fn a_capability_counts_only_for_the_uses_and_stages_that_the_device_allows() {
    on_h200("subgroup-vertex", json!({})).exits(0);
    let two_stages = json!({"subgroup_supported_stages": ["fragment", "compute"]});
    on_h200("subgroup-vertex", two_stages.clone()).exits(1).says("VK_SHADER_STAGE_VERTEX_BIT");
    on_h200("subgroup-arithmetic", two_stages).exits(0);

    let only_buffers = json!({"features": ["shaderInt64", "shaderBufferInt64Atomics"]});
    on_h200("int64-atomics", only_buffers.clone()).exits(0).never_says("note");
    on_h200("shared-atomics", only_buffers)
        .exits(1)
        .says("shaderSharedInt64Atomics for its atomics on shared");

    let flushing = |doubles: bool| {
        json!({
            "shader_denorm_flush_to_zero_float32": true,
            "shader_denorm_flush_to_zero_float64": doubles,
        })
    };
    on_h200("flush-doubles", flushing(true)).exits(0);
    on_h200("flush-doubles", flushing(false)).exits(1).says("shaderDenormFlushToZeroFloat64");
}

#[test]
fn push_constants_are_measured_by_their_offsets_and_strides() {
    on_h200("push-264", json!({"max_push_constants_size": 264})).exits(0);
    on_h200("push-264", json!({})).exits(1).says("maxPushConstantsSize >= 264");
    let (shader, report) = (shader("push-264"), fixture("reports/h200/vulkaninfo.txt"));
    let script = format!(
        "cp {shader} a.spv; gpugate init --binary a.spv >p.toml && gpugate check p.toml --from {report}"
    );
    Sandbox::new().shell(&script).exits(1);
}

#[test]
fn a_cooperative_matrix_needs_a_shape_that_the_device_offers() {
    let features = ["shaderFloat16", "storageBuffer16BitAccess", "vulkanMemoryModel", "cooperativeMatrix"];
    let unlisted = json!({"features": features, "unstated_features": []});
    let listed =
        with(unlisted.clone(), json!({"cooperative_matrices": ["16x16x8:float16:float16:float16:float16"]}));
    on_h200("cooperative-matrix-16", unlisted).exits(3).says("not known to offer");
    on_h200("cooperative-matrix-16", listed.clone()).exits(0);
    on_h200("cooperative-matrix", listed).exits(1).says("8x8 float16 as the accumulator");
}

#[test]
fn under_from_the_loaders_version_says_which_functions_it_has() {
    let sandbox = Sandbox::new();
    for (function, binding, code) in
        [("vkCmdBeginRendering", "now", 0), ("vkMapMemory2", "now", 1), ("vkMapMemory2", "lazy", 3)]
    {
        sandbox.write("loader.c", format!("void {function}(void) {{}}"));
        sandbox.write("app.c", format!("void {function}(void); int main(void) {{ {function}(); }}"));
        let build =
            "cc -shared -fPIC loader.c -o lib/libvulkan.so.1 && cc app.c -o app -Llib -l:libvulkan.so.1";
        sandbox.shell(&format!("{build} -Wl,-z,{binding} && rm lib/libvulkan.so.1")).exits(0);
        sandbox
            .run(&["check", "--program", "app", "--from", &fixture("reports/h200/vulkaninfo.txt")])
            .exits(code);
    }
}
