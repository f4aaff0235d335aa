//! The machine that gpugate runs on, as a child of this process would find it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

use super::files::{Contents, FileKind, FolderEntry, Metadata};
use super::interface::{Processor, System, User, Variables};

/// The machine that gpugate runs on, with this process's variables, working folder and user.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThisMachine;

impl System for ThisMachine {
    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        fs::metadata(path).map(convert_metadata)
    }

    fn link_metadata(&self, path: &Path) -> io::Result<Metadata> {
        fs::symlink_metadata(path).map(convert_metadata)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        fs::read_link(path)
    }

    fn canonical_path(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(path)
    }

    fn list_folder(&self, folder: &Path) -> io::Result<Vec<FolderEntry>> {
        fs::read_dir(folder)?.map(|entry| convert_entry(&entry?)).collect()
    }

    fn check_listing(&self, folder: &Path) -> io::Result<()> {
        fs::read_dir(folder).map(drop)
    }

    fn contents(&self, file: &Path) -> io::Result<Contents> {
        Ok(Box::new(rawzip::FileReader::from(fs::File::open(file)?)))
    }

    #[cfg(target_os = "linux")]
    fn may_execute(&self, file: &Path) -> bool {
        rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
    }

    #[cfg(not(target_os = "linux"))]
    fn may_execute(&self, _file: &Path) -> bool {
        true
    }

    #[cfg(target_os = "linux")]
    fn may_write_in(&self, folder: &Path) -> bool {
        use rustix::fs::Access;
        rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
    }

    #[cfg(not(target_os = "linux"))]
    fn may_write_in(&self, _folder: &Path) -> bool {
        true
    }

    fn variables(&self) -> Variables {
        env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .map(|(name, value)| (if cfg!(windows) { name.to_uppercase() } else { name }, value))
            .collect()
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        env::var_os(name)
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        env::current_dir()
    }

    #[cfg(target_os = "linux")]
    fn user(&self) -> Option<User> {
        Some(User {
            id: rustix::process::getuid().as_raw(),
            group: rustix::process::getgid().as_raw(),
            may_gain_privileges: !rustix::thread::no_new_privs().unwrap_or(false),
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn user(&self) -> Option<User> {
        None
    }

    fn is_this_machine(&self) -> bool {
        true
    }

    fn gpugate_program(&self) -> Option<PathBuf> {
        env::current_exe().ok()
    }

    fn os(&self) -> &'static str {
        env::consts::OS
    }

    fn processor(&self) -> Processor {
        let x86_level = x86_level();
        Processor {
            architecture: env::consts::ARCH,
            page_size: page_size(),
            x86_level,
            is_intel: x86_level.is_some() && is_intel(),
        }
    }

    #[cfg(unix)]
    fn file_identity(&self, path: &Path) -> io::Result<super::files::FileIdentity> {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).map(|file| super::files::FileIdentity::Numbers(file.dev(), file.ino()))
    }

    #[cfg(target_os = "linux")]
    fn mount_options(&self, file: &Path) -> super::files::MountOptions {
        use rustix::fs::{StatVfsMountFlags as Flags, statvfs};
        let flags = statvfs(file).map_or(Flags::empty(), |mount| mount.f_flag);
        super::files::MountOptions {
            noexec: flags.contains(Flags::NOEXEC),
            nosuid: flags.contains(Flags::NOSUID),
        }
    }

    #[cfg(target_os = "linux")]
    fn capability_attribute(&self, file: &Path) -> Option<Vec<u8>> {
        // The kernel's largest form, `vfs_ns_cap_data`, has 24 bytes.
        let mut attribute = [0u8; 24];
        let len = rustix::fs::getxattr(file, "security.capability", &mut attribute).ok()?;
        Some(attribute[..len].to_vec())
    }

    #[cfg(all(windows, feature = "probe"))]
    fn known_dlls(&self) -> Vec<String> {
        // The key is from Microsoft's "Dynamic-link library search order".
        const KEY: &str = r"SYSTEM\CurrentControlSet\Control\Session Manager\KnownDLLs";
        let Ok(key) = windows_registry::LOCAL_MACHINE.open(KEY) else { return Vec::new() };
        let names = key.values().into_iter().flatten().filter_map(|(_, value)| String::try_from(value).ok());
        names.map(|name| name.to_lowercase()).filter(|name| name.ends_with(".dll")).collect()
    }
}

fn convert_metadata(metadata: fs::Metadata) -> Metadata {
    #[cfg(unix)]
    let (mode, owner, group) = {
        use std::os::unix::fs::MetadataExt;
        (metadata.mode() & 0o7777, metadata.uid(), metadata.gid())
    };
    #[cfg(not(unix))]
    let (mode, owner, group) = (0, 0, 0);
    Metadata { kind: convert_kind(metadata.file_type()), len: metadata.len(), mode, owner, group }
}

fn convert_entry(entry: &fs::DirEntry) -> io::Result<FolderEntry> {
    Ok(FolderEntry { name: entry.file_name(), kind: convert_kind(entry.file_type()?) })
}

fn convert_kind(kind: fs::FileType) -> FileKind {
    if kind.is_file() {
        FileKind::File
    } else if kind.is_dir() {
        FileKind::Folder
    } else if kind.is_symlink() {
        FileKind::Link
    } else {
        FileKind::Special
    }
}

#[cfg(target_os = "linux")]
fn page_size() -> u64 {
    rustix::param::page_size() as u64
}

#[cfg(not(target_os = "linux"))]
fn page_size() -> u64 {
    4096
}

/// Finds the processor's x86-64 level, by the features that glibc's `sysdeps/x86/get-isa-level.h` asks for.
#[cfg(target_arch = "x86_64")]
fn x86_level() -> Option<u8> {
    macro_rules! has {
        ($($feature:tt)+) => { $(std::arch::is_x86_feature_detected!($feature))&&+ };
    }
    let v2 = has!("cmpxchg16b" "popcnt" "sse3" "ssse3" "sse4.1" "sse4.2");
    let v3 = v2 && has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe");
    let v4 = v3 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
    let level = if v4 {
        4
    } else if v3 {
        3
    } else if v2 {
        2
    } else {
        1
    };
    Some(level)
}

#[cfg(not(target_arch = "x86_64"))]
fn x86_level() -> Option<u8> {
    None
}

/// Tells whether Linux says that Intel made the processor. Asking the processor itself, with the `cpuid` instruction,
/// needs `unsafe` in the oldest Rust that we support.
fn is_intel() -> bool {
    static IS_INTEL: LazyLock<bool> = LazyLock::new(|| {
        let start = ThisMachine.read_start(Path::new("/proc/cpuinfo"), 256).unwrap_or_default();
        String::from_utf8_lossy(&start).lines().take(3).any(|line| line.ends_with("GenuineIntel"))
    });
    *IS_INTEL
}
