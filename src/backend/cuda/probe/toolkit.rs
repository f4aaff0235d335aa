//! Reads the versions of the CUDA toolkit's compiler and runtime library, which a machine need not have.

#![allow(unsafe_code, reason = "calls into the CUDA runtime")]

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::api::unpack_version;
use super::queries::ToolkitQuery;
use crate::model::{Reading, Value, Version};
use crate::worker::Loaded;

/// The names of the runtime library, with the newest first.
const RUNTIMES: &[&str] = if cfg!(windows) {
    &["cudart64_13.dll", "cudart64_12.dll", "cudart64_110.dll", "cudart64_102.dll", "cudart64_101.dll"]
} else {
    &[
        "libcudart.so.13",
        "libcudart.so.12",
        "libcudart.so.11.0",
        "libcudart.so.10.2",
        "libcudart.so.10.1",
        "libcudart.so",
    ]
};

/// Answers a query. The reading is absent if that part of the toolkit is not installed, and `None` if it does not answer.
pub(super) fn read(query: ToolkitQuery) -> Option<Reading> {
    match query {
        ToolkitQuery::Compiler => compiler_release(),
        ToolkitQuery::Runtime => runtime_version(),
    }
}

/// Looks for nvcc on `PATH`, and then in the toolkit's usual homes.
fn find_nvcc() -> Option<PathBuf> {
    let on_path =
        env::var_os("PATH").into_iter().flat_map(|path| env::split_paths(&path).collect::<Vec<_>>());
    let homes =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).chain(["/usr/local/cuda".into()]);
    let folders = on_path
        .chain(homes.map(|home| PathBuf::from(home).join("bin")))
        .filter(|folder| folder.is_absolute());
    let name = format!("nvcc{}", env::consts::EXE_SUFFIX);
    folders.map(|folder| folder.join(&name)).find(|nvcc| nvcc.is_file())
}

/// Runs `nvcc --version`, and reads its line `Cuda compilation tools, release 13.0, V13.0.88`.
fn compiler_release() -> Option<Reading> {
    let Some(nvcc) = find_nvcc() else { return Some(Reading::Absent) };
    let output = Command::new(nvcc).arg("--version").stdin(Stdio::null()).output().ok()?;
    let release = Version::find_in(String::from_utf8_lossy(&output.stdout).split_once(", release ")?.1)?;
    Some(Value::Version(release).into())
}

fn runtime_version() -> Option<Reading> {
    let Some(runtime) = RUNTIMES.iter().find_map(|name| Loaded::open(name).ok()) else {
        return Some(Reading::Absent);
    };
    let mut version = 0;
    // SAFETY: the type is that of `cuda_runtime_api.h`.
    let code = unsafe {
        runtime.function::<unsafe extern "system" fn(*mut i32) -> i32>("cudaRuntimeGetVersion")?(&mut version)
    };
    if code != 0 {
        return None;
    }
    unpack_version(version).map(Reading::Known)
}
