"""Makes the rows of PyTorch's own index from pytorch_index.toml, for a machine that cannot reach that index.

A build there differs from the same release on PyPI only in its GPU code and libraries. So each row starts as a copy
of PyPI's row, and keeps its Pythons.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomllib
from packaging.requirements import Requirement
from packaging.version import Version

from . import targets
from .families import TORCH
from .index import PYPI
from .table import ARM, WINDOWS, X86, Row, platform_tag
from .wheels import nvidia_wheels

FACTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
EXTENSIONS = ("torchvision", "torchaudio")
# The libraries that every release requires, once it has stopped bundling them, and that have versions of their own.
LIBRARIES = ("cublas", "cudnn", "cufft", "cusolver", "cusparse", "nccl")

# One table of `builds` or `extensions` in the file.
Entry = dict[str, Any]


def address(variant: str) -> str:
    return f"https://download.pytorch.org/whl/{variant}"


def cuda_variants() -> list[str]:
    return sorted({variant for entry in FACTS["builds"] for variant in entry["variants"] if variant.startswith("cu")})


def covers(entry: Entry, torch: Version) -> bool:
    first, last = map(Version, entry["releases"])
    return first <= torch <= last


def builds_of(torch: Version, machine: str) -> list[tuple[Entry, str]]:
    """Each variant that a release has for a kind of machine, with the entry that describes it."""
    entries = [entry for entry in FACTS["builds"] if covers(entry, torch) and machine in entry]
    return [(entry, variant) for entry in entries for variant in entry["variants"]]


def api_and_toolkit(variant: str) -> tuple[str, str]:
    """`cu126` is CUDA 12.6, and `rocm6.2.4` is ROCm 6.2."""
    if variant.startswith("cu"):
        return "cuda", f"{variant[2:-1]}.{variant[-1]}"
    return "rocm", ".".join(variant.removeprefix("rocm").split(".")[:2])


def spell_targets(arch_list: str) -> str:
    """Turns `8.6;9.0+PTX` into `sm_86 sm_90 compute_90`. AMD's targets stay as they are."""
    names = []
    for item in arch_list.split(";"):
        digits = re.sub(r"\D", "", item)
        names.append(item if item.startswith("gfx") else f"sm_{digits}")
        if item.endswith("+PTX"):
            names.append(f"compute_{digits}")
    return " ".join(sorted(names, key=targets.order))


def toolkit_pins(row: Row, on_pypi: Row) -> list[str]:
    """The pins that follow from a build's toolkit, because these libraries have the toolkit's own version."""
    libraries = ["cuda-nvrtc", "cuda-runtime"]
    # The builds for CUDA before 12.4 leave nvJitLink to cuSPARSE, and the latest releases allow a newer one.
    if Version(row.toolkit) >= Version("12.4") and re.search(r"nvidia-nvjitlink[\w-]*==", on_pypi.requires):
        libraries.append("nvjitlink")
    return [f"{name}=={row.toolkit}.*" for name in nvidia_wheels(tuple(libraries), row)]


def torch_requirements(row: Row, on_pypi: Row) -> list[str]:
    """What a build of torch requires. Most of the versions are only in the wheel's own metadata."""
    torch, machine = Version(row.version), row.machine
    if machine == WINDOWS:
        return []
    if row.api == "rocm":
        return ["triton-rocm" if torch >= Version(FACTS["triton_rocm_since"]) else "pytorch-triton-rocm"]
    if torch < Version(FACTS["requires_libraries_since"][machine]):
        return ["triton"] if machine == X86 else []
    return sorted([*nvidia_wheels(LIBRARIES, row), *toolkit_pins(row, on_pypi), "triton"])


def torch_row(on_pypi: Row, entry: Entry, variant: str) -> Row:
    api, toolkit = api_and_toolkit(variant)
    version, machine = f"{on_pypi.version}+{variant}", on_pypi.machine
    bounds = TORCH.unstated_bounds(Version(version))
    row = replace(
        on_pypi,
        version=version,
        index=address(variant),
        platform=platform_tag(machine, Version(entry.get("glibc", "2.28")).minor),
        pythons=" ".join(name for name in on_pypi.pythons.split() if name not in entry.get("without_pythons", [])),
        api=api,
        toolkit=toolkit,
        targets=spell_targets(entry[machine]),
        full_targets="",
        install=" ".join([f"torch=={version}", *bounds]),
        source="script",
    )
    requirements = torch_requirements(row, on_pypi)
    # PyPI has a copy of one variant. If that takes NVIDIA's wheels here too, its pins are therefore known.
    if toolkit == on_pypi.toolkit and any(name.startswith("nvidia-") for name in requirements):
        return row
    return replace(row, requires=" ".join([*bounds, *requirements]), refused_extras="")


def built_with(extension: Row) -> Version | None:
    """The release of torch that a release of torchvision or torchaudio was published with."""
    if stated := FACTS["built_with"][extension.package].get(extension.version):
        return Version(stated)
    requirements = map(Requirement, extension.requires.split())
    specifiers = [part for requirement in requirements if requirement.name == "torch" for part in requirement.specifier]
    return next((Version(part.version) for part in specifiers if part.operator == "=="), None)


def extension_row(on_pypi: Row, compares_minor: bool, torch: Row, variant: str) -> Row | None:
    """The row of torchvision or torchaudio that goes with a row of torch, if its targets are known."""
    release = Version(Version(torch.version).public)
    extension_targets = torch.targets
    if torch.api == "cuda":
        entries = [entry for entry in FACTS["extensions"] if variant in entry["variants"] and covers(entry, release)]
        if not entries:
            return None
        extension_targets = spell_targets(entries[0].get(torch.machine, entries[0]["targets"]))
    has_label = torch.machine != ARM or release >= Version(FACTS["arm_extensions_labelled_since"])
    version = f"{on_pypi.version}+{variant}" if has_label else on_pypi.version
    return replace(
        torch,
        package=on_pypi.package,
        distribution=on_pypi.distribution,
        version=version,
        pythons=" ".join(name for name in on_pypi.pythons.split() if name in torch.pythons.split()),
        targets=extension_targets,
        torch_cuda=torch.toolkit if compares_minor or torch.api == "rocm" else torch.toolkit.split(".")[0],
        install=f"{on_pypi.distribution}=={version}",
        requires=on_pypi.requires,
        refused_extras="",
    )


def make_rows(table: list[Row]) -> Iterator[Row]:
    """Makes all the rows of the index, given a table that has PyPI's."""
    on_pypi = [row for row in table if row.index == PYPI]
    extensions = [(row, built_with(row)) for row in on_pypi if row.package in EXTENSIONS]
    # Only a CUDA build's row shows whether the release compares the minor version of CUDA.
    compare_minor = {(row.package, row.version) for row, _ in extensions if "." in row.torch_cuda}
    for row in (row for row in on_pypi if row.package == "torch"):
        release = Version(row.version)
        companions = [other for other, torch in extensions if torch == release and other.machine == row.machine]
        for entry, variant in builds_of(release, row.machine):
            torch = torch_row(row, entry, variant)
            yield torch
            for companion in companions:
                compares_minor = (companion.package, companion.version) in compare_minor
                if made := extension_row(companion, compares_minor, torch, variant):
                    yield made
