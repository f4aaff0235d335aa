//! Tests of Khronos's JSON files of Vulkan profiles, judged on an H200's report.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::pasted::{only_machine, pasted};
use crate::support::*;

/// Makes a file whose one profile needs the capability blocks that `listed` names among `blocks`.
fn profile_file(listed: Value, blocks: Value) -> Value {
    json!({"profiles": {"VP_A": {"api-version": "1.3.999", "capabilities": listed}}, "capabilities": blocks})
}

fn check(sandbox: &Sandbox, named: &str) -> Run {
    // Reading the report takes far longer than reading its snapshot, so that is done once.
    static H200: LazyLock<String> =
        LazyLock::new(|| only_machine(&pasted("h200/vulkaninfo.txt")).to_string());
    sandbox.run_with_input(&["check", "--vulkan-profile", named, "--from", "-"], H200.as_bytes())
}

fn check_document(document: &Value) -> Run {
    check(Sandbox::new().write("vp.json", document.to_string()), "vp.json")
}

/// Checks a profile that needs just this block of capabilities.
fn check_block(block: Value) -> Run {
    check_document(&profile_file(json!(["only"]), json!({"only": block})))
}

#[test]
fn each_limit_is_compared_by_its_type() {
    for (limit, met, missed) in [
        ("maxPushConstantsSize", json!(256), json!(257)),
        ("minUniformBufferOffsetAlignment", json!(256), json!(16)),
        // Despite its name, more is better.
        ("minMemoryMapAlignment", json!(32), json!(128)),
        ("minTexelOffset", json!(-8), json!(-9)),
        ("pointSizeRange", json!([1, 2047.9375]), json!([0.5, 64])),
        ("pointSizeGranularity", json!(0.125), json!(0.1)),
        ("bufferImageGranularity", json!(4096), json!(1500)),
        ("maxComputeWorkGroupSize", json!([1024, 1024, 64]), json!([128, 128, 65])),
        ("framebufferColorSampleCounts", json!(["VK_SAMPLE_COUNT_8_BIT"]), json!(["VK_SAMPLE_COUNT_16_BIT"])),
    ] {
        let wanting = |value| {
            check_block(json!({"properties": {"VkPhysicalDeviceProperties": {"limits": {limit: value}}}}))
        };
        wanting(met).exits(0);
        wanting(missed).exits(1).says(limit);
    }
    let check_properties = |holder: &str, members| check_block(json!({"properties": {holder: members}}));
    check_properties(
        "VkPhysicalDeviceSubgroupProperties",
        json!({"supportedOperations": ["VK_SUBGROUP_FEATURE_ROTATE_BIT"]}),
    )
    .exits(3);
    let family = json!({"VkQueueFamilyProperties": {"queueFlags": ["VK_QUEUE_OPTICAL_FLOW_BIT_NV"]}});
    check_block(json!({"queueFamiliesProperties": [family]})).exits(0);
    check_properties("VkPhysicalDeviceProperties", json!({"vendorID": 4098})).exits(1);
    check_properties(
        "VkPhysicalDeviceSubgroupProperties",
        json!({"supportedOperations": ["VK_SUBGROUP_FEATURE_QUAD_BIT"]}),
    )
    .exits(0);
    check_properties(
        "VkPhysicalDeviceCustomBorderColorPropertiesEXT",
        json!({"maxCustomBorderColorSamplers": 32}),
    )
    .exits(0);
    check_properties(
        "VkPhysicalDeviceCustomBorderColorPropertiesEXT",
        json!({"maxCustomBorderColorSamplers": 99_999}),
    )
    .exits(1);
    check_properties("VkPhysicalDeviceShaderCorePropertiesAMD", json!({"shaderEngineCount": 1}))
        .exits(1)
        .says("absent");
}

