//! The causes that only CUDA has.

use crate::model::cause::cause_kinds;
use crate::model::{DriverAction, DriverOwner, DriverStep, Fix};

cause_kinds! {
    DRIVER_TOO_OLD "driver-too-old"
        "The program's CUDA runtime needs a newer driver, or finds none (error 35)."
        (Fix::from("Run `nvidia-smi`.").then(
            DriverStep::new(DriverAction::Install, DriverOwner::Vendor("nvidia"), "the NVIDIA driver")
                .with_lead("If it fails, ")
                .with_ending("; if it shows a lower CUDA version than the program's, upgrade the driver.")))
    DRIVER_STUB "driver-stub"
        "The toolkit's link-time stub was loaded in place of the driver (error 34)."
        "Take the stub's folder out of `LD_LIBRARY_PATH` and `/etc/ld.so.conf.d`; it is only for linking."
    DRIVER_MISMATCH "driver-mismatch"
        "The driver's libraries and its kernel module are of different versions (error 803, NVML 18)."
        (Fix::from("Reboot, to load the new kernel module.").then(
            DriverStep::new(DriverAction::Reinstall, DriverOwner::Backend, "the driver")
                .with_lead("If that does not help, ")
                .with_packaging("'s packages at one version")))
    COMPAT_LIBRARY "compat-library"
        "A forward-compatibility library is in use on a GPU that does not allow it (error 804)."
        "Remove the `cuda-compat` package or its folder from `LD_LIBRARY_PATH`, upgrade the host's driver, or use an image with an older CUDA."
    FABRIC_NOT_READY "fabric-not-ready"
        "The NVSwitch fabric is not running (error 802)."
        "On the host, run `systemctl start nvidia-fabricmanager`, with the package at the driver's version. Just after a boot, try again with `--wait 5m`."
    UVM_UNAVAILABLE "uvm-unavailable"
        "The unified memory module is missing or stuck (error 999)."
        "Stop all GPU jobs, then run `rmmod nvidia_uvm; modprobe nvidia_uvm` as root."
    MIG_NO_INSTANCES "mig-no-instances"
        "A GPU is in MIG mode and has no instances."
        "Create one with `nvidia-smi mig -cgi 0 -C`, or leave MIG mode with `nvidia-smi -mig 0`, as root."
    GPU_MISSING "gpu-missing"
        "The machine has a GPU that CUDA does not list, and nothing hides it."
        "Look for its Xid or NVRM lines in `dmesg`, then reboot. If it stays away, have the GPU, its slot and its power checked."
    GPU_FAULT "gpu-fault"
        "The driver has logged an Xid or another fault that stops a GPU."
        "Stop the GPU's jobs and run `nvidia-smi --gpu-reset` as root, or reboot. If it comes back, have the GPU, its slot and its power checked."
    WSL_DRIVER_SHADOWED "wsl-driver-shadowed"
        "Under WSL, a Linux driver package hides the library that Windows provides."
        "Inside WSL, run `apt purge 'libnvidia-compute-*' 'nvidia-driver-*'`. The driver belongs on Windows only."
    GPU_UNLICENSED "gpu-unlicensed"
        "A virtual GPU has no licence (error 102)."
        "See `nvidia-smi -q | grep -i license`, and check that `nvidia-gridd` reaches the licence server."
    PTX_JIT_FORCED "ptx-jit-forced"
        "A variable has the driver ignore machine code, and the program has no PTX for the GPU (error 209)."
        "Unset `CUDA_FORCE_PTX_JIT` and `CUDA_FORCE_JIT`."
    PTX_JIT_DISABLED "ptx-jit-disabled"
        "The program needs its PTX compiled, and a variable forbids that (error 223)."
        "Unset `CUDA_DISABLE_PTX_JIT` and `CUDA_DISABLE_JIT`."
    PTX_TOO_NEW "ptx-too-new"
        "The program's PTX is newer than the driver's compiler (error 222)."
        "Upgrade the driver, or use a build that has machine code for this GPU; `gpugate arch` prints the target."
}
