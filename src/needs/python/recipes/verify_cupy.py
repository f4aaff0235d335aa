"""Multiplies two matrices on the GPU with CuPy."""

import cupy

ones = cupy.ones((8, 8))
assert float((ones @ ones).sum()) == 512
