"""Adds to an array on PyOpenCL's default device."""

import pyopencl
import pyopencl.array

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
assert (pyopencl.array.zeros(queue, 8, "float32") + 1).get().sum() == 8
