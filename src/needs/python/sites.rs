//! The folders that Python searches for modules, in its order, as `site` would set them.

use std::path::{Path, PathBuf};

use super::files::{self, SOURCE_BYTES, Unread};
use super::interpreter::Interpreter;
use crate::loader::Environment;

/// What a command line changes about the search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Options {
    /// The script's folder, or the working folder.
    pub first: Option<PathBuf>,
    /// `-E`
    pub ignores_variables: bool,
    /// `-s`
    pub skips_user_site: bool,
    /// `-S`
    pub skips_sites: bool,
}

impl Options {
    /// For a Python that runs `code` with this search. `-c` alone would put the working folder first.
    pub(super) fn arguments(&self, code: &str) -> Vec<String> {
        let flags = [(self.ignores_variables, "-E"), (self.skips_user_site, "-s"), (self.skips_sites, "-S")];
        let flags = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag));
        let program =
            format!("import sys\nsys.path[:] = sys.argv[1:] + [own for own in sys.path if own]\n{code}");
        let first = self.first.iter().map(|folder| folder.to_string_lossy().into_owned());
        flags.chain(["-c", &program]).map(str::to_owned).chain(first).collect()
    }

    pub(super) fn variable<'a>(&self, environment: &'a Environment, name: &str) -> Option<&'a Path> {
        environment
            .variables
            .get(name)
            .filter(|value| !value.is_empty() && !self.ignores_variables)
            .map(Path::new)
    }
}

#[derive(Default)]
pub(super) struct SearchPath {
    pub folders: Vec<PathBuf>,
    /// Packages that setuptools' editable installs lead to, with their folders.
    pub redirected: Vec<(String, PathBuf)>,
    /// The installation's own folders and `.pth` files, and the folders that those list, that cannot be read.
    pub unread: Vec<Unread>,
    /// The same for what the command, `PYTHONPATH` and the user's home folder add.
    pub unread_extras: Vec<Unread>,
}

impl SearchPath {
    pub fn of(interpreter: &Interpreter, options: &Options, environment: &Environment) -> Self {
        let mut path = Self::default();
        let listed = options.variable(environment, "PYTHONPATH").into_iter().flat_map(std::env::split_paths);
        let first =
            options.first.clone().filter(|_| options.variable(environment, "PYTHONSAFEPATH").is_none());
        for folder in first.into_iter().chain(listed) {
            path.add(environment.working_folder.join(folder));
        }
        path.unread_extras = std::mem::take(&mut path.unread);
        if options.skips_sites {
            return path;
        }
        let Interpreter { base, venv, library_folder, .. } = interpreter;
        let mut sites = venv.as_ref().map(|(root, _)| sites_under(root, library_folder)).unwrap_or_default();
        let mut users = None;
        if venv.as_ref().is_none_or(|(_, config)| config.has_system_sites) {
            // Python reads this variable as a number.
            let refusal = options.variable(environment, "PYTHONNOUSERSITE");
            if !options.skips_user_site
                && refusal.is_none_or(|value| value.to_string_lossy().parse() == Ok(0))
            {
                // After `sudo` or `docker run --user`, HOME is often a folder that cannot even be entered.
                users = user_site(interpreter, environment).filter(|site| site.exists());
                sites.extend(users.clone());
            }
            sites.extend(system_sites(interpreter));
            sites.extend(
                sites_under(base, library_folder)
                    .into_iter()
                    .filter(|_| !is_debians(interpreter) || venv.is_some()),
            );
        }
        for site in sites {
            let known = path.unread.len();
            path.add_site(&site);
            if Some(site) == users {
                path.unread_extras.extend(path.unread.drain(known..));
            }
        }
        path
    }

    /// Whether this user may read the folder. If not, that is recorded.
    fn can_read(&mut self, folder: &Path) -> bool {
        let Some(unread) = files::forbidden_part(folder).map(Unread::Forbidden) else { return true };
        if !self.unread.contains(&unread) {
            self.unread.push(unread);
        }
        false
    }

    fn add(&mut self, folder: PathBuf) {
        if !self.can_read(&folder) {
            return;
        }
        // A venv's `lib64` is a link to `lib`.
        let real = files::real(&folder);
        let is_new = real.is_dir()
            && !self
                .folders
                .iter()
                .any(|own| own.ends_with(files::name_of(&folder)) && files::real(own) == real);
        if is_new {
            self.folders.push(folder.components().collect());
        }
    }

