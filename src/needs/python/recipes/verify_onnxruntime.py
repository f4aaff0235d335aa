"""Runs one of ONNX Runtime's example models on the first GPU provider that the build has."""

import numpy
import onnxruntime
from onnxruntime.datasets import get_example

if hasattr(onnxruntime, "preload_dlls"):
    onnxruntime.preload_dlls()

gpu_providers = [name + "ExecutionProvider" for name in ("CUDA", "MIGraphX", "ROCM", "Dml", "OpenVINO")]
provider = next((name for name in gpu_providers if name in onnxruntime.get_available_providers()), gpu_providers[0])
options = {"device_type": "GPU"} if provider == "OpenVINOExecutionProvider" else {}
session = onnxruntime.InferenceSession(get_example("mul_1.onnx"), providers=[(provider, options)])
assert provider in session.get_providers(), "it fell back on the CPU"
session.run(None, {"X": numpy.ones((3, 2), "float32")})
