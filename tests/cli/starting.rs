//! Tests of `--program`, `[program]` and `run --auto`, on programs that are built here and also started for real.

use serde_json::{Value, json};

use crate::support::*;

/// Builds `app`, which calls a function that `new/libwork.so` has and `old/libwork.so` lacks.
fn with_app(sandbox: Sandbox, options: &str) -> Sandbox {
    compile_library(&sandbox, "old/libwork.so", "int other;", "");
    compile_library(&sandbox, "new/libwork.so", "int work(void) { return 0; }", "");
    compile_program(
        &sandbox,
        "app",
        "int main(void) { return work(); }",
        &format!("new/libwork.so {options}"),
    );
    sandbox
}

/// Builds `app`, which links the driver and prints what `cuInit` returns.
fn with_driver_user(sandbox: Sandbox, options: &str) -> Sandbox {
    compile_library(&sandbox, "link/libcuda.so.1", "int cuInit(int flags) { return 34; }", "");
    let source = r#"int main(void) { int code = cuInit(0); printf("started: %d", code); return code; }"#;
    compile_program(&sandbox, "app", source, &format!("link/libcuda.so.1 {options}"));
    sandbox
}

fn check(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(&[&["check", "--program", "app"], flags].concat())
}

#[track_caller]
fn causes(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    check(sandbox, &[&["--format", "json"], flags].concat()).cause_codes()
}

