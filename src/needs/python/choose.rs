//! Chooses which of an environment's packages are judged, and by which recipe.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::checks::Check;
use super::distribution::Distribution;
use super::files::{self, Unreadable};
use super::installation::Installation;
use super::recipes::{GenericRecipe, RECIPES, Recipe, Unjudgeable, recipe_for, torch};
use crate::model::{Impact, Problem, cause};
use crate::packages::normalize_name;
use crate::text::{Glob, closest};

/// The way in which a package's import is replayed.
pub(super) enum Method {
    /// gpugate knows the package, and has a recipe for it.
    Known(&'static Recipe),
    /// The steps are worked out from the package's own files.
    Generic(Box<GenericRecipe>),
}

/// A package that is to be judged.
pub(super) struct ChosenPackage {
    /// Its name in rule ids. That of a known package is its recipe's, whichever name it is installed under.
    pub name: String,
    pub distribution: Distribution,
    /// The folder that holds its modules.
    pub site: PathBuf,
    pub method: Method,
    /// The user named it, or named a package that is built on it.
    pub is_named: bool,
}

impl ChosenPackage {
    /// Chooses the package of a recipe, if it is installed.
    fn known(recipe: &'static Recipe, installation: &Installation, is_named: bool) -> Option<Self> {
        let (distribution, site) = recipe.find_imported(installation)?;
        Some(Self {
            name: recipe.name.to_owned(),
            distribution,
            site,
            method: Method::Known(recipe),
            is_named,
        })
    }

    fn generic(recipe: GenericRecipe, is_named: bool) -> Self {
        let (distribution, site) = (recipe.package.clone(), recipe.site.clone());
        Self {
            name: distribution.name.clone(),
            distribution,
            site,
            method: Method::Generic(Box::new(recipe)),
            is_named,
        }
    }

    /// Lists the modules that a program imports it by.
    pub fn top_level_modules(&self) -> Vec<String> {
        match &self.method {
            Method::Known(recipe) => vec![recipe.module.to_owned()],
            Method::Generic(recipe) => recipe.top_level_modules.clone(),
        }
    }

    /// Lists the other installed packages that are judged as parts of it, as jaxlib is for JAX.
    pub fn parts<'a>(&self, installation: &'a Installation) -> Vec<&'a Distribution> {
        let Method::Known(recipe) = &self.method else { return Vec::new() };
        let is_part =
            |package: &&Distribution| recipe.parts.iter().any(|part| Glob::new(part).matches(&package.name));
        installation.distributions.iter().filter(is_part).collect()
    }

    /// Tells whether it is built against torch, and so loads into a process that has imported torch.
    pub fn extends_torch(&self) -> bool {
        match &self.method {
            Method::Known(recipe) => recipe.extends_torch,
            Method::Generic(recipe) => recipe.extends_torch,
        }
    }
}

/// The packages that are to be judged.
#[derive(Default)]
pub(super) struct Choice {
    pub packages: Vec<ChosenPackage>,
    /// The problems of packages that should be judged and cannot be, such as one that is not installed.
    pub problems: Vec<Problem>,
}

impl Choice {
    /// Chooses every installed package that uses a GPU.
    pub fn of_all(installation: &Installation) -> Self {
        let is_named = false;
        let choose = |recipe| ChosenPackage::known(recipe, installation, is_named);
        let (likely, last_resort): (Vec<&Recipe>, _) =
            RECIPES.into_iter().partition(|recipe| recipe.is_likely_meant_for_gpu(installation));
        let mut choice =
            Self { packages: likely.into_iter().filter_map(choose).collect(), problems: Vec::new() };
        let mut seen = BTreeSet::new();
        let is_candidate = |package: &&Distribution| {
            seen.insert(package.name.clone()) && recipe_for(&package.name).is_none()
        };
        choice.add_packages_without_recipe(
            installation,
            installation.distributions.iter().filter(is_candidate).collect(),
        );
        if choice.packages.is_empty() {
            choice.packages.extend(last_resort.into_iter().filter_map(choose));
        }
        choice
    }

    /// Chooses the packages that the user has named, and the frameworks that they are built on.
    pub fn of_named(installation: &Installation, names: &[String]) -> Self {
        let mut choice = Self::default();
        for name in names {
            choice.add_named(installation, &normalize_name(name));
        }
        choice.put_torch_first(installation, true);
        choice
    }

    /// Adds the packages that a program reaches: the `known` ones by their recipe's name, and those of the `others` that
    /// use a GPU. Each known one comes with whether the program is certain to import it.
    pub fn add_reached(
        &mut self,
        installation: &Installation,
        known: Vec<(&str, bool)>,
        others: Vec<&Distribution>,
    ) {
        let is_named = false;
        for recipe in RECIPES {
            let Some((_, is_certain)) = known.iter().find(|(name, _)| *name == recipe.name) else { continue };
            match ChosenPackage::known(recipe, installation, is_named) {
                Some(package) => self.packages.push(package),
                None if *is_certain => self.problems.push(not_installed(installation, recipe.name)),
                None => {}
            }
        }
        let candidates = others.into_iter().filter(|package| recipe_for(&package.name).is_none());
        self.add_packages_without_recipe(installation, candidates.collect());
        self.put_torch_first(installation, is_named);
    }

