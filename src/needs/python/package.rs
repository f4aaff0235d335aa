//! Turns the replayed import of one package into what that package needs of a machine.

use std::path::PathBuf;
use std::sync::Arc;

use super::checks::{Check, rule_prefix};
use super::choose::ChosenPackage;
use super::files;
use super::import::{Api, GpuUse, Import};
use super::recipes::{self, torch};
use super::trials::trial_for;
use crate::backend::{self, BACKENDS, Backend, Demand, Judgement};
use crate::loader::{FileId, Loaded};
use crate::model::{Dependency, FactRef, Fix, Impact, Problem, Subject, cause};
use crate::needs::process::driver::driver_functions;
use crate::needs::process::gpu::GpuUser;
use crate::needs::ways::{AnyWay, Way};
use crate::needs::{DeviceNeed, Needs, Setting};
use crate::packages::{self, BuiltFor, TieToTorch};

/// A package whose import has been replayed.
pub(super) struct Package {
    /// Its name in rule ids.
    pub name: String,
    /// Its version, which is empty if that is not recorded.
    pub version: String,
    /// The title and version of its API, or `CPU`.
    pub built_for: Option<String>,
    /// The libraries that its import and its first operation load, apart from the system's own.
    pub libraries: Vec<PathBuf>,
    pub needs: Needs,
    pub uses_gpu: bool,
    pub extends_torch: bool,
    pub tie_to_torch: Option<TieToTorch>,
    /// The name that it is installed under.
    pub distribution: String,
    /// Its API and toolkit, if the table of builds may have such a build.
    pub build: Option<BuiltFor>,
}

impl Package {
    /// Gathers what `import` has shown. `gpu_users` names all the chosen packages that use a GPU.
    pub fn new(
        chosen: &ChosenPackage,
        mut import: Import<'_>,
        gpu_users: &[String],
        setting: &Setting<'_>,
    ) -> Self {
        let problems = std::mem::take(&mut import.problems);
        let mut needs = Needs {
            rule_ids: Check::ALL.map(|check| import.rule(check)).into(),
            problems,
            ..Needs::default()
        };
        let built_for = match &import.gpu_use {
            GpuUse::Unstated => None,
            GpuUse::CpuOnly { reason, fix } => {
                let impact = if chosen.is_named {
                    Impact::Failure
                } else {
                    impact_of_cpu_build(&chosen.name, chosen.extends_torch(), gpu_users)
                };
                needs.problems.push(describe_cpu_build(&import, impact, reason, fix));
                Some("CPU".to_owned())
            }
            GpuUse::Through(api) => {
                match backend::find(api.key) {
                    Some(backend) => add_device(&mut needs, chosen, &import, api, backend, setting),
                    // This is reported once, for torch.
                    None if chosen.extends_torch() => {}
                    None => needs.problems.push(describe_api_without_backend(&import, api)),
                }
                // An extension is taken to have torch's toolkit, which is not known of one that does not fit its torch.
                let is_misfit = chosen.extends_torch() && needs.problems.iter().any(Problem::is_failure);
                Some(if is_misfit { api.title.to_owned() } else { title_with_version(api) })
            }
        };
        if setting.system.is_this_machine() && !matches!(import.gpu_use, GpuUse::CpuOnly { .. }) {
            needs.trials.extend(trial_for(chosen, &import, setting));
        }
        let libraries = import.new_files().filter(|file| !file.via.is_system() && file.path.is_absolute());
        Self {
            name: import.name.clone(),
            version: import.distribution.version.clone(),
            built_for,
            libraries: libraries.map(|file| file.path.clone()).collect(),
            needs,
            uses_gpu: import.api().is_some(),
            extends_torch: chosen.extends_torch(),
            tie_to_torch: chosen.extends_torch().then(|| tie_to_torch(&import)),
            distribution: import.distribution.name.clone(),
            build: build_of(&import),
        }
    }
}

/// Tells how an extension depends on torch, by whether it links one of torch's libraries. One that has not loaded is taken to.
fn tie_to_torch(import: &Import<'_>) -> TieToTorch {
    let mut linked = import.new_files().flat_map(Loaded::linked_names).peekable();
    let is_compiled = linked.peek().is_none() || linked.any(|name| recipes::is_torch_library(&name));
    if is_compiled { TieToTorch::Compiled } else { TieToTorch::Follows }
}

