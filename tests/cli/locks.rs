//! Tests of `check --lock`, on each format of lock file.

use crate::support::*;

/// Judges the lock file `name` on one of the machines of [`sandbox_with_machines`].
fn judge(sandbox: &Sandbox, name: &str, machine: &str, flags: &[&str]) -> Run {
    sandbox.run(&[&["check", "--lock", name, "--from", &format!("{machine}.json")], flags].concat())
}

/// Asserts the exit code of a requirements file on each of some machines, which are written as `hopper=0 volta=1`.
#[track_caller]
fn assert_codes(sandbox: &Sandbox, text: &str, expected: &str) {
    sandbox.write("pins.txt", text);
    assert_codes_of(sandbox, "pins.txt", &[], expected);
}

#[track_caller]
fn assert_codes_of(sandbox: &Sandbox, name: &str, flags: &[&str], expected: &str) {
    for (machine, code) in expected.split(' ').map(|pair| pair.split_once('=').unwrap()) {
        judge(sandbox, name, machine, flags).exits(code.parse().unwrap());
    }
}

#[test]
fn a_pin_is_judged_by_the_driver_the_gpu_the_system_and_glibc() {
    let sandbox = sandbox_with_machines();
    assert_codes(
        &sandbox,
        "torch==2.16.0",
        "hopper=0 arm=0 ampere-535=1 volta=1 windows=1 old-glibc=1 radeon=1 mac=3",
    );
    assert_codes(&sandbox, "torch==2.10.0", "volta=0 ampere-535=0 blackwell=0 pascal=1 arm=1");
    assert_codes(&sandbox, "torch==2.14.0+cu126", "pascal=0 windows=0 blackwell=1");
    assert_codes(&sandbox, "torch==2.11.0+rocm7.2", "radeon=0 hopper=1");
    assert_codes(&sandbox, "torch==2.8", "hopper=0");
    // Without its extra, TensorFlow pins none of NVIDIA's wheels, and takes torch's.
    assert_codes(&sandbox, "tensorflow==2.19.0\ntorch==2.7.1", "hopper=0");
    assert_codes(&sandbox, "tensorflow[and-cuda]==2.19.0\ntorch==2.7.1", "hopper=1");
    // These need another major version of cuDNN than their torch brings.
    assert_codes(&sandbox, "tensorflow==2.17.1\ntorch==2.6.0", "hopper=1");
    assert_codes(&sandbox, "onnxruntime-gpu==1.20.2\ntorch==2.2.2", "hopper=1");
    assert_codes(&sandbox, "ctranslate2==4.5.0\ntorch==2.3.1", "hopper=1");
    assert_codes(&sandbox, "ctranslate2==4.6.3\ntorch==2.3.1", "hopper=0");
    assert_codes(&sandbox, "torch==2.8.0\ntorchcodec==0.5", "hopper=0");
    assert_codes(&sandbox, "torch==2.14.0+cu126\ntorchcodec==0.17.0", "hopper=3");
    assert_codes(&sandbox, "torch==2.11.0+cpu", "hopper=1");
    assert_codes(&sandbox, "jax[cuda12]==0.6.2", "hopper=0 windows=1");
    assert_codes(&sandbox, "jax[cuda13]==0.10.2", "pascal=1 hopper=0");
    assert_codes(&sandbox, "jax==0.10.2\njaxlib==0.10.2", "hopper=1");
    assert_codes(
        &sandbox,
        "vllm==0.36.0\nnvidia-cutlass-dsl-libs-cu12==4.8.0\nnvidia-cutlass-dsl-libs-cu13==4.8.0",
        "hopper=0 volta=1",
    );
}

