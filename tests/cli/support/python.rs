//! Home-made Python environments, small enough to build in a test and real enough to import.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::{Run, Sandbox, compile_library, cuda_machine, gpu, gpu_code};

/// Debian's Python. A `python3` on `PATH` may be a shim that needs the real home folder.
pub const PYTHON: &str = "/usr/bin/python3";

/// A virtual environment in the sandbox's folder `env`, with its packages behind the link `site`.
pub struct Venv(pub Sandbox);

impl std::ops::Deref for Venv {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Venv {
    pub fn new(sandbox: Sandbox) -> Self {
        sandbox
            .shell(&format!(
                "{PYTHON} -m venv --without-pip env && ln -s env/lib/python3*/site-packages site"
            ))
            .exits(0);
        let venv = Self(sandbox.env("PYTHONDONTWRITEBYTECODE", "1"));
        venv.on(&cuda_machine(&[gpu("NVIDIA H100", "9.0", 80)]));
        venv
    }

    pub fn env(self, name: &str, value: &str) -> Self {
        Self(self.0.env(name, value))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.0.write(name, content);
        self
    }

    /// Sets the machine that [`Self::check`] judges.
    pub fn on(&self, machine: &Value) -> &Self {
        self.write("machine.json", machine.to_string());
        self
    }

    /// Compiles a shared library. `options` are the linker's, and can name other libraries by their paths.
    #[track_caller]
    pub fn library(&self, path: &str, source: &str, options: &str) -> &Self {
        compile_library(self, path, source, options);
        self
    }

    /// Compiles an extension module. It does without Python's headers: the array is a `PyModuleDef`.
    #[track_caller]
    pub fn module(&self, path: &str, source: &str, options: &str) -> &Self {
        let name = path.rsplit('/').next().unwrap().split('.').next().unwrap();
        let init = format!(
            r#"static void *def[16] = {{(void *)1, 0, 0, 0, 0, "{name}"}};
            void *PyModuleDef_Init(void *); void *PyInit_{name}(void) {{ return PyModuleDef_Init(def); }}"#
        );
        self.library(path, &format!("{init}\n{source}"), options)
    }

    /// Records the files under `folder` of the site, as they are now, as a package such as `torch-2.16.0`.
    pub fn record(&self, package: &str, folder: &str, requires: &[&str]) -> &Self {
        let site: PathBuf = self.path("site/");
        let files = walkdir::WalkDir::new(site.join(folder))
            .into_iter()
            .flatten()
            .filter(|entry| entry.path().is_file());
        let row = |file: walkdir::DirEntry| {
            let size = fs::metadata(file.path()).unwrap().len();
            format!("{},sha256=x,{size}\n", file.path().strip_prefix(&site).unwrap().display())
        };
        let info = format!("site/{package}.dist-info");
        self.write(
            &format!("{info}/RECORD"),
            files.map(row).collect::<String>() + &format!("{package}.dist-info/RECORD,,\n"),
        );
        let requires: String =
            requires.iter().map(|requirement| format!("Requires-Dist: {requirement}\n")).collect();
        self.write(&format!("{info}/METADATA"), format!("Metadata-Version: 2.1\n{requires}"));
        self
    }

    /// Installs a torch for CUDA 13 with the same layout as the real one, and wheels of cudart, NCCL and cuDNN.
    pub fn with_torch(self) -> Self {
        let (lib, nvidia) = ("site/torch/lib", "site/nvidia");
        let cudart = format!("{nvidia}/cu13/lib/libcudart.so.13");
        self.library(&cudart, "int cudaMalloc;", "").record(
            "nvidia_cuda_runtime-13.0.96",
            "nvidia/cu13",
            &[],
        );
        self.nccl("cu13-2.32.3", "int ncclOld, ncclNew;").cudnn(nvidia, 19);
        self.record("nvidia_cudnn_cu13-9.19.0.56", "nvidia/cudnn", &[]);
        let folders = ["cu13", "nccl", "cudnn"].map(|wheel| format!("$ORIGIN/../../nvidia/{wheel}/lib"));
        let rpath = format!("-Wl,--disable-new-dtags,-rpath,'{}:$ORIGIN:$ORIGIN/lib'", folders.join(":"));
        self.library(&format!("{lib}/libtorch_global_deps.so"), "", &format!("{cudart} {rpath}"));
        let source = format!("extern int ncclNew; int *used = &ncclNew, _ZN3c103newEv; {}", gpu_code());
        let links =
            format!("{cudart} {nvidia}/nccl/lib/libnccl.so.2 {nvidia}/cudnn/lib/libcudnn.so.9 {rpath}");
        self.library(&format!("{lib}/libtorch_cuda.so"), &source, &links);
        self.module("site/torch/_C.abi3.so", "", &format!("{lib}/libtorch_cuda.so {rpath}"));
        self.write("site/torch/version.py", "__version__ = '2.11.0+cu130'\ncuda: str = '13.0'\nhip = None\n");
        let source =
            "import ctypes\nctypes.CDLL(__path__[0] + '/lib/libtorch_global_deps.so', ctypes.RTLD_GLOBAL)\n";
        self.write("site/torch/__init__.py", format!("{source}from . import _C\n"));
        self.write("site/torch/distributed/__init__.py", "");
        self.record("torch-2.11.0", "torch", &["nvidia-cudnn-cu13==9.19.0.56"]);
        self
    }

    /// Installs a wheel of NCCL, such as `cu13-2.32.3`, whose library is compiled from `source`.
    pub fn nccl(&self, wheel: &str, source: &str) -> &Self {
        self.library("site/nvidia/nccl/lib/libnccl.so.2", source, "");
        self.record(&format!("nvidia_nccl_{wheel}"), "nvidia/nccl", &[])
    }

    /// Puts cuDNN 9 in `folder/cudnn`, with its header.
    pub fn cudnn(&self, folder: &str, minor: u32) -> &Self {
        self.library(
            &format!("{folder}/cudnn/lib/libcudnn.so.9"),
            "",
            "-Wl,--enable-new-dtags,-rpath,'$ORIGIN'",
        );
        self.library(&format!("{folder}/cudnn/lib/libcudnn_graph.so.9"), "", "");
        let header =
            format!("#define CUDNN_MAJOR 9\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL 0\n");
        self.write(&format!("{folder}/cudnn/include/cudnn_version.h"), header);
        self
    }

    /// Installs a package of the usual shape, whose module `_C` is built on torch.
    pub fn extension(&self, name: &str, source: &str, options: &str) -> &Self {
        self.module(
            &format!("site/{name}/_C.abi3.so"),
            source,
            &format!("site/torch/lib/libtorch_cuda.so {options}"),
        );
        self.write(&format!("site/{name}/__init__.py"), "import torch\nfrom . import _C\n");
        self.record(&format!("{name}-1.0"), name, &[])
    }

    /// Says whether the real Python can import these modules.
    pub fn imports(&self, modules: &str) -> bool {
        self.shell(&format!("env/bin/python -c 'import {modules}'")).code == Some(0)
    }

    /// Runs `check --python` on the environment.
    pub fn check(&self, flags: &[&str]) -> Run {
        self.run(&[&["check", "--python", "env", "--from", "machine.json"], flags].concat())
    }

    /// Asserts that the check fails for this one cause, and gives its text report.
    #[track_caller]
    pub fn fails(&self, cause: &str, flags: &[&str]) -> Run {
        let run = self.check(&[&["--format", "json"], flags].concat());
        assert_eq!(run.exits(1).cause_codes(), [cause], "{}", run.stdout);
        self.check(flags)
    }
}
