//! Tests of reading HIP code out of every kind of file, intact or not.

use serde_json::Value;

use crate::support::*;

fn inspect_json(sandbox: &Sandbox, path: &str) -> Run {
    inspect_in(sandbox, &format!("--format json {path}"))
}

fn inspect(bytes: impl AsRef<[u8]>) -> Run {
    inspect_json(Sandbox::new().write("file", bytes), "file")
}

/// Gives the HIP targets of a JSON report of `inspect`, with spaces between them.
fn targets(run: &Run) -> String {
    let report = run.exits(0).json();
    let binaries = report["binaries"].as_array().unwrap();
    let listed = &binaries.iter().find(|binary| binary["backend"] == "hip").unwrap()["targets"];
    listed.as_array().unwrap().iter().filter_map(|row| row["target"].as_str()).collect::<Vec<_>>().join(" ")
}

/// Makes a zstd frame with a window of 2 GiB, which holds `start` as it is, and then blocks of 128 KiB of zeros.
fn zstd(start: &[u8], zero_blocks: usize) -> Vec<u8> {
    let header = |len: usize, kind: u32| ((len as u32) << 3 | kind << 1).to_le_bytes()[..3].to_vec();
    let zeros = [header(128 << 10, 1), vec![0]].concat().repeat(zero_blocks);
    [b"\x28\xB5\x2F\xFD\0\xA8", &header(start.len(), 0)[..], start, &zeros, &[1, 0, 0]].concat()
}

/// Makes a compressed bundle, which claims to unpack to `stated` bytes. `method` is 0 for zlib and 1 for zstd.
fn compressed(version: u8, method: u8, packed: &[u8], stated: u64) -> Vec<u8> {
    let sizes = match version {
        1 => (stated as u32).to_le_bytes().to_vec(),
        2 => [24 + packed.len() as u32, stated as u32].map(u32::to_le_bytes).concat(),
        _ => [32 + packed.len() as u64, stated].map(u64::to_le_bytes).concat(),
    };
    [b"CCOB", &[version, 0, method, 0][..], &sizes, &[0; 8], packed].concat()
}

#[test]
fn every_fixture_lists_its_targets_alone_and_in_a_wheel() {
    let table = String::from_utf8(amd_binary("targets.tsv")).unwrap();
    let rows: Vec<_> = table.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>()).collect();
    assert_eq!(rows.len(), 15);
    for row in rows {
        let (sandbox, bytes) = (Sandbox::new(), amd_binary(row[0]));
        sandbox.write("a.whl", wheel(row[0], &bytes)).write(row[0], bytes);
        assert_eq!(targets(&inspect_json(&sandbox, row[0])), row[1], "{}", row[0]);
        assert_eq!(targets(&inspect_json(&sandbox, "a.whl")), row[1], "{}", row[0]);
    }
}

#[test]
fn inspect_says_where_the_code_runs() {
    let text = |name| Sandbox::new().run(&["inspect", &fixture(&format!("amd-binaries/{name}"))]);
    text("two-bundles.so")
        .says("code: 2 modules for HIP\n  targets:\n    gfx1030: 1 module\n    gfx1100: 2 modules")
        .says("runtime: HIP 7.0 or later\n  runs on:\n    RDNA3: gfx1100\n  may run on")
        .says("RDNA2: gfx1030 (1 of 2 modules)");
    text("xnack-sramecc.so").says("CDNA2: gfx90a\n    CDNA3: gfx942:sramecc+:xnack-\n");
    text("generic.so").says("CDNA4: gfx950:xnack+").says("gfx1035, gfx1036");
    text("spirv.o").says("gfx1201 (SPIR-V)");
}

