//! Judges whether the ptxas that Triton would choose for a GPU can compile for it.

use std::path::Path;

use super::nvidia_compiler::{self, NvidiaCompiler, Unsupported};
use super::task::Task;
use crate::backend::cuda::capability::{self, CAPABILITIES, Pair, dotted};
use crate::backend::{Demand, Judgement};
use crate::model::{FactRef, Fix, Impact, Problem, Step, Subject, cause};

/// The variable that replaces Triton's first ptxas.
pub(super) const FIRST_VARIABLE: &str = "TRITON_PTXAS_PATH";
/// The variable that replaces the ptxas for newer GPUs, in a release that has two.
const SECOND_VARIABLE: &str = "TRITON_PTXAS_BLACKWELL_PATH";

/// The oldest compute capability for which `torch.compile` uses Triton, from torch's `utils/_triton.py`.
const OLDEST_FOR_TORCH_COMPILE: Pair = (7, 0);

/// A ptxas that Triton would start.
#[derive(Debug)]
enum Ptxas {
    Known(NvidiaCompiler),
    /// It is a program whose release cannot be read, such as a script.
    Unreadable,
    Missing,
}

impl Ptxas {
    fn at(task: &Task<'_>, path: &Path) -> Self {
        if !task.is_program(path) {
            return Self::Missing;
        }
        NvidiaCompiler::read(task.system(), path).map_or(Self::Unreadable, Self::Known)
    }
}

/// One of the places that Triton has for a ptxas.
#[derive(Debug)]
struct Slot {
    /// The variable that replaces this ptxas, if a shell can set one.
    variable: Option<&'static str>,
    /// The one in Triton's package, or that which torch puts in its place.
    bundled: Ptxas,
    /// The one that the variable names. Triton passes over a path that leads to no program.
    chosen_by_user: Option<Ptxas>,
}

impl Slot {
    fn read(task: &Task<'_>, bundled: &Path, variable: Option<&'static str>) -> Self {
        let named = variable.and_then(|name| task.find_program(task.installation.variable(name)?));
        Self {
            variable,
            bundled: Ptxas::at(task, bundled),
            chosen_by_user: named.map(|path| Ptxas::at(task, &path)),
        }
    }

    /// Rewords the advice to use an older build, which for Triton's kernels means an older ptxas.
    fn reword_older_build(&self, fix: &mut Fix) {
        let Some(variable) = self.variable else { return };
        for step in fix.steps.iter_mut().filter(|step| matches!(step, Step::UseOlderBuild(_))) {
            *step = Step::Advice(
                format!("Or set {variable} to the ptxas of a CUDA that this driver supports.").into(),
            );
        }
    }

    /// Returns the fix for a GPU of this compute capability, which the ptxas in use does not know.
    fn fix(&self, number: Pair, unsupported: &Unsupported) -> Fix {
        let releases = unsupported.releases_that_do();
        let bundled = if let Ptxas::Known(bundled) = &self.bundled { Some(bundled) } else { None };
        // Another ptxas only helps if the rest of Triton knows the GPU's generation.
        let generation = capability::numbered(number).map(|row| row.architecture);
        let knows_generation = |ptxas: &NvidiaCompiler| {
            CAPABILITIES
                .iter()
                .any(|row| Some(row.architecture) == generation && ptxas.lacks(row.number).is_none())
        };
        match self.variable {
            Some(variable) if bundled.is_some_and(|ptxas| ptxas.lacks(number).is_none()) => {
                Fix::unset_variable(variable)
            }
            Some(variable) if bundled.is_none_or(knows_generation) => {
                format!("Set {variable} to the ptxas of {releases}.").into()
            }
            _ => format!("Install a torch that is built for {releases}, with the Triton that it requires.")
                .into(),
        }
    }
}

/// The demand that Triton's ptxas knows a GPU, and that the driver loads what it makes.
#[derive(Debug)]
pub(super) struct PtxasDemand {
    rule: String,
    first: Slot,
    /// The ptxas for newer GPUs, with the lowest compute capability that gets it.
    second: Option<(Pair, Slot)>,
    is_for_torch_compile: bool,
    /// The fix that puts Triton's files back.
    reinstall: Fix,
}

