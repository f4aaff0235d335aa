//! Commands that change this very environment, ready to paste.
//!
//! Every command that installs is built here. So this is where a package that did not come from an index is
//! kept from being replaced by a stranger's package of the same name, and where names and versions from
//! metadata are kept from being read as options, addresses or paths.

use super::distribution::Distribution;
use super::installation::Installation;
use super::metadata::{Requirement, is_package_name};
use super::origin::{Address, Origin};
use super::remedy::Remedy;
use crate::text::{Shell, ShellCommand};

const ALL_AGAIN: &str = "--force-reinstall";
const ALONE: &str = "--no-deps";

impl Installation {
    /// Installs requirements such as `numpy<2` from the index.
    pub fn install(&self, requirements: &[&str]) -> Remedy {
        self.install_with(&[], requirements)
    }

    /// As [`Self::install`], with options for the installer.
    pub fn install_with(&self, options: &[&'static str], requirements: &[&str]) -> Remedy {
        let wanted = requirements.join(" ");
        for text in requirements {
            let Some(requirement) = Requirement::for_installer(text) else { return odd_name() };
            if let Some(package) = self.private_package_replaced_by(&requirement, options) {
                let origin = origin_sentence(package);
                return Remedy::Advice(format!(
                    "{origin} Install {wanted} in a way that takes {} from the same place.",
                    package.name
                ));
            }
            // PyPI takes no local version, such as `+cu128`.
            if text.contains('+') {
                return Remedy::Advice(format!(
                    "Install {wanted} from the index that {} came from: PyPI does not have that build.",
                    requirement.name
                ));
            }
        }
        Remedy::Command(self.pip("install", &[options, requirements].concat()))
    }

    /// Puts a package's own files back, and leaves what it depends on alone.
    pub fn reinstall(&self, package: &Distribution) -> Remedy {
        let name = if package.name == "torch" { "pytorch" } else { &package.name };
        let by_conda = package.is_from_conda().then(|| self.conda_install(&[ALL_AGAIN], &[name])).flatten();
        by_conda.unwrap_or_else(|| self.install_again(package, &[]))
    }

    /// Installs the same release from the same place, with more options for the installer.
    pub fn install_again(&self, package: &Distribution, options: &[&'static str]) -> Remedy {
        let options = [&[ALL_AGAIN, ALONE], options].concat();
        let from = |source: &[&str]| Remedy::Command(self.pip("install", &[&options, source].concat()));
        match package.origin() {
            _ if !is_package_name(&package.name) => odd_name(),
            Origin::Index => self.install_with(&options, &[&package.pinned()]),
            Origin::Direct(Some(Address::Repository(url))) => from(&[&format!("{} @ {url}", package.name)]),
            Origin::Direct(Some(Address::Local(path))) => from(&[&path]),
            Origin::Direct(Some(Address::Editable(path))) => from(&["-e", &path]),
            Origin::Direct(None) | Origin::Unrecorded => {
                Remedy::Advice(format!("{} Install it again from the same place.", origin_sentence(package)))
            }
        }
    }

    /// Removing just one of several packages that share files would delete those files.
    pub fn replace(&self, all: &[&Distribution], wanted: &str) -> Remedy {
        let names: Vec<&str> = all.iter().map(|package| package.name.as_str()).collect();
        if !names.iter().all(|name| is_package_name(name)) {
            return odd_name();
        }
        let options: &[&str] = if self.has_pip() { &["-y"] } else { &[] };
        match self.install(&[wanted]) {
            Remedy::Command(install) => {
                Remedy::Command(self.pip("uninstall", &[options, &names].concat()).and_then(install))
            }
            Remedy::Advice(advice) => Remedy::Advice(format!("Uninstall {}. {advice}", names.join(" and "))),
        }
    }

    /// `None` outside a conda environment. Each specification starts with a name, as in `cuda-version=13`.
    pub fn conda_install(&self, options: &[&'static str], specifications: &[&str]) -> Option<Remedy> {
        let prefix = self.conda_prefix()?.to_string_lossy();
        let mut names = specifications.iter().filter_map(|text| text.split(['=', '>']).next());
        if !names.all(is_package_name) {
            return Some(odd_name());
        }
        let words = [&["conda", "install", "-p", &prefix, "-c", "conda-forge"], options, specifications];
        Some(Remedy::Command(Shell::LOCAL.command(words.concat())))
    }

    /// An installed package that did not come from an index, and that installing `wanted` would take from one:
    /// either that package itself, or one that it depends on.
    fn private_package_replaced_by(&self, wanted: &Requirement, options: &[&str]) -> Option<&Distribution> {
        let installed = self.distribution(&wanted.name)?;
        if installed.origin() != Origin::Index {
            return Some(installed);
        }
        if options.contains(&ALONE) {
            return None;
        }
        installed.requirements().iter().find_map(|needed| {
            let dependency = self.distribution(&needed.name)?;
            let is_replaced = options.contains(&ALL_AGAIN) || !needed.allows(&dependency.version);
            (is_replaced && matches!(dependency.origin(), Origin::Direct(_))).then_some(dependency)
        })
    }

    /// An environment that uv made has no pip.
    fn has_pip(&self) -> bool {
        self.site_of("pip").is_some()
    }

    fn pip(&self, action: &str, words: &[&str]) -> ShellCommand {
        let python = self.interpreter.path.to_string_lossy();
        let start: &[&str] = if self.has_pip() {
            &[&python, "-m", "pip", action]
        } else {
            &["uv", "pip", action, "--python", &python]
        };
        Shell::LOCAL.command([start, words].concat())
    }
}

/// Says where a package that no index supplied came from.
fn origin_sentence(package: &Distribution) -> String {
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

fn odd_name() -> Remedy {
    Remedy::Advice("Install the package yourself: no index could have its name and version.".to_owned())
}