#[test]
fn everything_that_is_missing_is_listed() {
    let run = check_block(json!({
        "extensions": {"VK_KHR_surface": 1, "VK_KHR_win32_surface": 1, "VK_AMD_gcn_shader": 1},
        "features": {"VkPhysicalDeviceFeatures": {"textureCompressionETC2": true, "shaderInt64": false}},
        "queueFamiliesProperties": [
            {"VkQueueFamilyProperties": {"queueFlags": ["VK_QUEUE_COMPUTE_BIT"], "queueCount": 16}},
            {"VkQueueFamilyProperties": {"queueFlags": ["VK_QUEUE_GRAPHICS_BIT"], "queueCount": 17}},
        ],
    }));
    run.exits(1).says("extensions lacks VK_AMD_gcn_shader, VK_KHR_win32_surface (VP_A)");
    run.says("features lacks textureCompressionETC2 (VP_A)").says("queueCount >= 17").never_says(">= 16");
}

#[test]
fn one_alternative_is_enough() {
    let blocks = json!({"amd": {"extensions": {"VK_AMD_gcn_shader": 1}}, "arm": {"extensions": {"VK_ARM_tensors": 1}}, "any": {}});
    check_document(&profile_file(json!([["amd", "any"]]), blocks.clone())).exits(0);
    check_document(&profile_file(json!(["any", ["amd", "arm"]]), blocks))
        .exits(1)
        .says("amd: lacks VK_AMD_gcn_shader")
        .says("VK_ARM_tensors");
}

#[test]
fn what_cannot_be_judged_is_no_pass() {
    check_block(json!({"features": {"VkPhysicalDeviceFeatures": {"shaderFlaot64": true}}}))
        .exits(3)
        .says("did you mean shaderFloat64");
    check_block(json!({"features": {"VkPhysicalDeviceFutureFeaturesKHR": {"future": true}}})).exits(3);
    check_block(json!({"videoProfiles": [{}]})).exits(3);
    let format = json!({"VkFormatProperties": {"bufferFeatures": ["VK_FORMAT_FEATURE_VERTEX_BUFFER_BIT"]}});
    check_block(json!({"formats": {"VK_FORMAT_R8_UNORM": format}})).exits(3).says("snapshot --full");
}

#[test]
fn required_profiles_come_from_the_same_folder() {
    let mut child = profile_file(json!([]), json!({}));
    child["profiles"]["VP_A"]["profiles"] = json!(["VP_B"]);
    let sandbox = Sandbox::new();
    check(sandbox.write("vp/a.json", child.to_string()), "vp/a.json")
        .exits(2)
        .complains("requires the profile VP_B");
    let parent =
        json!({"profiles": {"VP_B": {"api-version": "1.4.0", "capabilities": [], "profiles": ["VP_A"]}}});
    check(sandbox.write("vp/other.json", parent.to_string()), "vp/a.json")
        .exits(1)
        .says("the loader's version is 1.3.239");
}

#[test]
fn a_file_is_read_as_people_save_it_or_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    let profile = r#"{"api-version": "1.1.0", "label": "a, }", "capabilities": [],}"#;
    sandbox.write(
        "two.json",
        format!("\u{feff}{{\"profiles\": {{\"VP_A\": {profile},\r\n\"VP_B\": {profile},\r\n}}}}"),
    );
    check(&sandbox, "two.json#VP_B").exits(0);
    check(&sandbox, "two.json").exits(2).complains("VP_A, VP_B");
    check(&sandbox, "two.json#VP_b").exits(2).complains("did you mean VP_B");
    check(&sandbox, "none.json#VP_A").exits(2).complains("cannot read none.json");
    check(sandbox.write("cut.json", "{\n\"profiles\": {\n"), "cut.json").exits(2).complains("line 3");
    check(sandbox.write("large.json", " ".repeat(17 << 20)), "large.json")
        .exits(2)
        .complains("limit of 16 MiB");
    check_document(&profile_file(json!(["gone"]), json!({})))
        .exits(2)
        .complains("no capabilities named gone");
}

