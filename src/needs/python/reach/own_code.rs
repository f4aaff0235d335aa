//! Follows the user's own code from where Python starts it, through its modules and the functions that it calls.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use super::absent_modules::CertainImport;
use super::finder::{Location, first_name_in, top_level, with_parents};
use super::found::{Reach, Reached};
use super::installed::Follower;
use super::known_packages::IMPORTED_BY_CALL;
use super::signs;
use crate::model::{Impact, Problem, cause};
use crate::needs::python::distribution::Distribution;
use crate::needs::python::files::{self, Forbidden};
use crate::needs::python::installation::Installation;
use crate::needs::python::outline::{Action, Call, Certainty, Detail, Outline, Place, Step, Value, outline};
use crate::needs::python::recipes::RECIPES;
use crate::needs::python::target::{Entry, PythonProgram, Ranks};
use crate::needs::{Setting, command_rules};
use crate::packages::normalize_name;

/// The deepest that imports and calls are followed into each other. Python's own limit is reached at about this many
/// nested imports.
const MAX_DEPTH: usize = 150;

/// The calls that add to `sys.path`, with the new folder as their last argument.
const CHANGING_SEARCH_PATH: [&str; 7] = [
    "site.addsitedir",
    "sys.path.append",
    "sys.path.extend",
    "sys.path.insert",
    "sys.path.__iadd__",
    "sys.path.__set__",
    "sys.path.__setitem__",
];

/// The name of the module that Python starts with.
const MAIN: &str = "__main__";

/// Follows a program, and returns all that it reaches.
pub(in crate::needs::python) fn follow(
    program: &PythonProgram,
    installation: &Installation,
    setting: &Setting<'_>,
) -> Reach {
    let mut walk = Walk {
        follower: Follower::new(
            installation,
            program.ranks.as_ref().is_some_and(Ranks::have_variables_of_torch),
        ),
        modules: HashMap::new(),
        entered: HashMap::new(),
        depth: 0,
        started_package: None,
        is_search_path_known: true,
        has_changed_folder: false,
        stand_ins: HashSet::new(),
        has_used_gpu: false,
    };
    if let Some(module) = &program.launcher_module {
        walk.import(module, &[], Certainty::Certain, "the launcher");
    }
    walk.start(&program.entry);
    let mut follower = walk.follower;
    (setting.expect_adjustments)(&follower.reach.adjustments());
    follower.follow_installed(setting);
    let Follower { mut reach, mut finder, certain_imports, .. } = follower;
    if walk.is_search_path_known && reach.failure.is_none() {
        let mut imports = certain_imports.iter().map(|(module, importer)| CertainImport { module, importer });
        reach.failure = imports.find_map(|import| import.check(installation, &mut finder));
    }
    reach
}

/// A module of the user's own, or of the installed package that the command starts.
struct OwnModule {
    /// What a message calls it.
    title: String,
    outline: Outline,
}

struct Walk<'a> {
    follower: Follower<'a>,
    modules: HashMap<String, Rc<OwnModule>>,
    /// The highest certainty with which each module and function has been entered, by its full name.
    entered: HashMap<String, Certainty>,
    depth: usize,
    /// The installed package that the command starts, as a console script or with `-m`. It counts as own code.
    started_package: Option<String>,
    /// Whether all that the program has added to `sys.path` is known, so that a module which is not found is missing.
    is_search_path_known: bool,
    /// Whether the program has changed its working folder, so that it is not known where a relative path leads.
    has_changed_folder: bool,
    /// The modules that the program has put into `sys.modules` itself. Importing one of them reads no file.
    stand_ins: HashSet<String>,
    /// Whether the program has called into a GPU package, after which the driver has read its variables.
    has_used_gpu: bool,
}

