//! Made-up `/sys`, `/proc` and `/dev` trees, which gpugate reads from a sandbox's folder `root`.

use std::os::unix::fs::symlink;

use super::Sandbox;

/// Makes a machine whose kernel module, of version `module`, drives `count` NVIDIA GPUs, with every node in place.
pub fn nvidia_host(sandbox: Sandbox, count: usize, module: &str) -> Sandbox {
    for gpu in 0..count {
        add_gpu(&sandbox, gpu, "0x10de", Some("nvidia"));
        sandbox.write(&format!("root/dev/nvidia{gpu}"), "");
    }
    let version =
        format!("NVRM version: NVIDIA UNIX x86_64 Kernel Module  {module}  Sun Jul 27 07:14:19 UTC 2025\n");
    sandbox
        .write("root/proc/driver/nvidia/version", version)
        .write("root/proc/modules", "nvidia_uvm 1 0\nnvidia 2 1\n");
    sandbox.write("root/dev/nvidiactl", "").write("root/dev/nvidia-uvm", "");
    sandbox
}

/// Makes a machine with the mock of HIP 6, whose kernel offers the GPUs that `gpus` lists as `MOCK_AMD_GPUS` does.
pub fn amd_host(gpus: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_hip(6, &[]).env("MOCK_AMD_GPUS", gpus);
    add_amd_gpus(&sandbox, gpus);
    sandbox
}

/// Writes the kernel's files for these AMD GPUs, and installs no runtime.
pub fn add_amd_gpus(sandbox: &Sandbox, gpus: &str) {
    let nodes = "root/sys/class/kfd/kfd/topology/nodes";
    sandbox
        .write("root/dev/kfd", "")
        .write(&format!("{nodes}/0/properties"), "cpu_cores_count 16\nsimd_count 0\n");
    for (slot, settings) in gpus.split_terminator(';').enumerate() {
        let digits = settings
            .split([',', ':'])
            .find_map(|setting| setting.strip_prefix("target=gfx"))
            .unwrap_or("1100");
        let (major, rest) = digits.split_at(digits.len() - 2);
        let rest = u32::from_str_radix(rest, 16).unwrap();
        let (node, minor) = (slot + 1, 128 + slot);
        let properties = format!(
            "cpu_cores_count 0\nsimd_count 192\ngfx_target_version {major}{:02}{:02}\n\
             location_id {}\ndomain 0\ndrm_render_minor {minor}\n",
            rest >> 4,
            rest & 15,
            node << 8
        );
        sandbox
            .write(&format!("{nodes}/{node}/properties"), properties)
            .write(&format!("root/dev/dri/renderD{minor}"), "");
        add_gpu(sandbox, slot, "0x1002", Some("amdgpu"));
    }
}

/// Puts a GPU on the PCI bus, bound to the kernel driver `driver` if there is one.
pub fn add_gpu(sandbox: &Sandbox, slot: usize, vendor: &str, driver: Option<&str>) {
    let folder = format!("root/sys/bus/pci/devices/0000:0{}:00.0", slot + 1);
    sandbox
        .write(&format!("{folder}/vendor"), format!("{vendor}\n"))
        .write(&format!("{folder}/class"), "0x030200\n");
    if let Some(driver) = driver {
        symlink(format!("../../drivers/{driver}"), sandbox.path(&format!("{folder}/driver"))).unwrap();
    }
}

/// Makes a machine with one NVIDIA GPU, on which `cuInit` returns the error `code`.
pub fn failing_cuda(code: u32) -> Sandbox {
    nvidia_host(Sandbox::new().with_cuda(), 1, "580.65.06").env("MOCK_CUDA", format!("init={code}"))
}
