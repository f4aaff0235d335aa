//! Builds Windows programs with MinGW, and starts them under Wine and in the model.
//!
//! They need `WINEPREFIX` to name a prefix that is set up. `WINE` names the command if it is not `wine`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::damaged::{spoiled, zero_filled};
use super::workshop::{Workshop, starts};
use crate::loader::environment::WindowsInstallation;
use crate::loader::{Environment, Load, Process, Via};
use crate::model::Impact;

const CC: &str = "x86_64-w64-mingw32-gcc";
const CALLS_ZIP: &str = "int zip(void); int main(void) { return zip(); }";

fn environment(shop: &Workshop) -> Environment {
    let prefix = PathBuf::from(std::env::var_os("WINEPREFIX").expect("WINEPREFIX is set"));
    let mut environment = shop.environment();
    environment.windows = Some(WindowsInstallation::new(prefix.join("drive_c/windows"), Vec::new()));
    environment.variables.insert("PATH".into(), shop.path("path").into());
    environment
}

/// Returns the model's process and the real exit code, which is below 10 if the program started.
fn start(shop: &Workshop, program: &str) -> (Process, i32) {
    let mut wine = Command::new(std::env::var_os("WINE").unwrap_or("wine".into()));
    wine.arg(program)
        .current_dir(&shop.folder)
        .env("WINEDEBUG", "-all")
        .env("WINEDLLOVERRIDES", "winedbg.exe=");
    let code = wine.env("WINEPATH", shop.path("path")).output().unwrap().status.code().unwrap();
    (Process::start(Path::new(program), &environment(shop)).unwrap(), code)
}

/// Builds a DLL whose function `zip` returns `number`.
fn dll(shop: &Workshop, path: &str, number: i32) {
    shop.compile(CC, path, &format!("int zip(void) {{ return {number}; }}"), "-shared");
}

/// Builds `imports.a`, through which a program imports from `dll`. The option `-l` is plain, and `-y` delays the load.
fn import_library(shop: &Workshop, dll: &str, exports: &str, option: &str) {
    shop.write("imports.def", format!("LIBRARY {dll}\nEXPORTS\n{exports}\n"));
    shop.tool(&format!("x86_64-w64-mingw32-dlltool -d imports.def {option} imports.a"));
}

/// Returns the way by which the process got a DLL, if it has it.
fn via(process: &Process, name: &str) -> Option<Via> {
    process.find(|loaded| loaded.eq_ignore_ascii_case(name)).map(|file| process.file(file).via.clone())
}

#[test]
fn folders_are_searched_in_order_whatever_the_letter_case() {
    let shop = Workshop::new();
    import_library(&shop, "zip.dll", "zip", "-l");
    shop.compile(CC, "bin/app.exe", CALLS_ZIP, "imports.a");
    let (process, code) = start(&shop, "bin/app.exe");
    assert!(code > 9 && shop.words(process.problems()).starts_with("app.exe needs zip.dll, which is not in"));
    for (path, number, expected) in [
        ("path/ZIP.DLL", 1, Via::PathVariable),
        ("zip.dll", 2, Via::WorkingFolder),
        ("bin/Zip.dll", 3, Via::ProgramFolder),
    ] {
        dll(&shop, path, number);
        let (process, code) = start(&shop, "bin/app.exe");
        assert_eq!((code, via(&process, "zip.dll"), process.problems()), (number, Some(expected), &[][..]));
    }

    // A DLL for Arm ends the search, but a 32-bit one is passed over.
    let mut bytes = std::fs::read(shop.path("bin/Zip.dll")).unwrap();
    let header = usize::from(bytes[0x3c]);
    bytes[header + 4..header + 6].copy_from_slice(&0xaa64_u16.to_le_bytes());
    shop.write("bin/Zip.dll", bytes);
    let (process, code) = start(&shop, "bin/app.exe");
    assert!(code > 9 && shop.words(process.problems()).contains("is built for aarch64"));
    shop.compile(CC, "narrow.o", "int zip(void) { return 6; }", "-m32 -c");
    shop.write("narrow.ld", "SECTIONS { .text 0x10001000 : { *(.text) } /DISCARD/ : { *(*) } }");
    shop.tool("x86_64-w64-mingw32-ld -m i386pe -T narrow.ld --shared narrow.o -o bin/Zip.dll");
    let (process, code) = start(&shop, "bin/app.exe");
    assert_eq!((code, via(&process, "zip.dll")), (2, Some(Via::WorkingFolder)));

    shop.write("bin/Zip.dll", "");
    let (process, code) = start(&shop, "bin/app.exe");
    assert!(code > 9 && !starts(&process));
}

