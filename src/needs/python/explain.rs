//! A problem of the loader, traced to the package or setting that is behind it.

use std::path::{Path, PathBuf};

use super::distribution::Distribution;
use super::files;
use super::installation::Installation;
use super::remedy::Remedy;
use crate::loader::{Found, Kind, Problem as LoadProblem, Process, Via};
use crate::model::{Problem, cause};
use crate::needs::process::load_failures;

/// The fix for a file or folder that this user may not read.
pub(super) fn forbidden_hint(part: &Path) -> String {
    format!("Have the owner of {} let this user read it, or run as a user who may.", part.display())
}

impl Installation {
    /// `wheel_for` gives the package to install for a library that is nowhere.
    pub fn explain(
        &self,
        rule: &str,
        problem: &LoadProblem,
        process: &Process,
        wheel_for: &dyn Fn(&str) -> Option<String>,
    ) -> Problem {
        let mut finding = load_failures::explain_in_process(rule, problem, process, &self.path.folders);
        if problem.is_about_access() {
            return finding;
        }
        let has_copy = finding.message != problem.sentence();
        match (&problem.kind, problem.found()) {
            (Kind::LibraryMissing { name, .. }, _) => {
                let owners = self.owners(files::name_of(name.as_ref()));
                let forbidden =
                    owners.iter().find_map(|(owner, row)| files::forbidden_part(&owner.site.join(&row.path)));
                if let Some(part) = forbidden {
                    finding.message += &format!("; {}", files::forbidden_sentence(&part));
                    finding.fix = Some(forbidden_hint(&part).into());
                } else if let Some((owner, _)) =
                    owners.iter().find(|(owner, row)| files::is_gone(&owner.site.join(&row.path)))
                {
                    finding.message +=
                        &format!("; {} installed it, and it has been deleted since", owner.title());
                    finding.fix = Some(self.reinstall(owner).hint().into());
                } else if let Some(wheel) = wheel_for(name).filter(|_| !has_copy) {
                    finding.fix = Some(self.install(&[&wheel]).hint().into());
                }
            }
            (_, Some(found)) if found.via == Via::LibraryPath && !self.is_condas(found) => {
                finding =
                    finding.with_cause(cause::LIBRARY_SHADOWED).with_fix(self.without_folder_of(&found.path));
            }
            (kind, Some(found)) => {
                if let Some((story, remedy)) = self.overwritten(&found.path) {
                    finding.message = format!("{}; {story}", problem.sentence());
                    finding = finding.with_cause(cause::PACKAGE_CONFLICT).with_fix(remedy.hint());
                } else if let Some(remedy) =
                    self.conda_install(&[], &["libstdcxx-ng>=14"]).filter(|_| self.is_condas(found))
                {
                    finding.fix = Some(remedy.hint().into());
                } else if let Some(owner) = self.owner(&found.path) {
                    finding.message += &format!("; that file is from {}", owner.title());
                    let wanted =
                        wheel_for(&found.name).filter(|_| !matches!(kind, Kind::LibraryUnusable { .. }));
                    let upgrade = wanted.map(|wheel| self.install_with(&["--upgrade"], &[&wheel]));
                    finding.fix = Some(upgrade.unwrap_or_else(|| self.reinstall(owner)).hint().into());
                }
            }
            _ => {}
        }
        finding
    }

    /// conda's C++ library, which its Python puts before the system's.
    fn is_condas(&self, found: &Found) -> bool {
        let is_inside = |prefix| files::real(&found.path).starts_with(files::real(prefix));
        found.name.starts_with("libstdc++") && self.conda_prefix().is_some_and(is_inside)
    }

    /// The hint that takes a library's folder out of `LD_LIBRARY_PATH`.
    pub fn without_folder_of(&self, library: &Path) -> String {
        let folder = files::real(library.parent().unwrap_or(library));
        let entries = self.variable("LD_LIBRARY_PATH").unwrap_or_default().split(':');
        let is_other = |entry: &&str| files::real(&self.environment.working_folder.join(entry)) != folder;
        match entries.filter(is_other).collect::<Vec<_>>().join(":").as_str() {
            "" => Remedy::unset("LD_LIBRARY_PATH").hint(),
            rest => Remedy::export("LD_LIBRARY_PATH", rest).hint(),
        }
    }

    /// The packages that installed this very file, each with whether the file is still its own.
    fn writers(&self, file: &Path) -> Vec<(&Distribution, bool)> {
        let real: PathBuf = files::real(file);
        let owners = self.owners(files::name_of(file)).into_iter();
        let here = owners.filter(|(own, row)| files::real(&own.site.join(&row.path)) == real);
        here.map(|(own, row)| (own, own.wrote(&row))).collect()
    }

    pub fn owner(&self, file: &Path) -> Option<&Distribution> {
        self.writers(file).into_iter().max_by_key(|(_, is_own)| *is_own).map(|(own, _)| own)
    }

    /// If one package wrote over another's file: that in words, and the command that puts it back.
    pub fn overwritten(&self, file: &Path) -> Option<(String, Remedy)> {
        let writers = self.writers(file);
        let (last, _) = writers.iter().find(|(_, is_own)| *is_own)?;
        let (first, _) = writers.iter().rfind(|(_, is_own)| !is_own)?;
        let story = format!("{} overwrote the {} of {}", last.title(), files::name_of(file), first.title());
        Some((story, self.replace(&[last, first], &first.pinned())))
    }
}
