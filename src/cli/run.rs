//! `gpugate run`: checks this machine, and then replaces this process with the command.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Error, Result, ensure};

use super::args::{Global, RunArgs};
use super::exit::Exit;
use super::output::{self, Destination};
use super::reports::Reports;
use super::targets::TargetReader;
use super::{live, requirements};
use crate::backend::{Backend, cuda};
use crate::eval::Outcome;
use crate::model::FactRef;
use crate::question::{Purpose, Question};
use crate::render::{Format, warnings};
use crate::session::Session;
use crate::worker::os;

pub(super) fn run(args: &RunArgs, global: &Global) -> Result<Exit> {
    let count = args.devices.map(usize::from);
    let mut prober = live::prober(global);
    let free_memory = count.map(|_| FactRef::new(&cuda::DEVICE, "free_memory"));
    let patience = live::Patience::new(&args.live, global);
    let reader = TargetReader {
        extra_fact: free_memory,
        is_auto: args.auto,
        command: &args.command,
        is_verifying: args.live.verify,
        patience: Some(&patience),
        ..TargetReader::new(Some(&mut prober))
    };
    let mut questions = requirements::load(&args.requirements, Purpose::Launch, reader)?;
    let counted_backends = match count {
        Some(count) => ask_for_devices(&mut questions, count)?,
        None => Vec::new(),
    };
    let mut session = Session::new(prober, &questions, args.live.verify);
    for backend in counted_backends {
        session.plan.add_fact(backend.device, backend.device.row("free_memory"));
    }
    let judged = patience.judge(&mut session);

    let passed = judged.outcome() == Outcome::Pass;
    let refusal = (!passed && !global.quiet).then(|| (Format::Text, Destination::stderr()));
    // A report may not overwrite the program. It may overwrite an argument, since the command may be meant to read it.
    let program: Vec<PathBuf> = args.command.iter().take(1).map(PathBuf::from).collect();
    let mut reports = Reports::new(&questions, refusal, &args.reports.report, &program)?;
    reports.add(&judged)?;
    reports.finish()?;
    if !passed {
        return Ok(Exit::Refused);
    }
    for warning in judged.verdicts.iter().flat_map(warnings).filter(|_| !global.quiet) {
        output::tell(&warning);
    }

    let (program, arguments) = args.command.split_first().context("there is no command after --")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(session.variables(judged, count, live::announcer(global)).map_err(Error::msg)?);
    session.prober.reap();
    let error = match os::become_program(&mut command) {
        Ok(status) => return Ok(Exit::Command(status)),
        Err(error) => error,
    };
    output::tell(&format!("cannot start {}: {error}", program.to_string_lossy()));
    Ok(if error.kind() == ErrorKind::NotFound { Exit::NotFound } else { Exit::CannotStart })
}

/// Makes the questions ask for `count` devices, and returns the backends whose devices are counted.
///
/// `--devices` is for the backends that can hide devices. A profile that names none of them is left alone, unless no
/// profile does: then it is for CUDA.
fn ask_for_devices(questions: &mut [Question], count: usize) -> Result<Vec<&'static Backend>> {
    let is_for_cuda = questions.iter().all(|question| backends_that_hide(question).is_empty());
    let mut counted = Vec::new();
    for question in questions {
        let backends = if is_for_cuda { vec![&cuda::BACKEND] } else { backends_that_hide(question) };
        let Question { profile, options, checklist, .. } = question;
        match backends[..] {
            [] => {}
            [only] => _ = checklist.require(only),
            _ => checklist.alternatives.push(backends.iter().map(|backend| backend.key).collect()),
        }
        for backend in &backends {
            let requirement = checklist.requirement_mut(backend);
            let needed = requirement.devices_needed();
            let rule =
                requirement.id_of(if count < requirement.min_count { "min_count" } else { "interconnect" });
            ensure!(
                count >= needed || options.waived.contains(&rule),
                "--devices {count} is fewer than the {needed} that {} needs",
                profile.name
            );
            requirement.min_count = requirement.min_count.max(count);
        }
        counted.extend(backends);
    }
    Ok(counted)
}

/// The backends of a question whose drivers can hide devices from a command.
fn backends_that_hide(question: &Question) -> Vec<&'static Backend> {
    let backends = question.requirements().iter().map(|requirement| requirement.backend);
    backends.filter(|backend| backend.launch.hides_devices).collect()
}
