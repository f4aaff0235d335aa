"""Works out what installing some requirements brings, on one kind of machine and under one Python.

It follows a package's own parts and the table's other packages. Of any other requirement it only checks that a wheel
exists. That is enough to tell which Pythons work, and is far quicker than running an installer for each of them.
"""

import re
from dataclasses import dataclass, field
from functools import cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from . import index
from .families import FAMILIES
from .index import Wheel
from .table import ARM, WINDOWS, X86

OLDEST_PYTHON_MINOR = 8
FIRST_FREE_THREADED_MINOR = 13

# The distributions that are parts of a package, and have no rows of their own.
PARTS = re.compile(r"jax|jaxlib|jax-.*-(plugin|pjrt)|tensorflow-intel|(lib[a-z]+|pylibcudf|pylibcugraph)-cu\d+")
GPU_LIBRARIES = re.compile(r"nvidia-.*|cuda-.*|.*triton.*")
# GPU packages often disagree about the versions of these.
CONTESTED = ("numpy", "numba", "ml-dtypes", "protobuf")


class NoWheel(Exception):
    """The index has no wheel for a requirement."""


@dataclass
class Installation:
    # The requirements of the package and its parts, by name.
    requirements: dict[str, SpecifierSet] = field(default_factory=dict)
    # The wheel that was chosen for the package and for each part.
    wheels: dict[str, Wheel] = field(default_factory=dict)
    # The minor version of the oldest glibc that all the wheels allow.
    glibc: int = 0
    # The extras of cuda-toolkit that the package asks for, itself or through another package of the table.
    toolkit_extras: set[str] = field(default_factory=set)


@cache
def all_pythons() -> list[str]:
    """Every CPython up to the newest that torch has a wheel for."""
    tags = (tag for wheels in index.releases("torch").values() for wheel in wheels for tag in wheel.tags)
    newest = max(int(tag.interpreter.removeprefix("cp3")) for tag in tags if tag.interpreter.startswith("cp3"))
    return [
        f"3.{minor}{suffix}"
        for minor in range(OLDEST_PYTHON_MINOR, newest + 1)
        for suffix in (["", "t"] if minor >= FIRST_FREE_THREADED_MINOR else [""])
    ]


def has_rows(name: str) -> bool:
    return any(family.distribution == name for family in FAMILIES)


def is_listed(name: str) -> bool:
    """Tells whether a requirement belongs in the column `requires`."""
    return has_rows(name) or name in CONTESTED or bool(PARTS.fullmatch(name) or GPU_LIBRARIES.fullmatch(name))


def applies(requirement: Requirement, extras: set[str], machine: str, python: str) -> bool:
    is_windows = machine == WINDOWS
    environment = {
        "os_name": "nt" if is_windows else "posix",
        "sys_platform": "win32" if is_windows else "linux",
        "platform_system": "Windows" if is_windows else "Linux",
        "platform_machine": {X86: "x86_64", ARM: "aarch64", WINDOWS: "AMD64"}[machine],
        "python_version": python.removesuffix("t"),
        "python_full_version": index.newest_patch(python),
    }
    marker = requirement.marker
    return marker is None or any(marker.evaluate({**environment, "extra": extra}) for extra in ["", *extras])


@cache
def candidates(name: str, specifier: SpecifierSet, source: str, machine: str, python: str) -> list[Wheel]:
    """The wheels that meet a requirement, newest first. What another index lacks comes from PyPI."""
    releases = index.releases(name, source) or index.releases(name)
    versions: list[Version] = list(specifier.filter(releases))
    return [wheel for version in versions for wheel in releases[version] if wheel.fits(machine, python)]


def resolve(words: list[str], source: str, machine: str, python: str) -> Installation:
    """Resolves the words of an `install` cell. Raises NoWheel if they cannot be installed."""
    installation = Installation()
    root = canonicalize_name(Requirement(words[0]).name)
    visited: set[tuple[str, Version, frozenset[str]]] = set()

    def visit(requirement: Requirement, is_own: bool) -> None:
        """`is_own` is false below another package of the table, whose own row tells what it requires."""
        name = canonicalize_name(requirement.name)
        specifier = requirement.specifier & installation.requirements.get(name, SpecifierSet())
        if is_own:
            installation.requirements[name] = specifier
        if name == "cuda-toolkit":
            installation.toolkit_extras |= requirement.extras
        wheels = candidates(name, specifier, source, machine, python)
        if not wheels:
            # An installer can build a package of pure Python from its source archive.
            if is_listed(name) or is_compiled(name):
                raise NoWheel(f"{name}{specifier}")
            return
        # cuda-toolkit only names NVIDIA's wheels. Its pins hold if it is pinned itself.
        is_part = name == root or PARTS.fullmatch(name) or (name == "cuda-toolkit" and is_pinned(specifier))
        is_followed = is_part or has_rows(name)
        if is_followed:
            wheels = [wheel for wheel in wheels if wheel.version == wheels[0].version]
        if is_listed(name):
            installation.glibc = max(installation.glibc, min(wheel.glibc(machine) for wheel in wheels))
        # A later requirement may narrow the choice, so the same name can be visited again with another version.
        choice = (name, wheels[0].version, frozenset(requirement.extras))
        if not is_followed or choice in visited:
            return
        visited.add(choice)
        wheel = index.sample(name, wheels[0].version, source, machine)
        installation.wheels[name] = wheel
        for dependency in wheel.metadata().requirements:
            if applies(dependency, requirement.extras, machine, python):
                visit(dependency, is_own and bool(is_part))

    for word in words:
        visit(Requirement(word), is_own=True)
    return installation


def refused_extras(installation: Installation, toolkit: str, source: str, machine: str, python: str) -> list[str]:
    """The extras of cuda-toolkit that ask for another version of a library than the package itself does.

    If the package does not pin cuda-toolkit, an installer takes the release that suits the package's own pins best.
    """

    def conflicts(requirement: Requirement) -> bool:
        name = canonicalize_name(requirement.name)
        own = installation.requirements.get(name)
        return own is not None and not candidates(name, requirement.specifier & own, source, machine, python)

    def refused_by(release: Wheel) -> list[str]:
        metadata = release.metadata()
        conflicting = list(filter(conflicts, metadata.requirements))
        return sorted(
            extra for extra in metadata.extras
            if any(applies(wanted, {extra}, machine, python) for wanted in conflicting)
        )

    if pinned := installation.wheels.get("cuda-toolkit"):
        return refused_by(pinned)
    if not toolkit:
        return []
    releases = candidates("cuda-toolkit", SpecifierSet(f"=={Version(toolkit).major}.*"), source, machine, python)
    return min(map(refused_by, releases), key=len, default=[])


def is_pinned(specifier: SpecifierSet) -> bool:
    return any(part.operator == "==" and "*" not in part.version for part in specifier)


@cache
def is_compiled(name: str) -> bool:
    """Tells whether the newest wheels of a distribution are all for particular platforms."""
    newest: list[Wheel] = next(iter(index.releases(name).values()), [])
    return bool(newest) and all(tag.platform != "any" for wheel in newest for tag in wheel.tags)
