//! Tests of the OpenCL probe, against real drivers, and against mocks beside or in place of them.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::*;

const CHECK: [&str; 2] = ["check", "opencl-svm-atomics"];

#[test]
#[ignore = "needs PoCL and Oclgrind"]
fn pocl_passes_beside_an_invalid_oclgrind() {
    let run = Sandbox::new().with_pocl().with_oclgrind().run(&CHECK);
    run.exits(0).says("      svm fine grain buffer: 1\n      svm atomics: 1\n      SUCCESS device: meets the requirements\n");
    run.says("  platform: Oclgrind\n")
        .says("    INVALID platform: does not provide OpenCL 2.x\n")
        .never_says("Simulator");
    assert_eq!(run.stdout.lines().last(), Some("SUCCESS: At least one device meets the requirements"));
}

#[test]
#[ignore = "needs PoCL and Oclgrind"]
fn oclgrind_alone_or_no_platform_fails() {
    for sandbox in [Sandbox::new().with_oclgrind(), Sandbox::new().with_loader()] {
        sandbox.run(&CHECK).exits(1).says("\nFAILURE: No device found to meet the requirements\n");
    }
    Sandbox::new()
        .with_pocl()
        .with_oclgrind()
        .run(&["check", "opencl-gpu"])
        .exits(1)
        .says("type is cpu, needs gpu");
}

#[test]
fn no_loader_fails() {
    Sandbox::new()
        .run(&CHECK)
        .exits(1)
        .says("[no-driver]")
        .says("\nFAILURE: No device found to meet the requirements\n");
}

#[test]
#[ignore = "needs PoCL"]
fn a_deadly_driver_is_named_and_pocl_is_still_listed() {
    for settings in [
        "load=segfault",
        "query=segfault",
        "query=abort",
        "load=exit",
        "query=exit",
        "load=hang",
        "query=hang",
    ] {
        let sandbox = Sandbox::new().with_pocl().with_mock_icd("deadly", settings).logging();
        let run = sandbox.run(&["check", "opencl-svm-atomics", "--timeout", "4s"]);
        run.exits(3)
            .says("libdeadly.so")
            .says("deadly.icd away")
            .says("platform: Portable Computing Language")
            .never_says("libpocl");
        run.says(if settings.contains("hang") { "[driver-hung]" } else { "[driver-crashed]" });
        run.did_not_hang();
        sandbox.assert_no_process_is_left();
    }
}

#[test]
#[ignore = "needs PoCL"]
fn a_merely_rude_driver_leaves_the_pass_intact() {
    for settings in [
        "load=noise",
        "load=fork",
        "devices=0",
        "list=-6",
        "platforms=-6",
        "unload=segfault",
        "unload=hang",
        "odd=1",
    ] {
        let sandbox =
            Sandbox::new().with_pocl().with_mock_icd("rude", &format!("svm=0,{settings}")).logging();
        let run = sandbox.run(&CHECK);
        run.exits(0).never_says("driver noise").never_says("cause:");
        run.did_not_hang();
        sandbox.assert_no_process_is_left();
    }
}

#[test]
fn errors_fail_and_odd_answers_are_unknown() {
    Sandbox::new().with_opencl("").run(&CHECK).exits(0);
    Sandbox::new().with_opencl("platforms=-6").run(&CHECK).exits(1).says("CL_OUT_OF_HOST_MEMORY");
    Sandbox::new()
        .with_opencl("list=-6")
        .run(&CHECK)
        .exits(1)
        .says("INVALID platform: its devices cannot be listed");

    let odd = Sandbox::new().with_opencl("odd=1");
    let snapshot = odd.run(&["snapshot"]).exits(0).json();
    let facts = &snapshot["backends"]["opencl"]["platforms"][0]["devices"][0]["facts"];
    for key in ["name", "compute_units", "memory", "max_allocation", "extensions_with_version"] {
        assert_eq!(facts.get(key), None, "{key}");
    }
    assert_eq!(facts["svm_atomics"], true);
    odd.run(&["check", "--require", "opencl.device.memory < 1 TiB"]).exits(3);
}

#[test]
fn an_old_device_is_not_asked_for_svm() {
    let run = Sandbox::new().with_opencl("version=1.2").run(&[
        "check",
        "--require",
        "opencl.device.svm_atomics = true",
    ]);
    run.exits(1).says("svm atomics: 0");
}

