"""Prints NVML's functions under the first CUDA release that has each. ci/generate/vendors runs it.

nvml_functions.py RELEASE WHEEL [RELEASE WHEEL]...        the releases in ascending order
"""

import re
import sys
import textwrap
import zipfile

HEADING = """\
# The functions of NVML, under the first CUDA release that is known to have each. {oldest} stands for all up to it.
# Written by ci/generate/vendors from nvml.h in PyPI's nvidia-nvml-dev, and before 11.7 from nvidia-ml-py.
# A driver may have a function before a header names it."""

# How a function is named in the header, and in the Python bindings.
DECLARATIONS = {
    "nvml.h": re.compile(r"DECLDIR\s*\*?\s*(nvml\w+)\s*\("),
    "pynvml.py": re.compile(r'_nvmlGetFunctionPointer\("(\w+)"'),
}
# These are older than the oldest release, but its Python bindings do not call them.
UNBOUND = {"nvmlInit_v2", "nvmlDeviceRemoveGpu_v2"}


def read_functions(wheel: str) -> set[str]:
    functions: set[str] = set()
    with zipfile.ZipFile(wheel) as archive:
        for path in archive.namelist():
            if declaration := DECLARATIONS.get(path.rpartition("/")[2]):
                functions.update(declaration.findall(archive.read(path).decode(errors="replace")))
    if not functions:
        sys.exit(f"{wheel} names no function of NVML")
    return functions


def earlier_forms(function: str) -> set[str]:
    """Gives `f` and `f_v2` for `f_v3`. A driver keeps the old forms, though the bindings call only the newest."""
    versioned = re.fullmatch(r"(\w+)_v(\d+)", function)
    if not versioned:
        return set()
    return {versioned[1], *(f"{versioned[1]}_v{number}" for number in range(2, int(versioned[2])))}


def main() -> None:
    releases = {release: read_functions(wheel) for release, wheel in zip(sys.argv[1::2], sys.argv[2::2], strict=True)}
    oldest = next(iter(releases))
    releases[oldest] |= UNBOUND
    undated = {function for functions in releases.values() for function in functions}
    print(HEADING.format(oldest=oldest))
    for release, functions in releases.items():
        added = undated & functions.union(*map(earlier_forms, functions))
        undated -= added
        if added:
            print(f"\n{release}\n{textwrap.fill(' '.join(sorted(added)), 110)}")


if __name__ == "__main__":
    main()
