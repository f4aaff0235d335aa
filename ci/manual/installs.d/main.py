"""The trials of ci/manual/installs. Each runs in a folder of its own, with its environment in `env`."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The driver's version of CUDA and the GPU's compute capability, for each kind of machine.
MACHINES = {
    "h200": ("13.2", "9.0"),
    "a100-535": ("12.2", "8.0"),
    "v100": ("13.0", "7.0"),
    "t4-470": ("11.4", "7.5"),
    "gtx1080": ("12.8", "6.1"),
    "rtx5090": ("13.0", "12.0"),
}
UNREACHABLE_INDEX = "download.pytorch.org"

# Each makes an environment, and defines `add`, which installs into it as its user would.
START = {
    "pip": '"$PYTHON" -m venv env; add() { env/bin/pip install -q --no-compile "$@"; }',
    "uv": 'uv venv -q --python "$PYTHON" env; add() { uv pip install -q --python env "$@"; }',
    "conda": """add() { CONDA_OVERRIDE_CUDA=13.2 micromamba create -q -y -p "$PWD/env" -c conda-forge pip "$@"; }""",
}


@dataclass(frozen=True)
class Broken:
    """An environment that does not pass on one machine."""

    name: str
    installer: str
    machine: str
    script: str
    # Whether some change of packages can mend it. If none can, gpugate must print no command.
    has_fix: bool = True


BROKEN = [
    Broken("torch-trio-535", "pip", "a100-535", "add torch torchvision torchaudio"),
    Broken("torch-trio-volta", "uv", "v100", "add torch torchvision torchaudio"),
    Broken("torch-pascal", "uv", "gtx1080", "add torch torchvision"),
    Broken("old-torch-blackwell", "uv", "rtx5090", "add torch==2.6.0 torchvision torchaudio"),
    Broken("new-torchaudio", "uv", "a100-535", "add torch==2.10.0 torchaudio==2.11.0"),
    Broken("old-torchvision", "uv", "h200", "add torch==2.10.0 pillow numpy; add --no-deps torchvision==0.22.1"),
    Broken("torchcodec-535", "uv", "a100-535", "add torch torchaudio 'datasets[audio]'"),
    Broken("new-torchcodec", "pip", "h200", "add torch==2.10.0 numpy torchcodec"),
    Broken("crashing-torchcodec", "uv", "h200", "add torch==2.8.0 numpy torchcodec==0.8.1"),
    Broken("torch-under-a-pin", "uv", "v100", "add 'torch>=2.12' timm 'ultralytics-thop' 'torchmetrics'"),
    Broken("torch-held-by-a-pin", "uv", "gtx1080", "add torch==2.12.0 compressed-tensors==0.20.1"),
    Broken(
        "torch-without-its-wheels",
        "uv",
        "h200",
        "add torch==2.10.0 numpy; uv pip uninstall --python env nvidia-cudnn-cu12 nvidia-nccl-cu12",
    ),
    Broken("torch-beside-jax", "uv", "a100-535", "add torch 'jax[cuda13]'"),
    Broken("jax-13-over-torch-12", "uv", "a100-535", "add torch==2.10.0; add 'jax[cuda13]'"),
    Broken("cupy-13-beside-torch-12", "uv", "a100-535", "add torch==2.10.0 cupy-cuda13x"),
    Broken("cupy-13-beside-torch-2.7", "pip", "gtx1080", "add torch==2.7.1 cupy-cuda13x"),
    Broken("jax-13-pascal", "pip", "gtx1080", "add 'jax[cuda13]'"),
    Broken("jax-both-plugins", "uv", "a100-535", "add 'jax[cuda13]'; add 'jax[cuda12]'"),
    Broken("jax-for-cpus", "uv", "v100", "add jax==0.6.2"),
    Broken("jax-old-plugin", "uv", "h200", "add 'jax[cuda12]==0.9.2'; add jax==0.10.2"),
    Broken("jax-new-cudnn-volta", "uv", "v100", "add 'jax[cuda12]'"),
    Broken("tensorflow-for-cpus", "uv", "a100-535", "add tensorflow-cpu==2.20.0"),
    Broken("tensorflow-without-cuda", "uv", "h200", "add tensorflow==2.20.0"),
    Broken("tensorflow-with-newest-numpy", "uv", "h200", "add tensorflow==2.20.0; add --upgrade numpy"),
    Broken("cupy-over-old-tensorflow", "uv", "a100-535", "add 'tensorflow[and-cuda]==2.17.1'; add cupy-cuda12x"),
    Broken("tensorflow-8-beside-torch-9", "uv", "h200", "add tensorflow==2.17.1 torch==2.6.0"),
    Broken("jax-over-old-torch", "uv", "v100", "add torch==2.6.0; add 'jax[cuda12]'"),
    Broken("cupy-and-onnxruntime-bare", "uv", "v100", "add cupy-cuda12x==13.6.0; add onnxruntime-gpu==1.20.2"),
    Broken(
        "cupy-12-with-leftovers",
        "uv",
        "v100",
        "add 'cupy-cuda13x[ctk]'; uv pip uninstall --python env cupy-cuda13x; add 'cupy-cuda12x[ctk]'",
    ),
    Broken("old-torch-over-jax", "uv", "a100-535", "add 'jax[cuda12]==0.6.2' flax; add torch==2.5.1"),
    Broken("cupy-13-volta", "pip", "v100", "add 'cupy-cuda13x[ctk]'"),
    Broken("cupy-13-on-470", "uv", "t4-470", "add cupy-cuda13x"),
    Broken("cupy-twins", "uv", "a100-535", "add 'cupy-cuda12x[ctk]'; add cupy-cuda13x"),
    Broken("onnxruntime-for-cpus", "pip", "a100-535", "add onnxruntime"),
    Broken("onnxruntime-13-volta", "uv", "v100", "add 'onnxruntime-gpu[cuda,cudnn]'"),
    Broken("onnxruntime-13-bare", "uv", "h200", "add onnxruntime-gpu==1.27.0"),
    Broken("onnxruntime-overwritten", "uv", "h200", "add onnxruntime-gpu; add faster-whisper"),
    Broken("faster-whisper", "pip", "v100", "add faster-whisper"),
    Broken("whisper-with-onnxruntime-13", "uv", "a100-535", "add faster-whisper; add 'onnxruntime-gpu[cuda,cudnn]'"),
    Broken("old-ctranslate2", "uv", "v100", "add faster-whisper ctranslate2==4.4.0 'setuptools<80'"),
    Broken("torch-with-bitsandbytes", "uv", "a100-535", "add torch bitsandbytes"),
    Broken("cudf-13-on-535", "uv", "a100-535", "add cudf-cu13"),
    Broken("cupy-13-over-cudf-12", "uv", "h200", "add cudf-cu12; add cupy-cuda13x"),
    Broken("old-tensorflow-over-jax", "uv", "a100-535", "add 'jax[cuda12]'; add 'tensorflow[and-cuda]==2.17.1'"),
    Broken("cudf-old-librmm", "uv", "h200", "add 'cudf-cu13==26.10.*'; add --no-deps librmm-cu13==26.6.0"),
    Broken("vllm-volta", "uv", "v100", "add vllm", has_fix=False),
    Broken("conda-torch-for-cpus", "conda", "a100-535", "add python=3.13 'pytorch=*=cpu*'"),
    Broken("conda-cupy-not-activated", "conda", "h200", "add python=3.12 cupy=14.0.1 cuda-version=13"),
    Broken("conda-cupy-13-volta", "conda", "v100", "add python=3.12 cupy cuda-version=13"),
    Broken(
        "conda-torch-pypi-torchvision",
        "conda",
        "a100-535",
        "add python=3.13 'pytorch=2.10.0=cuda129*' pillow; env/bin/pip install -q --no-deps torchvision==0.23.0",
    ),
]

# Each makes a lock file from the requirements in "$@", and installs that file.
LOCKERS = {
    "uv.lock": """uv init -q --bare --python "$PYTHON" --name app; uv add -q --no-sync "$@"
        UV_PROJECT_ENVIRONMENT=env uv sync -q --python "$PYTHON" """,
    "pylock.toml": """printf '%s\\n' "$@" | uv pip compile -q --python "$PYTHON" - -o pylock.toml
        uv venv -q --python "$PYTHON" env; uv pip sync -q --python env pylock.toml""",
    "poetry.lock": """poetry init -n -q --name app --python '>=3.11,<3.12'; "$PYTHON" -m venv env
        VIRTUAL_ENV=$PWD/env poetry add -q --lock "$@"; VIRTUAL_ENV=$PWD/env poetry install -q --no-root""",
    "requirements.txt": """printf '%s\\n' "$@" |
        uv pip compile -q --python "$PYTHON" --universal --generate-hashes - -o requirements.txt
        uv venv -q --python "$PYTHON" env; uv pip sync -q --python env requirements.txt""",
}

# The name of a trial, its lock file, and what the project asks for.
LOCKS = [
    ("torch-trio", "uv.lock", ["torch", "torchvision", "torchaudio"]),
    ("torch-2.10", "poetry.lock", ["torch==2.10.0", "torchvision==0.25.0"]),
    ("torch-2.7", "requirements.txt", ["torch==2.7.1", "transformers"]),
    ("whisperx", "uv.lock", ["whisperx"]),
    ("torch-mismatched", "pylock.toml", ["torch==2.10.0", "torchaudio==2.11.0"]),
    ("jax-12", "pylock.toml", ["jax[cuda12]", "flax"]),
    ("jax-13", "uv.lock", ["jax[cuda13]"]),
    ("jax-for-cpus", "poetry.lock", ["jax==0.6.2"]),
    ("tensorflow", "requirements.txt", ["tensorflow[and-cuda]==2.20.0"]),
    ("cupy", "poetry.lock", ["cupy-cuda12x[ctk]"]),
    ("onnxruntime", "uv.lock", ["onnxruntime-gpu[cuda,cudnn]"]),
    ("cudf", "pylock.toml", ["cudf-cu12"]),
    ("vllm", "requirements.txt", ["vllm"]),
]


def shell(script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    # The installers' caches are in the trial's folder, so that they are removed with it.
    caches = {f"{tool}_CACHE_DIR": str(Path("cache", tool).absolute()) for tool in ("UV", "PIP", "POETRY")}
    caches["CONDA_PKGS_DIRS"] = str(Path("cache/conda").absolute())
    variables = {**os.environ, **caches, "PYTHON": sys.executable}
    words = ["bash", "-ec", script, "bash", *arguments]
    return subprocess.run(words, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def prepare(script: str, *arguments: str) -> None:
    """Writes the snapshots, and runs a script that has to succeed."""
    for name, (cuda, capability) in MACHINES.items():
        devices = [{"facts": {"name": name, "compute_capability": capability}}]
        backend = {"status": "ok", "platforms": [{"facts": {"cuda_version": cuda}, "devices": devices}]}
        host = {"os": "linux", "arch": "x86_64", "glibc": "2.36"}
        Path(f"{name}.json").write_text(json.dumps({"schema": 1, "host": host, "backends": {"cuda": backend}}))
    run = shell(script, *arguments)
    if run.returncode:
        raise RuntimeError(f"it could not be set up:\n{run.stdout[-2000:]}")


def judge(gpugate: str, machine: str, *flags: str) -> dict[str, Any]:
    words = [gpugate, "check", *flags, "--from", f"{machine}.json", "--format", "json"]
    run = subprocess.run(words, capture_output=True, text=True)
    if run.returncode == 2:
        raise RuntimeError(run.stderr)
    result: dict[str, Any] = json.loads(run.stdout)["results"][0]
    return result


def broken_requirements() -> set[str]:
    """Lists the requirements of installed packages that the environment does not meet."""
    return {line for line in shell("uv pip check --python env/bin/python").stdout.splitlines() if "requires" in line}


def try_fix(gpugate: str, case: Broken) -> str:
    """Pastes the commands once. The environment must then pass and import, and break no package's requirements."""
    prepare(f"{START[case.installer]}\n{case.script}")
    result = judge(gpugate, case.machine, "--python", "env")
    commands = [command for fix in result["fixes"] for command in fix.get("commands", [])]
    if result["verdict"] == "pass" or bool(commands) != case.has_fix:
        raise RuntimeError(f"the verdict is {result['verdict']}, with the fixes {result['fixes']}")
    if not case.has_fix:
        return f"no command: {result['fixes'][0]['hint']}"
    shown = "; ".join(commands).replace(f"{Path.cwd()}/", "")
    if UNREACHABLE_INDEX in shown and shell(f"curl -fsI -m 10 https://{UNREACHABLE_INDEX}/whl/").returncode:
        return f"NOT RUN, since its index cannot be reached: {shown}"
    broken_before = broken_requirements()
    # The check shares the shell, since a fix may set a variable. With --from, --verify imports each package.
    check = f'unshare -rn "$1" check --python env --from {case.machine}.json --verify --timeout 120'
    run = shell("\n".join([*commands, check]), gpugate)
    if run.returncode:
        raise RuntimeError(f"after {shown}:\n{run.stdout[-3000:]}")
    if newly_broken := broken_requirements() - broken_before:
        raise RuntimeError(f"{shown} breaks {newly_broken}")
    return f"mended by {shown}"


