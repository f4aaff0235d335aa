//! Process control and the facts about the host on Linux and macOS.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, CString, OsStr, OsString, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Barrier;

/// A child and every helper that its drivers fork, held together in one process group.
pub(crate) struct ProcessGroup(Child);

/// Starts a command as the leader of a new process group.
pub(crate) fn spawn(mut command: Command) -> io::Result<ProcessGroup> {
    command.process_group(0).spawn().map(ProcessGroup)
}

impl ProcessGroup {
    /// Kills the whole group and does not wait for it, since a driver's teardown takes about 40 ms on an H100.
    pub fn kill(self) -> Self {
        if let Ok(group) = libc::pid_t::try_from(self.0.id()) {
            // SAFETY: takes no pointer. The group is the child's own.
            unsafe { libc::killpg(group, libc::SIGKILL) };
        }
        self
    }

    /// Says how the child ended, if it has, in words such as "died of SIGSEGV".
    pub fn exit(&mut self) -> Option<String> {
        // Waiting fails if the caller ignores SIGCHLD, and then the child is gone.
        let Ok(status) = self.0.try_wait() else { return Some("ended early".to_owned()) };
        let status = status?;
        Some(match status.signal() {
            Some(libc::SIGSEGV) => "died of SIGSEGV".to_owned(),
            Some(libc::SIGABRT) => "died of SIGABRT".to_owned(),
            Some(_) => format!("died of {status}"),
            None => format!("exited early with status {}", status.code().unwrap_or_default()),
        })
    }
}

/// Returns the pipe through which a child answers, which is its standard input.
pub(crate) fn channel_to_parent() -> io::Result<File> {
    Ok(File::from(io::stdin().as_fd().try_clone_to_owned()?))
}

/// Prepares a child for its job, and sees to it that it does not outlive the parent.
pub(crate) fn become_child(channel: &File) -> io::Result<()> {
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live value. A driver's crash is expected and wants no core file.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core) };

    // A thread kills this process group once the parent is gone. That is needed because the terminal's Ctrl-C does not
    // reach the group, and a parent that is killed cannot end it. Either way the parent's end of the pipe closes, and
    // `poll` reports that: Linux always does, and macOS only if `events` names something to watch for.
    let mut pipe = libc::pollfd { fd: channel.as_raw_fd(), events: libc::POLLHUP, revents: 0 };
    // Starting a thread takes the dynamic loader's lock, which a driver holds for as long as its
    // constructor hangs. So no driver is loaded before the thread runs.
    static WATCHING: Barrier = Barrier::new(2);
    let watch = move || {
        WATCHING.wait();
        // SAFETY: `pipe` is one live `pollfd`.
        while unsafe { libc::poll(&mut pipe, 1, -1) } < 1 {}
        // `POLLNVAL` means that the descriptor was closed in this process, which says nothing about the parent.
        if pipe.revents & libc::POLLNVAL == 0 {
            // SAFETY: takes no pointer. Only a group that this process leads can have its id.
            unsafe { libc::killpg(libc::getpid(), libc::SIGKILL) };
        }
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(watch)?;
    WATCHING.wait();
    Ok(())
}

/// Counts how many more files this process can open, up to `most`.
pub(crate) fn spare_files(most: usize) -> usize {
    let open = |_| File::open("/dev/null").map_err(|error| error.raw_os_error());
    // The files are all held open until they have been counted.
    let tries: Vec<_> = (0..most).map(open).collect();
    tries.iter().filter(|file| !matches!(file, Err(Some(libc::EMFILE | libc::ENFILE)))).count()
}

/// Replaces this process with `command`, and so returns only with the reason why it could not.
pub(crate) fn become_program(command: &mut Command) -> io::Result<i32> {
    // This does not use `Command::exec`, whose `execvp` hands a file that the kernel refuses to /bin/sh.
    let program = command.get_program();
    let arguments: Vec<CString> =
        [program].into_iter().chain(command.get_args()).map(c_string).collect::<Result<_, _>>()?;
    let assignments = variable_assignments(command)?;
    let (argv, envp) = (null_terminated(&arguments), null_terminated(&assignments));

    let is_path = program.is_empty() || program.as_bytes().contains(&b'/');
    // An empty list of folders splits into one empty folder, so a path is tried once, as it is.
    let folders =
        if is_path { OsString::new() } else { env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into()) };
    let mut failure = io::Error::from_raw_os_error(libc::ENOENT);
    for folder in env::split_paths(&folders) {
        let path = c_string(folder.join(program).as_os_str())?;
        // SAFETY: the strings outlive the call, and both lists end in a null pointer. Rust ignores
        // SIGPIPE, and the command must not inherit that.
        let error = unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::execve(path.as_ptr(), argv.as_ptr(), envp.as_ptr());
            let error = io::Error::last_os_error();
            libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            error
        };
        match error.raw_os_error() {
            Some(libc::ENOENT | libc::ENOTDIR) => {}
            // The search goes on, since a later folder may have a file that can be run. The error is kept only if this
            // folder does have the file, and not if the folder merely cannot be searched.
            Some(libc::EACCES) if is_path || folder.join(program).exists() => failure = error,
            Some(libc::EACCES) => {}
            _ => return Err(error),
        }
    }
    Err(failure)
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

