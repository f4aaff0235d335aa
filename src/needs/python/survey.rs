//! Surveys an environment: starts its interpreter on the model of the loader, chooses packages, and replays their imports.

use std::path::PathBuf;

use anyhow::Result;

use super::activities::{self, Activity, ExpectedActivity};
use super::checks::INTERPRETER_RULE;
use super::choose::{Choice, ChosenPackage, Method};
use super::files::{Forbidden, MAX_RECORD_BYTES, Unreadable, map_in_parallel};
use super::import::{GpuUse, Import};
use super::installation::Installation;
use super::integrity;
use super::mender::mender_of;
use super::package::Package;
use super::program::FollowedProgram;
use super::reach::SERVERS;
use super::recipes::{self, RECIPES, torch};
use super::script::ScriptNotRun;
use super::target::PythonTarget;
use crate::backend::{self, Backend};
use crate::loader::{LoadFailure, Process};
use crate::model::{Fix, Impact, Problem, Step};
use crate::needs::process::load_failures;
use crate::needs::{Needs, Setting};
use crate::packages::Mender;
use crate::text::printable;

/// What an environment's files say about its interpreter and its GPU packages.
pub(super) struct Survey {
    pub interpreter: PathBuf,
    /// Python's major and minor version, or `unknown`.
    pub version: String,
    /// The problems of the interpreter, and of packages that could not be judged.
    pub problems: Vec<Problem>,
    pub packages: Vec<Package>,
    /// What a program needs beyond its packages, such as compilers and several GPUs.
    pub of_program: Needs,
    /// The way to other builds, if it has a GPU package or lacks one.
    pub mender: Option<Mender>,
}

impl Survey {
    /// Surveys the environment of `target`. The error is for one that cannot be found or read at all.
    pub fn of(target: &PythonTarget, setting: &Setting<'_>) -> Result<Self> {
        let mut installation =
            match Installation::open(target.environment.as_deref(), &target.options, setting) {
                Ok(installation) => installation,
                Err(error) => return error.downcast().map(Self::of_script),
            };
        let mut program =
            target.program.as_ref().map(|program| FollowedProgram::new(program, &mut installation, setting));
        if program.is_none() {
            (setting.expect)(&likely_backends(&installation));
        }

        let (major, minor) = installation.interpreter.version;
        let (process, problems) = start_interpreter(&installation);
        let interpreter = installation.interpreter.path.clone();
        let mut survey = Self {
            interpreter,
            version: format!("{major}.{minor}"),
            problems,
            packages: Vec::new(),
            of_program: Needs::default(),
            mender: None,
        };
        if survey.problems.iter().any(Problem::is_failure) {
            return Ok(survey);
        }
        let choice = match (&mut program, &target.packages[..]) {
            (Some(program), names) => program.choose(&installation, names),
            (None, []) => Choice::of_all(&installation),
            (None, names) => Choice::of_named(&installation, names),
        };
        survey.problems.extend(choice.problems);
        survey.problems.extend(describe_unreadable_files(&installation, &choice.packages));

        let imports = replay_imports(&installation, &choice.packages, process.as_ref());
        let gpu_users: Vec<String> = imports
            .iter()
            .filter(|import| import.api().is_some())
            .map(|import| import.name.clone())
            .collect();
        let chosen_with_imports = choice.packages.iter().zip(imports).collect();
        survey.packages = map_in_parallel(chosen_with_imports, |(chosen, import)| {
            Package::new(chosen, import, &gpu_users, setting)
        });

        let mut expected = activities_of_named(&target.packages);
        if let Some(mut program) = program {
            expected.append(&mut program.reach.activities);
            survey.of_program = program.weigh(&mut survey.packages);
        }
        survey.of_program.absorb(activities::read(&expected, &installation, &survey.packages, setting));

        let mut other_problems = survey.problems.iter().chain(&survey.of_program.problems);
        let lacks_package =
            other_problems.any(|problem| problem.fix.as_ref().and_then(Fix::package_to_choose).is_some());
        if lacks_package || !survey.packages.is_empty() {
            survey.mender = mender_of(&installation, &survey.packages);
        }

        let package_problems = survey.packages.iter_mut().flat_map(|package| &mut package.needs.problems);
        package_problems
            .chain(&mut survey.problems)
            .chain(&mut survey.of_program.problems)
            .for_each(escape_control_characters);
        Ok(survey)
    }

