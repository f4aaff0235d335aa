//! Damaged files, loops and input past the limits get an answer.

use std::fs;

use fastrand::Rng;

use super::workshop::{Workshop, starts};
use crate::host::libraries::cache::{Cache, Usable};
use crate::host::libraries::{Load, Severity, limits};

const ZIP: &str = "int puts(const char *); int zip(void) { return puts(\"\") < 0; }";

fn shop() -> Workshop {
    let mut shop = Workshop::new();
    shop.library("good/libzip.so", ZIP, "");
    shop.program("app", "int zip(void); int main(void) { return zip(); }", "good/libzip.so");
    shop.set("LD_LIBRARY_PATH", "bad:good");
    shop
}

/// Overwrites a few of the first `within` bytes.
pub fn spoiled(bytes: &[u8], within: usize, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..12) {
        let at = rng.usize(..within.min(bytes.len()));
        bytes[at] = [0, 1, 0xff, rng.u8(..)][rng.usize(..4)];
    }
    bytes
}

#[test]
fn a_damaged_library_ends_the_search() {
    let shop = shop();
    let good = fs::read(shop.path("good/libzip.so")).unwrap();
    for (content, words) in [
        (&b""[..], "is empty"),
        (b"INPUT(libzip.so.1)", "is not a program or a shared library"),
        (b"version https://git-lfs.github.com/spec/v1", "is a Git LFS pointer"),
        (&good[..100], "is cut short or damaged in its program headers"),
        (&good[..2000], "is cut short at 2000 bytes"),
        (&fs::read(shop.path("app")).unwrap(), "is a program, not a shared library"),
    ] {
        shop.write("bad/libzip.so", content);
        let process = shop.start("app");
        let expected =
            format!("app needs libzip.so, but ~/bad/libzip.so (found through LD_LIBRARY_PATH) {words}");
        assert!(shop.words(process.problems()).starts_with(&expected), "{:?}", process.problems());
        assert_eq!(process.good_copy(&process.problems()[0], &[]).unwrap().path, shop.path("good/libzip.so"));
    }
}

#[test]
fn a_link_loop_ends_its_list_and_a_pipe_is_not_opened() {
    let shop = shop();
    shop.link("bad/libzip.so", "libzip.so");
    assert!(shop.words(shop.start("app").problems()).contains("~/bad/libzip.so cannot be opened"));
    shop.tool("rm bad/libzip.so");
    shop.tool("mkfifo bad/libzip.so");
    assert!(shop.words(shop.model("app").unwrap().problems()).contains("is not a regular file"));
}

#[test]
fn libraries_that_need_each_other_load_once() {
    let shop = shop();
    shop.library("good/libtar.so", "", "good/libzip.so");
    shop.library("bad/libzip.so", ZIP, "good/libtar.so");
    let process = shop.start("app");
    assert!(starts(&process));
    assert_eq!(process.files().iter().filter(|file| file.name == "libzip.so").count(), 1);
}

#[test]
fn a_search_past_the_limit_is_unknown() {
    let mut shop = shop();
    shop.set("LD_LIBRARY_PATH", &"x:".repeat(limits::FOLDERS));
    assert_eq!(shop.model("app").unwrap().problems()[0].severity, Severity::Unknown);
}

#[test]
fn random_damage_to_a_library_never_panics() {
    let shop = shop();
    shop.write("zip.map", "ZIP_1 { zip; };");
    let mut rng = Rng::with_seed(1);
    let process = shop.start("app");
    for style in ["gnu", "sysv"] {
        let compact = "-s -Wl,-z,noseparate-code,-z,norelro";
        shop.library(
            "small.so",
            ZIP,
            &format!("{compact} -Wl,--version-script,zip.map,--hash-style={style}"),
        );
        let good = fs::read(shop.path("small.so")).unwrap();
        let refused = (0..1500).filter(|index| {
            let name = format!("{style}/{index}.so");
            shop.write(&name, spoiled(&good, good.len(), &mut rng));
            let outcome = process.clone().load(&Load::new(name));
            assert!(!shop.words(&outcome.problems).contains('\0'));
            outcome.file.is_none()
        });
        assert!((100..1400).contains(&refused.count()));
    }
}

#[test]
fn random_damage_to_the_cache_never_panics() {
    let good = fs::read("/etc/ld.so.cache").unwrap();
    let usable = Usable { flags: &[0x303, 0xa03], levels: &["x86-64-v2"], legacy_bits: 0 };
    let mut rng = Rng::with_seed(1);
    let found = (0..500).filter(|_| {
        let mut bytes = spoiled(&good, 200, &mut rng);
        bytes.truncate(rng.usize(..2 * good.len()));
        Cache::parse(bytes).lookup(b"libc.so.6", &usable).is_some()
    });
    assert!((1..500).contains(&found.count()));
}
