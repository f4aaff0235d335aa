//! Lists an environment's packages with what each of them requires here.

use std::collections::HashSet;

use super::distribution::Distribution;
use super::files::map_in_parallel;
use super::installation::Installation;
use super::origin::Origin;
use crate::needs::markers::Markers;
use crate::packages::{Listed, Python, Requirement, Source, WheelPlatform};

impl Installation {
    /// Returns the platform that its wheels are for, unless no GPU packages are published for that.
    pub fn platform(&self) -> Option<WheelPlatform> {
        let is_for_windows = self.interpreter.path.extension().is_some_and(|extension| extension == "exe");
        let os = if is_for_windows { WheelPlatform::Windows.os() } else { self.system.os() };
        WheelPlatform::named(os, self.system.processor().architecture)
    }

    pub fn python(&self) -> Python {
        Python {
            minor: self.interpreter.version.1,
            is_free_threaded: self.interpreter.library_folder.ends_with('t'),
        }
    }

    /// Lists the packages that an import would get. Their records are read when this is first called.
    pub fn listed(&self) -> &[Listed] {
        self.listed.get_or_init(|| list_all(&self.distributions, self.platform(), self.python()))
    }
}

/// Reads the records of the first of the `distributions` with each name, and keeps the requirements that apply.
pub(super) fn list_all(
    distributions: &[Distribution],
    platform: Option<WheelPlatform>,
    python: Python,
) -> Vec<Listed> {
    let mut names = HashSet::new();
    let mut listed =
        map_in_parallel(distributions.iter().filter(|package| names.insert(&package.name)).collect(), list);
    let markers = platform.map(|platform| Markers::new(platform, python));
    let holds = |marker: &String| markers.as_ref().and_then(|markers| markers.holds(marker)) != Some(false);
    let may_apply = |wanted: &Requirement| wanted.is_for_extra() || wanted.marker.as_ref().is_none_or(holds);
    listed.iter_mut().for_each(|package| package.requires.retain(may_apply));
    listed
}

fn list(package: &Distribution) -> Listed {
    let source = match package.origin() {
        Origin::Index if package.is_from_conda() => Source::Conda,
        Origin::Index => Source::Index,
        Origin::Direct(_) | Origin::Unrecorded => Source::Private,
    };
    let (name, version) = (package.name.clone(), package.version.clone());
    Listed { name, version, requires: package.requirements(), source, ..Listed::default() }
}
