//! Tests of reading CUDA code out of every kind of file, intact or not.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::*;

/// The offset in `sass90` of the module with the kernel, which follows the linker's empty one.
const MODULE: usize = 0x2658;
/// The offset of that module's first entry.
const ENTRY: usize = MODULE + 16;

fn inspect(bytes: impl AsRef<[u8]>) -> Run {
    inspect_in(Sandbox::new().write("file", bytes), "file")
}

/// Makes a module whose one entry is a header for sm_90 and a payload in no known encoding.
fn opaque_module() -> Vec<u8> {
    let entry = [(0, 2), (4, 64), (8, 8), (28, 90), (64, 0xEE)];
    let entry =
        entry.into_iter().fold(vec![0; 72], |bytes, (offset, value)| patched(bytes, offset, &[value]));
    [&[0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0][..], &72u64.to_le_bytes(), &entry].concat()
}

/// Makes a DLL whose first section holds `code`, and whose second imports `library`.
fn dll(code: &[u8], library: &str) -> Vec<u8> {
    let (code_at, imports_at) = (0x400, 0x400 + code.len() as u32);
    let section = |name: &[u8; 8], offset: u32, len: u32| {
        [&name[..], &[len, offset, len, offset].map(u32::to_le_bytes).concat(), &[0; 16]].concat()
    };
    let sections =
        [section(b".nv_fatb", code_at, code.len() as u32), section(b".rdata\0\0", imports_at, 64)].concat();
    let fields: [(usize, &[u8]); 7] = [
        (0, b"MZ"),
        (0x3C, &[0x40]),
        (0x40, b"PE\0\0\x64\x86\x02"),
        (0x54, &[240, 0, 0, 0, 0x0B, 0x02]),
        // The number of directories, and the address of the second, which lists the imports.
        (0x58 + 108, &[16]),
        (0x58 + 120, &imports_at.to_le_bytes()),
        (0x58 + 240, &sections),
    ];
    let headers =
        fields.into_iter().fold(vec![0; 0x400], |bytes, (offset, field)| patched(bytes, offset, field));
    let imports = patched(patched(vec![0; 64], 12, &(imports_at + 40).to_le_bytes()), 40, library.as_bytes());
    [&headers, code, &imports].concat()
}

#[test]
fn inspect_lists_targets_driver_and_generations() {
    let expected = "file
  code: 2 modules (1 empty)
  targets:
    sm_80: 2 modules
    compute_80: 1 module
  toolkit: CUDA 12.4
  driver: 525.60.13 or later, on Windows 528.33 (CUDA 12.0)
  driver for PTX: 550.54.14 or later, on Windows 551.61 (CUDA 12.4)
  runs on:
    Ampere: 8.0, 8.6, 8.7 (PTX), 8.8 (PTX)
    Ada: 8.9
    Hopper: 9.0 (PTX)
    Blackwell: 10.0 (PTX), 10.1 (PTX), 10.3 (PTX), 11.0 (PTX), 12.0 (PTX), 12.1 (PTX)
    Rubin: 10.7 (PTX)
";
    assert_eq!(inspect(cuda_binary("cuda12.4-lz4-sass80-ptx80")).exits(0).stdout, expected);
    let report =
        Sandbox::new().run(&["inspect", "--format", "json", &fixture("binaries/sass90a")]).exits(0).json();
    let report = &report["binaries"][0];
    assert_eq!(report["targets"], json!([{"target": "sm_90a", "modules": 2}]));
    assert_eq!(report["driver"], json!({"cuda_version": "13.0", "linux": "580", "windows": "580"}));
    let hopper =
        json!({"compute_capability": "9.0", "architecture": "Hopper", "modules": 1, "through_ptx": 0});
    assert_eq!(report["runs_on"], json!([hopper]));
}

