//! Works out the folders that Python searches for modules, in the order in which its `site` module would set them.
//!
//! A site is a folder that packages are installed into, such as `site-packages`. Python reads its `.pth` files too.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::files::{self, Forbidden, Unreadable};
use super::interpreter::Interpreter;
use crate::loader::Environment;
use crate::system::System;

/// The words by which the code in a `.pth` file shows that it changes where modules are found.
const PATH_CHANGES: [&str; 4] = ["editable", "sys.path", "sys.meta_path", "addsitedir"];

/// What Python's command line changes about the search for modules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SearchOptions {
    /// The folder that is searched before all others: that of the script, or else the working folder.
    pub first_folder: Option<PathBuf>,
    /// With `-E`, Python ignores variables such as `PYTHONPATH`.
    pub ignores_variables: bool,
    /// With `-s`, Python leaves out the site in the user's home folder.
    pub skips_user_site: bool,
    /// With `-S`, Python leaves out every site.
    pub skips_sites: bool,
}

impl SearchOptions {
    /// Returns the arguments with which Python runs `code` with this search.
    pub(super) fn arguments_to_run(&self, code: &str) -> Vec<String> {
        let flags = [(self.ignores_variables, "-E"), (self.skips_user_site, "-s"), (self.skips_sites, "-S")];
        let flags = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag));
        let program = [include_str!("restore_search_path.py"), code].concat();
        let first_folder = self.first_folder.iter().map(|folder| folder.to_string_lossy().into_owned());
        flags.chain(["-c", &program]).map(str::to_owned).chain(first_folder).collect()
    }

    /// Returns the value of one of Python's own variables, unless it is empty or Python ignores it.
    pub(super) fn variable<'a>(&self, environment: &'a Environment, name: &str) -> Option<&'a Path> {
        path_variable(environment, name).filter(|_| !self.ignores_variables)
    }

    fn includes_user_site(&self, environment: &Environment) -> bool {
        // Python reads this variable as a number.
        let opt_out = self.variable(environment, "PYTHONNOUSERSITE");
        !self.skips_user_site && opt_out.is_none_or(|value| value.to_string_lossy().parse() == Ok(0))
    }
}

/// The places that an interpreter imports modules from.
#[derive(Default)]
pub(super) struct SearchPath {
    /// The folders of `sys.path` in their order, apart from those of the standard library.
    pub folders: Vec<PathBuf>,
    /// The packages that setuptools' editable installs provide, each with its name and its own folder.
    pub editable_packages: Vec<(String, PathBuf)>,
    /// What cannot be read of the installation's sites, of their `.pth` files, and of the folders that those list.
    pub unreadable: Vec<Unreadable>,
    /// What cannot be read of the places that the command, `PYTHONPATH` and the user's home folder add.
    pub unreadable_extras: Vec<Unreadable>,
    /// Whether it has an archive, or a place that the code of a `.pth` file adds, whose modules are not listed.
    has_unfollowed_places: bool,
}

impl SearchPath {
    pub fn of(
        system: &dyn System,
        interpreter: &Interpreter,
        options: &SearchOptions,
        environment: &Environment,
    ) -> Self {
        let mut search = Self::default();
        let first_folder = options
            .first_folder
            .clone()
            .filter(|_| options.variable(environment, "PYTHONSAFEPATH").is_none());
        let python_path =
            options.variable(environment, "PYTHONPATH").into_iter().flat_map(std::env::split_paths);
        for folder in first_folder.into_iter().chain(python_path) {
            search.add_folder(system, &environment.absolute(folder));
        }
        // The methods that add folders record into `unreadable`, and all that has been added so far is an extra.
        search.unreadable_extras = std::mem::take(&mut search.unreadable);
        if options.skips_sites {
            return search;
        }
        if let Some(venv) = &interpreter.venv {
            search.add_sites(system, &sites_under(system, &venv.prefix, &interpreter.library_folder));
            if !venv.config.has_system_sites {
                return search;
            }
        }
        // After `sudo` or `docker run --user`, HOME is often a folder that cannot even be entered.
        if options.includes_user_site(environment)
            && let Some(site) = user_site(interpreter, environment).filter(|site| system.exists(site))
        {
            let count_before = search.unreadable.len();
            search.add_sites(system, &[site]);
            search.unreadable_extras.extend(search.unreadable.drain(count_before..));
        }
        search.add_sites(system, &system_sites(system, interpreter));
        search
    }

