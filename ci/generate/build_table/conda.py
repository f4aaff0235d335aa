"""Makes the rows of conda-forge's CUDA builds for x86-64 Linux, from the real packages."""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from urllib.request import urlretrieve

from conda_package_streaming.package_streaming import stream_conda_component  # type: ignore[import-not-found]
from packaging.version import Version

from . import contents, families, wheels
from .contents import Contents, Files
from .families import Family
from .table import X86, Row, platform_tag

CONDA_FORGE = "conda-forge"


@dataclass(frozen=True)
class CondaFamily:
    # The name of the package on conda-forge.
    name: str
    # Its `first` is a release on conda-forge, and its `code_in` is a conda package.
    family: Family
    # Other packages to install at the same version.
    companions: tuple[str, ...] = ()


LIBTORCH_FILES = replace(families.TORCH.files, libraries=("lib/libtorch_cuda.so",))

FAMILIES = [
    CondaFamily("pytorch", replace(families.TORCH, first="2.6", files=LIBTORCH_FILES, code_in="libtorch")),
    CondaFamily("torchvision", replace(families.TORCHVISION, first="0.21")),
    CondaFamily("torchaudio", replace(families.TORCHAUDIO, first="2.6")),
    CondaFamily("jaxlib", replace(families.jax("cuda12"), distribution="jaxlib", code_in=None), companions=("jax",)),
    CondaFamily("cupy", replace(families.cupy("cuda12x"), distribution="cupy", code_in="cupy-core")),
]


@dataclass(frozen=True)
class Package:
    """One file on the channel."""

    version: str
    build: str
    build_number: int
    url: str
    # What each dependency's match spec says after the name. A name may have several.
    depends: list[tuple[str, str]]

    def find(self, dependency: str, pattern: str) -> str | None:
        """The first group of a pattern, in the first spec of a dependency that it matches."""
        matches = (re.search(pattern, spec) for name, spec in self.depends if name == dependency)
        return next((match[1] for match in matches if match), None)

    @property
    def variant(self) -> str | None:
        """Tells CUDA builds apart: `cuda129` from the start of the build string, or else the major version of CUDA."""
        prefix = re.match(r"cuda\d+", self.build)
        return prefix[0] if prefix else self.find("cuda-version", r"^>=(\d+)")

    @property
    def python(self) -> str | None:
        """`3.13` or `3.13t`, from a dependency such as `python_abi 3.13.* *_cp313t`."""
        minor = self.find("python_abi", r"_cp3(\d+t?)$")
        return minor and f"3.{minor}"

    @property
    def glibc(self) -> int:
        return int(self.find("__glibc", r">=2\.(\d+)") or 0)


@cache
def search(name: str) -> list[Package]:
    """All the files of a package, with the latest rebuilds first."""
    command = ["micromamba", "search", "--json", "--override-channels", f"--channel={CONDA_FORGE}"]
    output = subprocess.run([*command, "--platform=linux-64", name], check=True, capture_output=True).stdout
    packages = [
        Package(
            record["version"], record["build"], record["build_number"], record["url"],
            [(spec.partition(" ")[0], spec.partition(" ")[2]) for spec in record["depends"]],
        )
        for record in json.loads(output)["result"]["pkgs"]
    ]
    return sorted(packages, key=lambda package: (package.build_number, package.build), reverse=True)


def cuda_builds(conda: CondaFamily) -> dict[tuple[str, str], list[Package]]:
    """The files of each version and variant."""
    found: dict[tuple[str, str], list[Package]] = {}
    for package in search(conda.name):
        is_final = re.fullmatch(r"[\d.]+", package.version)
        if is_final and package.variant and Version(package.version) >= Version(conda.family.first):
            found.setdefault((package.version, package.variant), []).append(package)
    return found


def read(package: Package, files: Files) -> Contents:
    filename = package.url.rsplit("/", 1)[1]

    def extract(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as downloads:
            path, _ = urlretrieve(package.url, Path(downloads, filename))
            for archive, member in stream_conda_component(path):
                name = member.name.split("/site-packages/")[-1]
                if member.isfile() and files.has(name):
                    archive.extract(member.replace(name=name), folder, filter="data")

    return contents.read(filename, files, extract)


def find_code_package(family: Family, builds: list[Package]) -> Package:
    """The package that has the GPU code of these builds. If that is another one, they pin its version and build."""
    if family.code_in is None:
        return builds[0]
    for build in builds:
        for package in search(family.code_in):
            if (family.code_in, f"{package.version} {package.build}") in build.depends:
                return package
    raise wheels.LeftOut(f"the channel lacks the {family.code_in} that it depends on")


def make_row(conda: CondaFamily, variant: str, builds: list[Package]) -> Row:
    family, newest = conda.family, builds[0]
    code_package = find_code_package(family, builds)
    found = read(code_package, family.files)
    if found.code is None:
        raise wheels.LeftOut(f"it has no GPU code in {', '.join(family.files.libraries)}")
    spec = f"{conda.name}={newest.version}"
    words = [f"{spec}={variant}*"] if variant.startswith("cuda") else [spec, f"cuda-version={variant}"]
    torch_pin = newest.find("pytorch", r"^(>=[\d.]+,<[\d.]+?)(\.0a0)?$")
    pythons = {build.python for build in builds if build.python}
    row = Row(
        package=family.package,
        distribution=family.distribution,
        version=newest.version,
        index=CONDA_FORGE,
        platform=platform_tag(X86, max(newest.glibc, code_package.glibc)),
        pythons=" ".join(sorted(pythons, key=lambda python: (Version(python.removesuffix("t")), python))),
        api="cuda",
        install=" ".join([*words, *(f"{name}={newest.version}" for name in conda.companions)]),
        requires=f"torch{torch_pin}" if torch_pin else "",
        source="package",
    )
    return wheels.describe_code(row, family, found)
