//! What one run of one tool said, and whether two runs can be one machine's.

use super::chips;
use super::gpu::Gpu;
use crate::model::Version;
use crate::paste::pairing::{agree, pair_up};
use crate::paste::{ReportError, ToolOutput, Witness, within_device_limit, within_report_limit};

/// From the narrowest view of a machine to the widest.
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
    Enumerator,
}

impl Source {
    /// It reads sysfs, so no variable changes what it shows, and it works without the right to `/dev/kfd`.
    pub fn is_kernel(self) -> bool {
        self > Self::Hsa
    }
}

/// Listings, each with its position in the text.
pub(super) type Logs = Vec<(usize, Listing)>;

#[derive(Clone)]
pub(super) struct Listing {
    pub source: Source,
    /// Platform facts, by their keys.
    pub versions: Vec<(&'static str, Version)>,
    pub gpus: Vec<Gpu>,
    pub complete: bool,
    /// Some GPU is split into partitions.
    pub is_partitioned: bool,
    /// Its runtime is the one that PyTorch has loaded.
    pub is_pytorchs: bool,
}

impl Listing {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            versions: Vec::new(),
            gpus: Vec::new(),
            complete: false,
            is_partitioned: false,
            is_pytorchs: false,
        }
    }

    pub fn push(&mut self, gpu: Gpu) -> Result<(), ReportError> {
        self.gpus.push(gpu);
        within_device_limit(self.gpus.len())
    }

    /// Adds the entries that have lost their heading, unless they may be GPUs that are listed already.
    pub fn add_unnumbered(&mut self, gpus: Vec<Gpu>) -> Result<(), ReportError> {
        // Each is compared with all before it, and such a list is incomplete anyway.
        const MOST: usize = 256;
        for gpu in gpus.into_iter().take(MOST) {
            if !self.gpus.iter().any(|known| known.may_be(&gpu) && agree(&known.facts, &gpu.facts, &["name"]))
            {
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

    /// `6.10.5`. With the kernel's own module, tools print the kernel's release, whose numbers are all kept.
    pub fn set_driver(&mut self, text: &str) {
        let Some(release) = regex!(r"^[0-9]+\.[0-9]+\.[0-9][0-9A-Za-z._+-]{0,60}").find(text) else { return };
        let numbers = release.as_str().split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty());
        self.set_version("driver_version", &Vec::from_iter(numbers).join("."));
    }

    pub fn set_version(&mut self, key: &'static str, text: &str) {
        if self.versions.iter().all(|(known, _)| *known != key) {
            self.versions
                .extend(Version::parse(text).filter(|_| text.contains('.')).map(|version| (key, version)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.gpus.is_empty() && self.versions.is_empty()
    }

    /// Whether the two can be about the same machine, in the same state.
    pub fn admits(&self, new: &Self) -> bool {
        let (narrow, wide) = if self.source < new.source { (self, new) } else { (new, self) };
        let are_peers = narrow.source == wide.source || narrow.source.is_kernel();
        match (are_peers && narrow.complete, wide.complete) {
            (true, true) => narrow.gpus.len() == wide.gpus.len() && wide.covers(narrow),
            (true, false) => narrow.covers(wide),
            (false, true) => wide.covers(narrow),
            (false, false) => wide.covers(narrow) || narrow.covers(wide),
        }
    }

    fn covers(&self, part: &Self) -> bool {
        if self.source == part.source {
            return pair_up(&self.gpus, &part.gpus, Gpu::is).iter().all(Option::is_some);
        }
        // Older releases of the kernel's tools list a GPU once, however many partitions it has.
        let is_partition = |gpu: &Gpu| {
            self.source.is_kernel()
                && gpu.chip().is_some_and(chips::can_be_partitioned)
                && self.gpus.iter().any(|whole| whole.may_be(gpu))
        };
        let partners = pair_up(&self.gpus, &part.gpus, Gpu::may_be);
        partners.iter().zip(&part.gpus).all(|(partner, gpu)| partner.is_some() || is_partition(gpu))
    }

    /// Takes in another run of the same tool, which it admits.
    pub fn merge(&mut self, mut new: Self) {
        if (new.complete, new.gpus.len()) > (self.complete, self.gpus.len()) {
            std::mem::swap(self, &mut new);
        }
        self.is_partitioned |= new.is_partitioned;
        for (partner, gpu) in pair_up(&self.gpus, &new.gpus, Gpu::is).into_iter().zip(&new.gpus) {
            partner.into_iter().for_each(|at| self.gpus[at].merge(gpu));
        }
    }
}

/// The listing that a GPU with this number belongs to: the last, or a new one where the numbers start again.
pub(super) fn listing_for(
    listings: &mut Vec<Listing>,
    source: Source,
    number: Option<usize>,
) -> Result<&mut Listing, ReportError> {
    if listings.last().is_none_or(|last| last.gpus.last().is_some_and(|gpu| gpu.number >= number)) {
        listings.push(Listing::new(source));
    }
    within_report_limit(listings.len())?;
    Ok(listings.last_mut().expect("there is one now"))
}

impl Witness for Listing {}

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