/// Returns what a package's own files say that it is built for.
fn build_of(import: &Import<'_>) -> Option<BuiltFor> {
    match &import.gpu_use {
        GpuUse::CpuOnly { fix, .. } if fix.package_to_choose().is_some() => {
            Some(BuiltFor { api: packages::Api::Cpu, toolkit: String::new() })
        }
        GpuUse::Through(used) => {
            let is_used = |api: &packages::Api| api.backend().is_some_and(|backend| backend.key == used.key);
            let api = packages::Api::FOR_GPUS.into_iter().find(is_used)?;
            // An extension starts out with torch's toolkit, which says nothing of its own.
            let is_own = packages::Package::named(&import.name).is_none_or(|package| !package.extends_torch);
            Some(BuiltFor { api, toolkit: used.version.clone().filter(|_| is_own).unwrap_or_default() })
        }
        _ => None,
    }
}

fn title_with_version(api: &Api) -> String {
    api.version.as_ref().map_or(api.title.to_owned(), |version| format!("{} {version}", api.title))
}

/// Says why the package needs a device, as in "torch 2.16.0 is built for CUDA 13.2".
fn reason_for_device(import: &Import<'_>, api: &Api) -> String {
    format!("{} is built for {}", import.title(), title_with_version(api))
}

/// Decides how much it matters that a package computes only on the CPU, given the names of those that use a GPU.
pub(crate) fn impact_of_cpu_build(name: &str, extends_torch: bool, gpu_users: &[String]) -> Impact {
    if gpu_users.is_empty() {
        return Impact::Failure;
    }
    // Those who use JAX or TensorFlow often take torch for CPUs on purpose, to load their data.
    let has_framework = gpu_users.iter().any(|name| recipes::is_framework(name));
    let is_meant_for_gpu = extends_torch || (name == torch::RECIPE.name && !has_framework);
    if is_meant_for_gpu { Impact::Unknown } else { Impact::Warning }
}

fn describe_cpu_build(import: &Import<'_>, impact: Impact, reason: &str, fix: &Fix) -> Problem {
    let mut fix = fix.clone();
    if impact == Impact::Unknown {
        fix = fix.then("If the program needs no GPU from it, name the packages that it does with --package.");
    }
    let problem = import.problem(Check::Build, impact, format!("{} {reason}", import.title()));
    problem.with_cause(cause::CPU_ONLY_BUILD).with_fix(fix)
}

fn describe_api_without_backend(import: &Import<'_>, api: &Api) -> Problem {
    let reason = reason_for_device(import, api);
    let problem = import.problem(
        Check::Device,
        Impact::Unknown,
        format!("{reason}, whose devices gpugate cannot judge"),
    );
    let depends_on = api.vendor.map(|vendor| Dependency::GpuOfVendor { vendor, reason });
    Problem { depends_on, ..problem.with_fix("Add --verify to try it on the GPU.") }
}

