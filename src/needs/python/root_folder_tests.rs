//! Compares the verdict on an environment inside a root folder with what its Python really does under `chroot`.
//!
//! These tests need the right to chroot, a C compiler, and the system's `/usr/bin/python3`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::{PythonTarget, read};
use crate::model::{Impact, Problem, cause};
use crate::needs::{Needs, Setting};
use crate::system::{RootFolder, System};

const LIBRARY: &str = "libcudart.so.12";

/// An extension module that calls the library. It spells out `PyModuleDef`, so that Python's headers are not needed.
const EXTENSION_SOURCE: &str = r#"
    struct { long references; void *head[4]; const char *name; void *rest[7]; } definition = { 1, {0}, "_core" };
    void *PyModuleDef_Init(void *definition);
    int launch(void);
    void *PyInit__core(void) { launch(); return PyModuleDef_Init(&definition); }
"#;

/// A root folder with a copy of the system's Python, and a venv at `/venv` that has the GPU package `fast`.
struct Root {
    /// Holds the root folder. The package's library lies in its subfolder `toolkit`, both here and inside the root.
    scratch: TempDir,
}

impl Root {
    fn new() -> Self {
        let root = Self { scratch: TempDir::new().unwrap() };
        let python = fs::canonicalize("/usr/bin/python3").unwrap();
        let python_name = python.file_name().unwrap().to_str().unwrap();
        root.copy_python(&python, python_name);

        // The interpreter's new path does not exist on this machine, so the link only works inside the root.
        root.write(
            "/venv/pyvenv.cfg",
            "home = /opt/copied-python/bin\ninclude-system-site-packages = false\n",
        );
        symlink(format!("/opt/copied-python/bin/{python_name}"), root.prepare("/venv/bin/python")).unwrap();

        let site = format!("/venv/lib/{python_name}/site-packages");
        root.write(format!("{site}/fast/__init__.py"), "from . import _core\n");
        root.write(format!("{site}/fast-1.0.dist-info/RECORD"), "fast/__init__.py,,\nfast/_core.abi3.so,,\n");
        let library = root.library();
        root.compile("int launch(void) { return 0; }", &root.prepare(&library), &[]);
        fs::create_dir(library.parent().unwrap()).unwrap();
        fs::copy(root.outside(&library), &library).unwrap();
        let runpath = format!("-Wl,-rpath,{}", library.parent().unwrap().display());
        let extension = root.prepare(format!("{site}/fast/_core.abi3.so"));
        root.compile(EXTENSION_SOURCE, &extension, &[library.to_str().unwrap(), &runpath]);
        root
    }

    /// Returns the path of the package's library, which is the same inside the root and on this machine.
    fn library(&self) -> PathBuf {
        self.scratch.path().join("toolkit").join(LIBRARY)
    }

    /// Translates an absolute path inside the root to a path of this machine.
    fn outside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join("root").join(path.as_ref().strip_prefix("/").unwrap())
    }

    /// Makes the folders above a path inside the root, and returns its path on this machine.
    fn prepare(&self, path: impl AsRef<Path>) -> PathBuf {
        let outside = self.outside(path);
        fs::create_dir_all(outside.parent().unwrap()).unwrap();
        outside
    }

    fn write(&self, path: impl AsRef<Path>, text: &str) {
        fs::write(self.prepare(path), text).unwrap();
    }

    /// Copies the interpreter with its shared libraries, and as much of the standard library as it needs to start.
    fn copy_python(&self, python: &Path, name: &str) {
        fs::copy(python, self.prepare(format!("/opt/copied-python/bin/{name}"))).unwrap();
        let linked = String::from_utf8(Command::new("ldd").arg(python).output().unwrap().stdout).unwrap();
        for library in linked.split_whitespace().filter(|word| word.starts_with('/')) {
            fs::copy(library, self.prepare(library)).unwrap();
        }
        for folder in [format!("lib/{name}"), format!("lib/{name}/encodings")] {
            let entries = fs::read_dir(Path::new("/usr").join(&folder)).unwrap().map(Result::unwrap);
            for entry in entries.filter(|entry| entry.path().is_file()) {
                let copy = Path::new("/opt/copied-python").join(&folder).join(entry.file_name());
                fs::copy(entry.path(), self.prepare(copy)).unwrap();
            }
        }
    }

    /// Compiles a shared library, whose soname is the name of its file.
    fn compile(&self, source: &str, output: &Path, arguments: &[&str]) {
        let source_file = self.scratch.path().join("source.c");
        fs::write(&source_file, source).unwrap();
        let soname = format!("-Wl,-soname,{}", output.file_name().unwrap().display());
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", &soname, "-o"]).args([output, &source_file]).args(arguments);
        assert!(compiler.status().unwrap().success());
    }

    /// Imports the package under `chroot`. The error is what Python printed.
    fn import_for_real(&self) -> Result<(), String> {
        let mut chroot = Command::new("chroot");
        chroot
            .arg(self.outside("/"))
            .args(["/venv/bin/python", "-B", "-c", "import fast"])
            .env_remove("LD_LIBRARY_PATH");
        let output = chroot.output().unwrap();
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        }
    }

    /// Reads the venv's needs with `--verify`, which on this machine would allow things to be run.
    fn read_needs(&self) -> Needs {
        let system: Arc<dyn System> = Arc::new(RootFolder::new(&self.outside("/")).unwrap());
        let target = PythonTarget { environment: Some("/venv".into()), ..PythonTarget::default() };
        read(&target, &Setting { is_verifying: true, ..Setting::on(&system) }).unwrap()
    }
}

