//! Joins the runs of AMD's tools that are about one machine.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::inventory::inventory;
use super::listing::{Listing, Source};
use super::visible::Variables;
use crate::backend::hip::facts::PLATFORM;
use crate::backend::hip::switches::OLLAMA_IGPU;
use crate::model::{Facts, Inventory, Value, Version};
use crate::paste::{Collector, ReportError, VariableSettings};

/// The runs that are about one machine, with those of each source merged.
#[derive(Default)]
pub(super) struct HipRuns {
    listings: BTreeMap<Source, Listing>,
    /// The platform's versions by their keys. One is `None` where two runs differ, as the runtime in a wheel and
    /// that of the system may.
    versions: BTreeMap<&'static str, Option<Version>>,
    /// Whether some run gives the version of the runtime that PyTorch has loaded, which may not be the system's.
    has_pytorchs_runtime: bool,
}

/// Returns the version with more parts, if it starts with the other. Some tools leave out the last parts.
fn more_exact(known: Version, new: Version) -> Option<Version> {
    if known.starts_with(&new) { Some(known) } else { new.starts_with(&known).then_some(new) }
}

impl Collector for HipRuns {
    type Output = Listing;

    fn admits(&self, new: &Listing) -> bool {
        self.listings.values().all(|known| known.admits(new))
    }

    fn add(&mut self, mut new: Listing) -> Result<(), ReportError> {
        self.has_pytorchs_runtime |= new.has_pytorchs_runtime;
        for (key, version) in std::mem::take(&mut new.versions) {
            let known = self.versions.entry(key).or_insert_with(|| Some(version.clone()));
            *known = known.take().and_then(|known| more_exact(known, version));
        }
        match self.listings.entry(new.source) {
            Entry::Occupied(mut known) => known.get_mut().merge(new),
            Entry::Vacant(place) => drop(place.insert(new)),
        }
        Ok(())
    }

    fn into_inventory(self, settings: &VariableSettings<'_>, remarks: &mut Vec<String>) -> Option<Inventory> {
        let variables = Variables::new(settings);
        let mut platform = Facts::new(&PLATFORM);
        if self.has_pytorchs_runtime {
            let about_pytorch = [
                "HIP's version is that of PyTorch's runtime, which a wheel brings. Other programs may find another, or none.",
                "The report does not show that PyTorch has code for the GPU. `gpugate check --python` on that machine would.",
            ];
            remarks.extend(about_pytorch.map(str::to_owned));
        }
        for (key, version) in self.versions {
            match version {
                Some(version) => platform.set(key, Value::Version(version)),
                None => remarks
                    .push(format!("The report shows several values of HIP's `{key}`, so it is unknown.")),
            }
        }
        if let Some(value) = variables.only_value(OLLAMA_IGPU.variable) {
            platform.set(OLLAMA_IGPU.fact, OLLAMA_IGPU.reading(value));
        }
        Some(inventory(platform, self.listings.into_values().collect(), &variables, remarks))
    }
}
