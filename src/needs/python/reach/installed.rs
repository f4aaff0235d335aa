//! Follows imports into installed packages, as far as they can lead to a GPU package.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use indexmap::IndexMap;

use super::finder::{Finder, Location, first_name_in, top_level, with_parents};
use super::found::{Reach, Reached};
use super::known_packages::{CHECKS_VERSIONS, IMPORTS_IF_INSTALLED, SERVERS, SITS_ON};
use super::owners::Owners;
use crate::backend;
use crate::model::{Problem, cause};
use crate::needs::Setting;
use crate::needs::command_rules::IMPORTS;
use crate::needs::python::activities::Activity;
use crate::needs::python::distribution::Distribution;
use crate::needs::python::files;
use crate::needs::python::installation::Installation;
use crate::needs::python::outline::{Action, Certainty, Detail, Outline, Place, Step, outline};
use crate::needs::python::recipes::{RECIPES, Recipe, is_framework, recipe_for};
use crate::needs::python::source::MAX_MODULES;
use crate::packages::normalize_name;
use crate::text::listed;

/// The most modules that are read of a package which asks for no GPU package, and of all such packages together. A few
/// find the import of one that forgot to ask, and reading all of pandas would take longer than the rest of a check.
const MAX_MODULES_OF_UNLIKELY: (usize, usize) = (8, 48);

/// What is being looked for in one package.
struct Progress {
    /// The recipes that it may lead to.
    recipes: BTreeSet<&'static str>,
    /// Whether a package that it requires is not installed.
    lacks_requirement: bool,
    modules_read: usize,
}

/// Something of an installed package that the program reaches, by its full name.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    Module(String),
    /// A name in a module, such as `xgboost.XGBRegressor`. Asking a lazy module for it imports another module.
    Member(String),
}

/// Follows imports, and holds what has been found.
pub(super) struct Follower<'a> {
    pub installation: &'a Installation,
    pub finder: Finder<'a>,
    pub owners: Owners<'a>,
    pub reach: Reach,
    /// Whether a launcher starts several copies of the program, and tells each its rank.
    pub is_among_ranks: bool,
    /// The modules of GPU packages that are certain to be imported, each with its first importer. They are checked last,
    /// since the program may provide such a module.
    pub certain_imports: IndexMap<String, String>,
    /// The parts of installed packages that are still to be followed. The nearest to the program come first.
    pending: VecDeque<(Part, Reached)>,
    /// The highest certainty with which each part has been put among the pending ones.
    seen: HashMap<Part, Certainty>,
    /// The lazy modules that have been read, each with the full names of the members that it declares.
    lazy_modules: HashMap<String, BTreeMap<String, String>>,
    /// How far each package has been read, by its name.
    progress: HashMap<String, Progress>,
    modules_of_unlikely: usize,
    pub modules_read: usize,
}

impl<'a> Follower<'a> {
    pub fn new(installation: &'a Installation, is_among_ranks: bool) -> Self {
        Self {
            installation,
            is_among_ranks,
            finder: Finder::new(installation),
            owners: Owners::new(installation),
            reach: Reach::default(),
            certain_imports: IndexMap::new(),
            pending: VecDeque::new(),
            seen: HashMap::new(),
            lazy_modules: HashMap::new(),
            progress: HashMap::new(),
            modules_of_unlikely: 0,
            modules_read: 0,
        }
    }

    /// Records the import of `names` from `module`, if that is of a package with a recipe, and returns whether it is.
    /// The recipe stands for all the package's modules.
    pub fn import_known(&mut self, module: &str, names: &[String], reached: Reached) -> bool {
        let package = top_level(module);
        self.add_implied(package, reached);
        self.check_versions(package, reached);
        let Some(recipe) = RECIPES.into_iter().find(|recipe| recipe.module == package) else { return false };
        // A lone source such as the user's `jax.py` is not the package.
        if self.finder.find(package).is_some_and(|location| location.folders.is_empty()) {
            return false;
        }
        let names_gpu_part =
            module.split('.').chain(names.iter().map(String::as_str)).any(|part| part == "cuda");
        if !recipe.is_mostly_for_cpus || names_gpu_part {
            self.reach.add_known(recipe.name, reached);
        }
        true
    }