// Starting the program.
impl Walk<'_> {
    fn start(&mut self, entry: &Entry) {
        match entry {
            Entry::Nothing => {}
            Entry::Code(code) => {
                let is_among_ranks = self.follower.is_among_ranks;
                let place =
                    Place { module: MAIN, package: "", file: Path::new(""), is_main: true, is_among_ranks };
                let outline = outline(code, place, Detail::Everything);
                if let Some(line) = outline.bad_line {
                    self.follower
                        .reach
                        .end_because(format!("line {line} of the code cannot be parsed as Python"));
                }
                self.run_module(MAIN, "the command's code", outline, Certainty::Certain);
            }
            Entry::Script(path) => self.start_script(path),
            Entry::Module(name) => self.start_module(name),
        }
    }

    fn start_script(&mut self, path: &Path) {
        let installation = self.follower.installation;
        let mut file = installation.environment.absolute(path);
        if installation.system.is_folder(&file) {
            file.push("__main__.py");
        }
        if installation.system.is_missing(&file) {
            let message = format!("the script {} does not exist", file.display());
            return self.follower.reach.fail(Problem::of_rule(command_rules::FILE, Impact::Failure, message));
        }
        if let Some(forbidden) = Forbidden::on_way_to(&*installation.system, &file) {
            let problem = Problem::of_rule(command_rules::FILE, Impact::Failure, forbidden.to_string());
            return self.follower.reach.fail(problem.with_fix(forbidden.fix()));
        }
        let folder_of =
            |file: &Path| file.parent().map(|folder| installation.system.canonical_or_given(folder));
        let is_console_script = folder_of(&file) == folder_of(&installation.interpreter.path);
        let location = Location { root: file.clone(), source: Some(file), folders: Vec::new() };
        let Some(outline) = self.follower.read_outline(MAIN, &location, Detail::Everything, true) else {
            return;
        };
        if is_console_script {
            let imported = outline.imported_names.values().map(|name| top_level(name));
            self.started_package =
                imported.filter(|name| !self.follower.finder.is_standard(name)).map(str::to_owned).next();
        }
        self.run_module(MAIN, files::name_of(path), outline, Certainty::Certain);
    }

    fn start_module(&mut self, name: &str) {
        if self.follower.finder.is_standard(top_level(name)) {
            return;
        }
        self.started_package = Some(top_level(name).to_owned());
        let is_package = self.follower.finder.find(name).is_some_and(|location| !location.folders.is_empty());
        let main = if is_package { format!("{name}.{MAIN}") } else { name.to_owned() };
        let found = self.follower.finder.find(&main);
        let Some(location) = found.filter(|location| self.is_own(&main, location)) else {
            return self.import(&main, &[], Certainty::Certain, "the command");
        };
        if let Some((package, _)) = main.rsplit_once('.') {
            self.import(package, &[], Certainty::Certain, "the command");
        }
        if let Some(outline) = self.follower.read_outline(&main, &location, Detail::Everything, true) {
            self.run_module(&main, name, outline, Certainty::Certain);
        }
    }
}

// Imports.
impl Walk<'_> {
    /// Follows the import of `names` from `module`. `importer` is what a message calls the code that has it.
    fn import(&mut self, module: &str, names: &[String], certainty: Certainty, importer: &str) {
        let reached = Reached { certainty, is_direct: true };
        let package = top_level(module);
        if package.is_empty() || self.follower.finder.is_standard(package) || self.stand_ins.contains(package)
        {
            return;
        }
        if self.follower.import_known(module, names, reached) {
            return self.follower.expect_module(module, reached, importer);
        }
        let Some(location) = self.follower.finder.find(package) else {
            return self.miss(package, certainty, importer);
        };
        if !self.is_own(module, &location) {
            return self.follower.import_installed(module, names, reached);
        }
        for name in with_parents(module) {
            if !self.import_own(name, certainty) {
                return self.miss(name, certainty, importer);
            }
            // A compiled module makes its submodules as it is loaded.
            if self.follower.finder.find(name).is_some_and(|location| location.is_compiled()) {
                return;
            }
        }
        for name in names {
            let is_submodule = self.import_own(&format!("{module}.{name}"), certainty);
            if let Some(parent) = self.modules.get(module).filter(|_| !is_submodule).cloned() {
                self.import_declared(&parent, name, certainty);
            }
        }
    }

    /// Follows the import that a lazy module makes when it is asked for a member that it declares.
    fn import_declared(&mut self, module: &OwnModule, member: &str, certainty: Certainty) {
        let declared = module.outline.declared_names.get(member).filter(|_| module.outline.is_lazy);
        if let Some((origin, _)) = declared.and_then(|name| name.rsplit_once('.')) {
            self.import(origin, &[], certainty, &module.title);
        }
    }

    /// Tells whether a module is followed into its functions. A module with a recipe never is.
    fn is_own(&mut self, module: &str, location: &Location) -> bool {
        if self.modules.contains_key(top_level(module)) {
            return true;
        }
        let Follower { owners, finder, .. } = &mut self.follower;
        let package = top_level(module);
        let is_in_site = files::name_of(&location.root).ends_with("-packages");
        if RECIPES.iter().any(|recipe| recipe.module == package) && (is_in_site || module != package) {
            return false;
        }
        match owners.owner_of(module, &location.root, finder) {
            Some(owner)
                if owner.site == location.root && owner.info.extension() != Some("egg-info".as_ref()) =>
            {
                self.started_package.as_deref() == Some(package) && !owners.recipes_behind(owner).is_empty()
            }
            _ => !is_in_site || self.started_package.as_deref() == Some(package),
        }
    }

    /// Runs a module of the user's own, and returns whether it exists.
    fn import_own(&mut self, name: &str, certainty: Certainty) -> bool {
        if let Some(module) = self.modules.get(name).cloned() {
            self.enter(name, &module, &module.outline.body, certainty);
            return true;
        }
        let Some(location) = self.follower.finder.find(name) else { return false };
        let Follower { owners, finder, reach, installation, .. } = &mut self.follower;
        let reached = Reached { certainty, is_direct: true };
        match owners.owner_of(name, &location.root, finder) {
            Some(owner) => reach.add_other(owner, reached),
            // An extension that was built in place is judged as a package of its own.
            None if location.is_compiled() => {
                let name = normalize_name(top_level(name));
                reach.add_other(
                    &Distribution::unrecorded(&installation.system, &name, &location.root),
                    reached,
                );
            }
            None => {}
        }
        if let Some(outline) = self.follower.read_outline(name, &location, Detail::Everything, false) {
            self.run_module(name, &format!("the module {name}"), outline, certainty);
        }
        true
    }

    /// Tells whether Python may find a module that has no file on the search path. A hook may provide it, as one of an
    /// editable install does, or its parent may make it up.
    fn may_be_provided(&self, module: &str) -> bool {
        let installation = self.follower.installation;
        let parent = module.rsplit_once('.').and_then(|(parent, _)| self.modules.get(parent));
        !self.is_search_path_known
            || installation.search_path.may_hide(module)
            || parent.is_some_and(|parent| parent.outline.is_lazy || parent.outline.has_own_search_path)
            || installation.distribution(&normalize_name(module)).is_some_and(Distribution::is_editable)
    }

    /// Deals with the import of a module that was not found.
    fn miss(&mut self, module: &str, certainty: Certainty, importer: &str) {
        let installation = self.follower.installation;
        let sign = format!("{importer} imports {module}");
        if certainty == Certainty::Possible || self.follower.finder.is_beside_standard_library(module) {
            return;
        }
        if self.may_be_provided(module) {
            return self
                .follower
                .reach
                .end_because(format!("{sign}, and only running it shows where that is"));
        }
        // Anyone can publish a package under a module's name, so there is no command to install it.
        let fix = format!(
            "Install the package that has {module} into that environment, or use another environment."
        );
        let message = format!("{sign}, which {} does not find", installation.interpreter.path.display());
        self.follower.reach.fail(
            Problem::diagnosed(cause::PACKAGE_MISSING, message, fix).under_rule(command_rules::IMPORTS),
        );
    }
}

