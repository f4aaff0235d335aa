"""Compiles a kernel with Numba, and runs it on the GPU."""

from typing import Any

import numpy
from numba import cuda


def set_to_one(array: Any) -> None:
    array[0] = 1


on_gpu = cuda.to_device(numpy.zeros(1))
cuda.jit(set_to_one)[1, 1](on_gpu)
assert on_gpu.copy_to_host()[0] == 1