    /// Records that `importer` needs this module of a GPU package to exist, if it is certain to import it.
    pub fn expect_module(&mut self, module: &str, reached: Reached, importer: &str) {
        if reached.certainty == Certainty::Certain && module.contains('.') {
            self.certain_imports.entry(module.to_owned()).or_insert_with(|| importer.to_owned());
        }
    }

    /// Adds what a package is known to bring with it, though its modules do not show that.
    fn add_implied(&mut self, package: &str, reached: Reached) {
        if self.finder.find(package).is_none() {
            return;
        }
        if let Some(recipe) = self.framework_under(package).and_then(|name| recipe_for(&name)) {
            self.reach.add_known(recipe.name, reached);
        }
        for (_, other) in IMPORTS_IF_INSTALLED.iter().filter(|(name, _)| *name == package) {
            if self.finder.find(other).is_some() {
                self.import_known(other, &[], Reached { is_direct: false, ..reached });
            }
        }
        if SERVERS.contains(&package) {
            for activity in [Activity::CompilesWithTriton, Activity::UsesNccl] {
                self.reach.expect(activity, reached.certainty, format!("the command starts {package}"));
            }
        }
    }

    /// Names the framework that a package is known to choose late, if it is such a package.
    fn framework_under(&mut self, package: &str) -> Option<String> {
        if package == "keras" {
            return Some(self.backend_of_keras().unwrap_or("tensorflow".to_owned()));
        }
        let (_, frameworks) = SITS_ON.iter().find(|(name, _)| *name == package)?;
        frameworks.iter().find(|name| self.finder.find(name).is_some()).map(|name| (*name).to_owned())
    }

    /// Fails if a package would refuse the installed version of one of its requirements.
    fn check_versions(&mut self, package: &str, reached: Reached) {
        let Some((_, checked)) = CHECKS_VERSIONS.iter().find(|(name, _)| *name == package) else { return };
        let installation = self.installation;
        let Some(package) =
            installation.distribution(package).filter(|_| reached.certainty == Certainty::Certain)
        else {
            return;
        };
        let requirements = self.owners.requirements_of(&package.name);
        for wanted in requirements
            .iter()
            .filter(|wanted| wanted.marker.is_none() && checked.contains(&wanted.name.as_str()))
        {
            if let Some(found) =
                installation.distribution(&wanted.name).filter(|found| !wanted.allows(&found.version))
            {
                let message = format!(
                    "{} refuses to be imported beside {}: it needs {}",
                    package.title(),
                    found.title(),
                    wanted.text()
                );
                self.reach.fail(
                    Problem::diagnosed(
                        cause::PACKAGE_MISMATCH,
                        message,
                        installation.install(&wanted.text()),
                    )
                    .under_rule(IMPORTS),
                );
            }
        }
    }

    /// Reads the framework that Keras is set to use, from its variable or else from its file of settings.
    fn backend_of_keras(&self) -> Option<String> {
        let of_program = self.reach.variables.get("KERAS_BACKEND").map(String::as_str);
        if let Some(name) = of_program.or(self.installation.variable("KERAS_BACKEND")) {
            return Some(name.to_owned());
        }
        let in_home = || Some(format!("{}/.keras", self.installation.variable("HOME")?));
        let folder = self.installation.variable("KERAS_HOME").map(str::to_owned).or_else(in_home)?;
        let text =
            files::read_source(&*self.installation.system, format!("{folder}/keras.json").as_ref()).ok()?;
        Some(serde_json::from_str::<serde_json::Value>(&text).ok()?["backend"].as_str()?.to_owned())
    }

    /// Puts the modules that an import runs among those to be read. The `names` may be submodules.
    pub fn import_installed(&mut self, module: &str, names: &[String], reached: Reached) {
        let submodules = names.iter().map(|name| format!("{module}.{name}"));
        for name in with_parents(module).map(str::to_owned).chain(submodules) {
            self.add_pending(Part::Module(name), reached);
        }
    }

