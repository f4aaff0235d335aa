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
    /// `command` is the command line, or empty if the text lacks it. `is_prefixed` says that a log put a number
    /// before the lines, which may be a time or a host's.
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
    /// A line looks like a row, but could not be read.
    pub has_broken_row: bool,
    /// Rows were taken for samples that may have been GPUs.
    may_lack_gpus: bool,
}

/// Returns the texts by which a GPU is known when it comes again.
fn identifiers(gpu: &Gpu) -> Vec<String> {
    // UUIDs are often all blanked alike, so one counts only where there is nothing else.
    let address = gpu.facts.text("pci_address");
    let uuid = gpu.facts.text("uuid").filter(|_| gpu.index.is_none() && address.is_none());
    gpu.index.map(|index| index.to_string()).into_iter().chain(address.or(uuid).map(str::to_owned)).collect()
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

    /// Adds the GPU of one row. `run` has what that row says of the whole machine.
    pub fn add(&mut self, gpu: Gpu, run: Listing) -> Result<(), ReportError> {
        let gpu_identifiers = identifiers(&gpu);
        let is_alone = self.origin == Origin::Hosts && gpu.index.is_none();
        if is_alone
            || gpu_identifiers.iter().any(|identifier| self.seen.contains(identifier))
            || self.current.count == Some(self.current.gpus.len())
            || !agree(&self.current.platform, &run.platform, &["driver_version"])
        {
            self.end_run(true)?;
        }
        fill(&mut self.current.platform, &run.platform);
        self.current.count = self.current.count.or(run.count);
        // Nothing tells such a row from a sample of an earlier one that is like it.
        let may_be_sample = gpu_identifiers.is_empty() && run.count.is_none() && self.origin.may_loop();
        match self.current.gpus.iter_mut().take_while(|_| may_be_sample).find(|known| known.resembles(&gpu)) {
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
    fn end_run(&mut self, has_next: bool) -> Result<(), ReportError> {
        let mut run = std::mem::replace(&mut self.current, Listing::new(Source::Nvml));
        self.seen.clear();
        let Some(first) = run.gpus.first() else { return Ok(()) };
        let is_alone = self.origin == Origin::Hosts && first.index.is_none();
        let is_short = self.listings.last().is_some_and(|known| run.gpus.len() < known.gpus.len());
        // Outside a loop, a run of another length is another machine's, and its count says so.
        if !self.origin.may_loop() && !is_alone && (has_next || !self.listings.is_empty()) {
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
        self.end_run(false)?;
        if self.listings.is_empty() && self.has_broken_row {
            self.listings.push(Listing::new(Source::Nvml));
        }
        for listing in &mut self.listings {
            listing.complete &= is_whole && !self.may_lack_gpus;
        }
        Ok(self.listings)
    }
}
