"""Prints a wheel's built-in profile, with the targets and toolkit of its row in data/wheels.toml.

wheel_profile.py requirements/pytorch-RELEASE-VARIANT.toml
"""

import json
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

import tomllib

WHEELS = Path(__file__).resolve().parents[2] / "data/wheels.toml"
# The package of each program, by the first word of a profile's name.
PACKAGES = {"pytorch": "torch"}


def numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".")]


def find_row(profile_name: str) -> dict[str, Any]:
    program, release, variant = profile_name.split("-")
    rows: list[dict[str, Any]] = tomllib.loads(WHEELS.read_text())["rows"]
    for row in rows:
        has_release = numbers(row["first"]) <= numbers(release) <= numbers(row["last"])
        if has_release and (row["package"], row["variant"]) == (PACKAGES[program], variant):
            return row
    sys.exit(f"data/wheels.toml has no row for {profile_name}")


def format_list(words: list[str]) -> str:
    line = json.dumps(words)
    if len(line) <= 100:
        return line
    return "[\n" + textwrap.fill(line[1:-1] + ",", 100, initial_indent="    ", subsequent_indent="    ") + "\n]"


def main() -> None:
    profile = Path(sys.argv[1])
    row = find_row(profile.stem)
    targets = format_list(row["targets"])
    text, target_lists = re.subn(r"(?m)^targets = \[[^\]]*\]", f"targets = {targets}", profile.read_text())
    text, toolkits = re.subn(r'(?m)^toolkit = ".*"', f'toolkit = "{row["toolkit"]}"', text)
    if (target_lists, toolkits) != (1, 1):
        sys.exit(f"{profile} must have one `targets` and one `toolkit`")
    print(text, end="")


if __name__ == "__main__":
    main()
