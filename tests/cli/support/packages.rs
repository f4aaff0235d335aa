//! Machines for the tests of lock files, recommendations and fixes.

use serde_json::{Value, json};

use super::{Sandbox, gpu, machine, platform, with};

/// Makes a Linux machine on x86-64 whose driver is for this version of CUDA, with a GPU of each capability.
pub fn linux_with(cuda: &str, capabilities: &[&str]) -> Value {
    let gpus: Vec<Value> = capabilities.iter().map(|capability| gpu("GPU", capability, 16)).collect();
    let host = json!({"os": "linux", "arch": "x86_64", "glibc": "2.35"});
    let mut machine =
        with(machine("cuda", &[platform(json!({"cuda_version": cuda}), &gpus)]), json!({"host": host}));
    machine["backends"]["hip"] = json!({"status": "absent"});
    machine["host"]["gpu_vendors"] = json!(["nvidia"]);
    machine
}

/// Returns the machine with another value for a fact of its host.
pub fn with_host_fact(mut machine: Value, key: &str, value: impl Into<Value>) -> Value {
    machine["host"][key] = value.into();
    machine
}

/// Makes a Linux machine with one of AMD's GPUs.
pub fn linux_with_amd(target: &str) -> Value {
    let platform = json!({"facts": {"runtime_version": "7.2"}, "devices": [{"facts": {"name": "Radeon", "target": target}}]});
    json!({"schema": 1, "host": {"os": "linux", "arch": "x86_64", "glibc": "2.35"},
           "backends": {"cuda": {"status": "absent"}, "hip": {"status": "ok", "platforms": [platform]}}})
}

/// Makes a sandbox with a snapshot of each kind of machine, such as `volta.json`.
pub fn sandbox_with_machines() -> Sandbox {
    let sandbox = Sandbox::new();
    let hopper = linux_with("13.2", &["9.0"]);
    for (name, machine) in [
        ("hopper", hopper.clone()),
        ("ampere-535", linux_with("12.2", &["8.0"])),
        ("volta", linux_with("13.0", &["7.0"])),
        ("pascal", linux_with("13.0", &["6.1"])),
        ("kepler", linux_with("11.4", &["3.5"])),
        ("blackwell", linux_with("13.0", &["12.0"])),
        ("windows", with_host_fact(hopper.clone(), "os", "windows")),
        ("arm", with_host_fact(hopper.clone(), "arch", "aarch64")),
        ("mac", with_host_fact(hopper.clone(), "os", "macos")),
        ("old-glibc", with_host_fact(hopper, "glibc", "2.17")),
        ("radeon", linux_with_amd("gfx1100")),
    ] {
        sandbox.write(&format!("{name}.json"), machine.to_string());
    }
    sandbox
}
