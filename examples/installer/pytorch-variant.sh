#!/bin/sh
# Prints the PyTorch 2.11 variant that suits this machine: cu130, cu128, cu126, rocm7.2 or cpu. Each is the
# last part of the address of one of PyTorch's package indexes, to give to pip as --index-url.
# Arguments go to gpugate, so `--from report.txt` chooses for another machine.
set -u

refuse() {
    echo "No PyTorch is chosen for this machine. See: gpugate doctor" >&2
    exit 1
}

# A pasted report may speak of one vendor alone, and pick does not pass over a build that it cannot judge.
machine=$(gpugate snapshot "$@") || refuse
speaks_of() { printf '%s\n' "$machine" | grep -q "\"$1\": *{"; }
set --
if speaks_of cuda || ! speaks_of hip; then set -- pytorch-2.11-cu130 pytorch-2.11-cu128 pytorch-2.11-cu126; fi
if speaks_of hip; then set -- "$@" pytorch-2.11-rocm7.2; fi

# pick says on stderr when it passes over a build because of the driver.
report=$(printf '%s\n' "$machine" | gpugate pick "$@" --else cpu --format json --from -) || refuse
picked=$(printf '%s\n' "$report" | sed -n '$s/.*"picked":"\([^"]*\)".*/\1/p')

# The CPU build is right for an old GPU or none. For a GPU whose driver is missing, broken, too old
# or only waiting for a reboot, it would hide the fault behind a slow program.
if [ "$picked" = cpu ]; then
    printf '%s\n' "$report" | grep -o '"code":"[a-z-]*"' |
        grep -q -v -e '"no-driver"' -e '"no-gpu"' -e '"container-without-gpu"' -e '"no-kernel-image"' \
            -e '"gpu-unsupported"' && refuse
    echo "No GPU build of PyTorch runs on this machine, so this is the CPU build. See: gpugate doctor" >&2
fi
echo "${picked##*-}"
