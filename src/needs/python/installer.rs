//! Builds the fixes that change an environment, as commands for pip, uv or conda that are ready to paste.
//!
//! The builds of GPU packages are left to the chooser in `packages`, which knows the machine. Every other command that
//! installs is built here, so this file guards against three dangers. A package that did not come from an index is never
//! replaced by a stranger's package of the same name. No package is moved out of the range that another requires. And a
//! name or version from a package's metadata is never read as an option, an address or a path. Where no command is safe,
//! the fix is advice in words.

use std::path::Path;

use super::distribution::Distribution;
use super::files;
use super::installation::Installation;
use super::origin::{Address, Origin};
use crate::model::{Fix, Step};
use crate::packages::{Conda, Installer, Package, PipTool, Requirement, is_package_name};
use crate::text::ShellCommand;

/// The installer's option to install a package, and what it depends on, even if they are there already.
pub(super) const FORCE_REINSTALL: &str = "--force-reinstall";

/// The installer's option to take the newest release that is allowed, even if an older one is there.
pub(super) const UPGRADE: &str = "--upgrade";

/// The installer's option to leave alone what a package depends on.
pub(super) const NO_DEPS: &str = "--no-deps";

impl Installation {
    /// Returns the fix that installs a requirement, such as `numpy<2`, from the index.
    pub fn install(&self, requirement: &str) -> Fix {
        match Package::named(requirement)
            .or_else(|| Package::installed_as(requirement))
            .filter(|_| is_package_name(requirement))
        {
            Some(package) => Step::ChooseBuild(package.name).into(),
            None => self.install_with(&[], requirement),
        }
    }

