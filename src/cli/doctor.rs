//! `gpugate doctor`: reports what is wrong with this machine, or with those of `--from`.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::args::{DoctorArgs, DoctorFormat, Global};
use super::exit::Exit;
use super::output::Destination;
use super::{live, machines};
use crate::backend::BACKENDS;
use crate::doctor::{self, Checkup, DoctorQuestions, Environment};
use crate::load::Machine;
use crate::model::Anonymizer;
use crate::needs::Setting;
use crate::needs::Target;
use crate::needs::python::NoGpuPackage;
use crate::render::Tally;
use crate::session::{Plan, Prober, read_targets};

pub(super) fn run(args: &DoctorArgs, global: &Global) -> Result<Exit> {
    let questions = DoctorQuestions::new()?;
    let mut prober = args.source.from.is_empty().then(|| live::prober(global));
    let mut plan = match args.format {
        DoctorFormat::Markdown => {
            let is_full = false;
            Plan::everything(is_full)
        }
        DoctorFormat::Text | DoctorFormat::Json => Plan::for_questions(questions.all()),
    };
    questions.shown_facts().into_iter().for_each(|named| plan.add_fact(named.table, named.fact));
    let environment = environment(args, prober.as_mut().map(|prober| (prober, plan.clone())))?;
    if let Some(Environment::Read(question)) = &environment {
        plan.add_question(question);
    }

    let mut out = Destination::stdout();
    let mut anonymizer =
        (args.format == DoctorFormat::Markdown).then(|| anonymizer(args, environment.as_ref()));
    let mut tally = Tally::default();
    let mut take = |Machine { mut name, mut snapshot, .. }| {
        if let Some(environment) = &environment {
            environment.record_in(&mut snapshot);
        }
        if let Some(anonymizer) = &mut anonymizer {
            let stand_in = format!("anonymous-{}", tally.total() + 1);
            snapshot.anonymize(anonymizer, &name, &stand_in);
            doctor::shorten_for_bug_report(&mut snapshot);
            name = stand_in;
        }
        let checkup = Checkup::of(&questions, name, &snapshot);
        let is_first = tally.total() == 0;
        let (lead, report) = match args.format {
            DoctorFormat::Json => (
                if is_first { doctor::JSON_OPENING } else { ",\n" },
                doctor::json_result(&checkup).to_string(),
            ),
            DoctorFormat::Text => {
                (if is_first { "" } else { "\n" }, doctor::text(&checkup, out.has_colour()))
            }
            DoctorFormat::Markdown => {
                (if is_first { "" } else { "\n" }, doctor::markdown(&checkup, &snapshot))
            }
        };
        tally.add(checkup.outcome());
        if global.quiet { Ok(()) } else { out.with(|out| write!(out, "{lead}{report}")) }
    };
    if let Some(mut prober) = prober {
        let snapshot = prober.probe_with_evidence(&plan);
        take(Machine { name: snapshot.machine.clone().unwrap_or_default(), snapshot, unreadable: None })?;
    } else {
        machines::each(&args.source.from, global, |machine| machine, take)?;
    }
    if args.format == DoctorFormat::Json && !global.quiet {
        out.with(|out| out.write_all(doctor::json_closing(tally.outcome()).as_bytes()))?;
    }
    out.finish()?;
    Ok(tally.outcome().into())
}

/// The anonymizer for a bug report. It is told of the folders that the environment's problems may name.
fn anonymizer(args: &DoctorArgs, environment: Option<&Environment>) -> Anonymizer {
    let mut anonymizer = Anonymizer::new(BACKENDS.iter().map(|backend| backend.public_words));
    if environment.is_some() {
        for path in paths_behind_the_environment(args) {
            anonymizer.expect_path(&path.to_string_lossy());
        }
    }
    anonymizer
}

/// The paths through which the environment and its libraries may have been found, and which its findings may name.
fn paths_behind_the_environment(args: &DoctorArgs) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = args.python.iter().cloned().chain(env::current_dir()).collect();
    for (_, value) in env::vars_os() {
        paths.extend(env::split_paths(&value).filter(|path| path.is_absolute()));
    }
    let behind_links: Vec<PathBuf> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
    [paths, behind_links].concat()
}

/// Reads the Python environment that was named, or on this machine the one that `python3` would use. `live` is the
/// prober of this machine, with what it is to read. There is none under `--from`.
fn environment(args: &DoctorArgs, live: Option<(&mut Prober, Plan)>) -> Result<Option<Environment>> {
    if live.is_none() && args.python.is_none() {
        return Ok(None);
    }
    let target = Target::python(args.python.clone(), Vec::new());
    let setting = Setting { drivers_elsewhere: live.is_none(), ..Setting::on_this_machine() };
    let is_active = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().any(|name| env::var_os(name).is_some());
    match read_targets(&[(&target, setting)], live).remove(0) {
        Ok(needs) => Ok(Some(Environment::of(target, needs))),
        Err(error) if error.is::<NoGpuPackage>() => {
            Ok((is_active || args.python.is_some())
                .then(|| Environment::WithoutGpuPackages(error.to_string())))
        }
        Err(error) if args.python.is_some() => Err(error),
        // Many machines have no Python, or only one that the system keeps for itself.
        Err(error) => Ok(is_active
            .then(|| Environment::Unreadable(format!("the Python environment is not judged: {error:#}")))),
    }
}
