//! The demand of a program that has several ways to use one backend, of which one has to work.

use super::found::DeviceNeed;
use crate::backend::{Demand, Judgement};
use crate::model::{FactRef, Impact, Problem, Subject};

/// One way in which a program could use a backend: through one plug-in or file, or through the driver alone.
#[derive(Debug)]
pub(super) struct Way {
    pub need: DeviceNeed,
    /// What is wrong with its files, whatever the device.
    pub problems: Vec<Problem>,
}

impl Way {
    /// Judges its files, its demands and its code on a device. What was wanted and found is that of the worst part.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let mut parts = vec![Judgement {
            wanted: "a plug-in that loads".to_owned(),
            found: "one that does not".to_owned(),
            problems: self.problems.clone(),
        }];
        parts.extend(self.need.demands.iter().map(|demand| demand.judge(device)));
        for named in &self.need.builds {
            let mut part =
                named.build.judge(&named.path.clone().unwrap_or_default().to_string_lossy(), device);
            let problems = part.problems.into_iter().chain(named.unread.clone());
            part.problems = problems.map(|problem| problem.under_rule(self.need.build_rule())).collect();
            parts.push(part);
        }
        let problems = parts.iter().flat_map(|part| part.problems.clone()).collect();
        let worst = parts.into_iter().max_by_key(|part| worst_impact(&part.problems));
        Judgement { problems, ..worst.expect("the files are always a part") }
    }
}

fn worst_impact(problems: &[Problem]) -> Impact {
    problems.iter().map(|problem| problem.impact).max().unwrap_or(Impact::Note)
}

/// The demand that a device works in at least one of several ways, which all have the same backend.
#[derive(Debug)]
pub(super) struct AnyWay(pub Vec<Way>);

impl Demand for AnyWay {
    fn facts(&self) -> Vec<FactRef> {
        let of_demands = self.0.iter().flat_map(|way| &way.need.demands).flat_map(|demand| demand.facts());
        let of_builds = self.0.iter().flat_map(|way| &way.need.builds).flat_map(|build| build.facts());
        of_demands.chain(of_builds).collect()
    }

    /// Gives the judgement of the way that fares best. Of those that fail, one whose files load is nearer to working.
    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let judged = self.0.iter().map(|way| (way.judge(device), worst_impact(&way.problems)));
        let best = judged.min_by_key(|(judgement, of_files)| (worst_impact(&judgement.problems), *of_files));
        best.expect("a backend has a demand only if it has a way").0
    }
}
