//! One case for each rule of the ELF loaders that a caller is told about.

use std::path::Path;

use super::workshop::{Workshop, starts};
use crate::loader::loaded::Import;
use crate::loader::{Environment, FailureKind, FileId, GoodCopy, Load, Process, Provided, Via};
use crate::model::Impact;
use crate::system::User;
use crate::text::Glob;

// These are the sources of two releases of a library, and of two programs. Only the new release has `zip_seek`.
const OLD: &str = "int zip_open(void) { return 0; }";
const NEW: &str = "int zip_open(void) { return 0; } int zip_seek(void) { return 0; } int zip_level;";
const SEEKS: &str = "int zip_seek(void); int main(void) { return zip_seek(); }";
const EMPTY: &str = "int main(void) { return 0; }";

/// Builds the program `app` against `new/libzip.so`, and the older release in `old/libzip.so`.
fn shop_with_app(source: &str, options: &str) -> Workshop {
    let shop = Workshop::new();
    shop.library("old/libzip.so", OLD, "");
    shop.library("new/libzip.so", NEW, "");
    shop.program("app", source, &format!("new/libzip.so {options}"));
    shop
}

#[test]
fn a_missing_library_names_the_search_and_a_copy_nearby() {
    let mut shop = shop_with_app(SEEKS, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib");
    shop.link("lib/libzip.so", "gone");
    shop.set("LD_LIBRARY_PATH", "elsewhere");
    let process = shop.start("app");
    assert_eq!(
        shop.words(process.problems()),
        "app needs libzip.so, which is not in LD_LIBRARY_PATH, the RUNPATH of app, ld.so.cache or the \
         system's folders (~/lib/libzip.so is a link to a file that does not exist). \
         Install libzip.so, or add its folder to LD_LIBRARY_PATH."
    );
    let copy = process.good_copy(&process.problems()[0], &[shop.path("lib"), shop.path("new")]);
    assert_eq!(copy, Some(GoodCopy { path: shop.path("new/libzip.so"), via: Via::ExtraFolder }));
}

#[test]
fn a_shadowed_library_is_named_with_its_setting_and_the_good_copy_behind_it() {
    let mut shop = shop_with_app(SEEKS, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/new,-z,now");
    assert_eq!(shop.start("app").files()[2].via, Via::Runpath(shop.path("app")));
    shop.set("LD_LIBRARY_PATH", "old");
    let process = shop.start("app");
    assert_eq!(
        shop.words(process.problems()),
        "app needs zip_seek, which neither ~/old/libzip.so (found through LD_LIBRARY_PATH) nor any other \
         loaded library defines. Take ~/old out of LD_LIBRARY_PATH, or update the libzip.so there."
    );
    let copy = GoodCopy { path: shop.path("new/libzip.so"), via: Via::Runpath(shop.path("app")) };
    assert!(copy.sentence().ends_with("the RUNPATH of app, but the other file comes first"));
    assert_eq!(process.good_copy(&process.problems()[0], &[]), Some(copy));
}

#[test]
fn a_missing_version_says_what_the_library_has() {
    let mut shop = Workshop::new();
    shop.write("old.map", "ZIP_1.9 {}; ZIP_1.10 { zip_open; }; OTHER_7 {};");
    shop.write("new.map", "ZIP_1.10 { zip_open; }; ZIP_1.11 { zip_seek; };");
    shop.library("old/libzip.so", OLD, "-Wl,--version-script,old.map");
    shop.library("new/libzip.so", NEW, "-Wl,--version-script,new.map");
    shop.library("bare/libzip.so", NEW, "-nostdlib");
    shop.program("app", SEEKS, "new/libzip.so -Wl,-z,now");
    shop.set("LD_LIBRARY_PATH", "old");
    let process = shop.start("app");
    let sentence =
        "app needs ZIP_1.11, but ~/old/libzip.so (found through LD_LIBRARY_PATH) has ZIP_1.10 as its newest.";
    assert!(shop.words(process.problems()).starts_with(sentence), "{}", shop.words(process.problems()));
    assert_eq!(process.good_copy(&process.problems()[0], &[shop.path("old")]), None);

    // What becomes of a library with no versions at all depends on how glibc was built.
    shop.set("LD_LIBRARY_PATH", "bare");
    shop.start("app");
}

#[test]
fn a_programs_missing_function_that_binds_lazily_is_unknown() {
    let mut shop = shop_with_app(
        "int zip_seek(void); int main(int n, char **v) { return n > 1 && zip_seek(); }",
        "-Wl,-z,lazy",
    );
    shop.set("LD_LIBRARY_PATH", "old");
    assert!(shop.run("app", &[]).status.success());
    assert_eq!(shop.run("app", &["seek".into()]).status.code(), Some(127));
    assert_eq!(impacts(shop.model("app").unwrap()), [Impact::Unknown]);
    shop.set("LD_BIND_NOW", "1");
    assert_eq!(impacts(shop.start("app")), [Impact::Failure]);
}

fn impacts(process: Process) -> Vec<Impact> {
    process.problems().iter().map(|problem| problem.impact).collect()
}

#[test]
fn a_librarys_missing_function_only_warns_if_it_may_be_meant_for_another_host() {
    const CALLS: &str = "int zip_seek(void); int run(void) { return zip_seek(); }";
    const SPARES: &str =
        "int zip_seek(void); int run(void) { return 0; } int other(void) { return zip_seek(); }";
    let calls_and_spares = format!("{CALLS} int other(void) {{ return 0; }}");
    for (source, links, impact) in [
        (SPARES, "", Impact::Warning),
        (CALLS, "", Impact::Unknown),
        (&calls_and_spares, "new/libzip.so", Impact::Unknown),
    ] {
        let mut shop = shop_with_app(EMPTY, "");
        shop.library("old/libmiddle.so", source, &format!("{links} -Wl,-z,lazy"));
        shop.program("app", "int run(void); int main(void) { return run(); }", "old/libmiddle.so");
        shop.set("LD_LIBRARY_PATH", "old");
        assert_eq!(shop.run("app", &[]).status.success(), impact == Impact::Warning);
        assert_eq!(impacts(shop.model("app").unwrap()), [impact]);
    }
}

#[test]
fn the_programs_own_copy_of_a_variable_does_not_define_it() {
    let mut shop =
        shop_with_app("extern int zip_level; int main(void) { return zip_level; }", "-no-pie -fno-pic");
    shop.set("LD_LIBRARY_PATH", "old");
    assert!(shop.words(shop.start("app").problems()).starts_with("app needs zip_level"));
}

#[test]
fn filters_are_loaded_and_an_auxiliary_one_may_be_absent() {
    for (option, works) in [("--auxiliary", true), ("--filter", false)] {
        let shop = Workshop::new();
        shop.library("libzip.so", NEW, &format!("-Wl,{option},libabsent.so"));
        shop.program("app", SEEKS, "libzip.so -Wl,-rpath,$ORIGIN");
        assert_eq!(starts(&shop.start("app")), works);
    }
}

#[test]
fn a_program_can_rule_out_the_default_folders() {
    let shop = Workshop::new();
    shop.program("app", EMPTY, "-Wl,-z,nodefaultlib");
    assert!(shop.words(shop.start("app").problems()).starts_with("app needs libc.so.6"));
}

#[test]
fn a_failed_load_changes_nothing_and_a_global_one_serves_later_loads() {
    let shop = Workshop::new();
    shop.library("libzip.so", NEW, "");
    shop.library("plugin.so", "int zip_seek(void); int run(void) { return zip_seek(); }", "");
    shop.library("closed.so", OLD, "-Wl,-z,nodlopen");
    shop.program("app", EMPTY, "");
    let mut process = shop.start("app");
    let (before, count) = (process.clone(), process.files().len());
    assert_eq!(process.load(&Load::new("./closed.so")).file, None);
    let zip = process.load(&Load::new("./libzip.so")).file;
    assert_eq!(process.load(&Load::new("./plugin.so")).file, None);
    assert_eq!(process.files().len(), count + 1);
    assert_eq!(process.load(&Load { global: true, ..Load::new("libzip.so") }).file, zip);
    assert!(process.load(&Load::new("./plugin.so")).file.is_some());
    assert_eq!(before.files().len(), count);

    let alone = shop.model("plugin.so").unwrap();
    assert_eq!(
        shop.words(alone.problems()),
        "plugin.so needs zip_seek, which no loaded library defines, so it loads only into a program that \
         does. Check the program that loads plugin.so instead."
    );
}

#[test]
fn a_provided_library_excuses_only_its_own_symbols_and_can_be_shadowed() {
    let mut shop = shop_with_app(SEEKS, "-Wl,-z,now");
    let problems = |shop: &Workshop, defines| {
        let mut environment = shop.environment();
        environment.provided.push(Provided { name: Glob::new("libzip.so*"), defines });
        Process::start(Path::new("app"), &environment).unwrap().problems().len()
    };
    assert_eq!(problems(&shop, |symbol| symbol.starts_with("zip_")), 0);
    assert_eq!(problems(&shop, |symbol| symbol.starts_with("tar_")), 1);
    shop.set("LD_LIBRARY_PATH", "old");
    assert_eq!(problems(&shop, |symbol| symbol.starts_with("zip_")), 1);
}

#[test]
fn imports_and_exports_can_be_listed() {
    let shop = shop_with_app(SEEKS, "-Wl,-rpath,$ORIGIN/new");
    let process = shop.start("app");
    let import = Import {
        file: FileId::PROGRAM,
        symbol: "zip_seek".into(),
        library: None,
        optional: false,
        is_lazy: true,
    };
    assert_eq!(process.imports(|symbol| symbol.starts_with("zip_")), [import]);
    let zip = process.file(process.find(|name| name == "libzip.so").unwrap());
    assert_eq!(zip.exports(|symbol| symbol.ends_with("level")), ["zip_level"]);
    assert_eq!(zip.wanted_by, Some(FileId::PROGRAM));
    assert!(zip.defines("zip_open") && !zip.defines("zip_close"));
}

#[test]
fn a_setuid_program_of_another_user_ignores_the_variables() {
    let mut shop = shop_with_app(SEEKS, "");
    shop.set("LD_LIBRARY_PATH", "new");
    shop.tool("chmod u+s app");
    assert!(starts(&shop.start("app")));
    let mut environment = shop.environment();
    environment.user = environment.user.map(|user| User { id: user.id + 1, ..user });
    assert!(!starts(&Process::start(Path::new("app"), &environment).unwrap()));
}

/// It needs root, to give the capability and to become another user.
#[test]
#[cfg(feature = "_system-tests")]
fn a_program_with_capabilities_ignores_the_variables_unless_root_starts_it() {
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65534;
    let mut shop = shop_with_app(SEEKS, "");
    shop.set("LD_LIBRARY_PATH", "new");
    shop.tool("chmod -R a+rX .");
    for (capabilities, nobody_can) in
        [("=", true), ("cap_net_raw+i", true), ("cap_net_raw+p", false), ("cap_net_raw+ep", false)]
    {
        shop.tool(&format!("setcap {capabilities} app"));
        assert!(starts(&shop.start("app")));
        let mut real = std::process::Command::new(shop.path("app"));
        real.envs(&shop.variables).current_dir(&shop.folder).uid(NOBODY).gid(NOBODY);
        let mut environment = shop.environment();
        environment.user = environment.user.map(|user| User { id: NOBODY, group: NOBODY, ..user });
        let model = starts(&Process::start(Path::new("app"), &environment).unwrap());
        assert_eq!(
            (real.output().unwrap().status.success(), model),
            (nobody_can, nobody_can),
            "{capabilities}"
        );
    }
}

#[test]
fn a_program_that_cannot_be_started_or_modelled_says_why() {
    let mut shop = Workshop::new();
    shop.program("app", EMPTY, "");
    shop.program("orphan", EMPTY, "-Wl,--dynamic-linker,/absent/ld.so");
    shop.library("loader.so", OLD, "");
    shop.program("odd", EMPTY, "-Wl,--dynamic-linker,loader.so");
    shop.write("script", "#!/bin/sh\n");
    let mut bytes = std::fs::read(shop.path("app")).unwrap();
    shop.write("unmarked", &bytes);
    // This byte is the architecture, and 21 is that of 64-bit PowerPC.
    bytes[18] = 21;
    shop.write("foreign", bytes);
    for (program, impact, words) in [
        ("orphan", Impact::Failure, "orphan needs the dynamic loader /absent/ld.so, which does not exist."),
        ("odd", Impact::Unknown, "odd is started by ~/loader.so, a loader whose rules"),
        ("script", Impact::Unknown, "script is a script"),
        ("foreign", Impact::Failure, "foreign is built for powerpc64, and this machine is"),
        ("absent", Impact::Failure, "~/absent does not exist."),
    ] {
        let failure = shop.model(program).err().unwrap();
        assert_eq!(failure.impact, impact, "{program}");
        assert!(shop.words(&[failure]).starts_with(words), "{program}");
    }
    assert_eq!(shop.model("unmarked").unwrap().problems()[0].kind, FailureKind::NotExecutable);
    shop.set("LD_AUDIT", "loader.so");
    assert_eq!(shop.model("app").unwrap().problems()[0].impact, Impact::Unknown);
}

#[test]
fn a_static_program_has_no_libraries() {
    let shop = Workshop::new();
    for option in ["-static", "-static-pie"] {
        shop.program("app", EMPTY, option);
        assert_eq!(shop.start("app").files().len(), 1);
    }
}

#[test]
fn later_loads_have_little_room_for_static_thread_local_storage() {
    let mut shop = Workshop::new();
    shop.program("app", include_str!("opener.c"), "-ldl");
    let source = r#"static __thread char bytes[1200] __attribute__((tls_model("initial-exec")));
        char *get(void) { return bytes; }"#;
    let names = ["./first.so", "./second.so"];
    for name in names {
        shop.library(name, source, "");
    }
    for (variable, value, loaded) in [
        ("NONE", "", 1),
        ("LD_PRELOAD", names[1], 2),
        ("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=2048", 2),
    ] {
        shop.variables.clear();
        shop.set(variable, value);
        let real = shop.run("app", &["-1", names[0], "2", "-1", names[1], "2"].map(String::from)).stdout;
        assert_eq!(String::from_utf8_lossy(&real).matches("load done").count(), loaded);
        let mut process = shop.start("app");
        assert_eq!(names.iter().filter_map(|name| process.load(&Load::new(name)).file).count(), loaded);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_can_need_a_newer_processor() {
    let shop = Workshop::new();
    shop.program("app", EMPTY, "-Wl,-z,x86-64-v4");
    shop.start("app");
    let mut environment = shop.environment();
    environment.cpu.levels = vec!["x86-64-v2"];
    assert_eq!(
        shop.words(Process::start(Path::new("app"), &environment).unwrap().problems()),
        "app is built for x86-64-v4, and this machine is x86-64-v2. Use a build of app for x86-64-v2."
    );
}

#[test]
fn a_librarys_segments_must_be_aligned_for_the_machines_pages() {
    let shop = shop_with_app(SEEKS, "-Wl,-rpath,$ORIGIN/new");
    for (linked_for, works) in [(4096, true), (256, false)] {
        let options = format!("-Wl,-z,max-page-size={linked_for},-z,common-page-size={linked_for}");
        shop.library("new/libzip.so", NEW, &options);
        assert_eq!(starts(&shop.start("app")), works);
    }
    shop.library("new/libzip.so", NEW, "-Wl,-z,max-page-size=4096");
    let environment = Environment { page_size: 65536, ..shop.environment() };
    let process = Process::start(Path::new("app"), &environment).unwrap();
    assert!(
        shop.words(process.problems()).contains("libzip.so (found through the RUNPATH of app) has segments")
    );
}
