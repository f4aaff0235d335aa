//! `check -- COMMAND` and `run --auto` judge what a Python program imports, and nothing else in its environment.

use crate::support::*;

/// What a command comes to on a GPU that its torch has no code for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Fails,
    Warns,
    Passes,
    Unknown,
}
use Outcome::*;

fn venv_on_old_gpu() -> Venv {
    Venv::new(Sandbox::new().with_gpus("cc=75").logging()).with_torch()
}

fn check(venv: &Venv, command: &str) -> Run {
    venv.shell(&format!("PATH=$PWD/env/bin:$PATH gpugate check -- {command}"))
}

#[track_caller]
fn assert_outcome_of(venv: &Venv, command: &str, expected: Outcome) {
    let run = check(venv, command);
    let found = match run.code {
        Some(0) if run.stdout.contains("WARNING") => Warns,
        Some(0) if !run.stdout.contains("torch") => Passes,
        Some(1) if run.stdout.contains("no code for compute capability 7.5") => Fails,
        Some(3) => Unknown,
        _ => panic!("{command}\n{}{}", run.stdout, run.stderr),
    };
    assert_eq!(found, expected, "{command}\n{}{}", venv.shell("cat main.py").stdout, run.stdout);
}

fn install(venv: &Venv, name: &str, files: &[(&str, &str)], requires: &[&str]) {
    for (file, code) in files {
        venv.write(&format!("site/{name}/{file}"), code);
    }
    venv.record(&format!("{name}-1.0"), name, requires);
}

fn install_script(venv: &Venv, name: &str, code: &str) {
    venv.write(&format!("env/bin/{name}"), format!("#!{}\n{code}\n", venv.path("env/bin/python").display()));
    venv.shell(&format!("chmod +x env/bin/{name}"));
}

