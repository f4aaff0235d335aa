//! `gpugate run`: check, then become the command.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Error, Result, ensure};

use super::args::{Global, RunArgs};
use super::exit::Exit;
use super::output::{self, Destination};
use super::reports::Reports;
use super::starts::Starts;
use super::{live, requirements};
use crate::backend::cuda;
use crate::eval::Outcome;
use crate::model::FactRef;
use crate::profile::Profile;
use crate::render::{Format, warnings};
use crate::session::Session;
use crate::worker::os;

pub(super) fn run(args: &RunArgs, global: &Global) -> Result<Exit> {
    let count = args.devices.map(usize::from);
    let mut prober = live::prober(global);
    let free_memory = count.map(|_| FactRef::new(&cuda::DEVICE, "free_memory"));
    let patience = live::Patience::new(&args.live, global);
    let starts = Starts {
        extra_fact: free_memory,
        auto: args.auto.then_some(&args.command),
        patience: Some(&patience),
        ..Starts::new(Some(&mut prober))
    };
    let mut profiles = requirements::load(&args.requirements, starts)?;
    if let Some(count) = count {
        // Profiles that say nothing of CUDA are left alone, unless none does.
        let names_cuda =
            |profile: &Profile| profile.requirements.iter().any(|own| *own.backend == cuda::BACKEND);
        let none_does = !profiles.iter().any(names_cuda);
        for profile in profiles.iter_mut().filter(|profile| none_does || names_cuda(profile)) {
            let (name, waived) = (profile.name.clone(), profile.waived.clone());
            let requirement = profile.require(&cuda::BACKEND);
            let needed = requirement.devices_needed();
            ensure!(
                count >= needed
                    || waived.contains(if count < requirement.min_count {
                        "cuda.min_count"
                    } else {
                        "cuda.interconnect"
                    }),
                "--devices {count} is fewer than the {needed} that {name} needs"
            );
            requirement.min_count = requirement.min_count.max(count);
        }
    }
    let mut session = Session::new(prober, &profiles, args.live.verify);
    if let Some(FactRef { table, fact }) = free_memory {
        session.plan.add_fact(table, fact);
    }
    let judged = patience.judge(&mut session);

    let passed = judged.outcome() == Outcome::Pass;
    let refusal = (!passed && !global.quiet).then(|| (Format::Text, Destination::stderr()));
    // Not its arguments: a command may well be given the report.
    let program = Vec::from_iter(args.command.first().map(PathBuf::from));
    let mut reports = Reports::new(&profiles, refusal, &args.reports.report, &program)?;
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