/// The OpenCL parameter of each fact whose key is not simply that name in lower case.
/// They are spelt out here rather than taken from the fact table, which is what is being tested.
const PARAMETERS: &[(&str, &str)] = &[
    ("version_string", "VERSION"),
    ("driver_version_string", "DRIVER_VERSION"),
    ("opencl_c_version_string", "OPENCL_C_VERSION"),
    ("opencl_c_versions", "OPENCL_C_ALL_VERSIONS"),
    ("il_versions", "IL_VERSION"),
    ("icd_suffix", "ICD_SUFFIX_KHR"),
    ("compute_units", "MAX_COMPUTE_UNITS"),
    ("clock_mhz", "MAX_CLOCK_FREQUENCY"),
    ("little_endian", "ENDIAN_LITTLE"),
    ("max_sub_groups", "MAX_NUM_SUB_GROUPS"),
    ("memory", "GLOBAL_MEM_SIZE"),
    ("max_allocation", "MAX_MEM_ALLOC_SIZE"),
    ("ecc", "ERROR_CORRECTION_SUPPORT"),
    ("unified_memory", "HOST_UNIFIED_MEMORY"),
    ("cache_type", "GLOBAL_MEM_CACHE_TYPE"),
    ("cache_size", "GLOBAL_MEM_CACHE_SIZE"),
    ("cache_line_size", "GLOBAL_MEM_CACHELINE_SIZE"),
    ("local_memory", "LOCAL_MEM_SIZE"),
    ("local_memory_type", "LOCAL_MEM_TYPE"),
    ("constant_memory", "MAX_CONSTANT_BUFFER_SIZE"),
    ("base_address_alignment_bits", "MEM_BASE_ADDR_ALIGN"),
    ("min_data_type_alignment", "MIN_DATA_TYPE_ALIGN_SIZE"),
    ("images", "IMAGE_SUPPORT"),
    ("max_image_2d_width", "IMAGE2D_MAX_WIDTH"),
    ("max_image_2d_height", "IMAGE2D_MAX_HEIGHT"),
    ("max_image_3d_width", "IMAGE3D_MAX_WIDTH"),
    ("max_image_3d_height", "IMAGE3D_MAX_HEIGHT"),
    ("max_image_3d_depth", "IMAGE3D_MAX_DEPTH"),
    ("max_image_buffer_size", "IMAGE_MAX_BUFFER_SIZE"),
    ("max_image_array_size", "IMAGE_MAX_ARRAY_SIZE"),
    ("device_queue_properties", "QUEUE_ON_DEVICE_PROPERTIES"),
    ("max_device_queues", "MAX_ON_DEVICE_QUEUES"),
    ("kernel_work_group_size_multiple", "KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE"),
    ("uuid", "UUID_KHR"),
    ("pci_address", "PCI_BUS_INFO_KHR"),
];

/// Parses a decimal number, or a hexadecimal one after `0x`.
fn parse_number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
}

/// Turns a packed version such as `0xc00000` into `3.0.0`.
fn unpack_version(text: &str) -> Option<String> {
    parse_number(text).map(|packed| format!("{}.{}.{}", packed >> 22, packed >> 12 & 1023, packed & 4095))
}

/// Finds `3.0` in `OpenCL 3.0 PoCL`.
fn first_version(text: &str) -> Option<String> {
    text.split([' ', '+']).find(|word| word.starts_with(char::is_numeric)).map(str::to_owned)
}

/// Parses a list such as `cl_khr_icd:0x400000 cl_khr_fp64:0x400000`.
fn names_with_versions(text: &str) -> impl Iterator<Item = (&str, String)> {
    let pairs = text.split(' ').filter_map(|word| word.split_once(':'));
    pairs.map(|(name, packed)| (name, unpack_version(packed).unwrap()))
}

/// Turns a constant such as `CL_QUEUE_PROFILING_ENABLE` into gpugate's word for it, `profiling`.
fn constant_word(constant: &str) -> String {
    let prefixes = ["CL_FP_", "CL_EXEC_", "CL_QUEUE_", "CL_"];
    let bare = prefixes.iter().find_map(|prefix| constant.strip_prefix(prefix)).unwrap_or(constant);
    bare.replace("_EXEC_MODE", "").replace("_ENABLE", "").replace("_CACHE", "").to_lowercase()
}

/// Turns `CL_FP_DENORM | CL_FP_FMA` into a list of words.
fn flag_words(text: &str) -> Value {
    text.split(" | ").filter(|flag| !flag.is_empty()).map(constant_word).collect()
}

