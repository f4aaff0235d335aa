//! The system's own settings, in a small root with a cache that the real `ldconfig` wrote.

use std::path::{Path, PathBuf};

use super::workshop::{Workshop, starts};
use crate::loader::{Environment, Process, Via};

/// Each copy of the library makes the program exit with its position here.
const COPIES: [&str; 4] = ["opt/zip", "opt/zip/glibc-hwcaps/x86-64-v2", "opt/zip/tls", "preloaded"];

fn root() -> Workshop {
    let shop = Workshop::new();
    for (index, folder) in COPIES.iter().enumerate() {
        shop.library(&format!("{folder}/libzip.so.1"), &format!("int zip(void) {{ return {index}; }}"), "");
    }
    shop.program("app", "int zip(void); int main(void) { return zip(); }", "opt/zip/libzip.so.1");
    for file in &shop.model("app").unwrap().files()[1..] {
        let path = file.path.to_str().unwrap();
        shop.copy(path, &path[1..]);
    }
    shop.write("etc/ld.so.conf", "/opt/zip\n");
    shop
}

fn model(shop: &Workshop) -> Option<(PathBuf, Via)> {
    let environment = Environment { root: shop.folder.clone(), ..shop.environment() };
    let process = Process::start(Path::new("app"), &environment).unwrap();
    let zip = process.file(process.find(|name| name == "libzip.so.1").filter(|_| starts(&process))?);
    Some((zip.path.parent().unwrap().strip_prefix(&shop.folder).unwrap().into(), zip.via.clone()))
}

/// Changes the root step by step, and calls `check` with the setting that should now decide.
fn each_state(check: impl Fn(&Workshop, Option<Via>)) {
    let shop = root();
    check(&shop, None);
    for format in ["new", "compat"] {
        shop.tool(&format!("/sbin/ldconfig -r . -c {format}"));
        check(&shop, Some(Via::Cache));
    }
    shop.tool("rm -r opt/zip/glibc-hwcaps");
    shop.tool("/sbin/ldconfig -r .");
    check(&shop, Some(Via::Cache));
    // ldconfig 2.36 crashes on writing the old format if there are any such subfolders.
    shop.tool("rm -r opt/zip/tls");
    for format in ["old", "new"] {
        shop.tool(&format!("/sbin/ldconfig -r . -c {format}"));
        check(&shop, Some(Via::Cache));
    }
    shop.tool("truncate -s 60 etc/ld.so.cache");
    check(&shop, None);
    shop.write("etc/ld.so.preload", "# opt/zip/libzip.so.1\n\tpreloaded/libzip.so.1\n");
    check(&shop, Some(Via::PreloadFile));
}

#[test]
fn the_cache_counts_and_its_configuration_does_not() {
    each_state(|shop, via| assert_eq!(model(shop).map(|(_, via)| via), via));
}

/// It needs the right to chroot.
#[test]
#[cfg(feature = "_system-tests")]
fn the_real_loader_takes_the_same_copy() {
    each_state(|shop, _| {
        let status =
            std::process::Command::new("chroot").arg(&shop.folder).arg("/app").output().unwrap().status;
        let real = status.code().and_then(|code| COPIES.get(code as usize)).map(PathBuf::from);
        assert_eq!(model(shop).map(|(folder, _)| folder), real);
    });
}