def compare_lock(gpugate: str, file: str, requirements: list[str]) -> str:
    prepare(LOCKERS[file], *requirements)
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    verdicts = []
    for machine in MACHINES:
        locked = judge(gpugate, machine, "--lock", file, "--python-version", version)
        installed = judge(gpugate, machine, "--python", "env")
        if locked["verdict"] != installed["verdict"]:
            raise RuntimeError(f"on {machine}:\n--lock: {json.dumps(locked)}\n--python: {json.dumps(installed)}")
        verdicts.append(f"{machine} {locked['verdict']}")
    return f"{file} agrees: {', '.join(verdicts)}"


def main() -> None:
    gpugate, part, *names = sys.argv[1:]
    cases = {case.name: case for case in BROKEN}
    locks = {name: (file, requirements) for name, file, requirements in LOCKS}
    passed = failed = skipped = 0
    top = Path.cwd()
    for name in names or {"fixes": list(cases), "locks": list(locks)}[part]:
        (top / name).mkdir()
        os.chdir(top / name)
        try:
            outcome = try_fix(gpugate, cases[name]) if part == "fixes" else compare_lock(gpugate, *locks[name])
            skipped += outcome.startswith("NOT RUN")
            passed += not outcome.startswith("NOT RUN")
        except RuntimeError as error:
            outcome = f"FAILED: {error}"
            failed += 1
        print(f"{name}: {outcome}", flush=True)
        os.chdir(top)
        shutil.rmtree(name)
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
