//! Builds the fixes that change an environment, as commands for pip, uv or conda that are ready to paste.
//!
//! Every command that installs is built here, so this file guards against two dangers. A package that did not come
//! from an index is never replaced by a stranger's package of the same name. And a name or version from a package's
//! metadata is never read as an option, an address or a path. Where no command is safe, the fix is advice in words.

use super::distribution::Distribution;
use super::installation::Installation;
use super::metadata::{Requirement, is_package_name};
use super::origin::{Address, Origin};
use crate::model::{Fix, Step};
use crate::text::{Shell, ShellCommand};

/// The installer's option to install a package, and what it depends on, even if they are there already.
pub(super) const FORCE_REINSTALL: &str = "--force-reinstall";

/// The installer's option to leave alone what a package depends on.
pub(super) const NO_DEPS: &str = "--no-deps";

impl Installation {
    /// Returns the fix that installs a requirement, such as `numpy<2`, from the index.
    pub fn install(&self, requirement: &str) -> Fix {
        self.install_with(&[], &[requirement])
    }

    /// Returns the fix that installs several requirements from the index, with options for the installer.
    pub fn install_with(&self, options: &[&'static str], requirements: &[&str]) -> Fix {
        let wanted = requirements.join(" ");
        for text in requirements {
            let Some(requirement) = Requirement::for_installer(text) else { return install_by_hand() };
            if let Some(package) = self.private_package_replaced_by(&requirement, options) {
                let (origin, name) = (describe_origin(package), &package.name);
                return format!("{origin} Install {wanted} in a way that takes {name} from the same place.")
                    .into();
            }
            // PyPI takes no local version, such as `+cu128`.
            if text.contains('+') {
                let name = requirement.name;
                return format!(
                    "Install {wanted} from the index that {name} came from: PyPI does not have that build."
                )
                .into();
            }
        }
        self.pip("install", &[options, requirements].concat()).into()
    }

    /// Returns the fix that puts a package's files back, with the installer that it came from.
    pub fn reinstall(&self, package: &Distribution) -> Fix {
        let conda_name = if package.name == "torch" { "pytorch" } else { &package.name };
        self.conda_install_for(package, &[FORCE_REINSTALL], &[conda_name])
            .unwrap_or_else(|| self.reinstall_with_pip(package, &[]))
    }

    /// Returns the fix that installs the same release from the same place, and leaves what it depends on alone.
    pub fn reinstall_with_pip(&self, package: &Distribution, extra_options: &[&'static str]) -> Fix {
        if !is_package_name(&package.name) {
            return install_by_hand();
        }
        let options = [&[FORCE_REINSTALL, NO_DEPS], extra_options].concat();
        let install_from = |source: &[&str]| self.pip("install", &[&options, source].concat()).into();
        match package.origin() {
            Origin::Index => self.install_with(&options, &[&package.pinned()]),
            Origin::Direct(Some(Address::Repository(url))) => {
                install_from(&[&format!("{} @ {url}", package.name)])
            }
            Origin::Direct(Some(Address::Local(path))) => install_from(&[&path]),
            Origin::Direct(Some(Address::Editable(path))) => install_from(&["-e", &path]),
            Origin::Direct(None) | Origin::Unrecorded => {
                format!("{} Install it again from the same place.", describe_origin(package)).into()
            }
        }
    }

    /// Returns the fix that uninstalls all of `packages`, and then installs the requirement `wanted`.
    ///
    /// Packages that share files have to go together, since removing just one of them deletes those files.
    pub fn replace(&self, packages: &[&Distribution], wanted: &str) -> Fix {
        let names: Vec<&str> = packages.iter().map(|package| package.name.as_str()).collect();
        if !names.iter().all(|name| is_package_name(name)) {
            return install_by_hand();
        }
        let options: &[&str] = if self.has_pip() { &["-y"] } else { &[] };
        let install = self.install(wanted);
        match sole_command(&install) {
            Some(command) => self.pip("uninstall", &[options, &names].concat()).and_then(command).into(),
            None => Fix::from(format!("Uninstall {}.", names.join(" and "))).then(install),
        }
    }

    /// Returns the fix that installs packages from conda-forge, if this is a conda environment. Each specification
    /// starts with a name, as `cuda-version=13` does.
    pub fn conda_install(&self, options: &[&'static str], specifications: &[&str]) -> Option<Fix> {
        let prefix = self.conda_prefix()?.to_string_lossy();
        let mut names = specifications.iter().filter_map(|text| text.split(['=', '>']).next());
        if !names.all(is_package_name) {
            return Some(install_by_hand());
        }
        let words = [&["conda", "install", "-p", &prefix, "-c", "conda-forge"], options, specifications];
        Some(Shell::LOCAL.command(words.concat()).into())
    }

    /// Does the same as [`Self::conda_install`], but only if it was conda that installed `package`.
    pub fn conda_install_for(
        &self,
        package: &Distribution,
        options: &[&'static str],
        specifications: &[&str],
    ) -> Option<Fix> {
        if package.is_from_conda() { self.conda_install(options, specifications) } else { None }
    }

    /// Finds an installed package that did not come from an index, and that installing `wanted` would take from one.
    /// It is either the wanted package itself, or one that it depends on.
    fn private_package_replaced_by(&self, wanted: &Requirement, options: &[&str]) -> Option<&Distribution> {
        let installed = self.distribution(&wanted.name)?;
        if installed.origin() != Origin::Index {
            return Some(installed);
        }
        if options.contains(&NO_DEPS) {
            return None;
        }
        installed.requirements().iter().find_map(|requirement| {
            let dependency = self.distribution(&requirement.name)?;
            let is_replaced = options.contains(&FORCE_REINSTALL) || !requirement.allows(&dependency.version);
            (is_replaced && matches!(dependency.origin(), Origin::Direct(_))).then_some(dependency)
        })
    }

    fn has_pip(&self) -> bool {
        self.site_of("pip").is_some()
    }

    /// Builds a command for the environment's pip. An environment that uv made has none, and gets `uv pip`.
    fn pip(&self, action: &str, arguments: &[&str]) -> ShellCommand {
        let python = self.interpreter.path.to_string_lossy();
        let start: &[&str] = if self.has_pip() {
            &[&python, "-m", "pip", action]
        } else {
            &["uv", "pip", action, "--python", &python]
        };
        Shell::LOCAL.command([start, arguments].concat())
    }
}

/// Returns the command of a fix that consists of just that, so that a caller can extend it.
pub(super) fn sole_command(fix: &Fix) -> Option<ShellCommand> {
    match &fix.steps[..] {
        [Step::Run(command)] => Some(command.clone()),
        _ => None,
    }
}

/// Says in a sentence where a package came from, for one that no index supplied.
fn describe_origin(package: &Distribution) -> String {
    let title = package.title();
    match package.origin() {
        Origin::Direct(Some(
            Address::Repository(place) | Address::Local(place) | Address::Editable(place),
        )) => {
            format!("{title} came from {place}, not from an index.")
        }
        Origin::Direct(None) => format!(
            "{title} came from the place that {} names, not from an index.",
            package.info.join("direct_url.json").display()
        ),
        Origin::Index | Origin::Unrecorded => format!("Nothing shows that {title} came from an index."),
    }
}

/// Returns the advice for a name or version that is not safe to give to an installer.
fn install_by_hand() -> Fix {
    "Install the package yourself: no index could have its name and version.".into()
}