    /// Tells whether Python may find a module in a place that is not among the folders.
    pub fn may_hide(&self, module: &str) -> bool {
        let is_below = |(package, _): &(String, PathBuf)| package.split('.').next() == Some(module);
        let has_unreadable = !self.unreadable.is_empty() || !self.unreadable_extras.is_empty();
        self.has_unfollowed_places || has_unreadable || self.editable_packages.iter().any(is_below)
    }

    /// Tells whether the user may read a folder, and records it as unreadable if not.
    fn check_access(&mut self, system: &dyn System, folder: &Path) -> bool {
        let Some(unreadable) = Forbidden::on_way_to(system, folder).map(Unreadable::Forbidden) else {
            return true;
        };
        if !self.unreadable.contains(&unreadable) {
            self.unreadable.push(unreadable);
        }
        false
    }

    /// Adds a folder that exists and is not yet listed. Returns whether the user may read it.
    fn add_folder(&mut self, system: &dyn System, folder: &Path) -> bool {
        if !self.check_access(system, folder) {
            return false;
        }
        // A venv's `lib64` is a link to `lib`, so the same folder can have two paths.
        let real_folder = system.canonical_or_given(folder);
        let is_same = |listed: &PathBuf| {
            listed.ends_with(files::name_of(folder)) && system.canonical_or_given(listed) == real_folder
        };
        if system.is_folder(&real_folder) && !self.folders.iter().any(is_same) {
            self.folders.push(folder.components().collect());
        }
        let is_archive = |suffix| ["zip", "egg", "whl", "pyz"].map(OsStr::new).contains(&suffix);
        self.has_unfollowed_places |= folder.extension().is_some_and(is_archive) && system.is_file(folder);
        true
    }

    /// Adds each site, followed by what its `.pth` files lead to.
    fn add_sites(&mut self, system: &dyn System, sites: &[PathBuf]) {
        for site in sites {
            if !self.add_folder(system, site) {
                continue;
            }
            let names = system
                .names_in(site)
                .into_iter()
                .filter(|name| name.ends_with(".pth") && !name.starts_with('.'));
            for name in names {
                for line in self.read_file(system, &site.join(name)).lines() {
                    self.add_pth_line(system, site, line.trim_end());
                }
            }
        }
    }

    /// Follows one line of a `.pth` file. It names a folder, or is a comment, or is code that starts with `import`.
    fn add_pth_line(&mut self, system: &dyn System, site: &Path, line: &str) {
        if let Some(code) = line.strip_prefix("import ").or_else(|| line.strip_prefix("import\t")) {
            self.add_pth_code(system, site, code);
        } else if !line.is_empty() && !line.starts_with('#') {
            self.add_folder(system, &site.join(line));
        }
    }