#[test]
fn cubins_of_both_abis_name_their_target_and_toolkit() {
    inspect(cuda_binary("k90.cubin")).says("sm_90: 1 module").says("toolkit: CUDA 13.0");
    inspect(cuda_binary("k90a.cubin")).says("sm_90a: 1 module");
    inspect(cuda_binary("cuda12.4-k90a.cubin")).says("sm_90a: 1 module").says("toolkit: CUDA 12.4");
}

#[test]
fn every_container_is_opened() {
    inspect(wheel("app/lib.so", &cuda_binary("sass90a")))
        .exits(0)
        .says("app/lib.so: 2 modules")
        .says("sm_90a");
    inspect(dll(&cuda_binary("k80-90.fatbin"), "KERNEL32.dll"))
        .exits(0)
        .says("sm_80: 1 module")
        .says("CUDA 13.0");
    inspect(dll(&opaque_module(), "cudart64_12.dll")).exits(0).says("toolkit: CUDA 12.x");
    let sandbox = Sandbox::new();
    sandbox
        .write("an-object-with-a-long-name.o", cuda_binary("lto80.o"))
        .write("odd.txt", "odd")
        .write("b", cuda_binary("sass90"));
    sandbox.shell("ar rcS lib.a odd.txt an-object-with-a-long-name.o b").exits(0);
    inspect_in(&sandbox, "lib.a").exits(0).says("lto_80: 1 module").says("sm_90: 2 modules");
}

#[test]
fn stripped_section_headers_change_nothing() {
    for name in ["sass80-ptx80", "ptx75", "rdc-sass80-ptx80"] {
        let stripped = patched(patched(cuda_binary(name), 0x28, &[0; 8]), 0x3C, &[0; 4]);
        assert_eq!(inspect(stripped).exits(0).stdout, inspect(cuda_binary(name)).stdout);
    }
}

#[test]
fn code_in_an_unknown_encoding_can_fail_by_its_headers_but_not_pass() {
    inspect(opaque_module()).exits(0).says("toolkit version cannot be told").says("only headers were read");
    let sandbox = Sandbox::new();
    sandbox.write("file", opaque_module());
    check_binary(&sandbox, "file", &gpu_with_driver("9.0", "13.0"), &[]).exits(3);
    check_binary(&sandbox, "file", &gpu_with_driver("8.0", "13.0"), &[]).exits(1);
}

#[test]
fn an_unknown_toolkit_matters_unless_the_driver_suits_any() {
    const OBFUSCATED: usize = 16 + 42;
    let sandbox = Sandbox::new();
    sandbox.write("file", patched(opaque_module(), OBFUSCATED, &[1]));
    check_binary(&sandbox, "file", &gpu_with_driver("9.0", "13.0"), &["--strict"]).exits(0);
    check_binary(&sandbox, "file", &gpu_with_driver("9.0", "12.8"), &[]).exits(3).says("toolkit's version");
}

#[test]
fn concatenated_entries_that_do_not_add_up_are_damage() {
    const COUNT: usize = 16 + 64;
    for (offset, patch) in [(COUNT, 0), (COUNT, 1), (COUNT, 3), (COUNT + 8 + 6, 1)] {
        inspect(patched(cuda_binary("concat-sass80-90-ptx80-90.fatbin"), offset, &[patch]))
            .exits(2)
            .complains("damaged");
    }
}

#[test]
fn no_cuda_code_is_an_error() {
    let sandbox = Sandbox::new();
    let only_the_linkers_module = &cuda_binary("sass90")[0x2010..MODULE];
    sandbox.write("empty", "").write("folder/a.txt", "text").write("stub", only_the_linkers_module);
    sandbox.write("a.whl", wheel("a.py", b"pass"));
    for path in ["/bin/sh", "empty", "folder", "a.whl", "stub"] {
        check_binary(&sandbox, path, &gpu_with_driver("9.0", "13.0"), &[])
            .exits(2)
            .complains("holds no CUDA code");
    }
}