#[test]
#[ignore = "needs Python"]
fn an_import_counts_as_much_as_it_is_certain() {
    let venv = venv_on_old_gpu();
    venv.write("helper.py", "def used():\n    import torch\ndef unused():\n    import torch\nif __name__ == '__main__':\n    import torch\n");
    venv.write("pkg/__init__.py", "from .inner import Model\n")
        .write("lib/deep.py", "import torch\n")
        .write("spread/__init__.py", "import pkgutil\n__path__ = pkgutil.extend_path(__path__, __name__)\n")
        .write("lib.zip", "");
    venv.write(
        "pkg/inner.py",
        "class Model:\n    def fit(self):\n        self.load()\n    def load(self):\n        import torch\n",
    );
    for (code, expected) in [
        ("import os, torch as t", Fails),
        ("from __future__ import annotations\nimport _thread, xml.etree.ElementTree", Passes),
        ("from importlib.util import find_spec\nif find_spec('torch') is not None:\n    import torch", Fails),
        ("from importlib.util import find_spec\nif find_spec('jax'):\n    import jax", Passes),
        ("x = 1; from torch import _C", Fails),
        ("\u{feff}import json\r\nif __name__ == '__main__':\r\n    import torch\r\n", Fails),
        ("def main():\n    run()\ndef run():\n    import torch\nmain()", Fails),
        ("try:\n    import torch\nexcept ImportError:\n    raise SystemExit('install it')", Fails),
        ("try:\n    import torch\nexcept KeyboardInterrupt:\n    pass", Fails),
        ("import importlib\nimportlib.import_module('torch')", Fails),
        ("import helper\nhelper.used()", Fails),
        ("from pkg import Model\nmodel = Model()\nmodel.fit()", Fails),
        (
            "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), 'lib'))\nimport deep",
            Fails,
        ),
        (
            "import sys\nfrom pathlib import Path\nsys.path.append(str(Path(__file__).resolve().parent / 'lib'))\nimport deep",
            Fails,
        ),
        ("import os\nos.sys.path.append('lib')\nimport deep", Fails),
        ("import multiprocessing as mp, helper\nmp.Process(target=helper.used).start()", Fails),
        ("import sys\nif sys.argv[1:]:\n    sys.exit('too many')\nimport torch", Fails),
        ("import sys\nif sys.argv[1:]:\n    sys.exit(0)\nimport torch", Warns),
        ("if input():\n    raise SystemExit\nimport torch, absent", Warns),
        ("try:\n    import torch\nexcept ImportError:\n    torch = None", Warns),
        ("import sys\nif len(sys.argv) > 1:\n    import torch", Warns),
        ("import contextlib\nwith contextlib.suppress(ImportError):\n    import torch", Warns),
        ("import atexit, helper\natexit.register(helper.used)", Warns),
        ("def main(x):\n    if x:\n        return\n    import torch\nmain(1)", Warns),
        ("from pkg import Model\nModel()", Warns),
        ("'''\nimport torch\n'''\n# import torch\nprint('import torch')", Passes),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import torch", Passes),
        ("import helper, pkg\ndef never():\n    import torch", Passes),
        ("try:\n    import jax, absent\nexcept ImportError:\n    pass", Passes),
        ("import subprocess\nsubprocess.run(['git', 'status'])", Passes),
        ("import importlib, sys\nimportlib.import_module(sys.argv[1])", Unknown),
        ("import subprocess, sys\nsubprocess.run([sys.executable, 'other.py'])", Unknown),
        ("import sys\nsys.path.append(sys.argv[1])\nimport deep", Unknown),
        ("import sys\nsys.modules['torch'] = sys\nimport torch", Passes),
        ("import os, sys\nos.chdir('lib')\nsys.path.insert(0, '.')\nimport deep", Unknown),
        ("import os\nos.system('protoc --python_out=. a.proto')\nimport a_pb2", Unknown),
        ("open('made.py', 'w').close()\nimport made", Unknown),
        ("import spread.elsewhere", Unknown),
        ("def broken(:\n", Unknown),
    ] {
        venv.write("main.py", code);
        assert_outcome_of(&venv, "python main.py", expected);
    }
    assert_outcome_of(&venv, "python -c 'import torch'", Fails);
    assert_outcome_of(&venv, "python -m helper", Fails);
    assert_outcome_of(&venv, "sh -c 'python - <<END\nimport torch\nEND'", Fails);
    assert_outcome_of(&venv, "python -m cProfile -s time helper.py", Fails);
    assert_outcome_of(&venv, "python -m pdb helper.py", Unknown);
    assert_outcome_of(&venv, "env PYTHONPATH=lib.zip python -c 'import zipped'", Unknown);
    assert_outcome_of(&venv, "python --version", Passes);
    assert_outcome_of(&venv, "python", Unknown);
    check(&venv, "python -c 'import absent'").exits(1).says("imports absent, which");
    check(&venv, "python -c 'import jax'").exits(1).says("jax is not installed");
    assert_outcome_of(&venv, "python helper.py --help", Warns);
    venv.write("pkg/tool.py", "from . import inner\n");
    check(&venv, "python pkg/tool.py").exits(1).says("tool.py has a relative import");
    check(&venv, "python -m pkg.tool").exits(0);
    check(&venv, "python absent.py").exits(1).says("absent.py does not exist");

    venv.module("pkg/core.abi3.so", "", "");
    check(&venv, "python -c 'import pkg.core.inner'").exits(0);

    venv.write("site/holder/__init__.py", "").write("site/holder/inside/held.py", "import torch\n");
    let adds_folder =
        "import sys, os, holder; sys.path.insert(0, os.path.join(holder.__path__[0], 'inside'))";
    venv.write("site/holder.pth", adds_folder);
    assert_outcome_of(&venv, "python -c 'import held'", Fails);
    venv.write("site/holder.pth", "import sys, os; sys.path.append(os.environ['HOME'])");
    assert_outcome_of(&venv, "python -c 'import held'", Unknown);
}

#[test]
#[ignore = "needs Python"]
fn a_line_of_python_that_only_asks_what_is_installed_may_fail() {
    let venv = venv_on_old_gpu();
    venv.write("main.py", "").write("train.py", "import torch\n");
    for (code, expected) in [
        ("PROBE || true; python main.py", Warns),
        ("set -e; PROBE && export FAST=1; python main.py", Warns),
        ("PROBE; [ $? = 0 ] && echo yes; python main.py", Warns),
        ("python -c 'import jax, absent' || true; python main.py", Passes),
        ("set -e; PROBE; python main.py", Fails),
        ("PROBE || { echo no; exit 1; }; python main.py", Fails),
        ("python main.py; PROBE", Fails),
        ("python train.py || echo failed; python main.py", Fails),
        ("set -e; python train.py & python main.py", Fails),
        ("mkdir out; cd out; python ../train.py", Fails),
        ("mkdir out; sh -ec 'cd out; python ../train.py'", Fails),
    ] {
        venv.write("start.sh", code.replace("PROBE", "python -c 'import torch'"));
        println!("{code}");
        assert_outcome_of(&venv, "sh start.sh", expected);
    }
    let twice = check(&venv, "sh -c 'python train.py; python train.py --again'");
    assert_eq!(twice.stdout.matches("so it needs a device").count(), 1, "{}", twice.stdout);
}

