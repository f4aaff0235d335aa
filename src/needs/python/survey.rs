//! Acts out the import of each chosen package, and reads the GPU code that it loads.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::any_of::AnyOf;
use super::choose::{Choice, Chosen, Method};
use super::explain::forbidden_hint;
use super::files::{self, RECORD_BYTES, Unread};
use super::import::{Api, Import, Purpose};
use super::installation::{Installation, UnknownScript};
use super::recipes::{self, RECIPES, torch};
use super::target::PythonTarget;
use super::{integrity, parallel};
use crate::backend::{self, BACKENDS, Backend};
use crate::loader::{FileId, Loaded, Process};
use crate::model::{Dependency, Impact, Problem, cause};
use crate::needs::process::gpu::{GpuUser, driver_functions};
use crate::needs::process::load_failures;
use crate::needs::{DeviceNeed, Needs, Setting, Trial};
use crate::text::printable;

pub(super) const INTERPRETER: &str = "python.interpreter";
const CHECKS: [&str; 7] = ["packages", "libraries", "driver", "device", "runtime", "build", "verify"];

/// What an environment's files say.
pub(crate) struct Survey {
    pub interpreter: PathBuf,
    pub version: String,
    /// About the interpreter, and packages that could not be judged.
    pub findings: Vec<Problem>,
    pub packages: Vec<Package>,
}

pub(crate) struct Package {
    pub name: String,
    pub version: String,
    /// The API's title and version, or `CPU`.
    pub built_for: Option<String>,
    /// Those that its import and first operation load, apart from the system's own.
    pub libraries: Vec<PathBuf>,
    pub start: Needs,
    pub(super) uses_gpu: bool,
    pub(super) extends_torch: bool,
}

impl Package {
    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version).trim_end().to_owned()
    }
}

impl Survey {
    pub fn of(target: &PythonTarget, setting: &Setting<'_>) -> Result<Self> {
        let installation = match Installation::open(target.environment.as_deref(), &target.options, setting) {
            Ok(installation) => installation,
            Err(error) => return error.downcast().map(Self::of_unknown_script),
        };
        let installed = RECIPES.into_iter().filter(|recipe| !recipe.installed(&installation).is_empty());
        let mut expected = Vec::from_iter(installed.filter_map(|recipe| backend::find(recipe.usual_backend)));
        expected.dedup();
        (setting.expect)(&expected);

        let (major, minor) = installation.interpreter.version;
        let (process, findings) = start_interpreter(&installation);
        let interpreter = installation.interpreter.path.clone();
        let mut survey =
            Self { interpreter, version: format!("{major}.{minor}"), findings, packages: Vec::new() };
        if survey.findings.iter().any(|finding| finding.impact == Impact::Failure) {
            return Ok(survey);
        }
        let choice = match &target.packages[..] {
            [] => Choice::of_all(&installation),
            names => Choice::of_named(&installation, names),
        };
        survey.findings.extend(choice.findings);
        survey.findings.extend(unread_files(&installation, &choice.packages));

        let imports = import_all(&installation, &choice.packages, process.as_ref());
        let on_gpu = imports.iter().filter(|import| import.api().is_some());
        let gpu_users: Vec<String> = on_gpu.map(|import| import.name.clone()).collect();
        let paired = choice.packages.iter().zip(imports).collect();
        survey.packages =
            parallel::map(paired, |(chosen, import)| package(chosen, import, &gpu_users, setting));
        for finding in
            survey.packages.iter_mut().flat_map(|own| &mut own.start.problems).chain(&mut survey.findings)
        {
            finding.message = printable(&finding.message).into_owned();
            finding.fix = finding.fix.as_ref().map(|fix| printable(&fix.to_string()).into_owned().into());
        }
        Ok(survey)
    }

    fn of_unknown_script(script: UnknownScript) -> Self {
        let findings = vec![not_run(&script)];
        Self { interpreter: script.0, version: "unknown".to_owned(), findings, packages: Vec::new() }
    }
}