    /// Adds torch if a chosen package is built on it, and leaves each package once.
    fn put_torch_first(&mut self, installation: &Installation, is_named: bool) {
        if self.packages.iter().any(ChosenPackage::extends_torch)
            && let Some(torch) = ChosenPackage::known(&torch::RECIPE, installation, is_named)
        {
            self.packages.insert(0, torch);
        }
        let mut seen = BTreeSet::new();
        self.packages.retain(|package| seen.insert(package.name.clone()));
    }

    /// Adds each of the `candidates` whose libraries show that it uses a GPU.
    fn add_packages_without_recipe(&mut self, installation: &Installation, candidates: Vec<&Distribution>) {
        let is_named = false;
        let examine = |package| (package, GenericRecipe::for_package(installation, package, is_named));
        for (package, outcome) in files::map_in_parallel(candidates, examine) {
            match outcome {
                Ok(Some(recipe)) => self.packages.push(ChosenPackage::generic(recipe, is_named)),
                Ok(None) => {}
                Err(reason) => self.problems.push(cannot_be_judged(installation, package, &reason)),
            }
        }
    }

    fn add_named(&mut self, installation: &Installation, name: &str) {
        let is_named = true;
        if let Some(recipe) = recipe_for(name) {
            match ChosenPackage::known(recipe, installation, is_named) {
                Some(package) => self.packages.push(package),
                None => self.problems.push(not_installed(installation, name)),
            }
        } else if let Some(package) = installation.distribution(name) {
            self.add_named_without_recipe(installation, package);
        } else {
            self.problems.push(not_installed(installation, name));
        }
    }

    fn add_named_without_recipe(&mut self, installation: &Installation, package: &Distribution) {
        let is_named = true;
        let recipe = match GenericRecipe::for_package(installation, package, is_named) {
            Ok(recipe) => recipe,
            Err(reason) => return self.problems.push(cannot_be_judged(installation, package, &reason)),
        };
        // A package with no GPU library of its own reaches the GPU through the frameworks that it requires.
        if recipe.as_ref().is_none_or(|recipe| !recipe.uses_gpu) {
            let frameworks = required_frameworks(package);
            // Triton opens the driver when it compiles, which is judged as an activity.
            if frameworks.is_empty() && package.name != "triton" {
                self.problems.push(shows_no_gpu_use(package));
            }
            for framework in frameworks {
                self.add_named(installation, framework.name);
            }
        }
        self.packages.extend(recipe.map(|recipe| ChosenPackage::generic(recipe, is_named)));
    }
}

/// Lists the recipes of the GPU packages that a package always requires.
fn required_frameworks(package: &Distribution) -> Vec<&'static Recipe> {
    package
        .requirements()
        .iter()
        .filter(|requirement| requirement.marker.is_none())
        .filter_map(|requirement| recipe_for(&requirement.name))
        .filter(|recipe| !recipe.is_mostly_for_cpus)
        .collect()
}

/// Describes a named package in which gpugate finds nothing to judge.
fn shows_no_gpu_use(package: &Distribution) -> Problem {
    let reason = if package.is_editable() {
        "is an editable install in which gpugate finds no GPU code"
    } else {
        "links no GPU library"
    };
    let message = format!(
        "{} {reason}, and requires no package that gpugate knows, so its use of a GPU cannot be judged",
        package.title()
    );
    Problem::of_rule(Check::Device.rule_for(&package.name), Impact::Unknown, message)
        .with_fix("Name the GPU package that it is built on instead.")
}

/// Describes a named package that is in no folder of the search path.
fn not_installed(installation: &Installation, name: &str) -> Problem {
    let failure = |message| Problem::of_rule(Check::Packages.rule_for(name), Impact::Failure, message);
    let search_path = &installation.search_path;
    let mut unreadable = search_path.unreadable.iter().chain(&search_path.unreadable_extras);
    if let Some(forbidden) = unreadable.find(|place| matches!(place, Unreadable::Forbidden(_))) {
        let message =
            format!("{name} cannot be imported: it is in no folder that can be read, and {forbidden}");
        return failure(message).with_fix(forbidden.fix());
    }
    let installed_names = installation.distributions.iter().map(|package| package.name.as_str());
    let fix = if recipe_for(name).is_some() {
        installation.install(name)
    } else if let Some(meant) = closest(name, installed_names) {
        format!("Did you mean {meant}?").into()
    } else {
        // It may be a private package, and anyone can publish one of that name in a public index. So give no command.
        format!("Install {name} into that environment.").into()
    };
    let message = format!("{name} is not installed for {}", installation.interpreter.path.display());
    failure(message).with_cause(cause::PACKAGE_MISSING).with_fix(fix)
}

/// Describes a package whose files cannot be read. It may be a GPU package, so the verdict cannot ignore it.
fn cannot_be_judged(installation: &Installation, package: &Distribution, reason: &Unjudgeable) -> Problem {
    let (reason, fix) = match reason {
        Unjudgeable::Forbidden(forbidden) => (forbidden.to_string(), forbidden.fix()),
        Unjudgeable::Damaged(reason) => (reason.clone(), installation.reinstall(package)),
    };
    let message = format!("{} may use a GPU, and cannot be judged, since {reason}", package.title());
    Problem::of_rule(Check::Packages.rule_for(&package.name), Impact::Unknown, message).with_fix(fix)
}