/// Checks `app` for a saved machine.
fn check_for(sandbox: &Sandbox, machine: &Value) -> Run {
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

    let wheel = "env/lib/python3.12/site-packages/nvidia/x";
    sandbox.shell(&format!("mkdir -p {wheel} && mv new {wheel}/lib")).exits(0);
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
fn a_missing_function_that_binds_lazily_withholds_the_pass() {
    let sandbox = with_app(Sandbox::new(), "-Wl,-z,lazy").env("LD_LIBRARY_PATH", "old");
    sandbox.shell("./app").exits(127);
    check(&sandbox, &[]).exits(3).says("app needs work").says("dies when it makes such a call");
    check(&sandbox, &["--waive", "program.symbols"]).exits(0);
}

#[test]
#[ignore = "needs to mount a file system"]
fn a_library_on_a_noexec_mount_ends_the_search() {
    let sandbox = with_app(Sandbox::new(), "").env("LD_LIBRARY_PATH", "mounted:new");
    let mounted = |command: &str| {
        let setup = "mount -t tmpfs -o noexec tmpfs mounted && cp app new/libwork.so mounted";
        sandbox.shell(&format!("mkdir -p mounted && unshare -rm sh -c '{setup} && {command}'"))
    };
    mounted("./app").exits(127);
    mounted("gpugate check --program app").exits(1).says("mounted noexec").says("new/libwork.so would do");
    mounted("gpugate check --program mounted/app").exits(1).says("mounted noexec").never_says("chmod");
}

#[test]
fn what_this_user_may_not_read_is_not_called_missing() {
    let sandbox = with_app(Sandbox::new(), "").env("LD_LIBRARY_PATH", "outer/new");
    sandbox.shell("mkdir outer && mv new outer && ln -s outer/new/libwork.so link.so").exits(0);
    // Without its capabilities, root is held to the owner's permissions.
    let as_user = |closed: &str, command: &str| {
        let drop = "$([ $(id -u) = 0 ] && echo setpriv --bounding-set=-all --inh-caps=-all)";
        sandbox.shell(&format!("chmod 0 {closed}; {drop} {command}; code=$?; chmod 755 {closed}; exit $code"))
    };
    for (closed, words) in [
        ("outer/new/libwork.so", "libwork.so (found through LD_LIBRARY_PATH) is not readable by this user"),
        ("outer/new", "outer/new, which this user may not enter"),
        ("outer", "outer, which this user may not enter"),
    ] {
        as_user(closed, "./app").exits(127);
        as_user(closed, "gpugate check --program app").exits(1).says(words).never_says("which is not in");
    }
    as_user("outer", "gpugate check --program link.so")
        .exits(1)
        .says("outer, a folder that this user may not");
    as_user("app", "gpugate check --program app").exits(1).says("is not readable");
    sandbox.write("job", "#!outer/sh\n").shell("cp /bin/sh outer && chmod +x job").exits(0);
    as_user("outer", "gpugate check --program job")
        .exits(1)
        .says("may not enter")
        .never_says("does not exist");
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
    let sandbox = with_driver_user(Sandbox::new(), "-Wl,-z,now");
    check_for(&sandbox, &node("n1", "13.0")).exits(0);
    check_for(&sandbox, &json!({"schema": 1, "backends": {"cuda": {"status": "absent"}}})).exits(1);
    check_for(&sandbox, &json!({"schema": 1, "backends": {}})).exits(3);
}

#[test]
fn under_from_the_drivers_version_says_which_functions_it_has() {
    let sandbox = Sandbox::new().env("LD_LIBRARY_PATH", "");
    let calling = |library_name: &str, symbol: &str, binding: &str| {
        compile_library(&sandbox, &format!("link/{library_name}"), &format!("int {symbol}() {{}}"), "");
        let options = format!("link/{library_name} -Wl,-z,{binding}");
        compile_program(&sandbox, "app", &format!("int main(void) {{ {symbol}(); }}"), &options);
    };
    let on = |cuda: &str| check_for(&sandbox, &node("n1", cuda));
    calling("libcuda.so.1", "cuMemcpyBatchAsync_ptsz", "now");
    on("12.8").exits(0).never_says("cuMemcpyBatchAsync");
    on("12.7").exits(3);
    on("12.6").exits(1).says("came with CUDA 12.8").says("driver 570").says("[driver-too-old]");
    calling("libcuda.so.1", "cuMemcpyBatchAsync_ptsz", "lazy");
    on("12.6").exits(3).says("when it calls it");
    calling("libcuda.so.1", "cuOfTomorrow", "now");
    on("13.0").exits(3).says("no CUDA release that gpugate knows");
    calling("libcuda.so.1", "cuInit", "now");
    on("10.2").exits(0).never_says("cuInit");
    calling("libcuda.so.1", "cuMemAllocAsync", "now");
    on("11.2").exits(0);
    on("11.1").exits(1).says("came with CUDA 11.2");
    calling("libnvidia-ml.so.1", "nvmlInit_v2", "now");
    on("13.0").exits(0).never_says("nvmlInit_v2");
    calling("libnvidia-ml.so.1", "nvmlDeviceGetTemperatureV", "now");
    on("13.0").exits(0);
    on("12.2").exits(3).says("nvmlDeviceGetTemperatureV");
    calling("libnvcuvid.so.1", "cuvidCreateDecoder", "now");
    on("13.0").exits(0).says("does not say whether").says("cuvidCreateDecoder");
}

#[test]
fn a_bundled_opencl_loader_may_find_drivers_that_the_probe_cannot() {
    for name in ["libOpenCL.so.1", "libOpenCL-1a2b.so.1"] {
        let sandbox = Sandbox::new();
        compile_library(&sandbox, &format!("sdk/lib/{name}"), "int clGetPlatformIDs() { return 0; }", "");
        let options = format!("sdk/lib/{name} -Wl,--disable-new-dtags,-rpath,'$ORIGIN/sdk/lib'");
        compile_program(&sandbox, "app", "int main(void) { return clGetPlatformIDs(); }", &options);
        assert_eq!(causes(&sandbox, &[]), ["no-driver"]);
        sandbox.write("vendors/some.icd", "libsome.so\n");
        check(&sandbox, &[]).exits(3).says("the system has no OpenCL loader").never_says("no-driver");
        sandbox.shell("mkdir -p sdk/etc/OpenCL && mv vendors sdk/etc/OpenCL && mkdir vendors").exits(0);
        check(&sandbox, &[]).exits(3).says("has drivers of its own");
    }
}

#[test]
fn a_stub_behind_an_rpath_fails_though_the_probes_driver_works() {
    let sandbox =
        with_driver_user(Sandbox::new().with_cuda(), "-Wl,--disable-new-dtags,-rpath,'$ORIGIN/link'");
    sandbox.shell("./app").exits(34);
    check(&sandbox, &[]).exits(1).says("(found through the RPATH of app)");
    assert_eq!(causes(&sandbox, &[]), ["driver-stub"]);
    check_for(&sandbox, &node("n1", "13.0")).exits(1);

    compile_library(&sandbox, "link/libcuda.so.1", "int cuInit(int flags) { return ioctl(flags, 0); }", "");
    check(&sandbox, &[]).exits(3).says("not the driver's library that was probed");
    sandbox.shell("ln -sf ../lib/libcuda.so.1 link/libcuda.so.1 && ./app").exits(0);
    check(&sandbox, &[]).exits(0);
}

#[test]
fn a_linked_runtime_needs_its_driver_even_without_kernels() {
    let sandbox = Sandbox::new();
    compile_library(&sandbox, "lib/libcudart.so.13", "int cudaFree;", "");
    compile_program(&sandbox, "app", "int main(void) {}", "lib/libcudart.so.13");
    sandbox.shell("rm lib/libcuda.so.1").exits(0);
    check_for(&sandbox, &node("n1", "13.0")).exits(0);
    check_for(&sandbox, &node("n1", "12.9")).exits(1).says("580").says("[driver-too-old]");
}

#[test]
fn kernels_in_a_shared_library_must_load_with_no_api_linked() {
    let sandbox = Sandbox::new().with_cuda();
    compile_library(&sandbox, "lib/libkernels.so", &gpu_code(), "");
    compile_program(&sandbox, "app", "int main(void) {}", "lib/libkernels.so");
    check(&sandbox, &[]).exits(0).says("H100");
    check_for(&sandbox, &cuda_machine(&[gpu("Tesla T4", "7.5", 16)])).exits(1).says("[no-kernel-image]");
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

#[test]
fn scripts_static_programs_and_damaged_files_get_a_clear_answer() {
    let sandbox = Sandbox::new();
    let check_file = |content: &[u8]| {
        sandbox.write("app", content).shell("chmod +x app").exits(0);
        check(&sandbox, &[])
    };
    check_file(b"#!/bin/sh\nexec ./real\n").exits(3).says("app is a script");
    check_file(b"#!/bin/sh\r\nexec ./real\r\n").exits(1).says("Windows line ends");
    check_file(b"#! /absent/sh -e\n").exits(1).says("`/absent/sh`, which does not exist");
    check_file(b"").exits(1).says("is empty");
    check_file(&std::fs::read("/bin/sh").unwrap()[..5000])
        .exits(1)
        .says("cut short")
        .says("[program-unusable]");

    compile_program(&sandbox, "app", "int main(void) {}", "-static");
    check(&sandbox, &[]).exits(0);
    compile_program(&sandbox, "app", &format!("{} int main(void) {{}}", gpu_code()), "-static");
    check(&sandbox, &[]).exits(1).says("app has CUDA code");
    sandbox.shell("chmod -x app").exits(0);
    check(&sandbox, &[]).exits(1).says("chmod +x");

    for (make, words) in [
        ("true", "does not exist"),
        ("ln -s app app", "cannot be opened"),
        ("mkfifo app", "not a regular file"),
        ("mkdir app", "is a folder"),
    ] {
        sandbox.shell(&format!("rm -f app; {make}")).exits(0);
        check(&sandbox, &[]).exits(2).complains(words);
    }
}

#[test]
fn under_from_the_other_machine_must_be_of_the_programs_kind() {
    let sandbox = with_app(Sandbox::new(), "-Wl,-rpath,'$ORIGIN/new'");
    let check_on_host =
        |host: Value| check_for(&sandbox, &json!({"schema": 1, "host": host, "backends": {}}));
    check_on_host(json!({})).exits(0);
    check_on_host(json!({"os": "linux", "arch": std::env::consts::ARCH})).exits(0);
    check_on_host(json!({"arch": "riscv64"})).exits(1).says("app is built for");
    check_on_host(json!({"os": "windows"})).exits(1);

    sandbox
        .write("riscv.json", json!({"schema": 1, "host": {"arch": "riscv64"}, "backends": {}}).to_string());
    let check_script = |code| sandbox.run(&["check", "--from", "riscv.json", "--", "sh", "-c", code]);
    check_script("./app").exits(1).says("app is built for");
    check_script("if pgrep server; then ./app; fi").exits(0).says("WARNING").says("app is built for");
}

#[test]
fn one_of_two_linked_apis_can_be_waived() {
    let sandbox = Sandbox::new().with_cuda().with_opencl("devices=0");
    compile_program(&sandbox, "app", "int main(void) {}", "-Llib -l:libcuda.so.1 -l:libOpenCL.so.1");
    check(&sandbox, &[]).exits(1).says("waive program.device.opencl");
    check(&sandbox, &["--waive", "program.device.opencl", "--strict"]).exits(0).says("WARNING");
    check(&sandbox.env("CUDA_VISIBLE_DEVICES", ""), &["--waive", "program.device.opencl"]).exits(1);
}

#[test]
fn wait_sees_a_library_that_comes_late() {
    let sandbox = with_app(Sandbox::new(), "");
    let install = "grep -m1 waiting && cp new/libwork.so lib/";
    sandbox
        .shell(&format!("set -o pipefail; gpugate check --program app --wait 60s 2>&1 >report | ({install})"))
        .exits(0);
    assert!(sandbox.read("report").contains("SUCCESS"));
}

#[test]
fn auto_only_warns_of_an_api_that_is_merely_linked() {
    let auto = |sandbox: &Sandbox| sandbox.run(&["run", "--auto", "--", "./app"]);
    let sandbox = with_driver_user(Sandbox::new().with_cuda(), "");
    assert_eq!(auto(&sandbox).exits(0).says("started: 0").stderr, "");
    let sandbox = sandbox.env("CUDA_VISIBLE_DEVICES", "");
    auto(&sandbox).says("started: 100").complains("WARNING program: app links libcuda.so.1, but");
    sandbox.run(&["run", "--auto", "--strict", "--", "./app"]).exits(125);
    sandbox.run(&["run", "--auto", "--program", "./app", "--", "./app"]).exits(125);
    sandbox.run(&["run", "--auto", "cuda", "--", "./app"]).exits(125);

    // Without the driver's library it cannot even start.
    auto(&with_driver_user(Sandbox::new(), "")).exits(125).complains("[no-driver]");
}

#[test]
fn auto_holds_a_program_to_its_kernels_and_gives_it_the_devices_that_run_them() {
    let sandbox = Sandbox::new().with_gpus("cc=75;cc=90");
    compile_library(&sandbox, "lib/libkernels.so", &gpu_code(), "");
    let source = r#"char *getenv(); int main(void) { puts(getenv("CUDA_VISIBLE_DEVICES")); }"#;
    compile_program(&sandbox, "bin/app", source, "lib/libkernels.so");
    let run = sandbox.shell("PATH=bin:$PATH gpugate run --auto -- app");
    assert!(run.exits(0).stdout.starts_with("GPU-02") && !run.stdout.contains(','), "{run:?}");
    sandbox
        .with_gpus("cc=75")
        .run(&["run", "--auto", "--", "bin/app"])
        .exits(125)
        .complains("[no-kernel-image]");
}

#[test]
fn auto_says_what_it_cannot_see_through_and_keeps_the_statuses_of_run() {
    let sandbox = with_app(Sandbox::new(), "");
    let auto = |command: &[&str]| sandbox.run(&[&["run", "--auto", "--"], command].concat());
    auto(&["./app"]).exits(125).complains("libwork.so");
    auto(&["absent"]).exits(127);
    auto(&["./source.c"]).exits(126);
    auto(&["env", "./app"]).exits(125).complains("libwork.so");
    auto(&["xargs", "true"]).exits(0).complains("xargs runs other programs");
    sandbox.write("job", "#!/usr/bin/perl\nexit 7\n").shell("chmod +x job").exits(0);
    auto(&["./job"]).exits(7).complains("job is a script");
    sandbox.write("gpugate.toml", "extends = 'cuda'");
    auto(&["true"]).exits(125);
}

#[test]
fn inspect_shows_what_a_program_needs() {
    let sandbox = with_app(Sandbox::new(), "");
    compile_library(&sandbox, "link/libcuda.so.1", "", "");
    compile_library(&sandbox, "new/libkernels.so", &gpu_code(), "link/libcuda.so.1");
    compile_program(
        &sandbox,
        "app",
        "int main(void) {}",
        "new/libkernels.so old/libwork.so -Wl,-rpath,new,-rpath-link,link",
    );
    let sandbox = sandbox.env("LD_LIBRARY_PATH", "");
    sandbox
        .run(&["inspect", "app"])
        .exits(0)
        .says("device: CUDA, since app has CUDA code (sm_80 sm_90)")
        .says("libcuda.so.1, from the driver");
    let needs = &sandbox.run(&["inspect", "app", "--format", "json"]).json()["programs"][0];
    assert_eq!(needs["libraries"][0]["found_through"], "the RUNPATH of app");
    assert_eq!(needs["problems"].as_array().unwrap().len(), 0, "{needs}");
    sandbox.shell("rm new/libwork.so && gpugate inspect app").exits(0).says("problem: app needs libwork.so");
}

/// The folders in which a random graph may have a copy of each library.
const FOLDERS: [&str; 3] = ["a", "b", "c"];

/// Makes a search path of one to three of the folders, each after `prefix`.
fn random_search_path(rng: &mut fastrand::Rng, prefix: &str) -> String {
    let folders: Vec<_> =
        (0..rng.usize(1..4)).map(|_| format!("{prefix}{}", FOLDERS[rng.usize(..3)])).collect();
    folders.join(":")
}

/// Makes the linker's options for a RUNPATH, an RPATH or neither.
fn random_path_tag(rng: &mut fastrand::Rng) -> String {
    let kind = match rng.u8(..3) {
        0 => return String::new(),
        1 => "--enable-new-dtags",
        _ => "--disable-new-dtags",
    };
    format!("{kind} -rpath '{}'", random_search_path(rng, "$ORIGIN/../"))
}

/// Compiles the objects of a chain in which `main` calls `lib0.so`, which calls `lib1.so`, which calls `lib2.so`.
/// `old.o` is for a copy that lacks its function.
fn compile_chain(sandbox: &Sandbox) {
    let mut script =
        "set -e; mkdir a b c bin; echo 'int main(void) { return f0(); }' | cc -w -xc -c - -o main.o\n"
            .to_owned();
    for depth in (0..3).rev() {
        let call = if depth < 2 { format!("f{}()", depth + 1) } else { "0".to_owned() };
        script += &format!(
            "echo 'int f{depth}(void) {{ return {call}; }}' | cc -w -xc -fPIC -c - -o new{depth}.o\n"
        );
        script += &format!("ld -shared -soname lib{depth}.so new{depth}.o -o lib{depth}.so\n");
    }
    sandbox.shell(&(script + "cc -xc -c /dev/null -o old.o")).exits(0);
}

/// Makes a script that links `bin/app`, and gives each folder a sound copy of each library, an old one or none.
fn random_graph_script(rng: &mut fastrand::Rng) -> String {
    let mut script = "set -e; rm -f [abc]/*\n".to_owned();
    for folder in FOLDERS {
        for depth in 0..3 {
            let next = if depth < 2 { format!("lib{}.so", depth + 1) } else { String::new() };
            let copy = format!("{folder}/lib{depth}.so");
            script += &match rng.u8(..10) {
                0..3 => continue,
                3 => format!("ld -shared old.o -o {copy}\n"),
                _ => format!("ld -shared -z now new{depth}.o {next} {} -o {copy}\n", random_path_tag(rng)),
            };
        }
    }
    let options = format!("-z now {}", random_path_tag(rng)).trim_end().replace(' ', ",");
    script + &format!("{CC} main.o lib0.so -Wl,{options} -o bin/app")
}

/// The unit tests of the loader's model try far more of its rules. This one shows that the verdict follows them.
#[test]
fn the_verdict_agrees_with_the_loader_on_random_graphs() {
    let mut rng = fastrand::Rng::with_seed(1);
    let sandbox = Sandbox::new();
    compile_chain(&sandbox);
    let mut outcomes = [0, 0];
    for _ in 0..12 {
        let script = random_graph_script(&mut rng);
        sandbox.shell(&script).exits(0);
        for _ in 0..4 {
            let path = if rng.u8(..4) == 0 { String::new() } else { random_search_path(&mut rng, "") };
            let starts = sandbox.shell(&format!("LD_LIBRARY_PATH={path} bin/app")).code == Some(0);
            let run =
                sandbox.shell(&format!("LD_LIBRARY_PATH={path} gpugate check --strict --program bin/app"));
            assert_eq!(run.code, Some(i32::from(!starts)), "{script}\n{path}\n{}", run.stdout);
            outcomes[usize::from(starts)] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count >= 8), "the graphs are too much alike: {outcomes:?}");
}

#[test]
fn a_runtime_that_cannot_open_the_probes_driver_fails() {
    let sandbox = Sandbox::new().with_cuda();
    let source =
        format!(r#"{} void *dlopen(); int main(void) {{ return !dlopen("libcuda.so.1", 1); }}"#, gpu_code());
    compile_program(&sandbox, "app", &source, "-ldl -Wl,--disable-new-dtags,-rpath,'$ORIGIN/bundled'");
    sandbox.shell("./app").exits(0);
    check(&sandbox, &[]).exits(0);
    sandbox.write("bundled/libcuda.so.1", "").shell("./app").exits(1);
    check(&sandbox, &[]).exits(1).says("bundled/libcuda.so.1 (found through the RPATH of app) is empty");
    compile_library(&sandbox, "bundled/libcuda.so.1", "int cuInit(int flags) { return 34; }", "");
    assert_eq!(causes(&sandbox, &[]), ["driver-stub"]);
}

#[test]
fn a_stub_of_another_of_the_vendors_libraries_fails() {
    let sandbox = Sandbox::new().with_cuda();
    compile_library(&sandbox, "stubs/libcublas.so.13", "", "");
    compile_program(&sandbox, "app", "int main(void) {}", "stubs/libcublas.so.13 -Wl,-rpath,stubs");
    check(&sandbox, &[]).exits(1).says("is a link-time stub");
}

#[test]
fn an_api_without_a_backend_is_unknown() {
    let sandbox = Sandbox::new();
    compile_library(&sandbox, "lib/libze_loader.so.1", "", "");
    compile_program(&sandbox, "app", "int main(void) {}", "lib/libze_loader.so.1");
    check(&sandbox, &[]).exits(3).says("cannot judge Level Zero devices");
    check(&sandbox, &["--waive", "program.api"]).exits(0);
    sandbox.run(&["run", "--auto", "--", "./app"]).exits(0).complains("WARNING");
}