    /// Returns the fix that installs a requirement from the index, with options for the installer.
    pub fn install_with(&self, options: &[&'static str], wanted: &str) -> Fix {
        let Some(requirement) = Requirement::for_installer(wanted) else { return install_by_hand() };
        let name = &requirement.name;
        if let Some(package) = self.private_package_replaced_by(&requirement, options) {
            let (origin, name) = (describe_origin(package), &package.name);
            return format!("{origin} Install {wanted} in a way that takes {name} from the same place.")
                .into();
        }
        // PyPI takes no local version, such as `+cu128`. The table knows the indexes that have some.
        if wanted.contains('+') {
            let builds = Package::installed_as(name).map(Package::builds).unwrap_or_default();
            return match builds
                .iter()
                .find(|build| requirement.allows(build.version))
                .and_then(|build| build.index.address())
            {
                Some(index) => self.installer().install_from(&[index], &[options, &[wanted]].concat()).into(),
                None => format!(
                    "Install {wanted} from the index that {name} came from: PyPI does not have that build."
                )
                .into(),
            };
        }
        let bounded = match self.bound_by_others(&requirement, options) {
            Ok(bounded) => bounded,
            Err(advice) => return advice,
        };
        let wanted = bounded.as_deref().unwrap_or(wanted);
        let with_conda = self
            .distribution(name)
            .filter(|_| requirement.extras.is_empty() && Package::installed_as(name).is_none());
        with_conda
            .and_then(|installed| self.conda_install_for(installed, &[], &[wanted]))
            .unwrap_or_else(|| self.installer().install(&[options, &[wanted]].concat()).into())
    }

    /// Narrows a requirement that moves an installed package to what the other packages allow, if they set any bounds. The
    /// error is the advice for a requirement that one of them rules out.
    fn bound_by_others(&self, wanted: &Requirement, options: &[&str]) -> Result<Option<String>, Fix> {
        let may_move =
            |installed: &&Distribution| options.contains(&UPGRADE) || !wanted.allows(&installed.version);
        let Some(installed) = self.distribution(&wanted.name).filter(may_move) else { return Ok(None) };
        let mut pins = Vec::new();
        for other in self.listed() {
            let is_kept_now = |pin: &&Requirement| {
                pin.name == wanted.name && !pin.is_for_extra() && pin.allows(&installed.version)
            };
            for pin in other.requires.iter().filter(is_kept_now) {
                if !pin.overlaps(wanted) {
                    // The chooser can settle a conflict that the packages state themselves, with another build of this one.
                    let mut stated = self.listed().iter().flat_map(|package| &package.requires);
                    let is_stated =
                        stated.any(|own| own.name == pin.name && !own.is_for_extra() && !own.overlaps(pin));
                    if let Some(package) = Package::installed_as(&other.name).filter(|_| is_stated) {
                        return Err(Step::ChooseBuild(package.name).into());
                    }
                    let (wanted, other, pin) = (wanted.text(), other.title(), pin.text());
                    return Err(format!(
                        "That takes {wanted}, but {other} requires {pin}. Change one of the two packages."
                    )
                    .into());
                }
                pins.push(pin);
            }
        }
        let bounded = wanted.narrowed_by(pins).text();
        let is_usable = wanted.extras.is_empty()
            && wanted.pinned_version().is_none()
            && Requirement::for_installer(&bounded).is_some();
        Ok(is_usable.then_some(bounded))
    }

    /// Returns the fix that gives a package the version which another asks for, if the installed one is not that.
    pub fn restore_required_version(&self, package: &Distribution) -> Option<Fix> {
        let mut pins = self.listed().iter().flat_map(|other| &other.requires);
        let unmet = pins
            .find(|pin| pin.name == package.name && !pin.is_for_extra() && !pin.allows(&package.version))?;
        Some(self.install(&unmet.text()))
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
        let install_from = |source: &[&str]| self.installer().install(&[&options, source].concat()).into();
        match package.origin() {
            Origin::Index => self.install_with(&options, &package.pinned()),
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
        let install = self.install_with(&[], wanted);
        match sole_command(&install) {
            Some(_) => Fix::from(self.installer().uninstall(&names)).then(install),
            None => Fix::from(format!("Uninstall {}.", names.join(" and "))).then(install),
        }
    }

    /// Returns the fix that installs packages from conda-forge, if this is a conda environment. Each specification
    /// starts with a name, as `cuda-version=13` does.
    pub fn conda_install(&self, options: &[&'static str], specifications: &[&str]) -> Option<Fix> {
        let conda = self.installer().conda?;
        let mut names = specifications.iter().filter_map(|text| text.split(['=', '>', '<', '!', '~']).next());
        if !names.all(is_package_name) {
            return Some(install_by_hand());
        }
        Some(conda.install(&[options, specifications].concat()).into())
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

    /// Finds the tools that the environment is kept with. It is uv's if uv installed its GPU package, or if it has no pip.
    pub fn installer(&self) -> Installer {
        let gpu_package =
            self.distributions.iter().find(|package| Package::installed_as(&package.name).is_some());
        let is_by_uv =
            gpu_package.is_some_and(|package| package.installer() == "uv") || self.site_of("pip").is_none();
        Installer {
            tool: if is_by_uv { PipTool::Uv } else { PipTool::Pip },
            python: Some(self.interpreter.path.to_string_lossy().into_owned()),
            conda: self.conda_prefix().map(|prefix| self.conda_at(prefix)),
        }
    }

    /// Describes a conda environment. Its history has a line such as `# cmd: /opt/bin/micromamba create …` for each change.
    fn conda_at(&self, prefix: &Path) -> Conda {
        let records = prefix.join("conda-meta");
        let history = files::read_source(&*self.system, &records.join("history")).unwrap_or_default();
        let last_command =
            history.lines().rev().find_map(|line| line.strip_prefix("# cmd:")?.split_whitespace().next());
        let name = files::name_of(last_command.unwrap_or_default().as_ref());
        let selector_of = |record: String| {
            let name = record.rsplitn(3, '-').nth(2)?;
            matches!(name, "pytorch-cpu" | "cpuonly").then(|| name.to_owned())
        };
        Conda {
            program: ["micromamba", "mamba"]
                .into_iter()
                .find(|program| name.starts_with(program))
                .unwrap_or("conda"),
            prefix: prefix.to_string_lossy().into_owned(),
            cpu_selectors: self.system.names_in(&records).into_iter().filter_map(selector_of).collect(),
        }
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