#[test]
fn a_toml_profile_names_one_relative_to_itself() {
    let sandbox = Sandbox::new().with_vulkan("name=A");
    sandbox
        .write("app/vp.json", profile_file(json!([]), json!({})).to_string())
        .write("app/p.toml", "vulkan.profile = 'vp.json#VP_A'");
    sandbox.run(&["check", "app/p.toml"]).exits(1).says("the device's version is 1.2.100, needs >= 1.3");
    sandbox.run(&["check", "app/p.toml", "--waive", "vulkan.profile"]).exits(0);
    sandbox
        .shell("gpugate profiles show app/p.toml >shown.toml && gpugate check shown.toml")
        .exits(1)
        .says("(VP_A)");
}

#[test]
#[ignore = "needs the Vulkan loader and lavapipe"]
fn formats_are_judged_live_and_from_a_full_snapshot() {
    let sandbox = Sandbox::new().with_lavapipe();
    sandbox.run(&["snapshot", "--full", "-o", "full.json"]).exits(0);
    for (format, code) in [("VK_FORMAT_R8G8B8A8_UNORM", 0), ("VK_FORMAT_D16_UNORM", 1)] {
        let wanted = json!({"VkFormatProperties3": {"optimalTilingFeatures": ["VK_FORMAT_FEATURE_2_COLOR_ATTACHMENT_BIT"]}});
        sandbox.write(
            "vp.json",
            profile_file(json!(["f"]), json!({"f": {"formats": {format: wanted}}})).to_string(),
        );
        sandbox.run(&["check", "--vulkan-profile", "vp.json"]).exits(code);
        sandbox.run(&["check", "--vulkan-profile", "vp.json", "--from", "full.json"]).exits(code);
    }
}

#[test]
fn a_profiles_key_is_one_of_the_schemas_or_leaves_the_verdict_unknown() {
    let with = |key: &str| {
        let mut document = profile_file(json!(["only"]), json!({"only": {}}));
        document["profiles"]["VP_A"][key] = json!([]);
        check_document(&document)
    };
    for key in [
        "version",
        "label",
        "description",
        "status",
        "contributors",
        "history",
        "profiles",
        "optionals",
        "fallback",
    ] {
        with(key).exits(0);
    }
    with("profile").exits(3).says("profile (did you mean profiles?)");
}

#[test]
fn a_false_feature_that_the_device_has_withholds_the_pass() {
    let wanting =
        |feature: &str| check_block(json!({"features": {"VkPhysicalDeviceFeatures": {feature: false}}}));
    wanting("textureCompressionETC2").exits(0);
    wanting("shaderInt64").exits(3).says("Khronos's library refuses a device that has shaderInt64");
}

#[test]
fn an_empty_list_and_a_false_property_of_a_missing_extension_ask_for_nothing() {
    check_block(json!({"properties": {
        "VkPhysicalDeviceProperties": {"limits": {"maxComputeWorkGroupSize": []}},
        "VkPhysicalDeviceFragmentDensityMap2PropertiesEXT": {"subsampledLoads": false},
    }}))
    .exits(0);
}

#[test]
fn a_false_member_that_is_not_read_asks_for_nothing() {
    let with = |value: bool| {
        check_block(json!({
            "formats": {"VK_FORMAT_R8_UNORM": {"VkSubpassResolvePerformanceQueryEXT": {"optimal": value}}},
            "queueFamiliesProperties": [{"VkQueueFamilyQueryResultStatusPropertiesKHR": {"queryResultStatusSupport": value}}],
            "features": {"VkPhysicalDeviceFeatures": {"newer": value}},
        }))
    };
    with(false).exits(0);
    with(true).exits(3).says("optimal").says("queryResultStatusSupport").says("newer");
}

#[test]
#[ignore = "needs the Vulkan loader, vulkaninfo and lavapipe"]
fn a_device_meets_its_own_export() {
    let script = "vulkaninfo --json -o v.json >/dev/null 2>&1; gpugate check --vulkan-profile v.json";
    Sandbox::new().with_lavapipe().shell(script).exits(0);
}
