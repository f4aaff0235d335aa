//! The host's C and C++ compilers: which release one is, and whether it finds the headers and libraries of a build.

use std::path::{Path, PathBuf};

use super::task::Task;
use crate::model::{Fix, Impact, Problem, Version, cause};
use crate::needs::python::files::name_of;
use crate::text::ShellCommand;

/// The folders in which the system's compilers look for headers without being told to.
const SYSTEM_HEADER_FOLDERS: [&str; 2] = ["/usr/include", "/usr/local/include"];

/// A C or C++ compiler that a build would start.
pub(super) struct HostCompiler {
    /// The path that it is started by.
    pub path: PathBuf,
    /// The file that this path leads to, such as `/usr/bin/x86_64-linux-gnu-gcc-13`.
    real_path: PathBuf,
}

impl HostCompiler {
    /// Finds the compiler of this name or path.
    pub fn find(task: &Task<'_>, name: &str) -> Option<Self> {
        let path = task.find_program(name)?;
        Some(Self { real_path: task.system().canonical_or_given(&path), path })
    }

    /// Tells whether it is one of the distribution's, which look in the usual folders. conda's and Nix's have their own.
    fn is_of_system(&self) -> bool {
        ["/usr/bin", "/bin", "/usr/lib"].iter().any(|folder| self.real_path.starts_with(folder))
    }

    /// Returns the folder that holds its `bin`.
    fn prefix(&self) -> &Path {
        self.real_path.ancestors().nth(2).unwrap_or(&self.real_path)
    }

    /// Lists the folders that GCC keeps for each of its releases, such as `/usr/lib/gcc/x86_64-linux-gnu/13`.
    fn gcc_folders(&self, task: &Task<'_>) -> Vec<(u64, PathBuf)> {
        let inner =
            |folder: PathBuf| task.system().names_in(&folder).into_iter().map(move |name| folder.join(name));
        let roots = ["lib/gcc", "lib64/gcc", "libexec/gcc"].map(|root| self.prefix().join(root));
        let folders = roots.into_iter().flat_map(inner).flat_map(inner);
        folders.filter_map(|folder| Some((Version::parse(name_of(&folder))?.part(0), folder))).collect()
    }

    /// Returns its major version, if it is GCC. That is at the end of its name, or else the only one installed with it.
    pub fn gcc_release(&self, task: &Task<'_>) -> Option<u64> {
        let name = regex!(r"(?:^|-)(?:gcc|g\+\+|cc|c\+\+)(?:-([0-9]+)[.0-9]*)?$")
            .captures(name_of(&self.real_path))?;
        if let Some(number) = name.get(1) {
            return number.as_str().parse().ok();
        }
        let folders = self.gcc_folders(task);
        let (first, _) = folders.first()?;
        folders.iter().all(|(release, _)| release == first).then_some(*first)
    }

    /// Tells whether it is a GCC that is installed without its part for C++.
    pub fn lacks_cpp(&self, task: &Task<'_>) -> bool {
        let release = self.gcc_release(task);
        let own = self.gcc_folders(task).into_iter().filter(|(of_folder, _)| Some(*of_folder) == release);
        let folders: Vec<PathBuf> = own.map(|(_, folder)| folder).collect();
        task.any_has(&folders, "cc1") && !task.any_has(&folders, "cc1plus")
    }

    /// Returns the failure of a compiler that would not find `Python.h`, or the headers of the C library.
    pub fn check_headers(&self, task: &Task<'_>, of_language: &str) -> Option<Problem> {
        let mut folders = [task.folders_in("CPATH"), task.folders_in(of_language)].concat();
        folders.extend(SYSTEM_HEADER_FOLDERS.map(PathBuf::from));
        let interpreter = &task.installation.interpreter;
        let of_python = interpreter.base_prefix.join("include").join(&interpreter.library_folder);
        if !task.system().is_file(&of_python.join("Python.h")) && !task.any_has(&folders, "Python.h") {
            let lack = format!("the compiler needs Python.h, which is not in {}", of_python.display());
            return Some(task.failure(
                "headers",
                cause::HEADERS_MISSING,
                &lack,
                install_python_headers(task),
            ));
        }
        let lack =
            format!("{} needs the C library's headers, which are not in /usr/include", self.path.display());
        (self.is_of_system() && !task.any_has(&folders, "stdlib.h")).then(|| {
            task.failure("headers", cause::HEADERS_MISSING, &lack, install(task, "libc6-dev", "glibc-devel"))
        })
    }

    /// Tells whether its linker finds a library's file, given the folders that the build names with `-L`.
    pub fn links(&self, task: &Task<'_>, file: &str, named_folders: &[PathBuf]) -> bool {
        let multiarch = format!("lib/{}-linux-gnu", task.system().processor().architecture);
        let prefixes = [self.prefix(), Path::new("/usr/local"), Path::new("/usr"), Path::new("/")];
        let usual =
            prefixes.iter().flat_map(|prefix| ["lib", "lib64", &multiarch].map(|lib| prefix.join(lib)));
        let folders: Vec<PathBuf> = usual.chain(task.folders_in("LIBRARY_PATH")).collect();
        task.any_has(named_folders, file) || task.any_has(&folders, file)
    }

    /// Turns the failure to link a library into a doubt, unless this compiler is known to look nowhere else.
    pub fn doubt_unless_of_system(&self, problem: Problem) -> Problem {
        if self.is_of_system() {
            return problem;
        }
        let message = format!("{}, unless {} knows another folder", problem.message, self.path.display());
        Problem { impact: Impact::Unknown, message, ..problem }
    }
}

/// Returns the fix that installs a package of the distribution, given its names on Debian and on Red Hat's systems.
pub(super) fn install(task: &Task<'_>, on_debian: &str, on_red_hat: &str) -> Fix {
    let has = |program: &str| task.system().is_file(Path::new(program));
    let command = if has("/usr/bin/apt-get") {
        ShellCommand::new(["apt-get", "update"])
            .and_then(ShellCommand::new(["apt-get", "install", on_debian]))
    } else if has("/usr/bin/dnf") {
        ShellCommand::new(["dnf", "install", on_red_hat])
    } else {
        return format!("Install the package that Debian calls {on_debian}, and Fedora {on_red_hat}.").into();
    };
    Fix::run(command, " as root")
}

fn install_python_headers(task: &Task<'_>) -> Fix {
    let interpreter = &task.installation.interpreter;
    if interpreter.base_prefix != Path::new("/usr") {
        let prefix = interpreter.base_prefix.display();
        return format!("Install the Python of {prefix} again, with its folder `include`.").into();
    }
    let (major, minor) = interpreter.version;
    install(task, &format!("python{major}.{minor}-dev"), &format!("python{major}.{minor}-devel"))
}

/// Returns the failure of a variable such as `CC` whose `value` names no program. `without_it` is the fix for what
/// would still be lacking if the variable were unset.
pub(super) fn describe_bad_variable(
    task: &Task<'_>,
    variable: &'static str,
    value: &str,
    without_it: Option<Fix>,
) -> Problem {
    let lack = format!("{variable} names `{value}`, which is no program that can be started");
    let fix = without_it.into_iter().fold(Fix::unset_variable(variable), Fix::then);
    task.failure("compiler", cause::COMPILER_MISSING, &lack, fix)
}
