"""Compares a live snapshot's Vulkan facts with CUDA's, and with those of snapshots made from reports.

vulkan_facts.py LIVE IMPORTED...
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Facts = dict[str, Any]


def devices(path: str, backend: str) -> list[Facts]:
    platforms = json.loads(Path(path).read_text())["backends"][backend]["platforms"]
    return [device["facts"] for platform in platforms for device in platform["devices"]]


def first_bits(word: str) -> tuple[str, ...]:
    """A format with the features that Vulkan 1.0 has room for."""
    name, bits = word.split("=")
    return (name, *(hex(int(mask, 16) & 0x7FFFFFFF) for mask in bits.split(":")))


def first_flags(word: str) -> tuple[int, str]:
    """A queue family with the flags of Vulkan 1.1."""
    flags, rest = word.split("=")[1].split(":", 1)
    return int(flags) & 0x1F, rest


def differences(live: Facts, imported: Facts) -> Iterator[str]:
    for key, value in imported.items():
        ours = live.get(key)
        # The driver may know structs and formats that vulkaninfo does not.
        if key == "features":
            ours = [word for word in live[key] if word not in imported["unstated_features"]]
        elif key == "formats":
            ours, value = [], sorted(set(map(first_bits, value)) - set(map(first_bits, live[key])))
        elif key == "other_properties":
            ours, value = [], [word for word in value if word not in live[key]]
        elif key == "queue_families":
            ours, value = [first_flags(word) for word in live[key]], [first_flags(word) for word in value]
        elif isinstance(ours, list):
            ours = [word for word in ours if word in value or word not in imported.get("unstated_flags", [])]
        if ours != value and key not in ("free_memory", "unstated_features", "unstated_flags"):
            yield f"{key}: {ours} live, {value} imported"


def main() -> None:
    live = {facts["uuid"]: facts for facts in devices(sys.argv[1], "vulkan")}
    faults = []
    for path in sys.argv[2:]:
        imported = devices(path, "vulkan")
        print(f"{path}: {[len(facts) for facts in imported]} facts")
        faults += [] if imported else [f"{path} has no device"]
        faults += [f"{path}: {fault}" for facts in imported for fault in differences(live[facts["uuid"]], facts)]
    for gpu in devices(sys.argv[1], "cuda"):
        twin = live.get(gpu["uuid"].removeprefix("GPU-"), {})
        print(f"{gpu['name']}: at {gpu['pci_address']} for CUDA, and {twin.get('pci_address')} for Vulkan")
        faults += [] if twin else [f"Vulkan has no device with the UUID {gpu['uuid']}"]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
