"""Tests of the installed package.

ci/checks/python-package runs them, with PoCL and a mock H100 as the machine's drivers.
"""

import importlib.metadata
import inspect
import json
import os
import pickle
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gpugate
import pytest

FIXTURES = Path(os.environ["FIXTURES"])
TOO_MUCH = "cuda.device.memory >= 1 TiB"
CALLS: list[Callable[..., object]] = [gpugate.check, gpugate.require, gpugate.pick]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def python(*arguments: str, **variables: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env={**os.environ, **variables})


def test_released_names_stay() -> None:
    """Never take a name out."""
    assert set(gpugate.__all__) == {
        *("check", "require", "pick", "snapshot", "Verdict", "Finding", "Cause"),
        *("recommend", "Recommendation", "Build", "Fix"),
        *("Error", "RequirementError", "UsageError", "ToolError"),
    }
    assert set(gpugate._calls.Options.__annotations__) == {
        *("rules", "python", "packages", "binaries", "programs", "command", "strict", "waive", "verify", "timeout"),
        *("lock", "extras", "groups", "python_version"),
    }
    assert list(inspect.signature(gpugate.snapshot).parameters) == ["source", "anonymize", "full", "timeout"]


def test_it_is_typed_and_needs_nothing() -> None:
    assert Path(gpugate.__file__).with_name("py.typed").exists()
    assert Path(gpugate.__file__).is_relative_to(sys.prefix)
    assert not importlib.metadata.requires("gpugate")


def test_a_pass_on_pocl_is_the_commands_and_loads_no_driver_here() -> None:
    verdict = gpugate.require("opencl-svm-atomics", verify=True)
    assert verdict.passed and verdict and verdict.outcome == "pass"
    assert str(verdict) + "\n" == python("-m", "gpugate", "check", "opencl-svm-atomics", "--verify").stdout
    assert "platform: Portable Computing Language" in str(verdict)
    assert "libOpenCL" not in Path("/proc/self/maps").read_text()


def test_a_failure_has_its_findings() -> None:
    verdict = gpugate.check("cuda-12", rules=[TOO_MUCH])
    assert not verdict and not verdict.passed and verdict.outcome == verdict.json["verdict"] == "fail"
    [error] = [finding for finding in verdict.findings if finding.severity == "error"]
    assert (error.rule, error.outcome) == ("cuda.device.memory", "fail")
    assert (error.wanted, error.found) == (">= 1 TiB", "79.6 GiB")
    assert (error.profile, error.backend, error.device) == ("cuda-12", "cuda", "NVIDIA H100 80GB HBM3")
    assert error.message in str(verdict) and error.machine in str(verdict) and error.hint is None


def test_each_option_bears_on_the_verdict(monkeypatch: pytest.MonkeyPatch) -> None:
    assert not gpugate.check("cuda", rules=TOO_MUCH)
    assert not gpugate.check("cuda", rules=(rule for rule in ["host.os = linux", TOO_MUCH]))
    assert gpugate.check("cuda", rules=[TOO_MUCH], waive=["cuda.device.memory"])
    assert not gpugate.check("cuda", "opencl-gpu")
    assert gpugate.check(binaries=[FIXTURES / "binaries/sass90"])
    assert not gpugate.check(binaries=[FIXTURES / "binaries/sass80"])
    assert gpugate.check(programs=["/bin/true"])
    assert gpugate.check(command=["env", "A=", "/bin/true", "", "--strict"])
    assert "absent is not on PATH" in str(gpugate.check(command="nice -n 1 absent"))
    Path("warns.toml").write_text("cuda.device.memory = { is = '>= 1 TiB', severity = 'warning' }")
    assert gpugate.check("warns.toml") and not gpugate.check("warns.toml", strict=True)
    monkeypatch.setenv("MOCK_GPUS", "kernel=wrong")
    assert gpugate.check("cuda") and not gpugate.check("cuda", verify=True)


