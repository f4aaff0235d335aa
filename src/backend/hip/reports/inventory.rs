//! Works out the devices that a program would see from what AMD's tools and the programs' logs said.

use std::collections::HashSet;

use super::chips;
use super::gpu::Gpu;
use super::listing::{Listing, Source};
use super::visible::Variables;
use crate::backend::hip::evidence::{KernelEvidence, KfdGpu, RuntimeEvidence};
use crate::backend::hip::facts::{DEVICE, KEY};
use crate::backend::hip::processors;
use crate::model::{Device, Facts, Inventory, Platform, Status, Value};
use crate::text::counted;

/// Makes HIP's inventory of one machine. `listings` has one for each source, the narrowest first.
pub(super) fn inventory(
    platform_facts: Facts,
    mut listings: Vec<Listing>,
    variables: &Variables,
    remarks: &mut Vec<String>,
) -> Inventory {
    bound_memory_of_partitions(&mut listings);
    let visible = visible_gpus(&listings, variables, remarks);
    let source = visible.source;
    let in_kernel =
        listings.iter().filter(|listing| listing.source.is_kernel()).max_by_key(|listing| listing.gpus.len());
    if source.is_kernel() && !visible.gpus.is_empty() {
        remarks.push(
            "The report shows the kernel's GPUs. `rocminfo` would show whether HIP reaches them.".to_owned(),
        );
    } else if let Some(kernel) =
        in_kernel.filter(|kernel| visible.complete && visible.gpus.len() < kernel.gpus.len())
    {
        let (seen, all) = (counted(visible.gpus.len(), "device"), counted(kernel.gpus.len(), "GPU"));
        remarks.push(format!("HIP sees {seen}, while the kernel has {all}."));
    }
    let platform = into_platform(visible, platform_facts, variables);
    let mut inventory = Inventory { complete: platform.complete, ..Inventory::new(KEY, Status::Ok) };
    if let Some(kernel) = in_kernel.filter(|kernel| kernel.gpus.len() > platform.devices.len()) {
        let offered = |gpu: &Gpu| KfdGpu { target: gpu.chip().map(str::to_owned), ..KfdGpu::default() };
        let kfd_gpus = Some(kernel.gpus.iter().map(offered).collect());
        inventory.evidence.specific.set(KernelEvidence { kfd_gpus, ..KernelEvidence::default() });
    }
    if !matches!(source, Source::Hip | Source::Hsa) {
        inventory.evidence.specific.set(RuntimeEvidence { is_unordered: true, ..RuntimeEvidence::default() });
    }
    inventory.platforms.push(platform);
    inventory
}

/// Lists the GPUs that a program would see, each with what every source says of it.
fn visible_gpus(listings: &[Listing], variables: &Variables, remarks: &mut Vec<String>) -> Listing {
    let log = listings.iter().find(|listing| listing.source == Source::Log);
    let mut visible =
        nearest_to_program(listings).or(log).cloned().unwrap_or_else(|| Listing::new(Source::Log));
    let listed = visible.gpus.len();
    variables.hide(&mut visible, remarks);
    let is_hiding = visible.gpus.len() < listed;
    match log {
        // The program has used more GPUs than the tool's list is left with.
        Some(log) if (!visible.complete || is_hiding) && log.gpus.len() > visible.gpus.len() => {
            visible = Listing { complete: log.complete && !is_hiding, ..log.clone() };
        }
        Some(log) if visible.source != Source::Log => add_logged(&mut visible, log),
        _ => {}
    }
    for other in
        listings.iter().filter(|listing| listing.source != visible.source && listing.source != Source::Log)
    {
        for gpu in &mut visible.gpus {
            learn_from(gpu, other);
        }
    }
    visible
}

/// Makes a device of each visible GPU, under any override that the report sets.
fn into_platform(visible: Listing, platform_facts: Facts, variables: &Variables) -> Platform {
    let source = visible.source;
    let mut platform = Platform { complete: visible.complete, ..Platform::new(platform_facts) };
    let mut uuids = HashSet::new();
    for mut gpu in visible.gpus {
        // Partitions may share their GPU's UUID, by which they would count as one.
        if gpu.facts.text("uuid").is_some_and(|uuid| !uuids.insert(uuid.to_owned())) {
            gpu.facts.remove("uuid");
        }
        let is_from_kernel = source.is_kernel() || !gpu.facts.is_unknown("hardware_target");
        let stated_by = gpu.facts.text("target").map(|_| if gpu.is_logged { Source::Log } else { source });
        let mut facts = device_facts(gpu, is_from_kernel);
        if variables.override_target(&mut facts, stated_by) {
            platform
                .facts
                .set("gfx_overrides", Value::Set(variables.override_setting().into_iter().collect()));
        }
        platform.devices.push(Device::new(facts));
    }
    platform
}

