"""Runs one of vLLM's own kernels on the GPU."""

import torch
from vllm import _custom_ops

ones = torch.ones(1, 64, device="cuda", dtype=torch.float16)
result = torch.empty_like(ones)
_custom_ops.rms_norm(result, ones, ones[0], 1e-6)
result.sum().item()
