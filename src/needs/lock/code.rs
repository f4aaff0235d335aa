//! The demand that a locked package's code runs on a device, whichever platform and Python that turns out to be for.

use crate::backend::{Backend, Demand, Judgement};
use crate::model::{FactRef, Fix, Impact, Problem, Subject};
use crate::packages::cudnn::NewCudnn;
use crate::packages::{Api, Python, Wheel, WheelPlatform};
use crate::text::listed;

/// NVIDIA's libraries that are no part of a toolkit.
const OUTSIDE_TOOLKIT: [&str; 4] = ["cudnn", "nccl", "cusparselt", "nvshmem"];

/// One package of a lock file, on the devices of one API.
#[derive(Debug)]
pub(super) struct LockedCode {
    pub api: Api,
    pub backend: &'static Backend,
    /// The start of its rule ids, such as `lock.torch`.
    pub prefix: String,
    /// What the file gives, with the newest Python of each platform first.
    pub cases: Vec<Case>,
}

/// The wheel that a lock file gives on one platform, under some Pythons.
#[derive(Debug)]
pub(super) struct Case {
    pub platform: WheelPlatform,
    pub pythons: Vec<Python>,
    pub title: String,
    pub wheel: &'static Wheel,
    /// The libraries that it needs and that the file does not install.
    pub missing_libraries: Vec<String>,
    /// The cuDNN that the file gives it, if that has no code for old GPUs.
    pub new_cudnn: Option<NewCudnn>,
}

impl Demand for LockedCode {
    fn facts(&self) -> Vec<FactRef> {
        let lacks_libraries = self.cases.iter().any(|case| !case.missing_libraries.is_empty());
        let of_toolkit = lacks_libraries.then(|| FactRef::new(self.backend.platform, "runtime_version"));
        of_toolkit.into_iter().chain(self.backend.code.iter().flat_map(|code| code.facts())).collect()
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let platform = WheelPlatform::of(device, None);
        let cases = self.cases.iter().filter(|case| Some(case.platform) == platform);
        let mut judged: Vec<(&Case, Judgement)> =
            cases.map(|case| (case, self.judge_case(case, device))).collect();
        let worst = |judgement: &Judgement| {
            judgement.problems.iter().map(|problem| problem.impact).max().max(Some(Impact::Warning))
        };
        let impacts: Vec<_> = judged.iter().map(|(_, judgement)| worst(judgement)).collect();
        let Some(position) = impacts.iter().position(|impact| Some(impact) == impacts.iter().max()) else {
            return Judgement::PASS;
        };
        let (case, mut judgement) = judged.swap_remove(position);
        if impacts.iter().min() != impacts.iter().max() {
            judgement.problems =
                judgement.problems.into_iter().map(|problem| only_under(&case.pythons, problem)).collect();
        }
        judgement
    }
}

impl LockedCode {
    fn judge_case(&self, case: &Case, device: &Subject<'_>) -> Judgement {
        let mut judgement = if case.wheel.api == self.api {
            case.wheel.judge(&case.title, device)
        } else {
            let message =
                format!("on {}, {} is built for {}", case.platform, case.title, case.wheel.api_in_words());
            Judgement {
                wanted: case.wheel.api_in_words(),
                found: self.api.title().to_owned(),
                problems: vec![Problem::new(Impact::Failure, message)],
            }
        };
        let rule = format!("{}.build", self.prefix);
        judgement.problems.iter_mut().for_each(|problem| problem.rule = Some(rule.clone()));
        if !judgement.problems.iter().any(Problem::is_failure) {
            judgement.problems.extend(self.doubt_about_libraries(case, device));
            judgement.problems.extend(case.new_cudnn.iter().flat_map(|cudnn| cudnn.judge(device).problems));
        }
        judgement
    }

    /// Describes the libraries that the machine has to provide, unless it shows a toolkit that has them.
    fn doubt_about_libraries(&self, case: &Case, device: &Subject<'_>) -> Option<Problem> {
        let runtime = device.platform.and_then(|platform| platform.version("runtime_version"));
        let has_toolkit =
            runtime.is_some_and(|runtime| case.wheel.toolkit().starts_with(&format!("{}.", runtime.part(0))));
        let is_in_toolkit =
            |library: &&String| has_toolkit && !OUTSIDE_TOOLKIT.iter().any(|name| library.contains(name));
        let missing: Vec<String> =
            case.missing_libraries.iter().filter(|library| !is_in_toolkit(library)).cloned().collect();
        if missing.is_empty() {
            return None;
        }
        let (rule, title) = (format!("{}.libraries", self.prefix), &case.title);
        let missing = listed(&missing, "and");
        let message =
            format!("{title} needs the libraries of {missing}, and nothing shows that the machine has them");
        let fix = Fix::from("Lock it again, so that they are installed too.").of_library();
        Some(Problem::of_rule(rule, Impact::Unknown, message).with_fix(fix))
    }
}

/// Turns a problem that arises only under some Pythons into a doubt, since nothing says which one is used.
pub(super) fn only_under(pythons: &[Python], problem: Problem) -> Problem {
    if problem.impact < Impact::Unknown {
        return problem;
    }
    let message = format!("under Python {}, {}", Python::range_in_words(pythons), problem.message);
    Problem { impact: Impact::Unknown, message, ..problem }
        .with_fix("Say which Python is used, as with --python-version 3.12.")
}
