"""The package's public functions: `check`, `require`, `pick`, `recommend` and `snapshot`."""

from __future__ import annotations

import logging
import os
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from . import _arguments, _binary
from ._arguments import Source, Text, Texts
from ._errors import RequirementError, ToolError, UsageError
from ._recommendation import Recommendation, recommendation_of
from ._verdict import Verdict, verdict_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

EXIT_CODES = {"pass": 0, "fail": 1, "unknown": 3}
Name = TypeVar("Name", bound=Text)


class Options(TypedDict, total=False):
    """The keyword options of the calls. Each stands for a flag of `gpugate check`."""

    rules: Texts
    python: Text | None
    packages: Texts
    binaries: Texts
    programs: Texts
    command: Texts | None
    lock: Text | None
    extras: Texts
    groups: Texts
    python_version: str | None
    strict: bool
    waive: Texts
    verify: bool
    timeout: float | None


def check(
    *profiles: Text, source: Source | None = None, wait: float | None = None, **options: Unpack[Options]
) -> Verdict:
    """Judges this machine, or those of `source`, as `gpugate check` does.

    A profile is a built-in's name or a path. With no profile and no other requirement, it is ./gpugate.toml,
    or else `[tool.gpugate]` in ./pyproject.toml.

    The options are `rules`, `python`, `packages`, `binaries`, `programs`, `command`, `lock`, `extras`, `groups`,
    `python_version`, `strict`, `waive`, `verify` and `timeout`. `packages` without `python` means this interpreter.
    `wait` and `timeout` are in seconds.

    Raises UsageError for a bad argument or profile, and ToolError if the binary gives no answer.
    """
    flags, stdin = _arguments.source(source)
    words = requirement_arguments(profiles, options)
    verdict = judge([*flags, *_arguments.seconds("wait", wait), *words], stdin)
    if verdict.passed and source is None:
        _warn_of_library_path(words)
    return verdict


def require(
    *profiles: Text, source: Source | None = None, wait: float | None = None, **options: Unpack[Options]
) -> Verdict:
    """As `check`, but raises RequirementError unless the requirements are known to be met."""
    verdict = check(*profiles, source=source, wait=wait, **options)
    if not verdict.passed:
        raise RequirementError(verdict)
    return verdict


def pick(
    *profiles: Name, fallback: Name | None = None, source: Source | None = None, **options: Unpack[Options]
) -> Name | None:
    """The first profile that passes on every machine, as it was given, or `fallback` if every one fails.

    Raises RequirementError if one is undecided and none before it passes: a later one might be the wrong
    choice. A driver's trouble that made it pass over a profile goes to the logger `gpugate`.
    """
    if options.get("command") is not None:
        raise UsageError("pick takes no command: give each profile a [command] of its own")
    flags, stdin = _arguments.source(source)
    words = requirement_arguments(profiles, options)
    answer = _binary.run(["pick", "--format=json", *flags, *words], stdin)
    document = answer.documents[0]
    try:
        results = document["results"]
        # Each machine has a result for every profile, and a profile is as good as its worst.
        worst = [min(results[start :: len(profiles)], key=_rank) for start in range(len(profiles))]
        not_failed = [(name, result) for name, result in zip(profiles, worst) if result["verdict"] != "fail"]
        name, result = not_failed[0] if not_failed else (fallback, {"verdict": "fail"})
        if len(results) % len(profiles) or answer.status != EXIT_CODES[result["verdict"]]:
            raise answer.unusable_error()
        if result["verdict"] == "unknown":
            undecided = {**document, "verdict": "unknown", "results": [result]}
            raise RequirementError(verdict_of(undecided, answer.stderr, answer.stderr))
    except (KeyError, TypeError, ValueError):
        raise answer.unusable_error() from None
    for line in answer.stderr.splitlines():
        logging.getLogger("gpugate").warning("%s", line)
    return name


def _rank(result: dict[str, Any]) -> int:
    return ["fail", "unknown", "pass"].index(result["verdict"])


