"""Multiplies two matrices and makes a convolution on the GPU with PyTorch."""

import torch

ones = torch.ones(1, 1, 8, 8, device="xpu" if getattr(torch.version, "xpu", None) else "cuda")
# This raises an exception if cuDNN is older than the one that torch was built with.
torch.backends.cudnn.version()
assert torch.nn.functional.conv2d(ones @ ones, ones).item() == 512
