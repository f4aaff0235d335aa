#!/usr/bin/env python3
"""Compares gpugate's live CUDA facts with what nvidia-smi and nvcc say. Not for GPUs in MIG mode."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

MIB = 1 << 20
Agrees = Callable[[Any, str], bool]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def same(ours: Any, theirs: str) -> bool:
    return str(ours).lower() == theirs.lower()


def same_or_absent(ours: Any, theirs: str) -> bool:
    return same(ours, "None" if "N/A" in theirs else theirs)


def enabled(ours: Any, theirs: str) -> bool:
    return ours is (theirs in ("Enabled", "Yes", "Active", "1"))


def within(low: int, high: int) -> Agrees:
    """Accepts a size if nvidia-smi's figure, less gpugate's, is from `low` to `high` MiB."""
    return lambda ours, theirs: "N/A" in theirs or low <= int(theirs) - (ours or 0) / MIB <= high


# Each row is a fact, nvidia-smi's name for it, and the test of whether the two values agree.
FIELDS: list[tuple[str, str, Agrees]] = [
    ("name", "name", same),
    ("pci_address", "pci.bus_id", lambda ours, theirs: same(ours, theirs[4:])),
    ("compute_capability", "compute_cap", same),
    # NVML counts the memory that the driver reserves too.
    ("memory", "memory.total", within(0, 1536)),
    ("free_memory", "memory.free", within(-64, 64)),
    ("clock_mhz", "clocks.max.sm", lambda ours, theirs: 0 < ours <= int(theirs)),
    ("memory_clock_mhz", "clocks.max.memory", same),
    ("compute_mode", "compute_mode", same),
    ("ecc", "ecc.mode.current", enabled),
    ("mig", "mig.mode.current", enabled),
    ("persistence", "persistence_mode", enabled),
    ("uncorrected_errors", "ecc.errors.uncorrected.volatile.total", same_or_absent),
    ("page_retirement_pending", "retired_pages.pending", enabled),
    ("sram_threshold_exceeded", "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", enabled),
    ("recovery_action", "gpu_recovery_action", lambda ours, theirs: same(ours, theirs.replace(" ", "_"))),
    ("temperature", "temperature.gpu", lambda ours, theirs: abs(ours - int(theirs)) <= 5),
    ("hw_thermal_slowdown", "clocks_event_reasons.hw_thermal_slowdown", enabled),
    ("hw_power_brake_slowdown", "clocks_event_reasons.hw_power_brake_slowdown", enabled),
    ("sw_thermal_slowdown", "clocks_event_reasons.sw_thermal_slowdown", enabled),
    ("vbios_version", "vbios_version", same),
    ("pcie_max_generation", "pcie.link.gen.max", same),
    ("pcie_max_width", "pcie.link.width.max", same),
    ("pcie_width", "pcie.link.width.current", same),
]


def main() -> int:
    platform = json.loads(output(sys.argv[1], "snapshot"))["backends"]["cuda"]["platforms"][0]
    rows: list[tuple[str, Any, str, Agrees]] = []
    banner = output("nvidia-smi", "-q")
    for fact, label in [("driver_version", "Driver Version"), ("cuda_version", "CUDA Version")]:
        rows.append((fact, platform["facts"].get(fact), re.findall(label + r" +: ([\d.]+)", banner)[0], same))
    if shutil.which("nvcc"):
        release = re.findall(r"release ([\d.]+)", output("nvcc", "-V"))[0]
        rows.append(("toolkit_version", platform["facts"].get("toolkit_version"), release, same))
    rows.append(("devices", len(platform["devices"]), str(output("nvidia-smi", "-L").count("GPU-")), same))
    rows += [(fact, platform["facts"].get(fact), "0", same) for fact in ("missing_gpus", "unlisted_faulty_gpus")]
    for device in platform["devices"]:
        facts = device["facts"]
        query = "--query-gpu=" + ",".join(field for _, field, _ in FIELDS)
        line = output("nvidia-smi", "-i", facts["uuid"], query, "--format=csv,noheader,nounits")
        for (fact, _, agrees), theirs in zip(FIELDS, line.strip().split(", "), strict=True):
            rows.append((fact, facts.get(fact), theirs, agrees))
        links = output("nvidia-smi", "nvlink", "-s", "-i", facts["uuid"]).count("GB/s")
        rows.append(("nvlink_count", facts.get("nvlink_count"), str(links), same))
    for fact, ours, theirs, agrees in rows:
        print(f"{'ok   ' if agrees(ours, theirs) else 'WRONG'} {fact}: {ours} / {theirs}")
    return int(not all(agrees(ours, theirs) for _, ours, theirs, agrees in rows))


if __name__ == "__main__":
    sys.exit(main())
