//! Applies the variables that a report sets to a list of GPUs that was not made under them.

use std::collections::BTreeMap;

use super::gpu::Gpu;
use super::listing::{Listing, Source};
use crate::backend::hip::launch::{FALLBACK as CUDA, ROCR_VISIBLE as ROCR, VARIABLE as HIP};
use crate::backend::hip::overrides::{self, Fit};
use crate::model::{Facts, Value};
use crate::paste::VariableSettings;

/// The variables that one machine's reports set, by name.
pub(super) struct Variables(BTreeMap<&'static str, Setting>);

/// What the reports say of one variable.
struct Setting {
    /// The last value in the text.
    value: String,
    /// Whether the text shows another value too.
    varies: bool,
}

impl Variables {
    pub fn new(settings: &VariableSettings<'_>) -> Self {
        let mut variables: BTreeMap<_, Setting> = BTreeMap::new();
        for &(name, value) in settings {
            let varies = variables.get(name).is_some_and(|known| known.varies || known.value != value);
            variables.insert(name, Setting { value: value.to_owned(), varies });
        }
        Self(variables)
    }

    /// Takes out of a tool's list the GPUs that a program would not see.
    pub fn hide(&self, listing: &mut Listing, remarks: &mut Vec<String>) {
        if listing.source.is_program() {
            return;
        }
        let filters = [self.0.get_key_value(ROCR), self.0.get_key_value(HIP).or(self.0.get_key_value(CUDA))];
        for (name, Setting { value, varies }) in filters.into_iter().flatten() {
            let count = listing.gpus.len();
            // If rocminfo lists as many GPUs as the variable names, it has probably obeyed the variable already.
            if *name == ROCR
                && listing.source == Source::Hsa
                && !value.is_empty()
                && value.split(',').count() == count
            {
                continue;
            }
            let is_for_hsa = *name == ROCR;
            let positions = selected_positions(value, &listing.gpus, is_for_hsa);
            listing.complete &= !varies;
            if positions.len() == count {
                continue;
            }
            remarks.push(format!("The report sets {name}, so only the GPUs that it leaves visible count."));
            // A position means nothing in an incomplete list. Only rocminfo has HIP's order, so from another tool's
            // list each position gets just what all of the GPUs have in common.
            let any_gpu = Gpu::common(listing.gpus.iter());
            let gpu = |at: &usize| match listing.source {
                _ if !listing.complete => None,
                Source::Hsa => Some(listing.gpus[*at].clone()),
                _ => any_gpu.clone(),
            };
            listing.gpus = positions.iter().filter_map(gpu).collect();
            // The kernel's tools do not show the UUIDs that the variable takes, so a GPU may have been missed.
            if listing.source != Source::Hsa && value.contains("GPU-") {
                listing.complete = false;
            }
        }
    }

    /// Returns the variable's value, if the report shows one and no other.
    pub fn only_value(&self, name: &str) -> Option<&str> {
        self.0.get(name).filter(|setting| !setting.varies).map(|setting| setting.value.as_str())
    }

    /// Returns `NAME=VALUE` of the override, if the report sets one.
    pub fn override_setting(&self) -> Option<String> {
        self.0.get(overrides::VARIABLE).map(|setting| format!("{}={}", overrides::VARIABLE, setting.value))
    }

    /// Gives a device the target that a program would load code for, and returns whether the override bears on it.
    /// `stated_by` is the source that states its target. It is `None` if the target only follows from its chip.
    pub fn override_target(&self, facts: &mut Facts, stated_by: Option<Source>) -> bool {
        let Some(Setting { value, varies }) =
            self.0.get(overrides::VARIABLE).filter(|setting| !setting.value.is_empty())
        else {
            return false;
        };
        let wanted = overrides::processor_of(value).filter(|_| !varies);
        if wanted.is_some() && facts.text("target") == wanted.as_deref() {
            return true;
        }
        // A target that a program states is kept, even against the variable, which Windows ignores.
        if stated_by.is_some_and(Source::is_program) {
            return false;
        }
        let chip = facts.text("hardware_target").or(facts.text("target"));
        let works = chip
            .zip(wanted.as_deref())
            .is_some_and(|(chip, target)| overrides::fit(chip, target) == Fit::Works);
        for key in ["target", "xnack", "sramecc"] {
            facts.remove(key);
        }
        match wanted {
            // rocminfo ran without the override. The GPU works either way, and nothing shows how the program ran, so
            // the target stays unknown.
            Some(_) if works && stated_by.is_some() => {}
            Some(target) => facts.set("target", Value::verbatim(target)),
            // The variable has several values, or one that is no version, so the chip cannot be judged either.
            None => facts.remove("hardware_target"),
        }
        true
    }
}

/// Returns the positions in `gpus` that a value such as `0,2` selects. An entry that names no GPU ends the list.
/// So does a repeat for the HSA runtime, while HIP skips it.
fn selected_positions(value: &str, gpus: &[Gpu], is_for_hsa: bool) -> Vec<usize> {
    let mut positions = Vec::new();
    for entry in value.split(',') {
        let has_uuid = |gpu: &Gpu| {
            entry.starts_with("GPU-") && gpu.facts.text("uuid").is_some_and(|uuid| uuid.starts_with(entry))
        };
        let by_index = entry.parse().ok().filter(|at| *at < gpus.len());
        match by_index.or_else(|| gpus.iter().position(has_uuid)) {
            Some(at) if !positions.contains(&at) => positions.push(at),
            Some(_) if !is_for_hsa => {}
            _ => break,
        }
    }
    positions
}