def recommend(
    *packages: str,
    source: Source | None = None,
    python: Text | None = None,
    lock: Text | None = None,
    extras: Texts = (),
    groups: Texts = (),
    python_version: str | None = None,
    pypi: bool = False,
    timeout: float | None = None,
) -> Recommendation:
    """The newest builds of these packages that run on this machine, or on all those of `source`.

    They also suit the other packages of the environment `python`, or of the file `lock`. It installs nothing.
    """
    flags, stdin = _arguments.source(source)
    words = [
        *flags,
        *_arguments.repeated("python", () if python is None else [python]),
        *_arguments.lock_options(lock, extras, groups, python_version),
        *(["--pypi"] if pypi else []),
        *_arguments.seconds("timeout", timeout),
        "--",
        *(_arguments.text(package, "a package") for package in packages),
    ]
    answer = _binary.run(["recommend", "--format=json", *words], stdin)
    try:
        recommendation = recommendation_of(answer.documents[0])
        if answer.status != EXIT_CODES[recommendation.outcome]:
            raise answer.unusable_error()
    except (KeyError, TypeError):
        raise answer.unusable_error() from None
    return recommendation


def snapshot(
    *, source: Source | None = None, anonymize: bool = False, full: bool = False, timeout: float | None = None
) -> dict[str, Any]:
    """Every fact of this machine, or of the one in `source`, as `gpugate snapshot` writes them."""
    flags, stdin = _arguments.source(source)
    switches = [flag for flag, is_set in (("--anonymize", anonymize), ("--full", full)) if is_set]
    answer = _binary.run(["snapshot", *flags, *switches, *_arguments.seconds("timeout", timeout)], stdin)
    if len(answer.documents) > 1:
        raise UsageError(f"snapshot takes one machine, and source holds {len(answer.documents)}")
    if answer.status != 0 or "backends" not in answer.documents[0]:
        raise answer.unusable_error()
    return answer.documents[0]


def requirement_arguments(profiles: tuple[Text, ...], options: Options) -> list[str]:
    """Gives the arguments for these profiles and options. They may hold `--`, so they must end the command line."""
    if unknown := sorted(set(options) - set(Options.__annotations__)):
        raise UsageError(f"there is no option `{unknown[0]}`; the options are {', '.join(Options.__annotations__)}")
    return [*map(_arguments.profile, profiles), *_arguments.needs(**options)]


def judge(
    words: list[str], stdin: bytes = b"", folder: Path | None = None, variables: dict[str, str] | None = None
) -> Verdict:
    """Runs `gpugate check`. One run gives the JSON, text and brief reports, so they cannot disagree."""
    try:
        with tempfile.TemporaryDirectory(prefix="gpugate-") as scratch:
            files = [Path(scratch, name).absolute() for name in ("text", "brief")]
            reports = [f"--report={file.name}={file}" for file in files]
            answer = _binary.run(["check", "--format=json", *reports, *words], stdin, folder, variables)
            try:
                verdict = verdict_of(answer.documents[0], *(file.read_text("utf-8") for file in files))
                if answer.status != EXIT_CODES[verdict.outcome] or not verdict.json["results"]:
                    raise answer.unusable_error()
            except (KeyError, TypeError, FileNotFoundError):
                raise answer.unusable_error() from None
    except OSError as error:
        raise ToolError(f"cannot keep gpugate's reports in a temporary folder: {error}") from None
    return verdict


def _warn_of_library_path(words: list[str]) -> None:
    """Warns if a pass rests on a change of LD_LIBRARY_PATH since Python started.

    The loader reads the variable once, so a later change helps gpugate and not this process.
    """
    try:
        block = os.fsdecode(Path("/proc/self/environ").read_bytes())
    except OSError:
        return
    # A program that sets its title overwrites it.
    if block and "=" not in block:
        return
    original = dict(entry.partition("=")[::2] for entry in block.split("\0")).get("LD_LIBRARY_PATH", "")
    has_changed = original != os.environ.get("LD_LIBRARY_PATH", "")
    if has_changed and not judge(words, variables={"LD_LIBRARY_PATH": original}):
        warnings.warn(
            "gpugate: the requirements are met only with the LD_LIBRARY_PATH that was set after Python started. "
            "That holds for child processes; for this one, set it before starting Python.",
            RuntimeWarning,
            stacklevel=3,
        )