#[test]
#[ignore = "needs Python"]
fn imports_are_followed_into_installed_packages() {
    let venv = venv_on_old_gpu();
    install(
        &venv,
        "eager",
        &[("__init__.py", "from . import core\n"), ("core.py", "import torch\n")],
        &["torch"],
    );
    install(
        &venv,
        "forgetful",
        &[("__init__.py", "from .core import *\n"), ("core.py", "import eager\n")],
        &[],
    );
    install(
        &venv,
        "optional",
        &[("__init__.py", ""), ("torch.py", "import torch\n")],
        &["torch; extra == 'torch'"],
    );
    install(&venv, "lazy", &[("__init__.py", "def __getattr__(name):\n    pass\n")], &["torch"]);
    install(&venv, "transformers", &[("__init__.py", "")], &[]);
    install(
        &venv,
        "tool",
        &[
            ("__init__.py", ""),
            ("__main__.py", "from .cli import main\nmain()\n"),
            ("cli.py", "def main():\n    import torch\n"),
        ],
        &["torch"],
    );
    install_script(
        &venv,
        "tool",
        "import sys\nfrom tool.cli import main\nif __name__ == '__main__':\n    sys.exit(main())",
    );
    for (command, expected) in [
        ("python -c 'import eager'", Fails),
        ("python -c 'import forgetful'", Fails),
        ("python -c 'import optional'", Passes),
        ("python -c 'from optional import torch'", Fails),
        ("python -c 'import lazy'", Fails),
        ("python -c 'from transformers import pipeline'", Fails),
        ("python -c 'import tool.cli'", Passes),
        ("python -m tool", Fails),
        ("tool --fast", Fails),
        ("env/lib/../bin/tool", Fails),
        ("timeout 5 sh -c 'cd /; nice tool'", Fails),
    ] {
        assert_outcome_of(&venv, command, expected);
    }
}

#[test]
#[ignore = "needs Python"]
fn asking_a_lazy_module_for_a_name_imports_the_module_that_has_it() {
    let venv = venv_on_old_gpu();
    let lazy = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from .models import Model\n    \
                from .text import Plain as Text\n    from . import Loop\ndef __getattr__(name):\n    pass\n";
    let files = [("__init__.py", lazy), ("models.py", "import torch\n"), ("text.py", "")];
    install(&venv, "kit", &files, &["torch; extra == 'models'"]);
    for (file, code) in files {
        venv.write(&format!("own/{file}"), code);
    }
    for package in ["kit", "own"] {
        for (code, expected) in [
            ("import PACKAGE", Passes),
            ("import PACKAGE; PACKAGE.Text(); PACKAGE.Loop()", Passes),
            ("import PACKAGE as short; short.Model().fit()", Fails),
            ("from PACKAGE import Model", Fails),
            ("import PACKAGE\nif input():\n    PACKAGE.Model()", Warns),
        ] {
            venv.write("main.py", code.replace("PACKAGE", package));
            assert_outcome_of(&venv, "python main.py", expected);
        }
    }
    assert_outcome_of(&venv, "python -c 'import kit; kit.models.train()'", Fails);
}

