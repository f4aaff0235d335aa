"""Prints the built-in profile of a wheel, with the targets, toolkit and glibc of its rows in data/builds.tsv.

wheel_profile.py                                     lists the profiles
wheel_profile.py requirements/PROGRAM-RELEASE-VARIANT.toml

PyTorch's profiles from 2.12 on are written whole from a template. In the others only those values are replaced.
"""

import json
import re
import sys
import textwrap
from pathlib import Path
from string import Template

from build_table import table
from build_table.table import WINDOWS, Row

ROOT = Path(__file__).resolve().parents[2]
TEMPLATES = ROOT / "ci/generate/profile_templates"
FIRST_FROM_TEMPLATE = (2, 12)

# The package whose rows a profile takes, by the first word of the profile's name.
PACKAGES = {"pytorch": "torch", "jax": "jax", "tensorflow": "tensorflow", "rapids": "cudf", "vllm": "vllm"}


def numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def release_of(row: Row) -> str:
    return ".".join(row.version.split(".")[:2])


def variant_of(row: Row) -> str:
    """What a profile's name calls a build: `cuda12` for JAX, `cu12` for RAPIDS, and else `cu126` or `rocm7.2`."""
    if row.package in ("jax", "cudf"):
        return row.distribution.split("-")[1]
    return f"cu{row.toolkit.replace('.', '')}" if row.api == "cuda" else f"rocm{row.toolkit}"


def rows_by_profile() -> dict[str, list[Row]]:
    """The rows of the Linux wheels that each possible profile describes. They are of its newest patch release."""
    programs = {package: program for program, package in PACKAGES.items()}
    found: dict[str, list[Row]] = {}
    for row in table.read():
        if row.package in programs and row.api != "cpu" and row.machine != WINDOWS and row.index != "conda-forge":
            rows = found.setdefault(f"{programs[row.package]}-{release_of(row)}-{variant_of(row)}", [])
            if not rows or rows[0].version.split("+")[0] == row.version.split("+")[0]:
                rows.append(row)
    return found


def has_template(name: str) -> bool:
    program, release, _ = name.split("-")
    return program == "pytorch" and numbers(release) >= FIRST_FROM_TEMPLATE


def profile_targets(row: Row) -> list[str]:
    """A profile has one list of targets, so it cannot say that a build runs only in part."""
    if row.package == "vllm":
        # Its PTX serves only a few kernels, and the profile has rules of its own for those.
        return [target for target in row.targets.split() if not target.startswith("compute_")]
    return (row.full_targets or row.targets).split()


def format_targets(rows: list[Row]) -> str:
    targets = list(dict.fromkeys(target for row in rows for target in profile_targets(row)))
    if rows[0].api == "cuda":
        targets.sort(key=lambda target: (target.startswith("compute_"), numbers(target)))
    line = json.dumps(targets)
    if len(line) <= 100:
        return line
    return "[\n" + textwrap.fill(line[1:-1] + ",", 100, initial_indent="    ", subsequent_indent="    ") + "\n]"


def glibc_of(rows: list[Row]) -> str:
    return f"2.{max(numbers(row.platform)[1] for row in rows)}"


def fill_template(rows: list[Row]) -> str:
    row = rows[0]
    version = row.version.split("+")[0]
    if row.source == "wheel":
        source = f"libtorch_cuda.so in the Linux wheels of {version} for x86-64 and aarch64"
    else:
        source = f"PyTorch's build scripts for {version}, as ci/generate/build_table/pytorch_index.toml cites them"
    wsl_rule = "wsl-from-rocm7.2" if numbers(row.toolkit) >= (7, 2) else "wsl-before-rocm7.2"
    return Template((TEMPLATES / f"pytorch-{row.api}.toml.in").read_text()).substitute(
        release=release_of(row),
        toolkit=row.toolkit,
        source=source,
        glibc=glibc_of(rows),
        targets=format_targets(rows),
        wsl_rule=(TEMPLATES / f"{wsl_rule}.toml.in").read_text().rstrip(),
    )


def replace_values(profile: Path, rows: list[Row]) -> str:
    text = profile.read_text()
    for pattern, value in [
        (r"(?m)(^targets = )\[[^\]]*\]", format_targets(rows)),
        (r'(?m)(^toolkit = ")[^"]*', rows[0].toolkit),
        (r'(glibc = (?:\{ is = )?">= )[^"]*', glibc_of(rows)),
    ]:
        text, count = re.subn(pattern, rf"\g<1>{value}", text)
        if count != 1:
            sys.exit(f"{profile} must have one match of {pattern}")
    return text


def main() -> None:
    rows = rows_by_profile()
    if len(sys.argv) == 1:
        existing = {path.stem for program in PACKAGES for path in ROOT.glob(f"requirements/{program}-*.toml")}
        for name in sorted(existing | set(filter(has_template, rows))):
            print(f"requirements/{name}.toml")
        return
    profile = Path(sys.argv[1])
    if profile.stem not in rows:
        sys.exit(f"data/builds.tsv has no row for {profile.stem}")
    own_rows = rows[profile.stem]
    print(fill_template(own_rows) if has_template(profile.stem) else replace_values(profile, own_rows), end="")


if __name__ == "__main__":
    main()
