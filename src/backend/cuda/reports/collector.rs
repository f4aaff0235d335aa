//! Merges what a pasted report says about CUDA on one machine into one inventory.
//!
//! A run is the output of one command, such as nvidia-smi or deviceQuery. A report can cover
//! several machines, so a run is added only if it agrees with those already collected.

use super::inventory::{SourceReport, inventory};
use super::listing::{Listing, Source};
use super::logged;
use super::lost::LostGpus;
use super::notice::{Failure, Notice};
use crate::model::{Inventory, Version};
use crate::paste::{Collector, MachineSigns, ReportError, ToolOutput, VariableSettings, within_device_limit};

/// What one run of a tool, or one line, says about CUDA.
pub(super) enum Run {
    /// The devices that one of NVIDIA's tools listed.
    Listing(Listing),
    /// The devices that a program named in its log.
    Log(Listing),
    /// A message that lists no devices, such as an error or the release of nvcc.
    Notice(Notice),
}

impl Run {
    fn listing(&self) -> Option<&Listing> {
        match self {
            Self::Listing(listing) | Self::Log(listing) => Some(listing),
            Self::Notice(_) => None,
        }
    }
}

impl ToolOutput for Run {
    fn has_devices(&self) -> bool {
        self.listing().is_some_and(Listing::has_devices)
    }

    fn is_complete(&self) -> bool {
        self.listing().is_none_or(Listing::is_complete)
    }

    fn mark_incomplete(&mut self) {
        if let Self::Listing(listing) | Self::Log(listing) = self {
            listing.mark_incomplete();
        }
    }

    fn signs(&self) -> MachineSigns {
        self.listing().map(Listing::signs).unwrap_or_default()
    }

    fn fits(&self, signs: &MachineSigns) -> bool {
        self.listing().is_none_or(|listing| listing.fits(signs))
    }
}

/// The runs that are about one machine, merged by the library that they come from: NVML for
/// nvidia-smi, and the CUDA runtime for deviceQuery.
#[derive(Default)]
pub(super) struct CudaRuns {
    nvml: SourceReport,
    runtime: SourceReport,
    /// The programs' logs. They join the tools' lists only in `into_inventory`, where devices are
    /// matched by name, since each program numbers them differently.
    logged: Option<Listing>,
    lost: LostGpus,
    /// The first release of nvcc that was named.
    toolkit: Option<Version>,
    /// Whether runs of nvcc named different releases.
    has_several_toolkits: bool,
}

impl CudaRuns {
    fn of_source(&self, source: Source) -> &SourceReport {
        match source {
            Source::Nvml => &self.nvml,
            Source::Runtime => &self.runtime,
        }
    }

    fn of_source_mut(&mut self, source: Source) -> &mut SourceReport {
        match source {
            Source::Nvml => &mut self.nvml,
            Source::Runtime => &mut self.runtime,
        }
    }

