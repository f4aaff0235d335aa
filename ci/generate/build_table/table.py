"""Reads and writes data/builds.tsv. It needs only the standard library, because ci/generate/all uses it too."""

from dataclasses import astuple, dataclass, fields
from pathlib import Path

PATH = Path(__file__).resolve().parents[3] / "data/builds.tsv"
EMPTY = "-"

# The kinds of machine that the table covers, named by the end of their platform tags.
X86, ARM, WINDOWS = MACHINES = ("x86_64", "aarch64", "win_amd64")

COMMENT = """\
# The builds of Python packages for GPUs, and what each needs. ci/generate/builds generates this file: do not edit it.
#
# Each row is one variant of one release on one platform. Rows are grouped by package, newest release first.
# Cells are separated by tabs, and the items of a list by spaces. An empty cell is `-`.
#
# package       The family of builds, such as jax for each of JAX's plugins.
# distribution  The name that identifies the build in a lock file or in site-packages.
# version       That distribution's version, as its index has it.
# index         pypi, conda-forge, or the address of another index.
# platform      A wheel's platform tag, with the oldest glibc on which `install` can be installed.
# pythons       The versions of CPython for which `install` has wheels. A `t` marks a free-threaded one.
# api           cuda, rocm or cpu.
# toolkit       The release of CUDA or ROCm that compiled it.
# targets       Its GPU targets, as a profile spells them. It fails on a machine on which none of them runs.
#               Empty if the package has no kernels of its own.
# full_targets  Empty unless only part of its code loads on some machines. It then passes only where one of these runs.
# torch_cuda    For a package that is compiled against torch: how the version of torch's toolkit has to start.
# install       What to give the installer. The package's own requirement comes first, and then any of
#               NVIDIA's wheels that no extra brings, and any bound that its metadata lacks.
# requires      What `install` brings, as far as it matters to GPU packages.
# libraries     NVIDIA's wheels that it needs and does not require. An extra or the machine's toolkit provides them.
# refused_extras  The extras of cuda-toolkit that no other package can ask for beside it, since it pins otherwise.
# source        wheel or package if the real one was read, and script if the facts come from its build scripts.
"""


@dataclass(frozen=True, kw_only=True)
class Row:
    """The cells of a row, as COMMENT explains them. An empty cell is an empty string."""

    package: str
    distribution: str
    version: str
    index: str
    platform: str
    pythons: str
    api: str
    toolkit: str = ""
    targets: str = ""
    full_targets: str = ""
    torch_cuda: str = ""
    install: str
    requires: str = ""
    libraries: str = ""
    refused_extras: str = ""
    source: str

    @property
    def machine(self) -> str:
        return next(machine for machine in MACHINES if self.platform.endswith(machine))


COLUMNS = [field.name for field in fields(Row)]


def platform_tag(machine: str, glibc_minor: int) -> str:
    # Some wheels are tagged manylinux1 or plain linux, but none of these packages runs on less than glibc 2.17.
    return WINDOWS if machine == WINDOWS else f"manylinux_2_{max(glibc_minor, 17)}_{machine}"


def read() -> list[Row]:
    lines = PATH.read_text(encoding="utf-8").splitlines() if PATH.exists() else []
    records = [line.split("\t") for line in lines if not line.startswith("#")][1:]
    return [
        Row(**{column: "" if cell == EMPTY else cell for column, cell in zip(COLUMNS, record, strict=True)})
        for record in records
    ]


def write(rows: list[Row]) -> None:
    records = [COLUMNS, *([cell or EMPTY for cell in astuple(row)] for row in rows)]
    PATH.write_text(COMMENT + "".join("\t".join(record) + "\n" for record in records), encoding="utf-8")