#[test]
#[ignore = "needs Python"]
fn what_a_package_is_certain_to_import_has_to_work() {
    let venv = Venv::new(Sandbox::new().with_cuda()).with_torch();
    let judge = |code: &str| check(&venv, &format!("python -c '{code}'"));
    install(
        &venv,
        "speech",
        &[("__init__.py", "import torch\nfrom . import text\n"), ("text.py", "import tokens\n")],
        &["torch", "py-tokens"],
    );
    judge("import speech")
        .exits(1)
        .says("speech 1.0 imports tokens, and its requirement py-tokens is not installed");
    venv.write("site/tokens.py", "");
    judge("import speech").exits(0).never_says("tokens");

    venv.write("site/torch/moved/__init__.py", "import sys\nsys.modules[__name__] = sys\n");
    install(&venv, "upscaler", &[("__init__.py", "from torch._six import inf\n")], &["torch"]);
    judge("import upscaler")
        .exits(1)
        .says("upscaler 1.0 imports torch._six, which torch 2.11.0 does not have");
    venv.write("site/torch/board/__init__.py", "import os, tensorboard\n");
    judge("from torch.board import Writer").exits(1).says("imports torch.board, which needs tensorboard");
    venv.write("site/tensorboard.py", "");
    judge("from torch.board import Writer").exits(0);
    judge("import torch._six.more").exits(1).says("imports torch._six, which");
    judge("import torch.version, torch.moved.elsewhere").exits(0);
    judge("import sys; sys.modules[\"torch._six\"] = sys; import upscaler").exits(0);

    install(&venv, "tokenizers", &[("__init__.py", "")], &[]);
    install(&venv, "transformers", &[("__init__.py", "")], &["tokenizers>=2"]);
    judge("import transformers").exits(1).says("beside tokenizers 1.0: it needs tokenizers>=2");
    install(&venv, "transformers", &[], &["tokenizers>=1"]);
    judge("import transformers").exits(0);
    venv.extension("torchvision", "extern int _ZN3c103oldEv; int *old = &_ZN3c103oldEv;", "");
    judge("import transformers").exits(1).says("torchvision 1.0");
    install(&venv, "ultralytics", &[("__init__.py", "")], &[]);
    judge("import ultralytics").exits(1).says("torchvision 1.0");

    venv.module("site/xgboost/core.abi3.so", &gpu_code(), "");
    install(&venv, "xgboost", &[("__init__.py", "from . import core\n")], &[]);
    let without_gpu = |code: &str| check(&venv, &format!("env CUDA_VISIBLE_DEVICES= python -c '{code}'"));
    without_gpu("import xgboost; xgboost.train({})").exits(0);
    without_gpu("import xgboost; options = {\"device\": \"cuda\"}; xgboost.train(options)").exits(1);
}

#[test]
#[ignore = "needs Python"]
fn a_healthy_launch_is_silent_and_a_script_without_a_gpu_wakes_no_driver() {
    let venv = venv_on_old_gpu();
    venv.extension("broken", "extern int absent; int *used = &absent;", "");
    let run = |venv: &Venv, code| venv.run(&["run", "--auto", "--", "env/bin/python", "-c", code]);
    assert_eq!(run(&venv, "print('started')").exits(0).says("started").stderr, "");
    assert_eq!(venv.logged(), []);
    run(&venv, "import torch; print('started')").exits(125).never_says("started");

    let venv = venv.env("MOCK_GPUS", "cc=90");
    assert_eq!(run(&venv, "import torch; print('started')").exits(0).says("started").stderr, "");
    run(&venv, "import broken").exits(125).complains("broken 1.0");
    venv.run(&["check", "--package", "broken", "--", "env/bin/python", "-c", "pass"]).exits(1);
}

#[test]
#[ignore = "needs Python"]
fn the_commands_variables_reach_the_probe_and_the_snapshot() {
    let venv = Venv::new(Sandbox::new().with_gpus("cc=75;cc=90")).with_torch();
    venv.on(&cuda_machine(&[gpu("Tesla T4", "7.5", 16), gpu("NVIDIA H100", "9.0", 80)]));
    for source in ["", "--from machine.json"] {
        let judge = |command: &str| venv.shell(&format!("gpugate check {source} -- {command}"));
        let with =
            |devices| judge(&format!("env CUDA_VISIBLE_DEVICES={devices} env/bin/python -c 'import torch'"));
        with("1").exits(0).never_says("7.5");
        with("0").exits(1).says("7.5");
        with("").exits(1);
        with("2").exits(1);
        // `run` cannot hide the first from a command that lists it itself.
        with("0,1").exits(1);
        judge("env/bin/python -c 'import torch'").exits(0);
        judge("env/bin/python -c 'import os; os.environ[\"CUDA_VISIBLE_DEVICES\"] = \"0\"; import torch'")
            .exits(1);
        judge("sh -c 'for n in 1 0; do CUDA_VISIBLE_DEVICES=$n env/bin/python -c \"import torch\"; done'")
            .exits(3);
    }
    venv.write(
        "job/gpugate.toml",
        "[command]\nrun = 'env CUDA_VISIBLE_DEVICES=0 ../env/bin/python main.py'\nfolder = '.'\n",
    );
    venv.write("job/main.py", "import torch\n");
    venv.run(&["check", "job/gpugate.toml"]).exits(1).says("7.5");
    venv.run(&["profiles", "show", "job/gpugate.toml"]).exits(0).says("[command]\nrun = [\"env\", ");
    for format in ["json", "junit", "markdown", "github", "brief", "csv", "html", "prometheus", "summary"] {
        let run = venv.run(&[
            "check",
            "--format",
            format,
            "--from",
            "machine.json",
            "--",
            "env/bin/python",
            "absent.py",
        ]);
        assert!(!run.exits(1).stdout.is_empty());
    }
}

