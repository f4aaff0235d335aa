"""The JSON of `gpugate recommend`, as objects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ._verdict import Outcome


@dataclass(frozen=True)
class Build:
    """One published build of a package."""

    package: str
    #: The name that it is installed under, such as `cupy-cuda12x`.
    distribution: str
    version: str
    #: Its API and toolkit, such as `CUDA 12.6`.
    built_for: str
    #: The address of its index, or None for PyPI.
    index: str | None


@dataclass(frozen=True)
class Recommendation:
    """The builds that run on all the machines. It is true only if there are some."""

    outcome: Outcome
    builds: tuple[Build, ...]
    #: What to give an installer, and the indexes that it needs beside PyPI.
    requirements: tuple[str, ...]
    indexes: tuple[str, ...]
    #: The versions of Python for which all the builds have wheels.
    pythons: tuple[str, ...]
    #: The lines that install them, to be run in order.
    commands: tuple[str, ...]
    #: The machine that is in the way, and the codes of the causes there.
    machine: str | None
    causes: tuple[str, ...]
    #: Why there are no builds, or what else the user should know about them.
    remarks: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.outcome == "pass"


def recommendation_of(document: dict[str, Any]) -> Recommendation:
    """Makes a Recommendation of the document of `--format json`."""
    keys = ("package", "distribution", "version", "built_for", "index")
    builds = tuple(Build(*(build[key] for key in keys)) for build in document["builds"])
    lists = ("requirements", "indexes", "pythons", "commands", "causes", "remarks")
    return Recommendation(
        document["verdict"], builds, machine=document["machine"], **{key: tuple(document[key]) for key in lists}
    )
