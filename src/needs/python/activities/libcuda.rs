//! Judges whether Triton finds the driver's library, which it links its helper module to.
//!
//! Triton does not ask the loader. It reads the output of `ldconfig -p`, so a program may load the driver and still
//! fail here.

use std::path::{Path, PathBuf};

use super::host_compiler::HostCompiler;
use super::task::Task;
use crate::backend::cuda;
use crate::model::{Dependency, Fix, Problem, cause};
use crate::text::ShellCommand;

/// The largest `ld.so.cache` that is read. That of a full desktop has 200 KiB.
const MAX_CACHE_BYTES: u64 = 16 << 20;

/// The name that the driver's library is loaded by.
const VERSIONED: &str = "libcuda.so.1";
/// The name that `-lcuda` looks for. A container often lacks this link.
const UNVERSIONED: &str = "libcuda.so";

const FOLDER_VARIABLE: &str = "TRITON_LIBCUDA_PATH";

/// The search for the driver's library that one release of Triton makes.
pub(super) struct LibcudaSearch<'a> {
    pub task: &'a Task<'a>,
    /// The source of the module that defines `libcuda_dirs`.
    pub source: String,
}

impl LibcudaSearch<'_> {
    /// Returns the folder that the user has named in place of the search, in a release that allows that.
    fn named_folder(&self) -> Option<PathBuf> {
        let folder =
            self.task.installation.variable(FOLDER_VARIABLE).filter(|_| self.takes_named_folder())?;
        Some(self.task.absolute(folder))
    }

    fn takes_named_folder(&self) -> bool {
        self.source.contains("libcuda_path")
    }

    /// Returns the name that the search insists on. Releases before 3.0 want the unversioned one.
    fn sought_name(&self) -> &'static str {
        if self.source.contains("(path, 'libcuda.so')") { UNVERSIONED } else { VERSIONED }
    }

    /// Returns the name that the linker is told to find.
    fn linked_name(&self) -> &'static str {
        let links_by_short_name =
            ["libraries = ['cuda']", "\"-lcuda\""].iter().any(|text| self.source.contains(text));
        if links_by_short_name { UNVERSIONED } else { VERSIONED }
    }

    /// Returns the failure of a system that lacks the `ldconfig` that Triton starts, as NixOS does.
    pub fn check_ldconfig(&self) -> Option<Problem> {
        let program = regex!(r#"\["([/a-z]*ldconfig)", "-p"\]"#).captures(&self.source)?.extract::<1>().1[0];
        if self.named_folder().is_some() || self.task.find_program(program).is_some() {
            return None;
        }
        let fix: Fix = if self.takes_named_folder() {
            format!("Set {FOLDER_VARIABLE} to the folder of {VERSIONED}.").into()
        } else {
            "Add the folder of ldconfig, usually /sbin, to PATH.".into()
        };
        let lack = format!("Triton starts {program} to find the driver, and there is no such program");
        Some(self.task.failure("driver", cause::LIBRARY_MISSING, &lack, fix))
    }

    /// Lists the folders that the search gives: those of the loader's cache, or else those of `LD_LIBRARY_PATH`.
    fn folders(&self) -> Vec<PathBuf> {
        if let Some(folder) = self.named_folder() {
            return vec![folder];
        }
        let cached = self.cached_folders();
        if cached.is_empty() && self.source.contains("LD_LIBRARY_PATH") {
            return self.task.folders_in("LD_LIBRARY_PATH");
        }
        cached
    }

    /// Lists the folders in which `ld.so.cache` has the library. Its paths are strings that end with a zero byte.
    fn cached_folders(&self) -> Vec<PathBuf> {
        let cache =
            self.task.system().read(Path::new("/etc/ld.so.cache"), MAX_CACHE_BYTES).unwrap_or_default();
        let paths = cache.split(|byte| *byte == 0).filter_map(|string| std::str::from_utf8(string).ok());
        let wanted = self.sought_name();
        let folders =
            paths.filter_map(|path| path.rsplit_once('/').filter(|(_, name)| name.starts_with(wanted)));
        folders.map(|(folder, _)| folder.into()).collect()
    }

    /// Returns the failure of a search that finds nothing. Triton makes it even if its helper is in the cache.
    pub fn check_search(&self) -> Option<Problem> {
        let name = self.sought_name();
        if !self.source.contains("def libcuda_dirs") || self.named_folder().is_some() {
            return None;
        }
        let lack = format!("Triton does not find {name}, which it looks for in the output of `ldconfig -p`");
        (!self.task.any_has(&self.folders(), name)).then(|| self.failure(name, &lack))
    }

    /// Returns the failure of a linker that finds no driver's library in the folders that the search gives.
    pub fn check_link(&self, compiler: &HostCompiler) -> Option<Problem> {
        let name = self.linked_name();
        if !self.source.contains("def libcuda_dirs") || compiler.links(self.task, name, &self.folders()) {
            return None;
        }
        let lack = match self.named_folder() {
            Some(folder) => {
                format!("Triton links {name}, which is not in {FOLDER_VARIABLE}, {}", folder.display())
            }
            None => format!("Triton links {name}, which the linker does not find"),
        };
        Some(compiler.doubt_unless_of_system(self.failure(name, &lack)))
    }

    fn failure(&self, name: &str, lack: &str) -> Problem {
        let depends_on = Some(Dependency::Driver { backend: cuda::BACKEND.key, missing_library: None });
        Problem { depends_on, ..self.task.failure("driver", cause::LIBRARY_MISSING, lack, self.fix(name)) }
    }

    /// Returns the fix that leads Triton to a file called `name`.
    fn fix(&self, name: &str) -> Fix {
        let (task, system) = (self.task, self.task.system());
        let multiarch = format!("/usr/lib/{}-linux-gnu", system.processor().architecture);
        let usual =
            [&multiarch, "/usr/lib64", "/usr/lib/wsl/lib", "/usr/local/nvidia/lib64"].map(PathBuf::from);
        let folders = [task.folders_in("LD_LIBRARY_PATH"), self.cached_folders(), usual.into()].concat();
        let Some(folder) = folders.iter().find(|folder| system.is_file(&folder.join(VERSIONED))) else {
            return format!(
                "Make sure that the driver's folder has {name}, then run `ldconfig` on it as root."
            )
            .into();
        };
        let shown = folder.to_string_lossy();
        let lead_there: Fix = if self.takes_named_folder() {
            Fix::set_variable(FOLDER_VARIABLE, shown.clone())
        } else {
            Fix::run(ShellCommand::new(["ldconfig", &shown]), " as root")
        };
        if system.is_file(&folder.join(name)) {
            return lead_there;
        }
        let link = ShellCommand::new(["ln", "-s", VERSIONED, &folder.join(name).to_string_lossy()]);
        let fix = Fix::run(link, " as root");
        if self.folders().contains(folder) { fix } else { fix.then(lead_there) }
    }
}