/// Lists this process's variables, together with those that `command` sets, each as `NAME=value`.
fn variable_assignments(command: &Command) -> io::Result<Vec<CString>> {
    let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
    variables
        .extend(command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))));
    variables.into_iter().map(|(name, value)| c_string(&[name, value].join(OsStr::new("=")))).collect()
}

/// Lists the strings' addresses as `execve` takes them.
fn null_terminated(strings: &[CString]) -> Vec<*const libc::c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
}

/// Ends this process without running the drivers' destructors, which can crash or hang.
pub(crate) fn exit_at_once() -> ! {
    // SAFETY: nothing is buffered, and no code runs after it.
    unsafe { libc::_exit(0) }
}

/// Finds the file that `symbol` was loaded from, past any links.
pub(crate) fn library_of(symbol: *const c_void) -> Option<PathBuf> {
    // SAFETY: all zeros is a valid `Dl_info`; `dladdr` only compares the address; and the name it
    // gives is a C string that lives while the library is loaded.
    let path: Option<PathBuf> = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(symbol, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    };
    path.map(|path| path.canonicalize().unwrap_or(path))
}

/// Returns the kernel's release, as `uname -r` prints it.
pub(crate) fn kernel_release() -> Option<String> {
    // SAFETY: all zeros is a valid `utsname`, and `uname` leaves a C string in each field.
    unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        (libc::uname(&mut names) == 0)
            .then(|| CStr::from_ptr(names.release.as_ptr()).to_string_lossy().into_owned())
    }
}

/// Returns the machine's memory in bytes.
pub(crate) fn physical_memory() -> Option<u64> {
    // SAFETY: takes no pointer.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    u64::try_from(pages).ok()?.checked_mul(size.try_into().ok()?)
}

/// Returns the limit on this process's address space in bytes, or the largest number if there is none.
pub(crate) fn memory_limit() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live struct.
    let is_read = unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) } == 0;
    #[allow(clippy::unnecessary_cast, reason = "it has 32 bits on some systems")]
    is_read.then_some(if limit.rlim_cur == libc::RLIM_INFINITY { u64::MAX } else { limit.rlim_cur as u64 })
}

/// Returns the system's name for people, from a line such as `PRETTY_NAME="Ubuntu 24.04.1 LTS"`.
pub(crate) fn os_name() -> Option<String> {
    if cfg!(target_os = "macos") {
        return Some("macOS".to_owned());
    }
    let release = ["/etc/os-release", "/usr/lib/os-release"]
        .into_iter()
        .find_map(|path| std::fs::read_to_string(path).ok())?;
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="))?;
    Some(name.trim_matches(['"', '\'']).to_owned())
}

/// Returns the version of the glibc that this process runs with.
#[cfg(target_env = "gnu")]
pub(crate) fn glibc_release() -> Option<String> {
    // SAFETY: it returns a static C string.
    Some(unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy().into_owned())
}

/// A build for another C library cannot tell whether glibc is installed as well.
#[cfg(not(target_env = "gnu"))]
pub(crate) fn glibc_release() -> Option<String> {
    None
}
