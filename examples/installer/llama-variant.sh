#!/bin/sh
# Prints the build of llama.cpp that suits this machine: cu130, cu129, vulkan or cpu.
# Arguments go to gpugate, so `--from report.txt` chooses for another machine.
set -u

# pick says on stderr when it passes over a build because of a driver. It fails if one crashed or hung,
# which the CPU build would hide behind a slow program.
name=llama.cpp-ggml-0.21
if ! profile=$(gpugate pick $name-cu130 $name-cu129 $name-vulkan --else cpu "$@"); then
    echo "Cannot tell which llama.cpp suits this machine. See: gpugate doctor" >&2
    exit 1
fi
echo "${profile##*-}"
