//! Everything outside a program that decides which libraries it gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::cpu::Cpu;
use super::privileges;
use crate::text::Glob;

#[derive(Clone, Debug)]
pub(crate) struct Environment {
    /// On Windows the names are in capitals.
    pub variables: BTreeMap<String, OsString>,
    /// Must be absolute.
    pub working_folder: PathBuf,
    /// Stands for `/` in the system's own paths: the interpreter, the files in `/etc`, the folders
    /// and files that those list, and the default folders. Paths in tags and variables stay as they are.
    pub root: PathBuf,
    /// As in `std::env::consts::ARCH`.
    pub architecture: String,
    pub cpu: Cpu,
    /// In bytes. Some Arm kernels have pages of 16 or 64 KiB, for which not every library is linked.
    pub page_size: u64,
    /// The user and group who start the program, which decide whether its setuid bits and capabilities count.
    pub user: Option<(u32, u32)>,
    /// `None` on other systems.
    pub windows: Option<WindowsSystem>,
    pub provided: Vec<Provided>,
}

/// A library that will be installed where the program runs, whatever this system has. A copy that
/// a tag or variable leads to still comes first, as it would there.
#[derive(Clone, Debug)]
pub(crate) struct Provided {
    pub name: Glob,
    /// Whether it could define a symbol. Asked only for ELF symbols that do not name their library.
    pub defines: fn(&str) -> bool,
}

#[derive(Clone, Debug)]
pub(crate) struct WindowsSystem {
    /// Such as `C:\Windows`.
    pub folder: PathBuf,
    /// In lower case. They, and the DLLs that they import, always come from the system's folder.
    pub known_dlls: Vec<String>,
}

impl WindowsSystem {
    /// The first three are in every process before its imports are looked for.
    pub fn at(folder: PathBuf) -> Self {
        let always = ["ntdll.dll", "kernel32.dll", "kernelbase.dll"].map(str::to_owned);
        Self { folder, known_dlls: always.into_iter().chain(registered_dlls().unwrap_or_default()).collect() }
    }
}

/// The key is from Microsoft's "Dynamic-link library search order".
#[cfg(all(windows, feature = "probe"))]
fn registered_dlls() -> Option<Vec<String>> {
    let key = windows_registry::LOCAL_MACHINE
        .open(r"SYSTEM\CurrentControlSet\Control\Session Manager\KnownDLLs")
        .ok()?;
    let names = key.values().ok()?.filter_map(|(_, value)| String::try_from(value).ok());
    Some(names.map(|name| name.to_lowercase()).filter(|name| name.ends_with(".dll")).collect())
}

#[cfg(not(all(windows, feature = "probe")))]
fn registered_dlls() -> Option<Vec<String>> {
    None
}

#[cfg(target_os = "linux")]
fn page_size() -> u64 {
    rustix::param::page_size() as u64
}

#[cfg(not(target_os = "linux"))]
fn page_size() -> u64 {
    4096
}

impl Environment {
    /// What a child of this process would get.
    pub fn current() -> io::Result<Self> {
        let working_folder = std::env::current_dir()?;
        let variables: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .map(|(name, value)| (if cfg!(windows) { name.to_uppercase() } else { name }, value))
            .collect();
        let windows_folder = variables.get("SYSTEMROOT").map_or(r"C:\Windows".into(), PathBuf::from);
        Ok(Self {
            variables,
            working_folder,
            root: "/".into(),
            architecture: std::env::consts::ARCH.into(),
            cpu: Cpu::current(),
            page_size: page_size(),
            user: privileges::current_user(),
            windows: cfg!(windows).then(|| WindowsSystem::at(windows_folder)),
            provided: Vec::new(),
        })
    }

    /// Empty if it is not set: the loaders make no difference.
    pub(super) fn variable(&self, name: &str) -> &[u8] {
        self.variables.get(name).map_or(&[], |value| value.as_encoded_bytes())
    }

    pub(super) fn system_path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        path.strip_prefix("/").map_or_else(|_| self.absolute(path), |inner| self.root.join(inner))
    }

    pub(super) fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.working_folder.join(path)
    }

    pub(super) fn raises_privileges(&self, program: &Path) -> bool {
        self.user.is_some_and(|user| privileges::are_raised(program, user))
    }
}

/// Paths in tags and variables need not be UTF-8.
pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return text_of(bytes).into();
}

pub(super) fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(super) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