    /// Returns the little that is known where the interpreter is a script, and nothing leads to its packages.
    fn of_script(script: ScriptNotRun) -> Self {
        let problems = vec![describe_script(&script)];
        Self {
            interpreter: script.0,
            version: "unknown".to_owned(),
            problems,
            packages: Vec::new(),
            of_program: Needs::default(),
            mender: None,
        }
    }
}

/// Lists what a program does that is written for the packages which the user has named.
fn activities_of_named(packages: &[String]) -> Vec<ExpectedActivity> {
    let compiler = packages.iter().find(|name| *name == "triton" || SERVERS.contains(&name.as_str()));
    let compiles = |name| ExpectedActivity {
        activity: Activity::CompilesWithTriton,
        is_certain: true,
        reason: format!("{name} compiles kernels as it starts"),
    };
    compiler.map(compiles).into_iter().collect()
}

/// Guesses from the names of the installed packages which drivers will have to be probed.
fn likely_backends(installation: &Installation) -> Vec<&'static Backend> {
    let installed = RECIPES.into_iter().filter(|recipe| !recipe.installed_packages(installation).is_empty());
    let mut backends: Vec<_> = installed.filter_map(|recipe| backend::find(recipe.usual_backend)).collect();
    backends.dedup();
    backends
}

/// Escapes what could drive a terminal in a problem's words, since they quote names and paths from the environment.
/// A command needs no escapes, since it is never shown if one of its words has such a character.
fn escape_control_characters(problem: &mut Problem) {
    problem.message = printable(&problem.message).into_owned();
    problem.fix.iter_mut().for_each(escape_advice);
}

fn escape_advice(fix: &mut Fix) {
    for step in &mut fix.steps {
        match step {
            Step::Advice(advice) => *advice = printable(advice).into_owned().into(),
            Step::ByToolkit(options) => options.iter_mut().for_each(|(_, option)| escape_advice(option)),
            _ => {}
        }
    }
}

fn describe_script(script: &ScriptNotRun) -> Problem {
    Problem::of_rule(INTERPRETER_RULE, Impact::Unknown, printable(&script.to_string()))
        .with_fix("Name the real interpreter. If you trust the script, `gpugate check --verify` runs it.")
}

/// Describes the parts of the search path, and the records of the chosen packages, that cannot be read. An unreadable
/// part may hide another package, and an unreadable record may demand a version of one.
fn describe_unreadable_files(installation: &Installation, chosen: &[ChosenPackage]) -> Vec<Problem> {
    let system = &*installation.system;
    let unreadable_records: Vec<Unreadable> = chosen
        .iter()
        .flat_map(|package| ["METADATA", "RECORD"].map(|name| package.distribution.info.join(name)))
        .filter_map(|file| {
            Unreadable::from_error(system, &file, &system.open_within(&file, MAX_RECORD_BYTES).err()?)
        })
        .collect();
    let search_path = &installation.search_path;
    let essential =
        search_path.unreadable.iter().chain(&unreadable_records).map(|place| (place, Impact::Unknown));
    // Python skips the extras that it cannot read, so it imports the same packages that were found elsewhere.
    let impact_of_extras = if chosen.is_empty() { Impact::Unknown } else { Impact::Warning };
    let extras = search_path.unreadable_extras.iter().map(|place| (place, impact_of_extras));

    let mut places: Vec<(&Unreadable, Impact)> = essential.chain(extras).collect();
    places.dedup_by_key(|(place, _)| *place);
    places
        .into_iter()
        .map(|(place, impact)| {
            Problem::of_rule(INTERPRETER_RULE, impact, place.to_string()).with_fix(place.fix())
        })
        .collect()
}