/// Adds the need for a device of `backend` on which the package's GPU code runs.
///
/// An extension of torch adds only its code and the driver's functions that it calls itself. The rest of what the
/// driver and the device must offer is reported once, for torch.
fn add_device(
    needs: &mut Needs,
    chosen: &ChosenPackage,
    import: &Import<'_>,
    api: &Api,
    backend: &'static Backend,
    setting: &Setting<'_>,
) {
    let extends_torch = chosen.extends_torch();
    let (title, prefix) = (import.title(), rule_prefix(&import.name));
    let user = GpuUser { rule_prefix: &prefix, name: &title, optional_code: &import.optional_code };
    let files: Vec<PathBuf> = import
        .new_files()
        .filter(|file| is_code_judged(file, backend))
        .map(|file| file.path.clone())
        .collect();
    let mut builds = match &import.stated_build {
        Some(build) => vec![build.clone()],
        None => needs.read_code(&user, &title, &files, setting),
    };
    builds.retain(|build| build.backend == backend);

    let process = import.process().ok();
    let is_caller = |file: FileId| !extends_torch || import.is_new_file(file);
    let calls_driver =
        || process.is_some_and(|process| !driver_functions(process, backend, &is_caller).is_empty());
    if extends_torch && builds.is_empty() && !calls_driver() {
        return;
    }
    let runtime = api.runtime.as_deref().filter(|_| builds.is_empty() && !extends_torch);
    let mut demands: Vec<Arc<dyn Demand>> = runtime.and_then(backend.libraries.runtime).into_iter().collect();
    demands.extend(import.demands.iter().cloned());
    if !extends_torch && let Some(cudnn) = recipes::demand_of_cudnn(import) {
        demands.push(Arc::new(cudnn));
    }
    let alternatives = read_alternatives(needs, import, backend, setting);
    if !alternatives.is_empty() {
        demands.push(Arc::new(OneFileRuns {
            files: AnyWay(alternatives.into_iter().map(|need| Way { need, problems: Vec::new() }).collect()),
            rule: import.rule(Check::Build),
            is_optional: import.are_alternatives_optional,
        }));
    }
    let advice_on_other_vendors_gpu = api.advice_on_other_vendors_gpu.filter(|_| !extends_torch);
    let need = DeviceNeed {
        builds,
        demands,
        advice_on_other_vendors_gpu,
        ..DeviceNeed::new(prefix, backend, reason_for_device(import, api))
    };
    match process {
        Some(process) => needs.add_device_for_process(need, process, &is_caller, setting),
        None => needs.devices.push(need),
    }
}

/// Tells whether the GPU code of a loaded file is read, for a package that uses `backend`.
///
/// A vendor's libraries support every GPU that the driver's runtime does, and their code is most of the bytes, so they
/// are skipped, and cuDNN is judged by its version. The exception is an API whose runtime is an ordinary library, as
/// HIP's is. Its libraries are each built for a list of GPUs, so they are read.
fn is_code_judged(file: &Loaded, backend: &Backend) -> bool {
    let is_skipped_for = |backend: &&Backend| match backend.libraries.user_runtime {
        Some(_) => backend.libraries.is_driver(&file.name),
        None => backend.libraries.is_api(&file.name),
    };
    (!file.via.is_system() || backend.libraries.is_api(&file.name))
        && !BACKENDS.iter().any(is_skipped_for)
        && !recipes::is_nvidia_library(&file.name)
}

/// Returns one need for each of the import's alternative files that has GPU code.
fn read_alternatives(
    needs: &mut Needs,
    import: &Import<'_>,
    backend: &'static Backend,
    setting: &Setting<'_>,
) -> Vec<DeviceNeed> {
    let (title, prefix) = (import.title(), rule_prefix(&import.name));
    let user = GpuUser { rule_prefix: &prefix, name: &title, optional_code: &[] };
    // If the package runs without its files, a message must not say that the package cannot run.
    let name_of = |file: &PathBuf| {
        if import.are_alternatives_optional {
            format!("{title}: {}", files::name_of(file))
        } else {
            title.clone()
        }
    };
    import
        .alternative_files
        .iter()
        .map(|file| needs.read_code(&user, &name_of(file), std::slice::from_ref(file), setting))
        .filter(|builds| !builds.is_empty())
        .map(|builds| DeviceNeed { builds, ..DeviceNeed::new(&prefix, backend, "") })
        .collect()
}

/// The demand that a device runs the code of at least one of a package's alternative files.
#[derive(Debug)]
struct OneFileRuns {
    files: AnyWay,
    /// The id of the package's rule for its GPU code.
    rule: String,
    /// The package is made to work without those files, so a miss is only a warning.
    is_optional: bool,
}

impl Demand for OneFileRuns {
    fn facts(&self) -> Vec<FactRef> {
        self.files.facts()
    }

    fn judge(&self, device: &Subject<'_>) -> Judgement {
        let report = |problem: Problem| {
            let problem = problem.under_rule(&self.rule);
            if !self.is_optional {
                return problem;
            }
            let message = format!(
                "{}; the package takes that file as optional, so only what calls it fails",
                problem.message
            );
            Problem { message, cause: None, fix: None, ..problem.at_most_warning() }
        };
        let judgement = self.files.judge(device);
        let obstacles =
            judgement.problems.into_iter().filter(|problem| problem.is_failure() || problem.lacks_facts());
        Judgement { problems: obstacles.take(1).map(report).collect(), ..judgement }
    }
}
