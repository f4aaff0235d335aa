//! One way to fill a package's place in a stack, and whether two such ways agree.

use super::names::are_twins;
use super::platform::WheelPlatform;
use super::requirement::Requirement;
use super::stack::Slot;
use super::table::{Api, Index, Package, PublishedBuild, Wheel, major_of};

/// A package as it is or would be on one platform, reduced to what its neighbours care about.
pub(crate) struct Candidate<'a> {
    pub package: &'static Package,
    /// The build that would be installed. There is none if the package stays as it is.
    pub new_build: Option<&'static PublishedBuild>,
    /// The names that it is installed under, with their versions.
    pub provides: Vec<(&'a str, String)>,
    pub requires: Vec<&'a Requirement>,
    pub api: Option<Api>,
    /// As much of its toolkit's version as is known.
    pub toolkit: &'a str,
    /// How the version of torch's toolkit has to start, if it extends torch.
    torch_toolkit: &'a str,
    pub index: Index,
    /// Its row of the table, if that has one.
    wheel: Option<&'static Wheel>,
}

/// Why two packages cannot be in one environment.
pub(crate) enum Disagreement<'a> {
    /// One requires a version or a variant that the other does not give or allow.
    Requirement(&'a Requirement),
    /// They require two packages that write the same files.
    Twins,
    /// One extends torch, and is built for another API or toolkit than torch is.
    OtherToolkit,
}

impl<'a> Candidate<'a> {
    pub fn staying(slot: &'a Slot, platform: WheelPlatform) -> Self {
        let wheel = slot.wheel(platform);
        let stated =
            slot.members.iter().flat_map(|member| &member.requires).filter(|wanted| !wanted.is_for_extra());
        let toolkit = slot.built_for.as_ref().map_or("", |built_for| built_for.toolkit.as_str());
        Self {
            package: slot.package,
            new_build: None,
            provides: slot.members.iter().map(|member| (&*member.name, member.version.clone())).collect(),
            requires: stated.chain(slot.requires(platform)).collect(),
            api: slot.api(),
            toolkit,
            torch_toolkit: wheel.map_or(major_of(toolkit), |wheel| wheel.torch_toolkit()),
            index: slot.index(),
            wheel,
        }
    }

    pub fn new(build: &'static PublishedBuild, wheel: &'static Wheel) -> Self {
        let siblings = wheel.requires().iter().filter(|wanted| build.package.has_distribution(&wanted.name));
        let with_version = |wanted: &'a Requirement| {
            (&*wanted.name, wanted.pinned_version().map(ToString::to_string).unwrap_or_default())
        };
        let main = (build.distribution, build.version.to_owned());
        Self {
            package: build.package,
            new_build: Some(build),
            provides: [main].into_iter().chain(siblings.map(with_version)).collect(),
            requires: wheel.requires().iter().collect(),
            api: Some(wheel.api),
            toolkit: wheel.toolkit(),
            torch_toolkit: wheel.torch_toolkit(),
            index: build.index,
            wheel: Some(wheel),
        }
    }

    /// Tells whether it finds NVIDIA's wheels only if their folders are on the library path.
    pub fn needs_library_path(&self) -> bool {
        self.wheel.is_some_and(|wheel| wheel.libraries_to_put_on_path().next().is_some())
    }

    /// Tells whether it goes against a requirement on one of its own names. It does if it lacks that very name, as
    /// `cudf-cu12` does for a package that requires `cudf-cu13`.
    pub fn breaks(&self, requirement: &Requirement) -> bool {
        let meets =
            |(name, version): &(&str, String)| *name == requirement.name && requirement.allows(version);
        self.package.has_distribution(&requirement.name) && !self.provides.iter().any(meets)
    }

    /// Finds what this package holds against `other`. To see whether two agree, ask both.
    pub fn objection_to(&self, other: &Self) -> Option<Disagreement<'a>> {
        if let Some(requirement) = self.requires.iter().find(|requirement| other.breaks(requirement)) {
            return Some(Disagreement::Requirement(requirement));
        }
        if self.package.extends_torch && other.package.is_torch() && !self.is_built_for(other) {
            return Some(Disagreement::OtherToolkit);
        }
        // The pins behind a refusal may come from an extra, which a package that stays may have been installed without.
        let refuser =
            other.wheel.filter(|wheel| other.new_build.is_some() || !wheel.has_optional_libraries());
        let is_refused = |extra: &String| {
            refuser.is_some_and(|wheel| wheel.refused_extras().any(|refused| refused == extra))
        };
        if let Some(toolkit) = self
            .requires
            .iter()
            .find(|wanted| wanted.name == "cuda-toolkit" && wanted.extras.iter().any(is_refused))
        {
            return Some(Disagreement::Requirement(toolkit));
        }
        let pairs =
            self.requires.iter().flat_map(|own| other.requires.iter().map(move |others| (*own, *others)));
        let mut twins = None;
        for (own, others) in pairs {
            if own.name == others.name && !own.overlaps(others) {
                return Some(Disagreement::Requirement(own));
            }
            if twins.is_none() && are_twins(&own.name, &others.name) {
                twins = Some(Disagreement::Twins);
            }
        }
        twins
    }

    /// Tells whether this extension is built for the API and the toolkit of `torch`, or may be.
    fn is_built_for(&self, torch: &Self) -> bool {
        let (Some(own_api), Some(torch_api)) = (self.api, torch.api) else { return true };
        let mut numbers = self.torch_toolkit.split_terminator('.').zip(torch.toolkit.split_terminator('.'));
        own_api == torch_api && numbers.all(|(wanted, found)| wanted == found)
    }

    /// Tells whether both can be in one environment, and be installed by one command.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.may_come_with(other)
            && other.may_come_with(self)
            && self.objection_to(other).is_none()
            && other.objection_to(self).is_none()
    }

    /// Tells whether nothing is left to chance between two builds that agree. They are for one major version of CUDA, and
    /// neither has bounds on one of NVIDIA's libraries that the other pins to a version which the table does not know.
    pub fn is_surely_at_ease_with(&self, other: &Self) -> bool {
        let hides_pin_from = |first: &Self, second: &Self| {
            let mut unknown = first
                .requires
                .iter()
                .filter(|wanted| wanted.name.starts_with("nvidia-") && wanted.versions.is_empty());
            first.index.address().is_some()
                && unknown.any(|wanted| {
                    second
                        .requires
                        .iter()
                        .any(|bounded| bounded.name == wanted.name && !bounded.versions.is_empty())
                })
        };
        major_of(self.toolkit) == major_of(other.toolkit)
            && !hides_pin_from(self, other)
            && !hides_pin_from(other, self)
    }

    /// Tells whether this package's index suits `other`, if that is the torch that it extends. conda's extensions bring
    /// conda's torch, and an installer that is given PyTorch's index takes all that it can from there.
    fn may_come_with(&self, other: &Self) -> bool {
        let are_both_new = self.new_build.is_some() && other.new_build.is_some();
        match (self.index, other.index) {
            _ if !self.package.extends_torch || !other.package.is_torch() => true,
            (Index::CondaForge, torch_index) => torch_index == Index::CondaForge,
            (own, Index::CondaForge) => own == Index::PyPi,
            (own, torch_index) => own == torch_index || !are_both_new || self.package.is_program,
        }
    }
}
