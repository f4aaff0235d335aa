//! Everything outside a program that decides which libraries it gets.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::system::{Processor, System, User, Variables};
use crate::text::Glob;

/// The conditions under which a program is started. They begin as a system's own, and a caller may change them.
#[derive(Clone, Debug)]
pub(crate) struct Environment {
    /// The system that holds the program and its libraries.
    pub system: Arc<dyn System>,
    pub variables: Variables,
    /// The absolute path of the folder that the program starts in.
    pub working_folder: PathBuf,
    /// The processor's architecture, as in `std::env::consts::ARCH`.
    pub architecture: String,
    pub cpu: CpuFeatures,
    /// The size of a memory page in bytes. Not every library is linked for the larger pages of some Arm kernels.
    pub page_size: u64,
    /// The account that starts the program, which decides whether its setuid bits and capabilities count.
    pub user: Option<User>,
    /// The installation of Windows, if the system is Windows.
    pub windows: Option<WindowsInstallation>,
    /// The libraries that are taken to be installed, whether this system has them or not.
    pub provided: Vec<Provided>,
}

/// A library that is taken to be installed where the program will run, whatever this system has. A copy that an RPATH,
/// a RUNPATH or a variable leads to still comes first, as it would on that machine.
#[derive(Clone, Debug)]
pub(crate) struct Provided {
    pub name: Glob,
    /// Tells whether the library could define a symbol. It is asked only about ELF symbols that name no library.
    pub defines: fn(&str) -> bool,
}

/// Where Windows is installed, and which DLLs it never searches for.
#[derive(Clone, Debug)]
pub(crate) struct WindowsInstallation {
    /// The folder that holds `System32`, such as `C:\Windows`.
    pub folder: PathBuf,
    /// The DLLs, in lower case, that always come from the system's folder, as do those that they import.
    pub known_dlls: Vec<String>,
}

impl WindowsInstallation {
    /// Describes the installation in `folder`, whose registry lists `registered_dlls` under `KnownDLLs`.
    pub fn new(folder: PathBuf, registered_dlls: Vec<String>) -> Self {
        // These three are in every process before its imports are looked for.
        let always_loaded = ["ntdll.dll", "kernel32.dll", "kernelbase.dll"].map(str::to_owned);
        Self { folder, known_dlls: always_loaded.into_iter().chain(registered_dlls).collect() }
    }
}

/// The processor's features, as glibc names them. It prefers libraries in subfolders that have these names.
#[derive(Clone, Debug, Default)]
pub(crate) struct CpuFeatures {
    /// The usable subfolders of `glibc-hwcaps`, best first.
    pub levels: Vec<&'static str>,
    /// The value of `$PLATFORM`, where it is not just the name of the architecture.
    pub platform: Option<&'static str>,
    /// The features that named subfolders before glibc 2.37, with their bits in `ld.so.cache`, highest first.
    pub legacy: Vec<(&'static str, u32)>,
}

impl CpuFeatures {
    /// Names the features as glibc's `sysdeps/x86/cpu-features.c` does. glibc has no levels for Arm.
    fn of(processor: Processor) -> Self {
        let Some(level) = processor.x86_level else { return Self::default() };
        let levels = [(4, "x86-64-v4"), (3, "x86-64-v3"), (2, "x86-64-v2")];
        let avx512 = (processor.is_intel && level >= 4).then_some(("avx512_1", 2));
        Self {
            levels: levels.into_iter().filter(|(least, _)| level >= *least).map(|(_, name)| name).collect(),
            platform: (processor.is_intel && level >= 3).then_some("haswell"),
            legacy: avx512.into_iter().chain([("x86_64", 1)]).collect(),
        }
    }
}

impl Environment {
    /// Describes what a child of this process would get.
    #[cfg(any(test, fuzzing))]
    pub fn current() -> io::Result<Self> {
        Self::of(Arc::new(crate::system::ThisMachine))
    }

    /// Describes what a program would get that is started on `system`.
    pub fn of(system: Arc<dyn System>) -> io::Result<Self> {
        let (variables, processor) = (system.variables(), system.processor());
        let windows = (system.os() == "windows").then(|| {
            let folder = variables.get("SYSTEMROOT").map_or(r"C:\Windows".into(), PathBuf::from);
            WindowsInstallation::new(folder, system.known_dlls())
        });
        Ok(Self {
            variables,
            working_folder: system.working_folder()?,
            architecture: processor.architecture.into(),
            cpu: CpuFeatures::of(processor),
            page_size: processor.page_size,
            user: system.user(),
            windows,
            provided: Vec::new(),
            system,
        })
    }

    /// Returns a variable's value, which is empty if it is not set. The loaders treat those two cases alike.
    pub(super) fn variable(&self, name: &str) -> &[u8] {
        self.variables.get(name).map_or(&[], |value| value.as_encoded_bytes())
    }

    /// Returns a variable's value, unless it is empty or not UTF-8.
    pub fn text_of(&self, variable: &str) -> Option<&str> {
        self.variables.get(variable)?.to_str().filter(|value| !value.is_empty())
    }

    /// Returns the same conditions with `folders` in front of the variable that the loader searches.
    pub fn searching_first(&self, folders: &[&Path]) -> Self {
        let (name, separator) = if self.windows.is_some() { ("PATH", ";") } else { ("LD_LIBRARY_PATH", ":") };
        let mut parts: Vec<&OsStr> = folders.iter().map(|folder| folder.as_os_str()).collect();
        parts.extend(
            self.variables.get(name).filter(|value| !value.is_empty()).map(|value| value.as_os_str()),
        );
        let mut changed = self.clone();
        changed.variables.insert(name.to_owned(), parts.join(separator.as_ref()));
        changed
    }

    /// Makes a path absolute, starting at the working folder. Links and `..` stay in it.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.working_folder.join(path)
    }

    /// Tells whether starting the program raises privileges, so that its loader distrusts the variables (`AT_SECURE`).
    /// This follows Linux's `fs/exec.c` and `security/commoncap.c`.
    pub(super) fn raises_privileges(&self, program: &Path) -> bool {
        const SETUID: u32 = 0o4000;
        /// The setgid bit counts only on a file that its group may run.
        const SETGID: u32 = 0o2010;
        let (Some(user), Ok(file)) = (self.user, self.system.metadata(program)) else { return false };
        let changes_ids = (file.mode & SETUID != 0 && file.owner != user.id)
            || (file.mode & SETGID == SETGID && file.group != user.group);
        let raises = (changes_ids && user.may_gain_privileges) || self.gains_capabilities(program, user);
        raises && !self.system.mount_options(program).nosuid
    }

    fn gains_capabilities(&self, program: &Path, user: User) -> bool {
        // Root has every capability already.
        if user.id == 0 {
            return false;
        }
        // The attribute is a `vfs_cap_data`: flags, then the permitted and inheritable sets of the low and the high half.
        let mut attribute = self.system.capability_attribute(program).unwrap_or_default();
        attribute.resize(20, 0);
        let is_effective = attribute[0] & 1 != 0;
        let permits_any = attribute[4..8].iter().chain(&attribute[12..16]).any(|byte| *byte != 0);
        is_effective || (permits_any && user.may_gain_privileges)
    }
}

/// Converts a path from a tag or a variable, which need not be UTF-8.
pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return text_of(bytes).into();
}

pub(super) fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Converts a name from a file to text, replacing whatever is not UTF-8.
pub(super) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