def test_wait_tries_again(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MOCK_CUDA_READY", "ready")
    assert not gpugate.check("cuda")
    with subprocess.Popen(["sh", "-c", "sleep 1; touch ready"]):
        assert gpugate.check("cuda", wait=60)


def test_require_raises_with_the_brief_report(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(gpugate.RequirementError, match="What to do: .*CUDA_VISIBLE_DEVICES") as raised:
        gpugate.require("cuda-12")
    assert [cause.code for cause in raised.value.verdict.causes] == ["devices-hidden"]
    # As between the processes of a pool.
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    run = python("-c", "import gpugate; gpugate.require('cuda-12'); print('started')")
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr.endswith(f"gpugate.RequirementError: \n{raised.value.verdict.brief}\n")


@pytest.mark.parametrize("fault", ["load=segfault", "query=exit", "load=hang"])
def test_a_drivers_fault_is_unknown_and_no_pass(fault: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("MOCK_CUDA", fault)
    assert not gpugate.check("cuda", timeout=1)
    for call in CALLS[1:]:
        with pytest.raises(gpugate.RequirementError) as raised:
            call("cuda", "opencl-fp64", timeout=1 if fault == "load=hang" else 30)
        assert raised.value.verdict.outcome == "unknown"


def test_pick(monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture) -> None:
    monkeypatch.setenv("MOCK_CUDA", "version=12040")
    assert gpugate.pick("cuda-13", "cuda-12", "cuda-11") == "cuda-12"
    assert gpugate.pick("cuda-13") is None
    assert gpugate.pick("cuda-13", fallback="cpu") == "cpu"
    Path("cuda-13").write_text("extends = ['cuda']")
    assert gpugate.pick(Path("cuda-13")) == Path("cuda-13")
    caplog.clear()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpugate.pick("cuda-12", "opencl-fp64") == "opencl-fp64"
    assert "passed over cuda-12" in caplog.text


def test_a_snapshot_or_a_report_is_a_source(monkeypatch: pytest.MonkeyPatch) -> None:
    snapshot = gpugate.snapshot(anonymize=True)
    assert snapshot["machine"] == "anonymous-1" and snapshot["backends"]["opencl"]["status"] == "ok"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpugate.check("cuda-13", source=snapshot)
    report = FIXTURES / "reports/smi-table.txt"
    assert gpugate.pick("cuda-13", "cuda-12", source=report) == "cuda-12"
    assert gpugate.check("cuda-12", source=report.read_text().encode("utf-16"))
    assert gpugate.check("vulkan", source=report).outcome == "unknown"
    with pytest.raises(gpugate.UsageError, match="source holds 2"):
        gpugate.snapshot(source=b'{"schema": 1, "backends": {}}\n' * 2)


def test_the_default_profile_is_the_projects() -> None:
    Path("pyproject.toml").write_text("[tool.gpugate]\nextends = ['cuda']\ncuda.min_count = 2")
    assert not gpugate.check()
    Path("gpugate.toml").write_text("extends = ['cuda']")
    assert gpugate.check()


@pytest.fixture
def cpu_torch() -> Iterator[None]:
    """Installs a fake CPU build of torch in this environment, which is not that of the `python3` on PATH."""
    site = Path(sysconfig.get_path("purelib"))
    files = {"torch/__init__.py": "", "torch/version.py": "cuda = None\n", "torch-2.9.0+cpu.dist-info/METADATA": ""}
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    yield
    subprocess.run(["rm", "-r", *site.glob("torch*")], check=True)


@pytest.mark.usefixtures("cpu_torch")
def test_packages_are_this_interpreters(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("GPUGATE_PYTHON", "/another/python3")
    Path("app.toml").write_text("python.packages = ['torch']")
    for verdict in gpugate.check(packages=["torch"]), gpugate.check("app.toml"), gpugate.check(python=sys.prefix):
        assert not verdict and "cpu-only-build" in [cause.code for cause in verdict.causes]
    assert "[cpu-only-build]" in python("-m", "gpugate", "check", "app.toml").stdout


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("profiles", "options", "message"),
    [
        ((), {}, "name"),
        (("cuda-21",), {}, "did you mean"),
        (("--help",), {}, "cannot read the profile .*--help"),
        (("cuda", "--quiet"), {}, "cannot read the profile .*--quiet"),
        (("",), {}, "not empty"),
        ((None,), {}, "must be a string"),
        ((["cuda"],), {}, "must be a string"),
        (("cuda\0",), {}, "null"),
        (("cuda",), {"rules": ["--version"]}, "SCOPE.FACT"),
        (("cuda",), {"rules": [""]}, "not empty"),
        (("cuda",), {"rule": [TOO_MUCH]}, "no option `rule`"),
        (("cuda",), {"binaries": None}, "must be a string"),
        (("cuda",), {"python": ""}, "not empty"),
        (("cuda",), {"timeout": -1}, "--timeout"),
        (("cuda",), {"source": b""}, "no report"),
        (("cuda",), {"source": {}}, "no report"),
        (("cuda",), {"source": "-"}, "cannot read"),
        (("cuda",), {"source": "GPU 0: Tesla T4\n"}, "as bytes"),
    ],
)
def test_bad_usage_is_no_verdict(call: Callable[..., object], profiles: Any, options: Any, message: str) -> None:
    with pytest.raises(gpugate.UsageError, match=message) as raised:
        call(*profiles, **options)
    assert not isinstance(raised.value, gpugate.RequirementError)


@pytest.mark.parametrize(
    "script",
    [
        None,
        "exit 0",
        "exit 1",
        "kill -SEGV $$",
        "echo SUCCESS",
        "echo '[]'",
        """echo '{"schema": 1, "verdict": "pass", "results": []}'""",
        "echo \"thread 'main' panicked\" >&2; exit 2",
        f'{sys.prefix}/bin/gpugate "$@"; kill -SEGV $$',
        f'{sys.prefix}/bin/gpugate "$@" | head -c 60',
        f'{sys.prefix}/bin/gpugate "$@" | sed s/\\"schema\\":1/\\"schema\\":2/',
    ],
)
def test_a_binary_that_is_missing_or_broken_is_no_verdict(script: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    if script:
        Path("broken").write_text(f"#!/bin/sh\n{script}\n")
        Path("broken").chmod(0o755)
    monkeypatch.setenv("GPUGATE_BINARY", "broken")
    for call in CALLS:
        with pytest.raises(gpugate.ToolError):
            call("cuda")
    with pytest.raises(gpugate.ToolError):
        gpugate.snapshot()


def test_a_library_path_that_this_process_cannot_use_is_warned_of() -> None:
    Path("libcuda.so.1").touch()
    mocks = os.environ["LD_LIBRARY_PATH"]
    late = f"import os, gpugate; os.environ['LD_LIBRARY_PATH'] = {mocks!r}; gpugate.check('cuda')"
    assert "set after Python started" in python("-c", late, LD_LIBRARY_PATH=".").stderr
    assert python("-c", late, LD_LIBRARY_PATH=f"{mocks}:/nowhere").stderr == ""


def test_the_module_is_the_command() -> None:
    assert python("-m", "gpugate", "check", "opencl-gpu").returncode == 1
    assert python("-m", "gpugate", "run", "cuda", "--", "sh", "-c", "exit 42$GPUGATE_PYTHON").returncode == 42
    assert python("-m", "gpugate", "check", "cuda", GPUGATE_BINARY="missing").returncode == 2
    assert python("-m", "gpugate", "run", "cuda", "--", "true", GPUGATE_BINARY="missing").returncode == 125


def machine_with(capability: str) -> dict[str, Any]:
    platform = {"facts": {"cuda_version": "13.0"}, "devices": [{"facts": {"compute_capability": capability}}]}
    return {"schema": 1, "machine": capability, "backends": {"cuda": {"status": "ok", "platforms": [platform]}}}


def test_what_is_recommended_passes_as_a_lock_file() -> None:
    volta = machine_with("7.0")
    answer = gpugate.recommend("torch", source=volta, pypi=True, python_version="3.12")
    assert answer and answer.builds == (gpugate.Build("torch", "torch", "2.10.0", "CUDA 12.8", None),)
    Path("pins.txt").write_text("\n".join(answer.requirements))
    assert gpugate.require(lock="pins.txt", source=volta).fixes == ()
    (fix,) = gpugate.check(lock="pins.txt", source=machine_with("6.1")).fixes
    assert (fix.cause, fix.hint, fix.rules) == ("no-kernel-image", "Lock torch==2.7.1 instead.", ("lock.torch.build",))

    refusal = gpugate.recommend("torch", source=machine_with("3.0"))
    assert not refusal and (refusal.machine, refusal.requirements) == ("3.0", ())
    with pytest.raises(gpugate.UsageError, match="not of `pypi`|not the name"):
        gpugate.recommend("--pypi", source=volta)


def test_a_fix_has_its_commands(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    verdict = gpugate.check("cuda")
    assert verdict.fixes[0].commands == verdict.causes[0].commands == ("unset CUDA_VISIBLE_DEVICES",)


def test_pick_takes_a_fleet() -> None:
    Path("fleet.json").write_text(json.dumps([machine_with("9.0"), machine_with("7.0")]))
    assert gpugate.pick("cuda-13", "cuda-12", source="fleet.json") == "cuda-12"