#[test]
fn a_missing_export_or_forwarded_dll_is_fatal() {
    let shop = Workshop::new();
    import_library(&shop, "zip.dll", "zip", "-l");
    shop.compile(CC, "app.exe", CALLS_ZIP, "imports.a");
    dll(&shop, "path/zip.dll", 7);
    shop.compile(CC, "zip.dll", "int tar(void) { return 0; }", "-shared");
    // Wine starts the program and fails at the call, where Windows refuses to start it.
    let (process, code) = start(&shop, "app.exe");
    let words = "app.exe needs zip, which ~/zip.dll (found through the program's folder) does not define.";
    assert!(code != 7 && shop.words(process.problems()).starts_with(words));
    assert_eq!(process.good_copy(&process.problems()[0], &[]).unwrap().via, Via::PathVariable);

    shop.write("forward.def", "EXPORTS\nzip = real.zip\n");
    shop.compile(CC, "zip.dll", "", "-shared forward.def");
    let (process, code) = start(&shop, "app.exe");
    assert!(code != 4 && shop.words(process.problems()).starts_with("zip.dll needs real.dll"));
    dll(&shop, "real.dll", 4);
    let (process, code) = start(&shop, "app.exe");
    assert!(code == 4 && starts(&process));
}

#[test]
fn api_sets_lead_to_system_dlls() {
    let shop = Workshop::new();
    let source = "int _getpid(void); int main(void) { return !_getpid(); }";
    for (name, exists) in
        [("api-ms-win-crt-runtime-l1-1-0.dll", true), ("api-ms-win-absent-l1-1-0.dll", false)]
    {
        import_library(&shop, name, "_getpid", "-l");
        shop.compile(CC, "app.exe", source, "imports.a");
        let (process, code) = start(&shop, "app.exe");
        assert_eq!((code == 0, starts(&process)), (exists, exists));
        assert_eq!(via(&process, "ucrtbase.dll"), exists.then_some(Via::ApiSet));
    }
}