    /// A line of a `.pth` file names a folder, or is code.
    fn add_site(&mut self, site: &Path) {
        if !self.can_read(site) {
            return;
        }
        self.add(site.to_owned());
        let names = files::names_in(site);
        for name in names.iter().filter(|name| name.ends_with(".pth") && !name.starts_with('.')) {
            self.unread
                .extend(Unread::of(&site.join(name), SOURCE_BYTES).filter(|_| !site.join(name).is_dir()));
            for line in
                files::text(&site.join(name), SOURCE_BYTES).unwrap_or_default().lines().map(str::trim_end)
            {
                if let Some(code) = line.strip_prefix("import ").or_else(|| line.strip_prefix("import\t")) {
                    let module = code.split(';').next().filter(|own| own.starts_with("__editable__"));
                    if let Some(module) = module {
                        self.add_redirections(&site.join(format!("{module}.py")));
                    }
                } else if !line.is_empty() && !line.starts_with('#') {
                    self.add(site.join(line));
                }
            }
        }
    }

    /// `finder` is the module that setuptools writes for an editable install.
    fn add_redirections(&mut self, finder: &Path) {
        self.unread.extend(Unread::of(finder, SOURCE_BYTES));
        for (package, folder) in mapping(&files::text(finder, SOURCE_BYTES).unwrap_or_default()) {
            if self.can_read(&folder) {
                self.redirected.push((package, folder));
            }
        }
    }
}

/// `MAPPING: dict[str, str] = {'name': '/its/folder'}`
fn mapping(finder: &str) -> Vec<(String, PathBuf)> {
    let line = finder.lines().find(|line| line.starts_with("MAPPING")).unwrap_or_default();
    let texts: Vec<&str> = line.split('\'').skip(1).step_by(2).collect();
    texts.chunks_exact(2).map(|pair| (pair[0].to_owned(), pair[1].replace(r"\\", r"\").into())).collect()
}

fn sites_under(prefix: &Path, library_folder: &str) -> Vec<PathBuf> {
    let [lib, lib64] = ["lib", "lib64"].map(|own| prefix.join(own).join(library_folder));
    // Only a Python that is built for `lib64` looks there, and then first.
    let first = (!prefix.join("lib64").is_symlink()).then_some(lib64);
    first.into_iter().chain([lib, prefix.join("Lib")]).map(|folder| folder.join("site-packages")).collect()
}

fn user_site(interpreter: &Interpreter, environment: &Environment) -> Option<PathBuf> {
    // Even `-E` leaves this variable in force.
    let variable =
        |name: &str| environment.variables.get(name).filter(|own| !own.is_empty()).map(PathBuf::from);
    let base = variable("PYTHONUSERBASE");
    Some(if environment.windows.is_some() {
        let (major, minor) = interpreter.version;
        base.or(variable("APPDATA").map(|own| own.join("Python")))?
            .join(format!("Python{major}{minor}/site-packages"))
    } else {
        let base = base.or(variable("HOME").map(|home| home.join(".local")))?;
        base.join("lib").join(&interpreter.library_folder).join("site-packages")
    })
}

/// The folders that Debian and Fedora add in their own `site.py`.
fn system_sites(interpreter: &Interpreter) -> Vec<PathBuf> {
    let Interpreter { base, library_folder: version, .. } = interpreter;
    if is_debians(interpreter) {
        let folders = [format!("local/lib/{version}"), "lib/python3".to_owned(), format!("lib/{version}")];
        folders.iter().map(|folder| base.join(folder).join("dist-packages")).collect()
    } else if interpreter.venv.is_none() && site_module(interpreter).contains("RPM_BUILD_ROOT") {
        sites_under(&base.join("local"), version)
    } else {
        Vec::new()
    }
}

fn is_debians(interpreter: &Interpreter) -> bool {
    site_module(interpreter).contains("dist-packages")
}

fn site_module(interpreter: &Interpreter) -> String {
    let path = |lib: &&str| interpreter.base.join(lib).join(&interpreter.library_folder).join("site.py");
    ["lib", "lib64"].iter().find_map(|lib| files::text(&path(lib), SOURCE_BYTES).ok()).unwrap_or_default()
}
