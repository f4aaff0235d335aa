//! What the packages outside the table hold against a new build, since they stay and their requirements have to be met.

use std::collections::HashSet;

use super::candidate::Candidate;
use super::companions::{Pairing, is_companion};
use super::requirement::Requirement;
use super::stack::{Listed, Slot, Source, Stack, TieToTorch};
use super::table::{Api, PublishedBuild, major_of};

/// A requirement that a new build has to respect, with the package that states it.
type Pin<'a> = (&'a Listed, &'a Requirement);

/// The packages of a stack that stay, whichever builds are chosen.
pub(super) struct Neighbours<'a> {
    stack: &'a Stack,
    pins: Vec<Pin<'a>>,
    /// Whether the installed torch is known not to suit some other package.
    is_torch_mismatched: bool,
}

impl<'a> Neighbours<'a> {
    /// Takes all the packages outside the table, but for the `loose` ones, which may change with a build.
    pub fn new(stack: &'a Stack, loose: &HashSet<&str>, is_torch_mismatched: bool) -> Self {
        let staying = stack.others.iter().filter(|listed| !loose.contains(&*listed.name));
        let pins = staying.flat_map(|listed| listed.requires.iter().map(move |pin| (listed, pin)));
        let pins =
            pins.filter(|(_, pin)| !pin.is_for_extra() && !stack.has_covered_twin(&pin.name)).collect();
        Self { stack, pins, is_torch_mismatched }
    }

    /// Says in clauses how they keep a new build out. There are none if it may come in.
    pub fn objections_to(&self, candidate: &Candidate<'_>) -> Vec<String> {
        let pins = &self.pins;
        let requires = |(listed, pin): &Pin| format!("{} requires {}", listed.title(), pin.text());
        let mut broken: Vec<&Pin> = pins.iter().filter(|(_, pin)| candidate.breaks(pin)).collect();
        broken.dedup_by_key(|(listed, _)| &listed.name);
        let mut objections: Vec<String> = broken.into_iter().map(requires).collect();
        let objections_to_moving = |wanted: &Requirement| -> Vec<String> {
            pins.iter()
                .filter(|(_, pin)| pin.name == wanted.name && !pin.overlaps(wanted))
                .map(requires)
                .collect()
        };
        for wanted in &candidate.requires {
            let other = self.stack.others.iter().find(|listed| listed.name == wanted.name);
            let Some(moved) = other.filter(|listed| !wanted.allows(&listed.version)) else { continue };
            if moved.source == Source::Private {
                objections.push(format!("{} did not come from an index", moved.title()));
            }
            objections.extend(objections_to_moving(wanted));
        }
        if let (Some(old), Some(new)) = (self.stack.torch(), candidate.new_build)
            && new.package.is_torch()
        {
            let changes_interface = replaces_binary_interface(candidate, new, old);
            let is_tied = |listed: &&Listed| {
                listed.tie_to_torch == Some(TieToTorch::Compiled) || is_companion(&listed.name)
            };
            for listed in self.stack.others.iter().filter(is_tied) {
                match Pairing::on_pypi(listed, new, self.stack.platform) {
                    Some(pairing) if pairing.rules_out(&listed.version) => {
                        objections.extend(objections_to_moving(&pairing.requirement()))
                    }
                    Some(_) => {}
                    None => objections.extend(self.objection_of_compiled(listed, old, changes_interface)),
                }
            }
        }
        objections
    }

    /// Says why a package that is compiled against torch, and that no fix moves, keeps a new build of torch out.
    fn objection_of_compiled(&self, listed: &Listed, old: &Slot, changes_interface: bool) -> Option<String> {
        // A package that asks for another torch than the installed one is not compiled for that.
        let is_content =
            listed.requires.iter().all(|pin| pin.name != "torch" || pin.allows(&old.main().version));
        if is_companion(&listed.name) && self.is_torch_mismatched {
            Some(format!("{} has no known wheel for that torch", listed.name))
        } else {
            (is_content && changes_interface)
                .then(|| format!("{} is compiled for the installed torch", listed.title()))
        }
    }
}

/// Tells whether what was compiled for the `installed` torch may not load with a candidate, which is this `build`.
fn replaces_binary_interface(candidate: &Candidate<'_>, build: &PublishedBuild, installed: &Slot) -> bool {
    let changes_toolkit = installed.built_for.as_ref().is_some_and(|old| {
        old.api != Api::Cpu
            && (Some(old.api) != candidate.api || major_of(&old.toolkit) != major_of(candidate.toolkit))
    });
    changes_toolkit || installed.release().as_ref() != Some(&build.release)
}
