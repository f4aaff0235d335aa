"""Filters a waveform on the GPU with torchaudio."""

import torch
import torchaudio

coefficients = torch.ones(2, device="cuda")
waveform = torch.zeros(8, device="cuda")
torchaudio.functional.lfilter(waveform, coefficients, coefficients).sum().item()