    /// Follows the code of a `.pth` file, after its `import`. Two forms are understood: setuptools'
    /// `__editable___a_1_0_finder; …`, and `sys.path.insert(0, os.path.join(package.__path__[0], 'folder'))`.
    fn add_pth_code(&mut self, system: &dyn System, site: &Path, code: &str) {
        // The pattern is compiled only if a line may match it.
        let pattern =
            || regex!(r#"sys\.path\.[ -~]*\(([A-Za-z0-9_]+)\.__path__\[0\], *['"]([A-Za-z0-9_/]+)['"]\)"#);
        if let Some(finder) = code.split(';').next().filter(|module| module.starts_with("__editable__")) {
            self.add_editable_packages(system, &site.join(format!("{finder}.py")));
        } else if let Some(parts) = code.contains("__path__[0]").then(|| pattern().captures(code)).flatten() {
            self.add_folder(system, &site.join(&parts[1]).join(&parts[2]));
        } else {
            self.has_unfollowed_places |= PATH_CHANGES.iter().any(|sign| code.contains(sign));
        }
    }

    /// Adds the packages of `finder`, the module that setuptools writes for an editable install.
    fn add_editable_packages(&mut self, system: &dyn System, finder: &Path) {
        for (package, folder) in parse_finder_mapping(&self.read_file(system, finder)) {
            if self.check_access(system, &folder) {
                self.editable_packages.push((package, folder));
            }
        }
    }

    /// Reads a file of a site. One that cannot be read is recorded as such, and its text is empty.
    fn read_file(&mut self, system: &dyn System, file: &Path) -> String {
        files::read_source(system, file).unwrap_or_else(|error| {
            if !system.is_folder(file) {
                self.unreadable.extend(Unreadable::from_error(system, file, &error));
            }
            String::new()
        })
    }
}

/// Parses the line `MAPPING: dict[str, str] = {'name': '/its/folder'}` in the source of an editable install's finder.
fn parse_finder_mapping(source: &str) -> Vec<(String, PathBuf)> {
    let line = source.lines().find(|line| line.starts_with("MAPPING")).unwrap_or_default();
    // Every second piece lies between quotes. Names and folders alternate, and Python doubles a backslash.
    let strings: Vec<&str> = line.split('\'').skip(1).step_by(2).collect();
    strings.chunks_exact(2).map(|pair| (pair[0].to_owned(), pair[1].replace(r"\\", r"\").into())).collect()
}

/// Returns the value of a variable as a path, unless it is empty.
fn path_variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a Path> {
    environment.variables.get(name).filter(|value| !value.is_empty()).map(Path::new)
}

/// Lists the places where a prefix may have its `site-packages`.
fn sites_under(system: &dyn System, prefix: &Path, library_folder: &str) -> Vec<PathBuf> {
    let mut folders = vec![prefix.join("lib").join(library_folder), prefix.join("Lib")];
    // Only a Python that is built for `lib64` looks there, and then it looks there first.
    if !system.is_link(&prefix.join("lib64")) {
        folders.insert(0, prefix.join("lib64").join(library_folder));
    }
    folders.iter().map(|folder| folder.join("site-packages")).collect()
}

/// Returns the site that `pip install --user` installs into.
fn user_site(interpreter: &Interpreter, environment: &Environment) -> Option<PathBuf> {
    // Even `-E` leaves these variables in force.
    let variable = |name| path_variable(environment, name);
    let user_base = variable("PYTHONUSERBASE").map(Path::to_owned);
    if environment.windows.is_some() {
        let (major, minor) = interpreter.version;
        let base = user_base.or_else(|| Some(variable("APPDATA")?.join("Python")))?;
        Some(base.join(format!("Python{major}{minor}/site-packages")))
    } else {
        let base = user_base.or_else(|| Some(variable("HOME")?.join(".local")))?;
        Some(base.join("lib").join(&interpreter.library_folder).join("site-packages"))
    }
}

/// Lists the sites of the base installation. Debian and Fedora change them in their `site.py`, and are known by its
/// text.
fn system_sites(system: &dyn System, interpreter: &Interpreter) -> Vec<PathBuf> {
    let Interpreter { base_prefix, library_folder, venv, .. } = interpreter;
    let read_site_module =
        |lib| files::read_source(system, &base_prefix.join(lib).join(library_folder).join("site.py")).ok();
    let site_module = ["lib", "lib64"].into_iter().find_map(read_site_module).unwrap_or_default();
    let is_debian = site_module.contains("dist-packages");
    let is_fedora = site_module.contains("RPM_BUILD_ROOT");

    let mut sites = Vec::new();
    if is_debian {
        let folders = [
            format!("local/lib/{library_folder}"),
            "lib/python3".to_owned(),
            format!("lib/{library_folder}"),
        ];
        sites.extend(folders.iter().map(|folder| base_prefix.join(folder).join("dist-packages")));
    } else if is_fedora && venv.is_none() {
        sites.extend(sites_under(system, &base_prefix.join("local"), library_folder));
    }
    if !is_debian || venv.is_some() {
        sites.extend(sites_under(system, base_prefix, library_folder));
    }
    sites
}
