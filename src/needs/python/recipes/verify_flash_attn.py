"""Runs flash-attn's attention kernel on the GPU."""

import torch

# The extension needs torch's libraries to be loaded first.
# isort: split
import flash_attn

ones = torch.ones(1, 8, 1, 64, device="cuda", dtype=torch.float16)
assert flash_attn.flash_attn_func(ones, ones, ones).mean().item() == 1
