//! Tests of the parts that a package without a recipe can do without, and of those that it only seems to have.

use crate::support::*;

const USES_OLD_TORCH: &str = "extern int _ZN3c103oldEv; int *used = &_ZN3c103oldEv;";

/// The machine's GPU is one that [`gpu_code`] has nothing for, and torch is excused for that.
fn check_on_t4(venv: &Venv, flags: &[&str]) -> Run {
    venv.on(&cuda_machine(&[gpu("Tesla T4", "7.5", 16)]));
    venv.check(&[&["--waive", "python.torch.build"], flags].concat())
}

fn set_source(venv: &Venv, package: &str, source: &str) {
    venv.write(&format!("site/{package}/__init__.py"), source).record(
        &format!("{package}-1.0"),
        package,
        &[],
    );
}

#[test]
#[ignore = "needs Python"]
fn a_library_that_is_loaded_in_a_try_only_warns() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    let opening = "for file in glob.glob(__path__[0] + '/_K*.so'): ctypes.CDLL(file)";
    for (body, is_guarded) in [
        (format!("try:\n    {opening}\nexcept OSError: pass"), true),
        ("try:\n    from . import _K\nexcept ImportError: pass".to_owned(), true),
        ("try:\n    from .wrapper import *\nexcept Exception: pass".to_owned(), true),
        (opening.to_owned(), false),
        (format!("try:\n    {opening}\nexcept OSError as error:\n    raise ImportError() from error"), false),
        // The guard is for another library.
        (
            "try:\n    ctypes.CDLL('libother.so')\nexcept OSError: pass\nif True:\n    from . import _K"
                .to_owned(),
            false,
        ),
    ] {
        let code = i32::from(!is_guarded);
        venv.write("site/ops/wrapper.py", "from . import _K\n");
        venv.module("site/ops/_K.abi3.so", USES_OLD_TORCH, "site/torch/lib/libtorch_cuda.so");
        set_source(&venv, "ops", &format!("import ctypes, glob, torch\n{body}\n"));
        assert_eq!(venv.imports("ops"), is_guarded, "{body}");
        venv.on(&cuda_machine(&[gpu("NVIDIA H100", "9.0", 80)]))
            .check(&[])
            .exits(code)
            .says("does not fit torch");

        venv.module("site/ops/_K.abi3.so", &gpu_code(), "site/torch/lib/libtorch_cuda.so").record(
            "ops-1.0",
            "ops",
            &[],
        );
        venv.check(&["--strict"]).exits(0);
        let on_t4 = check_on_t4(&venv, &[]);
        on_t4.exits(code).says(if is_guarded { "takes that file as optional" } else { "ops 1.0 cannot run" });
    }
}

#[test]
#[ignore = "needs Python"]
fn a_lack_of_code_in_every_alternative_is_waived_as_the_build() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    venv.module("site/picky/a.so", &gpu_code(), "").module("site/picky/b.so", &gpu_code(), "");
    set_source(&venv, "picky", "");
    check_on_t4(&venv, &[]).exits(1).says("[python.picky.build]");
    check_on_t4(&venv, &["--waive", "python.picky.build"]).exits(0);
}

#[test]
#[ignore = "needs Python"]
fn one_library_for_torch_does_not_make_a_package_need_torch() {
    let venv = Venv::new(Sandbox::new());
    venv.library("other/libtorch_cpu.so", "", "").library(
        "site/mesh/libtorch_ops.so",
        "",
        "other/libtorch_cpu.so",
    );
    set_source(&venv, "mesh", "def for_torch():\n    import torch\n");
    assert!(venv.imports("mesh"));
    venv.check(&[]).exits(2).complains("has no GPU package");

    venv.module("site/mesh/core.abi3.so", &gpu_code(), "");
    set_source(&venv, "mesh", "from . import core\n");
    venv.check(&["--strict"]).exits(0).says("mesh 1.0 (CUDA)").never_says("torch");
    venv.record("mesh-1.0", "mesh", &["torch; extra == 'ml'"])
        .check(&["--strict", "--package", "mesh"])
        .exits(0);
    venv.record("mesh-1.0", "mesh", &["torch"]).fails("package-missing", &[]).says("is built on torch");
    set_source(&venv, "mesh", "import torch\nfrom . import core\n");
    venv.fails("package-missing", &[]).says("is built on torch");

    let venv = venv.with_torch();
    set_source(&venv, "mesh", "from . import core\n");
    venv.check(&["--strict", "--package", "mesh"]).exits(0).never_says("torch");
    venv.shell("rm site/mesh/core.abi3.so").exits(0);
    set_source(&venv, "mesh", "");
    venv.check(&[]).exits(0).says("WARNING python: mesh 1.0 does not fit torch");
}

#[test]
#[ignore = "needs Python"]
fn a_package_is_not_for_opencl_because_a_library_of_the_system_links_that() {
    let venv = Venv::new(Sandbox::new()).env("LD_LIBRARY_PATH", "other").with_torch();
    venv.library("other/libOpenCL.so.1", "", "").library("other/libavutil.so.57", "", "other/libOpenCL.so.1");
    venv.library("other/libtorch_cpu.so", "", "");
    for (linked, api) in [("other/libavutil.so.57", "CUDA"), ("other/libOpenCL.so.1", "OpenCL")] {
        venv.module("site/video/core.abi3.so", &gpu_code(), &format!("{linked} other/libtorch_cpu.so"));
        set_source(&venv, "video", "import torch\nfrom . import core\n");
        venv.check(&[]).says(&format!("video 1.0 ({api})"));
    }
}

#[test]
#[ignore = "needs Python"]
fn an_empty_placeholder_for_an_imported_dependency_withholds_the_pass() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    let check = || venv.check(&["--package", "attention"]);
    venv.write("site/attention/__init__.py", "").record("attention-1.0", "attention", &["torch", "kernels"]);
    venv.record("kernels-0.0.0", "none", &[]);
    check().exits(0);
    venv.write("site/attention/fused.py", "from kernels.fused import forward\n");
    venv.record("attention-1.0", "attention", &["torch", "kernels"]);
    check().exits(3).says("kernels 0.0.0 is an empty placeholder");
    venv.record("kernels-0.0.0", "none", &["kernels-core"]);
    check().exits(0);
    venv.write("site/kernels/fused.py", "").record("kernels-0.0.0", "kernels", &[]);
    check().exits(0);
}

#[test]
#[ignore = "needs Python"]
fn libraries_for_other_releases_of_torch_only_warn() {
    let venv = Venv::new(Sandbox::new()).with_torch();
    let add_variant = |release: &str| {
        let path = format!("site/addon/libaddon_torch{release}.so");
        venv.library(&path, USES_OLD_TORCH, "site/torch/lib/libtorch_cuda.so");
        set_source(&venv, "addon", "import torch\n");
    };
    add_variant("28");
    venv.fails("package-mismatch", &[]);
    add_variant("29");
    venv.check(&[]).exits(0).says("may do without that file");
}