#[test]
fn a_manifest_adds_a_private_assembly() {
    let shop = Workshop::new();
    let identity = r#"<assemblyIdentity type="win32" name="app.shared" version="1.0.0.0"/>"#;
    let assembly = |inner: &str| {
        format!(
            r#"<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0">{inner}</assembly>"#
        )
    };
    shop.write(
        "app.xml",
        assembly(&format!("<dependency><dependentAssembly>{identity}</dependentAssembly></dependency>")),
    );
    shop.write("app.shared/app.shared.manifest", assembly(&format!(r#"{identity}<file name="zip.dll"/>"#)));
    shop.write("app.rc", "1 24 app.xml\n");
    shop.tool("x86_64-w64-mingw32-windres app.rc manifest.o");
    dll(&shop, "app.shared/zip.dll", 5);
    shop.compile(CC, "app.exe", CALLS_ZIP, "manifest.o app.shared/zip.dll");
    let (process, code) = start(&shop, "app.exe");
    assert_eq!((code, via(&process, "zip.dll")), (5, Some(Via::Manifest)));
}

#[test]
fn a_delay_loaded_dll_only_warns() {
    let shop = Workshop::new();
    import_library(&shop, "zip.dll", "zip", "-y");
    let source = "int zip(void); int main(int n, char **v) { return n > 1 && zip(); }";
    shop.compile(CC, "app.exe", source, "imports.a");
    // GNU ld leaves the directory of delayed imports empty, where Microsoft's linker fills it in.
    let symbols = Command::new("x86_64-w64-mingw32-nm").arg(shop.path("app.exe")).output().unwrap().stdout;
    let symbols = String::from_utf8(symbols).unwrap();
    let line = symbols.lines().find(|line| line.contains("DELAY_IMPORT_DESCRIPTOR")).unwrap();
    let address = u64::from_str_radix(&line[..16], 16).unwrap() - 0x1_4000_0000;
    let mut bytes = std::fs::read(shop.path("app.exe")).unwrap();
    let directory = usize::from(bytes[0x3c]) + 24 + 112 + 8 * 13;
    bytes[directory..directory + 8].copy_from_slice(&(address | 32 << 32).to_le_bytes());
    shop.write("app.exe", bytes);

    let (process, code) = start(&shop, "app.exe");
    let impacts: Vec<Impact> = process.problems().iter().map(|failure| failure.impact).collect();
    assert_eq!((code, impacts), (0, vec![Impact::Warning]));
    assert!(process.imports(|symbol| symbol == "zip")[0].optional);
    dll(&shop, "zip.dll", 0);
    assert_eq!(start(&shop, "app.exe").0.problems(), []);
}

#[test]
fn pythons_search_leaves_out_path_and_damage_never_panics() {
    let shop = Workshop::new();
    dll(&shop, "path/zip.dll", 0);
    shop.compile(
        CC,
        "site/module.pyd",
        "int zip(void); int run(void) { return zip(); }",
        "-s -shared path/zip.dll",
    );
    shop.compile(CC, "bin/app.exe", "int main(void) { return 0; }", "");
    let process = Process::start(Path::new("bin/app.exe"), &environment(&shop)).unwrap();
    let loads = |name: &str, dll_folders| {
        process.clone().load(&Load { dll_folders, ..Load::new(shop.path(name)) }).file.is_some()
    };
    assert!(loads("site/module.pyd", None));
    assert!(!loads("site/module.pyd", Some(Vec::new())));
    assert!(loads("site/module.pyd", Some(vec![shop.path("path")])));

    let (good, mut rng) = (std::fs::read(shop.path("site/module.pyd")).unwrap(), fastrand::Rng::with_seed(1));
    let refused = (0..2000).filter(|index| {
        shop.write(&format!("{index}.dll"), spoiled(&good, good.len(), &mut rng));
        !loads(&format!("{index}.dll"), None)
    });
    assert!((50..1900).contains(&refused.count()));
}

#[test]
fn a_file_that_dies_of_its_zero_filled_tail_never_passes() {
    let shop = Workshop::new();
    shop.compile(CC, "whole/zip.dll", "int last = 7; int zip(void) { return last; }", "-shared -s");
    shop.compile(CC, "whole/app.exe", CALLS_ZIP, "whole/zip.dll -s");
    for name in ["zip.dll", "app.exe"] {
        shop.tool("cp whole/zip.dll whole/app.exe .");
        let bytes = std::fs::read(shop.path(name)).unwrap();
        let mut passed = 0;
        for cut in (0..bytes.len()).step_by(bytes.len() / 100) {
            shop.write(name, zero_filled(&bytes, cut));
            if Process::start(Path::new("app.exe"), &environment(&shop)).is_ok_and(|process| starts(&process))
            {
                assert_eq!(start(&shop, "app.exe").1, 7, "{name} from byte {cut}");
                passed += 1;
            }
        }
        // Only the padding of the last section can go.
        assert!((1..10).contains(&passed), "{name}: {passed}");
    }
}
