"""Reads the few files that matter out of a wheel or a conda package, and caches what they show."""

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from . import gpugate

# What was read from an archive before this time is not used.
_oldest_usable = 0.0


@dataclass(frozen=True)
class Files:
    """The files to read from an archive, as shell patterns for their paths under site-packages."""

    # The libraries that the package cannot use a GPU without. gpugate's recipe for the package loads the same ones.
    libraries: tuple[str, ...] = ()
    # Source files that state how the package was built.
    texts: tuple[str, ...] = ()
    # The kernels that the recipe can do without, as a profile's `optional` names them.
    optional: tuple[str, ...] = ()

    def has(self, path: str) -> bool:
        return matches(path, self.libraries + self.texts)


@dataclass(frozen=True)
class Contents:
    code: gpugate.Code | None
    # The texts, one after the other.
    text: str


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def read_anew() -> None:
    """Makes `read` ignore what earlier runs have cached."""
    global _oldest_usable
    _oldest_usable = time.time()


def cached(name: str, compute: Callable[[], Any], since: float = 0) -> Any:
    """Returns what `compute` has given for this name `since` that time, or else calls it."""
    path = Path(os.environ["BUILDS_CACHE"], f"{name}.json")
    if not path.exists() or path.stat().st_mtime < since:
        text = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
            draft.write(text)
        os.replace(draft.name, path)
    return json.loads(path.read_text())


def read(archive_name: str, files: Files, extract: Callable[[Path], None]) -> Contents:
    """Reads an archive. `extract` puts its `files` into a folder, which is deleted afterwards."""

    def compute() -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            extract(folder)
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            texts = [path for path in paths if matches(path.relative_to(folder).as_posix(), files.texts)]
            text = "\n".join(path.read_text(errors="replace") for path in texts)
            return asdict(Contents(gpugate.read_code(folder, files.optional), text))

    digest = hashlib.sha256(repr((files.libraries, files.texts, *files.optional)).encode()).hexdigest()[:8]
    found = cached(f"contents/{archive_name}-{digest}", compute, _oldest_usable)
    return Contents(found["code"] and gpugate.Code(**found["code"]), found["text"])