#[test]
#[ignore = "needs Python"]
fn ranks_that_each_take_a_gpu_need_that_many() {
    let venv = Venv::new(Sandbox::new().with_gpus("cc=90;cc=90")).with_torch();
    for launcher in ["torchrun", "accelerate", "deepspeed"] {
        install_script(&venv, launcher, "");
    }
    venv.write(
        "own.py",
        "import os, torch\nrank = int(os.environ['LOCAL_RANK'])\ntorch.cuda.set_device(rank)\n",
    );
    venv.write("shared.py", "import os, torch\ntorch.cuda.set_device(int(os.environ['LOCAL_RANK']) % 2)\n");
    venv.write("gloo.py", "import torch.distributed as dist\ndist.init_process_group('gloo')\n");
    venv.write("nccl.py", "import torch.distributed as dist\ndist.init_process_group(backend='nccl')\n");
    venv.write(
        "config.yaml",
        "distributed_type: MULTI_GPU  # or FSDP\ngpu_ids: null\nnum_processes: 4 # one node\n",
    );
    venv.write("config.json", r#"{"distributed_type": "MULTI_GPU", "gpu_ids": "all", "num_processes": 4}"#);
    let third_gpu = "torch.device('cuda:2' if torch.cuda.is_available() else 'cpu')";
    for (file, if_fewer) in [("adapts.py", "sys.exit(0)"), ("insists.py", "sys.exit(1)")] {
        venv.write(
            file,
            format!("import sys, torch\n{third_gpu}\nif torch.cuda.device_count() < 3:\n    {if_fewer}\n"),
        );
    }
    for (code, exit_with_three_ranks) in [
        ("rank = int(os.getenv('LOCAL_RANK', -1))\nif rank != -1:\n    torch.cuda.set_device(rank)", 1),
        ("ddp = int(os.environ.get('RANK', -1)) != -1\nif ddp:\n    NCCL", 1),
        ("if 'RANK' in os.environ and 'WORLD_SIZE' in os.environ:\n    NCCL", 1),
        ("if 'RANK' not in os.environ:\n    NCCL", 0),
        ("ddp = input() and int(os.environ['WORLD_SIZE']) > 1\nif ddp:\n    NCCL", 0),
        ("if args.local_rank != -1:\n    NCCL", 0),
        ("args.gpu = int(os.environ['LOCAL_RANK'])\ntorch.accelerator.set_device_index(args.gpu)", 1),
        ("args.backend = 'nccl'\ntorch.distributed.init_process_group(backend=args.backend)", 1),
        ("torch.distributed.device_mesh.init_device_mesh('cuda', (3,))", 1),
    ] {
        println!("{code}");
        let code = code.replace("NCCL", "torch.distributed.init_process_group('nccl')");
        venv.write("main.py", format!("import os, torch\n{code}\n"));
        check(&venv, "torchrun --nproc_per_node=3 main.py").exits(exit_with_three_ranks);
    }
    for (command, code) in [
        ("python adapts.py", 0),
        ("python insists.py", 1),
        ("torchrun --nproc_per_node=2 own.py", 0),
        ("torchrun --standalone --master_port 29501 --nproc-per-node 3 own.py --nproc-per-node 1", 1),
        ("python -m torch.distributed.run --nproc_per_node 3 -m nccl", 1),
        ("torchrun --nproc_per_node=gpu own.py", 0),
        ("torchrun --nproc_per_node=4 shared.py", 0),
        ("torchrun --nproc_per_node=4 gloo.py", 0),
        ("accelerate launch --multi_gpu --num_processes 3 --mixed_precision bf16 gloo.py", 1),
        ("accelerate launch --config_file config.yaml own.py", 1),
        ("accelerate launch --config_file config.json own.py", 1),
        ("accelerate launch --config_file absent.yaml own.py", 1),
        ("accelerate launch --config_file own.py own.py", 3),
        ("accelerate launch --config_file config.yaml --num_processes=2 own.py", 0),
        ("deepspeed --num_gpus 2 own.py", 0),
        ("deepspeed --include localhost:1,2 own.py", 1),
        ("python -c 'import torch; torch.zeros(1, device=\"cuda:1\")'", 0),
        ("python -c 'import torch; torch.zeros(1).to(\"cuda:2\")'", 1),
    ] {
        println!("{command}");
        check(&venv, command).exits(code);
    }
    check(&venv, "torchrun --nproc_per_node=3 own.py").says("torchrun starts 3 ranks that each take a GPU");
}
