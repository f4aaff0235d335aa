"""Makes the row of a release from its real wheels."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from . import index, resolve, targets
from .contents import Contents
from .families import Family
from .index import Wheel
from .resolve import Installation
from .table import Row, platform_tag

# Requirements that are true but missing from a wheel's metadata.
MISSING_REQUIREMENTS = {
    # It uses only torch's stable interface, including torch_dtype_float8_e8m0fnu, which came with torch 2.11.
    ("torchaudio", "2.11.0"): {"torch": SpecifierSet(">=2.11")},
}

# The error that torchvision and torchaudio raise has these words if they compare the minor version of CUDA too.
COMPARES_CUDA_MINOR = "different CUDA versions"


class LeftOut(Exception):
    """A release gets no row. The message says why."""


def nvidia_wheels(libraries: tuple[str, ...], row: Row) -> list[str]:
    """The names of NVIDIA's wheels that suit a row. From CUDA 13 on, those of the toolkit itself have no suffix."""
    if row.api != "cuda":
        return []
    major = Version(row.toolkit).major
    return [
        f"nvidia-{library}-cu{major}" if major < 13 or library in ("cudnn", "nccl") else f"nvidia-{library}"
        for library in libraries
    ]


def find_code_wheel(family: Family, version: Version, source: str, machine: str) -> Wheel:
    """The wheel with a release's GPU code. RAPIDS's packages take any patch release of their C++ libraries."""
    if family.code_in is None:
        return index.sample(family.distribution, version, source, machine)
    releases = index.releases(family.code_in, source)
    same_series = [other for other in releases if other.release[:2] == version.release[:2]]
    for other in [version] if version in releases else same_series:
        if any(wheel.platforms(machine) for wheel in releases[other]):
            return index.sample(family.code_in, other, source, machine)
    raise LeftOut(f"{family.code_in} has no wheel for it")


def read_toolkit(contents: Contents, summary: str = "") -> tuple[str, str]:
    """The API and toolkit of a build. CUDA code shows its toolkit, while a ROCm build has to state it."""
    assert contents.code is not None
    if contents.code.toolkits:
        return "cuda", max(contents.code.toolkits, key=Version)
    # CuPy has `rocm-7.0` in a file, and JAX's plugin has `ROCm:7.14.0` in its summary.
    if stated := re.search(r"(?i)rocm[-: ](\d+\.\d+)", contents.text + summary):
        return "rocm", stated[1]
    raise LeftOut("it does not say which toolkit compiled it")


def describe_code(row: Row, family: Family, contents: Contents, summary: str = "") -> Row:
    """Fills in the cells that come from a build's libraries, and prints where they misjudge those libraries."""
    assert contents.code is not None
    api, toolkit = read_toolkit(contents, summary)
    row = replace(row, api=api, toolkit=toolkit, torch_cuda=torch_cuda(family, toolkit, contents.text))
    if not family.has_kernels:
        return row
    description = targets.describe(contents.code, toolkit, row.machine, family.floor)
    for sentence in description.disagreements:
        logging.warning("%s %s %s %s: %s", row.distribution, row.version, row.index, row.machine, sentence)
    return replace(row, targets=" ".join(description.targets), full_targets=" ".join(description.full_targets))


def torch_cuda(family: Family, toolkit: str, source_text: str) -> str:
    if not family.extends_torch:
        return ""
    return toolkit if COMPARES_CUDA_MINOR in source_text else toolkit.split(".")[0]


def ways_to_install(family: Family, row: Row) -> Iterator[list[str]]:
    """The choices for the column `install`: the package with its extras, or else followed by NVIDIA's wheels."""
    name = family.installed_through or family.distribution
    version = Version(Version(row.version).base_version if family.installed_through else row.version)
    if version not in index.releases(name, row.index):
        return
    offered = index.sample(name, version, row.index, row.machine).metadata().extras
    if row.api != "cpu" and family.extras and offered.issuperset(family.extras):
        yield [f"{name}[{','.join(family.extras)}]=={version}"]
    if not family.installed_through:
        libraries = nvidia_wheels(family.needed_libraries(version, row.machine) + family.more_libraries, row)
        # The name of cuDNN's wheel leaves its major version open. Each release that is installed this way needs 9.
        yield [f"{name}=={version}", *(f"{wheel}~=9.0" if "cudnn" in wheel else wheel for wheel in libraries)]


def find_install(family: Family, row: Row) -> tuple[list[str], dict[str, Installation]]:
    """Returns the first way to install that works, and what it installs under each Python for which it does."""
    missing = []
    for words in ways_to_install(family, row):
        words += family.unstated_bounds(Version(row.version))
        installations = {}
        for python in resolve.all_pythons():
            try:
                installations[python] = resolve.resolve(words, row.index, row.machine, python)
            except resolve.NoWheel as error:
                missing.append(str(error))
        if installations:
            return words, installations
    if not missing:
        raise LeftOut(f"{family.installed_through} has no such release with the extra {family.extras[0]}")
    raise LeftOut(f"each Python lacks a wheel for one of {' '.join(dict.fromkeys(missing))}")


def list_requirements(family: Family, version: Version, installations: list[Installation]) -> list[str]:
    """The column `requires`. Bounds that differ between Pythons are dropped, except for GPU libraries."""
    found: dict[str, SpecifierSet] = {}
    for installation in installations:
        for name, specifier in installation.requirements.items():
            if resolve.GPU_LIBRARIES.fullmatch(name):
                found.setdefault(name, specifier)
            elif resolve.is_listed(name) and all(name in other.requirements for other in installations):
                shared = set(specifier).intersection(*(other.requirements[name] for other in installations))
                found.setdefault(name, SpecifierSet(",".join(map(str, shared))))
    if family.package == "jax":
        found |= {name: SpecifierSet(f"=={installations[0].wheels[name].version}") for name in ("jax", "jaxlib")}
    found |= MISSING_REQUIREMENTS.get((family.distribution, version.public), {})
    found.pop(family.distribution, None)
    extras = ",".join(sorted(installations[0].toolkit_extras))
    spelt = {"cuda-toolkit": f"cuda-toolkit[{extras}]"} if extras else {}
    return [f"{spelt.get(name, name)}{specifier}" for name, specifier in sorted(found.items())]


def make_row(family: Family, version: Version, source: str, machine: str) -> Row:
    """Makes the row of one release on one kind of machine. Raises LeftOut if there is to be none."""
    row = Row(
        package=family.package, distribution=family.distribution, version=str(version), index=source,
        platform=platform_tag(machine, 0), pythons="", api="cpu", install="", source="wheel",
    )
    contents = find_code_wheel(family, version, source, machine).read(family.files)
    if contents.code is not None:
        summary = index.sample(family.distribution, version, source, machine).metadata().summary
        row = describe_code(row, family, contents, summary)
    elif machine not in family.cpu_on:
        raise LeftOut(f"it has no GPU code in {', '.join(family.files.libraries)}")

    words, installations = find_install(family, row)
    python, first = next(iter(installations.items()))
    if (chosen := first.wheels[family.distribution].version) != version:
        raise LeftOut(f"{words[0]} installs {chosen} instead")
    return replace(
        row,
        platform=platform_tag(machine, min(installation.glibc for installation in installations.values())),
        pythons=" ".join(installations),
        install=" ".join(words),
        requires=" ".join(list_requirements(family, version, list(installations.values()))),
        libraries=" ".join(nvidia_wheels(family.needed_libraries(version, machine), row)),
        refused_extras=" ".join(resolve.refused_extras(first, row.toolkit, source, machine, python)),
    )
