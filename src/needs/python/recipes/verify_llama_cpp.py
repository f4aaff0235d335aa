"""Asks llama.cpp whether it finds a GPU. Computing anything would take a model."""

import llama_cpp

llama_cpp.llama_backend_init()
assert llama_cpp.llama_supports_gpu_offload(), "it finds no GPU to offload to"
