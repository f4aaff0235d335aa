"""Prints libcuda's functions under the first CUDA release that has each. ci/generate/vendors runs it.

libcuda_functions.py RELEASE WHEEL [RELEASE WHEEL]...        the releases in ascending order
"""

import re
import sys
import textwrap
import zipfile
from collections import defaultdict

Release = tuple[int, int]

# The table does not tell apart the releases up to this one.
OLDEST: Release = (9, 2)

HEADING = """\
# The functions of libcuda, under the first CUDA release that has each. 9.2 stands for all up to it.
# A `_ptsz` or `_ptds` form came with its plain one.
# Written by ci/generate/vendors from the driver's headers in PyPI's nvidia-cuda-runtime. The functions of the oldest
# wheel are dated by the versions in its *Typedefs.h."""

# The toolkit's stubs/libcuda.so exports this from the release given, though no header declares it.
UNDECLARED: dict[str, Release] = {"cuDriverGetGpuCodeIsaVersion": (13, 1)}

DRIVER_HEADER = re.compile(r"/include/cuda([A-Z]\w*)?\.h$")
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
DECLARATION = re.compile(r"CUDAAPI\s+(cu[A-Z]\w+)\s*\(")
# Such as `#define cuMemcpyHtoD __CUDA_API_PTDS(cuMemcpyHtoD_v2)`, which gives the name that programs link.
RENAMING = re.compile(r"#\s*define\s+cu[A-Z]\w+\s+(?:__CUDA_API_\w+\()?(cu[A-Z]\w+)")
# Such as `(CUDAAPI *PFN_cuCtxCreate_v11040)`, which is the form of cuCtxCreate that came with CUDA 11.4.
TYPEDEF = re.compile(r"CUDAAPI\s*\*\s*PFN_(cu\w+?)_v(\d{4,5})\)")


def read_headers(wheel: str) -> str:
    """Gives the text of all the driver's headers in a wheel, without comments."""
    with zipfile.ZipFile(wheel) as archive:
        headers = [archive.read(path) for path in archive.namelist() if DRIVER_HEADER.search(path)]
    if not headers:
        sys.exit(f"{wheel} has no header of libcuda")
    return COMMENT.sub("", b"".join(headers).decode(errors="replace"))


def declared_functions(headers: str) -> set[str]:
    names = DECLARATION.findall(headers) + RENAMING.findall(headers)
    return {re.sub(r"_pt(sz|ds)$", "", name) for name in names}


def date_by_typedefs(headers: str) -> dict[str, Release]:
    """Dates each form of each function. The second oldest typedef of `f` is that of `f_v2`, and so on."""
    forms: defaultdict[str, set[Release]] = defaultdict(set)
    for function, number in TYPEDEF.findall(headers):
        forms[function].add((int(number) // 1000, int(number) % 1000 // 10))
    return {
        f"{function}_v{form}" if form > 1 else function: max(release, OLDEST)
        for function, releases in forms.items()
        for form, release in enumerate(sorted(releases), start=1)
    }


def parse_release(text: str) -> Release:
    major, minor = text.split(".")
    return int(major), int(minor)


def main() -> None:
    first_release: dict[str, Release] = {}
    for release, wheel in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        headers = read_headers(wheel)
        # Only the oldest wheel needs its typedefs. Those of later ones date some functions before the release
        # whose libcuda first exports them: cuLaunchKernelEx came with 11.8, and its typedef says 11.6.
        first_release = first_release or date_by_typedefs(headers)
        for function in declared_functions(headers):
            first_release.setdefault(function, parse_release(release))
    first_release |= UNDECLARED
    print(HEADING)
    for major, minor in sorted(set(first_release.values())):
        added = sorted(function for function, first in first_release.items() if first == (major, minor))
        print(f"\n{major}.{minor}\n{textwrap.fill(' '.join(added), 110)}")


if __name__ == "__main__":
    main()
