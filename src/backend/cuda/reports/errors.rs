//! CUDA's rows of the table of errors. Codes are those of `cudaError_t`, which `CUresult` shares.
//! The example of a row with a code is also the message of a failed call that gave only its number.

use regex::{Captures, Regex};

use super::packages::target_lists;
use crate::backend::cuda::causes;
use crate::backend::cuda::evidence::DriverEvidence;
use crate::backend::cuda::facts::KEY;
use crate::model::{Cause, Snapshot, Version, cause};
use crate::paste::Blame::{Clue, Driver, Program};
use crate::paste::{ErrorLine, is_warning};

/// What a failing driver is taken for, where nothing shows that its parts differ in version.
const GUESSES: &[&str] = &["compat-library", "icd-missing", "uvm-unavailable", "no-gpu", "driver-too-old"];

/// NVIDIA's libraries above the driver, and PyTorch's own for CUDA.
macro_rules! library {
    () => {
        r"(?:lib)?(?:cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|cufile|nccl|nvrtc|nvJitLink|nvToolsExt|nvshmem|torch_cuda|c10_cuda)[A-Za-z0-9_-]{0,40}\.(?:so[.0-9]{0,16}|dll)"
    };
}

#[rustfmt::skip]
pub(super) const ERRORS: &[ErrorLine] = &[
    ErrorLine {
        kind: "cuda-module-mismatch", blame: Driver, cause: Some(causes::DRIVER_MISMATCH), outranks: GUESSES,
        pattern: || regex!(r"API mismatch: the (?:client|NVIDIA kernel module).{0,60}? version [0-9]+\.[0-9.]*[0-9]|kernel version [0-9.]+ does not match DSO version [0-9.]*[0-9]|nvml error: driver/library version mismatch"),
        example: "NVRM: API mismatch: the client has the version 570.86.15, but",
        meaning: "NVIDIA's libraries do not match its kernel module",
        ..ErrorLine::PLAIN
    },
    // CUDA may work all the same, and its own answer decides.
    ErrorLine {
        kind: "cuda-nvml-mismatch", blame: Clue, cause: Some(causes::DRIVER_MISMATCH), outranks: GUESSES,
        pattern: || regex!(r"Driver/library version mismatch|NVMLError_LibRmVersionMismatch"),
        example: "Failed to initialize NVML: Driver/library version mismatch",
        meaning: "NVIDIA's libraries do not match its kernel module",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-no-driver", blame: Driver, cause: Some(cause::NO_DRIVER), excuse: Some(ollama_uses_cuda),
        pattern: || regex!(r"Found no NVIDIA driver on your system|libcuda\.so\.1: cannot open shared object file|Could not (?:load dynamic|dlopen) library '(?:libcuda\.so\.1|nvcuda\.dll)'|CUDA driver library cannot be found|CUDA Driver Version : 0 |cuInit: (?:[A-Z]+: CUDA error: Failed call to cuInit: )?UNKNOWN ERROR \(303\)|kernel driver does not appear to be running on this host|nvml error: driver not loaded|load library failed: libnvidia-ml\.so\.1"),
        example: "RuntimeError: Found no NVIDIA driver on your system.",
        meaning: "the program found no NVIDIA driver",
        hint: Some("Run `nvidia-smi` where the program runs. If it fails, install the NVIDIA driver and reboot; a container also needs `--gpus all`."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-container-runtime", blame: Driver, cause: Some(cause::CONTAINER_WITHOUT_GPU),
        pattern: || regex!(r#"could not select device driver \\?"(?:nvidia)?\\?" with capabilities|[Uu]nknown (?:or invalid )?runtime (?:name:|specified) nvidia|unresolvable CDI devices nvidia\.com|failed to discover GPU vendor from CDI"#),
        example: r#"docker: Error response from daemon: could not select device driver "" with capabilities: [[gpu]]."#,
        meaning: "the container engine cannot pass on a GPU, probably for want of the NVIDIA Container Toolkit",
        hint: Some("On the host, install `nvidia-container-toolkit`, run `nvidia-ctk runtime configure --runtime=docker` as root, and restart Docker. For Podman, run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-stub", blame: Driver, code: Some(34), cause: Some(causes::DRIVER_STUB),
        pattern: || regex!(r"CUDA driver is a stub library|CUDA_ERROR_STUB_LIBRARY|cudaErrorStubLibrary|cuInit: UNKNOWN ERROR \(34\)"),
        example: "CUDA driver is a stub library",
        meaning: "the toolkit's link-time stub was loaded in place of the driver",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-no-device", blame: Driver, code: Some(100), cause: Some(cause::NO_GPU), refine: hidden, excuse: Some(ollama_uses_cuda),
        pattern: || regex!(r"no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|No CUDA GPUs are available|no CUDA devices found, CUDA will be disabled|library init failure: 100[^0-9]"),
        example: "no CUDA-capable device is detected",
        meaning: "CUDA finds no device, so there is probably none, or it is hidden",
        hint: Some("Run `nvidia-smi` where the program runs. If it lists a GPU, unset CUDA_VISIBLE_DEVICES; if not, attach a GPU or load its driver."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-not-ready", blame: Driver, code: Some(802), cause: Some(causes::FABRIC_NOT_READY),
        pattern: || regex!(r"system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY|cudaErrorSystemNotReady|library init failure: 802"),
        example: "system not yet initialized",
        meaning: "the system is not ready, probably because Fabric Manager is not running",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-driver-combination", blame: Driver, code: Some(803), cause: Some(causes::DRIVER_MISMATCH),
        pattern: || regex!(r"system has unsupported display driver / cuda driver combination|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|cudaErrorSystemDriverMismatch|library init failure: 803"),
        example: "system has unsupported display driver / cuda driver combination",
        meaning: "the CUDA library does not go with the kernel module",
        excuse: Some(ollama_uses_cuda),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-forward-compatibility", blame: Driver, code: Some(804), cause: Some(causes::COMPAT_LIBRARY),
        pattern: || regex!(r"forward compatibility was attempted on non supported HW|CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE|cudaErrorCompatNotSupportedOnDevice|library init failure: 804"),
        example: "forward compatibility was attempted on non supported HW",
        meaning: "this GPU does not allow a CUDA library newer than the kernel module",
        excuse: Some(ollama_uses_cuda),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-unknown-error", blame: Driver, code: Some(999), cause: Some(cause::DRIVER_FAILED),
        pattern: || regex!(r"CUDA unknown error|cuInit(?::| results in) CUDA_ERROR_UNKNOWN|(?:cuInit\(\)|failed to initialize CUDA): unknown error|library init failure: 999"),
        example: "CUDA unknown error",
        meaning: "CUDA does not start, and gives no reason",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-driver-failed", blame: Driver, cause: Some(cause::DRIVER_FAILED), confirm: is_not_hip,
        pattern: || regex!(r"(?:CUDA error|cuCtxCreate\(\)|cudaErrorUnknown|CUDA_ERROR_UNKNOWN): unknown error|CUDA driver initialization failed|nvidia-container-cli: (?:initialization|detection|device|mount|ldcache) error: [A-Za-z]+ [a-z]+|CUDA device ini?tialisation problem|cuInit(?::| results in) (?:CUDA_ERROR_[A-Z_]{3,40}[: ]|UNKNOWN[ _][A-Z_]*ERROR|CUresult)|cuInit\(\): initialization error|failed to initialize CUDA: initialization error|library init failure: 3[^0-9]|Unexpected error from cudaGetDeviceCount\(\)\..{0,140}? Error (?:[0-9]|[124-9][0-9]|[0-9]{3}): [A-Za-z]+ [a-z]+ ?(?:memory|ordinal|failed|not found)?"),
        example: "cuCtxCreate(): unknown error",
        meaning: "the driver fails, and gives no reason that gpugate knows",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-device-busy", blame: Driver, cause: Some(cause::DRIVER_FAILED),
        pattern: || regex!(r"CUDA-capable device(?:s are|\(s\) is/are) busy or unavailable|cudaErrorDevicesUnavailable|CUDA_ERROR_DEVICE_UNAVAILABLE"),
        example: "CUDA error: all CUDA-capable devices are busy or unavailable",
        meaning: "the GPU takes no more work, probably because of its compute mode",
        hint: Some("See the compute mode and the processes in `nvidia-smi`. Stop the other process, or run `nvidia-smi --compute-mode=DEFAULT` as root."),
        ..ErrorLine::PLAIN
    },
    // By NVIDIA's catalogue of Xids, a program causes these, or the driver contains them, and the GPU goes on.
    ErrorLine {
        kind: "cuda-program-xid",
        pattern: || regex!(r"Xid \((?:PCI:)?[0-9A-Fa-f:.]{5,16}\): (?:8|11|13|25|31|43|45|63|68|69|92|94),"),
        example: "NVRM: Xid (PCI:0000:3b:00): 31, pid=812, MMU Fault",
        meaning: "the kernel's log has an Xid after which the GPU goes on working",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-xid", blame: Driver, cause: Some(causes::GPU_FAULT), outranks: &["uvm-unavailable", "no-gpu", "device-access-revoked"],
        pattern: || regex!(r"Xid \((?:PCI:)?[0-9A-Fa-f:.]{5,16}\): [0-9]{1,3},|has fallen off the bus|RmInitAdapter failed|uncorrectable ECC error encountered"),
        example: "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.",
        meaning: "the driver has recorded a fault of the GPU",
        ..ErrorLine::PLAIN
    },
    // A runtime that finds no driver at all says the same, so this fails CUDA unless CUDA lists devices.
    ErrorLine {
        kind: "cuda-insufficient-driver", blame: Program, code: Some(35), cause: Some(causes::DRIVER_TOO_OLD),
        pattern: || regex!(r"CUDA driver version is insufficient for CUDA runtime version|cudaErrorInsufficientDriver"),
        example: "CUDA driver version is insufficient for CUDA runtime version",
        meaning: "the program's CUDA runtime needs a newer driver",
        excuse: Some(ollama_uses_cuda),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-driver-too-old", blame: Program, cause: Some(causes::DRIVER_TOO_OLD),
        pattern: || regex!(r#"NVIDIA driver on your system is too old(?: \(found version [0-9]{4,5}\))?|NVIDIA driver too old|unsatisfied condition: cuda ?>= ?[0-9.]*[0-9]"#),
        example: "RuntimeError: The NVIDIA driver on your system is too old (found version 12020).",
        meaning: "the program needs a newer driver",
        hint: Some("Upgrade the NVIDIA driver, or use a build for the CUDA version that `nvidia-smi` shows."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-invalid-image", blame: Program, cause: Some(causes::DRIVER_TOO_OLD), confirm: is_not_hip,
        pattern: || regex!(r"device kernel image is invalid|CUDA_ERROR_INVALID_IMAGE|cudaErrorInvalidKernelImage"),
        example: "CUDA error: device kernel image is invalid",
        meaning: "the driver cannot read the program's code, probably because a newer toolkit made it",
        hint: Some("Upgrade the NVIDIA driver, or use a build made with the CUDA version that `nvidia-smi` shows."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-no-kernel-image", blame: Program, cause: Some(causes::NO_KERNEL_IMAGE), confirm: is_not_hip,
        pattern: || regex!(r"[Nn]o kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU|cudaErrorNoKernelImageForDevice|(?:CUDA error|runtime error \([0-9]+\) ):? invalid device function|invalid value for --gpu-architecture|PyTorch no longer supports this GPU because it is too old|CUDA GPU is too old|Ignoring visible gpu device"),
        example: "CUDA error: no kernel image is available for execution on the device",
        meaning: "the program has no code for the GPU",
        ..ErrorLine::PLAIN
    },
    // With its list of targets, the facts decide. Without it, nothing speaks against the warning.
    ErrorLine {
        kind: "cuda-unsupported-by-torch", blame: Program, cause: Some(causes::NO_KERNEL_IMAGE), excuse: Some(target_lists),
        pattern: || regex!(r"is not compatible with the current PyTorch installation|which is of compute capability \(CC\)"),
        example: "sm_120 is not compatible with the current PyTorch installation.",
        meaning: "PyTorch probably has no code for the GPU",
        ..ErrorLine::PLAIN
    },
    // Above the range, machine code of the same generation or PTX may still run.
    ErrorLine {
        kind: "cuda-below-torch-minimum", blame: Program, cause: Some(causes::NO_KERNEL_IMAGE), confirm: is_below_minimum,
        pattern: || regex!(r"cuda capability ([0-9]+\.[0-9])\. +Minimum and Maximum cuda capability supported by this version of PyTorch is +\(([0-9]+\.[0-9])\)"),
        example: "which is of cuda capability 6.1. Minimum and Maximum cuda capability supported by this version of PyTorch is (7.0) - (12.0)",
        meaning: "PyTorch has no code for the GPU",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-unsupported-ptx", blame: Program, cause: Some(causes::PTX_TOO_NEW),
        pattern: || regex!(r"PTX was compiled with an unsupported toolchain|CUDA_ERROR_UNSUPPORTED_PTX_VERSION|cudaErrorUnsupportedPtxVersion|Unsupported \.version [0-9]+\.[0-9]; current version"),
        example: "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
        meaning: "the driver cannot compile the program's PTX, which a newer toolkit made",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-library-missing", blame: Program, cause: Some(cause::LIBRARY_MISSING), confirm: is_fatal,
        pattern: || regex!(concat!(
            r"(Could not (?:load dynamic|dlopen) library ')", library!(), "'",
            r"|(?:", library!(), r"|lib(?:cuda|cupti|nvinfer[a-z_]*)\.so[.0-9]{0,16}): cannot open shared object file",
            r"|(?:Unable to load any of \{|Could not locate |Could not load library |Failure finding \x22)", library!(),
            r"|", library!(), r#"(?: is not found or cannot be loaded|\*\[0-9\] not found in the system path|" or one of its dependencies)"#,
            r"|Unable to load cu[A-Z]{3,6}\. Is it installed|libdevice not found at",
        )),
        example: "ImportError: libcudnn.so.9: cannot open shared object file",
        meaning: "a CUDA library that the program needs is missing",
        hint: Some("Install that version of the library, and put its folder on `LD_LIBRARY_PATH` (Windows: `PATH`); or use a build for the CUDA libraries that are installed."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-libraries-missing", blame: Program, cause: Some(cause::LIBRARY_MISSING),
        pattern: || regex!(r"Cannot dlopen some GPU libraries"),
        example: "Cannot dlopen some GPU libraries. Skipping registering GPU devices...",
        meaning: "TensorFlow lacks a CUDA library, and runs on the CPU",
        hint: Some("Run `pip install 'tensorflow[and-cuda]'`. `TF_CPP_MAX_VLOG_LEVEL=3` shows which library is missing."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-optional-library",
        pattern: || regex!(concat!(library!(), ": cannot open shared object file")),
        example: "UserWarning: Failed to load image Python extension: libc10_cuda.so: cannot open shared object file",
        meaning: "the program warns of a missing library, and goes on",
        confirm: |before, _| !before.contains("dlerror"),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-cpu-build", blame: Program, cause: Some(cause::CPU_ONLY_BUILD), excuse: Some(uses_another_api),
        pattern: || regex!(r"Torch not compiled with CUDA enabled|CUDA used to build PyTorch ?: (?:None|Could not collect)|a CUDA-enabled jaxlib is not installed|'cuda': module '[a-z_.]+' has no attribute 'GpuAllocatorConfig'|not compiled with (?:CUDA|GPU offload) support|'CUDAExecutionProvider' is not in available provider names"),
        example: "AssertionError: Torch not compiled with CUDA enabled",
        meaning: "the program is a build without CUDA",
        hint: Some("Install its CUDA build: for PyTorch, from one of its `cu` indexes; for JAX, `jax[cuda12]` or `jax[cuda13]`."),
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-unused", blame: Program, cause: Some(cause::GPU_UNUSED), excuse: Some(uses_another_api),
        pattern: || regex!(r#"Is CUDA available ?: False|CUDA Device Initialized ?: False|"inference compute" id=(?:0|cpu) library=cpu|no compatible GPUs were discovered|no usable GPU found|No GPU/TPU found|No visible GPU devices|Unable to initialize backend 'cuda'|Exception when calling jax_plugins\.xla_cuda|Failed to create CUDAExecutionProvider|(?:CUDA error|CUDA_ERROR_NOT_INITIALIZED|cudaErrorInitializationError): initialization error|local\): \[CpuDevice|device info: cpu-"#),
        example: "Is CUDA available: False",
        meaning: "the program found no GPU that it can use",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-architecture-warning",
        pattern: || regex!(r"is not compatible with the current PyTorch installation|Minimum and Maximum cuda capability|which is of compute capability \(CC\)"),
        example: "Minimum and Maximum cuda capability supported by this version of PyTorch is (8.0) - (12.0)",
        meaning: "PyTorch warns about a GPU, as it also does about some that it runs on",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-out-of-memory",
        pattern: || regex!(r"(?:CUDA|CUDA error:|cudaMalloc failed:) out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|OOM when allocating tensor|RESOURCE_EXHAUSTED: Out of memory|Out of memory allocating|CUBLAS_STATUS_ALLOC_FAILED"),
        example: "torch.OutOfMemoryError: CUDA out of memory.",
        meaning: "the program ran out of GPU memory, which says nothing about the requirements",
        ..ErrorLine::PLAIN
    },
    ErrorLine {
        kind: "cuda-program-fault", confirm: is_not_hip,
        pattern: || regex!(r"an illegal (?:memory access|instruction) was encountered|device-side assert triggered|unspecified launch failure|the launch timed out|CUDA error: (?:misaligned address|invalid (?:argument|configuration|device ordinal))"),
        example: "CUDA error: an illegal memory access was encountered",
        meaning: "the program failed as it ran, which says nothing about the requirements",
        ..ErrorLine::PLAIN
    },
];

/// Ollama tries each driver library that it finds, and each of its builds, and logs those that fail.
fn ollama_uses_cuda() -> &'static Regex {
    regex!(r#""inference compute" id=[^\n]{1,120}? library=(?:cuda|CUDA) "#)
}

/// Such a PyTorch has no use for CUDA.
fn uses_another_api() -> &'static Regex {
    regex!(r"Is XPU available ?: True|(?:ROCM|XPU) used to build PyTorch ?: [0-9]")
}

/// HIP has CUDA's wordings, and programs that were ported to it keep CUDA's names.
fn is_not_hip(before: &str, _: &Captures<'_>) -> bool {
    !regex!(r"(?:HIP|ROCm|MUSA|hip[A-Z][A-Za-z]*)[^\n]{0,20}$").is_match(before)
}

/// TensorFlow only warns, and then does without the GPU.
fn is_fatal(before: &str, found: &Captures<'_>) -> bool {
    found.get(1).is_some() || !is_warning(before)
}

fn is_below_minimum(_: &str, found: &Captures<'_>) -> bool {
    Version::parse(&found[1]) < Version::parse(&found[2])
}

fn hidden(snapshot: &Snapshot) -> Option<Cause> {
    let inventory = snapshot.inventory(KEY)?;
    let nvml = inventory.evidence.own.get::<DriverEvidence>().and_then(|own| own.nvml.as_ref());
    (inventory.devices().next().is_some() || nvml.is_some_and(|nvml| !nvml.gpus.is_empty())).then(|| {
        Cause::new(
            cause::DEVICES_HIDDEN,
            "CUDA finds no device although the report lists one, so it is probably hidden from the program",
            "Unset CUDA_VISIBLE_DEVICES, or set it to a GPU that `nvidia-smi -L` lists. A container needs `--gpus all`.",
        )
    })
}