    /// Records that the program uses a full name, which may be the member of a lazy module.
    pub fn use_member(&mut self, name: &str, reached: Reached) {
        self.add_pending(Part::Member(name.to_owned()), reached);
    }

    fn add_pending(&mut self, part: Part, reached: Reached) {
        if self.seen.get(&part).is_none_or(|certainty| *certainty < reached.certainty) {
            self.seen.insert(part.clone(), reached.certainty);
            self.pending.push_back((part, reached));
        }
    }

    /// Reads the pending modules and those that they import. The driver is woken as soon as a GPU package is reached.
    pub fn follow_installed(&mut self, setting: &Setting<'_>) {
        let mut is_driver_woken = false;
        loop {
            if !is_driver_woken && !self.reach.known.is_empty() {
                let recipes = self.reach.known.keys().filter_map(|name| recipe_for(name));
                let installed = recipes.filter(|recipe| self.finder.find(recipe.module).is_some());
                let mut backends: Vec<_> =
                    installed.filter_map(|recipe| backend::find(recipe.usual_backend)).collect();
                backends.dedup();
                (setting.expect)(&backends);
                is_driver_woken = true;
            }
            match self.pending.pop_front() {
                Some((Part::Module(module), reached)) => self.read_installed(&module, reached),
                Some((Part::Member(name), reached)) => self.import_lazily(&name, reached),
                None => return,
            }
        }
    }

    /// Follows the import that a lazy module makes when it is asked for a member. That is of the module which it
    /// declares the member to come from, or else of its submodule of that name.
    fn import_lazily(&mut self, name: &str, reached: Reached) {
        let mut modules = with_parents(name).rev().skip(1);
        let Some((module, declared)) = modules.find_map(|module| self.lazy_modules.get_key_value(module))
        else {
            return;
        };
        let member = first_name_in(&name[module.len() + 1..]);
        let origin = declared.get(member).cloned().unwrap_or_else(|| format!("{module}.{member}"));
        let Some((module, member)) = origin.rsplit_once('.') else { return };
        let (names, reached) = ([member.to_owned()], Reached { is_direct: false, ..reached });
        if !self.import_known(module, &names, reached) {
            self.import_installed(module, &names, reached);
        }
    }

    fn read_installed(&mut self, module: &str, reached: Reached) {
        let Some(location) = self.finder.find(module) else { return self.import_lazily(module, reached) };
        let is_namespace = location.source.is_none() && !location.is_compiled();
        if is_namespace {
            return;
        }
        let owner = self.owners.owner_of(module, &location.root, &mut self.finder);
        if let Some(owner) = owner {
            self.reach.add_other(owner, reached);
        }
        if owner.is_some_and(|owner| !self.is_worth_reading(owner, reached)) {
            return;
        }
        let Some(outline) = self.read_outline(module, &location, Detail::Imports, false) else { return };
        let reached = Reached { is_direct: false, ..reached };
        if let Some(owner) = owner.filter(|_| outline.is_lazy && !module.contains('.')) {
            self.add_required_frameworks(owner, reached);
        }
        for step in &outline.body {
            let Action::Import { module, names } = &step.action else { continue };
            let reached = Reached { certainty: reached.certainty.min(step.certainty), ..reached };
            if self.is_skipped(step) {
                continue;
            }
            if self.import_known(module, names, reached) {
                if let Some(owner) = owner.filter(|_| !outline.is_lazy) {
                    self.expect_module(module, reached, &owner.title());
                }
                continue;
            }
            // What a package tries for itself is not the program's concern, unless that is plainly a GPU package.
            if step.certainty == Certainty::Possible {
                continue;
            }
            match owner.filter(|_| self.finder.find(top_level(module)).is_none()) {
                Some(owner) if reached.certainty == Certainty::Certain => {
                    self.miss_requirement(owner, top_level(module))
                }
                _ => self.import_installed(module, names, reached),
            }
        }
        if outline.is_lazy {
            self.lazy_modules.insert(module.to_owned(), outline.declared_names);
        }
    }

