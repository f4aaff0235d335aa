//! A device that suits at least one of several packages, or of one package's files.

use crate::backend::{Demand, Judgement, NamedBuild};
use crate::model::{FactRef, Impact, Subject};
use crate::needs::DeviceNeed;

/// The needs are of one backend.
#[derive(Debug)]
pub(super) struct AnyOf(pub Vec<DeviceNeed>);

impl Demand for AnyOf {
    fn facts(&self) -> Vec<FactRef> {
        self.0.iter().take(1).filter_map(|need| need.backend.code).flat_map(|code| code.facts()).collect()
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let of_build = |own: &NamedBuild| {
            own.build.judge(&own.path.clone().unwrap_or_default().to_string_lossy(), device)
        };
        let obstacle = |need: &DeviceNeed| {
            let judgements =
                need.builds.iter().map(of_build).chain(need.demands.iter().map(|own| own.judge(device)));
            let problems = judgements.flat_map(|own| own.problems);
            problems
                .filter(|own| own.is_failure() || own.lacks_facts())
                .min_by_key(|own| own.impact == Impact::Unknown)
        };
        let obstacles: Option<Vec<_>> = self.0.iter().map(obstacle).collect();
        let least = obstacles.into_iter().flatten().min_by_key(|remark| remark.impact != Impact::Unknown);
        Judgement {
            wanted: "code that runs on it".to_owned(),
            found: "none".to_owned(),
            problems: least.into_iter().collect(),
        }
    }
}
