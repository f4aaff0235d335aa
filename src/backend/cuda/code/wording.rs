//! Puts into words why modules do not load on a GPU, and what would help.

use std::collections::BTreeSet;

use super::driver::{InstalledDriver, Need};
use super::load_result::LoadResult;
use super::module::Module;
use super::release;
use super::target::{Form, Target, Variant};
use crate::backend::cuda::capability::{self, Pair, dotted};
use crate::backend::cuda::causes;
use crate::backend::cuda::driver_fix::install_driver;
use crate::model::{DriverAction, DriverOwner, DriverRelease, DriverStep, Fix, Impact, Problem, Step};

/// The advice for a build whose toolkit is unknown.
pub(super) const STATE_TOOLKIT: &str =
    "State `targets` and `toolkit` under [cuda.build] to have the driver checked.";

/// A module, with what happens when it is loaded.
pub(super) struct JudgedModule<'a> {
    pub module: &'a Module,
    pub result: LoadResult,
}

/// Gives one problem for all the modules that are not known to run on a GPU of this `capability`.
pub(super) fn explain(
    modules: &[&JudgedModule],
    capability: Option<Pair>,
    driver: &InstalledDriver,
) -> Problem {
    let result = nearest_to_running(modules);
    let (message, fix) = match result {
        // The first two do not occur, since no module that runs is among `modules`.
        LoadResult::Runs | LoadResult::Compiles(_) | LoadResult::NoCode => {
            let code = modules.iter().flat_map(|judged| judged.module.all_code());
            let targets: BTreeSet<Target> = code.map(|code| code.target).collect();
            let names = targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" ");
            let device = capability.map(dotted).unwrap_or_default();
            let fix = capability.map(|capability| rebuild_fix(capability, &targets));
            (format!("it has no code for compute capability {device}, only {names}"), fix)
        }
        LoadResult::JitForced => (
            "CUDA_FORCE_PTX_JIT or CUDA_FORCE_JIT is set, and it has no PTX that this GPU and driver can use"
                .into(),
            Some(causes::PTX_JIT_FORCED.usual_fix()),
        ),
        LoadResult::JitDisabled(target) => (
            format!(
                "CUDA_DISABLE_PTX_JIT or CUDA_DISABLE_JIT is set, and its PTX ({target}) has to be compiled"
            ),
            Some(causes::PTX_JIT_DISABLED.usual_fix()),
        ),
        LoadResult::CacheUnknown(target) => (
            format!(
                "CUDA_DISABLE_PTX_JIT or CUDA_DISABLE_JIT is set, so its PTX ({target}) loads only if the driver \
                 has cached it"
            ),
            Some(causes::PTX_JIT_DISABLED.usual_fix()),
        ),
        LoadResult::ToolkitUnknown(need) => (
            format!("its toolkit's version is not known, and {}", compare_need_with_driver(need, driver)),
            Some(STATE_TOOLKIT.into()),
        ),
        LoadResult::DriverTooOld(need) => {
            let older_build = Step::UseOlderBuild(describe_older_build(need, driver));
            let fix = newer_driver_fix(need, capability, driver).then(older_build);
            (compare_need_with_driver(need, driver), Some(fix))
        }
        LoadResult::DriverUnknown(need) => (compare_need_with_driver(need, driver), None),
        LoadResult::CapabilityUnknown => ("the compute capability is unknown".into(), None),
        LoadResult::RulesUnknown(target) if target.form == Form::Lto => (
            format!("{target} is input for the linker, not code for a GPU"),
            Some("Check the linked program instead.".into()),
        ),
        LoadResult::RulesUnknown(target) => {
            (format!("gpugate does not know whether {target} loads on this GPU"), None)
        }
    };
    let impact = if result.fails() { Impact::Failure } else { Impact::Unknown };
    // The brief report shows this after "Not known:".
    let plain_message = is_about_ptx(result).then(|| "whether this driver can load the program".to_owned());
    Problem { cause: result.cause(), plain_message, fix, ..Problem::new(impact, message) }
}

/// Whether the explanation of `result` speaks of PTX, which the brief report must not.
fn is_about_ptx(result: LoadResult) -> bool {
    match result {
        LoadResult::JitForced | LoadResult::JitDisabled(_) | LoadResult::CacheUnknown(_) => true,
        LoadResult::DriverTooOld(need)
        | LoadResult::DriverUnknown(need)
        | LoadResult::ToolkitUnknown(need) => {
            matches!(need, Need::Isa(_) | Need::PtxOf(_))
        }
        _ => false,
    }
}

/// How near a module is to running, in ascending order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    LacksCode,
    /// It needs a driver for this CUDA version. The highest ranks first, since that driver serves the others too.
    NeedsDriver(Pair),
    NeedsVariableUnset,
    MayRun,
}

