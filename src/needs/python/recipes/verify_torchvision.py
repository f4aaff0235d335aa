"""Runs one of torchvision's own kernels on the GPU."""

import torch
import torchvision

boxes = torch.zeros(1, 4, device="cuda")
scores = torch.ones(1, device="cuda")
torchvision.ops.nms(boxes, scores, 0.5).item()
