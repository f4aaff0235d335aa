//! A cluster of like nodes, made from the snapshot of a real H200, and ten faults to plant in it.

use serde_json::{Value, json};

use super::{GIB, fixture, with};

/// Makes nodes `n1` and up, with eight GPUs each. They vary as healthy ones do.
pub fn like_nodes(count: u64) -> Vec<Value> {
    let text = std::fs::read_to_string(fixture("snapshots/h200.json")).unwrap();
    let mut real: Value = serde_json::from_str(&text).unwrap();
    real["backends"].as_object_mut().unwrap().remove("opencl");
    let gpu = driver(&mut real)["devices"][0]["facts"].clone();
    let pairs = (0..8).flat_map(|low| {
        (low + 1..8).map(move |high| json!({"between": [low, high], "nvlink": true, "peer": true}))
    });
    driver(&mut real)["links"] = pairs.collect();
    let node = |number: u64| {
        let device = |index: u64| {
            let load = (number * 7 + index * 3) % 11;
            let varying_facts = json!({
                "uuid": format!("GPU-{number:08x}-0000-4000-8000-{index:012x}"),
                "pci_address": format!("000{}:{:02x}:00.0", number % 2, 0x18 + index * 0x11),
                "free_memory": (130 - load) * GIB, "temperature": 30 + load * 4, "processes": load % 2,
                "sw_power_cap": load > 8, "pcie_generation": if load == 0 { 1 } else { 5 },
                "nvlink_count": 18, "vbios_version": "96.00.A5.00.01",
            });
            json!({"facts": with(gpu.clone(), varying_facts)})
        };
        let mut node = with(real.clone(), json!({"machine": format!("n{number}")}));
        node["host"]["memory"] = json!(2015 * GIB + number % 13 * 4096);
        driver(&mut node)["devices"] = (0..8).map(device).collect();
        node
    };
    (1..=count).map(node).collect()
}

/// Gives a node's CUDA platform, which holds the driver's facts, the devices and their links.
pub fn driver(node: &mut Value) -> &mut Value {
    &mut node["backends"]["cuda"]["platforms"][0]
}

/// Gives the facts of one GPU of a node.
pub fn device(node: &mut Value, index: usize) -> &mut Value {
    &mut driver(node)["devices"][index]["facts"]
}

/// Sets a fact on all eight GPUs.
pub fn on_every_device(node: &mut Value, key: &str, value: Value) {
    for index in 0..8 {
        device(node, index)[key] = value.clone();
    }
}

/// Takes out the last GPU, and its links.
pub fn lose_a_gpu(node: &mut Value) {
    driver(node)["devices"].as_array_mut().unwrap().pop();
    driver(node)["links"].as_array_mut().unwrap().retain(|link| link["between"][1] != 7);
}

/// A node's number, the fact that shows its fault, and how to plant it.
type Fault = (usize, &'static str, fn(&mut Value));

pub const FAULTS: [Fault; 10] = [
    (1, "cuda.platform.driver_version", |node| driver(node)["facts"]["driver_version"] = json!("580.65.06")),
    (17, "cuda.device.pcie_width", |node| device(node, 3)["pcie_width"] = json!(4)),
    (33, "cuda.device.nvlink_count", |node| device(node, 5)["nvlink_count"] = json!(12)),
    (58, "cuda.device.ecc", |node| on_every_device(node, "ecc", json!(false))),
    (71, "host.memory", |node| node["host"]["memory"] = json!(1007 * GIB)),
    (96, "cuda.device_count", lose_a_gpu),
    (120, "cuda.links.nvlink", |node| driver(node)["links"][2]["nvlink"] = json!(false)),
    (144, "cuda.device.uncorrected_errors", |node| device(node, 0)["uncorrected_errors"] = json!(4)),
    (171, "cuda.device.vbios_version", |node| device(node, 7)["vbios_version"] = json!("96.00.74.00.0D")),
    (200, "cuda.status", |node| node["backends"]["cuda"] = json!({"status": "crashed"})),
];

/// Makes 200 nodes, ten of which each have one of the [`FAULTS`].
pub fn faulty_cluster() -> Vec<Value> {
    let mut nodes = like_nodes(200);
    for (number, _, plant) in FAULTS {
        plant(&mut nodes[number - 1]);
    }
    nodes
}
