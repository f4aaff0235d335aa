//! Programs inside a root folder, with a cache that the real `ldconfig` wrote. The tests that run them for real need
//! the right to `chroot`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::workshop::{Workshop, starts};
use crate::loader::{Environment, Process, Via};
use crate::system::RootFolder;

/// The folders that have a copy of the library. Each copy makes the program exit with its position in this list.
const COPIES: [&str; 4] = ["/opt/zip", "/opt/zip/glibc-hwcaps/x86-64-v2", "/opt/zip/tls", "/preloaded"];

const CALLS_ZIP: &str = "int zip(void); int main(void) { return zip(); }";

/// Builds a library at `path` in the workshop, with which [`CALLS_ZIP`] exits with `code`.
fn build_zip(shop: &Workshop, path: &str, code: usize) {
    shop.library(path.trim_start_matches('/'), &format!("int zip(void) {{ return {code}; }}"), "");
}

/// Makes a root that has this machine's loader and C library.
fn root_with_c_library() -> Workshop {
    let root = Workshop::new();
    root.program("app", "int main(void) { return 0; }", "");
    for file in &root.model("app").unwrap().files()[1..] {
        let path = file.path.to_str().unwrap();
        root.copy(path, &path[1..]);
    }
    root
}

/// Starts `/app` in the model. If it starts, returns the path of its `libzip.so.1` and the setting that led there.
fn modelled_zip(root: &Workshop) -> Option<(PathBuf, Via)> {
    let environment = Environment::of(Arc::new(RootFolder::new(&root.folder).unwrap())).unwrap();
    let process = Process::start(Path::new("/app"), &environment).ok().filter(starts)?;
    let zip = process.file(process.find(|name| name == "libzip.so.1")?);
    Some((zip.path.clone(), zip.via.clone()))
}

#[cfg(feature = "_system-tests")]
fn exit_code_under_chroot(root: &Workshop) -> usize {
    let mut chroot = std::process::Command::new("chroot");
    let output = chroot.arg(&root.folder).arg("/app").env_remove("LD_LIBRARY_PATH").output().unwrap();
    output.status.code().unwrap() as usize
}

/// Changes the system's settings step by step, and calls `check` with the one that should now lead to the library.
fn each_state_of_settings(check: impl Fn(&Workshop, Option<Via>)) {
    let root = root_with_c_library();
    for (index, folder) in COPIES.iter().enumerate() {
        build_zip(&root, &format!("{folder}/libzip.so.1"), index);
    }
    root.program("app", CALLS_ZIP, "opt/zip/libzip.so.1");
    root.write("etc/ld.so.conf", "/opt/zip\n");
    check(&root, None);
    for format in ["new", "compat"] {
        root.tool(&format!("/sbin/ldconfig -r . -c {format}"));
        check(&root, Some(Via::Cache));
    }
    root.tool("rm -r opt/zip/glibc-hwcaps");
    root.tool("/sbin/ldconfig -r .");
    check(&root, Some(Via::Cache));
    // ldconfig 2.36 crashes on writing the old format if there are any such subfolders.
    root.tool("rm -r opt/zip/tls");
    for format in ["old", "new"] {
        root.tool(&format!("/sbin/ldconfig -r . -c {format}"));
        check(&root, Some(Via::Cache));
    }
    root.tool("truncate -s 60 etc/ld.so.cache");
    check(&root, None);
    root.write("etc/ld.so.preload", "# opt/zip/libzip.so.1\n\tpreloaded/libzip.so.1\n");
    check(&root, Some(Via::PreloadFile));
}

#[test]
fn the_cache_counts_and_its_configuration_does_not() {
    each_state_of_settings(|root, expected| assert_eq!(modelled_zip(root).map(|(_, via)| via), expected));
}

#[test]
#[cfg(feature = "_system-tests")]
fn the_real_loader_takes_the_same_copy() {
    each_state_of_settings(|root, _| {
        let real =
            COPIES.get(exit_code_under_chroot(root)).map(|folder| Path::new(folder).join("libzip.so.1"));
        assert_eq!(modelled_zip(root).map(|(path, _)| path), real);
    });
}

/// Puts a program into a root, with an absolute RUNPATH that leads to an absolute link. This machine has other files at
/// the same paths. `check` is called with the link if the program should start, and it then exits with 1.
fn each_state_of_absolute_paths(check: impl Fn(&Workshop, Option<&Path>)) {
    let (root, host) = (root_with_c_library(), Workshop::new());
    let (link, target) = (host.path("lib/libzip.so.1"), host.path("store/libzip.so.1"));
    let [link_in_root, target_in_root] = [&link, &target].map(|path| &path.to_str().unwrap()[1..]);
    build_zip(&root, target_in_root, 1);
    root.link(link_in_root, target.to_str().unwrap());
    let runpath = format!("-Wl,--enable-new-dtags,-rpath,{}", link.parent().unwrap().display());
    root.program("bin/app", CALLS_ZIP, &format!("{target_in_root} {runpath}"));
    root.tool("ln -sf /../bin/app app");

    // The root's library is sound, and this machine's are not.
    host.write("lib/libzip.so.1", "");
    host.write("store/libzip.so.1", "");
    assert!(!starts(&root.start("bin/app")));
    check(&root, Some(&link));

    // This machine's libraries are sound, and the root's is gone.
    build_zip(&host, "lib/libzip.so.1", 0);
    build_zip(&host, "store/libzip.so.1", 0);
    root.tool(&format!("rm {target_in_root}"));
    assert!(starts(&root.start("bin/app")));
    check(&root, None);
}

#[test]
fn absolute_paths_and_links_lead_to_the_roots_files() {
    each_state_of_absolute_paths(|root, expected| {
        assert_eq!(modelled_zip(root), expected.map(|link| (link.into(), Via::Runpath("/bin/app".into()))));
    });
}

#[test]
#[cfg(feature = "_system-tests")]
fn absolute_paths_and_links_lead_the_real_loader_to_the_same_files() {
    each_state_of_absolute_paths(|root, _| {
        assert_eq!(exit_code_under_chroot(root), if modelled_zip(root).is_some() { 1 } else { 127 });
    });
}
