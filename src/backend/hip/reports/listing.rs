//! The GPUs that one run of one tool lists, and what it takes for two such lists to be one machine's.

use super::chips;
use super::gpu::Gpu;
use crate::model::Version;
use crate::paste::join::{DeviceList, JoinRules, agree};
use crate::paste::{ReportError, ToolOutput, within_device_limit, within_report_limit};

/// Two runs of one tool give two samples of each GPU.
const SAME_TOOL: JoinRules<Gpu> = JoinRules::new(Gpu::is_same, |known, new| known.merge(&new));

/// Different tools have only identifiers and chips in common.
const DIFFERENT_TOOLS: JoinRules<Gpu> = JoinRules::new(Gpu::may_be, |known, new| known.learn(&new));

/// Where a list comes from, ordered from the narrowest view of a machine to the widest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// A program that names the GPUs which it uses, and may leave out others.
    Log,
    /// All that HIP gave a program: hipInfo, and llama.cpp's list.
    Hip,
    /// rocminfo. It obeys `ROCR_VISIBLE_DEVICES`, and not the variables that HIP adds.
    Hsa,
    AmdSmi,
    RocmSmi,
    /// `rocm_agent_enumerator`.
    Enumerator,
}

impl Source {
    /// Whether the tool reads sysfs. No variable then changes what it shows, and it works without the right to
    /// `/dev/kfd`.
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::AmdSmi | Self::RocmSmi | Self::Enumerator)
    }

    /// Whether the list is what a program got, so that every variable has acted on it already.
    pub fn is_program(self) -> bool {
        matches!(self, Self::Log | Self::Hip)
    }
}

/// What one run of a tool lists, or several runs once they are merged.
#[derive(Clone)]
pub(super) struct Listing {
    pub source: Source,
    /// The platform's versions, each after the key of its fact.
    pub versions: Vec<(&'static str, Version)>,
    pub gpus: Vec<Gpu>,
    /// Whether the list is known to lack no GPU.
    pub complete: bool,
    /// Whether some GPU is split into partitions.
    pub is_partitioned: bool,
    /// Whether the runtime in `versions` is the one that PyTorch has loaded.
    pub has_pytorchs_runtime: bool,
}

impl Listing {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            versions: Vec::new(),
            gpus: Vec::new(),
            complete: false,
            is_partitioned: false,
            has_pytorchs_runtime: false,
        }
    }

    pub fn push(&mut self, gpu: Gpu) -> Result<(), ReportError> {
        self.gpus.push(gpu);
        within_device_limit(self.gpus.len())
    }

    /// Adds the entries that have lost their heading, unless they may be GPUs that are listed already.
    pub fn add_unnumbered(&mut self, gpus: Vec<Gpu>) -> Result<(), ReportError> {
        // Each is compared with all before it, so their number is limited. Such a list is incomplete anyway.
        const MOST: usize = 256;
        for gpu in gpus.into_iter().take(MOST) {
            let may_be_same = |known: &Gpu| known.may_be(&gpu) && agree(&known.facts, &gpu.facts, &["name"]);
            if !self.gpus.iter().any(may_be_same) {
                self.push(gpu)?;
            }
        }
        Ok(())
    }

    /// Whether it has GPUs, numbered from 0 with none left out.
    pub fn is_consecutive(&self) -> bool {
        !self.gpus.is_empty()
            && self.gpus.iter().enumerate().all(|(position, gpu)| gpu.number == Some(position))
    }

    /// Records the driver's version, such as `6.10.5`. For the module that comes with the kernel, tools print the
    /// kernel's release, whose numbers are all kept.
    pub fn set_driver(&mut self, text: &str) {
        let Some(release) = regex!(r"^[0-9]+\.[0-9]+\.[0-9][0-9A-Za-z._+-]{0,60}").find(text) else { return };
        let numbers = release.as_str().split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty());
        self.set_version("driver_version", &numbers.collect::<Vec<_>>().join("."));
    }

    /// Records a dotted version for the platform's fact with this key, unless it has one already.
    pub fn set_version(&mut self, key: &'static str, text: &str) {
        let is_new = self.versions.iter().all(|(known, _)| *known != key);
        if is_new
            && text.contains('.')
            && let Some(version) = Version::parse(text)
        {
            self.versions.push((key, version));
        }
    }

    /// Whether it states nothing: no GPU and no version.
    pub fn is_empty(&self) -> bool {
        self.gpus.is_empty() && self.versions.is_empty()
    }

    fn device_list(&self) -> DeviceList<'_, Gpu> {
        DeviceList::new(&self.gpus, self.complete)
    }

    /// Returns its GPUs for comparison with those of the `other` source. The list counts as incomplete if its source
    /// has the narrower view, since it may then lack GPUs that the other has. The kernel's tools all see every GPU.
    fn device_list_beside(&self, other: Source) -> DeviceList<'_, Gpu> {
        if self.source.is_kernel() {
            DeviceList { accounts_for: has_gpu_of_partition, ..self.device_list() }
        } else {
            let has_wider_view = self.source > other;
            DeviceList::new(&self.gpus, self.complete && has_wider_view)
        }
    }

    /// Whether the two can be about the same machine, in the same state.
    pub fn admits(&self, new: &Self) -> bool {
        if self.source == new.source {
            return SAME_TOOL.can_join_into_fuller(&self.device_list(), &new.device_list());
        }
        let (narrow, wide) = if self.source < new.source { (self, new) } else { (new, self) };
        DIFFERENT_TOOLS.can_join_into_fuller(
            &wide.device_list_beside(narrow.source),
            &narrow.device_list_beside(wide.source),
        )
    }

    /// Merges another run of the same tool into this one. [`Self::admits`] must have accepted it.
    pub fn merge(&mut self, mut new: Self) {
        if new.device_list().is_fuller_than(&self.device_list()) {
            std::mem::swap(self, &mut new);
        }
        self.is_partitioned |= new.is_partitioned;
        SAME_TOOL.join(&mut self.gpus, new.gpus);
    }
}

/// Whether `partition` can be a part of one of `gpus`. Older releases of the kernel's tools list a GPU once,
/// however many partitions it has.
fn has_gpu_of_partition(gpus: &[Gpu], partition: &Gpu) -> bool {
    partition.chip().is_some_and(chips::can_be_partitioned)
        && gpus.iter().any(|whole| whole.may_be(partition))
}

/// Returns the listing that a GPU with this number belongs to: the last, or a new one where the numbers start again.
pub(super) fn listing_for(
    listings: &mut Vec<Listing>,
    source: Source,
    number: Option<usize>,
) -> Result<&mut Listing, ReportError> {
    let starts_again = |last: &Listing| last.gpus.last().is_some_and(|gpu| gpu.number >= number);
    if listings.last().is_none_or(starts_again) {
        listings.push(Listing::new(source));
    }
    within_report_limit(listings.len())?;
    Ok(listings.last_mut().expect("there is one now"))
}

impl ToolOutput for Listing {
    fn has_devices(&self) -> bool {
        !self.gpus.is_empty()
    }

    fn is_complete(&self) -> bool {
        self.complete
    }

    fn mark_incomplete(&mut self) {
        self.complete = false;
    }
}