/// Gives the value that the fact `key` should have in a snapshot, by what `clinfo --raw` printed.
/// `ours` is gpugate's value, of which only the type is used. `prefix` is `CL_PLATFORM_` or `CL_DEVICE_`.
fn from_clinfo(key: &str, ours: &Value, raw: &HashMap<&str, &str>, prefix: &str) -> Option<Value> {
    let get = |name: &str| raw.get(&*format!("{prefix}{name}")).or(raw.get(&*format!("CL_{name}"))).copied();
    let parameter = PARAMETERS.iter().find(|(fact, _)| *fact == key).map(|(_, parameter)| *parameter);
    let printed = get(parameter.unwrap_or(&key.to_uppercase()));
    let c_versions = || {
        Some(names_with_versions(get("OPENCL_C_ALL_VERSIONS")?).map(|(_, version)| version[..3].to_owned()))
    };
    Some(match key {
        "version" | "driver_version" => json!(first_version(printed?)?),
        "numeric_version" => json!(unpack_version(printed?)?),
        "opencl_c_version" => {
            json!(c_versions().and_then(Iterator::max).or_else(|| first_version(printed?))?)
        }
        "opencl_c_versions" => c_versions()?.collect(),
        "opencl_c_features" => names_with_versions(printed?).map(|(name, _)| name).collect(),
        "extensions_with_version" => {
            names_with_versions(printed?).map(|(name, version)| format!("{name}:{version}")).collect()
        }
        "extensions" | "il_versions" => printed?.split_whitespace().collect(),
        // clinfo leaves out the sizes of a cache that is not there.
        "cache_size" | "cache_line_size" if get("GLOBAL_MEM_CACHE_TYPE") == Some("CL_NONE") => json!(0),
        "type" => json!(if printed?.contains("CPU") { "cpu" } else { "gpu" }),
        "cache_type" | "local_memory_type" => json!(constant_word(printed?)),
        // Each sandbox has one platform.
        "first_choice" => json!(true),
        // Both drivers run on the processor, though Oclgrind claims to be of every type.
        "gpu_listed" => json!(false),
        "fp64" | "fp16" => json!(get("EXTENSIONS")?.contains(&format!("cl_khr_{key}"))),
        "queue_properties" => flag_words(printed.or(get("QUEUE_ON_HOST_PROPERTIES"))?),
        _ if key.starts_with("svm_") => {
            json!(
                get("SVM_CAPABILITIES")
                    .is_some_and(|capabilities| capabilities.contains(&key.to_uppercase()))
            )
        }
        _ if key.starts_with("max_work_item_size_") => {
            let axis = "xyz".find(&key[key.len() - 1..])?;
            json!(parse_number(get("MAX_WORK_ITEM_SIZES")?.split(' ').nth(axis)?)?)
        }
        _ if ours.is_array() => flag_words(printed?),
        _ if ours.is_boolean() => json!(printed? == "CL_TRUE"),
        _ if ours.is_number() => json!(parse_number(printed?)?),
        _ => json!(printed?),
    })
}

#[test]
#[ignore = "needs PoCL, Oclgrind and clinfo"]
fn every_live_fact_agrees_with_clinfo() {
    // PoCL otherwise derives its memory from the host's, which can change between two runs.
    for sandbox in [Sandbox::new().with_pocl().env("POCL_MEMORY_LIMIT", "1"), Sandbox::new().with_oclgrind()]
    {
        let clinfo = sandbox.shell("clinfo --raw").stdout;
        let properties = clinfo.lines().filter_map(|line| Some(&line[line.find("CL_")?..]));
        let raw = properties
            .map(|line| line.split_once(' ').unwrap_or((line, "")))
            .map(|(name, value)| (name, value.trim()))
            .collect();
        let snapshot = sandbox.run(&["snapshot", "--timeout", "2m"]).exits(0).json();
        let platform = &snapshot["backends"]["opencl"]["platforms"][0];
        for (scope, facts) in [("platform", &platform["facts"]), ("device", &platform["devices"][0]["facts"])]
        {
            let listed = sandbox.run(&["facts", &format!("opencl.{scope}.")]).stdout;
            assert!(listed.lines().count() >= 10);
            for key in listed.lines().map(|line| line.split([' ', '.']).nth(2).unwrap()) {
                let ours = facts.get(key).unwrap_or_else(|| panic!("{key} is unknown"));
                let theirs = from_clinfo(key, ours, &raw, &format!("CL_{}_", scope.to_uppercase()));
                assert_eq!(
                    ours,
                    &theirs.unwrap_or(Value::Null),
                    "{scope}.{key} of {}",
                    platform["facts"]["name"]
                );
            }
        }
    }
}
