//! Which of an environment's packages are judged.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::distribution::Distribution;
use super::explain::forbidden_hint;
use super::files::{self, Unread};
use super::installation::Installation;
use super::metadata::normalized;
use super::module_files::is_spare;
use super::parallel;
use super::recipes::{Binaries, RECIPES, Recipe, Unjudged, torch};
use crate::model::{Impact, Problem, cause};
use crate::text::{Glob, closest};

pub(super) enum Method {
    Recipe(&'static Recipe),
    Binaries(Box<Binaries>),
}

pub(super) struct Chosen {
    /// As in rule ids.
    pub name: String,
    pub distribution: Distribution,
    pub site: PathBuf,
    pub method: Method,
    /// The user named it, or a package that is built on it.
    pub is_named: bool,
}

impl Chosen {
    fn by_recipe(recipe: &'static Recipe, installation: &Installation, is_named: bool) -> Option<Self> {
        let (distribution, site) = recipe.find(installation)?;
        Some(Self {
            name: recipe.name.to_owned(),
            distribution,
            site,
            method: Method::Recipe(recipe),
            is_named,
        })
    }

    fn by_binaries(binaries: Binaries, is_named: bool) -> Self {
        let (distribution, site) = (binaries.package.clone(), binaries.site.clone());
        Self {
            name: distribution.name.clone(),
            distribution,
            site,
            method: Method::Binaries(Box::new(binaries)),
            is_named,
        }
    }

    /// The modules that a program imports it by.
    pub fn top_level(&self) -> Vec<String> {
        match &self.method {
            Method::Recipe(recipe) => vec![recipe.module.to_owned()],
            Method::Binaries(binaries) => {
                binaries.top_level.iter().filter(|name| !is_spare(name)).cloned().collect()
            }
        }
    }

    /// The other installed packages that it answers for, as JAX does for jaxlib.
    pub fn parts<'a>(&self, installation: &'a Installation) -> Vec<&'a Distribution> {
        let Method::Recipe(recipe) = &self.method else { return Vec::new() };
        let is_part =
            |package: &&Distribution| recipe.parts.iter().any(|part| Glob::new(part).matches(&package.name));
        installation.distributions.iter().filter(is_part).collect()
    }

    pub fn extends_torch(&self) -> bool {
        match &self.method {
            Method::Recipe(recipe) => recipe.extends_torch,
            Method::Binaries(binaries) => binaries.extends_torch,
        }
    }
}

#[derive(Default)]
pub(super) struct Choice {
    pub packages: Vec<Chosen>,
    /// About packages that cannot be judged.
    pub findings: Vec<Problem>,
}

fn recipe_for(name: &str) -> Option<&'static Recipe> {
    RECIPES.into_iter().find(|recipe| recipe.covers(name))
}

impl Choice {
    pub fn of_all(installation: &Installation) -> Self {
        let mut choice = Self::default();
        let (likely, unlikely): (Vec<&Recipe>, _) = RECIPES.into_iter().partition(|recipe| {
            !recipe.is_mostly_for_cpus
                || recipe.parts.iter().any(|part| installation.distribution(part).is_some())
        });
        let found = |recipes: Vec<_>| {
            recipes.into_iter().filter_map(|recipe| Chosen::by_recipe(recipe, installation, false))
        };
        choice.packages.extend(found(likely));
        let mut seen = BTreeSet::new();
        let others = installation
            .distributions
            .iter()
            .filter(|own| seen.insert(&own.name) && recipe_for(&own.name).is_none());
        for (package, binaries) in
            parallel::map(others.collect(), |own| (own, Binaries::of(installation, own, false)))
        {
            match binaries {
                Ok(binaries) => choice.packages.extend(binaries.map(|own| Chosen::by_binaries(own, false))),
                Err(why) => choice.findings.push(unreadable(installation, package, &why)),
            }
        }
        if choice.packages.is_empty() {
            choice.packages.extend(found(unlikely));
        }
        choice
    }

