//! Makes the files that hold GPU code, from fixtures and with the C compiler, and runs gpugate on them.

use serde_json::Value;

use super::{Run, Sandbox, fixture};

/// The C compiler, set to keep every library that it is given and to allow undefined symbols in them.
pub const CC: &str = "cc -w -Wl,--no-as-needed,--allow-shlib-undefined";

/// Reads a file of `fixtures/binaries/`.
pub fn cuda_binary(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("binaries/{name}"))).unwrap()
}

/// Reads a file of `fixtures/amd-binaries/`.
pub fn amd_binary(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("amd-binaries/{name}"))).unwrap()
}

/// Overwrites the bytes at `offset` with `patch`.
pub fn patched(mut bytes: Vec<u8>, offset: usize, patch: &[u8]) -> Vec<u8> {
    bytes[offset..][..patch.len()].copy_from_slice(patch);
    bytes
}

/// Makes a zip file with one member, whose directory lists it `listings` times with the size `stated`.
pub fn zip(name: &str, contents: &[u8], stated: u64, listings: u16) -> Vec<u8> {
    let packed = miniz_oxide::deflate::compress_to_vec(contents, 1);
    let zip64 = [&[1, 0, 8, 0][..], &stated.to_le_bytes()].concat();
    let sizes = [crc32fast::hash(contents), packed.len() as u32, u32::MAX].map(u32::to_le_bytes).concat();
    let lengths = [name.len() as u8, 0, zip64.len() as u8, 0];
    let common = [&[45, 0, 0, 0, 8, 0, 0, 0, 33, 0][..], &sizes, &lengths].concat();
    let member = [b"PK\x03\x04", &common[..], name.as_bytes(), &zip64, &packed].concat();
    let directory = [b"PK\x01\x02\x2d\x03", &common[..], &[0; 14], name.as_bytes(), &zip64]
        .concat()
        .repeat(listings.into());
    let place = [directory.len() as u32, member.len() as u32].map(u32::to_le_bytes).concat();
    [&member[..], &directory, b"PK\x05\x06\0\0\0\0", &listings.to_le_bytes().repeat(2), &place, &[0, 0]]
        .concat()
}

/// Makes a sound zip file with one member.
pub fn wheel(name: &str, contents: &[u8]) -> Vec<u8> {
    zip(name, contents, contents.len() as u64, 1)
}

/// Makes an offload bundle of version 5 code with the kernel `twice`, relabelled for each of the targets.
pub fn bundle(targets: &str) -> Vec<u8> {
    let code = amd_binary("gfx90a-xnack-on.hsaco");
    // Each target's number in the flags of the ELF header.
    let machines = [("gfx1030", 0x36), ("gfx1031", 0x37), ("gfx1100", 0x41), ("gfx1200", 0x48)];
    let targets: Vec<_> = targets.split(' ').collect();
    let mut header = [b"__CLANG_OFFLOAD_BUNDLE__", &(targets.len() as u64).to_le_bytes()[..]].concat();
    let mut entries = Vec::new();
    for target in targets {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        header.extend(
            [1024 + entries.len(), code.len(), id.len()].map(|field| (field as u64).to_le_bytes()).concat(),
        );
        header.extend(id.bytes());
        let machine = machines.iter().find(|(name, _)| *name == target).unwrap().1;
        entries.extend(patched(patched(code.clone(), 8, &[3]), 48, &[machine, 0, 0, 0]));
    }
    header.resize(1024, 0);
    [header, entries].concat()
}

/// Gives C source that puts a fat binary for sm_80 and sm_90, without PTX, where nvcc would.
pub fn gpu_code() -> String {
    let fatbin = fixture("binaries/k80-90.fatbin");
    format!(r#"asm(".section .nv_fatbin, \"a\"\n.balign 8\n.incbin \"{fatbin}\"\n.text");"#)
}

/// Compiles a program from C source. `options` are the linker's, and can name libraries by their paths.
#[track_caller]
pub fn compile_program(sandbox: &Sandbox, path: &str, source: &str, options: &str) {
    sandbox.write("source.c", source);
    sandbox
        .shell(&format!("mkdir -p $(dirname {path}) && rm -f {path} && {CC} source.c -o {path} {options}"))
        .exits(0);
}

/// Compiles a shared library from C source, with its file's name as its soname.
#[track_caller]
pub fn compile_library(sandbox: &Sandbox, path: &str, source: &str, options: &str) {
    let name = path.rsplit('/').next().unwrap();
    compile_program(sandbox, path, source, &format!("-shared -fPIC -Wl,-soname,{name} {options}"));
}

/// Links a library, or a program if its name has no dot, which needs the libraries `links`.
/// It holds `code` in the section where nvcc puts its fat binaries, and `data` among its constants.
pub fn link_cuda(sandbox: &Sandbox, path: &str, code: &[u8], data: &[u8], links: &str) {
    link(sandbox, path, Some((".nv_fatbin", code)), data, links);
}

/// Does as [`link_cuda`] with hipcc's section, which it leaves out if `code` is empty.
pub fn link_hip(sandbox: &Sandbox, path: &str, code: &[u8], data: &[u8], links: &str) {
    link(sandbox, path, (!code.is_empty()).then_some((".hip_fatbin", code)), data, links);
}

fn link(sandbox: &Sandbox, path: &str, code_section: Option<(&str, &[u8])>, data: &[u8], links: &str) {
    let mut assembly = String::new();
    if let Some((section, code)) = code_section {
        sandbox.write("code", code);
        assembly += &format!(".section {section},\"a\"\n.incbin \"code\"\n");
    }
    assembly += ".section .rodata\n.incbin \"data\"\n";
    sandbox.write("data", data).write("code.s", assembly).write(path, "");
    sandbox.write("main.c", "int main(void) { return 0; }");
    let name = path.rsplit('/').next().unwrap();
    let kind = if name.contains('.') { format!("-shared -Wl,-soname,{name}") } else { "main.c".into() };
    sandbox.shell(&format!("cc code.s {kind} -o {path} -Wl,--no-as-needed {links}")).exits(0);
}

/// Runs `inspect` within the memory that any input is allowed. The limit on processor time only ends a runaway.
pub fn inspect_in(sandbox: &Sandbox, arguments: &str) -> Run {
    sandbox.shell(&format!("ulimit -v 1048576 -d 131072 -t 30; gpugate inspect {arguments}"))
}

/// Runs `check --binary` on a path in the sandbox or a fixture's, for a saved machine.
pub fn check_binary(sandbox: &Sandbox, path: &str, machine: &Value, flags: &[&str]) -> Run {
    sandbox.write("machine.json", machine.to_string());
    sandbox.run(&[&["check", "--binary", path, "--from", "machine.json"], flags].concat())
}

/// Runs a check with the flags for a strict JSON report, which must hold `text`.
/// `outcome` is `pass`, `unknown`, or the one cause of a failure. A warning counts as a failure.
#[track_caller]
pub fn assert_outcome(check: impl Fn(&[&str]) -> Run, outcome: &str, text: &str) {
    let (code, causes) = match outcome {
        "pass" => (0, vec![]),
        "unknown" => (3, vec![]),
        cause => (1, vec![cause]),
    };
    let run = check(&["--strict", "--format", "json"]);
    assert_eq!(run.exits(code).says(text).cause_codes(), causes, "{}", run.stdout);
}
