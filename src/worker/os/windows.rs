//! Process control and the facts about the host on Windows.

use std::ffi::{OsString, c_void};
use std::fs::File;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::{io, ptr, thread};

use windows_registry::LOCAL_MACHINE;
use windows_sys::Win32::Devices::DeviceAndDriverInstallation::{
    CM_GETIDLIST_FILTER_ENUMERATOR, CM_GETIDLIST_FILTER_PRESENT, CM_Get_Device_ID_List_SizeW,
    CM_Get_Device_ID_ListW, CR_SUCCESS,
};
use windows_sys::Win32::Foundation::{self, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Diagnostics::Debug::{
    SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SEM_NOOPENFILEERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT,
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_JOB_MEMORY,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, GetModuleFileNameW,
    GetModuleHandleExW, SetDllDirectoryW,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, GetCurrentProcess, TerminateProcess};
use windows_sys::core::BOOL;
use windows_version::OsVersion;

/// The length of the longest path in UTF-16 units, with its final NUL.
const LONGEST_PATH: u32 = 32_768;
const FIRST_WINDOWS_11_BUILD: u32 = 22_000;

/// Puts `process` in a new job, whose members end when the returned handle closes, as it does
/// however this process ends. It fails inside a sandbox whose own job allows no other.
fn confine(process: HANDLE, more_limits: JOB_OBJECT_LIMIT) -> Option<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | more_limits;
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: a new job's handle has no other owner, and `limits` is the struct that `class` names.
    unsafe {
        let raw = CreateJobObjectW(ptr::null(), ptr::null());
        let job = (!raw.is_null()).then(|| OwnedHandle::from_raw_handle(raw))?;
        let confined = SetInformationJobObject(raw, class, (&raw const limits).cast(), size) != 0
            && AssignProcessToJobObject(raw, process) != 0;
        confined.then_some(job)
    }
}

/// Keeps this process's streams from its children. A new process gets every inheritable handle, whatever its own
/// streams are, and would hold the caller's pipes open. A `Command` that is meant to share a stream passes a copy.
fn keep_streams_private() {
    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: takes no pointer, and merely fails if there is no such stream.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// A child and every helper that its drivers start, held together in one job.
pub(crate) struct ProcessGroup {
    child: Child,
    job: Option<OwnedHandle>,
}

/// Starts a command in a new job.
pub(crate) fn spawn(mut command: Command) -> io::Result<ProcessGroup> {
    keep_streams_private();
    // A hidden console of its own puts the child out of reach of Ctrl-C, and no window opens under an installer.
    let child = command.creation_flags(CREATE_NO_WINDOW).spawn()?;
    Ok(ProcessGroup { job: confine(child.as_raw_handle(), 0), child })
}

impl ProcessGroup {
    /// Kills the whole job, and does not wait for the driver's teardown.
    pub fn kill(mut self) -> Self {
        self.job.take();
        // This is for a child that could not be put in a job. It fails if the child has ended already.
        let _ = self.child.kill();
        self
    }

    /// Says how the child ended, if it has, in words such as "died of an access violation".
    pub fn exit(&mut self) -> Option<String> {
        let Ok(status) = self.child.try_wait() else { return Some("ended early".to_owned()) };
        Some(describe_exit(status?.code()?))
    }
}

/// Puts an exit status into words. A process that dies of an exception has the exception's code for its status.
fn describe_exit(status: i32) -> String {
    let exception = match status {
        Foundation::STATUS_ACCESS_VIOLATION => "an access violation",
        Foundation::STATUS_ILLEGAL_INSTRUCTION => "an illegal instruction",
        Foundation::STATUS_INTEGER_DIVIDE_BY_ZERO => "a division by zero",
        Foundation::STATUS_STACK_OVERFLOW => "a stack overflow",
        Foundation::STATUS_HEAP_CORRUPTION => "heap corruption",
        Foundation::STATUS_BREAKPOINT => "a breakpoint",
        // Despite its name, every `__fastfail` gives this one, and so does `abort`.
        Foundation::STATUS_STACK_BUFFER_OVERRUN => "an abort",
        // Microsoft's compiler raises this one for `throw`. Its bytes are 0xE0 and "msc".
        _ if status.cast_unsigned() == 0xE06D_7363 => "an uncaught C++ exception",
        // Any other exception's code is negative too. A small negative number comes from a driver's
        // `exit(-1)` instead.
        ..-0xFFFF => "an exception",
        _ => return format!("exited early with status {status}"),
    };
    format!("died of {exception} ({status:#010X})")
}

/// Returns the pipe through which a child answers, which is its standard input.
pub(crate) fn channel_to_parent() -> io::Result<File> {
    Ok(File::from(io::stdin().as_handle().try_clone_to_owned()?))
}

/// Counts how many more files this process can open, up to `most`. Windows allows a process millions of handles.
pub(crate) fn spare_files(most: usize) -> usize {
    most
}

/// Prepares a child for its job, and sees to it that a driver's crash opens no dialog.
pub(crate) fn become_child(_channel: &File) -> io::Result<()> {
    keep_streams_private();
    // SAFETY: neither call takes a pointer.
    let this_process = unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
        GetCurrentProcess()
    };
    // Windows looks for a DLL in the working folder too. Where a driver is not installed, that would run a
    // file of the same name from a cloned repository. An empty name takes that folder out of the search.
    // SAFETY: the argument is a string that ends in NUL.
    unsafe { SetDllDirectoryW([0_u16].as_ptr()) };
    // The parent adds this process to its job only after starting it, perhaps too late to catch a
    // driver's helper. This job comes before any driver, and stays open until this process ends.
    confine(this_process, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION).map(IntoRawHandle::into_raw_handle);
    Ok(())
}

