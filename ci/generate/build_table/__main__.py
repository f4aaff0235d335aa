"""Adds the releases that data/builds.tsv lacks, or makes the rows of the named packages anew."""

import argparse
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from packaging.requirements import Requirement
from packaging.version import Version

from . import conda, contents, index, pytorch_index, table, wheels
from .families import FAMILIES, PYTORCH_FAMILIES, Family
from .table import MACHINES, X86, Row

# Each download may unpack a library of more than a gigabyte.
PARALLEL_DOWNLOADS = 3

# The distribution, version, index and kind of machine. Only conda's variants of one release have the same key.
Key = tuple[str, str, str, str]


@dataclass(frozen=True)
class Job:
    """A row that can be made from a published file."""

    package: str
    key: Key
    make_row: Callable[[], Row]

    def is_named_by(self, requirement: Requirement) -> bool:
        distribution, version, _, _ = self.key
        return requirement.name in (self.package, distribution) and version in requirement.specifier

    def run(self) -> Row | None:
        try:
            return self.make_row()
        except wheels.LeftOut as reason:
            logging.warning("%s: left out, because %s", " ".join(self.key), reason)
            return None


def key_of(row: Row) -> Key:
    return row.distribution, row.version, row.index, row.machine


def wheel_jobs(family: Family, source: str) -> Iterator[Job]:
    for version, files in index.releases(family.distribution, source).items():
        if version.is_prerelease or version < Version(family.first):
            continue
        for machine in MACHINES:
            if any(wheel.platforms(machine) for wheel in files) and machine in family.machines:
                key = (family.distribution, str(version), source, machine)
                yield Job(family.package, key, partial(wheels.make_row, family, version, source, machine))


def all_jobs(reads_pytorch_index: bool) -> Iterator[Job]:
    for family in FAMILIES:
        yield from wheel_jobs(family, index.PYPI)
    for variant in pytorch_index.cuda_variants() if reads_pytorch_index else []:
        for family in PYTORCH_FAMILIES:
            yield from wheel_jobs(family, pytorch_index.address(variant))
    for conda_family in conda.FAMILIES:
        family = conda_family.family
        for (version, variant), builds in conda.cuda_builds(conda_family).items():
            key = (family.distribution, version, conda.CONDA_FORGE, X86)
            yield Job(family.package, key, partial(conda.make_row, conda_family, variant, builds))


def in_table_order(rows: list[Row]) -> list[Row]:
    """Sorts by package, then newest release first. Within a release PyPI comes first, and then the newest toolkit."""
    # Sorting is stable, so the last sort below decides first.
    packages = [family.package for family in FAMILIES]
    rows = sorted(rows, key=lambda row: MACHINES.index(row.machine))
    rows.sort(key=lambda row: (row.distribution, row.index), reverse=True)
    # A CPU build has no toolkit to sort by, so PyPI's rows go by their distribution's name, which has the CUDA in it.
    rows.sort(key=lambda row: Version("0" if row.index == index.PYPI else row.toolkit or "0"), reverse=True)
    rows.sort(key=lambda row: (row.index != index.PYPI, row.index == conda.CONDA_FORGE, row.api == "rocm"))
    rows.sort(key=lambda row: Version(Version(row.version).public), reverse=True)
    return sorted(rows, key=lambda row: packages.index(row.package))


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/generate/builds", description=__doc__)
    parser.add_argument("packages", nargs="*", type=Requirement, metavar="PACKAGE[==VERSION]")
    parser.add_argument(
        "--pytorch-index", action="store_true",
        help="read the real wheels of the CUDA builds on download.pytorch.org, instead of pytorch_index.toml",
    )
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")

    # Rows from build scripts cost nothing, so they are always made anew.
    rows = [row for row in table.read() if row.source != "script"]
    jobs = list(all_jobs(arguments.pytorch_index))
    if unknown := [str(name) for name in arguments.packages if not any(job.is_named_by(name) for job in jobs)]:
        parser.error(f"no release matches {', '.join(unknown)}")
    if arguments.packages:
        # The cache holds verdicts too, and gpugate's rules may have changed since.
        contents.read_anew()
        jobs = [job for job in jobs if any(map(job.is_named_by, arguments.packages))]
    else:
        present = set(map(key_of, rows))
        jobs = [job for job in jobs if job.key not in present]

    with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
        made = [row for row in pool.map(Job.run, jobs) if row]
    remade = {job.key for job in jobs}
    rows = [row for row in rows if key_of(row) not in remade] + made
    from_real_files = set(map(key_of, rows))
    rows += [row for row in pytorch_index.make_rows(rows) if key_of(row) not in from_real_files]
    table.write(in_table_order(rows))
    print(f"Read {len(made)} builds. data/builds.tsv has {len(rows)} rows.")


if __name__ == "__main__":
    main()
