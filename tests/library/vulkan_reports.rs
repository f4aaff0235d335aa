//! Tests of pasted reports of Vulkan.

use serde_json::{Value, json};

use crate::common::Run;
use crate::common::pasted::*;

fn report(name: &str) -> String {
    pasted(&format!("{name}.txt"))
}

/// Judges a paste by one rule on a Vulkan device.
fn rule(text: &str, rule: &str) -> Run {
    judge_by_rule(&format!("vulkan.device.{rule}"), text)
}

/// Gives the Vulkan part of a paste's snapshot.
fn backend(text: &str) -> Value {
    only_machine(text)["backends"]["vulkan"].take()
}

#[test]
fn a_full_report_gives_every_kind_of_fact() {
    let text = report("h200/vulkaninfo");
    let facts = &backend(&text)["platforms"][0]["devices"][0]["facts"];
    let expected = json!({
        "name": "NVIDIA H200", "type": "discrete", "version": "1.4.312", "driver_version": "580.178.04",
        "uuid": "11111111-2222-3333-4444-555555555555", "memory": 150_754_820_096_u64, "subgroup_size": 32,
        "conformance_version": "1.4.1.3", "max_compute_work_group_size_z": 64, "point_size_range_max": 2047.94,
        "min_texel_offset": -8.0, "framebuffer_color_sample_counts": ["1", "2", "4", "8"],
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&facts[key], value, "{key}");
    }
    for (wanted, code) in [
        ("min_texel_offset <= -8", 0),
        ("min_texel_offset < -8", 1),
        ("point_size_granularity <= 0.0625", 0),
        ("point_size_granularity <= 0.06", 1),
        ("subgroup_supported_operations has clustered", 0),
        // The H200 has it, and this vulkaninfo cannot name it.
        ("subgroup_supported_operations has rotate", 3),
        ("queues has optical_flow", 0),
        ("queues has video_decode", 0),
        ("queues has protected", 1),
        ("features has shaderFloat16", 0),
        ("features has textureCompressionETC2", 1),
    ] {
        rule(&text, wanted).exits(code);
    }
    for profile in ["llama.cpp-ggml-0.21-vulkan", "vkd3d-proton-3.0", "wgpu-31.0"] {
        judge_by_builtin(profile, &text).exits(0);
    }
    judge_by_builtin("vulkan-1.4", &text).exits(0).says("loader is older");
}

#[test]
fn a_huge_or_tiny_limit_keeps_its_value() {
    for (stated, met, missed) in [("1e+10", ">= 1e10", ">= 1e12"), ("1e-12", "> 0", "<= 1e-13")] {
        let text = report("h200/vulkaninfo").replacen("2047.94", stated, 1);
        let facts = &backend(&text)["platforms"][0]["devices"][0]["facts"];
        assert_eq!(facts["point_size_range_max"], stated.parse::<f64>().unwrap());
        rule(&text, &format!("point_size_range_max {met}")).exits(0);
        rule(&text, &format!("point_size_range_max {missed}")).exits(1);
    }
}

#[test]
fn a_feature_that_is_newer_than_vulkaninfo_is_unknown() {
    let text = report("h200/vulkaninfo");
    rule(&text, "features has maintenance5")
        .exits(3)
        .says("it is not stated whether features has maintenance5");
    rule(&text, "features has maintenance5 textureCompressionETC2")
        .exits(1)
        .says("lacks textureCompressionETC2\n");
    // NVIDIA's feature of the same name is another.
    let text =
        format!("{text}VkPhysicalDeviceCooperativeMatrixFeaturesNV:\n---\n\tcooperativeMatrix = true\n");
    rule(&text, "features has cooperativeMatrixNV").exits(0);
    rule(&text, "features has cooperativeMatrix").exits(3);
    judge_text("vulkan.device.features.none_of = ['maintenance5']", &text).exits(3);
}

#[test]
fn what_a_summary_leaves_out_is_unknown() {
    let text = report("h200/vulkaninfo-summary");
    judge_by_builtin("vulkan-gpu", &text).exits(0);
    for wanted in ["memory >= 1 GiB", "features has shaderFloat64", "extensions has VK_KHR_swapchain"] {
        rule(&text, wanted).exits(3).says("`vulkaninfo`");
    }
    rule(&text, "vendor_id = 0x1002").exits(1);
}