/// Runs `command` and returns its status, which is the nearest that Windows has to `exec`. Killing this process ends
/// the command, but not the processes that the command has started.
pub(crate) fn become_program(command: &mut Command) -> io::Result<i32> {
    /// The command shares the console, so it gets each event too and decides what comes of it.
    extern "system" fn leave_to_command(event: u32) -> BOOL {
        // After any other event, such as a closing console, returning would end this process and
        // with it the command, in the middle of its cleaning up.
        if !matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
            loop {
                thread::park();
            }
        }
        Foundation::TRUE
    }
    // SAFETY: the handler is a static function. A null one would make the command ignore Ctrl-C too.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_command), Foundation::TRUE) };
    keep_streams_private();
    let mut child = command.spawn()?;
    let _job = confine(child.as_raw_handle(), JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK);
    child.wait()?.code().ok_or_else(|| io::Error::other("it ended without a status"))
}

/// Ends this process without the drivers' `DLL_PROCESS_DETACH`, which can crash or hang.
pub(crate) fn exit_at_once() -> ! {
    // SAFETY: nothing is buffered, and no code runs after it.
    unsafe { TerminateProcess(GetCurrentProcess(), 0) };
    std::process::abort()
}

/// Finds the file that `symbol` was loaded from.
pub(crate) fn library_of(symbol: *const c_void) -> Option<PathBuf> {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    let (mut module, mut path) = (ptr::null_mut(), vec![0; LONGEST_PATH as usize]);
    // SAFETY: the address is only compared, and the buffer is as long as the call is told.
    let length = unsafe {
        (GetModuleHandleExW(flags, symbol.cast(), &mut module) != 0)
            .then(|| GetModuleFileNameW(module, path.as_mut_ptr(), LONGEST_PATH))
    };
    Some(OsString::from_wide(path.get(..length.filter(|length| *length > 0)? as usize)?).into())
}

/// Returns the version of Windows with its build, such as `10.0.22631`.
pub(crate) fn kernel_release() -> Option<String> {
    let OsVersion { major, minor, build, .. } = OsVersion::current();
    (major > 0).then(|| format!("{major}.{minor}.{build}"))
}

