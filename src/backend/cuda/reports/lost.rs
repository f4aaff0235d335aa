//! Finds the GPUs that NVML has lost, from the error lines of nvidia-smi and of programs built on NVML.
//!
//! ```text
//! Unable to determine the device handle for GPU1: 0000:41:00.0: Unknown Error
//! failed to get the device name: GPU is lost
//! ```

use std::collections::BTreeSet;

use super::listing::Listing;
use crate::backend::cuda::evidence::UnlistedGpu;
use crate::backend::cuda::facts::DEVICE;
use crate::backend::cuda::health::keep_worst;
use crate::model::{DriverError, MAX_DEVICES, Value, identity};
use crate::paste::values;

/// A GPU that one line calls lost.
pub(crate) struct LostGpu {
    /// Its number in nvidia-smi's order.
    index: Option<usize>,
    address: Option<String>,
    pub error: DriverError,
}

/// Finds each such line, with its position. A GPU that is only denied to this user is not lost.
pub(super) fn find(text: &str) -> impl Iterator<Item = (usize, LostGpu)> {
    let lines = regex!(concat!(
        r"(?i-u)unable[ \n]to[ \n]determine[ \n]the[ \n]device[ \n]handle[ \n]for[ \n]gpu ?(?:(?<index>[0-9]{1,3}):?[ \n])?",
        r"[ \n]?(?<address>[0-9a-f]{3,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-9])?:?",
        r"(?:[ \n](?<reason>insufficient permissions|gpu is lost|unknown error|not found))?",
        r"|error getting device handle for index '(?<position>[0-9]{1,3})': unknown error",
        r"|(?:: |\[|, )(?<lost>gpu is lost)",
    ));
    lines.captures_iter(text).filter_map(|found| {
        let group = |name| found.name(name).map(|group| group.as_str());
        if group("reason").is_some_and(|reason| reason.eq_ignore_ascii_case("insufficient permissions")) {
            return None;
        }
        let message = group("lost").unwrap_or(&found[0]).replace('\n', " ");
        let gpu = LostGpu {
            index: group("index").or(group("position")).and_then(values::count),
            address: group("address").and_then(identity::parse_pci_address),
            error: DriverError::message(message.trim_end_matches([' ', ':'])),
        };
        Some((found.get_match().start(), gpu))
    })
}

/// The lost GPUs of one machine. A log repeats its lines, so each GPU counts once.
#[derive(Default)]
pub(super) struct LostGpus {
    indices: BTreeSet<usize>,
    addresses: BTreeSet<String>,
    /// Whether some line reports a loss, perhaps without saying which GPU it is.
    has_any: bool,
}

impl LostGpus {
    pub fn add(&mut self, gpu: LostGpu) {
        self.has_any = true;
        if self.count() < MAX_DEVICES {
            self.indices.extend(gpu.index);
            self.addresses.extend(gpu.address);
        }
    }

    /// Gives the fewest GPUs that the lines can be about.
    pub fn count(&self) -> usize {
        let identified = self.indices.len().max(self.addresses.len());
        if self.has_any { identified.max(1) } else { 0 }
    }

    /// Makes an entry of the snapshot's evidence for each lost GPU, with its address where that is known.
    pub fn as_evidence(&self) -> Vec<UnlistedGpu> {
        let addresses = self.addresses.iter().cloned().map(Some).chain(std::iter::repeat(None));
        let unlisted = |address| UnlistedGpu { address, problem: "NVML has lost it".to_owned() };
        addresses.take(self.count()).map(unlisted).collect()
    }

    /// Marks the lost GPUs in a listing from before the loss as needing a reboot, which alone brings one back.
    pub fn mark_in(&self, listing: &mut Listing) {
        for gpu in &mut listing.gpus {
            let is_lost = match gpu.facts.text("pci_address") {
                Some(address) if !self.addresses.is_empty() => self.addresses.contains(address),
                _ => gpu.index.is_some_and(|index| self.indices.contains(&index)),
            };
            if is_lost {
                keep_worst(&mut gpu.facts, DEVICE.row("recovery_action"), Value::text("reboot").into());
            }
        }
    }
}
