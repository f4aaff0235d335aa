//! What a backend provides so that the drivers of the live machine can be asked for their devices.
//!
//! Drivers crash and hang, so only child processes load them. The *first round* is one child for each backend. The
//! parent may then start more, for example to try each driver alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::test_kernel::TestKernel;
use crate::model::{Fact, Inventory, Platform, Query, SpecificEvidence, Status, Table};
use crate::worker::Ending;

/// The code that loads one backend's drivers. A method runs in a child process unless it says otherwise.
pub(crate) trait Probe: Sync {
    /// Lists the platforms and devices, with the facts that `request` asks for.
    fn inventory(&self, request: &Request, so_far: SoFar<'_, Inventory>) -> Inventory;

    /// Chooses what to ask in the first round, so that a part of `request` can be left to [`Self::follow_up`].
    /// It runs in the parent.
    fn first_request(&self, request: &Request) -> Request {
        request.clone()
    }

    /// Looks for what made the first round crash or hang, and records it in the inventory. It runs in the parent,
    /// and only after such a fault. It leaves the inventory's status unchanged, because a program would load all the
    /// drivers and meet the same fault.
    fn find_culprits(&self, _: &Request, _first_ending: &Ending, _: &mut Inventory, _again: Again<'_>) {}

    /// Completes the inventory of the first round, with the help of more children. It runs in the parent, and may
    /// give a sentence for the snapshot's remarks.
    fn follow_up(&self, _: &Request, _: &mut Inventory, _again: Again<'_>) -> Option<String> {
        None
    }

    /// Finds variables under which only the `kept` devices are listed, for an API in which no one variable hides
    /// devices from every driver. Each device is a platform's position and its position in that platform. It runs
    /// in the parent, for the `run` command.
    ///
    /// The list is empty if the backend never tries. `None` means that it tried and failed.
    fn restriction(&self, _: &Inventory, _kept: &[(usize, usize)], _again: Again<'_>) -> Option<Variables> {
        Some(Vec::new())
    }

    /// Returns the platform and device positions that a program will probably take if no devices can be hidden.
    fn likely_choices(&self, _: &Inventory) -> Vec<(usize, usize)> {
        Vec::new()
    }

    /// Gathers what may explain a failure, besides the evidence that all backends share. `root` is the folder
    /// that holds `/proc`, `/sys` and `/etc`.
    fn evidence(&self, _probed: &Probed, _root: &Path, _so_far: SoFar<'_, Gathered>) -> Gathered {
        Gathered::default()
    }

    /// Says where the system shows the backend's drivers and devices.
    fn traces(&self) -> &'static Traces {
        &Traces::DEFAULT
    }

    /// Lists the kernels that `--verify` runs. The first is the plain one, which every device has to run.
    fn kernels(&self) -> &'static [TestKernel] {
        &[]
    }
}

/// Returns the folder that holds `/proc`, `/sys`, `/dev` and `/etc`. `GPUGATE_SYSROOT` can name another than `/`.
pub(crate) fn system_root() -> PathBuf {
    std::env::var_os("GPUGATE_SYSROOT").map_or_else(|| "/".into(), PathBuf::from)
}

