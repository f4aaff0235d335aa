//! Tests of PTX whose `.target` line is narrower than its entry's header says, as in TensorFlow 2.20.

use crate::support::*;

/// How an entry stores its text.
#[derive(Clone, Copy, Debug)]
enum Packing {
    Plain,
    Lz4,
    /// One run of literals, of which nothing can be unpacked until all is read.
    Lz4WithoutMatches,
    Zstd,
}

fn lz4(text: &[u8]) -> Vec<u8> {
    let mut packed = vec![0; 2 * text.len()];
    let len = lz4_flex::block::compress_into(text, &mut packed).unwrap();
    packed.truncate(len);
    packed
}

fn lz4_of_literals(text: &[u8]) -> Vec<u8> {
    let rest = text.len() - 15;
    [&[0xF0][..], &vec![255; rest / 255], &[(rest % 255) as u8], text].concat()
}

/// Makes a zstd frame of one raw block.
fn zstd(text: &[u8]) -> Vec<u8> {
    let block = ((text.len() as u32) << 3 | 1).to_le_bytes();
    [&[0x28, 0xB5, 0x2F, 0xFD, 0, 0x58], &block[..3], text].concat()
}

/// Makes an entry whose header says `compute_{listed}` and whose text says `.target {stated}`.
fn entry(listed: u32, stated: &str, packing: Packing) -> Vec<u8> {
    let kernels: String = (0..900).map(|index| format!(".visible .entry k{index}() {{ ret; }}\n")).collect();
    let text = format!("//\n.version 8.5\n.target {stated}\n.address_size 64\n{kernels}\0").into_bytes();
    let (flags, mut payload): (u64, _) = match packing {
        Packing::Plain => (0x11, text.clone()),
        Packing::Lz4 => (0x2011, lz4(&text)),
        Packing::Lz4WithoutMatches => (0x2011, lz4_of_literals(&text)),
        Packing::Zstd => (0x8011, zstd(&text)),
    };
    let packed_size = payload.len() as u32;
    payload.resize(payload.len().next_multiple_of(8), 0);
    let header = [
        &[1, 0, 1, 1, 64, 0, 0, 0][..],
        &(payload.len() as u64).to_le_bytes(),
        &packed_size.to_le_bytes(),
        &[0, 0, 0, 0, 5, 0, 8, 0],
        &listed.to_le_bytes(),
        &[0; 8],
        &flags.to_le_bytes(),
        &[0; 8],
        &(text.len() as u64).to_le_bytes(),
    ];
    [header.concat(), payload].concat()
}

fn module(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    [&[0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0][..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

fn check(modules: &[Vec<u8>], capability: &str) -> Run {
    let sandbox = Sandbox::new();
    check_binary(
        sandbox.write("k.fatbin", modules.concat()),
        "k.fatbin",
        &gpu_with_driver(capability, "13.0"),
        &[],
    )
}

#[test]
fn the_text_decides_however_it_is_packed() {
    for packing in [Packing::Plain, Packing::Lz4, Packing::Lz4WithoutMatches, Packing::Zstd] {
        let module_of = |listed, stated| module(&[entry(listed, stated, packing)]);
        check(&[module_of(90, "sm_90")], "12.0").exits(0);
        check(&[module_of(90, "sm_90a")], "9.0").exits(0);
        check(&[module_of(90, "sm_90a")], "12.0").exits(1).says("compute_90a");
        check(&[module_of(100, "sm_100f")], "10.3").exits(0);
        check(&[module_of(100, "sm_100f")], "12.0").exits(1);
        check(&[module_of(90, "sm_90"), module_of(90, "sm_90a")], "12.0").exits(3).says("1 of its 2 modules");
    }
}

#[test]
fn the_driver_chooses_by_the_header_and_has_no_second_choice() {
    let both = [module(&[entry(80, "sm_80", Packing::Plain), entry(90, "sm_90a", Packing::Plain)])];
    check(&both, "8.9").exits(0);
    check(&both, "12.0").exits(1);
}
