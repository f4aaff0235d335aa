"""Multiplies two matrices and makes a convolution on the GPU with PaddlePaddle."""

import paddle

paddle.set_device("gpu")
ones = paddle.ones([1, 1, 8, 8])
assert round(float(paddle.nn.functional.conv2d(ones @ ones, ones).sum())) == 512
