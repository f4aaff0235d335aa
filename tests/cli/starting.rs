//! `--program`, `[program]` and `run --auto`, on programs that are built here and also started for real.

use serde_json::{Value, json};

use crate::support::*;

const CC: &str = "cc -w -Wl,--no-as-needed,--allow-shlib-undefined";

#[track_caller]
fn library(sandbox: &Sandbox, path: &str, source: &str, options: &str) {
    let name = path.rsplit('/').next().unwrap();
    program(sandbox, path, source, &format!("-shared -fPIC -Wl,-soname,{name} {options}"));
}

#[track_caller]
fn program(sandbox: &Sandbox, path: &str, source: &str, options: &str) {
    sandbox.write("source.c", source);
    sandbox
        .shell(&format!("mkdir -p $(dirname {path}) && rm -f {path} && {CC} source.c -o {path} {options}"))
        .exits(0);
}

/// Source that puts a fat binary for sm_80 and sm_90, without PTX, where nvcc would.
fn kernels() -> String {
    let fatbin = fixture("binaries/k80-90.fatbin");
    format!(r#"asm(".section .nv_fatbin, \"a\"\n.balign 8\n.incbin \"{fatbin}\"\n.text");"#)
}

/// `app`, which calls a function that `new/libwork.so` has and `old/libwork.so` lacks.
fn with_app(sandbox: Sandbox, options: &str) -> Sandbox {
    library(&sandbox, "old/libwork.so", "int other;", "");
    library(&sandbox, "new/libwork.so", "int work(void) { return 0; }", "");
    program(&sandbox, "app", "int main(void) { return work(); }", &format!("new/libwork.so {options}"));
    sandbox
}

/// `app`, which links the driver and only prints.
fn with_driver_user(sandbox: Sandbox, options: &str) -> Sandbox {
    library(&sandbox, "link/libcuda.so.1", "int cuInit(int flags) { return 34; }", "");
    let source = r#"int main(void) { int code = cuInit(0); printf("started: %d", code); return code; }"#;
    program(&sandbox, "app", source, &format!("link/libcuda.so.1 {options}"));
    sandbox
}

fn check(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(&[&["check", "--program", "app"], flags].concat())
}

#[track_caller]
fn causes(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let report = check(sandbox, &[&["--format", "json"], flags].concat()).json();
    let causes = report["results"][0]["causes"].as_array().unwrap();
    causes.iter().map(|cause| cause["code"].as_str().unwrap().to_owned()).collect()
}

fn from(sandbox: &Sandbox, machine: &Value) -> Run {
    sandbox.write("machine.json", machine.to_string());
    check(sandbox, &["--from", "machine.json"])
}

#[test]
fn a_program_without_a_gpu_api_passes_on_its_libraries_and_wakes_no_driver() {
    let sandbox = with_app(Sandbox::new().with_cuda().logging(), "-Wl,-rpath,'$ORIGIN/new'");
    sandbox.shell("./app").exits(0);
    check(&sandbox, &[]).exits(0).never_says("backend");
    assert_eq!(sandbox.logged(), []);
}

#[test]
fn a_missing_library_is_named_with_a_copy_nearby_and_a_fix_that_works() {
    let sandbox = with_app(Sandbox::new(), "");
    sandbox.shell("./app").exits(127);
    check(&sandbox, &[]).exits(1).says("app needs libwork.so, which is not in LD_LIBRARY_PATH");
    assert_eq!(causes(&sandbox, &[]), ["library-missing"]);
    check(&sandbox, &["--waive", "program.libraries"]).exits(0).says("WARNING");
    check(&sandbox, &["--waive", "program.symbols"]).exits(1);

    sandbox.shell("mkdir -p env/lib/python3.12/site-packages/nvidia/x && mv new env/lib/python3.12/site-packages/nvidia/x/lib").exits(0);
    let environment = sandbox.path("env");
    let sandbox = sandbox.env("VIRTUAL_ENV", environment);
    let run = check(&sandbox, &[]);
    run.exits(1).says("nvidia/x/lib/libwork.so would do");
    let fix = run.stdout.split('`').nth(1).unwrap();
    sandbox.shell(&format!("{fix}; ./app && gpugate check --program app")).exits(0);
}

#[test]
fn an_old_copy_in_front_is_a_shadow_and_alone_a_missing_symbol() {
    let sandbox = with_app(Sandbox::new(), "-Wl,-z,now").env("LD_LIBRARY_PATH", "old:new");
    sandbox.shell("./app").exits(127);
    check(&sandbox, &[])
        .exits(1)
        .says("app needs work")
        .says("old/libwork.so (found through LD_LIBRARY_PATH)");
    assert_eq!(causes(&sandbox, &[]), ["library-shadowed"]);
    assert_eq!(causes(&sandbox.env("LD_LIBRARY_PATH", "old"), &[]), ["symbol-missing"]);
}

#[test]
fn a_function_that_binds_lazily_only_warns() {
    let sandbox = with_app(Sandbox::new(), "-Wl,-z,lazy").env("LD_LIBRARY_PATH", "old");
    check(&sandbox, &[]).exits(0).says("WARNING");
    assert_eq!(causes(&sandbox, &["--strict"]), ["symbol-missing"]);
}

#[test]
fn a_missing_driver_is_said_once() {
    let sandbox = with_driver_user(Sandbox::new(), "");
    check(&sandbox, &[]).exits(1).says("there is no CUDA driver").says("app links libcuda.so.1");
    assert_eq!(causes(&sandbox, &[]), ["no-driver"]);
    // Without the need for a device, the program still cannot start.
    assert_eq!(causes(&sandbox, &["--waive", "program.device"]), ["library-missing"]);
}

#[test]
fn linking_the_driver_needs_a_device_and_probes_once() {
    let sandbox = with_driver_user(Sandbox::new().with_cuda(), "").logging();
    check(&sandbox, &[]).exits(0).says("H100");
    assert_eq!(sandbox.logged().iter().filter(|(event, _)| event == "cuda").count(), 1);
    let sandbox = sandbox.env("CUDA_VISIBLE_DEVICES", "");
    assert_eq!(causes(&sandbox, &[]), ["devices-hidden"]);
    check(&sandbox, &["--waive", "program.device"]).exits(0).says("WARNING");
}

#[test]
fn under_from_the_driver_is_the_snapshots() {
    let sandbox = with_driver_user(Sandbox::new(), "-Wl,-z,now").env("LD_LIBRARY_PATH", "");
    from(&sandbox, &node("n1", "13.0")).exits(0);
    from(&sandbox, &json!({"schema": 1, "backends": {"cuda": {"status": "absent"}}})).exits(1);
    from(&sandbox, &json!({"schema": 1, "backends": {}})).exits(3);
}

#[test]
fn a_stub_behind_an_rpath_fails_though_the_probes_driver_works() {
    let sandbox =
        with_driver_user(Sandbox::new().with_cuda(), "-Wl,--disable-new-dtags,-rpath,'$ORIGIN/link'");
    sandbox.shell("./app").exits(34);
    check(&sandbox, &[]).exits(1).says("(found through the RPATH of app)");
    assert_eq!(causes(&sandbox, &[]), ["driver-stub"]);
    from(&sandbox, &node("n1", "13.0")).exits(1);

    library(&sandbox, "link/libcuda.so.1", "int cuInit(int flags) { return ioctl(flags, 0); }", "");
    check(&sandbox, &[]).exits(3).says("not the driver's library that was probed");
    sandbox.shell("ln -sf ../lib/libcuda.so.1 link/libcuda.so.1 && ./app").exits(0);
    check(&sandbox, &[]).exits(0);
}

#[test]
fn a_linked_runtime_needs_its_driver_even_without_kernels() {
    let sandbox = Sandbox::new();
    library(&sandbox, "lib/libcudart.so.13", "int cudaFree;", "");
    program(&sandbox, "app", "int main(void) {}", "lib/libcudart.so.13");
    sandbox.shell("rm lib/libcuda.so.1").exits(0);
    from(&sandbox, &node("n1", "13.0")).exits(0);
    from(&sandbox, &node("n1", "12.9")).exits(1).says("580").says("[driver-too-old]");
}

#[test]
fn kernels_in_a_shared_library_must_load_with_no_api_linked() {
    let sandbox = Sandbox::new().with_cuda();
    library(&sandbox, "lib/libkernels.so", &kernels(), "");
    program(&sandbox, "app", "int main(void) {}", "lib/libkernels.so");
    check(&sandbox, &[]).exits(0).says("H100");
    from(&sandbox, &cuda_machine(&[gpu("Tesla T4", "7.5", 16)])).exits(1).says("[no-kernel-image]");
}

#[test]
fn a_profile_names_a_program_relative_to_itself() {
    let sandbox = with_app(Sandbox::new(), "");
    sandbox
        .write("conf/p.toml", "[program]\npath = '../app'\n")
        .write("conf/bad.toml", "program.path = 'app'\n");
    sandbox.run(&["check", "conf/p.toml"]).exits(1).says("libwork.so");
    sandbox.run(&["profiles", "lint", "conf/p.toml"]).exits(0);
    sandbox.run(&["profiles", "lint", "conf/bad.toml"]).exits(2).complains("conf/app does not exist");
    sandbox.run(&["check", "conf/bad.toml"]).exits(2).complains("bad.toml:1");

    sandbox.write("two.toml", "extends = 'conf/p.toml'\nprogram.path = '/bin/sh'\n");
    sandbox.write(
        "elsewhere/shown.toml",
        sandbox.run(&["profiles", "show", "two.toml"]).exits(0).stdout.clone(),
    );
    sandbox.run(&["check", "elsewhere/shown.toml"]).exits(1).says("libwork.so");

    sandbox.write("any.toml", "host.os = 'linux'");
    sandbox.run(&["pick", "conf/p.toml", "any.toml"]).exits(0).says("any.toml");
}

#[test]
fn every_format_carries_the_finding() {
    let sandbox = with_app(Sandbox::new(), "");
    for format in ["text", "json", "junit", "github", "markdown", "summary", "csv", "html", "prometheus"] {
        check(&sandbox, &["--format", format]).exits(1).says("libwork.so");
    }
    check(&sandbox, &["--report", "json=app"]).exits(2).complains("would be overwritten");
}
