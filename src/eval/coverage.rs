//! Whether a build runs on the GPUs of some targets, with no machine at hand.

use serde::Serialize;

use super::verdict::Outcome;
use crate::backend::{BACKENDS, Backend, NamedBuild};
use crate::model::{Facts, HOST, Impact, Subject};

/// A GPU of one target, under the newest driver for it.
pub(crate) struct TargetGpu {
    target: String,
    backend: &'static Backend,
    platform: Facts,
    device: Facts,
}

#[derive(Serialize)]
pub(crate) struct Coverage {
    pub target: String,
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    /// Why it does not pass, or else notes.
    pub findings: Vec<CoverageFinding>,
}

#[derive(Serialize)]
pub(crate) struct CoverageFinding {
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl TargetGpu {
    pub fn of(target: &str) -> Result<Self, String> {
        let with_code = || BACKENDS.iter().filter_map(|backend| Some((*backend, backend.code?)));
        let found = with_code().find_map(|(backend, code)| Some((backend, code.gpu_of(target)?)));
        let Some((backend, (platform, mut device))) = found else {
            let examples = with_code().filter_map(|(_, code)| {
                code.example_targets().iter().find(|example| code.gpu_of(example).is_some()).copied()
            });
            let examples = Vec::from_iter(examples).join("` or `");
            return Err(format!("`{target}` is not the target of one GPU, such as `{examples}`"));
        };
        device.derive();
        Ok(Self { target: target.to_owned(), backend, platform, device })
    }

    /// Each build with code for the target's backend has to run, and there has to be one.
    pub fn coverage(&self, builds: &[NamedBuild]) -> Coverage {
        let host = Facts::new(&HOST);
        let subject = Subject { host: &host, platform: Some(&self.platform), device: Some(&self.device) };
        let own = || builds.iter().filter(|named| named.backend == self.backend);
        let remarks = own().flat_map(|named| {
            let name = named.path.as_ref().map_or("the build".into(), |path| path.to_string_lossy());
            named.build.judge(&name, &subject).problems.into_iter().chain(named.unread.clone())
        });
        let mut all = Vec::from_iter(remarks.filter_map(|remark| {
            let outcome = match remark.impact {
                Impact::Failure => Outcome::Fail,
                Impact::Unknown => Outcome::Unknown,
                Impact::Note => Outcome::Pass,
                // They are about the driver, which is made up, or `inspect` shows them anyway.
                Impact::Warning => return None,
            };
            Some((
                outcome,
                CoverageFinding { message: remark.message, hint: remark.fix.map(|fix| fix.to_string()) },
            ))
        }));
        if own().next().is_none() {
            let message = format!("the build has no {} code", self.backend.title);
            all.push((Outcome::Fail, CoverageFinding { message, hint: None }));
        }
        let outcome = Outcome::worst(all.iter().map(|(outcome, _)| *outcome));
        let findings = all.into_iter().filter(|(own, _)| *own == outcome).map(|(_, finding)| finding);
        Coverage { target: self.target.clone(), outcome, findings: findings.collect() }
    }
}