#[test]
fn archives_and_files_without_sections_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write("a.o", amd_binary("one-gfx1100.o")).write("b.o", amd_binary("rdc-images.o"));
    sandbox.shell("ar rc k.a a.o b.o").exits(0);
    assert_eq!(targets(&inspect_json(&sandbox, "k.a")), "gfx1100 gfx90a:xnack-");
    const SECTION_TABLE: usize = 0x28;
    let stripped = patched(amd_binary("two-bundles.so"), SECTION_TABLE, &[0; 8]);
    assert_eq!(inspect(&stripped).exits(0).json()["binaries"][0]["modules"], 2);
    let bundle = stripped.windows(4).position(|window| window == b"CCOB").unwrap();
    inspect(patched(stripped.clone(), bundle + 32, &[0; 4])).exits(2).complains("damaged");
    inspect(&stripped[..9000]).exits(2).complains("truncated");
}

#[test]
fn each_version_and_method_of_compression_is_read() {
    let plain = bundle("gfx1030 gfx1100");
    let len = plain.len() as u64;
    for (version, code) in [(1, 3), (2, 0), (3, 0)] {
        for (method, packed) in
            [(0, miniz_oxide::deflate::compress_to_vec_zlib(&plain, 1)), (1, zstd(&plain, 0))]
        {
            let mut bytes = compressed(version, method, &packed, len);
            bytes.resize(bytes.len().next_multiple_of(4096), 0);
            let sandbox = Sandbox::new();
            sandbox.write("k", [bytes, bundle("gfx1100 gfx1200")].concat());
            assert_eq!(targets(&inspect_json(&sandbox, "k")), "gfx1030 gfx1100 gfx1200");
            check_binary(&sandbox, "k", &amd_machine("7.1", "gfx1100"), &[]).exits(code);
        }
    }
}

#[test]
fn a_decompression_bomb_is_refused_in_little_memory() {
    let plain = bundle("gfx1100");
    let zeros = |blocks: usize| plain.len() as u64 + ((blocks as u64) << 17);
    let large = zstd(&plain, 1 << 18);
    inspect(compressed(3, 1, &large, zeros(1 << 18))).exits(2).complains("limit of 1000 times its size");
    inspect(compressed(2, 1, &zstd(&plain, 30_000), zeros(30_000))).exits(2).complains("limit");
    inspect(compressed(3, 1, &zstd(&plain, 100), zeros(100))).exits(2).complains("more than its entries");
    inspect(compressed(3, 1, &zstd(&[0], 1 << 18), 1 << 20)).exits(2).complains("damaged");
    inspect(zstd(&plain, 8192)).exits(2).complains("limit");
    let sandbox = Sandbox::new();
    sandbox.write("a.whl", wheel("k.hipfb.zst", &zstd(&plain, 8192)));
    inspect_json(&sandbox, "a.whl").exits(2).complains("k.hipfb.zst (compressed code past the limit)");
}

#[test]
fn damage_is_an_error() {
    const COUNT: usize = 24;
    const FIRST: usize = 32;
    let plain = bundle("gfx1100");
    let code = plain.windows(4).position(|window| window == b"\x7fELF").unwrap();
    for (bytes, text) in [
        (patched(plain.clone(), COUNT, &[0xFF; 8]), "limit of 512 entries"),
        (patched(plain.clone(), COUNT, &[0]), "no entries"),
        (patched(plain.clone(), FIRST, &[0xFF; 8]), "runs past the end"),
        (patched(plain.clone(), FIRST + 16, &[0xFF; 8]), "an entry's name"),
        (patched(plain.clone(), code, &[0; 4]), "holds no code"),
        (patched(plain.clone(), code + 48, &[0x36]), "the entry for gfx1100 holds code for gfx1030"),
        ([&plain[..], b"__CLANG_OFFLOAD_BUNDLX__"].concat(), "does not start as a bundle does"),
        (compressed(9, 1, &zstd(&plain, 0), plain.len() as u64), "version of the format"),
        (compressed(3, 7, &zstd(&plain, 0), plain.len() as u64), "method"),
    ] {
        inspect(bytes).exits(2).complains(text);
    }
    let packed = compressed(2, 1, &zstd(&plain, 0), plain.len() as u64);
    let files =
        ["gfx1030.fatbin.zst", "gfx90a-xnack-on.hsaco", "compressed-v3.so", "windows.dll"].map(amd_binary);
    for whole in files.iter().chain([&plain, &packed]) {
        for len in [7, 30, whole.len() / 2, whole.len() - 600] {
            inspect(&whole[..len]).exits(2);
        }
    }
}

