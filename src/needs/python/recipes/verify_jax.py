"""Multiplies two matrices on the GPU with JAX, and compiles a function that needs libdevice."""

import os

# By default JAX takes most of the GPU's memory at once.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax

ones = jax.device_put(jax.numpy.ones((8, 8)), jax.devices("gpu")[0])
assert float((ones @ ones).sum()) == 512
assert round(float(jax.numpy.exp(ones).sum())) == 174