/// Starts the interpreter on the model of the loader. There is no process for a script, for a Windows program that is
/// judged from another system, or for an interpreter that cannot be started at all.
fn start_interpreter(installation: &Installation) -> (Option<Process>, Vec<Problem>) {
    let mut path = &installation.interpreter.path;
    let base_python = installation.interpreter.base_prefix.join("python.exe");
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe")) {
        // A venv's `python.exe` only starts the one that the venv was made from.
        if installation.interpreter.venv.is_some() {
            path = &base_python;
        }
        if installation.environment.windows.is_none() || !installation.system.is_file(path) {
            return (None, Vec::new());
        }
    }
    // A script may set variables, or start another Python altogether.
    if installation.is_script {
        return (None, vec![describe_script(&ScriptNotRun(path.clone()))]);
    }
    match Process::start(path, &installation.environment) {
        Ok(process) => {
            let explain = |failure| installation.explain(INTERPRETER_RULE, failure, &process, &|_| None);
            let problems = process.problems().iter().map(explain).collect();
            (Some(process), problems)
        }
        Err(failure) => (None, vec![explain_unusable_interpreter(installation, &failure)]),
    }
}

/// Explains why the interpreter cannot be started. Most often it is a venv's link to a Python that has been removed.
fn explain_unusable_interpreter(installation: &Installation, failure: &LoadFailure) -> Problem {
    let (system, path) = (&*installation.system, &installation.interpreter.path);
    let mut problem = load_failures::explain(INTERPRETER_RULE, failure);
    if system.exists(path) || Forbidden::on_way_to(system, path).is_some() {
        return problem;
    }
    if let Ok(target) = system.read_link(path) {
        problem.message += &format!(" (it is a link to {})", target.display());
    }
    problem.with_fix("Install the Python that the environment was made with, or make it again.")
}

/// Replays the import of each chosen package, and returns them in the same order. Each starts from the interpreter's
/// `process`, except the extensions of torch, which continue in the process that has imported torch.
fn replay_imports<'a>(
    installation: &'a Installation,
    chosen: &[ChosenPackage],
    process: Option<&Process>,
) -> Vec<Import<'a>> {
    let (extensions, others): (Vec<&ChosenPackage>, _) =
        chosen.iter().partition(|package| package.extends_torch());
    let mut imports = map_in_parallel(others, |package| replay_import(installation, package, process, None));
    let torch = imports.iter().find(|import| import.name == torch::RECIPE.name);
    let extensions =
        map_in_parallel(extensions, |package| replay_import(installation, package, process, torch));
    imports.extend(extensions);
    imports.sort_by_key(|import| chosen.iter().position(|package| package.name == import.name));
    imports
}

/// Replays one package's import, and checks its modules for damage. At most one of the resulting problems is a failure.
fn replay_import<'a>(
    installation: &'a Installation,
    chosen: &ChosenPackage,
    process: Option<&Process>,
    torch: Option<&Import<'_>>,
) -> Import<'a> {
    let mut import = Import::new(
        installation,
        &chosen.name,
        chosen.distribution.clone(),
        chosen.site.clone(),
        process.cloned(),
    );
    import.wheel_for = recipes::wheel_for;
    import.is_named = chosen.is_named;
    let start = if chosen.extends_torch() { torch::start_extension(&mut import, torch) } else { Ok(()) };
    let outcome = start.and_then(|()| match &chosen.method {
        Method::Known(recipe) => (recipe.replay)(&mut import),
        Method::Generic(recipe) => recipe.replay(&mut import),
    });
    let stopping_problem = outcome.err().map(|problem| *problem);

    let mut damage = None;
    if !stopping_problem.as_ref().is_some_and(Problem::is_failure) {
        import.root_modules.extend(chosen.top_level_modules());
        damage = integrity::find_worst_damage(&import, &chosen.parts(installation));
    }
    match damage {
        // Such damage puts all else that was read from the package in doubt, so it is the only problem that is kept.
        Some(damage) if damage.is_failure() => {
            if matches!(import.gpu_use, GpuUse::CpuOnly { .. }) {
                import.gpu_use = GpuUse::Unstated;
            }
            import.problems = vec![damage];
        }
        damage => {
            import.problems.splice(..0, stopping_problem.into_iter().chain(damage));
        }
    }
    import
}