fn not_run(script: &UnknownScript) -> Problem {
    Problem::of_rule(INTERPRETER, Impact::Unknown, printable(&script.to_string()))
        .with_fix("Name the real interpreter. If you trust the script, `gpugate check --verify` runs it.")
}

/// What is not read may hold a folder with another package, or a version that one demands.
fn unread_files(installation: &Installation, chosen: &[Chosen]) -> Vec<Problem> {
    let finding = |unread: &Unread, impact| {
        let hint = match unread {
            Unread::Forbidden(part) => forbidden_hint(part),
            Unread::Failed(..) => "Reinstall the package that wrote it.".to_owned(),
        };
        Problem::of_rule(INTERPRETER, impact, unread.to_string()).with_fix(hint)
    };
    let records = chosen
        .iter()
        .flat_map(|package| ["METADATA", "RECORD"].map(|name| package.distribution.info.join(name)));
    let records: Vec<Unread> = records.filter_map(|file| Unread::of(&file, RECORD_BYTES)).collect();
    let needed =
        installation.path.unread.iter().chain(&records).map(|unread| finding(unread, Impact::Unknown));
    // Python passes over these too, so what was found elsewhere is what it imports.
    let impact = if chosen.is_empty() { Impact::Unknown } else { Impact::Warning };
    let extra = installation.path.unread_extras.iter().map(|unread| finding(unread, impact));
    let mut findings: Vec<Problem> = needed.chain(extra).collect();
    findings.dedup_by(|second, first| first.message == second.message);
    findings
}

fn start_interpreter(installation: &Installation) -> (Option<Process>, Vec<Problem>) {
    let path = &installation.interpreter.path;
    if path.extension().is_some_and(|own| own == "exe") {
        return (None, Vec::new());
    }
    // It may set variables, or start another Python altogether.
    if installation.is_script {
        return (None, vec![not_run(&UnknownScript(path.clone()))]);
    }
    match Process::start(path, &installation.environment) {
        Ok(process) => {
            let explained = |problem| installation.explain(INTERPRETER, problem, &process, &|_| None);
            let findings = process.problems().iter().map(explained).collect();
            (Some(process), findings)
        }
        Err(problem) => {
            let mut finding = load_failures::explain(INTERPRETER, &problem);
            if !path.exists() && files::forbidden_part(path).is_none() {
                let link = path.read_link().map(|target| format!(" (it is a link to {})", target.display()));
                finding.message += &link.unwrap_or_default();
                finding = finding
                    .with_fix("Install the Python that the environment was made with, or make it again.");
            }
            (None, vec![finding])
        }
    }
}

/// In the order of `chosen`. The extensions of torch go on in its process.
fn import_all<'a>(
    installation: &'a Installation,
    chosen: &[Chosen],
    process: Option<&Process>,
) -> Vec<Import<'a>> {
    let act_out = |chosen: &Chosen, torch: Option<&Import<'_>>| {
        let Chosen { name, distribution, site, .. } = chosen;
        let mut import =
            Import::new(installation, name, distribution.clone(), site.clone(), process.cloned());
        import.wheel_for = recipes::wheel_for;
        let before = if chosen.extends_torch() { torch::precede(&mut import, torch) } else { Ok(()) };
        let outcome = before.and_then(|()| match &chosen.method {
            Method::Recipe(recipe) => (recipe.import)(&mut import),
            Method::Binaries(binaries) => binaries.import(&mut import),
        });
        let ending = with_damage(&mut import, chosen, outcome.err().map(|finding| *finding));
        import.findings.splice(..0, ending);
        import
    };
    let (later, first): (Vec<&Chosen>, _) = chosen.iter().partition(|own| own.extends_torch());
    let mut imports = parallel::map(first, |own| act_out(own, None));
    let torch = imports.iter().find(|import| import.name == torch::RECIPE.name);
    let later = parallel::map(later, |own| act_out(own, torch));
    imports.extend(later);
    imports.sort_by_key(|import| chosen.iter().position(|own| own.name == import.name));
    imports
}

