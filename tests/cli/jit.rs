//! Tests of the variables that make the driver compile PTX always, or never. The outcomes are those of a real H100.

use crate::support::*;

fn check(program: &str, variables: &[(&str, &str)]) -> Run {
    let sandbox = Sandbox::new().with_gpus("cc=90").envs(variables);
    sandbox.run(&["check", "--format", "json", "--binary", &fixture(&format!("binaries/{program}"))])
}

#[test]
fn each_variable_decides_what_loads() {
    for force in ["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"] {
        check("sass90", &[(force, "1")]).exits(1).says("ptx-jit-forced");
        check("sass80", &[(force, "1")]).exits(1).says("no-kernel-image");
        check("sass80-ptx80", &[(force, "1")]).exits(0);
        check("rdc-sass80-ptx80", &[(force, "1")]).exits(0);
    }
    for disable in ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"] {
        check("sass90", &[(disable, "1")]).exits(0);
        check("sass80-ptx80", &[(disable, "1")]).exits(1).says("ptx-jit-disabled");
        check("rdc-sass80-ptx80", &[(disable, "1")]).exits(1);
        check("sass90", &[(disable, "1"), ("CUDA_FORCE_PTX_JIT", "1")]).exits(1);
    }
}

#[test]
fn values_are_read_as_the_driver_reads_them() {
    for (values, code) in [(&["01", " 1", "1x"][..], 1), (&["0", "", "2", "10", "-1", "0x1", "true"], 0)] {
        for value in values {
            check("sass90", &[("CUDA_FORCE_PTX_JIT", value)]).exits(code);
        }
    }
    check("sass90", &[("CUDA_FORCE_JIT", "1"), ("CUDA_FORCE_PTX_JIT", "")]).exits(0);
    check("sass90", &[("CUDA_FORCE_JIT", "0"), ("CUDA_FORCE_PTX_JIT", "1")]).exits(1);
}

#[test]
fn a_snapshot_carries_them_and_those_of_its_reader_do_not_count() {
    let sandbox = Sandbox::new().with_gpus("cc=90");
    sandbox.write("app", cuda_binary("sass90"));
    sandbox
        .shell("gpugate snapshot -o plain.json && CUDA_FORCE_PTX_JIT=1 gpugate snapshot -o forced.json")
        .exits(0);
    sandbox
        .shell("gpugate check --binary app --from forced.json")
        .exits(1)
        .says("Unset `CUDA_FORCE_PTX_JIT`");
    sandbox.shell("CUDA_FORCE_PTX_JIT=1 gpugate check --binary app --from plain.json").exits(0);
}

#[test]
fn ptx_that_the_driver_may_have_cached_is_unknown_while_compiling_is_disabled() {
    let sandbox = Sandbox::new().with_gpus("cc=90").env("CUDA_DISABLE_PTX_JIT", "1");
    sandbox.write("app", cuda_binary("sass80-ptx80")).write("cache/index", "");
    let check = |variables: &str| {
        sandbox.shell(&format!("CUDA_CACHE_PATH=cache {variables} gpugate check --binary app"))
    };
    check("").exits(1);
    sandbox.write("cache/a/b/entry", "");
    check("").exits(3).says("has cached it");
    check("CUDA_CACHE_DISABLE=1").exits(1);
}
