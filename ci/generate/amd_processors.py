"""Prints data/hip/processors.toml with the columns that come from LLVM filled in anew. ci/generate/vendors runs it.

amd_processors.py PROCESSORS.toml AMDGPUUsage.rst

The other columns, the comments, and the rows of processors that LLVM has dropped stay as they are.
"""

import itertools
import re
import sys
from pathlib import Path

FROM_LLVM = ("generic", "has_xnack", "has_sramecc", "is_integrated")


def read_table(document: str, title: str) -> dict[str, list[str]]:
    """Reads a table of reStructuredText. Gives the cells of each row, by the processor in its first column."""
    lines = iter(document.partition(f".. table:: {title}\n")[2].splitlines())
    # Three lines of equals signs stand above the heading, below it and below the body. They mark the columns.
    borders = (line for line in lines if line.lstrip().startswith("==="))
    next(borders)
    starts = [column.start() for column in re.finditer("=+", next(borders))]
    rows: dict[str, list[str]] = {}
    row: list[str] = []
    for line in itertools.takewhile(lambda line: not line.lstrip().startswith("==="), lines):
        cells = [line[start:end] for start, end in itertools.pairwise(starts)]
        if name := re.match(r"``([\w-]+)``", cells[0]):
            row = rows[name[1]] = [""] * len(cells)
        # A line that starts with anything else is the heading of a family, or another name of the same processor.
        if name or not cells[0].strip():
            for column, cell in enumerate(cells if row else []):
                row[column] += cell
    return rows


def llvm_columns(document: str) -> dict[str, list[str]]:
    """Gives the lines of TOML that LLVM's tables imply for each processor."""
    generic_targets = {
        processor: generic
        for generic, (_, _, members, *_) in read_table(document, "AMDGPU Generic Processors").items()
        for processor in re.findall(r"gfx\w+", members)
    }
    columns = {}
    for name, (_, _, _, kind, features, *_) in read_table(document, "AMDGPU Processors").items():
        lines = [f'generic = "{generic_targets[name]}"'] if name in generic_targets else []
        lines += [f"has_{mode} = true" for mode in ("xnack", "sramecc") if mode in features]
        lines += ["is_integrated = true"] if kind.strip() == "APU" else []
        columns[name] = lines
    return columns


def main() -> None:
    table, document = (Path(path).read_text() for path in sys.argv[1:])
    from_llvm = llvm_columns(document)
    name = ""
    for line in table.splitlines():
        key, _, value = line.partition(" = ")
        if key == "name":
            name = value.strip('"')
        if key not in FROM_LLVM or name not in from_llvm:
            print(line)
        if key == "architecture":
            for added in from_llvm.get(name, []):
                print(added)


if __name__ == "__main__":
    main()