    /// Returns the merged lists of nvidia-smi, deviceQuery and the logs, as far as the text has them.
    fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.nvml.listing.iter().chain(&self.runtime.listing).chain(&self.logged)
    }

    /// Whether `new`, a tool's list or a program's log, can be about the same machine in the same state.
    fn admits_listing(&self, new: &Listing, author: Author) -> bool {
        let has_failed =
            self.of_source(new.source).failure.as_ref().is_some_and(|failure| failure.is_certain);
        let pairing = match author {
            Author::Tool => Pairing::ByIdentifier,
            Author::Program => Pairing::ByName,
        };
        let mut of_tools = self.nvml.listing.iter().chain(&self.runtime.listing);
        (!has_failed || new.gpus.is_empty())
            && of_tools.all(|known| are_one_machine(known, new, pairing))
            && self.logged.as_ref().is_none_or(|known| are_one_machine(known, new, Pairing::ByName))
    }

    /// Whether a line can be about this machine. A tool cannot both fail as a whole and list GPUs.
    fn admits_notice(&self, notice: &Notice) -> bool {
        match notice {
            Notice::Failure(failure) if failure.is_certain => {
                self.of_source(failure.source).listing.as_ref().is_none_or(|listing| listing.gpus.is_empty())
            }
            Notice::NoDevices(source) => self.admits_listing(&Listing::empty(*source), Author::Tool),
            _ => true,
        }
    }

    fn add_listing(&mut self, listing: Listing) {
        match &mut self.of_source_mut(listing.source).listing {
            Some(known) => known.merge(listing),
            none => *none = Some(listing),
        }
    }

    fn add_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Toolkit(release) => {
                let first = self.toolkit.get_or_insert_with(|| release.clone());
                self.has_several_toolkits |= *first != release;
            }
            Notice::NoDevices(source) => self.add_listing(Listing::empty(source)),
            Notice::Failure(failure) => self.add_failure(failure),
            Notice::LostGpu(gpu) => {
                self.add_failure(Failure {
                    source: Source::Nvml,
                    error: gpu.error.clone(),
                    is_certain: false,
                });
                self.lost.add(gpu);
            }
        }
    }

    /// Keeps one failure for each source: the first that is certain, or else the first of all. A
    /// failure is certain if the tool failed as a whole, and not just for one GPU.
    fn add_failure(&mut self, failure: Failure) {
        let known = &mut self.of_source_mut(failure.source).failure;
        if known.as_ref().is_none_or(|known| failure.is_certain && !known.is_certain) {
            *known = Some(failure);
        }
    }
}

/// Who printed a list of devices.
#[derive(Clone, Copy)]
enum Author {
    Tool,
    Program,
}

/// How the GPUs of two lists from one source are paired.
#[derive(Clone, Copy)]
enum Pairing {
    ByIdentifier,
    /// For a program's log, since each program numbers the devices differently.
    ByName,
}

/// Whether two lists can be one machine's. `pairing` applies only if they have the same source.
fn are_one_machine(known: &Listing, new: &Listing, pairing: Pairing) -> bool {
    match (known.source, new.source, pairing) {
        (Source::Nvml, Source::Runtime, _) => known.covers(new),
        (Source::Runtime, Source::Nvml, _) => new.covers(known),
        (_, _, Pairing::ByName) => logged::admits(known, new),
        (_, _, Pairing::ByIdentifier) => known.admits(new),
    }
}

impl Collector for CudaRuns {
    type Output = Run;

    fn admits(&self, new: &Run) -> bool {
        match new {
            Run::Listing(listing) => self.admits_listing(listing, Author::Tool),
            Run::Log(listing) => self.admits_listing(listing, Author::Program),
            Run::Notice(notice) => self.admits_notice(notice),
        }
    }

    fn add(&mut self, new: Run) -> Result<(), ReportError> {
        match new {
            Run::Listing(listing) => self.add_listing(listing),
            Run::Log(listing) => match &mut self.logged {
                Some(known) => logged::merge(known, listing),
                none => *none = Some(listing),
            },
            Run::Notice(notice) => self.add_notice(notice),
        }
        self.listings().try_for_each(|listing| within_device_limit(listing.device_count()))
    }

    fn lists_with_signs(&self) -> Vec<&dyn ToolOutput> {
        self.listings().map(|listing| listing as _).collect()
    }

    fn into_inventory(mut self, _: &VariableSettings<'_>, remarks: &mut Vec<String>) -> Option<Inventory> {
        if let Some(log) = self.logged {
            logged::add_to_tools(log, &mut self.runtime.listing, &mut self.nvml.listing);
        }
        if self.has_several_toolkits {
            remarks.push("The report shows several releases of nvcc, so the toolkit is unknown.".to_owned());
        }
        let toolkit = self.toolkit.filter(|_| !self.has_several_toolkits);
        Some(inventory(self.nvml, self.runtime, &self.lost, toolkit, remarks))
    }
}