#[test]
fn a_summary_and_a_full_report_are_one_machine_in_either_order() {
    let (summary, full) = (report("h200/vulkaninfo-summary"), report("h200/vulkaninfo"));
    assert_eq!(backend(&format!("{summary}{full}")), backend(&full));
    assert_eq!(backend(&format!("{full}{summary}")), backend(&full));
    judge_by_builtin("vulkan", &format!("{summary}{}", report("vulkan-gpu-and-cpu")))
        .says("read as 2 machines");
}

#[test]
fn a_pasted_summary_gives_what_a_clean_one_does() {
    let text = report("vulkan-gpu-and-cpu");
    let each_line = |prefix: &str| text.lines().map(|line| format!("{prefix}{line}\r\n")).collect::<String>();
    for paste in [
        each_line("> "),
        each_line("2026-12-01T10:00:00Z app[1]: "),
        format!("I get this:\n```\n{text}```\nAny idea what is wrong here?\n"),
        text.replace('\n', " ") + "\n",
        text.replace("GPU1:", "MESA-INTEL: warning: Performance support disabled\nGPU1:"),
    ] {
        assert_eq!(backend(&paste), backend(&text), "{paste}");
    }
}

#[test]
fn a_cut_credits_no_device_with_anothers_facts() {
    let text = report("vulkan-gpu-and-cpu");
    let (start, end) = (text.find("\tdeviceType").unwrap(), text.rfind("\tdeviceType").unwrap());
    let mixed = "vulkan.device = { vendor_id = 0x8086, type = 'cpu' }";
    judge_text(mixed, &text).exits(1);
    for mark in ["...", "<snip>", "and then for the second one"] {
        judge_text(mixed, &format!("{}{mark}\n{}", &text[..start], &text[end..])).exits(3);
    }
    let full = report("h200/vulkaninfo");
    for (end, wanted) in
        [("VK_KHR_swapchain ", "extensions has VK_KHR_swapchain"), ("memoryHeaps[1]", "memory < 1 TiB")]
    {
        rule(&format!("{}\n[...]\n", &full[..full.find(end).unwrap()]), wanted).exits(3);
    }
    rule(&full[..full.find("VkPhysicalDeviceMemoryProperties").unwrap()], "type = cpu").exits(3);
    judge_by_builtin("vulkan", &full[..full.find("GPU0").unwrap()]).exits(3);
}

#[test]
fn the_oldest_form_is_read() {
    let text = "GPU0\nVkPhysicalDeviceProperties:\n===\n\tapiVersion     = 0x400041  (1.0.65)\n\
        \tdriverVersion  = 1637203968 (0x6195c000)\n\tvendorID = 0x10de\n\tdeviceType = DISCRETE_GPU\n\tdeviceName = Old\n\
        \tVkPhysicalDeviceLimits:\n\t\tmaxComputeWorkGroupSize[0] = 1536\n\t\tmaxComputeWorkGroupSize[1] = 1024\n\
        \t\tmaxComputeWorkGroupSize[2] = 64\n\t\tminTexelGatherOffset =-32\n\t\tstrictLines = 1\n";
    let facts = &backend(text)["platforms"][0]["devices"][0]["facts"];
    let keys = [
        "version",
        "driver_version",
        "type",
        "max_compute_work_group_size_y",
        "min_texel_gather_offset",
        "strict_lines",
    ];
    assert_eq!(
        json!(keys.map(|key| &facts[key])),
        json!(["1.0.65", "390.87.0", "discrete", 1024, -32.0, true])
    );
}

#[test]
fn an_export_describes_one_device_of_a_machine_that_may_have_more() {
    let device = json!({
        "extensions": {"VK_KHR_shader_float16_int8": 1},
        "features": {"VkPhysicalDeviceFloat16Int8FeaturesKHR": {"shaderFloat16": true, "shaderInt8": false}},
        "properties": {"VkPhysicalDeviceProperties": {"vendorID": 4098, "apiVersion": 4_198_400}},
    });
    let export = json!({
        "$schema": "https://schema.khronos.org/vulkan/profiles-0.8-latest.json#",
        "capabilities": {"device": device}, "profiles": {"VP_VULKANINFO_X": {"label": "Radeon X driver 2.0.1 on Windows 10"}},
    });
    rule(&export.to_string(), "features has shaderFloat16").exits(0).says("device: Radeon X");
    rule(&export.to_string(), "features has shaderInt8")
        .exits(3)
        .says("INVALID device: features lacks shaderInt8");
}

