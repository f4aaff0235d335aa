//! Makes snapshots with no more in them than a test needs.

use serde_json::{Value, json};

use super::GIB;

/// Makes the facts of a CUDA device.
pub fn gpu(name: &str, capability: &str, gibibytes: u64) -> Value {
    json!({"name": name, "compute_capability": capability, "memory": gibibytes * GIB})
}

/// Makes a platform from its facts and each device's.
pub fn platform(facts: Value, devices: &[Value]) -> Value {
    let devices: Vec<Value> = devices.iter().map(|facts| json!({"facts": facts})).collect();
    json!({"facts": facts, "devices": devices})
}

/// Makes a Linux machine of which one backend is known.
pub fn machine(backend: &str, platforms: &[Value]) -> Value {
    json!({"schema": 1, "host": {"os": "linux"}, "backends": {backend: {"status": "ok", "platforms": platforms}}})
}

/// Makes a machine with these CUDA devices and driver 580, which supports CUDA 13.0.
pub fn cuda_machine(devices: &[Value]) -> Value {
    machine("cuda", &[platform(json!({"driver_version": "580.65.06", "cuda_version": "13.0"}), devices)])
}

/// Adds the keys of `more` to `value`, in place of any that it has.
pub fn with(mut value: Value, more: Value) -> Value {
    value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    value
}

/// Makes a named machine with one H100, whose driver supports this CUDA version.
pub fn node(name: &str, cuda_version: &str) -> Value {
    let driver = platform(json!({"cuda_version": cuda_version}), &[gpu("NVIDIA H100", "9.0", 80)]);
    with(machine("cuda", &[driver]), json!({"machine": name}))
}

/// Makes a named machine with these CUDA devices.
pub fn named_machine(name: &str, devices: &[Value]) -> Value {
    with(cuda_machine(devices), json!({"machine": name}))
}

/// Writes the snapshots as a stream, one on each line.
pub fn stream_of(machines: impl IntoIterator<Item = Value>) -> String {
    machines.into_iter().map(|machine| format!("{machine}\n")).collect()
}

/// Makes a machine with one GPU, whose driver supports this CUDA version.
pub fn gpu_with_driver(capability: &str, cuda: &str) -> Value {
    machine("cuda", &[platform(json!({"cuda_version": cuda}), &[gpu("GPU", capability, 16)])])
}

/// Makes a machine with this HIP runtime, and a GPU for each target ID in a list such as `gfx1100 gfx90a:xnack+`.
/// `gfx1031>gfx1030` is the first chip, posing as the second. An empty `runtime` is an unknown version.
pub fn amd_machine(runtime: &str, targets: &str) -> Value {
    let device = |id: &str| {
        let mut parts = id.split(':');
        let name = parts.next().unwrap();
        let (hardware, target) = name.split_once('>').unwrap_or((name, name));
        let mut facts = json!({"name": "GPU", "target": target, "hardware_target": hardware});
        for mode in parts {
            facts[&mode[..mode.len() - 1]] = mode.ends_with('+').into();
        }
        facts
    };
    let facts = if runtime.is_empty() { json!({}) } else { json!({"runtime_version": runtime}) };
    machine("hip", &[platform(facts, &targets.split(' ').map(device).collect::<Vec<_>>())])
}

/// Writes a profile for a CUDA build. `targets` is a TOML value.
pub fn cuda_build(targets: &str, toolkit: &str) -> String {
    format!("[cuda.build]\ntargets = {targets}\ntoolkit = \"{toolkit}\"\n")
}

/// Makes a machine from a description such as `8.0/12.2/535.54/aarch64`. It starts with the compute capability and
/// the CUDA version. Then come any of a driver's number, a processor, `windows`, `glibc-VERSION` and a GPU's name.
pub fn described_cuda_machine(text: &str) -> Value {
    let mut parts = text.split('/');
    let mut device = gpu("GPU", parts.next().unwrap(), 16);
    let mut driver = json!({"cuda_version": parts.next().unwrap()});
    let mut host = json!({"os": "linux"});
    for part in parts {
        match (part, part.strip_prefix("glibc-")) {
            (_, Some(version)) => host["glibc"] = json!(version),
            ("x86_64" | "aarch64", _) => host["arch"] = json!(part),
            ("windows", _) => host = json!({"os": "windows", "glibc": null}),
            _ if part.contains('.') => driver["driver_version"] = json!(part),
            _ => device["name"] = json!(format!("NVIDIA {part}")),
        }
    }
    with(machine("cuda", &[platform(driver, &[device])]), json!({"host": host}))
}

/// Makes a machine from a description such as `gfx1100/7.2/wsl`. It starts with the target and the runtime's
/// version. Then come any of `windows`, `wsl`, `dxg` (for `HSA_ENABLE_DXG_DETECTION`), `glibc-VERSION` and `xnack`.
pub fn described_hip_machine(text: &str) -> Value {
    let mut parts = text.split('/');
    let mut device = json!({"name": "GPU", "target": parts.next(), "xnack": false});
    let mut runtime = json!({"runtime_version": parts.next(), "dxg_detection": null});
    let mut host = json!({"os": "linux"});
    for part in parts {
        match part.strip_prefix("glibc-") {
            Some(version) => host["glibc"] = json!(version),
            None if part == "wsl" => host["wsl"] = json!(true),
            None if part == "dxg" => runtime["dxg_detection"] = json!(true),
            None if part == "xnack" => device["xnack"] = json!(true),
            None => host = json!({"os": part, "glibc": null}),
        }
    }
    with(machine("hip", &[platform(runtime, &[device])]), json!({"host": host}))
}
