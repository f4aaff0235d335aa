//! Tests of the causes for which Vulkan lists no GPU.

use crate::support::*;

/// Gives the codes of the causes of a live check, and asserts that an anonymized snapshot gives the same.
#[track_caller]
fn causes(sandbox: &Sandbox, code: i32) -> Vec<String> {
    let codes = |script| sandbox.shell(script).exits(code).cause_codes();
    let live = codes("gpugate check vulkan-gpu --format json --timeout 3s");
    // The host's facts are those of the real machine, which may be a container.
    let saved = r#"gpugate snapshot --anonymize --timeout 3s | sed 's/"container":true/"container":false/' |
        gpugate check vulkan-gpu --format json --from -"#;
    assert_eq!(live, codes(saved));
    live
}

/// Puts a GPU of this vendor on the PCI bus.
fn on_bus(sandbox: Sandbox, vendor: &str) -> Sandbox {
    let device = "root/sys/bus/pci/devices/0000:03:00.0";
    sandbox.write(&format!("{device}/class"), "0x030000\n").write(&format!("{device}/vendor"), vendor);
    sandbox
}

fn only_a_cpu() -> Sandbox {
    Sandbox::new().with_vulkan("name=llvmpipe,type=4,vendor=65541")
}

#[test]
fn no_loader() {
    assert_eq!(causes(&Sandbox::new(), 1), ["no-driver"]);
    Sandbox::new().run(&["check", "vulkan"]).exits(1).says("libvulkan1");
}

#[test]
fn only_llvmpipe_beside_a_real_gpu() {
    let sandbox = on_bus(only_a_cpu(), "0x1002");
    assert_eq!(causes(&sandbox, 1), ["vulkan-driver-missing"]);
    sandbox.run(&["check", "vulkan-gpu"]).says("an AMD GPU, but Vulkan does not list it, only llvmpipe");
    // Where the GPU is listed, a failure is its own.
    on_bus(Sandbox::new().with_vulkan("name=A"), "0x1002")
        .run(&["check", "vulkan-1.4"])
        .exits(1)
        .never_says("cause");
}

#[test]
fn a_container_without_the_graphics_capability() {
    let sandbox = only_a_cpu().env("NVIDIA_DRIVER_CAPABILITIES", "compute,utility");
    sandbox.write("root/.dockerenv", "");
    assert_eq!(causes(&sandbox, 1), ["container-without-gpu"]);
    sandbox.write("root/dev/nvidiactl", "");
    assert_eq!(causes(&sandbox, 1), ["container-without-graphics"]);
}

#[test]
fn nvidias_library_without_a_manifest() {
    let sandbox = on_bus(only_a_cpu(), "0x10de");
    std::fs::copy(sandbox.path("sdk/libvulkan.so"), sandbox.path("lib/libGLX_nvidia.so.0")).unwrap();
    assert_eq!(causes(&sandbox, 1), ["manifest-missing"]);
}

#[test]
fn a_denied_render_node() {
    let sandbox = on_bus(only_a_cpu(), "0x8086").denying("renderD128", 13);
    sandbox.write("root/dev/dri/renderD128", "");
    assert_eq!(causes(&sandbox, 1), ["no-permission"]);
}

#[test]
fn wsl() {
    let sandbox = only_a_cpu();
    sandbox.write("root/dev/dxg", "");
    assert_eq!(causes(&sandbox, 1), ["wsl-without-vulkan"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn manifests_that_are_missing_or_dangle() {
    assert_eq!(causes(&Sandbox::new().with_vulkan_loader(), 1), ["manifest-missing"]);
    let sandbox = Sandbox::new().with_vulkan_driver("gone", "/opt/gone/libvulkan_gone.so");
    assert_eq!(causes(&sandbox, 1), ["manifest-dangling"]);
    sandbox.run(&["check", "vulkan"]).says("gone.json names /opt/gone/libvulkan_gone.so");
    sandbox.with_mock_vulkan_driver("good", "name=A").run(&["check", "vulkan"]).exits(0);
    let sandbox = Sandbox::new().with_vulkan_loader();
    sandbox.write("share/vulkan/icd.d/cut.json", "{\"ICD\": ");
    assert_eq!(causes(&sandbox, 1), ["manifest-dangling"]);
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn bad_variables() {
    for (name, value, code) in [
        ("VK_DRIVER_FILES", "", "driver-variable"),
        ("VK_ICD_FILENAMES", "/etc/nvidia_icd.json", "driver-variable"),
        ("VK_LOADER_DRIVERS_SELECT", "nvidia*", "devices-hidden"),
    ] {
        assert_eq!(
            causes(&Sandbox::new().with_mock_vulkan_driver("good", "name=A").env(name, value), 1),
            [code],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_driver_that_crashes_or_hangs_is_named() {
    for (settings, code) in [("load=segfault", "driver-crashed"), ("list=hang", "driver-hung")] {
        let sandbox = Sandbox::new()
            .with_mock_vulkan_driver("good", "name=Healthy")
            .with_mock_vulkan_driver("bad", settings);
        let run = sandbox.run(&["check", "vulkan", "--timeout", "2s"]);
        run.exits(3)
            .says(code)
            .says("libbad.so")
            .says("bad.json away")
            .says("device: Healthy")
            .never_says("libgood");
    }
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_layer_that_crashes_or_hangs_is_named() {
    for settings in ["load=abort", "load=hang"] {
        let sandbox = Sandbox::new().with_mock_vulkan_driver("good", "name=A").with_mock_layer(settings);
        let run = sandbox.run(&["check", "vulkan", "--timeout", "2s"]);
        run.exits(3).says("layer-fault").says("VK_LAYER_MOCK_overlay").says("`NO_MOCK_LAYER=1`");
        sandbox.env("NO_MOCK_LAYER", "1").run(&["check", "vulkan"]).exits(0);
    }
}

#[test]
fn the_lack_of_a_gpu_is_no_cause_of_an_undecided_cpu() {
    let sandbox = only_a_cpu();
    sandbox
        .write("shaders/a.spv", std::fs::read(fixture("spirv/vertex.spv")).unwrap())
        .write("shaders/b.spv", "");
    sandbox.write("root/.dockerenv", "");
    sandbox.run(&["check", "--binary", "shaders"]).exits(3).never_says("lists no GPU");
    sandbox.run(&["check", "vulkan-gpu"]).exits(1).says("lists no GPU");
}
