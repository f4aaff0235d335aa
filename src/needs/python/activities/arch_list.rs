//! The GPUs that torch builds an extension for: those of `TORCH_CUDA_ARCH_LIST`, or else the visible ones.

use super::nvidia_compiler::{self, NvidiaCompiler};
use super::task::Task;
use crate::backend::cuda::capability::{Pair, dotted};
use crate::backend::{Demand, Judgement};
use crate::model::{FactRef, Fix, Problem, Subject, Version, cause};
use crate::text::clipped;

const VARIABLE: &str = "TORCH_CUDA_ARCH_LIST";

/// The demand that the extension will have code that loads on a GPU.
#[derive(Debug)]
pub(super) struct ExtensionDemand {
    rule: String,
    nvcc: NvidiaCompiler,
    /// The targets of the variable, such as `8.6+PTX`. There are none if torch asks the GPUs.
    listed: Vec<String>,
    /// The newest compute capability that torch itself has code for. It builds for that on a newer GPU.
    newest_of_torch: Option<Pair>,
}

impl ExtensionDemand {
    /// Reads the variable by the rules in `source`, which is torch's `cpp_extension.py`. The error is for a list that
    /// torch or nvcc refuses on any GPU.
    pub fn read(
        task: &Task<'_>,
        source: &str,
        nvcc: &NvidiaCompiler,
        newest_of_torch: Option<Pair>,
    ) -> Result<Self, Box<Problem>> {
        let knows_native = || regex!(r#"== ['"]native['"]"#).is_match(source);
        let asks_gpus = |value: &&str| *value == "native" && knows_native();
        let value = task.installation.variable(VARIABLE).filter(|value| !asks_gpus(value));
        let listed = value.map(|value| split_targets(value, source)).unwrap_or_default();
        let accepted = accepted_targets(source);
        let refuse = |cause, why: String| {
            let fix = Fix::unset_variable(VARIABLE).then("torch then builds for the GPUs that it sees.");
            Err(Box::new(task.failure("targets", cause, &format!("{VARIABLE} {why}"), fix)))
        };
        for target in &listed {
            let plain = target.strip_suffix("+PTX").unwrap_or(target);
            let is_accepted = accepted.as_ref().is_none_or(|accepted| accepted.contains(&plain));
            let Some(number) = capability_of(plain).filter(|_| is_accepted) else {
                let why = match plain {
                    "" => "has an empty entry, which torch refuses".to_owned(),
                    _ => format!("has `{}`, which torch does not know as a target", clipped(target, 40)),
                };
                return refuse(cause::SETTING_INVALID, why);
            };
            if nvcc.lacks(number).is_some() {
                return refuse(
                    cause::COMPILER_UNSUITABLE,
                    format!("has {target}, which {} does not know", nvcc.title()),
                );
            }
        }
        Ok(Self { rule: task.rule("targets"), nvcc: nvcc.clone(), listed, newest_of_torch })
    }

    fn problems(&self, number: Pair, device: &Subject<'_>) -> Vec<Problem> {
        if self.listed.is_empty() {
            return self.problems_without_list(number, device);
        }
        let targets: Vec<&str> = self.listed.iter().map(String::as_str).collect();
        let mut problems =
            self.nvcc.problems_of_output(&format!("an extension for {VARIABLE}"), &targets, device);
        let lacks_code = problems.iter().any(|problem| problem.is_caused_by(cause::NO_KERNEL_IMAGE));
        if lacks_code && self.problems_without_list(number, device).is_empty() {
            problems.iter_mut().for_each(|problem| problem.fix = Some(Fix::unset_variable(VARIABLE)));
        }
        problems
    }

    fn problems_without_list(&self, of_gpu: Pair, device: &Subject<'_>) -> Vec<Problem> {
        let number = self.newest_of_torch.map_or(of_gpu, |newest| newest.min(of_gpu));
        let (nvcc, shown) = (self.nvcc.title(), dotted(number));
        let Some(unsupported) = self.nvcc.lacks(number) else {
            return self.nvcc.problems_of_output(
                &format!("an extension from {nvcc}"),
                &[&format!("{shown}+PTX")],
                device,
            );
        };
        let message =
            format!("torch builds extensions with {nvcc}, which does not know compute capability {shown}");
        let fix = format!("Set CUDA_HOME to a toolkit of {}.", unsupported.releases_that_do());
        vec![Problem::diagnosed(cause::COMPILER_UNSUITABLE, message, fix)]
    }
}

impl Demand for ExtensionDemand {
    fn facts(&self) -> Vec<FactRef> {
        nvidia_compiler::device_facts()
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        nvidia_compiler::judge_by_capability(&self.rule, "nvcc", device, |number| {
            self.problems(number, device)
        })
    }
}

/// Reads the compute capability of a target such as `9.0a`.
fn capability_of(target: &str) -> Option<Pair> {
    let number = target.trim_end_matches(['a', 'f']);
    Version::parse(number).filter(|_| number.contains('.')).map(|version| version.major_minor())
}

/// Splits the variable at spaces and semicolons, after replacing the names that `source` has in pairs such as
/// `('Ampere', '8.0;8.6+PTX')`.
fn split_targets(value: &str, source: &str) -> Vec<String> {
    let names = regex!(r#"\(['"]([A-Z][A-Za-z+]+)['"], ['"]([0-9][0-9.;+PTX]+)['"]\)"#).captures_iter(source);
    let expanded = names.fold(value.to_owned(), |list, pair| list.replace(&pair[1], &pair[2]));
    expanded.split([' ', ';']).map(str::to_owned).collect()
}

/// Reads the list `supported_arches` from `source`, if it has one.
fn accepted_targets(source: &str) -> Option<Vec<&str>> {
    let (list, _) = source.split_once("supported_arches = [")?.1.split_once(']')?;
    Some(list.split(['\'', '"']).skip(1).step_by(2).collect())
}
