//! Tests of `--nvidia-require`, which takes the constraints of NVIDIA's container runtime.

use serde_json::{Value, json};

use crate::support::*;

/// The `NVIDIA_REQUIRE_CUDA` of a container image, shortened.
const IMAGE: &str = "cuda>=12.4 brand=tesla,driver>=470,driver<471 brand=Tesla,driver>=535,driver<536";

fn driver_535(devices: &[Value]) -> Value {
    machine("cuda", &[platform(json!({"driver_version": "535.104.05", "cuda_version": "12.2"}), devices)])
}

fn check(sandbox: &Sandbox, expression: &[&str], machine: &Value) -> Run {
    sandbox
        .write("m.json", machine.to_string())
        .run(&[&["check", "--from", "m.json", "--nvidia-require"], expression].concat())
}

#[test]
fn expressions_mean_what_they_do_to_the_container_runtime() {
    let (tesla, geforce) =
        (json!({"brand": "tesla", "compute_capability": "7.5"}), json!({"brand": "geforce"}));
    for (expression, devices, code) in [
        (IMAGE, vec![tesla.clone()], 0),
        (IMAGE, vec![geforce.clone()], 1),
        (IMAGE, vec![tesla.clone(), geforce.clone()], 1),
        (IMAGE, vec![json!({})], 3),
        ("cuda>=12.0", vec![], 1),
        ("driver=535", vec![tesla.clone()], 1),
        ("  CUDA>=12.2,,ARCH=7.5, ", vec![tesla.clone()], 0),
        ("brand!=tesla", vec![geforce.clone()], 0),
        ("brand=vds", vec![geforce.clone()], 1),
        ("", vec![geforce], 0),
    ] {
        assert_eq!(
            check(&Sandbox::new(), &[expression], &driver_535(&devices)).code,
            Some(code),
            "{expression} on {devices:?}"
        );
    }
}

#[test]
fn every_failed_alternative_is_reported_with_the_value_found() {
    check(&Sandbox::new(), &[IMAGE], &driver_535(&[json!({"brand": "geforce"})])).says(
        "[platform.cuda_version is 12.2, needs >= 12.4] or \
         [brand is geforce, needs tesla and platform.driver_version is 535.104.05, needs < 471] or \
         [brand is geforce, needs Tesla]",
    );
}

#[test]
fn a_mistake_is_found_even_after_an_alternative_that_holds() {
    for (expression, fix) in [
        ("cuda>=1 cdua>=2", "did you mean `cuda`"),
        ("cuda==12", "one of `=`"),
        ("brand>a", "`=` or `!=`"),
        ("driver>=5.x", "digits and dots"),
        ("cuda >= 12", "no spaces"),
    ] {
        check(&Sandbox::new(), &[expression], &driver_535(&[json!({})])).exits(2).complains(fix);
    }
}

#[test]
fn with_no_value_it_reads_the_images_variables() {
    let machine = driver_535(&[json!({"compute_capability": "7.5"})]);
    let sandbox = Sandbox::new().env("NVIDIA_REQUIRE_JETPACK_HOST_MOUNTS", "base-only");
    check(&sandbox, &[], &machine).exits(2).complains("no NVIDIA_REQUIRE_* variable");
    let sandbox = sandbox.env("CUDA_VERSION", "12.4.1");
    check(&sandbox, &[], &machine).exits(1).says("needs >= 12.4");
    let sandbox = sandbox.env("NVIDIA_REQUIRE_CUDA", "cuda>=12.0");
    check(&sandbox, &[], &machine).exits(0);
    let sandbox = sandbox.env("NVIDIA_REQUIRE_ARCH", "arch>=8.0");
    check(&sandbox, &[], &machine).exits(1).says("(rule NVIDIA_REQUIRE_ARCH)");
    check(&sandbox, &["--waive", "NVIDIA_REQUIRE_ARCH"], &machine).exits(0);
}