/// Picks the one result to explain for all of `modules`. Among those that are equally near to running, it takes the
/// one that [`LoadResult`] lists last.
fn nearest_to_running(modules: &[&JudgedModule]) -> LoadResult {
    let nearness = |result: LoadResult| match result {
        LoadResult::NoCode => Nearness::LacksCode,
        LoadResult::DriverTooOld(need) => Nearness::NeedsDriver(need.cuda()),
        LoadResult::JitForced | LoadResult::JitDisabled(_) => Nearness::NeedsVariableUnset,
        _ => Nearness::MayRun,
    };
    let results = modules.iter().map(|judged| judged.result);
    results.max_by_key(|&result| (nearness(result), result)).unwrap_or(LoadResult::NoCode)
}

/// Writes, for example, "its PTX (ISA 8.5) needs driver 555.42.02 or later (CUDA 12.5); the driver is 550.54.14".
fn compare_need_with_driver(need: Need, driver: &InstalledDriver) -> String {
    let cuda = dotted(need.cuda());
    let needed = match need.drivers() {
        Some(drivers) => format!("driver {} or later (CUDA {cuda})", driver.number_for_system(drivers)),
        None => format!("a driver for CUDA {cuda} or later"),
    };
    let installed = match (driver.version, driver.cuda_version) {
        (Some(version), Some(cuda)) => format!("the driver is {version} (CUDA {cuda})"),
        (Some(version), None) => format!("the driver is {version}"),
        (None, Some(cuda)) => format!("the driver is one for CUDA {cuda}"),
        (None, None) => "the driver's version is unknown".into(),
    };
    format!("{} needs {needed}; {installed}", need.subject())
}

/// Describes a build that does without `need`, and so suits the installed driver.
fn describe_older_build(need: Need, driver: &InstalledDriver) -> String {
    match (driver.cuda(), need) {
        (_, Need::Concat) => "a build made without `--concat`".into(),
        (_, Need::Zstd) => "a build without zstd compression".into(),
        // From CUDA 11 on, any minor release of the driver's own major version will do.
        (Some((major @ 11.., _)), Need::Runtime(_)) if major < need.cuda().0 => {
            format!("a build made with CUDA {major}")
        }
        (Some(cuda), _) => format!("a build made with CUDA {} or earlier", dotted(cuda)),
        (None, _) => "a build made with an older toolkit".into(),
    }
}

/// Says which driver meets `need`, or that the drivers for this generation of GPU end before any that does.
fn newer_driver_fix(need: Need, capability: Option<Pair>, driver: &InstalledDriver) -> Fix {
    // The step reads "A newer driver would help: install 580 or later", or "... install one for CUDA 13.0 or later".
    let mut install = match need.drivers() {
        Some(drivers) => install_driver(DriverAction::InstallNewer, "", driver.number_for_system(drivers)),
        None => DriverStep::new(DriverAction::InstallNewer, DriverOwner::Backend, "one for")
            .at_least(DriverRelease::ForApi { api: "CUDA", version: dotted(need.cuda()) }),
    };
    if let Some(architecture) = capability.and_then(capability::numbered).map(|row| row.architecture)
        && let Some(last_cuda) = release::last_cuda(architecture)
    {
        if last_cuda < need.cuda() {
            let reason = format!("those for {architecture} GPUs end at CUDA {}", dotted(last_cuda));
            return Step::NoDriverHelps(format!("A newer driver would not help: {reason}.").into()).into();
        }
        if let Some(branch) = release::drivers(last_cuda).and_then(|drivers| drivers.linux.split('.').next())
        {
            install
                .release_note
                .to_mut()
                .push_str(&format!(" (branch {branch} is the last for {architecture})"));
        }
    }
    install.into()
}

/// Says to use a build for the GPU's own target, and which toolkits can make one. `targets` are those that it has now.
fn rebuild_fix(device: Pair, targets: &BTreeSet<Target>) -> Fix {
    let row = capability::numbered(device);
    let wanted = Target { form: Form::Machine, number: device, variant: Variant::Plain };
    let toolkit = match row.map(|row| (row.first_toolkit, row.last_toolkit)) {
        Some((_, Some(last))) => format!(", which takes CUDA {} or earlier", dotted(last)),
        Some((Some(first), None)) => format!(", which takes CUDA {} or later", dotted(first)),
        _ => String::new(),
    };
    let fix = Fix::no_driver_helps().then(Step::RebuildFor { target: wanted.to_string(), detail: toolkit });
    let (device_major, _) = device;
    let would_run_off_tegra = |target: &Target| {
        let (major, _) = target.number;
        target.form == Form::Machine && major == device_major && target.number < device
    };
    if row.is_some_and(|row| row.tegra) && targets.iter().any(would_run_off_tegra) {
        fix.then("Machine code for other GPUs is not supported on Tegra.")
    } else {
        fix
    }
}