/// Adds what damaged modules mean to the finding that ended an import, if one did. Only one of them fails.
fn with_damage(import: &mut Import<'_>, chosen: &Chosen, ending: Option<Problem>) -> Vec<Problem> {
    if ending.as_ref().is_some_and(|finding| finding.impact == Impact::Failure) {
        return ending.into_iter().collect();
    }
    import.roots.extend(chosen.top_level());
    match integrity::check(import, &chosen.parts(import.installation)) {
        // Whatever else was read from such a package is in doubt.
        Some(damage) if damage.impact == Impact::Failure => {
            if matches!(import.purpose, Purpose::Cpu(..)) {
                import.purpose = Purpose::Unstated;
            }
            import.findings.clear();
            vec![damage]
        }
        damage => ending.into_iter().chain(damage).collect(),
    }
}

/// How much it matters that a package is a CPU-only build, given the names of those that do use a GPU.
fn impact_of_cpu_build(chosen: &Chosen, gpu_users: &[String]) -> Impact {
    if chosen.is_named || gpu_users.is_empty() {
        return Impact::Failure;
    }
    // Those who use JAX or TensorFlow often take torch for CPUs on purpose, to load their data.
    let has_framework = gpu_users.iter().any(|name| recipes::is_framework(name));
    let is_meant_for_gpu = chosen.extends_torch() || (chosen.name == torch::RECIPE.name && !has_framework);
    if is_meant_for_gpu { Impact::Unknown } else { Impact::Warning }
}

fn package(chosen: &Chosen, mut import: Import<'_>, gpu_users: &[String], setting: &Setting<'_>) -> Package {
    let findings = std::mem::take(&mut import.findings);
    let mut start = Needs {
        rule_ids: CHECKS.map(|check| import.rule(check)).into(),
        problems: findings,
        ..Needs::default()
    };
    let built_for = match &import.purpose {
        Purpose::Unstated => None,
        Purpose::Cpu(what, hint) => {
            let impact = impact_of_cpu_build(chosen, gpu_users);
            let hint = match impact {
                Impact::Unknown => format!(
                    "{hint} If the program needs no GPU from it, name the packages that it does with --package."
                ),
                _ => hint.clone(),
            };
            let finding =
                Problem::of_rule(import.rule("build"), impact, format!("{} {what}", import.title()));
            start.problems.push(finding.with_cause(cause::CPU_ONLY_BUILD).with_fix(hint));
            Some("CPU".to_owned())
        }
        Purpose::Gpu(api) => {
            let built_for = api
                .version
                .as_ref()
                .map_or(api.title.to_owned(), |version| format!("{} {version}", api.title));
            add_device(&mut start, &import, api, &built_for, chosen.extends_torch(), setting);
            Some(built_for)
        }
    };
    if import.name == torch::RECIPE.name {
        start.other_builds.extend(torch::other_builds(&import));
    }
    if !matches!(import.purpose, Purpose::Cpu(..)) {
        start.trials.push(trial(chosen, &import));
    }
    let libraries = import.new_files().filter(|file| !file.via.is_system() && file.path.is_absolute());
    Package {
        name: import.name.clone(),
        version: import.distribution.version.clone(),
        built_for,
        libraries: libraries.map(|file| file.path.clone()).collect(),
        start,
        uses_gpu: import.api().is_some(),
        extends_torch: chosen.extends_torch(),
    }
}