#[test]
fn a_gpu_before_turing_needs_a_cudnn_before_9_11() {
    let sandbox = sandbox_with_machines();
    for (text, expected) in [
        ("jax[cuda12]==0.6.2", "pascal=3 volta=3 ampere-535=0"),
        ("jax[cuda12]==0.6.2\nnvidia-cudnn-cu12==9.10.2.21", "pascal=0"),
        ("jax[cuda12]==0.6.2\ntorch==2.10.0", "volta=0"),
        ("tensorflow[and-cuda]==2.19.0", "volta=0"),
        ("onnxruntime-gpu[cuda,cudnn]==1.23.2\nnvidia-cudnn-cu12==9.11.0.98", "volta=3 hopper=0"),
    ] {
        assert_codes(&sandbox, text, expected);
    }
    judge(&sandbox, "pins.txt", "volta", &[]).says("and nvidia-cudnn-cu12==9.10.2.21");
}

#[test]
fn a_lock_file_has_to_list_a_wheel_for_the_python_and_the_libraries_of_torch() {
    let sandbox = sandbox_with_machines();
    let start = "lock-version = '1.0'\n[[packages]]\nname = 'torch'\nversion = '2.8.0'\n";
    let with_wheel = |tags: &str| format!("{start}wheels = [{{ name = 'torch-2.8.0-{tags}.whl' }}]\n");
    for (tags, code) in [
        ("cp313-cp313-manylinux_2_28_x86_64", 0),
        ("cp39-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64", 0),
        ("py2.py3-none-any", 0),
        ("cp313-cp313t-manylinux_2_28_x86_64", 1),
        ("cp312-cp312-manylinux_2_28_x86_64", 1),
        ("cp313-none-macosx_11_0_arm64", 1),
    ] {
        sandbox.write("pylock.toml", with_wheel(tags));
        judge(&sandbox, "pylock.toml", "hopper", &["--python-version", "3.13"]).exits(code);
    }
    judge(&sandbox, "pylock.toml", "hopper", &[]).exits(1).says("make the file again for Linux on x86-64");
    // Other pins do not take the place of that advice.
    judge(&sandbox, "pylock.toml", "pascal", &[]).exits(1).says("make the file again").says("Lock torch==");

    sandbox.write("pylock.toml", format!("{start}[[packages]]\nname = 'sympy'\nversion = '1.14.0'"));
    judge(&sandbox, "pylock.toml", "hopper", &[]).exits(3).says("nvidia-cudnn-cu12");
    assert_codes(&sandbox, "torch==2.8.0\nsympy==1.14.0", "hopper=0");
}

#[test]
fn an_index_and_a_marker_decide_which_build_a_pin_is() {
    let sandbox = sandbox_with_machines();
    let index = "https://download.pytorch.org/whl";
    assert_codes(
        &sandbox,
        &format!("--extra-index-url {index}/cu126\ntorch==2.14.0"),
        "pascal=0 blackwell=1",
    );
    assert_codes(&sandbox, &format!("-i {index}/cpu/\ntorch==2.14.0"), "hopper=1");
    assert_codes(
        &sandbox,
        &format!("torch @ {index}/cu126/torch-2.7.1%2Bcu126-cp311-cp311-manylinux_2_28_x86_64.whl"),
        "pascal=0 windows=1",
    );
    assert_codes(&sandbox, &format!("-f {index}/cpu/torch_stable.html\ntorch==2.1.0"), "hopper=1");
    judge(&sandbox, "pins.txt", "hopper", &[]).says("from PyPI and not from the present index");
    assert_codes(&sandbox, &format!("-f {index}/torch_stable.html\ntorch==2.1.0"), "hopper=3");
    assert_codes(&sandbox, &format!("--index-url {index}/cu128\ntorch==2.4.1"), "hopper=3");
    assert_codes(&sandbox, &format!("--extra-index-url {index}/cu128\ntorch==2.4.1"), "hopper=0");
    let by_system =
        "torch==2.16.0 ; sys_platform == 'linux'\ntorch==2.14.0+cu126 ; platform_system == \"Windows\"";
    assert_codes(&sandbox, by_system, "hopper=0 windows=0 pascal=1");
    let by_vendor =
        "torch==2.11.0+rocm7.2 ; sys_platform == 'linux'\ntorch==2.11.0+cu128 ; sys_platform == 'win32'";
    assert_codes(&sandbox, by_vendor, "radeon=0 windows=0 hopper=1");
    assert_codes(&sandbox, "torch==2.16.0 ; sys_platform == 'linux'", "windows=1");
}