impl PtxasDemand {
    /// Reads which copies of ptxas the Triton in `folder` uses. `of_torch` is a ptxas that replaces its first one.
    pub fn read(task: &Task<'_>, folder: &Path, of_torch: Option<&Path>, is_for_torch_compile: bool) -> Self {
        let backend = folder.join("backends/nvidia");
        let tools = if task.system().is_folder(&backend) {
            backend.join("bin")
        } else {
            folder.join("third_party/cuda/bin")
        };
        let first = Slot::read(task, of_torch.unwrap_or(&tools.join("ptxas")), Some(FIRST_VARIABLE));
        let second =
            lowest_capability_of_second(&task.read_source(&backend.join("compiler.py"))).map(|lowest| {
                // The first release with two derives a name with a hyphen for the variable.
                let has_variable = task.read_source(&folder.join("knobs.py")).contains("replace('-', '_')");
                (
                    lowest,
                    Slot::read(task, &tools.join("ptxas-blackwell"), has_variable.then_some(SECOND_VARIABLE)),
                )
            });
        let installation = task.installation;
        let reinstall = (installation.distribution("triton").map(|package| installation.reinstall(package)))
            .unwrap_or_else(|| "Install Triton again.".into());
        Self { rule: task.rule("ptxas"), first, second, is_for_torch_compile, reinstall }
    }

    fn problems(&self, number: Pair, device: &Subject<'_>) -> Vec<Problem> {
        let shown = dotted(number);
        if self.is_for_torch_compile && number < OLDEST_FOR_TORCH_COMPILE {
            let oldest = dotted(OLDEST_FOR_TORCH_COMPILE);
            let message = format!("torch.compile needs compute capability {oldest}, and the GPU has {shown}");
            let fix =
                Fix::set_variable("TORCH_COMPILE_DISABLE", "1").then("The program then runs uncompiled.");
            return vec![Problem::diagnosed(cause::COMPILER_UNSUITABLE, message, fix)];
        }
        let second = self.second.as_ref().filter(|(lowest, _)| number >= *lowest);
        let slot = second.map_or(&self.first, |(_, slot)| slot);
        let ptxas = match slot.chosen_by_user.as_ref().unwrap_or(&slot.bundled) {
            Ptxas::Known(ptxas) => ptxas,
            Ptxas::Unreadable => {
                let problem = Problem::new(
                    Impact::Unknown,
                    "the release of Triton's ptxas cannot be read from its file",
                );
                return vec![problem.with_fix(format!("Name the real ptxas, or waive {}.", self.rule))];
            }
            Ptxas::Missing => {
                let message = "Triton has no ptxas that can be started";
                return vec![Problem::diagnosed(cause::COMPILER_MISSING, message, self.reinstall.clone())];
            }
        };
        match ptxas.lacks(number) {
            Some(unsupported) => {
                let message = format!(
                    "Triton compiles with {}, which does not know compute capability {shown}",
                    ptxas.title()
                );
                vec![Problem::diagnosed(cause::COMPILER_UNSUITABLE, message, slot.fix(number, &unsupported))]
            }
            None => {
                let name = format!("the code from {}", ptxas.title());
                let mut problems = ptxas.problems_of_output(&name, &[&shown], device);
                problems
                    .iter_mut()
                    .filter_map(|problem| problem.fix.as_mut())
                    .for_each(|fix| slot.reword_older_build(fix));
                problems
            }
        }
    }
}

impl Demand for PtxasDemand {
    fn facts(&self) -> Vec<FactRef> {
        nvidia_compiler::device_facts()
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        nvidia_compiler::judge_by_capability(&self.rule, "Triton", device, |number| {
            self.problems(number, device)
        })
    }
}

/// Reads from the source of `get_ptxas` at which compute capability Triton changes to its second ptxas, if it has two.
fn lowest_capability_of_second(source: &str) -> Option<Pair> {
    let (_, rest) = source.split_once("def get_ptxas(")?;
    let function = rest.split("\ndef ").next().filter(|function| function.contains("blackwell"))?;
    let digits: u64 = regex!(r"arch (?:>=|<) ([0-9]+)").captures(function)?[1].parse().ok()?;
    Some((digits / 10, digits % 10))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_says_which_gpus_get_the_second_ptxas() {
        for (body, lowest) in [
            ("return blackwell if arch >= 100 else plain", Some((10, 0))),
            ("if arch < 90:\n        return plain\n    return blackwell", Some((9, 0))),
            ("return plain\ndef other(arch):\n    return blackwell if arch >= 100 else None", None),
        ] {
            assert_eq!(lowest_capability_of_second(&format!("def get_ptxas(arch):\n    {body}\n")), lowest);
        }
    }
}
