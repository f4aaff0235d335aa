"""Quantizes a tensor on the GPU with bitsandbytes."""

import torch

# The extension needs torch's libraries to be loaded first.
# isort: split
import bitsandbytes

bitsandbytes.functional.quantize_blockwise(torch.ones(4096, device="cuda"))[0].sum().item()
