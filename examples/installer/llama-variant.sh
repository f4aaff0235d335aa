#!/bin/sh
# Prints the build of llama.cpp that suits this machine: cu130, cu129, rocm6.4, vulkan or cpu.
# Arguments go to gpugate, so `--from report.txt` chooses for another machine.
set -u

refuse() {
    echo "Cannot tell which llama.cpp suits this machine. See: gpugate doctor" >&2
    exit 1
}

machine=$(gpugate snapshot "$@") || refuse
ask() { printf '%s\n' "$machine" | gpugate "$@" --from -; }

# Vulkan reaches AMD's GPUs too, so the ROCm build is a choice only where HIP is known to work.
name=llama.cpp-ggml-0.21
set -- $name-cu130 $name-cu129
if ask check hip --quiet; then
    ask check cuda --quiet || set --
    set -- "$@" llama.cpp-2025.09-rocm6.4
fi

# pick says on stderr when it passes over a build because of a driver. It fails if one crashed or hung,
# which the CPU build would hide behind a slow program.
profile=$(ask pick "$@" $name-vulkan --else cpu) || refuse
echo "${profile##*-}"
