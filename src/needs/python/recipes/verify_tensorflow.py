"""Multiplies two matrices and makes a convolution on the GPU with TensorFlow."""

import tensorflow as tf

# By default TensorFlow takes most of the GPU's memory at once, and falls back on the CPU.
for gpu in tf.config.list_physical_devices("GPU"):
    tf.config.experimental.set_memory_growth(gpu, True)
tf.config.set_soft_device_placement(False)

with tf.device("/GPU:0"):
    ones = tf.ones((8, 8))
    assert float(tf.reduce_sum(ones @ ones)) == 512
    convolved = tf.nn.conv2d(tf.ones((1, 8, 8, 1)), tf.ones((8, 8, 1, 1)), 1, "VALID")
    assert round(float(tf.reduce_sum(convolved))) == 64