    pub fn of_named(installation: &Installation, names: &[String]) -> Self {
        let mut choice = Self::default();
        names.iter().for_each(|name| choice.add_named(installation, &normalized(name)));
        if choice.packages.iter().any(Chosen::extends_torch) {
            choice.packages.splice(..0, Chosen::by_recipe(&torch::RECIPE, installation, true));
        }
        let mut seen = BTreeSet::new();
        choice.packages.retain(|own| seen.insert(own.name.clone()));
        choice
    }

    fn add_named(&mut self, installation: &Installation, name: &str) {
        if let Some(recipe) = recipe_for(name) {
            match Chosen::by_recipe(recipe, installation, true) {
                Some(chosen) => self.packages.push(chosen),
                None => self.findings.push(not_installed(installation, name)),
            }
            return;
        }
        let Some(package) = installation.distribution(name) else {
            return self.findings.push(not_installed(installation, name));
        };
        let binaries = match Binaries::of(installation, package, true) {
            Ok(binaries) => binaries,
            Err(why) => return self.findings.push(unreadable(installation, package, &why)),
        };
        // One that is all Python reaches the GPU through the frameworks that it requires.
        let required = package.requirements().into_iter().filter(|own| !own.has_marker);
        let frameworks =
            required.filter_map(|own| recipe_for(&own.name).filter(|recipe| !recipe.is_mostly_for_cpus));
        let frameworks =
            Vec::from_iter(frameworks.filter(|_| binaries.as_ref().is_none_or(|own| !own.uses_gpu)));
        if frameworks.is_empty() && binaries.as_ref().is_none_or(|own| !own.uses_gpu) {
            let why = if package.is_editable() {
                "is an editable install in which gpugate finds no GPU code"
            } else {
                "links no GPU library"
            };
            let message = format!(
                "{} {why}, and requires no package that gpugate knows, so its use of a GPU cannot be judged",
                package.title()
            );
            let finding = Problem::of_rule(format!("python.{name}.device"), Impact::Unknown, message);
            self.findings.push(finding.with_fix("Name the GPU package that it is built on instead."));
        }
        frameworks.into_iter().for_each(|recipe| self.add_named(installation, recipe.name));
        self.packages.extend(binaries.map(|own| Chosen::by_binaries(own, true)));
    }
}

fn not_installed(installation: &Installation, name: &str) -> Problem {
    let mut unread = installation.path.unread.iter().chain(&installation.path.unread_extras);
    if let Some(Unread::Forbidden(part)) = unread.find(|unread| matches!(unread, Unread::Forbidden(_))) {
        let message = format!(
            "{name} cannot be imported: it is in no folder that can be read, and {}",
            files::forbidden_sentence(part)
        );
        return Problem::of_rule(format!("python.{name}.packages"), Impact::Failure, message)
            .with_fix(forbidden_hint(part));
    }
    let message = format!("{name} is not installed for {}", installation.interpreter.path.display());
    let hint = match closest(name, installation.distributions.iter().map(|own| own.name.as_str())) {
        _ if recipe_for(name).is_some() => installation.install(&[name]).hint(),
        Some(meant) => format!("Did you mean {meant}?"),
        // It may be a private package, whose name anyone can take in a public index.
        None => format!("Install {name} into that environment."),
    };
    Problem::of_rule(format!("python.{name}.packages"), Impact::Failure, message)
        .with_cause(cause::PACKAGE_MISSING)
        .with_fix(hint)
}

/// The package may be a GPU package, so the verdict cannot pass over it.
fn unreadable(installation: &Installation, package: &Distribution, why: &Unjudged) -> Problem {
    let (reason, hint) = match why {
        Unjudged::Forbidden(part) => (files::forbidden_sentence(part), forbidden_hint(part)),
        Unjudged::Damaged(reason) => (reason.clone(), installation.reinstall(package).hint()),
    };
    let message = format!("{} may use a GPU, and cannot be judged, since {reason}", package.title());
    Problem::of_rule(format!("python.{}.packages", package.name), Impact::Unknown, message).with_fix(hint)
}
