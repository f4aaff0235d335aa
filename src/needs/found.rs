//! What reading a binary, a program or a Python environment found, as plain data.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::trial::Trial;
use crate::backend::{BACKENDS, Backend, Demand, NamedBuild};
use crate::model::{Fix, Impact, Owner, Problem, ReportedPackage};
use crate::packages::Mender;
use crate::system::{Adjustments, System};

/// Tells whether a GPU's driver, or the loader that finds it, may read the variable of this name.
pub(super) fn is_read_by_drivers(variable: &str) -> bool {
    let of_backends = BACKENDS.iter().flat_map(|backend| backend.launch.driver_variables);
    of_backends.chain(&["LD_"]).any(|start| variable.starts_with(start))
}

/// All that one target needs of a machine, and what is wrong with it on any machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    /// The ids of everything that was checked, so that `--waive` accepts them whether or not they found a problem.
    pub rule_ids: Vec<String>,
    /// What a machine that is judged from a snapshot must have in common with the one that holds the files.
    pub host: Vec<HostDemand>,
    /// What is wrong with the files, or worth knowing about them, whatever the devices.
    pub problems: Vec<Problem>,
    /// The devices that it needs, for each backend that it uses.
    pub devices: Vec<DeviceNeed>,
    /// The GPU code of a binary, as one build for each backend.
    pub builds: Vec<NamedBuild>,
    /// Its sets of Python packages, for choosing other builds if those do not suit the machine.
    pub menders: Vec<Arc<Mender>>,
    /// The commands that `--verify` runs to see whether it really works.
    pub trials: Vec<Trial>,
    /// The Python and the GPU packages of an environment, for `doctor` to show.
    pub packages: Vec<ReportedPackage>,
    /// The variables and the folder that a command sets for its program. The drivers are asked under them.
    pub adjustments: Adjustments,
}

impl Needs {
    /// Adds all that `other` needs. The adjustments stay as they are.
    pub fn absorb(&mut self, other: Self) {
        let Self { rule_ids, host, problems, devices, builds, menders, trials, packages, adjustments: _ } =
            other;
        self.rule_ids.extend(rule_ids);
        self.host.extend(host);
        self.problems.extend(problems);
        self.devices.extend(devices);
        self.builds.extend(builds);
        self.menders.extend(menders);
        self.trials.extend(trials);
        self.packages.extend(packages);
    }

    /// Records that its problems and its devices are those of a Python package, unless they have an owner already.
    pub fn assign_to(&mut self, stack: &Arc<str>, package: &str) {
        let owner = Arc::new(Owner { stack: Arc::clone(stack), package: package.to_owned() });
        let of_problems = self.problems.iter_mut().map(|problem| &mut problem.owner);
        for place in of_problems.chain(self.devices.iter_mut().map(|need| &mut need.owner)) {
            place.get_or_insert_with(|| Arc::clone(&owner));
        }
    }

    /// Tells whether both need a GPU, and start under different values of a variable that a driver reads.
    pub fn sees_other_devices_than(&self, other: &Self) -> bool {
        let both_need_devices = !self.devices.is_empty() && !other.devices.is_empty();
        both_need_devices && self.variables_for_drivers().ne(other.variables_for_drivers())
    }

    fn variables_for_drivers(&self) -> impl Iterator<Item = (&String, &Option<OsString>)> {
        self.adjustments.variables.iter().filter(|(name, _)| is_read_by_drivers(name))
    }

    /// Makes whatever is lacking a warning at most, for something that the command may not get to.
    pub fn make_optional(&mut self) {
        for demand in &mut self.host {
            demand.is_required = false;
        }
        self.problems = self.problems.drain(..).map(Problem::at_most_warning).collect();
        for need in &mut self.devices {
            (need.is_required, need.alternatives) = (false, None);
        }
        for trial in &mut self.trials {
            trial.is_required = false;
        }
    }
}

/// A problem as `inspect` shows it.
#[derive(serde::Serialize)]
pub(crate) struct ShownProblem {
    pub rule: String,
    pub message: String,
    pub hint: Option<String>,
}

impl ShownProblem {
    /// Converts the problems for showing, and leaves out those that are only notes.
    pub fn all_but_notes(problems: Vec<Problem>) -> Vec<Self> {
        let show = |Problem { rule, message, fix, .. }| Self {
            rule: rule.unwrap_or_default(),
            message,
            hint: fix.as_ref().map(Fix::to_string),
        };
        problems.into_iter().filter(|problem| problem.impact > Impact::Note).map(show).collect()
    }
}

