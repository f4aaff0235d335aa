"""Tests of the pytest marker. Each starts another pytest on a small test file."""

import subprocess
from pathlib import Path

import pytest

TESTS = """
import pytest

@pytest.fixture
def gpu():
    raise AssertionError("a fixture ran without its GPU")

@pytest.mark.gpugate("cuda-12")
@pytest.mark.parametrize("size", range(3))
def test_cuda(size): pass

@pytest.mark.gpugate("opencl-svm-atomics")
def test_pocl(): pass

@pytest.mark.gpugate("cuda", rules=iter(["cuda.device.memory >= 1 TiB"]))
class TestHuge:
    def test_fixture(self, gpu): pass

    @pytest.mark.gpugate("cuda")
    def test_both_marks_count(self): pass

    @pytest.mark.xfail
    def test_expected_to_fail(self): assert False

    @pytest.mark.skip
    def test_skipped_anyway(self): pass

def test_plain(): pass
"""


def run(pytester: pytest.Pytester, *flags: str) -> pytest.RunResult:
    return pytester.runpytest_subprocess("--strict-markers", "-W", "error", "-rs", *flags)


@pytest.fixture
def log(pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Gives the file to which the mock drivers log each load."""
    path = pytester.makefile(".log", "")
    monkeypatch.setenv("MOCK_LOG", str(path))
    return path


def test_it_skips_with_the_reason_and_probes_once(pytester: pytest.Pytester, log: Path) -> None:
    pytester.makepyfile(test_it=TESTS)
    result = run(pytester)
    result.assert_outcomes(passed=5, skipped=4)
    result.stdout.fnmatch_lines(["SKIPPED*test_it.py:*: gpugate: Found: NVIDIA H100*Needed: graphics memory of 1 TiB*"])
    assert [line.split()[0] for line in log.read_text().splitlines()].count("cuda") == 1


def test_nothing_is_probed_without_a_marked_test(pytester: pytest.Pytester, log: Path) -> None:
    pytester.makepyfile(TESTS)
    run(pytester, "-k", "test_plain").assert_outcomes(passed=1)
    assert run(pytester, "--collect-only").ret == 0
    assert log.read_text() == ""


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [("CUDA_VISIBLE_DEVICES", "", "*CUDA_VISIBLE_DEVICES*"), ("MOCK_CUDA", "load=segfault", "*crashed*")],
)
def test_the_option_fails_a_runner_that_lost_its_gpu(
    pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch, variable: str, value: str, message: str
) -> None:
    pytester.makepyfile(TESTS)
    monkeypatch.setenv(variable, value)
    run(pytester).assert_outcomes(passed=2, skipped=7)
    result = run(pytester, "--gpugate-no-skip")
    result.assert_outcomes(passed=2, failed=6, skipped=1)
    result.stdout.fnmatch_lines([message])
    assert result.ret == 1


@pytest.mark.parametrize("arguments", ["'cuda-21'", "'--help'", "'cuda', rule='x'", "'cuda', rules=iter([3])", ""])
def test_a_mistake_in_a_marker_fails_and_never_skips(pytester: pytest.Pytester, arguments: str) -> None:
    marks = f"pytestmark = [pytest.mark.xfail, pytest.mark.gpugate({arguments})]"
    pytester.makepyfile(f"import pytest\n{marks}\ndef test_one(): pass\ndef test_two(): pass")
    run(pytester).assert_outcomes(failed=2)


def test_a_missing_binary_fails_only_marked_tests(pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch) -> None:
    pytester.makepyfile(TESTS)
    monkeypatch.setenv("GPUGATE_BINARY", "missing")
    run(pytester).assert_outcomes(passed=1, failed=7, skipped=1)


def test_a_bare_marker_takes_the_projects_profile_wherever_pytest_runs(
    pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch
) -> None:
    pytester.makepyprojecttoml("[tool.pytest.ini_options]\n[tool.gpugate]\ncuda.min_count = 2")
    pytester.makepyfile(**{"tests/test_it": "import pytest\n@pytest.mark.gpugate\ndef test_it(): pass"})
    monkeypatch.chdir("tests")
    run(pytester).assert_outcomes(skipped=1)
    monkeypatch.setenv("MOCK_GPUS", "cc=90;cc=90")
    run(pytester).assert_outcomes(passed=1)


def test_verify_runs_a_kernel(pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch) -> None:
    pytester.makepyfile("import pytest\n@pytest.mark.gpugate('cuda', verify=True)\ndef test_it(): pass")
    run(pytester).assert_outcomes(passed=1)
    monkeypatch.setenv("MOCK_GPUS", "kernel=wrong")
    run(pytester).assert_outcomes(skipped=1)


def test_a_program_is_judged_with_the_driver_that_it_would_load(pytester: pytest.Pytester) -> None:
    """With a plain `--from`, its own copy of the driver would be taken for the snapshot's."""
    pytester.mkdir("bundled")
    pytester.makefile(".c", driver="int cuInit(int flags) { return ioctl(flags, 0); }", app="int main() { cuInit(0); }")
    library = "cc -w -shared -fPIC driver.c -Wl,-soname,libcuda.so.1 -o bundled/libcuda.so.1"
    program = "cc -w app.c bundled/libcuda.so.1 -Wl,--disable-new-dtags,-rpath,'$ORIGIN/bundled' -o app"
    subprocess.run(f"{library} && {program}", shell=True, check=True)
    pytester.makepyfile("import pytest\n@pytest.mark.gpugate(programs=['app'])\ndef test_it(): pass")
    result = run(pytester)
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*not the driver's library that was probed*"])