#[test]
fn a_verdict_that_depends_on_the_python_is_unknown_until_something_names_one() {
    let sandbox = sandbox_with_machines();
    assert_codes(
        &sandbox,
        "torch==2.10.0 ; python_version < '3.11'\ntorch==2.16.0 ; python_version >= '3.11'",
        "hopper=0 pascal=1 volta=3",
    );
    judge(&sandbox, "pins.txt", "volta", &[]).says("under Python 3.11 to 3.15").says("--python-version");
    assert_codes_of(&sandbox, "pins.txt", &["--python-version", "3.10"], "volta=0");
    sandbox.write(".python-version", "3.12.4\n");
    assert_codes_of(&sandbox, "pins.txt", &[], "volta=1");
    sandbox.write("pins.txt", "torch==2.16.0");
    judge(&sandbox, "pins.txt", "hopper", &["--python-version", "3.9"])
        .exits(1)
        .says("no wheel for Python 3.9")
        .says("Lock torch==2.8.0");
}

#[test]
fn what_the_table_cannot_tell_is_unknown() {
    let sandbox = sandbox_with_machines();
    for (text, reason) in [
        ("torch>=2.4", "torch (pins.txt:1) is not pinned"),
        ("torch==2.99.0", "newer than gpugate's table"),
        ("torch==1.13.1", "is not in gpugate's table"),
        ("torch @ git+https://example.org/torch.git", "does not come from an index"),
        ("torchvision==0.29.2", "torch is not pinned"),
        ("jax[cuda12-local]==0.6.2", "is not in gpugate's table"),
        ("torch==2.10.0\nflash-attn==2.8.3", "flash-attn 2.8.3 has GPU code"),
        ("torch==2.16.0\nnvidia-nccl-cu12==2.27.5", "write the same files"),
        ("torch==2.2.2\nnumpy==2.1.0", "requires numpy<2"),
        ("cupy-cuda12x[ctk]==14.3.0\nnumpy==1.26.4", "Lock numpy>=2.0"),
        ("torch==2.15.0\ncupy-cuda12x==14.2.0", "Lock cupy-cuda13x[ctk]==14.2.0"),
        ("tensorflow==2.20.0", "Lock tensorflow[and-cuda]==2.20.0"),
    ] {
        sandbox.write("pins.txt", text);
        judge(&sandbox, "pins.txt", "hopper", &[]).exits(3).says(reason);
    }
    judge(&sandbox, "pins.txt", "hopper", &["--waive", "lock.tensorflow.libraries"]).exits(0);
    // With its libraries, this release would still be in doubt on this GPU.
    judge(&sandbox, "pins.txt", "blackwell", &[]).exits(3).says("Lock tensorflow[and-cuda]==2.22");
}