/// Chooses the tool's list that is nearest to what a program sees. A list from the runtime is chosen even if it is
/// cut, since the kernel's may have GPUs that a program does not get. Of the kernel's lists, the one that says most
/// is chosen.
fn nearest_to_program(listings: &[Listing]) -> Option<&Listing> {
    let of_runtime = listings.iter().find(|listing| matches!(listing.source, Source::Hip | Source::Hsa));
    let count_facts = |gpu: &Gpu| gpu.facts.iter().count() + usize::from(gpu.memory.is_some());
    let rank = |listing: &&Listing| {
        (listing.complete, listing.gpus.len(), listing.gpus.iter().map(count_facts).sum::<usize>())
    };
    of_runtime.or_else(|| listings.iter().filter(|listing| listing.source.is_kernel()).max_by_key(rank))
}

/// Turns the kernel's memory figures into upper bounds if any GPU is partitioned. For a partition, the kernel's
/// tools may print the memory of the whole GPU.
fn bound_memory_of_partitions(listings: &mut [Listing]) {
    let shares_cards = |listing: &Listing| {
        let mut cards = HashSet::new();
        listing.gpus.iter().filter_map(Gpu::card).any(|card| !cards.insert(card))
    };
    if listings.iter().any(|listing| listing.is_partitioned || shares_cards(listing)) {
        for gpu in listings
            .iter_mut()
            .filter(|listing| listing.source.is_kernel())
            .flat_map(|listing| &mut listing.gpus)
        {
            for size in gpu.memory.iter_mut().chain(&mut gpu.free_memory) {
                size.least = 0;
            }
        }
    }
}

/// Adds what another tool's list says of `gpu`. Tools number GPUs differently, so it gets only what holds for
/// each entry that it may be.
fn learn_from(gpu: &mut Gpu, other: &Listing) {
    let may_be_this_gpu = |entry: &&Gpu| {
        let is_identified = (gpu.slot.is_some() && entry.slot.is_some())
            || (!gpu.facts.is_unknown("uuid") && !entry.facts.is_unknown("uuid"));
        (other.complete || is_identified) && entry.may_be(gpu)
    };
    if let Some(common) = Gpu::common(other.gpus.iter().filter(may_be_this_gpu)) {
        gpu.learn(&common);
    }
}

/// Replaces entries of a tool's list with what a program logged of them, and keeps what only the tool says. A logged
/// GPU is used only if one entry can be that GPU, or if all that can are of one model.
fn add_logged(visible: &mut Listing, log: &Listing) {
    let mut taken = vec![false; visible.gpus.len()];
    for logged in &log.gpus {
        let candidates: Vec<usize> =
            (0..taken.len()).filter(|at| !taken[*at] && visible.gpus[*at].may_be(logged)).collect();
        let Some(&first) = candidates.first() else { continue };
        let model = |at: usize| {
            (visible.gpus[at].chip(), visible.gpus[at].facts.text("name"), visible.gpus[at].memory)
        };
        if candidates.iter().all(|at| model(*at) == model(first)) {
            let mut gpu = logged.clone();
            gpu.is_logged = !gpu.facts.is_unknown("target");
            gpu.learn(&visible.gpus[first]);
            visible.gpus[first] = gpu;
            taken[first] = true;
        }
    }
}

/// Returns a GPU's facts, with those that follow from its chip. A GPU that `is_from_kernel` gets its chip's
/// target, as it has without an override.
fn device_facts(gpu: Gpu, is_from_kernel: bool) -> Facts {
    // Where the target is another name for the same chip, that name is kept, so that it does not look
    // like an override.
    let target = gpu.facts.text("target");
    let chip = gpu.chip().map(|chip| match target {
        Some(target) if chips::name_same_chip(target, chip) => target.to_owned(),
        _ => chip.to_owned(),
    });
    let is_mi300a = gpu.is_mi300a();
    let mut facts = gpu.facts;
    for (key, size) in [("memory", gpu.memory), ("free_memory", gpu.free_memory)] {
        if let Some(size) = size {
            size.record(&mut facts, key);
        }
    }
    let Some(chip) = chip else { return facts };
    let is_chip_stated = !facts.is_unknown("hardware_target");
    // The MI300A is integrated and has the same chip as the MI300X, so among such chips only the model tells.
    let is_integrated = if chips::can_be_partitioned(&chip) {
        is_mi300a
    } else {
        processors::find(&chip).map(|processor| processor.is_integrated)
    };
    if let Some(is_integrated) = is_integrated {
        infer_if_unknown(&mut facts, "integrated", Value::Bool(is_integrated));
    }
    if is_from_kernel && facts.is_unknown("target") {
        facts.set("target", Value::text(&chip));
        if !is_chip_stated {
            facts.mark_inferred(DEVICE.row("target"));
        }
    }
    infer_if_unknown(&mut facts, "hardware_target", Value::text(&chip));
    // A chip that a tool stated is replaced too, since `chip` may be another name for it.
    facts.set("hardware_target", Value::verbatim(chip));
    facts
}

/// Sets a device's fact and marks it as inferred, unless the fact is known already.
fn infer_if_unknown(facts: &mut Facts, key: &'static str, value: Value) {
    if facts.is_unknown(key) {
        facts.set(key, value);
        facts.mark_inferred(DEVICE.row(key));
    }
}