#[test]
fn damage_is_never_a_pass() {
    let sandbox = Sandbox::new();
    let huge = &u64::MAX.to_le_bytes()[..];
    let patches: [(usize, &[u8]); 10] = [
        (MODULE, b"junk"),
        (MODULE + 4, &[2]),
        (MODULE + 8, huge),
        (MODULE + 8, &[0; 8]),
        (ENTRY, &[0; 2]),
        (ENTRY + 4, &[0; 12]),
        (ENTRY + 8, huge),
        (ENTRY + 28, &[0; 4]),
        (ENTRY + 64, &[0; 64]),
        (0x28, huge),
    ];
    let patches = patches.map(|(offset, patch)| patched(cuda_binary("sass90"), offset, patch));
    let sound_wheel = wheel("lib.so", &cuda_binary("sass90"));
    let intact = [
        cuda_binary("sass90"),
        cuda_binary("k90.cubin"),
        cuda_binary("k80-90.fatbin"),
        dll(&opaque_module(), "a"),
        sound_wheel.clone(),
    ];
    let cuts = intact
        .iter()
        .flat_map(|bytes| [100, bytes.len() / 2, bytes.len() - 1].map(|len| bytes[..len].to_vec()));
    // An intact file beside it must not hide the damage.
    sandbox.write("app/intact", cuda_binary("sass90"));
    for (index, bytes) in
        patches.into_iter().chain(cuts).chain([patched(sound_wheel, 900, b"junk")]).enumerate()
    {
        let name = if bytes.starts_with(b"PK") { "app/damaged.whl" } else { "app/damaged" };
        sandbox.write(name, bytes);
        let run = check_binary(&sandbox, "app", &gpu_with_driver("9.0", "13.0"), &[]);
        assert_eq!(run.code, Some(2), "case {index}: {run:?}");
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
}

#[test]
fn archives_that_lie_or_nest_are_refused() {
    let program = cuda_binary("sass90");
    let len = program.len() as u64;
    for (bytes, complaint) in [
        (zip("a.so", &program, 8 * GIB + 1, 1), "more than the limit of 8 GiB"),
        (zip("a.so", &program, 8 * GIB, 1), "does not unpack to the 8589934592 bytes stated"),
        (zip("a.so", &program, len + 1, 1), "does not unpack to the 18945 bytes stated"),
        (zip("a.txt", &[0; 100], 10, 1), "does not unpack to the 10 bytes stated"),
        (zip("a.so", &program, len, 500), "overlaps"),
        (wheel("inner.whl", &wheel("a.so", &program)), "inner.whl (an archive inside an archive)"),
    ] {
        inspect(bytes).exits(2).complains(complaint);
    }
}

#[test]
fn a_bomb_of_tiny_modules_meets_the_limit() {
    let empty_module = patched(opaque_module()[..16].to_vec(), 8, &[0]);
    let sandbox = Sandbox::new();
    sandbox.write("a.whl", wheel("a.so", &empty_module.repeat(500_000)));
    sandbox.run(&["inspect", "a.whl"]).exits(2).complains("more unpacking than the limit");
}

#[test]
fn a_member_larger_than_the_heap_is_streamed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.whl", wheel("a.so", &[cuda_binary("sass90"), vec![0; 100 << 20]].concat()));
    sandbox.shell("ulimit -d 65536; gpugate inspect a.whl").exits(0).says("sm_90: 2 modules");
}

#[test]
fn links_and_special_files_do_not_hang_a_reader() {
    let sandbox = Sandbox::new();
    sandbox
        .write("app/lib.so.1", cuda_binary("sass90"))
        .shell("mkfifo app/pipe; truncate -s 100G app/lib.so.1")
        .exits(0);
    for (link, target) in [("lib.so", "lib.so.1"), ("again", "."), ("loop", "loop"), ("up", "..")] {
        symlink(target, sandbox.path(&format!("app/{link}"))).unwrap();
    }
    inspect_in(&sandbox, "app")
        .exits(0)
        .says("code: 2 modules")
        .says("up (a link to a folder elsewhere) and 2 more");
    for path in ["app/pipe", "/dev/zero"] {
        inspect_in(&sandbox, path).exits(2).complains("not a regular file");
    }
}
