//! Everything outside a program that decides which libraries it gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::cpu::Cpu;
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
    /// The user and group who start the program, which decide whether its setuid bits take effect.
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
    /// In lower case. They always come from the system's folder.
    pub known_dlls: Vec<String>,
}

impl WindowsSystem {
    /// With the usual `KnownDLLs` of Windows 10 and 11, and the system DLLs that they import.
    pub fn at(folder: PathBuf) -> Self {
        const KNOWN: &str = "\
            advapi32 bcrypt bcryptprimitives cfgmgr32 clbcatq combase comctl32 comdlg32 coml2 crypt32 \
            difxapi gdi32 gdi32full gdiplus imagehlp imm32 kernel32 kernelbase msctf msvcp_win msvcrt \
            normaliz nsi ntdll ole32 oleaut32 psapi rpcrt4 sechost setupapi shcore shell32 shlwapi \
            ucrtbase user32 win32u wintrust wldap32 ws2_32";
        Self { folder, known_dlls: KNOWN.split(' ').map(|name| format!("{name}.dll")).collect() }
    }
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
            user: current_user(),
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

    /// Whether the kernel would have the loader distrust the variables (`AT_SECURE`).
    #[cfg(unix)]
    pub(super) fn raises_privileges(&self, program: &Path) -> bool {
        use std::os::unix::fs::MetadataExt;
        self.user.zip(program.metadata().ok()).is_some_and(|((user, group), file)| {
            (file.mode() & 0o4000 != 0 && file.uid() != user)
                || (file.mode() & 0o2010 == 0o2010 && file.gid() != group)
        })
    }

    #[cfg(not(unix))]
    pub(super) fn raises_privileges(&self, _: &Path) -> bool {
        false
    }
}

#[cfg(unix)]
fn current_user() -> Option<(u32, u32)> {
    use std::os::unix::fs::MetadataExt;
    Path::new("/proc/self").metadata().ok().map(|own| (own.uid(), own.gid()))
}

#[cfg(not(unix))]
fn current_user() -> Option<(u32, u32)> {
    None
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
