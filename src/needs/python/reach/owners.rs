//! Tells which installed package a module belongs to, and which GPU packages that one may lead to.
//!
//! An environment has hundreds of packages, often on a network's disk, so only the records that are needed are read.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use super::finder::{Finder, top_level, with_parents};
use crate::needs::python::distribution::Distribution;
use crate::needs::python::installation::Installation;
use crate::needs::python::recipes::{RECIPES, recipe_for};
use crate::packages::{Requirement, normalize_name};

pub(super) struct Owners<'a> {
    installation: &'a Installation,
    /// The owner of each top-level module that was not named after its package.
    by_module: HashMap<String, Option<&'a Distribution>>,
    /// The top-level modules of each package whose records have been read.
    modules: HashMap<&'a Path, Vec<String>>,
    requirements: HashMap<String, Rc<[Requirement]>>,
    /// The names of the recipes whose packages are installed.
    installed_recipes: BTreeSet<&'static str>,
}

impl<'a> Owners<'a> {
    pub fn new(installation: &'a Installation) -> Self {
        let installed =
            RECIPES.into_iter().filter(|recipe| !recipe.installed_packages(installation).is_empty());
        Self {
            installation,
            by_module: HashMap::new(),
            modules: HashMap::new(),
            requirements: HashMap::new(),
            installed_recipes: installed.map(|recipe| recipe.name).collect(),
        }
    }

    /// Finds the package that installed `module`, which lies under the folder `root`.
    pub fn owner_of(
        &mut self,
        module: &str,
        root: &Path,
        finder: &mut Finder<'_>,
    ) -> Option<&'a Distribution> {
        // `flash_attn` belongs to flash-attn, and `ruamel.yaml` to ruamel-yaml.
        let named_alike = |name| self.installation.distribution(&normalize_name(name));
        let is_here = |package: &&Distribution| package.site == root || package.is_editable();
        if let Some(package) = with_parents(module).take(2).filter_map(named_alike).find(is_here) {
            return Some(package);
        }
        let name = top_level(module);
        if !self.by_module.contains_key(name) {
            let owner = self.search_records(name, root, finder);
            self.by_module.insert(name.to_owned(), owner);
        }
        self.by_module[name]
    }

    /// Finds the package whose records list a top-level module, as pillow's list `PIL`.
    fn search_records(
        &mut self,
        module: &str,
        root: &Path,
        finder: &mut Finder<'_>,
    ) -> Option<&'a Distribution> {
        let has_module_of_its_name = |package: &Distribution, finder: &mut Finder<'_>| {
            let name = package.name.replace('-', "_");
            finder.has_entry(root, &name) || finder.has_entry(root, &format!("{name}.py"))
        };
        let in_root = self.installation.distributions.iter().filter(|package| package.site == root);
        let likeness = |package: &Distribution| strsim::jaro_winkler(&package.name, &normalize_name(module));
        // A package that has a module of its own name seldom has another, unless the two are named alike.
        let mut candidates: Vec<(f64, &Distribution)> = in_root
            .map(|package| (likeness(package), package))
            .filter(|(likeness, package)| *likeness > 0.85 || !has_module_of_its_name(package, finder))
            .collect();
        candidates.sort_by(|first, second| second.0.total_cmp(&first.0));
        candidates.into_iter().map(|(_, package)| package).find(|package| {
            let modules = self.modules.entry(&package.info).or_insert_with(|| package.top_level_modules());
            modules.iter().any(|name| name == module)
        })
    }

    /// Names the installed recipes that a package may lead to. Those that it takes only as extras count only if it is
    /// built on another, since much that has nothing to do with a GPU offers one as an extra.
    pub fn recipes_behind(&mut self, package: &Distribution) -> BTreeSet<&'static str> {
        let (mut required, mut optional) = (BTreeSet::new(), BTreeSet::new());
        let mut seen = BTreeSet::new();
        let mut pending = vec![package.name.clone()];
        while let Some(name) = pending.pop().filter(|_| required != self.installed_recipes) {
            for requirement in self.requirements_of(&name).iter() {
                let recipe =
                    recipe_for(&requirement.name).map(|recipe| self.installed_recipes.get(recipe.name));
                match (recipe, requirement.is_for_extra()) {
                    (Some(installed), false) => required.extend(installed),
                    (Some(installed), true) if name == package.name => optional.extend(installed.copied()),
                    (None, false) if seen.insert(requirement.name.clone()) => {
                        pending.push(requirement.name.clone())
                    }
                    _ => {}
                }
            }
        }
        if required.is_empty() { required } else { &required | &optional }
    }

    /// Lists the packages that this one always requires, and that are not installed.
    pub fn missing_requirements(&mut self, package: &Distribution) -> Vec<String> {
        let requirements = self.requirements_of(&package.name);
        let always = requirements.iter().filter(|requirement| requirement.marker.is_none());
        always
            .map(|requirement| requirement.name.clone())
            .filter(|name| self.installation.distribution(name).is_none())
            .collect()
    }

    /// Lists the requirements of the installed package with this name.
    pub fn requirements_of(&mut self, name: &str) -> Rc<[Requirement]> {
        let read =
            || self.installation.distribution(name).map(Distribution::requirements).unwrap_or_default();
        Rc::clone(self.requirements.entry(name.to_owned()).or_insert_with(|| read().into()))
    }
}