#[test]
fn pins_that_do_not_belong_together_fail_with_pins_that_do() {
    let sandbox = sandbox_with_machines();
    for (text, machine, advice) in [
        ("torch==2.10.0\ntorchaudio==2.11.0", "hopper", "Lock torchaudio==2.10.0 instead."),
        (
            "torch==2.10.0+cu126\ntorchvision==0.25.0+cu130",
            "hopper",
            "torchvision==0.25.0+cu126 instead, with the index",
        ),
        (
            "torch==2.16.0\ntorchvision==0.29.2",
            "volta",
            "Lock torch==2.10.0 and torchvision==0.25.0 instead.",
        ),
        (
            "cupy-cuda12x[ctk]==14.3.0\ncupy-cuda13x[ctk]==14.3.0",
            "volta",
            "Lock cupy-cuda12x[ctk]==14.3.0 instead.",
        ),
        // No release of cuda-toolkit has the NVRTC and the cuBLAS that this torch pins.
        ("torch==2.7.1\ncupy-cuda13x==14.3.0", "pascal", "Lock cupy-cuda12x==13.6.0"),
        ("torch==2.7.1\nxformers==0.0.31", "blackwell", "Lock torch==2.7.1+cu128 instead"),
        ("torch==2.8.0\ntorchcodec==0.8.1", "hopper", "Lock torch==2.8.0 and torchcodec==0.7.0 instead."),
        ("torch==2.16.0\ntorchcodec==0.17.0", "volta", "Lock torch==2.10.0 and torchcodec==0.10.0 instead."),
        ("torch==2.16.0\nxformers==0.0.36", "volta", "Lock torch==2.10.0 instead."),
        ("tensorflow[and-cuda]==2.20.0\nnumpy==2.6.0", "hopper", "==2.20.0 and numpy<2.6 instead."),
        ("vllm==0.36.0\ntorch==2.14.0", "volta", "vllm 0.36.0 cannot run on this machine"),
        // torch fails there too, but has builds that run.
        (
            "torch==2.15.0\ncudf-cu13==26.10.0\ncupy-cuda13x[ctk]==14.2.0\nrmm-cu13==26.10.0",
            "pascal",
            "cudf-cu13 26.10.0 cannot run on this machine",
        ),
    ] {
        sandbox.write("pins.txt", text);
        judge(&sandbox, "pins.txt", machine, &[]).exits(1).says(advice);
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_verdict_of_a_clean_one() {
    let sandbox = sandbox_with_machines();
    let report = |content: &[u8]| {
        sandbox.write("pins.txt", content);
        judge(&sandbox, "pins.txt", "volta", &["--format", "json"]).exits(1).stdout.clone()
    };
    let clean = report(b"numpy==2.3.0\ntorch==2.16.0\n");
    let hashed = "# made by a tool\nnumpy==2.3.0 \\\n    --hash=sha256:00\nTorch == 2.16.0 --hash=sha256:11 \\\n    --hash=sha256:22\n    # via app\n";
    let utf16: Vec<u8> = format!("\u{feff}{}", hashed.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    sandbox
        .write("more/base.txt", "-r ../pins.txt\n-c constraints.txt\ntorch  # any\n")
        .write("more/constraints.txt", "torch==2.16.0\njax==0.6.2");
    for content in [
        hashed.as_bytes(),
        hashed.replace('\n', "\r\n").as_bytes(),
        &utf16,
        b"-e .\n--no-binary :none:\n-r more/base.txt",
    ] {
        assert_eq!(report(content), clean, "{}", String::from_utf8_lossy(content));
    }
    sandbox.shell("echo torch==2.16.0 | gpugate check --lock - --from volta.json").exits(1);
}

#[test]
fn a_file_that_cannot_be_read_gets_its_line() {
    let sandbox = sandbox_with_machines();
    sandbox.write("base.txt", "\n\ntorch=2.10.0\n");
    for (text, complaint) in [
        ("numpy\ntorch 2.10.0\n", "pins.txt:2: `torch 2.10.0` is no requirement"),
        ("torch-==2.10.0", "pins.txt:1: `torch-==2.10.0` is no requirement"),
        ("jax[cuda12_]==0.6.2", "a name has to end in a letter or a digit"),
        ("\n-r base.txt", "pins.txt:2: base.txt:3"),
        ("-r nowhere.txt", "pins.txt:1: cannot read nowhere.txt"),
        ("--frobnicate", "pins.txt:1: pip has no option"),
        ("torch==2.10.0 ; python_version ===", "pins.txt:1: this marker cannot be read"),
        (&format!("torch==2.10.0 ; {}", "(".repeat(5000)), "pins.txt:1: this marker"),
        ("torch==99999999999999999999999", "pins.txt:1"),
        ("version = 1\n[[package]]\nname = 3\n", "pins.txt:3"),
        ("version = 2\n", "gpugate reads version 1"),
        ("[project]\nname = 'app'\n", "is none of uv.lock"),
        ("numpy==2.3.0", "has no GPU package"),
        ("packages = []\nlock-version = '1.0'\ncreated-by = 'pdm'", "has no GPU package"),
        ("", "pins.txt is empty"),
    ] {
        sandbox.write("pins.txt", text);
        judge(&sandbox, "pins.txt", "hopper", &[]).exits(2).complains(complaint);
    }
    sandbox.shell("truncate -s 33M pins.txt").exits(0);
    judge(&sandbox, "pins.txt", "hopper", &[]).exits(2).complains("limit of 32 MiB");
}

const UV_LOCK: &str = r#"version = 1
requires-python = ">=3.11"
conflicts = [[{ package = "app", extra = "old" }, { package = "app", extra = "new" }]]

[[package]]
name = "app"
version = "1"
source = { virtual = "." }

[package.optional-dependencies]
new = [{ name = "model" }]
old = [{ name = "model" }]

[package.dev-dependencies]
lint = []
arrays = [{ name = "cupy-cuda13x" }]

[[package]]
name = "cupy-cuda13x"
version = "14.3.0"
source = { registry = "https://pypi.org/simple" }

[[package]]
name = "model"
version = "1"
source = { registry = "https://pypi.org/simple" }
dependencies = [
    { name = "torch", version = "2.14.0+cu126", source = { registry = "https://download.pytorch.org/whl/cu126" }, marker = "extra == 'extra-3-app-old'" },
    { name = "torch", version = "2.16.0", source = { registry = "https://pypi.org/simple" }, marker = "extra == 'extra-3-app-new'" },
]
wheels = [
    { url = "https://example.org/model-1-py3-none-any.whl" },
]

[[package]]
name = "torch"
version = "2.14.0+cu126"
source = { registry = "https://download.pytorch.org/whl/cu126" }
wheels = [
    { url = "https://download.pytorch.org/whl/cu126/torch-2.14.0%2Bcu126-cp312-cp312-manylinux_2_28_x86_64.whl" },
]

[[package]]
name = "torch"
version = "2.16.0"
source = { registry = "https://pypi.org/simple" }
"#;

#[test]
fn uvs_lock_is_followed_from_the_project_through_its_extras_and_groups() {
    let sandbox = sandbox_with_machines();
    sandbox.write("uv.lock", UV_LOCK.replace('\n', "\r\n"));
    judge(&sandbox, "uv.lock", "hopper", &[])
        .exits(2)
        .complains("add --extra new, --extra old or --group arrays");
    assert_codes_of(&sandbox, "uv.lock", &["--extra", "old"], "pascal=0 blackwell=1 windows=1");
    assert_codes_of(&sandbox, "uv.lock", &["--extra", "new"], "pascal=1 blackwell=0");
    judge(&sandbox, "uv.lock", "hopper", &["--extra", "new,old"])
        .exits(2)
        .complains("cannot be installed together");
    judge(&sandbox, "uv.lock", "hopper", &["--extra", "gpu"])
        .exits(2)
        .complains("no extra `gpu`, only new and old");
    assert_codes_of(&sandbox, "uv.lock", &["--extra", "old", "--group", "arrays"], "pascal=1");
    sandbox.write("pyproject.toml", "tool.uv.default-groups = ['arrays']");
    assert_codes_of(&sandbox, "uv.lock", &["--extra", "old"], "pascal=1");

    sandbox.write("uv.lock", UV_LOCK.rsplit_once("[[package]]").unwrap().0);
    judge(&sandbox, "uv.lock", "hopper", &["--extra", "new"])
        .exits(2)
        .complains("uv.lock:24: it depends on torch");
}

#[test]
fn pylock_and_poetry_have_extras_and_groups_in_their_markers() {
    let sandbox = sandbox_with_machines();
    let pylock = "lock-version = '1.0'\nextras = ['old']\n\
        [[packages]]\nname = 'torch'\nversion = '2.10.0'\nmarker = \"'old' in extras\"\n\
        [[packages]]\nname = 'torch'\nversion = '2.16.0'\nmarker = \"'old' not in extras\"\n";
    let poetry = "[[package]]\nname = \"torch\"\nversion = \"2.10.0\"\ngroups = ['main']\nmarkers = 'extra == \"old\"'\n\
        [[package]]\nname = \"torch\"\nversion = \"2.16.0\"\ngroups = ['main', 'lint']\nmarkers = { main = 'extra != \"old\"', lint = 'os_name == \"java\"' }\n\
        [extras]\nold = ['torch']\n[metadata]\npython-versions = '^3.11'\ncontent-hash = '0'\n";
    for (name, text) in [("pylock.toml", pylock), ("poetry.lock", poetry)] {
        sandbox.write(name, text);
        assert_codes_of(&sandbox, name, &[], "hopper=0 volta=1");
        assert_codes_of(&sandbox, name, &["--extra", "old"], "volta=0");
    }
    sandbox.write("poetry.lock", poetry.split_once("[extras]").unwrap().0);
    judge(&sandbox, "poetry.lock", "hopper", &[]).exits(2).complains("metadata");
}

#[test]
fn an_older_poetry_lock_takes_its_groups_from_the_manifest() {
    let sandbox = sandbox_with_machines();
    let lock = "[[package]]\nname = \"model\"\nversion = \"1\"\ndependencies.torch = '>=2'\n\
        [[package]]\nname = \"torch\"\nversion = \"2.10.0\"\n[metadata]\ncontent-hash = '0'\n";
    assert_codes_of(sandbox.write("poetry.lock", lock), "poetry.lock", &[], "hopper=0 pascal=1");
    sandbox.write("pyproject.toml", "[tool.poetry.group.local]\noptional = true\ndependencies.Model = '*'");
    judge(&sandbox, "poetry.lock", "hopper", &[]).exits(2).complains("add --group local");
    assert_codes_of(&sandbox, "poetry.lock", &["--group", "local"], "hopper=0");
}

#[test]
fn a_profile_names_a_lock_file_and_a_live_machine_is_judged_by_it() {
    let sandbox = Sandbox::new().with_gpus("cc=70");
    sandbox
        .write("app/uv.lock", UV_LOCK)
        .write("app/gpugate.toml", "[lock]\npath = 'uv.lock'\nextras = ['old']\npython_version = '3.12'");
    sandbox.run(&["check", "app/gpugate.toml"]).exits(0).says("with Python 3.12");
    sandbox.run(&["profiles", "show", "app/gpugate.toml"]).says("[lock]").says("python_version = \"3.12\"");
    sandbox.run(&["check", "--lock", "app/uv.lock", "--extra", "new"]).exits(1).says("[no-kernel-image]");
    sandbox.write("bad.toml", "[lock]\npath = 'app/uv.lock'\npython_version = 'new'");
    sandbox.run(&["check", "bad.toml"]).exits(2).complains("write it like 3.12");
}

#[test]
fn each_machine_of_a_fleet_gets_the_fix_for_its_own_kind() {
    let sandbox = sandbox_with_machines();
    sandbox
        .write("pins.txt", "torch==2.16.0")
        .shell("mkdir fleet && cp hopper.json volta.json pascal.json fleet && cp volta.json fleet/w.json")
        .exits(0);
    let results =
        sandbox.run(&["check", "--lock", "pins.txt", "--from", "fleet", "--format", "json"]).exits(1).json();
    let hints: Vec<&str> = results["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result["fixes"][0]["hint"].as_str().unwrap_or_default())
        .collect();
    assert_eq!(
        hints,
        ["", "Lock torch==2.7.1 instead.", "Lock torch==2.10.0 instead.", "Lock torch==2.10.0 instead."]
    );
}