// Running modules and functions.
impl Walk<'_> {
    fn run_module(&mut self, name: &str, title: &str, outline: Outline, certainty: Certainty) {
        self.follower.reach.adapts_to_gpu_count |= outline.adapts_to_gpu_count;
        let module = Rc::new(OwnModule { title: title.to_owned(), outline });
        self.modules.insert(name.to_owned(), Rc::clone(&module));
        self.enter(name, &module, &module.outline.body, certainty);
    }

    /// Takes the `steps` of the module or function called `name`, unless they have been taken as certainly before.
    fn enter(&mut self, name: &str, module: &OwnModule, steps: &[Step], certainty: Certainty) {
        if self.entered.get(name).is_some_and(|before| *before >= certainty) {
            return;
        }
        if self.depth == MAX_DEPTH {
            let reason =
                format!("imports and calls are nested past the limit of {MAX_DEPTH} in {}", module.title);
            return self.follower.reach.end_because(reason);
        }
        self.entered.insert(name.to_owned(), certainty);
        self.depth += 1;
        for step in steps {
            let certainty = certainty.min(step.certainty);
            match &step.action {
                _ if self.follower.is_skipped(step) => {}
                Action::ImportAbovePackage if certainty == Certainty::Certain => {
                    self.follower.reach.fail(describe_import_above_package(&module.title));
                }
                Action::ImportAbovePackage => {}
                Action::Import { module: imported, names } => {
                    self.import(imported, names, certainty, &module.title)
                }
                Action::Call(call) => self.call(call, certainty, &module.title),
                Action::Mention(name) => self.use_name(name, Certainty::Possible),
            }
        }
        self.depth -= 1;
    }

    fn call(&mut self, call: &Call, certainty: Certainty, caller: &str) {
        let first = call.argument(0, "name").and_then(Value::known);
        match (call.callee.as_str(), first) {
            ("importlib.import_module" | "__import__", Some(module)) if !module.starts_with('.') => {
                self.import(module, &[], certainty, caller);
            }
            ("os.environ.__setitem__" | "os.environ.setdefault" | "os.putenv", Some(name)) => {
                self.set_variable(name, call, certainty);
            }
            ("sys.modules.__setitem__", Some(module)) if !module.contains('.') => {
                self.stand_ins.insert(module.to_owned());
            }
            ("os.chdir", _) => self.has_changed_folder = true,
            (callee, _) if CHANGING_SEARCH_PATH.contains(&callee) => self.add_folder(call),
            (callee, _) => {
                self.is_search_path_known &= !signs::may_add_modules(call);
                self.has_used_gpu |= RECIPES.iter().any(|recipe| recipe.module == top_level(callee));
                for (_, module) in IMPORTED_BY_CALL.iter().filter(|(function, _)| *function == callee) {
                    self.import(module, &[], certainty, caller);
                }
                signs::read_call(&mut self.follower.reach, call, certainty, caller);
                self.use_name(callee, certainty);
            }
        }
    }

    /// Follows the use of a full name into the own function or class that it stands for.
    fn use_name(&mut self, name: &str, certainty: Certainty) {
        // `import numba` alone leaves the GPU out, and `numba.cuda.jit` does not.
        if name.contains(".cuda") && self.follower.finder.find(top_level(name)).is_some() {
            self.follower.import_known(name, &[], Reached { certainty, is_direct: true });
        }
        let owner =
            with_parents(name).rev().skip(1).find_map(|owner| Some((owner, self.modules.get(owner)?)));
        let Some((module_name, module)) = owner.map(|(owner, module)| (owner, Rc::clone(module))) else {
            return self.follower.use_member(name, Reached { certainty, is_direct: true });
        };
        let member = &name[module_name.len() + 1..];
        let head = first_name_in(member);
        self.import_declared(&module, head, certainty);
        // The module may only pass the name on, as a package's `__init__.py` does.
        if let Some(origin) = module.outline.imported_names.get(head).filter(|_| self.depth < MAX_DEPTH) {
            let original = format!("{origin}{}", &member[head.len()..]);
            if self.entered.get(name).is_none_or(|before| *before < certainty) {
                self.entered.insert(name.to_owned(), certainty);
                self.depth += 1;
                self.use_name(&original, certainty);
                self.depth -= 1;
            }
            return;
        }
        let called = functions_called_as(member);
        let functions = module.outline.functions.range(head.to_owned()..);
        for (function, steps) in functions.take_while(|(function, _)| top_level(function) == head) {
            // Whoever has a class may call any of its methods.
            let certainty = if called.contains(function) { certainty } else { Certainty::Possible };
            self.enter(&format!("{module_name}.{function}()"), &module, steps, certainty);
        }
    }

    fn set_variable(&mut self, name: &str, call: &Call, certainty: Certainty) {
        let Follower { installation, reach, .. } = &mut self.follower;
        let is_set =
            installation.environment.variables.contains_key(name) || reach.variables.contains_key(name);
        let is_kept = is_set && call.callee.ends_with("setdefault");
        // The loader and Python have read their own variables before the program runs.
        let is_too_late = self.has_used_gpu || name.starts_with("LD_") || name.starts_with("PYTHON");
        let value = call.argument(1, "value").and_then(Value::known);
        if let Some(value) = value.filter(|_| certainty == Certainty::Certain && !is_kept && !is_too_late) {
            reach.variables.insert(name.to_owned(), value.to_owned());
        }
    }

    fn add_folder(&mut self, call: &Call) {
        let is_certain_place = |folder: &&str| !self.has_changed_folder || Path::new(folder).is_absolute();
        let Some(folder) = call.values().last().and_then(Value::known).filter(is_certain_place) else {
            self.is_search_path_known = false;
            return;
        };
        let folder = self.follower.installation.environment.absolute(folder);
        let search_path = &mut self.follower.finder.search_path;
        if !search_path.contains(&folder) {
            let position = if call.callee.ends_with("insert") { 0 } else { search_path.len() };
            search_path.insert(position, folder);
        }
    }
}

fn describe_import_above_package(importer: &str) -> Problem {
    let message = format!(
        "{importer} has a relative import, and no package around it that the import could start from"
    );
    Problem::of_rule(command_rules::IMPORTS, Impact::Failure, message)
        .with_fix("Start it from the folder above its outermost package, as `python -m PACKAGE.MODULE`.")
}

/// Lists the functions that may be what a call of `member` runs. `Model` runs `Model.__init__`, calling a `Model()`
/// runs `Model.forward`, and `Model().to().fit` is taken to be `Model.fit`.
fn functions_called_as(member: &str) -> Vec<String> {
    let class = first_name_in(member);
    let methods: &[&str] = match member.rsplit_once('.') {
        _ if member.ends_with("()") => &["__call__", "forward"],
        // That is how a `torch.autograd.Function` is called.
        Some((_, "apply")) => &["apply", "forward"],
        Some((_, method)) => &[method],
        None => &["__init__"],
    };
    methods.iter().map(|method| format!("{class}.{method}")).chain([member.to_owned()]).collect()
}