/// A fact of the host that must have a certain value, if it is known.
#[derive(Clone, Debug)]
pub(crate) struct HostDemand {
    pub rule: String,
    /// The fact's key, such as `arch`.
    pub fact: &'static str,
    /// The constraint on it, as a profile would write it, such as `x86_64` or `>= 1 GiB`.
    pub value: String,
    /// What to say of a host that has another value.
    pub message: String,
    /// What to do about such a host.
    pub hint: &'static str,
    /// Whether the target fails on such a host. If it may still run, the miss is only a warning.
    pub is_required: bool,
}

impl HostDemand {
    /// Demands the operating system and the processor of `system`, for files that were found to suit them.
    /// `name` is what the message calls those files.
    pub fn same_platform_as(system: &dyn System, rule: &str, name: &str) -> Vec<Self> {
        let demand = |(fact, value): (_, &str)| {
            let message = format!("{name} is built for {value}, and that machine is not");
            let hint = "Use a build for that machine.";
            Self { rule: rule.to_owned(), fact, value: value.to_owned(), message, hint, is_required: true }
        };
        [("os", system.os()), ("arch", system.processor().architecture)].map(demand).into()
    }
}

/// Backends of which a target takes whichever works. Each has a [`DeviceNeed`], and one of those has to be met.
#[derive(Debug)]
pub(crate) struct Alternatives {
    pub backends: Vec<&'static Backend>,
    /// What it does to the verdict if none is met. It is less than a failure if the target may do without them all.
    pub if_none: Impact,
}

/// The need for a set of devices of one backend, on each of which the builds load and the demands are met.
#[derive(Clone, Debug)]
pub(crate) struct DeviceNeed {
    /// What its rule ids start with. For `program` they are `program.device`, `program.build` and so on.
    pub prefix: String,
    pub backend: &'static Backend,
    /// Why the backend is needed, as a clause such as "app links libx.so.1".
    pub reason: String,
    /// Whether the target cannot run without it. If it can, whatever is lacking is only a warning.
    pub is_required: bool,
    /// The choice that this need is a part of, if there is one. The need is then not required by itself.
    pub alternatives: Option<Arc<Alternatives>>,
    /// How many distinct devices the set must have.
    pub count: usize,
    pub builds: Vec<NamedBuild>,
    pub demands: Vec<Arc<dyn Demand>>,
    /// The copy of the API's runtime that the target loads, for an API whose runtime is an ordinary library.
    pub bundled_runtime: Option<PathBuf>,
    /// Whether the target brings that runtime, though its file is not at hand.
    pub brings_runtime: bool,
    /// The Python package that has the need, if it is one's.
    pub owner: Option<Arc<Owner>>,
    /// The advice to give if all of the machine's GPUs are from another vendor than the backend's.
    pub advice_on_other_vendors_gpu: Option<&'static str>,
}

impl DeviceNeed {
    /// The need for any one device of `backend`.
    pub fn new(prefix: impl Into<String>, backend: &'static Backend, reason: impl Into<String>) -> Self {
        Self {
            prefix: prefix.into(),
            backend,
            reason: reason.into(),
            is_required: true,
            alternatives: None,
            count: 1,
            builds: Vec::new(),
            demands: Vec::new(),
            bundled_runtime: None,
            brings_runtime: false,
            owner: None,
            advice_on_other_vendors_gpu: None,
        }
    }

    /// The id that waives the target's need for any device.
    pub fn device_rule(&self) -> String {
        format!("{}.device", self.prefix)
    }

    /// The id that waives its need for this backend alone.
    pub fn backend_rule(&self) -> String {
        format!("{}.{}", self.device_rule(), self.backend.key)
    }

    /// The id of problems with the driver's library that the target would load.
    pub fn driver_rule(&self) -> String {
        format!("{}.driver", self.prefix)
    }

    /// The id of the rule that `builds` load.
    pub fn build_rule(&self) -> String {
        format!("{}.build", self.prefix)
    }

    /// The id of the rule that `demands` are met.
    pub fn runtime_rule(&self) -> String {
        format!("{}.runtime", self.prefix)
    }
}
