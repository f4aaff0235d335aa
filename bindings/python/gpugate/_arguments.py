"""Turns Python values into the command's arguments. No value can pass for an option."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterable, Mapping
from typing import Any, Union

from ._errors import UsageError

Text = Union[str, "os.PathLike[str]"]
#: One string or path, or an iterable of them.
Texts = Union[Text, Iterable[Text]]
#: A path as for `--from`, a pasted report's bytes, or what `snapshot` returned.
Source = Union[Text, bytes, Mapping[str, Any]]


def text(value: object, what: str) -> str:
    """Gives a string or path as a string. `what` names the argument in the error for any other value."""
    word = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(word, str) or not word:
        raise UsageError(f"{what} must be a string or a path that is not empty, not {value!r}")
    return word


def profile(value: object) -> str:
    """Gives a profile's argument. A path object is a file, even if its name is a built-in's.

    No built-in's name starts with a hyphen, so such a word is a file too.
    """
    word = text(value, "a profile")
    return word if isinstance(value, str) and not word.startswith("-") else os.path.join(os.curdir, word)


def command_words(value: Texts | None) -> list[str]:
    """Gives the words that end the command line for a command to judge. One string is split as a shell would."""
    if value is None:
        return []
    try:
        given = shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise UsageError(f"command cannot be split into words: {error}") from None
    each = given if isinstance(given, Iterable) and not isinstance(given, bytes) else [given]
    words = ["" if word == "" else text(word, "a word of command") for word in each]
    if not words:
        raise UsageError("command is empty")
    return ["--", *words]


def repeated(flag: str, values: Texts) -> list[str]:
    """Gives `--flag=value` for each value."""
    each = values if isinstance(values, Iterable) and not isinstance(values, (str, bytes)) else [values]
    return [f"--{flag}={text(value, f'a value for --{flag}')}" for value in each]


def seconds(flag: str, value: float | None) -> list[str]:
    return [] if value is None else [f"--{flag}={value}"]


def lock_options(lock: Text | None, extras: Texts, groups: Texts, python_version: str | None) -> list[str]:
    """Gives the flags for a lock file, and for the choices that it is installed with."""
    path = None if lock is None else text(lock, "lock")
    return [
        *repeated("lock", () if path is None else [os.path.join(os.curdir, path) if path == "-" else path]),
        *repeated("extra", extras),
        *repeated("group", groups),
        *repeated("python-version", () if python_version is None else [python_version]),
    ]


def needs(
    rules: Texts = (),
    python: Text | None = None,
    packages: Texts = (),
    binaries: Texts = (),
    programs: Texts = (),
    command: Texts | None = None,
    lock: Text | None = None,
    extras: Texts = (),
    groups: Texts = (),
    python_version: str | None = None,
    strict: bool = False,
    waive: Texts = (),
    verify: bool = False,
    timeout: float | None = None,
) -> list[str]:
    """Gives the flags for the options that `check`, `require` and `pick` share."""
    return [
        *repeated("require", rules),
        *repeated("python", () if python is None else [python]),
        *repeated("package", packages),
        *repeated("binary", binaries),
        *repeated("program", programs),
        *lock_options(lock, extras, groups, python_version),
        *repeated("waive", waive),
        *(["--strict"] if strict else []),
        *(["--verify"] if verify else []),
        *seconds("timeout", timeout),
        *command_words(command),
    ]


def source(value: Source | None) -> tuple[list[str], bytes]:
    """Gives the `--from` flag for a source, and the bytes that go to standard input."""
    if value is None:
        return [], b""
    if isinstance(value, Mapping):
        try:
            value = json.dumps(dict(value)).encode()
        except (TypeError, ValueError) as error:
            raise UsageError(f"source is no snapshot: {error}") from None
    if isinstance(value, bytes):
        return ["--from=-"], value
    path = text(value, "source")
    if "\n" in path:
        raise UsageError("a string as source is a path: give a report itself as bytes")
    return [f"--from={os.path.join(os.curdir, path) if path == '-' else path}"], b""
