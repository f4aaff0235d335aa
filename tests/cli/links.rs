//! Tests of `interconnect`, and of the profiles for health and NVLink. Only mocks have several GPUs.

use serde_json::{Value, json};

use crate::support::*;

/// Checks for `count` GPUs of capability 8.0 or more that are all joined by this kind of link.
fn connected(sandbox: &Sandbox, kind: &str, count: usize) -> Run {
    let profile =
        format!("[cuda]\nmin_count = {count}\ninterconnect = '{kind}'\ndevice.compute_capability = '>= 8.0'");
    sandbox.write("p.toml", profile).run(&["check", "p.toml"])
}

#[test]
fn live_links_through_bridges_switches_and_pcie() {
    for (gpus, kind, count, code) in [
        ("bridge=1;bridge=2;bridge=1;bridge=2", "nvlink", 2, 0),
        ("bridge=1;bridge=2;bridge=1;bridge=2", "nvlink", 3, 1),
        ("bridge=1;bridge=1,cc=70;cc=90", "nvlink", 2, 1),
        ("switch=1;switch=1;cc=90;switch=1", "nvlink", 3, 0),
        ("switch=1;switch=1;cc=90;switch=1", "nvlink", 4, 1),
        ("switch=1,mig=2", "nvlink", 2, 1),
        ("peer=1;peer=1", "nvlink", 2, 1),
        ("peer=1;peer=1", "peer", 2, 0),
        ("peer=1;peer=2", "peer", 2, 1),
    ] {
        assert_eq!(
            connected(&Sandbox::new().with_gpus(gpus), kind, count).code,
            Some(code),
            "{count} by {kind} of {gpus}"
        );
    }
}

#[test]
fn with_no_topology_it_is_unknown() {
    connected(&Sandbox::new().with_gpus("switch=1;switch=1").env("MOCK_NVML", "init=999"), "nvlink", 2)
        .exits(3);
    let pair = cuda_machine(&[gpu("a", "9.0", 80), gpu("b", "9.0", 80)]);
    judge("extends = ['cuda-nvlink-pair']", &pair).exits(3).says("nvidia-smi topo -m");
}

#[test]
fn the_devices_whose_links_are_down_are_named() {
    // The first seven links are those of device 0.
    for (down, named) in [(2..3, &[0, 3][..]), (0..7, &[0])] {
        let mut nodes = fleet::like_nodes(2);
        for link in down {
            fleet::driver(&mut nodes[1])["links"][link]["nvlink"] = json!(false);
        }
        let sandbox = Sandbox::new();
        sandbox.write("gpugate.toml", "cuda = { min_count = 8, interconnect = 'nvlink' }");
        sandbox.write("all", stream_of(nodes.clone()));
        for format in ["text", "summary", "markdown", "html"] {
            let run = sandbox.run(&["check", "--from", "all", "--format", format]);
            for index in 0..8 {
                let address = fleet::device(&mut nodes[1], index)["pci_address"].as_str().unwrap();
                assert_eq!(run.exits(1).stdout.contains(address), named.contains(&index), "{format} {index}");
            }
        }
    }
}

#[test]
fn a_ring_is_not_all_connected() {
    let mut machine = cuda_machine(&vec![json!({}); 5]);
    let pairs = (0..5).flat_map(|b| (0..b).map(move |a| (a, b)));
    machine["backends"]["cuda"]["platforms"][0]["links"] =
        pairs.map(|(a, b)| json!({"between": [a, b], "nvlink": b - a == 1 || b - a == 4})).collect::<Value>();
    judge("cuda = { min_count = 2, interconnect = 'nvlink' }", &machine).exits(0);
    judge("cuda = { min_count = 3, interconnect = 'nvlink' }", &machine)
        .exits(1)
        .says("No 3 passing devices are all joined by NVLink");
    judge("cuda = { min_count = 3, interconnect = 'peer' }", &machine).exits(3);
}

#[test]
fn the_built_in_profiles() {
    for (gpus, profile, code) in [
        ("bridge=1;bridge=1", "cuda-nvlink-pair", 0),
        ("cc=90;cc=90", "cuda-nvlink-pair", 1),
        ("switch=1", "cuda-nvlink-pair", 1),
        ("cc=90;errors=none", "cuda-healthy", 0),
        ("cc=90;errors=1", "cuda-healthy", 1),
        ("remap=1", "cuda-healthy", 1),
        ("mode=2", "cuda-healthy", 1),
    ] {
        assert_eq!(
            Sandbox::new().with_gpus(gpus).run(&["check", profile]).code,
            Some(code),
            "{profile} on {gpus}"
        );
    }
    Sandbox::new().with_cuda().env("MOCK_NVML", "init=999").run(&["check", "cuda-healthy"]).exits(3);
}
