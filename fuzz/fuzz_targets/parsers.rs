//! Every parser in one program, which takes minutes to build. `FUZZ_PARSER` chooses which runs.

#![no_main]

use std::sync::LazyLock;

use gpugate::fuzz;

static PARSER: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_PARSER").expect("ci/manual/fuzz sets it"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match PARSER.as_str() {
        "constraint" => fuzz::constraint(&text),
        "profile" => fuzz::profile(&text),
        "nvidia-require" => fuzz::nvidia_require(&text),
        "report" => fuzz::report(bytes),
        "snapshot" => fuzz::snapshot(&text),
        "vulkan-profile" => fuzz::vulkan_profile(bytes),
        "hostlist" => fuzz::hostlist(&text),
        "binary" => fuzz::binary(bytes),
        "bundle" => fuzz::bundle(bytes),
        "program" => fuzz::program(bytes),
        "loader-table" => fuzz::loader_table(bytes),
        "python-record" => fuzz::python_record(&text),
        "python-metadata" => fuzz::python_metadata(&text),
        "python-config" => fuzz::python_config(&text),
        "python-source" => fuzz::python_source(&text),
        "command" => fuzz::command(&text),
        "launcher-file" => fuzz::launcher_file(bytes),
        "lock-file" => fuzz::lock_file(bytes),
        "started-program" => fuzz::started_program(bytes),
        "allocator-setting" => fuzz::allocator_setting(&text),
        other => panic!("no parser `{other}`"),
    }
});
