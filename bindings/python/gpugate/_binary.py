"""Finds the gpugate binary, and runs it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import ToolError, UsageError

NAME = "gpugate.exe" if sys.platform == "win32" else "gpugate"
BAD_USAGE = 2


def locate() -> str:
    """Gives GPUGATE_BINARY, or else the binary installed with this package, which need not be on PATH."""
    if chosen := os.environ.get("GPUGATE_BINARY"):
        return os.path.abspath(chosen)
    # `pip install --target` puts it here, and records another place.
    beside = Path(__file__).parents[1] / "bin" / NAME
    if beside.is_file():
        return str(beside)
    # Imported late: it takes longer than the rest of the package, which every run of pytest loads.
    from importlib.metadata import distributions

    for distribution in distributions(name="gpugate"):
        for file in distribution.files or ():
            if file.name == NAME:
                return os.path.abspath(file.locate())
    raise ToolError("the gpugate binary is missing: reinstall the package, or name one in GPUGATE_BINARY")


def environment() -> dict[str, str]:
    """Gives the command's variables. They make this interpreter the default, in place of the `python3` on PATH."""
    return {**os.environ, "GPUGATE_PYTHON": sys.executable or ""}


@dataclass(frozen=True)
class Answer:
    """The exit status of one run of the command, the JSON documents that it printed, and its stderr."""

    status: int
    documents: list[dict[str, Any]]
    stderr: str

    def unusable_error(self) -> ToolError:
        """Makes the error for an answer that is incomplete or contradicts itself."""
        ending = f"died of signal {-self.status}" if self.status < 0 else f"exited with status {self.status}"
        return ToolError(f"{locate()} {ending} and gave no usable answer\n{self.stderr}".strip())


def run(
    arguments: list[str], stdin: bytes = b"", folder: Path | None = None, variables: dict[str, str] | None = None
) -> Answer:
    """Runs a command that prints JSON: one document, or for `snapshot` one on each line."""
    command = [locate(), "--color=never", *arguments]
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            cwd=folder,
            env={**environment(), **(variables or {})},
            # A program with no console would get a window.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except ValueError as error:
        raise UsageError(f"bad argument: {error}") from None
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error}") from None
    stderr = done.stderr.decode(errors="replace").strip()
    # A bug exits with the same status, after a panic's message.
    if done.returncode == BAD_USAGE and any(line.startswith("error: ") for line in stderr.splitlines()):
        raise UsageError(stderr.removeprefix("error: "))
    texts = done.stdout.splitlines() if arguments[0] == "snapshot" else [done.stdout]
    try:
        documents = [json.loads(text) for text in texts]
    except ValueError:
        documents = []
    answer = Answer(done.returncode, documents, stderr)
    if not documents or not all(isinstance(document, dict) and document.get("schema") == 1 for document in documents):
        raise answer.unusable_error()
    return answer
