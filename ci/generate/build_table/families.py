"""Lists the packages that the table covers, and what cannot be read from their wheels."""

from dataclasses import dataclass

from packaging.version import Version

from .contents import Files
from .table import ARM, MACHINES, WINDOWS, X86


@dataclass(frozen=True)
class Family:
    """The releases of one distribution."""

    package: str
    distribution: str
    # The oldest release that gets a row.
    first: str
    files: Files
    # The distribution whose wheel has the files, if it is one that this one requires.
    code_in: str | None = None
    # False if `code_in` only shows which toolkit its release was built with.
    has_kernels: bool = True
    # The distribution whose extra installs this one.
    installed_through: str | None = None
    # The kinds of machine that it is for, even if some of its wheels install anywhere.
    machines: tuple[str, ...] = MACHINES
    # The kinds of machine whose wheels may be for CPUs only. On any other, a wheel without GPU code is an error.
    cpu_on: tuple[str, ...] = ()
    # Whether it is compiled against torch.
    extends_torch: bool = False
    # The extras that bring NVIDIA's libraries. A release may lack them.
    extras: tuple[str, ...] = ()
    # NVIDIA's libraries that it needs, and that only the extras or the machine's toolkit provide.
    libraries: tuple[str, ...] = ()
    # The other libraries that a release without the extras has to be installed with.
    more_libraries: tuple[str, ...] = ()
    # The first release that does without cuDNN on Linux, if the earlier ones need it beside their `libraries`.
    needs_cudnn_before: str = "0"
    # The lowest compute capability that its documentation allows, where it has code for older GPUs too.
    floor: str | None = None
    # A bound that its metadata lacks, and the first release that does without it. An installer has to be told.
    unstated_bound: tuple[str, str] | None = None

    def needed_libraries(self, version: Version, machine: str) -> tuple[str, ...]:
        needs_cudnn = version < Version(self.needs_cudnn_before) and machine != WINDOWS
        return self.libraries + (("cudnn",) if needs_cudnn else ())

    def unstated_bounds(self, version: Version) -> list[str]:
        bound, until = self.unstated_bound or ("", "0")
        return [bound] if version < Version(until) else []


TORCH = Family(
    "torch", "torch", "2.0",
    Files(("torch/lib/libtorch_cuda.so", "torch/lib/torch_cuda.dll"), optional=("*cutedsl*",)),
    cpu_on=(ARM, WINDOWS), unstated_bound=("numpy<2", "2.3"),
)
TORCHVISION = Family(
    "torchvision", "torchvision", "0.15",
    Files(("torchvision/_C*.so", "torchvision/_C*.pyd"), ("torchvision/version.py", "torchvision/extension.py")),
    cpu_on=(ARM, WINDOWS), extends_torch=True,
)
TORCHAUDIO = Family(
    "torchaudio", "torchaudio", "2.0",
    Files(
        ("torchaudio/lib/libtorchaudio.*", "torchaudio/lib/_torchaudio.*"),
        ("torchaudio/version.py", "torchaudio/_extension/utils.py"),
    ),
    cpu_on=(ARM, WINDOWS), extends_torch=True,
)
# Up to 0.19 one module has nvcc's default target, sm_52. vLLM's guide to installing asks for capability 7.0.
VLLM = Family(
    "vllm", "vllm", "0.8", Files(("vllm/_C.*so", "vllm/_C_stable_libtorch.*so")), extends_torch=True, floor="7.0"
)
TENSORFLOW = Family(
    "tensorflow", "tensorflow", "2.16",
    Files(
        ("tensorflow/libtensorflow_cc.so.2", "tensorflow/libtensorflow_framework.so.2"),
        ("tensorflow/include/third_party/gpus/cuda/cuda_config.h",),
    ),
    cpu_on=(ARM, WINDOWS), extras=("and-cuda",), libraries=("cublas", "cudnn"),
    # Under NumPy 2.6 the import fails with an AttributeError about `_tf_api_names`.
    unstated_bound=("numpy<2.6", "2.23"),
)
ONNXRUNTIME = Family(
    "onnxruntime", "onnxruntime-gpu", "1.19",
    Files(("onnxruntime/capi/*onnxruntime_providers_cuda.*",), ("onnxruntime/capi/build_and_package_info.py",)),
    extras=("cuda", "cudnn"), libraries=("cublas", "cudnn"),
    more_libraries=("cuda-nvrtc", "cuda-runtime", "cufft", "curand"),
)
# Earlier releases need cuDNN 8 for speech models, which cannot be installed beside the cuDNN 9 of other packages.
CTRANSLATE2 = Family(
    "ctranslate2", "ctranslate2", "4.5", Files(("ctranslate2.libs/libctranslate2*", "ctranslate2/ctranslate2.dll")),
    cpu_on=(ARM,), libraries=("cublas",), needs_cudnn_before="4.6.3",
)


def jax(variant: str) -> Family:
    """JAX's plugin for a variant such as `cuda12`. JAX's docs/installation.md gives the floor."""
    files = Files(("jax_plugins/xla_*/xla_*_plugin.so",))
    return Family(
        "jax", f"jax-{variant}-plugin", "0.4.30", files,
        code_in=f"jax-{variant}-pjrt", installed_through="jax",
        # The plugin for ROCm uses the machine's own installation of ROCm.
        extras=(variant if variant.startswith("cuda") else f"{variant}-local",),
        libraries=("cublas", "cudnn"), floor="5.2",
    )


def cupy(variant: str) -> Family:
    modules = ("cupy_backends/cuda/api/runtime", "cupy/_core/core", "cupy/cuda/cub")
    files = Files(tuple(f"{module}.cp*" for module in modules), ("cupy/.data/_wheel.json",))
    return Family(
        "cupy", f"cupy-{variant}", "12.0", files, extras=("ctk",), libraries=("cuda-nvrtc", "cublas"),
        more_libraries=("cuda-runtime", "cufft", "curand", "cusolver", "cusparse"),
    )


def rapids(package: str, library: str, variant: str) -> Family:
    """A package of RAPIDS. Its kernels are in the wheel of a C++ `library`."""
    files = Files((f"{library}/lib64/{library}.so", f"{library}/lib64/{library}++.so"))
    return Family(
        package, f"{package}-{variant}", "25.2", files,
        code_in=f"{library}-{variant}", has_kernels=package not in ("rmm", "dask-cudf"), machines=(X86, ARM),
    )


RAPIDS_LIBRARIES = {
    "cudf": "libcudf", "cuml": "libcuml", "cugraph": "libcugraph", "cuvs": "libcuvs", "pylibraft": "libraft",
    # These two have no kernels. All of a release of RAPIDS is built with the same toolkit.
    "rmm": "libcudf", "dask-cudf": "libcudf",
}

PYTORCH_FAMILIES = [TORCH, TORCHVISION, TORCHAUDIO]

# In the order of the table.
FAMILIES = [
    *PYTORCH_FAMILIES, VLLM,
    *map(jax, ["cuda13", "cuda12", "rocm7"]),
    TENSORFLOW,
    *map(cupy, ["cuda13x", "cuda12x", "cuda11x", "rocm-7-0"]),
    ONNXRUNTIME, CTRANSLATE2,
    *(rapids(package, library, cuda) for package, library in RAPIDS_LIBRARIES.items() for cuda in ["cu13", "cu12"]),
]
