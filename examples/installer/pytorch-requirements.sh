#!/bin/sh
# Prints a requirements file with the newest PyTorch and torchvision that run on this machine, for `pip install -r`.
# Arguments go to `gpugate recommend`: `--python .venv` suits an environment, and `--from nodes/` a whole fleet.
set -u

answer=$(gpugate recommend torch torchvision --format json "$@")
status=$?
# The lists in the answer hold only plain words, so sed can take them apart.
list() { printf '%s\n' "$answer" | sed -n "s/.*\"$1\":\[\([^]]*\)\].*/\1/p" | tr -d '"' | tr ',' '\n'; }

if [ $status = 0 ]; then
    list indexes | sed -n 's/^./--extra-index-url &/p'
    list requirements
    exit 0
fi
printf '%s\n' "$answer" | sed -n 's/.*"remarks":\["\(.*\)"\].*/\1/p' | sed 's/","/ /g' >&2

# The CPU build is right for an old GPU or none. For a GPU whose driver is missing, broken, too old or only waiting for
# a reboot, it would hide the fault behind a slow program.
faults=$(list causes | grep -v -x -e no-driver -e no-gpu -e container-without-gpu -e no-kernel-image -e gpu-unsupported)
if [ $status != 1 ] || [ -z "$(list causes)" ] || [ -n "$faults" ]; then
    echo "No PyTorch is chosen for this machine. See: gpugate doctor" >&2
    exit 1
fi
echo "No GPU build of PyTorch runs on this machine, so this is the CPU build." >&2
printf '%s\n' '--index-url https://download.pytorch.org/whl/cpu' torch torchvision
