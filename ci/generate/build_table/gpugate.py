"""Asks gpugate what GPU code some libraries hold, and on which machines of a grid that code runs."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

# The grid has a machine for every combination of a GPU's compute capability and a driver's CUDA version.
# Capability 13.0 stands for a GPU newer than every build, which only PTX can serve.
CAPABILITIES = "3.5 3.7 5.0 5.2 6.0 6.1 7.0 7.5 8.0 8.6 8.9 9.0 10.0 10.3 10.7 12.0 13.0".split()
ARM_ONLY_CAPABILITIES = "5.3 6.2 7.2 8.7 10.1 11.0 12.1".split()
CUDA_VERSIONS = (
    "10.2 11.0 11.4 11.7 11.8 12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.2 13.3 13.4 13.5"
).split()

# `pass`, `fail` or `unknown` for each machine, under a name such as `8.6/12.4`: capability 8.6 with CUDA 12.4.
Verdicts = dict[str, str]


@dataclass(frozen=True)
class Code:
    """The GPU code of some libraries."""

    # The number of modules that have each target.
    modules: dict[str, int]
    # The toolkits that compiled it, such as `12.8`, or `12.x` if the libraries show only the major version.
    toolkits: list[str]
    verdicts: Verdicts


def capability_of(machine: str) -> str:
    return machine.split("/")[0]


def cuda_of(machine: str) -> str:
    return machine.split("/")[1]


def run(*arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    command = [os.environ["GPUGATE"], *arguments, "--format=json"]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def snapshot(capability: str, cuda: str) -> dict[str, Any]:
    device = {"facts": {"name": "GPU", "compute_capability": capability}}
    platform = {"facts": {"cuda_version": cuda}, "devices": [device]}
    return {
        "schema": 1,
        "machine": f"{capability}/{cuda}",
        "host": {"os": "linux", "wsl": False},
        "backends": {"cuda": {"status": "ok", "platforms": [platform]}},
    }


@cache
def grid() -> str:
    machines = product(CAPABILITIES + ARM_ONLY_CAPABILITIES, CUDA_VERSIONS)
    return "\n".join(json.dumps(snapshot(capability, cuda)) for capability, cuda in machines)


def judge_grid(**build: str | tuple[str, ...]) -> Verdicts:
    """Judges the grid by a profile whose `[cuda.build]` has these keys."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as profile:
        profile.write("[cuda.build]\n" + "".join(f"{key} = {json.dumps(build[key])}\n" for key in build if build[key]))
        profile.flush()
        result = run("check", profile.name, "--from=-", stdin=grid())
    if result.returncode not in (0, 1, 3):
        raise RuntimeError(result.stderr)
    return {machine["machine"]: machine["verdict"] for machine in json.loads(result.stdout)["results"]}


def read_code(folder: Path, optional: tuple[str, ...]) -> Code | None:
    """Reads the libraries in a folder. Returns None if they have no GPU code."""
    if not any(folder.iterdir()):
        return None
    result = run("inspect", str(folder))
    if "holds no CUDA code" in result.stderr:
        return None
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    (binary,) = json.loads(result.stdout)["binaries"]
    modules = {row["target"]: row["modules"] for row in binary["targets"]}
    is_for_amd = any(target.startswith("gfx") for target in modules)
    verdicts = {} if is_for_amd else judge_grid(files=(str(folder),), optional=optional)
    return Code(modules, binary.get("toolkits", []), verdicts)


@cache
def judge_described(targets: tuple[str, ...], toolkit: str) -> Verdicts:
    """Judges the grid by a build that is only described, as a profile or a row of the table describes it."""
    return judge_grid(targets=targets, toolkit=toolkit)