/// Returns the machine's memory in bytes.
pub(crate) fn physical_memory() -> Option<u64> {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the pointer is to a live struct that states its own size.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.ullTotalPhys)
}

/// Returns the memory limit of the job that this process is in, in bytes, or the largest number if there is none.
pub(crate) fn memory_limit() -> Option<u64> {
    let (mut is_in_job, mut limits) = (0, JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default());
    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: a null handle means the process's own job, and `limits` is the struct that `class` names.
    let is_read = unsafe {
        let current_job = ptr::null_mut();
        IsProcessInJob(GetCurrentProcess(), current_job, &mut is_in_job) != 0
            && (is_in_job == 0
                || QueryInformationJobObject(
                    current_job,
                    class,
                    (&raw mut limits).cast(),
                    size,
                    ptr::null_mut(),
                ) != 0)
    };
    let kinds_of_limit = [
        (JOB_OBJECT_LIMIT_PROCESS_MEMORY, limits.ProcessMemoryLimit),
        (JOB_OBJECT_LIMIT_JOB_MEMORY, limits.JobMemoryLimit),
    ];
    let set =
        kinds_of_limit.into_iter().filter(|(flag, _)| limits.BasicLimitInformation.LimitFlags & flag != 0);
    is_read.then(|| set.map(|(_, bytes)| bytes as u64).min().unwrap_or(u64::MAX))
}

/// Lists the hardware ids and compatible ids of the PCI devices. The registry also remembers devices that were removed,
/// so the configuration manager is asked which are present.
pub(crate) fn pci_ids() -> Option<Vec<String>> {
    let (bus, flags) =
        (windows_sys::core::w!("PCI"), CM_GETIDLIST_FILTER_ENUMERATOR | CM_GETIDLIST_FILTER_PRESENT);
    let mut length = 0;
    // SAFETY: the filter is a static string, and the buffer is as long as the call is told.
    let list = unsafe {
        (CM_Get_Device_ID_List_SizeW(&mut length, bus, flags) == CR_SUCCESS && length > 1).then_some(())?;
        let mut list = vec![0; length as usize];
        (CM_Get_Device_ID_ListW(bus, list.as_mut_ptr(), length, flags) == CR_SUCCESS).then_some(list)?
    };
    let mut ids = Vec::new();
    for instance in String::from_utf16_lossy(&list).split('\0').filter(|instance| !instance.is_empty()) {
        let key = LOCAL_MACHINE.open(format!(r"SYSTEM\CurrentControlSet\Enum\{instance}")).ok()?;
        ids.extend(
            ["HardwareID", "CompatibleIDs"].into_iter().flat_map(|name| key.get_multi_string(name)).flatten(),
        );
    }
    // The list is of use only if some id has a class, by which a GPU is recognised.
    ids.iter().any(|id| id.contains("CC_")).then_some(ids)
}

/// Returns the system's name for people, such as `Windows 11 Pro 24H2`.
pub(crate) fn os_name() -> Option<String> {
    let key = LOCAL_MACHINE.open(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion").ok()?;
    let mut name = key.get_string("ProductName").ok()?;
    // Windows 11 keeps its predecessor's name there.
    if OsVersion::current().build >= FIRST_WINDOWS_11_BUILD {
        name = name.replace("Windows 10", "Windows 11");
    }
    name.extend(key.get_string("DisplayVersion").map(|release| format!(" {release}")));
    Some(name)
}

/// Returns `None`, since Windows has no glibc.
pub(crate) fn glibc_release() -> Option<String> {
    None
}

/// Tells whether this is a Windows container. Only a container's registry has the value `ContainerType`.
pub(crate) fn in_windows_container() -> Option<bool> {
    Some(LOCAL_MACHINE.open(r"SYSTEM\CurrentControlSet\Control").ok()?.get_type("ContainerType").is_ok())
}