/// Environment variables to set, with their values.
pub(crate) type Variables = Vec<(&'static str, String)>;

/// A callback with which a child sends its result so far. The parent uses that if the child then crashes or hangs.
pub(crate) type SoFar<'a, T> = &'a mut dyn FnMut(&T);

/// A callback that runs a child for each attempt, side by side. It gives each child's inventory, and how it ended.
pub(crate) type Again<'a> = &'a mut dyn FnMut(Vec<Attempt>) -> Vec<(Inventory, Ending)>;

/// The task of one more child that reads an inventory.
pub(crate) struct Attempt {
    pub request: Request,
    /// What the user is told that gpugate waits for, such as "the OpenCL compiler".
    pub subject: String,
    /// The variables that the child gets besides the parent's.
    pub environment: Variables,
}

/// What came of loading one driver or layer alone.
pub(super) struct SoloRun {
    /// The platforms that the child listed.
    pub platforms: Vec<Platform>,
    /// How the child crashed or hung, in words that follow "the probe".
    pub fault: Option<String>,
    /// Whether the fault was a hang.
    pub hung: bool,
}

/// Looks for the culprit after a crash or a hang, by running one child for each suspect. A suspect is given as its
/// name in a sentence, and the variables under which it is loaded alone.
///
/// Gives a run for each suspect, or `None` if some child could not be started, so that a driver which was never
/// loaded is not blamed.
pub(super) fn try_each_alone(
    request: &Request,
    suspects: Vec<(String, Variables)>,
    again: Again<'_>,
) -> Option<Vec<SoloRun>> {
    let attempts = suspects.into_iter().map(|(subject, environment)| Attempt {
        request: request.clone(),
        subject,
        environment,
    });
    let mut runs = Vec::new();
    for (inventory, ending) in again(attempts.collect()) {
        if matches!(ending, Ending::NotStarted(_)) {
            return None;
        }
        let hung = matches!(ending, Ending::Hung(_));
        runs.push(SoloRun { platforms: inventory.platforms, fault: ending.fault(), hung });
    }
    Some(runs)
}

/// What to read of one backend.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Request {
    /// The paths of the facts to read, as profiles write them. Essential facts are read in any case.
    pub facts: BTreeSet<String>,
    /// Whether to find out how devices are connected.
    pub links: bool,
}

impl Request {
    /// Tells whether the request asks for a fact by its path.
    pub fn names(&self, table: &Table, fact: &Fact) -> bool {
        self.facts.contains(&table.path(fact))
    }

    /// Lists the rows of `table` to read: those that are named, and the essential ones.
    pub fn wanted<'a>(&'a self, table: &'static Table) -> impl Iterator<Item = &'static Fact> + 'a {
        table.facts.iter().filter(move |fact| fact.essential || self.names(table, fact))
    }

    /// Lists the wanted rows whose query is a `Q`, each with that query.
    pub fn queries<'a, Q: Query>(
        &'a self,
        table: &'static Table,
    ) -> impl Iterator<Item = (&'static Fact, &'static Q)> + 'a {
        self.wanted(table).filter_map(|fact| Some((fact, fact.query()?)))
    }
}

/// How the first round went, as the child that gathers evidence is told.
#[derive(Serialize, Deserialize)]
pub(crate) struct Probed {
    pub status: Status,
    /// The number of platforms that were listed.
    pub platforms: usize,
    /// Whether the inventory already has the backend's evidence.
    pub has_evidence: bool,
}

impl Probed {
    /// Tells whether the first round ended without a crash or a hang, so that drivers may be loaded again.
    pub fn survived(&self) -> bool {
        !matches!(self.status, Status::Crashed | Status::Timeout)
    }
}

/// The evidence that one backend has gathered.
#[derive(Default)]
pub(crate) struct Gathered {
    /// The part that goes into the backend's inventory, unless that has evidence already.
    pub of_backend: SpecificEvidence,
    /// The part that goes into the evidence of the whole snapshot.
    pub of_system: SpecificEvidence,
}

/// The places in which a system shows a backend's drivers and devices. They are recorded as evidence.
pub(crate) struct Traces {
    /// The variables that hide the backend's devices or drivers. No other variable is ever recorded.
    pub variables: &'static [&'static str],
    pub kernel_modules: &'static [&'static str],
    /// The names of nodes under `/dev` and `/dev/dri`. A final `#` stands for a number.
    pub device_nodes: &'static [&'static str],
    /// The variables that would make the probe load another library than programs do. Children do not get them.
    pub misleading_variables: &'static [&'static str],
}

impl Traces {
    /// The empty lists, with which nothing is recorded for the backend.
    pub const DEFAULT: Self =
        Self { variables: &[], kernel_modules: &[], device_nodes: &[], misleading_variables: &[] };
}
