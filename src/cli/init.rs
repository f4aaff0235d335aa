//! `gpugate init`: prints a profile that the given machines and binaries suggest.

use anyhow::{Context, Result, bail};

use super::args::{Global, InitArgs};
use super::output::tell;
use super::{live, machines};
use crate::backend::{BACKENDS, read_builds};
use crate::init::{BrokenMachines, BuildSections, Survey};
use crate::load::Machine;
use crate::profile::{Disk, Profile};
use crate::system::ThisMachine;

/// Returns the profile. A machine that cannot be read or used is an error unless `--skip-broken` is given, since
/// leaving it out could give a profile that this machine fails.
pub(super) fn run(args: &InitArgs, global: &Global) -> Result<String> {
    let builds = args
        .binary
        .iter()
        .map(|path| read_builds(&ThisMachine, path, BACKENDS))
        .collect::<Result<Vec<_>>>()?;
    let build = BuildSections::new(builds.concat());
    if let Some(build) = &build
        && args.source.from.is_empty()
        && !args.pin
    {
        return Ok(format!("# Made by `gpugate init`.\n\n{}", build.text));
    }
    let mut survey = Survey::new(build)?;
    let mut broken = args.skip_broken.then(BrokenMachines::new).transpose()?;
    let mut take = |Machine { name, snapshot, unreadable }| {
        let fault = match &unreadable {
            Some(unreadable) => Some(unreadable.message.clone()),
            None => broken.as_ref().and_then(|broken| broken.fault(&snapshot)),
        };
        let why = match fault {
            Some(fault) => fault,
            None => match survey.add(&name, &snapshot) {
                Ok(()) => return Ok(()),
                Err(refusal) => refusal,
            },
        };
        let Some(broken) = &mut broken else {
            let lead = if unreadable.is_some() { String::new() } else { format!("{name} has ") };
            let hint =
                if args.source.from.is_empty() { "" } else { " (--skip-broken sets such a machine aside)" };
            bail!("{lead}{why}{hint}")
        };
        broken.set_aside(name, &why);
        Ok(())
    };
    if args.source.from.is_empty() {
        let snapshot = live::prober(global).snapshot();
        take(Machine { name: snapshot.machine.clone().unwrap_or_default(), snapshot, unreadable: None })?;
    } else {
        machines::each(&args.source.from, global, |machine| machine, take)?;
    }
    let mut comments: Vec<String> = broken.iter().flat_map(BrokenMachines::lines).collect();
    if survey.is_empty() {
        bail!("no machine is left to make a profile from. {}", comments.join(". "));
    }
    comments.extend(survey.passed_over());
    if !global.quiet {
        comments.iter().for_each(|line| tell(line));
    }
    let text = survey.to_toml(args.pin, &comments);
    Profile::parse("init", &text, &Disk).context("the machines' facts do not make a valid profile")?;
    Ok(text)
}