    /// Tells whether a step is an import of a standard module, or one that does not happen for want of its package.
    pub fn is_skipped(&mut self, step: &Step) -> bool {
        let Action::Import { module, .. } = &step.action else { return false };
        let package = top_level(module);
        self.finder.is_standard(package) || (step.is_if_installed && self.finder.find(package).is_none())
    }

    /// Deals with a package's import of a module that is not found. That is a failure only if one of the package's
    /// requirements is missing too, since packages have many ways to bring modules of their own.
    fn miss_requirement(&mut self, package: &Distribution, module: &str) {
        let missing = self.owners.missing_requirements(package);
        let likeness = |name: &&String| strsim::jaro_winkler(name, &normalize_name(module));
        let Some(requirement) =
            missing.iter().max_by(|first, second| likeness(first).total_cmp(&likeness(second)))
        else {
            return;
        };
        if self.installation.search_path.may_hide(module) {
            return;
        }
        let message = format!(
            "{} imports {module}, and its requirement {requirement} is not installed",
            package.title()
        );
        // The name may be of a private package, and anyone can publish one of that name. So there is no command.
        let fix = format!("Install {} into that environment.", listed(&missing, "and"));
        self.reach.fail(Problem::diagnosed(cause::PACKAGE_MISSING, message, fix).under_rule(IMPORTS));
    }

    /// Tells whether one more module of a package may show something new.
    fn is_worth_reading(&mut self, package: &Distribution, reached: Reached) -> bool {
        let progress = self.progress.entry(package.name.clone()).or_insert_with(|| Progress {
            recipes: self.owners.recipes_behind(package),
            lacks_requirement: !self.owners.missing_requirements(package).is_empty(),
            modules_read: 0,
        });
        progress.modules_read += 1;
        let is_reached = |name: &&str| {
            self.reach.of_package(name).is_some_and(|known| known.certainty >= reached.certainty)
        };
        let has_more_to_show = progress.lacks_requirement || !progress.recipes.iter().all(is_reached);
        if reached.is_direct || has_more_to_show {
            return true;
        }
        let (most_of_one, most_of_all) = MAX_MODULES_OF_UNLIKELY;
        let is_within_limits = progress.modules_read <= most_of_one && self.modules_of_unlikely < most_of_all;
        self.modules_of_unlikely += usize::from(is_within_limits);
        is_within_limits
    }

    /// Takes a package that imports its parts late to sit on each framework that it always asks for.
    fn add_required_frameworks(&mut self, package: &Distribution, reached: Reached) {
        let requirements = self.owners.requirements_of(&package.name);
        let always = requirements.iter().filter(|requirement| requirement.marker.is_none());
        let recipes = always.filter_map(|requirement| recipe_for(&requirement.name));
        for Recipe { name, .. } in recipes.filter(|recipe| is_framework(recipe.name)) {
            self.reach.add_known(name, reached);
        }
    }

    /// Outlines a module that has a source. The trail ends if that cannot be read.
    pub fn read_outline(
        &mut self,
        module: &str,
        location: &Location,
        detail: Detail,
        is_main: bool,
    ) -> Option<Outline> {
        let file = location.source.as_deref()?;
        self.modules_read += 1;
        if self.modules_read > MAX_MODULES {
            self.reach.end_because(format!("the program has more than the limit of {MAX_MODULES} modules"));
            return None;
        }
        let source = match files::read_source(&*self.installation.system, file) {
            Ok(source) => source,
            Err(error) => {
                self.reach.end_because(format!("{} cannot be read: {error}", file.display()));
                return None;
            }
        };
        let parent = module.rsplit_once('.').map_or("", |(parent, _)| parent);
        let package = if location.folders.is_empty() { parent } else { module };
        let outline = outline(
            &source,
            Place { module, package, file, is_main, is_among_ranks: self.is_among_ranks },
            detail,
        );
        if let Some(line) = outline.bad_line {
            self.reach.end_because(format!("line {line} of {} cannot be parsed as Python", file.display()));
        }
        Some(outline)
    }
}
