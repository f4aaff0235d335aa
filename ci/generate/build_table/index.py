"""Lists the wheels on a Python package index, and reads parts of them without downloading the rest."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from pypi_simple import NoSuchProjectError, PyPISimple  # type: ignore[import-not-found]
from remotezip import RemoteZip  # type: ignore[import-not-found]

from . import contents
from .table import WINDOWS

PYPI = "pypi"
TIMEOUT_SECONDS = 180

# The minor version of glibc that each of the old names of manylinux stands for.
OLD_MANYLINUX = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}


@dataclass(frozen=True)
class Metadata:
    summary: str
    requirements: list[Requirement]
    extras: set[str]


@dataclass(frozen=True)
class Wheel:
    filename: str
    url: str
    version: Version
    tags: frozenset[Tag]
    requires_python: SpecifierSet

    def platforms(self, machine: str) -> list[str]:
        """Those of its platform tags that suit a kind of machine."""
        pattern = f"any|{WINDOWS}" if machine == WINDOWS else rf"any|(many)?linux\w*_{machine}"
        return sorted({tag.platform for tag in self.tags if re.fullmatch(pattern, tag.platform)})

    def fits(self, machine: str, python: str) -> bool:
        """Tells whether it installs on a kind of machine, under a CPython such as `3.13` or `3.13t`."""
        platforms = self.platforms(machine)
        if not platforms or not self.requires_python.contains(newest_patch(python)):
            return False
        return not self.tags.isdisjoint(accepted_tags(python, platforms[0]))

    def glibc(self, machine: str) -> int:
        """The lowest minor version of glibc 2 that its tags allow, or 0 if they do not say."""
        names = [platform.removesuffix(f"_{machine}") for platform in self.platforms(machine)]
        minors = [OLD_MANYLINUX.get(name) or int(name.split("_")[-1]) for name in names if name.startswith("many")]
        return min(minors, default=0)

    @cache  # noqa: B019 (wheels live as long as the program)
    def metadata(self) -> Metadata:
        def download() -> str:
            with RemoteZip(self.url, timeout=TIMEOUT_SECONDS) as archive:
                (name,) = (name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
                return str(archive.read(name).decode().replace("\r\n", "\n").split("\n\n")[0])

        fields, _ = parse_email(contents.cached(f"metadata/{self.filename}", download))
        requirements = [Requirement(text) for text in fields.get("requires_dist", [])]
        extras: set[str] = {canonicalize_name(extra) for extra in fields.get("provides_extra", [])}
        return Metadata(fields.get("summary", ""), requirements, extras)

    def read(self, files: contents.Files) -> contents.Contents:
        def extract(folder: Path) -> None:
            with RemoteZip(self.url, timeout=TIMEOUT_SECONDS) as archive:
                for name in filter(files.has, archive.namelist()):
                    archive.extract(name, folder)

        return contents.read(self.filename, files, extract)


def newest_patch(python: str) -> str:
    """A full version for `3.13` or `3.13t` that is later than any patch release that a package may exclude."""
    return python.removesuffix("t") + ".99"


@cache
def accepted_tags(python: str, platform: str) -> frozenset[Tag]:
    version = Version(python.removesuffix("t")).release
    abi = "cp" + python.replace(".", "")
    compiled, pure = cpython_tags(version, [abi], [platform]), compatible_tags(version, abi.rstrip("t"), [platform])
    return frozenset([*compiled, *pure])


@cache
def releases(name: str, index: str = PYPI) -> dict[Version, list[Wheel]]:
    """The wheels of each release of a distribution, newest release first. Yanked wheels are left out."""
    try:
        with PyPISimple() if index == PYPI else PyPISimple(index) as client:
            files = client.get_project_page(name, timeout=TIMEOUT_SECONDS).packages
    except NoSuchProjectError:
        return {}
    found: dict[Version, list[Wheel]] = {}
    for file in files:
        try:
            _, version, _, tags = parse_wheel_filename(file.filename)
            wheel = Wheel(file.filename, file.url, version, tags, SpecifierSet(file.requires_python or ""))
        except ValueError:
            # It is a source archive, or so old that it does not follow today's standards.
            continue
        if not file.is_yanked:
            found.setdefault(version, []).append(wheel)
    return dict(sorted(found.items(), reverse=True))


def sample(name: str, version: Version, index: str, machine: str) -> Wheel:
    """Chooses the one wheel of a release to read. Those for other versions of Python have the same GPU code."""
    wheels = (releases(name, index) or releases(name))[version]
    return min((wheel for wheel in wheels if wheel.platforms(machine)), key=lambda wheel: wheel.filename)
