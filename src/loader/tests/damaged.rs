//! Checks that damaged files, loops and input past the limits all get an answer.

use std::fs;

use fastrand::Rng;

use super::workshop::{Workshop, starts};
use crate::loader::ld_cache::{LdCache, UsableEntries};
use crate::loader::{Load, limits};
use crate::model::Impact;

const ZIP: &str = "int puts(const char *); int zip(void) { return puts(\"\") < 0; }";

/// Builds a program that looks for its library in `bad` and then in `good`. So far only `good` has it.
fn shop_with_app() -> Workshop {
    let mut shop = Workshop::new();
    shop.library("good/libzip.so", ZIP, "");
    shop.program("app", "int zip(void); int main(void) { return zip(); }", "good/libzip.so");
    shop.set("LD_LIBRARY_PATH", "bad:good");
    shop
}

/// Returns a copy in which a few of the first `within` bytes are overwritten.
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
    let shop = shop_with_app();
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
    let shop = shop_with_app();
    shop.link("bad/libzip.so", "libzip.so");
    assert!(shop.words(shop.start("app").problems()).contains("~/bad/libzip.so cannot be opened"));
    shop.tool("rm bad/libzip.so");
    shop.tool("mkfifo bad/libzip.so");
    assert!(shop.words(shop.model("app").unwrap().problems()).contains("is not a regular file"));
}

#[test]
fn libraries_that_need_each_other_load_once() {
    let shop = shop_with_app();
    shop.library("good/libtar.so", "", "good/libzip.so");
    shop.library("bad/libzip.so", ZIP, "good/libtar.so");
    let process = shop.start("app");
    assert!(starts(&process));
    assert_eq!(process.files().iter().filter(|file| file.name == "libzip.so").count(), 1);
}

#[test]
fn a_search_past_the_limit_is_unknown() {
    let mut shop = shop_with_app();
    shop.set("LD_LIBRARY_PATH", &"x:".repeat(limits::FOLDERS));
    assert_eq!(shop.model("app").unwrap().problems()[0].impact, Impact::Unknown);
}

#[test]
fn random_damage_to_a_library_never_panics() {
    let shop = shop_with_app();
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
    let usable = UsableEntries { flags: &[0x303, 0xa03], levels: &["x86-64-v2"], legacy_bits: 0 };
    let mut rng = Rng::with_seed(1);
    let found = (0..500).filter(|_| {
        let mut bytes = spoiled(&good, 200, &mut rng);
        bytes.truncate(rng.usize(..2 * good.len()));
        LdCache::parse(bytes).lookup(b"libc.so.6", &usable).is_some()
    });
    assert!((1..500).contains(&found.count()));
}

/// Returns a copy of the same length, with zeros from `cut` on.
pub fn zero_filled(bytes: &[u8], cut: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[cut..].fill(0);
    bytes
}

#[test]
fn a_file_that_dies_of_its_zero_filled_tail_never_passes() {
    const CHECKS_DATA: &str =
        "int puts(const char *); int last = 7; int NAME(void) { puts(\"\"); return last - 7; }";
    let shop = shop_with_app();
    let compact = "-Wl,-z,noseparate-code";
    shop.library("whole/libzip.so", &CHECKS_DATA.replace("NAME", "zip"), compact);
    for (name, option) in [("lazy", "-Wl,-z,lazy"), ("now", "-s -Wl,-z,now"), ("static", "-s -static")] {
        let source = CHECKS_DATA.replace("NAME", "main");
        shop.program(&format!("whole/{name}"), &source, &format!("{compact} {option}"));
    }
    for (whole, copy, program) in [
        ("whole/libzip.so", "good/libzip.so", "app"),
        ("whole/lazy", "lazy", "lazy"),
        ("whole/now", "now", "now"),
        ("whole/static", "static", "static"),
    ] {
        let bytes = fs::read(shop.path(whole)).unwrap();
        let (mut died, mut passed) = (0, 0);
        shop.copy(whole, copy);
        for cut in (0..bytes.len()).step_by(bytes.len() / 60).chain([bytes.len() - 100]) {
            shop.write("cut", zero_filled(&bytes, cut));
            shop.copy("cut", copy);
            let mut command = std::process::Command::new(shop.path(program));
            let real = command.envs(&shop.variables).current_dir(&shop.folder).output();
            let works = real.is_ok_and(|output| output.status.success());
            let passes = shop.model(program).is_ok_and(|process| starts(&process));
            assert!(works || !passes, "{whole} from byte {cut}");
            died += usize::from(!works);
            passed += usize::from(passes);
        }
        // Losing only the section headers does no harm.
        assert!(died > 10 && passed > 0, "{whole}: {died} died and {passed} passed");
    }
}

#[test]
fn a_preloaded_library_is_ignored_only_if_the_loader_can_tell_that_it_is_bad() {
    let mut shop = shop_with_app();
    let good = fs::read(shop.path("good/libzip.so")).unwrap();
    shop.set("LD_PRELOAD", "./extra.so");
    for (content, works) in
        [(Vec::new(), true), (good[..2000].to_vec(), false), (zero_filled(&good, 2000), false)]
    {
        shop.write("extra.so", content);
        assert_eq!(starts(&shop.start("app")), works);
    }
}
