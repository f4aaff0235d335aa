//! Whether a build runs on the GPUs of some targets, with no machine at hand.

use serde::Serialize;

use super::verdict::Outcome;
use crate::backend::{BACKENDS, Backend, NamedBuild};
use crate::model::{Explanation, Facts, HOST, Impact, Problem, Subject};

/// A GPU of one target, under the newest driver for it.
pub(crate) struct TargetGpu {
    target: String,
    backend: &'static Backend,
    platform: Facts,
    device: Facts,
}

/// The answer of `inspect --covers` for one target.
#[derive(Serialize)]
pub(crate) struct Coverage {
    pub target: String,
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// Why it does not pass, or else notes.
    pub findings: Vec<Explanation>,
}

impl TargetGpu {
    /// The GPU that `target` stands for. The error is a message for the user.
    pub fn of(target: &str) -> Result<Self, String> {
        let with_code = || BACKENDS.iter().filter_map(|backend| Some((*backend, backend.code?)));
        let found = with_code().find_map(|(backend, code)| Some((backend, code.made_up_gpu_for(target)?)));
        let Some((backend, (platform, mut device))) = found else {
            let examples = with_code().filter_map(|(_, code)| {
                code.example_targets().iter().find(|example| code.made_up_gpu_for(example).is_some()).copied()
            });
            let examples = examples.collect::<Vec<_>>().join("` or `");
            return Err(format!("`{target}` is not the target of one GPU, such as `{examples}`"));
        };
        device.derive();
        Ok(Self { target: target.to_owned(), backend, platform, device })
    }

    /// Judges `builds` on this GPU. Each that has code for its backend has to run, and there has to be one.
    pub fn coverage(&self, builds: &[NamedBuild]) -> Coverage {
        let host = Facts::new(&HOST);
        let subject = Subject { host: &host, platform: Some(&self.platform), device: Some(&self.device) };
        let for_backend: Vec<&NamedBuild> =
            builds.iter().filter(|named| named.backend == self.backend).collect();
        let mut problems = Vec::new();
        for named in &for_backend {
            let name = named.path.as_ref().map_or("the build".into(), |path| path.to_string_lossy());
            problems
                .extend(named.build.judge(&name, &subject).problems.into_iter().chain(named.unread.clone()));
        }
        if for_backend.is_empty() {
            problems
                .push(Problem::new(Impact::Failure, format!("the build has no {} code", self.backend.title)));
        }
        // A warning is either about the driver, which is made up here, or one that `inspect` shows anyway.
        problems.retain(|problem| problem.impact != Impact::Warning);
        let worst = problems.iter().map(|problem| problem.impact).max();
        let outcome = Outcome::of_problems(&problems);
        let deciding = problems.into_iter().filter(|problem| Some(problem.impact) == worst);
        Coverage { target: self.target.clone(), outcome, findings: deciding.map(Explanation::of).collect() }
    }
}