#[test]
fn code_that_was_moved_out_is_unknown() {
    let machine = amd_machine("7.1", "gfx1100");
    for change in [
        "--add-section .rocm_kpack_ref=marker",
        "--update-section .hip_fatbin=zeros",
        "--rename-section .hip_fatbin=.gone",
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("k.o", amd_binary("one-gfx1100.o")).write("marker", "x").write("zeros", [0; 4096]);
        sandbox.shell(&format!("objcopy {change} k.o")).exits(0);
        check_binary(&sandbox, "k.o", &machine, &[]).exits(3).says("moved out of the file");
        sandbox.run(&["inspect", "k.o"]).exits(0).says("targets: unknown");
    }
    let sandbox = Sandbox::new();
    sandbox.write("app/k.so", amd_binary("four-targets.so"));
    sandbox.shell("objcopy --only-keep-debug app/k.so app/k.debug").exits(0);
    check_binary(&sandbox, "app", &machine, &[]).exits(0).never_says("k.debug");
}

#[test]
fn code_among_a_programs_data_is_found() {
    let sandbox = Sandbox::new();
    link_hip(&sandbox, "rt/libamdhip64.so.7", &[], &[], "");
    let decoy = b"__CLANG_OFFLOAD_BUNDLE__\0is the magic".to_vec();
    let data = [decoy, bundle("gfx1030"), vec![1], amd_binary("gfx90a-xnack-on.hsaco")].concat();
    link_hip(&sandbox, "libk.so", &[], &data, "rt/libamdhip64.so.7");
    assert_eq!(targets(&inspect_json(&sandbox, "libk.so")), "gfx1030 gfx90a:xnack+");
    check_binary(&sandbox, "libk.so", &amd_machine("7.1", "gfx1030"), &[]).exits(0);
    check_binary(&sandbox, "libk.so", &amd_machine("7.1", "gfx1100"), &[]).exits(1);
}

#[test]
fn a_folder_for_two_vendors_is_judged_for_the_one_that_the_machine_has() {
    let sandbox = Sandbox::new();
    sandbox.write("lib/k_gfx1100.fatbin", bundle("gfx1100"));
    sandbox.write("lib/k_gfx1030.fatbin.zst", amd_binary("gfx1030.fatbin.zst"));
    sandbox.write("lib/k_sm_90.cubin.zst", zstd(&cuda_binary("k90.cubin"), 0));
    let without = |mut machine: Value, key: &str| {
        machine["backends"][key] = serde_json::json!({"status": "absent"});
        machine
    };
    for (machine, code) in [
        (without(amd_machine("7.1", "gfx1030"), "cuda"), 0),
        (amd_machine("7.1", "gfx1100"), 0),
        (without(amd_machine("7.1", "gfx1101"), "cuda"), 1),
        (without(gpu_with_driver("9.0", "13.0"), "hip"), 0),
        (gpu_with_driver("9.0", "13.0"), 0),
        (without(gpu_with_driver("8.0", "13.0"), "hip"), 1),
    ] {
        let report =
            check_binary(&sandbox, "lib", &machine, &["--strict", "--format", "json"]).exits(code).json();
        let causes = report["results"][0]["causes"].as_array().unwrap();
        assert!(causes.iter().all(|cause| cause["code"] == "no-kernel-image"), "{report}");
    }
    sandbox.run(&["init", "--binary", "lib"]).exits(0).says("[cuda.build]").says("# lib also has HIP code");
}
