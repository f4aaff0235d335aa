"""`@pytest.mark.gpugate(...)`, which skips a test on a machine that does not meet its requirements."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Generator
from typing import Any, cast

import pytest

from . import _calls
from ._errors import Error
from ._verdict import Verdict

NO_SKIP = "--gpugate-no-skip"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("gpugate").addoption(
        NO_SKIP, action="store_true", help="fail the tests whose gpugate marker is not met, instead of skipping them"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "gpugate(*profiles, **options): skip unless this machine passes, as for gpugate.check"
    )
    config.pluginmanager.register(Gate(config), "gpugate-gate")


class Gate:
    """The plugin of one pytest session. It probes the machine once, and judges each distinct marker once."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.snapshot: bytes | None = None
        #: The verdict for each list of the command's arguments.
        self.verdicts: dict[tuple[str, ...], Verdict] = {}
        #: The result for each mark, by its `id`, since an option may be an iterator that can be read only once.
        #: The mark is kept so that no other object gets its `id`.
        self.by_mark: dict[int, tuple[pytest.Mark, Verdict | Error]] = {}
        #: The tests that were stopped in their setup.
        self.stopped: set[pytest.Item] = set()

    def probe(self) -> bytes:
        if self.snapshot is None:
            self.snapshot = json.dumps(_calls.snapshot(full=True)).encode()
        return self.snapshot

    def verdict(self, mark: pytest.Mark) -> Verdict | Error:
        if id(mark) not in self.by_mark:
            try:
                self.by_mark[id(mark)] = mark, self.judge(mark)
            except Error as error:
                self.by_mark[id(mark)] = mark, error
        return self.by_mark[id(mark)][1]

    def judge(self, mark: pytest.Mark) -> Verdict:
        words = _calls.requirement_arguments(mark.args, cast(_calls.Options, mark.kwargs))
        root = self.config.rootpath
        if tuple(words) not in self.verdicts:
            # A kernel cannot be run on a snapshot, which has had its own timeout, and a command has its own variables.
            if mark.kwargs.get("verify") or mark.kwargs.get("command") or mark.kwargs.get("timeout") is not None:
                verdict = _calls.judge(words, folder=root)
            else:
                verdict = _calls.judge(["--from=-", "--same-machine", *words], self.probe(), root)
            self.verdicts[tuple(words)] = verdict
        return self.verdicts[tuple(words)]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Probes before any test can change the environment or fill a GPU."""
        if not self.config.option.collectonly and any(item.get_closest_marker("gpugate") for item in session.items):
            # Each marked test meets the error again, and reports it.
            with contextlib.suppress(Error):
                self.probe()

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Skips or fails a test whose markers are not met. It runs after `skip` marks, and before any fixture."""
        answers = [self.verdict(mark) for mark in item.iter_markers("gpugate")]
        errors = [answer for answer in answers if isinstance(answer, Error)]
        unmet = [answer for answer in answers if isinstance(answer, Verdict) and not answer.passed]
        if not errors and not unmet:
            return
        self.stopped.add(item)
        if errors:
            pytest.fail(f"gpugate: {errors[0]}", pytrace=False)
        if self.config.getoption(NO_SKIP):
            pytest.fail(f"gpugate: not skipped, because of {NO_SKIP}\n{unmet[0].brief}", pytrace=False)
        pytest.skip("gpugate: " + "; ".join(line.rstrip(".") for line in unmet[0].brief.splitlines()))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if item not in self.stopped or call.excinfo is None:
            return
        self.stopped.remove(item)
        if call.excinfo.errisinstance(pytest.skip.Exception):
            # At the test's line, not at this file's.
            path, line, _ = item.reportinfo()
            report.longrepr = (str(path), (line or 0) + 1, report.longrepr[2])
        else:
            # An `xfail` mark would take it for the failure that it expects.
            vars(report).pop("wasxfail", None)
            report.outcome, report.gpugate_failed = "failed", True

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """Lists a test that the marker failed as a failure. pytest would call a failure in the setup an error."""
        return ("failed", "F", "FAILED") if getattr(report, "gpugate_failed", False) else None