#[test]
fn llama_cpps_lines_list_the_devices_that_it_took() {
    let text = "ggml_vulkan: Found 2 Vulkan devices:\n\
        ggml_vulkan: 0 = Arc(TM) A380 (DG2) (Intel open-source Mesa driver) | uma: 0 | fp16: 1 | warp \
        size: 32 | shared memory: 65536 | matrix cores: none\n\
        ggml_vulkan: 1 = Radeon 780M (RADV PHOENIX) (radv) | uma: 1 | fp16: 1 | warp size: 64 | matrix cores: KHR_coopmat\n";
    rule(text, "type = integrated").exits(0).says("device: Arc(TM) A380 (DG2)\n");
    rule(text, "vendor_id = 0x10de").exits(3);
    let with_error = format!("{}ggml_vulkan: No devices found.\n", report("vulkan-gpu-and-cpu"));
    judge_by_builtin("vulkan", &with_error).exits(1).says("found no Vulkan device");
}

#[test]
fn the_loaders_errors_fail_with_their_cause() {
    let noise = "ERROR: [Loader Message] Code 0 : libXext.so.6: cannot open shared object file: No such file or directory\n";
    let fatal =
        "ERROR at ./vulkaninfo/vulkaninfo.h:674:vkCreateInstance failed with ERROR_INCOMPATIBLE_DRIVER\n";
    judge_by_builtin("vulkan", &format!("{noise}{fatal}"))
        .exits(1)
        .says("Install the package that has libXext.so.6");
    judge_by_builtin("vulkan", &format!("{noise}{}", report("vulkan-gpu-and-cpu"))).exits(0);
    let broken = "ERROR at vulkaninfo.h:1:vkCreateDevice failed with ERROR_INITIALIZATION_FAILED\n";
    judge_by_builtin("vulkan", &format!("{}{broken}", report("vulkan-gpu-and-cpu")))
        .exits(1)
        .says("vkCreateDevice");
    judge_by_builtin(
        "vulkan",
        "app: error while loading shared libraries: libvulkan.so.1: cannot open shared object file\n",
    )
    .exits(1)
    .says("libvulkan1");
}

#[test]
fn half_a_flag_leaves_the_set_unknown() {
    let text = report("h200/vulkaninfo");
    let whole = "QUEUE_GRAPHICS | QUEUE_COMPUTE | QUEUE_TRANSFER | QUEUE_SPARSE_BINDING";
    assert!(text.contains(whole));
    for cut in [
        "QUEUE_GRAPHICS |",
        "QUEUE_GRAPHICS | QUE",
        "QUEUE_GRAPHICS | QUEUE_SPARSE",
        "QUEUE_GRAPHICS | QUEUE_SPARSE_",
        "QUEUE_GRAPHICS_BIT | QUEUE_COMPUTE",
        "GRAPHICS | COMP",
    ] {
        rule(&text.replace(whole, cut), "queues has protected").exits(3);
    }
    rule(&text.replace(whole, "QUEUE_GRAPHICS | QUEUE_NEWER"), "queues has protected").exits(1);
    let cut = text.replace("SUBGROUP_FEATURE_ARITHMETIC_BIT", "SUBGROUP_FEATURE_ARITH");
    rule(&cut, "subgroup_supported_operations has arithmetic").exits(3);
}

#[test]
fn every_device_of_a_grep_and_of_an_early_llama_cpp_is_read() {
    let names = |text: &str| -> Vec<Value> {
        let devices = backend(text)["platforms"][0]["devices"].clone();
        devices.as_array().unwrap().iter().map(|device| device["facts"]["name"].clone()).collect()
    };
    assert_eq!(names("\tdeviceName   = A\n\tdeviceName   = B\n\tdeviceName   = A\n"), ["A", "B"]);
    let two = "apiVersion = 1.3.1\ndeviceName = A\napiVersion = 1.1.1\ndeviceName = B\n";
    assert_eq!(backend(two)["platforms"][0]["devices"][1]["facts"]["version"], "1.1.1");
    assert_eq!(names("ggml_vulkan: Using A (RADV NAVI31) | fp16: 1 | warp size: 64\n"), ["A (RADV NAVI31)"]);
    assert_eq!(
        names("ggml_vulkan: Found 1 Vulkan devices:\nVulkan0: A | uma: 0 | fp16: 1 | warp size: 64\n"),
        ["A"]
    );
}
