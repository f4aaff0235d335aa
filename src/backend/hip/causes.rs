//! The causes that only HIP has.

use crate::model::cause::cause_kinds;

cause_kinds! {
    ROCBLAS_TARGET_MISSING "rocblas-target-missing"
        "rocBLAS has no files for the GPU's target."
        "Install a rocBLAS that was built for this GPU; `gpugate arch --backend hip` prints the target."
    GFX_OVERRIDE "gfx-override"
        "`HSA_OVERRIDE_GFX_VERSION` is malformed, or makes a GPU pose as one whose code it cannot run."
        "Unset the variable, and take it out of the shell's profile, the service or the image that sets it."
    WSL_RUNTIME "wsl-runtime"
        "Under WSL, the HSA runtime in use is one that reaches GPUs only through `/dev/kfd`."
        "Install ROCm for WSL, and replace the `libhsa-runtime64.so` that a wheel brings with the one in `/opt/rocm/lib`."
    HIP_VERSION_MISMATCH "hip-version-mismatch"
        "The program needs another major version of HIP than the one that is installed."
        "Install the ROCm release that the program was built for, or a build for the one that you have."
    CODE_OBJECT_TOO_NEW "code-object-too-new"
        "The program's GPU code is of a newer format than the runtime reads."
        "Upgrade ROCm, or rebuild with `-mcode-object-version=5`."
    NO_PCIE_ATOMICS "no-pcie-atomics"
        "The GPU needs PCIe atomics, which its slot lacks (`PCI rejects atomics` in `dmesg`)."
        "Move the card to a PCIe 3 slot that is wired to the processor, with no riser."
    XNACK_MISMATCH "xnack-mismatch"
        "The program needs the GPU in the other xnack mode."
        "Set `HSA_XNACK=1` to turn xnack on, or `HSA_XNACK=0` to turn it off."
}
