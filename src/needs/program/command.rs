//! What the system makes of a command: which file it is, and which interpreter a script names.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::loader::is_executable;

/// Programs whose job is to start another, named in their arguments.
const LAUNCHERS: &str = "\
    apptainer bash cargo chrt cmd conda dash docker env fish gdb ionice make micromamba mpiexec mpirun nice \
    nohup numactl pixi podman powershell pwsh setsid sh singularity srun stdbuf strace sudo taskset time \
    timeout uv valgrind xargs zsh";

/// The file that `run` would start. `None` if there is none, which the attempt itself reports.
pub(crate) fn locate(_system: &dyn crate::system::System, command: &OsStr) -> Option<PathBuf> {
    let name = Path::new(command);
    let folders: Vec<PathBuf> = if name.parent().is_some_and(|folder| !folder.as_os_str().is_empty()) {
        vec![PathBuf::new()]
    } else {
        // Rust's `Command` looks beside this program first on Windows.
        let own = std::env::current_exe().ok().filter(|_| cfg!(windows));
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        own.and_then(|own| own.parent().map(Path::to_owned))
            .into_iter()
            .chain(std::env::split_paths(&path))
            .collect()
    };
    let mut with_suffix = command.to_owned();
    with_suffix.push(std::env::consts::EXE_SUFFIX);
    let mut candidates = folders.iter().flat_map(|folder| [folder.join(&with_suffix), folder.join(name)]);
    candidates.find(|path| path.is_file() && is_executable(path))
}

pub(super) fn is_launcher(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    LAUNCHERS.split(' ').any(|launcher| launcher == name.trim_end_matches(".exe"))
}

/// The interpreter in a script's `#!` line, as Linux reads it: a carriage return is a part of the name.
pub(super) fn interpreter_of(script: &Path) -> Option<PathBuf> {
    /// `BINPRM_BUF_SIZE`
    const LONGEST_LINE: u64 = 256;
    let mut head = Vec::new();
    // Opening a pipe would wait for a writer.
    File::open(Some(script).filter(|path| path.is_file())?)
        .ok()?
        .take(LONGEST_LINE)
        .read_to_end(&mut head)
        .ok()?;
    let line = head.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let name = line.split(|byte| b" \t\0".contains(byte)).find(|word| !word.is_empty()).unwrap_or_default();
    Some(String::from_utf8_lossy(name).into_owned().into())
}
