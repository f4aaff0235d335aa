"""The exceptions that the package raises."""

from ._verdict import Verdict


class Error(Exception):
    """The base class of every exception of gpugate."""


class RequirementError(Error, RuntimeError):
    """The requirements are not met, or it cannot be told whether they are. Its text is the brief report."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return f"\n{self.verdict.brief}"


class UsageError(Error, ValueError):
    """A bad argument, a bad profile or unreadable input. It says nothing about the machine."""


class ToolError(Error):
    """The gpugate binary is missing, or gave no answer. It says nothing about the machine."""
