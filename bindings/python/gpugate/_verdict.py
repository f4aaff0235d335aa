"""The JSON of `gpugate check`, as objects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

Outcome = Literal["pass", "fail", "unknown"]


@dataclass(frozen=True)
class Finding:
    """A rule that was missed or undecided, or a note on one that was met."""

    rule: str
    outcome: Outcome
    severity: Literal["error", "warning", "note"]
    message: str
    hint: str | None
    wanted: str | None
    found: str | None
    machine: str
    profile: str
    #: The backend's key, or None for a finding about the host, a program or a package.
    backend: str | None
    #: The device's name, or None if the finding is not about one device.
    device: str | None
    #: The lines that carry out the hint in the machine's shell, if that is all that it takes.
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cause:
    """Why a driver, device or library is missing, and what fixes it."""

    code: str
    message: str
    hint: str
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fix:
    """The fix for one root cause on one machine."""

    #: What is wrong, and the code of its cause if it is of a well-known kind.
    message: str
    cause: str | None
    hint: str
    #: The lines that carry out the hint in the machine's shell, to be run in order, if that is all that it takes.
    commands: tuple[str, ...]
    #: The ids of the rules whose findings have this fix.
    rules: tuple[str, ...]
    machine: str


@dataclass(frozen=True)
class Verdict:
    """The judgement of every profile on every machine. It is true only if it passed; its `str` is the report."""

    outcome: Outcome
    #: A pass can have failed findings too: those of devices that it does not rest on.
    findings: tuple[Finding, ...]
    causes: tuple[Cause, ...]
    #: A few plain lines: what was found, what is needed and what to do.
    brief: str = field(repr=False)
    #: The document of `--format json`.
    json: dict[str, Any] = field(repr=False, compare=False)
    _report: str = field(repr=False)

    @property
    def fixes(self) -> tuple[Fix, ...]:
        """What to do, with one fix for each root cause. On each machine, the one that explains the others is first."""
        fixes = (
            Fix(
                fix["message"],
                fix.get("cause"),
                fix["hint"],
                tuple(fix.get("commands", ())),
                tuple(fix["rules"]),
                result["machine"],
            )
            for result in self.json["results"]
            for fix in result["fixes"]
        )
        return tuple(dict.fromkeys(fixes))

    @property
    def passed(self) -> bool:
        """Whether the requirements are known to be met."""
        return self.outcome == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self._report


def verdict_of(document: dict[str, Any], report: str, brief: str) -> Verdict:
    """Makes a Verdict of the JSON, text and brief reports of one run."""
    results = document["results"]
    stated_causes = (cause for result in results for cause in result["causes"])
    causes = (
        Cause(cause["code"], cause["message"], cause["hint"], tuple(cause.get("commands", ())))
        for cause in stated_causes
    )
    findings = tuple(finding for result in results for finding in _findings(result))
    return Verdict(document["verdict"], findings, tuple(dict.fromkeys(causes)), brief.strip(), document, report.strip())


def _findings(result: dict[str, Any]) -> Iterator[Finding]:
    """Yields the findings at every level of one machine's result for one profile."""

    def findings_of(
        subject: dict[str, Any], backend: str | None = None, device: str | None = None
    ) -> Iterator[Finding]:
        for finding in subject["findings"]:
            stated = (finding["rule"], finding["outcome"], finding["severity"], finding["message"])
            optional = (finding.get("hint"), finding.get("wanted"), finding.get("found"))
            commands = tuple(finding.get("commands", ()))
            yield Finding(*stated, *optional, result["machine"], result["profile"], backend, device, commands)

    yield from findings_of(result)
    for key, backend in result["backends"].items():
        for platform in backend["platforms"]:
            yield from findings_of(platform, key)
            for device in platform["devices"]:
                yield from findings_of(device, key, device["name"])
        yield from findings_of(backend, key)