fn more_than_notes(needs: &Needs) -> Vec<&Problem> {
    needs.problems.iter().filter(|problem| problem.impact > Impact::Note).collect()
}

#[test]
fn a_package_loads_if_the_root_has_its_library() {
    let root = Root::new();
    fs::write(root.library(), "This machine's file at the same path is no library.").unwrap();
    assert_eq!(root.import_for_real(), Ok(()));
    let needs = root.read_needs();
    assert_eq!(more_than_notes(&needs), [] as [&Problem; 0]);
    assert_eq!(needs.devices.len(), 1);
    assert_eq!(needs.devices[0].reason, "fast 1.0 is built for CUDA 12");
}

#[test]
fn a_package_fails_if_only_this_machine_has_its_library() {
    let root = Root::new();
    fs::remove_file(root.outside(root.library())).unwrap();
    assert!(root.library().is_file());
    assert!(root.import_for_real().unwrap_err().contains(LIBRARY));
    let needs = root.read_needs();
    let [problem] = more_than_notes(&needs)[..] else { panic!("{:?}", needs.problems) };
    assert!(problem.is_failure() && problem.is_caused_by(cause::LIBRARY_MISSING), "{problem:?}");
    assert!(problem.message.contains(LIBRARY), "{problem:?}");
}

#[test]
fn a_venv_fails_if_only_this_machine_has_its_interpreter() {
    let root = Root::new();
    fs::remove_file(root.outside("/venv/bin/python")).unwrap();
    symlink(fs::canonicalize("/usr/bin/python3").unwrap(), root.outside("/venv/bin/python")).unwrap();
    root.write("/venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.3\n");
    assert!(root.import_for_real().is_err());
    let needs = root.read_needs();
    let [problem] = more_than_notes(&needs)[..] else { panic!("{:?}", needs.problems) };
    assert!(
        problem.is_failure() && problem.message.contains("it is a link to /usr/bin/python3"),
        "{problem:?}"
    );
}

#[test]
fn nothing_inside_a_root_is_run() {
    let root = Root::new();
    assert!(root.read_needs().trials.is_empty());

    // The same script lies at one path inside the root and on this machine.
    let (script, trace) = (root.scratch.path().join("python3"), root.scratch.path().join("was-run"));
    for copy in [root.prepare(&script), script.clone()] {
        fs::write(&copy, format!("#!/bin/sh\ntouch {}\n", trace.display())).unwrap();
        fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let system: Arc<dyn System> = Arc::new(RootFolder::new(&root.outside("/")).unwrap());
    let target = PythonTarget { environment: Some(script), ..PythonTarget::default() };
    let needs = read(&target, &Setting { is_verifying: true, ..Setting::on(&system) }).unwrap();
    assert_eq!(more_than_notes(&needs)[0].impact, Impact::Unknown);
    assert!(!trace.exists());
}