/// An extension of torch adds only its code: torch answers for the driver and the device.
fn add_device(
    start: &mut Needs,
    import: &Import<'_>,
    api: &Api,
    built_for: &str,
    extends_torch: bool,
    setting: &Setting<'_>,
) {
    let (title, prefix) = (import.title(), format!("python.{}", import.name));
    let reason = format!("{title} is built for {built_for}");
    let Some(backend) = backend::find(api.key) else {
        let finding = Problem::of_rule(
            import.rule("device"),
            Impact::Unknown,
            format!("{reason}, whose devices gpugate cannot judge"),
        );
        let depends_on = api.vendor.map(|vendor| Dependency::GpuOfVendor { vendor, reason });
        let finding = Problem { depends_on, ..finding.with_fix("Add --verify to try it on the GPU.") };
        return start.problems.extend((!extends_torch).then_some(finding));
    };
    // A vendor's libraries support what a driver's runtime does, and their code is most of the bytes. Those that
    // come with a runtime of their own are each built for a list of GPUs.
    let is_skipped = |own: &Backend, name: &str| match own.libraries.user_runtime {
        Some(_) => own.libraries.is_driver(name),
        None => own.libraries.is_api(name),
    };
    let is_own = |file: &&Loaded| {
        let is_wanted = !file.via.is_system() || backend.libraries.is_api(&file.name);
        is_wanted
            && !BACKENDS.iter().any(|own| is_skipped(own, &file.name))
            && !recipes::is_vendors(&file.name)
    };
    let files = Vec::from_iter(import.new_files().filter(is_own).map(|file| file.path.clone()));
    let user = GpuUser { prefix: &prefix, name: &title, optional: &import.optional };
    let mut builds = start.read_code(&user, &title, &files, setting);
    builds.retain(|build| build.backend == backend);
    let (process, asking) = (import.process().ok(), |file: FileId| !extends_torch || import.is_own(file));
    let has_functions = || process.is_some_and(|own| !driver_functions(own, backend, &asking).is_empty());
    if extends_torch && builds.is_empty() && !has_functions() {
        return;
    }
    let runtime = api.runtime.as_deref().filter(|_| builds.is_empty() && !extends_torch);
    let mut demands = Vec::from_iter(runtime.and_then(backend.libraries.runtime));
    let alone = import.alternatives.iter().map(|file| DeviceNeed {
        builds: start.read_code(
            &GpuUser { optional: &[], ..user },
            &title,
            std::slice::from_ref(file),
            setting,
        ),
        ..DeviceNeed::new(&prefix, backend, "")
    });
    let alone = Vec::from_iter(alone.filter(|need| !need.builds.is_empty()));
    if !alone.is_empty() {
        demands.push(Arc::new(AnyOf(alone)));
    }
    let for_other_vendor = api.for_other_vendor.filter(|_| !extends_torch);
    let need = DeviceNeed { builds, demands, for_other_vendor, ..DeviceNeed::new(prefix, backend, reason) };
    match process {
        Some(process) => start.add_need(need, process, &asking, setting),
        None => start.devices.push(need),
    }
}

fn trial(chosen: &Chosen, import: &Import<'_>) -> Trial {
    let (code, does) = match &chosen.method {
        Method::Recipe(recipe) => (recipe.operation.to_owned(), "a first GPU operation"),
        Method::Binaries(binaries) => {
            let first = binaries.extends_torch.then_some(torch::RECIPE.module);
            let modules = first.into_iter().chain(binaries.top_level.iter().map(String::as_str));
            (format!("import {}", Vec::from_iter(modules).join(", ")), "an import")
        }
    };
    let is_whole = matches!(chosen.method, Method::Recipe(_));
    Trial {
        rule: import.rule("verify"),
        subject: printable(&format!("{does} of {}", import.title())).into_owned(),
        program: import.installation.interpreter.path.clone(),
        arguments: import.installation.options.arguments(&code),
        settles: ["libraries"]
            .into_iter()
            .chain(["driver", "device"].into_iter().filter(|_| is_whole))
            .map(|check| import.rule(check))
            .collect(),
        is_required: true,
    }
}
