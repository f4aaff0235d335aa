//! What was found for one start, as plain data.

use std::path::PathBuf;
use std::sync::Arc;

use super::trial::Trial;
use crate::backend::{Backend, Build, Demand, NamedBuild};
use crate::model::{Fix, Impact, Problem, ReportedPackage};

#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    /// The ids that were checked, so that `--waive` takes them whether they have findings or not.
    pub rule_ids: Vec<String>,
    /// Under `--from`, what the other machine must have in common with this one.
    pub host: Vec<HostDemand>,
    pub problems: Vec<Problem>,
    pub devices: Vec<DeviceNeed>,
    pub other_builds: Vec<OtherBuilds>,
    pub trials: Vec<Trial>,
    /// An environment's Python and GPU packages, to be shown.
    pub packages: Vec<ReportedPackage>,
}

/// Builds that could be installed instead. A failure of one of `rules` gets the hint of the first that suits the machine.
#[derive(Clone, Debug)]
pub(crate) struct OtherBuilds {
    pub rules: Vec<String>,
    pub backend: &'static Backend,
    pub choices: Vec<(Arc<dyn Build>, Fix)>,
}

/// A problem as `inspect` shows it.
#[derive(serde::Serialize)]
pub(crate) struct ShownProblem {
    pub rule: String,
    pub message: String,
    pub hint: Option<String>,
}

impl ShownProblem {
    /// Those of `problems` that are more than notes.
    pub fn all_amiss(problems: Vec<Problem>) -> Vec<Self> {
        let amiss = problems.into_iter().filter(|problem| problem.impact > Impact::Note);
        let shown = |Problem { rule, message, fix, .. }| Self {
            rule: rule.unwrap_or_default(),
            message,
            hint: fix.as_ref().map(Fix::to_string),
        };
        amiss.map(shown).collect()
    }
}

/// A host fact that must have this value, if it is known.
#[derive(Clone, Debug)]
pub(crate) struct HostDemand {
    pub rule: String,
    pub fact: &'static str,
    pub value: &'static str,
    pub message: String,
}

impl HostDemand {
    /// For files that were found to suit this machine's system and processor.
    pub fn of_this_system(rule: &str, name: &str) -> Vec<Self> {
        let demand = |(fact, value)| {
            let message = format!("{name} is built for {value}, and that machine is not");
            Self { rule: rule.to_owned(), fact, value, message }
        };
        [("os", std::env::consts::OS), ("arch", std::env::consts::ARCH)].map(demand).into()
    }
}

/// A device of one backend, on which the builds load and the demands are met.
#[derive(Clone, Debug)]
pub(crate) struct DeviceNeed {
    /// Such as `program`. The rules are then `program.device`, `program.build` and `program.runtime`.
    pub prefix: String,
    pub backend: &'static Backend,
    /// Such as `app links libx.so.1`.
    pub reason: String,
    /// If not, whatever it lacks is only a warning.
    pub is_required: bool,
    pub builds: Vec<NamedBuild>,
    pub demands: Vec<Arc<dyn Demand>>,
    /// The copy of the API's runtime that it loads, where that is an ordinary library.
    pub own_runtime: Option<PathBuf>,
    /// For a package: the fix on a machine whose GPUs are another vendor's.
    pub for_other_vendor: Option<&'static str>,
}

impl DeviceNeed {
    pub fn new(prefix: impl Into<String>, backend: &'static Backend, reason: impl Into<String>) -> Self {
        let (prefix, reason) = (prefix.into(), reason.into());
        Self {
            prefix,
            backend,
            reason,
            is_required: true,
            builds: Vec::new(),
            demands: Vec::new(),
            own_runtime: None,
            for_other_vendor: None,
        }
    }

    pub fn device_rule(&self) -> String {
        format!("{}.device", self.prefix)
    }

    /// Waives the need for this backend alone.
    pub fn backend_rule(&self) -> String {
        format!("{}.{}", self.device_rule(), self.backend.key)
    }

    pub fn driver_rule(&self) -> String {
        format!("{}.driver", self.prefix)
    }

    pub fn build_rule(&self) -> String {
        format!("{}.build", self.prefix)
    }

    pub fn runtime_rule(&self) -> String {
        format!("{}.runtime", self.prefix)
    }
}
