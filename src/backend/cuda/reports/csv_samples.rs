//! Decides which rows of nvidia-smi's CSV are GPUs, which are later samples of those GPUs, and which are another
//! machine's. A loop or a launcher prints many runs' rows with nothing between them.

use std::collections::HashSet;

use super::csv_rows::Column;
use super::gpu::Gpu;
use super::listing::{Listing, Source};
use crate::paste::join::{agree, fill};
use crate::paste::{ReportError, within_device_limit, within_report_limit};

/// What is known of the command that printed the rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    OneRun,
    /// The command repeats, as with `-l` or under `watch`.
    Loop,
    /// The command is not shown, and the rows are from a log or have columns that people watch.
    PerhapsLoop,
    /// A launcher ran it on several hosts, and did not label their lines.
    Hosts,
}

impl Origin {
    /// Works out the origin of `rows`. `command` is the command line, or empty if the text lacks it. `is_prefixed`
    /// says that a log put a number before the lines, which may be a time or part of a host's name.
    pub fn of(command: &str, columns: &[Column<'_>], rows: &str, is_prefixed: bool) -> Self {
        let launchers = regex!(concat!(
            r"(?:^| )(?:pdsh|clush|mpirun|mpiexec|pssh|parallel-ssh) ",
            r"|srun (?:[^|]* )?(?:-[Nn] ?|--nodes[= ]|--ntasks[= ])(?:[2-9]|1[0-9]|\$)|for [^;]*; ?do ssh ",
        ));
        let loops = regex!(r" (?:-l|-lms|--loop|--loop-ms)(?:[= 0-9]|$)|(?:^| )(?:watch|while|for|sleep) ");
        const WATCHED: [&str; 7] =
            ["memory.used", "memory.free", "utilization.", "temperature.", "power.draw", "clocks.", "fan."];
        let is_watched = |column: &Column<'_>| WATCHED.iter().any(|start| column.name.starts_with(start));
        if launchers.is_match(command) {
            Self::Hosts
        } else if loops.is_match(command) || rows.contains("^C") {
            Self::Loop
        } else if columns.iter().any(|column| {
            column.name == "timestamp" || (command.is_empty() && (is_prefixed || is_watched(column)))
        }) {
            Self::PerhapsLoop
        } else {
            Self::OneRun
        }
    }

    fn may_loop(self) -> bool {
        matches!(self, Self::Loop | Self::PerhapsLoop)
    }
}

/// Sorts rows into runs of the command, and merges the runs that are samples of one machine.
pub(super) struct Samples {
    origin: Origin,
    /// The runs so far, each merged with those that are samples of it.
    listings: Vec<Listing>,
    /// The run that is being read.
    current: Listing,
    /// The indexes, UUIDs and addresses in the current run.
    seen: HashSet<String>,
    /// Whether some line looks like a row, but could not be read.
    pub has_broken_row: bool,
    /// Whether some rows were merged as samples, though they may have been further GPUs.
    may_lack_gpus: bool,
}

/// Returns the texts by which a GPU is known when it comes again.
fn identifiers(gpu: &Gpu) -> Vec<String> {
    // UUIDs are often all blanked alike, so one counts only where there is nothing else.
    let address = gpu.facts.text("pci_address");
    let uuid = gpu.facts.text("uuid").filter(|_| gpu.index.is_none() && address.is_none());
    let mut identifiers = Vec::new();
    identifiers.extend(gpu.index.map(|index| index.to_string()));
    identifiers.extend(address.or(uuid).map(str::to_owned));
    identifiers
}

/// What comes after a run that ends.
#[derive(PartialEq)]
enum FollowedBy {
    AnotherRun,
    Nothing,
}

impl Samples {
    pub fn new(origin: Origin) -> Self {
        let current = Listing::new(Source::Nvml);
        Self {
            origin,
            listings: Vec::new(),
            current,
            seen: HashSet::new(),
            has_broken_row: false,
            may_lack_gpus: false,
        }
    }

    /// Whether nothing tells which host this GPU's row is from, so that the row has to be a run by itself.
    fn stands_alone(&self, gpu: &Gpu) -> bool {
        self.origin == Origin::Hosts && gpu.index.is_none()
    }

    /// Adds the GPU of one row. `of_machine` has what that row says of the whole machine.
    pub fn add(&mut self, gpu: Gpu, of_machine: Listing) -> Result<(), ReportError> {
        let gpu_identifiers = identifiers(&gpu);
        let starts_new_run = self.stands_alone(&gpu)
            || gpu_identifiers.iter().any(|identifier| self.seen.contains(identifier))
            || self.current.count == Some(self.current.gpus.len())
            || !agree(&self.current.platform, &of_machine.platform, &["driver_version"]);
        if starts_new_run {
            self.end_run(FollowedBy::AnotherRun)?;
        }
        fill(&mut self.current.platform, &of_machine.platform);
        self.current.count = self.current.count.or(of_machine.count);
        // In a loop, a row with no identifier and no count may be a later sample of a GPU that is like it.
        let may_be_sample =
            gpu_identifiers.is_empty() && of_machine.count.is_none() && self.origin.may_loop();
        let sampled_gpu = if may_be_sample {
            self.current.gpus.iter_mut().find(|known| known.resembles(&gpu))
        } else {
            None
        };
        match sampled_gpu {
            Some(known) => {
                known.merge(gpu);
                self.may_lack_gpus = true;
            }
            None => self.current.gpus.push(gpu),
        }
        self.seen.extend(gpu_identifiers);
        within_device_limit(self.current.gpus.len())
    }

    /// Closes the current run, and merges it into the one before if it can be a sample of that.
    fn end_run(&mut self, followed_by: FollowedBy) -> Result<(), ReportError> {
        let mut run = std::mem::replace(&mut self.current, Listing::new(Source::Nvml));
        self.seen.clear();
        let Some(first) = run.gpus.first() else { return Ok(()) };
        let is_alone = self.stands_alone(first);
        let is_short = self.listings.last().is_some_and(|known| run.gpus.len() < known.gpus.len());
        let is_one_of_several = followed_by == FollowedBy::AnotherRun || !self.listings.is_empty();
        // Outside a loop, runs of different lengths are different machines'. Giving each a count keeps them apart.
        if !self.origin.may_loop() && !is_alone && is_one_of_several {
            run.count = run.count.or(Some(run.gpus.len()));
        }
        let run = run.closed(!is_short && !is_alone);
        match self.listings.last_mut() {
            Some(known) if known.admits(&run) => known.merge(run),
            _ => self.listings.push(run),
        }
        within_report_limit(self.listings.len())
    }

    /// Returns a listing for each machine. `is_whole` says that every line among the rows could be read.
    pub fn finish(mut self, is_whole: bool) -> Result<Vec<Listing>, ReportError> {
        self.end_run(FollowedBy::Nothing)?;
        if self.listings.is_empty() && self.has_broken_row {
            self.listings.push(Listing::new(Source::Nvml));
        }
        for listing in &mut self.listings {
            listing.complete &= is_whole && !self.may_lack_gpus;
        }
        Ok(self.listings)
    }
}
