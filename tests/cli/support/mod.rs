//! A scratch machine to run the binary on, and the drivers, files and environments that tests put in it.

mod binaries;
pub mod fleet;
pub mod hosts;
mod mocks;
mod packages;
mod python;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub use binaries::*;
pub use packages::*;
pub use python::*;
use serde_json::Value;
use tempfile::TempDir;

pub use crate::common::*;

/// The path of the gpugate binary that cargo built for the tests.
pub const BINARY: &str = env!("CARGO_BIN_EXE_gpugate");

/// An empty working folder and environment, with no driver until one is added: whatever the real
/// machine has is hidden behind libraries that do not load, an empty ICD folder and an empty system tree.
pub struct Sandbox {
    folder: TempDir,
    environment: Vec<(OsString, OsString)>,
}

impl Sandbox {
    pub fn new() -> Self {
        // The anonymizer may take a random name such as `.tmp51oR90` for a public one, but never one with this prefix.
        let folder = TempDir::with_prefix("sandbox-").unwrap();
        let sandbox = Self { folder, environment: Vec::new() };
        for folder in ["vendors", "root", "home"] {
            fs::create_dir(sandbox.path(folder)).unwrap();
        }
        for library in [
            "libcuda.so.1",
            "libnvidia-ml.so.1",
            "libnvidia-opencl.so.1",
            "libamdocl64.so",
            "libamdhip64.so.7",
            "libamdhip64.so.6",
            "libamdhip64.so.5",
            "libamdhip64.so",
            "libhsa-runtime64.so.1",
            "libOpenCL.so.1",
            "libvulkan.so.1",
        ] {
            sandbox.write(&format!("lib/{library}"), "");
        }
        let binary_folder = Path::new(BINARY).parent().unwrap().display();
        let path = format!("{binary_folder}:{}", std::env::var("PATH").unwrap());
        let folders = [
            ("LD_LIBRARY_PATH", "lib"),
            ("OCL_ICD_VENDORS", "vendors"),
            ("GPUGATE_SYSROOT", "root"),
            ("HOME", "home"),
            ("ROCM_PATH", "rocm"),
        ];
        let mut sandbox = sandbox.env("PATH", path);
        for (variable, folder) in folders {
            let folder = sandbox.path(folder);
            sandbox = sandbox.env(variable, folder);
        }
        sandbox
    }

    /// Sets a variable for every command in the sandbox.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Sets several variables for every command in the sandbox.
    pub fn envs(mut self, variables: &[(&str, &str)]) -> Self {
        self.environment.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Writes a file in the sandbox, and makes its folders.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // It may be a link to a mock that other tests share.
        let _ = fs::remove_file(&path);
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Prepares `program` to run in the sandbox, where `gpugate` is on `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().envs(self.environment.iter().cloned());
        command
    }

    /// Runs gpugate in the sandbox.
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.run_with_input(arguments, b"")
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Run {
        Run::of(self.command(BINARY).args(arguments), input)
    }

    /// Runs a bash script in the sandbox.
    pub fn shell(&self, script: &str) -> Run {
        Run::of(self.command("bash").args(["-c", script]), b"")
    }

    /// Writes `profile.toml` and `machine.json`, and runs `check` on them.
    pub fn judge(&self, profile: &str, snapshot: &Value, flags: &[&str]) -> Run {
        self.write("profile.toml", profile).write("machine.json", snapshot.to_string());
        self.run(&[&["check", "profile.toml", "--from", "machine.json"], flags].concat())
    }
}

/// Runs `check` with a profile's TOML on a snapshot, in an empty sandbox.
pub fn judge(profile: &str, snapshot: &Value) -> Run {
    Sandbox::new().judge(profile, snapshot, &[])
}

/// Runs gpugate with these arguments on a pasted text, which it reads through `--from -`.
pub fn run_on_text(arguments: &[&str], text: &str) -> Run {
    Sandbox::new().run_with_input(&[arguments, &["--from", "-"]].concat(), text.as_bytes())
}

impl Run {
    /// Runs a command to its end, with `input` as its stdin.
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let started = Instant::now();
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // The program may stop reading early.
            scope.spawn(move || stdin.write_all(input).is_ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            took: started.elapsed(),
        }
    }
}
